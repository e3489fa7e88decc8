"""What real runs show of their stages, as plain numbers and names.

These records are all that a forecast learns from. They hold no prompt and no result, and `dataclasses.asdict`
turns them into JSON, so they can be kept after a run's files are gone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from wfsim.model.arrays import starts
from wfsim.model.client import CACHE_LIFETIMES_S
from wfsim.model.inputs import Source
from wfsim.model.ledger import State, Status
from wfsim.model.prices import OUTPUT, READ, WRITE_1H, WRITE_5M
from wfsim.model.run import Run
from wfsim.runtime.scaling import UNITS

NO_STAGE = ""
"""The stage of an observation that shows only the first context."""
FIRST_CONTEXT = "first context"
"""The key of the evidence for it."""
_COMPACTED_BELOW = 0.7
"""A context that falls to less than this share of the one before it has been compacted."""


@dataclass(frozen=True, kw_only=True)
class ObservedAgent:
    """The size and speed of one real agent."""

    model: str
    effort: str | None = None
    is_fast: bool = False
    by_proxy: bool = False
    """It has no transcript, so its requests are inferred from what the run's record displays."""
    seconds: float
    requests: int
    units: float
    """Its bill, with its forks and searches, in tokens of plain input: see `scaling.UNITS`.

    What long waits cost it is left out.
    """
    first_tokens: float
    first_read_tokens: float
    """What its first request found in the cache."""
    output_tokens: float
    """Of all its requests together."""
    result_tokens: float | None = None
    outlasts_cache: bool = False
    """All of its requests lie further apart than a cache entry lives."""

    # The rest describe its requests up to the first compaction, which the engine works out for itself.
    steady_requests: int
    risen_tokens: float
    """The sum, over those requests, of how much larger each context is than the first."""
    cacheable_tokens: float
    """What the requests after the first could have read from the cache."""
    missed_tokens: float
    """The part of that which they paid for again, other than after a long wait."""
    cold_requests: int
    """How many of them read nothing at all, not even the shared prefix."""
    expiring_tokens: float = 0.0
    """What it lost after waits of 5 to 60 minutes or, with the one-hour cache, would have lost without."""


@dataclass(frozen=True)
class ObservedResult:
    """What one call returned, in this launch or an earlier one."""

    lists: Mapping[str, int]
    """The length of each list in its result, by key."""
    in_first_wave: bool = True
    """It began before any call of its stage had ended. In a loop, that is the first round."""


@dataclass(frozen=True)
class Weights:
    """How much of a forecast's doubt an observation settles, from 0 for none to 1 for a pilot's."""

    size: float = 1.0
    """About the size and speed of its stage's agents."""
    context: float = 1.0
    """About the first context of every stage's agents."""
    lists: float = 1.0
    """About the lengths of the lists that its stage returns."""
    drift: float = 0.0
    """The share of the role's doubt about size that comes back with every run, however many were seen."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What one real run shows of one stage."""

    run: str
    stage: str
    agents: tuple[ObservedAgent, ...] = ()
    """Those that ran to their end. One that was cut short would look too small."""
    answers: tuple[ObservedResult, ...] = ()
    calls: int = 0
    """However they ended. Those that only an earlier launch made are left out."""
    is_count_final: bool = False
    """The run completed, so the stage will get no more calls."""
    most_items: float = inf
    """Its agents had no more items each than this. Within that, they are taken to have had the workflow's."""
    weights: Weights = field(default_factory=Weights)
    source: Source = Source.PILOT
    """What the run is to the forecast: a pilot, an earlier run, or the very run that is forecast."""
    is_of_other_workflow: bool = False


def observe(run: Run, calls_by_stage: Mapping[str, Sequence[int]] | None = None) -> list[Observation]:
    """Return an observation of each stage of a run, at full weight.

    The stages are the run's own, unless `calls_by_stage` sorts the places of `run.calls` under other names.
    """
    agents = run.ledger.agents
    attempts_at = defaultdict(list)
    for attempt, call in enumerate(agents.call.tolist()):
        attempts_at[call].append(attempt)
    if calls_by_stage is None:
        own_calls = defaultdict(list)
        for call, attempts in attempts_at.items():
            own_calls[run.ledger.stages[agents.stage[attempts[-1]]]].append(call)
        calls_by_stage = own_calls

    has_finished = (agents.state == State.COMPLETED) & run.ledger.agent_tokens.any(axis=0)
    answered = np.flatnonzero(np.isin(agents.state, (State.COMPLETED, State.REPLAYED)))
    last_answer = dict(zip(agents.call[answered].tolist(), answered.tolist(), strict=True))
    observations = []
    for stage, calls in calls_by_stage.items():
        finished = [attempt for call in calls for attempt in attempts_at[call] if has_finished[attempt]]
        current = [call for call in calls if not run.calls[call].dropped]
        observation = Observation(
            run=run.id,
            stage=stage,
            agents=tuple(observed_agents(run, finished)),
            answers=_answers(run, [last_answer[call] for call in current if call in last_answer]),
            calls=len(current),
            is_count_final=bool(run.ledger.status[0] == Status.COMPLETED),
        )
        observations.append(observation)
    return observations


