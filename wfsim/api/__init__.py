"""The front door. Each function mirrors a command, and each result has `to_json()`.

All of them raise `InputError` on bad input. The same arguments give the same answer, with any executor.
With no `trials`, a forecast runs as many as it takes to be steady.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wfsim.api.budgets import grid_in_dollars, usd_of_share
from wfsim.api.loading import PathOrName, Values, listed, load, load_alike, load_script, loads
from wfsim.model.errors import InputError
from wfsim.model.workflow import Workflow

if TYPE_CHECKING:
    from wfsim.api.checking import check
    from wfsim.api.inspecting import inspect, runs
    from wfsim.api.sizing import Sizes
    from wfsim.api.watching import progress, watch
    from wfsim.bill.price_list import PriceList
    from wfsim.forecast.check import Check
    from wfsim.forecast.compare import Comparison
    from wfsim.forecast.fit import Fit
    from wfsim.forecast.results import Estimate
    from wfsim.forecast.trace import Trace
    from wfsim.forecast.trials import Progress
    from wfsim.learning.results import LiveForecast
    from wfsim.relaunching.lessons import Course
    from wfsim.relaunching.results import Relaunch
    from wfsim.store.forgetting import forget
    from wfsim.store.history import history

__all__ = [
    "Check",
    "Comparison",
    "Course",
    "Estimate",
    "Fit",
    "InputError",
    "LiveForecast",
    "PriceList",
    "Relaunch",
    "Trace",
    "Workflow",
    "check",
    "compare",
    "estimate",
    "fit",
    "forget",
    "history",
    "inspect",
    "learn",
    "load",
    "load_script",
    "loads",
    "prices",
    "progress",
    "relaunch",
    "relaunch_run",
    "runs",
    "schema",
    "size_question",
    "trace",
    "watch",
]

_LATE_NAMES = {
    "wfsim.api.checking": ["check"],
    "wfsim.api.inspecting": ["inspect", "runs"],
    "wfsim.api.watching": ["progress", "watch"],
    "wfsim.bill.price_list": ["PriceList"],
    "wfsim.forecast.check": ["Check"],
    "wfsim.forecast.compare": ["Comparison"],
    "wfsim.forecast.fit": ["Fit"],
    "wfsim.forecast.results": ["Estimate"],
    "wfsim.forecast.trace": ["Trace"],
    "wfsim.learning.results": ["LiveForecast"],
    "wfsim.relaunching.lessons": ["Course"],
    "wfsim.relaunching.results": ["Relaunch"],
    "wfsim.store.forgetting": ["forget"],
    "wfsim.store.history": ["history"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use what only some commands need, as the functions below do too."""
        for module, names in _LATE_NAMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'wfsim.api' has no attribute {name!r}")


def size_question(script: Workflow | PathOrName, values: Values | None = None, *, args: Any = None) -> str:
    """How much work will its agents do? A question for any model, whose answer `load` takes as `sizes`.

    `values` and `args` are for a script that is named, and not yet loaded.
    """
    from wfsim.api.sizing import question_for

    if not isinstance(script, Workflow):
        script = load(script, values, args=args, history=False)
    return question_for(script)


