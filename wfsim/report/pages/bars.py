"""Bar charts: the distribution of a forecast's cost with the caps on it, and what real runs cost over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.arrays import Bools, Floats
from wfsim.model.spread import Spread
from wfsim.report import headline
from wfsim.report.blocks import Block, Section, caption
from wfsim.report.pages import drawing
from wfsim.report.pages.drawing import ROUNDING_SLACK, Axis, Html, Tick, element
from wfsim.store.history import History

_LOG_FROM = 8
"""The ratio of the dearest run to the cheapest from which a linear axis would crush most runs into a corner."""
_GAP_BETWEEN_BINS = 0.25
_NOTABLE_CUT_SHARE = 0.02
_LABEL_PX = 18
_TALLEST_BIN_PX = 150
_MOST_PERIODS = 92
_DATE_LABELS = 4


class _Group(NamedTuple):
    """The runs that have one colour."""

    kind: str
    meaning: str
    runs: Bools


class _Mark(NamedTuple):
    """A labelled upright line."""

    usd: float
    label: str
    kind: str


def histogram(estimate: Estimate, budget_usd: float | None) -> Block | None:
    """Return the chart of what the job may cost, or None if all are alike or none can do the job.

    A run that is cut short is drawn at what it would have cost. At a cap they would pile up in one bar.
    """
    usd = estimate.job.usd
    spread = Spread.of(usd)
    if spread.is_point or estimate.job.outgrows.mean() >= headline.SURE_CHANCE:
        return None

    marks = _marks(estimate, budget_usd)
    groups = _by_ending(estimate, budget_usd)
    cuts_usd = [mark.usd for mark in marks if mark.kind in ("killed", "paused", "over")]
    if groups is None:
        cuts_usd = [spread.p10 * (1 - ROUNDING_SLACK), spread.p90 * (1 + ROUNDING_SLACK)]
        is_likely = (cuts_usd[0] <= usd) & (usd <= cuts_usd[1])
        groups = [
            _Group("likely", "the middle 8 runs in 10", is_likely),
            _Group("rare", "cheaper or dearer runs", ~is_likely),
        ]

    axis, edges = _axis_and_bins(usd, marks)
    # Labels point inwards, and the outermost is the highest, so that few cross another's line.
    marks.sort(key=lambda mark: -abs(axis.at(mark.usd) - 50))
    bottom = _LABEL_PX * len(marks) + 6 + _TALLEST_BIN_PX
    chart = drawing.chart(
        f"How the cost is distributed: {', '.join(mark.label for mark in marks)}",
        bottom + 24,
        drawing.bottom_axis(axis.ticks, bottom, bottom),
        *_bins(usd, groups, axis=axis, edges=edges, cuts_usd=cuts_usd, bottom=bottom),
        *_markers(marks, axis, bottom),
    )
    legend = drawing.legend((group.kind, group.meaning) for group in groups if group.runs.any())
    figure = element("figure", chart, legend, class_="histogram")
    return Section("What it may cost", [caption(_how_to_read(estimate, axis)), Html(figure)])


def _how_to_read(estimate: Estimate, axis: Axis) -> str:
    scale = ", and the scale is logarithmic" if axis.is_log else ""
    text = f"The whole job. Taller bars are likelier{scale}."
    if estimate.budget:
        text += " A run that is killed spends little more than the budget."
        text += " It is drawn at what it would have cost without one."
    if estimate.open_ended:
        text += " This holds only at the size assumed."
    return text


def _by_ending(estimate: Estimate, budget_usd: float | None) -> list[_Group] | None:
    """Return the runs by how they end, or None if nearly all finish and meet no cap or budget.

    Each run is in one group, so the shares add up to all.
    """
    outcomes = estimate.outcomes
    is_killed = outcomes.killed
    is_cut = ~outcomes.finishes & ~is_killed
    troubled = [
        _Group("killed", f"killed at your budget: {units.runs(is_killed.mean())}", is_killed),
        _Group("rest", f"cut short by a limit or an error: {units.runs(is_cut.mean())}", is_cut),
    ]

    is_sound = outcomes.finishes
    if estimate.cap and estimate.cap.chance:
        is_paused = is_sound & (outcomes.usd > estimate.cap.usd)
        # The cap also stops runs that another limit then ends. They have that one's colour, and count once.
        share = units.runs(estimate.chance.finishes - estimate.cap.unstopped_chance)
        meaning = f"stopped by the plugin's cap, and finish if resumed: {share}"
        troubled.append(_Group("paused", meaning, is_paused))
        is_sound = is_sound & ~is_paused
    if budget_usd is not None:
        is_over = is_sound & (outcomes.usd > budget_usd)
        troubled.append(_Group("over", f"finish over your budget: {units.runs(is_over.mean())}", is_over))
        is_sound = is_sound & ~is_over

    meets_no_dollar_limit = (is_sound | is_cut).all()
    if meets_no_dollar_limit and is_cut.mean() < _NOTABLE_CUT_SHARE:
        return None
    return [_Group("likely", "runs that finish", is_sound), *troubled]


def _marks(estimate: Estimate, budget_usd: float | None) -> list[_Mark]:
    """Return the typical cost, the worst case and each limit in dollars."""
    typical_usd = estimate.job.spread_usd.p50
    is_typical_killed = estimate.budget and estimate.budget.kill_chance >= 0.5
    name = "with no budget" if is_typical_killed else "typical"
    marks = [_Mark(typical_usd, f"{name} {units.usd(typical_usd)}", "typical")]

    cap_usd = estimate.workflow.settings.max_budget_usd
    if cap_usd is not None:
        marks.append(_Mark(cap_usd, f"your budget {units.exact_usd(cap_usd)}", "killed"))
    elif not estimate.open_ended:
        worst_usd = headline.worst_usd(estimate)
        marks.append(_Mark(worst_usd, f"worst case {units.usd(worst_usd)}", "worst"))
    if estimate.cap:
        marks.append(_Mark(estimate.cap.usd, f"plugin's cap {units.exact_usd(estimate.cap.usd)}", "paused"))
    if budget_usd is not None:
        marks.append(_Mark(budget_usd, f"your budget {units.exact_usd(budget_usd)}", "over"))
    return marks


def _axis_and_bins(usd: Floats, marks: list[_Mark]) -> tuple[Axis, Floats]:
    """Return an axis that holds the marks and all but the rarest runs, and the edges of its bins."""
    shown_usd = np.quantile(usd, [0.002, 0.998]).tolist() + [mark.usd for mark in marks]
    low = min(shown_usd)
    high = max(shown_usd)
    bins = int(np.clip(0.85 * np.sqrt(len(usd)), 12, 48))
    if 0 < low < high / _LOG_FROM:
        axis = drawing.log_usd_axis(low / 1.1, high * 1.1)
        return axis, np.geomspace(axis.low, axis.high, bins + 1)
    axis = drawing.usd_axis(high * 1.05)
    return axis, np.linspace(0, axis.high, bins + 1)


def _bins(
    usd: Floats, groups: list[_Group], *, axis: Axis, edges: Floats, cuts_usd: list[float], bottom: int
) -> Iterator[Markup]:
    """Yield the bars. A bin is divided where a cut falls in it, so that its colour changes exactly there."""
    usd = np.clip(usd, edges[0], np.nextafter(edges[-1], 0))  # the rarest runs join the outermost bins
    counts, _ = np.histogram(usd, edges)
    for count, (left, right) in zip(counts.tolist(), pairwise(edges.tolist()), strict=True):
        title = f"{units.usd(left)} to {units.usd(right)}: {units.runs(count / len(usd))}"
        inner_cuts = sorted({cut for cut in cuts_usd if left < cut < right})
        for start, end in pairwise([left, *inner_cuts, right]):
            x = axis.at(start)
            width = axis.at(end) - x
            if end == right:
                width = max(width - _GAP_BETWEEN_BINS, 0)
            is_inside = (start <= usd) & (usd < end)
            base = float(bottom)
            for group in groups:
                if own := (group.runs & is_inside).sum():
                    true_height = _TALLEST_BIN_PX * own / is_inside.sum() * count / counts.max()
                    height = round(max(true_height, 1), 1)
                    yield _bar(group.kind, title, x, width, y=round(base - height, 1), height=height)
                    base -= true_height


def _bar(kind: str, title: str, x: float, width: float, **upright: object) -> Markup:
    tooltip = element("title", title)
    return element("rect", tooltip, class_=kind, x=f"{round(x, 2)}%", width=f"{round(width, 2)}%", **upright)


def _markers(marks: list[_Mark], axis: Axis, bottom: int) -> list[Markup]:
    """Return each mark's line, and then the labels, so that no line crosses one out."""
    lines, labels = [], []
    for place, mark in enumerate(marks):
        at = axis.at(mark.usd)
        top = _LABEL_PX * place
        lean = {"dx": -6, "text_anchor": "end"} if at > 50 else {"dx": 6}
        line = element("line", x1=f"{at}%", x2=f"{at}%", y1=top + 1, y2=bottom)
        label = element("text", mark.label, x=f"{at}%", y=top + 12, **lean)
        lines.append(element("g", line, class_=f"marker {mark.kind}"))
        labels.append(element("g", label, class_=f"marker {mark.kind}"))
    return lines + labels


