"""Runs each trial of a batch through the slots, and gathers the times into columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from wfsim.model import client
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.journal import Entry, Journal, Verdict, Why
from wfsim.model.ledger import Agents, State, Status
from wfsim.model.plan import Fate, Plan
from wfsim.model.settings import Settings
from wfsim.runtime.flow import Flow, Graph
from wfsim.runtime.replay import Replay
from wfsim.runtime.slots import Outage, Refusal, Roster, Slots
from wfsim.runtime.stagger import Stagger
from wfsim.runtime.usage import Load


@dataclass(frozen=True)
class Schedule:
    agents: Agents
    """In call order within each trial. Which of them read their prefix is not known yet."""
    status: Ints
    seconds: Floats
    agent_cap_s: Floats
    """When each trial's first call was refused; infinite if none was."""
    item_cap_s: Floats
    kept_requests: Ints
    """By call: requests that a continued agent brings from an earlier launch."""
    refused: Bools
    """By call: the usage limit failed it."""
    verdicts: Mapping[int, Verdict]
    continued: Mapping[int, Entry]


def schedule(
    plan: Plan,
    load: Load,
    groups: Ints,
    settings: Settings,
    journals: Sequence[Journal],
    outages: Sequence[Sequence[Outage]],
    limits: bool,
) -> Schedule:
    graph, roster = Graph(plan), Roster(plan.calls, load, groups[plan.calls.stage])
    rules, slots, group_count = client.relaunch_rules(settings.client), settings.slots, groups.max() + 1
    flows = []
    for row, entry in enumerate(plan.entry.tolist()):
        stagger, replay = Stagger(group_count, settings.stagger), None
        if journals:
            replay = Replay(journals[row], rules, plan.calls)
            for stage, used_s in journals[row].prefix_used_s.items():
                stagger.warm(groups[stage], -inf, -inf, used_s)
        trial = Slots(
            graph, roster, stagger, slots, client.MAX_AGENTS if limits else inf, replay, outages[row]
        )
        flows.append(trial.run(entry))

    replays = [flow.replay for flow in flows if flow.replay]
    verdicts = {call: verdict for replay in replays for call, verdict in replay.verdicts.items()}
    refused = np.zeros(len(load.fate), np.bool_)
    refused[[refusal.call for refusal in roster.refusals if refusal.state is State.FAILED]] = True
    kept = _column(roster.kept_requests, len(load.fate)).astype(np.int64)
    agents = _agents(
        flows, roster, kept, [call for call, (why, _) in verdicts.items() if why is Why.UNCHANGED]
    )
    if roster.refusals:
        agents = _with_refusals(agents, roster.refusals, refused)
    seconds = np.array([flow.ended_s for flow in flows])
    # A script that waits for a promise that never settles has no end of its own.
    for row in np.flatnonzero(np.isinf(seconds)).tolist():
        seconds[row] = np.nanmax(agents.ended_s[agents.row == row], initial=0)
    return Schedule(
        agents=agents,
        status=np.array([Status.FAILED if flow.status is Status.RUNNING else flow.status for flow in flows]),
        seconds=seconds,
        agent_cap_s=np.array([flow.agent_cap_s for flow in flows]),
        item_cap_s=np.array([flow.item_cap_s for flow in flows]),
        kept_requests=kept,
        refused=refused,
        verdicts=verdicts,
        continued={call: entry for replay in replays for call, entry in replay.continued.items()},
    )


def _agents(flows: list[Flow], roster: Roster, kept: Ints, replayed_calls: list[int]) -> Agents:
    called: list[int] = []
    called_s: list[float] = []
    for flow in flows:
        called += flow.called
        called_s += flow.called_s
    load = roster.load
    call, queued_s = (
        np.fromiter(called, np.int64, len(called)),
        np.fromiter(called_s, np.float64, len(called)),
    )
    started_s = np.fromiter(roster.started_s, np.float64, len(kept))[call]
    hold_s = _column(roster.hold_s, len(kept))[call]
    ended_s = started_s + (hold_s + (load.duration_s - kept * load.request_s)[call])
    state = np.where(load.fate[call] == Fate.SUCCEEDS, State.COMPLETED, State.FAILED)
    requests = (load.requests - kept)[call]
    if replayed_calls:
        replayed = np.isin(call, replayed_calls)
        state[replayed], requests[replayed], ended_s[replayed] = State.REPLAYED, 0, queued_s[replayed]
    return Agents(
        row=roster.calls.row[call],
        call=call,
        stage=roster.calls.stage[call],
        state=state,
        queued_s=queued_s,
        started_s=started_s,
        first_request_s=started_s + hold_s,
        ended_s=ended_s,
        prefix_read=np.zeros(len(call), np.bool_),
        requests=requests,
    )


def _with_refusals(agents: Agents, refusals: list[Refusal], failed: Bools) -> Agents:
    """Put each attempt that the usage limit ended before the call's last attempt, or in its place."""
    place_of = np.zeros(len(failed), np.int64)
    place_of[agents.call] = np.arange(len(agents.call))
    call, state, started_s, hold_s, requests, ended_s = map(np.array, zip(*refusals, strict=True))
    own = {
        "state": state,
        "started_s": started_s,
        "first_request_s": started_s + hold_s,
        "ended_s": ended_s,
        "requests": requests,
    }
    places = np.concatenate([place_of[call], np.flatnonzero(~failed[agents.call])])
    attempts = agents.take(places)
    for name, values in own.items():
        getattr(attempts, name)[: len(call)] = values
    return attempts.take(places.argsort(kind="stable"))


def _column(by_call: Mapping[int, float], calls: int) -> Floats:
    column = np.zeros(calls)
    column[list(by_call)] = list(by_call.values())
    return column
