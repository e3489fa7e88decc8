"""Models with and without real runs."""

import numpy as np
import pytest

from wfsim.api.loading import loads
from wfsim.forecast.trials import run_trials
from wfsim.model.model_sizes import nearest_relative
from wfsim.model.roles import calibration

KNOWN = [
    f"claude-{name}"
    for name in ["fable-5", "opus-4-6", "opus-4-8", "opus-5", "opus-5-5", "sonnet-4-6", "sonnet-5"]
]


@pytest.mark.parametrize(
    ("model", "relative"),
    [
        ("claude-opus-5-6", "opus-5-5"),
        ("claude-opus-7", "opus-5-5"),
        ("claude-opus-4-9", "opus-4-8"),
        ("claude-opus-4-7", "opus-4-8"),
        ("claude-opus-4-1", "opus-4-6"),
        ("claude-sonnet-5-6", "sonnet-5"),
        ("claude-haiku-5-5", "sonnet-5"),
        ("claude-haiku-4-5", "sonnet-4-6"),
        ("claude-sonnet-4-5", "sonnet-4-6"),
        ("claude-fable-5-1", "opus-5"),
        ("claude-fable-5-2", "opus-5-5"),
        ("gpt-4", "opus-5-5"),
        ("my-deployment", "opus-5-5"),
    ],
)
def test_the_nearest_relative(model, relative):
    assert nearest_relative(model, tuple(KNOWN)) == f"claude-{relative}"


def test_a_model_with_no_runs_has_its_relatives_size_and_more_doubt():
    own, relative = (calibration().size_of(model) for model in ("claude-opus-5-6", "claude-opus-5-5"))
    assert (own.requests, own.growth) == (relative.requests, relative.growth)
    assert own.sd > relative.sd


@pytest.mark.parametrize("size", ["role: implement", "expect: {tool_calls: 40}"])
def test_the_same_work_costs_more_on_the_dearer_model(size):
    """Fable 5.2 lists at twice the price of Opus 5.5, and neither is known to do fewer tokens."""
    job = f"steps: [{{agent: build, count: 4, effort: high, {size}}}]"
    opus, fable = (run_trials(loads(job, {"model": model}), 400) for model in ("opus-5-5", "fable-5-2"))
    assert np.median(fable.displayed_tokens / opus.displayed_tokens) == pytest.approx(1, abs=0.1)
    assert np.median(fable.usd / opus.usd) > 1.3
