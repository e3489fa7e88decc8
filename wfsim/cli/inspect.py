"""`wfsim inspect`."""

from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver
from wfsim.model.errors import InputError, Problem


def command(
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
    from wfsim.api.inspecting import inspect, runs
    from wfsim.report.inspection import inspection_blocks, listing_blocks

    if run is not None:
        bill = inspect(run, values=options.values_from(sets), took=took)
        deliver(bill, inspection_blocks, as_json, html)
    elif took or sets or html:
        raise InputError("--took, --set and --html need a run. Add its id, or `last`.")
    elif limit < 1:
        raise InputError(Problem("must be at least 1.", "--limit"))
    else:
        deliver(runs(limit), listing_blocks, as_json)
