"""How large a workflow can be, and still finish within a budget 9 times in 10.

A trial's *load* is the share of the budget that it spends, or of the agent cap that it starts if that is more. A size
fits if the load is at most 1 in 9 trials of 10. The load rises nearly in a line with the size, so a few points find
where it passes 1. And what a trial did at one size bounds what it does at another, so most points need few trials.
"""

from __future__ import annotations

import math

import numpy as np

from wfsim.forecast.limits import advisor_usd
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import LIKELY
from wfsim.forecast.sizes import Crossing, SizeCurve, crossing
from wfsim.forecast.trials import Simulate, Study, first_launch
from wfsim.model.arrays import Floats, Ints
from wfsim.model.client import MAX_AGENTS
from wfsim.model.spread import percentile, tidy
from wfsim.model.workflow import Workflow

ROUGH_TRIALS = 20

_ROUGH_SLACK = 0.15
_SMALLEST_STAND_IN = 8
_LUCK = 0.15
"""How much more than in proportion a trial may cost at twice the size, since the further items are others."""
_TRIALS_FOR_A_CAUSE = 16


class Budget:
    """So many dollars, and the trials that workflows are tested on."""

    def __init__(
        self, study: Study, usd: float, simulate: Simulate = first_launch, repaid_usd: float = 0.0
    ) -> None:
        self._study = study
        self._usd = usd
        self._simulate = simulate
        self._repaid_usd = repaid_usd
        self._trials = np.arange(study.trials)
        self._rough_trials = self._trials[:ROUGH_TRIALS]

    def rough_outcomes(self, workflow: Workflow) -> Outcomes:
        """Return the first few trials of a workflow."""
        return self._study.outcomes(workflow, self._rough_trials, self._simulate)

    def rough_load(self, workflow: Workflow) -> float:
        """Return the load that 9 in 10 of the first few trials stay within."""
        return percentile(self._loads(workflow, self._rough_trials), 90)

    def chance(self, workflow: Workflow) -> float:
        """Return the share of all the trials in which a workflow fits."""
        return tidy((self._loads(workflow, self._trials) <= 1).mean())

    def seems_overspent(self, workflow: Workflow) -> bool:
        """Return whether dollars keep a workflow from fitting in the first few trials, and not only other limits."""
        tried = self.rough_outcomes(workflow)
        is_stopped = tried.killed | tried.refused
        return percentile(np.where(is_stopped, math.inf, self._shares_spent(workflow, tried)), 90) > 1

    def roughly(self, curve: SizeCurve, sizes: range, start: int) -> Crossing:
        """Return about the largest of these sizes that fits, going by the first few trials."""
        return crossing(
            lambda size: self.rough_load(curve(size)), sizes, Crossing(start), stride=4.0, slack=_ROUGH_SLACK
        )

    def exactly(self, curve: SizeCurve, sizes: range, rough: Crossing, slack: float) -> int:
        """Return the largest of these sizes that fits in all the trials, to within a share `slack`, or 0.

        The trials that are in doubt find it, and then all confirm it.
        """
        seen = _Seen(len(self._trials))

        def run(size: int, trials: Ints) -> None:
            if len(trials):
                seen.add(size, trials, self._loads(curve(size), trials))

        def high_load(size: int) -> float:
            run(size, seen.in_doubt(size))
            return percentile(seen.likely(size), 90)

        if curve(max(rough.size, sizes.start)).is_exact:
            slack = 0.0
        if (small := stand_in_size(rough.size)) < rough.size < sizes.stop - 1 and small in sizes:
            run(small, self._trials)
        found = crossing(high_load, sizes, rough, stride=1.15, slack=slack)
        while found.size and self.chance(curve(found.size)) < LIKELY:
            seen.is_proportional = False
            run(found.size, self._trials)
            sizes = range(sizes.start, found.size + 1)
            found = crossing(high_load, sizes, found, stride=1.05, slack=slack)
        return found.size

    def main_cause(self, fitting: Workflow, too_large: Workflow) -> str:
        """Return what stops most of the trials that keep a larger workflow from fitting."""
        dearest_first = np.argsort(-self._loads(fitting, self._trials), kind="stable")
        deciding = dearest_first[: len(self._trials) // 10 + 1][-_TRIALS_FOR_A_CAUSE:]
        tried = self._study.outcomes(too_large, deciding, self._simulate)
        fails = self._loads(too_large, deciding) > 1
        is_over = self._shares_spent(too_large, tried) > 1
        # The first cause that applies to a trial is its own.
        causes = ["budget", "agent_cap", "item_cap", "usage_limit", "failures"]
        applies = [is_over | tried.killed, tried.agent_cap, tried.item_cap, tried.refused, fails]
        return causes[np.bincount(np.argmax(applies, axis=0)[fails], minlength=1).argmax()]

    def _loads(self, workflow: Workflow, trials: Ints) -> Floats:
        """Return each trial's load, which is infinite if it does not finish."""
        tried = self._study.outcomes(workflow, trials, self._simulate)
        loads = np.maximum(self._shares_spent(workflow, tried), np.minimum(tried.agents / MAX_AGENTS, 1))
        return np.where(tried.finishes, loads, math.inf)

    def _shares_spent(self, workflow: Workflow, tried: Outcomes) -> Floats:
        usd = tried.usd + advisor_usd(workflow.settings, tried) + self._repaid_usd
        return np.asarray(usd / max(self._usd, 1e-9)).round(12)


class _Seen:
    """The loads that trials have had at the sizes of one curve.

    A load grows with the size, as a rule no faster than in proportion. So each bounds the others of its trial.
    """

    def __init__(self, trials: int) -> None:
        self.is_proportional = True
        """It is not once that has misled, as at a cap that a trial meets all of a sudden."""
        self._trials = trials
        self._loads: dict[int, Floats] = {}
        """By size. A trial that was not run there has NaN."""

    def add(self, size: int, trials: Ints, loads: Floats) -> None:
        """Note the loads of some trials at a size."""
        self._loads.setdefault(size, np.full(self._trials, math.nan))[trials] = loads

    def in_doubt(self, size: int) -> Ints:
        """Return the trials that may be on either side of 1 at a size."""
        least, most = self._bounds(size)
        return np.flatnonzero((least <= 1) & (most > 1))

    def likely(self, size: int) -> Floats:
        """Return about each trial's load at a size. Once none is in doubt, each is on the right side of 1."""
        likely = np.full(self._trials, math.inf)
        for seen_at in sorted(self._loads, key=lambda seen_at: -abs(math.log(size / seen_at))):
            loads = self._loads[seen_at] * size / seen_at
            likely = np.where(np.isnan(loads) | (np.isinf(loads) & (seen_at > size)), likely, loads)
        least, most = self._bounds(size)
        bounded = np.maximum(np.minimum(likely, most), least)
        seen = self._loads.get(size, bounded)
        return np.where(np.isnan(seen), bounded, seen)

    def _bounds(self, size: int) -> tuple[Floats, Floats]:
        least = np.zeros(self._trials)
        most = np.full(self._trials, math.inf)
        for seen_at, loads in self._loads.items():
            ratio = size / seen_at
            if ratio >= 1:
                least = np.fmax(least, loads)
            if ratio <= 1:
                most = np.fmin(most, loads)
            if self.is_proportional and ratio > 1:
                most = np.fmin(most, loads * ratio * (1 + _LUCK * min(ratio - 1, 1)))
        return least, most


def stand_in_size(size: int) -> int:
    """Return a size that is quicker to simulate, and that shows as well which trials are dear."""
    return size // 5 if size >= 5 * _SMALLEST_STAND_IN else size
