"""`wfsim watch`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.collector import seldom_collecting
from wfsim.cli.output import deliver, guarded_stdout, print_json, print_lines

if TYPE_CHECKING:
    from wfsim.learning.results import LiveForecast


def command(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A run's folder or id. The newest live run if left out."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Look once, and do not wait for the end.")] = False,
    sets: options.Set = None,
    args: options.Args = None,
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
    collector = seldom_collecting() if once else nullcontext()
    try:
        with collector:
            from wfsim.api.watching import watch

            looks = watch(
                run,
                values=options.values_from(sets),
                args=options.args_from(args),
                history=history,
                trials=trials,
                seed=seed,
            )
            if once:
                _print_one(next(looks), as_json)
            elif as_json:
                _print_json_lines(looks)
            else:
                _follow(looks)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


def _print_one(live: LiveForecast, as_json: bool) -> None:
    """Print one look. JSON does not wait for the imports of the report."""
    if as_json:
        print_json(live.to_json())
        return
    from wfsim.report.watch import watch_blocks

    deliver(live, watch_blocks, as_json=False)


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


def _print_json_lines(looks: Iterator[LiveForecast]) -> None:
    """Print a line of JSON whenever the run has moved."""
    for live in _changes(looks):
        with guarded_stdout():
            print(json.dumps(live.to_json(), allow_nan=False))


def _changes(looks: Iterator[LiveForecast]) -> Iterator[LiveForecast]:
    """Yield the looks in which more than the time has changed."""
    last_figures = None
    for live in looks:
        figures = (live.status, live.spent_usd, live.agents_done, live.agents_failed, live.agents_running)
        if figures != last_figures:
            yield live
        last_figures = figures
