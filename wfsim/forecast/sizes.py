"""What a workflow costs by its size.

A `SizeCurve` is one workflow at any size. Each question about size is a test of its points, and `largest` finds
where the test stops passing: within the client's caps for a split, few enough agents for a guideline. Where the test
is a load that rises nearly in a line, as for a budget, `crossing` gets there sooner. An open-ended list is priced at a
few points, and the gate searches the line through those.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wfsim.forecast.job import launch_without_limits
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import CostAtSize, Estimate, OpenList
from wfsim.forecast.trials import Study, Task, too_large
from wfsim.model import client
from wfsim.model.arrays import Floats, Ints, totals
from wfsim.model.inputs import Input
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow

MOST_ITEMS = 1_000_000
"""No search goes further."""
_TRUSTED_STEPS = 4
_PLANS_AT_ONCE = 250

_TRIALS = 128
"""Whatever `--trials` is, since a gate rests on these prices."""
_MOST_LISTS = 4
_LEAST_TOP_SIZE = 8
_MOST_TOP_SIZE = 48
_AGENTS_AT_TOP_SIZE = 200
_LONG_LIST = 400
"""Tried as well if short lists start no more agents, as when each agent takes a large batch."""
_LONG_TIMES_ASSUMED = 4
"""A long list is also so many times the high end of its range, which for a job in large pages is about a page."""
_TIMES_ASSUMED = 3
"""How far past the high end of its range a list may run, if it is only something that agents are told."""


class Point:
    """A workflow at one size. Nothing is simulated until it is asked for, and nothing twice."""

    def __init__(self, study: Study, workflow: Workflow, size: int = 0) -> None:
        self.size = size
        """0 for the workflow as it was given."""
        self.workflow = workflow
        self._study = study
        self._agents: Floats = np.zeros(0)

    def launches(self, trials: Ints) -> Outcomes:
        """Return the outcomes of one launch in these trials, under all the limits."""
        return self._study.played(Task(self.workflow, trials)).outcomes

    def jobs(self, trials: int) -> Outcomes:
        """Return the outcomes of the whole job in the first so many trials, under no limit."""
        return self._study.played(self.jobs_task(trials)).outcomes

    def jobs_task(self, trials: int) -> Task:
        """Return the task behind `jobs`."""
        return Task(self.workflow, np.arange(trials), launch_without_limits)

    def agents(self, trials: int) -> Floats:
        """Return the agents of the whole job in the first so many trials. That takes only their Plans."""
        if self.workflow.is_exact:
            trials = 1
        while len(self._agents) < trials:
            done = len(self._agents)
            more = self._planned_agents(np.arange(done, min(done + _PLANS_AT_ONCE, trials)))
            self._agents = np.concatenate([self._agents, more])
        return self._agents[:trials]

    def _planned_agents(self, trials: Ints) -> Floats:
        workflow = self.workflow
        draws = self._study.draws(workflow, trials)
        try:
            calls = workflow.plan(draws, workflow.failures(), limits=False).calls
        except PlanTooLargeError as error:
            if len(trials) == 1:
                raise too_large(workflow, error) from None
            return np.concatenate([self._planned_agents(half) for half in np.array_split(trials, 2)])
        return totals(calls.row, calls.weight, len(trials)).round()


class SizeCurve:
    """One workflow at any size. Its points share their luck, so a larger one never costs less by chance."""

    def __init__(self, study: Study, resize: Callable[[int], Workflow]) -> None:
        self._study = study
        self._resize = resize
        self._points: dict[int, Point] = {}

    @classmethod
    def of_input(cls, study: Study, workflow: Workflow, key: str) -> SizeCurve:
        """Return the curve along one input, as `--set` would change it."""
        return cls(study, lambda size: workflow.with_values({key: size}))

    @classmethod
    def of_outer_steps(cls, study: Study, workflow: Workflow, *, batched: bool) -> SizeCurve | None:
        """Return the curve along the items that the outermost steps keep or, batched, the agents that share them.

        None if the workflow has no such step.
        """
        if workflow.resized(1, batched=batched) is None:
            return None
        return cls(study, lambda size: workflow.resized(size, batched=batched) or workflow)

    def at(self, size: int) -> Point:
        """Return the point at a size."""
        if size not in self._points:
            self._points[size] = Point(self._study, self._resize(size), size)
        return self._points[size]

    def jobs_at(self, sizes: Sequence[int], trials: int) -> list[Outcomes]:
        """Return the whole job at each of these sizes, simulated side by side."""
        return self._study.run([self.at(size).jobs_task(trials) for size in sizes])

    def largest(
        self, passes: Callable[[Point], bool], *, start: int = 1, stride: float = 2.0, slack: float = 0.0
    ) -> int:
        """Return the largest size whose point passes, or 0 if none does. See `largest` for the rest."""
        return largest(lambda size: passes(self.at(size)), start=start, stride=stride, slack=slack)


def largest(
    passes: Callable[[int], bool],
    *,
    start: int = 1,
    stride: float = 2.0,
    slack: float = 0.0,
    most: int = MOST_ITEMS,
) -> int:
    """Return the largest size up to `most` that passes, to within a share `slack`, or 0 if none does.

    Any size below one that passes must pass too. The search strides away from `start`, by a growing factor, until
    it has a size on each side. Then it bisects.
    """
    passing = 0
    failing = most + 1
    size = min(max(start, 1), most)
    while failing - passing > 1:
        if passes(size):
            passing = size
        else:
            failing = size

        if failing > most:
            size = min(math.ceil(size * stride), most)
        elif passing == 0:
            size = max(int(size / stride), 1)
        elif failing - passing <= slack * passing:
            break
        else:
            size = (passing + failing) // 2
        stride = min(stride**1.5, most + 1)
    return passing


class Crossing(NamedTuple):
    """Where a load, which is a share of some limit, passes 1."""

    size: int
    """The largest that fits, or 0 if none does."""
    slope: float = 0.0
    """What one more adds to the load there, or 0 if that is not known."""


def crossing(
    load_at: Callable[[int], float], sizes: range, guess: Crossing, *, stride: float, slack: float
) -> Crossing:
    """Return the largest of these sizes whose load is at most 1, to within a share `slack`.

    Each step follows the line through the last two loads. Where that leads nowhere, the search strides on by a growing
    factor until it has a size on each side, and then bisects.
    """
    passing = sizes.start - 1
    failing = sizes.stop
    size, slope = guess
    last: tuple[int, float] | None = None
    steps = 0
    while failing - passing > 1:
        size = min(max(size, passing + 1), failing - 1)
        load = load_at(size)
        if load <= 1:
            passing = size
        else:
            failing = size
        if failing in sizes and failing - passing <= slack * passing:
            break

        target = math.nan
        if math.isfinite(load):
            if last:
                slope = max((load - last[1]) / (size - last[0]), 0.0)
            rise = slope if last or slope else load / size  # at first, as if nothing were fixed
            last = (size, load)
            target = size + (1 - load) / rise if rise else math.nan
        if slope and load <= 1 <= slack * size and target <= size * (1 + slack):
            break

        target *= 1 - slack / 2
        steps += 1
        if steps > _TRUSTED_STEPS and steps % 2:  # a line can creep along a flat stretch
            target = math.nan
        if passing in sizes and failing in sizes:
            if not passing * (1 - slack) <= target <= failing:
                target = math.sqrt(passing * failing)
        elif math.isnan(target):
            target = size * stride if load <= 1 else size / stride
            stride *= stride
        elif target > size * stride**2:
            target = size * stride**2
            stride *= stride
        size = int(min(target, sizes.stop))
    return Crossing(passing if passing in sizes else 0, slope)


def open_lists(study: Study, estimate: Estimate) -> tuple[OpenList, ...]:
    """Return the price of an item for each open-ended list, or for the dearest few if there are many."""
    sizes = [size for size in estimate.workflow.inputs.values() if size.is_open_ended]
    # Runs this large are the slowest to simulate, and no further list could make their forecast worse.
    most_lists = 1 if estimate.agents.p50 >= client.MAX_AGENTS else _MOST_LISTS
    priced = [_priced(study, estimate, size) for size in sizes[:most_lists]]
    return tuple(sorted(priced, key=lambda open_list: -open_list.most_usd))


def _priced(study: Study, estimate: Estimate, size: Input) -> OpenList:
    """Simulate the job with a few lengths of the list. The last two give the price of each further item."""
    curve = SizeCurve.of_input(study, estimate.workflow.coarse(), size.key)
    lengths = _lengths_to_try(estimate, size)
    tried = curve.jobs_at(lengths, _TRIALS)
    starts_agents = tried[-1].agents.mean() >= tried[-2].agents.mean() + 1
    is_work = starts_agents or _is_shared_out(curve, estimate, size, short=tried[-1])
    if is_work and not starts_agents:
        long = curve.at(_long_length(size)).jobs(_TRIALS)
        if not long.too_long.any():  # an agent that cannot start costs nothing
            lengths.append(_long_length(size))
            tried.append(long)

    more_items = lengths[-1] - lengths[-2]
    more_usd = np.maximum(tried[-1].usd - tried[-2].usd, 0)
    more_agents = max(tried[-1].agents.mean() - tried[-2].agents.mean(), 0)
    costs = [
        CostAtSize(items=length, usd=Spread.of(outcomes.usd), agents=tidy(outcomes.agents.mean()))
        for length, outcomes in zip(lengths, tried, strict=True)
    ]
    agents_per_item = tidy(more_agents / more_items)
    most_items = math.ceil(_TIMES_ASSUMED * _high_end(size))
    if is_work:
        most_items = _longest_that_runs(costs[-1], agents_per_item)
    return OpenList(
        key=size.key,
        assumed=str(size.quantity),
        usd_per_item=Spread.of(more_usd / more_items),
        agents_per_item=agents_per_item,
        most_items=most_items,
        at_sizes=tuple(costs),
    )


def _long_length(size: Input) -> int:
    """Return a length at which even large batches start more agents."""
    return max(_LONG_LIST, math.ceil(_LONG_TIMES_ASSUMED * _high_end(size)))


def _high_end(size: Input) -> float:
    """Return the high end of a list's range. A short estimate does not shorten the search for its price."""
    return max(size.quantity.high, size.unexpected.high)


