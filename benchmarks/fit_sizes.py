"""Solves for the requests and their growth at which the engine's agents cost and display what real ones did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from mixed_model import Effects, Row

from wfsim.model.arrays import Floats
from wfsim.model.roles import Calibration, Profile
from wfsim.runtime.scaling import mean_agent

_ROUNDS = 8
_STEP = 0.25
_MOST_GROWTH_GAP = 0.8
"""A larger gap in displayed tokens is that of a user's first context, which a record does not show."""


class Comparison:
    """The rows beside the mean agents that a calibration gives them."""

    def __init__(self, rows: Sequence[Row], data: dict[str, Any]) -> None:
        self.rows = rows
        self._calibration = Calibration.from_json(data)
        self._is_stage = np.array([row.stage is not None for row in rows])
        real_units = [fmean(a.units for a in row.stage.agents) if row.stage else np.nan for row in rows]
        self._real = np.log([real_units, [row.displayed_tokens for row in rows]])
        self.modelled = self._logarithms(lambda profile: profile)
        """A row for the cost in units, and one for the displayed tokens."""

    def profile(self, row: Row) -> Profile:
        return self._calibration.roles[row.role].on_model(self._calibration.models[row.model])

    def response(self, *keys: str) -> Floats:
        """Return the elasticity of both figures to a factor that multiplies these fields of a Profile."""

        def moved(step: float) -> Floats:
            factor = np.exp(step)
            return self._logarithms(lambda own: replace(own, **{k: getattr(own, k) * factor for k in keys}))

        return (moved(_STEP) - moved(-_STEP)) / (2 * _STEP)

    def of_size(self, figures: Floats) -> Floats:
        """Return the one of both figures that sizes each row: a stage's cost, or a total's displayed tokens."""
        return np.where(self._is_stage, *figures)

    def sizes(self) -> Floats:
        """Return the logarithm of the factor on its requests that each row calls for."""
        return self.of_size((self._real - self.modelled) / self.response("requests"))

    def growths(self) -> Floats:
        """Return the logarithm of the factor on its growth that each row's displayed tokens call for."""
        gaps = (self._real - self.modelled) / self.response("output_tokens", "tool_result_tokens")
        return gaps[1].clip(-_MOST_GROWTH_GAP, _MOST_GROWTH_GAP)

    def _logarithms(self, changed: Callable[[Profile], Profile]) -> Floats:
        by_kind = {}
        for row in self.rows:
            if (row.role, row.model, row.agents) not in by_kind:
                profile = changed(self.profile(row))
                mean = mean_agent(profile, self._calibration, row.agents)
                displayed_tokens = profile.first_tokens + profile.growth_tokens * (mean.requests - 1)
                by_kind[row.role, row.model, row.agents] = (mean.units, displayed_tokens)
        return np.log([by_kind[row.role, row.model, row.agents] for row in self.rows]).T


def solve_sizes(rows: Sequence[Row], data: dict[str, Any], reference: str) -> Effects:
    """Set the roles' and models' requests and growth, and the width effect, by turns of Gauss-Newton.

    The roles are those of the `reference` model, whose own factors stay 1. Returns the effects on requests.
    """
    stages = [row for row in rows if row.stage]
    for _ in range(_ROUNDS):
        _solve_requests(rows, data, reference)
        _solve_growth(stages, data, reference)
    return _solve_requests(rows, data, reference)


def _solve_requests(rows: Sequence[Row], data: dict[str, Any], reference: str) -> Effects:
    now = Comparison(rows, data)
    per_floor = now.of_size(now.response("crowd_floor") / now.response("requests"))
    log_requests = np.log([now.profile(row).requests for row in rows])
    log_requests += per_floor * np.log(data["common"]["crowd_floor"])
    effects = Effects(rows, log_requests + now.sizes(), per_floor)

    data["common"]["crowd_floor"] = min(np.exp(effects.slope), 1)
    for role, own in data["roles"].items():
        own["requests"] = np.exp(effects.of(role, reference))
    for model, own in data["models"].items():
        own["requests"] = np.exp(effects.of_model(model) - effects.of_model(reference))
    return effects


def _solve_growth(stages: Sequence[Row], data: dict[str, Any], reference: str) -> None:
    now = Comparison(stages, data)
    log_growth = np.log([now.profile(row).growth_tokens for row in stages])
    effects = Effects(stages, log_growth + now.growths())

    for role, own in data["roles"].items():
        own["tool_result_tokens"] = max(np.exp(effects.of(role, reference)) - own["output_tokens"], 0)
    for model, own in data["models"].items():
        own["growth"] = np.exp(effects.of_model(model) - effects.of_model(reference))
