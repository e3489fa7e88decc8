"""Runs many trials: in batches that suit NumPy, and in jobs that suit an executor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.model.arrays import Ints
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError, Problem
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import launch

DEFAULT_TRIALS = 1000
MAX_TRIALS = 100_000
MAX_TRIALS_TIMES_STAGES = 2_000_000

_CALLS_IN_BATCH = 12_000
_REQUESTS_IN_BATCH = 80_000
_BATCHES_IN_JOB = 3
_BATCHES_WORTH_SHARING = 3

Simulate: TypeAlias = Callable[[Workflow, Draws], Outcomes]
Progress: TypeAlias = Callable[[int, int], None]
"""Told how many jobs are done, and of how many."""


def first_launch(workflow: Workflow, draws: Draws) -> Outcomes:
    return outcomes_of(workflow, launch(workflow, draws))


class Task(NamedTuple):
    workflow: Workflow
    trials: Ints
    simulate: Simulate = first_launch


@dataclass(frozen=True)
class Study:
    """How a question is answered. The answer depends on `trials` and `seed` alone."""

    trials: int = DEFAULT_TRIALS
    seed: int = 0
    executor: Executor | None = None
    progress: Progress | None = None
    _batch_sizes: dict[Workflow, int] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(Problem(f"must be from 1 to {MAX_TRIALS:,}, not {self.trials}.", "--trials"))

    def everything(self, workflow: Workflow) -> Task:
        if self.trials * len(workflow.stages) > MAX_TRIALS_TIMES_STAGES:
            most = MAX_TRIALS_TIMES_STAGES // len(workflow.stages)
            raise InputError(
                Problem(f"with {len(workflow.stages):,} stages, use at most {most:,}.", "--trials")
            )
        return Task(workflow, np.arange(self.trials))

    def draws(self, workflow: Workflow, trials: Ints) -> Draws:
        return Draws(self.seed, trials, workflow.factors)

    def batch_size(self, workflow: Workflow) -> int:
        """How many trials make a batch, going by the median one. Also a measure of what a trial costs to run."""
        if workflow not in self._batch_sizes:
            draws = self.draws(workflow, np.arange(1))
            try:
                median = launch(workflow, draws, spend_limits=False)
            except PlanTooLargeError as error:
                raise too_large(workflow, error) from None
            calls, requests = len(median.plan.calls.key) + 1, len(median.ledger.requests.tariff) + 1
            self._batch_sizes[workflow] = max(
                1, min(_CALLS_IN_BATCH // calls, _REQUESTS_IN_BATCH // requests, 500)
            )
        return self._batch_sizes[workflow]

    def run(self, tasks: Sequence[Task]) -> list[Outcomes]:
        """The outcomes of each task's trials, in their order."""
        jobs: list[tuple[int, Task, int]] = []
        for place, task in enumerate(tasks):
            trials = task.trials[:1] if task.workflow.is_exact else task.trials
            batch = self.batch_size(task.workflow) if len(trials) > 32 else len(trials)
            size = batch * _BATCHES_IN_JOB
            jobs += [
                (place, task._replace(trials=trials[n : n + size]), batch)
                for n in range(0, len(trials), size)
            ]
        # Each job's outcomes go straight to their place: joining them at the end would hold everything twice.
        wholes: dict[int, Outcomes] = {}
        filled = [0] * len(tasks)
        for done, ((place, _, _), part) in enumerate(zip(jobs, self._results(jobs), strict=True), 1):
            if place not in wholes:  # its first trial throughout, which for an exact workflow is the answer
                wholes[place] = part.take(np.zeros(len(tasks[place].trials), np.int64))
            columns = slice(filled[place], filled[place] + len(part.usd))
            for name, values in vars(part).items():
                getattr(wholes[place], name)[..., columns] = values
            filled[place] = columns.stop
            if self.progress:
                self.progress(done, len(jobs))
        return [wholes[place] for place in range(len(tasks))]

    def _results(self, jobs: list[tuple[int, Task, int]]) -> Iterator[Outcomes]:
        arguments = ([task for _, task, _ in jobs], [self.seed] * len(jobs), [batch for _, _, batch in jobs])
        batches = sum(len(task.trials) / batch for _, task, batch in jobs if not task.workflow.is_exact)
        if self.executor and len(jobs) > 1 and batches >= _BATCHES_WORTH_SHARING:
            return self.executor.map(_run_job, *arguments)
        return map(_run_job, *arguments)


def run_trials(workflow: Workflow, trials: int = DEFAULT_TRIALS, seed: int = 0) -> Outcomes:
    study = Study(trials, seed)
    return study.run([study.everything(workflow)])[0]


def too_large(workflow: Workflow, error: PlanTooLargeError) -> InputError:
    return InputError(
        Problem(f"this workflow {error}, which is past wfsim's limit. Make it smaller.", workflow.origin)
    )


def _run_job(task: Task, seed: int, batch: int) -> Outcomes:
    # Once it has freed a block this large, glibc keeps a batch's memory for the next instead of faulting it in anew.
    np.empty(24 << 20, np.uint8)
    parts, done = [], 0
    while done < len(task.trials):
        trials = task.trials[done : done + batch]
        try:
            parts.append(task.simulate(task.workflow, Draws(seed, trials, task.workflow.factors)))
            done += len(trials)
        except PlanTooLargeError as error:
            if len(trials) == 1:
                raise too_large(task.workflow, error) from None
            batch = len(trials) // 2
    return Outcomes.joined(parts)
