"""Narrows a forecast with the user's earlier runs, beside any pilots, and says what it took from which."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, log, sqrt
from statistics import fmean, pvariance

import numpy as np

from wfsim.learning.apply import planned_calls, with_observations
from wfsim.learning.relevance import observed_stage, weighed_observations
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.errors import InputError
from wfsim.model.inputs import Assumption, Input, Source
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.quantity import Z90, Quantity, Unit
from wfsim.model.workflow import W, Workflow
from wfsim.records.observations import NO_STAGE, Observation
from wfsim.store.runs import EarlierRun, Likeness
from wfsim.store.schema import name_key

_NAME_CHARS = 30
TRIAL_ITEMS = 10
"""A list of at most this many entries may have been a trial."""
_LENGTH_DRIFT_SD = {Likeness.WORKFLOW: 0.7, Likeness.JOB: 0.3}
"""Of the logarithm of a list's length, from one run to the next."""

_MOST_CHANCES = 3
"""Each takes two more executions of the script."""
_ENDS = (0.02, 0.98)
"""At 100%, a loop that runs until it finds nothing would never end."""
_PRIOR_CALLS = 1
"""The guess counts for as much as this many calls."""
_CHANCE_DRIFT_SD = 0.4
"""Of the logarithm of the odds, from one run to the next."""


def with_history(workflow: W, earlier: Sequence[EarlierRun], pilots: Sequence[Observation] = ()) -> W:
    """Return the workflow narrowed by earlier runs and by pilots, in one step. A pilot's run counts once."""
    piloted_runs = {seen.run for seen in pilots}
    earlier = [run for run in earlier if run.run.id not in piloted_runs]
    recalled = _beside(pilots, weighed_observations(workflow, earlier))
    learnt = with_observations(with_job_sizes(workflow, earlier), [*pilots, *recalled])
    learnt = _with_chances(learnt, earlier)

    observed_ids = {seen.run for seen in recalled}
    has_set_inputs = any(one.source is Source.HISTORY for one in learnt.inputs.values())
    own = [run for run in earlier if run.likeness > Likeness.PROJECT]
    others = [run for run in earlier if run.likeness == Likeness.PROJECT]
    used = [run for run in own if has_set_inputs or run.run.id in observed_ids]
    used += [run for run in others if run.run.id in observed_ids]
    if not used:
        return learnt
    named = Assumption("earlier runs", ", ".join(map(_described, used)), Source.HISTORY.value)
    runs_first = workflow.with_assumptions(named, *learnt.added_assumptions).added_assumptions
    return replace(learnt, added_assumptions=runs_first, earlier_runs=tuple(run.run.id for run in used))


def _beside(pilots: Sequence[Observation], recalled: Sequence[Observation]) -> list[Observation]:
    """Return what history adds to pilots. They are of today's job, so they have the last word on all they show."""
    covered = {seen.stage for seen in pilots if seen.agents}
    if any(not agent.by_proxy for seen in pilots for agent in seen.agents):
        covered.add(NO_STAGE)
    return [seen for seen in recalled if seen.stage not in covered]


def _described(earlier: EarlierRun) -> str:
    if earlier.likeness > Likeness.PROJECT:
        return earlier.run.id
    return f"{earlier.run.id} of {earlier.run.workflow[:_NAME_CHARS]}"


def with_job_sizes(workflow: W, earlier: Sequence[EarlierRun]) -> W:
    """Return the workflow with the lengths that its own runs suggest for the lists that make up its job.

    A short list may have been a trial, which says nothing of the full job. So it lowers a forecast only if the very
    same launch has come to it more than once. Nor does history ever bound a list: the gate still asks.
    """
    own_runs = [run for run in earlier if run.likeness >= Likeness.WORKFLOW]
    for size in workflow.sizes:
        if size.is_per_agent:
            continue
        lengths = {likeness: list[int]() for likeness in _LENGTH_DRIFT_SD}
        for run in own_runs:
            if length := _length_in(run, workflow, size):
                lengths[run.likeness].append(length)
        likeness, telling = _telling_lengths(lengths, guess=size.quantity.median)
        if telling:
            quantity = _likely_size(telling, _LENGTH_DRIFT_SD[likeness], size.most)
            basis = f"was {units.listed([f'{length:,}' for length in telling], most=7)}"
            workflow = workflow.given(size.key, quantity, Source.HISTORY, basis)
    return workflow


def _length_in(earlier: EarlierRun, workflow: Workflow, size: Input) -> int | None:
    """Return how long a list was in a run, if the run shows it."""
    name = size.key.rpartition(".")[2]
    if size.stage is None:
        return earlier.run.arg_length(name_key(name))

    stages = {stage.name: stage for stage in workflow.stages}
    seen = observed_stage(workflow, stages[size.stage], earlier)
    if seen is None or not seen.answers:
        return None
    if name in seen.answers[0].lists:
        return seen.answers[0].lists[name]

    # Its result was text or a bare list, so the length is told by the agents that followed.
    if size.follower is None or not size.agents_per_item or len(seen.answers) > 1:
        return None
    followers = observed_stage(workflow, stages[size.follower], earlier)
    if followers is None or not followers.is_count_final:
        return None
    return round(followers.calls / size.agents_per_item)


