"""Narrows a workflow with the agents of its own run, while some of them are still at work.

Quick agents finish first, so the finished ones alone make a stage look small. Each running agent is
therefore counted too, at the size that it is expected to end with, given that it has come this far.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from wfsim.learning.apply import with_observations
from wfsim.learning.pilots import Matcher, observe_stages, with_most_items
from wfsim.learning.sizing import Sample, shape_of
from wfsim.learning.standing import UNFINISHED, Standing, last_attempts
from wfsim.model.inputs import Source
from wfsim.model.prices import OUTPUT, READ, WRITE_5M
from wfsim.model.roles import Calibration, Profile
from wfsim.model.run import Run
from wfsim.model.workflow import Workflow
from wfsim.records.observations import NO_STAGE, Observation, ObservedAgent, Weights, observe, observed_agents
from wfsim.runtime.scaling import UNITS
from wfsim.runtime.underway import redrawn
from wfsim.script.resume import with_few_executions, with_one_execution
from wfsim.script.script import Script

_SAMPLED_CALLS = 16
_REDRAWS = 32

PRIOR_REQUESTS = 3
"""What was expected of a request counts for as much as this many real ones."""
PRIOR_AGENTS = 8
"""The same for the spread among a stage's agents."""
_PRIOR_FREEDOM = 3
_ROUNDS = 12
_NORMAL = NormalDist()
_FURTHEST_SCORE = 6.0

_MOST_SETTLED = 0.5
"""Real stages follow one another less closely than the fit has it, so half of the run's doubt always stays."""
_LEAST = 1e-3


def learnt(standing: Standing, history: Sequence[Observation]) -> Workflow:
    """Return the standing's workflow, narrowed by the run so far and by any earlier observations."""
    run = standing.run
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
        observations.append(replace(seen, source=Source.THIS_RUN))

    if surprises:  # this run has the last word on the first context
        history = [seen for seen in history if seen.stage != NO_STAGE]
    workflow = replace(workflow, calibration=with_shared_size(workflow.calibration, surprises))
    narrowed = with_observations(workflow, [*history, *observations])
    if not isinstance(narrowed, Script):
        return narrowed
    return with_few_executions(narrowed)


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
    is_unfinished = np.isin(agents.state, UNFINISHED) & (agents.requests > 0)
    by_stage = defaultdict(list)
    for call, attempt in last_attempts(run).items():
        if is_unfinished[attempt] and call in stage_of_call:
            [so_far] = observed_agents(run, [attempt])
            by_stage[stage_of_call[call]].append(Running(so_far, run.ledger.displayed_tokens[attempt]))
    return by_stage


def _expected_sizes(workflow: Workflow) -> dict[int, TypicalAgent]:
    """Return, by stage, the typical agent of the median trial, with its effort, its items and its stage's width."""
    draws = workflow.draws()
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
    typical = np.median(columns.reshape(len(TypicalAgent._fields), len(stages), -1), axis=2)
    return {
        stage: TypicalAgent(*np.maximum(size, 1).tolist())
        for stage, size in zip(stages, typical.T, strict=True)
    }


class TypicalAgent(NamedTuple):
    """A stage's typical agent."""

    requests: float
    output_tokens: float
    growth_tokens: float
    request_s: float


class Running(NamedTuple):
    """An agent that has made some of its requests."""

    so_far: ObservedAgent
    context_tokens: float


class Completed(NamedTuple):
    """The started agents of a stage, as they are expected to end."""

    agents: list[ObservedAgent]
    evidence: float
    """How many finished agents would say as much. One that has only just started says next to nothing."""

    def weight(self, expected: TypicalAgent, prior: Profile) -> float:
        """Return the share of the doubt about the stage's size that they settle, which is never quite 0."""
        gap = log(size_of(self.agents).requests / expected.requests)
        odds = self.evidence * _doubt(prior, gap) / prior.agent_sd**2
        return max(odds / (1 + odds), 1e-6)


def completed(
    finished: Sequence[ObservedAgent], running: Sequence[Running], expected: TypicalAgent, prior: Profile
) -> Completed:
    """Return a stage's finished agents, and its running ones with the rest of their requests added."""
    if not running:
        return Completed(list(finished), len(finished))
    endings, agent_variance = _endings(finished, running, expected, prior)
    rates = _rates([*finished, *(agent.so_far for agent in running)], expected)
    agents = list(finished)
    evidence = float(len(finished))
    for agent, ending in zip(running, endings, strict=True):
        requests = round(exp(ending.mean + ending.variance / 2))
        agents.append(_extended(agent, max(requests - agent.so_far.requests, 1), rates))
        evidence += 1 - ending.variance / agent_variance
    return Completed(agents, evidence)


def size_of(agents: Sequence[ObservedAgent]) -> TypicalAgent:
    """Return the typical one of these agents."""
    shape = shape_of(Sample.evenly(agents))
    return TypicalAgent(
        requests=exp(fmean(log(agent.requests) for agent in agents)),
        output_tokens=shape.output_tokens,
        growth_tokens=shape.growth_tokens,
        request_s=shape.seconds / shape.requests,
    )


