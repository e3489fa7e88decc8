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
    def of(cls, tokens: Floats, displayed: float | None) -> BilledTokens:
        """Return the counts for five figures, from `prices.INPUT` to `prices.OUTPUT`."""
        counts = {name: int(count) for name, count in by_class(tokens.round()).items()}
        return cls(
            **counts,
            billed=sum(counts.values()),
            displayed=None if displayed is None else round(displayed),
        )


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
    started = np.bincount(agents.stage[has_started], minlength=len(ledger.stages))
    return [
        StageTotal(
            name=ledger.stages[stage],
            agents=int(started[stage]),
            usd=tidy(sum(usd_by_model.values())),
            usd_by_model=usd_by_model,
        )
        for stage, usd_by_model in enumerate(_usd_by_stage_and_model(ledger))
    ]


def _usd_by_stage_and_model(ledger: Ledger) -> list[dict[str, float]]:
    """Return each stage's dollars by model. A model can have several tariffs, such as a fast one."""
    shape = (len(ledger.stages), len(ledger.tariffs))
    cells = (ledger.agents.stage[ledger.request_agent], ledger.requests.tariff)
    usd = np.zeros(shape)
    np.add.at(usd, cells, ledger.request_usd.sum(axis=0))
    is_used = np.zeros(shape, np.bool_)
    is_used[cells] = True

    stages: list[dict[str, float]] = [{} for _ in ledger.stages]
    for stage, tariff in np.argwhere(is_used):
        model = ledger.tariffs[tariff].model
        stages[stage][model] = stages[stage].get(model, 0.0) + float(usd[stage, tariff])
    return stages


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
            prefix=_prefix_use(ledger, agent),
            usd=tidy(usd[agent]),
            requests=int(agents.requests[agent]),
            billed_tokens=round(billed_tokens[agent]),
            displayed_tokens=round(displayed_tokens[agent]),
            attempts=1,
        )
        for agent in range(len(agents.row))
    ]


def _prefix_use(ledger: Ledger, agent: int) -> str | None:
    if not ledger.agents.requests[agent]:
        return None
    return "read" if ledger.agents.prefix_read[agent] else "written"
