"""What it costs to get the whole job done: with relaunches, or with no limit on agents and items."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.results import Finishing, JobRuns, WholeJob
from wfsim.forecast.trials import Played, Study, Task
from wfsim.model.arrays import Bools, Floats, Ints, Keys
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.journal import Journal
from wfsim.model.ledger import State
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import Launch, journals_after, launch

MOST_RELAUNCHES = 10
RELAUNCH_GAP_S = 3601.0
"""By the time that a person has seen a failure, the cache is taken to be cold."""

# The names of the follow-ups.
RELAUNCHED = "relaunched"
WITHOUT_LIMITS = "without limits"

_LEAST_SAMPLE = 8
_MOST_SAMPLE = 32
_LEAST_SAMPLE_WHEN_ASKED = 40
_SAMPLE_WITHOUT_LIMITS = 128
"""Fewer would leave the high cost of a job whose findings vary far out."""
_NEAR_ZERO_USD = 1e-12


def follow_ups(study: Study, workflow: Workflow, first: Outcomes) -> dict[str, Task]:
    """Return, by name, the tasks that play out the runs that did not do the whole job.

    Only a sample of the trials concerned is played out. The others borrow its ratios.
    """
    batch = study.batch_size(workflow)
    tasks = {}

    # Failures that the user asked about deserve a closer look than the default trickle.
    is_asked = any(stage.options.failure_rate or stage.options.schema_miss_rate for stage in workflow.stages)
    size = max(batch, _LEAST_SAMPLE_WHEN_ASKED) if is_asked else min(batch // 3, _MOST_SAMPLE)
    needs_relaunch = _needs_relaunch(first)
    if needs_relaunch.any():
        tasks[RELAUNCHED] = Task(workflow, _sample(needs_relaunch, size), _relaunch_until_done)

    is_cut = _is_cut_short(first)
    if is_cut.any():
        sample = _sample(is_cut, min(_SAMPLE_WITHOUT_LIMITS, study.trials // 4))
        tasks[WITHOUT_LIMITS] = Task(workflow, sample, launch_without_limits)
    return tasks


def job_runs(first: Outcomes, unlimited: Played | None) -> JobRuns:
    """Return each trial's whole job, given the follow-up `WITHOUT_LIMITS` if any run was cut short."""
    is_cut = _is_cut_short(first)
    is_whole = ~(first.throws | first.too_long)
    is_paired = is_whole & ~is_cut
    usd = first.uncut_usd
    if unlimited is not None:
        usd = np.maximum(usd, _unlimited_usd(first, unlimited))
        is_paired[unlimited.trials] = unlimited.outcomes.finishes
    return JobRuns(
        usd=usd,
        seconds=first.uncut_seconds,
        is_whole=is_whole,
        is_paired=is_paired,
        is_timed=is_whole & ~is_cut,
    )


def cost_to_finish(first: Outcomes, job: JobRuns, relaunched: Played | None) -> Finishing:
    """Return the whole job's cost plus what relaunches waste, given the follow-up `RELAUNCHED` if it was needed."""
    if relaunched is None:
        return Finishing(usd=Spread.of(job.usd), relaunch_chance=0.0, gives_up_chance=0.0)
    needs_relaunch = _needs_relaunch(first)
    # Only the waste is borrowed. The work that a kill leaves undone differs too much from one trial to the next.
    sampled_waste_usd = np.maximum(relaunched.outcomes.usd - job.usd[relaunched.trials], 0)
    waste_usd = _borrowed(
        sampled_waste_usd, sample=relaunched.trials, scale_usd=job.usd, concerned=needs_relaunch
    )
    relaunch_chance = needs_relaunch.mean()
    return Finishing(
        usd=Spread.of(job.usd + waste_usd),
        relaunch_chance=tidy(relaunch_chance),
        gives_up_chance=tidy(relaunch_chance * (1 - relaunched.outcomes.finishes.mean())),
    )


def whole_job(first: Outcomes, job: JobRuns, unlimited: Played | None) -> WholeJob | None:
    """Return the runs that are too large for the limits on agents and items, or None if there is none."""
    if unlimited is None or not first.outgrows.any():
        return None
    sample = unlimited.outcomes
    is_too_large = first.outgrows[unlimited.trials]
    if is_too_large.any():
        sample = sample.take(is_too_large)
    work_shares = np.where(first.outgrows, first.uncut_usd / np.maximum(job.usd, _NEAR_ZERO_USD), 1)
    return WholeJob(
        usd=Spread.of(job.usd[first.outgrows]),
        agents=Spread.of(sample.agents.round()),
        work_share=tidy(work_shares.mean()),
        all_runs_usd=Spread.of(job.usd),
        stage_usd=tuple(map(tidy, sample.stage_usd.mean(axis=1))),
        stage_agents=tuple(map(tidy, sample.stage_agents.mean(axis=1))),
    )


