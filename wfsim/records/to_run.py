"""Builds a Run from the agents that have been read: its calls, its attempts, and a Ledger of one trial."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import isfinite, isnan, nan
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.errors import Problem
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.naming import call_ids
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.run import RealAttempt, RealCall, Run
from wfsim.model.settings import Settings
from wfsim.model.spread import tidy
from wfsim.records.agents import Agent, Attempts, calls_of, is_running
from wfsim.records.files import as_text, noting, parsed, text_of
from wfsim.records.journal import list_lengths
from wfsim.records.missing import (
    CHARS_PER_TOKEN,
    estimate_missing_output,
    estimate_missing_prompts,
    usage_of_row,
)
from wfsim.records.pricing import Tariffs
from wfsim.records.record import CLOCK_SLACK_S, ListedCall, Record
from wfsim.records.run_files import RunFiles
from wfsim.records.side_requests import with_side_requests
from wfsim.records.stages import CallFacts, stage_names
from wfsim.records.transcript import PROMPT_HEAD_CHARS, TOOL_CALLS, PassKind, UsageTable
from wfsim.records.warnings import about_unread, run_warnings

_DEFAULT_AGENT_TYPE = "workflow-subagent"


def run_of_agents(
    agents_by_id: Mapping[str, Agent],
    files: RunFiles,
    record: Record | None,
    settings: Settings,
    unread: Sequence[Problem] = (),
) -> Run:
    """Return the run of agents that have been read, without what only the main transcript says.

    It fills in the agents' estimates, so they must be fresh.
    """
    unread = list(unread)
    if record and not any(agent.has_transcript or agent.lost_transcript for agent in agents_by_id.values()):
        record = record.with_unlisted_rows()
    stated = record or Record()

    calls = calls_of(agents_by_id, record)
    agents = [agent for attempts in calls for agent in attempts]
    for agent in agents:
        estimate_missing_prompts(agent.transcript, agent.listed.tokens)
        for fork in agent.forks:
            estimate_missing_prompts(fork, displayed_tokens=None)
    estimate_missing_output([transcript for agent in agents for transcript in agent.transcripts])
    usages = [
        with_side_requests(_own_usage(agent, stated), agent.transcript, agent.forks) for agent in agents
    ]
    joined = UsageTable.joined(usages)
    timing = Timing(agents, usages, stated)

    known_calls = []
    known_attempts = []
    facts = []
    for number, attempts in enumerate(calls, start=1):
        call = _real_call(attempts, number, stated)
        known_calls.append(call)
        known_attempts += _real_attempts(attempts, call)
        facts.append(_naming_facts(attempts, call))

    tariffs = Tariffs(settings)
    ledger = _real_ledger(
        calls=calls, facts=facts, usages=usages, joined=joined, timing=timing, record=record, tariffs=tariffs
    )
    is_running = ledger.status[0] == Status.RUNNING
    is_time_partial = _is_time_partial(agents, record)
    script = stated.script or _saved_script(files, unread)
    notices = run_warnings(files, record, agents, is_running=is_running, is_time_partial=is_time_partial)
    return Run(
        id=stated.id or files.id,
        name=stated.name or files.script_name() or files.id,
        ledger=ledger,
        calls=tuple(known_calls),
        notices=(*about_unread(unread), *notices, *tariffs.notices),
        attempts=tuple(known_attempts),
        estimated_tokens=joined.estimated,
        is_aside=joined.is_aside,
        is_delegated=joined.kinds >= PassKind.FORK,
        advisor_usd=tidy(ledger.request_usd[:, joined.kinds == PassKind.ADVICE].sum()),
        forks_usd=tidy(ledger.request_usd[:, joined.kinds == PassKind.FORK].sum()),
        web_searches=round(joined.web_searches.sum()),
        is_time_partial=is_time_partial,
        displayed_tokens=None if is_running else stated.total_tokens,
        last_launch_s=timing.last_launch_s,
        started_at=datetime.fromtimestamp(timing.epoch_s, UTC) if timing.epoch_s > 0 else None,
        client=_latest_client(agents),
        script=script,
        args=stated.args,
    )


def _own_usage(agent: Agent, record: Record) -> UsageTable:
    """Return an agent's own requests: those in its transcript, or else those inferred from its row."""
    if agent.is_by_proxy:
        return usage_of_row(agent.listed, record)
    usage = agent.transcript.usage
    requested = agent.listed.model or record.default_model
    if requested and usage.billing and not usage.billing[0].requested_model:  # Older clients do not log it.
        completed = {billing: billing._replace(requested_model=requested) for billing in set(usage.billing)}
        usage.billing = [completed[billing] for billing in usage.billing]
    return usage


