"""What the user's runs cost over time, as columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil
from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.report.pages.axes import Axis, Tick, usd_axis

if TYPE_CHECKING:
    from wfsim.store.history import PastRun

_MOST_COLUMNS = 92
_LEAST_COLUMNS = 7
_DATE_LABELS = 4
_FILLED_SHARE = 0.8


@dataclass(frozen=True)
class PeriodBar:
    """The runs that started in one period. Places and sizes are percentages of the chart."""

    at: float
    width: float
    height: float
    wasted_height: float
    title: str


@dataclass(frozen=True)
class Spending:
    """What the template needs to draw the chart."""

    period_days: int
    axis: Axis
    columns: list[PeriodBar]
    dates: list[Tick]


def spending(runs: Sequence[PastRun]) -> Spending:
    """Return the chart of some runs: by day, or by whole weeks where the days would be too many."""
    days = [date.fromisoformat(run.day) for run in runs]
    span_days = max((max(days) - min(days)).days + 1, _LEAST_COLUMNS)
    period_days = 1
    if span_days > _MOST_COLUMNS:
        period_days = 7 * ceil(span_days / 7 / _MOST_COLUMNS)
    periods = ceil(span_days / period_days)
    first_day = max(days) - timedelta(days=periods * period_days - 1)

    members = defaultdict(list)
    for run, day in zip(runs, days, strict=True):
        members[(day - first_day).days // period_days].append(run)
    usd = {period: sum(run.usd for run in own) for period, own in members.items()}
    axis = usd_axis(max(usd.values()) * 1.05)
    width = 100 / periods

    def label(period: int) -> str:
        start = first_day + timedelta(days=period * period_days)
        return f"{start.day} {start:%b}"

    columns = [
        PeriodBar(
            at=round((period + (1 - _FILLED_SHARE) / 2) * width, 2),
            width=round(_FILLED_SHARE * width, 2),
            height=axis.at(usd[period]),
            wasted_height=axis.at(sum(run.wasted_usd for run in own)),
            title=f"{label(period)}: {units.exact_usd(usd[period])} for {units.counted(len(own), 'run')}",
        )
        for period, own in sorted(members.items())
    ]
    labelled = range(0, periods, ceil(periods / _DATE_LABELS))
    dates = [Tick(round((period + 0.5) * width, 2), label(period)) for period in labelled]
    return Spending(period_days=period_days, axis=axis, columns=columns, dates=dates)
