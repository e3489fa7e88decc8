"""What a workflow costs by its size: the price of an item, and a plan for a job that one run cannot do.

A `SizeCurve` is one workflow at any size. Each question about size is a test of its points, and `largest` finds
where the test stops passing: within the client's caps for a split, few enough agents for a guideline. Where the test
is a load that rises nearly in a line, as for a budget, `crossing` gets there sooner. An open-ended list is priced at a
few points, and the gate searches the line through those.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.job import NEAR_ZERO_USD, launch_without_limits, whole_jobs
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import CostAtSize, Estimate, OpenList, Split
from wfsim.forecast.trials import Study, Task
from wfsim.model import client
from wfsim.model.arrays import Bools, Floats
from wfsim.model.inputs import Input
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.windows import SESSION_WINDOW_S, WEEKLY_WINDOW_S
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import window_usd

SizeCurve: TypeAlias = Callable[[int], Workflow]
"""Its points share their luck, so a larger one never costs less by chance.

Each is made once, since a study knows the workflows that it has simulated by their identity.
"""

MOST_ITEMS = 1_000_000
"""No search goes further."""
_TRUSTED_STEPS = 4
_TRIALS = 128
"""At each size, whatever `--trials` is, since a gate rests on the prices of items."""

# The price of an item.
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

# A plan of several runs.
_ITEM_CAP_TRIALS = 8
_TOO_LARGE_SHARE = 0.1
_OVER_WINDOW_SHARE = 0.5
_FITTING_PERCENT = 93
"""Of the trials here, so that a run of the plan fits 9 times in 10 in a full forecast."""
_WINDOW_FITTING_PERCENT = 60
"""A run that is too large for its window loses only time, and the first run shows the size of the others.

