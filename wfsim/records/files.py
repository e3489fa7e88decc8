"""Opens the client's files, whole or as they grow, and takes typed values from JSON that may be damaged.

A file or a folder may be closed, a broken link or gone. One of those must not cost a whole bill.
"""

from __future__ import annotations

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from io import TextIOWrapper
from math import nan
from typing import Any, BinaryIO, TextIO, TypeAlias

from pydantic_core import from_json

from wfsim.model.errors import InputError, Problem

AnyPath: TypeAlias = str | os.PathLike[str]
Json: TypeAlias = dict[str, Any]

MAX_CHARS = 64_000_000
"""Of a record, or of one line of a transcript."""
PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_YEAR_2001_S = 1e9
_YEAR_2286_S = 1e10
_TIMESTAMP = re.compile(r'"timestamp"\s*:\s*"([^"]{10,40})"')
_TAIL_BYTES = 512


@contextmanager
def noting(unread: list[Problem]) -> Iterator[None]:
    """Add a file that cannot be read to a list, and go on."""
    try:
        yield
    except InputError as error:
        unread += error.problems


def unreadable(path: AnyPath, error: OSError) -> Problem:
    """Return the problem of a file or folder that the system would not open."""
    reason = error.strerror
    if isinstance(error, FileNotFoundError) and os.path.lexists(path):
        reason = "it is a link to nothing"
    return Problem(f"cannot read this: {reason}.", os.fspath(path))


def entries_in(folder: AnyPath, unread: list[Problem] | None = None) -> list[os.DirEntry[str]]:
    """Return what is in a folder, by name. If it is there and cannot be listed, it is added to `unread`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        if unread is not None and (isinstance(error, PermissionError) or os.path.lexists(folder)):
            unread.append(unreadable(folder, error))
        return []


def names_in(folder: AnyPath) -> list[str]:
    """Return the names in a folder in order, which are none if it cannot be listed."""
    return [entry.name for entry in entries_in(folder)]


def is_folder(path: AnyPath) -> bool:
    """Return whether there is a folder here. `is_dir` alone raises behind a closed folder or a looping link."""
    if not isinstance(path, os.DirEntry):
        return os.path.isdir(path)  # noqa: PTH112
    try:
        return path.is_dir()  # A folder's entry knows it without another look at the disk.
    except OSError:
        return False


def is_file(path: AnyPath) -> bool:
    """Return whether there is a plain file here, without raising."""
    return os.path.isfile(path)  # noqa: PTH113


def _plain_file_status(path: AnyPath) -> os.stat_result:
    """Return the status of a file that is about to be opened. Raises InputError."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise InputError(unreadable(path, error)) from None
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise InputError("cannot read this: it is not a plain file.", at=os.fspath(path))
    return status


def size_and_time(path: AnyPath) -> tuple[int, int]:
    """Return a file's bytes and the time of its last change in nanoseconds, or zeros if they cannot be told."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def size_bytes(path: AnyPath) -> int:
    """Return a file's size, or 0 if that cannot be told."""
    return size_and_time(path)[0]


def modified_s(path: AnyPath) -> float:
    """Return when a file last changed, or 0 if that cannot be told."""
    return size_and_time(path)[1] / 1e9


@contextmanager
def opened(path: AnyPath, buffer_bytes: int = -1) -> Iterator[TextIO]:
    """Open a JSON file as text, in any encoding that JSON allows."""
    _plain_file_status(path)
    try:
        with open(path, "rb", buffer_bytes) as raw:  # noqa: PTH123
            encoding = json.detect_encoding(raw.read(4))
            raw.seek(0)
            yield TextIOWrapper(raw, encoding, errors="replace", newline="\n")
    except OSError as error:
        raise InputError(unreadable(path, error)) from None


def lines_of(path: AnyPath) -> Iterator[str]:
    """Yield a file's lines. An overlong line comes in pieces, none of which parses."""
    with opened(path) as file:
        yield from iter(partial(file.readline, MAX_CHARS), "")


def text_of(path: AnyPath) -> str:
    """Return a file's text. Raises InputError if it is too long for a record."""
    with opened(path) as file:
        # Asking for the limit would set that much memory aside, for each of a run's thousand small files.
        is_short = os.fstat(file.fileno()).st_size <= MAX_CHARS
        text = file.read() if is_short else file.read(MAX_CHARS + 1)
    if len(text) > MAX_CHARS:
        raise InputError(f"is over {MAX_CHARS // 10**6} MB, the limit for a run's record.", at=str(path))
    return text


