"""Joins what the record, the journal and the transcripts each say of an agent, and groups attempts by call."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isnan
from typing import Any

from wfsim.model.ledger import State
from wfsim.model.run import list_lengths
from wfsim.records.files import Json, as_text, chars_in
from wfsim.records.record import CLOCK_SLACK_S, ListedCall, Record
from wfsim.records.transcript import PROMPT_HEAD_CHARS, Transcript, is_error_text

DEFAULT_LABEL_CHARS = 60
"""The client labels a call that has no label with this much of its prompt."""
_NO_ROW = ListedCall()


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

    def take(self, event: Json, *, texts: bool) -> None:
        """Add what one line of the journal says."""
        self.key = as_text(event.get("key")) or self.key
        self.label = as_text(event.get("label")) or self.label
        self.phase = as_text(event.get("phase")) or self.phase
        # A stale copy of the journal may repeat a failure that the agent has since got over.
        if event.get("type") == "failed" and self.outcome is None:
            self.outcome = State.FAILED
        elif event.get("type") == "result":
            result = event.get("result")
            self.outcome = State.COMPLETED
            self.result_chars = chars_in(result)
            self.lists = list_lengths(result)
            self.is_structured = isinstance(result, dict)
            if isinstance(result, str):
                self.result_head = result[:PROMPT_HEAD_CHARS]
            if texts:
                self.result = result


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
    has_file: bool = False
    """Of a transcript, which may be unreadable."""
    has_transcript: bool = False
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
            return is_error_text(result) or _comparable(transcript.error).startswith(_comparable(result))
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


@dataclass(eq=False)
class Call:
    """One `agent()` call."""

    attempts: list[Agent]
    """The oldest first."""

    @property
    def last(self) -> Agent:
        """Its latest attempt."""
        return self.attempts[-1]

    @property
    def row(self) -> ListedCall:
        """Its row in the record, or a blank one."""
        return next((agent.row for agent in self.attempts if agent.row), _NO_ROW)

    @cached_property
    def label(self) -> str | None:
        """The latest that the script gave it. The client's default is prompt text, which no report may show."""
        label = None
        for agent in self.attempts:
            if agent.given_label:
                label = agent.given_label
                if _is_prompt_text(label, agent.prompt):
                    return None
        return label

    @cached_property
    def phase(self) -> str | None:
        """The title of its phase."""
        return next((agent.phase for agent in reversed(self.attempts) if agent.phase), None)

    @property
    def model(self) -> str | None:
        """The model that the script named, if the files say that it named one."""
        if self.last.meta.get("modelNotNamed"):
            return None
        return as_text(self.last.meta.get("model"))

    @property
    def agent_type(self) -> str | None:
        """The agent type that the script named, if it named one."""
        agent_type = self.row.agent_type or as_text(self.last.meta.get("agentType"))
        return None if agent_type == "workflow-subagent" else agent_type


def _comparable(text: str) -> str:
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
    if _comparable(label) in (_comparable(prompt[:DEFAULT_LABEL_CHARS]), _comparable(first_line)):
        return True
    is_long = len(label) >= DEFAULT_LABEL_CHARS * 2 // 3
    return is_long and _comparable(prompt).startswith(_comparable(label))


def calls_of(agents: Mapping[str, Agent], record: Record | None) -> list[Call]:
    """Return the calls that some agents, given by id, attempted. The record's come first, in call order."""
    by_id = dict(agents)
    rows = record.rows if record else ()
    listed = [by_id.pop(row.agent_id or "", Agent(row.agent_id)) for row in rows]
    # An agent that was still queued at a stop leaves a line in the journal and nothing else.
    others = [agent for agent in by_id.values() if agent.has_file or agent.entry.outcome is not None]
    others.sort(key=lambda agent: -inf if isnan(agent.transcript.started_s) else agent.transcript.started_s)

    for index, row in enumerate(rows):
        if row.agent_id is None and (agent := _likeliest_agent(row, others)):
            others.remove(agent)  # It must not be priced twice.
            listed[index] = agent
        listed[index].row = row

    calls = _grouped(listed, others, record)
    _set_states(calls, record)
    return calls


def is_running(calls: list[Call], record: Record | None) -> bool:
    """Return whether a launch is under way. A record is written as one ends, so later work is a relaunch's."""
    if record is None or record.status == "running":
        return True
    return any(call.last.last_active_s > record.ended_s + CLOCK_SLACK_S for call in calls)


def _likeliest_agent(row: ListedCall, others: list[Agent]) -> Agent | None:
    """Return the agent of a row that does not name one: it fits the label and the prompt, and is nearest in time."""
    has_run = row.cached or row.tokens or row.state == "done"
    if not has_run:
        return None
    preview = _comparable(row.prompt_preview or "")
    fitting = [
        agent
        for agent in others
        if agent.given_label in (row.label, None)
        and _comparable(agent.transcript.prompt or "").startswith(preview)
    ]
    if not fitting and not row.cached:
        fitting = [agent for agent in others if agent.given_label is None]
    latest_first = reversed(fitting)
    return min(latest_first, key=lambda agent: abs(agent.transcript.started_s - row.started_s), default=None)


def _grouped(listed: list[Agent], others: list[Agent], record: Record | None) -> list[Call]:
    """Return a call for each listed agent. Each other agent joins the call that it attempted, or gets its own."""
    calls = [Call([agent]) for agent in listed]
    calls_by_clue: dict[Hashable, list[Call]] = {}
    for call in calls:
        for clue in _clues(call.last):
            calls_by_clue.setdefault(clue, []).append(call)

    for agent in others:
        # Within a launch a loop may repeat a prompt or a label, so there only the journal's key tells.
        clues = [clue for clue in _clues(agent) if clue[0] == "key" or _is_of_other_launch(agent, record)]
        tied = [calls_by_clue[clue][0] for clue in clues if len(calls_by_clue.get(clue, ())) == 1]
        if tied:
            call = tied[0]
            _insert_by_start(call.attempts, agent, record)
        else:
            call = Call([agent])
            calls.append(call)
        if agent.entry.key:
            calls_by_clue["key", agent.entry.key] = [call]
    return calls


def _is_of_other_launch(agent: Agent, record: Record | None) -> bool:
    if record is None:
        return False
    return not record.started_s - CLOCK_SLACK_S <= agent.transcript.started_s <= record.ended_s


def _clues(agent: Agent) -> Iterator[tuple[Hashable, ...]]:
    """Yield what ties two attempts to one call, the surest first."""
    if agent.entry.key:
        yield "key", agent.entry.key
    if agent.transcript.prompt_hash is not None:
        yield "prompt", agent.transcript.prompt_hash
    if agent.given_label:
        yield "label", agent.given_label, agent.phase


def _insert_by_start(attempts: list[Agent], agent: Agent, record: Record | None) -> None:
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


def _set_states(calls: list[Call], record: Record | None) -> None:
    """Give each agent its state. Only a call's last attempt can still be running."""
    is_live = is_running(calls, record)
    for call in calls:
        for agent in call.attempts:
            went_quiet_earlier = record is not None and agent.last_active_s < record.ended_s
            may_be_running = is_live and agent is call.last and not went_quiet_earlier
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
