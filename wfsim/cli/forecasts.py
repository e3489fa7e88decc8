"""The commands about a workflow that has not run.

`estimate`, `check`, `compare`, `fit` and `trace` simulate it, `size` serves them, and `init`, `schema` and `prices`
help to write one.
"""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wfsim.cli import options, output
from wfsim.model.errors import InputError, unknown
from wfsim.model.windows import is_share
from wfsim.scenario.bundled import STARTER, bundled
from wfsim.shell import quoted

if TYPE_CHECKING:
    from wfsim.model.workflow import Workflow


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
    from wfsim.forecast.gate import judge
    from wfsim.report.estimate import estimate_blocks
    from wfsim.report.markdown import Markdown

    output.check_one_format(as_json=as_json, as_markdown=as_markdown)
    output.check_report_paths(html)
    workflow = options.workflow_from(file, sets, args, pilot, history, options.sizes_from(sizes))
    limits_usd = []
    if fail_over is not None:
        limits_usd.append(options.budget_from("--fail-over", fail_over, workflow.settings))
    with workers(trials, seed) as how:
        result = api.estimate(workflow, limits_usd=limits_usd, **how)
        controls = []
        if html:  # no other report should wait for the what-ifs
            from wfsim.forecast.what_ifs import what_ifs
            from wfsim.report.what_ifs import what_if_blocks

            flags = options.flags_of(args=args, sizes=sizes, pilots=pilot, history=history, trials=trials)
            controls = what_if_blocks(result, what_ifs(result, how["executor"]), flags)
    markdown = Markdown([workflow]) if as_markdown else None
    lay_out = partial(estimate_blocks, controls=controls)
    output.deliver(result, lay_out, as_json, html, verbose=verbose, markdown=markdown)
    for limit_usd in limits_usd:
        judgement = judge(result, limit_usd)
        if not judgement.passes:
            from wfsim.report.gate import fail_over_reasons

            output.print_error("\n".join(fail_over_reasons(judgement)))
            raise typer.Exit(1)


def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="Files or folders; the whole repository by default."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Show each change in cost since this git ref.")
    ] = None,
    fail_over: Annotated[
        str | None,
        typer.Option(metavar="USD", help="Exit with 1 unless each job's high cost is within these dollars."),
    ] = None,
    fail_rise: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="Exit with 1 if a typical cost has risen by more, such as 50%."),
    ] = None,
    sets: options.Set = None,
    args: options.Args = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="How many runs of each to simulate; 512 by default.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    as_markdown: options.AsMarkdown = False,
) -> None:
    """What does each workflow of this repository cost, and what has changed?

    Only the repository's own files count, so every machine gets the same answer. A workflow that cannot run fails.
    """
    from wfsim import api
    from wfsim.cli.workers import workers
    from wfsim.report.check import check_blocks, failure_lines
    from wfsim.report.markdown import Markdown

    output.check_one_format(as_json=as_json, as_markdown=as_markdown)
    with workers(trials, seed) as how:
        result = api.check(
            paths or (),
            options.values_from(sets),
            args=options.args_from(args),
            base=base,
            fail_over_usd=None if fail_over is None else _dollars(fail_over),
            fail_rise=None if fail_rise is None else _share(fail_rise),
            **how,
        )
    names = [name or "" for one in result.workflows for name in (one.name, one.path, one.base_path)]
    output.deliver(result, check_blocks, as_json, markdown=Markdown(labels=names) if as_markdown else None)
    if result.passes:
        return
    if as_json or as_markdown:  # these go to a file, and the job's log should say why it failed
        output.print_error("\n".join(failure_lines(result)))
    raise typer.Exit(1)


def _dollars(text: str) -> float:
    from wfsim.model.settings import Settings

    if is_share(text):
        message = "give dollars, since each user has a usage window of their own."
        raise InputError(f"{message} For a rise, use --fail-rise.", at="--fail-over")
    return options.dollars_from("--fail-over", text, Settings())


def _share(text: str) -> float:
    """Read `50%` as 0.5. A bare number could be either, and is refused."""
    written = re.fullmatch(r"\+?(\d+(?:\.\d+)?) ?%", text.strip())
    if written is None:
        raise InputError(f"`{text}` is not a percentage. Write it as in `--fail-rise 50%`.", at="--fail-rise")
    return float(written[1]) / 100


