"""Finds how far a workflow must shrink to meet each guideline, by leaving items out or by batching them."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from wfsim.forecast.results import Estimate
from wfsim.forecast.sizes import Point, SizeCurve
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.client import GUIDELINE_AGENTS, MAX_AGENTS
from wfsim.model.spread import Spread, percentile
from wfsim.model.workflow import Workflow

AS_WRITTEN = "as written"
LESS_WORK = "less work"
SAME_WORK = "same work"

_SCOUTS = 48
_CLEAR_SHARE = 0.15


class Option(NamedTuple):
    """One way to meet one guideline."""

    guideline: str | None
    way: str
    workflow: Workflow | None
    """None if the guideline cannot be met this way."""
    reason: str
    """What was changed, or why it cannot fit."""


def agents_as_written(study: Study, as_written: Estimate) -> float:
    """Return the agents of the whole job in the median run.

    A run that ends on an error starts few agents, but that is no way to meet a guideline.
    """
    if as_written.job.is_whole.mean() < 0.5:
        return _median_agents(Point(study, as_written.workflow), study.trials)
    return as_written.job.spread_agents.p50


def options_for(study: Study, as_written: Estimate, agents: float) -> list[Option]:
    """Return the workflow as written, and then both ways to meet each guideline."""
    capped = _options(study, as_written, agents, way=LESS_WORK)
    batched = _options(study, as_written, agents, way=SAME_WORK)
    options = [Option(guideline=None, way=AS_WRITTEN, workflow=as_written.workflow, reason="")]
    for pair in zip(capped, batched, strict=True):
        options.extend(pair)
    return options


def items_in(estimate: Estimate) -> Floats:
    """Return each trial's items: those of the first outermost step, or the whole job as one."""
    work = estimate.outcomes.work
    return work[0] if len(work) else np.ones(estimate.trials)


def _options(study: Study, as_written: Estimate, agents: float, *, way: str) -> list[Option]:
    """Return one way's option for each guideline."""
    workflow = as_written.workflow
    batched = way == SAME_WORK
    curve = SizeCurve.of_outer_steps(study, workflow, batched=batched)
    least_agents = _median_agents(curve.at(1), study.trials) if curve else agents

    options = []
    size = 1
    for guideline, limit in GUIDELINE_AGENTS.items():
        resized = None
        if agents < limit:
            resized = workflow
            reason = "fits as written"
        elif curve is None:
            reason = _why_not_resizable(workflow, batched=batched)
        elif least_agents >= limit:
            reason = _why_too_large(workflow, least_agents, batched=batched)
        else:
            meets_it = partial(_has_fewer_agents, limit=limit, trials=study.trials)
            size = max(curve.largest(meets_it, start=size), 1)
            resized = curve.at(size).workflow
            reason = _how_batched(as_written, size) if batched else f"{workflow.work_unit} capped at {size:,}"
        options.append(Option(guideline=guideline, way=way, workflow=resized, reason=reason))
    return options


def _why_not_resizable(workflow: Workflow, *, batched: bool) -> str:
    if not workflow.sites:
        return "nothing in it can be resized"
    if batched:
        return "batching this script is not modelled"
    return "giving this script fewer items is not modelled"


def _why_too_large(workflow: Workflow, least_agents: float, *, batched: bool) -> str:
    agents = units.counted(least_agents, "agent")
    if workflow.work_unit == "rounds":
        if batched:
            return f"rounds cannot be batched: {agents}"
        return f"even one round takes {agents}"
    if batched:
        return f"even one batch takes {agents}"
    return f"even one item takes {agents}"


def _how_batched(as_written: Estimate, batches: int) -> str:
    work_unit = as_written.workflow.work_unit
    if work_unit == "rounds":
        noun = "batches" if batches > 1 else "batch"
        return f"at most {batches:,} {noun} a round"
    items = Spread.of(items_in(as_written))
    items_each = math.ceil(items.p50 / batches)
    if items_each <= 1:
        return "nested steps batched"
    about = "" if items.is_point else "about "
    return f"{about}{items_each:,} {work_unit} to an agent"


def _median_agents(point: Point, trials: int) -> float:
    """Return the agents of the whole job in the median run. Past the agent cap, a few trials say enough."""
    scouted = percentile(point.agents(min(_SCOUTS, trials)), 50)
    if scouted > MAX_AGENTS:
        return scouted
    return percentile(point.agents(trials), 50)


def _has_fewer_agents(point: Point, *, limit: int, trials: int) -> bool:
    """Return whether the median run has fewer agents than a limit. Unless it is close, a few trials show that."""
    share_below = (point.agents(min(_SCOUTS, trials)) < limit).mean()
    if _CLEAR_SHARE < share_below < 1 - _CLEAR_SHARE:
        return percentile(point.agents(trials), 50) < limit
    return bool(share_below > 0.5)
