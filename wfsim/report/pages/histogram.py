"""The distribution of a forecast's cost, with the caps on it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.arrays import Bools, Floats
from wfsim.model.spread import Spread
from wfsim.report import headline
from wfsim.report.pages.axes import Axis, log_usd_axis, usd_axis

_LOG_FROM = 8
"""The ratio of the dearest run to the cheapest from which a linear axis would crush most runs into a corner."""
_GAP_BETWEEN_BINS = 0.25
_LIMIT_KINDS = ("killed", "paused", "over")
_NOTABLE_CUT_SHARE = 0.02
_ROUNDING_SLACK = 1e-9


@dataclass(frozen=True)
class Bar:
    """A bin, or the part of one that has one colour. Places and widths are percentages of the axis."""

    at: float
    width: float
    base: float
    """The height at which it starts."""
    height: float
    """Like `base`, as a share of the tallest bin."""
    kind: str
    title: str


@dataclass(frozen=True)
class Marker:
    """A labelled upright line."""

    at: float
    label: str
    kind: str


@dataclass(frozen=True)
class Histogram:
    """What the template needs to draw the chart."""

    axis: Axis
    bars: list[Bar]
    markers: list[Marker]
    legend: list[tuple[str, str]]
    """Each kind of bar that the chart has, with its meaning."""


class _Cluster(NamedTuple):
    """The runs that have one colour."""

    kind: str
    meaning: str
    runs: Bools


class _Unplaced(NamedTuple):
    """A Marker that has no place yet."""

    usd: float
    label: str
    kind: str


def histogram(estimate: Estimate, budget_usd: float | None = None) -> Histogram | None:
    """Return the chart of what the job may cost, or None if all are alike or none can do the job.

    A run that is cut short is drawn at what it would have cost. At a cap they would pile up in one bar.
    """
    usd = estimate.job.usd
    if Spread.of(usd).is_point or estimate.job.outgrows.mean() >= headline.SURE_CHANCE:
        return None

    marks = _marks(estimate, budget_usd)
    groups = _by_ending(estimate, budget_usd)
    cuts_usd = [mark.usd for mark in marks if mark.kind in _LIMIT_KINDS]
    if groups is None:
        cuts_usd = [Spread.of(usd).p10 * (1 - _ROUNDING_SLACK), Spread.of(usd).p90 * (1 + _ROUNDING_SLACK)]
        groups = _by_likelihood(usd, *cuts_usd)

    axis, edges = _axis_and_bins(usd, marks)
    bars = _bars(usd, groups, axis=axis, edges=edges, cuts_usd=cuts_usd)
    markers = [Marker(at=axis.at(mark.usd), label=mark.label, kind=mark.kind) for mark in marks]
    # Labels point inwards, and the outermost is the highest, so that few cross another's line.
    markers.sort(key=lambda marker: -abs(marker.at - 50))
    legend = [(group.kind, group.meaning) for group in groups if group.runs.any()]
    return Histogram(axis=axis, bars=bars, markers=markers, legend=legend)


def _by_likelihood(usd: Floats, low_usd: float, high_usd: float) -> list[_Cluster]:
    is_likely = (low_usd <= usd) & (usd <= high_usd)
    return [
        _Cluster("likely", "the middle 8 runs in 10", is_likely),
        _Cluster("rare", "cheaper or dearer runs", ~is_likely),
    ]


def _by_ending(estimate: Estimate, budget_usd: float | None) -> list[_Cluster] | None:
    """Return the runs by how they end, or None if nearly all finish and meet no cap or budget.

    Each run is in one group, so the shares add up to all.
    """
    outcomes = estimate.outcomes
    is_killed = outcomes.killed
    is_cut = ~outcomes.finishes & ~is_killed
    troubled = [
        _Cluster("killed", f"killed at your budget: {units.runs(is_killed.mean())}", is_killed),
        _Cluster("rest", f"cut short by a limit or an error: {units.runs(is_cut.mean())}", is_cut),
    ]

    is_sound = outcomes.finishes
    if estimate.cap and estimate.cap.chance:
        is_paused = is_sound & (outcomes.usd > estimate.cap.usd)
        # The cap also stops runs that another limit then ends. They have that one's colour, and count once.
        share = units.runs(estimate.chance.finishes - estimate.cap.unstopped_chance)
        meaning = f"stopped by the plugin's cap, and finish if resumed: {share}"
        troubled.append(_Cluster("paused", meaning, is_paused))
        is_sound = is_sound & ~is_paused
    if budget_usd is not None:
        is_over = is_sound & (outcomes.usd > budget_usd)
        troubled.append(_Cluster("over", f"finish over your budget: {units.runs(is_over.mean())}", is_over))
        is_sound = is_sound & ~is_over

    meets_no_dollar_limit = (is_sound | is_cut).all()
    if meets_no_dollar_limit and is_cut.mean() < _NOTABLE_CUT_SHARE:
        return None
    return [_Cluster("likely", "runs that finish", is_sound), *troubled]


def _marks(estimate: Estimate, budget_usd: float | None) -> list[_Unplaced]:
    """Return the typical cost, the worst case and each limit in dollars."""
    typical_usd = estimate.job.spread_usd.p50
    is_typical_killed = estimate.budget and estimate.budget.kill_chance >= 0.5
    name = "with no budget" if is_typical_killed else "typical"
    marks = [_Unplaced(typical_usd, f"{name} {units.usd(typical_usd)}", "typical")]

    cap_usd = estimate.workflow.settings.max_budget_usd
    if cap_usd is not None:
        marks.append(_Unplaced(cap_usd, f"your budget {units.exact_usd(cap_usd)}", "killed"))
    elif not estimate.open_ended:
        worst_usd = headline.worst_usd(estimate)
        marks.append(_Unplaced(worst_usd, f"worst case {units.usd(worst_usd)}", "worst"))
    if estimate.cap:
        marks.append(
            _Unplaced(estimate.cap.usd, f"plugin's cap {units.exact_usd(estimate.cap.usd)}", "paused")
        )
    if budget_usd is not None:
        marks.append(_Unplaced(budget_usd, f"your budget {units.exact_usd(budget_usd)}", "over"))
    return marks


def _axis_and_bins(usd: Floats, marks: list[_Unplaced]) -> tuple[Axis, Floats]:
    """Return an axis that holds the marks and all but the rarest runs, and the edges of its bins."""
    shown_usd = np.quantile(usd, [0.002, 0.998]).tolist() + [mark.usd for mark in marks]
    low = min(shown_usd)
    high = max(shown_usd)
    bins = int(np.clip(0.85 * np.sqrt(len(usd)), 12, 48))
    if 0 < low < high / _LOG_FROM:
        axis = log_usd_axis(low / 1.1, high * 1.1)
        return axis, np.geomspace(axis.low, axis.high, bins + 1)
    axis = usd_axis(high * 1.05)
    return axis, np.linspace(0, axis.high, bins + 1)


def _bars(
    usd: Floats, groups: list[_Cluster], *, axis: Axis, edges: Floats, cuts_usd: list[float]
) -> list[Bar]:
    """Return the bars. A bin is divided where a cut falls in it, so that its colour changes exactly there."""
    usd = np.clip(usd, edges[0], np.nextafter(edges[-1], 0))  # the rarest runs join the outermost bins
    counts, _ = np.histogram(usd, edges)

    bars = []
    for count, (left, right) in zip(counts.tolist(), pairwise(edges.tolist()), strict=True):
        title = f"{units.usd(left)} to {units.usd(right)}: {units.runs(count / len(usd))}"
        inner_cuts = sorted({cut for cut in cuts_usd if left < cut < right})
        for start, end in pairwise([left, *inner_cuts, right]):
            width = axis.at(end) - axis.at(start)
            if end == right:
                width -= _GAP_BETWEEN_BINS
            base = 0.0
            for kind, share in _shares(groups, (start <= usd) & (usd < end)).items():
                height = share * count / counts.max()
                bar = Bar(
                    at=axis.at(start),
                    width=round(max(width, 0), 2),
                    base=base,
                    height=height,
                    kind=kind,
                    title=title,
                )
                bars.append(bar)
                base += height
    return bars


def _shares(groups: list[_Cluster], runs: Bools) -> dict[str, float]:
    """Return the share of these runs that each group has, for the groups that have any."""
    counts = {group.kind: int((group.runs & runs).sum()) for group in groups}
    return {kind: count / runs.sum() for kind, count in counts.items() if count}
