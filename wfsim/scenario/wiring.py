"""Collects the nodes and links of a graph, many at a time, keeps it small, and packs it into a Plan.

Nested steps can ask for 4096² calls, of which the agent cap lets 1,000 run.
Each step may lay out only so many items or rounds in a trial: its room. Under the agent cap, those that
would be called last are cut, and afterwards `Room.sufficed` checks that the cap would have refused them.
Without the cap, a sample is laid out, in which each stands for several.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, Keys, running_totals, starts, totals, unroll
from wfsim.model.client import MAX_AGENTS
from wfsim.model.plan import Calls, Gate, Gates, Plan, PlanTooLargeError
from wfsim.scenario.threads import Scope, Threads

MAX_NODES = 1_000_000

ROOMS = (1_500, 12_000, 200_000)
"""The sizes that are tried in turn. The first is enough wherever each item or round makes a call."""
_SPARE_TURNS = 16
"""How often loops may be told to ask again, before their rounds too are sampled."""


class _GateColumns(NamedTuple):
    node: Ints
    kind: Ints
    branch_count: Ints
    first_branch: Ints
    """A fan-out's branches start at nodes in a row, from this one on."""


@dataclass(frozen=True)
class CallBlock:
    """The calls that one agent step makes in one scope. Each array has an entry for each thread."""

    name: str
    stage: int
    threads: Threads
    nodes: Ints
    key: Keys
    fate: Ints
    read_tokens: Floats

    def calls(self, then: Ints, number: Ints) -> Calls:
        """Return those that are in no surplus round, given where each node leads and its `number` in the Plan."""
        kept = self.threads.happening()
        scope, at, items = self.threads.where(kept)
        key = self.key[kept]
        next_node = number[then[self.nodes[kept]]]
        return Calls(
            row=scope.row[at],
            stage=np.full(len(at), self.stage),
            key=key,
            identity=key,
            lane=key,
            fate=self.fate[kept],
            items=items,
            rank=scope.rank[at],
            read_tokens=self.read_tokens[kept],
            weight=scope.weight[at],
            then=next_node,
            on_null=next_node if scope.item_end is None else number[scope.item_end[at]],
            on_throw=number[scope.on_throw[at]],
        )


class Wiring:
    """A graph under construction, whose nodes are numbered as they come.

    A node that is neither a call nor a gate just passes on to the next, and is dropped from the Plan.
    """

    def __init__(self) -> None:
        self._node_count = 0
        self.calls: list[CallBlock] = []
        self._gates: list[_GateColumns] = []
        self._links: list[tuple[Ints, Ints]] = []

    def nodes(self, count: int) -> Ints:
        """Return this many new nodes. Raises PlanTooLargeError."""
        first = self._node_count
        self._node_count += count
        if self._node_count > MAX_NODES:
            raise PlanTooLargeError(f"lays out more than {MAX_NODES:,} steps in one run")
        return np.arange(first, self._node_count)

    def add_calls(self, block: CallBlock) -> None:
        """Make calls of the block's nodes, and add one to each of its threads."""
        self.calls.append(block)
        self.append(block.threads, first=block.nodes, last=block.nodes)

    def gates(self, kind: Gate, branch_count: Ints, first_branch: Ints | None = None) -> Ints:
        """Return a new gate for each entry of `branch_count`. Only a fan-out has a `first_branch`."""
        nodes = self.nodes(len(branch_count))
        if first_branch is None:
            first_branch = nodes  # never read
        self._gates.append(_GateColumns(nodes, np.full(len(nodes), kind), branch_count, first_branch))
        return nodes

    def link(self, source: Ints, target: Ints) -> None:
        """Lead each source to its target, in place of any earlier link from it."""
        self._links.append((source, target))

    def append(self, threads: Threads, *, first: Ints, last: Ints) -> None:
        """Add a stretch of the graph to each thread: it enters at `first`, and goes on from `last`."""
        self.link(threads.scope.tail[threads.at], first)
        threads.scope.tail[threads.at] = last

    def fork(self, threads: Threads, count: Ints, heads: Ints) -> Ints:
        """Start `count` branches from each thread, at `heads`. Return the join at which each one's meet."""
        has_branches = count > 0
        joins = np.zeros(len(count), np.int64)
        joins[has_branches] = self.gates(Gate.JOIN, count[has_branches])
        forks = self.gates(Gate.FAN_OUT, count[has_branches], heads[starts(count)[has_branches]])
        self.append(threads.where(has_branches), first=forks, last=joins[has_branches])
        return joins

    def chain(self, threads: Threads, count: Ints, *, heads: Ints, tails: Ints) -> None:
        """Add `count` rounds to each thread, one after another. Each runs from its head to its tail."""
        # This also leads a thread's last round to the next thread's first, until its next step relinks it.
        self.link(tails[:-1], heads[1:])
        has_rounds = count > 0
        first_round = starts(count)[has_rounds]
        last_round = first_round + count[has_rounds] - 1
        self.append(threads.where(has_rounds), first=heads[first_round], last=tails[last_round])

    def pack(self, entry: Ints, work: Floats) -> Plan:
        """Return the finished graph as a Plan, in which each trial starts at its `entry`."""
        then = np.arange(self._node_count)
        for source, target in self._links:
            then[source] = target
        call_nodes = np.concatenate([block.nodes[block.threads.happening()] for block in self.calls])
        gates = _GateColumns(*_joined(self._gates))
        number = _plan_numbers(then, call_nodes, gates.node)
        calls = [block.calls(then, number) for block in self.calls]

        branches_started = np.where(gates.kind == Gate.FAN_OUT, gates.branch_count, 0)
        fan_out, nth_branch = unroll(branches_started)
        return Plan(
            entry=number[entry],
            calls=Calls(*_joined(vars(part).values() for part in calls)),
            gates=Gates(
                kind=gates.kind,
                then=number[then[gates.node]],
                count=gates.branch_count,
                first=starts(branches_started),
            ),
            branches=number[gates.first_branch[fan_out] + nth_branch],
            ids=partial(_ids_of, self.calls),  # a lambda would keep results from pickling
            work=work,
        )


