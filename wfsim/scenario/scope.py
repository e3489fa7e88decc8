"""A scope: every item, round or branch that runs the same steps, across a batch of trials, as columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, Keys, totals
from wfsim.model.draws import mix_index


class Tally(NamedTuple):
    total: Floats
    gatherers: Floats
    """The items of the batch that gathered it; 1 without `per_agent`."""
    gatherers_left: Floats


@dataclass(eq=False)
class Scope:
    """Each entry is one thread of the script."""

    row: Ints
    key: Keys
    items: Floats
    """How many items it carries. None are left once it has stopped, thrown or lost its item."""
    rank: Floats
    weight: Floats
    tail: Ints
    """The node that leads to its next step."""
    on_throw: Ints
    item_end: Ints | None = None
    """Where a null leads, if it ends a pipeline's item."""
    decay: Floats | None = None
    parent: Scope | None = None
    owner: Ints | None = None
    """Each entry's entry in the parent."""
    index: Ints | None = None
    """Its part of an agent's id; a branch has none."""
    fan_outs: int = 0
    """How many steps that can be resized lie around it."""
    in_round: bool = False
    lap: Floats | None = None
    """Inside loops: 0 in their first round, and larger the later the round."""
    happens: Bools | None = None
    """False for rounds that were laid out in advance and that the loop never gets to."""
    tallies: dict[str, Floats] = field(default_factory=dict)
    """Entries of lists, and tokens of results, gathered here so far."""

    def __post_init__(self) -> None:
        self.stopped = np.zeros(len(self.row), np.bool_)
        self._gatherers: dict[str, Floats] = {}

    @property
    def is_outermost(self) -> bool:
        return not self.fan_outs and self.lap is None

    def threads(self) -> Threads:
        """Those that still carry items."""
        at = self.items.nonzero()[0]
        return Threads(self, at, self.items[at])

    def child(self, owner: Ints, tail: Ints, items: Floats, index: Ints | None = None) -> Scope:
        """A scope with an entry for each of `owner`, which inherits all that it is not given."""

        def inherited(column: np.ndarray | None) -> np.ndarray | None:
            return None if column is None else column[owner]

        return Scope(
            row=self.row[owner],
            key=self.key[owner] if index is None else mix_index(self.key[owner], index),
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
        if name not in self.tallies:
            self.tallies[name], self._gatherers[name] = np.zeros(len(self.row)), self.items.copy()
        self.tallies[name][at] += values

    def find(self, name: str, at: Ints) -> Tally | None:
        """A tally of the innermost item or round that has it.

        A branch is no item: it sees what its item gathered before it, as well as its own.
        """
        scope, total = self, None
        while True:
            if name in scope.tallies:
                total = scope.tallies[name][at] + (0 if total is None else total)
            if scope.parent is None or scope.owner is None or (total is not None and scope.index is not None):
                gatherers = scope._gatherers.get(name, scope.items)
                return None if total is None else Tally(total, gatherers[at], scope.items[at])
            at, scope = scope.owner[at], scope.parent

    def hand_up(self) -> None:
        """Add what was gathered here to the parent's totals."""
        if self.parent is None or self.owner is None or not self.tallies:
            return
        share = self.weight / self.parent.weight[self.owner]
        if self.happens is not None:
            share *= self.happens
        everyone = np.arange(len(self.parent.row))
        for name, values in self.tallies.items():
            self.parent.add(name, everyone, totals(self.owner, values * share, len(everyone)))

    @cached_property
    def reached(self) -> Bools | None:
        """Which entries happen, or None for all. Read it only when the whole expansion is done."""
        if self.parent is None or self.parent.reached is None:
            return self.happens
        above: Bools = self.parent.reached[self.owner]
        return above if self.happens is None else above & self.happens

    @cached_property
    def suffixes(self) -> list[str]:
        """What follows an agent's name in its id: `:12:0`."""
        if self.parent is None or self.owner is None:
            return [""] * len(self.row)
        above = [self.parent.suffixes[owner] for owner in self.owner.tolist()]
        if self.index is None:
            return above
        return [f"{suffix}:{index}" for suffix, index in zip(above, self.index.tolist(), strict=True)]


class Threads(NamedTuple):
    """The entries of a scope that take a step, and the items that each brings to it."""

    scope: Scope
    at: Ints
    items: Floats

    @property
    def row(self) -> Ints:
        return self.scope.row[self.at]

    @property
    def key(self) -> Keys:
        return self.scope.key[self.at]

    def where(self, chosen: Bools | slice) -> Threads:
        return Threads(self.scope, self.at[chosen], self.items[chosen])

    def happening(self) -> Bools | slice:
        """Selects those that are not in a surplus round. Ask only when the whole expansion is done."""
        return slice(None) if self.scope.reached is None else self.scope.reached[self.at]

    def reached(self) -> Threads:
        return self.where(self.happening())

    def entries_in(self, outer: Scope) -> Ints:
        """The entry that each lies in, of a scope around it."""
        scope, at = self.scope, self.at
        while scope is not outer and scope.parent is not None and scope.owner is not None:
            at, scope = scope.owner[at], scope.parent
        return at
