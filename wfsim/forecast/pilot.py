"""Sharpens a workflow's forecast with small real runs of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, sqrt
from statistics import fmean, median, variance
from typing import NamedTuple, TypeVar

import numpy as np

from wfsim.forecast.matching import Matcher, stem
from wfsim.forecast.measure import (
    Sample,
    cache_miss_rate,
    measure,
    shared_prefix,
    with_first_context,
)
from wfsim.model.arrays import starts
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError, Problem
from wfsim.model.fields import fold, spelled
from wfsim.model.ledger import State, Status
from wfsim.model.lineup import model_name
from wfsim.model.plan import PlanTooLargeError
from wfsim.model.quantity import Z90, Unit
from wfsim.model.roles import Profile
from wfsim.model.run import RealCall, Run
from wfsim.model.workflow import Assumption, Workflow, Yield

W = TypeVar("W", bound=Workflow)

UNREACHED_CONTEXT_SD = 0.2
"""A stage that the pilot did not reach has the same tools and CLAUDE.md, and a task of its own."""
YIELD_DRIFT_SD = 0.2
_SHAPE_TRIALS = 4
_MOST_NAMES = 12


class _Seen(NamedTuple):
    """The agents of one stage in one run."""

    calls: int
    answered: list[RealCall]
    """Those that returned a result, in this launch or an earlier one."""
    samples: list[Sample]


class _Planned(NamedTuple):
    """A stage's typical call, as the workflow has it."""

    items: float = 1.0
    read_tokens: float = 0.0
    fans_out: bool = False


def with_pilots(workflow: W, runs: Sequence[Run]) -> W:
    """The workflow with what the runs measured in place of its roles and its guesses at fan-outs.

    Raises InputError for a run in which no agent of any stage ran to its end.
    """
    if not runs:
        return workflow
    pilots = [(run, _sorted_into_stages(workflow, run)) for run in {id(run): run for run in runs}.values()]
    samples = {
        stage.name: own
        for stage in workflow.stages
        if (own := [sample for _, seen in pilots for sample in seen[stage.name].samples])
    }
    everyone = list(dict.fromkeys(sample for own in samples.values() for sample in own))
    usual = workflow.calibration
    calibration = replace(usual, cache_miss_rate=cache_miss_rate(everyone, usual.cache_miss_rate))
    roles = {stage.name: usual.roles[stage.options.role] for stage in workflow.stages}
    measured = {name: measure(own, roles[name], calibration) for name, own in samples.items()}

    planned = _planned(replace(workflow, measured=measured))
    measured = _per_item(measured, planned)
    evidence = [_stage_evidence(workflow, place, samples) for place in range(len(workflow.stages))]
    if logged := [name for name, own in samples.items() if not all(sample.call.by_proxy for sample in own)]:
        first = median(_first_tokens(measured[name]) for name in logged for _ in samples[name])
        prefix = shared_prefix(everyone)
        informed = {
            name: with_first_context(role, first, prefix, UNREACHED_CONTEXT_SD)
            for name, role in usual.roles.items()
        }
        calibration = replace(calibration, roles=informed)
        evidence.append(Assumption("first context", f"{first:,.0f} tokens", "pilot"))

    values = {}
    for found in workflow.yields:
        if counted := _count(workflow, found, planned[found.stage], pilots):
            values[found.key], note = counted
            evidence.append(Assumption(found.key, note, "pilot"))
    sharpened = replace(workflow, calibration=calibration, measured=measured, evidence=tuple(evidence))
    return sharpened.with_values(values)


def _sorted_into_stages(workflow: Workflow, run: Run) -> Mapping[str, _Seen]:
    ledger, agents, matcher = run.ledger, run.ledger.agents, Matcher(workflow.stages)
    first_rows, speeds = starts(agents.requests), workflow.calibration
    answered = set(agents.call[np.isin(agents.state, (State.COMPLETED, State.REPLAYED))].tolist())
    samples = defaultdict(list)
    for agent in np.flatnonzero((agents.state == State.COMPLETED) & (agents.requests > 0)):
        row, requests, call = first_rows[agent], agents.requests[agent], agents.call.item(agent)
        tariff = ledger.tariffs[ledger.requests.tariff[row]]
        seconds = float(agents.ended_s[agent] - agents.first_request_s[agent])
        sample = Sample(
            call=run.calls[call],
            tokens=ledger.requests.tokens[:, row : row + requests],
            seconds=seconds,
            tokens_per_s=speeds.speed(model_name(tariff.model).family, tariff.is_fast),
            outlasts_cache=seconds / requests > (3600 if ledger.agent_tokens[2, agent] else 300),
        )
        samples[call].append(sample)

    calls = defaultdict(list)
    for place, real in enumerate(run.calls):
        for stage in matcher.stages_of(real):
            calls[stage].append(place)
    seen = {
        stage.name: _Seen(
            len(calls[place]),
            [run.calls[call] for call in calls[place] if call in answered],
            [sample for call in calls[place] for sample in samples[call]],
        )
        for place, stage in enumerate(workflow.stages)
    }
    if not any(own.samples for own in seen.values()):
        raise InputError(Problem(_mismatch(workflow, run, seen), f"--pilot {run.id}"))
    return seen


