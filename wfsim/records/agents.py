"""Joins what the record, the journal and the transcripts each say of an agent, and groups attempts by call."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isnan
from typing import TypeAlias

from wfsim.model.ledger import State
from wfsim.records.files import Json, as_text
from wfsim.records.journal import Journalled
from wfsim.records.record import CLOCK_SLACK_S, ListedCall, Record
from wfsim.records.transcript import PROMPT_HEAD_CHARS, Transcript, is_error_text

DEFAULT_LABEL_CHARS = 60
"""The client labels a call that has no label with this much of its prompt."""
_NO_ROW = ListedCall()

_Clue: TypeAlias = tuple[Hashable, ...]


@dataclass(eq=False)
class Agent:
    """One attempt at a call."""

    id: str | None
    row: ListedCall | None = None
    """None if the record does not list it, as for an agent of an earlier launch."""
    entry: Journalled = field(default_factory=Journalled)
    transcript: Transcript = field(default_factory=Transcript)
    meta: Json = field(default_factory=dict)
    """The small JSON file beside its transcript."""
    has_transcript: bool = False
    lost_transcript: bool = False
    """It has one that cannot be read."""
    forks: list[Transcript] = field(default_factory=list)
    """Of the skills that it ran as forks, and of theirs."""
    lost_forks: int = 0
    """How many more it ran, whose transcripts are gone or cannot be read."""
    state: State = State.COMPLETED

    @property
    def transcripts(self) -> list[Transcript]:
        """Its own, and its forks'."""
        return [self.transcript, *self.forks]

    @property
    def listed(self) -> ListedCall:
        """Its row or, if it has none, a blank one."""
        return self.row or _NO_ROW

    @property
    def given_label(self) -> str | None:
        """The label in the files, which may be the start of its prompt."""
        return self.listed.label or self.entry.label or as_text(self.meta.get("description"))

    @property
    def label(self) -> str | None:
        """The label that the script gave it. The client's default is prompt text, which no report may show."""
        label = self.given_label
        if label is None or _is_prompt_text(label, self.prompt):
            return None
        return label

    @property
    def phase(self) -> str | None:
        """The title of its phase."""
        return self.listed.phase or self.entry.phase or as_text(self.meta.get("workflowPhase"))

    @property
    def prompt(self) -> str | None:
        """As much of its prompt as was kept."""
        return self.transcript.prompt or self.listed.prompt_preview

    @property
    def is_by_proxy(self) -> bool:
        """Whether the record displays tokens for it, but no transcript has its requests."""
        return bool(self.listed.tokens) and not self.transcript.usage.billing

    @property
    def returned_error(self) -> bool:
        """Whether its result is an API error's text. Some clients hand that to the script as an answer."""
        if self.entry.is_structured:
            return False
        result = self.entry.result_head or self.listed.result_preview
        transcript = self.transcript
        if transcript.error:
            if result is None:
                return not transcript.is_structured
            return is_error_text(result) or comparable(transcript.error).startswith(comparable(result))
        return is_error_text(result) and not transcript.ends_in_answer

    @property
    def has_saved_result(self) -> bool:
        """Whether the client took it for done, so that a relaunch reuses its result."""
        if self.entry.outcome is not None:
            return self.entry.outcome == State.COMPLETED
        return self.row is not None and self.row.state == "done"

    @property
    def has_saved_error(self) -> bool:
        """Whether it failed, and yet a relaunch reuses its result."""
        return self.state == State.FAILED and self.has_saved_result

    @cached_property
    def started_s(self) -> float:
        """When it started. The record's stamp comes before any hold, but belongs to one launch and attempt."""
        transcript_s = self.transcript.started_s
        record_s = self.listed.started_s
        if isnan(record_s) or transcript_s < record_s:
            return transcript_s
        if self.listed.attempt > 1 and not isnan(transcript_s):
            return transcript_s
        return record_s

    @property
    def last_active_s(self) -> float:
        """When it or a fork sent its latest request or, with none, when its transcript began."""
        starts_s = [float(one.usage.start_s[-1]) for one in self.transcripts if one.usage.billing]
        return max(starts_s, default=self.transcript.started_s)


Attempts: TypeAlias = list[Agent]
"""The agents that ran for one call, the oldest first."""


def comparable(text: str) -> str:
    """Return the head of a text without the spacing and the closing dots by which its copies differ."""
    words = text[:PROMPT_HEAD_CHARS].split()
    return " ".join(words).rstrip(".… ")[: PROMPT_HEAD_CHARS // 2]


def _is_prompt_text(label: str, prompt: str | None) -> bool:
    """Return whether a label is the client's default. One short word is taken for a name in any case."""
    if len(label) < DEFAULT_LABEL_CHARS // 3 and len(label.split()) <= 1:
        return False
    if not prompt:
        return len(label) >= DEFAULT_LABEL_CHARS - 2 or "\n" in label

    first_line = prompt.strip().partition("\n")[0]
    if comparable(label) in (comparable(prompt[:DEFAULT_LABEL_CHARS]), comparable(first_line)):
        return True
    is_long = len(label) >= DEFAULT_LABEL_CHARS * 2 // 3
    return is_long and comparable(prompt).startswith(comparable(label))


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


def _likeliest_agent(row: ListedCall, others: list[Agent]) -> Agent | None:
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
