"""Where the money goes, by stage and by class of token: the same tables for a forecast and for one run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfsim.forecast.estimate import Estimate, by_class
from wfsim.model import units
from wfsim.model.ledger import Ledger, State
from wfsim.report.pages.timeline import colour

MOST_STAGES = 24


@dataclass(frozen=True)
class Line:
    name: str
    quantity: float
    """Agents, or billed tokens."""
    usd: float
    note: str = ""
    kind: str = ""


def forecast_by_stage(estimate: Estimate) -> list[Line]:
    lines = []
    for place, stage in enumerate(estimate.stages):
        notes = [units.model(stage.model), *["measured by a pilot"] * stage.measured]
        notes += [f"reads {units.tokens(stage.read_tokens)} tokens"] * (stage.read_tokens >= 10_000)
        lines.append(Line(stage.name, stage.agents.mean, stage.usd.mean, ", ".join(notes), colour(place)))
    return _dearest(lines)


def forecast_by_class(estimate: Estimate) -> list[Line]:
    return [
        Line(name.replace("_", " "), getattr(estimate.tokens, name).mean, usd)
        for name, usd in estimate.usd_by_token_class.items()
    ]


def ledger_by_stage(ledger: Ledger) -> list[Line]:
    agents, size = ledger.agents, len(ledger.stages)
    counts = np.bincount(agents.stage, ~np.isin(agents.state, (State.QUEUED, State.REPLAYED)), size)
    usd = np.bincount(agents.stage, ledger.agent_usd.sum(axis=0), size)
    models: list[dict[str, None]] = [{} for _ in ledger.stages]
    used = np.unique(agents.stage[ledger.request_agent] * len(ledger.tariffs) + ledger.requests.tariff)
    for stage, tariff in (divmod(pair, len(ledger.tariffs)) for pair in used.tolist()):
        models[stage][units.model(ledger.tariffs[tariff].model)] = None
    return _dearest(
        [
            Line(name, counts[place], usd[place], ", ".join(models[place]), colour(place))
            for place, name in enumerate(ledger.stages)
        ]
    )


def ledger_by_class(ledger: Ledger) -> list[Line]:
    tokens, usd = by_class(ledger.requests.tokens), by_class(ledger.request_usd)
    return [Line(name.replace("_", " "), tokens[name].sum(), usd[name].sum()) for name in tokens]


def _dearest(lines: list[Line]) -> list[Line]:
    """In their own order, with the cheapest as one line where there are too many to read."""
    if len(lines) <= MOST_STAGES:
        return lines
    order = sorted(range(len(lines)), key=lambda place: -lines[place].usd)
    rest = [lines[place] for place in order[MOST_STAGES - 1 :]]
    quantity, usd = sum(line.quantity for line in rest), sum(line.usd for line in rest)
    kept = [lines[place] for place in sorted(order[: MOST_STAGES - 1])]
    return [*kept, Line(f"{len(rest):,} more stages", quantity, usd, kind="rest")]
