"""Builds a Run from the agents that have been read: its calls, its attempts, a Ledger of one trial, and warnings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from math import isfinite, isnan, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.errors import Problem
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.naming import call_ids
from wfsim.model.notice import Notice
from wfsim.model.prices import INPUT, OUTPUT, READ
from wfsim.model.run import RealAttempt, RealCall, Run, list_lengths
from wfsim.model.settings import Settings
from wfsim.model.spread import tidy
from wfsim.notices import about_bill
from wfsim.records.agents import Agent, Call, calls_of, is_running
from wfsim.records.files import noting, parsed, text_of
from wfsim.records.missing import (
    CHARS_PER_TOKEN,
    TOKENS_PER_SEARCH,
    estimate_missing_output,
    estimate_missing_prompts,
    side_requests,
    usage_of_row,
)
from wfsim.records.pricing import Tariffs
from wfsim.records.record import CLOCK_SLACK_S, UNLISTED, Record
from wfsim.records.run_files import RunFiles
from wfsim.records.stages import stage_names
from wfsim.records.transcript import TOOL_CALLS, PassKind, Transcript, UsageTable

_ENDS: dict[str | None, Status] = {"failed": Status.FAILED, "killed": Status.KILLED}

_MOST_NAMED_FILES = 3
_LEAST_SHARE_OF_DISPLAYED = 0.9
_LEAST_SHARE_REREAD = 0.9
_LEAST_TELLING_REQUESTS = 3


def run_of_agents(
    agents_by_id: Mapping[str, Agent],
    files: RunFiles,
    record: Record | None,
    settings: Settings,
    unread: list[Problem],
) -> Run:
    """Return the run of agents that have been read, without what only the main transcript says.

    It fills in the agents' estimates, so they must be fresh.
    """
    if record and not any(agent.has_file for agent in agents_by_id.values()):
        record = record.with_unlisted_rows()
    stated = record or Record()
    calls = calls_of(agents_by_id, record)
    agents = [agent for call in calls for agent in call.attempts]
    status = Status.RUNNING if is_running(calls, record) else _ENDS.get(stated.status, Status.COMPLETED)

    for agent in agents:
        estimate_missing_prompts(agent.transcript, agent.listed.tokens)
        for fork in agent.forks:
            estimate_missing_prompts(fork, displayed_tokens=None)
    estimate_missing_output([transcript for agent in agents for transcript in agent.transcripts])
    usages = [_whole_usage(agent, stated) for agent in agents]
    joined = UsageTable.joined(usages)
    timing = _Timing(agents, usages, stated)

    names = stage_names(calls, stated.script, stated.args)
    tariffs = Tariffs(settings)
    requests = Requests(
        tariff=tariffs.indexes(joined.billing),  # This fills `tariffs.used`.
        start_s=timing.on_clock(joined.start_s),
        end_s=timing.on_clock(joined.end_s),
        tokens=joined.tokens,
    )
    ledger = Ledger(
        stages=tuple(dict.fromkeys(names)),
        tariffs=tuple(tariffs.used),
        ids=call_ids([call.label or name for call, name in zip(calls, names, strict=True)]).copy,
        status=np.array([status], np.int64),
        seconds=np.array([timing.seconds]),
        agents=_ledger_agents(calls, names, usages, timing),
        billed=requests,
        fees_usd=tariffs.search_fees_usd(joined.web_searches) if joined.web_searches.any() else None,
    )

    script = stated.script
    if not script and (saved_script := files.script()):
        with noting(unread):
            script = text_of(saved_script)
    is_time_partial = _is_time_partial(agents, record)
    notices = _warnings(files, record, agents, status, is_time_partial=is_time_partial)
    return Run(
        id=stated.id or files.id,
        name=stated.name or files.script_name() or files.id,
        ledger=ledger,
        calls=tuple(_real_call(call, number, stated) for number, call in enumerate(calls, start=1)),
        notices=(*about_unread(unread), *notices, *tariffs.notices),
        attempts=tuple(attempt for call in calls for attempt in _real_attempts(call, stated)),
        estimated_tokens=joined.estimated,
        is_aside=joined.is_aside,
        is_delegated=joined.kinds >= PassKind.FORK,
        advisor_usd=tidy(ledger.request_usd[:, joined.kinds == PassKind.ADVICE].sum()),
        forks_usd=tidy(ledger.request_usd[:, joined.kinds == PassKind.FORK].sum()),
        web_searches=round(joined.web_searches.sum()),
        is_time_partial=is_time_partial,
        displayed_tokens=None if status == Status.RUNNING else stated.total_tokens,
        last_launch_s=timing.last_launch_s,
        started_at=datetime.fromtimestamp(timing.epoch_s, UTC) if timing.epoch_s > 0 else None,
        client=next((agent.transcript.client for agent in reversed(agents) if agent.transcript.client), None),
        script=script,
        args=stated.args,
    )


def _whole_usage(agent: Agent, record: Record) -> UsageTable:
    """Return an agent's own requests together with all that were made for it, in the order of time."""
    own = _own_usage(agent, record)
    others = []
    if aside := side_requests(agent.transcript):
        others.append(UsageTable.of(aside))
    for fork in agent.forks:
        usage = UsageTable.joined([fork.usage, UsageTable.of(side_requests(fork))])
        if own.billing:  # Otherwise its forks' steps are all that is known of the agent.
            usage.kinds[usage.kinds != PassKind.ADVICE] = PassKind.FORK
        others.append(usage)
    return UsageTable.joined([own, *others]).by_start() if others else own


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


