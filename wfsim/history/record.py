"""A run's record, or the task output that people paste in its place."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from typing import Any

from wfsim.history.lines import Json, mapping, moment_s, number, parsed, word
from wfsim.model.client import MAX_AGENTS

_ENTRY = re.compile(r'"type"\s*:\s*"workflow\\?_agent"')
_FIELD = re.compile(r'"(\w{1,20})"\s*:\s*("[^"\n]{0,200}"(?=\s*[,}])|\d{1,15}(?=\s*[,}])|true)')
_TOTALS = (
    "runId",
    "workflowName",
    "defaultModel",
    "agentCount",
    "totalTokens",
    "totalToolCalls",
    "durationMs",
)
_LONGEST_MS = 1e10


@dataclass(frozen=True)
class Row:
    """One call of the last launch. Times are seconds since 1970, or NaN."""

    label: str | None = None
    phase: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    model: str | None = None
    state: str = "done"
    cached: bool = False
    attempt: float = 1
    queued_s: float = nan
    started_s: float = nan
    ended_s: float = nan
    duration_s: float | None = None
    tokens: float | None = None
    tool_calls: float | None = None
    prompt_preview: str | None = None
    result_preview: str | None = None
    last_tool: str | None = None


@dataclass(frozen=True)
class Record:
    id: str | None = None
    name: str | None = None
    status: str | None = None
    default_model: str | None = None
    script: str | None = None
    args: Any = None
    started_s: float = nan
    duration_s: float | None = None
    agent_count: int = 0
    total_tokens: float | None = None
    total_tool_calls: float = 0
    rows: tuple[Row, ...] = ()
    is_damaged: bool = False
    """It did not parse, and this is what could be picked out of its text."""

    @property
    def ended_s(self) -> float:
        """Infinite if the record does not say."""
        return inf if self.duration_s is None or isnan(self.started_s) else self.started_s + self.duration_s

    @property
    def unlisted_tokens(self) -> float:
        return max((self.total_tokens or 0) - sum(row.tokens or 0 for row in self.rows), 0)

    def with_unlisted_rows(self) -> Record:
        """With equal agents for the part of its total that its list leaves out."""
        if not self.unlisted_tokens:
            return self
        count = min(max(self.agent_count - len(self.rows), 1), MAX_AGENTS)
        tool_calls = max(self.total_tool_calls - sum(row.tool_calls or 0 for row in self.rows), 0)
        share = Row(phase="unlisted", tokens=self.unlisted_tokens / count, tool_calls=tool_calls / count)
        return replace(self, rows=(*self.rows, *[share] * count))


def parse_record(text: str) -> Record | None:
    """None if the text holds no record."""
    whole = parsed(text)
    data = _picked_out(text) if whole is None else mapping(whole)
    progress = data.get("workflowProgress")
    if not (isinstance(progress, list) or {"agentCount", "totalTokens"} <= data.keys()):
        return None
    entries = [mapping(entry) for entry in progress] if isinstance(progress, list) else []
    titles = {
        number(e.get("index")): word(e.get("title")) for e in entries if e.get("type") == "workflow_phase"
    }
    by_index: dict[float, Json] = {}
    for place, entry in enumerate(entries):
        if entry.get("type") == "workflow_agent":
            index = number(entry.get("index"))
            key = len(entries) + place + 0.5 if index is None else index
            by_index[key] = max(entry, by_index.get(key, entry), key=_progress)
    return Record(
        id=word(data.get("runId")),
        name=word(data.get("workflowName")),
        status=word(data.get("status")),
        default_model=word(data.get("defaultModel")),
        script=word(data.get("script")),
        args=data.get("args"),
        started_s=moment_s(data.get("startTime")),
        duration_s=_seconds(data.get("durationMs")),
        agent_count=int(number(data.get("agentCount")) or len(by_index)),
        total_tokens=number(data.get("totalTokens")),
        total_tool_calls=number(data.get("totalToolCalls")) or 0,
        rows=tuple(_row(by_index[index], titles) for index in sorted(by_index)),
        is_damaged=whole is None,
    )


def _progress(entry: Json) -> tuple[bool, float]:
    """Of a pasted record's repeated entries, the one that got furthest counts."""
    return entry.get("state") in ("done", "error"), number(entry.get("tokens")) or 0


def _row(entry: Json, titles: dict[float | None, str | None]) -> Row:
    started_s, ended_s = moment_s(entry.get("startedAt")), moment_s(entry.get("lastProgressAt"))
    duration_s = _seconds(entry.get("durationMs"))
    return Row(
        label=word(entry.get("label")),
        phase=word(entry.get("phaseTitle")) or titles.get(number(entry.get("phaseIndex")) or -1),
        agent_id=word(entry.get("agentId")),
        agent_type=word(entry.get("agentType")),
        model=word(entry.get("fallbackModel")) or word(entry.get("model")),
        state=word(entry.get("state")) or "done",
        cached=entry.get("cached") is True,
        attempt=number(entry.get("attempt")) or 1,
        queued_s=moment_s(entry.get("queuedAt")),
        started_s=started_s,
        ended_s=ended_s,
        duration_s=ended_s - started_s if duration_s is None and ended_s >= started_s else duration_s,
        tokens=number(entry.get("tokens")),
        tool_calls=number(entry.get("toolCalls")),
        prompt_preview=word(entry.get("promptPreview")),
        result_preview=word(entry.get("resultPreview")),
        last_tool=word(entry.get("lastToolName")),
    )


def _seconds(milliseconds: Any) -> float | None:
    known = number(milliseconds, _LONGEST_MS)
    return None if known is None else known / 1000


def _picked_out(text: str) -> Json:
    """From a record in Markdown, with broken escapes or cut off. Only its short, plain fields survive."""
    fenced = parsed(text[text.find("{") : text.rfind("}") + 1])
    if isinstance(fenced, dict) and "workflowProgress" in fenced:
        return fenced
    head, *chunks = _ENTRY.split(text)
    entries = [{**_fields(chunk), "type": "workflow_agent"} for chunk in chunks]
    found = _fields(chunks[-1] if chunks else "")
    found.pop("durationMs", None)  # the last agent's
    found |= _fields(head)
    data = {key: found[key] for key in (*_TOTALS, "startTime") if key in found}
    if status := re.search(r'"status"\s*:\s*"(completed|failed|killed)"\s*,\s*"startTime"', head):
        data["status"] = status[1]
    # An entry that the cut left without its figures is better covered by the totals.
    whole = [entry for entry in entries if "lastProgressAt" in entry or "tokens" in entry]
    return data | {"workflowProgress": whole} if whole else data


def _fields(text: str) -> Json:
    """The first value of each key."""
    pairs = reversed(_FIELD.findall(text))
    return {
        key: value.strip('"').replace("\\", "") if value[0] == '"' else parsed(value) for key, value in pairs
    }
