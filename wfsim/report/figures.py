"""The figures of a forecast: its ranges, where its money goes, and the large figures of its page."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wfsim.forecast.results import LIKELY, Estimate, RateRisk, StageForecast
from wfsim.forecast.throttle import MEASURES
from wfsim.forecast.warnings import about_relaunches
from wfsim.model import client, units
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report import headline, ranges, windows
from wfsim.report.blocks import (
    PAGE,
    REST,
    TEXT,
    Block,
    Cell,
    Column,
    Numbers,
    Priority,
    Table,
    Tile,
    bars,
    caption,
    giving_way,
)
from wfsim.report.stage_rows import StageRow, dearest_rows

_NOTABLE_EXTRA_SHARE = 0.15
_NOTABLE_READ_TOKENS = 10_000
"""A stage whose agents read this much of other agents' results is said to."""
_WHOLE_JOB = "for the whole job"
_MOST_STAGES = 200
_STAGE_ROWS = {
    _MOST_STAGES: Priority.DETAIL,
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


class _Range(NamedTuple):
    """A row of the table of ranges."""

    label: str
    spread: Spread
    show: Callable[[float], str]
    note: str


def range_table(estimate: Estimate) -> Block:
    """Return the low, typical and high value of each figure. Its shorter form has the main ones."""
    return giving_way(_range_table(estimate, verbose=True), _range_table(estimate, verbose=False))


def _range_table(estimate: Estimate, *, verbose: bool) -> Table:
    rows = _cost_rows(estimate, verbose=verbose)
    rows += _time_and_agent_rows(estimate)
    if verbose or not headline.needs_several_runs(estimate):
        rows += _token_rows(estimate, verbose=verbose)
    rows += _window_rows(estimate, verbose=verbose)
    if verbose and estimate.rate_limit:
        rows += _peak_rows(estimate.rate_limit)
    columns = [
        Column("", [Cell(row.label, row.note) for row in rows]),
        Numbers("low", [row.show(row.spread.p10) for row in rows]),
        Numbers("typical", [row.show(row.spread.p50) for row in rows]),
        Numbers("high", [row.show(row.spread.p90) for row in rows]),
        Column("8 runs in 10 fall in this range", [row.note for row in rows], only=TEXT),
    ]
    return Table(columns, kind="limits", priority=Priority.DETAIL if verbose else Priority.ALWAYS)


def _cost_rows(estimate: Estimate, *, verbose: bool) -> list[_Range]:
    """Return the job's cost, and those of one launch and of all relaunches where they differ from it."""
    job_usd = estimate.job.spread_usd
    prices = f"at {headline.prices_used(estimate.workflow)}"
    rows = [_Range("cost", job_usd, units.usd, prices)]
    if headline.is_launch_unlike_job(estimate):
        why = headline.why_launch_is_unlike_job(estimate)
        rows = [
            _Range("whole job", job_usd, units.usd, prices),
            _Range("as one run", estimate.launch.spread_usd, units.usd, why),
        ]
    finished = estimate.to_finish.usd
    is_much_more = finished.p50 > (1 + _NOTABLE_EXTRA_SHARE) * job_usd.p50
    if about_relaunches(estimate) and (verbose or is_much_more):
        rows.append(_Range("cost to finish", finished, units.usd, "relaunches included"))
    return rows


def _time_and_agent_rows(estimate: Estimate) -> list[_Range]:
    """Return the job's time, as one run or else as the runs of its plan, and its agents."""
    job = estimate.job
    rows = []
    is_beside_launch = headline.is_launch_unlike_job(estimate)
    if headline.has_one_time(estimate):
        note = _WHOLE_JOB if is_beside_launch else _at_a_time(estimate.workflow.settings)
        rows.append(_Range("time", job.spread_seconds, units.duration, note))
    elif estimate.split:
        runs = f"{units.counted(estimate.split.runs, 'run')}, one after another"
        rows.append(_Range("time", estimate.split.seconds, units.duration, runs))
    else:
        rows.append(_Range("time", estimate.launch.spread_seconds, units.duration, "until it is cut short"))
    note = _WHOLE_JOB if is_beside_launch or job.spread_agents.p90 > client.MAX_AGENTS else ""
    return [*rows, _Range("agents", job.spread_agents, units.count, note)]


def _token_rows(estimate: Estimate, *, verbose: bool) -> list[_Range]:
    """Return the tokens, which are known only of a launch."""
    tokens = estimate.tokens
    if headline.is_launch_unlike_job(estimate):
        note = "as one run"
    elif verbose:
        read_share = tokens.cache_read.mean / tokens.billed.mean if tokens.billed.mean else 0
        note = f"{units.percent(read_share)} are cache reads"
    else:
        note = f"/workflows omits re-reads: about {units.tokens(tokens.displayed.p50)}"
    rows = [_Range("tokens billed", tokens.billed, units.tokens, note)]
    if verbose:
        rows.append(_Range("tokens displayed", tokens.displayed, units.tokens, "what /workflows shows"))
    return rows


def _at_a_time(settings: Settings) -> str:
    """Return how many agents work at once, and why, if the CPUs decide it."""
    note = f"{units.counted(settings.slots, 'agent')} at a time"
    if settings.concurrency is None and settings.cpus:
        return f"{note} on a {settings.cpus}-CPU machine"
    return note


def _window_rows(estimate: Estimate, *, verbose: bool) -> list[_Range]:
    rows = []
    if estimate.usage_limit:
        share = estimate.usage_limit.share
        rows.append(_Range("usage window", share, units.percent, "on top of what is used"))
    tightest = windows.tightest(estimate.windows)
    for window in estimate.windows:
        if verbose or window is tightest:
            label = f"{WINDOW_NAMES[window.kind]} window"
            is_a_risk = window is tightest and windows.may_run_out(window)  # and so has a sentence below
            note = "" if is_a_risk else windows.fitting(window)
            rows.append(_Range(label, window.share, units.percent, note))
    return rows


def _peak_rows(risk: RateRisk) -> list[_Range]:
    """Return a row for each model, with the limit that it comes nearest to."""
    rows = []
    for model in dict.fromkeys(peak.model for peak in risk.peaks):
        own_peaks = [peak for peak in risk.peaks if peak.model == model]
        worst = max(own_peaks, key=lambda peak: peak.high_load)
        note = f"{units.model(model)} {MEASURES[worst.measure]}, of {units.tokens(worst.limit)}"
        rows.append(_Range("peak minute", worst.peak, units.tokens, note))
    return rows


def cost_tables(estimate: Estimate, rows: Sequence[StageRow], colours: Mapping[str, str]) -> list[Block]:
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
    return Table(columns, priority=Priority.DETAIL, only=TEXT)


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


def tiles(estimate: Estimate) -> tuple[Tile, ...]:
    """Return the figures of a forecast. They are about whatever its headline is about."""
    found = (
        _several_runs_tiles(estimate) if headline.needs_several_runs(estimate) else _one_run_tiles(estimate)
    )

    if estimate.cap and estimate.cap.chance:
        name = f"Stopped at {units.exact_usd(estimate.cap.usd)}"
        note = "of runs, by the plugin's cap; finished agents are kept"
        found.append(Tile(name, units.percent(estimate.cap.chance), note, is_bad=True))
    open_list = headline.dearest_open_list(estimate)
    if open_list:
        found.append(ranged("Each item more", open_list.usd_per_item, units.usd))
    return (*found, *_window_tiles(estimate))


def _one_run_tiles(estimate: Estimate) -> list[Tile]:
    chance = estimate.chance.finishes
    note = "of simulated runs"
    if estimate.open_ended:
        note = "of runs, at the size assumed"
    if estimate.cap and estimate.cap.chance:
        note = "of runs, if resumed after the cap"
    job = estimate.job
    found = [ranged("Cost", job.spread_usd, units.usd)]
    if headline.has_one_time(estimate):
        found.append(ranged("Time", job.spread_seconds, units.duration))
    found.append(ranged("Agents", job.spread_agents, units.count))
    return [*found, Tile("Finishes", units.percent(chance), note, is_bad=chance < LIKELY)]


def _several_runs_tiles(estimate: Estimate) -> list[Tile]:
    """Return the figures of a job that no run finishes: what all of it takes, and what one launch would spend."""
    found = [ranged("Whole job", estimate.job.spread_usd, units.usd)]
    if estimate.split:
        size = f"{estimate.workflow.work_unit} in each: {estimate.split.items:,}"
        found.append(Tile("Runs needed", units.count(estimate.split.runs), size))
        found.append(ranged("Time in all", estimate.split.seconds, units.duration))
    else:
        found.append(ranged("Agents needed", estimate.job.spread_agents, units.count))
    launch_usd = units.usd(estimate.launch.spread_usd.p50)
    note = "spent, and not finished"
    if estimate.cap and estimate.cap.chance:
        note += ", if resumed after the cap"
    return [*found, Tile("Launched as it is", launch_usd, note, is_bad=True)]


def _window_tiles(estimate: Estimate) -> list[Tile]:
    """Return the job's share of each usage window that is known."""
    found = []
    if estimate.usage_limit:
        share = units.percent(estimate.usage_limit.share.p50)
        is_at_risk = 1 - estimate.chance.usage_limit < LIKELY
        found.append(Tile("Usage window", share, "on top of what is used", is_bad=is_at_risk))
    for window in estimate.windows:
        name = f"{WINDOW_NAMES[window.kind].capitalize()} window"
        note = "of a whole one"
        if window.left is not None:
            note += f"; {units.percent(window.left)} was left"
        found.append(Tile(name, units.percent(window.share.p50), note, is_bad=window.fits_chance < LIKELY))
    return found


def ranged(name: str, spread: Spread, show: Callable[[float], str]) -> Tile:
    """Return the typical value, over its range unless both ends read the same."""
    return Tile(name, show(spread.p50), ranges.unless_level(spread, show))
