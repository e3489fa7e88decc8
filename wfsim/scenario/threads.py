"""The threads that run a scenario's steps, and what a step's counts, chances and lists come to in each.

A script runs as many threads: one at its top, and one for each item, round or branch inside it. All the
threads of one list of steps form a Scope, which has an array for each fact and an entry for each thread.
With two trials, `pipeline: 3` turns a scope of two threads into a child scope of six:

    row   = [0, 0, 0, 1, 1, 1]    the trial
    owner = [0, 0, 0, 1, 1, 1]    the thread in the parent scope
    index = [0, 1, 2, 0, 1, 2]    the item's number, as in the id `verify:2`

A thread carries one item, or a batch of them under `per_agent`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, Keys, totals
from wfsim.model.draws import Draws, mix_index, poisson, rounded, uniform
from wfsim.model.failures import Failures
from wfsim.model.fields import fold
from wfsim.model.inputs import DEFAULT_DECAY
from wfsim.model.quantity import Quantity
from wfsim.model.workflow import Workflow
from wfsim.scenario.language import AgentStep, Amount, PipelineStep, RepeatStep, Step, StopStep
from wfsim.scenario.outline import Outline, can_resize, is_whole, size_of

# The prefixes of the names of a scope's tallies.
_ENTRIES = "entries "  # a list's length
_AGENT_TOKENS = "agent "  # what a reader of an agent gets
_LIST_TOKENS = "list "  # what a reader of a list gets


class Tally(NamedTuple):
    """What some threads see of a list's entries, or of a result's tokens."""

    total: Floats
    gatherers: Floats
    """The items of the batch that gathered it; 1 without `per_agent`."""
    gatherers_left: Floats
    """Those of them that have not dropped out since."""


@dataclass(eq=False)
class Scope:
    """The threads that run one list of steps. Each array has an entry for each thread."""

    row: Ints
    """Its trial's place in the batch."""
    key: Keys
    """What all its luck derives from."""
    items: Floats
    """How many items it carries. None are left once it has stopped, thrown or lost its item."""
    rank: Floats
    """How many items of its stage come before its own."""
    weight: Floats
    """How many threads it stands for. More than 1 only where a plan without limits is a sample."""
    tail: Ints
    """The node that leads to its next step."""
    on_throw: Ints
    """The node that a throw leads to."""
    item_end: Ints | None = None
    """The node that a null leads to, if it ends a pipeline's item."""
    decay: Floats | None = None
    """Inside loops that decay: the share of the first round's yield that is left."""
    parent: Scope | None = None
    owner: Ints | None = None
    """Its entry in the parent."""
    index: Ints | None = None
    """Its part of an agent's id; a branch has none."""
    fan_outs: int = 0
    """How many steps that can be resized lie around the scope."""
    in_round: bool = False
    """Whether a `stop` here leaves a loop, and not an item or the script."""
    lap: Floats | None = None
    """Inside loops: 0 in their first round, and larger the later the round."""
    happens: Bools | None = None
    """False for rounds that were laid out in advance and that the loop never gets to."""
    tallies: dict[str, Floats] = field(default_factory=dict)
    """Entries of lists, and tokens of results, gathered here so far."""

    def __post_init__(self) -> None:
        self.stopped = np.zeros(len(self.row), np.bool_)
        """Whether it left by a `stop`, and not by a null or a throw."""
        self._gatherers: dict[str, Floats] = {}

    @property
    def is_outermost(self) -> bool:
        """Whether no loop, and no step that can be resized, lies around the scope."""
        return not self.fan_outs and self.lap is None

    def lies_in(self, scopes: Sequence[Scope]) -> bool:
        """Return whether it is one of these scopes, or lies inside one."""
        return self in scopes or (self.parent is not None and self.parent.lies_in(scopes))

    def threads(self) -> Threads:
        """Return the threads that still carry items."""
        at = self.items.nonzero()[0]
        return Threads(self, at, self.items[at])

    def child(self, *, owner: Ints, tail: Ints, items: Floats, index: Ints | None = None) -> Scope:
        """Return a scope with a thread for each of `owner`, which inherits all that it is not given."""

        def inherited(column: np.ndarray | None) -> np.ndarray | None:
            return None if column is None else column[owner]

        key = self.key[owner]
        if index is not None:
            key = mix_index(key, index)
        return Scope(
            row=self.row[owner],
            key=key,
            items=items,
            rank=self.rank[owner],
            weight=self.weight[owner],
            tail=tail,
            on_throw=self.on_throw[owner],
            item_end=inherited(self.item_end),
            decay=inherited(self.decay),
            parent=self,
            owner=owner,
            index=index,
            fan_outs=self.fan_outs,
            in_round=self.in_round,
            lap=inherited(self.lap),
        )

    def add(self, name: str, at: Ints, values: Floats) -> None:
        """Add to a tally of the threads `at`."""
        if name not in self.tallies:
            self.tallies[name] = np.zeros(len(self.row))
            self._gatherers[name] = self.items.copy()
        self.tallies[name][at] += values

    def find(self, name: str, at: Ints) -> Tally | None:
        """Return the tally of the innermost item or round that has it, or None if none has.

        A branch is no item: it sees what its item gathered before it, as well as its own.
        """
        scope = self
        total: Floats | None = None
        while True:
            if name in scope.tallies:
                own = scope.tallies[name][at]
                total = own if total is None else own + total
            is_item_or_round = scope.index is not None
            if total is not None and is_item_or_round:
                break
            if scope.parent is None or scope.owner is None:
                break
            at = scope.owner[at]
            scope = scope.parent
        if total is None:
            return None
        gatherers = scope._gatherers.get(name, scope.items)
        return Tally(total, gatherers[at], scope.items[at])

    def has_entries(self) -> Bools:
        """Return, for each thread, whether any of its lists holds something."""
        lengths = [tally for name, tally in self.tallies.items() if name.startswith(_ENTRIES)]
        return np.asarray(sum(lengths, np.zeros(len(self.row))) > 0)

    def hand_up(self) -> None:
        """Add what was gathered here to the parent's tallies."""
        if self.parent is None or self.owner is None or not self.tallies:
            return
        stands_for = self.weight / self.parent.weight[self.owner]
        if self.happens is not None:
            stands_for[~self.happens] = 0
        everyone = np.arange(len(self.parent.row))
        for name, values in self.tallies.items():
            self.parent.add(name, everyone, totals(self.owner, values * stands_for, len(everyone)))

    @cached_property
    def reached(self) -> Bools | None:
        """Which threads lie in no surplus round, or None for all. Read it only when the expansion is done."""
        if self.parent is None or self.parent.reached is None:
            return self.happens
        owner_is_reached: Bools = self.parent.reached[self.owner]
        if self.happens is None:
            return owner_is_reached
        return owner_is_reached & self.happens

    @cached_property
    def suffixes(self) -> list[str]:
        """For each thread, what follows an agent's name in its id: `:12:0`."""
        if self.parent is None or self.owner is None:
            return [""] * len(self.row)
        inherited = [self.parent.suffixes[owner] for owner in self.owner.tolist()]
        if self.index is None:
            return inherited
        return [f"{suffix}:{index}" for suffix, index in zip(inherited, self.index.tolist(), strict=True)]


