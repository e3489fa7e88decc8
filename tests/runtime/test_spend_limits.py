"""The dollar cap, the usage limit and rate limits. An agent costs a cent unless the test says otherwise."""

import pytest
from pytest import approx

import wfsim
from tests.workflows import LEADER_USD, SIBLING_USD, cents, example, forecast, warnings

TEN_IN_TURN = "- {repeat: 10, steps: [agent: a]}"
HOUR = 3600


def window(cents_in_all, **keys):
    """A usage window that is worth this many agents."""
    return {"usd_per_percent": cents_in_all / 100 / 100, "resets_in": "2h", **keys}


def states(run):
    return [agent.state for agent in run.agents]


@pytest.mark.parametrize(
    ("cap", "status", "usd", "seconds", "met"),
    [
        (0.035, "killed", 0.04, 40.1, 1),
        (0.04, "killed", 0.04, 40.1, 1),
        (0.041, "killed", 0.05, 50.1, 1),
        (0.095, "completed", 0.1, 100, 1),  # the last response crosses it
        (0.101, "completed", 0.1, 100, 0),
    ],
)
def test_the_cap_is_checked_after_each_response(cap, status, usd, seconds, met):
    workflow = cents(TEN_IN_TURN, max_budget_usd=cap)
    run, chance = wfsim.trace(workflow), forecast(workflow).chance
    assert (run.status, run.usd, run.seconds) == (status, usd, seconds)
    assert (chance.budget, chance.finishes) == (met, status == "completed")


def test_the_overshoot_is_what_finishes_together():
    workflow = cents("- {agent: a, count: 24}", concurrency=8, max_budget_usd=0.015)
    risk = forecast(workflow).budget
    assert states(wfsim.trace(workflow)) == ["completed"] * 8 + ["stopped"] * 8 + ["queued"] * 8
    assert (risk.overshoot_usd.p50, risk.lost_usd.p50) == (0.065, 0)
    assert risk.work_left_share.p50 == approx(2 / 3)


def test_an_aborted_stream_is_billed_for_its_input():
    steps = "- parallel: [agent: quick, {agent: slow, usage: {request_time: 60}}]"
    estimate = forecast(cents(steps, max_budget_usd=0.01))
    assert estimate.budget.lost_usd.p50 == approx(0.005, abs=10 * 20e-6)  # and a few output tokens
    assert estimate.usd.p50 == approx(0.01 + estimate.budget.lost_usd.p50)


def test_finishing_after_a_kill_pays_only_for_what_was_left():
    assert forecast(cents(TEN_IN_TURN, max_budget_usd=0.04)).to_finish.usd.mean == approx(0.1)


def test_the_cost_to_finish_is_the_whole_jobs_past_a_kill_and_the_agent_cap():
    estimate = forecast(cents("- {agent: a, count: 1200}", concurrency=10, max_budget_usd=1))
    assert (estimate.usd.p50, estimate.to_finish.usd.p50, estimate.without_limits.usd.p50) == (1, 12, 12)


def test_the_chance_of_meeting_the_cap_follows_the_range():
    estimate = forecast(cents("- {agent: a, count: 10 to 40}", concurrency=1, max_budget_usd=0.405))
    assert estimate.chance.budget == approx(0.1, abs=0.04)
    assert estimate.usd.p95 == 0.41


@pytest.mark.parametrize("steps", [TEN_IN_TURN, "- {agent: a, count: 2 to 30}", "- {agent: a, chance: 1%}"])
def test_a_healthy_run_rarely_meets_the_suggested_cap(steps):
    estimate = forecast(cents(steps))
    cap = estimate.suggested_cap
    capped = forecast(cents(steps, max_budget_usd=cap.usd))
    assert capped.chance.budget == cap.chance <= 0.02
    assert estimate.usd.p95 < cap.usd <= max(3 * estimate.usd.p95, 0.01)
    assert f'claude -p "PROMPT" --max-budget-usd {cap.usd:g} ' in cap.command


@pytest.mark.parametrize("agents", [1001, 5000])
def test_no_cap_is_suggested_for_a_job_that_cannot_finish(agents):
    answer = forecast(cents(f"- {{agent: a, count: {agents}}}")).to_json()
    assert (answer["suggested_cap"], answer["suggested_max_budget_usd"]) == (None, None)


def test_the_suggested_cap_ignores_a_cap_that_is_too_low():
    assert forecast(cents(TEN_IN_TURN, max_budget_usd=0.02)).suggested_max_budget_usd > 0.1


