"""Unrolls a scenario's steps into a Plan, for every item of every trial in a batch at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, running_totals, spread, starts, totals
from wfsim.model.client import MAX_AGENTS, MAX_ITEMS
from wfsim.model.draws import Draws, key_of, mix, poisson, rounded, uniform
from wfsim.model.fields import fold
from wfsim.model.mishaps import Mishaps
from wfsim.model.plan import Fate, Gate, Plan, PlanTooLargeError
from wfsim.model.quantity import Quantity
from wfsim.scenario.language import AgentStep, Amount, ParallelStep, PipelineStep, RepeatStep, Step, branches
from wfsim.scenario.scope import Scope
from wfsim.scenario.wiring import CallBlock, Wiring

if TYPE_CHECKING:
    from wfsim.scenario.scenario import Scenario

ROOMS = (1_500, 12_000, 200_000)
"""How many threads of one step a trial lays out. The first is enough wherever each makes a call."""
DEFAULT_DECAY = 0.5
_FIRST_ROUNDS = 8


class _Threads(NamedTuple):
    """The entries of a scope that take a step, and the items that each brings to it."""

    scope: Scope
    at: Ints
    items: Floats


def expand(scenario: Scenario, draws: Draws, mishaps: Mishaps, limits: bool) -> Plan:
    """Nested pipelines can ask for 4096² calls, so each step is cut where the agent cap makes the rest moot."""
    for room in ROOMS:
        expansion = _Expansion(scenario, draws, mishaps, limits, room)
        plan = expansion.plan()
        if expansion.cut_only_past_the_cap():
            return plan
    raise PlanTooLargeError(
        f"takes more than {ROOMS[-1]:,} items through one step, and few of them reach an agent"
    )


class _Expansion:
    def __init__(self, scenario: Scenario, draws: Draws, mishaps: Mishaps, limits: bool, room: int) -> None:
        self._scenario, self._draws, self._mishaps = scenario, draws, mishaps
        self._limits, self._room = limits, room
        self._wiring = Wiring()
        self._work: dict[str, Floats] = {}
        self._cuts: list[tuple[Bools, slice]] = []
        """The trials in which a step was cut short, and the blocks of calls that it made."""

    def plan(self) -> Plan:
        trials, wiring = len(self._draws), self._wiring
        entry, nothing = wiring.nodes(trials), np.zeros(trials, np.int64)
        crash, returns = wiring.gates(Gate.CRASH, nothing), wiring.gates(Gate.RETURN, nothing)
        ones = np.ones(trials)
        script = Scope(np.arange(trials), self._draws.keys, ones.copy(), ones - 1, ones, entry.copy(), crash)
        self._steps(self._scenario.file.steps, script)
        wiring.link(script.tail, returns)
        return wiring.pack(entry, np.array(list(self._work.values())).reshape(-1, trials))

    def cut_only_past_the_cap(self) -> bool:
        for was_cut, blocks in self._cuts:
            rows = [block.scope.row[block.at[block.reached()]] for block in self._wiring.calls[blocks]]
            if (
                rows
                and (np.bincount(np.concatenate(rows), minlength=len(was_cut))[was_cut] <= MAX_AGENTS).any()
            ):
                return False
        return True

    def _steps(self, steps: tuple[Step, ...], scope: Scope) -> None:
        for step in steps:
            at = scope.items.nonzero()[0]
            threads = _Threads(scope, at, scope.items[at])
            if step.chance:
                items = self._share(step.chance, threads, self._name(step, "chance"))
                threads = _Threads(scope, at[items > 0], items[items > 0])
            if isinstance(step, AgentStep) and step.count is None:
                self._call(step, threads)
            elif isinstance(step, AgentStep | PipelineStep):
                self._fan_out(step, threads)
            elif isinstance(step, ParallelStep):
                self._parallel(step, threads)
            elif isinstance(step, RepeatStep):
                self._repeat(step, threads)
            else:
                # A batch leaves a loop as one; in a pipeline its items drop out one by one.
                leaving = self._share(step.stop, threads, self._name(step, "stop"), as_one=scope.in_round)
                scope.items[threads.at] -= leaving
                scope.stopped[threads.at] = scope.items[threads.at] == 0

    def _call(self, step: AgentStep, threads: _Threads) -> None:
        scope, at, items = threads
        stage, row = self._scenario.stage_of[step.agent], scope.row[at]
        key = mix(scope.key[at], key_of(step.agent))
        fate = self._mishaps.fates(self._scenario.stages[stage], self._draws, row, key)
        nodes = self._wiring.nodes(len(at))
        on_null = None if scope.item_end is None else scope.item_end[at]
        block = CallBlock(
            step.agent, stage, scope, at, nodes, key, fate, items, self._reads(step, threads), on_null
        )
        self._wiring.calls.append(block)
        self._advance(threads, nodes, nodes)

        answers: Bools = (fate == Fate.SUCCEEDS) | self._mishaps.was_done(key)
        is_read = self._scenario.is_read
        if fold(step.agent) in is_read or any(fold(name) in is_read for name in step.returns):
            tokens = self._scenario.result_tokens(stage, self._draws)[row] * items * answers
            scope.add(f"agent {fold(step.agent)}", at, tokens)
        for name, per_agent in step.returns.items():
            entries = self._entries(per_agent, f"{step.agent}.returns.{name}", threads) * answers
            scope.add(f"entries {fold(name)}", at, entries)
            if fold(name) in is_read:
                scope.add(f"list {fold(name)}", at, tokens * np.minimum(entries / items, 1))
        scope.items[at[~answers & ((fate == Fate.THROWS) | (on_null is not None))]] = 0

    def _entries(self, per_agent: Quantity, name: str, threads: _Threads) -> Floats:
        scope, at, items = threads
        mean = per_agent.draw(self._draws, name)[scope.row[at]] * items
        if scope.decay is not None:
            mean *= scope.decay[at]
        luck = uniform(scope.key[at], name)
        return (
            rounded(mean, luck) if per_agent.is_exact and per_agent.low.is_integer() else poisson(mean, luck)
        )

    def _reads(self, step: AgentStep, threads: _Threads) -> Floats:
        scope, at, _ = threads
        tokens = np.zeros(len(at))
        for name in map(fold, step.reads):
            if found := scope.find(f"agent {name}", at) or scope.find(f"list {name}", at):
                tokens += found[0]
            elif scope.is_later_round is not None:  # it comes later in the loop: the last round's result
                result = self._scenario.result_tokens(self._scenario.source_of[name], self._draws)
                tokens += result[scope.row[at]] * scope.is_later_round[at]
        return tokens

    def _fan_out(self, step: AgentStep | PipelineStep, threads: _Threads) -> None:
        """A pipeline, or an agent with a `count`."""
        is_pipeline = isinstance(step, PipelineStep)
        size, batch, carried = self._items(step, threads)
        count = np.ceil(size / batch).astype(np.int64)
        if self._limits and (too_many := count > MAX_ITEMS).any():
            self._throw(_Threads(threads.scope, threads.at[too_many], threads.items[too_many]))
            count[too_many] = 0
        first_block, scope, wiring = len(self._wiring.calls), threads.scope, self._wiring
        count, weight, was_cut = self._within_room(threads, count)

        thread, index = spread(count)
        heads = wiring.nodes(len(thread))
        joins = self._fork(threads, count, heads)[thread]
        before = index * batch[thread]
        items = np.minimum(batch[thread], size[thread] - before) * carried[thread]
        inner = scope.child(threads.at[thread], heads, items, index)
        inner.rank = (inner.rank + 1) * (before * weight[thread] + 1) - 1
        inner.weight = inner.weight * weight[thread]
        inner.on_throw, inner.item_end, inner.in_round = joins, joins if is_pipeline else None, False
        inner.fan_outs += self._scenario.can_resize(step)
        if isinstance(step, PipelineStep):
            self._steps(step.steps, inner)
        else:
            self._call(step, _Threads(inner, np.arange(len(thread)), items.copy()))
        wiring.link(inner.tail, joins)
        inner.hand_up()
        self._note_cut(was_cut, first_block)

    def _items(self, step: AgentStep | PipelineStep, threads: _Threads) -> tuple[Floats, Floats, Floats]:
        """For each thread: the items of a fan-out, how many make a batch, and how many each stands for."""
        scope, at, _ = threads
        amount = step.pipeline if isinstance(step, PipelineStep) else step.count
        assert amount is not None
        size, carried = self._count(amount, threads, self._name(step, "count"))
        batch = np.ones(len(at))
        if isinstance(step, PipelineStep):
            if step.keep:
                name = self._name(step, "keep")
                size = rounded(size * self._drawn(step.keep, threads, name), uniform(scope.key[at], name))
            if step.cap:
                size = np.minimum(size, self._count(step.cap, threads, self._name(step, "cap"))[0])
            if step.per_agent:
                batch = np.maximum(self._drawn(step.per_agent, threads, self._name(step, "per_agent")), 1)
        resize = self._scenario.resize
        if self._scenario.can_resize(step):
            if resize and resize.batched:  # what is nested collapses into its item
                batch = np.maximum(batch, np.ceil(size / (1 if scope.fan_outs else resize.most)))
            if not scope.fan_outs and scope.is_later_round is None:
                size = np.minimum(size, resize.most) if resize and not resize.batched else size
                self._note_work(step, threads, size)
        return size, batch, carried

    def _parallel(self, step: ParallelStep, threads: _Threads) -> None:
        scope, at, items = threads
        sequences = branches(step)
        heads = self._wiring.nodes(len(at) * len(sequences))
        joins = self._fork(threads, np.full(len(at), len(sequences)), heads)
        inners = []
        for place, sequence in enumerate(sequences):
            inner = scope.child(at, heads[place :: len(sequences)].copy(), items.copy())
            inner.on_throw, inner.item_end = joins, None
            self._steps(sequence, inner)
            self._wiring.link(inner.tail, joins)
            inners.append(inner)
        for inner in inners:  # only now, since no branch sees another's lists
            inner.hand_up()
            scope.stopped[at[inner.stopped]], scope.items[at[inner.stopped]] = True, 0

    def _repeat(self, step: RepeatStep, threads: _Threads) -> None:
        """Rounds do not depend on one another, so many are laid out at once and the surplus is dropped."""
        scope, wiring = threads.scope, self._wiring
        left = self._count(step.repeat, threads, self._name(step, "count"))[0].astype(np.int64)
        is_outermost = not scope.fan_outs and scope.is_later_round is None
        if is_outermost and (resize := self._scenario.resize) and not resize.batched:
            left = np.minimum(left, resize.most)
        decay = self._drawn(step.decay, threads, self._name(step, "decay")) if step.decay else None
        if decay is None and step.until_dry:
            decay = np.full(len(left), DEFAULT_DECAY)
        first_block, any_cut = len(wiring.calls), np.zeros(len(self._draws), np.bool_)
        dry_rounds, rounds = np.zeros(len(left), np.int64), np.zeros(len(left))
        done, at_once = 0, _FIRST_ROUNDS if self._scenario.can_end_early(step) else int(left.max(initial=0))
        inners: list[Scope] = []
        while not inners or left.any():
            wanted = np.minimum(left, at_once)
            count, weight, was_cut = self._within_room(threads, wanted)
            thread, nth = spread(count)
            heads = wiring.nodes(len(thread))
            inner = scope.child(threads.at[thread], heads.copy(), threads.items[thread], done + nth)
            inner.weight, inner.in_round, inner.is_later_round = (
                inner.weight * weight[thread],
                True,
                done + nth > 0,
            )
            if decay is not None:
                inner.decay = decay[thread] ** (done + nth) * (1 if inner.decay is None else inner.decay)
            self._steps(step.steps, inner)

            ends = inner.items == 0
            if step.until_dry:
                dry_rounds, streak = _dry_streaks(inner, thread, nth, dry_rounds)
                ends |= streak >= step.until_dry
            inner.happens = running_totals(thread, ends.astype(np.int64)) - ends == 0
            count = totals(thread, inner.happens, len(left)).astype(np.int64)
            self._chain(threads, count, heads[inner.happens], inner.tail[inner.happens])
            lost = (
                inner.happens & (inner.items == 0) & ~inner.stopped
            )  # a null or a throw reaches past the loop
            scope.items[threads.at[thread[lost]]] = 0
            left -= wanted
            left[thread[ends]] = 0
            left[was_cut[scope.row[threads.at]]] = 0
            rounds += count * weight
            any_cut |= was_cut
            done, at_once = done + at_once, 2 * at_once
            inners.append(inner)
        for inner in inners:
            inner.hand_up()
        if is_outermost:
            self._note_work(step, threads, rounds)
        self._note_cut(any_cut, first_block)

    def _chain(self, threads: _Threads, count: Ints, heads: Ints, tails: Ints) -> None:
        """Put each thread's rounds one after another."""
        some = count > 0
        first = starts(count)[some]
        self._wiring.link(tails[:-1], heads[1:])  # a thread's last round is linked anew by whatever follows
        self._advance(
            _Threads(threads.scope, threads.at[some], threads.items[some]),
            heads[first],
            tails[first + count[some] - 1],
        )

    def _fork(self, threads: _Threads, count: Ints, heads: Ints) -> Ints:
        """Start `count` branches from each thread. Returns the join at which each thread's branches meet."""
        some = count > 0
        joins = np.zeros(len(count), np.int64)
        joins[some] = self._wiring.gates(Gate.JOIN, count[some])
        forks = self._wiring.gates(Gate.FAN_OUT, count[some], heads[starts(count)[some]])
        self._advance(_Threads(threads.scope, threads.at[some], threads.items[some]), forks, joins[some])
        return joins

    def _throw(self, threads: _Threads) -> None:
        scope, at, _ = threads
        gates = self._wiring.gates(Gate.TOO_MANY_ITEMS, np.zeros(len(at), np.int64))
        self._wiring.link(gates, scope.on_throw[at])
        self._advance(threads, gates, self._wiring.nodes(len(at)))
        scope.items[at] = 0

    def _advance(self, threads: _Threads, first: Ints, last: Ints) -> None:
        self._wiring.link(threads.scope.tail[threads.at], first)
        threads.scope.tail[threads.at] = last

    def _within_room(self, threads: _Threads, count: Ints) -> tuple[Ints, Floats, Bools]:
        """The counts that are laid out, how many each stands for, and the trials that were cut short.

        Under the agent cap the first threads are the ones that run. Without it, all are thinned alike.
        """
        row, ones = threads.scope.row[threads.at], np.ones(len(count))
        wanted = totals(row, count, len(self._draws))
        too_many = wanted > self._room
        if not too_many.any():
            return count, ones, too_many
        if self._limits:
            return (self._room - running_totals(row, count) + count).clip(0, count), ones, too_many
        kept = np.ceil(count * np.minimum(self._room / np.maximum(wanted, 1), 1)[row]).astype(np.int64)
        return kept, np.maximum(count, 1) / np.maximum(kept, 1), np.zeros_like(too_many)

    def _note_cut(self, was_cut: Bools, first_block: int) -> None:
        if was_cut.any():
            self._cuts.append((was_cut, slice(first_block, len(self._wiring.calls))))

    def _note_work(self, step: Step, threads: _Threads, size: Floats) -> None:
        self._work[self._name(step, "count")] = totals(threads.scope.row[threads.at], size, len(self._draws))

    def _count(self, amount: Amount, threads: _Threads, name: str) -> tuple[Floats, Floats]:
        """A count for each thread, and the items behind each. A list that a batch returned is the batch's own."""
        if amount.name and (found := threads.scope.find(f"entries {fold(amount.name)}", threads.at)):
            return found[0].round(), np.maximum(np.floor(threads.items / np.maximum(found[1], 1)), 1)
        assert amount.quantity is not None
        return self._drawn(amount.quantity, threads, name), threads.items

    def _share(self, amount: Amount, threads: _Threads, name: str, as_one: bool = False) -> Floats:
        """How many of each thread's items a chance comes true for."""
        scope, at, items = threads
        if amount.name and (found := scope.find(f"entries {fold(amount.name)}", at)):
            entries, gatherers = found
            empty = (
                1 - 1 / np.maximum(gatherers, 1)
            ) ** entries  # the share of a batch's items with no entry
            share = empty if amount.negated else 1 - empty
        else:
            assert amount.quantity is not None
            share = self._drawn(amount.quantity, threads, name)
        luck = uniform(scope.key[at], name)
        return items * rounded(share, luck) if as_one else rounded(items * share, luck)

    def _drawn(self, quantity: Quantity, threads: _Threads, name: str) -> Floats:
        return quantity.draw(self._draws, name)[threads.scope.row[threads.at]]

    def _name(self, step: Step, key: str) -> str:
        return f"{self._scenario.step_names[id(step)]}.{key}"


def _dry_streaks(rounds: Scope, thread: Ints, nth: Ints, earlier: Ints) -> tuple[Ints, Ints]:
    """Rounds in a row with every list empty: at the end of each thread's rounds, and after each round."""
    found = sum(values for name, values in rounds.tallies.items() if name.startswith("entries "))
    place = np.arange(len(thread))
    last_find = np.maximum.accumulate(np.where(np.asarray(found) > 0, place, -1))
    streak = np.where(last_find >= place - nth, place - last_find, earlier[thread] + nth + 1)
    latest = earlier.copy()
    latest[thread] = streak  # of repeated indexes, the last wins
    return latest, streak
