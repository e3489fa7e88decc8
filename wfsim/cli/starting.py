"""The commands that help to write a scenario: `init`, `schema` and `prices`."""

from pathlib import Path
from typing import Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver, print_json, print_text, unwritable
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.scenario.bundled import STARTER, bundled
from wfsim.shell import quoted


def init(
    shape: Annotated[
        str | None, typer.Argument(metavar="[SHAPE]", help=f"One of {', '.join(bundled())}.")
    ] = None,
    run: Annotated[
        str | None, typer.Option("--from", metavar="RUN", help="Describe a real run instead.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - for stdout.")
    ] = None,
) -> None:
    """Write a commented scenario to start from. Never overwrites."""
    if shape and shape.lower().endswith((".yaml", ".yml")) and not output:
        output = Path(shape)  # `wfsim init review.yaml` names the file, and perhaps a shape too
        shape = None
        if run is None and output.stem in bundled():
            shape = output.stem
    if run is not None and shape:
        raise InputError("give a shape or --from, not both.")
    if run is not None:
        name, text = _from_run(run)
    else:
        name, text = _starter((shape or STARTER).lower())
    if output == Path("-"):
        print_text(text)
        return
    path = options.home_expanded(output or f"{name}.yaml")
    _write_new_file(path, text)
    print_text(f"Wrote {path}. Edit it, then run: wfsim estimate {quoted(str(path))}\n")


def _write_new_file(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(
            Problem("this file exists, and init never overwrites. Name another with -o FILE.", str(path))
        ) from None
    except OSError as error:
        raise unwritable(path, error) from None


def _starter(shape: str) -> tuple[str, str]:
    """Return a bundled scenario's name and text."""
    if shape not in bundled():
        raise InputError(str(unknown("shape", shape, bundled())))
    return shape, bundled()[shape].read_text(encoding="utf-8")


def _from_run(reference: str) -> tuple[str, str]:
    """Return a file name, and the text of a scenario that describes a real run."""
    from wfsim.model.settings import Settings
    from wfsim.records.read import read_run
    from wfsim.starter.write import scenario_from

    run = read_run(reference, Settings())  # at list prices, since the scenario is for any machine
    name = "".join(letter if letter.isalnum() else "-" for letter in run.name[:60]).strip("-")
    return name or "workflow", scenario_from(run)


def schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print a scenario's JSON Schema, for completion in an editor."""
    from wfsim import api

    print_json(api.schema())


def prices(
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
