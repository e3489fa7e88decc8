"""From a few real agents of a stage to the Profile that stands for all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import exp, log, sqrt

import numpy as np

from wfsim.model.model_names import model_name
from wfsim.model.prices import OUTPUT, READ, WRITE_5M
from wfsim.model.roles import Calibration, Profile
from wfsim.records.observations import Observation, ObservedAgent
from wfsim.runtime.scaling import UNITS, mean_agent

_DOUBT_IN_AGENTS = 5.0
"""A role's doubt about a stage, as a multiple of the variance among that stage's own agents."""

RUN_DRIFT_SD = 0.08
STAGE_DRIFT_SD = 0.1
"""However many agents a pilot has, the full run meets other items on another day."""
CONTEXT_DRIFT_SD = 0.05
PACE_DRIFT_SD = 0.15
PROXY_SD = 0.08
"""The further doubt about a bill that was inferred from a record."""
PRIOR_AGENTS = 1
"""The role's spread counts for as much as this many agents of the pilot."""
PRIOR_REQUESTS = 20
"""The same for the usual rate of cache misses."""
SLOWEST_PACE = 1.5
"""Agents slower than this are waiting for their tools, which a faster model would not change."""
_LEAST_ELASTICITY = 0.7
_BISECTIONS = 12
_UNITS_OF_A_MISS = float(UNITS[WRITE_5M] - UNITS[READ])


def trust(weights: Iterable[float]) -> float:
    """Return the share of the prior's doubt that observations of these weights settle together.

    Their odds add up, as the precisions of independent measurements do: two of 1/2 make 2/3.
    """
    odds = 0.0
    for weight in weights:
        if weight >= 1:
            return 1.0
        odds += weight / (1 - weight)
    return odds / (1 + odds)


def agent_weight(weight: float, agents: int) -> float:
    """Return what each agent of an observation counts for, where an agent of a pilot counts for 1.

    The agents of one run share whatever sets that run apart from the next, so a hundred agents of a run
    that says little never outweigh three of a pilot.
    """
    return weight / (weight + (1 - weight) * agents * _DOUBT_IN_AGENTS)


@dataclass(frozen=True)
class Sample:
    """Real agents of one stage, and what each counts for."""

    agents: Sequence[ObservedAgent]
    weights: Sequence[float]

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> Sample:
        """Return the agents of these observations, weighted by what they say about size."""
        agents = [agent for seen in observations for agent in seen.agents]
        weights = [
            agent_weight(seen.weights.size, len(seen.agents)) for seen in observations for _ in seen.agents
        ]
        return cls(agents, weights)

    @classmethod
    def evenly(cls, agents: Sequence[ObservedAgent]) -> Sample:
        """Return a sample in which every agent counts the same."""
        return cls(agents, [1.0] * len(agents))

    @property
    def count(self) -> float:
        """How many equally weighted agents would give as steady a mean."""
        return sum(self.weights) ** 2 / sum(weight**2 for weight in self.weights)

    def mean(self, figure: Callable[[ObservedAgent], float]) -> float:
        """Return the weighted mean of a figure of the agents."""
        return float(np.average([figure(agent) for agent in self.agents], weights=self.weights))

    def where(self, holds: Callable[[ObservedAgent], bool]) -> Sample:
        """Return the part of the sample for which a condition holds."""
        kept = [place for place, agent in enumerate(self.agents) if holds(agent)]
        return Sample([self.agents[place] for place in kept], [self.weights[place] for place in kept])

    def by_model_and_effort(self) -> dict[tuple[str, str | None], Sample]:
        """Return the parts of the sample whose agents ran on one model at one effort."""
        kinds = dict.fromkeys((agent.model, agent.effort) for agent in self.agents)
        return {kind: self._ran_on(*kind) for kind in kinds}

    def _ran_on(self, model: str, effort: str | None) -> Sample:
        return self.where(lambda agent: (agent.model, agent.effort) == (model, effort))


@dataclass(frozen=True)
class Shape:
    """The mean agent of a sample, as if its requests were all alike."""

    requests: float
    first_tokens: float
    prefix_tokens: float | None
    """What its siblings shared; None where no transcript could show that."""
    output_tokens: float
    """Of one request."""
    growth_tokens: float
    """The steady growth with each request that gives the real sum of contexts."""
    growths: float
    """How many times that growth is in the sum of its contexts."""
    result_tokens: float | None
    seconds: float
    long_wait_rate: float
    """The share of requests which, if they missed the cache, would lose what its long waits do."""

    def with_requests(self, requests: int) -> Shape:
        """Return the agent that has the same output and sum of contexts in exactly this many requests."""
        context_tokens = self.requests * self.first_tokens + self.growths * self.growth_tokens
        growths = _growths(requests)
        return replace(
            self,
            requests=requests,
            output_tokens=self.output_tokens * self.requests / requests,
            growth_tokens=max(context_tokens - requests * self.first_tokens, 0) / max(growths, 1),
            growths=growths,
        )


