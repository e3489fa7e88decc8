"""Finds the workflows that a conversation launched, in its transcript or in its `stream-json` output."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from wfsim.model.launch_args import decoded_args
from wfsim.records.json_files import Json, as_moment_s, as_object, as_text, blocks_of, lines_of, parsed


class Launch(NamedTuple):
    """One call of the Workflow tool that started or resumed a run."""

    run_id: str
    folder: str | None
    """Where its transcripts went, on the machine that ran it."""
    args: Any
    script: str | None
    """None if the call named a file or a saved workflow."""
    script_path: str | None
    tool_use_id: str | None
    at_s: float
    """Since 1970, or NaN."""
    cwd: str | None
    model: str | None
    """The session's, as is `effort`."""
    effort: str | None


def launches_in(path: Path) -> dict[str, Launch]:
    """Return the latest launch of each run, by the run's id."""
    reader = LaunchReader()
    reader.feed(lines_of(path))
    return {launch.run_id: launch for launch in reader.launches()}


class LaunchReader:
    """Takes a conversation's lines, in as many helpings as they come."""

    def __init__(self) -> None:
        self._calls: dict[str | None, tuple[Json, Json]] = {}
        """By id: the line of each call of the Workflow tool, and the call's input."""
        self._results: list[tuple[str | None, Json]] = []
        """The id of each call that started a run, and the line that says so."""

    def feed(self, lines: Iterable[str]) -> None:
        """Take more whole lines. Only the few that name the tool or a run are parsed."""
        for text in lines:
            if '"Workflow"' in text or '"runId"' in text:
                self._take(as_object(parsed(text)))

    def launches(self) -> list[Launch]:
        """Return the launches so far, the oldest first."""
        return [self._launch(call_id, line) for call_id, line in self._results]

    def _take(self, line: Json) -> None:
        answered_id = None
        for block in blocks_of(line):
            if block.get("name") == "Workflow":
                self._calls[as_text(block.get("id"))] = (line, as_object(block.get("input")))
            elif "tool_use_id" in block:
                answered_id = as_text(block["tool_use_id"])
        run_id = as_text(_outcome(line).get("runId"))
        if run_id and run_id.startswith("wf_"):
            self._results.append((answered_id, line))

    def _launch(self, call_id: str | None, result_line: Json) -> Launch:
        call_line, given = self._calls.get(call_id, ({}, {}))
        started = _outcome(result_line)
        is_inline = not (given.get("scriptPath") or given.get("name"))
        return Launch(
            run_id=started["runId"],
            folder=as_text(started.get("transcriptDir")),
            args=decoded_args(given.get("args")),
            script=as_text(given.get("script")) if is_inline else None,
            script_path=as_text(started.get("scriptPath")),
            tool_use_id=call_id,
            at_s=as_moment_s(result_line.get("timestamp")),
            cwd=as_text(result_line.get("cwd")),
            model=as_text(as_object(call_line.get("message")).get("model")),
            effort=as_text(call_line.get("effort")),
        )


def _outcome(line: Json) -> Json:
    return as_object(line.get("toolUseResult") or line.get("tool_use_result"))
