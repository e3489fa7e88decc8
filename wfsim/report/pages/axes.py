"""Axes. Places are percentages of a chart's side, so a chart stretches to any screen and its text does not."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from wfsim.model import units
from wfsim.model.spread import Spread

_MOST_STEPS = 5
_MOST_LOG_MARKS = 6
_LOG_FROM = 15
_EDGE_PERCENT = 2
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
_ROUNDING_SLACK = 1e-9
_CHARACTER_WIDTH = 3.2
"""Percent of the narrowest chart that one character of a label takes."""
_MOST_LABEL_LINES = 4
_MARGIN_WIDTH = 10
"""How far a label may reach beyond the chart."""


@dataclass(frozen=True)
class Tick:
    """A label, and its place along an axis."""

    at: float
    label: str
    line: int = 0
    """Labels that would run into each other go on lower lines."""

    @property
    def anchor(self) -> str:
        """The label's `text-anchor`. Text at an edge leans inwards, so that it is not cut off."""
        if self.at < _EDGE_PERCENT:
            return "start"
        if self.at > 100 - _EDGE_PERCENT:
            return "end"
        return "middle"


@dataclass(frozen=True)
class Axis:
    """A range of values, laid along one side of a chart."""

    low: float
    high: float
    marks: Sequence[tuple[float, str]] = ()
    """The values to label, each with its label."""
    is_log: bool = False

    def at(self, value: float) -> float:
        """Return a value's place, from 0 to 100. A value beyond an end is put at that end."""
        if self.is_log:
            share = math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        share = min(max(share, 0), 1)
        return round(100 * share, 2)

    @property
    def ticks(self) -> list[Tick]:
        """The marks that lie on the axis."""
        return [Tick(self.at(value), label) for value, label in self.marks if self.low <= value <= self.high]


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
    return _stepped_axis(high, step=_round_step(high / _MOST_STEPS), label=_usd_label)


def time_axis(high_s: float) -> Axis:
    """Return an axis of time that starts at 0."""
    high_s = high_s or 1.0
    return _stepped_axis(high_s, step=_time_step_s(high_s / _MOST_STEPS), label=units.duration)


def share_axis() -> Axis:
    """Return an axis from 0 to 100%."""
    return _stepped_axis(1, step=0.25, label=units.percent)


def log_usd_axis(low: float, high: float) -> Axis:
    """Return a logarithmic axis of dollars."""
    marks = [(value, _usd_label(value)) for value in _log_marks(low, high)]
    return Axis(low, high, marks, is_log=True)


def log_time_axis(low_s: float, high_s: float) -> Axis:
    """Return a logarithmic axis of time."""
    values = [value for value in _LOG_CLOCK_MARKS_S if low_s <= value <= high_s]
    stride = max(math.ceil(len(values) / _MOST_LOG_MARKS), 1)
    marks = [(value, units.duration(value)) for value in values[::stride]]
    return Axis(low_s, high_s, marks, is_log=True)


def _log_marks(low: float, high: float) -> list[float]:
    """Return the finest series of round figures that leaves room for their labels on a phone."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        round_figures = [digit * 10.0**power for power in powers for digit in digits]
        values = [value for value in round_figures if low <= value <= high]
        if len(values) <= _MOST_LOG_MARKS:
            return values
    # Even the powers of ten are too many.
    stride = math.ceil(len(values) / _MOST_LOG_MARKS)
    return values[::stride]


def _stepped_axis(high: float, *, step: float, label: Callable[[float], str]) -> Axis:
    """Return an axis that starts at 0 and has a mark at each step."""
    steps = math.floor(high / step + _ROUNDING_SLACK)
    marks = [(0.0, "0")]
    for place in range(1, steps + 1):
        value = min(place * step, high)
        marks.append((value, label(value)))
    return Axis(0, high, marks)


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
        if digit * power >= least * (1 - _ROUNDING_SLACK):
            return digit * power
    return 10 * power


def _usd_label(value: float) -> str:
    if value >= 1000:
        return f"${units.tokens(value)}"  # $20k
    return units.exact_usd(value)


# The values of a varied key, along the bottom of a chart.


def places_of(values: Sequence[str]) -> tuple[dict[str, float], str]:
    """Return each value's place along the axis, and a note on the scale.

    Plain numbers go to scale, unless some would then crowd each other. Other values are evenly spaced, in the
    order in which they were typed.
    """
    numbers = _distinct_numbers(values)
    if numbers is None:
        return _evenly_spaced(values), ""

    axis = Axis(min(numbers), max(numbers), is_log=_crowds_at_the_low_end(numbers))
    to_scale = {value: round(8 + 0.84 * axis.at(float(value)), 2) for value in values}
    evenly = _evenly_spaced(sorted(values, key=float))
    if least_gap(to_scale) < least_gap(evenly) / 2:
        return evenly, "not to scale"
    return to_scale, "log scale" if axis.is_log else ""


def _evenly_spaced(values: Sequence[str]) -> dict[str, float]:
    return {value: round(100 * (place + 0.5) / len(values), 2) for place, value in enumerate(values)}


def least_gap(places: dict[str, float]) -> float:
    """Return the distance between the two nearest values."""
    return min(right - left for left, right in pairwise(sorted(places.values())))


def _distinct_numbers(values: Sequence[str]) -> list[float] | None:
    """Return the values as numbers, or None unless each is a finite number of its own."""
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return None
    if len(set(numbers)) < len(numbers) or not all(math.isfinite(number) for number in numbers):
        return None
    return numbers


def _crowds_at_the_low_end(numbers: Sequence[float]) -> bool:
    """Return whether a logarithmic scale would spread the numbers better."""
    low = min(numbers)
    high = max(numbers)
    middle = sorted(numbers)[(len(numbers) - 1) // 2]
    return len(numbers) > 2 and 0 < low <= high / 8 and middle - low < 0.3 * (high - low)


def value_ticks(places: dict[str, float]) -> list[Tick]:
    """Return a tick for each value, on the first line that has room for its label.

    Only very long labels, or very many, are left out. The table has them all.
    """
    taken_until = [-math.inf] * _MOST_LABEL_LINES
    placed = []
    for value in sorted(places, key=lambda value: places[value]):
        label = units.model(value)
        half_width = _CHARACTER_WIDTH * (len(label) + 1) / 2
        at = places[value]
        if half_width > min(at, 100 - at) + _MARGIN_WIDTH:
            continue
        for line, right in enumerate(taken_until):
            if right <= at - half_width:
                placed.append(Tick(at, label, line))
                taken_until[line] = at + half_width
                break
    return placed
