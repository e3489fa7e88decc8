"""What a real run cost, and where the money went: by class of token, by stage, by agent, and on cache misses."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from wfsim.bill.totals import AgentRow, BilledTokens, agent_rows, by_stage, status_of
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.client import CACHE_LIFETIMES_S
from wfsim.model.ledger import Ledger, State
from wfsim.model.notice import Notice
from wfsim.model.prices import INPUT, OUTPUT, READ, WRITE_1H, price
from wfsim.model.run import ListedRun, Run
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.spread import tidy

TOKEN_CLASSES = ("input", "cache_write_5m", "cache_write_1h", "cache_read", "output")
"""In the order of `prices.INPUT` to `prices.OUTPUT`."""
WEB_SEARCH = "web_search"

MISSED_SHARE = 0.1
"""A request misses the cache when it fails to read this much of what the one before it left there."""


@dataclass(frozen=True)
class ClassCost:
    """What one of TOKEN_CLASSES cost, or WEB_SEARCH."""

    name: str
    tokens: int
    usd: float


@dataclass(frozen=True)
class StageCost:
    """What one stage cost."""

    name: str
    models: tuple[str, ...]
    """Those that its agents were billed on, the dearest first."""
    agents: int
    """Attempts that started, so a call that ran twice counts twice."""
    usd: float
    tokens: BilledTokens

    @property
    def model(self) -> str:
        """`models` as one text."""
        return ", ".join(self.models)

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `stages`."""
        return attributes_as_json(self, "name", "model", "agents", "usd", "tokens")


