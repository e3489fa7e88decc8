"""The report of `wfsim estimate`: the answer, its figures, what may go wrong, what to do, and what it rests on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wfsim.forecast.results import Estimate, OpenList
from wfsim.model import units
from wfsim.report import figures, headline, ranges, risks
from wfsim.report.basis import footing
from wfsim.report.blocks import (
    PAGE,
    TEXT,
    Alert,
    Block,
    Chart,
    Code,
    Column,
    Deferred,
    Facts,
    Gap,
    LeftOut,
    Numbers,
    Priority,
    Section,
    Step,
    Table,
    Text,
    Tiles,
    Timeline,
    caption,
    footer,
    giving_way,
    stage_colours,
    title,
)
from wfsim.report.next_steps import cap_advice, limits_that_hold, next_steps, saving
from wfsim.report.stage_rows import stage_rows
from wfsim.report.terminal import is_pasteable

_DETAIL = Priority.DETAIL


def estimate_blocks(estimate: Estimate, controls: Sequence[Block] = ()) -> list[Block]:
    """Return the report of a forecast. The `controls` are for its page."""
    steps = next_steps(estimate)
    slight = [step for step in map(saving, estimate.advice) if step not in steps]
    return [
        title(f"Forecast · {estimate.workflow.name}"),
        headline_block(headline.estimate_headline(estimate)),
        *forecast_blocks(estimate, steps, slight_savings=slight),
        *controls,
    ]


def headline_block(text: str) -> Block:
    """Return the first sentence of a forecast or a fit."""
    return giving_way(
        Text(text, "headline", priority=_DETAIL),
        Text(text, "headline", most_lines=3, priority=Priority.HIGHEST),
        Text(text, "headline", most_lines=2),
    )


def forecast_blocks(
    estimate: Estimate,
    steps: Sequence[Step],
    *,
    slight_savings: Sequence[Step] = (),
    budget_usd: float | None = None,
) -> list[Block]:
    """Return all that follows the headline."""
    rows = stage_rows(estimate)
    colours = stage_colours({row.name: row.share for row in rows})
    return [
        Tiles(figures.tiles(estimate)),
        *_worst_case(estimate),
        *map(_cost_by_size, estimate.open_ended),
        Chart("histogram", (estimate, budget_usd)),
        Section("Ranges and limits", [figures.range_table(estimate)]),
        Section("Where the money goes", figures.cost_tables(estimate, rows, colours)),
        Deferred(lambda: _one_run(estimate, colours)),
        *_risks(estimate),
        Gap(priority=_DETAIL),
        *_steps(steps),
        *(Text(step.text, lead="Saving", priority=_DETAIL, only=TEXT) for step in slight_savings),
        Section("Good to know", list(_notes(estimate))),
        Gap(priority=_DETAIL),
        Section("What this rests on", footing(estimate), "footing"),
        LeftOut(),
        footer(_how_it_was_simulated(estimate)),
    ]


def _is_exact(estimate: Estimate) -> bool:
    return estimate.job.spread_usd.is_point and estimate.job.spread_seconds.is_point


def _worst_case(estimate: Estimate) -> Iterator[Block]:
    if text := headline.worst_case(estimate):
        yield Text(text, "worst-case", priority=_DETAIL, shorter=Text(text, most_lines=2))
    if not _is_exact(estimate):
        yield caption("Large figures are the typical run. 8 runs in 10 fall within each range.")


def _risks(estimate: Estimate) -> Iterator[Block]:
    """Yield every risk. A screen has the two gravest, without remedies that are flags: the steps have those."""
    for place, risk in enumerate(risks.main_risks(estimate)):
        whole = Alert(risk.message, priority=_DETAIL)
        if place >= 2:
            yield whole
            continue
        cause = risk.brief
        yield giving_way(
            whole,
            Alert(cause, most_lines=3, priority=Priority.MEDIUM),
            Alert(cause, most_lines=2, priority=Priority.HIGHEST if place else Priority.ALWAYS),
        )


def _steps(steps: Sequence[Step]) -> Iterator[Block]:
    """Yield every step. A screen has the two best of those whose flags it can show whole."""
    best = [step for step in steps if is_pasteable(step.flag)][:2]
    for step in steps:
        whole = replace(step, priority=_DETAIL)
        if step not in best:
            yield whole
        elif step == best[0]:
            yield giving_way(
                whole, replace(step, most_lines=3, priority=Priority.HIGHEST), replace(step, most_lines=2)
            )
        else:
            yield giving_way(whole, replace(step, most_lines=3, priority=Priority.LOW))


def _notes(estimate: Estimate) -> Iterator[Block]:
    """Yield what is no risk, how the job stands against each limit, and which cap would suit it."""
    for note in risks.notes(estimate):
        yield Text(note, lead="Note", priority=_DETAIL)
    if limits := limits_that_hold(estimate):
        brief = Facts("Limit", limits, most_lines=1, priority=Priority.HIGHEST)
        yield Facts("Limit", limits, priority=_DETAIL, shorter=brief)
    if advice := cap_advice(estimate):
        yield Text(advice, lead="Budget", priority=_DETAIL)
    if estimate.suggested_cap and estimate.workflow.settings.is_unattended:
        yield Code(estimate.suggested_cap.command, priority=_DETAIL)


def _cost_by_size(open_list: OpenList) -> Block:
    sizes = open_list.at_sizes
    columns = [
        Column("items", [units.count(size.items) for size in sizes]),
        Numbers("agents", [units.count(size.agents) for size in sizes]),
        Numbers("whole job", [units.usd(size.usd.p50) for size in sizes]),
        Numbers("8 runs in 10", [ranges.unless_level(size.usd, units.usd) for size in sizes]),
    ]
    why = caption(
        f"The workflow sets no bound on it, and the figures above assume {open_list.assumed}. "
        f"Each item more adds about {units.usd(open_list.usd_per_item.p50)}."
    )
    return Section(
        f"What it costs by the size of `{open_list.key}`", [why, Table(columns, kind="sizes")], only=PAGE
    )


def _one_run(estimate: Estimate, colours: dict[str, str]) -> Block:
    """Simulate the median run again, and return its timeline."""
    from wfsim.forecast.trace import trace

    run = trace(estimate.workflow, estimate.seed, 0)
    which = "The run" if _is_exact(estimate) else "One of the simulated runs"
    how_to_read = caption(
        f"It spends {units.usd(run.usd)} in {units.duration(run.seconds)}. "
        "Each bar is an agent, and each lane a slot, which runs one agent at a time."
    )
    warnings = [caption(notice.message) for notice in run.warnings]
    return Section(f"{which}, slot by slot", [how_to_read, Timeline(run.ledger, colours), *warnings])


def _how_it_was_simulated(estimate: Estimate) -> str:
    if estimate.workflow.is_exact:
        return "Nothing in this workflow is random."
    return f"{units.counted(estimate.trials, 'simulated run')}, seed {estimate.seed}."