def _joined(blocks: Iterable[Iterable[np.ndarray]]) -> list[np.ndarray]:
    """Return each column with its parts from all the blocks end to end."""
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _plan_numbers(then: Ints, call_nodes: Ints, gate_nodes: Ints) -> Ints:
    """Return each node's number in the Plan. One that just passes on gets that of the call or gate ahead."""
    ahead = then.copy()
    ahead[call_nodes] = call_nodes
    ahead[gate_nodes] = gate_nodes
    while True:
        further = ahead[ahead]  # each turn doubles the stride, so long chains take few turns
        if np.array_equal(further, ahead):
            break
        ahead = further
    numbers = np.zeros(len(then), np.int64)
    numbers[call_nodes] = np.arange(len(call_nodes))
    numbers[gate_nodes] = ~np.arange(len(gate_nodes))
    return numbers[ahead]


def _ids_of(blocks: list[CallBlock]) -> list[str]:
    """Return each call's id, in the order of the Plan's calls."""
    ids: list[str] = []
    for block in blocks:
        suffixes = block.threads.scope.suffixes
        ids += [block.name + suffixes[thread] for thread in block.threads.reached().at.tolist()]
    return ids


class Allotment(NamedTuple):
    """What a step may lay out."""

    laid_out: Ints
    """For each thread: a number of items or rounds."""
    weight: Floats
    """For each thread: how many each of those stands for."""
    was_cut: Bools
    """For each trial: whether some were left out."""


class Cut(NamedTuple):
    """A step that did not get all that it asked for."""

    trials: Bools
    short: Threads
    """The threads that it left short."""
    scopes: Sequence[Scope]
    """What it did lay out: the items of a fan-out, or a loop's rounds in each turn."""


