"""Finds the result of each command in saved output of `claude -p --output-format json` or `stream-json`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wfsim.model.errors import InputError, Problem
from wfsim.records.files import (
    MAX_CHARS,
    Json,
    as_number,
    as_object,
    as_text,
    as_version,
    lines_of,
    parsed,
    text_of,
    unreadable,
)
from wfsim.records.pastes import without_margin

MAX_FILES = 100_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".out", ".stdout", ".txt")
CUMULATIVE_SINCE = (2, 1, 277)
"""Older clients start a resumed conversation's totals at zero."""
_KILL_LINE = re.compile(r'[^{"\n]{0,80}?(?:Budget\slimit\sreached\s\(|Background\stasks\sstill\srunning\s)')
"""What the client writes to stderr as it kills a workflow, perhaps after a log's own stamp."""
_KILL: Json = {"type": "kill"}
"""Stands for such a line among the messages."""
_MESSAGE_OR_KILL = re.compile(rf'^(?P<kill>{_KILL_LINE.pattern})|\{{(?=\s*")', re.MULTILINE)
_MOST_DAMAGED = 200
"""Each damaged message takes time in proportion to the whole text."""


class PrintedResult(NamedTuple):
    """The result of one command, as it was printed."""

    data: Json
    is_cumulative: bool
    """Its totals include what the conversation had cost before the command."""
    was_killed: bool
    """The log says that its workflow was killed, which the result itself does not."""


class Output(NamedTuple):
    """What one file holds."""

    results: list[PrintedResult]
    """The last of each command."""
    has_damaged_result: bool
    has_unfinished_command: bool


def files_under(folder: Path, suffixes: Sequence[str], unread: list[Problem]) -> list[Path]:
    """Return every file under a folder that has one of these suffixes. Closed folders are added to `unread`."""

    def note(error: OSError) -> None:
        unread.append(unreadable(error.filename, error))

    files = []
    seen_folders = set()
    for parent, subfolders, names in os.walk(folder, onerror=note, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in seen_folders:
            subfolders.clear()
            continue
        seen_folders.add(real_parent)
        # A link to a folder above would bring in all that lies beside this one.
        subfolders[:] = [
            name for name in sorted(subfolders) if not _leads_up(Path(parent, name), real_parent)
        ]
        files += [Path(parent, name) for name in names if _has_suffix(name, suffixes)]
        if len(files) > MAX_FILES:
            message = f"holds more than {MAX_FILES:,} files. Name a folder inside it."
            raise InputError(Problem(message, str(folder)))
    return sorted(files)


def _leads_up(subfolder: Path, real_parent: str) -> bool:
    return Path(real_parent).is_relative_to(os.path.realpath(subfolder))


def _has_suffix(name: str, suffixes: Sequence[str]) -> bool:
    """Return whether a name ends in one of these, perhaps before the number or date of a rotated log."""
    return name.lower().rstrip("0123456789.-").endswith(tuple(suffixes))


def output_in(path: Path) -> Output:
    """Return what a file says of the commands whose output it holds."""
    messages, stated = _messages(path)
    return Output(
        results=_by_command(messages),
        has_damaged_result=stated > sum(map(_is_result, messages)),
        has_unfinished_command=_has_unfinished_command(messages),
    )


def _has_unfinished_command(messages: list[Json]) -> bool:
    """Return whether a session began a turn, and printed no result after that."""
    waiting: set[str | None] = set()
    for data in messages:
        session = as_text(data.get("session_id"))
        if _is_result(data):
            waiting -= {session, None}
        elif data.get("subtype") == "init":
            waiting.add(session)
    return bool(waiting)


def _is_result(data: Json) -> bool:
    return data.get("type") == "result" and as_number(data.get("total_cost_usd")) is not None


def _by_command(messages: list[Json]) -> list[PrintedResult]:
    """Return the last result of each command. One that waits for a workflow prints several, all cumulative."""
    results: list[PrintedResult] = []
    is_cumulative = True
    session = None
    was_killed = False
    for data in messages:
        version = as_text(data.get("claude_code_version"))
        if data is _KILL:
            was_killed = True
        elif version:
            is_cumulative = as_version(version) >= CUMULATIVE_SINCE
            if was_killed and session != data.get("session_id"):
                _mark_last_killed(results)
                was_killed = False
        elif _is_result(data):
            session = data.get("session_id")
            if results and _is_same_command(results[-1].data, data):
                before = results.pop()
                data = _merged(before.data, data)
                was_killed = was_killed or before.was_killed
            results.append(PrintedResult(data, is_cumulative, was_killed))
            was_killed = False
    if was_killed:
        _mark_last_killed(results)
    return results


def _mark_last_killed(results: list[PrintedResult]) -> None:
    """Apply a line about a kill that no result of its own command follows."""
    if results:
        results[-1] = results[-1]._replace(was_killed=True)


def _is_same_command(before: Json, after: Json) -> bool:
    if before.get("session_id") != after.get("session_id"):
        return False
    index = as_number(after.get("result_index"))
    if index is None:
        return as_object(after.get("origin")).get("kind") == "task-notification"
    return index - 1 == as_number(before.get("result_index"))


def _merged(before: Json, after: Json) -> Json:
    """Return two results of one command as one: the later totals, and the time of both."""
    merged = dict(after)
    merged["duration_ms"] = sum(as_number(result.get("duration_ms")) or 0 for result in (before, after))
    if not as_number(after["total_cost_usd"]):  # A crash zeroes the totals.
        merged["total_cost_usd"] = before.get("total_cost_usd")
        merged["modelUsage"] = before.get("modelUsage")
    return merged


def _messages(path: Path) -> tuple[list[Json], int]:
    """Return a file's results, `init` messages and lines about a kill, and how many results it seems to have."""
    messages: list[Json] = []
    for line in lines_of(path):
        if '"total_cost_usd"' in line or '"claude_code_version"' in line:
            value = parsed(line)
            if value is None and path.stat().st_size <= MAX_CHARS:
                text = without_margin(text_of(path))
                return list(_scattered_messages(text)), text.count('"total_cost_usd"')
            messages += _objects(value)
        elif _KILL_LINE.match(line):
            messages.append(_KILL)
    return messages, sum(data.get("type") == "result" for data in messages)


def _scattered_messages(text: str) -> Iterator[Json]:
    """Yield the messages of a text in which they are indented over many lines, or follow a log's own stamps."""
    decoder = json.JSONDecoder()
    position = 0
    damaged = 0
    while found := _MESSAGE_OR_KILL.search(text, position):
        position = found.end()
        if found["kill"]:
            yield _KILL
            continue
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            damaged += 1
            if damaged > _MOST_DAMAGED:
                return
            continue
        yield from _objects(value)


def _objects(value: Any) -> list[Json]:
    """Return the messages in a value, in order. A script may have put them in lists or in objects of its own."""
    messages = []
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += reversed(part)
        elif isinstance(part, dict) and ("type" in part or "claude_code_version" in part):
            messages.append(part)
        elif isinstance(part, dict):
            pending += reversed(part.values())
    return messages
