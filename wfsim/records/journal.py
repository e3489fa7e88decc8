"""Reads a run's journal: which agents started, under which key, and how each ended."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from wfsim.model.ledger import State
from wfsim.records.files import Json, as_object, as_text, chars_in, parsed
from wfsim.records.transcript import PROMPT_HEAD_CHARS


@dataclass
class Journalled:
    """What the journal says of one agent."""

    key: str | None = None
    """Attempts at one call share it, unless something before the call has changed."""
    label: str | None = None
    phase: str | None = None
    outcome: State | None = None
    lists: dict[str, int] = field(default_factory=dict)
    """The length of each list in its result, by key."""
    result_chars: int | None = None
    result_head: str | None = None
    """The start of its result, if that is text."""
    is_structured: bool = False
    result: Any = None
    """Kept only if the journal was read with its texts."""


def take_lines(entries: dict[str, Journalled], lines: Iterable[str], texts: bool) -> bool:
    """Add a journal's lines to the entries, which go by agent id. Return False if they were all junk."""
    has_text = False
    has_events = False
    for line in lines:
        event = as_object(parsed(line))
        agent_id = as_text(event.get("agentId"))
        if agent_id:
            _update(entries.setdefault(agent_id, Journalled()), event, texts)
        has_events = has_events or bool(event)
        has_text = has_text or not line.isspace()
    return has_events or not has_text


def list_lengths(result: Any) -> dict[str, int]:
    """Return the length of each list in an agent's result, by key."""
    return {key: len(value) for key, value in as_object(result).items() if isinstance(value, list)}


def _update(entry: Journalled, event: Json, texts: bool) -> None:
    """Add what one line of the journal says to its agent's entry."""
    entry.key = as_text(event.get("key")) or entry.key
    entry.label = as_text(event.get("label")) or entry.label
    entry.phase = as_text(event.get("phase")) or entry.phase
    # A stale copy of the journal may repeat a failure that the agent has since got over.
    if event.get("type") == "failed" and entry.outcome is None:
        entry.outcome = State.FAILED
    elif event.get("type") == "result":
        result = event.get("result")
        entry.outcome = State.COMPLETED
        entry.result_chars = chars_in(result)
        entry.lists = list_lengths(result)
        entry.is_structured = isinstance(result, dict)
        if isinstance(result, str):
            entry.result_head = result[:PROMPT_HEAD_CHARS]
        if texts:
            entry.result = result
