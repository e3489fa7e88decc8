"""Runs many trials: in batches that suit NumPy, in parcels that suit an executor, and until the answer is steady."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.chores import Chore
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError, Problem
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import launch

FIRST_TRIALS = 256
"""With no `--trials`, more are added to these until the answer is steady."""
MAX_TRIALS = 100_000
MAX_TRIALS_TIMES_STAGES = 2_000_000

_MORE_TRIALS = (384, 512, 768, 1024, 1536, 2048, 4096)
"""Powers of two, and sums of two of them, cover the ranges best."""
_LEAST_BATCHES = 5
_MOST_DEAR_TRIALS = 1024
_MOST_CHEAP_TRIALS = 4096
_CHEAP_BATCH_SIZE = 32
"""Trials are cheap if so many fit in a batch."""
_CALLS_IN_BATCH = 12_000
_REQUESTS_IN_BATCH = 80_000
_MOST_TRIALS_IN_BATCH = 400
_TRIALS_NOT_WORTH_SPLITTING = 12
_BATCHES_IN_PARCEL = 5
_BATCHES_WORTH_SHARING = 3
_EFFORT_WORTH_SHARING = 1500
_BATCH_BYTES = 24 << 20

Simulate: TypeAlias = Callable[[Workflow, Draws], Outcomes]
Progress: TypeAlias = Callable[[int, int], None]
"""Told how many parcels are done, and of how many."""

_LEAST_BLOCKS = 16
_MOST_ERROR_BY_QUANTILE = {0.5: 0.03, 0.9: 0.042}
"""As shares of the dollars. They keep the true errors within 2.5% and 3.5%."""
_MOST_CHANCE_ERROR = 0.025
_NEARBY = 0.06
"""How far to look on each side of a quantile, to see how fast the dollars rise there."""


def first_launch(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of one launch in each trial."""
    return outcomes_of(workflow, launch(workflow, draws))


class Task(NamedTuple):
    """Some trials of a workflow, and how to simulate them."""

    workflow: Workflow
    trials: Ints
    simulate: Simulate = first_launch


class Played(NamedTuple):
    """A task's trials with their outcomes."""

    trials: Ints
    outcomes: Outcomes

    def joined(self, other: Played) -> Played:
        """Return these trials and then the other's."""
        trials = np.concatenate([self.trials, other.trials])
        return Played(trials, Outcomes.joined([self.outcomes, other.outcomes]))

    def outcomes_in(self, trials: Ints) -> Outcomes:
        """Return the outcomes of some of the trials, in the order given."""
        if np.array_equal(trials, self.trials):
            return self.outcomes
        order = self.trials.argsort()
        return self.outcomes.take(order[self.trials.searchsorted(trials, sorter=order)])


class _Parcel(NamedTuple):
    """A part of a task: what one worker does at a time."""

    task: Task
    seed: int
    batches: float
    """How much work it is."""
    task_place: int
    """Which of the tasks it is a part of."""
    start: int
    """Where its trials start among that task's."""