@dataclass(frozen=True)
class AgentCost(AgentRow):
    """What one attempt cost. The last four fields are those of its `RealAttempt`."""

    model: str | None
    """That of its own last request."""
    tokens: BilledTokens
    agent_id: str | None
    by_proxy: bool
    repeated: bool
    replayed: bool

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `agents`."""
        return {
            **attributes_as_json(self, "id", "stage", "model", "state"),
            **attributes_as_json(self, "queued_s", "started_s", "first_request_s", "ended_s"),
            **attributes_as_json(self, "prefix", "usd", "requests", "tokens"),
            **attributes_as_json(self, "agent_id", "by_proxy", "repeated", "replayed"),
        }


def class_costs(ledger: Ledger) -> tuple[ClassCost, ...]:
    """Return a line for each of TOKEN_CLASSES, and one for web search if there was any."""
    tokens = ledger.requests.tokens.sum(axis=1)
    usd = ledger.request_usd.sum(axis=1)
    costs = [
        ClassCost(name=name, tokens=round(tokens[row]), usd=tidy(usd[row]))
        for row, name in enumerate(TOKEN_CLASSES)
    ]
    if ledger.fees_usd is not None:
        costs.append(ClassCost(name=WEB_SEARCH, tokens=0, usd=tidy(ledger.fees_usd.sum())))
    return tuple(costs)


@dataclass(frozen=True)
class Waste:
    """Attempts that were paid for and whose work the run did not use."""

    cause: str
    """`failed`, `stopped`, `repeated` or, in a simulated run, `blocked`."""
    agents: int
    usd: float


def wasted(ledger: Ledger, **others: Bools) -> tuple[Waste, ...]:
    """Return the cost of the attempts that failed or were stopped, and of those with each other cause."""
    state = ledger.agents.state
    agent_usd = ledger.agent_usd.sum(axis=0)
    by_cause = {"failed": state == State.FAILED, "stopped": state == State.STOPPED, **others}
    return tuple(
        Waste(cause=cause, agents=int(is_wasted.sum()), usd=tidy(agent_usd[is_wasted].sum()))
        for cause, is_wasted in by_cause.items()
    )


@dataclass(frozen=True)
class Estimated:
    """The part of the bill that no file states."""

    usd: float = 0.0
    output_tokens: int = 0
    requests: int = 0
    """Those in transcripts whose output count was never written."""
    agents_by_proxy: int = 0


@dataclass(frozen=True)
class Inspection:
    """The bill of one real run."""

    run: Run
    took_percent: float | None = None
    """How much of a subscription's usage window the run took."""

    @property
    def ledger(self) -> Ledger:
        """The run's agents and requests, as NumPy columns."""
        return self.run.ledger

    @property
    def name(self) -> str:
        """The workflow's name."""
        return self.run.name

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The warnings from reading the run's files."""
        return self.run.notices

    @property
    def status(self) -> str:
        """`completed`, `failed`, `killed` or `running`."""
        return status_of(self.ledger)

    @property
    def usd(self) -> float:
        """The cost of the agents of every launch, without the main conversation."""
        return tidy(self.ledger.request_usd.sum())

    @property
    def seconds(self) -> float:
        """The time of every launch, without the gaps between them."""
        return float(self.ledger.seconds[0])

    @property
    def usd_per_percent(self) -> float | None:
        """What 1% of the usage window is worth, if `took_percent` is known."""
        return self.usd / self.took_percent if self.took_percent else None

    @cached_property
    def tokens(self) -> BilledTokens:
        """The tokens of the whole run. `displayed` is Claude Code's own total, where it saved one."""
        displayed = self.run.displayed_tokens
        if displayed is None:
            displayed = sum(attempt.displayed_tokens for attempt in self.run.attempts)
        return BilledTokens.of(self.ledger.requests.tokens.sum(axis=1), displayed)

    @cached_property
    def classes(self) -> tuple[ClassCost, ...]:
        """The cost of each class of token, and of any web searches."""
        return class_costs(self.ledger)

    @cached_property
    def stages(self) -> tuple[StageCost, ...]:
        """The cost of each stage."""
        ledger = self.ledger
        displayed_tokens = np.array([attempt.displayed_tokens for attempt in self.run.attempts])
        costs = []
        for stage, total in enumerate(by_stage(ledger)):
            is_in_stage = ledger.agents.stage == stage
            tokens = ledger.agent_tokens[:, is_in_stage].sum(axis=1)
            cost = StageCost(
                name=total.name,
                models=tuple(model for model, usd in Counter(total.usd_by_model).most_common() if usd > 0),
                agents=total.agents,
                usd=total.usd,
                tokens=BilledTokens.of(tokens, displayed_tokens[is_in_stage].sum()),
            )
            costs.append(cost)
        return tuple(costs)

    @cached_property
    def agents(self) -> tuple[AgentCost, ...]:
        """The cost of each attempt, with times to the millisecond."""
        run = self.run
        ledger = run.ledger
        rows = agent_rows(ledger, time_digits=3)
        steps = _own_steps(ledger, run.is_aside)
        last_tariffs = dict(zip(ledger.request_agent[steps], ledger.requests.tariff[steps], strict=True))
        costs = []
        for agent, attempt in enumerate(run.attempts):
            model = ledger.tariffs[last_tariffs[agent]].model if agent in last_tariffs else None
            requests = rows[agent].requests - attempt.extra_passes
            row = replace(rows[agent], requests=requests, displayed_tokens=round(attempt.displayed_tokens))
            cost = AgentCost(
                **vars(row),
                model=model,
                tokens=BilledTokens.of(ledger.agent_tokens[:, agent], attempt.displayed_tokens),
                agent_id=attempt.agent_id,
                by_proxy=bool(attempt.by_proxy),
                repeated=attempt.repeated,
                replayed=attempt.replayed,
            )
            costs.append(cost)
        return tuple(costs)

    @cached_property
    def wasted(self) -> tuple[Waste, ...]:
        """The cost of the attempts that failed, were stopped, or were repeated."""
        is_repeated = np.array([attempt.repeated for attempt in self.run.attempts], np.bool_)
        return wasted(self.ledger, repeated=is_repeated)

    @cached_property
    def cache_misses(self) -> CacheMisses:
        """The requests that paid again for what was already cached."""
        return cache_misses(self.ledger, self.run.is_aside, self._by_proxy)

    @cached_property
    def estimated(self) -> Estimated:
        """The part of the bill that rests on inferred token counts."""
        ledger = self.ledger
        tokens = self.run.estimated_tokens
        if tokens is None or not tokens.any():
            return Estimated()
        usd = ledger.request_usd[: OUTPUT + 1] * tokens / np.maximum(ledger.requests.tokens, 1)
        is_in_transcript = ~self._by_proxy[ledger.request_agent]
        lacks_output_count = tokens[OUTPUT, is_in_transcript] > 0
        return Estimated(
            usd=tidy(usd.sum()),
            output_tokens=round(tokens[OUTPUT].sum()),
            requests=int(lacks_output_count.sum()),
            agents_by_proxy=int(self._by_proxy.sum()),
        )

    @cached_property
    def _by_proxy(self) -> Bools:
        return np.array([attempt.by_proxy for attempt in self.run.attempts], np.bool_)

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim inspect RUN --json` prints."""
        run = self.run
        return {
            "id": run.id,
            "name": run.name,
            "status": self.status,
            "client": run.client,
            "started_at": _timestamp(run.started_at),
            **attributes_as_json(self, "usd", "seconds"),
            **attributes_as_json(run, "is_time_partial", "last_launch_s"),
            **attributes_as_json(self, "tokens", "classes"),
            **attributes_as_json(run, "advisor_usd", "forks_usd", "web_searches"),
            "stages": [stage.to_json() for stage in self.stages],
            **attributes_as_json(self, "cache_misses", "wasted", "estimated"),
            "conversation": as_json(run.conversation),
            "usd_per_percent": self.usd_per_percent,
            "agents": [agent.to_json() for agent in self.agents],
            "warnings": as_json(self.notices),
        }


@dataclass(frozen=True)
class Listing:
    """The newest runs under a configuration folder."""

    folder: str
    runs: tuple[ListedRun, ...]
    total: int
    """How many runs the folder has, listed or not."""
    notices: tuple[Notice, ...] = ()
    """What could not be read."""

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim inspect --json` prints when no run is named."""
        runs = [as_json(run) | {"started_at": _timestamp(run.started_at)} for run in self.runs]
        return {"folder": self.folder, "total": self.total, "runs": runs, "warnings": as_json(self.notices)}


def _timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


@dataclass(frozen=True)
class CacheMisses:
    """The requests that did not find in the cache what they could have."""

    requests: int
    """Those that wrote again what their own agent had already cached."""
    expired: int
    """The ones among them that came after the cache's lifetime."""
    tokens: int
    extra_usd: float
    cold_starts: int
    """Agents whose first request found no prefix to read."""


