"""What a workflow costs by its size.

A `SizeCurve` is one workflow at any size. Each question about size is a test of its points, and `largest` finds
where the test stops passing: within a budget for `fit`, within the client's caps for a split, few enough agents for
a guideline. An open-ended list is priced at a few points, and the gate searches the line through those.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from wfsim.forecast.job import launch_without_limits
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.trials import Study, Task, too_large
from wfsim.model.arrays import Floats, Ints, totals
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.workflow import Workflow

MOST_ITEMS = 1_000_000
"""No search goes further."""
_PLANS_AT_ONCE = 250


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