def _endings(
    finished: Sequence[ObservedAgent], running: Sequence[Running], expected: TypicalAgent, prior: Profile
) -> tuple[list[NormalDist], float]:
    """Return the logarithm of each running agent's final requests, and the variance among the stage's agents.

    Requests are log-normal, and a running agent shows only a lower bound. The stage's median and spread and the
    agents' endings are worked out from one another in turn, which is expectation-maximisation.
    """
    known = np.log([agent.requests for agent in finished])
    bounds = [log(agent.so_far.requests + 0.5) for agent in running]
    count = len(finished) + len(running)
    middle = log(expected.requests)
    variance = prior.agent_sd**2
    for _ in range(_ROUNDS):
        endings = [_above(bound, middle, sqrt(variance)) for bound in bounds]
        sizes = np.append(known, [ending.mean for ending in endings])
        prior_weight = variance / _doubt(prior, gap=sizes.mean() - log(expected.requests))
        middle = (sizes.sum() + prior_weight * log(expected.requests)) / (count + prior_weight)
        squares = ((sizes - sizes.mean()) ** 2).sum() + sum(ending.variance for ending in endings)
        variance = (squares + PRIOR_AGENTS * prior.agent_sd**2) / (count - 1 + PRIOR_AGENTS)
    return [_above(bound, middle, sqrt(variance)) for bound in bounds], variance


def _doubt(prior: Profile, gap: float) -> float:
    """Return the prior's variance about a stage whose agents lie this far from it, in the logarithm of requests.

    It has the heavy tails of Student's t: a role that is far out may be the wrong role, and then counts for less.
    """
    variance = prior.run_sd**2 + prior.model_sd**2 + prior.stage_sd**2
    return (_PRIOR_FREEDOM * variance + gap**2) / (_PRIOR_FREEDOM + 1)


def _above(bound: float, middle: float, sd: float) -> NormalDist:
    """Return the mean and variance of a normal quantity that is known to lie above a bound."""
    score = min((bound - middle) / sd, _FURTHEST_SCORE)
    hazard = _NORMAL.pdf(score) / _NORMAL.cdf(-score)
    return NormalDist(max(middle + sd * hazard, bound), sd * sqrt(1 - hazard * (hazard - score)))


def _rates(agents: Sequence[ObservedAgent], expected: TypicalAgent) -> TypicalAgent:
    """Return the agents' size, drawn towards what was expected while they have made few requests."""
    requests = sum(agent.requests for agent in agents)
    share = requests / (requests + PRIOR_REQUESTS)
    seen = size_of(agents)
    return TypicalAgent(
        *(max(real, 1) ** share * usual ** (1 - share) for real, usual in zip(seen, expected, strict=True))
    )


def _extended(agent: Running, more: int, rates: TypicalAgent) -> ObservedAgent:
    """Return the agent after this many more requests, each of which reads the one before it."""
    so_far = agent.so_far
    written_tokens = more * rates.growth_tokens
    read_tokens = more * agent.context_tokens + rates.growth_tokens * more * (more - 1) / 2
    output_tokens = more * rates.output_tokens
    units = UNITS[WRITE_5M] * written_tokens + UNITS[READ] * read_tokens + UNITS[OUTPUT] * output_tokens
    longer = replace(
        so_far,
        requests=so_far.requests + more,
        seconds=so_far.seconds + more * rates.request_s,
        units=so_far.units + float(units),
        output_tokens=so_far.output_tokens + output_tokens,
    )
    if so_far.steady_requests < so_far.requests:  # it has compacted, and the other figures end there
        return longer
    return replace(
        longer,
        steady_requests=longer.requests,
        risen_tokens=so_far.risen_tokens + read_tokens + written_tokens - more * so_far.first_tokens,
        cacheable_tokens=so_far.cacheable_tokens + read_tokens,
        expiring_tokens=so_far.expiring_tokens * (1 + read_tokens / max(so_far.cacheable_tokens, 1)),
    )


class Surprise(NamedTuple):
    """One stage's real agents beside what was expected of them."""

    seen: TypicalAgent
    expected: TypicalAgent
    prior: Profile
    evidence: float
    """In finished agents."""


def with_shared_size(calibration: Calibration, surprises: Sequence[Surprise]) -> Calibration:
    """Return the calibration with every role moved by the part of the surprises that the whole run shares.

    Part of a stage's size is its own, and part is the whole run's: the repository, the effort, the habits of the
    model. Stages that came out larger than expected make the next one likelier to be larger too.
    """
    if not surprises:
        return calibration
    odds = [_odds(surprise) for surprise in surprises]
    settled = sum(odds) / (1 + sum(odds))
    seen = np.maximum([surprise.seen for surprise in surprises], _LEAST)
    expected = np.maximum([surprise.expected for surprise in surprises], _LEAST)
    mean_log_ratios = np.average(np.log(seen / expected), axis=0, weights=odds)
    factors = TypicalAgent(*np.exp(settled * mean_log_ratios).tolist())
    roles = {name: _moved(role, factors, settled) for name, role in calibration.roles.items()}
    return replace(calibration, roles=roles)


def _odds(surprise: Surprise) -> float:
    """Return the doubt about the run's size, over what else could explain this stage's."""
    prior = surprise.prior
    own_variance = prior.stage_sd**2 + prior.agent_sd**2 / max(surprise.evidence, _LEAST)
    return (prior.run_sd**2 + prior.model_sd**2) / own_variance


def _moved(role: Profile, factors: TypicalAgent, settled: float) -> Profile:
    output_tokens = role.output_tokens * factors.output_tokens
    pace = factors.request_s / factors.output_tokens  # longer outputs already take longer
    return replace(
        role,
        requests=role.requests * factors.requests,
        output_tokens=output_tokens,
        tool_result_tokens=role.growth_tokens * factors.growth_tokens - output_tokens,
        pace=role.pace * pace,
        first_response_s=role.first_response_s * factors.output_tokens,
        tool_s=role.tool_s * factors.request_s,
        run_sd=role.run_sd * sqrt(1 - _MOST_SETTLED * settled),
        pace_sd=role.pace_sd * sqrt(1 - _MOST_SETTLED * settled),
    )
