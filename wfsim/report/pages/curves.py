"""A sweep as curves: one key along the axis, and a curve for each combination of the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from wfsim.forecast.compare import Comparison, Row, row_label, written
from wfsim.forecast.ranking import NEGLIGIBLE
from wfsim.forecast.results import LIKELY
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.report.blocks import REST, Block, Section, caption
from wfsim.report.comparison import cost_of, finish_chance, time_of
from wfsim.report.pages import drawing
from wfsim.report.pages.drawing import Axis, Html, Tick, element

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
_CHARACTER_WIDTH = 3.2
"""Percent of the narrowest chart that one character of a label takes."""
_MARGIN_WIDTH = 10
"""How far a label may reach beyond the chart."""
_MOST_LABEL_LINES = 4
_PLOT_PX = 200


class _Curve(NamedTuple):
    """The rows that differ only along the axis, each under its place there, from left to right."""

    name: str
    colour: str
    mark: str
    rows: dict[float, Row]


class _Figure(NamedTuple):
    """What a panel plots, such as the cost. A row for which that is unknown has no point."""

    name: str
    of: Callable[[Row], Spread | None]
    show: Callable[[float], str]
    axis: Axis

    def points(self, curve: _Curve) -> dict[float, Spread]:
        return {x: spread for x, row in curve.rows.items() if (spread := self.of(row))}


def sweep(comparison: Comparison) -> Block | None:
    """Return the curves, or None if nothing was varied or they would be too many to tell apart."""
    values_by_key = {}
    for key in comparison.varied:
        values = list(dict.fromkeys(written(row.values[key]) for row in comparison.rows))
        if len(values) > 1:
            values_by_key[key] = values
    if not values_by_key:
        return None
    key = max(values_by_key, key=lambda key: _fitness_for_axis(values_by_key[key]))
    places, scale_note = _places(values_by_key[key])

    rows_by_name = _rows_by_curve(comparison.rows, key, places)
    figures = list(_figures(comparison.rows))
    if len(rows_by_name) > len(_MARKS) or not figures:
        return None
    curves = [
        _Curve(name, f"c{number}", _MARKS[number], rows)
        for number, (name, rows) in enumerate(rows_by_name.items())
    ]
    panels = [_panel(figure, curves, key, places, scale_note) for figure in figures]
    how_to_read = "A mark is the typical run, and its upright line the range of 8 runs in 10."
    if not all(map(time_of, comparison.rows)):
        how_to_read += " A row that is mostly cut short has no time."
    markup = _legend(curves, figures) + element("div", *panels, class_="panels")
    return Section(f"By {key}", [caption(how_to_read), Html(markup)], "sweep")


def _fitness_for_axis(values: Sequence[str]) -> tuple[bool, int]:
    """Return a rank for a key: one whose values make a line comes first, and then one with many values."""
    makes_a_line = _is_ordered(values) and len(values) > 2
    return makes_a_line, len(values)


def _is_ordered(values: Sequence[str]) -> bool:
    """Return whether the values are amounts, such as `8` or `5m`. A line between models would mean nothing."""
    return all(value[:1].isdigit() for value in values)


def _rows_by_curve(rows: Sequence[Row], key: str, places: dict[str, float]) -> dict[str, dict[float, Row]]:
    """Return each curve's rows, under a name made of all that is not on the axis."""

    def place(row: Row) -> float:
        return places[written(row.values[key])]

    curves: dict[str, dict[float, Row]] = {}
    for row in sorted(rows, key=place):
        other_values = {other: value for other, value in row.values.items() if other != key}
        curves.setdefault(row_label(row.workflow_name, other_values), {})[place(row)] = row
    return curves


def _figures(rows: Sequence[Row]) -> Iterator[_Figure]:
    """Yield cost and time where they are known, and the chance to finish if the rows differ in it."""
    if costs := [usd for usd in map(cost_of, rows) if usd]:
        axis = drawing.axis_for(costs, linear=drawing.usd_axis, log=drawing.log_usd_axis)
        yield _Figure("Cost", cost_of, units.usd, axis)
    if times := [seconds for seconds in map(time_of, rows) if seconds]:
        axis = drawing.axis_for(times, linear=drawing.time_axis, log=drawing.log_time_axis)
        yield _Figure("Time", time_of, units.duration, axis)
    chances = [finish_chance(row) for row in rows]
    if max(chances) - min(chances) > _NOTABLE_CHANCE_GAP:
        axis = Axis(0, 1, (0, 0.25, 0.5, 0.75, 1), units.percent)
        yield _Figure("Runs that finish", lambda row: drawing.point(finish_chance(row)), units.percent, axis)


def _legend(curves: list[_Curve], figures: list[_Figure]) -> Markup:
    def entry(colour: str, mark: Markup, meaning: str) -> Markup:
        return element("li", element("svg", mark, class_=f"mark {colour}", viewBox="-6 -6 12 12"), meaning)

    entries = []
    if len(curves) > 1:
        entries = [entry(curve.colour, element("path", d=curve.mark), curve.name) for curve in curves]
    drawn = [curve.rows[x] for curve in curves for figure in figures for x in figure.points(curve)]
    if any(finish_chance(row) < LIKELY for row in drawn):
        hollow = element("path", class_="hollow", d=_MARKS[0])
        entries.append(entry(REST, hollow, "hollow: over 1 run in 10 is cut short"))
    return element("ul", *entries, class_="legend")


