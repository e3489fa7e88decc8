"""The lines of a real run's bill: by class of token, by stage and by agent."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wfsim.bill.rows import AgentRow, agent_rows
from wfsim.bill.totals import BilledTokens, by_stage
from wfsim.model.ledger import Ledger
from wfsim.model.run import Run
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import tidy

TOKEN_CLASSES = ("input", "cache_write_5m", "cache_write_1h", "cache_read", "output")
"""In the order of `prices.INPUT` to `prices.OUTPUT`."""
WEB_SEARCH = "web_search"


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
    """What one attempt cost. The last four fields are those of its `Attempt`."""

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


def stage_costs(run: Run) -> tuple[StageCost, ...]:
    """Return a line for each stage, in the run's order."""
    ledger = run.ledger
    displayed_tokens = np.array([attempt.displayed_tokens for attempt in run.attempts])
    costs = []
    for stage, total in enumerate(by_stage(ledger)):
        is_in_stage = ledger.agents.stage == stage
        tokens = ledger.agent_tokens[:, is_in_stage].sum(axis=1)
        cost = StageCost(
            name=total.name,
            models=_dearest_first(total.usd_by_model),
            agents=total.agents,
            usd=total.usd,
            tokens=BilledTokens.of(tokens, displayed_tokens[is_in_stage].sum()),
        )
        costs.append(cost)
    return tuple(costs)


def _dearest_first(usd_by_model: dict[str, float]) -> tuple[str, ...]:
    billed = [model for model, usd in usd_by_model.items() if usd > 0]
    return tuple(sorted(billed, key=lambda model: -usd_by_model[model]))


def agent_costs(run: Run) -> tuple[AgentCost, ...]:
    """Return a line for each attempt, with times to the millisecond."""
    ledger = run.ledger
    rows = agent_rows(ledger, time_digits=3)
    is_own = np.full(len(ledger.request_agent), True) if run.is_aside is None else ~run.is_aside
    last_tariffs = dict(
        zip(ledger.request_agent[is_own].tolist(), ledger.requests.tariff[is_own].tolist(), strict=True)
    )
    costs = []
    for agent, attempt in enumerate(run.attempts):
        model = ledger.tariffs[last_tariffs[agent]].model if agent in last_tariffs else None
        row = replace(rows[agent], requests=rows[agent].requests - attempt.extra_passes)
        cost = AgentCost(
            **row.shared_fields(),
            model=model,
            tokens=BilledTokens.of(ledger.agent_tokens[:, agent], attempt.displayed_tokens),
            agent_id=attempt.agent_id,
            by_proxy=bool(attempt.by_proxy),
            repeated=attempt.repeated,
            replayed=attempt.replayed,
        )
        costs.append(cost)
    return tuple(costs)
