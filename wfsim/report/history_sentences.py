"""The sentences about earlier runs that the terminal and the page share."""

from __future__ import annotations

from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report import ranges

if TYPE_CHECKING:
    from wfsim.store.history import History, PastRun

_NOTABLE_ESTIMATED_SHARE = 0.02


def headline(history: History) -> str:
    """Return the total in one sentence."""
    whose = "All projects"
    if history.project is not None:
        whose = PurePath(history.project).name or history.project
    if not history.runs:
        since = f" since {day(history.since)}" if history.since else ""
        return f"{whose}: no runs{since}."
    start = history.since or history.runs[-1].started_at
    runs = units.counted(len(history.runs), "run")
    return f"{whose}: {units.exact_usd(history.usd)} for {runs} since {day(start)}."


def wasted(history: History) -> str | None:
    """Return what went on failures and repeats, or None if nothing did."""
    waste = history.wasted
    if not waste.usd:
        return None
    causes = {
        "failed": waste.failed_usd,
        "were stopped": waste.stopped_usd,
        "were repeated": waste.repeated_usd,
    }
    parts = [f"{cause} ({units.exact_usd(usd)})" for cause, usd in causes.items() if usd]
    share = units.percent(min(waste.usd / history.usd, 1))
    return f"{units.exact_usd(waste.usd)}, or {share}, went on agents that {units.listed(parts, last='or')}."


def track_record(history: History) -> str | None:
    """Return how often the hook's range held, or None if it forecast no run that completed."""
    record = history.forecasts
    if not record.runs:
        return None
    sentence = f"The hook's range held for {record.in_range:,} of {units.counted(record.runs, 'run')}"
    if record.above_range:
        sentence += f", and {record.above_range:,} cost more"
    sentence += ". It aims at 8 in 10."
    if record.median_ratio is not None:
        sentence += f" The median run cost {units.ratio(record.median_ratio)} its forecast."
    return sentence


def windows(history: History) -> str | None:
    """Return what a percent of each usage window is worth, or None while that is unknown."""
    parts = [
        f"1% of your {WINDOW_NAMES[window.kind]} window is about {units.usd(window.usd_per_percent)}"
        for window in history.windows
    ]
    if not parts:
        return None
    return f"{units.listed(parts)}."


def footing(history: History) -> str:
    """Return what the dollars are, and what they leave out."""
    sentence = "Agents' usage at API prices, without the main conversation."
    if history.estimated_usd > _NOTABLE_ESTIMATED_SHARE * history.usd:
        least_certain = max(history.runs, key=lambda run: run.estimated_usd)
        sentence += (
            f" {units.exact_usd(history.estimated_usd)} of it is inferred, from incomplete files or an assumed "
            f"price: see wfsim inspect {least_certain.id}"
        )
    return sentence


def forecast_range(run: PastRun) -> str:
    """Return the hook's range for a run, or nothing if it gave none."""
    if run.forecast is None:
        return ""
    return ranges.low_to_high(run.forecast.usd, units.usd)


def remark(run: PastRun) -> str:
    """Return what is unusual about a run, in a word."""
    if run.status != "completed":
        return run.status
    if run.is_relaunched:
        return "relaunched"
    if run.forecast is None or run.is_in_range:
        return ""
    return "over" if run.usd > run.forecast.usd.p90 else "under"


def day(moment: datetime) -> str:
    """Return a moment's date in the machine's time zone: `2 Jan 2027`."""
    local = moment.astimezone()
    return f"{local.day} {local:%b %Y}"
