"""A script that calls Claude Code's built-in `deep-research`."""

import pytest

import wfsim
from wfsim.script.resume import in_real_run

CALL = "workflow('deep-research', 'Why?')"


def test_a_call_costs_what_the_bundled_scenario_does(script):
    called = wfsim.estimate(script(f"await {CALL}"), trials=400, advice=False)
    alone = wfsim.estimate(wfsim.load("deep-research"), trials=400, advice=False)
    assert called.agents.p50 == pytest.approx(alone.agents.p50, abs=2)
    assert called.usd.p50 == pytest.approx(alone.usd.p50, rel=0.15)


def test_each_call_is_priced_and_its_result_has_what_the_script_reads(script, counts):
    body = f"""
    const results = await parallel([1, 2].map(() => () => {CALL}))
    await agent(`Compare ${{results.map(one => one.report.trim())}}`)"""
    workflow = script(body)
    assert set(counts(workflow)) == {2 * (1 + 5 + 22 + 25 * 3 + 1) + 1}
    assert (workflow.unpriced, workflow.notices) == ((), ())


def test_in_a_run_that_has_begun_it_is_said_to_have_no_price(script, counts):
    workflow = script(f"await run('a'); await {CALL}; await run('after')")
    begun = workflow.with_outline(in_real_run(workflow.reading.outline, args=None), past=[])
    assert set(counts(begun)) == {2}
    assert [(one.name, one.may_run) for one in begun.unpriced] == [("deep-research", True)]
    assert [notice.code for notice in begun.notices] == ["missing_workflow"]
