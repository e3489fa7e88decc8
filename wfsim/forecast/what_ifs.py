"""A forecast at other sizes, on other models and under other budgets: the grid behind the controls of its page.

A full forecast at each point of the size curve would take far too long. But a trial that is dear at one size is dear
at the next, and counting its agents is quick. So the smallest size runs every trial, and a large one only the first
few. Those show how its other trials follow from their agents and from the size before. A budget only cuts a run
short, so it needs no trials of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfsim.forecast.job import NEAR_ZERO_USD, whole_jobs
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import Estimate
from wfsim.forecast.sizes import curve_along
from wfsim.forecast.trials import FIRST_TRIALS, Study
from wfsim.model.arrays import Bools, Floats
from wfsim.model.client import KILL_DELAY_S, MAX_AGENTS
from wfsim.model.errors import InputError
from wfsim.model.inputs import Input
from wfsim.model.prices import Tariff
from wfsim.model.quantity import Unit
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import launch

BUDGET_KEY = "max_budget_usd"
_FAMILIES = ("haiku", "sonnet", "opus")
_ROUND_NUMBERS = tuple(tidy(first * 10.0**power) for power in range(-2, 7) for first in (1, 2, 3, 5))
_SIZES_EACH_WAY = 4
_NOTABLE_GROWTH = 1.02
"""Of the typical cost, from one size to the next."""
_LEAST_OPEN_LENGTH = 40
"""The sizes of a list that nothing bounds lie around this at the least, since its own length is a placeholder."""
_FEW_AGENTS = 50
"""Their luck evens out less, so they get more trials, which are cheap."""
_AGENTS_AT_A_POINT = 20_000
"""In all its trials together. A point with more in each runs fewer trials."""
_LEAST_TRIALS = 32
_EVEN_TRIALS = 16
"""A multiple of this covers the ranges evenly."""
_LEAST_TRIALS_UNDER_A_USAGE_LIMIT = 128
_NEAR_NOTHING = 0.01
"""Of the mean. It keeps a trial that starts no agent from having no logarithm."""


class Setting(NamedTuple):
    """A value for each control. A size or a model of None is the workflow's own, and a budget of None is none."""

    size: int | None
    model: str | None
    budget_usd: float | None


@dataclass(frozen=True)
class WhatIf:
    """The main figures of the forecast at one setting. As in any forecast, the costs are the whole job's."""

    usd: Spread
    seconds: Spread | None
    """None if most launches cannot do all the work."""
    agents: Spread
    finishes: float
    too_large: float
    """The share of runs that are past the agent cap or the item cap."""
    over_budget: float
    """The share that would finish but for the budget."""


@dataclass(frozen=True)
class WhatIfs:
    """The values that each control offers, in rising order, and the answer at every setting."""

    size: Input | None
    """The main size, if the workflow has one."""
    sizes: Sequence[int | None]
    stage: str
    """The dearest."""
    model_key: str
    """As `--set` takes it."""
    models: Mapping[str | None, str]
    """The id of the model that each value puts the stage on."""
    budgets_usd: Sequence[float | None]
    own: Setting
    """That of the forecast itself."""
    answers: Mapping[Setting, WhatIf]


@dataclass(frozen=True)
class _Runs:
    """The whole job of each trial at one size and on one model, with no budget."""

    usd: Floats
    seconds: Floats
    agents: Floats
    planned_agents: Floats
    """For all the trials, even where only the first few were played."""
    is_whole: Bools
    """The script does not throw, and no prompt is too long."""
    meets_item_cap: bool
    last_share: float
    """Of the cost: the last responses, which come too late for a budget to stop the run."""
    limited: Outcomes | None
    """The first trials' launches under the usage limit, if there is one and any of them could finish."""


def what_ifs(estimate: Estimate, executor: Executor | None = None) -> WhatIfs | None:
    """Return the grid around a forecast, or None if its workflow costs nothing."""
    job = estimate.job
    if not job.usd.any():
        return None
    workflow = estimate.workflow
    own = Setting(size=None, model=None, budget_usd=workflow.settings.max_budget_usd)
    if own.budget_usd is not None:
        workflow = workflow.with_values({BUDGET_KEY: None})
    most_trials = 2 * FIRST_TRIALS if job.agents.mean() <= _FEW_AGENTS else FIRST_TRIALS
    study = Study(min(estimate.trials, most_trials), estimate.seed)

    dearest = int(job.stage_usd.sum(axis=1).argmax())
    model_key = f"{workflow.stages[dearest].name}.model"
    if workflow.settings.is_in_force("force_subagent_model"):
        model_key = "subagent_model"
    models = _models(workflow, model_key, dearest)
    size = _main_size(estimate)
    points = _points(study, workflow, size)
    runs = _runs_by_size_and_model(study, points, size, model_key, list(models), executor)
    # The forecast's own trials take the place of its point's, so that a page gives one cost for them.
    seconds = estimate.outcomes.free_seconds if runs[None, None].limited else job.seconds
    runs[None, None] = replace(
        runs[None, None], usd=job.usd, seconds=seconds, agents=job.agents, is_whole=job.is_whole
    )

    budgets_usd = _budgets_usd(runs.values(), own.budget_usd)
    answers = {
        Setting(items, model, budget_usd): _answer(own_runs, budget_usd)
        for (items, model), own_runs in runs.items()
        for budget_usd in budgets_usd
    }
    answers[own] = replace(answers[own], seconds=job.whole_seconds, finishes=estimate.chance.finishes)
    return WhatIfs(
        size=size,
        sizes=list(points),
        stage=workflow.stages[dearest].name,
        model_key=model_key,
        models=models,
        budgets_usd=budgets_usd,
        own=own,
        answers=answers,
    )


