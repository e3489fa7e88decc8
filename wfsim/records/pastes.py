"""Picks a record's figures out of text that is not JSON.

That is a record which was pasted into Markdown, has broken escapes or is cut off, or the task notification that
ends a launch, which has a record's totals and no agents.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

from wfsim.records.files import Json, parsed

_AGENT_ENTRY = re.compile(r'"type"\s*:\s*"workflow\\?_agent"')
_PLAIN_FIELD = re.compile(r'"(\w{1,20})"\s*:\s*("[^"\n]{0,200}"(?=\s*[,}])|\d{1,15}(?=\s*[,}])|true)')
_MARGIN = re.compile(r"^[ \t]*(?:\d{1,7}[→\t:]|[>│⎿+][> \t]{0,8})", re.MULTILINE)
"""What a viewer or a reply puts before each line: a line number, or the mark of a quotation."""
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_ESCAPED_KEY = re.compile(r'\\"(?:workflowProgress|agentCount|workflow_agent)\\"')
_CURLY_QUOTES = str.maketrans("“”", '""')
_RECORD_STATUS = re.compile(r'"status"\s*:\s*"(completed|failed|killed)"\s*,\s*"startTime"')
_RUN_TOTAL = re.compile(r'"totalTokens"\s*:\s*(\d+)\s*,\s*"totalToolCalls"')
_HEAD_KEYS = ("runId", "taskId", "workflowName", "defaultModel", "startTime", "durationMs")
"""The fields that are taken from before the first agent."""
_TAIL_KEYS = ("totalTokens", "totalToolCalls")
"""Those that are taken from after the last."""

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
_STATUS = re.compile(r"<status>\s*(completed|failed|killed|stopped)\s*<")
_TASK_ID = re.compile(r"<task-id>\s*([\w-]{1,40})\s*<")
_RUN_ID = re.compile(r"""(?:resumeFromRunId:\s*\\?["']|subagents[/\\]+workflows[/\\]+)(wf_[\w-]{1,40})""")


def salvage(text: str) -> Json:
    """Return what is left of a record, in the shape of a whole one. Only its short, plain fields survive."""
    text = _unwrapped(text)
    between_braces = parsed(text[text.find("{") : text.rfind("}") + 1])
    if isinstance(between_braces, dict) and "workflowProgress" in between_braces:
        return between_braces

    pieces = _AGENT_ENTRY.split(text)
    head = _plain_fields(pieces[0])
    data = _picked(head, ["agentCount"]) | _picked(_plain_fields(pieces[-1]), _TAIL_KEYS)
    if "runId" in head:
        data |= _picked(head, _HEAD_KEYS)
    status = _RECORD_STATUS.search(pieces[0])
    if status:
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


def count_runs(text: str) -> int:
    """Return how many different runs' totals a text holds."""
    return len(set(_RUN_TOTAL.findall(without_margin(text))))


def _plain_fields(text: str) -> Json:
    """Return the first value of each key that has a short string, a whole number or `true`."""
    fields: Json = {}
    for key, value in _PLAIN_FIELD.findall(text):
        if key in fields:
            continue
        if value.startswith('"'):
            fields[key] = value.strip('"').replace("\\", "")
        else:
            fields[key] = parsed(value)
    return fields


def _picked(fields: Json, keys: Iterable[str]) -> Json:
    return {key: fields[key] for key in keys if key in fields}


def notifications_in(text: str) -> list[Json]:
    """Return each different notification of a workflow in a text, under the keys of a record."""
    text = text.replace("\\_", "_")  # Markdown's escape
    if "agent_count&gt;" in text and "agent_count>" not in text:
        text = html.unescape(text)

    found: dict[tuple[int, ...], Json] = {}
    for notification in text.split("<task-notification>"):
        own_words = _without_result(notification)
        names = _names(own_words)
        for start in _USAGE_START.finditer(own_words):
            figures = _figures(own_words[start.start() : start.start() + _MOST_USAGE_CHARS])
            if "agentCount" in figures and "totalTokens" in figures:
                found.setdefault(tuple(figures.values()), figures | names)
    return list(found.values())


def _without_result(notification: str) -> str:
    """Return a notification without the script's result, which may quote anything."""
    before, _, rest = notification.partition("<result>")
    _, is_closed, after = rest.rpartition("</result>")
    if is_closed:
        return before + after
    return notification


def _figures(usage: str) -> Json:
    """Return the figures of one `usage`. One that a cut may have shortened has no end, and is left out."""
    figures: Json = {}
    for name, digits in _FIGURE.findall(usage):
        figures.setdefault(_FIGURES[name], int(digits.replace(",", "")))
    return figures


def _names(notification: str) -> Json:
    """Return the status and the ids that a notification states."""
    names: Json = {}
    for key, pattern in (("status", _STATUS), ("taskId", _TASK_ID), ("runId", _RUN_ID)):
        found = pattern.search(notification)
        if found:
            names[key] = found[1]
    if names.get("status") == "stopped":
        names["status"] = "killed"
    return names
