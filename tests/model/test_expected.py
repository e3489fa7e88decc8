"""Stages that a model's expectation sizes, and the doubt about a role that was guessed from a script."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.learning.test_pilot import Real, pilot
from wfsim.api.loading import loads
from wfsim.forecast.trials import run_trials
from wfsim.learning.pilots import with_pilots
from wfsim.learning.unfinished import Surprise, TypicalAgent, with_shared_size
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError
from wfsim.model.prices import OUTPUT
from wfsim.model.roles import calibration
from wfsim.runtime.launch import launch
from wfsim.script.reading import read_script

USUAL = {"tool_calls": 15, "minutes": 4}
SCRIPT = b"""export const meta = { name: 'one', description: 'One review' }
await agent('Review the parser for bugs.', { label: 'audit' })"""


def expecting(expect, **options):
    step = {"agent": "audit", "model": "claude-opus-4-8", "failure_rate": 0, "expect": expect, **options}
    return loads(json.dumps({"steps": [step]}))


def trials(expect, **options):
    return run_trials(expecting(expect, **options), 400)


def usd(expect, **options):
    return np.median(trials(expect, **options).usd)


def width(workflow):
    low, high = np.quantile(run_trials(workflow, 400).usd, [0.1, 0.9])
    return high / low


def requests(workflow):
    return launch(workflow, Draws(0, np.arange(200), workflow.factors)).ledger.agents.requests


@pytest.mark.parametrize(("tool_calls", "made"), [(0, 1), (1, 2), (4, 4), (40, 31)])
def test_four_tool_calls_take_three_requests_and_the_answer_one(tool_calls, made):
    assert np.median(requests(expecting({"tool_calls": tool_calls}))) == pytest.approx(made, rel=0.1)


@pytest.mark.parametrize("expect", [USUAL, {"minutes": 20}, {"tool_calls": 60, "minutes": 1}])
def test_an_agent_takes_about_the_minutes_that_are_expected(expect):
    assert np.median(trials(expect).seconds) == pytest.approx(60 * expect["minutes"], rel=0.2)


def test_it_replaces_the_role_and_the_width_effect():
    assert usd(USUAL, role="command") == usd(USUAL, role="implement")
    wide = requests(expecting(USUAL, count=40)).mean()
    assert wide == pytest.approx(requests(expecting(USUAL)).mean(), rel=0.05)


def test_an_empty_one_leaves_the_role():
    assert expecting({}).profiles == expecting(None).profiles


def test_more_of_either_figure_costs_more():
    for figure, amounts in {"tool_calls": (0, 1, 5, 50, 500), "minutes": (0.2, 2, 20, 200)}.items():
        costs = [usd({figure: amount}) for amount in amounts]
        assert costs == sorted(set(costs))


def test_one_figure_leaves_more_doubt_than_both_and_both_less_than_a_role():
    assert width(expecting(USUAL)) < width(expecting({"tool_calls": 15})) < width(expecting(None))


def test_many_minutes_with_few_calls_are_a_wait_that_writes_nothing_and_loses_the_cache():
    short, long = (trials({"tool_calls": 4, "minutes": minutes}) for minutes in (7, 70))
    assert np.median(long.seconds / short.seconds) == pytest.approx(10, rel=0.05)
    assert np.array_equal(long.tokens[OUTPUT], short.tokens[OUTPUT])
    assert 1.2 < np.median(long.usd / short.usd) < 3


def test_a_very_long_agent_compacts():
    outcomes = trials({"tool_calls": 500}, model="claude-sonnet-4-6")
    assert outcomes.displayed_tokens.max() <= 200_000


def test_it_allows_for_the_effort_as_written_and_another_effort_scales_it():
    def usd_at(effort):
        return np.median(run_trials(expecting(USUAL).with_values({"audit.effort": effort}), 400).usd)

    assert usd(USUAL, effort="max") == usd(USUAL)
    assert usd_at("low") / usd(USUAL) < 0.7
    assert usd_at("max") / usd(USUAL) > 2
    assert usd({**USUAL, "effort": "high"}, effort="max") == usd_at("max")


def test_a_newer_generation_makes_the_same_requests_with_more_tokens():
    older, newer = (expecting(USUAL, model=model).profiles[0] for model in ("opus-4-8", "opus-5"))
    assert newer.requests == older.requests
    assert newer.growth_tokens > 1.1 * older.growth_tokens


def test_a_batch_that_the_figures_allow_for_is_not_counted_again():
    def batched(expect):
        step = {"agent": "audit", "model": "claude-opus-4-8", "expect": expect}
        steps = [{"pipeline": 10, "per_agent": 10, "steps": [step]}]
        return np.median(requests(loads(json.dumps({"steps": steps}))))

    assert batched({"tool_calls": 40}) == pytest.approx(31, rel=0.1)
    assert batched({"tool_calls": 40, "items": 1}) > 50


def test_the_users_usage_stays_exact():
    usage = {"requests": 3, "output_tokens": 100}
    assert set(requests(expecting({"tool_calls": 200}, usage=usage))) == {3}
    assert set(trials({"tool_calls": 200}, usage=usage).tokens[OUTPUT]) == {300}


def test_a_pilot_overrules_it():
    piloted = with_pilots(expecting({"tool_calls": 200}), [pilot(*[Real()] * 3, model="claude-opus-4-8")])
    assert np.median(requests(piloted)) == 3


def test_what_a_live_run_shows_of_other_stages_moves_it():
    workflow = expecting(USUAL)
    [prior] = workflow.profiles
    surprise = Surprise(
        TypicalAgent(40, 1000, 3000, 20), TypicalAgent(10, 1000, 3000, 20), prior, evidence=10
    )
    [moved] = replace(workflow, calibration=with_shared_size(calibration(), [surprise])).profiles
    assert prior.requests < moved.requests < 4 * prior.requests
    assert moved.run_sd < prior.run_sd


@pytest.mark.parametrize("expect", [{"tool_calls": -1}, {"minutes": 0}, {"tool_calls": 1e9}, {"hours": 1}])
def test_an_absurd_one_is_refused(expect):
    with pytest.raises(InputError, match=next(iter(expect))):
        expecting(expect)


def test_a_guessed_role_has_a_wider_range_about_the_same_size():
    guessed = read_script(SCRIPT, "one.js", "one.js")
    stated = guessed.with_values({"audit.role": "review"})
    assert guessed.profiles[0].requests == stated.profiles[0].requests
    assert width(guessed) > 2 * width(stated)
    assert stated.profiles == loads("steps: [{agent: audit, role: review}]").profiles


def test_an_expectation_takes_the_doubt_about_a_guessed_role_away():
    sized = read_script(SCRIPT, "one.js", "one.js", values={"audit.expect.tool_calls": 15})
    assert sized.profiles == loads("steps: [{agent: audit, role: review, expect: {tool_calls: 15}}]").profiles
