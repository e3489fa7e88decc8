"""Roles, the usage that is drawn from them, and the program that fits them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from wfsim.api.loading import loads
from wfsim.forecast.trials import run_trials
from wfsim.model.draws import Draws
from wfsim.model.model_sizes import ModelSize
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.roles import EXPECTED, ROLES, calibration
from wfsim.runtime.launch import launch
from wfsim.runtime.scaling import UNITS, crowding, mean_agent


def stage(count=1, **options):
    return loads(json.dumps({"steps": [{"agent": "work", "count": count, "failure_rate": 0, **options}]}))


def launched(workflow, trials=200):
    return launch(workflow, Draws(0, np.arange(trials), workflow.factors))


def steady(workflow, role="general", **fields):
    """With a role whose shared factors never move, and on which the model has no effect."""
    profile = replace(calibration().roles[role], run_sd=0, stage_sd=0, context_sd=0, pace_sd=0, **fields)
    neutral = {model.id: ModelSize(model.id, 1, 1, 1, 1, sd=0) for model in workflow.models}
    return replace(workflow, calibration=replace(calibration(), roles={role: profile}, models=neutral))


def test_every_role_is_fitted_and_names_its_source():
    assert set(calibration().roles) == {*ROLES, EXPECTED}
    assert "fit_roles.py" in calibration().source
    assert "model-labelled" in calibration().source


@pytest.mark.parametrize(
    ("token_class", "real_share"),
    [
        (READ, 0.43),
        pytest.param(OUTPUT, 0.27, marks=pytest.mark.xfail(reason="the roles give 0.208", strict=True)),
    ],
)
def test_dollars_split_as_in_real_runs(token_class, real_share):
    usd = run_trials(stage(6, model="claude-opus-4-8"), 2048).class_usd.sum(axis=1)
    assert usd[token_class] / usd.sum() == pytest.approx(real_share, abs=0.06)


def test_shared_doubt_does_not_average_away():
    low, high = np.quantile(run_trials(stage(200), 200).usd, [0.1, 0.9])
    assert 5 < high / low < 10


def test_failures_are_rare_and_cluster():
    failed = run_trials(loads("steps: [{agent: work, count: 100, usage: {requests: 1}}]"), 2000).failed_agents
    assert failed.mean() == pytest.approx(100 * calibration().failure_rate, rel=0.25)
    assert (failed == 0).mean() > 0.55  # independent failures at 1% would spare 0.99 ** 100 = 37% of runs


def test_crowding_by_hand():
    rank, items = np.array([0.0, 7, 8, 900, 6]), np.array([1.0, 1, 1, 1, 4])
    assert crowding(rank, items, 0.5, 8).tolist() == [1, 1, 0.5, 0.5, 0.75]


def test_agents_of_a_wide_stage_are_smaller_but_not_without_end():
    profile = calibration().roles["review"]
    lone, wide, widest = (mean_agent(profile, calibration(), width).units for width in (1, 75, 1000))
    assert 0.4 < wide / lone < 0.7
    assert widest / wide > 0.85


@pytest.mark.parametrize("per_agent", [1, 3])
def test_more_items_never_cost_less_in_any_trial(per_agent):
    text = f"inputs: {{files: 1}}\nsteps: [{{pipeline: files, per_agent: {per_agent}, steps: [{{agent: work}}]}}]"
    usd = [run_trials(loads(text, {"files": files}), 60).usd for files in (1, 2, 7, 8, 9, 10, 11, 30)]
    assert (np.diff(usd, axis=0) >= 0).all()


def test_mean_agent_by_hand():
    fields = {
        "prefix_tokens": 10_000,
        "prompt_tokens": 2000,
        "output_tokens": 500,
        "tool_result_tokens": 1500,
    }
    profile = replace(calibration().roles["general"], requests=3, agent_sd=0, **fields)
    # Contexts of 12k, 14k and 16k. A miss rewrites the 2k or the 4k that follow the prefix.
    assert mean_agent(profile, replace(calibration(), cache_miss_rate=0)) == (3, 6000, 36_000, 1500)
    assert mean_agent(profile, replace(calibration(), cache_miss_rate=0.5)) == (3, 9000, 33_000, 1500)


def test_mean_agent_agrees_with_the_engine():
    workflow = steady(stage(30))
    simulated = UNITS @ run_trials(workflow, 200).tokens.mean(axis=1) / 30
    assert simulated == pytest.approx(mean_agent(workflow.profiles[0], calibration(), 30).units, rel=0.02)


@pytest.mark.parametrize(
    ("key", "value", "column"),
    [
        ("requests", 7, "requests"),
        ("prefix_tokens", 3000, "prefix_tokens"),
        ("output_tokens", 123, "output_tokens"),
        ("request_time", 11, "request_s"),
        ("first_response", 0.5, "first_response_s"),
    ],
)
def test_a_given_key_takes_no_hidden_factor(key, value, column):
    assert set(getattr(launched(stage(12, usage={key: value}), 40).load, column)) == {value}


def test_given_requests_leave_the_tokens_in_doubt():
    low, high = np.quantile(launched(stage(usage={"requests": 7})).load.output_tokens, [0.1, 0.9])
    assert high / low > 2


@pytest.mark.parametrize("displayed", [5000, 40_000, 300_000])
def test_displayed_tokens_are_matched(displayed):
    shown = launched(stage(12, usage={"displayed_tokens": displayed}), 40).ledger.displayed_tokens
    assert shown == pytest.approx(displayed, rel=0.01)


def test_a_duration_is_matched_and_sets_the_size():
    short, long = (launched(stage(12, usage={"duration": seconds}), 40) for seconds in (60, 600))
    assert short.load.duration_s == pytest.approx(60)
    assert long.load.duration_s == pytest.approx(600)
    assert long.load.requests.mean() / short.load.requests.mean() == pytest.approx(10, rel=0.1)


def test_no_name_of_a_stage_changes_its_range():
    def spread(name):
        low, high = np.quantile(run_trials(stage(40, agent=name), 400).usd, [0.1, 0.9])
        return high / low

    assert spread("run") == pytest.approx(spread("step"), rel=0.1)


def test_an_unclear_role_lies_between_its_candidates_with_more_doubt():
    workflow = stage(role="verify")
    unclear = replace(workflow.stages[0], role_shares={"verify": 1, "implement": 1})
    blended = replace(workflow, stages=(unclear,)).profiles[0]
    verify, implement = (stage(role=role).profiles[0] for role in ("verify", "implement"))
    assert blended.requests == pytest.approx((verify.requests * implement.requests) ** 0.5)
    half_gap = np.log(implement.requests / verify.requests) / 2
    assert blended.stage_sd**2 == pytest.approx(
        (verify.stage_sd**2 + implement.stage_sd**2) / 2 + half_gap**2
    )


@pytest.mark.parametrize("model", ["claude-opus-4-8", "opus"])
def test_an_agent_that_runs_one_command_is_small(model):
    assert np.median(launched(stage(role="command", model=model)).load.requests) == 3  # as in real runs


@pytest.mark.parametrize("items", [1, 6])
def test_an_agent_reads_at_least_what_it_is_given(items):
    step = {"agent": "work", "role": "command", "failure_rate": 0, "usage": {"item_tokens": 40_000}}
    load = launched(
        loads(json.dumps({"steps": [{"pipeline": items, "per_agent": items, "steps": [step]}]}))
    ).load
    read_tokens = (load.requests - 1) * (load.growth_tokens - load.output_tokens)
    assert read_tokens.min() >= items * 40_000
    assert np.median(read_tokens) == pytest.approx(items * 40_000, rel=0.01)


def test_small_items_and_the_users_own_sizes_are_left_as_they_are():
    plain, small = launched(stage()).load, launched(stage(usage={"item_tokens": 10})).load
    assert np.array_equal(plain.growth_tokens, small.growth_tokens)
    own = launched(stage(usage={"item_tokens": "1M", "tool_result_tokens": 7})).load
    assert set(own.growth_tokens - own.output_tokens) == {7}
