"""A run cut short is never the cheaper one, and a tie is a tie. An agent costs a cent unless it has a role."""

import re

import pytest
from pytest import approx

import wfsim
from tests.workflows import cents, forecast
from wfsim.plugin.line import summary
from wfsim.report.headline import estimate_headline, stage_rows
from wfsim.report.pages import render

FILES = "- {pipeline: files, steps: [agent: fix]}"
REVIEWS = "steps: [{agent: review, role: review, count: 30}]"
WINDOW = {"usd_per_percent": 0.001, "auto_continue": False}
"""A window of ten cents."""


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (3000, {}),
        (5000, {}),
        (50, {"max_budget_usd": 0.1, "concurrency": 1}),
        (3000, {"max_budget_usd": 0.1, "concurrency": 1}),
        (50, {"usage_limit": WINDOW, "concurrency": 1}),
    ],
)
def test_the_cost_to_finish_is_that_of_every_file(files, settings):
    estimate = forecast(cents(FILES, inputs={"files": files}, **settings), 4)
    assert estimate.usd.p50 < 0.4 * files / 100
    assert estimate.to_finish.usd.p50 == approx(files / 100, abs=0.011)  # one agent may be paid for twice


def test_a_kill_does_not_hide_that_the_job_is_past_the_agent_cap():
    estimate = forecast(cents("- {repeat: 1500, steps: [agent: a]}", max_budget_usd=0.1), 2)
    assert estimate.to_finish.usd.p50 == approx(15, abs=0.011)


@pytest.mark.parametrize("cap_usd", [5, 20, 60])
def test_no_dollar_cap_lowers_any_quantile_of_the_cost_to_finish(cap_usd):
    free = forecast(wfsim.loads(REVIEWS), 200).usd
    capped = forecast(wfsim.loads(REVIEWS, {"max_budget_usd": cap_usd}), 200).to_finish.usd
    assert capped.p10 >= free.p10
    assert capped.p50 >= free.p50
    assert capped.p90 >= free.p90


@pytest.mark.parametrize("files", [3000, 5000])
def test_the_ratio_of_a_row_that_is_cut_short_is_its_whole_jobs(files):
    small, large = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": [100, files]}).rows
    assert (small.usd_ratio.p50, large.usd_ratio.p50) == approx((1, files / 100))
    assert large.seconds_ratio is None


def test_the_table_shows_the_whole_jobs_cost(cli, tmp_path):
    (tmp_path / "job.yaml").write_text("inputs: {files: 1}\nsteps:\n" + FILES)
    table = cli("compare", "job.yaml", "--vary", "files=10,5000", "--trials", 10).out
    assert "$0 " not in table
    assert "whole job" in table


def test_a_cap_that_kills_a_few_runs_saves_nothing():
    steps = "- {agent: a, count: 10 to 40}"
    comparison = wfsim.compare(cents(steps, concurrency=1), vary={"max_budget_usd": [9, 0.46]})
    assert 0.9 < comparison.rows[1].estimate.chance.finishes < 1
    assert comparison.rows[1].usd_ratio.mean == approx(1)
    assert (comparison.findings.cheapest, comparison.findings.fastest) == (None, None)


def test_a_row_whose_agents_fail_is_no_bargain():
    steps = "- {pipeline: 20, steps: [agent: a, agent: b]}"
    comparison = wfsim.compare(cents(steps), vary={"a.failure_rate": [0, "60%"]}, trials=50)
    assert comparison.findings.cheapest is None
    assert "lose work to failed agents" in comparison.verdict


@pytest.mark.parametrize("trials", [1, 5, 40, 200])
@pytest.mark.parametrize("names", ["ab", "cd", "ef", "gh"])
def test_the_same_job_under_two_names_is_a_tie(names, trials):
    twins = [wfsim.loads(f"name: {name}\nsteps: [{{agent: {name}, count: 2}}]") for name in names]
    answer = wfsim.compare(twins, trials=trials).to_json()
    assert (answer["cheapest"], answer["fastest"]) == ([], [])
    assert "cheapest" not in answer["verdict"]


def test_a_small_real_saving_is_no_tie():
    comparison = wfsim.compare(wfsim.loads(REVIEWS), vary={"us_only": [True, False]}, trials=40)
    assert comparison.findings.cheapest.winner == "us_only=false"


def test_rows_that_tie_for_the_best_are_all_named():
    comparison = wfsim.compare(cents("- {agent: a, count: 4}"), vary={"concurrency": [1, 4, 8]})
    assert comparison.to_json()["fastest"] == ["concurrency=4", "concurrency=8"]
    assert "concurrency=4 and concurrency=8 tie for fastest, at ×0.25" in comparison.verdict


def test_the_high_cost_of_a_job_whose_size_is_a_range_is_that_of_the_ranges_high_end():
    job = forecast(cents(FILES, inputs={"files": "1100 to 3500"}), 400).to_finish.usd
    assert (job.p10, job.p90) == approx((11, 35), rel=0.08)


@pytest.mark.parametrize(
    "cap", [{"max_budget_usd": 5}, {"max_budget_usd": 60}, {"usage_limit.usd_per_percent": 0.4}]
)
def test_no_cap_changes_how_many_trials_are_run_and_so_the_job(cap):
    free, capped = (wfsim.estimate(wfsim.load("review", own), advice=False) for own in ({}, cap))
    assert capped.to_json()["job"]["usd"] == free.to_json()["job"]["usd"]


def test_a_low_cap_does_not_give_the_job_the_cost_of_its_rare_large_runs():
    workflow = cents(FILES, inputs={"files": "100 to 900"}, max_budget_usd=0.1)
    estimate = forecast(workflow, 256)
    assert estimate.without_limits.usd.p10 > 10
    assert estimate.job.spread_usd.p50 == approx(3, rel=0.03)  # 300 is the middle of the range
    assert re.search(r"[Tt]he whole job is about \$(2\.9|3)", estimate_headline(estimate))


def test_the_headline_the_tables_the_page_and_the_hook_give_one_job():
    steps = f"- {{agent: list, count: 100}}\n{FILES}"
    estimate = wfsim.estimate(cents(steps, inputs={"files": 2400}), trials=8)
    assert estimate.launch.spread_usd == estimate.usd
    assert (estimate.usd.p50, estimate.job.spread_usd.p50) == approx((10, 25))
    assert [row.usd for row in stage_rows(estimate)] == approx([1, 24])
    assert estimate.split.usd.p50 == approx(27)  # each of three runs has the first hundred
    assert estimate_headline(estimate).endswith("The whole job is about $25.")
    assert "2,500 agents, $25," in summary(estimate)
    assert "The whole job is about $25" in render(estimate)
    job = estimate.to_json()["job"]
    assert (job["seconds"], job["is_floor"], job["stages"][1]["agents"]["p50"]) == (None, False, 2400)
