"""No forecast includes the advisor, so limits leave room for it.

An agent costs a cent, and ends with a context of 1,000 tokens. A call to Opus 5.5 reads that for $0.004, and writes
1,600 tokens for $0.032. With two calls, an agent comes to $0.082.
"""

from pytest import approx

import wfsim
from tests.workflows import cents, forecast, warnings
from wfsim.forecast.gate import judge
from wfsim.report.gate import reasons


def advised(advisor="claude-opus-5-5", **settings):
    return cents("- {agent: a, count: files}", inputs={"files": 100}, advisor_model=advisor, **settings)


def test_the_warning_has_a_figure_and_the_forecast_stays():
    estimate = forecast(advised())
    assert estimate.usd.p50 == approx(1)
    assert warnings(estimate)["advisor"].facts["usd"] == approx(7.20, abs=0.005)


def test_a_limit_that_the_advisor_may_pass_asks_and_does_not_refuse():
    judgement = judge(forecast(advised()), 8)
    assert not judgement.passes
    assert not judgement.is_over
    assert "With the advisor, the high cost may come to $8.20" in reasons(judgement, "--ask-over")[0]


def test_a_limit_with_room_for_it_passes():
    assert judge(forecast(advised()), 8.3).passes


def test_it_is_billed_at_the_organisation_s_prices():
    assert judge(forecast(advised(prices={"multiplier": 0.5})), 1).advised_high_usd == approx(4.1)


def test_an_advisor_with_no_known_price_is_not_free():
    assert judge(forecast(advised("our-deployment")), 1).advised_high_usd == approx(8.2)


def test_a_budget_leaves_room_for_it():
    assert wfsim.fit(advised(), 1).value == 12


def test_the_suggested_cap_leaves_room_for_it():
    assert forecast(advised()).suggested_max_budget_usd == 10  # 1.2 times $8.20, rounded up


def test_off_is_no_model():
    assert judge(forecast(advised("off")), 1).passes
