"""The command line: a module for each subject. A command imports what is heavy only once it runs."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wfsim import __version__
from wfsim.cli.output import guarded_stdout, print_error, print_text
from wfsim.model.errors import InputError

COMMANDS = {
    "estimate": "forecasts",
    "check": "forecasts",
    "size": "forecasts",
    "compare": "forecasts",
    "fit": "forecasts",
    "trace": "forecasts",
    "relaunch": "relaunches",
    "learn": "relaunches",
    "inspect": "runs",
    "watch": "runs",
    "history": "runs",
    "hook": "hook",
    "init": "forecasts",
    "schema": "forecasts",
    "prices": "forecasts",
}
"""The module in which each command is the function of its name."""
_UNLISTED = {"plugin": "hook"}


def main(argv: list[str] | None = None) -> None:
    """Run a command. Exits with 0 if it answered, 1 for a failed check, and 2 on bad input."""
    if argv is None:
        argv = sys.argv[1:]
    _prepare_process()
    if argv[:1] == ["hook"] and "--help" not in argv:  # it must never exit with 2, as a parser would
        import_module("wfsim.cli.hook").main(argv[1:])
        return
    argv = argv or ["--help"]
    is_help = "--help" in argv or "-h" in argv  # which the parser prints itself
    try:
        with guarded_stdout() if is_help else nullcontext():
            _app(argv)(argv, prog_name="wfsim")
    except InputError as error:
        print_error(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _prepare_process() -> None:
    # No matrix here is large enough to repay the threads, and they make a fork unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(150_000)  # more objects than the imports make, so that those are never scanned
    atexit.register(gc.freeze)  # or leaving would take a tenth of a second, to collect them
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # as after a shell's `>&-`, when the exit code must still answer
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Into a pipe or a file, Windows would write its code page, which lacks most letters.
            keeps_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if keeps_encoding else "utf-8", errors="backslashreplace")


def _app(argv: list[str]) -> typer.Typer:
    """Return the parser. It has only the command that was named, if one was, to save importing the rest."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_about)
    modules = COMMANDS | _UNLISTED
    names = argv[:1] if argv and argv[0] in modules else list(COMMANDS)
    for name in names:
        module = import_module(f"wfsim.cli.{modules[name]}")
        app.command(name, cls=_PlainHelp)(getattr(module, name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print_text(f"wfsim {__version__}\n")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """What a Claude Code dynamic workflow will cost, how long it will take, and whether it will finish.

    Start with `wfsim estimate audit`, or with `wfsim init` for a scenario of your own.
    """


class _PlainHelp(TyperCommand):
    """A command that shows each argument by its `metavar` alone. Typer would add braces and a Python type."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Return what follows the command's name in the usage line."""
        return ["[OPTIONS]", *(argument.metavar for argument in self._parameters(ctx, "argument"))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the list of arguments, and the list of options."""
        arguments = [(one.metavar, one.help or "") for one in self._parameters(ctx, "argument")]
        options = [option.get_help_record(ctx) for option in self._parameters(ctx, "option")]
        for title, entries in (("Arguments", arguments), ("Options", options)):
            if entries:
                with formatter.section(title):
                    formatter.write_dl(entries)

    def _parameters(self, ctx: Any, kind: str) -> list[Any]:
        parameters: list[Any] = self.get_params(ctx)
        return [one for one in parameters if one.param_type_name == kind and not one.hidden]
