"""A sweep as curves: one key along the axis, and a curve for each combination of the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from wfsim.forecast.compare import Comparison, Row, row_label, written
from wfsim.forecast.ranking import NEGLIGIBLE
from wfsim.forecast.results import LIKELY, Estimate
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.report.blocks import REST
from wfsim.report.comparison import whole_cost
from wfsim.report.pages import axes
from wfsim.report.pages.axes import Axis, Tick

_MARKS = (
    "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z",  # circle
    "M-4-4h8v8h-8z",  # square
    "M0-5.5l5.5 10h-11z",  # triangle
    "M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",  # diamond
    "M0 5.5l5.5-10h-11z",  # triangle, pointing down
    "M-5.5 0l10-5.5v11z",  # pointing left
    "M5.5 0l-10-5.5v11z",  # pointing right
    "M-2.5-6h5v12h-5z",  # upright bar
)
"""A shape for each curve, as an SVG path, so that colour is not all that tells them apart."""
_MARK_WIDTH = 4.5
"""Percent of the narrowest chart."""
_MARK_HEIGHT = 6
_WHISKER_WIDTH = 1
_NOTABLE_CHANCE_GAP = 0.05


@dataclass(frozen=True)
class Dot:
    """One row on a curve. Heights are percentages from the top."""

    value: float
    x: float
    """Where the line passes. It is never moved aside, or a tie on a slope would look like a win."""
    mark_x: float
    """Beside `x`, where rows would otherwise hide each other."""
    low: float
    typical: float
    high: float
    title: str
    is_cut_short: bool


@dataclass(frozen=True)
class Curve:
    """How the rows that differ only along the axis are drawn."""

    name: str
    colour: str
    mark: str


@dataclass(frozen=True)
class Panel:
    """The curves of one figure, such as the cost."""

    title: str
    axis: Axis
    points: dict[Curve, list[Dot]]
    ties: list[list[Curve]]
    """The groups of curves that are level all along. Each has one line, in no curve's colour."""

    @property
    def lines(self) -> list[tuple[str, list[Dot]]]:
        """The CSS class and the points of each line."""
        tied = [curve for group in self.ties for curve in group]
        own = [(curve.colour, points) for curve, points in self.points.items() if curve not in tied]
        return own + [(REST, self.points[group[0]]) for group in self.ties]


@dataclass(frozen=True)
class Sweep:
    """What the template needs to draw the panels, which share the axis of `key`."""

    key: str
    ticks: list[Tick]
    is_ordered: bool
    """Whether a line between neighbouring values means anything. It does not between models."""
    scale_note: str
    """Such as `log scale`. Empty for a plain axis."""
    curves: list[Curve]
    panels: list[Panel]

    @property
    def has_cut_rows(self) -> bool:
        """Whether some point is drawn hollow."""
        lines = [points for panel in self.panels for points in panel.points.values()]
        return any(point.is_cut_short for points in lines for point in points)


class _PlacedRow(NamedTuple):
    x: float
    label: str
    estimate: Estimate


_Curves = dict[Curve, list[_PlacedRow]]


def sweep(comparison: Comparison) -> Sweep | None:
    """Return the curves, or None if nothing was varied or they would be too many to tell apart."""
    values_by_key = _varied_values(comparison)
    if not values_by_key:
        return None
    key = max(values_by_key, key=lambda key: _fitness_for_axis(values_by_key[key]))
    places, scale_note = axes.places_of(values_by_key[key])

    rows_by_name = _rows_by_curve(comparison.rows, key, places)
    if len(rows_by_name) > len(_MARKS):
        return None
    curves = {}
    for number, (name, rows) in enumerate(rows_by_name.items()):
        curves[Curve(name=name, colour=f"c{number}", mark=_MARKS[number])] = rows
    room = 0.8 * axes.least_gap(places)
    return Sweep(
        key=key,
        ticks=axes.value_ticks(places),
        is_ordered=_is_ordered(values_by_key[key]),
        scale_note=scale_note,
        curves=list(curves),
        panels=[_with_marks_apart(panel, room) for panel in _panels(curves)],
    )


def _varied_values(comparison: Comparison) -> dict[str, list[str]]:
    """Return the distinct values of each key that has more than one."""
    values_by_key = {}
    for key in comparison.varied:
        values = list(dict.fromkeys(written(row.values[key]) for row in comparison.rows))
        if len(values) > 1:
            values_by_key[key] = values
    return values_by_key


def _fitness_for_axis(values: Sequence[str]) -> tuple[bool, int]:
    """Return a rank for a key: one whose values make a line comes first, and then one with many values."""
    makes_a_line = _is_ordered(values) and len(values) > 2
    return makes_a_line, len(values)


