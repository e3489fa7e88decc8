"""The mean agent of a Profile in closed form, so that a Profile can be solved for without simulating."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.roles import Calibration, Profile

UNITS = np.array([1, 1.25, 1.25, 0.1, 5])
"""What each class of token costs beside plain input: a measure of size that suits any model and lifetime."""

_LUCK = np.array([NormalDist().inv_cdf((step + 0.5) / 128) for step in range(128)])


class MeanAgent(NamedTuple):
    requests: float
    written_tokens: float
    read_tokens: float
    output_tokens: float

    @property
    def units(self) -> float:
        return float(UNITS @ (0, self.written_tokens, 0, self.read_tokens, self.output_tokens))


def mean_agent(profile: Profile, calibration: Calibration, width: int = 1) -> MeanAgent:
    """In a stage of this many agents, with every shared factor at its median, a warm prefix and no compaction."""
    ranks = np.arange(width, dtype=np.float64)[:, None]
    crowd = crowding(ranks, 1.0, profile.crowd_floor, profile.crowd_width)
    requests = np.maximum((profile.requests * np.exp(profile.agent_sd * _LUCK) * crowd).round(), 1)
    first = profile.prefix_tokens + profile.prompt_tokens
    growth = profile.output_tokens + profile.tool_result_tokens

    def contexts(count: Floats) -> Floats:
        return np.asarray(count * (first + growth * (count - 1) / 2))

    missed = calibration.cache_miss_rate * (contexts(requests - 1) - (requests - 1) * profile.prefix_tokens)
    read = profile.prefix_tokens + contexts(requests - 1) - missed
    columns = (requests, contexts(requests) - read, read, requests * profile.output_tokens)
    return MeanAgent(*(float(column.mean()) for column in columns))


def crowding(rank: Floats, items: Floats | float, floor: Floats | float, width: Floats | float) -> Floats:
    """The size of an agent's items beside the first item of a stage.

    Real stages of a dozen agents or more have smaller agents. Here a stage's first items are of full size and
    each further one adds less. An agent's size then depends on its own rank alone, so more items never cost
    less, and a stage of a thousand gets hardly more of a discount than the widest that was seen.
    """
    return np.asarray(floor + (1 - floor) * (width - rank).clip(0, items) / items)
