"""How large and how variable agents are, by role, as fitted to real runs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, NamedTuple

from wfsim.model.model_names import shipped
from wfsim.model.model_sizes import RELATIVE_SD, ModelSize, nearest_relative, version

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
EXPECTED = "expected"
"""Stands among the roles for an agent of which 15 tool calls in 4 minutes are expected.

Every expectation is sized from it, so whatever real agents teach about all roles reaches those stages too.
"""
BATCH_EXPONENTS = (0.6, 1.1)
"""The 80% range of the power of its items with which an agent's cost grows. Real runs have shown both ends."""
SAME_WORK_SD = 0.1
"""How far a model may lie from its generation on the same work. It is doubled for one that has no real runs."""
FAST_OUTPUT_SPEEDUP = 2.5
"""The most that Anthropic promises; no fast run has been measured."""


class Instructions(NamedTuple):
    """The tokens that a user's own files add to each first context."""

    claude_md_tokens: float = 0
    """With the rules, and all that they import."""
    skills_tokens: float = 0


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
    guess_sd: float = 0.0
    """Of its cost, where its role is a guess. It shares the luck of the run's size."""
    long_wait_rate: float = 0.0
    """The share of its requests that follow a wait, as for a build, which only the one-hour cache outlives."""
    claude_md_share: float = 1 / 3
    skills_share: float = 1 / 3
    """Of its `prompt_tokens`. These two are guesses, until `with_instructions` has counted the user's files."""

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

    def with_instructions(self, own: Instructions) -> Profile:
        """Return the profile with more in its first context. That part is counted, so it adds no doubt."""
        prompt_tokens = self.prompt_tokens + sum(own)
        return replace(
            self,
            prompt_tokens=prompt_tokens,
            claude_md_share=(self.claude_md_share * self.prompt_tokens + own.claude_md_tokens)
            / prompt_tokens,
            skills_share=(self.skills_share * self.prompt_tokens + own.skills_tokens) / prompt_tokens,
            context_sd=self.context_sd * self.first_tokens / (self.first_tokens + sum(own)),
        )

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
    for name in ("result_tokens", "tool_s", "long_wait_rate"):
        values[name] = mean(name)
    return Profile(**values)


@dataclass(frozen=True)
class ExpectationFit:
    """How real agents went with what a model had expected of them."""

    source: str
    output_power: float
    """An agent's whole output grows with this power of its busy minutes."""
    reading_power: float
    """The whole of its tool results grows with this power of its requests."""
    partial_sd: float
    """The further doubt about a stage of which only one figure is expected."""
    newer_growth: float
    """For the same work, how much more each request adds to the context from the 5 generation on."""
    guess_sd: float
    """With no expectation, the further doubt about an agent's cost where its role is guessed from a script."""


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
    expectations: ExpectationFit

    def size_of(self, model_id: str) -> ModelSize:
        """Return a model's own size or, if it has no real runs, its nearest relative's with more doubt."""
        if model_id in self.models:
            return self.models[model_id]
        relative = self.models[nearest_relative(model_id, tuple(self.models))]
        return replace(relative, sd=math.hypot(relative.sd, RELATIVE_SD))

    def same_work_on(self, model_id: str) -> ModelSize:
        """Return a model's size at equal effort, for work that an expectation or real agents have sized.

        It is that of its generation. `size_of` differs more, since people give newer models larger tasks.
        """
        fitted_on = self.size_of(model_id).fitted_on
        is_newer = version(fitted_on) >= (5, 0)
        growth = self.expectations.newer_growth if is_newer else 1.0
        sd = SAME_WORK_SD if fitted_on == model_id else 2 * SAME_WORK_SD
        return ModelSize(fitted_on, requests=1.0, growth=growth, pace=1.0, spread=1.0, sd=sd)

    def speed(self, family: str, is_fast: bool = False) -> float:
        """Return a model family's output tokens a second."""
        tokens_per_s = self.tokens_per_s.get(family, self.tokens_per_s[""])
        if is_fast:
            return tokens_per_s * FAST_OUTPUT_SPEEDUP
        return tokens_per_s

    @classmethod
    def from_json(cls, data: Mapping[str, Any], expectations: Mapping[str, Any] | None = None) -> Calibration:
        """Return the calibration in the contents of roles.json, where each role adds its keys to `common`.

        `expectations` are the contents of expectations.json, if they are not those that ship with wfsim.
        """
        fit = dict(expectations or shipped("expectations.json"))
        by_role = {**data["roles"], EXPECTED: fit.pop("agent")}
        roles = {role: Profile(**(data["common"] | own)) for role, own in by_role.items()}
        models = {model: ModelSize(fitted_on=model, **own) for model, own in data["models"].items()}
        others = {key: value for key, value in data.items() if key not in ("common", "roles", "models")}
        return cls(roles=roles, models=models, expectations=ExpectationFit(**fit), **others)


@cache
def calibration() -> Calibration:
    """Return the fit that ships with wfsim."""
    return Calibration.from_json(shipped("roles.json"))
