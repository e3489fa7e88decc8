"""`wfsim history`."""

import sys
from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver
from wfsim.model.errors import InputError, Problem


def command(
    all_projects: Annotated[
        bool, typer.Option("--all", help="Every project, and not only this one.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A date such as 2027-01-31, or an age such as 7d.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="WHAT", help="Add up by workflow, day, session or project.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Empty the store, for every project.")] = False,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What have my runs cost together, and did the forecasts hold?"""
    # Not through `api`, which would import the whole simulator.
    from wfsim.report.history import forgotten_blocks, history_blocks
    from wfsim.store import history as store

    if forget:
        if since is not None or by is not None or html:
            message = (
                "this forgets everything, so it takes no --since, --by or --html. Nothing was forgotten."
            )
            raise InputError(Problem(message, "--forget"))
        deliver(store.forget(), forgotten_blocks, as_json)
        return
    progress = _show_progress if sys.stderr.isatty() else None
    history = store.history(all_projects=all_projects, since=since, by=by, progress=progress)
    deliver(history, history_blocks, as_json, html)


def _show_progress(done: int, total: int) -> None:
    """Keep one line up to date while many runs are read, and clear it at the end."""
    line = f"Reading runs: {done:,} of {total:,}"
    if done == total:
        line = " " * len(line)
    print(line, end="\r", file=sys.stderr, flush=True)
