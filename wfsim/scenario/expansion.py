"""Unrolls a scenario's steps into a Plan, for every item of every trial in a batch at once.

The steps are walked in the order of the file. Each is handled for all the threads that reach it together,
as arrays, so that Python's work grows with the steps and not with the calls. `threads` has a thread for each trial,
item, round or branch, and its counts and chances. `wiring` has the nodes and links of the graph, and decides how much
of a very large step is laid out.

A round of a `repeat` does not depend on the one before, but for whether it happens at all. So each turn lays out
several rounds of every thread at once, finds the one that ends the loop, and marks those after it as surplus.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, running_totals, unroll
from wfsim.model.client import MAX_ITEMS
from wfsim.model.draws import key_of, mix
from wfsim.model.plan import Fate, Gate, Plan, PlanTooLargeError
from wfsim.scenario.language import AgentStep, ParallelStep, PipelineStep, RepeatStep, Step, StopStep
from wfsim.scenario.outline import can_resize, walk
from wfsim.scenario.threads import Amounts, Scope, Threads, Width
from wfsim.scenario.wiring import ROOMS, Allotment, CallBlock, Cut, Room, Wiring

# How many rounds a loop that may end early lays out in its first turn.
_FIRST_ROUNDS_OF_THREAD = 8
_FIRST_ROUNDS_OF_TRIAL = 128


def expand(amounts: Amounts, limits: bool) -> Plan:
    """Return the graph of each trial. Raises PlanTooLargeError.

    A large step is cut where the agent cap makes the rest moot. If it was cut too soon, all is done again
    with more room.
    """
    for size in ROOMS:
        room = Room(size, trials=len(amounts.draws), limits=limits)
        expansion = _Expansion(amounts, room)
        plan = expansion.plan()
        if room.sufficed(expansion.wiring.calls):
            return plan
    raise PlanTooLargeError(
        f"takes more than {ROOMS[-1]:,} items through one step, and few of them reach an agent"
    )


@dataclass
class _Expansion:
    """One walk over the steps, with a method for each kind."""

    amounts: Amounts
    room: Room
    wiring: Wiring = field(default_factory=Wiring)

    def plan(self) -> Plan:
        """Return the graph that leads from each trial's entry, through the steps, to its return."""
        trials = len(self.amounts.draws)
        entry = self.wiring.nodes(trials)
        no_branches = np.zeros(trials, np.int64)
        crashes = self.wiring.gates(Gate.CRASH, no_branches)
        returns = self.wiring.gates(Gate.RETURN, no_branches)
        top = Scope(
            row=np.arange(trials),
            key=self.amounts.draws.keys,
            items=np.ones(trials),
            rank=np.zeros(trials),
            weight=np.ones(trials),
            tail=entry.copy(),
            on_throw=crashes,
        )
        self.add_steps(self.amounts.outline.file.steps, top)
        self.wiring.link(top.tail, returns)
        return self.wiring.pack(entry, self.amounts.work())

    def add_steps(self, steps: tuple[Step, ...], scope: Scope) -> None:
        """Add each step in turn to those of the scope's threads that take it."""
        for step in steps:
            threads = self.amounts.taking(step, scope.threads())
            if isinstance(step, AgentStep) and step.count is None:
                self._call(step, threads)
            elif isinstance(step, AgentStep | PipelineStep):
                self._fan_out(step, threads)
            elif isinstance(step, ParallelStep):
                self._parallel(step, threads)
            elif isinstance(step, RepeatStep):
                _Loop(self, step, threads).lay_out()
            else:
                self._stop(step, threads)

    def _call(self, step: AgentStep, threads: Threads) -> None:
        """Add one call to each thread, and settle how it ends and what it returns."""
        scope, at, _ = threads
        amounts = self.amounts
        stage = amounts.outline.stage_of[step.agent]
        key = mix(threads.key, key_of(step.agent))
        fate = amounts.failures.fates(amounts.workflow.stages[stage], amounts.draws, threads.row, key)
        read_tokens = amounts.read_tokens(step, threads)
        nodes = self.wiring.nodes(len(at))
        self.wiring.add_calls(CallBlock(step.agent, stage, threads, nodes, key, fate, read_tokens))

        answers: Bools = (fate == Fate.SUCCEEDS) | amounts.failures.was_done(key)
        amounts.gather(step, threads, answers)
        ends_thread = ~answers
        if scope.item_end is None:  # outside a pipeline's item, a null carries on like any result
            ends_thread &= fate == Fate.THROWS
        scope.items[at[ends_thread]] = 0

    def _fan_out(self, step: AgentStep | PipelineStep, threads: Threads) -> None:
        """Add a pipeline, or an agent with a `count`: a branch for each item, or for each batch of them."""
        width = self.amounts.width(step, threads)
        wanted = np.ceil(width.items / width.per_agent).astype(np.int64)
        too_many = wanted > MAX_ITEMS
        if self.room.limits and too_many.any():
            self._throw_too_many_items(threads.where(too_many))
            wanted[too_many] = 0
        allotment = self.room.allot(threads, wanted)

        inner, joins = self._fork_items(threads, width, allotment)
        if can_resize(step):
            inner.fan_outs += 1
        if isinstance(step, PipelineStep):
            inner.item_end = joins
            self.add_steps(step.steps, inner)
        else:
            inner.item_end = None
            self._call(step, inner.threads())
        self.wiring.link(inner.tail, joins)
        inner.hand_up()

        if allotment.was_cut.any():
            self.room.note(Cut(allotment.was_cut, threads.where(allotment.laid_out < wanted), [inner]))

    def _fork_items(self, threads: Threads, width: Width, allotment: Allotment) -> tuple[Scope, Ints]:
        """Start a fan-out's branches. Return their scope, and the join at which each must end."""
        # From here on, each array has an entry for each branch.
        thread, index = unroll(allotment.laid_out)
        heads = self.wiring.nodes(len(thread))
        joins = self.wiring.fork(threads, allotment.laid_out, heads)[thread]
        size = width.items[thread]
        per_agent = width.per_agent[thread]
        carried = width.carried[thread]
        weight = allotment.weight[thread]

        items_before = index * per_agent
        in_batch = np.minimum(per_agent, size - items_before)  # the last batch takes what is left
        inner = threads.scope.child(
            owner=threads.at[thread], tail=heads, items=in_batch * carried, index=index
        )
        literal_size = size if width.is_literal else None
        inner.rank = _rank(inner.rank, items_before * weight * carried, literal_size)
        inner.weight *= weight
        inner.on_throw = joins
        inner.in_round = False
        return inner, joins

    def _parallel(self, step: ParallelStep, threads: Threads) -> None:
        """Add branches that run side by side. A `stop` in any of them stops the thread once they join."""
        scope, at, items = threads
        sequences = [branch if isinstance(branch, tuple) else (branch,) for branch in step.parallel]
        heads = self.wiring.nodes(len(at) * len(sequences))
        joins = self.wiring.fork(threads, np.full(len(at), len(sequences)), heads)
        branch_scopes = []
        for place, sequence in enumerate(sequences):
            own_heads = heads[place :: len(sequences)].copy()
            inner = scope.child(owner=at, tail=own_heads, items=items.copy())
            inner.on_throw = joins
            inner.item_end = None
            self.add_steps(sequence, inner)
            self.wiring.link(inner.tail, joins)
            branch_scopes.append(inner)
        for inner in branch_scopes:  # only now, since no branch sees another's lists
            inner.hand_up()
            stopped = at[inner.stopped]
            scope.stopped[stopped] = True
            scope.items[stopped] = 0

    def _stop(self, step: StopStep, threads: Threads) -> None:
        """Take away the items that leave. A thread with none left takes no further step."""
        scope, at, _ = threads
        scope.items[at] -= self.amounts.leaving(step, threads)
        scope.stopped[at] = scope.items[at] == 0

    def _throw_too_many_items(self, threads: Threads) -> None:
        """End threads whose fan-out is over the item limit, at a gate that leads where a throw does."""
        scope, at, _ = threads
        gates = self.wiring.gates(Gate.TOO_MANY_ITEMS, np.zeros(len(at), np.int64))
        self.wiring.link(gates, scope.on_throw[at])
        # The tail moves to a node that nothing leads to, or the next link would replace the gate's own.
        self.wiring.append(threads, first=gates, last=self.wiring.nodes(len(at)))
        scope.items[at] = 0