def _unlimited_usd(first: Outcomes, unlimited: Played) -> Floats:
    """Return the whole job's cost for each trial that is cut short, and 0 for the rest.

    A trial that was not played out follows the sampled one that stands at the same rank in what it spent.
    """
    # What a run had spent by the time that a fan-out threw is no measure of its luck.
    spent_usd = np.where(first.item_cap, 0, first.uncut_usd)
    cut = np.flatnonzero(_is_cut_short(first))
    borrowers = cut[np.argsort(spent_usd[cut], kind="stable")]
    sample_order = np.argsort(spent_usd[unlimited.trials], kind="stable")
    lenders = sample_order[np.arange(len(borrowers)) * len(sample_order) // len(borrowers)]

    usd = np.zeros(len(spent_usd))
    factors = _factors(own_usd=spent_usd[borrowers], lender_usd=spent_usd[unlimited.trials][lenders])
    usd[borrowers] = unlimited.outcomes.usd[lenders] * factors
    usd[unlimited.trials] = unlimited.outcomes.usd
    return usd


def _is_cut_short(outcomes: Outcomes) -> Bools:
    """Return which runs a limit takes work from, even with no dollar cap."""
    return outcomes.outgrows | outcomes.uncut_refused


def _needs_relaunch(outcomes: Outcomes) -> Bools:
    """Return which runs a relaunch would take further.

    No relaunch gets past the agent cap, the item cap or a prompt that is too long, but one gets up to it.
    """
    was_stopped = outcomes.killed | outcomes.refused
    is_incomplete = ~outcomes.finishes | (outcomes.failed_agents > 0)
    is_hopeless = outcomes.agent_cap | outcomes.item_cap | outcomes.too_long
    return was_stopped | (is_incomplete & ~is_hopeless)


def _sample(concerned: Bools, size: int) -> Ints:
    return np.flatnonzero(concerned)[: max(size, _LEAST_SAMPLE)]


def _borrowed(sampled_usd: Floats, *, sample: Ints, scale_usd: Floats, concerned: Bools) -> Floats:
    """Return a cost for each trial concerned, and 0 for the rest.

    Each takes the cost of a sampled trial, in proportion to `scale_usd` where both have one.
    """
    borrowers = np.flatnonzero(concerned)
    lenders = np.arange(len(borrowers)) % len(sample)
    factors = _factors(own_usd=scale_usd[borrowers], lender_usd=scale_usd[sample][lenders])
    usd = np.zeros(len(concerned))
    usd[borrowers] = sampled_usd[lenders] * factors
    return usd


def _factors(*, own_usd: Floats, lender_usd: Floats) -> Floats:
    """Return how much dearer each trial is than its lender: 1 where either cost nothing, and never extreme."""
    factors = np.where(own_usd * lender_usd > 0, own_usd / np.maximum(lender_usd, _NEAR_ZERO_USD), 1)
    return factors.clip(0.1, 10)


def launch_without_limits(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of a launch that no limit on agents, items or spending stops.

    Of a very large job only a sample of the calls is run. Its time is stretched to match, since slots bound it.
    """
    unlimited = launch(workflow, draws, limits=False, spend_limits=False)
    outcomes = outcomes_of(workflow, unlimited)
    calls_run = np.bincount(unlimited.ledger.agents.row, minlength=len(draws))
    stretch = np.maximum(outcomes.agents / np.maximum(calls_run, 1), 1)
    return replace(outcomes, seconds=outcomes.seconds * stretch)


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
        done = np.sort(np.concatenate([failures.done, completed_keys(latest)]))
        failures = replace(failures, launch=number, done=done)
        own_draws = Draws(draws.seed, draws.trials[rows], draws.factors)

        latest = launch(workflow, own_draws, failures, journals=journals, spend_limits=False)
        outcomes = outcomes_of(workflow, latest)
        usd[rows] += outcomes.usd
        goes_again = _needs_relaunch(outcomes)

    finishes = np.ones(len(draws), np.bool_)
    finishes[rows[goes_again]] = False
    return replace(first, usd=usd, finishes=finishes)


def completed_keys(latest: Launch) -> Keys:
    """Return the keys of the calls whose agents completed."""
    agents = latest.ledger.agents
    completed_calls: Ints = agents.call[agents.state == State.COMPLETED]
    return latest.plan.calls.key[completed_calls]
