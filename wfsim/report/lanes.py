"""Which slot each agent of a trial had, for drawing. A real run does not say, so it follows from the times."""

from __future__ import annotations

from heapq import heappop, heappush

import numpy as np

from wfsim.model.arrays import Ints
from wfsim.model.ledger import Ledger


def slot_of(ledger: Ledger) -> Ints:
    """The lowest slot that was free as each agent started; -1 for one that never took a slot."""
    agents = ledger.agents
    slots = np.full(len(agents.row), -1)
    ended_s = np.where(np.isnan(agents.ended_s), np.inf, agents.ended_s)
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for agent in np.argsort(agents.started_s, kind="stable")[: int((~np.isnan(agents.started_s)).sum())]:
        while busy and busy[0][0] <= agents.started_s[agent] + 1e-6:
            heappush(free, heappop(busy)[1])
        slots[agent] = slot = heappop(free) if free else len(busy)
        heappush(busy, (ended_s[agent], slot))
    return slots
