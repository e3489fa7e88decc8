"""The meter only saves time: however wrong it is, a run under a usage limit goes the same way."""

import numpy as np
import pytest

import wfsim
from wfsim.forecast.trials import run_trials
from wfsim.runtime import launch, outage

LIMITED = {
    "concurrency": 2,
    "usage_limit.used": "50%",
    "usage_limit.resets_in": "5m to 3h",
    "usage_limit.usd_per_percent": "0.02 to 0.6",
}


@pytest.mark.parametrize("error", [0, 30], ids=["never halts", "halts too soon"])
def test_a_wrong_meter_changes_no_outcome(monkeypatch, error):
    workflow = wfsim.load("review", LIMITED)
    right = run_trials(workflow, 64)
    assert right.refused.any()
    assert (right.finishes & (right.waited_s > 0)).any()
    assert not right.usage_limit.all()

    monkeypatch.setattr(launch, "least_usd", lambda *args: error * outage.least_usd(*args))
    wrong = run_trials(workflow, 64)
    for name, values in vars(right).items():
        assert np.array_equal(getattr(wrong, name), values), name
