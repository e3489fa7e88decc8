"""A small pool of executions that spans the inputs' ranges. Each trial takes one, and the runtime times it anew.

A member can also be had with each stage's items shared among fewer agents, as if the script had been edited to
batch them.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from wfsim.model.arrays import Bools, Ints, totals
from wfsim.model.draws import Draws
from wfsim.model.plan import Gate
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.workflow import Chore
from wfsim.script.discover.finder import with_arg
from wfsim.script.discover.inputs import DECAY, SPENT, ScriptInput
from wfsim.script.discover.items import mean_batches
from wfsim.script.discover.outline import Outline
from wfsim.script.plan.layout import Layout, layout_of, ranks_in
from wfsim.script.sandbox.engine import execute
from wfsim.script.sandbox.execution import LONGEST_LIST, NO_LIMIT, Execution, Setup

Nulls: TypeAlias = tuple[tuple[str, ...], ...]
"""The places of calls that fail, grouped by the execution that came to them."""
Batches: TypeAlias = Mapping[str, float]
"""By origin: the mean number of items that its calls get."""

_MEMBER = "script.member"
"""The factor that picks a trial's execution."""
_SIZE_BY_EFFORT = {250: 31, 450: 17, 700: 13, 2_500: 7}
"""Sizes are primes, so that a lattice gives each member its own stretch of every range."""
_SMALLEST_SIZE = 3
_COARSE_SIZE_BY_SIZE = {31: 5, 13: 3}
_LATTICE_GENERATORS = {31: 12, 17: 5, 13: 6, 7: 3, 5: 2, 3: 2}
_SQUARE_FREE = (5, 2, 3, 7, 11, 13, 6, 19, 21, 22, 29, 31, 41, 43, 53, 57)
"""Their roots are irrational and unrelated, so inputs that step by them do not move together."""
_WHOLE_JOB_ROOM = 3_000
_WHOLE_JOB_WIDTHS = (60, 12, 3)
_MOST_EFFORT_FOR_WIDE = 5_000
_SHORT_LIST = 200
_MOST_LAYOUTS_KEPT = 5_000


