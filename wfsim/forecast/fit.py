"""The most items that stay within a budget and finish, 9 times in 10."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wfsim.forecast.estimate import estimate_each
from wfsim.forecast.limits import advisor_usd
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import Estimate
from wfsim.forecast.sizes import MOST_ITEMS, Point, SizeCurve
from wfsim.forecast.trials import Study
from wfsim.model.arrays import Bools, Ints
from wfsim.model.client import MAX_AGENTS
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.model.fields import spelled
from wfsim.model.inputs import Source
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import tidy
from wfsim.model.workflow import Workflow

CONFIDENCE = 0.9
_SUSPECT_SHARE = 0.3
_SCOUTS = 16
"""The fewest trials that are worth running together."""
_CAUSES = ("budget", "agent_cap", "item_cap", "usage_limit", "failures")
_LONG_LIST = 10_000
"""If a list longer than this starts no more agents, its length is taken not to matter."""


@dataclass(frozen=True)
class Fit:
    """The largest value of an input that fits a budget, and the forecast at that value."""

    input: str
    value: int
    """0 if even one item is too many. The estimate is then that of one."""
    budget_usd: float
    chance: float
    """That a run of this size stays within the budget and finishes."""
    limited_by: str
    """What stops one more: `budget`, `agent_cap`, `item_cap`, `usage_limit` or `failures`.

    It is `longest_list` if wfsim can simulate no more. It is `nothing` if any size fits: `value` is then a million,
    and the estimate is that of the workflow as it was given.
    """
    estimate: Estimate

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim fit --json` prints."""
        answer = attributes_as_json(self, "input", "value", "budget_usd", "chance", "limited_by")
        answer["estimate"] = self.estimate.to_json()
        return answer


def fit(study: Study, workflow: Workflow, budget_usd: float, name: str | None) -> Fit:
    """Return the largest value of the input `name`, or of the main one, that fits the budget."""
    if not 0 < budget_usd < math.inf:
        hint = "A shell turns `$50` into `0`: write `--budget 50`."
        raise InputError(Problem(f"the budget must be more than 0. {hint}", "--budget"))
    name = _input_to_fit(workflow, name)
    study.check_room(workflow)
    curve = SizeCurve.of_input(study, workflow, name)
    search = _Search(curve, study.trials, budget_usd)
    size = round(workflow.inputs[name].quantity.median)
    if study.trials > 4 * _SCOUTS and not workflow.is_exact:
        size, suspects = search.scout(start=size)
        size = search.largest(suspects, start=size, stride=1.05)
    else:
        size = search.largest(np.arange(study.trials), start=size, stride=2.0)

    # Only near the answer does it show how many trials make it steady. Far within the budget, no more are needed.
    fits_easily = size == MOST_ITEMS and search.failures(size).mean() < (1 - CONFIDENCE) / 4
    settled = study if fits_easily else study.settled([curve.at(max(size, 1)).workflow])
    if settled.trials > study.trials:
        search.grow(settled.trials)
        size = search.largest(_suspects(search.dearest_first(size)), start=size, stride=1.02)

    chance = tidy(1 - search.failures(size).mean())
    if size < MOST_ITEMS:
        limited_by = search.main_cause(size + 1)
    elif _only_seems_to_fit(curve, name):
        size = curve.largest(lambda point: not _is_cut(point, name), start=_LONG_LIST)
        limited_by = "longest_list"
    else:
        [as_given] = estimate_each(replace(settled, may_grow=False), [workflow])
        return Fit(name, size, budget_usd, chance, limited_by="nothing", estimate=as_given)
    [estimate] = estimate_each(settled, [curve.at(max(size, 1)).workflow])
    return Fit(name, size, budget_usd, chance, limited_by, estimate=_as_found(estimate, name))


def _only_seems_to_fit(curve: SizeCurve, name: str) -> bool:
    """Return whether the largest size fits only since wfsim cuts its list short, while the job is still growing."""
    longest = curve.at(MOST_ITEMS)
    if not _is_cut(longest, name):
        return False
    return bool(longest.agents(1)[0] > curve.at(_LONG_LIST).agents(1)[0])


def _is_cut(point: Point, name: str) -> bool:
    return point.workflow.inputs[name].is_cut


def _as_found(estimate: Estimate, name: str) -> Estimate:
    """Return the forecast with the search, and not the user, as the source of the input's value."""
    workflow = estimate.workflow
    found = replace(workflow.inputs[name], source=Source.FIT)
    return replace(estimate, workflow=replace(workflow, inputs={**workflow.inputs, name: found}))


