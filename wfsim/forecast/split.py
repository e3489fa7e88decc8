"""A plan for a job that one run cannot do: past the limit on agents or items, or larger than a usage window."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from wfsim.forecast.job import NEAR_ZERO_USD, whole_jobs
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import Estimate, Split
from wfsim.forecast.sizes import Point, SizeCurve, largest
from wfsim.forecast.trials import Study
from wfsim.model import client
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.spread import Spread, percentile
from wfsim.model.windows import SESSION_WINDOW_S, WEEKLY_WINDOW_S, Window
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import window_usd

_TRIALS = 128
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


class _Part(NamedTuple):
    """One run's share of the job, in each trial."""

    usd: Floats
    seconds: Floats
    agents: Floats
    throwing_items: int
    """The items of a fan-out that meets the item cap; 0 if none does, as when items go to agents in batches."""


def split_of(study: Study, estimate: Estimate) -> Split | None:
    """Return the fewest equal runs that each fit, or None if one run will do or even one item is too much."""
    concerned = _too_large_runs(study, estimate)
    if concerned is None:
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


def _too_large_runs(study: Study, estimate: Estimate) -> Bools | None:
    """Return which trials are too large for one run, or None if too few are to call for a plan."""
    if estimate.job.outgrows.mean() > _TOO_LARGE_SHARE:
        return estimate.job.outgrows
    whole_window_usd = _window_usd(study, estimate.workflow, np.arange(study.trials))
    if whole_window_usd is None:
        return None
    is_over_window = estimate.job.usd > whole_window_usd
    if is_over_window.mean() > _OVER_WINDOW_SHARE:
        return is_over_window
    return None


def _window_usd(study: Study, workflow: Workflow, trials: Ints) -> Floats | None:
    """Return what a usage window is worth in each trial, if it is given or the user's runs have shown it."""
    limit = workflow.settings.usage_limit
    if limit is not None:
        return window_usd(limit, study.draws(workflow, trials))
    learnt = _smallest_learnt_window(workflow)
    if learnt is None:
        return None
    return np.full(len(trials), 100 * learnt.usd_per_percent)


def _smallest_learnt_window(workflow: Workflow) -> Window | None:
    return min(workflow.windows, key=lambda window: window.usd_per_percent, default=None)