def _is_dropped(call: Call, record: Record) -> bool:
    """Return whether only an earlier launch made a call."""
    is_listed = any(agent.row for agent in call.attempts)
    return not is_listed and call.last.transcript.started_s < record.started_s - CLOCK_SLACK_S


def _real_call(call: Call, number: int, record: Record) -> RealCall:
    """Return what is known of a call, mostly from its last attempt. Calls are numbered from 1."""
    row = call.row
    entry = call.last.entry
    transcript = call.last.transcript
    tool_calls = transcript.usage.sizes[TOOL_CALLS].sum() if call.last.has_transcript else row.tool_calls
    return RealCall(
        label=call.label or f"agent:{number}",
        phase=call.phase,
        lists=entry.lists or list_lengths(parsed(row.result_preview or "null")),
        result_tokens=None if entry.result_chars is None else entry.result_chars / CHARS_PER_TOKEN,
        tool_calls=None if tool_calls is None else round(tool_calls),
        by_proxy=call.last.is_by_proxy,
        dropped=_is_dropped(call, record),
        has_schema=entry.is_structured or transcript.is_structured or row.last_tool == "StructuredOutput",
        is_isolated=call.last.meta.get("spawnedWithWorktree") is True,
        agent_type=call.agent_type,
        effort=transcript.effort,
        model=call.model,
        prompt=transcript.prompt if transcript.keeps_text else None,
        result=entry.result,
    )


def _real_attempts(call: Call, record: Record) -> Iterator[RealAttempt]:
    """Yield what is known of each attempt at a call."""
    for place, agent in enumerate(call.attempts):
        last_context_tokens = float(agent.transcript.usage.tokens[:OUTPUT, -1:].sum())
        ran_again = any(later.state != State.QUEUED for later in call.attempts[place + 1 :])
        yield RealAttempt(
            agent_id=agent.id,
            displayed_tokens=agent.listed.tokens or last_context_tokens,
            by_proxy=agent.is_by_proxy,
            repeated=agent.state == State.COMPLETED and (ran_again or _is_dropped(call, record)),
            replayed=agent.listed.cached,
            extra_passes=sum(int((one.usage.kinds != PassKind.ANSWER).sum()) for one in agent.transcripts),
            saved_error=agent.has_saved_error,
            cannot_continue=agent.transcript.cannot_continue,
        )


