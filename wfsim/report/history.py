"""The report of `wfsim history`: the total, the runs or their groups, what was wasted and how forecasts did."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import PurePath
from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report.blocks import (
    PAGE,
    TEXT,
    Alert,
    Badge,
    Block,
    Cell,
    Chart,
    Column,
    Gap,
    Numbers,
    Plot,
    Priority,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    alerts,
    bars,
    title,
)
from wfsim.report.text import clipped

if TYPE_CHECKING:
    from wfsim.store.forgetting import Forgotten
    from wfsim.store.history import History, PastRun

_MOST_RUNS = 20
_MOST_GROUPS = 31
_MOST_ROWS_ON_A_PAGE = 100
_NOTABLE_ESTIMATED_SHARE = 0.02
_FORECAST_BADGES = {"over": Badge("over its forecast", "loses"), "under": Badge("under its forecast", "ties")}


def history_blocks(history: History) -> Iterator[Block]:
    """Yield the report of earlier runs. Text has either the groups or the runs, and a page both."""
    yield title("Runs" if history.paths else "Your runs")
    yield Text(_headline(history), "headline")
    yield Gap()
    if history.runs:
        by = history.by or "workflow"
        groups = _group_table(history, by, _MOST_ROWS_ON_A_PAGE)
        groups = replace(groups, priority=Priority.DETAIL, shorter=_group_table(history, by, _MOST_GROUPS))
        runs = _run_table(history, _MOST_ROWS_ON_A_PAGE)
        runs = replace(runs, priority=Priority.DETAIL, shorter=_run_table(history, _MOST_RUNS))
        yield Tiles(list(_tiles(history)))
        yield Chart("spending", (history,))
        yield Section(f"By {by}", [groups], only=None if history.by else PAGE)
        if len(history.runs) > 1:
            yield Section("The dearest runs", [_dearest_table(history)], only=PAGE)
        yield Section("Each run", [runs], only=PAGE if history.by else None)
    else:
        yield from _where_to_look(history)

    yield from alerts(history.warnings)
    if len(history.runs) > 1:
        yield Text(_dearest(history), lead="Dearest", only=TEXT)
    if history.wasted.usd:
        yield Text(_wasted(history), lead="Wasted")
    if history.forecasts.runs:
        yield Text(_track_record(history), lead="Forecast")
    if history.windows:
        worth = [
            f"1% of your {WINDOW_NAMES[window.kind]} window is about {units.usd(window.usd_per_percent)}"
            for window in history.windows
        ]
        yield Text(f"{units.listed(worth)}.", lead="Limit")
    if history.runs:
        yield Gap()
        yield Section("What this rests on", [Text(_footing(history), "aside")])


def forgotten_blocks(forgotten: Forgotten) -> Iterator[Block]:
    """Yield what `--forget` removed, and what it left."""
    yield Text(f"Forgot {_amounts(forgotten)}.", "headline")
    yield Text(
        "The plugin erases its tallies and sizes when it next starts or launches. It keeps a live run's tally, "
        "and what a cap needs of a stopped run."
    )
    yield Text(
        f"Claude Code's own files are untouched. To read them in again, delete {forgotten.store}.", "aside"
    )
    for path in forgotten.set_aside:
        yield Alert(f"This file was set aside as a damaged store, and is still there: {path}")


def forgetting_question(doomed: Forgotten) -> str:
    """Return what `--forget` asks at a terminal."""
    return (
        f"This erases {_amounts(doomed)}, of every project,\n"
        "and the plugin's tallies and sizes. Go on? [y/N] "
    )


def _amounts(forgotten: Forgotten) -> str:
    counts = {"run": forgotten.runs, "forecast": forgotten.forecasts, "window reading": forgotten.readings}
    return units.listed([units.counted(count, noun) for noun, count in counts.items()])


def _where_to_look(history: History) -> Iterator[Block]:
    yield Text("A workflow shows here once Claude Code has run it.", "lead", only=PAGE)
    if history.project is not None:
        yield Text("Add --all for the runs of other projects.", "aside")
    elif not (history.since or history.until or history.paths):
        yield Text("Set CLAUDE_CONFIG_DIR if Claude Code keeps its files elsewhere.", "aside")


def _tiles(history: History) -> Iterator[Tile]:
    yield Tile("Cost", units.exact_usd(history.usd))
    yield Tile("Runs", units.count(len(history.runs)), units.counted(history.agents, "agent"))
    yield Tile("Wasted", units.exact_usd(history.wasted.usd), "failed, stopped or repeated")
    record = history.forecasts
    if record.runs:
        yield Tile("Within their forecast", f"{record.in_range:,} of {record.runs:,}", "the aim is 8 in 10")


def _run_table(history: History, most: int) -> Table:
    """Return the newest runs, with the hook's forecasts beside them if it gave any."""
    runs = history.runs[:most]
    has_forecasts = any(run.forecast for run in runs)
    remarks = [f"{_forecast_range(run)} {_remark(run)}".strip() for run in runs]
    dots = [Cell(dot=run.usd, band=run.forecast.usd if run.forecast else None) for run in runs]
    columns = [
        Column("day", [_day(run.started_at).rjust(len("31 Jan 2027")) for run in runs], only=TEXT),
        Column("run", [PurePath(run.id).name for run in runs], width=15, only=TEXT),
        Column("workflow", [_name(run) for run in runs], width=16 if has_forecasts else 24),
        Numbers("agents", [_count(run.agents) for run in runs], is_minor=True),
        Numbers("time", [units.duration(run.seconds) for run in runs], only=PAGE, is_minor=True),
        Numbers("cost", [Cell(units.exact_usd(run.usd), _forecast_range(run)) for run in runs]),
        Column("forecast" if has_forecasts else "", remarks, only=TEXT),
        Plot("", dots, only=PAGE),
    ]
    legend = [("dot", "what it cost")]
    if has_forecasts:
        legend.append(("rare", "what was forecast, 8 runs in 10"))
        legend.append(("", "That range is also under each cost."))
    footnote = ""
    if earlier := history.runs[most:]:
        usd = units.exact_usd(sum(run.usd for run in earlier))
        footnote = f"and {len(earlier):,} earlier, for {usd}: see --by workflow or --json"
    return Table(columns, kind="runs", footnote=footnote, legend=legend)