def size(
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="A script, or a saved workflow's name.")],
    sets: options.Set = None,
    args: options.Args = None,
) -> None:
    """Print a question by which any model can size a script.

    Run `wfsim size job.js | claude -p > sizes.json`, then `wfsim estimate job.js --sizes sizes.json`.
    """
    from wfsim import api

    output.print_text(api.size_question(script, options.values_from(sets), args=options.args_from(args)))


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
    from wfsim.api.loading import load_alike
    from wfsim.cli.workers import workers
    from wfsim.report.comparison import comparison_blocks
    from wfsim.report.markdown import Markdown

    output.check_one_format(as_json=as_json, as_markdown=as_markdown)
    output.check_report_paths(csv, html)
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

        output.write_report(csv, csv_text(comparison))
    markdown = Markdown(workflows, [row.label for row in comparison.rows]) if as_markdown else None
    output.deliver(comparison, comparison_blocks, as_json, html, markdown=markdown)


def _grid(flags: list[str]) -> dict[str, list[Any]]:
    """Return the values that the `--vary` flags give each key."""
    from wfsim.model.fields import spelled

    grid: dict[str, list[Any]] = {}
    for flag in flags:
        key, text = options.assignment("--vary", flag)
        if re.search(r"\d,0\d\d\b", text):
            message = "a comma separates values here. Write thousands as 1000 or 1k."
            raise InputError(message, at=f"--vary {flag}")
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
    output.deliver(result, fit_blocks, as_json, html, verbose=verbose)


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
    output.deliver(api.trace(workflow, seed=seed, trial=trial), trace_blocks, as_json, html)


def init(
    shape: Annotated[
        str | None, typer.Argument(metavar="[SHAPE]", help=f"One of {', '.join(bundled())}.")
    ] = None,
    run: Annotated[
        str | None, typer.Option("--from", metavar="RUN", help="Describe a real run instead.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - for stdout.")
    ] = None,
) -> None:
    """Write a commented scenario to start from. Never overwrites."""
    if shape and shape.lower().endswith((".yaml", ".yml")) and not file:
        file = Path(shape)  # `wfsim init review.yaml` names the file, and perhaps a shape too
        shape = None
        if run is None and file.stem in bundled():
            shape = file.stem
    if run is not None and shape:
        raise InputError("give a shape or --from, not both.")
    if run is not None:
        name, text = _from_run(run)
    else:
        name = (shape or STARTER).lower()
        if name not in bundled():
            raise InputError(str(unknown("shape", name, bundled())))
        text = bundled()[name].read_text(encoding="utf-8")
    if file == Path("-"):
        output.print_text(text)
        return
    path = options.home_expanded(file or f"{name}.yaml")
    _write_new_file(path, text)
    output.print_text(f"Wrote {path}. Edit it, then run: wfsim estimate {quoted(str(path))}\n")


def _write_new_file(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        message = "this file exists, and init never overwrites. Name another with -o FILE."
        raise InputError(message, at=str(path)) from None
    except OSError as error:
        raise output.unwritable(path, error) from None


def _from_run(reference: str) -> tuple[str, str]:
    """Return a file name, and the text of a scenario that describes a real run."""
    from wfsim.model.settings import Settings
    from wfsim.records.read import read_run
    from wfsim.starter.write import scenario_from

    run = read_run(reference, Settings())  # at list prices, since the scenario is for any machine
    name = "".join(letter if letter.isalnum() else "-" for letter in run.name[:60]).strip("-")
    return name or "workflow", scenario_from(run)


def schema(as_json: options.AlwaysJson = True) -> None:
    """Print a scenario's JSON Schema, for completion in an editor."""
    from wfsim import api

    output.print_json(api.schema())


def prices(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="Aliases or ids; all by default.")
    ] = None,
    sets: options.SetPrices = None,
    as_json: options.Json = False,
) -> None:
    """Show the rates in use, and their date."""
    from wfsim import api
    from wfsim.report.prices import price_blocks

    output.deliver(api.prices(models or (), options.values_from(sets)), price_blocks, as_json)