def _rank(outer_rank: Floats, earlier: Floats, literal_size: Floats | None) -> Floats:
    """Return how many items of a stage come before each in its round, given the `earlier` of its own thread.

    It is exact where every thread has the same literal size. Elsewhere it leaves the size out, or one more
    item would move others down the stage, where they are smaller, and a run could cost less for it.
    """
    if literal_size is None:
        return outer_rank * (earlier + 1) + earlier
    return outer_rank * literal_size + earlier


class _Rounds(NamedTuple):
    """The rounds of one turn. Each array has an entry for each round."""

    scope: Scope
    thread: Ints
    """Which of the loop's threads it belongs to."""
    nth: Ints
    """Its place among that thread's rounds in this turn."""
    heads: Ints
    """The node at which it starts."""


class _Loop:
    """One `repeat`, in all the threads that take it. Its arrays have an entry for each of them."""

    def __init__(self, expansion: _Expansion, step: RepeatStep, threads: Threads) -> None:
        self._expansion = expansion
        self._step = step
        self._threads = threads
        has_stop = any(isinstance(inner, StopStep) for inner, _, _ in walk(step.steps))
        self._can_end_early = bool(step.until_dry) or has_stop
        self._most_rounds = expansion.amounts.most_rounds(step, threads)
        self._decay = expansion.amounts.decay(step, threads)

        self._rounds_left = self._most_rounds.copy()
        self._rounds_run: Floats = np.zeros(len(threads.at))
        self._dry_streak = np.zeros_like(self._most_rounds)
        self._is_short = np.zeros(len(threads.at), np.bool_)
        """Whether the size limit has cut rounds that the thread would have run."""

    def lay_out(self) -> None:
        """Add the loop to each thread."""
        room = self._expansion.room
        are_alike = self._decay is None and not self._can_end_early
        at_once = self._rounds_in_first_turn()
        scopes = []
        cuts = []
        while True:  # once even with no rounds, so that later steps find the loop's lists, empty
            at_once = np.minimum(self._rounds_left, at_once)
            allotment = room.allot(self._threads, at_once, rounds=True, alike=are_alike)
            rounds = self._new_rounds(allotment)
            self._expansion.add_steps(self._step.steps, rounds.scope)
            ends_loop = self._ends_loop(rounds)
            self._keep_until_end(rounds, ends_loop, allotment)
            self._count_off(allotment, ended=rounds.thread[ends_loop])
            scopes.append(rounds.scope)
            cuts.append(allotment.was_cut)
            if not self._rounds_left.any():
                break
            at_once = 2 * at_once

        for scope in scopes:  # only now, or a later turn would see the lists of an earlier one
            scope.hand_up()
        work = np.where(self._is_short, self._most_rounds, self._rounds_run)
        self._expansion.amounts.note_work(self._step, self._threads, work)
        cut_trials = np.logical_or.reduce(cuts)
        if cut_trials.any():
            room.note(Cut(cut_trials, self._threads.where(self._is_short), scopes))

    def _rounds_in_first_turn(self) -> Ints:
        """Return all the rounds, or a few if the loop may end early: nested loops multiply the surplus."""
        if not self._can_end_early:
            return self._most_rounds
        row = self._threads.row
        threads_in_trial: Ints = np.bincount(row)[row]
        return (_FIRST_ROUNDS_OF_TRIAL // threads_in_trial).clip(1, _FIRST_ROUNDS_OF_THREAD)

    def _new_rounds(self, allotment: Allotment) -> _Rounds:
        """Return each thread's next rounds, with no steps in them yet."""
        threads = self._threads
        thread, nth = unroll(allotment.laid_out)
        heads = self._expansion.wiring.nodes(len(thread))
        rounds_before = self._most_rounds - self._rounds_left
        number = rounds_before[thread] + nth
        scope = threads.scope.child(
            owner=threads.at[thread], tail=heads.copy(), items=threads.items[thread], index=number
        )
        scope.weight *= allotment.weight[thread]
        scope.in_round = True
        if scope.lap is None:
            scope.lap = number.astype(np.float64)
        else:  # every round in an earlier round of the loop around it comes first
            scope.lap = scope.lap * self._most_rounds.max(initial=1) + number
        if self._decay is not None:
            decay = self._decay[thread] ** number
            scope.decay = decay if scope.decay is None else decay * scope.decay
        return _Rounds(scope, thread, nth, heads)

    def _ends_loop(self, rounds: _Rounds) -> Bools:
        """Return, for each round, whether it loses its items or completes the streak of `until_dry`."""
        ends: Bools = rounds.scope.items == 0
        if self._step.until_dry:
            streak = _dry_streaks(rounds, self._dry_streak)
            self._dry_streak[rounds.thread] = streak  # of a thread's rounds, the last wins
            ends |= streak >= self._step.until_dry
        return ends

    def _keep_until_end(self, rounds: _Rounds, ends_loop: Bools, allotment: Allotment) -> None:
        """Add to each thread its rounds up to the first that ends the loop. The rest are surplus."""
        threads = self._threads
        scope = rounds.scope
        earlier_ends = running_totals(rounds.thread, ends_loop.astype(np.int64)) - ends_loop
        happens = earlier_ends == 0
        scope.happens = happens
        count = np.bincount(rounds.thread[happens], minlength=len(threads.at))
        self._expansion.wiring.chain(threads, count, heads=rounds.heads[happens], tails=scope.tail[happens])
        self._rounds_run += count * allotment.weight

        # A `stop` ends only the loop, but a null or a throw reaches past it.
        is_lost = happens & (scope.items == 0) & ~scope.stopped
        threads.scope.items[threads.at[rounds.thread[is_lost]]] = 0

    def _count_off(self, allotment: Allotment, ended: Ints) -> None:
        """Take a turn's rounds from those that are left. Threads that ended or were cut have none left."""
        self._rounds_left -= (allotment.laid_out * allotment.weight).round().astype(np.int64)
        self._rounds_left[ended] = 0
        is_cut = allotment.was_cut[self._threads.row]
        self._is_short |= is_cut & (self._rounds_left > 0)
        self._rounds_left[is_cut] = 0


def _dry_streaks(rounds: _Rounds, earlier_streak: Ints) -> Ints:
    """Return, after each round, how many in a row have had every list empty.

    `earlier_streak` is what each thread brings from its last turn.
    """
    place = np.arange(len(rounds.thread))
    last_find = np.maximum.accumulate(np.where(rounds.scope.has_entries(), place, -1))
    threads_first_place = place - rounds.nth
    has_found = last_find >= threads_first_place
    return np.where(has_found, place - last_find, earlier_streak[rounds.thread] + rounds.nth + 1)
