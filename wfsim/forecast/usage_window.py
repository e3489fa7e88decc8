"""How a forecast stands against a subscription's usage limit."""

from __future__ import annotations

import numpy as np

from wfsim.forecast.job import Job
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import WindowUse
from wfsim.forecast.trials import Study
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import window_usd


def window_use(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> WindowUse | None:
    """Return how much of a usage window the job takes, or None if the user has given no usage limit."""
    limit = workflow.settings.usage_limit
    if limit is None:
        return None
    whole_window_usd = window_usd(limit, study.draws(workflow, np.arange(study.trials)))
    waits = first.waited_s > 0
    return WindowUse(
        share=Spread.of((job.usd / whole_window_usd)[job.counted]),
        wait_chance=tidy(waits.mean()),
        fail_chance=tidy(first.refused.mean()),
        wait_s=Spread.of(first.waited_s[waits]) if waits.any() else None,
    )
