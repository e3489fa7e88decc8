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
_NO_CALL = -1
"""The script itself waits, for a timer or for its start, and holds no slot."""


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
    then: int
    """The node from which the script goes on."""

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
        self._env = simpy.Environment()
        self._roster, self._stagger, self._replay, self._outages = roster, stagger, replay, outages
        self._limit_near_s = -inf if outages else inf
        self._free = slots
        self._spare: list[_Slot] = []
        self._flow = Flow(graph, max_agents, replay, self._sleep)
        self._on_end: list[Any] = [self._carry_on]

    def run(self, entry: int) -> Flow:
        self._sleep(0, entry)
        self._env.run()
        flow = self._flow
        del self._flow, self._on_end  # these refer back here, which would keep the whole batch in memory
        return flow

    def _carry_on(self, ended: _Slot) -> None:
        """Let the script go on, then give each free slot to the call that has waited longest."""
        env, roster, replay, queue = self._env, self._roster, self._replay, self._flow.queue
        now_s, spare, stagger = env.now, self._spare, self._stagger
        spare.append(ended)
        if ended.call != _NO_CALL:
            self._free += 1
            if replay:
                replay.ended(ended.call)
        self._flow.resume(ended.then, now_s)
        while queue and self._free:
            call = queue.popleft()
            self._free -= 1
            if replay and call in replay.continued:
                self._keep_requests(call, replay.continued[call].finished_requests)
            busy_s = roster.duration_s[call]
            if now_s + busy_s >= self._limit_near_s and self._meets_limit(call, now_s):
                continue
            roster.started_s[call] = now_s
            group, warm_until_s = roster.group[call], now_s + roster.warms_for_s[call]
            if (
                not stagger.warm_from_s[group] <= now_s <= stagger.warm_until_s[group]
                or warm_until_s == now_s
            ):
                busy_s += self._hold_s(call, now_s)
            elif warm_until_s > stagger.warm_until_s[group]:
                stagger.warm_until_s[group] = warm_until_s
            slot = spare.pop() if spare else _Slot(env)  # `_occupy`, inlined on the hot path
            slot.call, slot.then, slot.callbacks = call, roster.exit[call], self._on_end
            env.schedule(slot, NORMAL, busy_s)

    def _occupy(self, call: int, then: int, seconds: float) -> None:
        slot = _Slot(self._env)
        slot.call, slot.then, slot.callbacks = call, then, self._on_end
        self._env.schedule(slot, NORMAL, seconds)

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

    def _meets_limit(self, call: int, now_s: float) -> bool:
        """Takes the agent over if an outage could touch it."""
        ahead = next((outage for outage in self._outages if now_s < outage.until_s), _NO_OUTAGE)
        self._limit_near_s = ahead.from_s - self._stagger.longest_hold_s
        if now_s + self._roster.duration_s[call] < self._limit_near_s:
            return False
        if ahead.from_s <= now_s and ahead.until_s == inf:
            self._fail(Refusal(call, State.FAILED, now_s, 0.0, 0, now_s))
        else:
            self._env.process(self._work_under_limit(call))
        return True

    def _fail(self, refusal: Refusal) -> None:
        self._roster.refusals.append(refusal)
        self._occupy(refusal.call, self._roster.calls.on_null.item(refusal.call), 0)

    def _work_under_limit(self, call: int) -> Story:
        env, roster = self._env, self._roster
        while True:
            for outage in self._outages:
                if outage.from_s <= env.now < outage.until_s < inf:  # no agent starts during a wait
                    yield env.timeout(outage.until_s - env.now)
            started_s, hold_s = env.now, self._hold_s(call, env.now)
            refused = self._first_refusal(call, started_s + hold_s)
            if refused is None:
                roster.started_s[call] = started_s
                self._occupy(call, roster.exit[call], hold_s + roster.duration_s[call])
                return
            outage, sent = refused
            yield env.timeout(hold_s + sent * roster.load.request_s.item(call))
            roster.hold_s.pop(call, None)
            if outage.until_s == inf:
                self._fail(Refusal(call, State.FAILED, started_s, hold_s, sent, env.now))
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
        self._occupy(_NO_CALL, node, seconds)
