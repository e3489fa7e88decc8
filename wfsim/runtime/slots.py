"""The agents' side of a launch, on SimPy: each slot is a process that runs one agent after another.

An agent that has a slot may still be held, while a sibling is about to cache its prefix. That is the `Stagger`.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from math import inf
from typing import TypeAlias

import simpy
from simpy.events import NORMAL

from wfsim.model.client import WARM_S
from wfsim.runtime.flow import Flow
from wfsim.runtime.outage import Meter, Outage, first_refusal
from wfsim.runtime.prefixes import INSTANT_S, UNSHARED
from wfsim.runtime.roster import Refusal, Roster

Process: TypeAlias = Generator[simpy.Event, None, None]


class Slots:
    """Runs the agents that one trial's script calls, as many at a time as there are slots."""

    def __init__(
        self,
        env: simpy.Environment,
        count: int,
        *,
        flow: Flow,
        roster: Roster,
        stagger: Stagger,
        outages: Sequence[Outage],
        meter: Meter | None,
    ) -> None:
        self.refusals: list[Refusal] = []
        self._env = env
        self._free = count
        self._flow = flow
        self._roster = roster
        self._stagger = stagger
        self._meter = meter
        self._outages = list(outages)
        self._clear_until_s = outages[0].from_s - INSTANT_S if outages else inf
        """When the first outage that is not yet over begins."""

    def wake(self, node: int) -> None:
        """Let the script go on from a node, and start what it calls."""
        self._flow.resume(node, self._env.now)
        self._start_what_waits()

    def _slot(self, call: int) -> Process:
        """Run this call's agent, and then the oldest call in the queue for as long as there is one.

        Each turn of the loop is an agent's life, or one attempt at it. A trial's time goes on this loop, so what
        nearly every agent does is written out here, and only what is rare has a method of its own.
        """
        env = self._env
        flow = self._flow
        roster = self._roster
        alarm = Alarm(env)
        now_s = env.now
        while True:
            outage = self._outage_at(now_s) if now_s >= self._clear_until_s else None
            if outage and outage.is_final:
                self._refuse(Refusal(call, True, now_s, hold_s=0.0, requests=0, ended_s=now_s))
            elif outage:
                yield alarm.after(outage.until_s - now_s)
            else:
                # The agent is held while a sibling is about to cache its prefix.
                hold_s = self._stagger.admit(call, now_s)
                # Then it sends its requests one after another, and ends, unless the usage limit refuses one.
                busy_s = hold_s + roster.duration_s[call]
                if now_s + busy_s < self._clear_until_s or not (refusal := self._refusal(call, hold_s)):
                    roster.started_s[call] = now_s
                    yield alarm.after(busy_s)
                    now_s += busy_s
                else:
                    outage, sent = refusal
                    yield from self._break_off(call, hold_s, sent, outage)

            if outage:
                now_s = env.now
                if not outage.is_final:
                    continue  # the limit has reset, and the agent starts over
            if self._meter and self._meter.runs_out(call, roster.started_s[call], now_s):
                return

            # The script takes its result, and the slot takes the next call.
            flow.take_result(call, roster.next_node[call], now_s)
            if not flow.queue:
                break
            call = flow.queue.popleft()
            if self._free or flow.sleeps:
                self._start_what_waits()
        self._free += 1
        self._start_what_waits()

    def _outage_at(self, now_s: float) -> Outage | None:
        """Return the outage that is in force, if any, and forget those that are over."""
        outages = self._outages
        while outages and outages[0].until_s <= now_s:
            outages.pop(0)
        self._clear_until_s = outages[0].from_s - INSTANT_S if outages else inf
        return outages[0] if self._clear_until_s <= now_s else None

    def _refusal(self, call: int, hold_s: float) -> tuple[Outage, int] | None:
        """Return the outage that an agent that starts now runs into, and how many requests it has sent by then."""
        roster = self._roster
        first_request_s = self._env.now + hold_s
        return first_refusal(self._outages, first_request_s, roster.requests(call), roster.request_s(call))

    def _break_off(self, call: int, hold_s: float, sent: int, outage: Outage) -> Process:
        """Run an agent until the usage limit refuses a request. It then fails, or waits for the reset."""
        env = self._env
        started_s = env.now
        yield env.timeout(hold_s + sent * self._roster.request_s(call))
        self._refuse(Refusal(call, outage.is_final, started_s, hold_s, sent, env.now))
        if not outage.is_final:
            yield env.timeout(max(outage.until_s - env.now, 0))

    def _refuse(self, refusal: Refusal) -> None:
        self.refusals.append(refusal)
        self._roster.refuse(refusal)

    def _start_what_waits(self) -> None:
        """Start the script's timers, and give each free slot to the oldest call in the queue."""
        flow = self._flow
        while flow.sleeps:
            seconds, node = flow.sleeps.popleft()
            self._env.process(self._sleep(seconds, node))
        while flow.queue and self._free:
            self._free -= 1
            self._env.process(self._slot(flow.queue.popleft()))

    def _sleep(self, seconds: float, node: int) -> Process:
        yield self._env.timeout(seconds)
        self.wake(node)