@dataclass(frozen=True)
class Study:
    """How a question is answered. The answer depends on the trials and the seed alone."""

    trials: int
    seed: int = 0
    executor: Executor | None = None
    progress: Progress | None = None
    may_grow: bool = False
    """Whether `settled` may add trials."""
    _batch_sizes: dict[Workflow, int] = field(default_factory=dict, repr=False)
    _played: dict[tuple[Workflow, Simulate], Played] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(Problem(f"must be from 1 to {MAX_TRIALS:,}, not {self.trials}.", "--trials"))

    @classmethod
    def of(cls, trials: int | None, seed: int, executor: Executor | None, progress: Progress | None) -> Study:
        """Return a study of so many trials or, with None, of as many as a steady answer takes."""
        if trials is None:
            return cls(FIRST_TRIALS, seed, executor, progress, may_grow=True)
        return cls(trials, seed, executor, progress)

    def settled(self, workflows: Sequence[Workflow], *, stand_ins: Sequence[Workflow] = ()) -> Study:
        """Return the study with its final number of trials: if it may grow, enough to make these workflows steady.

        Any `stand_ins`, such as the same job with fewer items, are simulated in their place.
        """
        if not self.may_grow:
            return self
        batch_size = min(self.batch_size(workflow) for workflow in workflows)
        most_trials = _MOST_CHEAP_TRIALS if batch_size >= _CHEAP_BATCH_SIZE else _MOST_DEAR_TRIALS
        most_trials = min(most_trials, *map(_room_for_trials, workflows))
        # What takes no time to speak of is run anyway, since a reading of steadiness may be a lucky one.
        least_trials = _LEAST_BATCHES * batch_size

        study = replace(self, may_grow=False)
        for more_trials in _MORE_TRIALS:
            if more_trials > most_trials:
                break
            if study.trials >= least_trials and _are_steady(study.first_launches(stand_ins or workflows)):
                break
            study = replace(study, trials=more_trials)
        return study

    def first_launches(self, workflows: Sequence[Workflow]) -> list[Outcomes]:
        """Return each workflow's outcomes in all the trials. Raises InputError if they are too many to keep."""
        for workflow in workflows:
            self.check_room(workflow)
        return self.run([Task(workflow, np.arange(self.trials)) for workflow in workflows])

    def check_room(self, workflow: Workflow) -> None:
        """Raise InputError if the outcomes of all the trials of a workflow would be too many to keep."""
        most = _room_for_trials(workflow)
        if self.trials > most:
            stages = len(workflow.stages)
            raise InputError(Problem(f"with {stages:,} stages, use at most {most:,}.", "--trials"))

    def draws(self, workflow: Workflow, trials: Ints) -> Draws:
        """Return the luck of these trials."""
        return Draws(self.seed, trials, workflow.factors)

    def batch_size(self, workflow: Workflow) -> int:
        """Return how many trials make a batch. It is also a measure of what a trial costs to run."""
        if workflow not in self._batch_sizes:
            self._batch_sizes[workflow] = self._measure_batch_size(workflow)
        return self._batch_sizes[workflow]

    def run(self, tasks: Sequence[Task]) -> list[Outcomes]:
        """Return the outcomes of each task's trials, in their order. No trial is simulated twice in a study."""
        new_tasks = [task._replace(trials=self._unplayed(task)) for task in tasks]
        new_tasks = [task for task in new_tasks if len(task.trials)]
        for task, outcomes in zip(new_tasks, self._simulate(new_tasks), strict=True):
            played = Played(task.trials, outcomes)
            earlier = self._played.get((task.workflow, task.simulate))
            self._played[task.workflow, task.simulate] = earlier.joined(played) if earlier else played
        return [self._played[task.workflow, task.simulate].outcomes_in(task.trials) for task in tasks]

    def played(self, task: Task) -> Played:
        """Return one task's trials with their outcomes."""
        [outcomes] = self.run([task])
        return Played(task.trials, outcomes)

    def _unplayed(self, task: Task) -> Ints:
        earlier = self._played.get((task.workflow, task.simulate))
        if earlier is None:
            return task.trials
        return task.trials[~np.isin(task.trials, earlier.trials, kind="table")]

    def _simulate(self, tasks: Sequence[Task]) -> list[Outcomes]:
        parcels = [parcel for place, task in enumerate(tasks) for parcel in self._parcels(task, place)]
        # Each parcel's outcomes go straight to their place: joining them at the end would hold everything twice.
        outcomes: list[Outcomes] = []
        for done, (parcel, part) in enumerate(zip(parcels, self._results(parcels), strict=True), 1):
            if parcel.start == 0:
                # Begin with the first trial in every column, which for an exact workflow is the answer.
                trials = len(tasks[parcel.task_place].trials)
                outcomes.append(part.take(np.zeros(trials, np.int64)))
            outcomes[parcel.task_place].fill(parcel.start, part)
            if self.progress:
                self.progress(done, len(parcels))
        return outcomes

    def _measure_batch_size(self, workflow: Workflow) -> int:
        """Return how many trials like the median one, which is trial 0, fit in a batch."""
        try:
            median = launch(workflow, self.draws(workflow, np.arange(1)), spend_limits=False)
        except PlanTooLargeError as error:
            raise too_large(workflow, error) from None
        calls = len(median.plan.calls.key) + 1
        requests = int(median.ledger.agents.requests.sum()) + 1
        size = min(_CALLS_IN_BATCH // calls, _REQUESTS_IN_BATCH // requests, _MOST_TRIALS_IN_BATCH)
        return max(size, 1)

    def _parcels(self, task: Task, place: int) -> Iterator[_Parcel]:
        """Split a task into equal parcels of a few batches each: one, or an even number, for two cores to share."""
        trials = task.trials
        if task.workflow.is_exact:
            trials = trials[:1]
        batches = 1.0
        if len(trials) > _TRIALS_NOT_WORTH_SPLITTING:
            batches = len(trials) / self.batch_size(task.workflow)

        parcel_count = 1
        if batches >= _BATCHES_WORTH_SHARING:
            parcel_count = 2 * math.ceil(batches / (2 * _BATCHES_IN_PARCEL))
        start = 0
        for part in np.array_split(trials, parcel_count):
            yield _Parcel(
                task=task._replace(trials=part),
                seed=self.seed,
                batches=batches * len(part) / len(trials),
                task_place=place,
                start=start,
            )
            start += len(part)

    def _results(self, parcels: Sequence[_Parcel]) -> Iterator[Outcomes]:
        """Run the parcels, on the executor if there is enough work to repay it."""
        if self.executor is None:
            return map(_run_parcel, parcels)

        # Workers get copies of a workflow, so each of them would do its chores again for each parcel.
        workflows = dict.fromkeys(parcel.task.workflow for parcel in parcels if len(parcel.task.trials) > 1)
        chores = list(dict.fromkeys(chore for workflow in workflows for chore in workflow.chores()))
        _do_chores(chores, self.executor)

        batches = sum(parcel.batches for parcel in parcels if not parcel.task.workflow.is_exact)
        if len(parcels) > 1 and batches >= _BATCHES_WORTH_SHARING:
            return self.executor.map(_run_parcel, parcels)
        return map(_run_parcel, parcels)


def _do_chores(chores: Sequence[Chore], executor: Executor) -> None:
    """Do these chores, side by side if they are slow enough to repay it."""
    do_each = executor.map if sum(chore.effort for chore in chores) >= _EFFORT_WORTH_SHARING else map
    # No result is kept until all have come, since a chore may still be on its way to a worker.
    results = list(do_each(methodcaller("do"), chores))
    for chore, result in zip(chores, results, strict=True):
        chore.keep(result)


def run_trials(workflow: Workflow, trials: int = 1000, seed: int = 0) -> Outcomes:
    """Return the outcomes of a workflow's first launch, with no forecast made of them."""
    [outcomes] = Study(trials, seed).first_launches([workflow])
    return outcomes


def too_large(workflow: Workflow, error: PlanTooLargeError) -> InputError:
    """Return the error for a workflow of which even one trial is too large to plan."""
    message = f"this workflow {error}, which is past wfsim's limit. Make it smaller."
    return InputError(Problem(message, workflow.origin))


def _room_for_trials(workflow: Workflow) -> int:
    return MAX_TRIALS_TIMES_STAGES // max(len(workflow.stages), 1)


def _run_parcel(parcel: _Parcel) -> Outcomes:
    """Simulate a parcel's trials all at once, or fewer at a time if they prove too large for that."""
    # Once it has freed a block this large, glibc keeps a batch's memory for the next instead of faulting it in anew.
    np.empty(_BATCH_BYTES, np.uint8)
    workflow = parcel.task.workflow
    at_once = len(parcel.task.trials)
    parts = []
    done = 0
    while done < len(parcel.task.trials):
        trials = parcel.task.trials[done : done + at_once]
        try:
            parts.append(parcel.task.simulate(workflow, Draws(parcel.seed, trials, workflow.factors)))
        except PlanTooLargeError as error:
            if len(trials) == 1:
                raise too_large(workflow, error) from None
            at_once = len(trials) // 2
        else:
            done += len(trials)
    return Outcomes.joined(parts)


def _are_steady(rows: Sequence[Outcomes]) -> bool:
    """Return whether the cost and the chance of finishing are steady, on average over the rows of a comparison.

    They are if another seed would give nearly the same. The trials are cut into blocks, each of which covers the
    ranges evenly by itself. How far the blocks disagree gives a standard error. It comes out a little too high,
    since blocks make up for one another.
    """
    return bool(np.mean([_unsteadiness(outcomes) for outcomes in rows]) <= 1)


def _unsteadiness(outcomes: Outcomes) -> float:
    """Return the worst standard error, where 1 is the most that will do.

    No limit on spending has a say, or it would change the number of trials, and with that the job's cost.
    """
    usd = outcomes.free_stage_usd.sum(axis=0)
    finishes = ~(outcomes.outgrows | outcomes.free_breaks)
    return max(_usd_unsteadiness(usd), _share_error(finishes) / _MOST_CHANCE_ERROR)


def _usd_unsteadiness(usd: Floats) -> float:
    """Return the errors of the typical and the high cost as one figure. Each alone is a noisy measure."""
    errors = [_quantile_error(usd, share) / most for share, most in _MOST_ERROR_BY_QUANTILE.items()]
    return math.sqrt(np.mean(np.square(errors)))


def _quantile_error(usd: Floats, share: float) -> float:
    """Return the standard error of a quantile, as a share of it."""
    ordered = np.sort(usd)
    below, quantile, above = (ordered[int(len(usd) * (share + step))] for step in (-_NEARBY, 0, _NEARBY))
    if above == below:
        return 0.0
    rise = (above - below) / ((above + below) / 2)
    return float(_share_error(usd <= quantile) * rise / (2 * _NEARBY))


def _share_error(happens: Bools) -> float:
    """Return the standard error of the share of trials in which something happens."""
    block_size = 2 ** int(math.log2(len(happens) / _LEAST_BLOCKS))  # only a power of two is even by itself
    block_shares = happens.reshape(-1, block_size).mean(axis=1)
    return float(block_shares.std(ddof=1) / math.sqrt(len(block_shares)))
