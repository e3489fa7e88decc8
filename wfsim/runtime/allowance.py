"""A subscription's usage limit: when a run reaches it, and whether the run then waits or fails."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.draws import Draws
from wfsim.model.ledger import Ledger
from wfsim.model.settings import Settings, UsageLimit
from wfsim.runtime.cut import time_of_spending
from wfsim.runtime.prefixes import INSTANT_S
from wfsim.runtime.schedule import Schedule
from wfsim.runtime.slots import Outage

SESSION_WINDOW_S = 5 * 3600.0
WEEKLY_WINDOW_S = 7 * 24 * 3600.0
LONGEST_WAIT_S = 24 * 3600.0
MOST_WAITS = 2


def window_usd(limit: UsageLimit, draws: Draws) -> Floats:
    """What a whole window is worth in each trial."""
    return 100 * limit.usd_per_percent.draw(draws, "usage_limit.usd_per_percent")


def can_wait(settings: Settings) -> bool:
    """The two conditions for a wait that the session settles before the run."""
    limit = settings.usage_limit
    return limit is not None and limit.interactive and limit.auto_continue and not settings.is_unattended


def run_within_allowance(
    settings: Settings,
    limit: UsageLimit,
    draws: Draws,
    run: Callable[[list[list[Outage]]], tuple[Schedule, Ledger]],
) -> tuple[Schedule, Ledger, list[list[Outage]]]:
    """Run, find where the allowance ends, and run again with that outage: up to there nothing changes."""
    whole_usd = window_usd(limit, draws)
    left_usd = whole_usd * (1 - limit.used.draw(draws, "usage_limit.used"))
    opens_s = np.zeros(len(draws))
    resets_s = limit.resets_in.draw(draws, "usage_limit.resets_in")
    window_s = np.where(resets_s > SESSION_WINDOW_S, WEEKLY_WINDOW_S, SESSION_WINDOW_S)
    outages: list[list[Outage]] = [[] for _ in range(len(draws))]
    times, ledger = run(outages)
    while np.isfinite(opens_s).any():
        reached_s = np.where(left_usd > 0, time_of_spending(ledger, left_usd, opens_s), opens_s)
        reaching = np.flatnonzero(reached_s < resets_s)
        for row in reaching:
            in_reach = resets_s[row] - reached_s[row] <= LONGEST_WAIT_S
            waits = can_wait(settings) and in_reach and len(outages[row]) < MOST_WAITS
            resets_s[row] = resets_s[row] if waits else np.inf
            outages[row].append(Outage(reached_s.item(row), resets_s.item(row)))
        if len(reaching):
            times, ledger = run(outages)
        # The next window opens with the first request after the reset, if enough is left to fill it.
        later = ledger.requests.start_s >= resets_s[ledger.request_row] - INSTANT_S
        opens_s = np.full(len(draws), np.inf)
        np.minimum.at(opens_s, ledger.request_row[later], ledger.requests.start_s[later])
        opens_s[np.isinf(time_of_spending(ledger, whole_usd, opens_s))] = np.inf
        resets_s, left_usd = opens_s + window_s, whole_usd
    return times, ledger, outages
