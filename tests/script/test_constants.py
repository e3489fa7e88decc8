"""A script's top-level numbers as inputs. An agent costs a cent."""

import pickle

import pytest
from pytest import approx

import wfsim
from tests.machine import put, script
from tests.workflows import CENT

ROUNDS = """const MAX_ROUNDS = 4, TITLE_WIDTH = 60
const VOTES = 0
for (let round = 0; round < MAX_ROUNDS; round++) {
  await agent(`Improve round ${round}`.slice(0, TITLE_WIDTH), { label: `improve:${round}` })
  await parallel(Array.from({ length: VOTES }, (_, n) => () => agent(`Vote ${round} ${n}`, { label: `vote:${n}` })))
}"""
BOUNDED = """// ünïcode before the number
const MAX_FILES = 20
const schema = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' }, BOUND } } }
const { files } = await agent('List every file', { label: 'list', schema })
await pipeline(filesSLICE, file => agent(`Fix ${file}`, { label: `fix:${file}` }))"""
BY_SCHEMA = BOUNDED.replace("BOUND", "maxItems: MAX_FILES").replace("SLICE", "")
BY_SLICE = BOUNDED.replace("BOUND", "").replace("SLICE", ".slice(0, MAX_FILES)")


def load(body, values=None):
    return wfsim.load_script(
        script(body).encode(), "job.js", {"usage": CENT, **(values or {})}, history=False
    )


def forecast(workflow):
    return wfsim.estimate(workflow, trials=32, advice=False)


@pytest.mark.parametrize("key", ["MAX_ROUNDS", "max_rounds", "maxRounds", "inputs.MAX_ROUNDS"])
def test_a_constant_is_set_by_its_name(key):
    assert forecast(load(ROUNDS, {key: "7"})).usd.p50 == approx(0.07)


def test_a_constant_can_switch_a_stage_on():
    estimate = forecast(load(ROUNDS, {"VOTES": 2, "vote.model": "opus"}))
    assert [(stage.name, stage.agents.p50) for stage in estimate.stages] == [("improve", 4), ("vote", 8)]


@pytest.mark.parametrize("body", [BY_SCHEMA, BY_SLICE])
@pytest.mark.parametrize("most", [1, 3, 200])
def test_a_constant_that_is_set_prices_the_edited_file(body, most):
    edited = forecast(load(body.replace("= 20", f"= {most}")))
    assert forecast(load(body, {"MAX_FILES": most})).agents == edited.agents


@pytest.mark.parametrize("body", [BY_SCHEMA, BY_SLICE])
@pytest.mark.parametrize(("most", "agents"), [(1, 2), (100, 101), (500, 151)])
def test_a_bound_that_is_set_holds_for_a_list_that_is_set(body, most, agents):
    assert forecast(load(body, {"files": 150, "MAX_FILES": most})).agents.p50 == agents


def test_what_is_expected_survives_a_constant_that_is_set():
    sized = load(BY_SLICE).with_expected({"fix.tool_calls": 7}, "the sizes")
    changed = pickle.loads(pickle.dumps(sized)).with_values({"MAX_FILES": 50})
    assert changed.stages[1].options.expect.tool_calls == sized.stages[1].options.expect.tool_calls == 7


def test_a_forecast_states_only_the_constants_that_change_the_work():
    stated = {own.key: (own.value, own.source) for own in forecast(load(ROUNDS, {"VOTES": 1})).assumptions}
    assert (stated["MAX_ROUNDS"], stated["VOTES"]) == (("4", "script"), ("1", "yours"))
    assert "TITLE_WIDTH" not in stated


def test_a_constant_is_varied(machine, cli):
    path = put(machine.project / "job.js", script(ROUNDS))
    rows = cli("compare", path, "--vary", "MAX_ROUNDS=1,3", "--vary", "VOTES=0,2", "--trials", 4, "--json")
    assert [row["agents"]["p50"] for row in rows.json["rows"]] == [1, 3, 3, 9]


def test_a_setting_keeps_its_name_beside_a_constant():
    shouted = ROUNDS.replace("MAX_ROUNDS", "CONCURRENCY")
    workflow = load(shouted, {"concurrency": 2, "CONCURRENCY": 6})
    assert (workflow.settings.slots, forecast(workflow).agents.p50) == (2, 6)
    workflow = load(shouted.replace("CONCURRENCY", "concurrency"), {"concurrency": 2, "const.concurrency": 6})
    assert (workflow.settings.slots, forecast(workflow).agents.p50) == (2, 6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"MAX_ROUNDS": "2 to 4"}, "one value"),
        ({"MAX_ROUNDS": "many"}, "MAX_ROUNDS=many"),
        ({"MAX_ROUNDS": -1}, "MAX_ROUNDS=-1"),
        ({"MAX_ROUND": 2}, "Did you mean `MAX_ROUNDS`"),
    ],
)
def test_a_bad_value_or_name_is_refused(values, message):
    with pytest.raises(wfsim.InputError, match=message):
        load(ROUNDS, values)
