"""Makes the forecast of a workflow: runs its trials, follows them up, sums them, and tries a few savings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wfsim.bill.totals import by_class
from wfsim.forecast import gate, limits
from wfsim.forecast.job import Cost, Job, job_of, job_tasks
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import CHEAPER_FAMILY, Advice, Chances, Estimate, StageForecast, TokenForecast
from wfsim.forecast.sizes import open_lists, split_of
from wfsim.forecast.trials import Study, Task
from wfsim.forecast.warnings import warnings_of
from wfsim.model import client
from wfsim.model.arrays import Bools
from wfsim.model.errors import InputError
from wfsim.model.overrides import set_flag
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow

_QUALITY_CAVEAT = "Its quality is not modelled."
_SLOTS_CAVEAT = "Your rate limit and machine must allow it."

_MOST_ADVICE = 3
_LEAST_SAVING = 0.05
_MOST_DEARER_SHARE = 0.1
"""A change that costs more in more of the trials than this, as batching may, is no saving to recommend."""
_LEAST_SPEEDUP = 0.15
_DEAR_STAGE_SHARE = 0.1
_LEAST_AGENTS_TO_BATCH = 8
_LEAST_TRIALS_OF_AN_IDEA = 6
_MOST_TRIALS_OF_AN_IDEA = 32


def estimate_in_full(
    study: Study, workflow: Workflow, *, with_advice: bool, limits_usd: Sequence[float] = ()
) -> Estimate:
    """Return one workflow's forecast, with a price per item for its open-ended lists.

    The advice includes a plan for a job that is too large. If the study has too few trials to judge the
    forecast against `limits_usd`, it is made again with more.
    """
    study = study.settled([workflow])
    [estimate] = _figures_of_each(study, [workflow], with_advice=with_advice)
    if not gate.is_decisive(estimate, limits_usd):
        study = replace(study, trials=gate.DECISIVE_TRIALS)
        [estimate] = _figures_of_each(study, [workflow], with_advice=with_advice)

    split = split_of(study, estimate) if with_advice else None
    estimate = replace(estimate, split=split, open_ended=open_lists(study, estimate))
    estimate = replace(estimate, warnings=warnings_of(estimate))

    values = gate.unexpected_values(workflow)
    if not (values and any(gate.judge(estimate, limit_usd).passes for limit_usd in limits_usd)):
        return estimate
    again = estimate_in_full(study, workflow.with_values(values), with_advice=False, limits_usd=limits_usd)
    return replace(estimate, unexpected=again)


def estimate_each(study: Study, workflows: Sequence[Workflow]) -> list[Estimate]:
    """Return the forecast of each workflow, with no advice and no prices of items."""
    estimates = _figures_of_each(study, workflows, with_advice=False)
    return [replace(estimate, warnings=warnings_of(estimate)) for estimate in estimates]


def _figures_of_each(study: Study, workflows: Sequence[Workflow], *, with_advice: bool) -> list[Estimate]:
    """Return each workflow's forecast, as yet with no warnings.

    The first launches show which trials deserve a follow-up: a relaunch, a run without limits, or an idea for
    a saving. All the follow-ups are run in one round, to keep the executor busy, and the study keeps their outcomes.
    """
    study = study.settled(workflows)
    launched = []
    follow_ups = []
    for workflow, first in zip(workflows, study.first_launches(workflows), strict=True):
        ideas = _ideas(study, workflow, first) if with_advice else {}
        launched.append((workflow, first, ideas))
        follow_ups += limits.relaunch_tasks(study, workflow, first)
        follow_ups += job_tasks(study, workflow, first)
        follow_ups += limits.stop_tasks(study, workflow, first)
        follow_ups += ideas.values()
    study.run(follow_ups)
    return [_figures(study, workflow, first, ideas) for workflow, first, ideas in launched]


def _figures(study: Study, workflow: Workflow, first: Outcomes, ideas: Mapping[Advice, Task]) -> Estimate:
    """Sum a workflow's first launches and their follow-ups."""
    job = job_of(study, workflow, first)
    tokens = by_class(first.tokens)
    tokens |= {"billed": first.tokens.sum(axis=0), "displayed": first.displayed_tokens}
    return Estimate(
        launch=Cost(stage_usd=first.stage_usd, stage_agents=first.stage_agents, seconds=first.seconds),
        job=job,
        trials=study.trials,
        seed=study.seed,
        tokens=TokenForecast(**{name: Spread.of(each) for name, each in tokens.items()}),
        usd_by_token_class={name: tidy(usd.mean()) for name, usd in by_class(first.class_usd).items()},
        chance=_chances(workflow, first),
        stages=tuple(_stage(workflow, first, job, place) for place in range(len(workflow.stages))),
        suggested_cap=limits.suggested_cap(workflow, first, job),
        to_finish=limits.cost_to_finish(study, workflow, first, job),
        budget=limits.budget_risk(workflow, first, job),
        cap=limits.cap_risk(study, workflow, first, job),
        usage_limit=limits.window_use(study, workflow, first, job),
        rate_limit=limits.rate_risk(study, workflow, first),
        advice=_best_advice(study, first, ideas),
        warnings=(),
        workflow=workflow,
        outcomes=first,
    )


def _chances(workflow: Workflow, first: Outcomes) -> Chances:
    has_many_agents = first.agents > client.large_workflow_agents(workflow.settings.size_guideline)
    is_large = has_many_agents | (first.displayed_tokens > client.LARGE_DISPLAYED_TOKENS)
    return Chances(
        finishes=tidy(first.finishes.mean()),
        agent_cap=tidy(first.agent_cap.mean()),
        item_cap=tidy(first.item_cap.mean()),
        budget=tidy(first.budget.mean()),
        usage_limit=tidy(first.usage_limit.mean()),
        large_workflow_warning=0.0 if workflow.settings.ultracode else tidy(is_large.mean()),
        agent_failure=tidy((first.failed_agents > 0).mean()),
        uncaught_throw=tidy(first.throws.mean()),
        prompt_too_long=tidy(first.too_long.mean()),
    )