class Threads(NamedTuple):
    """The threads of a scope that take a step."""

    scope: Scope
    at: Ints
    """Their entries in the scope's arrays."""
    items: Floats
    """The items that each brings to the step."""

    @property
    def row(self) -> Ints:
        """Each one's trial."""
        return self.scope.row[self.at]

    @property
    def key(self) -> Keys:
        """Each one's luck."""
        return self.scope.key[self.at]

    def where(self, chosen: Bools | slice) -> Threads:
        """Return the chosen ones."""
        return Threads(self.scope, self.at[chosen], self.items[chosen])

    def happening(self) -> Bools | slice:
        """Return what selects those that lie in no surplus round. Ask only when the expansion is done."""
        if self.scope.reached is None:
            return slice(None)
        return self.scope.reached[self.at]

    def reached(self) -> Threads:
        """Return those that lie in no surplus round. Ask only when the expansion is done."""
        return self.where(self.happening())

    def entries_in(self, outer: Scope) -> Ints:
        """Return the thread that each lies in, of a scope around them."""
        scope = self.scope
        at = self.at
        while scope is not outer and scope.parent is not None and scope.owner is not None:
            at = scope.owner[at]
            scope = scope.parent
        return at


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


@dataclass
class Amounts:
    """Draws the amounts of a batch of trials, and keeps the tallies that later steps depend on."""

    workflow: Workflow
    outline: Outline
    draws: Draws
    failures: Failures
    resize: Resize | None
    _work: dict[int, Floats] = field(default_factory=dict)

    def taking(self, step: Step, threads: Threads) -> Threads:
        """Return the threads, and the items of each, for which the step's `chance` comes true."""
        if step.chance is None:
            return threads
        name = self.outline.draw_name(step, "chance")
        share = self._share(step.chance, threads, name)
        items = rounded(threads.items * share, uniform(threads.key, name))
        return threads._replace(items=items).where(items > 0)

    def leaving(self, step: StopStep, threads: Threads) -> Floats:
        """Return how many of each thread's items leave at a `stop`.

        A batch leaves a loop as one. In a pipeline its items drop out one by one.
        """
        name = self.outline.draw_name(step, "stop")
        share = self._share(step.stop, threads, name)
        luck = uniform(threads.key, name)
        if threads.scope.in_round:
            return threads.items * rounded(share, luck)
        return rounded(threads.items * share, luck)

    def width(self, step: AgentStep | PipelineStep, threads: Threads) -> Width:
        """Return the items of a pipeline, or of an agent's `count`, and how they are batched."""
        amount = size_of(step)
        assert amount is not None
        items, carried = self._count(amount, threads, self.outline.draw_name(step, "count"))
        per_agent = np.ones(len(items))
        if isinstance(step, PipelineStep):
            items = self._kept(step, threads, items, carried)
        if step.per_agent:
            drawn = self._drawn(step.per_agent, threads, self.outline.draw_name(step, "per_agent"))
            per_agent = np.maximum(drawn, 1)
        if can_resize(step):
            if self.resize and self.resize.batched:
                most_batches = 1 if threads.scope.fan_outs else self.resize.most  # nested ones collapse
                per_agent = np.maximum(per_agent, np.ceil(items / most_batches))
            items = self._cut_to_size(items, threads.scope)
            self.note_work(step, threads, items)
        return Width(items, per_agent, carried, is_literal=amount.name is None)

    def most_rounds(self, step: RepeatStep, threads: Threads) -> Ints:
        """Return the rounds that each thread's loop has unless it ends early."""
        rounds, _ = self._count(step.repeat, threads, self.outline.draw_name(step, "count"))
        return self._cut_to_size(rounds, threads.scope).astype(np.int64)

    def decay(self, step: RepeatStep, threads: Threads) -> Floats | None:
        """Return each round's yield beside that of the round before, or None if all yield alike."""
        if step.decay:
            return self._drawn(step.decay, threads, self.outline.draw_name(step, "decay"))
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
                source = self.outline.stage_of[self.outline.sources[name][-1].agent]
                result_tokens = self.workflow.result_tokens(source, self.draws)
                tokens += np.where(scope.lap[at] > 0, result_tokens[threads.row], 0)
        return tokens

    def gather(self, step: AgentStep, threads: Threads, answers: Bools) -> None:
        """Add what the step's agents return to their scope's tallies. Those with no answer add nothing."""
        scope, at, items = threads
        read_names = self.outline.read_names
        if any(fold(name) in read_names for name in (step.agent, *step.returns)):
            tokens_per_item = self.workflow.result_tokens(self.outline.stage_of[step.agent], self.draws)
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
            self._work[id(step)] = totals(threads.row, size, len(self.draws))

    def work(self) -> Floats:
        """Return the items or rounds of each outermost step: a row per step, a column per trial."""
        return np.array(list(self._work.values())).reshape(-1, len(self.draws))

    def _kept(self, step: PipelineStep, threads: Threads, items: Floats, carried: Floats) -> Floats:
        """Return the items that a pipeline's `keep` and `cap` leave."""
        if step.keep:
            name = self.outline.draw_name(step, "keep")
            items = rounded(items * self._drawn(step.keep, threads, name), uniform(threads.key, name))
        if step.cap:
            # A cap is on each item's list, so a batch has one for each of its items.
            cap, caps_in_batch = self._count(step.cap, threads, self.outline.draw_name(step, "cap"))
            items = np.minimum(items, np.ceil(cap * caps_in_batch / carried))
        return items

    def _cut_to_size(self, size: Floats, scope: Scope) -> Floats:
        """Return the items or rounds that are left of an outermost step by a resize that is not batched."""
        if self.resize is None or self.resize.batched or not scope.is_outermost:
            return size
        return np.minimum(size, self.resize.most)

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
        if fold(amount.name or "") in self.outline.deciding_lists:  # the items that left had no entries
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
        if fold(list_name) not in self.outline.varying_lists:
            return np.minimum(entries / items, 1)
        return 1 - (1 - 1 / items) ** entries  # each entry falls to an item at random

    def _drawn(self, quantity: Quantity, threads: Threads, name: str) -> Floats:
        """Return a quantity's value in each thread. A range is drawn once for the whole trial."""
        return quantity.draw(self.draws, name)[threads.row]


def _list_named_by(amount: Amount, threads: Threads) -> Tally | None:
    """Return the list that an amount names, or None if it is a number or an input."""
    if not amount.name:
        return None
    return threads.scope.find(_ENTRIES + fold(amount.name), threads.at)
