"""Joins what the record, the journal and the transcripts each say of an agent, and groups attempts by call."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from math import inf, isnan
from typing import TypeAlias

from wfsim.model.ledger import State
from wfsim.records.real_agent import Agent, comparable
from wfsim.records.record import CLOCK_SLACK_S, Record, Row

Attempts: TypeAlias = list[Agent]
"""The agents that ran for one call, the oldest first."""
_Clue: TypeAlias = tuple[Hashable, ...]


def calls_of(agents: Mapping[str, Agent], record: Record | None) -> list[Attempts]:
    """Return the attempts at each call, given the agents by id. The record's calls come first, in call order."""
    by_id = dict(agents)
    rows = record.rows if record else ()
    listed = [by_id.pop(row.agent_id or "", Agent(row.agent_id)) for row in rows]
    # An agent that was still queued at a stop leaves a line in the journal and nothing else.
    others = [agent for agent in by_id.values() if _has_started(agent)]
    others.sort(key=_start_order)

    for index, row in enumerate(rows):
        if row.agent_id is None:
            agent = _likeliest_agent(row, others)
            if agent:
                others.remove(agent)  # It must not be priced twice.
                listed[index] = agent
        listed[index].row = row

    calls = _grouped(listed, others, record)
    _set_states(calls, record)
    return calls


def is_running(calls: list[Attempts], record: Record | None) -> bool:
    """Return whether a launch is under way. A record is written as one ends, so later work is a relaunch's."""
    if record is None or record.status == "running":
        return True
    return any(attempts[-1].last_active_s > record.ended_s + CLOCK_SLACK_S for attempts in calls)


def _has_started(agent: Agent) -> bool:
    return agent.has_transcript or agent.lost_transcript or agent.entry.outcome is not None


def _start_order(agent: Agent) -> float:
    started_s = agent.transcript.started_s
    return -inf if isnan(started_s) else started_s


def _likeliest_agent(row: Row, others: list[Agent]) -> Agent | None:
    """Return the agent of a row that does not name one: it fits the label and the prompt, and is nearest in time."""
    has_run = row.cached or row.tokens or row.state == "done"
    if not has_run:
        return None
    preview = comparable(row.prompt_preview or "")
    fitting = [
        agent
        for agent in others
        if agent.given_label in (row.label, None)
        and comparable(agent.transcript.prompt or "").startswith(preview)
    ]
    if not fitting and not row.cached:
        fitting = [agent for agent in others if agent.given_label is None]
    latest_first = reversed(fitting)
    return min(latest_first, key=lambda agent: abs(agent.transcript.started_s - row.started_s), default=None)


def _grouped(listed: list[Agent], others: list[Agent], record: Record | None) -> list[Attempts]:
    """Return a call for each listed agent. Each other agent joins the call that it attempted, or gets its own."""
    calls = [[agent] for agent in listed]
    calls_by_clue: dict[_Clue, list[Attempts]] = {}
    for attempts in calls:
        for clue in _clues(attempts[0]):
            calls_by_clue.setdefault(clue, []).append(attempts)

    for agent in others:
        own_call = _call_attempted(agent, calls_by_clue, record)
        if own_call is None:
            own_call = []
            calls.append(own_call)
        _insert_by_start(own_call, agent, record)
        if agent.entry.key:
            calls_by_clue["key", agent.entry.key] = [own_call]
    return calls


def _call_attempted(
    agent: Agent, calls_by_clue: dict[_Clue, list[Attempts]], record: Record | None
) -> Attempts | None:
    """Return the call that a clue ties an agent to, if it ties it to only one."""
    is_of_other_launch = False
    if record:
        launched_s = record.started_s - CLOCK_SLACK_S
        is_of_other_launch = not launched_s <= agent.transcript.started_s <= record.ended_s
    for clue in _clues(agent):
        # Within a launch a loop may repeat a prompt or a label, so there only the journal's key tells.
        if is_of_other_launch or clue[0] == "key":
            candidates = calls_by_clue.get(clue, [])
            if len(candidates) == 1:
                return candidates[0]
    return None


def _clues(agent: Agent) -> Iterator[_Clue]:
    """Yield what ties two attempts to one call, the surest first."""
    if agent.entry.key:
        yield "key", agent.entry.key
    if agent.transcript.prompt_hash is not None:
        yield "prompt", agent.transcript.prompt_hash
    if agent.given_label:
        yield "label", agent.given_label, agent.phase


def _insert_by_start(attempts: Attempts, agent: Agent, record: Record | None) -> None:
    """Put an agent after the attempts that began no later than it did.

    One with no transcript is the record's, so it comes first only if the agent is of a launch after that.
    """
    is_of_later_launch = record is not None and agent.transcript.started_s > record.ended_s
    index = 0
    for other in attempts:
        is_later = other.transcript.started_s > agent.transcript.started_s  # False if either is unknown.
        if not is_later and (other.has_transcript or is_of_later_launch):
            index += 1
    attempts.insert(index, agent)


def _set_states(calls: list[Attempts], record: Record | None) -> None:
    """Give each agent its state. Only a call's last attempt can still be running."""
    is_live = is_running(calls, record)
    for attempts in calls:
        for agent in attempts:
            went_quiet_earlier = record is not None and agent.last_active_s < record.ended_s
            may_be_running = is_live and agent is attempts[-1] and not went_quiet_earlier
            agent.state = _state(agent, may_be_running)
            if agent.state == State.COMPLETED:
                agent.transcript.ends_in_answer = True


def _state(agent: Agent, may_be_running: bool) -> State:
    """Return how an agent ended. A failure in any file stands: the record says `done` of some that failed."""
    row = agent.row
    if row:
        if row.cached and not agent.has_transcript:
            return State.REPLAYED
        if row.state == "error":
            return State.FAILED
    if agent.has_saved_result:
        return State.FAILED if agent.returned_error else State.COMPLETED
    if agent.entry.outcome == State.FAILED or agent.transcript.error:
        return State.FAILED
    if row and not agent.has_transcript and not row.tokens and isnan(row.started_s):
        return State.QUEUED
    if agent.transcript.ends_in_answer and not row and agent.entry.key is None:
        return State.COMPLETED
    return State.RUNNING if may_be_running else State.STOPPED
