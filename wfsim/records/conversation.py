"""Reads a main conversation, in its transcript or its `stream-json` output.

It shows which workflows were launched and, for the next, the session's model, its agent types and how large the
first context of an agent will be.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wfsim.model.client import BYTES_PER_TOKEN
from wfsim.model.errors import InputError
from wfsim.model.run import decoded_args
from wfsim.records.files import (
    PROMPT_COUNTS,
    Json,
    as_moment_s,
    as_number,
    as_object,
    as_text,
    blocks_of,
    lines_of,
    opened,
    parsed,
    size_bytes,
)

_HEAD_BYTES = 4_000_000
"""As much as a first request can take."""
_TAIL_BYTES = 2_000_000
_OWN_BYTES = 18_500
"""An agent's tools and system prompt, on Claude Code 2.1.358."""
_TASK_BYTES = 3_000
_MAIN_ONLY_BYTES = 24_000
"""What the main conversation's first request has, and an agent's has not."""
_MOST_BYTES_PER_TOKEN = 8
"""A count of tokens that would mean more is a gateway's placeholder."""
_SHARED_ATTACHMENTS = (
    "instructions",
    "skill_listing",
    "session_context",
    "environment",
    "model",
    "date",
    "deferred_tools_delta",
    "remote_session_change",
)


class WorkflowCall(NamedTuple):
    """One call of the Workflow tool that started or resumed a run."""

    run_id: str
    folder: str | None
    """Where its transcripts went, on the machine that ran it."""
    args: Any
    script: str | None
    """None if the call named a file or a saved workflow."""
    tool_use_id: str | None
    at_s: float
    """Since 1970, or NaN."""
    cwd: str | None
    model: str | None
    """The session's, as is `effort`."""
    effort: str | None


def workflow_calls_in(path: Path) -> list[WorkflowCall]:
    """Return the launches in a conversation, the oldest first. Raises InputError."""
    reader = LaunchReader()
    reader.feed(lines_of(path))
    return reader.launches


class LaunchReader:
    """Takes a conversation's lines, in as many helpings as they come."""

    def __init__(self) -> None:
        self.launches: list[WorkflowCall] = []
        self._calls: dict[str | None, tuple[Json, Json]] = {}
        """By id: the line of each call of the Workflow tool, and the call's input."""

    def feed(self, lines: Iterable[str]) -> None:
        """Take more whole lines. Only the few that name the tool or a run are parsed."""
        for text in lines:
            if '"Workflow"' in text or '"runId"' in text:
                self._take(as_object(parsed(text)))

    def _take(self, line: Json) -> None:
        answered_id = None
        for block in blocks_of(line):
            if block.get("name") == "Workflow":
                self._calls[as_text(block.get("id"))] = (line, as_object(block.get("input")))
            elif "tool_use_id" in block:
                answered_id = as_text(block["tool_use_id"])

        started = as_object(line.get("toolUseResult") or line.get("tool_use_result"))
        run_id = as_text(started.get("runId")) or ""
        if not run_id.startswith("wf_"):
            return
        call_line, given = self._calls.get(answered_id, ({}, {}))
        is_inline = not (given.get("scriptPath") or given.get("name"))
        launch = WorkflowCall(
            run_id=run_id,
            folder=as_text(started.get("transcriptDir")),
            args=decoded_args(given.get("args")),
            script=as_text(given.get("script")) if is_inline else None,
            tool_use_id=answered_id,
            at_s=as_moment_s(line.get("timestamp")),
            cwd=as_text(line.get("cwd")),
            model=as_text(as_object(call_line.get("message")).get("model")),
            effort=as_text(call_line.get("effort")),
        )
        self.launches.append(launch)


def last_model_and_effort(transcript: Path) -> tuple[str | None, str | None]:
    """Return the model and effort of the main conversation's last response. Unlike the settings, they show flags."""
    tail = _part_of(transcript, max(size_bytes(transcript) - _TAIL_BYTES, 0), _TAIL_BYTES)
    for line in _main_lines(reversed(tail)):
        match line:
            case {"type": "assistant", "message": {"model": str(model)}} if model not in ("", "<synthetic>"):
                return model, as_text(line.get("effort"))
    return None, None