def estimate(
    workflow: Workflow | PathOrName,
    *,
    trials: int | None = None,
    seed: int = 0,
    advice: bool = True,
    limits_usd: Sequence[float] = (),
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """What will it cost, how long will it take, and will it finish?

    With `limits_usd`, too few `trials` are raised until they show on which side of each the high cost lies.
    """
    from wfsim.forecast.estimate import estimate_in_full
    from wfsim.forecast.trials import Study

    study = Study.of(trials, seed, executor, progress)
    return estimate_in_full(study, _loaded(workflow), with_advice=advice, limits_usd=limits_usd)


def compare(
    workflows: Workflow | PathOrName | Iterable[Workflow | PathOrName],
    *more: Workflow | PathOrName,
    vary: Mapping[str, Sequence[Any]] | None = None,
    guidelines: bool = False,
    trials: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Which way is better? A row for each workflow and each combination in `vary`, or for each guideline."""
    from wfsim.forecast import compare as comparing
    from wfsim.forecast.guidelines import compare_guidelines
    from wfsim.forecast.trials import Study

    named = [*listed(workflows), *more]
    sources = [source for source in named if not isinstance(source, Workflow)]
    if len(sources) == len(named):
        given = load_alike(sources, lambda source, history: load(source, history=history))
    else:
        given = [_loaded(workflow) for workflow in named]
    study = Study.of(trials, seed, executor, progress)
    if not guidelines:
        return comparing.compare(study, given, grid_in_dollars(vary or {}, given))
    if vary or len(given) != 1:
        raise InputError(
            "this takes one workflow and no --vary. Fix other values with --set.", at="--guidelines"
        )
    return compare_guidelines(study, given[0])


def fit(
    workflow: Workflow | PathOrName,
    budget_usd: float | str,
    input: str | None = None,
    *,
    trials: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Does it stay within the budget 9 times in 10, which edits would make it, and how large can an input be?

    The budget is in dollars, or a share of the usage window such as `"40%"`.
    """
    from wfsim.forecast import fit as fitting
    from wfsim.forecast.trials import Study

    workflow = _loaded(workflow)
    if isinstance(budget_usd, str):
        budget_usd = usd_of_share(budget_usd, "--budget", workflow.settings)
    return fitting.fit(Study.of(trials, seed, executor, progress), workflow, budget_usd, input)


def trace(workflow: Workflow | PathOrName, *, seed: int = 0, trial: int = 0) -> Trace:
    """What happens when, in one trial? In trial 0, all that a whole run shares is at its median."""
    from wfsim.forecast import trace as tracing

    return tracing.trace(_loaded(workflow), seed, trial)


def relaunch(
    workflow: Workflow | PathOrName,
    *,
    fail: str | Iterable[str] = (),
    edit: str | Iterable[str] = (),
    stop_at_s: float | None = None,
    after_s: float = 0.0,
    seed: int = 0,
) -> Relaunch:
    """What comes back free after an incident, what runs again, and why?"""
    from wfsim.relaunching import relaunch as relaunching
    from wfsim.relaunching.results import Incident

    incident = Incident(fail=listed(fail), edit=listed(edit), stop_at_s=stop_at_s, after_s=after_s)
    return relaunching.relaunch(_loaded(workflow), incident, seed)


def relaunch_run(
    script: PathOrName,
    run: PathOrName,
    values: Values | None = None,
    *,
    args: Any = None,
    sizes: Sizes | None = None,
    after_s: float = 0.0,
    seed: int = 0,
) -> Relaunch:
    """What would a relaunch of this real run, with this script, replay and cost?

    The run gives the client, the args and the size of its agents, unless `values` or `args` do.
    """
    from wfsim.api.inspecting import account_settings
    from wfsim.learning.unfinished import learnt_for_relaunch
    from wfsim.records.read import read_run
    from wfsim.relaunching import relaunch as relaunching
    from wfsim.script.resume import resume
    from wfsim.script.script import Script

    values = dict(values or {})
    real = read_run(str(run), account_settings(values), texts=True)
    if real.client:
        values = {"client": real.client, **values}
    if args is None:
        args = real.args
    edited = load(script, values, args=args, sizes=sizes, history=False)
    if not isinstance(edited, Script):
        raise InputError(
            "this needs the script to relaunch. For a scenario, use --fail or --edit.", at="--run"
        )
    edited = learnt_for_relaunch(edited, real)
    resumed = resume(edited, real, after_s)
    result = relaunching.relaunch_run(
        resumed.script, real, resumed.journal, resumed.ids, resumed.edited, after_s, seed
    )
    return replace(result, warnings=(*resumed.notices, *result.warnings))


def learn(lesson: int | None = None) -> Course:
    """The lessons on the relaunch rules, or one of them, with the engine's answers."""
    from wfsim.relaunching.lessons import play_lessons

    return play_lessons(loads, lesson)


def prices(models: str | Iterable[str] = (), values: Values | None = None) -> PriceList:
    """The rates in use for these models, or for all, under settings such as `{"fast": True}`."""
    from wfsim.bill.price_list import price_list

    workflow = loads("steps: [agent: any]", values)
    adjusted_by = [own for own in workflow.assumptions if own.key == "prices"]
    return price_list(list(listed(models)), workflow.settings, adjusted_by)


def schema() -> dict[str, Any]:
    """The JSON Schema of a scenario, for editors."""
    from wfsim.scenario.language import ScenarioFile

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **ScenarioFile.model_json_schema(),
        "patternProperties": {"^(x-|\\.)": {}},  # the keys that only hold anchors
        "title": "wfsim scenario",
    }


def _loaded(workflow: Workflow | PathOrName) -> Workflow:
    if isinstance(workflow, Workflow):
        return workflow
    return load(workflow)
