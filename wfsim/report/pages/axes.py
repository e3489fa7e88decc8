"""Axes. Places are percentages of a chart's side, so a chart stretches to any screen and its text does not."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wfsim.model import units

_MOST_STEPS = 5
_CLOCK_STEPS_S = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10_800,
    21_600,
    43_200,
    86_400,
)


@dataclass(frozen=True)
class Tick:
    at: float
    label: str

    @property
    def anchor(self) -> str:
        """Text at an edge leans inwards, so that it is not cut off."""
        return "start" if self.at < 4 else "end" if self.at > 96 else "middle"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    marks: Sequence[tuple[float, str]] = ()
    is_log: bool = False

    def at(self, value: float) -> float:
        if self.is_log:
            share = math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return round(100 * min(max(share, 0), 1), 2)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(self.at(value), label) for value, label in self.marks if self.low <= value <= self.high]


def usd_axis(high: float) -> Axis:
    high = high or 1.0
    return _stepped(high, _round_step(high / _MOST_STEPS), _round_usd)


def time_axis(high_s: float) -> Axis:
    high_s = high_s or 1.0
    least_s = high_s / _MOST_STEPS
    if least_s < 0.5:
        return _stepped(high_s, max(_round_step(least_s), 0.1), units.duration)
    step_s = next((s for s in _CLOCK_STEPS_S if s >= least_s), None) or 86_400 * _round_step(least_s / 86_400)
    return _stepped(high_s, step_s, units.duration)


def share_axis() -> Axis:
    return _stepped(1, 0.25, units.percent)


def log_usd_axis(low: float, high: float) -> Axis:
    """With the finest series of round figures that leaves room for their labels on a phone."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        values = [
            value for power in powers for digit in digits if low <= (value := digit * 10.0**power) <= high
        ]
        if len(values) <= _MOST_STEPS + 2:
            break
    values = values[:: math.ceil(len(values) / (_MOST_STEPS + 2)) or 1]
    return Axis(low, high, [(value, _round_usd(value)) for value in values], is_log=True)


def _stepped(high: float, step: float, label: Callable[[float], str]) -> Axis:
    values = [min(place * step, high) for place in range(math.floor(high / step + 1e-9) + 1)]
    return Axis(0, high, [(value, label(value) if value else "0") for value in values])


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))


def _round_usd(value: float) -> str:
    return f"${units.tokens(value)}" if value >= 10_000 else units.exact_usd(value)
