"""Observations of any weight, as a store would keep them and hand them back."""

import json
from dataclasses import asdict, replace

import pytest

from tests.learning.test_pilot import AUDIT, Real, finding, pilot
from wfsim.api.loading import loads
from wfsim.learning.apply import with_observations
from wfsim.learning.pilots import observe_stages
from wfsim.learning.sizing import trust
from wfsim.model.inputs import Source
from wfsim.records.observations import Weights, observe

PRIOR = loads(AUDIT)


def observed(*reals, id="wf_pilot", **weights):
    run = pilot(*reals, id=id)
    return [replace(seen, weights=Weights(**weights)) for seen in observe_stages(PRIOR, run)]


def audit(observations):
    return with_observations(PRIOR, observations).profiles[0]


def test_an_observation_is_plain_numbers_and_names():
    real = Real("audit:secret.py", call={"prompt": "secret", "result": "secret", "lists": {"findings": 2}})
    [seen] = observe(pilot(real))
    assert "secret" not in json.dumps(asdict(seen))
    assert (seen.stage, seen.calls, seen.answers[0].lists) == ("all", 1, {"findings": 2})
    [agent] = seen.agents
    assert (agent.requests, agent.first_tokens, agent.risen_tokens) == (3, 12_000, 2000 + 4000)
    assert agent.units == pytest.approx(1.25 * 6000 + 0.1 * 36_000 + 5 * 1500)


def test_odds_add_up():
    assert [trust(weights) for weights in ([], [0.5], [0.5, 0.5], [0.1, 1])] == pytest.approx(
        [0, 0.5, 2 / 3, 1]
    )


def test_no_weight_changes_nothing():
    workflow = with_observations(PRIOR, observed(*finding(9, 9, 9), size=0, context=0, lists=0))
    assert (workflow.profiles, workflow.yields) == (PRIOR.profiles, PRIOR.yields)
    assert workflow.calibration == PRIOR.calibration


def test_half_the_weight_goes_half_the_way_and_leaves_half_the_doubt():
    role = PRIOR.profiles[0]
    whole = audit(observed(Real(), Real(), Real()))
    half = audit(observed(Real(), Real(), Real(), size=0.5, context=0))
    assert half.requests == pytest.approx((whole.requests * role.requests) ** 0.5, rel=0.02)
    assert half.run_sd**2 == pytest.approx((whole.run_sd**2 + role.run_sd**2) / 2)


def test_a_pilot_outweighs_a_large_run_that_says_little():
    long = Real(contexts=tuple(range(12_000, 52_000, 2000)))
    piloted = observed(Real(), Real(), Real())
    both = piloted + observed(*[long] * 100, id="wf_old", size=0.1)
    assert audit(both).requests == pytest.approx(audit(piloted).requests, rel=0.1)


def test_another_workflows_stage_shows_the_first_context_alone():
    [seen] = observe(pilot(Real(contexts=(90_000, 92_000))))
    workflow = with_observations(PRIOR, [replace(seen, source=Source.HISTORY)])
    assert not workflow.measured
    assert workflow.profiles[0].first_tokens == 90_000
    assert {assumption.source for assumption in workflow.added_assumptions} == {"history"}


def test_each_figure_has_the_strongest_source_that_it_rests_on():
    recalled = [
        replace(seen, source=Source.HISTORY) for seen in observed(*finding(9, 9, 9), id="wf_old", lists=0.5)
    ]
    today = [replace(seen, source=Source.THIS_RUN) for seen in observed(Real(), lists=0)]
    workflow = with_observations(PRIOR, [*recalled, *today])
    sources = {one.key: one.source for one in workflow.added_assumptions}
    assert (sources["audit"], workflow.yields[0].source) == ("this run", Source.HISTORY)


def test_lists_of_half_the_weight_meet_the_guess_half_way():
    guess = (0.2 * 1.5) ** 0.5
    workflow = with_observations(PRIOR, observed(*finding(9, 9, 9), lists=0.5))
    assert workflow.yields[0].quantity.median == pytest.approx((9 * guess) ** 0.5, rel=0.05)
