"""The large figures under a page's headline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from wfsim.forecast.guidelines import LIKELY
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report import ranges, sentences


@dataclass(frozen=True)
class Tile:
    """One figure, with its name above it and a note below."""

    name: str
    value: str
    note: str = ""
    is_bad: bool = False


def forecast_tiles(estimate: Estimate) -> list[Tile]:
    """Return the figures of a forecast. They are about whatever its headline is about."""
    tiles = (
        _several_runs_tiles(estimate) if sentences.needs_several_runs(estimate) else _one_run_tiles(estimate)
    )

    if estimate.cap and estimate.cap.chance:
        name = f"Stopped at {units.exact_usd(estimate.cap.usd)}"
        note = "of runs, by the plugin's cap; finished agents are kept"
        tiles.append(Tile(name, units.percent(estimate.cap.chance), note, is_bad=True))
    open_list = sentences.dearest_open_list(estimate)
    if open_list:
        tiles.append(_ranged("Each item more", open_list.usd_per_item, units.usd))
    return tiles + _window_tiles(estimate)


def _one_run_tiles(estimate: Estimate) -> list[Tile]:
    chance = estimate.chance.finishes
    note = "of simulated runs"
    if estimate.open_ended:
        note = "of runs, at the size assumed"
    if estimate.cap and estimate.cap.chance:
        note = "of runs, if resumed after the cap"
    job = estimate.job
    tiles = [_ranged("Cost", job.spread_usd, units.usd)]
    if sentences.has_one_time(estimate):
        tiles.append(_ranged("Time", job.spread_seconds, units.duration))
    tiles.append(_ranged("Agents", job.spread_agents, units.count))
    return [*tiles, Tile("Finishes", units.percent(chance), note, is_bad=chance < LIKELY)]


def _several_runs_tiles(estimate: Estimate) -> list[Tile]:
    """Return the figures of a job that no run finishes: what all of it takes, and what one launch would spend."""
    tiles = [_ranged("Whole job", estimate.job.spread_usd, units.usd)]
    if estimate.split:
        size = f"{estimate.workflow.work_unit} in each: {estimate.split.items:,}"
        tiles.append(Tile("Runs needed", units.count(estimate.split.runs), size))
        tiles.append(_ranged("Time in all", estimate.split.seconds, units.duration))
    else:
        tiles.append(_ranged("Agents needed", estimate.job.spread_agents, units.count))
    tiles.append(
        Tile(
            "Launched as it is",
            units.usd(estimate.launch.spread_usd.p50),
            "spent, and not finished",
            is_bad=True,
        )
    )
    return tiles


def _window_tiles(estimate: Estimate) -> list[Tile]:
    """Return the job's share of each usage window that is known."""
    tiles = []
    if estimate.usage_limit:
        share = units.percent(estimate.usage_limit.share.p50)
        is_at_risk = 1 - estimate.chance.usage_limit < LIKELY
        tiles.append(Tile("Usage window", share, "on top of what is used", is_bad=is_at_risk))
    for window in estimate.windows:
        name = f"{WINDOW_NAMES[window.kind].capitalize()} window"
        note = "of a whole one"
        if window.left is not None:
            note += f"; {units.percent(window.left)} was left"
        tiles.append(Tile(name, units.percent(window.share.p50), note, is_bad=window.fits_chance < LIKELY))
    return tiles


def _ranged(name: str, spread: Spread, show: Callable[[float], str]) -> Tile:
    """Return the typical value, over its range unless both ends read the same."""
    return Tile(name, show(spread.p50), ranges.unless_level(spread, show))
