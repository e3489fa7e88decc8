"""The two costs of a forecast: what one launch spends, and what the whole job takes.

They differ where something cuts a launch short or holds it up: a dollar cap, a usage limit, or the client's caps on
agents and items. The job is worked out with none of those, so no limit can change it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.trials import Study, Task
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.draws import Draws
from wfsim.model.serialise import as_json
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import launch

NEAR_ZERO_USD = 1e-12
_LEAST_SAMPLE = 8
_SAMPLE_WITHOUT_LIMITS = 128
"""Fewer would leave the high cost of a job whose findings vary far out."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cost:
    """The dollars, time and agents that some work takes in each trial, and their spreads."""

    stage_usd: Floats
    """A row for each stage, and a column for each trial."""
    stage_agents: Floats
    seconds: Floats

    @cached_property
    def usd(self) -> Floats:
        """The dollars of each trial."""
        return np.asarray(self.stage_usd.sum(axis=0))

    @cached_property
    def agents(self) -> Floats:
        """The agents of each trial."""
        return np.asarray(self.stage_agents.sum(axis=0).round())

    @property
    def counted(self) -> Bools:
        """Which trials the spreads are over."""
        return np.ones(len(self.seconds), np.bool_)

    @cached_property
    def spread_usd(self) -> Spread:
        """The range of the dollars."""
        return Spread.of(self.usd[self.counted])

    @cached_property
    def spread_seconds(self) -> Spread:
        """The range of the time."""
        return Spread.of(self.seconds[self.counted])

    @cached_property
    def spread_agents(self) -> Spread:
        """The range of the agents."""
        return Spread.of(self.agents[self.counted])

    @property
    def worst_usd(self) -> float:
        """The dollars that only 1 trial in 100 exceeds."""
        return tidy(percentile(self.usd[self.counted], 99))

    @property
    def worst_seconds(self) -> float:
        """The time that only 1 trial in 100 exceeds."""
        return tidy(percentile(self.seconds[self.counted], 99))

    def usd_of_stage(self, place: int) -> Spread:
        """Return the range of one stage's dollars."""
        return Spread.of(self.stage_usd[place, self.counted])

    def agents_of_stage(self, place: int) -> Spread:
        """Return the range of one stage's agents."""
        return Spread.of(self.stage_agents[place, self.counted])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(spread_usd={self.spread_usd}, spread_agents={self.spread_agents})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Job(Cost):
    """Each trial as if nothing had cut it short: no dollar cap, usage limit, agent cap or item cap.

    Only its time knows of a usage limit, since it includes the waits for a reset.
    """

    outgrows: Bools
    """It is too large for one launch: past the agent cap or the item cap."""
    beyond_usd: Floats
    """The part of `usd` that lies past those caps, and that no relaunch gets to."""
    is_whole: Bools
    """`usd` is that of all the work. It is not where the script throws, or where a prompt is too long."""
    is_paired: Bools
    """It also rests on the trial's own luck, and so can be set against the same trial of another forecast."""
    is_timed: Bools
    """`seconds` is a time that one launch can take to do all the work."""

    @property
    def counted(self) -> Bools:
        """The trials that show all the work. If none does, all count, and the spreads are only a floor."""
        if self.is_whole.any():
            return self.is_whole
        return super().counted

    @property
    def whole_seconds(self) -> Spread | None:
        """The time of all the work, or None if most launches cannot do it."""
        if self.is_timed.mean() < 0.5:
            return None
        return self.spread_seconds

    def to_json(self, stage_names: list[str]) -> dict[str, Any]:
        """Return the `job` of an estimate's JSON."""
        stages = [
            {"name": name, "agents": self.agents_of_stage(place), "usd": self.usd_of_stage(place)}
            for place, name in enumerate(stage_names)
        ]
        figures = {
            "usd": self.spread_usd,
            "seconds": self.whole_seconds,
            "agents": self.spread_agents,
            "is_floor": not self.is_whole.any(),
            "stages": stages,
        }
        return {name: as_json(figure) for name, figure in figures.items()}