def _ledger_agents(calls: list[Call], names: list[str], usages: list[UsageTable], timing: _Timing) -> Agents:
    """Return the Ledger's agents, given the name of each call's stage and the usage of each attempt."""
    stages = list(dict.fromkeys(names))
    attempts = np.array([len(call.attempts) for call in calls], np.int64)
    return Agents(
        row=np.zeros(len(usages), np.int64),
        call=np.arange(len(calls)).repeat(attempts),
        stage=np.array([stages.index(name) for name in names], np.int64).repeat(attempts),
        state=np.array([agent.state for call in calls for agent in call.attempts], np.int64),
        queued_s=timing.queued_s,
        started_s=timing.started_s,
        first_request_s=timing.first_request_s,
        ended_s=timing.ended_s,
        prefix_read=np.array([usage.tokens[READ, ~usage.is_aside][:1].any() for usage in usages], np.bool_),
        requests=np.array([len(usage.billing) for usage in usages], np.int64),
    )


class _Moments(NamedTuple):
    """One agent's, in seconds since 1970. Each is NaN if it is unknown or never came."""

    queued_s: float
    started_s: float = nan
    first_request_s: float = nan
    ended_s: float = nan


class _Timing:
    """A run's times. All but `epoch_s` are on the run's clock, and the arrays have an entry for each agent."""

    def __init__(self, agents: Sequence[Agent], usages: Sequence[UsageTable], record: Record) -> None:
        moments = [_moments(agent, usage, record) for agent, usage in zip(agents, usages, strict=True)]
        table_s = np.array(moments).reshape(-1, len(_Moments._fields)).T
        self.epoch_s = float(np.fmin.reduce(np.append(table_s, record.started_s)))
        """When the run began, in seconds since 1970, or NaN."""
        self._pauses = _pauses(moments, usages, record, self.epoch_s)

        launched_s = float(self.on_clock(np.array(record.started_s)))
        self.last_launch_s = launched_s if launched_s >= CLOCK_SLACK_S else 0.0
        """When the record's launch began, which is 0 unless it was a relaunch."""
        table_s = self.on_clock(table_s)
        self.seconds = self._duration_s(record, ends_s=table_s[-1])
        self.queued_s, self.started_s, self.first_request_s, self.ended_s = np.minimum(table_s, self.seconds)

    def on_clock(self, moments_s: Floats) -> Floats:
        """Return moments that are in seconds since 1970 as seconds of the run."""
        paused_s = sum(np.clip(moments_s - from_s, 0, to_s - from_s) for from_s, to_s in self._pauses)
        return np.asarray(moments_s - self.epoch_s - paused_s).round(3)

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


# What the bill estimates or leaves out.


def _warnings(
    files: RunFiles, record: Record | None, agents: Sequence[Agent], status: Status, *, is_time_partial: bool
) -> Iterator[Notice]:
    """Yield the warnings about a run's files, in the order in which they are shown."""
    if files.record and record is None:
        yield about_bill.unreadable_record(file=files.path.name)
    elif record and record.is_damaged:
        yield about_bill.damaged_record()
    elif status == Status.RUNNING:
        yield about_bill.still_running()
    if record and record.is_notification:
        yield about_bill.notification()
    else:
        if proxies := sum(agent.is_by_proxy for agent in agents):
            yield about_bill.by_proxy(agents=proxies)
        if record:
            yield from _about_totals(files, record)
    if is_time_partial:
        yield about_bill.partial_time()
    if unpriced := _unpriced_agents(files, agents):
        yield about_bill.unpriced_agents(agents=unpriced)
    if errors := sum(agent.has_saved_error for agent in agents):
        yield about_bill.error_results(agents=errors)
    yield from _about_transcripts(agents)


def about_unread(unread: Sequence[Problem]) -> list[Notice]:
    """Return a warning that names each file or folder which could not be read, up to a limit."""
    problems = list(dict.fromkeys(unread))
    named = problems[:_MOST_NAMED_FILES]
    notices = [about_bill.unreadable_file(file=problem.file, reason=problem.message) for problem in named]
    rest = [Path(problem.file or "").name for problem in problems[_MOST_NAMED_FILES:]]
    if rest:
        notices.append(about_bill.more_unreadable_files(files=rest))
    return notices


