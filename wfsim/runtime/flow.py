"""The script's side of a launch: which calls it makes, in which order, and where each result leads.

A node is a call or a gate. Call c is node c, from 0 up. Gate g is node ~g, which is -1 - g, so every gate is negative.

A branch is followed until it makes a call, which normally joins the `queue` for a slot. Three things wait before that:

    turns      work that JavaScript puts off, oldest first: starting a fan-out, or resolving one replayed result
    replayed   results from an earlier launch's journal. They take no slot, and their branches go on between turns
    reruns     calls that failed in that launch. They join the queue only once no turn or replayed result is left
"""

from __future__ import annotations

from collections import deque
from heapq import heappop, heappush
from math import inf

import numpy as np

from wfsim.model.ledger import Status
from wfsim.model.plan import Gate, Plan
from wfsim.runtime.replay import Replay

# As plain numbers, which compare faster than the members of an enum.
_JOIN = int(Gate.JOIN)
_FAN_OUT = int(Gate.FAN_OUT)
_SPLIT = int(Gate.SPLIT)
_SLEEP = int(Gate.SLEEP)
_TOO_MANY_ITEMS = int(Gate.TOO_MANY_ITEMS)
_RETURN = int(Gate.RETURN)

_ONE_RESULT = -1
"""A turn that resolves a replayed result instead of starting a fan-out."""


class Graph:
    """A Plan's gates as lists, which Python reads faster than arrays. Each trial walks its own part."""

    def __init__(self, plan: Plan) -> None:
        gates = plan.gates
        self.calls = plan.calls
        self.kind: list[int] = gates.kind.tolist()
        self.then: list[int] = gates.then.tolist()
        self._whole_count: list[int] = gates.count.tolist()
        self.count = self._whole_count.copy()
        """A join's branches that are still awaited, a fan-out's or a split's width, or a sleep's milliseconds."""
        self._first: list[int] = gates.first.tolist()
        self._branches: list[int] = plan.branches.tolist()

        gates_so_far = np.concatenate([[0], (plan.branches < 0).cumsum()])
        gates_before = gates_so_far.take(gates.first, mode="clip")
        gates_after = gates_so_far.take(gates.first + gates.count, mode="clip")
        self.opens_with_calls: list[bool] = (gates_before == gates_after).tolist()
        """For a fan-out, whether every branch begins with a call."""

    def rewind(self) -> None:
        """Let every join wait for all its branches again, so that a trial can be walked anew."""
        self.count = self._whole_count.copy()

    def branches(self, gate: int) -> list[int]:
        """Return the first node of each branch of a fan-out or a split."""
        first = self._first[gate]
        return self._branches[first : first + self.count[gate]]


