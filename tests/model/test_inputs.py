"""Of the sources that speak of one number, the strongest decides, in whatever order they come."""

import pickle
from itertools import permutations

import pytest

import wfsim
from wfsim.model.inputs import Assumption, Source
from wfsim.model.quantity import Quantity, Unit

SCENARIO = """
inputs: {files: 4, findings: 1 to 3}
steps:
  - pipeline: files
    steps:
      - {agent: find, returns: {findings: findings, notes: 2}, usage: {output_tokens: 500}}
      - {agent: verify, count: findings}
"""
SCRIPT = """export const meta = { name: 'scan', description: 'Scan' }
const listOf = (name, bounds) => ({
  type: 'object', required: [name], properties: { [name]: { type: 'array', items: { type: 'string' }, ...bounds } },
})
const { files } = await agent('List every file', { label: 'list', schema: listOf('files', BOUNDS) })
await pipeline(files, async file => {
  const { findings } = await agent(`Review ${file}`, { label: 'find', schema: listOf('findings') })
  await parallel(findings.map(one => () => agent(`Verify ${one}`, { label: 'verify' })))
})
"""
REQUESTS = "verify.usage.requests"


def scenario():
    return wfsim.loads(SCENARIO)


def script(bounds="{}"):
    return wfsim.load_script(SCRIPT.replace("BOUNDS", bounds).encode(), "scan.js", history=False)


def exactly(value, unit=Unit.COUNT):
    return Quantity(value, value, unit)


def stated(workflow, key):
    [found] = [one for one in workflow.assumptions if one.key == key]
    return found.value, found.source


@pytest.mark.parametrize("read", [scenario, script])
def test_the_strongest_source_decides_in_any_order(read):
    start = read().with_values({"files": 4})
    unit = start.inputs["findings"].quantity.unit
    claims = [(2, Source.HISTORY), (3, Source.PILOT), (5, Source.THIS_RUN)]
    for order in permutations(claims):
        workflow = start
        for length, source in order:
            workflow = workflow.given("findings", exactly(length, unit), source)
        assert stated(workflow, "findings") == ("5", "this run")
    verify = wfsim.estimate(workflow, trials=8, advice=False).stages[-1]
    assert verify.agents.p50 == 4 * 5


@pytest.mark.parametrize(
    ("read", "key", "flag"),
    [
        (scenario, "findings", "findings"),
        (scenario, "find.returns.notes", "find.notes"),
        (script, "findings", "find.findings"),
    ],
)
def test_set_wins_before_and_after_under_any_spelling(read, key, flag):
    seen = exactly(9, read().inputs[key].quantity.unit)
    before = read().with_values({flag: 1}).given(key, seen, Source.PILOT)
    after = read().given(key, seen, Source.PILOT, "18 from 2 agents").with_values({flag: 1})
    assert stated(before, key) == stated(after, key) == ("1", "yours")


@pytest.mark.parametrize("read", [scenario, script])
def test_evidence_outlasts_other_values_and_pickling(read):
    seen = exactly(9, read().inputs["findings"].quantity.unit)
    workflow = read().given("findings", seen, Source.PILOT, "18 from 2 agents")
    workflow = workflow.with_assumptions(Assumption("pilot", "wf_1", "pilot"))
    workflow = pickle.loads(pickle.dumps(workflow)).with_values({"model": "haiku"})
    assert stated(workflow, "findings") == ("9 (18 from 2 agents)", "pilot")
    assert stated(workflow, "pilot") == ("wf_1", "pilot")


@pytest.mark.parametrize(("source", "is_open_ended"), [(Source.HISTORY, True), (Source.PILOT, False)])
def test_history_does_not_bound_a_list(source, is_open_ended):
    assert script().given("files", exactly(30), source).inputs["files"].is_open_ended == is_open_ended


def test_real_runs_narrow_a_bound_in_the_code_but_not_a_fixed_length():
    assert stated(script("{ maxItems: 8 }").given("files", exactly(6), Source.HISTORY), "files") == (
        "6",
        "history",
    )
    fixed = script("{ minItems: 7, maxItems: 8 }")
    assert fixed.inputs["files"].gives_way_to(Source.HISTORY)
    settled = fixed.inputs["files"].with_quantity(exactly(8), Source.SCRIPT)
    assert [source for source in Source if settled.gives_way_to(source)] == [Source.YOURS, Source.FIT]


@pytest.mark.parametrize("read", [scenario, script])
def test_a_figure_of_usage_has_a_source_too(read):
    workflow = read().given(REQUESTS, exactly(7), Source.PILOT).given(REQUESTS, exactly(3), Source.HISTORY)
    assert workflow.with_values({"model": "haiku"}).stages[-1].options.usage.requests == exactly(7)
    assert stated(workflow, REQUESTS) == ("7", "pilot")
    overruled = workflow.with_values({"verify.requests": 2})
    assert overruled.stages[-1].options.usage.requests == exactly(2)
    assert REQUESTS not in overruled.inputs


def test_usage_that_a_scenario_states_stays():
    workflow = scenario().given("find.usage.output_tokens", exactly(9, Unit.TOKENS), Source.PILOT)
    assert workflow.stages[0].options.usage.output_tokens.low == 500


def test_an_unknown_key_is_a_fault():
    with pytest.raises(KeyError):
        script().given("nothing", exactly(1), Source.PILOT)
