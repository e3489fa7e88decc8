"""Narrows a workflow's forecast with observations of real agents: their size, and the lists that they returned.

The fitted roles are a prior. A pilot, the user's earlier runs and the finished agents of a live run all
narrow it here, and differ only in their weights.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple, TypeVar

import numpy as np

from wfsim.learning.sizing import Sample, agent_weight, cache_miss_rate, measure, shared_prefix, trust
from wfsim.model import units
from wfsim.model.draws import Draws
from wfsim.model.fields import fold, spelled
from wfsim.model.inputs import Input, Source
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.profiles import Measurement
from wfsim.model.quantity import Z90, Quantity, Unit
from wfsim.model.roles import Calibration, Profile, blend
from wfsim.model.stage import Stage
from wfsim.model.workflow import Assumption, Workflow
from wfsim.records.observations import FIRST_CONTEXT, Observation, ObservedAgent

_TRIALS = 4

W = TypeVar("W", bound=Workflow)

UNREACHED_CONTEXT_SD = 0.2
"""A stage that was not observed has the same tools and CLAUDE.md, and a task of its own."""
_Measured = Mapping[str, tuple[Measurement, ...]]
"""By stage."""

LIST_DRIFT_SD = 0.2
"""However many lists were seen, the next run meets other items."""
POISSON_AGENTS = 3
"""Until more agents than this show otherwise, lists are taken to vary as Poisson counts do."""
_LEAST_ENTRIES = 0.4
"""A few empty lists do not prove that all will be."""


def with_observations(workflow: W, observations: Sequence[Observation]) -> W:
    """Return the workflow with its sizes, first context and list lengths narrowed by what was observed.

    An observation speaks for the stage of its name. One that names no stage of the workflow still shows
    the first context. Each figure has the strongest source among the observations that it rests on.
    """
    if not observations:
        return workflow
    by_stage = {
        stage.name: [seen for seen in observations if seen.stage == stage.name] for stage in workflow.stages
    }
    calibration = _with_cache_misses(workflow.calibration, observations)
    measured = _measurements(workflow, by_stage, calibration)
    calls = typical_calls(replace(workflow, measured=measured))
    calls_seen = {name: _as_observed(call, by_stage[name]) for name, call in calls.items()}
    measured = _as_planned(measured, calls_seen)
    assumptions = list(_about_sizes(workflow.stages, observations, measured, calls_seen))

    if context := _first_context(observations, measured):
        calibration = with_first_context(calibration, context.tokens, context.prefix_tokens, context.trust)
        assumptions.append(Assumption(FIRST_CONTEXT, f"{context.tokens:,.0f} tokens", context.source.value))

    narrowed = replace(workflow, calibration=calibration, measured=measured).with_assumptions(*assumptions)
    return _with_lists(narrowed, observations, calls_seen)


def _strongest_source(observations: Sequence[Observation]) -> Source:
    return max((seen.source for seen in observations), key=list(Source).index)


def _with_cache_misses(usual: Calibration, observations: Sequence[Observation]) -> Calibration:
    """Return the calibration with the rate at which the observed agents missed their own cache."""
    telling = [seen for seen in observations if seen.weights.size and seen.agents]
    settled = trust(seen.weights.size for seen in telling)
    prefix_tokens = shared_prefix(seen.agents for seen in telling) or 0
    seen_rate = cache_miss_rate(_agents_of(telling), prefix_tokens, usual.cache_miss_rate)
    return replace(usual, cache_miss_rate=settled * seen_rate + (1 - settled) * usual.cache_miss_rate)


def _agents_of(observations: Sequence[Observation]) -> list[ObservedAgent]:
    """Return each agent once, although one that matches two stages is in an observation of each."""
    by_identity = {id(agent): agent for seen in observations for agent in seen.agents}
    return list(by_identity.values())


def _measurements(
    workflow: Workflow, by_stage: Mapping[str, Sequence[Observation]], calibration: Calibration
) -> _Measured:
    """Return, for each stage that was observed, a measurement of each model and effort that its agents had."""
    measured = {}
    for place, stage in enumerate(workflow.stages):
        observations = [seen for seen in by_stage[stage.name] if seen.agents and seen.weights.size]
        if not observations:
            continue
        sample = Sample.of(observations)
        settled = trust(seen.weights.size for seen in observations)
        role = calibration.roles[stage.options.role]
        drift = min(seen.weights.drift for seen in observations)
        measurements = []
        for (model, effort), part in sample.by_model_and_effort().items():
            if effort is None and model == workflow.models[place].id:
                effort = workflow.efforts[place]  # its files name none, so it is taken to have run as planned
            profile = measure(part, role, calibration, workflow.tariffs[place].least_cached_tokens)
            profile = _with_drift(profile, role, drift)
            share = settled * sum(part.weights) / sum(sample.weights)
            measurements.append(Measurement(profile, model, effort, share))
        measured[stage.name] = tuple(measurements)
    return measured


def _with_drift(profile: Profile, role: Profile, drift: float) -> Profile:
    """Return a measured profile with this share of its role's doubt added to its own."""
    if not drift:
        return profile
    return replace(
        profile,
        run_sd=sqrt(profile.run_sd**2 + drift * role.run_sd**2),
        stage_sd=sqrt(profile.stage_sd**2 + drift * role.stage_sd**2),
        pace_sd=sqrt(profile.pace_sd**2 + drift * role.pace_sd**2),
    )