def spending(history: History) -> Block:
    """Return the chart of what some runs cost: by day, or by whole weeks where the days would be too many."""
    days = [date.fromisoformat(run.day) for run in history.runs]
    span_days = max((max(days) - min(days)).days + 1, 7)
    period_days = 1
    if span_days > _MOST_PERIODS:
        period_days = 7 * ceil(span_days / 7 / _MOST_PERIODS)
    periods = ceil(span_days / period_days)
    first_day = max(days) - timedelta(days=periods * period_days - 1)

    members = defaultdict(list)
    for run, day in zip(history.runs, days, strict=True):
        members[(day - first_day).days // period_days].append(run)
    usd = {period: sum(run.usd for run in own) for period, own in members.items()}
    axis = drawing.usd_axis(max(usd.values()) * 1.05)
    width = 100 / periods

    def label(period: int) -> str:
        start = first_day + timedelta(days=period * period_days)
        return f"{start.day} {start:%b}"

    def column(period: int, kind: str, part_usd: float) -> Markup:
        runs = units.counted(len(members[period]), "run")
        title = f"{label(period)}: {units.exact_usd(usd[period])} for {runs}"
        top, height = f"{axis.from_top(part_usd)}%", f"{axis.at(part_usd)}%"
        return _bar(kind, title, (period + 0.1) * width, 0.8 * width, y=top, height=height)

    columns = []
    for period in sorted(members):
        columns.append(column(period, "likely", usd[period]))
        if wasted_usd := sum(run.wasted_usd for run in members[period]):
            columns.append(column(period, "failed", wasted_usd))
    labelled = range(0, periods, ceil(periods / _DATE_LABELS))
    dates = [Tick(round((period + 0.5) * width, 2), label(period)) for period in labelled]
    plot = element("svg", drawing.left_axis(axis), *columns, y=4, height=160)
    parts = [drawing.chart("Cost over time", 190, drawing.bottom_axis(dates, 164, 164), plot)]
    if history.wasted.usd:
        meanings = {"likely": "useful work", "failed": "wasted: failed, stopped or repeated"}
        parts.append(drawing.legend(meanings.items()))
    heading = "Cost by day" if period_days == 1 else f"Cost in periods of {period_days} days"
    return Section(heading, [Html(element("div", element("figure", *parts), class_="panels"))])
