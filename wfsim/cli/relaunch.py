"""`wfsim relaunch`."""

from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver
from wfsim.model.errors import InputError, Problem


def command(
    file: options.File,
    fail: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An agent that fails; a name means all its agents.")
    ] = None,
    edit: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An agent whose prompt is then changed.")
    ] = None,
    stop_at: Annotated[
        list[str] | None, typer.Option(metavar="TIME", help="When the first launch is stopped.")
    ] = None,
    after: Annotated[str, typer.Option(metavar="TIME", help="The gap before the relaunch.")] = "0",
    run: Annotated[
        str | None, typer.Option(metavar="RUN", help="A real run that FILE, a script, would relaunch.")
    ] = None,
    sets: options.Set = None,
    args: options.Args = None,
    history: options.History = None,
    trials: options.OneTrial = 1,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What comes back free, what runs again, and why?"""
    from wfsim import api
    from wfsim.report.relaunch import relaunch_blocks

    stop_at_s = min((options.seconds_from("--stop-at", time) for time in stop_at or ()), default=None)
    after_s = options.seconds_from("--after", after)
    if run is None:
        workflow = options.workflow_from(file, sets, args, history=history)
        relaunch = api.relaunch(
            workflow, fail=fail or (), edit=edit or (), stop_at_s=stop_at_s, after_s=after_s, seed=seed
        )
    elif fail or edit or stop_at:
        raise InputError(
            Problem("a real run brings its own incidents. Drop --fail, --edit and --stop-at.", "--run")
        )
    else:
        values = options.values_from(sets)
        relaunch = api.relaunch_run(
            file, run, values, args=options.args_from(args), after_s=after_s, seed=seed
        )
    deliver(relaunch, relaunch_blocks, as_json, html)
