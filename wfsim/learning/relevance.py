"""Matches the stages of earlier runs to a workflow's, and weighs each by how much it says of the next run.

`benchmarks/history_backtest.py` scores the weights on real runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf, log
from statistics import fmean

from wfsim.model.inputs import Source
from wfsim.model.naming import phase_title
from wfsim.model.roles import COMMAND
from wfsim.model.stage import Stage
from wfsim.model.workflow import Workflow
from wfsim.records.observations import NO_STAGE, Observation, ObservedResult, Weights
from wfsim.runtime.scaling import mean_agent
from wfsim.store.observed import observation_from
from wfsim.store.runs import EarlierRun, Likeness, StoredStage
from wfsim.store.schema import name_key

OTHER_ODDS = 0.4
"""Of the weight of another workflow's recent run. Runs of one sitting are alike, and older ones say nothing."""
NAMESAKE_ODDS = 0.7
"""The same, where that run has a stage of this very name."""
MOST_OTHERS = 3
"""How many such runs speak for one stage."""
_OTHER_DRIFT = 0.75
_FAR_CHEAPER = 1.2
"""In logarithms: agents that were this much cheaper than the role have their odds halved.

The back-test does a little better without this. It is here so that a smoke test cannot open the gate.
"""

_ENOUGH_LOGGED = 5
"""This many transcripts of a sampled stage say more than the record does of its other agents."""

CONTEXT = 0.7
CONTEXT_RUNS = 3
"""CLAUDE.md and the tools change, so only the latest runs show the first context."""
LISTS = {Likeness.PROJECT: 0.0, Likeness.WORKFLOW: 0.6, Likeness.JOB: 0.85}

# Variances of the logarithm of a stage's cost for each agent. Its own runs then revise both.
LASTING_VARIANCE = 0.3
"""Between a workflow's stage and its role."""
DRIFT_VARIANCE = {Likeness.WORKFLOW: 0.2, Likeness.JOB: 0.1}
"""Between one run of it and the next."""
_PRIOR_RUNS = 2
"""Each of those counts for as much as this many runs."""


def weighed_observations(workflow: Workflow, earlier: Sequence[EarlierRun]) -> list[Observation]:
    """Return what earlier runs, the newest first, show of a workflow's stages and of the first context."""
    observations = []
    for place in range(len(workflow.stages)):
        own = _own_observations(workflow, place, earlier)
        observations += own
        if not any(seen.agents for seen in own):
            observations += _other_observations(workflow, place, earlier)
    return observations + _first_contexts(earlier)


def observed_stage(
    workflow: Workflow, stage: Stage, earlier: EarlierRun, rows: Sequence[StoredStage] | None = None
) -> Observation | None:
    """Return what a run shows of a stage, with no weight yet. Its lists go by the workflow's names.

    `rows` are the run's stages that stand for it, by default those that match it. None if none can be read.
    """
    parts = _observations_in(_matching_rows(workflow, stage, earlier) if rows is None else rows, stage.name)
    if not parts:
        return None
    names = {name_key(found.name): found.name for found in workflow.yields if found.stage == stage.name}
    calls = sum(part.calls for part in parts)
    agents = [agent for part in parts for agent in part.agents]
    logged = [agent for agent in agents if not agent.by_proxy]
    if earlier.run.is_sampled and len(logged) >= _ENOUGH_LOGGED:
        agents = logged
    return Observation(
        run=earlier.run.id,
        stage=stage.name,
        agents=tuple(agents),
        answers=tuple(_named(answer, names) for part in parts for answer in part.answers),
        calls=calls,
        is_count_final=parts[0].is_count_final,
        most_items=_most_items(workflow, stage, earlier, calls),
        source=Source.HISTORY,
        is_of_other_workflow=earlier.likeness == Likeness.PROJECT,
    )


def _own_observations(workflow: Workflow, place: int, earlier: Sequence[EarlierRun]) -> list[Observation]:
    """Return what the workflow's own runs show of a stage."""
    pairs = []
    for run in earlier:
        if run.likeness >= Likeness.WORKFLOW:
            seen = observed_stage(workflow, workflow.stages[place], run)
            if seen:
                pairs.append((run.likeness, seen))
    if not pairs:
        return []

    role = workflow.calibration.roles[workflow.stages[place].options.role]
    expected_units = _expected_units(workflow, place)
    surprises = [_log_ratio(seen, expected_units) for _, seen in pairs if seen.agents]
    lasting_variance = _lasting_variance(surprises)

    observations = []
    for likeness, seen in pairs:
        drift_variance = _drift_variance(surprises, DRIFT_VARIANCE[likeness])
        weights = Weights(
            size=lasting_variance / (lasting_variance + drift_variance),
            context=0,
            lists=LISTS[likeness],
            drift=min(drift_variance / (role.run_sd**2 + role.stage_sd**2), 1),
        )
        observations.append(replace(seen, weights=weights))
    return observations