class Flow:
    """One trial's script. It takes no time: it runs until every branch waits for an agent or a timer.

    As in JavaScript, some of its work is put off to a later turn: the start of a fan-out, and a replayed result.
    """

    def __init__(self, graph: Graph, max_agents: float, replay: Replay | None) -> None:
        self.replay = replay
        self.queue: deque[int] = deque()
        """Calls that wait for a slot, first in, first out."""
        self.sleeps: deque[tuple[float, int]] = deque()
        """Timers that are yet to be started: how many seconds, and the node that follows."""
        self.called: list[int] = []
        self.called_s: list[float] = []
        self.status = Status.RUNNING
        self.ended_s = inf
        self.agent_cap_s = inf
        self.item_cap_s = inf

        self._graph = graph
        self._calls_left = max_agents
        self._now_s = 0.0
        self._turns: deque[int] = deque()
        self._replayed: list[tuple[float, int, int]] = []
        """A heap of the results that are yet to be resolved: their order, their number and their call."""
        self._has_result_turn = False
        self._reruns: list[int] = []
        """Calls that join the queue only when every turn has been taken."""

    def take_result(self, call: int, node: int, now_s: float) -> None:
        """Go on to a node now that a call's agent has ended. The commonest ways on need no turn, and come first."""
        self._now_s = now_s
        if self.replay:
            self.replay.ended(call)
        elif node >= 0 and self._calls_left > 0:
            self._call(node)
            return
        graph = self._graph
        while node < 0:
            gate = ~node
            kind = graph.kind[gate]
            if kind == _JOIN:
                graph.count[gate] -= 1
                if graph.count[gate]:
                    return
                node = graph.then[gate]
            elif kind != _FAN_OUT:
                break
            elif graph.count[gate] == 1:  # nothing else waits for a turn, so its one branch goes straight on
                [node] = graph.branches(gate)
            elif self._call_all_branches(gate):
                return
            else:
                break
        self.resume(node, now_s)

    def resume(self, node: int, now_s: float) -> None:
        """Carry one branch on from a node, then take every turn that this leads to."""
        self._now_s = now_s
        self._follow(node)
        while self._turns or self._replayed:
            if self._replayed:
                self._resolve_replayed()
            if self._turns:
                self._take_turn(self._turns.popleft())
        if self._reruns:
            self.queue += self._reruns
            self._reruns.clear()

    def _take_turn(self, turn: int) -> None:
        if turn == _ONE_RESULT:
            self._has_result_turn = False
            self._resolve_next()
        else:
            self._start_branches(turn)

    def _follow(self, node: int) -> None:
        """Pass through gates until the branch makes a call, waits or ends."""
        graph = self._graph
        while node < 0:
            gate = ~node
            kind = graph.kind[gate]
            if kind == _JOIN:
                graph.count[gate] -= 1
                if graph.count[gate]:
                    return
            elif kind == _TOO_MANY_ITEMS:
                self.item_cap_s = min(self.item_cap_s, self._now_s)
            else:
                self._stop_at(gate, kind)
                return
            node = graph.then[gate]
        self._call(node)

    def _stop_at(self, gate: int, kind: int) -> None:
        """Do what a gate does at which the branch goes no further for now."""
        if kind == _FAN_OUT:
            self._turns.append(gate)
        elif kind == _SPLIT:
            self._start_branches(gate)
        elif kind == _SLEEP:
            milliseconds = self._graph.count[gate]
            self.sleeps.append((milliseconds / 1000, self._graph.then[gate]))
        elif self.status is Status.RUNNING:
            self.status = Status.COMPLETED if kind == _RETURN else Status.FAILED
            self.ended_s = self._now_s
            self._calls_left = 0

    def _call(self, call: int) -> None:
        """Make a call: it throws at the agent cap, and is otherwise replayed or queued."""
        if self._calls_left <= 0:
            self._throw_at_cap(call)
            return
        self._calls_left -= 1  # replayed calls count too
        self.called.append(call)
        self.called_s.append(self._now_s)

        replay = self.replay
        if replay is None:
            self.queue.append(call)
        elif saved := replay.saved_result(call):
            order = saved.ended_s if replay.in_finishing_order else 0.0
            heappush(self._replayed, (order, len(self.called), call))
        elif replay.queues_last(call):
            self._reruns.append(call)
        else:
            self.queue.append(call)

    def _throw_at_cap(self, call: int) -> None:
        if self.status is Status.RUNNING:
            self.agent_cap_s = min(self.agent_cap_s, self._now_s)
            self._follow(self._graph.calls.on_throw.item(call))

    def _start_branches(self, gate: int) -> None:
        if not self._call_all_branches(gate):
            for node in self._graph.branches(gate):
                self._follow(node)

    def _call_all_branches(self, gate: int) -> bool:
        """Queue a fan-out's branches together, if each is a call that nothing refuses or replays.

        Returns whether it did.
        """
        graph = self._graph
        count = graph.count[gate]
        if not graph.opens_with_calls[gate] or count > self._calls_left or self.replay:
            return False
        calls = graph.branches(gate)
        self._calls_left -= count
        self.called += calls
        self.called_s += [self._now_s] * count
        self.queue += calls
        return True

    def _resolve_replayed(self) -> None:
        """Resolve all replayed results before the next turn or, on newer clients, give the next a turn."""
        assert self.replay is not None
        if not self.replay.in_finishing_order:
            while self._replayed:
                self._resolve_next()
        elif not self._has_result_turn:
            self._has_result_turn = True
            self._turns.append(_ONE_RESULT)

    def _resolve_next(self) -> None:
        _, _, call = heappop(self._replayed)
        self._follow(self._graph.calls.then.item(call))
