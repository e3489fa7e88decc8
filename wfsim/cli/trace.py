"""`wfsim trace`."""

from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver


def command(
    file: options.File,
    sets: options.Set = None,
    args: options.Args = None,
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

    workflow = options.workflow_from(file, sets, args, pilot, history)
    deliver(api.trace(workflow, seed=seed, trial=trial), trace_blocks, as_json, html)
