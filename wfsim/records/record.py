"""Reads a run's record (wf_ID.json), or the task output or notification that people paste in its place.

A paste may have been through Markdown, have broken escapes or be cut off, so its figures are picked out of its text.
The notification that ends a launch has a record's totals and no agents.
"""

from __future__ import annotations

import html
import re
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from statistics import fmean
from typing import Any

from wfsim.model.client import MAX_AGENTS
from wfsim.model.errors import InputError
from wfsim.records.files import AnyPath, Json, as_moment_s, as_number, as_object, as_text, parsed, text_of

UNLISTED = "unlisted"
"""The stage of agents that a record counts and does not list."""
CLOCK_SLACK_S = 1.0
"""The record and a transcript stamp the same event no further apart than this."""

_AGENT_ENTRY = re.compile(r'"type"\s*:\s*"workflow\\?_agent"')
_PLAIN_FIELD = re.compile(r'"(\w{1,20})"\s*:\s*("[^"\n]{0,200}"(?=\s*[,}])|\d{1,15}(?=\s*[,}])|true)')
_MARGIN = re.compile(r"^[ \t]*(?:\d{1,7}[→\t:]|[>│⎿+][> \t]{0,8})", re.MULTILINE)
"""What a viewer or a reply puts before each line: a line number, or the mark of a quotation."""
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_ESCAPED_KEY = re.compile(r'\\"(?:workflowProgress|agentCount|workflow_agent)\\"')
_CURLY_QUOTES = str.maketrans("“”", '""')
_RECORD_STATUS = re.compile(r'"status"\s*:\s*"(completed|failed|killed)"\s*,\s*"startTime"')
_RUN_TOTAL = re.compile(r'"totalTokens"\s*:\s*(\d+)\s*,\s*"totalToolCalls"')
_HEAD_KEYS = ("agentCount", "runId", "taskId", "workflowName", "defaultModel", "startTime", "durationMs")
"""The fields that are taken from before the first agent."""

_FIGURES = {
    "agent_count": "agentCount",
    "agents_error": "failedCount",
    "subagent_tokens": "totalTokens",
    "total_tokens": "totalTokens",
    "tool_uses": "totalToolCalls",
    "duration_ms": "durationMs",
}
"""A notification's names, and a record's for the same."""
_MOST_USAGE_CHARS = 1000
_USAGE_START = re.compile(r"agent_count(?:>\s{0,20}|: )(?=\d)")
_FIGURE = re.compile(rf"({'|'.join(_FIGURES)})(?:>\s*|: )(\d[\d,]{{0,18}})(?=\s*<|\s+\w+: |\\n)")
"""One that a cut may have shortened has no end, and is left out."""
_NAMES = {
    "status": re.compile(r"<status>\s*(completed|failed|killed|stopped)\s*<"),
    "taskId": re.compile(r"<task-id>\s*([\w-]{1,40})\s*<"),
    "runId": re.compile(r"""(?:resumeFromRunId:\s*\\?["']|subagents[/\\]+workflows[/\\]+)(wf_[\w-]{1,40})"""),
}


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
        data = _salvage(text)
        is_damaged = "workflowProgress" in data or "totalTokens" in data
        notifications = _notifications_in(text)
        runs = _count_runs(text, data, notifications)
        if notifications:
            data |= notifications[0]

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


def _count_runs(text: str, salvaged: Json, notifications: list[Json]) -> int:
    """Return how many different runs a paste tells of, in its notifications and its records' totals."""
    runs = max(len(notifications), 1)
    if notifications and "workflowProgress" in salvaged:
        first = notifications[0]
        runs += any(salvaged.get(key, first[key]) != first[key] for key in ("agentCount", "totalTokens"))
    return max(runs, len(set(_RUN_TOTAL.findall(without_margin(text)))))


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
    milliseconds = as_number(value_ms)
    return None if milliseconds is None else milliseconds / 1000


