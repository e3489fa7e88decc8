"""Streaks of requests, against sums that are worked out beside them."""

from dataclasses import replace

import numpy as np
import pytest

from wfsim.model.ledger import Requests, Streaks
from wfsim.model.prices import Tariff, TokenRates

RATES = TokenRates(input=0, cache_write_5m=10e6, cache_write_1h=20e6, cache_read=1e6, output=100e6)
"""A token written costs $10, or $20 for an hour. One read costs $1, and one of output $100."""
DOUBLE = TokenRates(*(2 * rate for rate in RATES))


def tariff(long_above_tokens):
    return Tariff(
        model="m",
        rates=RATES,
        long_rates=DOUBLE,
        long_above_tokens=long_above_tokens,
        window_tokens=1000,
        least_cached_tokens=0,
        is_fast=False,
        source="list",
    )


# Contexts of 100, 110 and 120 tokens. The first request reads 40 and writes 60.
THREE = Streaks(
    agent=np.array([0]),
    count=np.array([3]),
    first=Requests(np.array([0]), np.array([7.0]), np.array([9.0]), np.array([[0.0], [60], [0], [40], [1]])),
    context_tokens=np.array([100.0]),
    growth_tokens=np.array([10.0]),
    request_s=np.array([2.0]),
    is_long_lived=np.array([False]),
)
REQUEST_USD = [600 + 40 + 100, 100 + 100 + 100, 100 + 110 + 100]


def test_each_later_request_reads_the_one_before_and_writes_the_growth():
    requests = THREE.one_by_one()
    assert requests.tokens.T.tolist() == [[0, 60, 0, 40, 1], [0, 10, 0, 100, 1], [0, 10, 0, 110, 1]]
    assert requests.start_s.tolist() == [7, 9, 11]
    assert requests.end_s.tolist() == [9, 11, 13]
    assert THREE.tokens.T.tolist() == [[0, 80, 0, 250, 3]]
    assert THREE.last_context_tokens.tolist() == [120]


def test_later_requests_write_to_the_streaks_own_cache():
    assert replace(THREE, is_long_lived=np.array([True])).tokens.T.tolist() == [[0, 60, 20, 250, 3]]


@pytest.mark.parametrize(
    ("long_above_tokens", "short_requests"), [(99, 0), (100, 1), (109, 1), (110, 2), (120, 3), (np.inf, 3)]
)
def test_only_the_requests_above_the_threshold_pay_the_long_rates(long_above_tokens, short_requests):
    expected_usd = sum(REQUEST_USD[:short_requests]) + 2 * sum(REQUEST_USD[short_requests:])
    assert THREE.usd([tariff(long_above_tokens)]).sum() == expected_usd


@pytest.mark.parametrize(("long_above_tokens", "factor"), [(99, 2), (100, 1)])
def test_a_context_that_does_not_grow_keeps_its_rates(long_above_tokens, factor):
    level = replace(THREE, growth_tokens=np.array([0.0]))
    assert level.usd([tariff(long_above_tokens)]).sum() == factor * (740 + 200 + 200)
