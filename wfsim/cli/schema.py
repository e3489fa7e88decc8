"""`wfsim schema`."""

from typing import Annotated

import typer

from wfsim.cli.output import print_json


def command(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print a scenario's JSON Schema, for completion in an editor."""
    from wfsim import api

    print_json(api.schema())
