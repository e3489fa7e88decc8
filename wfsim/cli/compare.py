"""`wfsim compare`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wfsim.cli import options
from wfsim.cli.output import check_one_format, deliver
from wfsim.cli.report_files import check_report_paths, write_report
from wfsim.cli.workers import workers
from wfsim.model.errors import InputError, Problem

if TYPE_CHECKING:
    from wfsim.model.workflow import Workflow


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Scenarios or scripts.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A row for each value. Repeat it for a grid."),
    ] = None,
    guidelines: Annotated[bool, typer.Option("--guidelines", help="Compare the size guidelines.")] = False,
    sets: options.Set = None,
    args: options.Args = None,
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
    from wfsim.report.comparison import comparison_blocks
    from wfsim.report.markdown import Markdown

    check_one_format(as_json=as_json, as_markdown=as_markdown)
    check_report_paths(csv, html)
    grid = _grid(vary or [])

    def load(file: str, with_history: bool | None) -> "Workflow":
        try:
            return options.workflow_from(file, sets, args, pilot, with_history)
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