def _dearest_table(history: History) -> Table:
    runs = history.dearest
    columns = [
        Column("workflow", [_name(run) for run in runs]),
        Column("project", [run.project for run in runs], is_minor=True),
        Numbers("cost", [units.exact_usd(run.usd) for run in runs]),
        bars([run.usd for run in runs]),
    ]
    return Table(columns, kind="dearest")


def _dearest(history: History) -> str:
    """Return the runs that cost most, each with the id by which to inspect it."""
    runs = history.dearest[:3]
    named = [f"{units.exact_usd(run.usd)} for {clipped(run.name, 24)} ({run.id})" for run in runs]
    return f"{units.listed(named)}."


def _group_table(history: History, by: str, most: int) -> Table:
    every_group = history.groups(by)
    groups = every_group[:most]
    wasted = [units.exact_usd(group.wasted_usd) if group.wasted_usd else "" for group in groups]
    columns = [
        Column("week of" if by == "week" else by, [group.name for group in groups], width=36),
        Numbers("runs", [units.count(group.runs) for group in groups]),
        Numbers("agents", [_count(group.agents) for group in groups], is_minor=True),
        Numbers("cost", [units.exact_usd(group.usd) for group in groups]),
        Numbers("wasted", wasted, is_minor=True),
        bars([group.usd for group in groups], width=6),
    ]
    if by == "model":  # Agents and waste are not known by model.
        columns = [column for column in columns if not column.is_minor]
    footnote = ""
    if rest := every_group[most:]:
        usd = units.exact_usd(sum(group.usd for group in rest))
        footnote = f"and {len(rest):,} more, for {usd}: see --json"
    return Table(columns, kind="groups", footnote=footnote)


