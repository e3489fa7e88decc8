"""What it costs to finish a job that is stopped or loses agents, by launching it again.

Only a sample of the trials concerned is relaunched, and the others borrow what those waste. The waste comes on top
of each trial's own job, so what is spent at a stop and what finishing costs never add up to less than the job.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfsim.forecast.job import Job, Loan, sample_of
from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.results import CapRisk, Finishing
from wfsim.forecast.trials import Study, Task
from wfsim.model.arrays import Bools, Floats, Ints, Keys
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.journal import Journal
from wfsim.model.ledger import State
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.cut import drained, time_of_spending
from wfsim.runtime.launch import Launch, journals_after, launch

MOST_RELAUNCHES = 10
RELAUNCH_GAP_S = 3601.0
"""By the time that a person has seen a failure, the cache is taken to be cold."""

_MOST_SAMPLE = 32
_LEAST_SAMPLE_WHEN_ASKED = 40
_LEAST_SAMPLE_OF_STOPS = 64


def relaunch_tasks(study: Study, workflow: Workflow, first: Outcomes) -> list[Task]:
    """Return the task that relaunches a sample of the runs that need it, if any does."""
    needs_relaunch = _needs_relaunch(first)
    if not needs_relaunch.any():
        return []
    # Failures that the user asked about deserve a closer look than the default trickle.
    is_asked = any(stage.options.failure_rate or stage.options.schema_miss_rate for stage in workflow.stages)
    batch = study.batch_size(workflow)
    size = max(batch, _LEAST_SAMPLE_WHEN_ASKED) if is_asked else min(batch // 3, _MOST_SAMPLE)
    return [Task(workflow, sample_of(needs_relaunch, size), _relaunch_until_done)]


def cost_to_finish(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> Finishing:
    """Return the whole job's cost plus what relaunches waste."""
    tasks = relaunch_tasks(study, workflow, first)
    if not tasks:
        return Finishing(usd=job.spread_usd, relaunch_chance=0.0, gives_up_chance=0.0)
    sample, relaunched = study.played(*tasks)
    needs_relaunch = _needs_relaunch(first)
    relaunch_chance = needs_relaunch.mean()
    return Finishing(
        usd=Spread.of(job.usd + _waste_usd(job, needs_relaunch, sample=sample, paid_usd=relaunched.usd)),
        relaunch_chance=tidy(relaunch_chance),
        gives_up_chance=tidy(relaunch_chance * (1 - relaunched.finishes.mean())),
    )


def stop_tasks(study: Study, workflow: Workflow, first: Outcomes) -> list[Task]:
    """Return the task that stops and resumes a sample of the runs that pass the plugin's cap, if any does."""
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None or not (first.usd > cap_usd).any():
        return []
    sample = sample_of(first.usd > cap_usd, max(study.batch_size(workflow), _LEAST_SAMPLE_OF_STOPS))
    return [Task(workflow, sample, _stopped_and_resumed)]


