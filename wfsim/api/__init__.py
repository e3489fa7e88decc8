"""The front door. Each function mirrors a command, and each result has `to_json()`.

All of them raise `InputError` on bad input. The same arguments give the same answer, with any executor.
With no `trials`, a forecast runs as many as it takes to be steady.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from wfsim.api.budgets import check_varied_shares, in_dollars, usd_of_share
from wfsim.api.loading import PathOrName, Values, load, load_script, loads
from wfsim.model.errors import InputError, Problem
from wfsim.model.workflow import Workflow

if TYPE_CHECKING:
    from datetime import date

    from wfsim.api.sizing import Sizes
    from wfsim.api.watching import LiveForecast, progress, watch
    from wfsim.bill.price_list import PriceList
    from wfsim.bill.print_mode import PrintInspection
    from wfsim.bill.run import Inspection, Listing
    from wfsim.forecast.check import Check
    from wfsim.forecast.compare import Comparison
    from wfsim.forecast.fit import Fit
    from wfsim.forecast.results import Estimate
    from wfsim.forecast.trace import Trace
    from wfsim.forecast.trials import Progress
    from wfsim.relaunching.lessons import Course
    from wfsim.relaunching.results import Relaunch
    from wfsim.store.forgetting import Forgotten
    from wfsim.store.history import History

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

_MODULE_OF_LATE_NAME = {
    "Check": "wfsim.forecast.check",
    "Comparison": "wfsim.forecast.compare",
    "Course": "wfsim.relaunching.lessons",
    "Estimate": "wfsim.forecast.results",
    "Fit": "wfsim.forecast.fit",
    "LiveForecast": "wfsim.api.watching",
    "PriceList": "wfsim.bill.price_list",
    "Relaunch": "wfsim.relaunching.results",
    "Trace": "wfsim.forecast.trace",
    "progress": "wfsim.api.watching",
    "watch": "wfsim.api.watching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use what only some commands need, as the functions below do too."""
        if name in _MODULE_OF_LATE_NAME:
            return getattr(import_module(_MODULE_OF_LATE_NAME[name]), name)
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


def check(
    paths: PathOrName | Iterable[PathOrName] = (),
    values: Values | None = None,
    *,
    args: Any = None,
    base: str | None = None,
    fail_over_usd: float | None = None,
    fail_rise: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Check:
    """What does each workflow of this repository cost, or each of those at `paths`, and does it pass?

    `base` is a git ref, and `fail_rise` a share of the typical cost there: 0.5 for 50%. Only the repository's own
    files count, so every machine gets the same answer. A workflow that cannot run fails, and raises nothing.
    """
    from wfsim.api.checking import TRIALS, Terms, check_repository

    if isinstance(paths, str | PathLike):
        paths = [paths]
    terms = Terms(
        dict(values or {}), args, fail_over_usd, fail_rise, TRIALS if trials is None else trials, seed
    )
    return check_repository(list(paths), base, terms, executor, progress)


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
    from wfsim.api.comparing import load_alike
    from wfsim.forecast import compare as comparing
    from wfsim.forecast.guidelines import compare_guidelines
    from wfsim.forecast.trials import Study

    if isinstance(workflows, Workflow | str | PathLike):
        workflows = [workflows]
    named = [*workflows, *more]
    sources = [source for source in named if not isinstance(source, Workflow)]
    if len(sources) == len(named):
        given = load_alike(sources, lambda source, history: load(source, history=history))
    else:
        given = [_loaded(workflow) for workflow in named]
    study = Study.of(trials, seed, executor, progress)
    if not guidelines:
        grid = dict(vary or {})
        for key, values in grid.items():
            if isinstance(values, str):
                grid[key] = values.split(",")
        check_varied_shares(grid)
        if given:
            for key, values in grid.items():
                grid[key] = [in_dollars(key, value, given[0].settings) for value in values]
        return comparing.compare(study, given, grid)
    if vary or len(given) != 1:
        raise InputError(
            Problem("this takes one workflow and no --vary. Fix other values with --set.", "--guidelines")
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

    incident = Incident(fail=_names(fail), edit=_names(edit), stop_at_s=stop_at_s, after_s=after_s)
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
            Problem("this needs the script to relaunch. For a scenario, use --fail or --edit.", "--run")
        )
    edited = learnt_for_relaunch(edited, real)
    resumed = resume(edited, real, after_s)
    result = relaunching.relaunch_run(
        resumed.script, real, resumed.journal, resumed.ids, resumed.edited, after_s, seed
    )
    return replace(result, warnings=(*resumed.notices, *result.warnings))


def inspect(
    run: PathOrName, *, values: Values | None = None, took: str | float | None = None
) -> Inspection | PrintInspection:
    """What did this real run cost? Name its record, folder or id, `last`, or the output of `claude -p`.

    `values` change its pricing, as `--set` does. `took` is its share of a usage window: `"19%"` or `0.19`.
    """
    import wfsim.api.inspecting  # no forecast should wait for the readers of real runs

    return wfsim.api.inspecting.inspect(run, values=values, took=took)


def runs(limit: int = 20) -> Listing:
    """The newest real runs under CLAUDE_CONFIG_DIR, or else ~/.claude."""
    import wfsim.api.inspecting

    return wfsim.api.inspecting.runs(limit)


def history(
    project: PathOrName | None = None,
    *,
    paths: PathOrName | Iterable[PathOrName] = (),
    all_projects: bool = False,
    since: str | date | None = None,
    until: str | date | None = None,
    by: str | None = None,
    progress: Progress | None = None,
) -> History:
    """What have my runs cost together? `project` is a directory, by default the current one.

    The store is brought up to date from Claude Code's folder first. With `paths`, the runs are those in these
    Claude Code folders and results of `claude -p`, and the store is left alone.
    """
    import wfsim.store.history

    if isinstance(paths, str | PathLike):
        paths = [paths]
    return wfsim.store.history.history(
        project,
        paths=[fspath(path) for path in paths],
        all_projects=all_projects,
        since=since,
        until=until,
        by=by,
        progress=progress,
    )


def forget(*, dry_run: bool = False) -> Forgotten:
    """Empty the store, for every project. The runs that Claude Code still has do not come back.

    With `dry_run`, it only counts what would go.
    """
    import wfsim.store.forgetting

    return wfsim.store.forgetting.forget(dry_run=dry_run)


def learn(lesson: int | None = None) -> Course:
    """The lessons on the relaunch rules, or one of them, with the engine's answers."""
    from wfsim.relaunching.lessons import play_lessons

    return play_lessons(loads, lesson)


def prices(models: str | Iterable[str] = (), values: Values | None = None) -> PriceList:
    """The rates in use for these models, or for all, under settings such as `{"fast": True}`."""
    from wfsim.bill.price_list import price_list

    workflow = loads("steps: [agent: any]", values)
    adjusted_by = [own for own in workflow.assumptions if own.key == "prices"]
    return price_list(list(_names(models)), workflow.settings, adjusted_by)


def schema() -> dict[str, Any]:
    """The JSON Schema of a scenario, for editors."""
    from wfsim.scenario.language import ScenarioFile

    generated = ScenarioFile.model_json_schema()
    anchors: dict[str, Any] = {"patternProperties": {"^(x-|\\.)": {}}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **generated,
        **anchors,
        "title": "wfsim scenario",
    }


def _loaded(workflow: Workflow | PathOrName) -> Workflow:
    if isinstance(workflow, Workflow):
        return workflow
    return load(workflow)


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return one name or several as a tuple."""
    if isinstance(names, str):
        return (names,)
    return tuple(names)
