"""The plan for a job that one run cannot do. An agent costs a cent and takes ten seconds."""

from dataclasses import replace

import pytest
from pytest import approx

import wfsim
from tests.workflows import CENT, cents, forecast
from wfsim.model.windows import Window
from wfsim.report.next_steps import split_plan
from wfsim.report.pages import render

FILES = "- agent: discover\n- {pipeline: files, steps: [agent: fix, agent: check]}"


def planned(workflow):
    return wfsim.estimate(workflow, trials=20)


def test_a_job_that_fits_has_no_plan():
    assert planned(cents(FILES, inputs={"files": 499})).to_json()["split"] is None


@pytest.mark.parametrize(("files", "runs", "items"), [(500, 2, 250), (1200, 3, 400), (4990, 10, 499)])
def test_the_fewest_equal_runs_that_fit(files, runs, items):
    split = planned(cents(FILES, inputs={"files": files})).to_json()["split"]
    assert (split["runs"], split["items"], split["total_items"]) == (runs, items, files)
    assert split["usd"]["p50"] == approx((2 * files + runs) / 100)  # each run discovers again
    assert split["seconds"]["p50"] == approx(10 * (2 * files / 16 + runs), rel=0.05)


def test_the_item_cap_counts_batches():
    split = planned(cents("- {pipeline: 18000, per_agent: 10, steps: [agent: fix]}")).split
    assert (split.runs, split.items, split.limited_by) == (2, 9000, "agent_cap")


def test_items_that_seldom_start_an_agent_meet_the_item_cap_first():
    split = planned(cents("- {pipeline: 9000, steps: [{agent: fix, chance: 2%}]}")).split
    assert (split.runs, split.items, split.limited_by) == (3, 3000, "item_cap")


def test_a_count_that_is_written_out_is_split_by_proportion():
    split = planned(cents("- {agent: a, count: 2000}\n- agent: report")).split
    assert (split.runs, split.items) == (3, 667)  # two runs would have 1,001 agents each
    assert split.usd.p50 == approx(20.03, abs=0.001)


def test_a_list_in_a_script_is_split_too():
    script = b"""export const meta = { name: 'all', description: 'd' }
    await pipeline(args.files, file => agent(`Fix ${file}`, { label: 'fix' }))"""
    workflow = wfsim.load_script(script, "all.js", CENT, args={"files": [f"f{n}" for n in range(2400)]})
    split = planned(workflow).split
    assert (split.runs, split.items) == (3, 800)


def test_a_run_of_the_plan_finishes_although_its_findings_vary():
    steps = """
        - pipeline: files
          steps:
            - {agent: audit, returns: {findings: 0.5 to 3}}
            - {pipeline: findings, steps: [{agent: verify, count: 3}]}
    """
    workflow = cents(steps, inputs={"files": 600})
    split = planned(workflow).split
    assert split.runs * split.items >= 600
    assert 0.9 <= forecast(workflow.with_values({"files": split.items}), 200).chance.finishes < 1


def test_a_job_larger_than_a_usage_window_gets_a_run_to_each():
    window = {"usd_per_percent": 0.01}  # a dollar: 49 files and the agent that discovers them
    estimate = planned(cents(FILES, inputs={"files": 120}, usage_limit=window))
    assert (estimate.split.runs, estimate.split.items, estimate.split.limited_by) == (3, 40, "usage_limit")
    assert split_plan(estimate) == "3 runs of 40 files, one to a usage window: $2.43 and 10 hours in all"


@pytest.mark.parametrize(("kind", "hours"), [("five_hour", 10), ("seven_day", 14 * 24)])
def test_a_window_that_the_user_s_runs_have_shown_calls_for_a_plan_too(kind, hours):
    job = replace(cents(FILES, inputs={"files": 120}), windows=(Window(kind, usd_per_percent=0.01),))
    split = planned(job).split
    assert (split.runs, split.items, split.limited_by) == (3, 40, "usage_limit")
    assert split.seconds.p50 / 3600 == approx(hours, abs=0.1)


def test_there_is_no_plan_if_one_item_is_too_much():
    assert planned(cents("- {pipeline: 3, steps: [{agent: a, count: 1100}]}")).split is None


def test_the_reader_sees_the_plan_and_no_cap(cli):
    report = cli("estimate", "migrate", "--set", "files=1200", "--trials", 10).out
    assert report.startswith("migrate, 1,200 files: it does not finish in one run.")
    assert "cheaper" not in report
    assert "Next     Split it into 3 runs of 400 files: about $" in report
    assert "--max-budget-usd" not in report
    page = render(planned(cents(FILES, inputs={"files": 1200})))
    assert "3 runs of 400 files: $24" in page
    assert "--max-budget-usd" not in page


def test_a_plan_takes_the_windows_that_the_job_is_likely_to_need():
    """A file typically costs 8 cents, and 16 at the high end: 16 of them are 1.3 windows, or 2.6."""
    steps = "- {pipeline: files, steps: [{agent: a, count: 4 to 16}]}"
    job = cents(steps, inputs={"files": 16}, usage_limit={"usd_per_percent": 0.01})
    split = wfsim.estimate(job, trials=128).split
    assert (split.runs, split.items) == (2, 8)
    assert split.seconds.p50 / 3600 == approx(5, abs=0.1)
    assert split.seconds.p90 / 3600 == approx(10, abs=0.1)