def cap_risk(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> CapRisk | None:
    """Return what the plugin's cap, `cap_usd`, does, or None if there is none.

    The forecast's other figures are those of a run that goes on. A stop adds only what the relaunch does again:
    a cold cache, stopped agents in worktrees, and what came after a failed agent.
    """
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None:
        return None
    tasks = stop_tasks(study, workflow, first)
    if not tasks:
        return CapRisk(cap_usd, chance=0.0, unstopped_chance=tidy(first.finishes.mean()))
    sample, resumed = study.played(*tasks)
    passes_cap = first.usd > cap_usd
    loan = Loan.by_rank(passes_cap, sample=sample, scale_usd=first.usd)
    # A run that only its last requests take past the cap completes.
    is_stopped = loan.copied(resumed.killed) > 0
    risk = CapRisk(
        cap_usd, chance=tidy(is_stopped.mean()), unstopped_chance=tidy((first.finishes & ~is_stopped).mean())
    )
    if not is_stopped.any():
        return risk

    spent_usd = np.minimum(loan.copied(resumed.usd), first.usd)
    total_usd = job.usd + _waste_usd(job, passes_cap, sample=sample, paid_usd=resumed.uncut_usd)
    total_usd = np.maximum(total_usd, spent_usd)
    return replace(
        risk,
        spent_usd=Spread.of(spent_usd[is_stopped]),
        rest_usd=Spread.of((total_usd - spent_usd)[is_stopped]),
        total_usd=Spread.of(total_usd[is_stopped]),
    )


def _waste_usd(job: Job, concerned: Bools, *, sample: Ints, paid_usd: Floats) -> Floats:
    """Return what each trial pays beyond the work that launches can get to, given what a sample of them paid."""
    reachable_usd = job.usd - job.beyond_usd
    sampled_usd = np.maximum(paid_usd - reachable_usd[sample], 0)
    return Loan.in_turn(concerned, sample=sample, scale_usd=reachable_usd).scaled(sampled_usd)


def _needs_relaunch(outcomes: Outcomes) -> Bools:
    """Return which runs a relaunch would take further.

    No relaunch gets past the agent cap, the item cap or a prompt that is too long, but one gets up to it.
    """
    was_stopped = outcomes.killed | outcomes.refused
    is_incomplete = ~outcomes.finishes | (outcomes.failed_agents > 0)
    is_hopeless = outcomes.agent_cap | outcomes.item_cap | outcomes.too_long
    return was_stopped | (is_incomplete & ~is_hopeless)


def _relaunch_until_done(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the first launch's outcomes, with `usd` and `finishes` as they stand after the last relaunch."""
    rules = relaunch_rules(workflow.settings.client)
    failures = workflow.failures()
    latest = launch(workflow, draws, failures)
    first = outcomes_of(workflow, latest)

    usd = first.usd.copy()
    rows = np.arange(len(draws))  # the trials that are in the latest launch
    goes_again = _needs_relaunch(first)  # of those
    journals: list[Journal] = []
    for number in range(1, MOST_RELAUNCHES + 1):
        if not goes_again.any():
            break
        journals = journals_after(latest, rules, RELAUNCH_GAP_S, journals)
        journals = [journals[row] for row in np.flatnonzero(goes_again)]
        rows = rows[goes_again]
        done = np.sort(np.concatenate([failures.done, _completed_keys(latest)]))
        failures = replace(failures, launch=number, done=done)
        own_draws = Draws(draws.seed, draws.trials[rows], draws.factors)

        latest = launch(workflow, own_draws, failures, journals=journals, spend_limits=False)
        outcomes = outcomes_of(workflow, latest)
        usd[rows] += outcomes.usd
        goes_again = _needs_relaunch(outcomes)

    finishes = np.ones(len(draws), np.bool_)
    finishes[rows[goes_again]] = False
    return replace(first, usd=usd, finishes=finishes)


def _stopped_and_resumed(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of launches under the cap. `uncut_usd` is their cost once a relaunch has finished them."""
    settings = workflow.settings
    failures = workflow.failures()
    whole = launch(workflow, draws, failures)
    met_s = time_of_spending(whole.ledger, np.full(len(draws), settings.cap_usd))
    ledger, is_stopped = drained(whole.ledger, met_s)
    first = replace(whole, ledger=ledger)

    journals = journals_after(first, relaunch_rules(settings.client), RELAUNCH_GAP_S)
    failures = replace(failures, launch=1, done=np.sort(_completed_keys(first)))
    second = launch(workflow, draws, failures, journals=journals, spend_limits=False)
    outcomes = outcomes_of(workflow, first)
    return replace(outcomes, killed=is_stopped, uncut_usd=outcomes.usd + outcomes_of(workflow, second).usd)


def _completed_keys(latest: Launch) -> Keys:
    """Return the keys of the calls whose agents completed."""
    agents = latest.ledger.agents
    completed_calls: Ints = agents.call[agents.state == State.COMPLETED]
    return latest.plan.calls.key[completed_calls]