def _mismatch(workflow: Workflow, run: Run, seen: Mapping[str, _Seen]) -> str:
    if matched := [name for name, own in seen.items() if own.calls]:
        return (
            f"no agent of {_listed(matched)} ran to its end in this run, so it measures nothing. "
            "Replayed, failed and unfinished agents do not count. Use a run in which some completed."
        )
    theirs = [name for call in run.calls for name in (call.phase, stem(call.label)) if name]
    ours = [name for stage in workflow.stages for name in (stage.name, stage.phase) if name]
    return (
        f"no agent of this run matches a stage of {workflow.name}. The run's phases and labels: {_listed(theirs)}. "
        f"The stages: {_listed(ours)}. Give a stage the name of a phase, or of the start of a label."
    )


def _listed(names: Sequence[str]) -> str:
    distinct = [f"`{name[:40]}`" for name in dict.fromkeys(names)]
    return ", ".join(distinct[:_MOST_NAMES] + ["..."] * (len(distinct) > _MOST_NAMES)) or "none"


def _planned(workflow: Workflow) -> dict[str, _Planned]:
    planned = {stage.name: _Planned() for stage in workflow.stages}
    mishaps = replace(workflow.mishaps(), at_given_rates=False, at_default_rate=False)
    try:
        calls = workflow.plan(
            Draws(0, np.arange(_SHAPE_TRIALS), workflow.factors), mishaps, limits=False
        ).calls
    except PlanTooLargeError:  # the forecast itself will say so, unless `--set` makes it smaller first
        return planned
    for place, stage in enumerate(workflow.stages):
        if (own := calls.stage == place).any():
            items, read_tokens = calls.items[own].mean(), np.median(calls.read_tokens[own])
            planned[stage.name] = _Planned(
                float(items), float(read_tokens), bool(calls.rank[own].any() or items > 1)
            )
    return planned


def _per_item(measured: Mapping[str, Profile], planned: Mapping[str, _Planned]) -> dict[str, Profile]:
    """Take out what the engine will put back: the items of a batch, and other agents' results in the prompt."""
    plain = [_first_tokens(profile) for name, profile in measured.items() if not planned[name].read_tokens]
    profiles = {}
    for name, profile in measured.items():
        items, read_tokens, _ = planned[name]
        first = _first_tokens(profile)
        # The pilot read less than the full run will, and how much less is unknown.
        first = max(first - read_tokens, min(first, min(plain, default=first / 2)))
        profiles[name] = replace(
            with_first_context(profile, first, profile.prefix_tokens, profile.context_sd),
            requests=profile.requests / items,
            result_tokens=profile.result_tokens / items,
        )
    return profiles


def _first_tokens(profile: Profile) -> float:
    return profile.prefix_tokens + profile.prompt_tokens


def _stage_evidence(workflow: Workflow, place: int, samples: Mapping[str, Sequence[Sample]]) -> Assumption:
    stage = workflow.stages[place]
    if own := samples.get(stage.name):
        value = f"measured on {_agents(len(own))}"
        if by_proxy := sum(sample.call.by_proxy for sample in own):
            value += f", {by_proxy} with no transcript"
        if given := stage.options.usage.given():
            value += f", but for your {', '.join(given)}"
    else:
        value = f"not measured: sized by the {stage.options.role} role"
    return Assumption(stage.name, value, "pilot")


def _agents(count: int) -> str:
    return f"{count:,} agent{'s' * (count != 1)}"


def _count(
    workflow: Workflow, found: Yield, planned: _Planned, pilots: Sequence[tuple[Run, Mapping[str, _Seen]]]
) -> tuple[str, str] | None:
    """A list's entries per item, as `--set` takes it and in words. None where the pilot cannot tell.

    A list that one agent returns, or that the outermost step runs over, is the size of the job, which a pilot
    keeps small on purpose.
    """
    if not planned.fans_out or (
        fold(found.name) == fold(workflow.work_unit) and workflow.work_unit != "items"
    ):
        return None
    lengths = [length for run, seen in pilots for length in _lengths(found, run, seen)]
    if not lengths or (found.per_agent.is_exact and set(lengths) == {found.per_agent.low * planned.items}):
        return None
    total = sum(lengths)
    # Real lists vary more than Poisson counts do; three agents' worth of that belief holds until shown wrong.
    excess = variance(lengths) / fmean(lengths) * (len(lengths) - 1) if len(lengths) > 1 and total else 0
    dispersion = (excess + 3) / (len(lengths) + 2) if total else 1
    middle = max(total, 0.4) / len(lengths) / planned.items
    reach = exp(Z90 * sqrt(dispersion / (total + 1) + YIELD_DRIFT_SD**2))
    ends = [middle / reach, middle * reach]
    if found.per_agent.unit is Unit.COUNT:
        ends = [round(end) for end in ends]
    value = " to ".join(np.format_float_positional(end, 3, fractional=False, trim="-") for end in ends)
    return value, f"{value}, from {total:,.0f} in {_agents(len(lengths))}"


def _lengths(found: Yield, run: Run, seen: Mapping[str, _Seen]) -> list[float]:
    """One for each agent that answered: from its result or, failing that, from the agents that followed."""
    answered = seen[found.stage].answered
    if named := [call.lists[key] for call in answered if (key := spelled(found.name, call.lists))]:
        return [*named, *[0] * (len(answered) - len(named))]
    followers = seen[found.consumer].calls if found.consumer else 0
    if answered and followers and found.agents_per_item and run.ledger.status[0] == Status.COMPLETED:
        return [followers / found.agents_per_item / len(answered)] * len(answered)
    return []
