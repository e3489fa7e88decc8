"""The dollar cap of `claude -p`: which one to set, and what the user's own would do."""

from __future__ import annotations

import math

import numpy as np

from wfsim.forecast.advisor import advisor_usd
from wfsim.forecast.job import Job
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import BudgetRisk, SuggestedCap
from wfsim.model.arrays import Floats
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow

_CENT = 0.01
_PERCENT_BELOW_CAP = 98
_JUST_ABOVE = 1.001
_ABOVE_TYPICAL = 1.2
_MOST_RUNS = 0.5


def suggested_cap(workflow: Workflow, first: Outcomes, job: Job) -> SuggestedCap | None:
    """Return a round figure above 98 runs in 100, and always some way above the typical one.

    None if most runs are too large to finish: no cap is of use to a job that should not be launched.
    """
    is_too_large = job.outgrows | first.too_long
    if is_too_large.mean() > _MOST_RUNS:
        return None
    # A run that ends early on an error is cheap for the wrong reason.
    is_healthy = job.is_whole & ~first.item_cap
    launch_usd = np.where(first.uncut_refused & ~job.outgrows, job.usd, first.uncut_usd)
    launch_usd = launch_usd + advisor_usd(workflow.settings, first)
    least_usd = max(_CENT, _least_cap_usd(launch_usd))
    if is_healthy.any():
        least_usd = max(least_usd, _least_cap_usd(launch_usd[is_healthy]))

    cap_usd = _rounded_up(least_usd)
    command = (
        f'CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0 claude -p "PROMPT" --max-budget-usd {cap_usd:.10g} '
        "--allowedTools Workflow --output-format json"
    )
    return SuggestedCap(usd=cap_usd, chance=tidy((first.uncut_usd >= cap_usd).mean()), command=command)


def budget_risk(workflow: Workflow, first: Outcomes, job: Job) -> BudgetRisk | None:
    """Return what becomes of the runs that the user's cap kills, or None if it kills none."""
    cap_usd = workflow.settings.max_budget_usd
    if cap_usd is None or not first.killed.any():
        return None
    killed = first.take(first.killed)
    useful_usd = killed.usd - killed.unfinished_usd
    return BudgetRisk(
        kill_chance=tidy(first.killed.mean()),
        overshoot_usd=Spread.of(killed.usd - cap_usd),
        lost_usd=Spread.of(killed.unfinished_usd),
        work_left_share=Spread.of(1 - useful_usd / np.maximum(job.usd[first.killed], killed.usd)),
    )


def _least_cap_usd(usd: Floats) -> float:
    """Return the lowest cap that would do for runs of these costs."""
    high_usd = percentile(usd, _PERCENT_BELOW_CAP)
    return max(high_usd * _JUST_ABOVE, percentile(usd, 50) * _ABOVE_TYPICAL)


def _rounded_up(usd: float) -> float:
    """Return the next round figure: 10, 11, ... 29, 30, 35, 40, ... 100, 110."""
    exponent = math.floor(math.log10(usd))
    step_usd = max(10.0 ** (exponent - 1), _CENT)
    if tidy(usd / 10.0**exponent) >= 3:
        step_usd *= 5
    return tidy(math.ceil(usd / step_usd) * step_usd)
