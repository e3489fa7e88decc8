"""Readings of a subscription's usage windows, and from those what a percent is worth and how much is left.

Whatever else the user runs fills the same window. What other sessions are known to have spent is added. What is
not known can only make a percent look cheaper, so the stretches in which it bought far less are left out.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wfsim.claude.folders import user_folder
from wfsim.model.arrays import Floats
from wfsim.model.windows import Window
from wfsim.store.database import Database
from wfsim.store.schema import digest, kept_name

KINDS = ("five_hour", "seven_day")
_MOST_READINGS = 600
"""Of one kind that are read back. They cover at least the last few windows."""

_OLDEST_S = 30 * 86_400
"""Plans and their limits change."""
_SAME_RESET_S = 600
_LONGEST_PAUSE_S = {"five_hour": 1800, "seven_day": 6 * 3600}
"""After a longer one, too much may have happened unseen."""
_STRETCH_PERCENT = 2.0
"""Readings are rounded, so a shorter stretch says little."""
_MOST_STRETCHES = 40
_DISTURBED_BELOW = 0.6
"""A stretch whose percent bought less than this share of the upper quartile's was shared with unseen use."""
_MADE_UP_ABOVE = 0.85
"""Unless it and the stretch before it together bought this share of the usual."""


class WindowReading(NamedTuple):
    """How full a window was at one moment, beside what the session that saw it had cost by then."""

    kind: str
    """One of KINDS."""
    at: float
    session: str
    percent_used: float
    resets_at: float
    session_usd: float


_COLUMNS = ", ".join(WindowReading._fields)


def save_readings(readings: Iterable[WindowReading]) -> None:
    """Keep some readings. One that is saved twice counts once, and one that makes no sense is left out."""
    account = _account_key()
    rows = [(account, *one._replace(session=kept_name(one.session))) for one in readings if _is_sound(one)]
    insert = f"INSERT OR REPLACE INTO readings (account_key, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    if rows:
        with Database() as database:
            database.write(lambda connection: connection.executemany(insert, rows))


def latest_readings(database: Database, kind: str, since: float) -> list[WindowReading]:
    """Return the latest readings of one kind of window, the oldest first."""
    query = f"SELECT {_COLUMNS} FROM readings WHERE account_key = ? AND kind = ? AND at >= ? ORDER BY at DESC LIMIT ?"
    rows = database.read(query, (_account_key(), kind, since, _MOST_READINGS))
    return list(filter(_is_sound, map(WindowReading._make, reversed(rows))))


def _account_key() -> str:
    """Return what tells a user's subscriptions apart: each has a Claude Code folder of its own."""
    return digest(str(user_folder().absolute()))


def _is_sound(reading: WindowReading) -> bool:
    figures = (reading.at, reading.percent_used, reading.resets_at, reading.session_usd)
    if not all(isinstance(figure, int | float) and 0 <= figure < math.inf for figure in figures):
        return False
    return reading.kind in KINDS


def known_windows(database: Database, now: float | None = None) -> tuple[Window, ...]:
    """Return each window whose worth is known, as it stands now."""
    if now is None:
        now = time.time()
    windows = []
    for kind in KINDS:
        readings = latest_readings(database, kind, since=now - _OLDEST_S)
        worth = worth_of_a_percent(readings)
        if worth is None:
            continue
        last = readings[-1]
        if last.resets_at > now:
            used = last.percent_used / 100
            windows.append(Window(kind, worth, used=used, resets_in_s=last.resets_at - now))
        else:
            windows.append(Window(kind, worth))
    return tuple(windows)


def worth_of_windows(kinds: Collection[str]) -> dict[str, float]:
    """Return the list-price dollars in 1% of each of some windows, where that has been learnt."""
    if not kinds:  # which need not open the store
        return {}
    with Database() as database:
        return {own.kind: own.usd_per_percent for own in known_windows(database) if own.kind in kinds}


def worth_of_a_percent(readings: Sequence[WindowReading]) -> float | None:
    """Return the dollars in 1% of a window, from its readings in the order of time. None if they are too few."""
    spells = _spells(readings)
    stretches = [stretch for spell in spells for stretch in _stretches(spell)]
    stretches.sort(key=lambda stretch: stretch[1].at)

    spent_usd = []
    rises = []
    for first, last in stretches[-_MOST_STRETCHES:]:
        usd = sum(_spent_between(spell, first.at, last.at) for spell in spells)
        if usd > 0:
            spent_usd.append(usd)
            rises.append(last.percent_used - first.percent_used)
    if not rises:
        return None
    return _undisturbed_worth(np.array(spent_usd), np.array(rises))


def _undisturbed_worth(spent_usd: Floats, rises: Floats) -> float:
    """Return the dollars in a percent over some stretches, without those that were shared with unseen use.

    A reading's percent can lag behind its dollars, by the requests under way. The next stretch then makes up for
    that, and only looks cheap. Leaving it out would make a percent seem to buy more than it does.
    """
    worths = spent_usd / rises
    counts = worths >= _DISTURBED_BELOW * np.quantile(worths, 0.75)
    usual_worth = spent_usd[counts].sum() / rises[counts].sum()
    with_the_one_before = (spent_usd[1:] + spent_usd[:-1]) / (rises[1:] + rises[:-1])
    counts[1:] |= with_the_one_before >= _MADE_UP_ABOVE * usual_worth
    return float(spent_usd[counts].sum() / rises[counts].sum())


def _spells(readings: Sequence[WindowReading]) -> list[list[WindowReading]]:
    """Return the readings in series, each from one session and one window, with no long pause."""
    by_session: dict[str, list[list[WindowReading]]] = defaultdict(list)
    for reading in readings:
        own = by_session[reading.session]
        if own and _follows(own[-1][-1], reading):
            own[-1].append(reading)
        else:
            own.append([reading])
    return [spell for own in by_session.values() for spell in own]


def _follows(before: WindowReading, after: WindowReading) -> bool:
    if abs(after.resets_at - before.resets_at) > _SAME_RESET_S:
        return False
    if after.at - before.at > _LONGEST_PAUSE_S[after.kind]:
        return False
    return after.session_usd >= before.session_usd and after.percent_used >= before.percent_used


def _stretches(spell: Sequence[WindowReading]) -> Iterator[tuple[WindowReading, WindowReading]]:
    """Yield the first and last reading of each stretch of a few percent. A full window counts no further."""
    first = spell[0]
    for reading in spell:
        if first.percent_used < 100 and reading.percent_used - first.percent_used >= _STRETCH_PERCENT:
            yield first, reading
            first = reading


def _spent_between(spell: Sequence[WindowReading], start: float, end: float) -> float:
    """Return what a session spent between two moments, as far as this series of its readings shows."""
    if spell[-1].at <= start or spell[0].at >= end:
        return 0.0
    before, after = np.interp([start, end], [one.at for one in spell], [one.session_usd for one in spell])
    return float(after - before)
