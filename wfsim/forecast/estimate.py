"""Makes the forecast of a workflow: runs its trials, follows them up, and sums them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from wfsim.bill.totals import by_class
from wfsim.forecast import advice, finishing, gate, limits
from wfsim.forecast.job import Job, job_of, job_tasks, launch_cost
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import Chances, Estimate, StageForecast, TokenForecast
from wfsim.forecast.sizes import open_lists
from wfsim.forecast.split import split_of
from wfsim.forecast.trials import Study
from wfsim.forecast.warnings import warnings_of
from wfsim.model import client
from wfsim.model.arrays import Bools
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow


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
    estimate = _with_warnings(replace(estimate, split=split, open_ended=open_lists(study, estimate)))

    values = gate.unexpected_values(workflow)
    if not (values and any(gate.judge(estimate, limit_usd).passes for limit_usd in limits_usd)):
        return estimate
    again = estimate_in_full(study, workflow.with_values(values), with_advice=False, limits_usd=limits_usd)
    return replace(estimate, unexpected=again)


def estimate_each(study: Study, workflows: Sequence[Workflow]) -> list[Estimate]:
    """Return the forecast of each workflow, with no advice and no prices of items."""
    return [_with_warnings(figures) for figures in _figures_of_each(study, workflows, with_advice=False)]


def _with_warnings(figures: Estimate) -> Estimate:
    return replace(figures, warnings=warnings_of(figures))


def _figures_of_each(study: Study, workflows: Sequence[Workflow], *, with_advice: bool) -> list[Estimate]:
    """Return each workflow's forecast, as yet with no warnings.

    The first launches show which trials deserve a follow-up: a relaunch, a run without limits, or an idea for
    a saving. All the follow-ups are run in one round, to keep the executor busy, and the study keeps their outcomes.
    """
    study = study.settled(workflows)
    launched = []
    follow_ups = []
    for workflow, first in zip(workflows, study.first_launches(workflows), strict=True):
        ideas = advice.ideas(study, workflow, first) if with_advice else []
        launched.append((workflow, first, ideas))
        follow_ups += finishing.relaunch_tasks(study, workflow, first)
        follow_ups += job_tasks(study, workflow, first)
        follow_ups += finishing.stop_tasks(study, workflow, first)
        follow_ups += [idea.task for idea in ideas]
    study.run(follow_ups)
    return [_figures(study, workflow, first, ideas) for workflow, first, ideas in launched]


def _figures(study: Study, workflow: Workflow, first: Outcomes, ideas: Sequence[advice.Idea]) -> Estimate:
    """Sum a workflow's first launches and their follow-ups."""
    job = job_of(study, workflow, first)
    return Estimate(
        launch=launch_cost(first),
        job=job,
        trials=study.trials,
        seed=study.seed,
        tokens=_tokens(first),
        usd_by_token_class={name: tidy(usd.mean()) for name, usd in by_class(first.class_usd).items()},
        chance=_chances(workflow, first),
        stages=tuple(_stage(workflow, first, job, place) for place in range(len(workflow.stages))),
        suggested_cap=limits.suggested_cap(workflow, first, job),
        to_finish=finishing.cost_to_finish(study, workflow, first, job),
        budget=limits.budget_risk(workflow, first, job),
        cap=finishing.cap_risk(study, workflow, first, job),
        usage_limit=limits.window_use(study, workflow, first, job),
        rate_limit=limits.rate_risk(study, workflow, first),
        advice=advice.best(study, first, ideas),
        warnings=(),
        workflow=workflow,
        outcomes=first,
    )


def _tokens(first: Outcomes) -> TokenForecast:
    classes = {name: Spread.of(tokens) for name, tokens in by_class(first.tokens).items()}
    billed = Spread.of(first.tokens.sum(axis=0))
    return TokenForecast(**classes, billed=billed, displayed=Spread.of(first.displayed_tokens))


def _chances(workflow: Workflow, first: Outcomes) -> Chances:
    return Chances(
        finishes=_share(first.finishes),
        agent_cap=_share(first.agent_cap),
        item_cap=_share(first.item_cap),
        budget=_share(first.budget),
        usage_limit=_share(first.usage_limit),
        large_workflow_warning=_large_warning_chance(workflow, first),
        agent_failure=_share(first.failed_agents > 0),
        uncaught_throw=_share(first.throws),
        prompt_too_long=_share(first.too_long),
    )


def _large_warning_chance(workflow: Workflow, first: Outcomes) -> float:
    """Return the chance that Claude Code shows its Large workflow warning."""
    if workflow.settings.ultracode:
        return 0.0
    has_many_agents = first.agents > client.large_workflow_agents(workflow.settings.size_guideline)
    has_many_tokens = first.displayed_tokens > client.LARGE_DISPLAYED_TOKENS
    return _share(has_many_agents | has_many_tokens)


def _share(trials: Bools) -> float:
    return tidy(trials.mean())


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
