"""Turns real agents into what a Run says of each call and each attempt."""

from __future__ import annotations

import numpy as np

from wfsim.model.ledger import State
from wfsim.model.prices import OUTPUT
from wfsim.model.run import Attempt, RealCall
from wfsim.records.attempts import Attempts
from wfsim.records.journal import list_lengths
from wfsim.records.json_files import as_text, parsed
from wfsim.records.missing_output import CHARS_PER_TOKEN
from wfsim.records.real_agent import Agent
from wfsim.records.record import CLOCK_SLACK_S, Record, Row
from wfsim.records.stages import CallFacts
from wfsim.records.transcript import PROMPT_HEAD_CHARS, TOOL_CALLS, Kind

_DEFAULT_AGENT_TYPE = "workflow-subagent"


def real_call(attempts: Attempts, number: int, record: Record) -> RealCall:
    """Return what is known of a call, mostly from its last attempt. Calls are numbered from 1."""
    last = attempts[-1]
    row = _row_of(attempts)
    is_listed = any(agent.row for agent in attempts)
    ran_before_last_launch = last.transcript.started_s < record.started_s - CLOCK_SLACK_S
    return RealCall(
        label=_label(attempts) or f"agent:{number}",
        phase=next((agent.phase for agent in reversed(attempts) if agent.phase), None),
        lists=last.entry.lists or list_lengths(parsed(row.result_preview or "null")),
        result_tokens=_result_tokens(last),
        tool_calls=_tool_calls(last, row),
        by_proxy=last.is_by_proxy,
        dropped=ran_before_last_launch and not is_listed,
        has_schema=_has_schema(last, row),
        is_isolated=last.meta.get("spawnedWithWorktree") is True,
        agent_type=_agent_type(last, row),
        effort=last.transcript.effort,
        model=_written_model(last),
        prompt=last.transcript.prompt if last.transcript.keeps_text else None,
        result=last.entry.result,
    )


def real_attempts(attempts: Attempts, call: RealCall) -> list[Attempt]:
    """Return what is known of each attempt at a call."""
    known = []
    for place, agent in enumerate(attempts):
        last_context_tokens = float(agent.transcript.usage.tokens[:OUTPUT, -1:].sum())
        later = attempts[place + 1 :]
        is_superseded = call.dropped or any(other.state != State.QUEUED for other in later)
        attempt = Attempt(
            agent_id=agent.id,
            displayed_tokens=agent.listed.tokens or last_context_tokens,
            by_proxy=agent.is_by_proxy,
            repeated=is_superseded and agent.state == State.COMPLETED,
            replayed=agent.listed.cached,
            extra_passes=sum(
                int(np.count_nonzero(one.usage.kinds != Kind.ANSWER)) for one in agent.transcripts
            ),
            saved_error=agent.state == State.FAILED and agent.has_saved_result,
        )
        known.append(attempt)
    return known


def naming_facts(attempts: Attempts, call: RealCall) -> CallFacts:
    """Return what a call's stage and id are inferred from."""
    last = attempts[-1]
    return CallFacts(
        label=_label(attempts),
        phase=call.phase,
        model=call.model,
        is_model_known=bool(last.meta),
        agent_type=call.agent_type,
        prompt_head=(last.prompt or "")[:PROMPT_HEAD_CHARS],
        called_s=float(np.fmin(_row_of(attempts).queued_s, attempts[0].started_s)),
    )


def _row_of(attempts: Attempts) -> Row:
    """Return a call's row in the record, or a blank one."""
    return next((agent.row for agent in attempts if agent.row), attempts[0].listed)


def _label(attempts: Attempts) -> str | None:
    """Return a call's latest label, or None if it has none or any attempt shows it to be prompt text."""
    labels = [agent.label for agent in attempts if agent.given_label]
    if labels and all(labels):
        return labels[-1]
    return None


def _result_tokens(agent: Agent) -> float | None:
    chars = agent.entry.result_chars
    return None if chars is None else chars / CHARS_PER_TOKEN


def _tool_calls(agent: Agent, row: Row) -> int | None:
    if agent.has_transcript:
        return round(float(agent.transcript.sizes[TOOL_CALLS].sum()))
    if row.tool_calls is None:
        return None
    return round(row.tool_calls)


def _has_schema(agent: Agent, row: Row) -> bool:
    return agent.entry.is_structured or agent.transcript.is_structured or row.last_tool == "StructuredOutput"


def _agent_type(agent: Agent, row: Row) -> str | None:
    """Return the agent type that the script named, if it named one."""
    agent_type = row.agent_type or as_text(agent.meta.get("agentType"))
    return None if agent_type == _DEFAULT_AGENT_TYPE else agent_type


def _written_model(agent: Agent) -> str | None:
    """Return the model that the script named, if the files say that it named one."""
    if agent.meta.get("modelNotNamed"):
        return None
    return as_text(agent.meta.get("model"))
