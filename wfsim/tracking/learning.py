"""Narrows a workflow with the agents of its own run, the unfinished ones included."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wfsim.calibration.apply import with_observations
from wfsim.calibration.batches import with_most_items
from wfsim.calibration.matching import Matcher
from wfsim.calibration.observations import NO_STAGE, Observation, Weights, observe, observed_agents
from wfsim.calibration.pilots import observe_stages
from wfsim.calibration.shared_size import Surprise, with_shared_size
from wfsim.calibration.unfinished import Running, Size, completed, size_of
from wfsim.model.draws import Draws
from wfsim.model.ledger import State
from wfsim.model.run import Run
from wfsim.model.workflow import Workflow
from wfsim.runtime.underway import redrawn
from wfsim.script.few_executions import with_few_executions, with_one_execution
from wfsim.script.script import Script
from wfsim.tracking.reuse import last_attempts
from wfsim.tracking.standing import Standing

_SAMPLED_CALLS = 16
_REDRAWS = 32


def learnt(standing: Standing, run: Run, history: Sequence[Observation] = ()) -> Workflow:
    """Return the standing's workflow, narrowed by the run so far and by any earlier observations."""
    workflow = standing.workflow
    if history and isinstance(workflow, Script):
        # History speaks of stages that the real results have not led to yet.
        workflow = with_one_execution(workflow, workflow.pool.executed(0))
    calls_by_stage: dict[str, list[int]] = {stage.name: [] for stage in workflow.stages}
    for call, place in standing.places.items():
        calls_by_stage[workflow.stages[place.stage].name].append(call)
    stage_of_call = {call: place.stage for call, place in standing.places.items()}
    running = _running_agents(run, stage_of_call)
    expected = _expected_sizes(workflow)

    observations = []
    surprises = []
    for stage, seen in enumerate(observe(run, calls_by_stage)):
        if stage in expected and (seen.agents or running[stage]):
            prior = workflow.profiles[stage]
            started = completed(seen.agents, running[stage], expected[stage], prior)
            surprises.append(Surprise(size_of(started.agents), expected[stage], prior, started.evidence))
            weights = Weights(size=started.weight(expected[stage], prior))
            seen = replace(seen, agents=tuple(started.agents), weights=weights)
        observations.append(seen)

    if surprises:  # this run has the last word on the first context
        history = [seen for seen in history if seen.stage != NO_STAGE]
    workflow = replace(workflow, calibration=with_shared_size(workflow.calibration, surprises))
    narrowed = with_observations(workflow, [*history, *observations], source="this run")
    if not isinstance(narrowed, Script) or not isinstance(workflow, Script):
        return narrowed
    return with_few_executions(narrowed.with_values(workflow.values))  # what the user set wins


def learnt_for_relaunch(script: Script, run: Run) -> Script:
    """Return the script with the run as its pilot. A stage that the stop left unfinished counts those agents too."""
    matcher = Matcher(script.stages)
    stage_of_call = {
        place: stage for place, call in enumerate(run.calls) for stage in matcher.stages_of(call)
    }
    stopped = _running_agents(run, stage_of_call)
    expected = _expected_sizes(script) if stopped else {}
    observations = observe_stages(script, run)
    for stage in stopped.keys() & expected.keys():
        seen = observations[stage]
        started = completed(seen.agents, stopped[stage], expected[stage], script.profiles[stage])
        observations[stage] = replace(seen, agents=tuple(started.agents))
    if not any(seen.agents for seen in observations):
        return script
    return with_observations(script, with_most_items(script, run, observations))


def _running_agents(run: Run, stage_of_call: Mapping[int, int]) -> Mapping[int, list[Running]]:
    """Return, by stage, the agents that have made a request and have not ended."""
    agents = run.ledger.agents
    is_unfinished = np.isin(agents.state, (State.RUNNING, State.STOPPED)) & (agents.requests > 0)
    by_stage = defaultdict(list)
    for call, attempt in last_attempts(run).items():
        if is_unfinished[attempt] and call in stage_of_call:
            [so_far] = observed_agents(run, [attempt])
            by_stage[stage_of_call[call]].append(Running(so_far, run.ledger.displayed_tokens[attempt]))
    return by_stage


def _expected_sizes(workflow: Workflow) -> dict[int, Size]:
    """Return, by stage, the typical agent of the median trial, with its effort, its items and its stage's width."""
    draws = Draws(0, np.arange(1), workflow.factors)
    calls = workflow.plan(draws, workflow.failures()).calls
    stages = np.unique(calls.stage).tolist()
    sampled = []
    for stage in stages:
        own = np.flatnonzero(calls.stage == stage)
        sampled += own[np.arange(_SAMPLED_CALLS) * len(own) // _SAMPLED_CALLS].tolist()
    if not sampled:
        return {}
    load = redrawn(workflow, draws, calls, np.array(sampled), _REDRAWS)
    columns = np.array([load.requests, load.output_tokens, load.growth_tokens, load.request_s])
    typical = np.median(columns.reshape(len(Size._fields), len(stages), -1), axis=2)
    return {stage: Size(*np.maximum(size, 1).tolist()) for stage, size in zip(stages, typical.T, strict=True)}
