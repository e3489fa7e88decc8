"""The command for CI: `check`."""

from __future__ import annotations

import re
import sys
from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import check_one_format, deliver
from wfsim.model.errors import InputError, Problem
from wfsim.model.windows import is_share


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
    from wfsim.report.text import harmless

    check_one_format(as_json=as_json, as_markdown=as_markdown)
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
    deliver(result, check_blocks, as_json, markdown=Markdown(labels=names) if as_markdown else None)
    if result.passes:
        return
    if as_json or as_markdown:  # these go to a file, and the job's log should say why it failed
        print(harmless("\n".join(failure_lines(result))), file=sys.stderr)
    raise typer.Exit(1)


def _dollars(text: str) -> float:
    from wfsim.model.settings import Settings

    if is_share(text):
        message = (
            "give dollars, since each user has a usage window of their own. For a rise, use --fail-rise."
        )
        raise InputError(Problem(message, "--fail-over"))
    return options.dollars_from("--fail-over", text, Settings())


def _share(text: str) -> float:
    """Read `50%` as 0.5. A bare number could be either, and is refused."""
    written = re.fullmatch(r"\+?(\d+(?:\.\d+)?) ?%", text.strip())
    if written is None:
        raise InputError(
            Problem(f"`{text}` is not a percentage. Write it as in `--fail-rise 50%`.", "--fail-rise")
        )
    return float(written[1]) / 100