def observed_agents(run: Run, attempts: Sequence[int]) -> list[ObservedAgent]:
    """Return the sizes of these rows of the run's `ledger.agents`, each of which made a request."""
    first_rows = starts(run.ledger.agents.requests)
    return [_observed_agent(run, attempt, int(first_rows[attempt])) for attempt in attempts]


def _observed_agent(run: Run, attempt: int, first_row: int) -> ObservedAgent:
    ledger = run.ledger
    call = run.calls[ledger.agents.call[attempt]]
    rows = first_row + np.arange(ledger.agents.requests[attempt])
    delegated_usd = 0.0
    if run.is_delegated is not None:
        delegated_usd = ledger.request_usd[:, rows[run.is_delegated[rows]]].sum()
    if run.is_aside is not None:  # The advisor's uncached prompt would look like a cache miss.
        rows = rows[~run.is_aside[rows]]
    tokens = ledger.requests.tokens[:, rows]
    own_usd = ledger.request_usd[:, rows].sum()
    own_units = UNITS @ tokens.sum(axis=1)
    delegated_units = own_units * delegated_usd / own_usd if own_usd else 0
    tariff = ledger.tariffs[ledger.requests.tariff[rows[0]]]
    seconds = float(np.nan_to_num(ledger.agents.ended_s[attempt] - ledger.agents.first_request_s[attempt]))
    lifetime = "1h" if tokens[WRITE_1H].any() else "5m"

    contexts = tokens[:OUTPUT].sum(axis=0)
    compactions = np.flatnonzero(contexts[1:] < _COMPACTED_BELOW * contexts[:-1])
    if len(compactions):
        contexts = contexts[: compactions[0] + 1]
    cacheable = contexts[:-1]
    read = tokens[READ, 1 : len(contexts)]
    missed = np.maximum(cacheable - read, 0)

    gaps_s = np.diff(ledger.requests.start_s[rows[: len(contexts)]])
    lifetime_s = CACHE_LIFETIMES_S[lifetime]
    outlasts_cache = seconds / len(rows) > lifetime_s and not (gaps_s <= lifetime_s).any()
    has_waited = (gaps_s > CACHE_LIFETIMES_S["5m"]) & (gaps_s <= CACHE_LIFETIMES_S["1h"])
    has_waited &= not call.by_proxy
    has_expired = has_waited & (lifetime == "5m")
    expired_tokens = float(missed[has_expired].sum())
    saved_tokens = float(np.maximum(read - tokens[READ, 0], 0)[has_waited & ~has_expired].sum())
    return ObservedAgent(
        model=tariff.model,
        effort=call.effort,
        is_fast=tariff.is_fast,
        by_proxy=call.by_proxy,
        seconds=seconds,
        requests=len(rows),
        units=float(own_units + delegated_units - expired_tokens * (UNITS[WRITE_5M] - UNITS[READ])),
        first_tokens=float(contexts[0]),
        first_read_tokens=float(tokens[READ, 0]),
        output_tokens=float(tokens[OUTPUT].sum()),
        result_tokens=call.result_tokens,
        outlasts_cache=outlasts_cache,
        steady_requests=len(contexts),
        risen_tokens=float((contexts - contexts[0]).sum()),
        cacheable_tokens=float(cacheable.sum()),
        missed_tokens=float(missed[~has_expired].sum()),
        cold_requests=int((read[~has_expired] == 0).sum()),
        expiring_tokens=expired_tokens + saved_tokens,
    )


def _answers(run: Run, attempts: list[int]) -> tuple[ObservedResult, ...]:
    agents = run.ledger.agents
    first_end_s = np.fmin.reduce(agents.ended_s[attempts], initial=np.inf)
    return tuple(
        ObservedResult(
            lists=dict(run.calls[agents.call[attempt]].lists),
            in_first_wave=bool(agents.started_s[attempt] < first_end_s),
        )
        for attempt in attempts
    )