def _telling_lengths(lengths: dict[Likeness, list[int]], guess: float) -> tuple[Likeness, list[int]]:
    """Return the lengths that were no trials, from the runs most like this one that have any."""
    same_job = lengths[Likeness.JOB]
    in_full = {
        likeness: [length for length in own if length > TRIAL_ITEMS or length >= guess]
        for likeness, own in lengths.items()
    }
    if in_full[Likeness.JOB]:
        return Likeness.JOB, in_full[Likeness.JOB]
    if len(same_job) > 1:
        return Likeness.JOB, same_job
    return Likeness.WORKFLOW, in_full[Likeness.WORKFLOW]


def _likely_size(lengths: list[int], drift_sd: float, most: int | None) -> Quantity:
    """Return a range that is wide after one run, and comes to follow the runs' own scatter."""
    logs = [log(length) for length in lengths]
    variance = (drift_sd**2 + len(logs) * pvariance(logs)) / len(logs)
    reach = Z90 * sqrt(variance * (1 + 1 / len(logs)))
    low = max(round(exp(fmean(logs) - reach)), 1)
    high = round(exp(fmean(logs) + reach))
    if most is not None and exp(fmean(logs)) >= most:  # The script cuts longer lists to this.
        return Quantity(most, most, Unit.COUNT)
    return Quantity(low, high, Unit.COUNT)


def _with_chances(workflow: W, earlier: Sequence[EarlierRun]) -> W:
    """Return the workflow with a range for each guessed chance that the completed runs of this very job tell of.

    No file says which way a condition went. So the script is planned with the chance at each of its ends, and the
    real number of agents is placed between those.
    """
    guessed = [one for one in workflow.inputs.values() if one.source is Source.GUESS]
    keys = [one.key for one in guessed if one.quantity.unit is Unit.SHARE]
    runs = [run for run in earlier if run.likeness == Likeness.JOB and run.run.status == "completed"]
    lengths = _lengths_then(workflow, runs) if keys and runs else None
    if lengths is None:
        return workflow
    real_calls = np.mean([_real_calls(workflow, run) for run in runs], axis=0)

    values: dict[str, float] = lengths | {key: workflow.inputs[key].quantity.median for key in keys}
    try:
        for key in keys[:_MOST_CHANCES]:
            chances = sorted({*_ENDS, values[key]})
            planned = np.array([_planned_calls(workflow, values | {key: chance}) for chance in chances])
            moved = planned[-1] - planned[0]
            stage = int(np.abs(moved).argmax())
            if not moved[stage]:
                continue
            rising = np.sign(moved[stage])
            seen = np.interp(rising * real_calls[stage], rising * planned[:, stage], [0, *chances[1:-1], 1])
            tries = abs(moved[stage]) * len(runs)
            values[key] = float((tries * seen + _PRIOR_CALLS * values[key]) / (tries + _PRIOR_CALLS))
            workflow = workflow.given(key, _range_around(values[key], tries), Source.HISTORY)
    except (InputError, PlanTooLargeError):  # At one of the ends the script runs away.
        pass
    return workflow


def _lengths_then(workflow: Workflow, runs: Sequence[EarlierRun]) -> dict[str, float] | None:
    """Return how long the job's lists were in some runs, or None if one of them cannot be told."""
    lengths: dict[str, float] = {}
    for size in workflow.sizes:
        if size.is_per_agent or (size.source is Source.SCRIPT and size.quantity.is_exact):
            continue
        known = [length for run in runs if (length := _length_in(run, workflow, size)) is not None]
        if len(known) == len(runs):
            lengths[size.key] = round(fmean(known))
        elif size.stage or not size.quantity.is_exact:
            return None
    return lengths


def _real_calls(workflow: Workflow, run: EarlierRun) -> list[int]:
    observations = [observed_stage(workflow, stage, run) for stage in workflow.stages]
    return [seen.calls if seen else 0 for seen in observations]


def _planned_calls(workflow: Workflow, values: Mapping[str, float]) -> Floats:
    """Return each stage's calls in the median trial, in which nothing fails."""
    calls = planned_calls(workflow.with_values(values), trials=1)
    return np.bincount(calls.stage, minlength=len(workflow.stages)).astype(np.float64)


def _range_around(chance: float, tries: float) -> Quantity:
    """Return the 80% range of a chance that was seen in this many tries."""
    chance = min(max(chance, 0.005), 0.995)
    log_odds = log(chance / (1 - chance))
    reach = Z90 * sqrt(1 / (tries * chance * (1 - chance) + 0.5) + _CHANCE_DRIFT_SD**2)
    low, high = (1 / (1 + exp(-end)) for end in (log_odds - reach, log_odds + reach))
    return Quantity(max(round(low, 3), 0.001), min(round(high, 3), 0.999), Unit.SHARE)
