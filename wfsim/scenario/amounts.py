"""What a step's counts, chances and lists come to in each thread."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, totals
from wfsim.model.draws import Draws, poisson, rounded, uniform
from wfsim.model.fields import fold
from wfsim.model.quantity import Quantity
from wfsim.scenario.language import AgentStep, Amount, PipelineStep, RepeatStep, Step, StopStep
from wfsim.scenario.scope import Scope, Tally, Threads

if TYPE_CHECKING:
    from wfsim.scenario.scenario import Scenario

DEFAULT_DECAY = 0.5

# The prefixes of a scope's tallies: a list's length, and the tokens that a reader of an agent or a list gets.
_ENTRIES, _AGENT_TOKENS, _LIST_TOKENS = "entries ", "agent ", "list "


class Width(NamedTuple):
    """Of a fan-out, for each thread."""

    items: Floats
    per_agent: Floats
    carried: Floats
    """How many items of the batch around it each item stands for."""
    is_literal: bool


class Amounts:
    def __init__(self, scenario: Scenario, draws: Draws) -> None:
        self._scenario, self._draws = scenario, draws
        self._work: dict[int, Floats] = {}

    def taking(self, step: Step, threads: Threads) -> Threads:
        """The threads, and the items of each, for which the step's `chance` comes true."""
        if step.chance is None:
            return threads
        items = self._share(step.chance, threads, self._name(step, "chance"))
        return threads._replace(items=items).where(items > 0)

    def leaving(self, step: StopStep, threads: Threads) -> Floats:
        """A batch leaves a loop as one; in a pipeline its items drop out one by one."""
        return self._share(step.stop, threads, self._name(step, "stop"), as_one=threads.scope.in_round)

    def width(self, step: AgentStep | PipelineStep, threads: Threads) -> Width:
        scope = threads.scope
        amount = step.pipeline if isinstance(step, PipelineStep) else step.count
        assert amount is not None
        size, carried = self._count(amount, threads, self._name(step, "count"))
        batch = np.ones(len(size))
        if isinstance(step, PipelineStep):
            if step.keep:
                name = self._name(step, "keep")
                size = rounded(size * self._drawn(step.keep, threads, name), uniform(threads.key, name))
            if step.cap:  # a cap is on each item's list, so a batch has one for each of its items
                cap, behind = self._count(step.cap, threads, self._name(step, "cap"))
                size = np.minimum(size, np.ceil(cap * behind / carried))
            if step.per_agent:
                batch = np.maximum(self._drawn(step.per_agent, threads, self._name(step, "per_agent")), 1)
        resize = self._scenario.resize
        if self._scenario.can_resize(step):
            if resize and resize.batched:  # what is nested collapses into its item
                batch = np.maximum(batch, np.ceil(size / (1 if scope.fan_outs else resize.most)))
            size = self._resized(size, scope)
            self.note_work(step, threads, size)
        return Width(size, batch, carried, amount.name is None)

    def most_rounds(self, step: RepeatStep, threads: Threads) -> Ints:
        rounds = self._count(step.repeat, threads, self._name(step, "count"))[0]
        return self._resized(rounds, threads.scope).astype(np.int64)

    def decay(self, step: RepeatStep, threads: Threads) -> Floats | None:
        if step.decay:
            return self._drawn(step.decay, threads, self._name(step, "decay"))
        return np.full(len(threads.at), DEFAULT_DECAY) if step.until_dry else None

    def read_tokens(self, step: AgentStep, threads: Threads) -> Floats:
        scope, at, _ = threads
        tokens = np.zeros(len(at))
        for name in dict.fromkeys(map(fold, step.reads)):
            if found := scope.find(_AGENT_TOKENS + name, at) or scope.find(_LIST_TOKENS + name, at):
                tokens += found.total
            elif scope.lap is not None:  # it comes later in the loop: the last round's result
                result = self._scenario.result_tokens(self._scenario.source_of[name], self._draws)
                tokens += result[threads.row] * (scope.lap[at] > 0)
        return tokens

    def gather(self, step: AgentStep, threads: Threads, answers: Bools) -> None:
        """Add what the step's agents return to their scope's tallies."""
        scope, at, items = threads
        is_read = self._scenario.is_read
        if any(fold(name) in is_read for name in (step.agent, *step.returns)):
            result = self._scenario.result_tokens(self._scenario.stage_of[step.agent], self._draws)
            tokens = result[threads.row] * items * answers
            scope.add(_AGENT_TOKENS + fold(step.agent), at, tokens)
        for name, per_agent in step.returns.items():
            entries = self._entries(per_agent, f"{step.agent}.returns.{name}", threads) * answers
            scope.add(_ENTRIES + fold(name), at, entries)
            if fold(name) in is_read:
                scope.add(_LIST_TOKENS + fold(name), at, tokens * self._holding(name, entries, items))

    def note_work(self, step: Step, threads: Threads, size: Floats) -> None:
        if threads.scope.is_outermost:
            self._work[id(step)] = totals(threads.row, size, len(self._draws))

    def work(self) -> Floats:
        """The items or rounds of each outermost step: a row per step, a column per trial."""
        return np.array(list(self._work.values())).reshape(-1, len(self._draws))

    def _resized(self, size: Floats, scope: Scope) -> Floats:
        resize = self._scenario.resize
        return np.minimum(size, resize.most) if resize and not resize.batched and scope.is_outermost else size

    def _entries(self, per_agent: Quantity, name: str, threads: Threads) -> Floats:
        scope, at, items = threads
        mean = self._drawn(per_agent, threads, name) * items
        if scope.decay is not None:
            mean *= scope.decay[at]
        return (rounded if is_whole(per_agent) else poisson)(mean, uniform(threads.key, name))

    def _count(self, amount: Amount, threads: Threads, name: str) -> tuple[Floats, Floats]:
        """A count for each thread, and the items behind each. A list that a batch returned is its own."""
        found = _list_of(amount, threads)
        if found is None:
            assert amount.quantity is not None
            return self._drawn(amount.quantity, threads, name), threads.items
        carried = np.maximum(np.floor(threads.items / np.maximum(found.gatherers_left, 1)), 1)
        if fold(amount.name or "") in self._scenario.deciding_lists:  # the items that left had no entries
            return found.total.round(), carried
        present = np.minimum(threads.items / np.maximum(found.gatherers, 1), 1)
        return rounded(found.total * present, uniform(threads.key, name)), carried

    def _share(self, amount: Amount, threads: Threads, name: str, as_one: bool = False) -> Floats:
        """How many of each thread's items a chance comes true for."""
        if amount.name and (found := _list_of(amount, threads)):
            holding = self._holding(amount.name, found.total, found.gatherers_left)
            share = 1 - holding if amount.negated else holding
        else:
            assert amount.quantity is not None
            share = self._drawn(amount.quantity, threads, name)
        luck = uniform(threads.key, name)
        return threads.items * rounded(share, luck) if as_one else rounded(threads.items * share, luck)

    def _holding(self, name: str, entries: Floats, items: Floats) -> Floats:
        """The share of a batch's items that have an entry in its list."""
        items = np.maximum(items, 1)
        if fold(name) in self._scenario.exact_lists:
            return np.minimum(entries / items, 1)
        return 1 - (1 - 1 / items) ** entries  # each entry falls to an item at random

    def _drawn(self, quantity: Quantity, threads: Threads, name: str) -> Floats:
        return quantity.draw(self._draws, name)[threads.row]

    def _name(self, step: Step, key: str) -> str:
        return f"{self._scenario.step_names[id(step)]}.{key}"


def is_whole(per_agent: Quantity) -> bool:
    """Whether each agent returns just this many entries, and not this many on average."""
    return per_agent.is_exact and per_agent.low.is_integer()


def has_entries(scope: Scope) -> Bools:
    """For each entry of a scope, whether any of its lists holds something."""
    lists = (values for name, values in scope.tallies.items() if name.startswith(_ENTRIES))
    return sum(lists, np.zeros(len(scope.row))) > 0


def _list_of(amount: Amount, threads: Threads) -> Tally | None:
    return threads.scope.find(_ENTRIES + fold(amount.name), threads.at) if amount.name else None