def shape_of(sample: Sample) -> Shape:
    """Return the mean agent of a sample."""
    requests = sample.mean(lambda agent: agent.requests)
    output_tokens = max(sample.mean(lambda agent: agent.output_tokens) / requests, 1)

    steady_growths = sample.mean(lambda agent: _growths(agent.steady_requests))
    growth_tokens = output_tokens
    if steady_growths:
        growth_tokens = max(sample.mean(lambda agent: agent.risen_tokens) / steady_growths, 0)

    answered = sample.where(lambda agent: agent.result_tokens is not None)
    timed = sample.where(lambda agent: agent.seconds > 0)
    prefix_tokens = shared_prefix([sample.agents])
    return Shape(
        requests=requests,
        first_tokens=sample.mean(lambda agent: agent.first_tokens),
        prefix_tokens=prefix_tokens,
        output_tokens=output_tokens,
        growth_tokens=growth_tokens,
        growths=sample.mean(lambda agent: _growths(agent.requests)),
        result_tokens=answered.mean(lambda agent: agent.result_tokens or 0) if answered.agents else None,
        seconds=timed.mean(lambda agent: agent.seconds) if timed.agents else 0.0,
        long_wait_rate=_long_wait_rate(sample, prefix_tokens or 0),
    )


def _long_wait_rate(sample: Sample, prefix_tokens: float) -> float:
    """Return the share of their own contexts that the agents lose to long waits, with a five-minute cache."""
    timed = sample.where(lambda agent: not agent.by_proxy)
    if not timed.agents or _outlasts_cache(sample):  # the engine knows that from the time of a request
        return 0.0
    own_tokens = timed.mean(lambda agent: _own_cacheable_tokens(agent, prefix_tokens))
    return min(timed.mean(lambda agent: agent.expiring_tokens) / max(own_tokens, 1), 1)


def _outlasts_cache(sample: Sample) -> bool:
    """Return whether most of the agents are so slow that every request misses the cache."""
    return sample.mean(lambda agent: agent.outlasts_cache) > 0.5


def _own_cacheable_tokens(agent: ObservedAgent, prefix_tokens: float) -> float:
    """Return what an agent's later requests could have read from the cache, beside the shared prefix."""
    return max(agent.cacheable_tokens - (agent.steady_requests - 1) * prefix_tokens, 0)


def _growths(requests: int) -> float:
    """Return how many steps of growth lie in the sum of these requests' contexts: the nth has n - 1."""
    return requests * (requests - 1) / 2


def shared_prefix(stages: Iterable[Sequence[ObservedAgent]]) -> float | None:
    """Return what an agent's first request found in the cache on average, or None if no transcript shows that.

    One agent of each stage has to write the prefix, so it says nothing. If the others wrote it too, they share none.
    """
    reads = []
    for agents in stages:
        own = [agent.first_read_tokens for agent in agents if not agent.by_proxy]
        if 0 in own:
            own.remove(0)
        reads += own
    return sum(reads) / len(reads) if reads else None


def cache_miss_rate(agents: Iterable[ObservedAgent], prefix_tokens: float, usual: float) -> float:
    """Return the share of an agent's own context that it paid for again by chance, drawn towards the usual share."""
    missed_tokens = 0.0
    cacheable_tokens = 0.0
    requests = 0
    for agent in agents:
        if agent.by_proxy or agent.outlasts_cache:
            continue
        requests += agent.steady_requests - 1
        cacheable_tokens += _own_cacheable_tokens(agent, prefix_tokens)
        missed_tokens += max(agent.missed_tokens - agent.cold_requests * prefix_tokens, 0)

    seen = min(missed_tokens / max(cacheable_tokens, 1), 1)
    return (seen * requests + usual * PRIOR_REQUESTS) / (requests + PRIOR_REQUESTS)


