"""Runs many trials: in batches that suit NumPy, in parcels that suit an executor, and until the answer is steady."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.model.arrays import Bools, Floats, Ints, totals
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError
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
_PLANS_AT_ONCE = 250

_T = TypeVar("_T")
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
    _planned: dict[Workflow, Floats] = field(default_factory=dict, repr=False)
    _played: dict[tuple[Workflow, Simulate], tuple[Ints, Outcomes]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(f"must be from 1 to {MAX_TRIALS:,}, not {self.trials}.", at="--trials")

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
            if study.trials >= least_trials:
                rows = study.first_launches(stand_ins or workflows)
                if np.mean([_unsteadiness(outcomes) for outcomes in rows]) <= 1:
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
            raise InputError(f"with {len(workflow.stages):,} stages, use at most {most:,}.", at="--trials")

    def batch_size(self, workflow: Workflow) -> int:
        """Return how many trials like the median one, which is trial 0, make a batch. It measures a trial's cost."""
        if workflow not in self._batch_sizes:
            with refusing_too_large(workflow):
                median = launch(workflow, workflow.draws(self.seed), spend_limits=False)
            calls = len(median.plan.calls.key) + 1
            requests = int(median.ledger.agents.requests.sum()) + 1
            size = min(_CALLS_IN_BATCH // calls, _REQUESTS_IN_BATCH // requests, _MOST_TRIALS_IN_BATCH)
            self._batch_sizes[workflow] = max(size, 1)
        return self._batch_sizes[workflow]

    def planned_agents(self, workflow: Workflow, trials: int) -> Floats:
        """Return the agents of the whole job in the first so many trials. That takes only their Plans."""
        if workflow.is_exact:
            trials = 1
        agents = self._planned.get(workflow, np.zeros(0))
        while len(agents) < trials:
            more = np.arange(len(agents), trials)[:_PLANS_AT_ONCE]
            agents = np.concatenate([agents, *_in_batches(_count_agents, workflow, more, self.seed)])
        self._planned[workflow] = agents
        return agents[:trials]

    def outcomes(self, workflow: Workflow, trials: Ints, simulate: Simulate = first_launch) -> Outcomes:
        """Return the outcomes of some trials of one workflow."""
        [outcomes] = self.run([Task(workflow, trials, simulate)])
        return outcomes

    def run(self, tasks: Sequence[Task]) -> list[Outcomes]:
        """Return the outcomes of each task's trials, in their order. No trial is simulated twice in a study."""
        new_tasks = []
        for workflow, trials, simulate in tasks:
            if played := self._played.get((workflow, simulate)):
                trials = trials[~np.isin(trials, played[0], kind="table")]
            if len(trials):
                new_tasks.append(Task(workflow, trials, simulate))

        for (workflow, trials, simulate), outcomes in zip(new_tasks, self._simulate(new_tasks), strict=True):
            if played := self._played.get((workflow, simulate)):
                trials = np.concatenate([played[0], trials])
                outcomes = Outcomes.joined([played[1], outcomes])
            self._played[workflow, simulate] = (trials, outcomes)
        return [self._recalled(task) for task in tasks]

    def _recalled(self, task: Task) -> Outcomes:
        trials, outcomes = self._played[task.workflow, task.simulate]
        if np.array_equal(task.trials, trials):
            return outcomes
        order = trials.argsort()
        return outcomes.take(order[trials.searchsorted(task.trials, sorter=order)])

    def _simulate(self, tasks: Sequence[Task]) -> list[Outcomes]:
        """Run the tasks in parcels, on the executor if there is enough work to repay it."""
        parcels = [(place, parcel) for place, task in enumerate(tasks) for parcel in self._parcels(task)]
        uncertain = [task for task in tasks if not task.workflow.is_exact]
        run_each: Callable[..., Iterator[Outcomes]] = map
        if self.executor:
            _do_chores([task.workflow for task in uncertain if len(task.trials) > 1], self.executor)
            if sum(map(self._batches, uncertain)) >= _BATCHES_WORTH_SHARING:
                run_each = self.executor.map
        parts = run_each(partial(_run_parcel, self.seed), [parcel for _, parcel in parcels])

        # Each parcel's outcomes go straight to their place: joining them at the end would hold everything twice.
        outcomes: list[Outcomes] = []
        for done, ((place, parcel), part) in enumerate(zip(parcels, parts, strict=True), 1):
            if place == len(outcomes):
                # Begin with the first trial in every column, which for an exact workflow is the answer.
                outcomes.append(part.take(np.zeros_like(tasks[place].trials)))
                start = 0
            outcomes[place].fill(start, part)
            start += len(parcel.trials)
            if self.progress:
                self.progress(done, len(parcels))
        return outcomes

    def _parcels(self, task: Task) -> list[Task]:
        """Split a task into equal parcels of a few batches each: one, or an even number, for two cores to share."""
        if task.workflow.is_exact:
            return [task._replace(trials=task.trials[:1])]
        batches = self._batches(task)
        if batches < _BATCHES_WORTH_SHARING:
            return [task]
        count = 2 * math.ceil(batches / (2 * _BATCHES_IN_PARCEL))
        return [task._replace(trials=trials) for trials in np.array_split(task.trials, count)]

    def _batches(self, task: Task) -> float:
        """Return how much work a task is."""
        if len(task.trials) <= _TRIALS_NOT_WORTH_SPLITTING:
            return 1
        return len(task.trials) / self.batch_size(task.workflow)


def _do_chores(workflows: Sequence[Workflow], executor: Executor) -> None:
    """Do the workflows' chores, side by side if they are slow enough to repay it.

    Workers get copies of a workflow, so each of them would otherwise do its chores again for each parcel.
    """
    chores = list(dict.fromkeys(chore for own in dict.fromkeys(workflows) for chore in own.chores()))
    do_each = executor.map if sum(chore.effort for chore in chores) >= _EFFORT_WORTH_SHARING else map
    # No result is kept until all have come, since a chore may still be on its way to a worker.
    results = list(do_each(methodcaller("do"), chores))
    for chore, result in zip(chores, results, strict=True):
        chore.keep(result)


def run_trials(workflow: Workflow, trials: int = 1000, seed: int = 0) -> Outcomes:
    """Return the outcomes of a workflow's first launch, with no forecast made of them."""
    [outcomes] = Study(trials, seed).first_launches([workflow])
    return outcomes


@contextmanager
def refusing_too_large(workflow: Workflow) -> Iterator[None]:
    """Raise InputError if even one trial of a workflow is too large to plan."""
    try:
        yield
    except PlanTooLargeError as error:
        message = f"this workflow {error}, which is past wfsim's limit. Make it smaller."
        raise InputError(message, at=workflow.origin) from None


def _room_for_trials(workflow: Workflow) -> int:
    return MAX_TRIALS_TIMES_STAGES // max(len(workflow.stages), 1)


def _run_parcel(seed: int, parcel: Task) -> Outcomes:
    # Once it has freed a block this large, glibc keeps a batch's memory for the next instead of faulting it in anew.
    np.empty(_BATCH_BYTES, np.uint8)
    return Outcomes.joined(_in_batches(parcel.simulate, parcel.workflow, parcel.trials, seed))


def _count_agents(workflow: Workflow, draws: Draws) -> Floats:
    calls = workflow.plan(draws, workflow.failures(), limits=False).calls
    return totals(calls.row, calls.weight, len(draws)).round()


def _in_batches(
    play: Callable[[Workflow, Draws], _T], workflow: Workflow, trials: Ints, seed: int
) -> list[_T]:
    """Play the trials all at once, or fewer at a time if they prove too large for that."""
    at_once = len(trials)
    parts = []
    with refusing_too_large(workflow):
        while len(batch := trials[:at_once]):
            try:
                parts.append(play(workflow, workflow.draws(seed, batch)))
                trials = trials[at_once:]
            except PlanTooLargeError:
                if len(batch) == 1:
                    raise
                at_once = len(batch) // 2
    return parts


def _unsteadiness(outcomes: Outcomes) -> float:
    """Return how far another seed may move the cost or the chance of finishing, where 1 is the most that will do.

    No limit on spending has a say, or it would change the number of trials, and with that the job's cost.
    """
    usd = outcomes.free_stage_usd.sum(axis=0)
    # The errors of the typical and the high cost make one figure, since each alone is a noisy measure.
    usd_errors = [_quantile_error(usd, share) / most for share, most in _MOST_ERROR_BY_QUANTILE.items()]
    finishes = ~(outcomes.outgrows | outcomes.free_breaks)
    return max(math.sqrt(np.mean(np.square(usd_errors))), _share_error(finishes) / _MOST_CHANCE_ERROR)


def _quantile_error(usd: Floats, share: float) -> float:
    """Return the standard error of a quantile, as a share of it."""
    ordered = np.sort(usd)
    below, quantile, above = (ordered[int(len(usd) * (share + step))] for step in (-_NEARBY, 0, _NEARBY))
    if above == below:
        return 0.0
    rise = (above - below) / ((above + below) / 2)
    return float(_share_error(usd <= quantile) * rise / (2 * _NEARBY))


def _share_error(happens: Bools) -> float:
    """Return the standard error of the share of trials in which something happens.

    The trials are cut into blocks, each of which covers the ranges evenly by itself. How far the blocks disagree gives
    the error. It comes out a little too high, since blocks make up for one another.
    """
    block_size = 2 ** int(math.log2(len(happens) / _LEAST_BLOCKS))  # only a power of two is even by itself
    block_shares = happens.reshape(-1, block_size).mean(axis=1)
    return float(block_shares.std(ddof=1) / math.sqrt(len(block_shares)))