class Room:
    """Decides how many items or rounds each step lays out, and remembers where it had to cut."""

    def __init__(self, size: int, *, trials: int, limits: bool) -> None:
        self._size = size
        self._trials = trials
        self.limits = limits
        self._cuts: list[Cut] = []
        self._spare_turns = _SPARE_TURNS

    def allot(self, threads: Threads, wanted: Ints, *, rounds: bool = False, alike: bool = True) -> Allotment:
        """Return how many of the items, or `rounds`, that each thread wants are laid out.

        Rounds that decay or may end the loop are not `alike`, and one cannot stand for several.
        Their loop gets fewer and asks again, for as long as that keeps the expansion small.
        """
        row = threads.row
        unweighted = np.ones(len(wanted))
        wanted_in_trial = totals(row, wanted, self._trials)
        is_over = wanted_in_trial > self._size
        if not is_over.any():
            return Allotment(wanted, unweighted, was_cut=is_over)
        if self.limits:
            kept = np.where(is_over[row], self._earliest(threads, wanted, rounds), wanted)
            return Allotment(kept, unweighted, was_cut=is_over)

        share_kept = np.minimum(self._size / np.maximum(wanted_in_trial, 1), 1)
        kept = np.ceil(wanted * share_kept[row]).astype(np.int64)
        if not alike and self._spare_turns:
            self._spare_turns -= 1
            weight = unweighted
        else:
            weight = np.maximum(wanted, 1) / np.maximum(kept, 1)
        return Allotment(kept, weight, was_cut=np.zeros_like(is_over))

    def note(self, cut: Cut) -> None:
        """Remember that a step was cut."""
        self._cuts.append(cut)
        scope, at, _ = cut.short
        if scope.fan_outs:  # or else these items would skip ahead and call their later steps early
            scope.items[at] = 0

    def sufficed(self, blocks: Sequence[CallBlock]) -> bool:
        """Return whether all that was cut comes after the 1,000th of a finished graph's calls."""
        return all(self._is_harmless(cut, blocks) for cut in self._cuts)

    def _is_harmless(self, cut: Cut, blocks: Sequence[CallBlock]) -> bool:
        """Return whether what a step did lay out reaches the agent cap before anything that was cut."""
        calls = [block.threads.reached() for block in blocks if block.threads.scope.lies_in(cut.scopes)]
        if not calls or not self._passes_the_cap(np.concatenate([own.row for own in calls]), cut.trials):
            return False
        items = cut.scopes[0]
        is_loop = items.in_round
        if is_loop or self._size >= ROOMS[-1]:
            return True
        # Every item makes its first call before any makes its second, so first calls alone must pass it.
        dropped = [inner.short.reached() for inner in self._cuts if inner.short.scope.lies_in(cut.scopes)]
        makes_a_call = np.zeros(len(items.row), np.bool_)
        for threads in (*calls, *dropped):
            makes_a_call[threads.entries_in(items)] = True
        return self._passes_the_cap(items.row[makes_a_call], cut.trials)

    def _passes_the_cap(self, call_rows: Ints, trials: Bools) -> bool:
        """Return whether each of these trials has more of the calls than the agent cap allows."""
        calls_in_trial = np.bincount(call_rows, minlength=self._trials)
        return bool((calls_in_trial[trials] > MAX_AGENTS).all())

    def _earliest(self, threads: Threads, wanted: Ints, rounds: bool) -> Ints:
        """Return what each thread gets if the room goes to those of earlier rounds first."""
        scope = threads.scope
        lap = np.zeros(len(wanted)) if scope.lap is None else scope.lap[threads.at]
        order = np.lexsort((lap, threads.row))
        row = threads.row[order]
        wanted = wanted[order]
        size: Ints | int = self._size
        if rounds:
            # Loops that run side by side advance together, so each gets an equal share, rounded up.
            abreast = _loops_abreast(row, lap[order], wanted)
            wanted = np.minimum(wanted, np.ceil(self._size / abreast).astype(np.int64))
            size = self._size + abreast - 1
        wanted_before = running_totals(row, wanted) - wanted
        kept = np.empty_like(wanted)
        kept[order] = (size - wanted_before).clip(0, wanted)
        return kept


def _loops_abreast(row: Ints, lap: Floats, wanted: Ints) -> Ints:
    """Return, for each thread, how many want rounds in its trial and lap. They must be sorted by both."""
    starts_a_group = (row[1:] != row[:-1]) | (lap[1:] != lap[:-1])
    group = np.concatenate([[0], starts_a_group.cumsum()])
    loops_in_group = totals(group, wanted > 0, 1).astype(np.int64)
    abreast: Ints = np.maximum(loops_in_group, 1)[group]
    return abreast
