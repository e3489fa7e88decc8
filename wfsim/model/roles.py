"""How large and how variable agents are, by role, as fitted to real runs."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib.resources import files
from typing import Any

from wfsim.model.model_sizes import ModelSize, nearest_relative

COMMAND = "command"
"""The role of an agent that runs one command and reports its result."""
ROLES = (
    "general",
    "explore",
    "research",
    "review",
    "verify",
    "implement",
    "operate",
    "design",
    "synthesize",
    COMMAND,
)
BATCH_EXPONENTS = (0.6, 1.1)
"""The 80% range of the power of its items with which an agent's cost grows. Real runs have shown both ends."""
FAST_OUTPUT_SPEEDUP = 2.5
"""The most that Anthropic promises; no fast run has been measured."""


@dataclass(frozen=True)
class Profile:
    """The median agent of a role, or of a stage that a pilot measured. Each `_sd` is of a logarithm."""

    requests: float
    prefix_tokens: float
    prompt_tokens: float
    output_tokens: float
    tool_result_tokens: float
    result_tokens: float
    first_response_s: float
    tool_s: float
    pace: float
    """Multiplies the seconds spent waiting for a response and generating it."""
    run_sd: float
    """Of the size that every agent of a run shares."""
    stage_sd: float
    agent_sd: float
    context_sd: float
    pace_sd: float
    crowd_floor: float
    """The requests that one more agent adds to a wide stage, as a share of a lone agent's."""
    crowd_width: float
    """How many of a stage's agents are as large as a lone one."""
    items: float = 1.0
    """How many items the agent that it describes was given."""
    effort_ratio: float = 1.0
    """The published cost of the stage's effort, beside that of the effort at which the sizes were measured."""
    model_sd: float = 0.0
    """Of the size that every agent on the stage's model shares."""
    long_wait_rate: float = 0.0
    """The share of its requests that follow a wait, as for a build, which only the one-hour cache outlives."""

    @property
    def first_tokens(self) -> float:
        """The context of its first request."""
        return self.prefix_tokens + self.prompt_tokens

    @property
    def growth_tokens(self) -> float:
        """What each request adds to its context."""
        return self.output_tokens + self.tool_result_tokens

    def with_first_context(self, first_tokens: float, prefix_tokens: float | None, sd: float) -> Profile:
        """Return the profile with another first context. With no `prefix_tokens`, it keeps its own prefix."""
        if prefix_tokens is None:
            prefix_tokens = min(self.prefix_tokens, 2 * first_tokens / 3)
        prefix_tokens = min(prefix_tokens, first_tokens)
        prompt_tokens = first_tokens - prefix_tokens
        return replace(self, prefix_tokens=prefix_tokens, prompt_tokens=prompt_tokens, context_sd=sd)

    def on_model(self, size: ModelSize) -> Profile:
        """Return the profile of the same agent on a model of this size."""
        return replace(
            self,
            requests=self.requests * size.requests,
            tool_result_tokens=self.growth_tokens * size.growth - self.output_tokens,
            pace=self.pace * size.pace,
            tool_s=self.tool_s * size.pace,
            run_sd=self.run_sd * size.spread,
            stage_sd=self.stage_sd * size.spread,
            model_sd=size.sd,
        )


def blend(profiles: Sequence[Profile], shares: Sequence[float]) -> Profile:
    """Return the profile that lies between these, by shares that add up to 1.

    Sizes are averaged on a log scale, as they are drawn, and spreads as variances.
    """
    parts = [(profile, share) for profile, share in zip(profiles, shares, strict=True) if share]
    if len(parts) == 1:
        return parts[0][0]

    def mean(name: str) -> float:
        return sum(share * getattr(profile, name) for profile, share in parts)

    def geometric_mean(name: str) -> float:
        return math.prod(max(getattr(profile, name), 1e-9) ** share for profile, share in parts)

    def pooled_sd(name: str) -> float:
        return math.sqrt(sum(share * getattr(profile, name) ** 2 for profile, share in parts))

    values = {}
    for field in fields(Profile):
        average = pooled_sd if field.name.endswith("_sd") else geometric_mean
        values[field.name] = average(field.name)

    # These may be zero or less, so each is what is left of a whole, or a plain mean.
    values["prefix_tokens"] = min(mean("prefix_tokens"), geometric_mean("first_tokens"))
    values["prompt_tokens"] = geometric_mean("first_tokens") - values["prefix_tokens"]
    values["tool_result_tokens"] = geometric_mean("growth_tokens") - values["output_tokens"]
    values["result_tokens"] = mean("result_tokens")
    values["tool_s"] = mean("tool_s")
    values["long_wait_rate"] = mean("long_wait_rate")
    return Profile(**values)


@dataclass(frozen=True)
class Calibration:
    """Everything that was fitted to real runs."""

    source: str
    roles: Mapping[str, Profile]
    models: Mapping[str, ModelSize]
    """By id: those that have real runs."""
    tokens_per_s: Mapping[str, float]
    """Output speed by model family."""
    failure_rate: float
    failure_sd: float
    """Failures cluster: the sd of the logarithm of a launch's own rate."""
    cache_miss_rate: float
    bulk_elasticity: float
    """Size sets the number of requests. Where the user gave that, this power of size sets the tokens in each."""
    summary_tokens: float

    def size_of(self, model_id: str) -> ModelSize:
        """Return a model's own size or, if it has no real runs, its nearest relative's with more doubt."""
        if model_id in self.models:
            return self.models[model_id]
        return self.models[nearest_relative(model_id, tuple(self.models))].for_relative()

    def speed(self, family: str, is_fast: bool = False) -> float:
        """Return a model family's output tokens a second."""
        tokens_per_s = self.tokens_per_s.get(family, self.tokens_per_s[""])
        if is_fast:
            return tokens_per_s * FAST_OUTPUT_SPEEDUP
        return tokens_per_s

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Calibration:
        """Return the calibration in the contents of roles.json, where each role adds its keys to `common`."""
        roles = {role: Profile(**(data["common"] | own)) for role, own in data["roles"].items()}
        models = {model: ModelSize(fitted_on=model, **own) for model, own in data["models"].items()}
        others = {key: value for key, value in data.items() if key not in ("common", "roles", "models")}
        return cls(roles=roles, models=models, **others)


@cache
def calibration() -> Calibration:
    """Return the fit that ships with wfsim."""
    content = files("wfsim.model").joinpath("data/roles.json").read_bytes()
    return Calibration.from_json(json.loads(content))