def announced_agent_types(transcript: Path) -> set[str]:
    """Return the agent types that a session's transcript lists for Claude.

    Only there can those of `--agents`, `--plugin-dir` and the Agent SDK be seen, since no file defines them.
    """
    names: set[str] = set()
    with suppress(InputError), opened(transcript) as file:
        for line in file.buffer:
            if b'"agent_listing_delta"' in line:
                match parsed(line.decode(errors="replace")):
                    case {"attachment": {"addedTypes": list(added)}}:
                        names.update(filter(as_text, added))
    return names


def first_context_tokens(transcript: Path) -> float | None:
    """Return the tokens of an agent's first request, or None if the start of the session's transcript does not tell.

    An agent gets the same instructions, skills and surroundings as the main conversation, and fewer tools.
    """
    shared_bytes = 0
    request_bytes = 0
    typed_bytes = 0
    request_tokens = 0.0
    for line in _main_lines(_part_of(transcript, 0, _HEAD_BYTES)):
        kind = line.get("type")
        if kind == "attachment" and as_object(line.get("attachment")).get("type") in _SHARED_ATTACHMENTS:
            shared_bytes += _bytes_of(line.get("rendered"))
        elif kind == "api-request-shape":
            shared_bytes += _bytes_of(_server_tools(line))
            request_bytes += _bytes_of(line.get("shape"))
        elif kind == "api-request-blob":
            request_bytes += _bytes_of(line.get("message"))
        elif kind == "user":
            typed_bytes += _bytes_of(as_object(line.get("message")).get("content"))
        elif kind == "assistant":
            usage = as_object(as_object(line.get("message")).get("usage"))
            request_tokens = sum(as_number(usage.get(name)) or 0 for name in PROMPT_COUNTS)
            if request_tokens:
                break

    agent_bytes = _OWN_BYTES + shared_bytes + _TASK_BYTES
    if shared_bytes and request_bytes and request_tokens * _MOST_BYTES_PER_TOKEN >= request_bytes:
        return request_tokens * min(agent_bytes / request_bytes, 1)
    if shared_bytes:
        return agent_bytes / BYTES_PER_TOKEN
    # An older client logs no text, so only its count of tokens tells.
    if request_tokens * _MOST_BYTES_PER_TOKEN > _OWN_BYTES + _MAIN_ONLY_BYTES:
        left_tokens = request_tokens - (_MAIN_ONLY_BYTES + typed_bytes - _TASK_BYTES) / BYTES_PER_TOKEN
        return max(left_tokens, agent_bytes / BYTES_PER_TOKEN)
    return None


def _part_of(transcript: Path, start: int, most_bytes: int) -> list[bytes]:
    """Return the lines of a part of a transcript, or none if it cannot be read."""
    with suppress(InputError), opened(transcript) as file:
        file.buffer.seek(start)
        return file.buffer.read(most_bytes).splitlines()
    return []


def _main_lines(lines: Iterable[bytes]) -> Iterator[Json]:
    """Yield the lines that are the main conversation's. One that is cut, or still being written, is empty."""
    for line in lines:
        entry = as_object(parsed(line.decode(errors="replace")))
        if not entry.get("isSidechain"):
            yield entry


def _server_tools(shape_line: Json) -> list[Json]:
    """Return the tools of MCP servers that are sent in full, which agents get too."""
    tools = as_object(shape_line.get("shape")).get("tools")
    if not isinstance(tools, list):
        return []
    named = [as_object(tool) for tool in tools]
    from_servers = [tool for tool in named if (as_text(tool.get("name")) or "").startswith("mcp__")]
    return [tool for tool in from_servers if not tool.get("defer_loading")]


def _bytes_of(value: object) -> int:
    if not value:
        return 0
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