def _expected_units(workflow: Workflow, place: int) -> float:
    return mean_agent(workflow.profiles[place], workflow.calibration).units


def _log_ratio(seen: Observation, expected_units: float) -> float:
    return log(max(fmean(agent.units for agent in seen.agents), 1) / expected_units)


def _lasting_variance(surprises: Sequence[float]) -> float:
    """Return how far a stage may lie from its role. One whose runs were far off is not drawn far back.

    A single cheap run earns no such trust, since it may have been a trial on the easiest items.
    """
    if not surprises or (len(surprises) == 1 and surprises[0] < 0):
        return LASTING_VARIANCE
    return (_PRIOR_RUNS * LASTING_VARIANCE + fmean(surprises) ** 2) / (_PRIOR_RUNS + 1)


def _drift_variance(surprises: Sequence[float], usual: float) -> float:
    """Return how much a stage's runs differ from one another. Runs that agree are believed more."""
    if len(surprises) < 2:
        return usual
    middle = fmean(surprises)
    squares = sum((surprise - middle) ** 2 for surprise in surprises)
    return (_PRIOR_RUNS * usual + squares) / (_PRIOR_RUNS + len(surprises) - 1)


def _other_observations(workflow: Workflow, place: int, earlier: Sequence[EarlierRun]) -> list[Observation]:
    """Return what the latest recent runs of other workflows show of a stage's size."""
    stage = workflow.stages[place]
    observations: list[Observation] = []
    for run in earlier:
        if run.likeness > Likeness.PROJECT or not run.is_recent or len(observations) == MOST_OTHERS:
            continue
        namesakes = _namesakes(stage, run)
        seen = observed_stage(workflow, stage, run, namesakes or _rows_of_like_work(stage, run))
        if seen and seen.agents:
            # Far cheaper agents most likely did another kind of work, and must not make this stage look cheap.
            doubt = (min(_log_ratio(seen, _expected_units(workflow, place)), 0) / _FAR_CHEAPER) ** 2
            odds = (NAMESAKE_ODDS if namesakes else OTHER_ODDS) / (1 + doubt**2)
            weights = Weights(size=odds / (1 + odds), context=0, lists=0, drift=_OTHER_DRIFT + doubt)
            observations.append(replace(seen, weights=weights))
    return observations


def _namesakes(stage: Stage, run: EarlierRun) -> list[StoredStage]:
    return [row for row in run.stages if row.name_key == name_key(stage.name)]


def _rows_of_like_work(stage: Stage, run: EarlierRun) -> list[StoredStage]:
    """Return the stages of another workflow's run that have a stage's role or, with none, all but mere commands."""
    rows = [row for row in run.stages if row.role == stage.options.role]
    if rows or stage.options.role == COMMAND:
        return rows
    return [row for row in run.stages if row.role != COMMAND]


def _first_contexts(earlier: Sequence[EarlierRun]) -> list[Observation]:
    """Return an observation of no stage for each of the latest runs that have transcripts."""
    observations: list[Observation] = []
    for run in earlier:
        if not run.run.transcripts or len(observations) == CONTEXT_RUNS:
            continue
        parts = _observations_in(run.stages, stage=NO_STAGE)
        agents = tuple(agent for part in parts for agent in part.agents if not agent.by_proxy)
        if agents:
            weights = Weights(size=0, context=CONTEXT, lists=0)
            seen = Observation(run=run.run.id, stage=NO_STAGE, agents=agents, weights=weights)
            observations.append(replace(seen, source=Source.HISTORY))
    return observations


def _matching_rows(workflow: Workflow, stage: Stage, earlier: EarlierRun) -> list[StoredStage]:
    """Return a run's stage of this name or else, of those that no other stage names, the ones in its phase."""
    if named := _namesakes(stage, earlier):
        return named
    phase_key = name_key(phase_title(stage.phase) or stage.name)
    in_phase = [row for row in earlier.stages if row.phase_key == phase_key]
    if not in_phase:
        return []
    taken = {name_key(other.name) for other in workflow.stages}
    return [row for row in in_phase if row.name_key not in taken]


def _observations_in(rows: Sequence[StoredStage], stage: str) -> list[Observation]:
    """Return what each row that can be read holds."""
    observations = [observation_from(row.observation, run=row.run, stage=stage) for row in rows]
    return [seen for seen in observations if seen]


def _named(answer: ObservedResult, names: dict[str, str]) -> ObservedResult:
    return replace(answer, lists={names[key]: length for key, length in answer.lists.items() if key in names})


def _most_items(workflow: Workflow, stage: Stage, earlier: EarlierRun, calls: int) -> float:
    """Return the most items that each of a stage's agents can have had: the run's longest list, shared out.

    Without this bound, agents that had one item each would make a batch of fifty look as cheap as they were.
    """
    takes_a_list = any(stage.name in size.consumers for size in workflow.sizes)
    if earlier.likeness == Likeness.JOB and not takes_a_list:
        return inf
    return max(earlier.run.longest_list / max(calls, 1), 1)