def _is_ordered(values: Sequence[str]) -> bool:
    """Return whether the values are amounts, such as `8` or `5m`."""
    return all(value[:1].isdigit() for value in values)


def _rows_by_curve(rows: Sequence[Row], key: str, places: dict[str, float]) -> dict[str, list[_PlacedRow]]:
    """Return each curve's rows from left to right, under a name made of all that is not on the axis."""

    def place(row: Row) -> float:
        return places[written(row.values[key])]

    curves: dict[str, list[_PlacedRow]] = {}
    for row in sorted(rows, key=place):
        if row.estimate is None:
            continue
        other_values = {other: value for other, value in row.values.items() if other != key}
        name = row_label(row.workflow_name, other_values)
        curves.setdefault(name, []).append(_PlacedRow(place(row), row.label, row.estimate))
    return curves


def _with_marks_apart(panel: Panel, room: float) -> Panel:
    """Return the panel with the marks of each value side by side, within `room` percent of the axis."""
    all_points = [point for points in panel.points.values() for point in points]
    middle = (len(panel.points) - 1) / 2

    def step_at(x: float) -> float:
        heights = sorted(point.typical for point in all_points if point.x == x)
        is_crowded = any(lower - upper < _MARK_HEIGHT for upper, lower in pairwise(heights))
        return min(_MARK_WIDTH if is_crowded else _WHISKER_WIDTH, room / len(panel.points))

    moved = {}
    for number, (curve, points) in enumerate(panel.points.items()):
        steps = number - middle
        moved[curve] = [
            replace(point, mark_x=round(point.x + steps * step_at(point.x), 2)) for point in points
        ]
    return replace(panel, points=moved)


def _ties(points: dict[Curve, list[Dot]]) -> list[list[Curve]]:
    """Return the groups of two or more curves that are level all along."""
    groups: list[list[Curve]] = []
    for curve, own in points.items():
        for group in groups:
            if _are_level(own, points[group[0]]):
                group.append(curve)
                break
        else:
            groups.append([curve])
    return [group for group in groups if len(group) > 1]


def _are_level(points: list[Dot], others: list[Dot]) -> bool:
    if not points or [point.x for point in points] != [other.x for other in others]:
        return False
    pairs = zip(points, others, strict=True)
    return all(math.isclose(point.value, other.value, rel_tol=NEGLIGIBLE) for point, other in pairs)


def _panels(curves: _Curves) -> list[Panel]:
    """Return cost and time where they are known, and the chance to finish if the rows differ in it."""
    estimates = [row.estimate for rows in curves.values() for row in rows]
    panels = []

    costs = [usd for usd in map(whole_cost, estimates) if usd]
    if costs:
        axis = axes.axis_for(costs, linear=axes.usd_axis, log=axes.log_usd_axis)
        panels.append(_panel("Cost", curves, axis=axis, figure=whole_cost, show=units.usd))

    times = [seconds for seconds in map(_whole_time, estimates) if seconds]
    if times:
        axis = axes.axis_for(times, linear=axes.time_axis, log=axes.log_time_axis)
        panels.append(_panel("Time", curves, axis=axis, figure=_whole_time, show=units.duration))

    chances = [estimate.unstopped_chance for estimate in estimates]
    if max(chances) - min(chances) > _NOTABLE_CHANCE_GAP:
        axis = axes.share_axis()
        panels.append(_panel("Runs that finish", curves, axis=axis, figure=_finishes, show=units.percent))
    return panels


def _whole_time(estimate: Estimate) -> Spread | None:
    return estimate.job.whole_seconds


def _finishes(estimate: Estimate) -> Spread:
    chance = estimate.unstopped_chance
    return Spread(p10=chance, p50=chance, p90=chance, p95=chance, mean=chance)


def _panel(
    title: str,
    curves: _Curves,
    *,
    axis: Axis,
    figure: Callable[[Estimate], Spread | None],
    show: Callable[[float], str],
) -> Panel:
    """Return the curves of one figure. A row for which it is unknown has no point."""

    def height(value: float) -> float:
        return round(100 - axis.at(value), 2)

    points: dict[Curve, list[Dot]] = {curve: [] for curve in curves}
    for curve, rows in curves.items():
        for row in rows:
            spread = figure(row.estimate)
            if spread is None:
                continue
            point = Dot(
                value=spread.p50,
                x=row.x,
                mark_x=row.x,
                low=height(spread.p10),
                typical=height(spread.p50),
                high=height(spread.p90),
                title=f"{row.label}: {show(spread.p50)}",
                is_cut_short=row.estimate.unstopped_chance < LIKELY,
            )
            points[curve].append(point)
    return Panel(title=title, axis=axis, points=points, ties=_ties(points))
