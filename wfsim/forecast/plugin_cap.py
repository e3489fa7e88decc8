"""The plugin's cap, `cap_usd`: how often it stops a run, and what finishing costs afterwards.

The forecast's other figures are those of a run that goes on. A stop adds only what the relaunch does again: stopped
agents in worktrees, and what came after a failed agent.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfsim.forecast.finishing import RELAUNCH_GAP_S, completed_keys
from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.results import CapRisk
from wfsim.forecast.trials import Played, Study, Task
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.cut import drained, time_of_spending
from wfsim.runtime.launch import journals_after, launch

CAPPED = "capped"
"""The name of the follow-up."""
_LEAST_SAMPLE = 64


def follow_ups(study: Study, workflow: Workflow, first: Outcomes) -> dict[str, Task]:
    """Return the task that stops and resumes a sample of the runs that pass the cap, if there are any."""
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None or not (first.usd > cap_usd).any():
        return {}
    sample = np.flatnonzero(first.usd > cap_usd)[: max(study.batch_size(workflow), _LEAST_SAMPLE)]
    return {CAPPED: Task(workflow, sample, _stopped_and_resumed)}


def cap_risk(workflow: Workflow, first: Outcomes, capped: Played | None) -> CapRisk | None:
    """Return what the cap does, given the follow-up `CAPPED` if it was needed. None if there is no cap."""
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None:
        return None
    # A run that only its last requests take past the cap completes.
    if capped is None or not capped.outcomes.killed.any():
        return CapRisk(cap_usd, chance=0.0)
    stopped = capped.outcomes.take(capped.outcomes.killed)
    return CapRisk(
        cap_usd,
        chance=tidy((first.usd > cap_usd).mean() * capped.outcomes.killed.mean()),
        spent_usd=Spread.of(stopped.usd),
        rest_usd=Spread.of(stopped.uncut_usd - stopped.usd),
        total_usd=Spread.of(stopped.uncut_usd),
    )


def _stopped_and_resumed(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of launches under the cap. `uncut_usd` is their cost once a relaunch has finished them."""
    settings = workflow.settings
    failures = workflow.failures()
    whole = launch(workflow, draws, failures)
    met_s = time_of_spending(whole.ledger, np.full(len(draws), settings.cap_usd))
    ledger, is_stopped = drained(whole.ledger, met_s)
    first = replace(whole, ledger=ledger)

    journals = journals_after(first, relaunch_rules(settings.client), RELAUNCH_GAP_S)
    failures = replace(failures, launch=1, done=np.sort(completed_keys(first)))
    second = launch(workflow, draws, failures, journals=journals, spend_limits=False)
    outcomes = outcomes_of(workflow, first)
    return replace(outcomes, killed=is_stopped, uncut_usd=outcomes.usd + outcomes_of(workflow, second).usd)
