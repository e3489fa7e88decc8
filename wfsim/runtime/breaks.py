"""Finds the requests that break an agent's streak, since they do more than read the last context and add to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, starts, unroll
from wfsim.model.ledger import Agents
from wfsim.runtime.usage import Load


class Breaks(NamedTuple):
    """An entry per request that begins a streak: each agent's in order, and the agents one after another."""

    agent: Ints
    nth: Ints
    """How many requests its agent has sent before it, in this attempt."""
    requests: Ints
    """How many requests its streak has."""
    is_miss: Bools
    """It misses its agent's cache, by chance or after a long wait."""


def find_breaks(agents: Agents, load: Load, *, kept_requests: Ints, is_irregular: Bools) -> Breaks:
    """Return each agent's first request, its misses, and its compactions with the requests after them.

    `kept_requests` and `is_irregular` are by agent. Each request of an irregular agent is a streak of its own.
    """
    count = agents.requests
    first_row = starts(count)
    is_break = np.zeros(count.sum(), np.bool_)
    is_break[first_row[count > 0]] = True
    if is_irregular.any():
        is_break |= is_irregular.repeat(count)

    agent, nth = _every(load.miss_period[agents.call], first=load.first_miss[agents.call], below=count)
    miss_rows = first_row[agent] + nth
    is_break[miss_rows] = True

    first_compaction = load.first_cycle[agents.call] - kept_requests
    if (first_compaction < count).any():
        period = load.later_cycle[agents.call] + 1
        for first in (first_compaction, first_compaction + 1):
            agent, nth = _every(period, first=first, below=count)
            is_in_attempt = nth >= 0
            is_break[(first_row[agent] + nth)[is_in_attempt]] = True

    rows = np.flatnonzero(is_break)
    agent = (first_row + count).searchsorted(rows, side="right")
    is_miss = np.zeros(len(rows), np.bool_)
    is_miss[rows.searchsorted(miss_rows)] = True
    return Breaks(
        agent=agent,
        nth=rows - first_row[agent],
        requests=np.diff(rows, append=len(is_break)),
        is_miss=is_miss,
    )


def _every(period: Ints | Floats, *, first: Ints | Floats, below: Ints) -> tuple[Ints, Ints]:
    """Return each agent's `range(first, below, period)`, rounded down, and before them the agent of each."""
    concerned = np.flatnonzero(first < below)
    first = first[concerned]
    period = period[concerned]
    below = below[concerned]
    owner, turn = unroll(np.ceil((below - first) / period).astype(np.int64))
    nth = np.floor(first[owner] + turn * period[owner]).astype(np.int64)
    return concerned[owner], np.minimum(nth, below[owner] - 1)