class _Parts:
    """The parts that a job can be cut into."""

    def __init__(self, study: Study, estimate: Estimate, concerned: Bools) -> None:
        self._workflow = estimate.workflow
        self._job = estimate.job
        self._as_given = Point(study, self._workflow)
        self._curve = SizeCurve.of_outer_steps(study, self._workflow, batched=False)
        self._whole = whole_jobs(study, self._workflow, estimate.outcomes, _TRIALS)
        self._whole_window_usd = _window_usd(study, self._workflow, np.arange(_TRIALS))

        self._step = self._widest_step()
        self._trial_items = self._items_in(self._whole)
        known = concerned[:_TRIALS]
        items = self._trial_items[: len(known)][known] if known.any() else self._trial_items
        self.items = round(Spread.of(items).p50)
        """Where the size is a range: the typical one among the runs that are too large."""

    def evened(self, most_items: int) -> int:
        """Return the items in each of the fewest equal runs that have at most so many."""
        return math.ceil(self.items / math.ceil(self.items / most_items))

    def _part(self, items: int) -> _Part:
        """Return a run of so many items: simulated, or by proportion if the workflow has no size to change."""
        if items == self.items or self._step is None or self._curve is None:
            return self._in_proportion(items)
        smaller = self._curve.at(items)
        outcomes = smaller.jobs(_TRIALS)
        own_items = self._items_in(outcomes)
        is_full = own_items >= min(items, own_items.max())  # a range gives some trials a shorter list
        usd = _filled(outcomes.usd, is_full)
        return _Part(
            usd=usd,
            seconds=_filled(outcomes.seconds, is_full),
            agents=_filled(outcomes.agents, is_full),
            throwing_items=items if _meets_item_cap(smaller, items) else 0,
        )

    def loads(self, items: int) -> dict[str, float]:
        """Return how much of each limit a run of so many items is planned to take, where 1 is all of it."""
        part = self._part(items)
        loads = {
            "agent_cap": percentile(part.agents / client.MAX_AGENTS, _FITTING_PERCENT),
            "item_cap": part.throwing_items / client.MAX_ITEMS,
        }
        if self._whole_window_usd is not None:
            loads["usage_limit"] = percentile(part.usd / self._whole_window_usd, _WINDOW_FITTING_PERCENT)
        return {name: round(load, 9) for name, load in loads.items()}

    def split(self, items: int, limited_by: str) -> Split:
        """Return the plan of runs of so many items, one after another."""
        part = self._part(items)
        runs = math.ceil(self.items / items)
        full_runs = self.items / items  # the last one may be smaller
        seconds = part.seconds * full_runs
        if limited_by == "usage_limit" and self._whole_window_usd is not None:
            windows_filled = np.ceil(np.round(part.usd * full_runs / self._whole_window_usd, 9))
            windows = np.maximum(windows_filled, runs)  # a dear job takes more than the plan has
            seconds = (windows - 1) * np.maximum(part.seconds, self._window_s()) + part.seconds
        return Split(
            runs=runs,
            items=items,
            total_items=self.items,
            usd=self._beside_the_job(part.usd * full_runs),
            seconds=Spread.of(seconds),
            limited_by=limited_by,
        )

    def _beside_the_job(self, plan_usd: Floats) -> Spread:
        """Return a plan's cost as a multiple of the forecast's job, so that luck makes no difference between them.

        The few trials here show how much dearer the plan is than the job: the cheapest run, the next, and so on.
        A plan does all of the job's work, so where it comes out cheaper, that is luck too.
        """
        ratios = np.sort(plan_usd) / np.maximum(np.sort(self._whole.usd), NEAR_ZERO_USD)
        ratios = np.maximum(ratios, 1)
        job_usd = np.sort(self._job.usd[self._job.counted])
        return Spread.of(job_usd * ratios[np.arange(len(job_usd)) * _TRIALS // len(job_usd)])

    def _in_proportion(self, items: int) -> _Part:
        """Return a run of so many items. A stage of a few agents, such as a report, is in every run whole."""
        whole = self._whole
        share = items / np.maximum(self._trial_items, 1)
        is_shared = whole.stage_agents.mean(axis=1) <= min(_MOST_SHARED_AGENTS, self.items / 10)
        stage_shares = np.where(is_shared[:, None], 1, share)
        return _Part(
            usd=(whole.stage_usd * stage_shares).sum(axis=0),
            seconds=whole.seconds * share,
            agents=(whole.stage_agents * stage_shares).sum(axis=0),
            throwing_items=items if _meets_item_cap(self._as_given, items) else 0,
        )

    def _widest_step(self) -> int | None:
        """Return which outermost step has most items, if any has several."""
        step_items = self._whole.work.mean(axis=1)
        if step_items.max(initial=0) < 2:
            return None
        return int(step_items.argmax())

    def _items_in(self, outcomes: Outcomes) -> Floats:
        """Return each trial's items: those of the widest step or, with no such step, the first large stage's agents."""
        if self._step is not None:
            return np.asarray(outcomes.work[self._step])
        stage_agents = outcomes.stage_agents.mean(axis=1)
        is_large = stage_agents > min(_MOST_SHARED_AGENTS, stage_agents.max() / 2)
        return np.asarray(outcomes.stage_agents[is_large.argmax()])

    def _window_s(self) -> float:
        limit = self._workflow.settings.usage_limit
        if limit is not None:
            return WEEKLY_WINDOW_S if limit.resets_in.median > SESSION_WINDOW_S else SESSION_WINDOW_S
        learnt = _smallest_learnt_window(self._workflow)
        return learnt.length_s if learnt else SESSION_WINDOW_S


def _meets_item_cap(point: Point, items: int) -> bool:
    if items <= client.MAX_ITEMS:
        return False
    return bool(point.launches(np.arange(_ITEM_CAP_TRIALS)).free_item_cap.any())


def _filled(values: Floats, is_kept: Bools) -> Floats:
    """Return the values with those that are not kept replaced, in turn, by those that are."""
    return np.where(is_kept, values, np.resize(values[is_kept], len(values)))
