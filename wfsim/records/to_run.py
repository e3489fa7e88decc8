"""Builds a Run from a run's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import isnan

from wfsim.model.errors import Problem
from wfsim.model.ledger import Status
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.spread import tidy
from wfsim.records.attempts import calls_of
from wfsim.records.disk import noting
from wfsim.records.json_files import text_of
from wfsim.records.missing_output import estimate_missing_output
from wfsim.records.missing_prompts import estimate_missing_prompts
from wfsim.records.missing_transcript import usage_of_row
from wfsim.records.pricing import Tariffs
from wfsim.records.real_agent import Agent
from wfsim.records.record import Record
from wfsim.records.run_files import RunFiles
from wfsim.records.side_requests import with_side_requests
from wfsim.records.timing import Timing
from wfsim.records.to_calls import naming_facts, real_attempts, real_call
from wfsim.records.to_ledger import real_ledger
from wfsim.records.transcript import Kind, Usage
from wfsim.records.warnings import about_unread, run_warnings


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
    joined = Usage.joined(usages)
    timing = Timing(agents, usages, stated)

    known_calls = []
    known_attempts = []
    facts = []
    for number, attempts in enumerate(calls, start=1):
        call = real_call(attempts, number, stated)
        known_calls.append(call)
        known_attempts += real_attempts(attempts, call)
        facts.append(naming_facts(attempts, call))

    tariffs = Tariffs(settings)
    ledger = real_ledger(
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
        is_delegated=joined.kinds >= Kind.FORK,
        advisor_usd=tidy(ledger.request_usd[:, joined.kinds == Kind.ADVICE].sum()),
        forks_usd=tidy(ledger.request_usd[:, joined.kinds == Kind.FORK].sum()),
        web_searches=round(joined.web_searches.sum()),
        is_time_partial=is_time_partial,
        displayed_tokens=None if is_running else stated.total_tokens,
        last_launch_s=timing.last_launch_s,
        started_at=datetime.fromtimestamp(timing.epoch_s, UTC) if timing.epoch_s > 0 else None,
        client=_latest_client(agents),
        script=script,
        args=stated.args,
    )


def _own_usage(agent: Agent, record: Record) -> Usage:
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
