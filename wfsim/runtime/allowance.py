"""A subscription's usage limit: when a run reaches it, and whether the run then waits or fails."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import inf

import numpy as np

from wfsim.model import client
from wfsim.model.arrays import Floats
from wfsim.model.draws import Draws
from wfsim.model.ledger import Ledger
from wfsim.model.settings import Settings, UsageLimit
from wfsim.model.windows import SESSION_WINDOW_S, WEEKLY_WINDOW_S
from wfsim.runtime.cut import time_of_spending
from wfsim.runtime.outage import Meter, Outage
from wfsim.runtime.prefixes import INSTANT_S
from wfsim.runtime.schedule import Conditions, Scheduler

LONGEST_WAIT_S = 24 * 3600.0
MOST_WAITS = 2


def window_usd(limit: UsageLimit, draws: Draws) -> Floats:
    """Return what a whole window is worth in each trial."""
    return 100 * limit.usd_per_percent.draw(draws, "usage_limit.usd_per_percent")


def can_wait(settings: Settings) -> bool:
    """Whether the session is of a kind that waits for a reset. A run's own timing may still forbid it."""
    limit = settings.usage_limit
    if limit is None or settings.is_unattended:
        return False
    if not client.is_at_least(settings.client, client.WAITS_AT_USAGE_LIMIT_SINCE):
        return False
    return limit.interactive and limit.auto_continue


def run_within_allowance(
    settings: Settings,
    limit: UsageLimit,
    draws: Draws,
    *,
    free: Ledger,
    scheduler: Scheduler,
    least_usd: Floats,
    ledger_of: Callable[[Sequence[int]], Ledger],
) -> list[list[Outage]]:
    """Run again the trials whose `free` launch reaches a usage limit, and return the outages of each.

    When a run reaches the limit depends on its bill, which `ledger_of` makes afterwards. So a trial runs until just
    after it does, and then again with that outage: up to there nothing changes.
    """
    windows = _Windows(limit, draws, least_usd.tolist())
    waits = can_wait(settings)
    outages: list[list[Outage]] = [[] for _ in range(len(draws))]
    searching = dict.fromkeys(range(len(draws)), Conditions())
    ledger = free
    while True:
        reached_s, resets_s = windows.next_reached(ledger, searching)
        to_run = {}
        for row, (_, meter) in searching.items():
            own = outages[row]
            if meter and reached_s[row] > meter.halted_s:  # it halted too soon to tell
                to_run[row] = Conditions(own)
            elif reached_s[row] < inf:
                is_in_time = resets_s[row] - reached_s[row] <= LONGEST_WAIT_S and len(own) < MOST_WAITS
                own.append(Outage(reached_s[row], resets_s[row] if waits and is_in_time else inf))
                to_run[row] = Conditions(own, windows.meter_after(own[-1], row))
        if to_run:
            scheduler.run(to_run)
        searching = {row: own for row, own in to_run.items() if not own.outages[-1].is_final}
        if not searching:
            return outages
        ledger = ledger_of(list(searching))


class _Windows:
    """The usage windows of each trial: the one that is open at the launch, and those that follow."""

    def __init__(self, limit: UsageLimit, draws: Draws, least_usd: list[float]) -> None:
        self._least_usd = least_usd
        self._whole_usd = window_usd(limit, draws)
        self._first_left_usd = self._whole_usd * (1 - limit.used.draw(draws, "usage_limit.used"))
        self._first_resets_s = limit.resets_in.draw(draws, "usage_limit.resets_in")
        self._window_s = np.where(self._first_resets_s > SESSION_WINDOW_S, WEEKLY_WINDOW_S, SESSION_WINDOW_S)

    def meter_after(self, outage: Outage, row: int) -> Meter | None:
        """Return what halts a trial when it next reaches the limit, or None if it never gets past this outage."""
        if outage.is_final:
            return None
        return Meter(
            self._least_usd,
            opens_s=outage.until_s,
            whole_usd=self._whole_usd.item(row),
            window_s=self._window_s.item(row),
        )

    def next_reached(
        self, ledger: Ledger, trials: Mapping[int, Conditions]
    ) -> tuple[list[float], list[float]]:
        """Return, by row, when these trials reach the limit after their last outage, and when it then resets.

        Both are infinite where a trial does not.
        """
        is_first = np.zeros(len(self._whole_usd), np.bool_)
        last_reset_s = np.full(len(is_first), inf)
        for row, (outages, _) in trials.items():
            if outages:
                last_reset_s[row] = outages[-1].until_s
            else:
                is_first[row] = True

        found_s = np.full(len(is_first), inf)
        found_resets_s = found_s.copy()
        while is_first.any() or np.isfinite(last_reset_s).any():
            opens_s = np.where(is_first, 0, _first_request_s(ledger, since_s=last_reset_s))
            resets_s = np.where(is_first, self._first_resets_s, opens_s + self._window_s)
            left_usd = np.where(is_first, self._first_left_usd, self._whole_usd)
            spent_s = np.where(left_usd > 0, time_of_spending(ledger, left_usd, opens_s), opens_s)

            is_reached = spent_s < resets_s
            found_s[is_reached] = spent_s[is_reached]
            found_resets_s[is_reached] = resets_s[is_reached]
            # If all the rest of a run does not fill this window, it fills no later one.
            last_reset_s = np.where(np.isfinite(spent_s) & ~is_reached, resets_s, inf)
            is_first[:] = False
        return found_s.tolist(), found_resets_s.tolist()


def _first_request_s(ledger: Ledger, since_s: Floats) -> Floats:
    """Return when each trial sends its first request from a time on, which opens a window; infinite if never."""
    first_s = np.full(len(since_s), inf)
    if np.isinf(since_s).all():  # every trial is in its first window
        return first_s

    agents = ledger.agents
    since_s = since_s - INSTANT_S
    starts_later = (agents.requests > 0) & (agents.first_request_s >= since_s[agents.row])
    np.minimum.at(first_s, agents.row[starts_later], agents.first_request_s[starts_later])

    under_way = ledger.of_agents(np.flatnonzero(~starts_later & (agents.ended_s >= since_s[agents.row])))
    start_s = under_way.requests.start_s
    is_later = start_s >= since_s[under_way.request_row]
    np.minimum.at(first_s, under_way.request_row[is_later], start_s[is_later])
    return first_s
