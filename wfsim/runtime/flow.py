"""The script's side of a launch: which calls it makes, in which order, and where each result leads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from math import inf

import numpy as np

from wfsim.model.ledger import Status
from wfsim.model.plan import Gate, Plan
from wfsim.runtime.replay import Replay

_JOIN, _FAN_OUT, _SPLIT, _SLEEP, _TOO_MANY_ITEMS, _RETURN, _CRASH = map(int, Gate)
_ONE_RESULT = -1
"""A turn that resolves a replayed result instead of starting a fan-out."""


class Graph:
    """A Plan as lists, which Python reads faster than arrays. Every trial of the batch walks its own part."""

    def __init__(self, plan: Plan) -> None:
        gates = plan.gates
        self.calls = plan.calls
        self.kind: list[int] = gates.kind.tolist()
        self.then: list[int] = gates.then.tolist()
        self.count: list[int] = gates.count.tolist()
        """For a join, the branches that it still waits for."""
        self.first: list[int] = gates.first.tolist()
        self.branches: list[int] = plan.branches.tolist()
        gates_before = np.concatenate([[0], (plan.branches < 0).cumsum()])
        ends = gates_before.take(gates.first + gates.count, mode="clip")
        self.opens_with_calls: list[bool] = (ends == gates_before.take(gates.first, mode="clip")).tolist()


class Flow:
    """One trial's script. It takes no time: it runs until every branch waits for an agent."""

    def __init__(
        self, graph: Graph, max_agents: float, replay: Replay | None, sleep: Callable[[float, int], None]
    ) -> None:
        self._graph, self._room, self.replay, self._sleep = graph, max_agents, replay, sleep
        self._kind, self._count = graph.kind, graph.count
        self._turns: deque[int] = deque()
        self._results: list[tuple[float, int, int]] = []
        self._result_turn_queued = False
        self._reruns: list[int] = []
        self._now_s = 0.0
        self.queue: deque[int] = deque()
        """Calls that wait for a slot, first in, first out."""
        self.called: list[int] = []
        self.called_s: list[float] = []
        self.status = Status.RUNNING
        self.ended_s = self.agent_cap_s = self.item_cap_s = inf

    def resume(self, node: int, now_s: float) -> None:
        """Carry one branch on from a node, then take every turn that this leads to."""
        if node < 0:  # the two commonest cases need no turn
            gate = ~node
            if self._kind[gate] == _JOIN and self._count[gate] > 1:
                self._count[gate] -= 1
                return
            if self._kind[gate] == _FAN_OUT and self._call_at_once(gate, now_s):
                return
        self._now_s = now_s
        self._follow(node)
        turns = self._turns
        if self._results:
            self._resolve_results()
        while turns:
            gate = turns.popleft()
            if gate == _ONE_RESULT:
                self._result_turn_queued = False
                self._resolve_one()
            else:
                self._start_branches(gate)
            if self._results:
                self._resolve_results()
        if self._reruns:
            self.queue += self._reruns
            self._reruns.clear()

    def _follow(self, node: int) -> None:
        graph = self._graph
        while node < 0:
            gate = ~node
            kind = graph.kind[gate]
            if kind == _JOIN:
                graph.count[gate] -= 1
                if graph.count[gate]:
                    return
            elif kind == _FAN_OUT:
                self._turns.append(gate)
                return
            elif kind == _TOO_MANY_ITEMS:
                self.item_cap_s = min(self.item_cap_s, self._now_s)
            else:
                self._pass(gate, kind)
                return
            node = graph.then[gate]
        if self._room <= 0:
            self._refuse(node)
            return
        self._room -= 1  # replayed calls count too
        self.called.append(node)
        self.called_s.append(self._now_s)
        if self.replay and (saved := self.replay.saved_result(node)):
            order = saved.ended_s if self.replay.in_finishing_order else 0.0
            heappush(self._results, (order, len(self.called), node))
        elif self.replay and self.replay.queues_last(node):
            self._reruns.append(node)
        else:
            self.queue.append(node)

    def _start_branches(self, gate: int) -> None:
        if not self._call_at_once(gate, self._now_s):
            first = self._graph.first[gate]
            for node in self._graph.branches[first : first + self._count[gate]]:
                self._follow(node)

    def _call_at_once(self, gate: int, now_s: float) -> bool:
        """Queue all of a fan-out's branches together, if each is a call that nothing refuses or replays."""
        graph, count = self._graph, self._count[gate]
        if not graph.opens_with_calls[gate] or count > self._room or self.replay:
            return False
        calls = graph.branches[graph.first[gate] : graph.first[gate] + count]
        self._room -= count
        self.called += calls
        self.called_s += [now_s] * count
        self.queue += calls
        return True

    def _refuse(self, call: int) -> None:
        """The call throws."""
        if self.status is Status.RUNNING:
            self.agent_cap_s = min(self.agent_cap_s, self._now_s)
            self._follow(self._graph.calls.on_throw.item(call))

    def _pass(self, gate: int, kind: int) -> None:
        if kind == _SPLIT:
            self._start_branches(gate)
        elif kind == _SLEEP:
            self._sleep(self._graph.count[gate] / 1000, self._graph.then[gate])
        elif self.status is Status.RUNNING:
            self.status = Status.COMPLETED if kind == _RETURN else Status.FAILED
            self.ended_s, self._room = self._now_s, 0

    def _resolve_results(self) -> None:
        """Replayed results all resolve before the next turn, unless each has a turn of its own."""
        if not (self.replay and self.replay.in_finishing_order):
            while self._results:
                self._resolve_one()
        elif not self._result_turn_queued:
            self._result_turn_queued = True
            self._turns.append(_ONE_RESULT)

    def _resolve_one(self) -> None:
        *_, call = heappop(self._results)
        self._follow(self._graph.calls.then.item(call))