def _is_time_partial(agents: list[Agent], record: Record | None) -> bool:
    """Return whether the run's time rests on its agents' alone, and some of those have no place in time."""
    if record is None or record.duration_s is not None:
        return False
    if len(record.rows) < record.agent_count:
        return True
    return any(agent.is_by_proxy and isnan(agent.listed.started_s) for agent in agents)


def _saved_script(files: RunFiles, unread: list[Problem]) -> str | None:
    """Return the script that the client saved at the launch."""
    path = files.script()
    if path:
        with noting(unread):
            return text_of(path)
    return None


def _latest_client(agents: list[Agent]) -> str | None:
    for agent in reversed(agents):
        if agent.transcript.client:
            return agent.transcript.client
    return None


def _real_call(attempts: Attempts, number: int, record: Record) -> RealCall:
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


def _real_attempts(attempts: Attempts, call: RealCall) -> list[RealAttempt]:
    """Return what is known of each attempt at a call."""
    known = []
    for place, agent in enumerate(attempts):
        last_context_tokens = float(agent.transcript.usage.tokens[:OUTPUT, -1:].sum())
        later = attempts[place + 1 :]
        is_superseded = call.dropped or any(other.state != State.QUEUED for other in later)
        attempt = RealAttempt(
            agent_id=agent.id,
            displayed_tokens=agent.listed.tokens or last_context_tokens,
            by_proxy=agent.is_by_proxy,
            repeated=is_superseded and agent.state == State.COMPLETED,
            replayed=agent.listed.cached,
            extra_passes=sum(
                int(np.count_nonzero(one.usage.kinds != PassKind.ANSWER)) for one in agent.transcripts
            ),
            saved_error=agent.has_saved_error,
            cannot_continue=agent.transcript.cannot_continue,
        )
        known.append(attempt)
    return known


def _naming_facts(attempts: Attempts, call: RealCall) -> CallFacts:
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


def _row_of(attempts: Attempts) -> ListedCall:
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


def _tool_calls(agent: Agent, row: ListedCall) -> int | None:
    if agent.has_transcript:
        return round(float(agent.transcript.sizes[TOOL_CALLS].sum()))
    if row.tool_calls is None:
        return None
    return round(row.tool_calls)


def _has_schema(agent: Agent, row: ListedCall) -> bool:
    return agent.entry.is_structured or agent.transcript.is_structured or row.last_tool == "StructuredOutput"


def _agent_type(agent: Agent, row: ListedCall) -> str | None:
    """Return the agent type that the script named, if it named one."""
    agent_type = row.agent_type or as_text(agent.meta.get("agentType"))
    return None if agent_type == _DEFAULT_AGENT_TYPE else agent_type


def _written_model(agent: Agent) -> str | None:
    """Return the model that the script named, if the files say that it named one."""
    if agent.meta.get("modelNotNamed"):
        return None
    return as_text(agent.meta.get("model"))


def _real_ledger(
    *,
    calls: list[Attempts],
    facts: Sequence[CallFacts],
    usages: Sequence[UsageTable],
    joined: UsageTable,
    timing: Timing,
    record: Record | None,
    tariffs: Tariffs,
) -> Ledger:
    """Return the Ledger. `facts` has an entry for each call, and `usages` one for each attempt.

    `joined` is all of those together.
    """
    stated = record or Record()
    names = stage_names(facts, stated.script, stated.args)
    stages = tuple(dict.fromkeys(names))
    ids = call_ids([call.label or name for call, name in zip(facts, names, strict=True)])

    call_of_agent = np.array([index for index, attempts in enumerate(calls) for _ in attempts], np.int64)
    stage_of_call = np.array([stages.index(name) for name in names], np.int64)
    agents = Agents(
        row=np.zeros(len(usages), np.int64),
        call=call_of_agent,
        stage=stage_of_call[call_of_agent],
        state=np.array([agent.state for attempts in calls for agent in attempts], np.int64),
        queued_s=timing.queued_s,
        started_s=timing.started_s,
        first_request_s=timing.first_request_s,
        ended_s=timing.ended_s,
        prefix_read=np.array([_read_prefix(usage) for usage in usages], np.bool_),
        requests=np.array([len(usage.billing) for usage in usages], np.int64),
    )
    requests = Requests(
        tariff=tariffs.indexes(joined.billing),  # This fills `tariffs.used`.
        start_s=timing.on_clock(joined.start_s),
        end_s=timing.on_clock(joined.end_s),
        tokens=joined.tokens,
    )
    return Ledger(
        stages=stages,
        tariffs=tuple(tariffs.used),
        ids=ids.copy,
        status=np.array([_status(calls, record)], np.int64),
        seconds=np.array([timing.seconds]),
        agents=agents,
        billed=requests,
        fees_usd=tariffs.search_fees_usd(joined.web_searches) if joined.web_searches.any() else None,
    )


