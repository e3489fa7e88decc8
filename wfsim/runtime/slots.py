"""The agents' side of a launch, on SimPy: the queue, the slots, the hold and the usage limit."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from math import ceil, inf, nan
from typing import Any, NamedTuple

import numpy as np
import simpy
from simpy.events import NORMAL

from wfsim.model.arrays import Ints
from wfsim.model.client import WARM_S
from wfsim.model.ledger import State
from wfsim.model.plan import Calls, Fate
from wfsim.runtime.flow import Flow, Graph
from wfsim.runtime.prefixes import INSTANT_S
from wfsim.runtime.replay import Replay
from wfsim.runtime.stagger import Stagger
from wfsim.runtime.usage import Load

Story = Generator[simpy.Event, Any, None]


class Outage(NamedTuple):
    """The usage limit refuses every request in this span. If it has no end, the agents fail."""

    from_s: float
    until_s: float


_NO_OUTAGE = Outage(inf, inf)


class Refusal(NamedTuple):
    """An attempt that the usage limit ended."""

    call: int
    state: State
    started_s: float
    hold_s: float
    requests: int
    ended_s: float


class Roster:
    """What the slots need to know of each call in a batch, and what they write down about it."""

    def __init__(self, calls: Calls, load: Load, group: Ints) -> None:
        self.calls, self.load = calls, load
        self.group: list[int] = group.tolist()
        self.duration_s: list[float] = load.duration_s.tolist()
        exits = np.where(load.fate == Fate.THROWS, calls.on_throw, calls.on_null)
        self.exit: list[int] = np.where(load.fate == Fate.SUCCEEDS, calls.then, exits).tolist()
        last_response_s = load.duration_s - load.request_s + load.first_response_s
        is_steady = (load.requests > 0) & (load.request_s <= WARM_S)
        self.warms_for_s: list[float] = np.where(is_steady, last_response_s + WARM_S, 0).tolist()
        """From its first request. Zero unless it keeps its prefix warm without a break."""
        self.started_s = [nan] * len(group)
        self.hold_s: dict[int, float] = {}
        self.kept_requests: dict[int, int] = {}
        """Of agents that continue from an earlier launch."""
        self.refusals: list[Refusal] = []


class _Slot(simpy.Event):
    """Fires when its agent ends, and is then scheduled again for the next: cheaper than a timeout for each."""

    call: int

    def __init__(self, env: simpy.Environment) -> None:
        super().__init__(env)
        self._ok, self._value = True, None  # born triggered, as a Timeout is


class Slots:
    """One trial. An ordinary agent is a single event; one that meets the usage limit is a process."""

    def __init__(
        self,
        graph: Graph,
        roster: Roster,
        stagger: Stagger,
        slots: int,
        max_agents: float,
        replay: Replay | None,
        outages: Sequence[Outage],
    ) -> None:
        self._env = simpy.Environment(0.0)
        self._roster, self._stagger, self._replay, self._outages = roster, stagger, replay, outages
        self._free: list[_Slot] = []
        self._unmade = slots
        self._plain_until_s = -inf if outages or replay else inf
        """An agent that ends before this needs no thought about the usage limit or an earlier launch."""
        self._flow = Flow(graph, max_agents, replay, self._sleep)
        self._on_end: list[Any] = [self._tell_replay, self._carry_on] if replay else [self._carry_on]

    def run(self, entry: int) -> Flow:
        self._wake(entry)
        self._env.run()
        flow = self._flow
        del self._flow, self._on_end  # these refer back here, which would keep the whole batch in memory
        return flow

    def _carry_on(self, ended: _Slot | None) -> None:
        """Let the script go on from an agent's result, then give each free slot to the oldest call."""
        env, roster, free, flow, stagger = self._env, self._roster, self._free, self._flow, self._stagger
        now_s = env.now
        if ended is not None:
            free.append(ended)
            flow.resume(roster.exit[ended.call], now_s)
        while flow.queue and (free or self._make_slot()):
            slot = free.pop()
            slot.call = call = flow.queue.popleft()
            slot.callbacks = self._on_end
            if now_s + roster.duration_s[call] >= self._plain_until_s and self._takes_over(slot, now_s):
                continue
            roster.started_s[call] = now_s
            group, warms_for_s = roster.group[call], roster.warms_for_s[call]
            if warms_for_s and stagger.warm_from_s[group] <= now_s <= stagger.warm_until_s[group]:
                if (
                    now_s + warms_for_s > stagger.warm_until_s[group]
                ):  # nearly every agent: it only renews warmth
                    stagger.warm_until_s[group] = now_s + warms_for_s
                env.schedule(slot, NORMAL, roster.duration_s[call])
            else:
                env.schedule(slot, NORMAL, self._hold_s(call, now_s) + roster.duration_s[call])

    def _make_slot(self) -> bool:
        """Most runs never need all of theirs."""
        if self._unmade:
            self._unmade -= 1
            self._free.append(_Slot(self._env))
        return bool(self._free)

    def _tell_replay(self, ended: _Slot) -> None:
        assert self._replay is not None
        self._replay.ended(ended.call)

    def _hold_s(self, call: int, now_s: float) -> float:
        """The stagger's hold on an agent that has just taken a slot. Its responses then warm its prefix."""
        roster, stagger = self._roster, self._stagger
        group, warms_for_s = roster.group[call], roster.warms_for_s[call]
        first_response_s = roster.load.first_response_s.item(call)
        hold_s = roster.hold_s[call] = stagger.hold_s(group, now_s, first_response_s)
        if warms_for_s:
            stagger.warm(
                group, now_s, now_s + hold_s + first_response_s, now_s + hold_s + warms_for_s - WARM_S
            )
        elif self._requests(call):
            self._env.process(self._warm_now_and_then(call, hold_s))
        return hold_s

    def _warm_now_and_then(self, call: int, hold_s: float) -> Story:
        """An agent whose requests are so far apart that its prefix goes cold between them."""
        env, load = self._env, self._roster.load
        wait_s = hold_s
        for _ in range(self._requests(call)):
            yield env.timeout(wait_s)
            response_s = env.now + load.first_response_s.item(call)
            self._stagger.warm(self._roster.group[call], env.now, response_s, response_s)
            wait_s = load.request_s.item(call)

    def _takes_over(self, slot: _Slot, now_s: float) -> bool:
        """Credit an agent with what it brings from an earlier launch, and see to it if an outage could touch it."""
        call, replay = slot.call, self._replay
        if replay and call in replay.continued:
            self._keep_requests(call, replay.continued[call].finished_requests)
        ahead = next((outage for outage in self._outages if now_s < outage.until_s), _NO_OUTAGE)
        near_s = ahead.from_s - self._stagger.longest_hold_s
        if not replay:
            self._plain_until_s = near_s
        if now_s + self._roster.duration_s[call] < near_s:
            return False
        if ahead.from_s <= now_s and ahead.until_s == inf:
            self._fail(slot, Refusal(call, State.FAILED, now_s, 0.0, 0, now_s))
        else:
            self._env.process(self._work_under_limit(slot))
        return True

    def _fail(self, slot: _Slot, refusal: Refusal) -> None:
        roster = self._roster
        roster.refusals.append(refusal)
        roster.exit[slot.call] = roster.calls.on_null.item(slot.call)
        self._env.schedule(slot)

    def _work_under_limit(self, slot: _Slot) -> Story:
        env, roster, call = self._env, self._roster, slot.call
        while True:
            for outage in self._outages:
                if outage.from_s <= env.now < outage.until_s < inf:  # no agent starts during a wait
                    yield env.timeout(outage.until_s - env.now)
            started_s, hold_s = env.now, self._hold_s(call, env.now)
            refused = self._first_refusal(call, started_s + hold_s)
            if refused is None:
                roster.started_s[call] = started_s
                env.schedule(slot, NORMAL, hold_s + roster.duration_s[call])
                return
            outage, sent = refused
            yield env.timeout(hold_s + sent * roster.load.request_s.item(call))
            roster.hold_s.pop(call, None)
            if outage.until_s == inf:
                self._fail(slot, Refusal(call, State.FAILED, started_s, hold_s, sent, env.now))
                return
            roster.refusals.append(Refusal(call, State.BLOCKED, started_s, hold_s, sent, env.now))
            yield env.timeout(max(outage.until_s - env.now, 0))

    def _first_refusal(self, call: int, first_request_s: float) -> tuple[Outage, int] | None:
        """The outage that the agent runs into, and how many requests it has made by then."""
        request_s = max(self._roster.load.request_s.item(call), INSTANT_S)
        for outage in self._outages:
            sent = max(ceil((outage.from_s - INSTANT_S - first_request_s) / request_s), 0)
            if (
                sent < self._requests(call)
                and first_request_s + sent * request_s < outage.until_s - INSTANT_S
            ):
                return outage, sent
        return None

    def _requests(self, call: int) -> int:
        return self._roster.load.requests.item(call) - self._roster.kept_requests.get(call, 0)

    def _keep_requests(self, call: int, finished: int) -> None:
        roster = self._roster
        kept = roster.kept_requests[call] = min(finished, max(roster.load.requests.item(call) - 1, 0))
        saved_s = kept * roster.load.request_s.item(call)
        roster.duration_s[call] -= saved_s
        roster.warms_for_s[call] = max(roster.warms_for_s[call] - saved_s, 0)

    def _sleep(self, seconds: float, node: int) -> None:
        self._env.timeout(seconds).callbacks.append(lambda _: self._wake(node))

    def _wake(self, node: int) -> None:
        self._flow.resume(node, self._env.now)
        self._carry_on(None)