def parsed(text: str) -> Any:
    """Return the value that a text holds, or None if it is not JSON."""
    try:
        return from_json(text)
    except (ValueError, TypeError):
        pass  # It is quicker than `json`, but refuses deep nesting and the half characters of cut text.
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_object(value: Any) -> Json:
    """Return the value if it is a JSON object, or else an empty one."""
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str | None:
    """Return the value if it is a string with something in it, or else None."""
    if isinstance(value, str) and value:
        return value
    return None


def as_number(value: Any, most: float = 1e10) -> float | None:
    """Return the value as a number, or None if it is missing, negative, absurd or no number at all."""
    if value is None:  # A shortcut: this runs for every count of every request, and many are absent.
        return None
    if type(value) is str:
        value = parsed(value)
    if type(value) in (int, float) and 0 <= value <= most:
        return float(value)
    return None


def as_version(value: Any) -> tuple[int, ...]:
    """Return a client's version as numbers that compare, which are none if it is no version."""
    text = as_text(value) or ""
    parts = re.findall(r"[0-9]{1,6}", text[:40])
    return tuple(int(part) for part in parts[:3])


def as_moment_s(value: Any) -> float:
    """Return seconds since 1970, from an ISO time or from milliseconds, or NaN if it is neither."""
    try:
        moment = datetime.fromisoformat(value)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=UTC)
        seconds = moment.timestamp()
    except (TypeError, ValueError):
        milliseconds = as_number(value, most=1000 * _YEAR_2286_S) or 0
        seconds = milliseconds / 1000
    if _YEAR_2001_S < seconds < _YEAR_2286_S:
        return seconds
    return nan


def blocks_of(line: Json) -> list[Json]:
    """Return the blocks of content in a transcript's line."""
    content = as_object(line.get("message")).get("content")
    if not isinstance(content, list):
        return []
    return [as_object(block) for block in content]


def first_timestamp_s(text: str) -> float:
    """Return the first `timestamp` in some JSON, or NaN, without the cost of parsing it."""
    found = _TIMESTAMP.search(text)
    return as_moment_s(found[1]) if found else nan


def chars_in(value: Any) -> int:
    """Return about the length of a value as JSON. It does not recurse, since a value may nest to any depth."""
    chars = 0
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            chars += len(part) + 3  # Two quotes, and a comma or a colon.
            continue
        chars += 4
        if isinstance(part, dict):
            pending += [*part, *part.values()]
        elif isinstance(part, list):
            pending += part
    return chars


class ReplacedError(Exception):
    """What has been read of a file is no longer in it."""


class GrowingFile:
    """A file, and how much of it has been read. If it `may_grow`, a half-written last line waits for its end."""

    def __init__(self, path: str, *, may_grow: bool) -> None:
        self.path = path
        self.is_read = False
        """Whether all that it held at the last `has_grown` has been seen."""
        self._may_grow = may_grow
        self._marks: tuple[int, int, int] | None = None
        """Its size and times at the last `has_grown`. Even a copy that keeps the file's time changes them."""
        self._taken_bytes = 0
        self._tail = b""
        """The last bytes taken."""

    def has_grown(self) -> bool:
        """Return whether it has bytes that have not been seen. Raises InputError or ReplacedError."""
        status = _plain_file_status(self.path)
        marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if self._marks and marks != self._marks:
            if status.st_size <= self._marks[0]:
                raise ReplacedError  # It has changed, and not by growing.
            self.is_read = False
        self._marks = marks
        return not self.is_read

    def new_lines(self) -> Iterator[str]:
        """Yield the lines that have been added. Raises InputError or ReplacedError."""
        with opened(self.path, buffer_bytes=1 << 16) as file:
            if self._tail_in(file.buffer) != self._tail:
                raise ReplacedError
            if file.encoding == "utf-8":
                yield from self._lines_in(file.buffer)
            else:  # The client writes plain UTF-8, so this is a copy, and will not grow.
                self._taken_bytes = size_bytes(self.path)
                yield from lines_of(self.path)
            if self._may_grow:
                self._tail = self._tail_in(file.buffer)
        self.is_read = True

    def _lines_in(self, file: BinaryIO) -> Iterator[str]:
        while raw := file.readline(MAX_CHARS):
            line = raw.decode(errors="replace")
            if line[-1] != "\n" and self._may_grow and len(raw) < MAX_CHARS and parsed(line) is None:
                return
            self._taken_bytes += len(raw)
            yield line

    def _tail_in(self, file: BinaryIO) -> bytes:
        """Return what the file now has in place of the last bytes taken, and stand after them."""
        start = file.seek(max(self._taken_bytes - _TAIL_BYTES, 0))
        return file.read(self._taken_bytes - start)