def _read_prefix(usage: UsageTable) -> bool:
    return bool(usage.tokens[READ, ~usage.is_aside][:1].any())


def _status(calls: list[Attempts], record: Record | None) -> Status:
    if record is None or is_running(calls, record):
        return Status.RUNNING
    if record.status == "failed":
        return Status.FAILED
    if record.status == "killed":
        return Status.KILLED
    return Status.COMPLETED


class _Moments(NamedTuple):
    """One agent's, in seconds since 1970. Each is NaN if it is unknown or never came."""

    queued_s: float
    started_s: float = nan
    first_request_s: float = nan
    ended_s: float = nan


class Timing:
    """A run's times. All but `epoch_s` are on the run's clock, and the arrays have an entry for each agent."""

    def __init__(self, agents: Sequence[Agent], usages: Sequence[UsageTable], record: Record) -> None:
        moments = [_moments(agent, usage, record) for agent, usage in zip(agents, usages, strict=True)]
        table_s = np.array(moments).reshape(-1, len(_Moments._fields)).T
        self.epoch_s = float(np.fmin.reduce(np.append(table_s, record.started_s)))
        """When the run began, in seconds since 1970, or NaN."""
        self._pauses = _pauses(moments, usages, record, self.epoch_s)

        self.last_launch_s = self._last_launch_s(record)
        table_s = self.on_clock(table_s)
        self.seconds = self._duration_s(record, ends_s=table_s[-1])
        self.queued_s, self.started_s, self.first_request_s, self.ended_s = np.minimum(table_s, self.seconds)

    def on_clock(self, moments_s: Floats) -> Floats:
        """Return moments that are in seconds since 1970 as seconds of the run."""
        paused_s = sum(np.clip(moments_s - from_s, 0, to_s - from_s) for from_s, to_s in self._pauses)
        return np.asarray(moments_s - self.epoch_s - paused_s).round(3)

    def _last_launch_s(self, record: Record) -> float:
        """Return when the record's launch began, which is 0 unless it was a relaunch."""
        launched_s = float(self.on_clock(np.array([record.started_s]))[0])
        if launched_s >= CLOCK_SLACK_S:
            return launched_s
        return 0.0

    def _duration_s(self, record: Record, ends_s: Floats) -> float:
        """Return how long the run took. The record's figure stands, unless agents worked on past it."""
        last_end_s = float(np.fmax.reduce(ends_s, initial=0.0))
        if record.duration_s is None:
            return last_end_s
        recorded_end_s = self.last_launch_s + record.duration_s
        if last_end_s < recorded_end_s + CLOCK_SLACK_S:  # Its clock starts a moment after its first stamp.
            return round(recorded_end_s, 3)
        return last_end_s


def _moments(agent: Agent, usage: UsageTable, record: Record) -> _Moments:
    """Return an agent's moments from all that stamps them. `fmin` and `fmax` pass over what is unknown."""
    row = agent.listed
    if agent.state == State.QUEUED:
        return _Moments(row.queued_s)

    first_request_s = nan
    ended_s = agent.transcript.ended_s
    if usage.billing:
        first_request_s = usage.start_s[0]
        ended_s = np.fmax(ended_s, usage.end_s[-1])
    row_is_of_replay = row.cached and agent.has_transcript
    if not row_is_of_replay:
        ended_s = np.fmax(ended_s, row.ended_s)
    if agent.state == State.STOPPED and agent.row and isfinite(record.ended_s):
        ended_s = np.fmax(ended_s, record.ended_s)

    started_s = np.fmin(agent.started_s, first_request_s)
    return _Moments(
        queued_s=np.fmin(row.queued_s, started_s),
        started_s=started_s,
        first_request_s=first_request_s,
        ended_s=np.fmax(ended_s, started_s),
    )


def _pauses(
    moments: Sequence[_Moments], usages: Sequence[UsageTable], record: Record, epoch_s: float
) -> list[tuple[float, float]]:
    """Return the pauses between launches: the spans outside the record's launch when no agent was at work."""
    if not isfinite(record.ended_s):
        return []
    busy_spans = [(record.started_s, record.ended_s)]
    for own, usage in zip(moments, usages, strict=True):
        ended_s = own.ended_s
        if own.queued_s < record.started_s < ended_s:  # It was stopped, and continued on the relaunch.
            ended_s = max(usage.end_s[usage.end_s < record.started_s], default=own.queued_s)
        if own.queued_s <= ended_s:
            busy_spans.append((own.queued_s, ended_s))

    pauses = []
    busy_until_s = epoch_s
    for from_s, to_s in sorted(busy_spans):
        if from_s > busy_until_s + CLOCK_SLACK_S:
            pauses.append((busy_until_s, from_s))
        busy_until_s = max(busy_until_s, to_s)
    return pauses