class Pool:
    """The executions that a script's trials share.

    Members are numbered outwards from 0, the median case, and are executed when first needed. They are the same
    for every seed, which only deals them out.
    """

    def __init__(self, outline: Outline, inputs: Sequence[ScriptInput], base: Setup) -> None:
        self.inputs = tuple(inputs)
        self.base = base
        self.is_fixed = all(_is_settled(one) for one in self.inputs)
        self._outline = outline
        self._layouts: dict[tuple[int, bool, Nulls], Layout] = {}
        self._shares: dict[int, _Shares] = {}
        self._origins_per_item = {one.origin for one in self.inputs if one.is_per_item}
        self._batches: dict[int, Batches] = {}

    @cached_property
    def size(self) -> int:
        """Return the number of members. A script that is slow to execute has fewer."""
        if self.is_fixed:
            return 1
        effort = self.layout(0).effort
        for most_effort, size in _SIZE_BY_EFFORT.items():
            if effort <= most_effort:
                return size
        return _SMALLEST_SIZE

    @property
    def factors(self) -> tuple[str, ...]:
        """The names of a trial's own draws: its member, if the script has inputs, and the size of each stage."""
        sizes = [f"{stage.name}.size" for stage in self._outline.naming.stages]
        return (_MEMBER, *sizes) if self.inputs else tuple(sizes)

    def members(self, draws: Draws) -> Ints:
        """Return each trial's member. They are in the order of the main input, and trial 0 takes member 0."""
        edges = [NormalDist().inv_cdf(place / self.size) for place in range(1, self.size)]
        return np.searchsorted(edges, draws.factor(_MEMBER)) - self.size // 2

    def layout(self, member: int, limits: bool = True, nulls: Nulls = ()) -> Layout:
        """Return a member's layout, with or without the client's limits, and with these calls failing."""
        if len(self._layouts) > _MOST_LAYOUTS_KEPT:
            # There is no end to those in which calls fail.
            self._layouts = {key: kept for key, kept in self._layouts.items() if not key[2]}
        key = (member, limits, nulls)
        if key not in self._layouts:
            self._layouts[key] = self._new_layout(member, limits, nulls)
        return self._layouts[key]

    def batched_layout(self, member: int, most: int) -> Layout:
        """Return a member's whole job with each stage's items shared among at most this many agents."""
        whole = self.layout(member, limits=False)
        if member not in self._shares:
            execution = self._whole_job(member) if self.layout(member).is_cut else self.executed(member)
            self._shares[member] = _shares_of(execution, whole.stage)
        return _merged(whole, self._shares[member], most)

    def value(self, member: int, name: str) -> float:
        """Return the value that an input has in a member. The size of a job is within its bound.

        Any other list varies around a mean, and it is each agent's own that the schema bounds.
        """
        dimension = [one.key for one in self.inputs].index(name)
        one = self.inputs[dimension]
        score = NormalDist().inv_cdf(self._share(member, dimension))
        value = float(one.quantity.at(np.array([score]))[0])
        if one.is_size and one.max_items is not None:
            return min(value, one.max_items)
        return value

    def capped(self, name: str, most: int) -> Pool:
        """Return a pool in which this input is never more than `most`."""
        inputs = {one.key: one for one in self.inputs}
        inputs[name] = replace(inputs[name], max_items=min(most, inputs[name].max_items or most), is_set=True)
        return Pool(self._outline, list(inputs.values()), self.base)

    @property
    def coarse_size(self) -> int:
        """The number of members that is enough for a side question."""
        for least_size, coarse_size in _COARSE_SIZE_BY_SIZE.items():
            if self.size >= least_size:
                return coarse_size
        return 1

    def with_size(self, size: int, median: Execution | None = None) -> Pool:
        """Return a pool with this many members, or with one if nothing is left to chance.

        `median` takes the place of the execution of member 0.
        """
        pool = Pool(self._outline, self.inputs, self.base)
        if not pool.is_fixed:
            pool.size = size
        if median:
            pool._layouts[0, True, ()] = layout_of(median, self._outline.naming)
        return pool

    def executed(self, member: int, **changes: Any) -> Execution:
        """Execute a member, with these fields of its Setup changed.

        A batch shows only beside its siblings, after it has been answered. So lists that grow with batches take
        two executions, the first of which measures them.
        """
        program = self._outline.program
        if self._origins_per_item and member not in self._batches:
            unbatched = execute(program, self._setup(member, self._longest_list, {}))
            batches = mean_batches(unbatched, self._outline.naming.role_at)
            self._batches[member] = {
                origin: batches[origin] for origin in self._origins_per_item & set(batches)
            }
            if not self._batches[member] and not changes:
                return unbatched
        setup = self._setup(member, self._longest_list, self._batches.get(member, {}))
        return execute(program, replace(setup, **changes))

    def chores(self) -> list[Chore]:
        """Return a chore for each member that is yet to be laid out, the largest first."""
        members = range(self.size // 2, -(self.size // 2) - 1, -1)
        return [_LayOut(self, member) for member in members if (member, False, ()) not in self._layouts]

    def _new_layout(self, member: int, limits: bool, nulls: Nulls) -> Layout:
        naming = self._outline.naming
        if nulls:
            failing = [place for places in nulls for place in places]
            earlier = self.layout(member, limits, nulls[:-1])
            return layout_of(self.executed(member, nulls=failing), naming, earlier.ids)
        if limits:
            return layout_of(self.executed(member), naming)
        if self.layout(member).is_cut:
            return layout_of(self._whole_job(member), naming)
        return self.layout(member)

    def _whole_job(self, member: int) -> Execution:
        """Execute a member without the client's limits, thinning its fan-outs until there is room for it."""
        is_slow = self.layout(member).effort > _MOST_EFFORT_FOR_WIDE
        for widest in _WHOLE_JOB_WIDTHS[-1:] if is_slow else _WHOLE_JOB_WIDTHS:
            execution = self.executed(member, room=_WHOLE_JOB_ROOM, widest=widest, max_items=NO_LIMIT)
            if not execution.is_full or len(execution.lanes) == 1:
                break
        return execution

    @cached_property
    def _longest_list(self) -> int:
        """Return the longest list worth making up. Long ones are slow, and in vain if only their start is used."""
        if all(one.quantity.median <= 5 * _SHORT_LIST for one in self.inputs):
            return LONGEST_LIST
        program = self._outline.program
        short = execute(program, replace(self._setup(0, _SHORT_LIST, {}), with_prompts=False))
        long = execute(program, replace(self._setup(0, LONGEST_LIST, {}), with_prompts=False))
        if short.counts == long.counts and short.ending == long.ending and not long.is_full:
            return _SHORT_LIST
        return LONGEST_LIST

    def _setup(self, member: int, longest_list: int, batches: Batches) -> Setup:
        """Return what an execution needs to give every input the member's value."""
        setup = self.base
        odds: dict[str, Any] = {}
        for dimension, one in enumerate(self.inputs):
            value = self.value(member, one.key)
            if one.key == DECAY:
                setup = replace(setup, decay=value)
            elif one.key == SPENT:
                setup = replace(setup, spent_per_agent=value)
            elif one.is_per_item:
                for_batch = _for_batch(one, value, batches.get(one.origin, 1))
                odds |= self._odds(one, for_batch, member, dimension)
            elif one.arg is None:
                odds |= self._odds(one, value, member, dimension)
            elif one.is_set:
                args, fixed = with_arg(setup.args, setup.fixed, one.arg, int(min(value, LONGEST_LIST)))
                setup = replace(setup, args=args, fixed=fixed)
        return replace(setup, odds=odds, longest_list=longest_list, with_prompts=True)

    def _odds(self, one: ScriptInput, value: float, member: int, dimension: int) -> dict[str, Any]:
        """Return how to draw each of an input's unknowns. Each walks over the unit interval from its own start."""
        common: dict[str, Any]
        if one.options:
            common = {"chance": value, "options": one.options, "others": one.others}
        else:
            is_each_alike = one.quantity.unit is Unit.COUNT or _is_whole_number(one.quantity)
            common = {"mean": value, "varies": one.varies and not is_each_alike}
        common["step"] = sqrt(_SQUARE_FREE[dimension % len(_SQUARE_FREE)]) % 1

        first_start = self._share(member, dimension + len(self.inputs))
        odds = {}
        for place, unknown in enumerate(one.unknowns):
            start = (first_start + place / len(one.unknowns)) % 1
            odds[unknown] = {**common, "start": start}
        return odds

    def _share(self, member: int, dimension: int) -> float:
        """Return how far along a range a member is, from 0 to 1."""
        if member == 0:
            return 0.5
        size = self.size
        stride = pow(_LATTICE_GENERATORS[size], dimension, size)
        stretch = (member * stride + size // 2) % size
        return (stretch + 0.5) / size


def typical_execution(outline: Outline, edits: Mapping[str, float] | None = None) -> Execution:
    """Execute a script as it is written, with each input at its median. Raises InputError."""
    return Pool(outline, outline.inputs, Setup(outline.args, outline.fixed, edits=edits or {})).executed(0)


class _LaidOut(NamedTuple):
    """What executing a member leaves in the pool."""

    within_limits: Layout
    whole: Layout
    batches: Batches | None


@dataclass(frozen=True)
class _LayOut:
    """The Chore of laying out one member, which a copy of the pool may do."""

    pool: Pool
    member: int

    @property
    def effort(self) -> int:
        return self.pool._outline.program.effort_of_starting + self.pool.layout(0).effort

    def do(self) -> _LaidOut:
        pool, member = self.pool, self.member
        return _LaidOut(pool.layout(member), pool.layout(member, limits=False), pool._batches.get(member))

    def keep(self, result: _LaidOut) -> None:
        self.pool._layouts[self.member, True, ()] = result.within_limits
        self.pool._layouts[self.member, False, ()] = result.whole
        if result.batches is not None:
            self.pool._batches[self.member] = result.batches


def _for_batch(one: ScriptInput, per_item: float, items: float) -> float:
    """Return the mean length of a batch's list. It grows no further than the script asks of one agent."""
    length = per_item * items
    if one.most_asked is None:
        return length
    return max(min(length, one.most_asked), per_item)


def _is_whole_number(quantity: Quantity) -> bool:
    return quantity.is_exact and float(quantity.low).is_integer()


def _is_settled(one: ScriptInput) -> bool:
    """Return whether an input leaves nothing to chance."""
    if not _is_whole_number(one.quantity):
        return False
    if one.quantity.low == 0:
        return len(one.others) <= 1
    return one.quantity.low == 1 or len(one.options) <= 1


class _Shares(NamedTuple):
    """For each call: where it stands among the calls that could be batched with it."""

    group: Ints
    """Calls of one stage in one round."""
    unit: Ints
    """The item that it belongs to: its branch of the outermost fan-out that spreads the group."""
    unit_count: Ints


def _shares_of(execution: Execution, stages: Ints) -> _Shares:
    """Return how the calls of an execution divide into items."""
    paths: list[tuple[int, ...]] = [()]
    for number, lane in enumerate(execution.lanes[1:], start=1):
        paths.append((*paths[lane.parent], number))
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    for number, (call, stage) in enumerate(zip(execution.calls, stages.tolist(), strict=True)):
        groups[stage, call.round].append(number)

    group, unit, unit_count = np.zeros((3, len(stages)), np.int64)
    for index, numbers in enumerate(groups.values()):
        own_paths = [paths[execution.calls[number].lane] for number in numbers]
        group[numbers] = index
        unit[numbers] = _units(own_paths)
        unit_count[numbers] = unit[numbers].max() + 1
    return _Shares(group, unit, unit_count)


def _merged(layout: Layout, shares: _Shares, most: int) -> Layout:
    """Return the layout with at most this many calls in each group. The first call of a batch does all its work."""
    units_in_batch = np.ceil(shares.unit_count / most).astype(np.int64)
    batch = shares.group * (len(shares.group) + 1) + shares.unit // units_in_batch
    _, first_calls, batch_of_call = np.unique(batch, return_index=True, return_inverse=True)
    is_kept = np.zeros(len(batch), np.bool_)
    is_kept[first_calls] = True
    new_number = np.cumsum(is_kept) - 1
    taken_over_by = new_number[first_calls[batch_of_call]]

    _, weight, prompt_tokens, items = layout.sizes
    kept_count = len(first_calls)
    batch_items = totals(taken_over_by, items * weight, kept_count)
    ranks = ranks_in(shares.group[is_kept].tolist(), batch_items)
    readers, authors, results = layout.reads
    reader = readers.astype(np.int64)
    kept_ids = [pair for pair, keeps in zip(layout.ids.items(), is_kept, strict=True) if keeps]
    return replace(
        _with_calls_bypassed(layout, is_kept),
        ids_json=json.dumps(dict(kept_ids)),
        keys=layout.keys[:, is_kept],
        stage=layout.stage[is_kept],
        is_lone=layout.is_lone[is_kept],
        sizes=np.array([ranks, np.ones(kept_count), prompt_tokens[is_kept], batch_items]),
        reads=np.array([taken_over_by[reader], authors, results * weight[reader]], np.float64),
        is_cut=False,
    )


def _units(paths: list[tuple[int, ...]]) -> Ints:
    """Return each call's item, given the lanes that lead to it. Calls that one lane makes are an item each."""
    for depth in range(min(len(path) for path in paths)):
        lanes = [path[depth] for path in paths]
        if len(set(lanes)) > 1:
            return np.unique(lanes, return_inverse=True)[1]
    return np.arange(len(paths))


def _with_calls_bypassed(layout: Layout, is_kept: Bools) -> Layout:
    """Return a layout's wiring with a gate that leads straight on in place of each call that is not kept."""
    dropped = np.flatnonzero(~is_kept)
    each = np.arange(len(dropped))
    new_node = np.cumsum(is_kept) - 1
    new_node[dropped] = ~(layout.gates.shape[1] + each)

    def renumbered(nodes: Ints) -> Ints:
        return np.where(nodes >= 0, new_node[nodes.clip(0)], nodes)

    kind, then, count, first = layout.gates
    ones = np.ones_like(each)
    bypasses = [Gate.SPLIT * ones, np.zeros_like(each), ones, len(layout.branches) + each]
    followers = layout.links[0, dropped]
    return replace(
        layout,
        entry=int(renumbered(np.array([layout.entry]))[0]),
        links=renumbered(layout.links[:, is_kept]),
        gates=np.concatenate([[kind, renumbered(then), count, first], bypasses], axis=1),
        branches=renumbered(np.concatenate([layout.branches, followers])),
    )
