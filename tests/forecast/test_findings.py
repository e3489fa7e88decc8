"""A comparison's findings are fields, apart from its verdict's words. An agent costs a cent."""

import json
import pickle
from dataclasses import replace

import numpy as np
from pytest import approx

import wfsim
from tests.workflows import cents
from wfsim.report.pages import render

FILES = "- agent: discover\n- {pipeline: files, steps: [agent: audit]}\n- agent: report"


def test_the_winner_and_its_ratio_are_fields():
    findings = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": [2, 8]}).findings
    assert findings.is_per_item
    assert (findings.cheapest.winner, findings.cheapest.against) == ("files=8", "files=2")
    assert findings.cheapest.ratio.p50 == approx((10 / 8) / (4 / 2))


def test_a_row_past_the_agent_cap_is_left_out():
    findings = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": [2, 1200]}).findings
    assert findings.contenders == ("files=2",)
    assert findings.left_out == {"files=1200": 0}
    assert findings.cheapest is None


def test_the_best_capping_is_a_field():
    comparison = wfsim.compare(cents(FILES, inputs={"files": 100}), guidelines=True)
    findings = comparison.findings
    assert (findings.agents, findings.met) == (102, ())
    # Fewer than 50 agents leaves 47 for the files.
    assert (findings.capping.guideline, findings.capping.work_share) == ("large", approx(0.47))
    assert findings.capping.usd_per_item / comparison.rows[0].usd_per_item == approx((49 / 47) / (102 / 100))


def test_a_comparison_keeps_its_findings_and_warnings_when_pickled():
    comparison = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": [2, 1200]})
    copy = pickle.loads(pickle.dumps(comparison))
    assert copy.findings == comparison.findings
    assert copy.rows[1].estimate.warnings[0].code == "agent_cap"


def test_a_full_stop_in_a_label_does_not_cut_the_headline_of_the_page():
    one = replace(cents("- {agent: a, count: 1}"), name="Plan no. 1")
    two = replace(cents("- {agent: a, count: 2}"), name="Plan no. 2")
    page = render(wfsim.compare(one, two))
    assert ">Plan no. 1 is cheapest, at ×0.50 the cost of Plan no. 2.</h1>" in page


def test_varied_values_from_numpy_reach_json():
    comparison = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": list(np.arange(2, 4))})
    assert json.dumps(comparison.to_json()["rows"][0]["values"]) == '{"files": 2}'
