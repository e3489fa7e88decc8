"""The Profile of a stage: its role, its expectation or what was measured, on its model and at its effort.

In an expectation, such as 12 tool calls in 3 minutes, tool calls set the requests and how much is read. Minutes set the
time and how much is written, but only as far as so few requests could fill them.
The rest is spent waiting for a command.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wfsim.model.model_sizes import RELATIVE_SD, cost_ratio, default_effort
from wfsim.model.roles import COMMAND, EXPECTED, Calibration, Profile, blend
from wfsim.model.settings import AgentType
from wfsim.model.stage import Expectation, Stage

_EFFORT_POWER = {"explore": 0.7, "research": 0.7, COMMAND: 0.5}
"""Effort moves an agent less if it mostly reads, or has little to decide. Other roles have a power of 1."""

USUAL_TOOL_CALLS = 15
USUAL_MINUTES = 4
"""With those tool calls, what is expected of the agent that the EXPECTED role describes."""
REQUESTS_PER_TOOL_CALL = 0.75
"""Some requests make several calls at once."""
_PARTNER_POWER = 0.75
"""Where one figure is missing, it is taken to go with this power of the other."""
_LONGEST_ANSWER_MINUTES = 4
_LONGEST_CALL_MINUTES = 0.75
"""The most that an agent is taken to spend thinking and writing: for its answer, and for each tool call."""
_LONG_WAIT_MINUTES = 10
"""The longest that a command may run, unless the user allows more."""


@dataclass(frozen=True)
class Measurement:
    """A stage's real agents that ran on one model at one effort."""

    profile: Profile
    model: str
    effort: str | None
    share: float = 1.0
    """How much of the stage's Profile it decides. The role, or the expectation, has what all of them leave."""


def stage_profile(
    stage: Stage,
    calibration: Calibration,
    *,
    model: str,
    effort: str | None,
    definition: AgentType,
    measurements: Sequence[Measurement] = (),
) -> Profile:
    """Return the Profile of a stage on a model. `effort` is None where nothing asks for one."""
    profiles = [_carried_over(own, stage, calibration, model, effort) for own in measurements]
    shares = [own.share for own in measurements]
    unmeasured_share = round(1 - sum(shares), 9)
    if unmeasured_share > 0:
        prior = _prior(stage, calibration, model, effort, unmeasured_share)
        profiles.append(_with_first_context_of(definition, prior))
        shares.append(unmeasured_share)
    return blend(profiles, shares)


def _prior(stage: Stage, calibration: Calibration, model: str, effort: str | None, share: float) -> Profile:
    """Return the Profile that stands for the share of a stage which no real agents decide."""
    options = stage.options
    if options.expect.sets_size:
        profile = expected_profile(options.expect, calibration, model, effort)
        return replace(profile, result_tokens=calibration.roles[options.role].result_tokens)
    profile = _by_roles(stage, calibration, model, effort)
    if stage.is_role_guessed and options.usage.requests is None:
        # A guess that is far out shows in the first real agents, so its doubt goes faster than the role's own.
        return replace(profile, guess_sd=calibration.expectations.guess_sd * share)
    return profile


def _by_roles(stage: Stage, calibration: Calibration, model: str, effort: str | None) -> Profile:
    """Return the stage's role, or the blend of those that it may have, which is the less sure the more they differ."""
    weights = stage.role_shares or {stage.options.role: 1.0}
    shares = [weight / sum(weights.values()) for weight in weights.values()]
    profiles = [_role_on_model(role, calibration, model, effort) for role in weights]
    middle = blend(profiles, shares)
    disagreement = sum(
        share * math.log(profile.requests / middle.requests) ** 2
        for profile, share in zip(profiles, shares, strict=True)
    )
    return replace(middle, stage_sd=math.sqrt(middle.stage_sd**2 + disagreement))


def _role_on_model(role: str, calibration: Calibration, model: str, effort: str | None) -> Profile:
    """Return a role on a model. Its effort is set beside the default of the runs that size the model."""
    size = calibration.size_of(model)
    ratio = cost_ratio(effort or default_effort(model), default_effort(size.fitted_on))
    profile = replace(calibration.roles[role], effort_ratio=ratio ** _EFFORT_POWER.get(role, 1))
    if role == COMMAND:  # one command is one command, whichever model runs it
        return profile
    return profile.on_model(size)


def _carried_over(
    measured: Measurement, stage: Stage, calibration: Calibration, model: str, effort: str | None
) -> Profile:
    """Return measured agents as they would be on this model at this effort, doing the same work."""
    power = _EFFORT_POWER.get(stage.options.role, 1)
    if model == measured.model:
        # Where nothing names an effort, the next run is taken to have the one that was measured.
        return replace(measured.profile, effort_ratio=cost_ratio(effort, measured.effort) ** power)

    ratio = cost_ratio(effort or default_effort(model), measured.effort or default_effort(measured.model))
    profile = replace(measured.profile, effort_ratio=ratio**power)
    if stage.options.role == COMMAND:
        return profile
    now = calibration.same_work_on(model)
    then = calibration.same_work_on(measured.model)
    return profile.on_model(replace(now, growth=now.growth / then.growth, sd=RELATIVE_SD))