def record_in(path: AnyPath | None) -> Record | None:
    """Return the record at a path, or None for a run that has none. Raises InputError if it cannot be read."""
    if path is None:
        return None
    record = parse_record(text_of(path))
    if record is None:
        raise InputError(why_unreadable(path), at=str(path))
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


def _salvage(text: str) -> Json:
    """Return what is left of a record, in the shape of a whole one. Only its short, plain fields survive."""
    text = _unwrapped(text)
    between_braces = parsed(text[text.find("{") : text.rfind("}") + 1])
    if isinstance(between_braces, dict) and "workflowProgress" in between_braces:
        return between_braces

    pieces = _AGENT_ENTRY.split(text)
    head = _plain_fields(pieces[0])
    tail = _plain_fields(pieces[-1])
    head_keys = _HEAD_KEYS if "runId" in head else ("agentCount",)
    data = {key: head[key] for key in head_keys if key in head}
    data |= {key: tail[key] for key in ("totalTokens", "totalToolCalls") if key in tail}
    if status := _RECORD_STATUS.search(pieces[0]):
        data["status"] = status[1]

    entries = [_plain_fields(piece) | {"type": "workflow_agent"} for piece in pieces[1:]]
    if entries and entries[-1].keys().isdisjoint({"toolCalls", "cached", "totalTokens"}):
        is_whole = "tokens" in entries[-1] and "}" in pieces[-1]
        if not is_whole:  # The cut took its figures.
            entries.pop()
    if entries:
        data["workflowProgress"] = entries
    indexes = [entry["index"] for entry in entries if isinstance(entry.get("index"), int)]
    if indexes:  # Calls are numbered from 1, which tells how many went with a lost beginning.
        data.setdefault("agentCount", max(*indexes, len(set(indexes))))
    return data


def without_margin(text: str) -> str:
    """Return a paste without colours, line numbers or marks of quotation, and with plain spaces."""
    text = _COLOUR.sub("", text)
    return _MARGIN.sub("", text.replace("\N{NO-BREAK SPACE}", " "))


def _unwrapped(text: str) -> str:
    """Return a paste without what the place that it was copied from added."""
    text = without_margin(text)
    if _AGENT_ENTRY.search(text):
        return text
    if _ESCAPED_KEY.search(text):  # It was a string inside other JSON.
        return text.replace("\\n", "\n").replace('\\"', '"')
    return text.translate(_CURLY_QUOTES)


def _plain_fields(text: str) -> Json:
    """Return the first value of each key that has a short string, a whole number or `true`."""
    fields: Json = {}
    for key, value in _PLAIN_FIELD.findall(text):
        if value.startswith('"'):
            fields.setdefault(key, value.strip('"').replace("\\", ""))
        else:
            fields.setdefault(key, parsed(value))
    return fields


def _notifications_in(text: str) -> list[Json]:
    """Return each different notification of a workflow in a text, under the keys of a record."""
    text = text.replace("\\_", "_")  # Markdown's escape
    if "agent_count&gt;" in text and "agent_count>" not in text:
        text = html.unescape(text)

    found: dict[tuple[int, ...], Json] = {}
    for notification in text.split("<task-notification>"):
        # The script's result may quote anything.
        before, _, rest = notification.partition("<result>")
        _, is_closed, after = rest.rpartition("</result>")
        own_words = before + after if is_closed else notification
        names = {key: match[1] for key, pattern in _NAMES.items() if (match := pattern.search(own_words))}
        if names.get("status") == "stopped":
            names["status"] = "killed"
        for start in _USAGE_START.finditer(own_words):
            figures: Json = {}
            for name, digits in _FIGURE.findall(own_words, start.start(), start.start() + _MOST_USAGE_CHARS):
                figures.setdefault(_FIGURES[name], int(digits.replace(",", "")))
            if "agentCount" in figures and "totalTokens" in figures:
                found.setdefault(tuple(figures.values()), figures | names)
    return list(found.values())
