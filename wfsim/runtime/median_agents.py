"""The median agent of each stage in each trial, from its Profile, the user's `usage` and the trial's luck."""

from __future__ import annotations

from dataclasses import fields

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.draws import RUN_BATCHING, RUN_CONTEXT, RUN_EFFORT, RUN_PACE, RUN_SIZE, Draws
from wfsim.model.model_names import ModelName, facts
from wfsim.model.roles import Profile
from wfsim.model.settings import MAX_REQUESTS, Usage
from wfsim.model.workflow import Workflow
from wfsim.runtime.scaling import batch_exponent, effort_factor

MATCHED_REQUESTS_SD = 0.3
"""Displayed tokens or a duration leave the number of requests this uncertain."""
_NEVER = 1e-30
"""A rate that stands for none, and can be divided by."""


def given_or(given: Floats, otherwise: Floats) -> Floats:
    """Return `given`, with `otherwise` wherever it is NaN."""
    return np.where(np.isnan(given), otherwise, given)


class MedianAgents:
    """Arrays with a row per stage and a column per trial. One that no luck moves has a single column."""

    def __init__(self, workflow: Workflow, draws: Draws) -> None:
        self.role = _profile_columns(workflow.profiles)
        """By field of Profile."""
        self.given = _given_usage(workflow, draws)
        """By key of Usage; NaN where the user left it out."""
        self.window_tokens = np.array([[tariff.window_tokens] for tariff in workflow.tariffs], np.float64)
        self.compact_window_tokens = np.minimum(self.window_tokens, _compact_windows(workflow))
        self.most_requests = np.array([[own.max_turns or np.inf] for own in workflow.definitions])
        self._draw_first_context(draws)
        self._draw_pace(workflow, draws)
        self._draw_size(workflow, draws)
        self._draws = draws
        self._draw_effort()
        self._find_misses(workflow)

    def is_given(self, key: str) -> bool:
        """Return whether the user gave this key of Usage for any stage."""
        return not np.isnan(self.given[key][:, 0]).all()

    def batch_exponent(self) -> Floats:
        """Return each trial's power of the items with which the cost of a batch grows."""
        return batch_exponent(self._draws.factor(RUN_BATCHING))

    def _draw_first_context(self, draws: Draws) -> None:
        role = self.role
        given = self.given
        typical_tokens = np.maximum(role["prefix_tokens"] + role["prompt_tokens"], 1)
        # Luck alone never fills half the window; a first context that a pilot measured may.
        most_tokens = np.maximum(0.5 * self.window_tokens, typical_tokens)
        most_tokens = np.fmin(most_tokens, 0.9 * given["displayed_tokens"])
        factor = np.exp(role["context_sd"] * draws.factor(RUN_CONTEXT))
        factor = np.minimum(factor, most_tokens / typical_tokens)

        self.prefix_tokens = given_or(given["prefix_tokens"], role["prefix_tokens"] * factor).round()
        prompt_tokens = given_or(given["prompt_tokens"], role["prompt_tokens"] * factor).round()
        self.first_tokens = self.prefix_tokens + prompt_tokens

    def _draw_pace(self, workflow: Workflow, draws: Draws) -> None:
        role = self.role
        slowness = np.exp(role["pace_sd"] * draws.factor(RUN_PACE))
        tokens_per_s = [
            [workflow.calibration.speed(model.family, tariff.is_fast)]
            for model, tariff in zip(workflow.models, workflow.tariffs, strict=True)
        ]
        self.token_s = role["pace"] * slowness / np.array(tokens_per_s)
        first_response_s = role["first_response_s"] * role["pace"] * slowness
        self.first_response_s = given_or(self.given["first_response"], first_response_s)
        self.tool_s = role["tool_s"] * slowness

    def _draw_size(self, workflow: Workflow, draws: Draws) -> None:
        """Size moves the number of requests or, where the user gave that, the tokens in each."""
        role = self.role
        requests_are_free = np.isnan(self.given["requests"][:, :1])
        stage_luck = np.array([draws.factor(f"{stage.name}.size") for stage in workflow.stages])
        drawn = role["run_sd"] * draws.factor(RUN_SIZE) + role["stage_sd"] * stage_luck
        if role["model_sd"].any():
            model_luck = np.array([draws.factor(_model_factor(model)) for model in workflow.models])
            drawn += role["model_sd"] * model_luck
        shown = np.where(requests_are_free, self._log_size_shown(), np.nan)
        log_size = given_or(shown + MATCHED_REQUESTS_SD * stage_luck, drawn)

        elasticity = np.where(requests_are_free, 0, workflow.calibration.bulk_elasticity)
        self.requests = given_or(self.given["requests"], role["requests"] * np.exp(log_size))
        self.output_tokens = role["output_tokens"] * np.exp(elasticity * log_size)
        self.tool_result_tokens = role["tool_result_tokens"] * np.exp(elasticity * log_size)

        # How the agents of a stage differ from their median.
        self.requests_sd = np.where(requests_are_free, role["agent_sd"], 0)
        self.tokens_sd = role["agent_sd"] * elasticity
        self.is_sized_by_profile = requests_are_free & np.isnan(shown[:, :1])
        """The user gave no requests, displayed tokens or duration."""
        self.crowd_floor = np.where(self.is_sized_by_profile, role["crowd_floor"], 1)

    def _draw_effort(self) -> None:
        """Effort multiplies an agent's work or, where the user gave its requests, the tokens in each."""
        published_ratio = self.role["effort_ratio"]
        self.effort = np.ones_like(published_ratio)
        if (published_ratio == 1).all():
            return
        factor = effort_factor(published_ratio, self._draws.factor(RUN_EFFORT))
        self.effort = np.where(self.is_sized_by_profile, factor, 1)
        token_factor = np.where(np.isnan(self.given["requests"]), 1, factor)
        self.output_tokens *= token_factor
        self.tool_result_tokens *= token_factor

    def _find_misses(self, workflow: Workflow) -> None:
        """An agent misses its own cache by chance, and after each long wait if the cache lives five minutes."""
        is_exact = np.array([[stage.options.usage.is_exact] for stage in workflow.stages])
        is_short_lived = np.array([[lifetime == "5m"] for lifetime in workflow.cache_ttls])
        self.long_wait_rate = np.where(is_exact, 0, self.role["long_wait_rate"])
        if self.is_given("long_wait_rate"):
            self.long_wait_rate = given_or(self.given["long_wait_rate"], self.long_wait_rate)
        stray_rate = np.where(is_exact, 0, workflow.calibration.cache_miss_rate)
        miss_rate = stray_rate + self.long_wait_rate * is_short_lived
        self.miss_period = 1 / miss_rate.clip(_NEVER, 1)

    def _log_size_shown(self) -> Floats:
        """Return the size at which the role agrees with what /workflows showed; NaN where that is not given."""
        role = self.role
        given = self.given
        output_tokens = given_or(given["output_tokens"], role["output_tokens"])
        growth_tokens = output_tokens + given_or(given["tool_result_tokens"], role["tool_result_tokens"])
        rise_tokens = np.maximum(given["displayed_tokens"] - self.first_tokens, 0)
        requests_by_tokens = 1 + rise_tokens / np.maximum(growth_tokens, 1)

        usual_request_s = self.first_response_s + self.tool_s + output_tokens * self.token_s
        request_s = given_or(given["request_time"], usual_request_s)
        requests_by_time = np.maximum(given["duration"] / np.maximum(request_s, 1e-3), 1)

        requests = np.minimum(given_or(requests_by_tokens, requests_by_time), MAX_REQUESTS)
        return np.asarray(np.log(requests / role["requests"]))