class _Search:
    """Tests the points of a curve against a budget, on as few trials as will decide each.

    More items never cost less, so a trial that passed at one size need not be run at a smaller one.
    """

    def __init__(self, curve: SizeCurve, trials: int, budget_usd: float) -> None:
        self._curve = curve
        self._budget_usd = budget_usd
        # Each has an entry for every trial.
        self._trials: Ints = np.arange(trials)
        self._passes_up_to: Ints = np.zeros(trials, np.int64)
        self._fails_from: Ints = np.full(trials, MOST_ITEMS + 1)
        self._causes: Ints = np.zeros(trials, np.int64)

    def grow(self, trials: int) -> None:
        """Go on with more trials."""
        added = (0, trials - len(self._trials))
        self._trials = np.arange(trials)
        self._passes_up_to = np.pad(self._passes_up_to, added)
        self._fails_from = np.pad(self._fails_from, added, constant_values=MOST_ITEMS + 1)
        self._causes = np.pad(self._causes, added)

    def scout(self, start: int) -> tuple[int, Ints]:
        """Return a size near the answer, and the trials that are likeliest to fail there.

        A trial that is dear at a small size is dear at any, so only the dearest need the exact search.
        """
        passes = self._test(np.arange(_SCOUTS), _may_fail(_SCOUTS))
        rough_size = self._curve.largest(passes, start=start, slack=0.3)
        ranked = self.dearest_first(max(rough_size // 5, min(rough_size, 8)))

        # The trials around the one that decides the answer.
        first_scout = max(_may_fail(len(ranked)) - _SCOUTS // 2, 0)
        passes = self._test(ranked[first_scout : first_scout + _SCOUTS], _SCOUTS // 2)
        return self._curve.largest(passes, start=rough_size, stride=1.25, slack=0.03), _suspects(ranked)

    def largest(self, suspects: Ints, *, start: int, stride: float) -> int:
        """Return the largest size that fits. The suspects find it, and then all the trials confirm it."""
        may_fail = _may_fail(len(self._trials))
        size = self._curve.largest(self._test(suspects, may_fail), start=start, stride=stride)
        while size > 0 and self.failures(size).sum() > may_fail:  # trials other than the suspects failed too
            size = self._curve.largest(self._test(self._trials, may_fail), start=size, stride=1.02)
        return size

    def failures(self, size: int) -> Bools:
        """Return which of all the trials fail at a size, or at 1 if that is 0."""
        _, failed = self._run(self._curve.at(max(size, 1)), self._trials)
        return failed

    def dearest_first(self, size: int) -> Ints:
        """Return all trials: those that do not finish, then by how near they come to the budget or the agent cap."""
        tried, _ = self._run(self._curve.at(max(size, 1)), self._trials)
        load = np.maximum(tried.uncut_usd / self._budget_usd, tried.agents / MAX_AGENTS)
        return np.lexsort((-load, tried.finishes))

    def main_cause(self, size: int) -> str:
        """Return what stops most of the trials that fail at a size."""
        causes = self._causes[self._fails_from <= size]
        return _CAUSES[np.bincount(causes).argmax()]

    def _test(self, trials: Ints, may_fail: int) -> Callable[[Point], bool]:
        """Return a test that a point passes if at most `may_fail` of these trials fail there."""

        def passes(point: Point) -> bool:
            while True:  # run the undecided trials, in their order, until the answer is certain
                failed = self._fails_from[trials] <= point.size
                undecided = trials[~failed & (self._passes_up_to[trials] < point.size)]
                may_still_fail = may_fail - failed.sum()
                if may_still_fail < 0:
                    return False
                if len(undecided) <= may_still_fail:
                    return True
                count = max(may_still_fail + 1, len(undecided) // 2, _SCOUTS)
                self._run(point, np.sort(undecided[:count]))

        return passes

    def _run(self, point: Point, trials: Ints) -> tuple[Outcomes, Bools]:
        """Launch these trials at a point, and remember how each did. Return their outcomes, and which failed."""
        tried = point.launches(trials)
        usd = tried.usd + advisor_usd(point.workflow.settings, tried)
        is_over_budget = usd > self._budget_usd * (1 + 1e-12)
        failed = is_over_budget | ~tried.finishes
        passing = trials[~failed]
        failing = trials[failed]
        self._passes_up_to[passing] = np.maximum(self._passes_up_to[passing], point.size)
        self._fails_from[failing] = np.minimum(self._fails_from[failing], point.size)

        # A row for each of _CAUSES. The first that applies to a trial is its cause.
        applies = [is_over_budget | tried.killed, tried.agent_cap, tried.item_cap, tried.refused, failed]
        self._causes[failing] = np.argmax(applies, axis=0)[failed]
        return tried, failed


def _suspects(dearest_first: Ints) -> Ints:
    return dearest_first[: math.ceil(_SUSPECT_SHARE * len(dearest_first))]


def _may_fail(trials: int) -> int:
    """Return how many of so many trials may fail at a size that fits."""
    return trials - math.ceil(CONFIDENCE * trials - 1e-9)


def _input_to_fit(workflow: Workflow, asked: str | None) -> str:
    """Return the workflow's own name for the input that was asked for, or its main one. Raises InputError."""
    counts = [key for key, one in workflow.inputs.items() if one.is_named and one.is_length]
    if not counts:
        raise _nothing_to_fit(workflow)
    asked = (asked or "").removeprefix("inputs.")
    if not asked:
        return counts[0]

    found = spelled(asked, counts) or spelled(f"args.{asked}", counts)
    if found:
        return found
    other = spelled(asked, [key for key, one in workflow.inputs.items() if one.is_named])
    if other:
        raise InputError(Problem(f"`{other}` is not a number of items. Try `{counts[0]}`.", "--input"))
    raise InputError(Problem(str(unknown("input", asked, counts)), "--input"))


def _nothing_to_fit(workflow: Workflow) -> InputError:
    if workflow.sites:
        message = "nothing in this script's size depends on a list or an arg."
    else:
        message = (
            "there is no input to fit. Name the size under `inputs`, as in `inputs: {files: 100}`, "
            "and use it in a step."
        )
    return InputError(Problem(message, workflow.origin))
