"""Fits what a model's expectation of an agent means, and writes wfsim/model/data/expectations.json.

python benchmarks/fit_expectations.py FOLDER

Five figures are solved for, so that the engine's median agent costs and displays what real ones did. Users count
equally. The tails are heavy, so a far outlier counts for less, and each spread is read from a quantile.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from fit_roles import ROLES_JSON, rounded, write
from mixed_model import same
from real_runs import user_weights, weighted_median, weighted_quantile
from sized_runs import SizedRun, SizedStage, read_sized

from wfsim.model.arrays import Floats
from wfsim.model.prices import WRITE_5M
from wfsim.model.profiles import (
    USUAL_MINUTES,
    USUAL_TOOL_CALLS,
    expected_profile,
    requests_for,
    with_request_time,
)
from wfsim.model.quantity import Z90
from wfsim.model.roles import EXPECTED, Calibration, Profile
from wfsim.model.stage import Expectation
from wfsim.runtime.scaling import UNITS, RequestSizes, bulk, count_costing, variable_units

EXPECTATIONS_JSON = ROLES_JSON.with_name("expectations.json")

GUESS_SD = 0.55
"""Chosen by the scores of script_backtest.py; docs/accuracy.md says how."""
OTHER_READER_SD = 0.15
"""One model made all these expectations, and another may lean high or low on a whole script. This is a guess."""
LEAST_PACE_SD = 0.2
"""The doubt about size is enough for the times in the data, but an agent of known size is not of known speed."""
OUTLIER_GAP = 0.5
"""A gap in the logarithm that is larger than this pulls no harder, as in Huber's loss."""
_ROUNDS = 12
_STEP = 0.01
_ENDLESS_WINDOW_TOKENS = 1e9


class Figures(NamedTuple):
    """What is solved for, at its starting point."""

    output_tokens: float = 1000
    tool_result_tokens: float = 2000
    output_power: float = 0.8
    reading_power: float = 0.8
    newer_growth: float = 1.0