def _is_shared_out(curve: SizeCurve, estimate: Estimate, size: Input, *, short: Outcomes) -> bool:
    """Return whether a list is the job's work, although a few dozen entries start no more agents.

    It is if it holds all the files of a kind, goes whole to a stage of several agents, or is cut into large
    batches. Otherwise it is something that agents are told, such as which files have changed.
    """
    if not size.is_subset:
        has_several_readers = any(
            stage.name in size.consumers and stage.agents.p50 > 1 for stage in estimate.stages
        )
        if size.globs or has_several_readers:
            return True
    median = curve.at(_long_length(size)).jobs(1)
    return bool(median.agents[0] > short.agents[0])


def _longest_that_runs(longest: CostAtSize, agents_per_item: float) -> int:
    """Return the length at which a list meets the agent cap, or is too long for a fan-out that does not batch it."""
    # A list in large pages never meets the item cap, so it is followed further in proportion.
    most_items = client.MAX_ITEMS * max(longest.items, _LONG_LIST) // _LONG_LIST
    if not agents_per_item:
        return most_items
    at_agent_cap = longest.items + (client.MAX_AGENTS - longest.agents) / agents_per_item
    return int(np.clip(at_agent_cap, 1, most_items))


def _lengths_to_try(estimate: Estimate, size: Input) -> list[int]:
    """Return a few lengths: shorter ones where an item starts many agents, to keep the answer quick."""
    agents_per_item = max(estimate.job.spread_agents.p50, 1) / max(size.quantity.median, 1)
    if agents_per_item > _AGENTS_AT_TOP_SIZE and estimate.agents.p50 >= client.MAX_AGENTS:
        return [1, 2]
    top = int(np.clip(_AGENTS_AT_TOP_SIZE / agents_per_item, _LEAST_TOP_SIZE, _MOST_TOP_SIZE))
    # A stage's first items cost more than the rest, so no straight line may span the end of those.
    full_size_items = round(estimate.workflow.profiles[0].crowd_width)
    return sorted({1, full_size_items, max(top // 6, 2), top})
