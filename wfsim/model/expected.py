"""What an expectation, such as 12 tool calls in 3 minutes, means for an agent's requests, tokens and time.

Tool calls set the requests, and how much is read. Minutes set the time, and how much is written, but only as far
as so few requests could fill them: the rest is spent waiting for a command.
"""

from __future__ import annotations

import math
from dataclasses import replace

from wfsim.model.model_sizes import cost_ratio, default_effort
from wfsim.model.roles import EXPECTED, Calibration, Profile
from wfsim.model.stage import Expectation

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
