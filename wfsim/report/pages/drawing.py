"""What charts are made of: elements, axes and legends.

Places are percentages of a chart's side, so a chart stretches to any screen and its text does not.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup, escape

from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.report.blocks import Block

ROUNDING_SLACK = 1e-9
TICK_LINE_PX = 14

_MOST_STEPS = 5
_MOST_LOG_MARKS = 6
_LOG_FROM = 15
_DAY_S = 86_400
_CLOCK_STEPS_S = (
    *(1, 2, 5, 10, 15, 30),
    *(minutes * 60 for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 6, 12, 24)),
)
_LOG_CLOCK_MARKS_S = (
    *(0.1, 0.3, 1, 3, 10, 30),
    *(minutes * 60 for minutes in (1, 3, 10, 30)),
    *(hours * 3600 for hours in (1, 3, 8)),
    *(days * _DAY_S for days in (1, 3, 10, 30, 100, 300)),
)


@dataclass(frozen=True)
class Html(Block):
    """Markup that goes into a page as it is."""

    markup: Markup


class Tick(NamedTuple):
    """A label, and its place along an axis."""

    at: float
    label: str
    line: int = 0
    """Labels that would run into each other go on lower lines."""


@dataclass(frozen=True)
class Axis:
    """A range of values, laid along one side of a chart."""

    low: float
    high: float
    marks: Sequence[float] = ()
    """The values to label."""
    show: Callable[[float], str] = str
    is_log: bool = False

    def at(self, value: float) -> float:
        """Return a value's place, from 0 to 100. A value beyond an end is put at that end."""
        if self.is_log:
            share = math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        share = min(max(share, 0), 1)
        return round(100 * share, 2)

    def from_top(self, value: float) -> float:
        """Return a value's place on an upright axis."""
        return round(100 - self.at(value), 2)

    @property
    def ticks(self) -> list[Tick]:
        """The marks, with their places and labels."""
        return [Tick(self.at(value), self.show(value) if value else "0") for value in self.marks]


def element(name: str, *children: str, **attributes: object) -> Markup:
    """Return an element, with all that is not markup escaped. Write `class_` and `text_anchor` for those attributes."""
    start = name
    for key, value in attributes.items():
        start += f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
    return Markup(f"<{start}>{''.join(map(escape, children))}</{name}>")


def chart(description: str, height_px: float, *parts: Markup) -> Markup:
    """Return a drawing as wide as its place, with a description for those who cannot see it."""
    return element("svg", *parts, height=height_px, role="img", aria_label=description)


def legend(entries: Iterable[tuple[str, str]], is_log: bool = False) -> Markup:
    """Return a key for each CSS class, with what it means. An entry with no class is only words."""
    items = []
    for kind, meaning in entries:
        if is_log and kind == "dot":
            meaning += ", on a log scale"
        key = element("span", class_=f"key {kind}") if kind else ""
        items.append(element("li", key, meaning))
    return element("ul", *items, class_="legend")


def bottom_axis(ticks: Iterable[Tick], top: int, bottom: int) -> Markup:
    """Return an axis along the bottom, with a line up to `top` at each tick."""
    parts = []
    for tick in ticks:
        x = f"{tick.at}%"
        y = bottom + TICK_LINE_PX * tick.line
        anchor = "middle"
        if not 2 <= tick.at <= 98:  # at an edge it leans inwards, so that it is not cut off
            anchor = "start" if tick.at < 50 else "end"
        parts.append(element("line", x1=x, x2=x, y1=top, y2=y + 5))
        parts.append(element("text", tick.label, x=x, y=y + 19, text_anchor=anchor))
    return element("g", *parts, element("line", x2="100%", y1=bottom, y2=bottom), class_="bottom-axis")


def left_axis(axis: Axis) -> Markup:
    """Return an upright axis, with a line across the chart at each tick."""
    parts = []
    for tick in axis.ticks:
        y = f"{round(100 - tick.at, 2)}%"
        parts.append(element("line", x2="100%", y1=y, y2=y))
        parts.append(element("text", tick.label, x=-6, y=y, dy=4, text_anchor="end"))
    return Markup().join(parts)


def point(value: float) -> Spread:
    """Return a single value as a range."""
    return Spread(p10=value, p50=value, p90=value, p95=value, mean=value)


def axis_for(
    spreads: Sequence[Spread], *, linear: Callable[[float], Axis], log: Callable[[float, float], Axis]
) -> Axis:
    """Return an axis that holds the ranges. It is logarithmic where the lowest would otherwise look like 0."""
    high = max((spread.p90 for spread in spreads), default=0)
    above_zero = [spread for spread in spreads if spread.p50]
    if any(spread.p50 < high / _LOG_FROM for spread in above_zero):
        low = min(spread.p10 or spread.p50 for spread in above_zero)
        return log(low / 1.3, high * 1.1)
    return linear(high * 1.05)


def usd_axis(high: float) -> Axis:
    """Return an axis of dollars that starts at 0."""
    high = high or 1.0
    return _stepped_axis(high, step=_round_step(high / _MOST_STEPS), show=_usd_label)


def time_axis(high_s: float) -> Axis:
    """Return an axis of time that starts at 0."""
    high_s = high_s or 1.0
    return _stepped_axis(high_s, step=_time_step_s(high_s / _MOST_STEPS), show=units.duration)


def log_usd_axis(low: float, high: float) -> Axis:
    """Return a logarithmic axis of dollars, with the finest round figures whose labels have room on a phone."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        round_figures = [digit * 10.0**power for power in powers for digit in digits]
        marks = [value for value in round_figures if low <= value <= high]
        if len(marks) <= _MOST_LOG_MARKS:
            break
    return _log_axis(low, high, marks, _usd_label)


def log_time_axis(low_s: float, high_s: float) -> Axis:
    """Return a logarithmic axis of time."""
    marks = [value for value in _LOG_CLOCK_MARKS_S if low_s <= value <= high_s]
    return _log_axis(low_s, high_s, marks, units.duration)


def _log_axis(low: float, high: float, marks: Sequence[float], show: Callable[[float], str]) -> Axis:
    stride = max(math.ceil(len(marks) / _MOST_LOG_MARKS), 1)
    return Axis(low, high, marks[::stride], show, is_log=True)


def _stepped_axis(high: float, *, step: float, show: Callable[[float], str]) -> Axis:
    steps = math.floor(high / step + ROUNDING_SLACK)
    return Axis(0, high, [min(place * step, high) for place in range(steps + 1)], show)


def _time_step_s(least_s: float) -> float:
    """Return the smallest step of at least this length that is round on a clock."""
    if least_s < 0.5:
        return max(_round_step(least_s), 0.1)
    for step_s in _CLOCK_STEPS_S:
        if step_s >= least_s:
            return step_s
    return _DAY_S * _round_step(least_s / _DAY_S)


def _round_step(least: float) -> float:
    """Return the smallest step of at least this size that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    for digit in (1, 2, 5):
        if digit * power >= least * (1 - ROUNDING_SLACK):
            return digit * power
    return 10 * power


def _usd_label(value: float) -> str:
    if value >= 1000:
        return f"${units.tokens(value)}"  # $20k
    return units.exact_usd(value)
