"""Narrows a workflow's forecast with observations of real agents: their size, and the lists that they returned.

The fitted roles are a prior. A pilot, the user's earlier runs and the finished agents of a live run all
narrow it here, and differ only in their weights.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple

import numpy as np

from wfsim.learning.sizing import Sample, agent_weight, cache_miss_rate, measure, shared_prefix, trust
from wfsim.model import units
from wfsim.model.fields import fold, spelled
from wfsim.model.inputs import Assumption, Input, Source
from wfsim.model.plan import Calls, PlanTooLargeError
from wfsim.model.profiles import Measurement
from wfsim.model.quantity import Z90, Quantity, Unit
from wfsim.model.roles import Calibration, blend
from wfsim.model.stage import Stage
from wfsim.model.workflow import W, Workflow
from wfsim.records.observations import FIRST_CONTEXT, Observation

UNREACHED_CONTEXT_SD = 0.2
"""A stage that was not observed has the same tools and CLAUDE.md, and a task of its own."""
LIST_DRIFT_SD = 0.2
"""However many lists were seen, the next run meets other items."""
POISSON_AGENTS = 3
"""Until more agents than this show otherwise, lists are taken to vary as Poisson counts do."""
_LEAST_ENTRIES = 0.4
"""A few empty lists do not prove that all will be."""

_Measured = Mapping[str, tuple[Measurement, ...]]
"""By stage."""


def with_observations(workflow: W, observations: Sequence[Observation]) -> W:
    """Return the workflow with its sizes, first context and list lengths narrowed by what was observed.

    An observation speaks for the stage of its name. One that names no stage of the workflow still shows
    the first context. Each figure has the strongest source among the observations that it rests on.
    """
    if not observations:
        return workflow
    sizing = [seen for seen in observations if seen.agents and seen.weights.size]
    by_stage = {
        stage.name: [seen for seen in sizing if seen.stage == stage.name] for stage in workflow.stages
    }
    calibration = _with_cache_misses(workflow.calibration, sizing)
    measured = {
        stage.name: _measurements(workflow, place, by_stage[stage.name], calibration)
        for place, stage in enumerate(workflow.stages)
        if by_stage[stage.name]
    }
    calls = typical_calls(replace(workflow, measured=measured))
    calls = {name: _as_observed(call, by_stage[name]) for name, call in calls.items()}
    workflow = replace(workflow, calibration=calibration, measured=_as_planned(measured, calls))

    strongest = _strongest_source(observations)
    for stage in workflow.stages:
        own = by_stage[stage.name]
        if own or strongest is not Source.HISTORY:  # That history has not measured a stage is no news.
            source = _strongest_source(own or observations)
            words = _what_sizes(workflow, stage, own, calls[stage.name])
            workflow = workflow.with_assumptions(Assumption(stage.name, words, source.value))
    return _with_lists(_with_seen_context(workflow, observations), observations, calls)


def _strongest_source(observations: Sequence[Observation]) -> Source:
    return max((seen.source for seen in observations), key=list(Source).index)


def _with_cache_misses(usual: Calibration, observations: Sequence[Observation]) -> Calibration:
    """Return the calibration with the rate at which the observed agents missed their own cache."""
    settled = trust(seen.weights.size for seen in observations)
    prefix_tokens = shared_prefix(seen.agents for seen in observations) or 0
    # An agent that matches two stages is in an observation of each, and counts once.
    agents = {id(agent): agent for seen in observations for agent in seen.agents}.values()
    seen_rate = cache_miss_rate(agents, prefix_tokens, usual.cache_miss_rate)
    return replace(usual, cache_miss_rate=settled * seen_rate + (1 - settled) * usual.cache_miss_rate)


def _measurements(
    workflow: Workflow, place: int, observations: Sequence[Observation], calibration: Calibration
) -> tuple[Measurement, ...]:
    """Return a measurement of each model and effort that a stage's agents had."""
    sample = Sample.of(observations)
    settled = trust(seen.weights.size for seen in observations)
    role = calibration.roles[workflow.stages[place].options.role]
    drift = min(seen.weights.drift for seen in observations)
    measurements = []
    for (model, effort), part in sample.by_model_and_effort().items():
        if effort is None and model == workflow.models[place].id:
            effort = workflow.efforts[place]  # its files name none, so it is taken to have run as planned
        profile = measure(part, role, calibration, workflow.tariffs[place].least_cached_tokens)
        if drift:  # this share of its role's doubt is added to its own
            profile = replace(
                profile,
                run_sd=sqrt(profile.run_sd**2 + drift * role.run_sd**2),
                stage_sd=sqrt(profile.stage_sd**2 + drift * role.stage_sd**2),
                pace_sd=sqrt(profile.pace_sd**2 + drift * role.pace_sd**2),
            )
        share = settled * sum(part.weights) / sum(sample.weights)
        measurements.append(Measurement(profile, model, effort, share))
    return tuple(measurements)


class TypicalCall(NamedTuple):
    """A stage's typical call, as the workflow has it."""

    items: float = 1.0
    full_batch: float = 1.0
    """The items of its largest call. The last of a stage's batches takes only what is left."""
    read_tokens: float = 0.0
    is_one_of_many: bool = False


def planned_calls(workflow: Workflow, trials: int) -> Calls:
    """Return the calls of the first few trials, with no failure and no limit. The very first is the median one."""
    return workflow.clean_plan(workflow.draws(trials=np.arange(trials)), limits=False).calls


