"""The commands about real runs: `inspect`, `watch` and `history`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import check_report_paths, deliver, print_json, print_lines, print_text, write_report
from wfsim.model.errors import InputError

if TYPE_CHECKING:
    from wfsim.learning.results import LiveForecast


def inspect(
    run: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN]", help="A run's record, folder or id, `last`, or the JSON output of claude -p."
        ),
    ] = None,
    took: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="How much of your usage window it took, such as 19%."),
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="With no RUN: how many runs to list.")] = 20,
    sets: options.SetPrices = None,
    trials: options.OneTrial = 1,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What did this real run cost? With no RUN, list recent runs."""
    from wfsim import api
    from wfsim.report.inspection import inspection_blocks, listing_blocks

    if run is not None:
        bill = api.inspect(run, values=options.values_from(sets), took=took)
        deliver(bill, inspection_blocks, as_json, html)
    elif took or sets or html:
        raise InputError("--took, --set and --html need a run. Add its id, or `last`.")
    elif limit < 1:
        raise InputError("must be at least 1.", at="--limit")
    else:
        deliver(api.runs(limit), listing_blocks, as_json)


def watch(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A run's folder or id. The newest live run if left out."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Look once, and do not wait for the end.")] = False,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    history: Annotated[
        bool,
        typer.Option(
            "--history/--no-history", help="Learn from earlier runs. On by default.", show_default=False
        ),
    ] = True,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="How often to simulate the rest. Fewer for a large run.")
    ] = None,
    seed: options.Seed = 0,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON: a line for each change, unless --once.")
    ] = False,
) -> None:
    """What has this run spent so far, and where will it end?"""
    from wfsim import api

    looks = api.watch(
        run,
        values=options.values_from(sets),
        args=options.args_from(args),
        sizes=options.sizes_from(sizes),
        history=history,
        trials=trials,
        seed=seed,
    )
    if once and as_json:  # which need not wait for the imports of the report
        print_json(next(looks).to_json())
    elif as_json:
        for live in _changes(looks):
            print_text(json.dumps(live.to_json(), allow_nan=False) + "\n")
    elif once:
        from wfsim.report.watch import watch_blocks

        deliver(next(looks), watch_blocks, as_json)
    else:
        _follow(looks)


def _follow(looks: Iterator[LiveForecast]) -> None:
    """Show each look, and leave the last one on the screen, even after Ctrl-C."""
    from rich.console import Console
    from rich.live import Live

    from wfsim.report.terminal import for_console, lines_of
    from wfsim.report.watch import watch_blocks

    console = Console(file=sys.stdout)
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        _log(looks)
        return
    with Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as display:
        for live in looks:
            display.update(for_console(lines_of(watch_blocks(live)), console), refresh=True)


def _log(looks: Iterator[LiveForecast]) -> None:
    """Print a line whenever the run has moved, each warning once, and the report at the end."""
    from wfsim.report.blocks import Alert
    from wfsim.report.terminal import Line, lines_of, unwrapped
    from wfsim.report.watch import log_line, watch_blocks

    warned = set()
    for place, live in enumerate(_changes(looks)):
        if live.status == "running":
            lines = [] if place else [unwrapped(f"Watching {live.name} ({live.run})")]
            lines.append(unwrapped(log_line(live)))
            for notice in live.warnings:
                if notice.code not in warned:
                    lines += lines_of([Alert(notice.message)])
                warned.add(notice.code)
        else:
            lines = [Line()] if place else []
            lines += lines_of(watch_blocks(live))
        print_lines(lines)


def _changes(looks: Iterator[LiveForecast]) -> Iterator[LiveForecast]:
    """Yield the looks in which more than the time has changed."""
    last_figures = None
    for live in looks:
        figures = (live.status, live.spent_usd, live.agents_done, live.agents_failed, live.agents_running)
        if figures != last_figures:
            yield live
        last_figures = figures


def history(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Claude Code folders and results of claude -p, in place of your own runs.",
        ),
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all", help="Every project, and not only this one.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A date such as 2027-01-31, or an age such as 7d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="The last day or month that counts, or an age.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="WHAT", help="Add up by workflow, day, week, model, session or project."),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the runs, or the totals of --by, as CSV.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Empty the store, for every project.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --forget: do not ask first.")] = False,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What have my runs cost together, and did the forecasts hold?"""
    # Not through `api`, which would import the whole simulator.
    from wfsim.report.history import history_blocks
    from wfsim.store import history as store

    if forget:
        if paths or html or csv or (since, until, by) != (None, None, None):
            message = "this forgets everything, so it takes no PATH and no flag of a report."
            raise InputError(f"{message} Nothing was forgotten.", at="--forget")
        _forget(asks=not yes and sys.stdin.isatty() and sys.stderr.isatty(), as_json=as_json)
        return
    progress = _show_progress if sys.stderr.isatty() else None
    check_report_paths(csv, html)
    result = store.history(
        paths=paths or (), all_projects=all_projects, since=since, until=until, by=by, progress=progress
    )
    if csv:
        from wfsim.report.spreadsheet import history_csv

        write_report(csv, history_csv(result))
    deliver(result, history_blocks, as_json, html)


def _forget(*, asks: bool, as_json: bool) -> None:
    """Empty the store, unless the user is asked and does not agree."""
    from wfsim.report.history import forgetting_question, forgotten_blocks
    from wfsim.store.forgetting import forget

    if asks:
        print(forgetting_question(forget(dry_run=True)), end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was forgotten.", file=sys.stderr)
            raise typer.Exit(1)
    deliver(forget(), forgotten_blocks, as_json)


def _show_progress(done: int, total: int) -> None:
    """Keep one line up to date while many runs are read, and clear it at the end."""
    line = f"Reading runs: {done:,} of {total:,}"
    if done == total:
        line = " " * len(line)
    print(line, end="\r", file=sys.stderr, flush=True)
