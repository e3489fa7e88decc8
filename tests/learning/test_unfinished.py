"""Agents that are still running, and what one stage says of the next."""

from dataclasses import replace
from math import pi

from pytest import approx

from wfsim.learning.unfinished import Running, Surprise, TypicalAgent, completed, with_shared_size
from wfsim.model.roles import calibration
from wfsim.records.observations import ObservedAgent

PRIOR = replace(calibration().roles["review"], run_sd=0.3, stage_sd=0.3, agent_sd=0.4)
EXPECTED = TypicalAgent(requests=10.5, output_tokens=1000, growth_tokens=2000, request_s=10)


def agent(requests):
    """An agent whose contexts are 10k, 12k, 14k and so on, each read from the cache by the next request."""
    contexts = [10_000 + 2000 * number for number in range(requests)]
    return ObservedAgent(
        model="claude-opus-5-5",
        seconds=10 * requests,
        requests=requests,
        units=1.25 * contexts[-1] + 0.1 * sum(contexts[:-1]) + 5 * 1000 * requests,
        first_tokens=10_000,
        first_read_tokens=0,
        output_tokens=1000 * requests,
        steady_requests=requests,
        risen_tokens=sum(contexts) - 10_000 * requests,
        cacheable_tokens=sum(contexts[:-1]),
        missed_tokens=0,
        cold_requests=0,
    )


def running(requests):
    return Running(agent(requests), context_tokens=8000 + 2000 * requests)


def test_a_running_agent_is_counted_as_the_longer_one_that_it_will_be():
    [longer] = completed([], [running(10)], EXPECTED, PRIOR).agents
    assert longer.requests > 10
    assert vars(longer) == approx(vars(agent(longer.requests)))


def test_an_agent_that_has_only_begun_says_nothing():
    assert completed([], [running(1)], EXPECTED, PRIOR).evidence == approx(0, abs=0.001)


def test_an_agent_at_the_median_says_what_half_a_normal_distribution_does():
    # Cutting a normal distribution at its mean takes 2/pi of its variance away.
    finished = [agent(requests) for requests in (7, 10, 11, 16)] * 50
    assert completed(finished, [running(10)], EXPECTED, PRIOR).evidence - 200 == approx(2 / pi, abs=0.01)


def test_a_run_shares_half_of_a_surprise_where_its_doubt_equals_the_stages():
    surprise = Surprise(EXPECTED._replace(requests=4 * 10.5), EXPECTED, PRIOR, evidence=1e9)
    usual = calibration().roles["verify"]
    moved = with_shared_size(calibration(), [surprise]).roles["verify"]
    assert (moved.requests, moved.growth_tokens) == approx((2 * usual.requests, usual.growth_tokens))
    assert moved.run_sd < usual.run_sd
