"""A comparison in the terminal. It ends in its verdict."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.forecast.compare import Comparison, GuidelineRow, Row, written
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.client import GUIDELINE_AGENTS
from wfsim.model.spread import Spread
from wfsim.report import ranges
from wfsim.report.terminal import Screen
from wfsim.report.whole_job import WHOLE_JOB_NOTE, may_be_cut_short, whole_cost


def draw_comparison(screen: Screen, comparison: Comparison) -> None:
    """Draw the rows, the notes and the verdict."""
    screen.paragraph(f"{comparison.name}: typical runs, and the range of 8 runs in 10.", style="bold")
    screen.gap()
    guideline_rows = [row for row in comparison.rows if isinstance(row, GuidelineRow)]
    if guideline_rows:
        _draw_guideline_rows(screen, guideline_rows)
    else:
        _draw_rows(screen, comparison)
    screen.gap()
    if may_be_cut_short(comparison):
        screen.paragraph(WHOLE_JOB_NOTE, style="dim")
    for note in comparison.notes:
        screen.paragraph(note, style="dim")
    screen.gap()
    screen.paragraph(comparison.verdict, style="bold")


def _draw_rows(screen: Screen, comparison: Comparison) -> None:
    """Draw the table. The rows of one workflow go by their values alone, under the keys as a heading."""
    estimates = [row.estimate for row in comparison.rows if row.estimate]
    shows_finishing = may_be_cut_short(comparison)
    is_one_workflow = all(row.workflow_name is None for row in comparison.rows)

    header = ["cost", "range", "time"]
    if shows_finishing:
        header.append("finishes")
    header.append("cost vs row 1")

    figures = []
    for place, (row, estimate) in enumerate(zip(comparison.rows, estimates, strict=True)):
        cells = _whole_job_cells(estimate)
        if shows_finishing:
            cells.append(units.percent(estimate.unstopped_chance))
        cells.append("" if place == 0 else _ratio(row.usd_ratio))
        figures.append(cells)

    keys = ", ".join(comparison.varied) if is_one_workflow else ""
    labels = [_values(row) if is_one_workflow else row.label for row in comparison.rows]
    if not screen.has_room_for(labels, [header, *figures]):  # the ratios give up their ranges
        for cells, row in zip(figures[1:], comparison.rows[1:], strict=True):
            cells[-1] = units.ratio(row.usd_ratio.p50) if row.usd_ratio else ""
    alignment = ">" * (len(header) - 1) + "<"
    screen.labelled_table([keys, *labels], [header, *figures], alignment)


def _draw_guideline_rows(screen: Screen, rows: Sequence[GuidelineRow]) -> None:
    header = ["", "agents", "work", "cost", "range", "time", "per item"]
    screen.table(header, [_guideline_cells(row) for row in rows], "<>>>>>>")
    screen.gap()
    limits = ", ".join(f"{name} under {agents}" for name, agents in GUIDELINE_AGENTS.items())
    screen.paragraph(
        f"Claude Code's workflow size setting asks for few agents: {limits}. "
        "Less work leaves items out. Same work batches them, several to an agent."
    )


def _guideline_cells(row: GuidelineRow) -> list[str]:
    if row.estimate is None:
        return [row.label, f"cannot fit: {row.reason}"]
    return [
        row.label,
        units.count(row.estimate.job.spread_agents.p50),
        units.percent(row.work_share or 0),
        *_whole_job_cells(row.estimate),
        units.usd(row.usd_per_item) if row.usd_per_item else "",
    ]


def _whole_job_cells(estimate: Estimate) -> list[str]:
    """Return the cost, its range and the time of a row's whole job, so that a run cut short never looks cheap."""
    usd = whole_cost(estimate)
    seconds = estimate.job.whole_seconds
    if usd is None:
        return ["unknown", "", ""]
    return [units.usd(usd.p50), _usd_range(usd), units.duration(seconds.p50) if seconds else ""]


def _values(row: Row) -> str:
    return ", ".join(written(value) for value in row.values.values())


def _usd_range(usd: Spread) -> str:
    if usd.is_point:
        return "exact"
    return ranges.low_to_high(usd, units.usd)


def _ratio(ratio: Spread | None) -> str:
    """Return `×0.62 (0.55 to 0.70)`, without the range if its ends read the same."""
    if ratio is None:
        return ""
    typical = units.ratio(ratio.p50)
    low = units.ratio(ratio.p10).removeprefix("×")
    high = units.ratio(ratio.p90).removeprefix("×")
    if low == high:
        return typical
    return f"{typical} ({low} to {high})"
