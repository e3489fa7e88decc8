"""The report of `wfsim estimate`: the answer, its figures, what may go wrong, what to do, and what it rests on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from wfsim.forecast.results import LIKELY, Estimate, OpenList, StageForecast
from wfsim.forecast.throttle import MEASURES
from wfsim.forecast.warnings import about_relaunches, main_risks, may_run_out, notes_of, tightest_window
from wfsim.model import client, units
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread
from wfsim.notices.about_forecast import WINDOW_NAMES, fitting
from wfsim.report import headline
from wfsim.report.basis import footing
from wfsim.report.blocks import (
    PAGE,
    REST,
    TEXT,
    Alert,
    Block,
    Cell,
    Chart,
    Code,
    Column,
    Facts,
    Gap,
    LeftOut,
    Numbers,
    Priority,
    Section,
    Step,
    Table,
    Text,
    Tile,
    Tiles,
    bars,
    caption,
    footer,
    giving_way,
    stage_colours,
    title,
)
from wfsim.report.headline import StageRow, dearest_rows, stage_rows
from wfsim.report.next_steps import cap_advice, limits_that_hold, next_steps, saving
from wfsim.report.terminal import is_pasteable

_DETAIL = Priority.DETAIL
_NOTABLE_EXTRA_SHARE = 0.15
_NOTABLE_READ_TOKENS = 10_000
"""A stage whose agents read this much of other agents' results is said to."""
_WHOLE_JOB = "for the whole job"
_MOST_STAGES = 200
_STAGE_ROWS = {
    _MOST_STAGES: _DETAIL,
    12: Priority.LOWEST,
    8: Priority.LOWEST,
    6: Priority.LOW,
    5: Priority.LOW,
    4: Priority.MEDIUM,
    3: Priority.HIGHEST,
    2: Priority.ALWAYS,
}
"""The priority of the table of stages, by its number of rows."""
_EVIDENCE = {"pilot": "measured on your pilot", "history": "measured on your earlier runs"}
"""By an assumption's source."""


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
    shorter = Text(text, "headline", most_lines=2)
    return Text(text, "headline", most_lines=3, priority=Priority.HIGHEST, shorter=shorter)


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
    range_table = giving_way(_range_table(estimate, verbose=True), _range_table(estimate, verbose=False))
    simulated = f"{units.counted(estimate.trials, 'simulated run')}, seed {estimate.seed}."
    return [
        Tiles(list(_tiles(estimate))),
        *_worst_case(estimate),
        *map(_cost_by_size, estimate.open_ended),
        Chart("histogram", (estimate, budget_usd)),
        Section("Ranges and limits", [range_table]),
        Section("Where the money goes", _cost_tables(estimate, rows, colours)),
        Chart("median_run", (estimate, colours)),
        *_risks(estimate),
        Gap(priority=_DETAIL),
        *_steps(steps),
        *(Text(step.text, lead="Saving", priority=_DETAIL, only=TEXT) for step in slight_savings),
        Section("Good to know", list(_notes(estimate))),
        Gap(priority=_DETAIL),
        Section("What this rests on", footing(estimate), "footing"),
        LeftOut(),
        footer("Nothing in this workflow is random." if estimate.workflow.is_exact else simulated),
    ]


def _worst_case(estimate: Estimate) -> Iterator[Block]:
    if text := headline.worst_case(estimate):
        yield Text(text, "worst-case", most_lines=2)
    if not headline.is_exact(estimate):
        yield caption("Large figures are the typical run. 8 runs in 10 fall within each range.")


def _risks(estimate: Estimate) -> Iterator[Block]:
    """Yield every risk. A screen has the two gravest, without remedies that are flags: the steps have those."""
    for place, risk in enumerate(main_risks(estimate)):
        forms = [Alert(risk.message, priority=_DETAIL)]
        if place < 2:
            forms.append(Alert(risk.brief, most_lines=3, priority=Priority.MEDIUM))
            forms.append(
                Alert(risk.brief, most_lines=2, priority=Priority.HIGHEST if place else Priority.ALWAYS)
            )
        yield giving_way(*forms)


def _steps(steps: Sequence[Step]) -> Iterator[Block]:
    """Yield every step. A screen has the two best of those whose flags it can show whole."""
    best = [step for step in steps if is_pasteable(step.flag)][:2]
    for step in steps:
        if step not in best:
            yield replace(step, priority=_DETAIL)
        elif step == best[0]:
            yield replace(step, most_lines=3, priority=Priority.HIGHEST, shorter=replace(step, most_lines=2))
        else:
            yield replace(step, most_lines=3, priority=Priority.LOW)