def _about_totals(files: RunFiles, record: Record) -> Iterator[Notice]:
    """Yield a warning if the record's totals are not those of the agents that it lists."""
    unlisted = sum(row.phase == UNLISTED for row in record.rows)
    if unlisted:
        yield about_bill.unlisted_agents(agents=unlisted)
    elif record.total_tokens and not files.folders and record.listed_tokens != record.total_tokens:
        yield about_bill.totals_differ(listed_tokens=record.listed_tokens, total_tokens=record.total_tokens)


def _unpriced_agents(files: RunFiles, agents: Sequence[Agent]) -> int:
    unpriced = sum(map(_answered_with_no_figures, agents))
    if files.folders:
        return unpriced
    # A record alone has the figures of each call's last attempt.
    retries = sum(round(agent.listed.attempt) - 1 for agent in agents)
    return unpriced + max(retries, 0)


def _answered_with_no_figures(agent: Agent) -> bool:
    if agent.transcript.usage.billing or agent.listed.tokens:
        return False
    lost_transcript = agent.has_file and not agent.has_transcript
    return lost_transcript or agent.state in (State.COMPLETED, State.REPLAYED)


def _about_transcripts(agents: Sequence[Agent]) -> Iterator[Notice]:
    """Yield warnings about counts that are missing or wrong, about damage, and about requests that no file states."""
    transcripts = [transcript for agent in agents for transcript in agent.transcripts]
    if unreported := sum(one.unreported for one in transcripts):
        yield about_bill.no_usage(responses=unreported)
    if doubled := sum(map(_counts_cache_as_input, transcripts)):
        yield about_bill.cache_counted_twice(agents=doubled)
    if advice := sum(one.uncounted_advice for one in transcripts):
        yield about_bill.uncounted_advice(calls=advice)
    if compactions := sum(int((one.usage.kinds == PassKind.COMPACTION).sum()) for one in transcripts):
        yield about_bill.api_compactions(compactions=compactions)

    if bad_lines := sum(one.bad_lines for one in transcripts):
        yield about_bill.skipped_lines(lines=bad_lines)
    if short := sum(map(_stops_short, agents)):
        yield about_bill.short_transcripts(agents=short)

    if unlogged := sum(len(one.unlogged_compactions) for one in transcripts):
        yield about_bill.unlogged_compactions(compactions=unlogged)
    if searches := sum(len(one.searches) for one in transcripts):
        yield about_bill.web_searches(searches=searches, tokens_each=TOKENS_PER_SEARCH)
    if lost_forks := sum(agent.lost_forks for agent in agents):
        yield about_bill.unpriced_forks(forks=lost_forks)
    if starters := sum(any(one.own_sessions for one in agent.transcripts) for agent in agents):
        yield about_bill.own_sessions(agents=starters)


def _counts_cache_as_input(transcript: Transcript) -> bool:
    """Return whether each request reads about the input of the one before, and has all that as input again."""
    tokens = transcript.usage.tokens
    if tokens.shape[1] < _LEAST_TELLING_REQUESTS or tokens[INPUT, -1] <= tokens[READ, -1]:
        return False
    earlier_input = tokens[INPUT, :-1]
    read = tokens[READ, 1:]
    is_reread = (read > _LEAST_SHARE_REREAD * earlier_input) & (read <= earlier_input)
    return bool(is_reread.mean() > 0.5 and (tokens[INPUT] >= tokens[READ]).all())


def _stops_short(agent: Agent) -> bool:
    """Return whether the record shows more work than the agent's transcript does."""
    usage = agent.transcript.usage
    if not usage.billing or (agent.listed.tool_calls or 0) < usage.sizes[TOOL_CALLS].sum():
        return False
    if agent.transcript.error or agent.state != State.COMPLETED:
        return False
    last_context = usage.tokens[:, -1].sum()
    return bool(last_context < _LEAST_SHARE_OF_DISPLAYED * (agent.listed.tokens or 0))
