"""Agents that fail, and what it then costs to finish. An agent costs a cent unless the test says otherwise."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import wfsim
from tests.workflows import agents, cents, counts, forecast, ids, noise, warnings
from wfsim.api.loading import loads
from wfsim.model.draws import Draws
from wfsim.model.plan import Fate

FAILS, THROWS = "failure_rate: 100%", "schema: s, schema_miss_rate: 100%"


@pytest.mark.parametrize(
    ("steps", "called", "status"),
    [
        ("{agent: a, FAILS}", "a end", "completed"),
        ("{agent: a, THROWS}", "a", "failed"),
        ("{repeat: 2, steps: [{agent: a, FAILS}]}", "a:0 a:1 end", "completed"),
        ("{repeat: 2, steps: [{agent: a, THROWS}]}", "a:0", "failed"),
        ("{agent: a, count: 2, THROWS}", "a:0 a:1 end", "completed"),
        ("{pipeline: 1, steps: [{agent: a, FAILS}, agent: b]}", "a:0 end", "completed"),
        ("{pipeline: 1, steps: [{agent: a, THROWS}, agent: b]}", "a:0 end", "completed"),
        ("{pipeline: 1, steps: [{agent: a, count: 1, FAILS}, agent: b]}", "a:0:0 b:0 end", "completed"),
        (
            "{pipeline: 1, steps: [{repeat: 3, steps: [{agent: a, FAILS}]}, agent: b]}",
            "a:0:0 end",
            "completed",
        ),
        (
            "{pipeline: 1, steps: [{pipeline: 1, steps: [{agent: a, FAILS}]}, agent: b]}",
            "a:0:0 b:0 end",
            "completed",
        ),
        ("parallel: [[{agent: a, FAILS}, agent: b]]", "a b end", "completed"),
        ("parallel: [[{agent: a, THROWS}, agent: b]]", "a end", "completed"),
    ],
)
def test_where_a_null_and_a_throw_lead(steps, called, status):
    workflow = cents(f"- {steps}\n- agent: end".replace("FAILS", FAILS).replace("THROWS", THROWS))
    run = wfsim.trace(workflow)
    assert (ids(workflow), run.status, run.agents[0].state) == (called.split(), status, "failed")


def test_a_failed_agents_lists_are_empty():
    steps = "- {agent: a, count: 10, failure_rate: 20%, returns: {bugs: 3}}\n- {agent: b, count: bugs}"
    outcomes = forecast(cents(steps), 300).outcomes
    assert outcomes.stage_agents[1].tolist() == (3 * (10 - outcomes.failed_agents)).tolist()
    assert outcomes.failed_agents.mean() == approx(2, abs=noise(1.6, 300))


def test_failures_are_independent_and_do_not_end_the_run():
    chance = forecast(cents("- {agent: a, count: 10, failure_rate: 10%}")).chance
    assert (chance.agent_failure, chance.finishes) == (approx(1 - 0.9**10, abs=noise(0.23)), 1)


def test_a_failure_strikes_partway_and_is_billed_that_far():
    estimate = forecast(cents(f"- {{agent: a, {FAILS}}}", {"requests": 9}))
    # Each of the nine requests is as likely to be the last.
    assert estimate.tokens.output.mean / 250 == approx(5, abs=noise(80 / 12))
    assert estimate.seconds.mean == approx(estimate.tokens.output.mean / 25)


def test_exact_agents_never_fail_by_default():
    estimate = forecast(cents("- {agent: a, count: 5 to 50}"), 300)
    assert (estimate.chance.agent_failure, estimate.to_finish.usd) == (0, estimate.usd)


def test_a_rate_of_zero_turns_the_roles_failures_off():
    assert (
        forecast(wfsim.loads("steps: [{agent: a, count: 50, failure_rate: 0}]"), 100).chance.agent_failure
        == 0
    )


@pytest.mark.parametrize(("settings", "attempts"), [({}, 5), ({"structured_output_attempts": 2}, 2)])
def test_each_schema_miss_is_one_more_request(settings, attempts):
    agent = agents(cents(f"- {{agent: a, {THROWS}}}", **settings))["a"]
    # A retry reads the last context, writes the last answer and gives another.
    read = sum(1_000 + 250 * retry for retry in range(attempts - 1))
    assert agent.requests == attempts
    assert agent.usd == approx(0.01 + (attempts - 1) * (0.00125 + 0.005) + read * 0.2e-6)


def test_a_throw_takes_five_misses_in_a_row():
    estimate = forecast(cents("- {agent: a, schema: s, schema_miss_rate: 70%}"))
    assert estimate.chance.uncaught_throw == approx(0.7**5, abs=noise(0.14))
    assert estimate.chance.finishes == approx(1 - estimate.chance.uncaught_throw)
    assert estimate.tokens.output.mean / 250 == approx((1 - 0.7**5) / 0.3, abs=noise(2.5))
    assert warnings(estimate)["uncaught_throw"].facts["schema_attempts"] == 5


def test_an_item_is_lost_only_to_five_misses():
    steps = "- {pipeline: 10, steps: [{agent: a, schema: s, schema_miss_rate: 50%}, agent: b]}"
    assert counts(cents(steps), 500)["b"] == approx(10 * 31 / 32, abs=noise(0.3, 500))


def test_finishing_a_fan_out_pays_again_only_for_what_failed():
    estimate = forecast(cents("- {agent: a, count: 10, failure_rate: 20%}"), 300)
    # Each agent takes 1 / 0.8 attempts, with a variance of 0.2 / 0.8².
    assert estimate.usd.mean == approx(0.1)
    assert estimate.to_finish.usd.mean == approx(0.125, abs=0.01 * noise(3.125, 250))
    assert estimate.to_finish.relaunch_chance == approx(1 - 0.8**10, abs=noise(0.1, 300))


@pytest.mark.parametrize(("client", "reruns"), [("2.1.358", 0), ("2.1.330", 8)])
def test_an_older_client_pays_again_for_the_rest_of_the_fan_out(client, reruns):
    steps = "- parallel: [{agent: first, failure_rate: 25%}, {agent: others, count: 8}]"
    relaunches = 0.25 / 0.75
    extra = forecast(cents(steps, client=client), 400).to_finish.usd.mean - 0.09
    assert extra * 100 / (1 + reruns) == approx(relaunches, abs=noise(0.45, 400))


def test_finishing_pays_again_for_what_awaited_the_failure():
    steps = "- {agent: early, count: 5}\n- {agent: a, failure_rate: 25%}\n- {agent: late, count: 3}"
    assert forecast(cents(steps), 400).to_finish.usd.mean == approx(
        0.05 + 0.04 / 0.75, abs=0.04 * noise(0.45, 400)
    )


def test_an_agent_that_always_fails_is_said_never_to_finish():
    estimate = forecast(cents(f"- {{agent: a, {FAILS}}}"), 20)
    assert (estimate.to_finish.gives_up_chance, estimate.to_finish.usd.mean) == (1, approx(0.11))
    assert "never_finishes" in warnings(estimate)


@pytest.mark.parametrize("forced", [[2**63 + 5], [2**64 - 1, 2**63 + 5]])
def test_a_call_can_be_made_to_fail_whatever_its_key(forced):
    workflow = loads("steps: [{agent: a, failure_rate: 0}]")
    failures = replace(workflow.failures(), forced=np.array(forced, np.uint64))
    keys = np.array([3, 2**63 + 5, 2**63 + 6], np.uint64)
    fates = failures.fates(workflow.stages[0], Draws(0, np.arange(1)), np.zeros(3, np.int64), keys)
    assert fates.tolist() == [Fate.SUCCEEDS, Fate.FAILS_AT_ONCE, Fate.SUCCEEDS]
