"""Reads a run's record (wf_ID.json), or the task output or notification that people paste in its place."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf, isnan, nan
from statistics import fmean
from typing import Any

from wfsim.model.client import MAX_AGENTS
from wfsim.model.errors import InputError, Problem
from wfsim.records.files import AnyPath, Json, as_moment_s, as_number, as_object, as_text, parsed, text_of
from wfsim.records.pastes import count_runs, notifications_in, salvage

UNLISTED = "unlisted"
"""The stage of agents that a record counts and does not list."""
CLOCK_SLACK_S = 1.0
"""The record and a transcript stamp the same event no further apart than this."""
_LONGEST_MS = 1e10


@dataclass(frozen=True)
class ListedCall:
    """What the record says of one call of the last launch. Times are seconds since 1970, or NaN."""

    label: str | None = None
    phase: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    model: str | None = None
    state: str = "done"
    cached: bool = False
    """The launch reused an earlier result."""
    attempt: float = 1
    queued_s: float = nan
    started_s: float = nan
    ended_s: float = nan
    duration_s: float | None = None
    tokens: float | None = None
    """As displayed, which is far less than what was billed."""
    tool_calls: float | None = None
    prompt_preview: str | None = None
    result_preview: str | None = None
    last_tool: str | None = None


@dataclass(frozen=True)
class Record:
    """What the record says of the run's last launch. `Record()` stands for a run that has none."""

    id: str | None = None
    task_id: str | None = None
    name: str | None = None
    status: str | None = None
    default_model: str | None = None
    script: str | None = None
    args: Any = None
    started_s: float = nan
    duration_s: float | None = None
    agent_count: int = 0
    failed_count: int = 0
    """Only a notification states it."""
    total_tokens: float | None = None
    total_tool_calls: float = 0
    rows: tuple[ListedCall, ...] = ()
    is_damaged: bool = False
    """It did not parse, and this is what could be picked out of its text."""
    runs: int = 1
    """How many runs' totals that text holds."""
    is_notification: bool = False

    @property
    def ended_s(self) -> float:
        """When the launch ended, or infinity if the record does not say."""
        if self.duration_s is None or isnan(self.started_s):
            return inf
        return self.started_s + self.duration_s

    @property
    def listed_tokens(self) -> float:
        """The displayed tokens of the agents that it lists."""
        return sum(row.tokens or 0 for row in self.rows)

    def with_unlisted_rows(self) -> Record:
        """Return the record with equal rows for the agents that it counts and does not list.

        They share the rest of its total or, if it has none, are like the listed ones. They have the
        listed ones' models, in the same proportions.
        """
        unlisted = min(self.agent_count - len(self.rows), MAX_AGENTS)
        if unlisted <= 0:
            return self
        listed_tool_calls = sum(row.tool_calls or 0 for row in self.rows)
        if self.total_tokens is None:
            per_listed = unlisted / max(len(self.rows), 1)
            tokens = self.listed_tokens * per_listed
            tool_calls = listed_tool_calls * per_listed
        else:
            tokens = self.total_tokens - self.listed_tokens
            tool_calls = max(self.total_tool_calls - listed_tool_calls, 0)
        if tokens <= 0:
            return self

        durations_s = [row.duration_s for row in self.rows if row.tokens and row.duration_s]
        each = ListedCall(
            phase=UNLISTED,
            tokens=tokens / unlisted,
            tool_calls=tool_calls / unlisted,
            duration_s=fmean(durations_s) if durations_s else None,
        )
        models: list[str | None] = [row.model for row in self.rows if row.model]
        rows = []
        for number in range(unlisted):
            model = models[int((number + 0.5) * len(models) / unlisted)] if models else None
            state = "error" if number < self.failed_count else "done"
            rows.append(replace(each, model=model, state=state))
        return replace(self, rows=(*self.rows, *rows))


def parse_record(text: str) -> Record | None:
    """Return the record that a text holds, or None if it holds none."""
    data = as_object(parsed(text))
    is_damaged = False
    notifications: list[Json] = []
    runs = 1
    if "workflowProgress" not in data and "agentCount" not in data:
        data = salvage(text)
        is_damaged = "workflowProgress" in data or "totalTokens" in data
        notifications = notifications_in(text)
        data, runs = _with_notification(data, notifications)
        runs = max(runs, count_runs(text))

    progress = data.get("workflowProgress")
    if isinstance(progress, list):
        rows = _rows([as_object(entry) for entry in progress])
    elif "agentCount" in data and "totalTokens" in data:
        rows = ()
    else:
        return None

    return Record(
        id=as_text(data.get("runId")),
        task_id=as_text(data.get("taskId")),
        name=as_text(data.get("workflowName")),
        status=as_text(data.get("status")),
        default_model=as_text(data.get("defaultModel")),
        script=as_text(data.get("script")),
        args=data.get("args"),
        started_s=as_moment_s(data.get("startTime")),
        duration_s=_as_seconds(data.get("durationMs")),
        agent_count=int(as_number(data.get("agentCount")) or len(rows)),
        failed_count=0 if rows else int(as_number(data.get("failedCount")) or 0),
        total_tokens=as_number(data.get("totalTokens")),
        total_tool_calls=as_number(data.get("totalToolCalls")) or 0,
        rows=rows,
        is_damaged=is_damaged,
        runs=runs,
        is_notification=bool(notifications) and not rows,
    )


