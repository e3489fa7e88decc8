"""The arguments that commands share, and how their text is read."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.model.windows import is_share

if TYPE_CHECKING:
    from wfsim.model.settings import Settings
    from wfsim.model.workflow import Workflow
    from wfsim.script.answer import Answer


def _checked_args(text: str | None) -> str | None:
    """Refuse `--args` that start as JSON and are none, before the parser refuses any words that a shell split off."""
    if text and text.lstrip().removeprefix("'").startswith(("{", "[")):
        try:
            json.loads(text)
        except (ValueError, RecursionError) as error:
            message = (
                f"this is not valid JSON ({error}). A shell may have taken its quotes, as cmd and Windows "
                "PowerShell do. Save it in a file, and pass --args=@FILE."
            )
            raise InputError(message, at="--args") from None
    return text


_FILE = typer.Argument(metavar="FILE", help="A scenario, a script, or a bundled or saved one's name.")
File = Annotated[str, _FILE]
OptionalFile = Annotated[str | None, _FILE]
"""For a command that has its own words for a missing one."""
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, an input or an agent's key."),
]
SetPrices = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the prices, as in prices.multiplier=0.8."),
]
Args = Annotated[
    str | None,
    typer.Option("--args", metavar="JSON", help="A script's arguments, or @FILE.", callback=_checked_args),
]
Sizes = Annotated[
    str | None,
    typer.Option("--sizes", metavar="FILE", help="A model's answer to `wfsim size`; - for stdin."),
]
Pilot = Annotated[
    list[str] | None, typer.Option("--pilot", metavar="RUN", help="A real run to learn from, or `last`.")
]
History = Annotated[
    bool | None,
    typer.Option(
        "--history/--no-history",
        help="Learn from this project's earlier runs. By default a script does, and a scenario does not.",
        show_default=False,
    ),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="The same seed gives the same answer.")]
Trials = Annotated[
    int | None,
    typer.Option(
        "--trials", metavar="N", help="How many runs to simulate. Without it, until the answer is steady."
    ),
]
OneTrial = Annotated[int, typer.Option("--trials", hidden=True)]
"""Accepted where only one trial is run, so that one set of flags serves every command."""
AlwaysJson = Annotated[bool, typer.Option("--json", hidden=True)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show every stage, warning, saving and assumption.")
]
AsMarkdown = Annotated[
    bool, typer.Option("--markdown", help="Print Markdown, for a pull request or a job summary.")
]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a page to share.")]


def workflow_from(
    file: str,
    sets: list[str] | None,
    args: str | None,
    pilots: list[str] | None = None,
    history: bool | None = None,
    sizes: Answer | None = None,
) -> Workflow:
    """Load the workflow that FILE, `--set`, `--args`, `--pilot`, `--history` and `--sizes` describe."""
    from wfsim.api.loading import load

    return load(
        file, values_from(sets), args=args_from(args), sizes=sizes, pilots=pilots or (), history=history
    )


def flags_of(
    *, args: str | None, sizes: str | None, pilots: list[str] | None, history: bool | None, trials: int | None
) -> list[str]:
    """Return the words that give these options again."""
    given = [("--args", args), ("--sizes", sizes), ("--trials", trials)]
    given += [("--pilot", pilot) for pilot in pilots or ()]
    words = [word for flag, value in given if value is not None for word in (flag, str(value))]
    if history is not None:
        words.append("--history" if history else "--no-history")
    return words


def sizes_from(file: str | None) -> Answer | None:
    """Read `--sizes`: a file, or `-` for stdin."""
    if file is None:
        return None
    from wfsim.api.sources import read_source
    from wfsim.script.answer import Answer

    if file == "-":
        return Answer.decoded(sys.stdin.buffer.read(), "stdin")
    return Answer.decoded(read_source(home_expanded(file)), file)


def values_from(sets: list[str] | None) -> dict[str, Any]:
    """Return the values of the `--set` flags, in the order in which they apply."""
    values: dict[str, Any] = {}
    for text in sets or ():
        key, value = assignment("--set", text)
        values.pop(key, None)  # two keys can point to one place, so a key that is set again moves to the end
        values[key] = value_from("--set", key, value)
    return values


def assignment(flag: str, text: str) -> tuple[str, str]:
    """Split `KEY=VALUE`. Raises InputError if either is missing."""
    if text.startswith("'") and text.endswith("'"):  # cmd passes single quotes on
        text = text[1:-1]
    key, equals, value = (part.strip() for part in text.partition("="))
    if key and value:
        return key, value
    message = f"write KEY=VALUE, as in `{flag} files=40`."
    if key and equals:
        message += " A shell may have taken a `$` for a variable."
    raise InputError(message, at=f"{flag} {text}")


def value_from(flag: str, key: str, text: str) -> Any:
    """Return a value as text, unless it is a YAML list or mapping, or `null` to take the key away."""
    from wfsim.scenario.document import Document

    if text.startswith(("{", "[", '"', "'")) or text == "null":
        return Document(f"{flag} {key}", text.encode(errors="replace")).tree
    return text


def dollars_from(flag: str, text: str, settings: Settings) -> float:
    """Read an amount above zero: dollars, or a share of the usage window such as `40%`."""
    from wfsim.api.budgets import usd_of_limit

    usd = usd_of_limit(text or "0", flag, settings)
    if not usd:
        raise InputError(f"must be more than 0. A shell turns `$50` into `0`: write `{flag} 50`.", at=flag)
    return usd


def budget_from(flag: str, text: str, settings: Settings) -> float:
    """Read an amount as `dollars_from` does, and tell the user what a share comes to."""
    usd = dollars_from(flag, text, settings)
    if is_share(text):
        print(f"{text.strip()} of your usage window is about {units.usd(usd)}.", file=sys.stderr)
    return usd


def seconds_from(flag: str, text: str) -> float:
    """Read a duration such as `90s` or `1h30m`."""
    from wfsim.api.budgets import amount_in
    from wfsim.model.quantity import Unit

    return amount_in(text, Unit.SECONDS, flag)


def args_from(text: str | None) -> Any:
    """Read `--args`: JSON, `@FILE` with JSON in it, or plain text."""
    if text is None:
        return None
    if text.startswith("@"):
        return _json_in_file(text.removeprefix("@"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text  # as after a saved workflow's command


def _json_in_file(name: str) -> Any:
    try:
        return json.loads(home_expanded(name).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read `{name}` ({error.strerror}).", at="--args") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"`{name}` is not valid JSON ({error}).", at="--args") from None


def home_expanded(path: str | Path) -> Path:
    """Return a path with its `~` spelt out. An unknown `~user` stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
