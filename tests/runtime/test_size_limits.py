"""The limits of 4,096 items and 1,000 agents, and the Large workflow warning. An agent costs a cent."""

import pytest
from pytest import approx

import wfsim
from tests.workflows import cents, counts, forecast, noise, warnings

REPORT = "\n- agent: report"


@pytest.mark.parametrize(
    ("steps", "status", "capped"),
    [
        ("- {agent: a, count: 1000}", "completed", 0),
        ("- {agent: a, count: 999}" + REPORT, "completed", 0),
        ("- {agent: a, count: 1001}", "completed", 1),  # in a fan-out the throw is a null
        ("- {agent: a, count: 1000}" + REPORT, "failed", 1),
        ("- {agent: a, count: 4096}" + REPORT, "failed", 1),
        ("- {repeat: 1000, steps: [agent: a]}", "completed", 0),
        ("- {repeat: 1001, steps: [agent: a]}", "failed", 1),
        ("- {repeat: 1000000000, steps: [agent: a]}", "failed", 1),
        ("- {repeat: 5000, steps: [{agent: a, count: 3}]}", "completed", 1),
        ("- {repeat: 100, steps: [{agent: a, count: 100}]}" + REPORT, "failed", 1),
        ("- {repeat: 999, steps: [{repeat: 999, steps: [{repeat: 999, steps: [agent: a]}]}]}", "failed", 1),
        ("- {pipeline: 4096, steps: [{pipeline: 4096, steps: [agent: a]}]}", "completed", 1),
    ],
)
def test_a_run_starts_a_thousand_agents_at_most(steps, status, capped):
    run, chance = wfsim.trace(cents(steps)), forecast(cents(steps)).chance
    assert (len(run.agents), run.usd, run.status) == (1000, 10, status)
    assert (chance.agent_cap, chance.finishes, chance.item_cap) == (capped, 1 - capped, 0)


@pytest.mark.parametrize(
    ("step", "status", "agents", "throws"),
    [
        ("{pipeline: 4096, steps: [stop: 1]}", "completed", 2, 0),
        ("{pipeline: 4097, steps: [stop: 1]}", "failed", 1, 1),
        ("{agent: a, count: 4097}", "failed", 1, 1),
        ("{pipeline: 5000, cap: 3, steps: [agent: a]}", "completed", 5, 0),
        ("{pipeline: 5000, per_agent: 100, steps: [agent: a]}", "completed", 52, 0),
        ("{pipeline: 2, steps: [agent: a, {agent: b, count: 4097}, agent: c]}", "completed", 4, 1),
        ("parallel: [agent: a, [{agent: b, count: 4097}, agent: c]]", "completed", 3, 1),
    ],
)
def test_a_fan_out_of_more_than_4096_items_throws(step, status, agents, throws):
    workflow = cents(f"- agent: discover\n- {step}{REPORT}")
    run, chance = wfsim.trace(workflow), forecast(workflow).chance
    assert (run.status, len(run.agents), chance.item_cap, chance.finishes) == (
        status,
        agents,
        throws,
        1 - throws,
    )


@pytest.mark.parametrize(
    ("steps", "agents"),
    [
        ("- {agent: a, count: 1200}" + REPORT, 1201),
        ("- agent: discover\n- {agent: a, count: 5000}" + REPORT, 5002),
        ("- {repeat: 40000, steps: [agent: a, agent: b]}", 80_000),
        ("- {pipeline: 4096, steps: [{pipeline: 4096, steps: [agent: a]}]}", 4096**2),
    ],
)
def test_what_finishing_would_have_cost(steps, agents):
    estimate = forecast(cents(steps))
    whole = estimate.without_limits
    assert (whole.agents.p50, whole.usd.p50) == (agents, approx(agents / 100))
    assert whole.work_share == approx(estimate.agents.p50 / agents)
    assert any(
        f"Finishing would take about {agents:,} agents" in one.message for one in warnings(estimate).values()
    )


