"""The stretch of time that `--since` and `--until` mark out, in the machine's time zone."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from wfsim.model.errors import InputError, Problem

_AGO = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?|mo|months?|y|years?)(?:\s+ago)?")
_MONTH = re.compile(r"\d{4}-\d\d")
_HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_DAYS_BACK = {"today": 0, "yesterday": 1}


class Period(NamedTuple):
    """From one moment up to just before another. Either end may be open."""

    since: datetime | None
    until: datetime | None

    @classmethod
    def of(cls, since: str | date | None, until: str | date | None) -> Period:
        """Return the period that two flags mean. A day or a month counts whole at either end. Raises InputError."""
        start = None if since is None else _span(since, "--since")[0]
        end = None if until is None else _span(until, "--until")[1]
        if start and end and end <= start:
            raise InputError(Problem("this is no later than --since, so no run can count.", "--until"))
        return cls(start, end)

    def holds(self, moment: datetime) -> bool:
        """Return whether a moment is within it."""
        return (self.since is None or self.since <= moment) and (self.until is None or moment < self.until)


def _span(when: str | date, flag: str) -> tuple[datetime, datetime]:
    """Return where a day or a month starts and ends. An age or a time is one moment, and does both there."""
    text = str(when).strip()
    try:
        if days := _days(text.lower()):
            first, after = (datetime.combine(day, time()).astimezone() for day in days)
            return first, after
        if ago := _AGO.fullmatch(text.lower()):
            moment = datetime.now().astimezone() - timedelta(hours=float(ago[1]) * _HOURS_IN[ago[2][0]])
            moment = moment.replace(second=0, microsecond=0)  # as a report states it
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(), moment.astimezone()
    except (ValueError, OverflowError, OSError):
        message = f"`{text[:40]}` is no date or age. Write {date.today()}, today, 12h, 7d, 4w or 3mo."
        raise InputError(Problem(message, flag)) from None


def _days(text: str) -> tuple[date, date] | None:
    """Return the first day that a text names, and the one after its last. None if it names no whole days."""
    if text in _DAYS_BACK:
        text = str(date.today() - timedelta(days=_DAYS_BACK[text]))
    if _MONTH.fullmatch(text):
        first = date.fromisoformat(f"{text}-01")
        return first, (first + timedelta(days=31)).replace(day=1)
    with suppress(ValueError):
        first = date.fromisoformat(text)
        return first, first + timedelta(days=1)
    return None
