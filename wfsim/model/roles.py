"""How large and how variable agents are, by role, as fitted to real runs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

ROLES = ("general", "explore", "research", "review", "verify", "implement", "operate", "design", "synthesize")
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


@dataclass(frozen=True)
class Calibration:
    """Everything that was fitted to real runs."""

    source: str
    roles: Mapping[str, Profile]
    tokens_per_s: Mapping[str, float]
    """Output speed by model family."""
    failure_rate: float
    failure_sd: float
    """Failures cluster: the sd of the logarithm of a launch's own rate."""
    cache_miss_rate: float
    bulk_elasticity: float
    """Size sets the number of requests. Where the user gave that, this power of size sets the tokens in each."""
    summary_tokens: float

    def speed(self, family: str, is_fast: bool = False) -> float:
        """Output tokens a second."""
        return self.tokens_per_s.get(family, self.tokens_per_s[""]) * (FAST_OUTPUT_SPEEDUP if is_fast else 1)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Calibration:
        roles = {role: Profile(**{**data["common"], **own}) for role, own in data["roles"].items()}
        return cls(roles=roles, **{key: data[key] for key in data.keys() - {"common", "roles"}})


@cache
def calibration() -> Calibration:
    return Calibration.from_json(json.loads(files("wfsim.model").joinpath("data/roles.json").read_bytes()))