def measure(sample: Sample, role: Profile, calibration: Calibration, least_cached_tokens: float) -> Profile:
    """Return a Profile whose mean agent costs and takes what the sample's did."""
    shape = shape_of(sample)
    prefix_tokens = shape.prefix_tokens
    if prefix_tokens is None and not all(agent.by_proxy for agent in sample.agents):
        prefix_tokens = 0.0  # no sharing was seen, so none is assumed
    profile = replace(
        role.with_first_context(shape.first_tokens, prefix_tokens, CONTEXT_DRIFT_SD),
        requests=shape.requests,
        output_tokens=shape.output_tokens,
        tool_result_tokens=shape.growth_tokens - shape.output_tokens,
        result_tokens=role.result_tokens if shape.result_tokens is None else shape.result_tokens,
        crowd_floor=1.0,  # a pilot's agents are as crowded as the run's
        long_wait_rate=shape.long_wait_rate,
    )
    profile = _with_doubt(profile, sample, calibration)

    # The closed form knows neither compaction nor uncached prompts. There the shape alone must do.
    has_compacted = any(agent.steady_requests < agent.requests for agent in sample.agents)
    if profile.first_tokens >= least_cached_tokens and not has_compacted:
        profile = _with_cost(profile, sample, calibration)
    if shape.seconds:
        profile = _with_time(profile, sample, shape.seconds, calibration)
    return profile


def _warm_units(agent: ObservedAgent, prefix_tokens: float) -> float:
    """Return an agent's bill as if it had found just the prefix cached.

    The engine decides who pays for writing the prefix, and a pilot is mostly leaders.
    """
    unread_tokens = 0.0
    if not agent.by_proxy:
        unread_tokens = min(prefix_tokens, agent.first_tokens) - agent.first_read_tokens
    return max(agent.units - unread_tokens * _UNITS_OF_A_MISS, 1)


def _with_doubt(profile: Profile, sample: Sample, calibration: Calibration) -> Profile:
    """Return the profile with the spread of the sample's agents, and the doubt that so few leave."""

    def log_units(agent: ObservedAgent) -> float:
        return log(_warm_units(agent, profile.prefix_tokens))

    middle = sample.mean(log_units)
    cost_variance = sample.mean(lambda agent: (log_units(agent) - middle) ** 2)

    # Where the first context is most of the bill, it takes many more requests to cost a little more.
    larger = replace(profile, requests=profile.requests * 1.5)
    cost_ratio = mean_agent(larger, calibration).units / mean_agent(profile, calibration).units
    elasticity = max(log(cost_ratio) / log(1.5), _LEAST_ELASTICITY)

    squares = sample.count * cost_variance / elasticity**2 + PRIOR_AGENTS * profile.agent_sd**2
    agent_variance = squares / (sample.count - 1 + PRIOR_AGENTS)
    proxy_share = sample.mean(lambda agent: agent.by_proxy)
    return replace(
        profile,
        requests=max(profile.requests * exp(-agent_variance / 2), 1),  # from the mean to the median
        agent_sd=sqrt(agent_variance),
        run_sd=sqrt(RUN_DRIFT_SD**2 + proxy_share * PROXY_SD**2),
        stage_sd=sqrt(STAGE_DRIFT_SD**2 + agent_variance / sample.count),
        pace_sd=PACE_DRIFT_SD,
    )


def _with_cost(profile: Profile, sample: Sample, calibration: Calibration) -> Profile:
    """Return the profile with the requests at which its mean agent costs what the sample's did."""
    units = sample.mean(lambda agent: _warm_units(agent, profile.prefix_tokens))
    if _outlasts_cache(sample):
        units += sample.mean(lambda agent: agent.expiring_tokens) * _UNITS_OF_A_MISS
        calibration = replace(calibration, cache_miss_rate=1.0)

    fewest = max(profile.requests / 3, 1)
    most = profile.requests * 3
    for _ in range(_BISECTIONS):
        profile = replace(profile, requests=sqrt(fewest * most))
        if mean_agent(profile, calibration).units < units:
            fewest = profile.requests
        else:
            most = profile.requests

    # Requests come whole, which leaves a gap where they are few. Output closes it, and keeps the growth as it is.
    mean = mean_agent(profile, calibration)
    missing_tokens = (units - mean.units) / float(UNITS[OUTPUT]) / mean.requests
    output_tokens = max(profile.output_tokens + missing_tokens, 1)
    return replace(
        profile, output_tokens=output_tokens, tool_result_tokens=profile.growth_tokens - output_tokens
    )


def _with_time(profile: Profile, sample: Sample, seconds: float, calibration: Calibration) -> Profile:
    """Return the profile with the pace and tool time at which its mean agent takes this long."""

    def token_s(agent: ObservedAgent) -> float:
        return 1 / calibration.speed(model_name(agent.model).family, agent.is_fast)

    request_s = seconds / mean_agent(profile, calibration).requests
    model_s = profile.first_response_s + profile.output_tokens * sample.mean(token_s)
    usual_request_s = model_s + profile.tool_s / profile.pace
    pace = min(request_s / usual_request_s, SLOWEST_PACE)
    return replace(profile, pace=pace, tool_s=request_s - pace * model_s)
