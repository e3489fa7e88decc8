"""Where the money goes, by stage and by class of token: the same tables for a forecast and for one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from wfsim.bill import totals
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.ledger import Ledger
from wfsim.report import sentences
from wfsim.report.pages.colours import REST
from wfsim.report.stage_rows import NOTABLE_READ_TOKENS, StageRow, stage_rows

_LEAST_SHOWN_AGENTS = 0.05
_EVIDENCE = {"pilot": "measured on your pilot", "history": "measured on your earlier runs"}
"""By an assumption's source."""


@dataclass(frozen=True)
class Line:
    """One row of a table of costs."""

    name: str
    quantity: str
    """Agents, or billed tokens."""
    unit_usd: float | None
    """Of an agent, or of a million tokens."""
    usd: float
    share: str
    notes: tuple[str, ...] = ()
    colour: str = ""
    """The CSS class of its bar."""


@dataclass(frozen=True)
class Costs:
    """One sum, split in two ways."""

    stages: list[Line]
    classes: list[Line]
    note: str = ""

    @property
    def most_usd(self) -> float:
        """The dollars of the longest bar."""
        return max((line.usd for line in self.stages + self.classes), default=0)


@dataclass(frozen=True)
class _Stage:
    name: str
    agents: float
    usd: float
    share: float
    notes: tuple[str, ...]


def forecast_costs(estimate: Estimate, colours: Mapping[str, str]) -> Costs:
    """Return the headline's dollars, shared out as the simulated runs spend theirs."""
    stages = [
        _Stage(
            row.name,
            agents=row.agents,
            usd=row.usd,
            share=_rounded_share(row),
            notes=_stage_notes(estimate, place),
        )
        for place, row in enumerate(stage_rows(estimate))
    ]
    stage_lines = _stage_lines(stages, colours)
    total_usd = estimate.job.spread_usd.p50
    if sentences.needs_several_runs(estimate):
        # Tokens are known only of launches that were cut short.
        return Costs(stage_lines, classes=[], note=f"The whole job's {units.usd(total_usd)}, by stage.")

    mean_usd = estimate.usd.mean
    to_typical = total_usd / mean_usd if mean_usd else 0
    classes = []
    for name, usd in estimate.usd_by_token_class.items():
        tokens = getattr(estimate.tokens, name).mean
        if tokens * to_typical:
            classes.append(_class_line(name, tokens * to_typical, usd=usd * to_typical, total_usd=total_usd))
    note = f"The {units.usd(total_usd)} of the headline, by stage, and again by class of token."
    return Costs(stage_lines, classes, note)


def ledger_costs(ledger: Ledger, colours: Mapping[str, str]) -> Costs:
    """Return what one run spent."""
    by_stage = totals.by_stage(ledger)
    total_usd = sum(stage.usd for stage in by_stage)
    stages = []
    for stage in by_stage:
        models = tuple(units.model(model) for model in stage.usd_by_model)
        share = _share(stage.usd, total_usd)
        stages.append(_Stage(stage.name, agents=stage.agents, usd=stage.usd, share=share, notes=models))

    usd_by_class = totals.by_class(ledger.request_usd)
    classes = []
    for name, tokens in totals.by_class(ledger.requests.tokens).items():
        if tokens.any():
            classes.append(_class_line(name, tokens.sum(), usd=usd_by_class[name].sum(), total_usd=total_usd))
    if ledger.fees_usd is not None and ledger.fees_usd.any():
        fees_usd = ledger.fees_usd.sum()
        share_text = units.percent(_share(fees_usd, total_usd))
        classes.append(Line("web search", quantity="", unit_usd=None, usd=fees_usd, share=share_text))
    return Costs(_stage_lines(stages, colours), classes)


def _rounded_share(row: StageRow) -> float:
    """Return the share that makes 100% with the others, unless that would show a cost as 0% or 100%."""
    if 0 < row.percent < 100:
        return row.percent / 100
    return row.share


def _stage_notes(estimate: Estimate, place: int) -> tuple[str, ...]:
    """Return what sizes a stage's agents: their role, model and effort, and any real runs."""
    workflow = estimate.workflow
    stage = estimate.stages[place]
    notes = [f"role: {stage.role}", units.model(stage.model)]
    if workflow.asked_efforts[place]:
        notes.append(f"{workflow.asked_efforts[place]} effort")
    if stage.measured:
        sources = [fact.source for fact in workflow.added_assumptions if fact.key == stage.name]
        notes += [_EVIDENCE[source] for source in sources[:1] if source in _EVIDENCE]
    if stage.read_tokens >= NOTABLE_READ_TOKENS:
        notes.append(f"reads {units.tokens(stage.read_tokens)} tokens")
    return tuple(notes)


def _stage_lines(stages: list[_Stage], colours: Mapping[str, str]) -> list[Line]:
    """Return a line for each stage that has a colour of its own, and one for all the rest."""
    lines = [_stage_line(stage, colours[stage.name]) for stage in stages if colours[stage.name] != REST]
    rest = [stage for stage in stages if colours[stage.name] == REST]
    if rest:
        together = _Stage(
            name=units.counted(len(rest), "more stage"),
            agents=sum(stage.agents for stage in rest),
            usd=sum(stage.usd for stage in rest),
            share=min(sum(stage.share for stage in rest), 1),
            notes=(),
        )
        lines.append(_stage_line(together, REST))
    return lines


def _stage_line(stage: _Stage, colour: str) -> Line:
    quantity = units.count(stage.agents)
    if not stage.agents:
        quantity = "not run"
    elif stage.agents < _LEAST_SHOWN_AGENTS:
        quantity = "<0.1"
    return Line(
        name=stage.name,
        quantity=quantity,
        unit_usd=stage.usd / stage.agents if stage.agents else None,
        usd=stage.usd,
        share=units.percent(stage.share),
        notes=stage.notes,
        colour=colour,
    )


def _class_line(name: str, tokens: float, *, usd: float, total_usd: float) -> Line:
    return Line(
        name=name.replace("_", " "),
        quantity=units.tokens(tokens),
        unit_usd=1_000_000 * usd / tokens,
        usd=usd,
        share=units.percent(_share(usd, total_usd)),
    )


def _share(usd: float, total_usd: float) -> float:
    """Return a share, without the noise that would make the whole read as `>99%`."""
    if not total_usd:
        return 0
    return min(round(usd / total_usd, 9), 1)