@pytest.mark.parametrize(
    ("loop", "per_item"),
    [
        ("steps: [agent: a, stop: 10%]", (1 - 0.9**12) / 0.1),
        ("decay: 50%, steps: [{agent: a, returns: {bugs: 4}}, {agent: b, count: bugs}]", 12 + 8),
    ],
)
def test_what_finishing_would_have_cost_allows_for_stops_and_decay(loop, per_item):
    whole = forecast(cents(f"- {{pipeline: 3000, steps: [{{repeat: 12, {loop}}}]}}"), 3).without_limits
    assert whole.usd.mean == approx(30 * per_item, rel=0.04)


def test_the_chance_of_the_cap_follows_the_range():
    estimate = forecast(cents("- {agent: a, count: 250 to 1000}"), 200)  # 1,000 is its 90th percentile
    assert estimate.chance.agent_cap == approx(0.1, abs=0.05)
    assert estimate.without_limits.usd.p10 > 10


def test_the_first_stage_of_every_item_comes_before_any_second():
    workflow = cents("- {pipeline: 4096, steps: [stop: 50%, agent: a, {agent: b, count: 3}]}")
    assert counts(workflow, 5) == {"a": 1000, "b": 0}


def test_items_that_the_cap_shuts_out_do_not_skip_to_their_last_step():
    workflow = cents("- {pipeline: 100, steps: [agent: a, {agent: b, count: 50}, agent: c]}", concurrency=256)
    uneven = workflow.with_values({"a.chance": "50%"})  # half of the items get to `b` at once
    assert counts(workflow, 1) == {"a": 100, "b": 900, "c": 0}
    assert counts(uneven, 5)["c"] == 0


def test_loops_that_run_side_by_side_share_the_cap():
    steps = "- {pipeline: 100, steps: [{repeat: 100, steps: [agent: a]}, agent: b]}"
    run = wfsim.trace(cents(steps, concurrency=256))
    assert {agent.id for agent in run.agents} == {f"a:{item}:{n}" for item in range(100) for n in range(10)}
    assert run.seconds == 100


def test_fan_outs_in_loops_side_by_side_share_the_cap():
    steps = "- {pipeline: 10, steps: [{repeat: 50, steps: [{agent: a, count: 20}]}]}"
    run = wfsim.trace(cents(steps, concurrency=256))
    assert {agent.id.split(":")[2] for agent in run.agents} == set("01234")  # 5 rounds of 200
    assert run.seconds == 50


def test_few_calls_among_many_items_are_all_found():
    workflow = cents("- {pipeline: 4000, steps: [{agent: a, chance: 2%}]}")
    assert counts(workflow, 30)["a"] == approx(80, abs=noise(80, 30))


def test_deeply_nested_loops_that_stop_early():
    steps = "agent: a"
    for _ in range(6):
        steps = f"{{repeat: 50, steps: [{steps}, stop: 80%]}}"
    assert counts(cents(f"- {steps}"), 200)["a"] == approx(1.25**6, abs=noise(12, 200))


def test_long_loops_in_many_items():
    workflow = cents("- {pipeline: 300, steps: [{repeat: 1000, steps: [agent: a, stop: 50%]}]}")
    assert counts(workflow, 20)["a"] == approx(600, abs=noise(600, 20))


@pytest.mark.parametrize(
    ("agents", "settings", "warns"),
    [
        (25, {}, 0),
        (26, {}, 1),
        (26, {"ultracode": True}, 0),
        (26, {"size_guideline": "unrestricted"}, 1),
        (4, {"size_guideline": "small"}, 0),
        (6, {"size_guideline": "small"}, 1),
        (11, {"size_guideline": "medium"}, 1),
        (49, {"size_guideline": "large"}, 0),
        (51, {"size_guideline": "large"}, 1),
    ],
)
def test_the_large_workflow_warning_counts_agents(agents, settings, warns):
    estimate = forecast(cents(f"- {{agent: a, count: {agents}}}", **settings))
    assert (estimate.chance.large_workflow_warning, estimate.agents.p50) == (warns, agents)


@pytest.mark.parametrize(("context", "warns"), [(500_000, 0), (500_001, 1)])
def test_the_large_workflow_warning_counts_displayed_tokens_and_not_billed_ones(context, warns):
    usage = {"requests": 5, "prompt_tokens": context - 4 * 250}
    assert forecast(cents("- {agent: a, count: 3}", usage)).chance.large_workflow_warning == warns