Sized for the high cost, a plan would wait for several times the windows that the job is likely to need.
"""
_SLACK = 0.05
"""How far below the largest run that fits a run of the plan may be. Each size that is tried takes time."""
_MOST_SHARED_AGENTS = 10
"""A stage of more agents than this is taken to grow with the items."""


def curve_along(workflow: Workflow, key: str) -> SizeCurve:
    """Return the curve along one input, as `--set` would change it."""
    return cache(lambda size: workflow.with_values({key: size}))


def curve_of_outer_steps(workflow: Workflow, *, batched: bool) -> SizeCurve | None:
    """Return the curve along the items that the outermost steps keep or, batched, the agents that share them.

    None if the workflow has no such step.
    """
    if workflow.resized(1, batched=batched) is None:
        return None
    return cache(lambda size: workflow.resized(size, batched=batched) or workflow)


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
    curve = curve_along(estimate.workflow.coarse(), size.key)
    lengths = _lengths_to_try(estimate, size)
    tried = study.run([Task(curve(length), np.arange(_TRIALS), launch_without_limits) for length in lengths])
    high_end = max(size.quantity.high, size.unexpected.high)  # a short estimate does not shorten the search

    is_work = tried[-1].agents.mean() >= tried[-2].agents.mean() + 1
    if not is_work:
        # It still is if it is shared out or cut into large batches. Otherwise agents are only told of it.
        long = max(_LONG_LIST, math.ceil(_LONG_TIMES_ASSUMED * high_end))
        is_work = (
            _is_shared_out(estimate, size)
            or whole_jobs(study, curve(long), 1).agents[0] > tried[-1].agents[0]
        )
        # An agent that cannot start costs nothing.
        if is_work and not (jobs := whole_jobs(study, curve(long), _TRIALS)).too_long.any():
            lengths.append(long)
            tried.append(jobs)

    more_items = lengths[-1] - lengths[-2]
    more_usd = np.maximum(tried[-1].usd - tried[-2].usd, 0)
    agents_per_item = tidy(max(tried[-1].agents.mean() - tried[-2].agents.mean(), 0) / more_items)
    costs = [
        CostAtSize(items=length, usd=Spread.of(outcomes.usd), agents=tidy(outcomes.agents.mean()))
        for length, outcomes in zip(lengths, tried, strict=True)
    ]
    most_items = math.ceil(_TIMES_ASSUMED * high_end)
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


def _is_shared_out(estimate: Estimate, size: Input) -> bool:
    """Return whether a list holds all the files of a kind, or goes whole to a stage of several agents."""
    has_several_readers = any(
        stage.name in size.consumers and stage.agents.p50 > 1 for stage in estimate.stages
    )
    return not size.is_subset and bool(size.globs or has_several_readers)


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


def split_of(study: Study, estimate: Estimate) -> Split | None:
    """Return the fewest equal runs that each fit, or None if one run will do or even one item is too much."""
    concerned = estimate.job.outgrows
    if concerned.mean() <= _TOO_LARGE_SHARE:
        whole_window_usd, _ = _usage_window(study, estimate.workflow, study.trials)
        concerned = estimate.job.usd > whole_window_usd
        if concerned.mean() <= _OVER_WINDOW_SHARE:
            return None
    parts = _Parts(study, estimate, concerned)
    if parts.items < 2:
        return None

    loads = parts.loads(parts.items)
    limited_by = max(loads, key=lambda limit: loads[limit])
    # No run can take more than its proportion, and as a rule it can take that.
    most = math.ceil(parts.items / max(math.ceil(loads[limited_by]), 2))

    def load_at(items: int) -> float:
        return max(parts.loads(parts.evened(items)).values())

    stride = max(load_at(most), 1 + _SLACK / 2)
    items = largest(lambda items: load_at(items) <= 1, start=most, stride=stride, slack=_SLACK, most=most)
    if not items:
        return None
    return parts.split(parts.evened(items), limited_by)


def _usage_window(study: Study, workflow: Workflow, trials: int) -> tuple[Floats | float, float]:
    """Return what a usage window is worth in the first so many trials, and how long it lasts.

    It is the one that is given, or the smallest that the user's runs have shown. With neither, it has no end.
    """
    if limit := workflow.settings.usage_limit:
        length_s = WEEKLY_WINDOW_S if limit.resets_in.median > SESSION_WINDOW_S else SESSION_WINDOW_S
        return window_usd(limit, workflow.draws(study.seed, np.arange(trials))), length_s
    if not workflow.windows:
        return math.inf, math.inf
    smallest = min(workflow.windows, key=lambda window: window.usd_per_percent)
    return 100 * smallest.usd_per_percent, smallest.length_s


def _uncut_jobs(study: Study, estimate: Estimate) -> Outcomes:
    """Return the first few trials under no limit. Those that fit in a launch have been played so already."""
    first = estimate.outcomes
    fitting = np.flatnonzero(~first.outgrows[:_TRIALS])
    free = replace(
        first,
        usd=first.free_stage_usd.sum(axis=0),
        seconds=first.free_seconds,
        stage_usd=first.free_stage_usd,
        stage_agents=first.free_stage_agents,
    )
    parts = [free.take(fitting)]
    others = np.setdiff1d(np.arange(_TRIALS), fitting, assume_unique=True)
    if len(others):
        parts.append(study.outcomes(estimate.workflow, others, launch_without_limits))
    return Outcomes.joined(parts).take(np.concatenate([fitting, others]).argsort())


class _Parts:
    """The parts that a job can be cut into."""

    def __init__(self, study: Study, estimate: Estimate, concerned: Bools) -> None:
        self._study = study
        self._workflow = estimate.workflow
        self._job = estimate.job
        self._curve = curve_of_outer_steps(self._workflow, batched=False)
        self._whole = _uncut_jobs(study, estimate)
        self._window_usd, self._window_s = _usage_window(study, self._workflow, _TRIALS)

        step_items = self._whole.work.mean(axis=1)
        self._step = int(step_items.argmax()) if step_items.max(initial=0) >= 2 else None
        """The outermost step with most items, if any has several."""
        self._trial_items = self._items_in(self._whole)
        known = concerned[:_TRIALS]
        items = self._trial_items[: len(known)][known] if known.any() else self._trial_items
        self.items = round(Spread.of(items).p50)
        """Where the size is a range: the typical one among the runs that are too large."""

    def evened(self, most_items: int) -> int:
        """Return the items in each of the fewest equal runs that have at most so many."""
        return math.ceil(self.items / math.ceil(self.items / most_items))

    def _part(self, items: int) -> tuple[Workflow, Outcomes]:
        """Return a run of so many items, with its dollars, time and agents in each trial."""
        if items < self.items and self._step is not None and self._curve:
            jobs = whole_jobs(self._study, self._curve(items), _TRIALS)
            # A range gives some trials a shorter list. Those with a full one take their places, in turn.
            own_items = self._items_in(jobs)
            is_full = own_items >= min(items, own_items.max())
            trials = np.where(is_full, np.arange(_TRIALS), np.resize(np.flatnonzero(is_full), _TRIALS))
            return self._curve(items), jobs.take(trials)

        # With no size to change, it is in proportion. A stage of a few agents, such as a report, is in every run whole.
        whole = self._whole
        share = items / np.maximum(self._trial_items, 1)
        is_shared = whole.stage_agents.mean(axis=1) <= min(_MOST_SHARED_AGENTS, self.items / 10)
        stage_shares = np.where(is_shared[:, None], 1, share)
        usd = (whole.stage_usd * stage_shares).sum(axis=0)
        agents = (whole.stage_agents * stage_shares).sum(axis=0)
        return self._workflow, replace(whole, usd=usd, seconds=whole.seconds * share, agents=agents)

    def loads(self, items: int) -> dict[str, float]:
        """Return how much of each limit a run of so many items is planned to take, where 1 is all of it."""
        workflow, part = self._part(items)
        meets_item_cap = items > client.MAX_ITEMS
        if meets_item_cap:  # unless the items go to agents in batches
            meets_item_cap = any(self._study.outcomes(workflow, np.arange(_ITEM_CAP_TRIALS)).free_item_cap)
        loads = {
            "agent_cap": percentile(part.agents / client.MAX_AGENTS, _FITTING_PERCENT),
            "item_cap": items / client.MAX_ITEMS if meets_item_cap else 0,
            "usage_limit": percentile(part.usd / self._window_usd, _WINDOW_FITTING_PERCENT),
        }
        return {name: round(load, 9) for name, load in loads.items()}

    def split(self, items: int, limited_by: str) -> Split:
        """Return the plan of runs of so many items, one after another."""
        _, part = self._part(items)
        runs = math.ceil(self.items / items)
        full_runs = self.items / items  # the last one may be smaller
        plan_usd = part.usd * full_runs
        seconds = part.seconds * full_runs
        if limited_by == "usage_limit":
            windows_filled = np.ceil(np.round(plan_usd / self._window_usd, 9))
            windows = np.maximum(windows_filled, runs)  # a dear job takes more than the plan has
            seconds = (windows - 1) * np.maximum(part.seconds, self._window_s) + part.seconds

        # The cost is a multiple of the forecast's job, so that luck makes no difference between them. The few trials
        # here show the multiple for the cheapest run, the next, and so on. A plan does all of the job's work, so where
        # it comes out cheaper, that is luck too.
        ratios = np.maximum(np.sort(plan_usd) / np.maximum(np.sort(self._whole.usd), NEAR_ZERO_USD), 1)
        job_usd = np.sort(self._job.usd[self._job.counted])
        usd = job_usd * ratios[np.arange(len(job_usd)) * _TRIALS // len(job_usd)]
        return Split(runs, items, self.items, Spread.of(usd), Spread.of(seconds), limited_by)

    def _items_in(self, outcomes: Outcomes) -> Floats:
        """Return each trial's items: those of the widest step or, with no such step, the first large stage's agents."""
        if self._step is not None:
            return np.asarray(outcomes.work[self._step])
        stage_agents = outcomes.stage_agents.mean(axis=1)
        is_large = stage_agents > min(_MOST_SHARED_AGENTS, stage_agents.max() / 2)
        return np.asarray(outcomes.stage_agents[is_large.argmax()])