# What the controls offer.


def _main_size(estimate: Estimate) -> Input | None:
    """Return the dearest list that nothing bounds, or else the first count, or else the length of a script's list."""
    workflow = estimate.workflow
    open_lists = [workflow.inputs[open_list.key] for open_list in estimate.open_ended]
    counts = [one for one in workflow.inputs.values() if one.is_named and one.quantity.unit is Unit.COUNT]
    return next(iter([*open_lists, *counts, *workflow.sizes]), None)


def _points(study: Study, workflow: Workflow, size: Input | None) -> dict[int | None, Workflow]:
    """Return the workflow at a few round sizes on each side of its own, the smallest first.

    They end with the first whose typical run cannot finish, or where more makes no difference.
    """
    points: dict[int | None, Workflow] = {None: workflow}
    if size is None:
        return points
    middle = max(size.quantity.high, _LEAST_OPEN_LENGTH if size.is_open_ended else 0)
    offered = [int(number) for number in _ROUND_NUMBERS if 1 <= number <= (size.most or number)]
    if size.quantity.is_exact:
        offered = [items for items in offered if items != middle]
    smaller = [items for items in offered if items <= middle][-_SIZES_EACH_WAY:]
    larger = [items for items in offered if items > middle][:_SIZES_EACH_WAY]

    curve = curve_along(workflow, size.key)
    larger_usd = {}
    for items in (*smaller, *larger):
        with suppress(InputError):  # the workflow cannot have this size
            typical = whole_jobs(study, curve(items), 1)
            points[items] = curve(items)
            if items in larger:
                larger_usd[items] = typical.usd[0]
                if typical.agents[0] > MAX_AGENTS or typical.free_breaks[0]:
                    break
    for before, items in reversed(list(pairwise(larger_usd))):
        if larger_usd[items] > _NOTABLE_GROWTH * larger_usd[before]:
            break
        del points[items]
    return dict(sorted(points.items(), key=lambda entry: entry[0] or size.quantity.median))


def _models(workflow: Workflow, key: str, stage: int) -> dict[str | None, str]:
    """Return each value that puts the stage on another model, and its own as None, the cheapest first."""
    tariffs: dict[str | None, Tariff] = {None: workflow.tariffs[stage]}
    for family in _FAMILIES:
        with suppress(InputError):  # no flag reaches the stage, or the model has no price
            tariff = workflow.with_values({key: family}).tariffs[stage]
            if all(tariff.model != other.model for other in tariffs.values()):
                tariffs[family] = tariff
    cheapest_first = sorted(tariffs, key=lambda value: tariffs[value].rates.output)
    return {value: tariffs[value].model for value in cheapest_first}


def _budgets_usd(runs: Iterable[_Runs], own_usd: float | None) -> list[float | None]:
    """Return no budget, the forecast's own, and the round ones that span the costs of the grid."""
    spreads = [Spread.of(own_runs.usd) for own_runs in runs]
    least_usd = min(usd.p50 for usd in spreads)
    most_usd = max(usd.p90 for usd in spreads)
    budgets_usd = {usd for usd in _ROUND_NUMBERS if least_usd / 2 < usd <= 2 * most_usd}
    if own_usd is not None:
        budgets_usd.add(own_usd)
    return [None, *sorted(budgets_usd)]


# The trials.


def _runs_by_size_and_model(
    study: Study,
    points: Mapping[int | None, Workflow],
    size: Input | None,
    model_key: str,
    models: Sequence[str | None],
    executor: Executor | None,
) -> dict[tuple[int | None, str | None], _Runs]:
    """Play each size on each model, and fill in the trials that were left out."""
    # A size that is a range shares too little luck with an exact one to lead or follow it.
    curve = [items for items in points if items or (size and size.quantity.is_exact)]
    follows = dict(zip(curve[1:], curve, strict=False))
    largest_first = list(points)[::-1]
    play = partial(_play_on_each_model, study, model_key, models)
    each = executor.map if executor else map
    rows = each(play, map(points.get, largest_first), [items in follows for items in largest_first])
    played = dict(zip(largest_first, rows, strict=True))

    runs: dict[tuple[int | None, str | None], _Runs] = {}
    for items in points:
        for model, sample in zip(models, played[items], strict=True):
            is_complete = len(sample.usd) == study.trials
            runs[items, model] = sample if is_complete else _filled_in(sample, runs[follows[items], model])
    return runs