def cache_misses(
    ledger: Ledger, is_aside: Bools | None = None, by_proxy: Bools | np.bool_ = np.False_
) -> CacheMisses:
    """Return the requests of one run that paid again for what was cached. Of agents `by_proxy`, that is not known."""
    requests = ledger.requests
    steps = _own_steps(ledger, is_aside)
    before, later = steps[:-1], steps[1:]
    context_tokens = requests.tokens[:OUTPUT].sum(axis=0)
    is_same_agent = ledger.request_agent[before] == ledger.request_agent[later]
    was_compacted = context_tokens[later] < context_tokens[before]  # That starts a new history.
    readable_tokens = context_tokens[before] - requests.tokens[INPUT, before]
    lost_tokens = readable_tokens - requests.tokens[READ, later]
    is_miss = is_same_agent & ~was_compacted & (lost_tokens > MISSED_SHARE * readable_tokens)

    is_long_lived = requests.tokens[WRITE_1H, later] > 0
    lifetime_s = np.where(is_long_lived, CACHE_LIFETIMES_S["1h"], CACHE_LIFETIMES_S["5m"])
    has_expired = requests.start_s[later] - requests.start_s[before] > lifetime_s
    is_cold = ~ledger.agents.prefix_read & ~by_proxy
    return CacheMisses(
        requests=int(is_miss.sum()),
        expired=int(has_expired[is_miss].sum()),
        tokens=round(lost_tokens[is_miss].sum()),
        extra_usd=_extra_usd(ledger, later[is_miss], lost_tokens[is_miss]),
        cold_starts=int(is_cold[np.unique(ledger.request_agent[steps])].sum()),
    )


def _own_steps(ledger: Ledger, is_aside: Bools | None) -> Ints:
    """Return the requests that are their agents' own, and not made for them."""
    return np.arange(len(ledger.request_agent)) if is_aside is None else np.flatnonzero(~is_aside)


def _extra_usd(ledger: Ledger, missed: Ints, lost_tokens: Floats) -> float:
    """Return how much less these requests would have cost, had they read their lost tokens."""
    tokens_as_hits = ledger.requests.tokens[:, missed].copy()
    unread_tokens = tokens_as_hits[:READ].sum(axis=0)  # input and cache writes
    tokens_as_hits[:READ] *= 1 - lost_tokens / unread_tokens
    tokens_as_hits[READ] += lost_tokens
    usd_as_hits = price(ledger.tariffs, ledger.requests.tariff[missed], tokens_as_hits)
    return tidy((ledger.request_usd[: OUTPUT + 1, missed] - usd_as_hits).sum())