class Stagger:
    """What the client believes of each prefix group in one trial. The server's cache has its own clock."""

    def __init__(self, env: simpy.Environment, roster: Roster, groups: int, longest_hold_s: float) -> None:
        self._env = env
        self._roster = roster
        self._longest_hold_s = longest_hold_s
        self._leader_until_s = [-inf] * groups
        self._warm_from_s = [-inf] * groups
        self._warm_until_s = [-inf] * groups
        # A group that is warm for ever holds no one.
        self._warm_until_s[UNSHARED] = inf
        if not longest_hold_s:
            self._warm_until_s = [inf] * groups

    def admit(self, call: int, now_s: float) -> float:
        """Return how long an agent that starts now is held, and note the warmth that its responses bring."""
        roster = self._roster
        group = roster.prefix_group[call]
        warms_for_s = roster.warms_for_s[call]
        warm_until_s = self._warm_until_s[group]
        is_warm = self._warm_from_s[group] <= now_s <= warm_until_s
        if is_warm and warms_for_s:  # nearly every agent: it only renews the warmth
            if now_s + warms_for_s > warm_until_s:
                self._warm_until_s[group] = now_s + warms_for_s
            return 0.0

        hold_s = 0.0 if is_warm else self._follow_or_lead(call, now_s)
        roster.hold_s[call] = hold_s
        if warms_for_s:
            first_s = now_s + hold_s + roster.first_response_s(call)
            last_s = now_s + hold_s + warms_for_s - WARM_S
            self._warm(group, now_s, first_s, last_s)
        elif roster.requests(call):
            self._env.process(self._warm_now_and_then(call, hold_s))
        return hold_s

    def note_earlier_use(self, group: int, used_s: float) -> None:
        """Note that an earlier launch used this prefix, at a time before this one's start."""
        self._warm(group, -inf, -inf, used_s)

    def _follow_or_lead(self, call: int, now_s: float) -> float:
        """Return the hold of an agent whose prefix is cold. With no leader to wait for, it becomes one."""
        group = self._roster.prefix_group[call]
        if now_s < self._leader_until_s[group]:
            return min(self._leader_until_s[group] - now_s, self._longest_hold_s)
        # Those behind a leader go when its response begins, or when it fails instead.
        self._leader_until_s[group] = now_s + self._roster.first_response_s(call)
        return 0.0

    def _warm(self, group: int, now_s: float, first_s: float, last_s: float) -> None:
        """Note responses that will begin between two times, never further apart than warmth lasts."""
        if now_s > self._warm_until_s[group] or first_s < self._warm_from_s[group]:
            self._warm_from_s[group] = first_s
        self._warm_until_s[group] = max(self._warm_until_s[group], last_s + WARM_S)

    def _warm_now_and_then(self, call: int, hold_s: float) -> Generator[simpy.Event, None, None]:
        """Follow an agent whose requests are so far apart that its prefix goes cold between them."""
        env = self._env
        roster = self._roster
        wait_s = hold_s
        for _ in range(roster.requests(call)):
            yield env.timeout(wait_s)
            response_s = env.now + roster.first_response_s(call)
            self._warm(roster.prefix_group[call], env.now, response_s, response_s)
            wait_s = roster.request_s(call)


class Alarm:
    """What one process waits on, time after time. A new Timeout for each agent would add a tenth to a trial."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._timeout: simpy.Timeout | None = None

    def after(self, seconds: float) -> simpy.Event:
        """Return an event that happens so long from now. The one before it must have happened."""
        timeout = self._timeout
        if timeout is None:
            timeout = self._timeout = self._env.timeout(seconds)
        else:
            timeout.callbacks = []  # SimPy takes an event with a list of callbacks to be still to come
            self._env.schedule(timeout, NORMAL, seconds)
        return timeout