def _notes(estimate: Estimate) -> Iterator[Block]:
    """Yield what is no risk, how the job stands against each limit, and which cap would suit it."""
    for note in notes_of(estimate):
        yield Text(note, lead="Note", priority=_DETAIL)
    if limits := limits_that_hold(estimate):
        yield Facts("Limit", limits, most_lines=1, priority=Priority.HIGHEST)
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
        Numbers("8 runs in 10", [units.unless_level(size.usd, units.usd) for size in sizes]),
    ]
    why = caption(
        f"The workflow sets no bound on it, and the figures above assume {open_list.assumed}. "
        f"Each item more adds about {units.usd(open_list.usd_per_item.p50)}."
    )
    return Section(
        f"What it costs by the size of `{open_list.key}`", [why, Table(columns, kind="sizes")], only=PAGE
    )


# The table of ranges.


class _Range(NamedTuple):
    """A row of the table of ranges."""

    label: str
    spread: Spread
    show: Callable[[float], str]
    note: str


def _range_table(estimate: Estimate, *, verbose: bool) -> Table:
    """Return the low, typical and high value of each figure, or only of the main ones."""
    rows = [*_job_rows(estimate, verbose), *_token_rows(estimate, verbose), *_limit_rows(estimate, verbose)]
    columns = [
        Column("", [Cell(row.label, row.note) for row in rows]),
        Numbers("low", [row.show(row.spread.p10) for row in rows]),
        Numbers("typical", [row.show(row.spread.p50) for row in rows]),
        Numbers("high", [row.show(row.spread.p90) for row in rows]),
        Column("8 runs in 10 fall in this range", [row.note for row in rows], only=TEXT),
    ]
    return Table(columns, kind="limits", priority=_DETAIL if verbose else Priority.ALWAYS)


def _job_rows(estimate: Estimate, verbose: bool) -> Iterator[_Range]:
    """Yield the job's cost, time and agents, and the costs of one launch and of all relaunches where they differ."""
    job = estimate.job
    is_beside_launch = headline.is_launch_unlike_job(estimate)
    prices = f"at {headline.prices_used(estimate.workflow)}"
    yield _Range("whole job" if is_beside_launch else "cost", job.spread_usd, units.usd, prices)
    if is_beside_launch:
        yield _Range("as one run", estimate.usd, units.usd, headline.why_launch_is_unlike_job(estimate))
    is_much_more = estimate.to_finish.usd.p50 > (1 + _NOTABLE_EXTRA_SHARE) * job.spread_usd.p50
    if about_relaunches(estimate) and (verbose or is_much_more):
        yield _Range("cost to finish", estimate.to_finish.usd, units.usd, "relaunches included")

    if headline.has_one_time(estimate):
        note = _WHOLE_JOB if is_beside_launch else _at_a_time(estimate.workflow.settings)
        yield _Range("time", job.spread_seconds, units.duration, note)
    elif estimate.split:
        runs = f"{units.counted(estimate.split.runs, 'run')}, one after another"
        yield _Range("time", estimate.split.seconds, units.duration, runs)
    else:
        yield _Range("time", estimate.seconds, units.duration, "until it is cut short")
    note = _WHOLE_JOB if is_beside_launch or job.spread_agents.p90 > client.MAX_AGENTS else ""
    yield _Range("agents", job.spread_agents, units.count, note)


def _token_rows(estimate: Estimate, verbose: bool) -> Iterator[_Range]:
    """Yield the tokens, which are known only of a launch."""
    tokens = estimate.tokens
    if headline.is_launch_unlike_job(estimate):
        note = "as one run"
    elif verbose:
        read_share = tokens.cache_read.mean / tokens.billed.mean if tokens.billed.mean else 0
        note = f"{units.percent(read_share)} are cache reads"
    else:
        note = f"/workflows omits re-reads: about {units.tokens(tokens.displayed.p50)}"
    if verbose or not headline.needs_several_runs(estimate):
        yield _Range("tokens billed", tokens.billed, units.tokens, note)
    if verbose:
        yield _Range("tokens displayed", tokens.displayed, units.tokens, "what /workflows shows")


def _at_a_time(settings: Settings) -> str:
    """Return how many agents work at once, and why, if the CPUs decide it."""
    note = f"{units.counted(settings.slots, 'agent')} at a time"
    if settings.concurrency is None and settings.cpus:
        return f"{note} on a {settings.cpus}-CPU machine"
    return note


