"""What a step's counts, chances and lists come to in each thread.

Every array here has an entry for each of the threads that take the step. A thread carries one item, or a
batch of them under `per_agent`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, totals
from wfsim.model.draws import Draws, poisson, rounded, uniform
from wfsim.model.fields import fold
from wfsim.model.inputs import DEFAULT_DECAY
from wfsim.model.quantity import Quantity
from wfsim.model.workflow import Workflow
from wfsim.scenario.language import AgentStep, Amount, PipelineStep, RepeatStep, Step, StopStep
from wfsim.scenario.scope import Scope, Tally, Threads
from wfsim.scenario.step_index import StepIndex, can_resize, is_whole, size_of

# The prefixes of the names of a scope's tallies.
_ENTRIES = "entries "  # a list's length
_AGENT_TOKENS = "agent "  # what a reader of an agent gets
_LIST_TOKENS = "list "  # what a reader of a list gets


class Resize(NamedTuple):
    """The most items, rounds or agents that each outermost step may have."""

    most: int
    batched: bool
    """Whether all the items are shared among that many agents. Otherwise the rest are left out."""


class Width(NamedTuple):
    """How wide a fan-out is, for each thread."""

    items: Floats
    per_agent: Floats
    """How many of the items go into one batch."""
    carried: Floats
    """How many items of the batch around it each item stands for."""
    is_literal: bool
    """Whether the file gives the number itself, and not a name."""


class Amounts:
    """Draws the amounts of one expansion, and keeps the tallies that later steps depend on."""

    def __init__(self, workflow: Workflow, index: StepIndex, draws: Draws, resize: Resize | None) -> None:
        self._workflow = workflow
        self._index = index
        self._draws = draws
        self._resize = resize
        self._work: dict[int, Floats] = {}

    def taking(self, step: Step, threads: Threads) -> Threads:
        """Return the threads, and the items of each, for which the step's `chance` comes true."""
        if step.chance is None:
            return threads
        name = self._index.draw_name(step, "chance")
        share = self._share(step.chance, threads, name)
        items = rounded(threads.items * share, uniform(threads.key, name))
        return threads._replace(items=items).where(items > 0)

    def leaving(self, step: StopStep, threads: Threads) -> Floats:
        """Return how many of each thread's items leave at a `stop`.

        A batch leaves a loop as one. In a pipeline its items drop out one by one.
        """
        name = self._index.draw_name(step, "stop")
        share = self._share(step.stop, threads, name)
        luck = uniform(threads.key, name)
        if threads.scope.in_round:
            return threads.items * rounded(share, luck)
        return rounded(threads.items * share, luck)

    def width(self, step: AgentStep | PipelineStep, threads: Threads) -> Width:
        """Return the items of a pipeline, or of an agent's `count`, and how they are batched."""
        amount = size_of(step)
        assert amount is not None
        items, carried = self._count(amount, threads, self._index.draw_name(step, "count"))
        per_agent = np.ones(len(items))
        if isinstance(step, PipelineStep):
            items = self._kept(step, threads, items, carried)
        if step.per_agent:
            drawn = self._drawn(step.per_agent, threads, self._index.draw_name(step, "per_agent"))
            per_agent = np.maximum(drawn, 1)
        if can_resize(step):
            per_agent = self._batched_to_size(per_agent, items, threads.scope)
            items = self._cut_to_size(items, threads.scope)
            self.note_work(step, threads, items)
        return Width(items, per_agent, carried, is_literal=amount.name is None)

    def most_rounds(self, step: RepeatStep, threads: Threads) -> Ints:
        """Return the rounds that each thread's loop has unless it ends early."""
        rounds, _ = self._count(step.repeat, threads, self._index.draw_name(step, "count"))
        return self._cut_to_size(rounds, threads.scope).astype(np.int64)

    def decay(self, step: RepeatStep, threads: Threads) -> Floats | None:
        """Return each round's yield beside that of the round before, or None if all yield alike."""
        if step.decay:
            return self._drawn(step.decay, threads, self._index.draw_name(step, "decay"))
        if step.until_dry:
            return np.full(len(threads.at), DEFAULT_DECAY)
        return None

    def read_tokens(self, step: AgentStep, threads: Threads) -> Floats:
        """Return the tokens of other agents' results in each prompt."""
        scope, at, _ = threads
        tokens = np.zeros(len(at))
        for name in dict.fromkeys(map(fold, step.reads)):
            tally = scope.find(_AGENT_TOKENS + name, at) or scope.find(_LIST_TOKENS + name, at)
            if tally:
                tokens += tally.total
            elif scope.lap is not None:
                # It comes later in the loop, so every round but the first reads the last round's result.
                result_tokens = self._workflow.result_tokens(self._index.source_of[name], self._draws)
                tokens += np.where(scope.lap[at] > 0, result_tokens[threads.row], 0)
        return tokens

    def gather(self, step: AgentStep, threads: Threads, answers: Bools) -> None:
        """Add what the step's agents return to their scope's tallies. Those with no answer add nothing."""
        scope, at, items = threads
        read_names = self._index.read_names
        if any(fold(name) in read_names for name in (step.agent, *step.returns)):
            tokens_per_item = self._workflow.result_tokens(self._index.stage_of[step.agent], self._draws)
            tokens = np.where(answers, tokens_per_item[threads.row] * items, 0)
            scope.add(_AGENT_TOKENS + fold(step.agent), at, tokens)
        for name, per_agent in step.returns.items():
            entries = self._entries(per_agent, threads, f"{step.agent}.returns.{name}")
            entries[~answers] = 0
            scope.add(_ENTRIES + fold(name), at, entries)
            if fold(name) in read_names:
                share_read = self._share_with_entries(name, entries, items)
                scope.add(_LIST_TOKENS + fold(name), at, tokens * share_read)

    def note_work(self, step: Step, threads: Threads, size: Floats) -> None:
        """Remember the items or rounds that a step takes on, if it is an outermost one."""
        if threads.scope.is_outermost:
            self._work[id(step)] = totals(threads.row, size, len(self._draws))

    def work(self) -> Floats:
        """Return the items or rounds of each outermost step: a row per step, a column per trial."""
        return np.array(list(self._work.values())).reshape(-1, len(self._draws))

    def _kept(self, step: PipelineStep, threads: Threads, items: Floats, carried: Floats) -> Floats:
        """Return the items that a pipeline's `keep` and `cap` leave."""
        if step.keep:
            name = self._index.draw_name(step, "keep")
            items = rounded(items * self._drawn(step.keep, threads, name), uniform(threads.key, name))
        if step.cap:
            # A cap is on each item's list, so a batch has one for each of its items.
            cap, caps_in_batch = self._count(step.cap, threads, self._index.draw_name(step, "cap"))
            items = np.minimum(items, np.ceil(cap * caps_in_batch / carried))
        return items

    def _batched_to_size(self, per_agent: Floats, items: Floats, scope: Scope) -> Floats:
        """Return batches large enough for a batched resize. What is nested collapses into its item."""
        if self._resize is None or not self._resize.batched:
            return per_agent
        most_batches = 1 if scope.fan_outs else self._resize.most
        return np.maximum(per_agent, np.ceil(items / most_batches))

    def _cut_to_size(self, size: Floats, scope: Scope) -> Floats:
        """Return the items or rounds that are left of an outermost step by a resize that is not batched."""
        if self._resize is None or self._resize.batched or not scope.is_outermost:
            return size
        return np.minimum(size, self._resize.most)

    def _entries(self, per_agent: Quantity, threads: Threads, name: str) -> Floats:
        """Return how many entries each agent adds to a list."""
        scope, at, items = threads
        mean = self._drawn(per_agent, threads, name) * items
        if scope.decay is not None:
            mean *= scope.decay[at]
        luck = uniform(threads.key, name)
        if is_whole(per_agent):
            return rounded(mean, luck)
        return poisson(mean, luck)

    def _count(self, amount: Amount, threads: Threads, name: str) -> tuple[Floats, Floats]:
        """Return a count for each thread, and how many of the thread's items each counted thing stands for.

        A number holds for each item of a batch. A list that a batch returned already covers them all.
        """
        tally = _list_named_by(amount, threads)
        if tally is None:
            assert amount.quantity is not None
            return self._drawn(amount.quantity, threads, name), threads.items
        carried = np.maximum(np.floor(threads.items / np.maximum(tally.gatherers_left, 1)), 1)
        if fold(amount.name or "") in self._index.deciding_lists:  # the items that left had no entries
            return tally.total.round(), carried
        share_present = np.minimum(threads.items / np.maximum(tally.gatherers, 1), 1)
        return rounded(tally.total * share_present, uniform(threads.key, name)), carried

    def _share(self, chance: Amount, threads: Threads, name: str) -> Floats:
        """Return the share of each thread's items that a chance is expected to come true for."""
        tally = _list_named_by(chance, threads)
        if tally is None or chance.name is None:
            assert chance.quantity is not None
            return self._drawn(chance.quantity, threads, name)
        share = self._share_with_entries(chance.name, tally.total, tally.gatherers_left)
        return 1 - share if chance.negated else share

    def _share_with_entries(self, list_name: str, entries: Floats, items: Floats) -> Floats:
        """Return the share of a batch's items that have an entry in its list."""
        items = np.maximum(items, 1)
        if fold(list_name) in self._index.exact_lists:
            return np.minimum(entries / items, 1)
        return 1 - (1 - 1 / items) ** entries  # each entry falls to an item at random

    def _drawn(self, quantity: Quantity, threads: Threads, name: str) -> Floats:
        """Return a quantity's value in each thread. A range is drawn once for the whole trial."""
        return quantity.draw(self._draws, name)[threads.row]


def has_entries(scope: Scope) -> Bools:
    """Return, for each thread of a scope, whether any of its lists holds something."""
    entries = np.zeros(len(scope.row))
    for name, tally in scope.tallies.items():
        if name.startswith(_ENTRIES):
            entries += tally
    return entries > 0


def _list_named_by(amount: Amount, threads: Threads) -> Tally | None:
    """Return the list that an amount names, or None if it is a number or an input."""
    if not amount.name:
        return None
    return threads.scope.find(_ENTRIES + fold(amount.name), threads.at)