class TypicalCall(NamedTuple):
    """A stage's typical call, as the workflow has it."""

    items: float = 1.0
    full_batch: float = 1.0
    """The items of its largest call. The last of a stage's batches takes only what is left."""
    read_tokens: float = 0.0
    is_one_of_many: bool = False


def typical_calls(workflow: Workflow) -> dict[str, TypicalCall]:
    """Return each stage's typical call, from the Plans of a few trials in which nothing fails."""
    typical = {stage.name: TypicalCall() for stage in workflow.stages}
    draws = Draws(0, np.arange(_TRIALS), workflow.factors)
    failures = replace(workflow.failures(), at_given_rates=False, at_default_rate=False)
    try:
        calls = workflow.plan(draws, failures, limits=False).calls
    except PlanTooLargeError:  # the forecast itself will say so
        return typical

    for place, stage in enumerate(workflow.stages):
        own = calls.stage == place
        if own.any():
            items_by_trial = np.bincount(calls.row[own], calls.items[own])
            typical[stage.name] = TypicalCall(
                items=float(calls.items[own].mean()),
                full_batch=float(calls.items[own].max()),
                read_tokens=float(np.median(calls.read_tokens[own])),
                is_one_of_many=bool(items_by_trial.max() > 1),
            )
    return typical


def _as_observed(call: TypicalCall, observations: Sequence[Observation]) -> TypicalCall:
    """Return a stage's typical call with the items that its observed agents had, where those were fewer."""
    telling = [seen for seen in observations if seen.agents and seen.weights.size]
    if all(seen.most_items >= call.items for seen in telling):
        return call
    items = [min(seen.most_items, call.items) for seen in telling]
    weights = [sum(Sample.of([seen]).weights) for seen in telling]
    return call._replace(items=float(np.average(items, weights=weights)))


def _as_planned(measured: _Measured, calls: Mapping[str, TypicalCall]) -> _Measured:
    """Return the measurements as those of the workflow's own calls, with their items and what they read."""
    without_reading = [
        own.profile.first_tokens
        for name, measurements in measured.items()
        for own in measurements
        if not calls[name].read_tokens
    ]

    def as_planned(measurement: Measurement, call: TypicalCall) -> Measurement:
        profile = measurement.profile
        # The engine will put other agents' results back into the prompt. The pilot may have read far less than
        # the full run will, but an agent that reads nothing sets a floor.
        floor_tokens = min(profile.first_tokens, min(without_reading, default=profile.first_tokens / 2))
        own_tokens = max(profile.first_tokens - call.read_tokens, floor_tokens)
        profile = profile.with_first_context(own_tokens, profile.prefix_tokens, profile.context_sd)
        profile = replace(profile, items=call.items, result_tokens=profile.result_tokens / call.items)
        return replace(measurement, profile=profile)

    return {
        name: tuple(as_planned(own, calls[name]) for own in measurements)
        for name, measurements in measured.items()
    }


