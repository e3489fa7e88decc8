"""Runs each trial of a batch through the slots, and gathers the times into columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np
import simpy

from wfsim.model import client
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.journal import Entry, Journal, Verdict, Why
from wfsim.model.ledger import Agents, State, Status
from wfsim.model.plan import Fate, Plan
from wfsim.model.settings import Settings
from wfsim.runtime.flow import Flow, Graph
from wfsim.runtime.outage import Meter, Outage
from wfsim.runtime.replay import replay_of
from wfsim.runtime.roster import Refusal, Roster
from wfsim.runtime.slots import Slots, Stagger
from wfsim.runtime.usage import Load


@dataclass(frozen=True)
class Schedule:
    """When each agent of a batch ran, and how each trial ended."""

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


class Conditions(NamedTuple):
    """How the usage limit bears on one trial."""

    outages: Sequence[Outage] = ()
    meter: Meter | None = None


class _Trial(NamedTuple):
    """What one trial wrote down, beside its entries in the Roster."""

    flow: Flow
    refusals: list[Refusal]


class Scheduler:
    """Simulates the trials of a plan. Under a usage limit, a trial is run again with each outage that is found."""

    def __init__(
        self,
        plan: Plan,
        load: Load,
        *,
        prefix_groups: Ints,
        settings: Settings,
        journals: Sequence[Journal],
        limits: bool,
    ) -> None:
        """`journals`, if there are any, has an entry per trial."""
        self._entries: list[int] = plan.entry.tolist()
        self._graph = Graph(plan)
        self._roster = Roster(plan.calls, load, prefix_groups[plan.calls.stage])
        self._prefix_groups = prefix_groups
        self._group_count = int(prefix_groups.max()) + 1
        self._slot_count = settings.slots
        self._longest_hold_s = settings.stagger
        self._rules = client.relaunch_rules(settings.client)
        self._journals = journals
        self._max_agents = client.MAX_AGENTS if limits else inf
        self._trials: dict[int, _Trial] = {}

    def run(self, conditions: Mapping[int, Conditions]) -> None:
        """Simulate some trials, by row. The first call must name them all."""
        if self._trials:
            self._graph.rewind()
            for row in conditions:
                self._roster.forget(self._trials[row].flow.called)
        for row, own in conditions.items():
            self._trials[row] = self._simulated(row, own)

    def schedule(self, rows: Iterable[int]) -> Schedule:
        """Return the times of the agents in these trials, as they last ran. The other trials show no agents."""
        every_flow = [trial.flow for trial in self._trials.values()]
        return _gathered([self._trials[row] for row in rows], every_flow, self._roster)

    def _simulated(self, row: int, conditions: Conditions) -> _Trial:
        roster = self._roster
        env = simpy.Environment(0.0)
        stagger = Stagger(env, roster, self._group_count, self._longest_hold_s)
        replay = None
        if self._journals:
            journal = self._journals[row]
            replay = replay_of(journal, self._rules, roster)
            for stage, used_s in journal.prefix_used_s.items():
                stagger.note_earlier_use(self._prefix_groups[stage], used_s)
        flow = Flow(self._graph, self._max_agents, replay)
        slots = Slots(
            env,
            self._slot_count,
            flow=flow,
            roster=roster,
            stagger=stagger,
            outages=conditions.outages,
            meter=conditions.meter,
        )
        slots.wake(self._entries[row])
        env.run()
        return _Trial(flow, slots.refusals)


def _gathered(trials: list[_Trial], every_flow: list[Flow], roster: Roster) -> Schedule:
    """Turn what the trials wrote down into columns."""
    flows = [trial.flow for trial in trials]
    refusals = [refusal for trial in trials for refusal in trial.refusals]
    calls = len(roster.started_s)
    verdicts: dict[int, Verdict] = {}
    continued: dict[int, Entry] = {}
    for flow in flows:
        if flow.replay:
            verdicts |= flow.replay.verdicts
            continued |= flow.replay.continued
    replayed = [call for call, verdict in verdicts.items() if verdict.why is Why.UNCHANGED]
    kept_requests = _column(roster.kept_requests, calls).astype(np.int64)
    refused = np.zeros(calls, np.bool_)
    refused[[refusal.call for refusal in refusals if refusal.is_final]] = True

    agents = _last_attempts(flows, roster, kept_requests, replayed)
    if refusals:
        agents = _with_refusals(agents, refusals, refused)

    # A script that waits for a promise that never settles fails, and has no end of its own.
    status = np.array([flow.status for flow in every_flow])
    status[status == Status.RUNNING] = Status.FAILED
    seconds = np.array([flow.ended_s for flow in every_flow])
    if np.isinf(seconds).any():
        last_end_s = np.zeros(len(seconds))
        np.fmax.at(last_end_s, agents.row, agents.ended_s)
        seconds = np.where(np.isinf(seconds), last_end_s, seconds)

    return Schedule(
        agents=agents,
        status=status,
        seconds=seconds,
        agent_cap_s=np.array([flow.agent_cap_s for flow in every_flow]),
        item_cap_s=np.array([flow.item_cap_s for flow in every_flow]),
        kept_requests=kept_requests,
        refused=refused,
        verdicts=verdicts,
        continued=continued,
    )


def _last_attempts(flows: list[Flow], roster: Roster, kept_requests: Ints, replayed: list[int]) -> Agents:
    """Return an entry for each call that was made, in call order."""
    called: list[int] = []
    called_s: list[float] = []
    for flow in flows:
        called += flow.called
        called_s += flow.called_s
    call = np.fromiter(called, np.int64, len(called))
    queued_s = np.fromiter(called_s, np.float64, len(called))

    load = roster.load
    started_s = np.asarray(roster.started_s)[call]
    hold_s = _column(roster.hold_s, len(kept_requests))[call]
    duration_s = (load.duration_s - kept_requests * load.request_s)[call]
    ended_s = started_s + (hold_s + duration_s)
    state = np.where(load.fate[call] == Fate.SUCCEEDS, State.COMPLETED, State.FAILED)
    requests = (load.requests - kept_requests)[call]
    requests[np.isnan(started_s)] = 0
    if replayed:
        is_replayed = np.isin(call, replayed)
        state[is_replayed] = State.REPLAYED
        ended_s[is_replayed] = queued_s[is_replayed]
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
    """Put each attempt that the usage limit ended before the call's last attempt or, if it failed, in its place."""
    call, is_final, started_s, hold_s, requests, ended_s = map(np.array, zip(*refusals, strict=True))
    state = np.where(is_final, State.FAILED, State.BLOCKED)
    place_of_call = np.zeros(len(failed), np.int64)
    place_of_call[agents.call] = np.arange(len(agents.call))
    surviving = np.flatnonzero(~failed[agents.call])
    places = np.concatenate([place_of_call[call], surviving])
    attempts = replace(
        agents.take(places),
        state=np.concatenate([state, agents.state[surviving]]),
        started_s=np.concatenate([started_s, agents.started_s[surviving]]),
        first_request_s=np.concatenate([started_s + hold_s, agents.first_request_s[surviving]]),
        ended_s=np.concatenate([ended_s, agents.ended_s[surviving]]),
        requests=np.concatenate([requests, agents.requests[surviving]]),
    )
    return attempts.take(places.argsort(kind="stable"))


def _column(by_call: Mapping[int, float], calls: int) -> Floats:
    """Return a value for every call: zero for those that have none."""
    column = np.zeros(calls)
    column[list(by_call)] = list(by_call.values())
    return column
