"""The grid behind a page's controls. By hand: each like agent costs $0.0672, and their leader $0.048 more."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

import wfsim
from wfsim.forecast.what_ifs import Setting, what_ifs
from wfsim.relaunching.lessons import USAGE

OVER_FILES = "[{pipeline: files, steps: [agent: check]}]"


def grid_of(steps=OVER_FILES, files=20, executor=None, **values):
    settings = f"{{model: claude-opus-5-5, usage: {{{USAGE}}}}}"
    workflow = wfsim.loads(f"inputs: {{files: {files}}}\nsettings: {settings}\nsteps: {steps}", values)
    return what_ifs(wfsim.estimate(workflow, advice=False), executor)


def test_each_size_costs_what_its_agents_do():
    grid = grid_of()
    assert grid.sizes == [2, 3, 5, 10, None, 30, 50, 100, 200]
    for files in grid.sizes:
        assert grid.answers[files, None, None].usd.p50 == approx(0.048 + 0.0672 * (files or 20))


def test_the_sizes_end_with_the_first_that_is_too_large_which_is_priced_whole():
    grid = grid_of(files=500)
    assert grid.sizes[-3:] == [None, 1000, 2000]
    assert grid.answers[1000, None, None].finishes == 1
    too_large = grid.answers[2000, None, None]
    assert (too_large.finishes, too_large.too_large, too_large.seconds) == (0, 1, None)
    assert too_large.usd.p50 == approx(0.0672 * 2000, rel=0.01)


def test_the_sizes_end_where_more_makes_no_difference():
    grid = grid_of("[{repeat: files, steps: [agent: check, stop: 100%]}]", files=5)
    assert grid.sizes == [1, 2, 3, None, 10]


def test_a_fan_out_past_the_item_cap_does_not_finish_however_few_agents_it_starts():
    grid = grid_of("[{pipeline: files, steps: [{agent: check, chance: 1%}]}]", files=3000)
    assert grid.answers[None, "haiku", None].finishes == 1
    assert grid.answers[5000, "haiku", None].finishes == 0


def test_trials_that_were_not_run_have_the_range_that_the_closed_form_gives():
    """`a to b` holds 8 runs in 10. 500 files then start 500 to 2,000 agents, and half of the runs over 1,000."""
    grid = grid_of("[{pipeline: files, steps: [{agent: check, count: 1 to 4}]}]", files=100)
    answer = grid.answers[500, None, None]
    assert (answer.agents.p10, answer.agents.p50, answer.agents.p90) == approx((500, 1000, 2000), rel=0.08)
    assert answer.usd.p50 == approx(0.0672 * answer.agents.p50, rel=0.02)


@pytest.mark.parametrize(("files", "finishes"), [(10, 1), (30, 0)])
def test_a_budget_stops_the_runs_that_pass_it_and_leaves_the_cost(files, finishes):
    answer = grid_of().answers[files, None, 1]
    assert (answer.finishes, answer.over_budget) == (finishes, 1 - finishes)
    assert answer.usd.p50 == approx(0.048 + 0.0672 * files)


def test_a_budget_that_only_the_last_response_passes_stops_nothing():
    """Three agents in a row cost $0.2496, of which their last request is $0.0228."""
    grid = grid_of("[{repeat: files, steps: [agent: check]}]", files=1, max_budget_usd=0.24)
    assert grid.answers[3, None, 0.24].finishes == 1
    assert grid.answers[3, None, 0.2].finishes == 0


def test_at_a_usage_limit_a_run_waits_unless_it_has_a_budget():
    """$2 are left, which is enough for 10 files and not for 50."""
    grid = grid_of(usage_limit={"used": "98%", "resets_in": "2h", "usd_per_percent": 1})
    waits = grid.answers[50, None, None]
    assert (waits.finishes, waits.seconds.p50 > 7200) == (1, True)
    assert grid.answers[50, None, 10].finishes == 0
    assert grid.answers[10, None, 10].finishes == 1


def test_the_models_are_those_that_change_the_dearest_stage():
    grid = grid_of("[agent: plan, {pipeline: files, steps: [{agent: check, model: sonnet}]}]")
    assert (grid.stage, grid.model_key) == ("check", "check.model")
    assert list(grid.models) == ["haiku", None, "opus"]


def test_the_forecasts_own_setting_has_its_very_figures():
    estimate = wfsim.estimate(wfsim.load("review", {"files": 4, "max_budget_usd": 8.5}), advice=False)
    grid = what_ifs(estimate)
    assert grid.own == Setting(size=None, model=None, budget_usd=8.5)
    own = grid.answers[grid.own]
    assert (own.usd, own.finishes) == (estimate.job.spread_usd, estimate.chance.finishes)


def test_an_executor_changes_nothing():
    steps = "[{pipeline: files, steps: [{agent: check, chance: 50%}]}]"
    with ThreadPoolExecutor(2) as executor:
        assert grid_of(steps, files=5, executor=executor) == grid_of(steps, files=5)
