"""The plugin's cap. An agent is one request, of a cent and ten seconds, unless the test says otherwise."""

import csv
import re

import pytest
from pytest import approx

import wfsim
from tests.workflows import LEADER_USD, cents, example, forecast, warnings

TEN_IN_TURN = "- {repeat: 10, steps: [agent: a]}"


@pytest.mark.parametrize(("cap", "spent"), [(0.035, 0.04), (0.04, 0.04), (0.041, 0.05), (0.09, 0.09)])
def test_no_request_starts_once_the_cap_is_met(cap, spent):
    risk = forecast(cents(TEN_IN_TURN, cap_usd=cap)).cap
    assert (risk.usd, risk.chance) == (cap, 1)
    assert (risk.spent_usd.p50, risk.rest_usd.p50, risk.total_usd.p50) == approx((spent, 0.1 - spent, 0.1))


@pytest.mark.parametrize("cap", [0.095, 0.1, 5])
def test_a_run_that_only_its_last_request_takes_past_the_cap_completes(cap):
    estimate = forecast(cents(TEN_IN_TURN, cap_usd=cap))
    assert (estimate.cap.chance, estimate.cap.rest_usd) == (0, None)
    assert "cap" not in warnings(estimate)


def test_requests_in_flight_finish_and_are_kept():
    steps = "- parallel: [{repeat: 3, steps: [agent: quick]}, {agent: slow, usage: {request_time: 60}}]"
    risk = forecast(cents(steps, cap_usd=0.01)).cap
    assert (risk.spent_usd.p50, risk.rest_usd.p50) == approx((0.02, 0.02))


def test_what_followed_a_failed_agent_is_paid_for_again():
    # The failing agent makes its one request in each launch, and all ten run again after it.
    risk = forecast(cents("- {agent: first, failure_rate: 100%}\n" + TEN_IN_TURN, cap_usd=0.055)).cap
    assert (risk.spent_usd.p50, risk.rest_usd.p50) == approx((0.06, 0.11))


def test_an_interrupted_agent_in_a_worktree_is_paid_for_again_in_full():
    risk = forecast(example("- {agent: a, isolation: worktree}", cap_usd=0.001)).cap
    assert risk.rest_usd.p50 == approx(LEADER_USD)


def test_an_interrupted_agent_goes_on_with_a_cold_cache():
    # Its contexts are 12k, 14k and 16k. The last request would have read 14k at $0.20 a million, and writes it at $5.
    risk = forecast(example("- agent: a", cap_usd=0.09)).cap
    assert risk.total_usd.p50 == approx(LEADER_USD + 14_000 * (5 - 0.2) / 1e6)


def test_the_other_figures_are_those_of_the_whole_job():
    estimate = forecast(cents(TEN_IN_TURN, cap_usd=0.03))
    assert (estimate.usd.p50, estimate.chance.finishes) == (approx(0.1), 1)
    assert not estimate.workflow.settings.is_unattended
    assert forecast(cents(TEN_IN_TURN)).cap is None


def test_a_cap_at_the_median_stops_half_of_the_runs():
    workflow = cents("- {repeat: n, steps: [agent: a]}", inputs={"n": "50 to 200"}, cap_usd=1)
    assert forecast(workflow).cap.chance == approx(0.5, abs=0.02)


def test_the_report_and_json_give_the_chance_and_the_cost_to_finish(cli):
    flags = ("estimate", "review", "--trials", 50, "--set")
    cap = cli(*flags, "cap_usd=$1", "--json").json["cap"]
    assert (cap["usd"], cap["chance"]) == (1, 1)
    assert cap["total_usd"]["mean"] == approx(cap["spent_usd"]["mean"] + cap["rest_usd"]["mean"])
    assert "The plugin's $1 cap stops all runs" in cli(*flags, "cap_usd=1").out
    assert "cap stops no simulated run" in cli(*flags, "cap_usd=90000").out


@pytest.mark.parametrize("files", [900, 3000])
def test_finishing_takes_the_rest_of_the_job_even_past_the_agent_cap(files):
    risk = forecast(cents(f"- {{repeat: {files}, steps: [agent: a]}}", cap_usd=1), 2).cap
    assert (risk.spent_usd.p50, risk.rest_usd.p50) == approx((1, files / 100 - 1))


def test_finishing_pays_again_for_an_agent_in_a_worktree():
    # Two of its three requests are sent. It then starts from its prompt, and on a cold cache all is paid for again.
    risk = forecast(example("- {agent: a, isolation: worktree}", cap_usd=0.08)).cap
    assert (risk.spent_usd.p50, risk.rest_usd.p50) == approx((0.07 + 0.0224, LEADER_USD))


def test_finishing_pays_again_for_what_came_after_a_failed_agent():
    # The stop comes with at least three of the ten done. The failed agent runs again, and so do all ten.
    steps = f"- {{agent: flaky, failure_rate: 100%}}\n{TEN_IN_TURN}"
    assert forecast(cents(steps, cap_usd=0.04), 8).cap.rest_usd.p10 >= 0.1


def test_a_sweep_of_caps_is_no_tie(cli, tmp_path):
    comparison = wfsim.compare(cents(TEN_IN_TURN), vary={"cap_usd": [0.03, 5]})
    assert [row.estimate.unstopped_chance for row in comparison.rows] == [0, 1]
    assert comparison.verdict.startswith(
        "The plugin's cap stops no run with cap_usd=5, and all runs with cap_usd=0.03."
    )
    assert "tie" not in comparison.verdict

    for _ in range(2):  # the second replaces the first
        swept = cli("compare", "review", "--vary", "cap_usd=1,90000", "--trials", 20, "--csv", "caps.csv")
        assert re.search(r"(?m)^ +1 .* 0%\n +90000 .* 100%", swept.out)
    with (tmp_path / "caps.csv").open() as file:
        assert [float(row["chance_cap"]) for row in csv.DictReader(file)] == [1, 0]


def test_a_stop_keeps_no_row_from_winning():
    comparison = wfsim.compare(cents(TEN_IN_TURN, cap_usd=0.07), vary={"model": ["opus", "sonnet"]})
    assert comparison.verdict.startswith("model=sonnet is cheapest")
    assert "stops no run with model=sonnet, and all runs with model=opus" in comparison.verdict
