"""The commands that simulate a workflow: `estimate`, `compare`, `fit` and `trace`; and `size`, which serves them."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wfsim.cli import options
from wfsim.cli.output import check_one_format, check_report_paths, deliver, print_text, write_report
from wfsim.model.errors import InputError, Problem

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from wfsim.forecast.results import Estimate
    from wfsim.model.workflow import Workflow
    from wfsim.report.blocks import Block


def estimate(
    file: options.OptionalFile = None,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="USD",
            help="Exit with 1 unless the whole job's high cost is within these dollars, or a share of your "
            "usage window such as 40%.",
        ),
    ] = None,
    trials: options.Trials = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    as_markdown: options.AsMarkdown = False,
    html: options.Html = None,
) -> None:
    """What will it cost, how long will it take, will it finish?"""
    if file is None:
        raise InputError(
            "Name a FILE, as in `wfsim estimate audit`. `wfsim check` prices all of a repository's."
        )

    from wfsim import api
    from wfsim.cli.workers import workers
    from wfsim.report.estimate import estimate_blocks
    from wfsim.report.markdown import Markdown

    check_one_format(as_json=as_json, as_markdown=as_markdown)
    check_report_paths(html)
    workflow = options.workflow_from(file, sets, args, pilot, history, options.sizes_from(sizes))
    limits_usd = []
    if fail_over is not None:
        limits_usd.append(options.budget_from("--fail-over", fail_over, workflow.settings))
    with workers(trials, seed) as how:
        result = api.estimate(workflow, limits_usd=limits_usd, **how)
        controls = []
        if html:
            flags = options.flags_of(args=args, sizes=sizes, pilots=pilot, history=history, trials=trials)
            controls = _controls(result, flags, how["executor"])
    markdown = Markdown([workflow]) if as_markdown else None
    lay_out = partial(estimate_blocks, controls=controls)
    deliver(result, lay_out, as_json, html, verbose=verbose, markdown=markdown)
    for limit_usd in limits_usd:
        _fail_unless_it_passes(result, limit_usd)


def _controls(estimate: Estimate, flags: list[str], executor: Executor | None) -> list[Block]:
    """Return the what-ifs of a page. No other report should wait for them."""
    from wfsim.forecast.what_ifs import what_ifs
    from wfsim.report.what_ifs import what_if_blocks

    return what_if_blocks(estimate, what_ifs(estimate, executor), flags)


def _fail_unless_it_passes(estimate: Estimate, limit_usd: float) -> None:
    """Say why and exit with 1, unless the job passes the gate."""
    from wfsim.forecast.gate import judge
    from wfsim.report import gate
    from wfsim.report.text import harmless

    judgement = judge(estimate, limit_usd)
    if judgement.passes:
        return
    print(harmless("\n".join(gate.fail_over_reasons(judgement))), file=sys.stderr)
    raise typer.Exit(1)


def size(
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="A script, or a saved workflow's name.")],
    sets: options.Set = None,
    args: options.Args = None,
) -> None:
    """Print a question by which any model can size a script.

    Run `wfsim size job.js | claude -p > sizes.json`, then `wfsim estimate job.js --sizes sizes.json`.
    """
    from wfsim import api

    print_text(api.size_question(script, options.values_from(sets), args=options.args_from(args)))


def compare(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Scenarios or scripts.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A row for each value. Repeat it for a grid."),
    ] = None,
    guidelines: Annotated[bool, typer.Option("--guidelines", help="Compare the size guidelines.")] = False,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    trials: options.Trials = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    as_markdown: options.AsMarkdown = False,
    html: options.Html = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the rows for a spreadsheet.")
    ] = None,
) -> None:
    """Which way is better?"""
    from wfsim import api
    from wfsim.api.comparing import load_alike
    from wfsim.cli.workers import workers
    from wfsim.report.comparison import comparison_blocks
    from wfsim.report.markdown import Markdown

    check_one_format(as_json=as_json, as_markdown=as_markdown)
    check_report_paths(csv, html)
    grid = _grid(vary or [])
    answer = options.sizes_from(sizes)

    def load(file: str, with_history: bool | None) -> Workflow:
        try:
            return options.workflow_from(file, sets, args, pilot, with_history, answer)
        except InputError as error:
            if len(files) == 1 or error.problems[0].file == file:
                raise
            which = f"This is about {file}. A flag applies to every file."
            raise InputError(*error.problems, which) from None

    workflows = load_alike(files, load) if history is None else [load(file, history) for file in files]
    with workers(trials, seed) as how:
        comparison = api.compare(workflows, vary=grid, guidelines=guidelines, **how)
    if csv:
        from wfsim.report.spreadsheet import csv_text

        write_report(csv, csv_text(comparison))
    markdown = Markdown(workflows, [row.label for row in comparison.rows]) if as_markdown else None
    deliver(comparison, comparison_blocks, as_json, html, markdown=markdown)


def _grid(flags: list[str]) -> dict[str, list[Any]]:
    """Return the values that the `--vary` flags give each key."""
    from wfsim.model.fields import spelled

    grid: dict[str, list[Any]] = {}
    for flag in flags:
        key, text = options.assignment("--vary", flag)
        if re.search(r"\d,0\d\d\b", text):
            message = "a comma separates values here. Write thousands as 1000 or 1k."
            raise InputError(Problem(message, f"--vary {flag}"))
        grid.setdefault(spelled(key, grid) or key, []).extend(_values(key, text))
    return grid


def _values(key: str, text: str) -> list[Any]:
    """Return the values in one flag's `A,B,C`."""
    if text.startswith("{"):  # mappings hold commas of their own, so YAML must split them
        text = f"[{text}]"
    if text.startswith("["):
        return list(options.value_from("--vary", key, text))
    # A comma between braces, as in `glob:*.{js,ts}`, separates nothing.
    parts = [part.strip() for part in re.split(r",(?![^{}]*\})", text)]
    return [options.value_from("--vary", key, part) for part in parts if part]


def fit(
    file: options.File,
    budget: Annotated[
        str,
        typer.Option(metavar="USD", help="Dollars without the `$`, or a share of your usage window: 40%."),
    ],
    name: Annotated[
        str | None,
        typer.Option("--input", metavar="NAME", help="Find the largest value of this input or constant."),
    ] = None,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    trials: options.Trials = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Does it fit a budget, 9 times in 10? If not, which edits would make it?"""
    from wfsim import api
    from wfsim.cli.workers import workers
    from wfsim.report.fit import fit_blocks

    workflow = options.workflow_from(file, sets, args, pilot, history, options.sizes_from(sizes))
    budget_usd = options.budget_from("--budget", budget, workflow.settings)
    with workers(trials, seed) as how:
        result = api.fit(workflow, budget_usd, name, **how)
    deliver(result, fit_blocks, as_json, html, verbose=verbose)


def trace(
    file: options.File,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    trial: Annotated[
        int, typer.Option(metavar="N", help="Which of an estimate's trials; 0 is the median one.")
    ] = 0,
    trials: options.OneTrial = 1,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What happens when, in one trial?"""
    from wfsim import api
    from wfsim.report.trace import trace_blocks

    workflow = options.workflow_from(file, sets, args, pilot, history, options.sizes_from(sizes))
    deliver(api.trace(workflow, seed=seed, trial=trial), trace_blocks, as_json, html)
