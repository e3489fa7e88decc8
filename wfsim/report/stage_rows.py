"""Where a forecast's money goes, as rows that add up to its headline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from wfsim.forecast.results import Estimate


class StageRow(NamedTuple):
    """One stage's part of the whole job's typical cost."""

    name: str
    role: str
    model: str
    agents: float
    """In a typical run or, if most runs have none, on average."""
    share: float
    """Of the mean cost."""
    percent: int
    """The share, rounded so that all the rows make 100."""
    usd: float
    """That share of the headline's dollars."""


def stage_rows(estimate: Estimate) -> list[StageRow]:
    """Return a row for each stage, in the workflow's order.

    Medians do not add up, and means add up to more than the headline. So the means only share out the headline.
    """
    job = estimate.job
    mean_usd = [job.usd_of_stage(place).mean for place in range(len(estimate.stages))]
    total_usd = sum(mean_usd)
    shares = [usd / total_usd if total_usd else 0.0 for usd in mean_usd]
    percents = _whole_percents(shares)
    rows = []
    for place, stage in enumerate(estimate.stages):
        spread = job.agents_of_stage(place)
        agents = spread.p50 or spread.mean
        usd = shares[place] * job.spread_usd.p50
        rows.append(
            StageRow(stage.name, stage.role, stage.model, agents, shares[place], percents[place], usd)
        )
    return rows


def dearest_rows(rows: Sequence[StageRow], most: int) -> list[StageRow]:
    """Return at most this many rows: the dearest stages in their order, and then the rest as one."""
    if len(rows) <= most:
        return list(rows)
    dearest_first = sorted(rows, key=lambda row: -row.share)
    kept_names = {row.name for row in dearest_first[: most - 1]}
    rest = dearest_first[most - 1 :]
    others = StageRow(
        name=f"{len(rest):,} more stages",
        role="",
        model="",
        agents=sum(row.agents for row in rest),
        share=sum(row.share for row in rest),
        percent=sum(row.percent for row in rest),
        usd=sum(row.usd for row in rest),
    )
    return [*(row for row in rows if row.name in kept_names), others]


def _whole_percents(shares: Sequence[float]) -> list[int]:
    """Return the shares as percents that keep their sum: those with the largest remainders are rounded up."""
    percents = [math.floor(100 * share) for share in shares]
    missing = round(100 * sum(shares)) - sum(percents)
    by_remainder = sorted(range(len(shares)), key=lambda place: percents[place] - 100 * shares[place])
    for place in by_remainder[:missing]:
        percents[place] += 1
    return percents
