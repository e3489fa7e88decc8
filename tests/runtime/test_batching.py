"""What an agent costs when it is given several items."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.test_roles import launched, steady
from wfsim.api.loading import loads
from wfsim.runtime import scaling
from wfsim.runtime.scaling import UNITS


def batch(items, model="opus", **options):
    agent = {"agent": "work", "model": model, "failure_rate": 0, **options}
    return loads(json.dumps({"steps": [{"pipeline": items, "per_agent": items, "steps": [agent]}]}))


def requests_of(first=12_000, output=500, growth=2000, window=1_000_000):
    return scaling.RequestSizes(*(np.array([value], np.float64) for value in (first, output, growth, window)))


def test_the_variable_part_by_hand():
    # Contexts of 12k, 14k and 16k: beside the first, 4k are written, 26k read and 1.5k put out.
    units = scaling.variable_units(np.array([3.0]), requests_of())
    assert units == pytest.approx(1.25 * 4000 + 0.1 * 26_000 + 5 * 1500)


@given(st.floats(1, 3000), st.integers(0, 20_000), st.sampled_from([200_000, 1_000_000]))
def test_requests_are_found_again_from_their_cost(count, growth, window):
    requests = requests_of(growth=growth, window=window)
    units = scaling.variable_units(np.array([count]), requests)
    assert scaling.count_costing(units, requests) == pytest.approx(count)


@pytest.mark.parametrize(("items", "model"), [(4, "opus"), (20, "opus"), (200, "opus"), (20, "sonnet-4-6")])
def test_cost_grows_with_items_at_a_power_of_0_6_to_1_1(items, model):
    def variable_units(count):
        ledger = launched(steady(batch(count, model), agent_sd=0, crowd_floor=1, requests=20), 400).ledger
        return UNITS @ ledger.agent_tokens - 1.25 * ledger.requests.tokens[:4, 0].sum()

    exponents = np.log(variable_units(items) / variable_units(1)) / np.log(items)
    assert np.quantile(exponents, [0.1, 0.5, 0.9]) == pytest.approx([0.6, 0.85, 1.1], abs=0.06)


@pytest.mark.parametrize("model", ["opus", "sonnet", "fable", "claude-opus-5", "claude-opus-4-8"])
def test_a_typical_reviewer_of_20_items_is_no_longer_than_real_agents_get(model):
    assert np.median(launched(batch(20, model, role="review")).load.requests) < 122  # their 99th percentile


@pytest.mark.parametrize("role", ["verify", "synthesize", "command"])
def test_one_more_item_never_makes_a_batch_smaller(role):
    loads_by_items = [launched(batch(items, role=role), 100).load for items in range(1, 9)]
    for column in ("requests", "growth_tokens", "output_tokens"):
        assert (np.diff([getattr(load, column) for load in loads_by_items], axis=0) >= 0).all()


def test_the_users_own_numbers_are_those_of_one_item():
    assert set(launched(batch(4, usage={"requests": 5})).load.requests) == {20}
    assert launched(batch(4, usage={"duration": 60})).load.duration_s == pytest.approx(240)
    load = launched(batch(9, usage={"output_tokens": 100, "tool_result_tokens": 900})).load
    assert (set(load.output_tokens), set(load.growth_tokens)) == ({100}, {1000})


def test_a_batch_leaves_other_stages_as_they_are():
    text = "steps: [{agent: lone}, {pipeline: 6, per_agent: 1, steps: [{agent: work}]}]"
    plain, batched = (launched(loads(text, {"work.per_agent": items})) for items in (1, 3))
    assert np.array_equal(
        plain.load.requests[plain.plan.calls.stage == 0], batched.load.requests[batched.plan.calls.stage == 0]
    )