def _with_notification(data: Json, notifications: list[Json]) -> tuple[Json, int]:
    """Return a paste's data with what its notification adds, and how many runs they are of together."""
    if not notifications:
        return data, 1
    first = notifications[0]
    is_same_run = all(data.get(key, first[key]) == first[key] for key in ("agentCount", "totalTokens"))
    runs = len(notifications)
    if not is_same_run and "workflowProgress" in data:
        runs += 1
    return data | first, runs


def _rows(entries: list[Json]) -> tuple[ListedCall, ...]:
    """Return a row for each call among the entries of `workflowProgress`, in call order."""
    phase_titles: dict[float | None, str | None] = {}
    by_index: dict[float, Json] = {}
    for position, entry in enumerate(entries):
        index = as_number(entry.get("index"))
        if entry.get("type") == "workflow_phase":
            phase_titles[index] = as_text(entry.get("title"))
        elif entry.get("type") == "workflow_agent":
            if index is None:  # It goes last, under an index that no other has.
                index = len(entries) + position + 0.5
            by_index[index] = max(entry, by_index.get(index, entry), key=_progress)
    return tuple(_row(by_index[index], phase_titles) for index in sorted(by_index))


def _progress(entry: Json) -> tuple[bool, float]:
    """Return how far an entry's agent had got. Of a pasted record's repeated entries, the furthest counts."""
    has_ended = entry.get("state") in ("done", "error")
    return has_ended, as_number(entry.get("tokens")) or 0


def _row(entry: Json, phase_titles: dict[float | None, str | None]) -> ListedCall:
    """Return the row for one `workflow_agent` entry."""
    started_s = as_moment_s(entry.get("startedAt"))
    ended_s = as_moment_s(entry.get("lastProgressAt"))
    duration_s = _as_seconds(entry.get("durationMs"))
    if duration_s is None and ended_s >= started_s:
        duration_s = ended_s - started_s

    phase = as_text(entry.get("phaseTitle"))
    phase_index = as_number(entry.get("phaseIndex"))
    if phase is None and phase_index:
        phase = phase_titles.get(phase_index)

    return ListedCall(
        label=as_text(entry.get("label")),
        phase=phase,
        agent_id=as_text(entry.get("agentId")),
        agent_type=as_text(entry.get("agentType")),
        model=as_text(entry.get("fallbackModel")) or as_text(entry.get("model")),
        state=as_text(entry.get("state")) or "done",
        cached=entry.get("cached") is True,
        attempt=as_number(entry.get("attempt")) or 1,
        queued_s=as_moment_s(entry.get("queuedAt")),
        started_s=started_s,
        ended_s=ended_s,
        duration_s=duration_s,
        tokens=as_number(entry.get("tokens")),
        tool_calls=as_number(entry.get("toolCalls")),
        prompt_preview=as_text(entry.get("promptPreview")),
        result_preview=as_text(entry.get("resultPreview")),
        last_tool=as_text(entry.get("lastToolName")),
    )


def _as_seconds(value_ms: Any) -> float | None:
    milliseconds = as_number(value_ms, most=_LONGEST_MS)
    return None if milliseconds is None else milliseconds / 1000


def record_in(path: AnyPath | None) -> Record | None:
    """Return the record at a path, or None for a run that has none. Raises InputError if it cannot be read."""
    if path is None:
        return None
    record = parse_record(text_of(path))
    if record is None:
        raise InputError(Problem(why_unreadable(path), str(path)))
    return record


def why_unreadable(file: AnyPath) -> str:
    """Return why a file gives no figures, as the end of a sentence that starts with its name."""
    text = text_of(file)
    if not text.strip():
        return "is empty."
    if '"total_cost_usd"' in text:
        return "has a result that is not valid JSON, or whose `total_cost_usd` is no number."
    if '"subtype":"init"' in text.replace(" ", ""):
        return "has no result line: the command was cut off or is still going."
    if "<task-notification>" in text:
        return "has no workflow's totals: the notification is cut off before its `<usage>`, or is of another task."
    return "is no run's record and no `claude -p` result, or is cut off before its figures."
