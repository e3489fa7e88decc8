"""Where a result goes: the terminal or JSON on stdout, and the files that flags name.

A file is written whole or not at all, and never over one that wfsim did not write.
"""

from __future__ import annotations

import csv
import errno
import io
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from wfsim.model.errors import InputError

if TYPE_CHECKING:
    from wfsim.report.blocks import Block
    from wfsim.report.markdown import Markdown
    from wfsim.report.terminal import Line


_MOST_SHEET_BYTES = 10_000_000
_PAGE_START = re.compile(
    rb'<!doctype html>\s+<html lang="en">\s+<head>\s+<meta charset="utf-8">\s+'
    rb'<meta http-equiv="Content-Security-Policy" content="default-src &#39;none&#39;; base-uri &#39;none&#39;; '
    rb"form-action &#39;none&#39;; img-src data:; style-src &#39;sha256-"
)
_CSV_START = re.compile(
    rb"label,[^\n]*\busd_p10,usd_p50,[^\n]*,chance_finishes,warnings(,to_finish_usd_\w+)*(,chance_cap)?\r?\n"
    rb"|id,name,project,session,status,started_at,seconds,agents,usd,estimated_usd,failed_usd,stopped_usd,"
    rb"repeated_usd,billed_tokens,displayed_tokens\r?\n"
    rb"|name,runs,agents,usd,wasted_usd,by\r?\n"
)
"""How wfsim's pages and sheets have begun since its first release. A sheet with a column added is the user's."""
_TELLING_COLUMNS = ("chance_finishes", "reason", "started_at", "by")
"""Each line that wfsim writes has one of these filled."""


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
        raise InputError("this and --json both print to stdout. Drop one.", at="--markdown")


def print_json(value: Any) -> None:
    """Print a value as indented JSON."""
    print_text(json.dumps(value, indent=2, allow_nan=False) + "\n")


def print_text(text: str) -> None:
    """Print text as it is."""
    with guarded_stdout():
        sys.stdout.write(text)


def print_error(text: str) -> None:
    """Print to stderr a text that may quote the user's files."""
    from wfsim.report.text import harmless

    print(harmless(text), file=sys.stderr)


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
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows says the latter
            sys.exit(141)
        raise unwritable(Path("stdout"), error) from None


def check_report_paths(*paths: Path | None) -> None:
    """Raise InputError unless each path that was given can take a report of its own."""
    targets = set()
    for path in filter(None, paths):
        target = _replaceable_target(path)
        if target is not None and target in targets:
            raise InputError("two flags name this file. Give each report its own.", at=str(path))
        targets.add(target)


def write_report(path: Path, text: str) -> None:
    """Write a report to a new file, or in place of an earlier report, whose mode it keeps. Raises InputError."""
    target = _replaceable_target(path)
    content = text.encode(errors="replace")
    try:
        if target is None:
            path.expanduser().write_bytes(content)
            return
        _replace(target, content)
    except OSError as error:
        raise unwritable(path, error) from None
    print(f"Wrote {path}", file=sys.stderr)


def unwritable(path: Path, error: OSError) -> InputError:
    """Return the error for a path that cannot be written to."""
    return InputError(f"cannot write here ({error.strerror}). Choose another path.", at=str(path))


def _replaceable_target(path: Path) -> Path | None:
    """Return the file that a path leads to, or None for a device, a pipe or a folder.

    Raises InputError if the file holds anything but a report.
    """
    if str(path).startswith("-"):
        raise InputError("the flag before this one needs a file's name, such as `report.html`.", at=str(path))
    try:
        expanded = path.expanduser()
        if expanded.exists() and not expanded.is_file():
            return None
        target = expanded.resolve()
        if not target.exists() or _is_empty_or_report(target):
            return target
    except OSError as error:
        raise unwritable(path, error) from None
    except RuntimeError as error:  # an unknown `~user`, or a circle of links
        raise InputError(f"cannot write here ({error}). Choose another path.", at=str(path)) from None
    message = "this file exists and is no wfsim report, so it was left as it is. Name a new file."
    raise InputError(message, at=str(path))


def _is_empty_or_report(file: Path) -> bool:
    """Return whether nothing is lost by replacing a file. `mktemp` makes an empty one."""
    with file.open("rb") as stream:
        content = stream.read(_MOST_SHEET_BYTES)
    if _CSV_START.match(content):
        return _has_only_own_lines(content)
    return not content or bool(_PAGE_START.match(content))


def _has_only_own_lines(sheet: bytes) -> bool:
    """Return whether each line of a sheet is one that wfsim wrote. A note or a total is the user's."""
    lines = csv.DictReader(io.StringIO(sheet.decode(errors="replace"), newline=""))
    try:
        rows = list(lines)
    except csv.Error:
        return False
    has_extra_cells = any(None in row for row in rows)
    return not has_extra_cells and all(any(map(row.get, _TELLING_COLUMNS)) for row in rows)


def _replace(target: Path, content: bytes) -> None:
    """Put the content in the target's place in one step."""
    draft = target.with_name(f".wfsim-{os.getpid()}.tmp")
    try:
        with draft.open("wb") as stream:
            if target.exists():  # first, so that a private report is never open to others
                shutil.copymode(target, draft)
            stream.write(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
