"""`wfsim prices`."""

from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver


def command(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="Aliases or ids; all by default.")
    ] = None,
    sets: options.SetPrices = None,
    as_json: options.Json = False,
) -> None:
    """Show the rates in use, and their date."""
    from wfsim import api
    from wfsim.report.prices import price_blocks

    deliver(api.prices(models or (), options.values_from(sets)), price_blocks, as_json)