class _FirstContext(NamedTuple):
    tokens: float
    prefix_tokens: float | None
    trust: float
    source: Source


def _first_context(observations: Sequence[Observation], measured: _Measured) -> _FirstContext | None:
    """Return the typical first context of the agents with transcripts, or None if there are none."""
    firsts = []
    telling = []
    for seen in observations:
        logged = [agent for agent in seen.agents if not agent.by_proxy]
        if not logged or not seen.weights.context:
            continue
        telling.append(seen)
        if seen.stage in measured:  # its profile is net of the results that it read
            firsts += [median(own.profile.first_tokens for own in measured[seen.stage])] * len(logged)
        else:
            firsts += [agent.first_tokens for agent in logged]
    if not firsts:
        return None
    weight_by_run = {seen.run: seen.weights.context for seen in telling}
    prefix_tokens = shared_prefix(seen.agents for seen in telling)
    return _FirstContext(
        median(firsts), prefix_tokens, trust(weight_by_run.values()), _strongest_source(telling)
    )


def with_first_context(
    calibration: Calibration, tokens: float, prefix_tokens: float | None, weight: float
) -> Calibration:
    """Return the calibration with every role's first context drawn this far towards one that is known."""
    roles = {}
    for name, role in calibration.roles.items():
        seen = role.with_first_context(tokens, prefix_tokens, UNREACHED_CONTEXT_SD)
        roles[name] = blend([seen, role], [weight, 1 - weight])
    return replace(calibration, roles=roles)


def _about_sizes(
    stages: Sequence[Stage],
    observations: Sequence[Observation],
    measured: _Measured,
    calls: Mapping[str, TypicalCall],
) -> Iterator[Assumption]:
    """Yield where each stage's size comes from. That history has not measured a stage is no news."""
    strongest = _strongest_source(observations)
    for stage in stages:
        telling = [
            seen for seen in observations if seen.stage == stage.name and seen.weights.size and seen.agents
        ]
        if not telling and strongest is Source.HISTORY:
            continue
        agents = Sample.of(telling).agents
        if telling and all(seen.is_of_other_workflow for seen in telling):
            share = sum(own.share for own in measured[stage.name])
            words = f"{units.percent(share)} from {units.counted(len(agents), 'agent')} of other workflows"
        else:
            words = _what_sizes(stage, agents, calls[stage.name])
        source = _strongest_source(telling) if telling else strongest
        yield Assumption(stage.name, words, source.value)


def _what_sizes(stage: Stage, agents: Sequence[ObservedAgent], call: TypicalCall) -> str:
    """Return the report's words for where a stage's size comes from."""
    usage = stage.options.usage
    if usage.is_exact:
        return "not measured: sized by your usage"
    if not agents and stage.options.expect.sets_size:
        return "not measured: sized as expected"
    if not agents:
        return f"not measured: sized by the {stage.options.role} role"
    parts = [f"measured on {units.counted(len(agents), 'agent')}"]
    if round(call.full_batch) > 1:
        parts.append(f"taken to have had {units.counted(round(call.items), 'item')} each")
    by_proxy = sum(agent.by_proxy for agent in agents)
    if by_proxy:
        parts.append(f"{by_proxy:,} with no transcript")
    overruling = [key for key in usage.given() if key != "item_tokens"]  # That is only a floor.
    if overruling:
        parts.append(f"except for your {', '.join(overruling)}")
    return ", ".join(parts)


def _with_lists(workflow: W, observations: Sequence[Observation], calls: Mapping[str, TypicalCall]) -> W:
    """Return the workflow with a range for each list that was seen, unless a stronger source has spoken."""
    for found in workflow.yields:
        call = calls[found.stage or ""]
        seen = seen_lists(workflow, found, observations)
        if seen is None or is_size_of_job(workflow, found, call.is_one_of_many):
            continue
        items = call.items if found.is_per_item else 1
        is_confirmed = found.quantity.is_exact and set(seen.lengths) == {found.quantity.low * items}
        if not is_confirmed:
            basis = f"{sum(seen.lengths):,.0f} from {units.counted(len(seen.lengths), 'agent')}"
            workflow = workflow.given(
                found.key, likely_range(seen, items, found.quantity), seen.source, basis
            )
    return workflow