def _name(run: PastRun) -> Cell:
    """Return a run's name, with its day, its id and what is unusual about it."""
    badges = []
    if remark := _remark(run):
        badges.append(_FORECAST_BADGES.get(remark, Badge(remark, "doubt")))
    return Cell(run.name, f"{_day(run.started_at)} · {run.id}", badges)


def _headline(history: History) -> str:
    """Return the total in one sentence."""
    whose = "All projects"
    if history.project is not None:
        whose = PurePath(history.project).name or history.project
    elif history.paths:
        whose = "In all"
    if not history.runs:
        return f"{whose}: no runs{_period(history)}."
    runs = units.counted(len(history.runs), "run")
    return f"{whose}: {units.exact_usd(history.usd)} for {runs}{_period(history)}."


def _period(history: History) -> str:
    """Return the time that counts, after a space. A cut-off within a day has its time of day."""
    start = None
    if history.since:
        start = _moment(history.since)
    elif history.runs:
        start = _day(history.runs[-1].started_at)
    if history.until is None:
        return f" since {start}" if start else ""
    end = _moment(history.until)
    if history.until.astimezone().time() == time():
        end = _day(history.until - timedelta(seconds=1))
    return f" from {start} to {end}" if start else f" up to {end}"


def _moment(moment: datetime) -> str:
    """Return `2 Jan 2027 14:05`, or the day alone at its start."""
    local = moment.astimezone()
    return _day(local) if local.time() == time() else f"{_day(local)} {local:%H:%M}"


def _wasted(history: History) -> str:
    """Return what went on failures and repeats."""
    waste = history.wasted
    causes = {
        "failed": waste.failed_usd,
        "were stopped": waste.stopped_usd,
        "were repeated": waste.repeated_usd,
    }
    parts = [f"{cause} ({units.exact_usd(usd)})" for cause, usd in causes.items() if usd]
    share = units.percent(min(waste.usd / history.usd, 1))
    return f"{units.exact_usd(waste.usd)}, or {share}, went on agents that {units.listed(parts, last='or')}."


def _track_record(history: History) -> str:
    """Return how often the hook's range held, among the runs that completed."""
    record = history.forecasts
    sentence = f"The hook's range held for {record.in_range:,} of {units.counted(record.runs, 'run')}"
    if record.above_range:
        sentence += f", and {record.above_range:,} cost more"
    sentence += ". It aims at 8 in 10."
    if record.median_ratio is not None:
        sentence += f" The median run cost {units.ratio(record.median_ratio)} its forecast."
    return sentence


def _footing(history: History) -> str:
    """Return what the dollars are, and what they leave out."""
    sentence = "Agents' usage at API prices, without the main conversation."
    if printed := sum(run.agents is None for run in history.runs):
        calls = units.counted(printed, "call")
        sentence += f" Claude Code's own total, which includes it, stands for {calls} of claude -p."
    if history.estimated_usd > _NOTABLE_ESTIMATED_SHARE * history.usd:
        least_certain = max(history.runs, key=lambda run: run.estimated_usd)
        inferred = units.exact_usd(history.estimated_usd)
        sentence += f" {inferred} of it is inferred, from incomplete files or an assumed price"
        sentence += "." if history.paths else f": see wfsim inspect {least_certain.id}"
    return sentence


def _forecast_range(run: PastRun) -> str:
    """Return the hook's range for a run, or nothing if it gave none."""
    if run.forecast is None:
        return ""
    return units.low_to_high(run.forecast.usd, units.usd)


def _remark(run: PastRun) -> str:
    """Return what is unusual about a run, in a word."""
    if run.status != "completed":
        return run.status.removeprefix("workflow_")
    if run.is_relaunched:
        return "relaunched"
    if run.forecast is None or run.is_in_range:
        return ""
    return "over" if run.usd > run.forecast.usd.p90 else "under"


def _count(agents: int | None) -> str:
    return "" if agents is None else units.count(agents)


def _day(moment: datetime) -> str:
    """Return a moment's date in the machine's time zone: `2 Jan 2027`."""
    local = moment.astimezone()
    return f"{local.day} {local:%b %Y}"
