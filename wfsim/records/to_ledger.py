"""Lays a real run's agents and requests out as a Ledger of one trial."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfsim.model.ledger import Agents, Ledger, Status
from wfsim.model.naming import call_ids
from wfsim.model.prices import READ
from wfsim.model.requests import Requests
from wfsim.records.attempts import Attempts, is_running
from wfsim.records.pricing import Tariffs
from wfsim.records.record import Record
from wfsim.records.stages import CallFacts, stage_names
from wfsim.records.timing import Timing
from wfsim.records.transcript import Usage


def real_ledger(
    *,
    calls: list[Attempts],
    facts: Sequence[CallFacts],
    usages: Sequence[Usage],
    joined: Usage,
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
    requests = _requests(joined, timing, tariffs)  # This fills `tariffs.used`.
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


def _read_prefix(usage: Usage) -> bool:
    return bool(usage.tokens[READ, ~usage.is_aside][:1].any())


def _requests(usage: Usage, timing: Timing, tariffs: Tariffs) -> Requests:
    return Requests(
        tariff=np.array([tariffs.index(billing) for billing in usage.billing], np.int64),
        start_s=timing.on_clock(usage.start_s),
        end_s=timing.on_clock(usage.end_s),
        tokens=usage.tokens,
    )


def _status(calls: list[Attempts], record: Record | None) -> Status:
    if record is None or is_running(calls, record):
        return Status.RUNNING
    if record.status == "failed":
        return Status.FAILED
    if record.status == "killed":
        return Status.KILLED
    return Status.COMPLETED
