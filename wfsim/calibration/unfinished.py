"""Observations of a stage that is still at work.

Its quick agents finish first, so the finished ones alone would make it look small. Each running agent is
therefore counted too, at the size that it is expected to end with, given that it has come this far.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import exp, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from wfsim.calibration.observations import ObservedAgent
from wfsim.calibration.sizing import Sample, shape_of
from wfsim.model.prices import OUTPUT, READ, WRITE_5M
from wfsim.model.roles import Profile
from wfsim.runtime.scaling import UNITS

PRIOR_REQUESTS = 3
"""What was expected of a request counts for as much as this many real ones."""
PRIOR_AGENTS = 8
"""The same for the spread among a stage's agents."""
_PRIOR_FREEDOM = 3
_ROUNDS = 12
_NORMAL = NormalDist()
_FURTHEST_SCORE = 6.0


class Size(NamedTuple):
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

    def weight(self, expected: Size, prior: Profile) -> float:
        """Return the share of the doubt about the stage's size that they settle, which is never quite 0."""
        gap = log(size_of(self.agents).requests / expected.requests)
        odds = self.evidence * _doubt(prior, gap) / prior.agent_sd**2
        return max(odds / (1 + odds), 1e-6)


class _Ending(NamedTuple):
    """What is known of the logarithm of an agent's final requests."""

    mean: float
    variance: float


def completed(
    finished: Sequence[ObservedAgent], running: Sequence[Running], expected: Size, prior: Profile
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


def size_of(agents: Sequence[ObservedAgent]) -> Size:
    """Return the typical one of these agents."""
    shape = shape_of(Sample.evenly(agents))
    return Size(
        requests=exp(fmean(log(agent.requests) for agent in agents)),
        output_tokens=shape.output_tokens,
        growth_tokens=shape.growth_tokens,
        request_s=shape.seconds / shape.requests,
    )


def _endings(
    finished: Sequence[ObservedAgent], running: Sequence[Running], expected: Size, prior: Profile
) -> tuple[list[_Ending], float]:
    """Return how each running agent is likely to end, and the variance among the stage's agents.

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


def _above(bound: float, middle: float, sd: float) -> _Ending:
    """Return the mean and variance of a normal quantity that is known to lie above a bound."""
    score = min((bound - middle) / sd, _FURTHEST_SCORE)
    hazard = _NORMAL.pdf(score) / _NORMAL.cdf(-score)
    return _Ending(max(middle + sd * hazard, bound), sd**2 * (1 - hazard * (hazard - score)))


def _rates(agents: Sequence[ObservedAgent], expected: Size) -> Size:
    """Return the agents' size, drawn towards what was expected while they have made few requests."""
    requests = sum(agent.requests for agent in agents)
    share = requests / (requests + PRIOR_REQUESTS)
    seen = size_of(agents)
    return Size(
        *(max(real, 1) ** share * usual ** (1 - share) for real, usual in zip(seen, expected, strict=True))
    )


def _extended(agent: Running, more: int, rates: Size) -> ObservedAgent:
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
