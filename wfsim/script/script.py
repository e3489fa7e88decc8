"""A workflow that a JavaScript file describes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self, cast

import numpy as np

from wfsim.model.arrays import Bools
from wfsim.model.chores import Chore
from wfsim.model.draws import Draws
from wfsim.model.failures import Failures
from wfsim.model.files import CountFiles, no_files
from wfsim.model.inputs import Input
from wfsim.model.plan import Fate, Plan
from wfsim.model.workflow import Assumption, Workflow
from wfsim.script.discover.input import job_of
from wfsim.script.discover.outline import Outline
from wfsim.script.plan.batch import tile
from wfsim.script.plan.layout import Layout
from wfsim.script.plan.pool import Nulls, Pool

_MOST_FAILURES_IN_A_ROW = 12
_SMALL_EFFORT = 60
"""An execution of at most this effort is cheap enough to repeat for each failure that is drawn."""


@dataclass(frozen=True)
class Reading:
    """All that a Script is made from, but for what `--set` changes."""

    name: str
    origin: str
    outline: Outline
    settings: Mapping[str, Any]
    """The user's own in Claude Code."""
    sources: tuple[Assumption, ...]
    """Where each of those settings came from."""
    phase_models: Mapping[str, str] = field(default_factory=dict)
    """By title: the models that `meta.phases` shows."""
    count_files: CountFiles = no_files
    item_tokens: Mapping[str, float] = field(default_factory=dict)
    """By stage: the size, for each item, of the real files that its prompts name."""
    past: tuple[Mapping[str, Any], ...] | None = None
    """The calls of the real run that it relaunches."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Script(Workflow):
    """A workflow whose plans come from executing its script with made-up results."""

    reading: Reading = field(repr=False)
    read_again: Callable[[Mapping[str, Any], Mapping[str, Input]], Script] = field(repr=False)
    """Builds the same script again, with other `values` and `givens`."""
    pool: Pool = field(repr=False)
    most_items: int | None = None
    """What `resized` has cut the job to."""
    most_batches: int | None = None
    """How many agents `resized` has shared each stage's items among."""
    coarse_size: int | None = None
    """How many executions `coarse` has left its trials."""

    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial."""
        members = self.pool.members(draws).tolist()
        if self.most_batches is None:
            plan = self._plan_with_failures(members, draws, failures, limits)
        else:
            layouts = {member: self.pool.batched_layout(member, self.most_batches) for member in set(members)}
            plan = tile(self, [layouts[member] for member in members], draws, failures)
        if job := job_of(self.pool.inputs):
            return replace(plan, work=np.array([[self.pool.value(member, job) for member in members]]))
        if not self.pool.layout(0).job_items:
            return plan
        job_items = [self.pool.layout(member, limits=False).job_items for member in members]
        return replace(plan, work=np.array([job_items]))

    @property
    def has_fixed_shape(self) -> bool:
        """Whether every trial has the same calls."""
        return self.pool.is_fixed

    def chores(self) -> Sequence[Chore]:
        """Return the executions that its trials share, and that are yet to be made."""
        return self.pool.chores()

    def coarse(self) -> Self:
        """Return the script with only a few executions for its trials to share, whatever values it then gets."""
        size = self.coarse_size or self.pool.coarse_size
        return replace(self, pool=self.pool.with_size(size), coarse_size=size)

    def resized(self, most: int, *, batched: bool) -> Self | None:
        """Return the script with its job cut to this many items, or shared among this many agents.

        None if it has nothing to batch, or no list to cut that an input gives the length of.
        """
        if batched:
            return replace(self, most_batches=most) if self.pool.layout(0).job_items else None
        job = job_of(self.pool.inputs)
        if not job:
            return None
        if self.most_items is not None:
            most = min(most, self.most_items)
        return replace(self, pool=self.pool.capped(job, most), most_items=most)

    def _plan_with_failures(self, members: list[int], draws: Draws, failures: Failures, limits: bool) -> Plan:
        """Return the plan. A trial in which an agent fails is executed again, since the script decides what follows."""
        nulls: list[Nulls] = [()] * len(draws)
        for _ in range(_MOST_FAILURES_IN_A_ROW):
            layouts = [
                self.pool.layout(member, limits, own_nulls)
                for member, own_nulls in zip(members, nulls, strict=True)
            ]
            plan = tile(self, layouts, draws, failures)
            fails = self._failures_to_execute(plan, layouts, failures)
            if not _add_nulls(nulls, fails, plan, layouts):
                break
        return plan

    def _read_again(self, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Self:
        rebuilt = replace(self.read_again(values, givens), most_batches=self.most_batches)
        if self.most_items is not None:
            rebuilt = rebuilt.resized(self.most_items, batched=False) or rebuilt
        if self.coarse_size is not None:
            rebuilt = replace(rebuilt, coarse_size=self.coarse_size).coarse()
        # Executions are slow, and they stay good unless an input or an arg has changed.
        if rebuilt.pool.inputs == self.pool.inputs and rebuilt.pool.base == self.pool.base:
            rebuilt = replace(rebuilt, pool=self.pool)
        return cast(Self, rebuilt)

    def _failures_to_execute(self, plan: Plan, layouts: list[Layout], failures: Failures) -> Bools:
        """Return, for each call, whether it fails and is worth another execution of the script.

        A staged failure always is. One drawn at a given rate is where such executions are few or cheap.
        """
        calls = plan.calls
        has_rate = np.array([stage.options.failure_rate is not None for stage in self.stages])
        is_drawn = (calls.fate == Fate.FAILS_PARTWAY) & has_rate[calls.stage] & ~failures.was_done(calls.key)
        if is_drawn.any():
            is_affordable = [layout.is_lone | (layout.effort <= _SMALL_EFFORT) for layout in layouts]
            is_drawn &= np.concatenate(is_affordable)
        fails: Bools = is_drawn | (calls.fate == Fate.FAILS_AT_ONCE)
        return fails


def _add_nulls(nulls: list[Nulls], fails: Bools, plan: Plan, layouts: list[Layout]) -> bool:
    """Add each trial's failing calls to its nulls. Return whether any of them was new."""
    rows = plan.calls.row
    found_new = False
    for row in sorted(set(rows[fails].tolist())):
        first, end = rows.searchsorted([row, row + 1])
        known = set().union(*nulls[row])
        failing = compress(layouts[row].ids, fails[first:end])
        new = tuple(place for place in failing if place not in known)
        if new:
            nulls[row] = (*nulls[row], new)
            found_new = True
    return found_new