def _limit_rows(estimate: Estimate, verbose: bool) -> Iterator[_Range]:
    """Yield the job's share of the usage windows, and for each model the rate limit that it comes nearest to."""
    if estimate.usage_limit:
        yield _Range("usage window", estimate.usage_limit.share, units.percent, "on top of what is used")
    tightest = tightest_window(estimate.windows)
    for window in estimate.windows:
        if verbose or window is tightest:
            is_a_risk = window is tightest and may_run_out(window)  # and so has a sentence below
            note = "" if is_a_risk else fitting(window.fits_chance, window.share.p50, window.left)
            yield _Range(f"{WINDOW_NAMES[window.kind]} window", window.share, units.percent, note)
    peaks = estimate.rate_limit.peaks if verbose and estimate.rate_limit else ()
    for model in dict.fromkeys(peak.model for peak in peaks):
        worst = max((peak for peak in peaks if peak.model == model), key=lambda peak: peak.high_load)
        note = f"{units.model(model)} {MEASURES[worst.measure]}, of {units.tokens(worst.limit)}"
        yield _Range("peak minute", worst.peak, units.tokens, note)


# Where the money goes.


def _cost_tables(estimate: Estimate, rows: Sequence[StageRow], colours: Mapping[str, str]) -> list[Block]:
    """Return the headline's dollars, shared out as the simulated runs spend theirs."""
    notes = {stage.name: _stage_notes(estimate, place) for place, stage in enumerate(estimate.stages)}
    forms = [
        _stage_table(dearest_rows(rows, most), notes, colours, priority)
        for most, priority in _STAGE_ROWS.items()
    ]
    by_stage = [giving_way(*forms), _agent_table(estimate, rows)]
    usd = units.usd(estimate.job.spread_usd.p50)
    if headline.needs_several_runs(estimate):  # tokens are known only of launches that were cut short
        return [caption(f"The whole job's {usd}, by stage."), *by_stage]
    what = caption(f"The {usd} of the headline, by stage, and again by class of token.")
    return [what, *by_stage, _class_table(estimate)]


def _stage_table(
    rows: Sequence[StageRow], notes: Mapping[str, str], colours: Mapping[str, str], priority: Priority
) -> Table:
    columns = [
        Column("stage", [Cell(row.name, notes.get(row.name, "")) for row in rows], fills=True),
        Column("role", [row.role for row in rows], only=TEXT),
        Column("model", [units.model(row.model) for row in rows], width=14, only=TEXT),
        Numbers("agents", [units.count(row.agents) for row in rows]),
        Numbers("each", [_usd_each(row) for row in rows], only=PAGE, is_minor=True),
        Numbers("cost", [units.usd(row.usd) if row.agents else "not run" for row in rows]),
        Numbers("share", [_share(row) for row in rows], is_minor=True),
        bars([row.share for row in rows], [colours.get(row.name, REST) for row in rows], width=8, whole=1),
    ]
    return Table(columns, kind="money", priority=priority)


def _usd_each(row: StageRow) -> str:
    return units.usd(row.usd / row.agents) if row.agents else ""


def _share(row: StageRow) -> str:
    if not row.agents:
        return ""
    return "<1%" if row.share and not row.percent else f"{row.percent}%"


def _stage_notes(estimate: Estimate, place: int) -> str:
    """Return what sizes a stage's agents: their role, model and effort, and any real runs."""
    workflow = estimate.workflow
    stage = estimate.stages[place]
    notes = [f"role: {stage.role}", units.model(stage.model)]
    if workflow.asked_efforts[place]:
        notes.append(f"{workflow.asked_efforts[place]} effort")
    if stage.measured:
        sources = [fact.source for fact in workflow.added_assumptions if fact.key == stage.name]
        notes += [_EVIDENCE[source] for source in sources[:1] if source in _EVIDENCE]
    if stage.read_tokens >= _NOTABLE_READ_TOKENS:
        notes.append(f"reads {units.tokens(stage.read_tokens)} tokens")
    return ", ".join(notes)


def _agent_table(estimate: Estimate, rows: Sequence[StageRow]) -> Table:
    """Return what one agent of each stage costs. A page has that in the table of stages."""
    places = [place for place, row in enumerate(rows[:_MOST_STAGES]) if row.usd]
    columns = [
        Column("one agent of", [rows[place].name for place in places], width=22),
        Numbers("cost", [_usd_each(rows[place]) for place in places]),
        Column("", [_agent_notes(estimate.stages[place]) for place in places]),
    ]
    return Table(columns, priority=_DETAIL, only=TEXT)