def _stage(workflow: Workflow, first: Outcomes, job: Job, place: int) -> StageForecast:
    stage = workflow.stages[place]
    agents = first.stage_agents[place]
    job_agents = job.stage_agents[place].sum()
    return StageForecast(
        name=stage.name,
        model=workflow.tariffs[place].model,
        agents=Spread.of(agents),
        usd=Spread.of(first.stage_usd[place]),
        usd_each=tidy(job.stage_usd[place].sum() / job_agents) if job_agents else None,
        role=stage.shown_role,
        read_tokens=round(first.stage_read_tokens[place].sum() / max(agents.sum(), 1)),
        measured=workflow.is_measured(stage.name),
        items_each=tidy(first.stage_items[place].sum() / agents.sum()) if agents.any() else 1.0,
    )


def _ideas(study: Study, workflow: Workflow, first: Outcomes) -> dict[Advice, Task]:
    """Return the changes that are worth simulating, as yet with ratios of 1. On shared luck, a few trials will do."""
    if first.outgrows.all():  # a saving on a part of the job says nothing of the whole
        return {}
    trials = np.flatnonzero(_is_sound(first))
    if not len(trials):
        trials = np.arange(study.trials)
    size = np.clip(study.batch_size(workflow) // 2, _LEAST_TRIALS_OF_AN_IDEA, _MOST_TRIALS_OF_AN_IDEA)
    ideas = {}
    for key, value, caveat in _changes(workflow, first):
        with suppress(InputError):  # this workflow has no such knob
            idea = Advice(
                set_flag(key, value), usd_ratio=1, seconds_ratio=1, key=key, value=value, caveat=caveat
            )
            ideas[idea] = Task(workflow.with_values({key: value}), trials[:size])
    return ideas


def _best_advice(study: Study, first: Outcomes, ideas: Mapping[Advice, Task]) -> tuple[Advice, ...]:
    """Return up to three ideas: those that save most money, and the one that saves most time."""
    cheaper = []
    faster = []
    for idea, task in ideas.items():
        before = first.take(task.trials)
        after = study.outcomes(*task)
        usd = before.uncut_usd.sum()
        seconds = before.uncut_seconds.sum()
        if not usd or not seconds or _is_sound(after).sum() < _is_sound(before).sum():
            continue
        usd_ratio = tidy(after.uncut_usd.sum() / usd)
        advice = replace(idea, usd_ratio=usd_ratio, seconds_ratio=tidy(after.uncut_seconds.sum() / seconds))
        # Of a handful of trials, one may go against a cheaper model by chance. Batching gets no such allowance.
        may_be_dearer = _MOST_DEARER_SHARE * len(task.trials) + (1 if idea.key.endswith("model") else 0)
        if advice.usd_ratio <= 1 - _LEAST_SAVING:
            if (after.uncut_usd > before.uncut_usd).sum() <= may_be_dearer:
                cheaper.append(advice)
        elif advice.seconds_ratio <= 1 - _LEAST_SPEEDUP:
            faster.append(advice)
    cheaper.sort(key=lambda advice: advice.usd_ratio)
    fastest = sorted(faster, key=lambda advice: advice.seconds_ratio)[:1]
    return (*cheaper[: _MOST_ADVICE - len(fastest)], *fastest)


def _is_sound(outcomes: Outcomes) -> Bools:
    """Return which runs are a fair measure: those that finish, or would have without a dollar cap."""
    return outcomes.finishes | outcomes.killed


def _changes(workflow: Workflow, first: Outcomes) -> Iterator[tuple[str, str, str]]:
    """Yield the key, value and caveat of each change that might make this workflow cheaper or faster."""
    settings = workflow.settings
    stage_usd = first.stage_usd.mean(axis=1)
    dearest_first = np.argsort(-stage_usd).tolist()
    dear = [place for place in dearest_first[:2] if stage_usd[place] > _DEAR_STAGE_SHARE * stage_usd.sum()]

    # The next cheaper model is for each dear stage, or for all agents if no stage can be singled out.
    stage_by_key = {f"{workflow.stages[place].name}.model": place for place in dear}
    if not dear or settings.is_in_force("force_subagent_model"):
        stage_by_key = {"subagent_model": int(stage_usd.argmax())}
    for key, place in stage_by_key.items():
        if family := CHEAPER_FAMILY.get(workflow.models[place].family or ""):
            yield key, family, _QUALITY_CAVEAT

    if settings.fast:
        yield "fast", "false", ""
    if settings.stagger == 0:
        yield "stagger", "5s", ""

    usages = [stage.options.usage for stage in workflow.stages]
    if "1h" in workflow.cache_ttls:
        yield "cache_ttl", "5m", ""
    elif any(usage.request_time or usage.duration for usage in usages):
        yield "cache_ttl", "1h", ""  # only slow requests can repay its dearer writes

    if dear and first.stage_agents[dear[0]].mean() >= _LEAST_AGENTS_TO_BATCH:
        yield f"{workflow.stages[dear[0]].name}.per_agent", "3", _QUALITY_CAVEAT

    if settings.slots < client.MAX_SLOTS and first.agents.mean() > settings.slots:
        slots = min(4 * settings.slots, client.MAX_SLOTS)
        yield "concurrency", str(slots), "" if settings.rate_limit else _SLOTS_CAVEAT
