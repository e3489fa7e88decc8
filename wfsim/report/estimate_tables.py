"""The two tables of a forecast: its ranges, and its stages."""

from __future__ import annotations

from collections.abc import Callable

from wfsim.forecast.outcomes import MEASURES
from wfsim.forecast.results import Estimate, RateRisk
from wfsim.model import client, units
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report import sentences, windows
from wfsim.report.stage_rows import StageRow, dearest_rows, stage_rows
from wfsim.report.terminal import Screen, bar

_NOTABLE_EXTRA_SHARE = 0.15
_LEAST_NAME_WIDTH = 10
_MODEL_WIDTH = 14
_BAR_WIDTH = 8


def draw_ranges(screen: Screen, estimate: Estimate, *, verbose: bool) -> None:
    """Draw the low, typical and high value of each main figure."""
    rows = _cost_rows(estimate, verbose=verbose)
    rows += _time_and_agent_rows(estimate)
    if verbose or not sentences.needs_several_runs(estimate):
        rows += _token_rows(estimate, verbose=verbose)
    rows += _window_rows(estimate, verbose=verbose)
    if verbose and estimate.rate_limit:
        rows += _peak_rows(estimate.rate_limit)
    screen.table(["", "low", "typical", "high", "8 runs in 10 fall in this range"], rows, "<>>><")


def draw_stages(screen: Screen, estimate: Estimate, most_rows: int) -> None:
    """Draw where the headline's dollars go."""
    rows = dearest_rows(stage_rows(estimate), most_rows)
    largest_share = max(row.share for row in rows)
    header = ["stage", "role", "model", "agents", "cost", "share", ""]
    figures = [_stage_cells(screen, row, largest_share) for row in rows]
    name_width = max(screen.width_left([header[1:], *figures]), _LEAST_NAME_WIDTH)
    lines = [[screen.fitted(row.name, name_width), *cells] for row, cells in zip(rows, figures, strict=True)]
    screen.table(header, lines, "<<<>>><")


def _cost_rows(estimate: Estimate, *, verbose: bool) -> list[list[str]]:
    """Return the job's cost, and those of one launch and of all relaunches where they differ from it."""
    job_usd = estimate.job.spread_usd
    prices = f"at {sentences.prices_used(estimate.workflow)}"
    rows = [_range_row("cost", job_usd, units.usd, prices)]
    if sentences.is_launch_unlike_job(estimate):
        why = sentences.why_launch_is_unlike_job(estimate)
        rows = [
            _range_row("whole job", job_usd, units.usd, prices),
            _range_row("as one run", estimate.launch.spread_usd, units.usd, why),
        ]
    finished = estimate.to_finish.usd
    is_much_more = finished.p50 > (1 + _NOTABLE_EXTRA_SHARE) * job_usd.p50
    if sentences.to_finish(estimate) and (verbose or is_much_more):
        rows.append(_range_row("cost to finish", finished, units.usd, "relaunches included"))
    return rows


def _time_and_agent_rows(estimate: Estimate) -> list[list[str]]:
    """Return the job's time, as one run or else as the runs of its plan, and its agents."""
    job = estimate.job
    rows = []
    if sentences.has_one_time(estimate):
        rows.append(
            _range_row("time", job.spread_seconds, units.duration, _at_a_time(estimate.workflow.settings))
        )
    elif estimate.split:
        runs = f"{units.counted(estimate.split.runs, 'run')}, one after another"
        rows.append(_range_row("time", estimate.split.seconds, units.duration, runs))
    else:
        rows.append(
            _range_row("time", estimate.launch.spread_seconds, units.duration, "until it is cut short")
        )
    note = "for the whole job" if job.spread_agents.p90 > client.MAX_AGENTS else ""
    return [*rows, _range_row("agents", job.spread_agents, units.count, note)]


def _token_rows(estimate: Estimate, *, verbose: bool) -> list[list[str]]:
    """Return the tokens, which are known only of a launch."""
    tokens = estimate.tokens
    if sentences.is_launch_unlike_job(estimate):
        note = "as one run"
    elif verbose:
        read_share = tokens.cache_read.mean / tokens.billed.mean if tokens.billed.mean else 0
        note = f"{units.percent(read_share)} are cache reads"
    else:
        note = f"/workflows omits re-reads: about {units.tokens(tokens.displayed.p50)}"
    rows = [_range_row("tokens billed", tokens.billed, units.tokens, note)]
    if verbose:
        rows.append(_range_row("tokens displayed", tokens.displayed, units.tokens, "what /workflows shows"))
    return rows


def _at_a_time(settings: Settings) -> str:
    """Return how many agents work at once, and why, if the CPUs decide it."""
    note = f"{units.counted(settings.slots, 'agent')} at a time"
    if settings.concurrency is None and settings.cpus:
        return f"{note} on a {settings.cpus}-CPU machine"
    return note


def _window_rows(estimate: Estimate, *, verbose: bool) -> list[list[str]]:
    rows = []
    if estimate.usage_limit:
        share = estimate.usage_limit.share
        rows.append(_range_row("usage window", share, units.percent, "on top of what is used"))
    tightest = windows.tightest(estimate.windows)
    for window in estimate.windows:
        if verbose or window is tightest:
            label = f"{WINDOW_NAMES[window.kind]} window"
            is_a_risk = window is tightest and windows.may_run_out(window)  # and so has a sentence below
            note = "" if is_a_risk else windows.fitting(window)
            rows.append(_range_row(label, window.share, units.percent, note))
    return rows


def _range_row(label: str, spread: Spread, show: Callable[[float], str], note: str) -> list[str]:
    return [label, show(spread.p10), show(spread.p50), show(spread.p90), note]


def _peak_rows(risk: RateRisk) -> list[list[str]]:
    """Return a row for each model, with the limit that it comes nearest to."""
    rows = []
    for model in dict.fromkeys(peak.model for peak in risk.peaks):
        own_peaks = [peak for peak in risk.peaks if peak.model == model]
        worst = max(own_peaks, key=lambda peak: peak.high_load)
        note = f"{units.model(model)} {MEASURES[worst.measure]}, of {units.tokens(worst.limit)}"
        rows.append(_range_row("peak minute", worst.peak, units.tokens, note))
    return rows


def _stage_cells(screen: Screen, row: StageRow, largest_share: float) -> list[str]:
    """Return the cells that follow a stage's name."""
    cells = [
        row.role,
        screen.fitted(units.model(row.model), _MODEL_WIDTH),
        units.count(row.agents),
    ]
    if not row.agents:
        return [*cells, "not run", "", ""]
    percent = "<1%" if row.share and not row.percent else f"{row.percent}%"
    filled = bar(row.share / largest_share, _BAR_WIDTH) if largest_share else ""
    return [*cells, units.usd(row.usd), percent, filled]