def typical_calls(workflow: Workflow) -> dict[str, TypicalCall]:
    """Return each stage's typical call, from the Plans of a few trials in which nothing fails."""
    typical = {stage.name: TypicalCall() for stage in workflow.stages}
    try:
        calls = planned_calls(workflow, trials=4)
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
    if all(seen.most_items >= call.items for seen in observations):
        return call
    items = [min(seen.most_items, call.items) for seen in observations]
    weights = [sum(Sample.of([seen]).weights) for seen in observations]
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


def _with_seen_context(workflow: W, observations: Sequence[Observation]) -> W:
    """Return the workflow with the typical first context of the agents with transcripts, if there are any."""
    firsts = []
    telling = []
    for seen in observations:
        logged = [agent for agent in seen.agents if not agent.by_proxy]
        if not logged or not seen.weights.context:
            continue
        telling.append(seen)
        if measurements := workflow.measured.get(seen.stage):
            # Its profile is net of the results that it read.
            firsts += [median(own.profile.first_tokens for own in measurements)] * len(logged)
        else:
            firsts += [agent.first_tokens for agent in logged]
    if not firsts:
        return workflow
    weight = trust({seen.run: seen.weights.context for seen in telling}.values())
    prefix_tokens = shared_prefix(seen.agents for seen in telling)
    return with_first_context(
        workflow, median(firsts), prefix_tokens, weight, _strongest_source(telling).value
    )


def with_first_context(
    workflow: W, tokens: float, prefix_tokens: float | None, weight: float, source: str
) -> W:
    """Return the workflow with every role's first context drawn this far towards one that is known."""
    roles = {}
    for name, role in workflow.calibration.roles.items():
        seen = role.with_first_context(tokens, prefix_tokens, UNREACHED_CONTEXT_SD)
        roles[name] = blend([seen, role], [weight, 1 - weight])
    workflow = replace(workflow, calibration=replace(workflow.calibration, roles=roles))
    return workflow.with_assumptions(Assumption(FIRST_CONTEXT, f"{tokens:,.0f} tokens", source))


def _what_sizes(
    workflow: Workflow, stage: Stage, observations: Sequence[Observation], call: TypicalCall
) -> str:
    """Return the report's words for where a stage's size comes from."""
    agents = Sample.of(observations).agents
    if agents and all(seen.is_of_other_workflow for seen in observations):
        share = sum(own.share for own in workflow.measured[stage.name])
        return f"{units.percent(share)} from {units.counted(len(agents), 'agent')} of other workflows"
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
        shown = _shown_lengths(workflow, found, observations)
        if not shown or _is_size_of_job(workflow, found, call.is_one_of_many):
            continue
        lengths = [length for _, own in shown for length in own]
        items = call.items if found.is_per_item else 1
        if found.quantity.is_exact and set(lengths) == {found.quantity.low * items}:
            continue  # they confirm it
        weights = [agent_weight(seen.weights.lists, len(own)) for seen, own in shown for _ in own]
        settled = trust(seen.weights.lists for seen, _ in shown)
        quantity = _likely_range(lengths, weights, settled, items, found.quantity)
        basis = f"{sum(lengths):,.0f} from {units.counted(len(lengths), 'agent')}"
        workflow = workflow.given(found.key, quantity, _strongest_source([seen for seen, _ in shown]), basis)
    return workflow


def _shown_lengths(
    workflow: Workflow, found: Input, observations: Sequence[Observation]
) -> list[tuple[Observation, list[float]]]:
    """Return each observation that shows a list, with its length for each agent that answered."""
    # In a loop the figure is the first round's, and later rounds find less.
    in_rounds = workflow.work_unit == "rounds" or "decay" in workflow.inputs
    by_run: dict[str, dict[str, Observation]] = defaultdict(dict)
    for observation in observations:
        by_run[observation.run][observation.stage] = observation

    shown = []
    for stages in by_run.values():
        seen = stages.get(found.stage or "")
        if seen and seen.weights.lists and (lengths := _lengths_in_run(found, stages, in_rounds)):
            shown.append((seen, lengths))
    return shown


def _is_size_of_job(workflow: Workflow, found: Input, is_one_of_many: bool) -> bool:
    """Return whether a list is the job itself, which a pilot keeps small on purpose.

    That is a list that a lone agent returns, or that explorers gather for the outermost step.
    """
    if not is_one_of_many:
        return True
    role = next(stage.options.role for stage in workflow.stages if stage.name == found.stage)
    return role == "explore" and fold(found.name) == fold(workflow.work_unit)


def _likely_range(
    lengths: Sequence[float], weights: Sequence[float], settled: float, items: float, guess: Quantity
) -> Quantity:
    """Return the 80% range of the mean entries for an item. The lengths settle this share of the guess's doubt."""
    shares = np.array(weights) / max(weights)
    entries = float(shares @ lengths)
    middle = max(entries, _LEAST_ENTRIES) / float(shares.sum()) / items
    variance = _dispersion(lengths) / (entries + 1) + LIST_DRIFT_SD**2

    if settled < 1 and guess.median > 0:
        guess_sd = log(guess.high / guess.median) / Z90
        middle = middle**settled * guess.median ** (1 - settled)
        variance = settled * variance + (1 - settled) * guess_sd**2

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