def _agent_notes(stage: StageForecast) -> str:
    notes = []
    if stage.measured:
        notes.append("measured")
    if round(stage.items_each) > 1:
        notes.append(f"takes {units.count(stage.items_each)} items")
    if stage.read_tokens >= _NOTABLE_READ_TOKENS:
        notes.append(f"reads {units.tokens(stage.read_tokens)} tokens")
    return ", ".join(notes)


def _class_table(estimate: Estimate) -> Table:
    """Return the headline's dollars by class of token."""
    mean_usd = estimate.usd.mean
    to_typical = estimate.job.spread_usd.p50 / mean_usd if mean_usd else 0
    usd_by_class = estimate.usd_by_token_class
    names = [name for name in usd_by_class if getattr(estimate.tokens, name).mean * to_typical]
    tokens = [getattr(estimate.tokens, name).mean * to_typical for name in names]
    costs = [usd_by_class[name] * to_typical for name in names]
    rates = [1_000_000 * usd / count for usd, count in zip(costs, tokens, strict=True)]
    columns = [
        Column("class of token", [name.replace("_", " ") for name in names]),
        Numbers("billed", [units.tokens(count) for count in tokens]),
        Numbers("per million", [units.usd(rate) for rate in rates], is_minor=True),
        Numbers("cost", [units.usd(usd) for usd in costs]),
        Numbers("share", [units.percent(usd / sum(costs)) if usd else "" for usd in costs], is_minor=True),
        bars(costs, whole=sum(costs)),
    ]
    return Table(columns, kind="money", only=PAGE)


# The large figures of a page.


def _tiles(estimate: Estimate) -> Iterator[Tile]:
    """Yield the figures of a forecast. They are about whatever its headline is about."""
    if headline.needs_several_runs(estimate):
        yield from _several_runs_tiles(estimate)
    else:
        yield from _one_run_tiles(estimate)
    if estimate.cap and estimate.cap.chance:
        name = f"Stopped at {units.exact_usd(estimate.cap.usd)}"
        note = "of runs, by the plugin's cap; finished agents are kept"
        yield Tile(name, units.percent(estimate.cap.chance), note, is_bad=True)
    if open_list := headline.dearest_open_list(estimate):
        yield ranged("Each item more", open_list.usd_per_item, units.usd)
    if estimate.usage_limit:
        share = units.percent(estimate.usage_limit.share.p50)
        is_at_risk = 1 - estimate.chance.usage_limit < LIKELY
        yield Tile("Usage window", share, "on top of what is used", is_bad=is_at_risk)
    for window in estimate.windows:
        name = f"{WINDOW_NAMES[window.kind].capitalize()} window"
        note = "of a whole one"
        if window.left is not None:
            note += f"; {units.percent(window.left)} was left"
        yield Tile(name, units.percent(window.share.p50), note, is_bad=window.fits_chance < LIKELY)


def _one_run_tiles(estimate: Estimate) -> Iterator[Tile]:
    yield ranged("Cost", estimate.job.spread_usd, units.usd)
    if headline.has_one_time(estimate):
        yield ranged("Time", estimate.job.spread_seconds, units.duration)
    yield ranged("Agents", estimate.job.spread_agents, units.count)
    note = "of runs, at the size assumed" if estimate.open_ended else "of simulated runs"
    if estimate.cap and estimate.cap.chance:
        note = "of runs, if resumed after the cap"
    chance = estimate.chance.finishes
    yield Tile("Finishes", units.percent(chance), note, is_bad=chance < LIKELY)


def _several_runs_tiles(estimate: Estimate) -> Iterator[Tile]:
    """Yield the figures of a job that no run finishes: what all of it takes, and what one launch would spend."""
    yield ranged("Whole job", estimate.job.spread_usd, units.usd)
    if estimate.split:
        size = f"{estimate.workflow.work_unit} in each: {estimate.split.items:,}"
        yield Tile("Runs needed", units.count(estimate.split.runs), size)
        yield ranged("Time in all", estimate.split.seconds, units.duration)
    else:
        yield ranged("Agents needed", estimate.job.spread_agents, units.count)
    note = "spent, and not finished"
    if estimate.cap and estimate.cap.chance:
        note += ", if resumed after the cap"
    yield Tile("Launched as it is", units.usd(estimate.usd.p50), note, is_bad=True)


def ranged(name: str, spread: Spread, show: Callable[[float], str]) -> Tile:
    """Return the typical value, over its range unless both ends read the same."""
    return Tile(name, show(spread.p50), units.unless_level(spread, show))