def _model_factor(model: ModelName) -> str:
    """Return the name of a model's luck. The latest of a family goes by the family's, which `Draws` knows."""
    is_latest = facts()["aliases"]["anthropic"].get(model.family) == model.id
    return f"({model.family})" if is_latest else f"({model.id})"


def _compact_windows(workflow: Workflow) -> Floats:
    """Return the window at which the settings, or its type, have each stage compact; infinite if neither does."""
    of_session = workflow.settings.compact_window or np.inf
    return np.array([[min(of_session, own.compact_window or np.inf)] for own in workflow.definitions])


def _given_usage(workflow: Workflow, draws: Draws) -> dict[str, Floats]:
    given = {key: np.full((len(workflow.stages), len(draws)), np.nan) for key in Usage.model_fields}
    for place, stage in enumerate(workflow.stages):
        for key, value in stage.options.usage.given().items():
            # A range under `settings.usage` is one unknown for the whole run.
            is_shared = value is getattr(workflow.settings.usage, key)
            given[key][place] = value.draw(draws, f"({key})" if is_shared else f"{stage.name}.usage.{key}")
    return given


def _profile_columns(profiles: tuple[Profile, ...]) -> dict[str, Floats]:
    table = np.array([list(vars(profile).values()) for profile in profiles], np.float64)
    return {field.name: table[:, [column]] for column, field in enumerate(fields(Profile))}