def job_tasks(study: Study, workflow: Workflow, first: Outcomes) -> list[Task]:
    """Return the task that plays out a sample of the jobs that are too large for one launch, if any is."""
    if not first.outgrows.any():
        return []
    sample = sample_of(first.outgrows, min(_SAMPLE_WITHOUT_LIMITS, study.trials // 4))
    return [Task(workflow, sample, launch_without_limits)]


def job_of(study: Study, workflow: Workflow, first: Outcomes) -> Job:
    """Return each trial's whole job, given its first launch."""
    is_whole = ~first.free_breaks
    fits = is_whole & ~first.outgrows
    job = Job(
        stage_usd=first.free_stage_usd,
        stage_agents=first.free_stage_agents,
        seconds=np.where(first.uncut_refused, first.free_seconds, first.uncut_seconds),
        outgrows=first.outgrows,
        beyond_usd=np.zeros(study.trials),
        is_whole=is_whole,
        is_paired=fits,
        is_timed=fits & ~first.uncut_refused,
    )
    if not job.outgrows.any():
        return job

    # The work past the client's caps comes from a sample that was played without them.
    [task] = job_tasks(study, workflow, first)
    sample = study.outcomes(*task)
    # A fan-out that is too wide throws, and what a run had spent by then is no measure of its luck.
    scale_usd = np.where(first.free_item_cap, 0, job.usd)
    loan = Loan(job.outgrows, sample=task.trials, scale_usd=scale_usd, by_rank=True)
    stage_usd = loan.scaled(sample.stage_usd)
    is_larger = job.outgrows & (stage_usd.sum(axis=0) >= job.usd)
    stage_usd = np.where(is_larger, stage_usd, job.stage_usd)
    is_paired = job.is_paired.copy()
    is_paired[task.trials] = sample.finishes
    return replace(
        job,
        stage_usd=stage_usd,
        stage_agents=np.where(job.outgrows, loan.copied(sample.stage_agents), job.stage_agents),
        seconds=np.maximum(job.seconds, loan.copied(sample.seconds)),
        beyond_usd=stage_usd.sum(axis=0) - job.usd,
        is_paired=is_paired,
    )


def sample_of(concerned: Bools, size: int) -> Ints:
    """Return the first few of the trials concerned. Any run of trials from the start covers the ranges evenly."""
    return np.flatnonzero(concerned)[: max(size, _LEAST_SAMPLE)]


class Loan:
    """How a sample of trials that were played out stands in for all the trials concerned.

    Each borrows the figures of one sampled trial, its lender. A sampled trial keeps its own, and a trial that is not
    concerned gets 0. `scale_usd` is what each trial is known to cost, or 0 where that is no measure of it.

    Figures that follow the cost are lent `by_rank`: the dearest trial borrows from the dearest, and so on. Those that
    are a matter of luck are lent in turn, or a few lenders would decide the high end.
    """

    def __init__(self, concerned: Bools, *, sample: Ints, scale_usd: Floats, by_rank: bool) -> None:
        lenders = (concerned.cumsum() - 1) % len(sample)  # for each trial, a place in the sample
        if by_rank:
            borrowers = np.setdiff1d(np.flatnonzero(concerned), sample, assume_unique=True)
            borrowers = borrowers[scale_usd[borrowers].argsort(kind="stable")]
            sample_order = scale_usd[sample].argsort(kind="stable")
            lenders[borrowers] = sample_order[np.arange(len(borrowers)) * len(sample) // len(borrowers)]
        lenders[sample] = np.arange(len(sample))
        lender_usd = scale_usd[sample][lenders]
        self._concerned = concerned
        self._lenders = lenders
        ratios = np.where(scale_usd * lender_usd > 0, scale_usd / np.maximum(lender_usd, NEAR_ZERO_USD), 1)
        self._times_dearer: Floats = ratios.clip(0.1, 10)

    def copied(self, sampled: Floats | Bools) -> Floats:
        """Return each trial's lender's figure."""
        return np.where(self._concerned, sampled[..., self._lenders], 0.0)

    def scaled(self, sampled_usd: Floats) -> Floats:
        """Return each trial's lender's dollars, in proportion to its own cost."""
        return self.copied(sampled_usd) * self._times_dearer


def whole_jobs(study: Study, workflow: Workflow, trials: int) -> Outcomes:
    """Return the outcomes of the first so many trials, each played out under no limit."""
    return study.outcomes(workflow, np.arange(trials), launch_without_limits)


def launch_without_limits(workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of a launch that no limit on agents, items or spending stops.

    Of a very large job only a sample of the calls is run. Its time is stretched to match, since slots bound it.
    """
    unlimited = launch(workflow, draws, limits=False, spend_limits=False)
    outcomes = outcomes_of(workflow, unlimited)
    calls_run = np.bincount(unlimited.ledger.agents.row, minlength=len(draws))
    stretch = np.maximum(outcomes.agents / np.maximum(calls_run, 1), 1)
    return replace(outcomes, seconds=outcomes.seconds * stretch)