def _panel(
    figure: _Figure, curves: list[_Curve], key: str, places: dict[str, float], scale_note: str
) -> Markup:
    """Return the curves of one figure. Those that are level all along have one line, in no curve's colour."""
    plot = [drawing.left_axis(figure.axis)]
    groups = _level_groups(figure, curves)
    if _is_ordered(list(places)):
        plot += [_line(figure, group) for group in sorted(groups, key=lambda group: len(group) > 1)]
    plot += _marks(figure, curves, room=0.8 * _least_gap(places))

    ticks = _ticks(places)
    key_y = _PLOT_PX + 38 + drawing.TICK_LINE_PX * max((tick.line for tick in ticks), default=0)
    chart = drawing.chart(
        f"{figure.name} by {key}",
        key_y + 4,
        drawing.bottom_axis(ticks, _PLOT_PX, _PLOT_PX),
        element("text", key, scale_note, x="50%", y=key_y, text_anchor="middle"),
        element("svg", *plot, height=_PLOT_PX),
    )
    heading = element("h3", figure.name, " (log scale)" if figure.axis.is_log else "")
    ties = [units.listed([curve.name for curve in group], 8) for group in groups if len(group) > 1]
    notes = [element("small", f"A tie: {names}.", class_="tie") for names in ties]
    return element("figure", heading, chart, *notes)


def _level_groups(figure: _Figure, curves: list[_Curve]) -> list[list[_Curve]]:
    """Return the curves, with those that are level all along in one group."""
    groups: list[list[_Curve]] = []
    for curve in curves:
        for group in groups:
            if _are_level(figure.points(curve), figure.points(group[0])):
                group.append(curve)
                break
        else:
            groups.append([curve])
    return groups


def _are_level(points: dict[float, Spread], others: dict[float, Spread]) -> bool:
    if not points or points.keys() != others.keys():
        return False
    return all(math.isclose(points[x].p50, others[x].p50, rel_tol=NEGLIGIBLE) for x in points)


def _line(figure: _Figure, group: list[_Curve]) -> Markup:
    """Return the line of a group. Unlike a mark it is never moved aside, or a tie on a slope would look like a win."""
    colour = REST if len(group) > 1 else group[0].colour
    points = [f"{x},{figure.axis.from_top(spread.p50)}" for x, spread in figure.points(group[0]).items()]
    line = element("polyline", class_=f"curve {colour}", points=" ".join(points))
    return element("svg", line, viewBox="0 0 100 100", preserveAspectRatio="none")


def _marks(figure: _Figure, curves: list[_Curve], room: float) -> Iterator[Markup]:
    """Yield each curve's marks and ranges. Those of one value are side by side, within `room` percent of the axis."""
    from_top = figure.axis.from_top
    all_points = [figure.points(curve) for curve in curves]

    def step_at(x: float) -> float:
        heights = sorted(from_top(points[x].p50) for points in all_points if x in points)
        is_crowded = any(lower - upper < _MARK_HEIGHT for upper, lower in pairwise(heights))
        return min(_MARK_WIDTH if is_crowded else _WHISKER_WIDTH, room / len(curves))

    for number, curve in enumerate(curves):
        steps = number - (len(curves) - 1) / 2
        parts = []
        for x, spread in all_points[number].items():
            row = curve.rows[x]
            at = f"{round(x + steps * step_at(x), 2)}%"
            low, typical, high = (f"{from_top(value)}%" for value in (spread.p10, spread.p50, spread.p90))
            tooltip = element("title", f"{row.label}: {figure.show(spread.p50)}")
            kind = "point hollow" if finish_chance(row) < LIKELY else "point"
            parts.append(element("line", class_="whisker", x1=at, x2=at, y1=low, y2=high))
            parts.append(element("svg", element("path", tooltip, class_=kind, d=curve.mark), x=at, y=typical))
        yield element("g", *parts, class_=curve.colour)


# The values of the key, along the bottom.


def _places(values: Sequence[str]) -> tuple[dict[str, float], str]:
    """Return each value's place along the axis, and a note on the scale to follow the key.

    Plain numbers go to scale, unless some would then crowd each other. Other values are evenly spaced, in the
    order in which they were typed.
    """
    try:
        numbers = sorted({float(value) for value in values})
    except ValueError:
        numbers = []
    if len(numbers) < len(values) or not all(map(math.isfinite, numbers)):
        return _evenly_spaced(values), ""

    low, middle, high = numbers[0], numbers[(len(numbers) - 1) // 2], numbers[-1]
    crowds_at_the_low_end = len(numbers) > 2 and 0 < low <= high / 8 and middle - low < 0.3 * (high - low)
    axis = Axis(low, high, is_log=crowds_at_the_low_end)
    to_scale = {value: round(8 + 0.84 * axis.at(float(value)), 2) for value in values}
    evenly = _evenly_spaced(sorted(values, key=float))
    if _least_gap(to_scale) < _least_gap(evenly) / 2:
        return evenly, " (not to scale)"
    return to_scale, " (log scale)" if axis.is_log else ""


def _evenly_spaced(values: Sequence[str]) -> dict[str, float]:
    return {value: round(100 * (place + 0.5) / len(values), 2) for place, value in enumerate(values)}


def _least_gap(places: dict[str, float]) -> float:
    return min(right - left for left, right in pairwise(sorted(places.values())))


def _ticks(places: dict[str, float]) -> list[Tick]:
    """Return a tick for each value, on the first line that has room for its label.

    Only very long labels, or very many, are left out. The table has them all.
    """
    taken_until = [-math.inf] * _MOST_LABEL_LINES
    ticks = []
    for value, at in sorted(places.items(), key=lambda entry: entry[1]):
        label = units.model(value)
        half_width = _CHARACTER_WIDTH * (len(label) + 1) / 2
        if half_width > min(at, 100 - at) + _MARGIN_WIDTH:
            continue
        for line, right in enumerate(taken_until):
            if right <= at - half_width:
                ticks.append(Tick(at, label, line))
                taken_until[line] = at + half_width
                break
    return ticks
