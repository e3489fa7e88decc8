"""`wfsim fit`."""

from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver
from wfsim.cli.workers import workers


def command(
    file: options.File,
    budget: Annotated[
        str,
        typer.Option(metavar="USD", help="Dollars without the `$`, or a share of your usage window: 40%."),
    ],
    name: Annotated[
        str | None, typer.Option("--input", metavar="NAME", help="What to size; the main input by default.")
    ] = None,
    sets: options.Set = None,
    args: options.Args = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    trials: options.Trials = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """How many items stay within a budget, 9 times in 10?"""
    from wfsim import api
    from wfsim.report.fit import fit_blocks

    workflow = options.workflow_from(file, sets, args, pilot, history)
    budget_usd = options.budget_from("--budget", budget, workflow.settings)
    with workers(trials, seed) as how:
        fit = api.fit(workflow, budget_usd, name, **how)
    deliver(fit, fit_blocks, as_json, html, verbose=verbose)