# Bytes of a request from Claude Code 2.1.358.
_TOOL_BYTES = {
    "Bash": 4023,
    "Edit": 966,
    "Glob": 745,
    "Grep": 3378,
    "Read": 2038,
    "Skill": 1811,
    "WebFetch": 1082,
    "WebSearch": 863,
    "Write": 639,
}
_OTHER_TOOL_BYTES = 1500
_EVERY_TOOL_BYTES = 15_603
_SYSTEM_BYTES = 2450
"""The system prompt of a defined agent, before the body of its file."""


def _with_first_context_of(definition: AgentType, profile: Profile) -> Profile:
    """Return a role's Profile, with the first context that an agent of this type has.

    The roles were measured on agents with every tool. A definition scales their two parts, by what it leaves out.
    """
    prefix_bytes = _tool_bytes(definition) + _SYSTEM_BYTES + definition.system_prompt_bytes
    prefix_share = prefix_bytes / (_EVERY_TOOL_BYTES + _SYSTEM_BYTES)
    prompt_share = 1.0
    if not _has_tool(definition, "Skill"):  # the list of skills comes with the tool
        prompt_share -= profile.skills_share
    if definition.omit_claude_md:
        prompt_share -= profile.claude_md_share
    return replace(
        profile,
        prefix_tokens=profile.prefix_tokens * prefix_share,
        prompt_tokens=profile.prompt_tokens * prompt_share,
    )


def _tool_bytes(definition: AgentType) -> int:
    """Return the bytes that the descriptions of an agent type's tools take in each request."""
    if definition.tools is None:
        return _EVERY_TOOL_BYTES
    names = {name for name in definition.tools if _has_tool(definition, name)}
    return sum(_TOOL_BYTES.get(name, _OTHER_TOOL_BYTES) for name in names)


def _has_tool(definition: AgentType, name: str) -> bool:
    if name in definition.disallowed_tools:
        return False
    return definition.tools is None or name in definition.tools


def requests_for(tool_calls: float) -> float:
    """Return the requests in which an agent makes its tool calls and then answers. The first call takes a whole one."""
    return 1 + max(REQUESTS_PER_TOOL_CALL * tool_calls, min(tool_calls, 1))


def expected_profile(
    expectation: Expectation, calibration: Calibration, model: str, effort: str | None
) -> Profile:
    """Return the median agent of which this is expected. `effort` is None where nothing asks for one."""
    usual = calibration.roles[EXPECTED]
    fit = calibration.expectations
    tool_calls, minutes = _both_figures(expectation)
    busy_minutes = min(minutes, _LONGEST_ANSWER_MINUTES + _LONGEST_CALL_MINUTES * tool_calls)

    # Each of these is a multiple of the usual agent's.
    requests = requests_for(tool_calls) / requests_for(USUAL_TOOL_CALLS)
    whole_output = (busy_minutes / USUAL_MINUTES) ** fit.output_power
    whole_reading = requests**fit.reading_power
    whole_time = minutes / USUAL_MINUTES

    long_waits = (minutes - busy_minutes) / _LONG_WAIT_MINUTES
    is_partial = expectation.tool_calls is None or expectation.minutes is None
    profile = replace(
        usual,
        requests=max(usual.requests * requests, 1),
        output_tokens=usual.output_tokens * whole_output / requests,
        tool_result_tokens=max(usual.tool_result_tokens, 0) * whole_reading / requests,
        long_wait_rate=min(long_waits / requests_for(tool_calls), 1),
        stage_sd=math.hypot(usual.stage_sd, fit.partial_sd if is_partial else 0),
        items=expectation.items,
        effort_ratio=cost_ratio(effort or default_effort(model), expectation.effort),
    )
    usual_request_s = usual.pace * generating_s(usual, calibration) + usual.tool_s
    profile = with_request_time(profile, usual_request_s * whole_time / requests, calibration)
    return profile.on_model(calibration.same_work_on(model))


def generating_s(profile: Profile, calibration: Calibration) -> float:
    """Return the seconds that an average model spends on one of an agent's requests, at a pace of 1."""
    return profile.first_response_s + profile.output_tokens / calibration.speed("")


def with_request_time(profile: Profile, request_s: float, calibration: Calibration) -> Profile:
    """Return the profile whose requests take this long. Tools get what the model leaves, which may be nothing."""
    model_s = generating_s(profile, calibration)
    pace = min(profile.pace, request_s / model_s)
    return replace(profile, pace=pace, tool_s=max(request_s - pace * model_s, 0))


def _both_figures(expectation: Expectation) -> tuple[float, float]:
    """Return the tool calls and the minutes, with a missing one worked out from the other."""
    tool_calls = expectation.tool_calls
    minutes = expectation.minutes
    if tool_calls is None:
        tool_calls = USUAL_TOOL_CALLS * ((minutes or USUAL_MINUTES) / USUAL_MINUTES) ** _PARTNER_POWER
    if minutes is None:
        minutes = USUAL_MINUTES * ((1 + tool_calls) / (1 + USUAL_TOOL_CALLS)) ** _PARTNER_POWER
    return tool_calls, minutes