class SeenLists(NamedTuple):
    """One list of a stage, as real agents returned it."""

    lengths: list[float]
    weights: list[float]
    """What each length counts for."""
    trust: float
    """The share of the doubt in the workflow's own figure that they settle."""
    source: Source


def seen_lists(workflow: Workflow, found: Input, observations: Sequence[Observation]) -> SeenLists | None:
    """Return the length of a list for each observed agent that answered, or None if none did."""
    # In a loop the figure is the first round's, and later rounds find less.
    in_rounds = workflow.work_unit == "rounds" or "decay" in workflow.inputs
    by_run: dict[str, dict[str, Observation]] = defaultdict(dict)
    for observation in observations:
        by_run[observation.run][observation.stage] = observation

    lengths: list[float] = []
    weights: list[float] = []
    telling = []
    for stages in by_run.values():
        if found.stage not in stages or not stages[found.stage].weights.lists:
            continue
        own = _lengths_in_run(found, stages, in_rounds)
        if own:
            weight = stages[found.stage].weights.lists
            lengths += own
            weights += [agent_weight(weight, len(own))] * len(own)
            telling.append(stages[found.stage])
    if not telling:
        return None
    return SeenLists(
        lengths, weights, trust(seen.weights.lists for seen in telling), _strongest_source(telling)
    )


def is_size_of_job(workflow: Workflow, found: Input, is_one_of_many: bool) -> bool:
    """Return whether a list is the job itself, which a pilot keeps small on purpose.

    That is a list that a lone agent returns, or that explorers gather for the outermost step.
    """
    if not is_one_of_many:
        return True
    role = next(stage.options.role for stage in workflow.stages if stage.name == found.stage)
    return role == "explore" and fold(found.name) == fold(workflow.work_unit)


def likely_range(seen: SeenLists, items: float, guess: Quantity) -> Quantity:
    """Return the 80% range of the mean entries for an item."""
    weights = np.array(seen.weights) / max(seen.weights)
    agents = float(weights.sum())
    entries = float(weights @ seen.lengths)
    middle = max(entries, _LEAST_ENTRIES) / agents / items
    variance = _dispersion(seen.lengths) / (entries + 1) + LIST_DRIFT_SD**2

    if seen.trust < 1 and guess.median > 0:
        guess_sd = log(guess.high / guess.median) / Z90
        middle = middle**seen.trust * guess.median ** (1 - seen.trust)
        variance = seen.trust * variance + (1 - seen.trust) * guess_sd**2

    reach = exp(Z90 * sqrt(variance))
    return Quantity(_rounded(middle / reach, guess.unit), _rounded(middle * reach, guess.unit), guess.unit)


def _lengths_in_run(found: Input, stages: Mapping[str, Observation], in_rounds: bool) -> list[float]:
    """Return the lengths as the results give them, or else as the number of agents that followed implies."""
    answers = [
        answer for answer in stages[found.stage or ""].answers if answer.in_first_wave or not in_rounds
    ]
    keys = [spelled(found.name, answer.lists) for answer in answers]
    if any(keys):
        return [answer.lists[key] if key else 0 for answer, key in zip(answers, keys, strict=True)]

    followers = stages.get(found.follower or "")
    if in_rounds or not answers or not found.agents_per_item:
        return []
    if followers is None or not followers.calls or not followers.is_count_final:
        return []
    return [followers.calls / found.agents_per_item / len(answers)] * len(answers)


def _dispersion(lengths: Sequence[float]) -> float:
    """Return the variance of the lengths over their mean, drawn towards the 1 of a Poisson count."""
    freedom = len(lengths) - 1
    if not freedom or not any(lengths):
        return 1.0
    seen = float(np.var(lengths, ddof=1) / np.mean(lengths))
    return (seen * freedom + POISSON_AGENTS) / (freedom + POISSON_AGENTS)


def _rounded(value: float, unit: Unit) -> float:
    """Return a length to two significant digits, so that the forecast uses the figure that the report shows."""
    if unit is Unit.COUNT:
        value = round(value)
    return float(f"{value:.2g}")
