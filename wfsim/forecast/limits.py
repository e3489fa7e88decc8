"""What may stop a run or hold it up, and what that costs: failed agents, caps in dollars, usage and rate limits.

Only a sample of the trials that need a relaunch gets one, and the others borrow what those waste. The waste comes on
top of each trial's own job, so what is spent at a stop and what finishing costs never add up to less than the job.

No data shows how often agents ask the advisor, so no forecast includes it. Caps and budgets leave room for it instead.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from wfsim.forecast.job import Job, Loan, sample_of
from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.results import (
    BudgetRisk,
    CapRisk,
    Finishing,
    PeakMinute,
    RateRisk,
    SuggestedCap,
    WindowUse,
)
from wfsim.forecast.sizes import Crossing, crossing, curve_along
from wfsim.forecast.throttle import gauges
from wfsim.forecast.trials import Study, Task
from wfsim.model.arrays import Bools, Floats, Ints, Keys
from wfsim.model.client import MAX_SLOTS, relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.journal import Journal
from wfsim.model.ledger import State
from wfsim.model.model_names import chosen_model
from wfsim.model.prices import Tariff, tariff_for
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import window_usd
from wfsim.runtime.cut import drained, time_of_spending
from wfsim.runtime.launch import Launch, journals_after, launch
from wfsim.shell import with_variable

MOST_RELAUNCHES = 10
RELAUNCH_GAP_S = 3601.0
"""By the time that a person has seen a failure, the cache is taken to be cold."""

# The sizes of samples, in trials.
_MOST_RELAUNCHED = 32
_LEAST_RELAUNCHED_WHEN_ASKED = 40
_LEAST_STOPPED = 64
_SCOUTS = 9
_LEAST_SUSPECTS = 64

CALLS_PER_AGENT = 2
"""Assumed: one before an agent settles on an approach, and one before it calls the work done."""
_OUTPUT_TOKENS_PER_CALL = 1_600
"""Anthropic documents 1,400 to 1,800, with thinking."""

_CENT = 0.01
_PERCENT_BELOW_CAP = 98
_JUST_ABOVE = 1.001
_ABOVE_TYPICAL = 1.2


def relaunch_tasks(study: Study, workflow: Workflow, first: Outcomes) -> list[Task]:
    """Return the task that relaunches a sample of the runs that need it, if any does."""
    needs_relaunch = _needs_relaunch(first)
    if not needs_relaunch.any():
        return []
    # Failures that the user asked about deserve a closer look than the default trickle.
    is_asked = any(stage.options.failure_rate or stage.options.schema_miss_rate for stage in workflow.stages)
    batch = study.batch_size(workflow)
    size = max(batch, _LEAST_RELAUNCHED_WHEN_ASKED) if is_asked else min(batch // 3, _MOST_RELAUNCHED)
    return [Task(workflow, sample_of(needs_relaunch, size), _relaunch_until_done)]


def cost_to_finish(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> Finishing:
    """Return the whole job's cost plus what relaunches waste."""
    needs_relaunch = _needs_relaunch(first)
    if not needs_relaunch.any():
        return Finishing(usd=job.spread_usd, relaunch_chance=0.0, gives_up_chance=0.0)
    [task] = relaunch_tasks(study, workflow, first)
    relaunched = study.outcomes(*task)
    waste_usd = _waste_usd(job, needs_relaunch, sample=task.trials, paid_usd=relaunched.usd)
    relaunch_chance = needs_relaunch.mean()
    return Finishing(
        usd=Spread.of(job.usd + waste_usd),
        relaunch_chance=tidy(relaunch_chance),
        gives_up_chance=tidy(relaunch_chance * (1 - relaunched.finishes.mean())),
    )


def stop_tasks(study: Study, workflow: Workflow, first: Outcomes) -> list[Task]:
    """Return the task that stops and resumes a sample of the runs that pass the plugin's cap, if any does."""
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None or not (first.usd > cap_usd).any():
        return []
    sample = sample_of(first.usd > cap_usd, max(study.batch_size(workflow), _LEAST_STOPPED))
    return [Task(workflow, sample, _stopped_and_resumed)]