@pytest.mark.parametrize(
    ("seconds", "settings", "traps"),
    [
        (601, {}, ""),
        (600, {"unattended": True}, "bare max_turns"),
        (601, {"unattended": True}, "bare max_turns background_ceiling"),
        (600, {"max_budget_usd": 5}, "bare max_turns killed_reports_success"),
    ],
)
def test_the_traps_of_an_unattended_run_are_named_where_they_apply(seconds, settings, traps):
    estimate = forecast(cents("- agent: a", {"request_time": seconds}, **settings))
    assert set(warnings(estimate)) == set(traps.split())


def test_a_run_within_the_usage_limit_shows_its_share():
    estimate = forecast(cents(TEN_IN_TURN, usage_limit=window(40, used="70%")))
    assert (estimate.usage_limit.share.p50, estimate.chance.usage_limit, estimate.seconds.p50) == (
        0.25,
        0,
        100,
    )


def test_a_run_waits_for_the_reset():
    estimate = forecast(cents(TEN_IN_TURN, usage_limit=window(40, used="90%")))  # four agents are left
    assert (estimate.chance.usage_limit, estimate.chance.finishes, estimate.usd.p50) == (1, 1, 0.1)
    assert (estimate.usage_limit.wait_s.p50, estimate.seconds.p50) == (2 * HOUR - 40, 2 * HOUR + 60)


def test_a_window_is_fresh_and_five_hours_long_unless_told():
    run = wfsim.trace(cents(TEN_IN_TURN, usage_limit={"usd_per_percent": 0.0004, "auto_continue": False}))
    waiting = wfsim.trace(cents(TEN_IN_TURN, usage_limit={"usd_per_percent": 0.0006}))
    assert (run.usd, waiting.seconds) == (0.04, 5 * HOUR + 40)


def test_a_window_that_is_used_up_delays_the_start():
    run = wfsim.trace(cents(TEN_IN_TURN, usage_limit=window(40, used="100%")))
    assert (run.agents[0].first_request_s, run.usd) == (2 * HOUR, 0.1)


def test_a_reset_that_comes_in_time_means_no_wait():
    estimate = forecast(cents(TEN_IN_TURN, usage_limit=window(40, used="90%", resets_in=35)))
    assert (estimate.chance.usage_limit, estimate.seconds.p50) == (0, 100)


@pytest.mark.parametrize(
    ("keys", "settings", "waits"),
    [
        ({}, {"unattended": True}, False),
        ({}, {"max_budget_usd": 99}, False),
        ({}, {"client": "2.1.270"}, False),
        ({}, {"client": "2.1.271"}, True),
        ({"interactive": False}, {}, False),
        ({"auto_continue": False}, {}, False),
        ({"resets_in": "24h"}, {}, True),
        ({"resets_in": "24h1m"}, {}, False),
    ],
)
def test_the_conditions_for_a_wait(keys, settings, waits):
    workflow = cents(TEN_IN_TURN, usage_limit=window(40, used="90%", **keys), **settings)
    run, estimate = wfsim.trace(workflow), forecast(workflow)
    assert states(run) == ["completed"] * 4 + ["completed" if waits else "failed"] * 6
    assert (run.usd, estimate.chance.finishes) == (0.1 if waits else 0.04, waits)
    assert (estimate.usage_limit.wait_chance, estimate.usage_limit.fail_chance) == (waits, not waits)
    assert estimate.to_finish.usd.mean == approx(0.1)


def test_the_first_call_leads_its_siblings_even_if_the_limit_will_interrupt_it():
    steps = "- parallel: [{agent: long, usage: {requests: 30}}, {agent: short}]"
    limit = {"usd_per_percent": 0.3, "used": "99%", "resets_in": "1h"}  # 30 cents: past the short one's end
    long, short = wfsim.trace(example(steps, usage_limit=limit)).agents
    assert (long.attempts, short.attempts) == (2, 1)
    assert (long.first_request_s, short.first_request_s) == (0, 1)


def test_a_run_waits_twice_and_fails_the_third_time():
    workflow = cents(TEN_IN_TURN, usage_limit=window(3))
    run = wfsim.trace(workflow)
    assert states(run) == ["completed"] * 9 + ["failed"]
    assert [run.agents[n].first_request_s for n in (0, 3, 6)] == [0, 2 * HOUR, 7 * HOUR]
    assert warnings(forecast(workflow))["usage_limit"].facts["why_no_wait"] == "waits_used_up"


def test_a_weekly_limit_is_not_waited_for_again():
    run = wfsim.trace(cents(TEN_IN_TURN, usage_limit=window(3, resets_in="20h")))
    assert states(run) == ["completed"] * 6 + ["failed"] * 4


@pytest.mark.parametrize(("resets_in", "second_usd"), [("2m", SIBLING_USD), ("2h", LEADER_USD)])
def test_the_cache_is_cold_after_a_long_wait(resets_in, second_usd):
    limit = {"usd_per_percent": 0.11, "used": "99%", "resets_in": resets_in}
    run = wfsim.trace(example("- agent: a\n- agent: b", usage_limit=limit))
    assert [agent.usd for agent in run.agents] == [LEADER_USD, second_usd]


