"""Where a result goes: the terminal or JSON on stdout, and its page."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from wfsim.cli.report_files import unwritable, write_report
from wfsim.model.errors import InputError, Problem

if TYPE_CHECKING:
    from wfsim.report.blocks import Block
    from wfsim.report.markdown import Markdown
    from wfsim.report.terminal import Line


class Result(Protocol):
    """What a command answers with."""

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""


ResultT = TypeVar("ResultT", bound=Result)


def deliver(
    result: ResultT,
    lay_out: Callable[[ResultT], Iterable[Block]],
    as_json: bool,
    html: Path | None = None,
    *,
    verbose: bool = False,
    markdown: Markdown | None = None,
) -> None:
    """Print a result as JSON or as a report, by default for a terminal. Write its page if one was asked for."""
    if html:
        from wfsim.report.pages import page

        write_report(html, page(lay_out(result)))
    if as_json:
        print_json(result.to_json())
    elif markdown:
        with guarded_stdout():
            markdown.show(lay_out(result), sys.stdout, verbose=verbose)
    else:
        from wfsim.report.terminal import lines_of

        print_lines(lines_of(lay_out(result), verbose=verbose))


def print_lines(lines: Iterable[Line]) -> None:
    """Print lines that were drawn for a terminal."""
    from wfsim.report.terminal import show

    with guarded_stdout():
        show(lines, sys.stdout)


def check_one_format(*, as_json: bool, as_markdown: bool) -> None:
    """Raise InputError if two flags want stdout."""
    if as_json and as_markdown:
        raise InputError(Problem("this and --json both print to stdout. Drop one.", "--markdown"))


def print_json(value: Any) -> None:
    """Print a value as indented JSON."""
    print_text(json.dumps(value, indent=2, allow_nan=False) + "\n")


def print_text(text: str) -> None:
    """Print text as it is."""
    with guarded_stdout():
        sys.stdout.write(text)


@contextmanager
def guarded_stdout() -> Iterator[None]:
    """Guard a write to stdout.

    A reader that has gone ends the command as it would a Unix tool, and not with 1, which means over budget.
    """
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if isinstance(error, BrokenPipeError):
            sys.exit(141)
        raise unwritable(Path("stdout"), error) from None