def cap_risk(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> CapRisk | None:
    """Return what the plugin's cap, `cap_usd`, does, or None if there is none.

    The forecast's other figures are those of a run that goes on. A stop adds only what the relaunch does again:
    a cold cache, stopped agents in worktrees, and what came after a failed agent.
    """
    cap_usd = workflow.settings.cap_usd
    if cap_usd is None:
        return None
    passes_cap = first.usd > cap_usd
    if not passes_cap.any():
        return CapRisk(cap_usd, chance=0.0, unstopped_chance=tidy(first.finishes.mean()))
    [task] = stop_tasks(study, workflow, first)
    resumed = study.outcomes(*task)
    loan = Loan(passes_cap, sample=task.trials, scale_usd=first.usd, by_rank=True)
    # A run that only its last requests take past the cap completes.
    is_stopped = loan.copied(resumed.killed) > 0
    risk = CapRisk(
        cap_usd, chance=tidy(is_stopped.mean()), unstopped_chance=tidy((first.finishes & ~is_stopped).mean())
    )
    if not is_stopped.any():
        return risk

    spent_usd = np.minimum(loan.copied(resumed.usd), first.usd)
    total_usd = job.usd + _waste_usd(job, passes_cap, sample=task.trials, paid_usd=resumed.uncut_usd)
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
    return Loan(concerned, sample=sample, scale_usd=reachable_usd, by_rank=False).scaled(sampled_usd)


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


def advisor_tariff(settings: Settings) -> Tariff | None:
    """Return how the advisor is billed, or None if it is off. One with no known price is priced like Opus."""
    if not settings.advisor_model:
        return None
    lenient = settings.model_copy(update={"unknown_models_like": "opus"})
    return tariff_for(chosen_model(settings.advisor_model, settings), lenient)


def advisor_usd(settings: Settings, outcomes: Outcomes) -> Floats:
    """Return the room to leave for the advisor in each trial.

    A call reads the agent's whole context, uncached. Each is priced at the last context, which is the largest.
    """
    tariff = advisor_tariff(settings)
    if tariff is None:
        return np.zeros_like(outcomes.usd)
    input_usd = outcomes.displayed_tokens * tariff.rates.input / 1e6
    output_usd = outcomes.agents * _OUTPUT_TOKENS_PER_CALL * tariff.rates.output / 1e6
    return CALLS_PER_AGENT * (input_usd + output_usd)


def suggested_cap(workflow: Workflow, first: Outcomes, job: Job) -> SuggestedCap | None:
    """Return a round figure above 98 runs in 100, and always some way above the typical one.

    None if most runs are too large to finish: no cap is of use to a job that should not be launched.
    """
    is_too_large = job.outgrows | first.too_long
    if is_too_large.mean() > 0.5:
        return None
    # A run that ends early on an error is cheap for the wrong reason.
    is_healthy = job.is_whole & ~first.item_cap
    launch_usd = np.where(first.uncut_refused & ~job.outgrows, job.usd, first.uncut_usd)
    launch_usd = launch_usd + advisor_usd(workflow.settings, first)
    least_usd = _CENT
    for usd in (launch_usd, launch_usd[is_healthy]):
        if len(usd):
            high_usd = percentile(usd, _PERCENT_BELOW_CAP)
            least_usd = max(least_usd, high_usd * _JUST_ABOVE, percentile(usd, 50) * _ABOVE_TYPICAL)

    cap_usd = _rounded_up(least_usd)
    flags = f"--max-budget-usd {cap_usd:.10g} --allowedTools Workflow --output-format json"
    command = with_variable("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", 0, f'claude -p "PROMPT" {flags}')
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


def _rounded_up(usd: float) -> float:
    """Return the next round figure: 10, 11, ... 29, 30, 35, 40, ... 100, 110."""
    exponent = math.floor(math.log10(usd))
    step_usd = max(10.0 ** (exponent - 1), _CENT)
    if tidy(usd / 10.0**exponent) >= 3:
        step_usd *= 5
    return tidy(math.ceil(usd / step_usd) * step_usd)


def window_use(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> WindowUse | None:
    """Return how much of a usage window the job takes, or None if the user has given no usage limit."""
    limit = workflow.settings.usage_limit
    if limit is None:
        return None
    whole_window_usd = window_usd(limit, workflow.draws(study.seed, np.arange(study.trials)))
    waits = first.waited_s > 0
    return WindowUse(
        share=Spread.of((job.usd / whole_window_usd)[job.counted]),
        wait_chance=tidy(waits.mean()),
        fail_chance=tidy(first.refused.mean()),
        wait_s=Spread.of(first.waited_s[waits]) if waits.any() else None,
    )


def rate_risk(study: Study, workflow: Workflow, first: Outcomes) -> RateRisk | None:
    """Return the peak minutes and the safe number of slots, or None if the user has given no rate limit."""
    watched = gauges(workflow)
    if not watched:
        return None
    peaks = []
    for gauge, load in zip(watched, first.rate_load, strict=True):
        peak = Spread.of(load * gauge.per_minute)
        peaks.append(PeakMinute(model=gauge.pool, measure=gauge.measure, limit=gauge.per_minute, peak=peak))
    worst_load = first.rate_load.max(axis=0)
    return RateRisk(
        chance=tidy((worst_load > 1).mean()),
        peaks=tuple(peaks),
        safe_concurrency=_safe_slots(study, workflow, worst_load) or None,
    )


def _safe_slots(study: Study, workflow: Workflow, given_loads: Floats) -> int:
    """Return the most slots that stay within every rate limit in 9 runs of 10, or 0 if even one does not.

    A trial with a high peak has one at any number of slots. So a few scouts around the 90th percentile find the
    place, and the highest quarter of the trials confirm it. A load is a peak minute as a share of its limit.
    """
    given_slots = workflow.settings.slots
    with_slots = curve_along(workflow, "concurrency")

    def loads_of(trials: Ints, slots: int) -> Floats:
        if slots == given_slots:
            return given_loads[trials]
        return np.asarray(study.outcomes(with_slots(slots), trials).rate_load.max(axis=0))

    highest_first = (-given_loads).argsort(kind="stable")
    may_exceed = study.trials // 10
    known_safe = given_slots if percentile(given_loads, 90) <= 1 else 0
    scouts = highest_first[max(may_exceed - _SCOUTS // 2, 0) :][:_SCOUTS]
    in_doubt = range(known_safe, MAX_SLOTS + 1) if known_safe else range(1, given_slots + 1)
    scouted = crossing(
        lambda slots: percentile(loads_of(scouts, slots), 50),
        in_doubt,
        Crossing(given_slots),
        stride=2,
        slack=0,
    )

    suspects = highest_first[: max(study.trials // 4, _LEAST_SUSPECTS)]
    if len(suspects) < study.trials:
        may_exceed -= may_exceed // 5  # left for the trials that are not run
    slots = max(scouted.size, known_safe, 1)
    while slots > known_safe:
        loads = loads_of(suspects, slots)
        load = np.sort(loads)[-1 - may_exceed]
        if load <= 1:
            break
        if slots == 1:
            return 0
        suspects = suspects[loads > 1]  # the others are safe with fewer slots too
        slots = max(int(slots / load), known_safe, 1)  # as if the peak followed the slots
    return slots
