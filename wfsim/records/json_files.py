"""Opens the client's JSON files, and takes typed values from data that may be damaged."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from io import TextIOWrapper
from math import nan
from typing import Any, TypeAlias

from pydantic_core import from_json

from wfsim.model.errors import InputError, Problem
from wfsim.records.disk import AnyPath, plain_file_status, unreadable

Json: TypeAlias = dict[str, Any]

MAX_CHARS = 64_000_000
"""Of a record, or of one line of a transcript."""
MAX_COUNT = 1e10
_YEAR_2001_S = 1e9
_YEAR_2286_S = 1e10
_TIMESTAMP = re.compile(r'"timestamp"\s*:\s*"([^"]{10,40})"')


@contextmanager
def opened(path: AnyPath) -> Iterator[TextIOWrapper]:
    """Open a JSON file as text, in any encoding that JSON allows."""
    plain_file_status(path)
    try:
        with open(path, "rb") as raw:  # noqa: PTH123
            encoding = json.detect_encoding(raw.peek(4)[:4])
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
        message = f"is over {MAX_CHARS // 10**6} MB, the limit for a run's record."
        raise InputError(Problem(message, str(path)))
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


def as_number(value: Any, most: float = MAX_COUNT) -> float | None:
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