def test_an_agent_that_the_limit_interrupts_starts_over():
    workflow = example("- agent: a", usage_limit={"usd_per_percent": 0.05, "used": "99%", "resets_in": "1h"})
    run, estimate = wfsim.trace(workflow), forecast(workflow)
    first_request_usd = 0.012 * 5 + 0.0005 * 20
    [agent] = run.agents
    assert (agent.state, agent.attempts, agent.requests) == ("completed", 2, 1 + 3)
    assert (agent.usd, agent.displayed_tokens) == (approx(first_request_usd + 0.1152), 16_000)
    assert (estimate.agents.p50, estimate.tokens.displayed.p50, run.seconds) == (1, 16_000, HOUR + 30)


def test_the_chance_of_the_usage_limit_follows_the_doubt_about_its_size():
    # Ten cents fit unless the window is below its 10th percentile.
    estimate = forecast(cents(TEN_IN_TURN, usage_limit={"usd_per_percent": "0.001 to 0.004"}), 400)
    assert estimate.chance.usage_limit == approx(0.1, abs=0.06)


def peaks(estimate):
    return {(peak.model, peak.measure): (peak.peak.p50, peak.limit) for peak in estimate.rate_limit.peaks}


def test_the_peak_minute_leaves_out_cache_reads():
    assert peaks(forecast(example(rate_limit="start"))) == {
        ("claude-opus-5-5", "rpm"): (12, 1_000),
        ("claude-opus-5-5", "itpm"): (34_000, 2_000_000),
        ("claude-opus-5-5", "otpm"): (6_000, 400_000),
    }


@pytest.mark.parametrize(("gap", "peak"), [(59, 20), (60, 11)])
def test_the_peak_minute_may_start_at_any_time(gap, peak):
    steps = f"""
        - {{agent: first, usage: {{request_time: 4}}}}
        - {{agent: a, count: 10, usage: {{request_time: {gap}}}}}
        - {{agent: b, count: 10}}
    """
    assert forecast(cents(steps, rate_limit={"rpm": 99})).rate_limit.peaks[0].peak.p50 == peak


def test_each_model_has_limits_of_its_own_unless_its_versions_are_pooled():
    models = ("opus-4-7", "opus-4-8", "sonnet", "fable")
    steps = "\n".join(f"- {{agent: a{n}, model: {model}}}" for n, model in enumerate(models))
    output = {
        pool: own
        for (pool, measure), own in peaks(forecast(cents(steps, rate_limit="build"))).items()
        if measure == "otpm"
    }
    assert output == {
        "claude-opus-4.x": (500, 1_000_000),
        "claude-sonnet-5-6": (250, 1_000_000),
        "claude-fable-5.x": (250, 300_000),
    }


@pytest.mark.parametrize("limit", [{"rpm": 60}, {"itpm": 60_000}, {"otpm": 15_000}])
def test_time_never_beats_tokens_over_the_limit(limit):
    # Each limit allows 60 agents a minute, and a slot runs 6.
    estimate = forecast(cents("- {agent: a, count: 300}", concurrency=64, rate_limit=limit))
    assert (estimate.seconds.p50, estimate.usd.p50) == (300, 3)
    assert (estimate.rate_limit.chance, estimate.rate_limit.safe_concurrency) == (1, 10)
    assert warnings(estimate)["rate_limit"].facts["safe_concurrency"] == 10


@pytest.mark.parametrize(("rpm", "safe"), [(5, None), (6, 1), (120, 20), (300, 256)])
def test_the_highest_safe_concurrency(rpm, safe):
    estimate = forecast(cents("- {agent: a, count: 300}", rate_limit={"rpm": rpm}))
    assert estimate.rate_limit.safe_concurrency == safe
    assert estimate.seconds.p50 == max(190, 300 * 60 / rpm)


@pytest.mark.parametrize(("seed", "concurrency"), [(0, 64), (1, 64), (2, 2)])
def test_the_safe_concurrency_is_safe_nine_times_in_ten(seed, concurrency):
    usage = {"requests": "1 to 4", "request_time": "5 to 40", "prompt_tokens": "1k to 4k"}
    workflow = cents("- {agent: a, count: 60}", usage, concurrency=concurrency, rate_limit={"itpm": 100_000})

    def risk(slots):
        return forecast(workflow.with_values({"concurrency": slots}), 100, seed=seed).rate_limit

    safe = risk(concurrency).safe_concurrency
    assert risk(safe).chance <= 0.1 < risk(safe + 2).chance
