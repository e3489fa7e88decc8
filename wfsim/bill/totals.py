"""A Ledger as plain values, simulated or real: its totals by class and by stage, and its agents and their slots."""

from __future__ import annotations

import math
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.ledger import Ledger, State, Status
from wfsim.model.prices import INPUT, OUTPUT, READ, WRITE_1H, WRITE_5M
from wfsim.model.spread import tidy

NO_SLOT = -1


def by_class(rows: Floats) -> dict[str, Floats]:
    """Return the Ledger's five rows of tokens or dollars as the four classes that reports name."""
    return {
        "input": rows[INPUT],
        "cache_write": rows[WRITE_5M] + rows[WRITE_1H],
        "cache_read": rows[READ],
        "output": rows[OUTPUT],
    }


@dataclass(frozen=True)
class BilledTokens:
    """Whole tokens by class."""

    input: int
    cache_write: int
    cache_read: int
    output: int
    billed: int
    """The four above together."""
    displayed: int | None
    """What /workflows shows, where that is known."""

    @classmethod
    def of(cls, tokens: Floats, displayed: float | None = None) -> BilledTokens:
        """Return the counts for five figures, from `prices.INPUT` to `prices.OUTPUT`."""
        counts = {name: int(count) for name, count in by_class(tokens.round()).items()}
        if displayed is not None:
            displayed = round(displayed)
        return cls(**counts, billed=sum(counts.values()), displayed=displayed)


@dataclass(frozen=True)
class StageTotal:
    """What one stage's agents cost together."""

    name: str
    agents: int
    """Attempts that started, so a call that ran twice counts twice."""
    usd: float
    usd_by_model: dict[str, float]
    """For each model that got a request, in the order of the Ledger's tariffs."""


def by_stage(ledger: Ledger) -> list[StageTotal]:
    """Return a total for each of the Ledger's stages, in their order."""
    agents = ledger.agents
    has_started = ~np.isin(agents.state, (State.QUEUED, State.REPLAYED))
    stage_of_request = agents.stage[ledger.request_agent]
    request_usd = ledger.request_usd.sum(axis=0)
    totals = []
    for stage, name in enumerate(ledger.stages):
        is_own = stage_of_request == stage
        tariffs = ledger.requests.tariff[is_own]
        usd_by_tariff = np.bincount(tariffs, weights=request_usd[is_own])
        usd_by_model: dict[str, float] = {}
        for tariff in np.flatnonzero(np.bincount(tariffs)):  # A model can have several, such as a fast one.
            model = ledger.tariffs[tariff].model
            usd_by_model[model] = usd_by_model.get(model, 0.0) + float(usd_by_tariff[tariff])
        started = int(has_started[agents.stage == stage].sum())
        totals.append(StageTotal(name, started, tidy(sum(usd_by_model.values())), usd_by_model))
    return totals


def assign_slots(started_s: Floats, ended_s: Floats, *, overlap_s: float = 1e-6) -> Ints:
    """Return the lowest slot that was free as each agent started, or NO_SLOT if it never started.

    A run does not record its slots, so they follow from the times. A time that never came is NaN.
    An agent can take over a slot up to `overlap_s` before its holder ends.
    """
    slots = np.full(len(started_s), NO_SLOT)
    busy_until_s = np.where(np.isnan(ended_s), np.inf, ended_s)
    busy: list[tuple[float, int]] = []  # a heap of (when it comes free, slot)
    free: list[int] = []  # a heap too
    for agent in np.argsort(started_s, kind="stable"):
        if np.isnan(started_s[agent]):
            break  # NaN sorts last
        while busy and busy[0][0] <= started_s[agent] + overlap_s:
            _, freed = heappop(busy)
            heappush(free, freed)
        slot = heappop(free) if free else len(busy)
        slots[agent] = slot
        heappush(busy, (busy_until_s[agent], slot))
    return slots


def peak_slots(started_s: Floats, ended_s: Floats) -> int:
    """Return the most agents that ran at once, and at least 1.

    The client's timestamps can overlap by a few milliseconds where one agent follows another.
    """
    slots = assign_slots(started_s, ended_s, overlap_s=0.01)
    return int(slots.max(initial=0)) + 1


@dataclass(frozen=True)
class AgentRow:
    """One attempt at a call or, in a trace, its attempts added up.

    Times count from the launch, and are None if they never came.
    """

    id: str
    stage: str
    state: str
    queued_s: float | None
    started_s: float | None
    first_request_s: float | None
    ended_s: float | None
    prefix: str | None
    """`read` or `written`; None if it was billed for no request."""
    usd: float
    requests: int
    billed_tokens: int
    displayed_tokens: int
    attempts: int
    """More than 1 in a trace, if the usage limit made it start over."""


def status_of(ledger: Ledger) -> str:
    """Return how the Ledger's one trial ended: `completed`, `failed`, `killed` or `running`."""
    return Status(ledger.status[0]).name.lower()


def agent_rows(ledger: Ledger, *, time_digits: int) -> list[AgentRow]:
    """Return a row for each of the Ledger's agents, with times rounded to this many decimals."""
    agents = ledger.agents
    ids = ledger.ids()
    usd = ledger.agent_usd.sum(axis=0)
    billed_tokens = ledger.agent_tokens.sum(axis=0).tolist()
    displayed_tokens = ledger.displayed_tokens.tolist()
    prefixes = np.where(agents.prefix_read, "read", "written").tolist()

    def rounded(time_s: float) -> float | None:
        if math.isnan(time_s):
            return None
        return round(float(time_s), time_digits)

    return [
        AgentRow(
            id=ids[agents.call[agent]],
            stage=ledger.stages[agents.stage[agent]],
            state=State(agents.state[agent]).name.lower(),
            queued_s=rounded(agents.queued_s[agent]),
            started_s=rounded(agents.started_s[agent]),
            first_request_s=rounded(agents.first_request_s[agent]),
            ended_s=rounded(agents.ended_s[agent]),
            prefix=prefixes[agent] if agents.requests[agent] else None,
            usd=tidy(usd[agent]),
            requests=int(agents.requests[agent]),
            billed_tokens=round(billed_tokens[agent]),
            displayed_tokens=round(displayed_tokens[agent]),
            attempts=1,
        )
        for agent in range(len(agents.row))
    ]
