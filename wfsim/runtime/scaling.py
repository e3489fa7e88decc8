"""How an agent grows when it is given more to do: a batch of items, or a higher effort.

Its first context is a fixed cost, and the rest of its bill is multiplied. Part of that goes into larger
requests, as an agent reads several files at once, and it makes as many requests as the remainder pays for.

The mean agent of a Profile is here too, in closed form, so that a Profile can be solved for without simulating.
"""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.client import COMPACTION_MARGIN_TOKENS
from wfsim.model.prices import OUTPUT, READ, WRITE_5M
from wfsim.model.quantity import Z90
from wfsim.model.roles import BATCH_EXPONENTS, Calibration, Profile

_EXTREME_EXPONENTS = (0.45, 1.25)
_BULK_EXPONENT = 0.4
"""It is below every batch exponent, so that more work never takes fewer requests."""
_MOST_BULK = 4.0
"""However large the batch, a request is at most this many times the size of one for a single item."""
_EFFORT_EXPONENT_SD = 0.35
"""A published ratio of 3 then stands for 1.8 to 4.9."""
UNITS = np.array([1, 1.25, 1.25, 0.1, 5])
"""What each class of token costs beside plain input: a measure of size that suits any model and lifetime."""

_LUCK = np.array([NormalDist().inv_cdf((step + 0.5) / 128) for step in range(128)])
"""Evenly spaced quantiles of the standard normal, which stand in for draws."""


class RequestSizes(NamedTuple):
    """What an agent's requests are like."""

    first_tokens: Floats
    output_tokens: Floats
    growth_tokens: Floats
    window_tokens: Floats


def batch_exponent(luck: Floats) -> Floats:
    """Return the power of a batch's items with which its cost grows, at these standard normal scores."""
    low, high = BATCH_EXPONENTS
    exponent = (low + high) / 2 + (high - low) / 2 * luck / Z90
    return exponent.clip(*_EXTREME_EXPONENTS)


def effort_factor(published_ratio: Floats, luck: Floats) -> Floats:
    """Return what effort does to the cost at these standard normal scores. It never does the opposite."""
    return np.asarray(published_ratio ** np.maximum(1 + _EFFORT_EXPONENT_SD * luck, 0))


def bulk(work: Floats) -> Floats:
    """Return how much larger each request is for this many times the work."""
    return np.asarray(np.minimum(work**_BULK_EXPONENT, _MOST_BULK))


def variable_units(count: Floats, requests: RequestSizes) -> Floats:
    """Return the bill of this many requests, less the writing of the first context, in tokens of plain input."""
    prices = _RequestUnits.of(requests)
    later = count - 1
    growing = later * (prices.second + prices.rise * (later - 1) / 2)
    return np.asarray(prices.first + np.minimum(growing, later * prices.compacting))


def count_costing(units: Floats, requests: RequestSizes) -> Floats:
    """Return how many requests have these variable units: the inverse of `variable_units`, and at least 1."""
    prices = _RequestUnits.of(requests)
    left = np.maximum(units - prices.first, 0)
    # The positive root of rise/2 * later**2 + slope * later = left, in the form that allows a rise of 0.
    slope = np.maximum(prices.second - prices.rise / 2, 1e-9)
    growing = 2 * left / (slope + np.sqrt(slope**2 + 2 * prices.rise * left))
    return np.asarray(1 + np.maximum(growing, left / prices.compacting))


class _RequestUnits(NamedTuple):
    """What each of an agent's requests costs, in tokens of plain input."""

    first: Floats
    """Its output alone."""
    second: Floats
    rise: Floats
    """How much dearer each further request is than the one before, as it has more to read."""
    compacting: Floats
    """The average request of an agent that keeps filling its window, which is half full on average."""

    @classmethod
    def of(cls, requests: RequestSizes) -> _RequestUnits:
        output = UNITS[OUTPUT] * requests.output_tokens
        new = output + UNITS[WRITE_5M] * requests.growth_tokens
        fullest_tokens = np.maximum(requests.window_tokens - COMPACTION_MARGIN_TOKENS, requests.first_tokens)
        return cls(
            first=output,
            second=new + UNITS[READ] * requests.first_tokens,
            rise=UNITS[READ] * requests.growth_tokens,
            compacting=new + UNITS[READ] * (requests.first_tokens + fullest_tokens) / 2,
        )


class MeanAgent(NamedTuple):
    """The requests and billed tokens of an average agent."""

    requests: float
    written_tokens: float
    read_tokens: float
    output_tokens: float

    @property
    def units(self) -> float:
        """Its bill in tokens of plain input."""
        return float(UNITS @ (0, self.written_tokens, 0, self.read_tokens, self.output_tokens))


def mean_agent(profile: Profile, calibration: Calibration, width: int = 1) -> MeanAgent:
    """Return the mean agent of a stage of `width` agents.

    Every shared factor is at its median, the prefix is warm and no agent compacts.
    """
    ranks = np.arange(width, dtype=np.float64)[:, None]
    crowd = crowding(ranks, 1.0, profile.crowd_floor, profile.crowd_width)
    requests = np.maximum((profile.requests * np.exp(profile.agent_sd * _LUCK) * crowd).round(), 1)

    # Each request after the first reads the context of the one before it, unless it misses the cache.
    cacheable_tokens = _sum_of_contexts(profile, requests - 1)
    own_tokens = cacheable_tokens - (requests - 1) * profile.prefix_tokens
    read_tokens = profile.prefix_tokens + cacheable_tokens - calibration.cache_miss_rate * own_tokens
    written_tokens = _sum_of_contexts(profile, requests) - read_tokens
    return MeanAgent(
        requests=float(requests.mean()),
        written_tokens=float(written_tokens.mean()),
        read_tokens=float(read_tokens.mean()),
        output_tokens=float((requests * profile.output_tokens).mean()),
    )


def crowding(rank: Floats, items: Floats | float, floor: Floats | float, width: Floats | float) -> Floats:
    """Return the size of an agent's items beside the first item of a stage.

    Real stages of a dozen agents or more have smaller agents. Here a stage's first items are of full size and
    each further one adds less. An agent's size then depends on its own rank alone, so more items never cost
    less, and a stage of a thousand gets hardly more of a discount than the widest that was seen.
    """
    full_size_items = (width - rank).clip(0, items)
    return np.asarray(floor + (1 - floor) * full_size_items / items)


def _sum_of_contexts(profile: Profile, requests: Floats) -> Floats:
    return np.asarray(requests * (profile.first_tokens + profile.growth_tokens * (requests - 1) / 2))