def _play_on_each_model(
    study: Study, model_key: str, models: Sequence[str | None], workflow: Workflow, may_sample: bool
) -> list[_Runs]:
    """Play one size. That is one worker's job, since a script's executions serve every model."""
    study = Study(study.trials, study.seed)
    planned_agents = study.planned_agents(workflow, study.trials)
    on_each = [workflow.with_values({model_key: model} if model else {}) for model in models]
    return [_play(study, on_one, planned_agents, may_sample=may_sample) for on_one in on_each]


def _play(study: Study, workflow: Workflow, planned_agents: Floats, *, may_sample: bool) -> _Runs:
    """Return the first few trials, or all of them if they are cheap or nothing else can tell of them."""
    typical = launch(workflow, workflow.draws(study.seed), spend_limits=False)
    trials = study.trials
    if may_sample and not workflow.is_exact:
        affordable = _EVEN_TRIALS * int(_AGENTS_AT_A_POINT / _EVEN_TRIALS / (planned_agents.mean() + 1))
        trials = min(max(affordable, _LEAST_TRIALS), study.trials)

    jobs = whole_jobs(study, workflow, trials)
    if jobs.free_breaks.any() or not jobs.usd.all():
        trials = study.trials
        jobs = whole_jobs(study, workflow, trials)

    limited = None
    if workflow.settings.usage_limit and jobs.agents.min() <= MAX_AGENTS:
        limited_trials = min(max(trials, _LEAST_TRIALS_UNDER_A_USAGE_LIMIT), study.trials)
        limited = study.outcomes(workflow, np.arange(limited_trials))

    request_usd = typical.ledger.request_usd.sum(axis=0)
    is_last = typical.ledger.requests.end_s >= typical.ledger.seconds[0] - KILL_DELAY_S
    return _Runs(
        usd=jobs.usd,
        seconds=jobs.seconds,
        agents=jobs.agents,
        planned_agents=planned_agents,
        is_whole=~jobs.free_breaks,
        meets_item_cap=bool(np.isfinite(typical.times.item_cap_s[0])),
        last_share=float(request_usd[is_last].sum() / max(request_usd.sum(), NEAR_ZERO_USD)),
        limited=limited,
    )


def _filled_in(sample: _Runs, before: _Runs) -> _Runs:
    """Return all the trials of a size, given its first few and all those of the size before.

    It is a least-squares fit of logarithms. What the fit leaves over is dealt out in turn, to keep the range whole.
    """
    trials = len(before.usd)
    sampled = len(sample.usd)
    figures = (before.usd, before.seconds, before.agents, sample.planned_agents)
    logs = [np.log(np.maximum(figure, _NEAR_NOTHING * figure.mean() + NEAR_ZERO_USD)) for figure in figures]
    known = np.column_stack([np.ones(trials), *logs])

    def filled(values: Floats) -> Floats:
        log_values = np.log(values + NEAR_ZERO_USD)
        weights, *_ = np.linalg.lstsq(known[:sampled], log_values, rcond=None)
        fitted = known @ weights
        return np.asarray(np.exp(fitted + np.resize(log_values - fitted[:sampled], trials)))

    return replace(
        sample,
        usd=filled(sample.usd),
        seconds=filled(sample.seconds),
        agents=filled(sample.agents).round(),
        is_whole=np.ones(trials, np.bool_),
    )


def _answer(runs: _Runs, budget_usd: float | None) -> WhatIf:
    """Sum the trials under a budget."""
    counted = runs.is_whole if runs.is_whole.any() else ~runs.is_whole
    is_too_large = (runs.agents > MAX_AGENTS) | runs.meets_item_cap
    would_finish = runs.is_whole & ~is_too_large
    seconds = runs.seconds[counted]
    timed_share = would_finish[counted].mean()

    if limited := runs.limited:
        # A budget means `claude -p`, where agents fail at the usage limit and do not wait for its reset.
        is_refused = limited.refused if budget_usd is None else limited.usage_limit
        is_too_large = limited.outgrows
        would_finish = limited.finishes & ~is_refused
        seconds = np.where(is_refused, limited.free_seconds, limited.seconds)
        timed_share = would_finish.mean()

    finishes = would_finish
    if budget_usd is not None:
        finishes = would_finish & (runs.usd[: len(would_finish)] * (1 - runs.last_share) < budget_usd)
    return WhatIf(
        usd=Spread.of(runs.usd[counted]),
        seconds=Spread.of(seconds) if timed_share >= 0.5 else None,
        agents=Spread.of(runs.agents[counted]),
        finishes=tidy(finishes.mean()),
        too_large=tidy(is_too_large.mean()),
        over_budget=tidy((would_finish & ~finishes).mean()),
    )