def fit_expectations(runs: Sequence[SizedRun], roles: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of expectations.json. `roles` are those of roles.json, which give the first context."""
    stages = [stage for run in runs for stage in run.stages if stage.agents]
    data = _contents(_solved(stages, roles))
    data["source"] = (
        f"Fitted by benchmarks/fit_expectations.py to {len(stages)} stages of workflow runs and single subagents "
        f"that {len({stage.user for stage in stages})} users published on GitHub in 2026. "
        "The expectations are model-labelled."
    )
    _solve_spreads(stages, roles, data)
    _solve_time(stages, roles, data)
    return rounded(data)


def _contents(figures: Figures) -> dict[str, Any]:
    """Return the file's contents with these figures, and no doubt yet."""
    return {
        "source": "",
        "output_power": figures.output_power,
        "reading_power": figures.reading_power,
        "newer_growth": figures.newer_growth,
        "partial_sd": 0.0,
        "guess_sd": GUESS_SD,
        "agent": {
            "requests": requests_for(USUAL_TOOL_CALLS),
            "output_tokens": figures.output_tokens,
            "tool_result_tokens": figures.tool_result_tokens,
            "result_tokens": 0.0,  # the stage's role gives it
            "pace": 1.0,
            "crowd_floor": 1.0,
            **dict.fromkeys(("tool_s", "run_sd", "stage_sd", "agent_sd", "pace_sd"), 0.0),
        },
    }


def profiles_of(stages: Sequence[SizedStage], calibration: Calibration) -> list[Profile]:
    """Return each stage's Profile at its model's default effort, since the data records none."""
    return [expected_profile(stage.expectation, calibration, stage.model, None) for stage in stages]


def modelled(profiles: Sequence[Profile]) -> Floats:
    """Return the logarithms of each median agent's cost in units, and of its displayed tokens, as two rows."""
    columns = [(own.requests, own.first_tokens, own.output_tokens, own.growth_tokens) for own in profiles]
    count, first_tokens, output_tokens, growth_tokens = np.array(columns).T
    requests = RequestSizes(
        first_tokens, output_tokens, growth_tokens, np.full(len(count), _ENDLESS_WINDOW_TOKENS)
    )
    effort = np.array([own.effort_ratio for own in profiles])
    units = effort * variable_units(count, requests)
    requests = requests._replace(
        output_tokens=output_tokens * bulk(effort), growth_tokens=growth_tokens * bulk(effort)
    )
    risen_tokens = requests.growth_tokens * (count_costing(units, requests) - 1)
    return np.log([UNITS[WRITE_5M] * first_tokens + units, first_tokens + risen_tokens])


def real(stages: Sequence[SizedStage], *figures: str) -> Floats:
    """Return the mean logarithm of each of these figures of a stage's agents, with a row for each."""
    return np.array(
        [[np.log([getattr(a, name) for a in stage.agents]).mean() for stage in stages] for name in figures]
    )


def _solved(stages: Sequence[SizedStage], roles: dict[str, Any]) -> Figures:
    """Return the figures that fit best, by Gauss-Newton on their logarithms."""
    wanted = real(stages, "units", "displayed_tokens").ravel()
    by_user = np.tile(user_weights([stage.user for stage in stages]), 2)

    def given(logarithms: Floats) -> Floats:
        calibration = Calibration.from_json(roles, _contents(Figures(*np.exp(logarithms))))
        return modelled(profiles_of(stages, calibration)).ravel()

    logarithms = np.log(Figures())
    for _ in range(_ROUNDS):
        now = given(logarithms)
        slopes = np.column_stack([given(logarithms + step) - now for step in _STEP * np.eye(len(logarithms))])
        gaps = wanted - now
        roots = np.sqrt(by_user * OUTLIER_GAP / np.maximum(np.abs(gaps), OUTLIER_GAP))
        logarithms += np.linalg.lstsq(slopes / _STEP * roots[:, None], gaps * roots, rcond=None)[0]
    return Figures(*np.exp(logarithms))


def _sd(gaps: Floats, users: Sequence[str]) -> float:
    """Return the sd of the normal distribution whose 80% range holds 80% of these gaps."""
    return weighted_quantile(np.abs(gaps), user_weights(users), 0.8) / Z90


def _beyond(whole_sd: float, *parts: float) -> float:
    """Return the sd that is left of a whole once these parts have had their share."""
    return float(np.sqrt(max(whole_sd**2 - sum(part**2 for part in parts), 0)))


def _solve_spreads(stages: Sequence[SizedStage], roles: dict[str, Any], data: dict[str, Any]) -> None:
    """Set the doubt about the size of a run, a stage and an agent, and what a missing figure adds."""
    calibration = Calibration.from_json(roles, data)
    profiles = profiles_of(stages, calibration)
    cost = modelled(profiles)[0]
    per_request = (
        modelled([replace(own, requests=own.requests * 1.1) for own in profiles])[0] - cost
    ) / np.log(1.1)
    users = [stage.user for stage in stages]
    elasticity = weighted_median(per_request, user_weights(users))
    gaps = (real(stages, "units")[0] - cost) / elasticity

    crowds = [stage for stage in stages if len(stage.agents) > 1]
    within = np.array([np.log([agent.units for agent in stage.agents]).std(ddof=1) for stage in crowds])
    agent_sd = float(user_weights([stage.user for stage in crowds]) @ within) / elasticity

    # What two of a user's stages have in common stands for the run: few runs have several stages.
    limited = gaps.clip(-2 * OUTLIER_GAP, 2 * OUTLIER_GAP)
    pairs = same(users) - np.eye(len(stages))
    has_pair = pairs.any(axis=1)
    products = (limited * (pairs @ limited))[has_pair] / pairs.sum(axis=1)[has_pair]
    run_sd = float(np.sqrt(max(user_weights(np.array(users)[has_pair]) @ products, 0)))

    def sd_with_only(figure: str) -> float:
        partial = [
            replace(stage, expectation=Expectation(**{figure: getattr(stage.expectation, figure)}))
            for stage in stages
        ]
        return _sd(
            (real(stages, "units")[0] - modelled(profiles_of(partial, calibration))[0]) / elasticity, users
        )

    whole_sd = _sd(gaps, users)
    data["agent"]["run_sd"] = np.hypot(run_sd, OTHER_READER_SD)
    data["agent"]["stage_sd"] = _beyond(whole_sd, run_sd, agent_sd)
    data["agent"]["agent_sd"] = agent_sd
    data["partial_sd"] = _beyond(max(sd_with_only("tool_calls"), sd_with_only("minutes")), whole_sd)


def _solve_time(stages: Sequence[SizedStage], roles: dict[str, Any], data: dict[str, Any]) -> None:
    """Set the time of the usual agent's tools, or its pace if it has none to spare, and the doubt about both."""
    agent = data["agent"]
    calibration = Calibration.from_json(roles, data)
    users = [stage.user for stage in stages]
    expected_s = [60 * stage.expectation.minutes for stage in stages]
    gaps = real(stages, "duration_s")[0] - np.log(expected_s)
    middle = weighted_median(gaps, user_weights(users))
    request_s = 60 * USUAL_MINUTES * np.exp(middle) / agent["requests"]
    timed = with_request_time(calibration.roles[EXPECTED], request_s, calibration)
    size_sds = (agent["run_sd"], agent["stage_sd"], agent["agent_sd"])
    pace_sd = max(_beyond(_sd(gaps - middle, users), *size_sds), LEAST_PACE_SD)
    agent |= {"pace": timed.pace, "tool_s": timed.tool_s, "pace_sd": pace_sd}


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit what a model's expectation of an agent means.")
    parser.add_argument("folder", type=Path, help="holds sized.jsonl")
    parser.add_argument("--output", type=Path, default=EXPECTATIONS_JSON)
    options = parser.parse_args()
    roles = json.loads(ROLES_JSON.read_bytes())
    write(fit_expectations(read_sized(options.folder), roles), options.output)


if __name__ == "__main__":
    main()
