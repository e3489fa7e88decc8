"""The price of an item in an open-ended list, and the length at which it passes a limit. An agent costs a cent."""

from dataclasses import replace

import pytest
from pytest import approx

import wfsim
from tests.machine import put, script
from tests.workflows import cents, forecast, warnings
from wfsim.forecast.gate import judge
from wfsim.model.inputs import Input, Source

TWO_EACH = "- agent: discover\n- {pipeline: files, steps: [agent: fix, agent: check]}"
FILES = {"files": "3 to 12"}


def open_ended(workflow):
    size = Input("files", workflow.inputs["files"].quantity, Source.GUESS, is_open_ended=True)
    return replace(workflow, inputs={**workflow.inputs, "files": size})


def test_an_item_is_priced_without_what_the_run_spends_once():
    estimate = forecast(open_ended(cents(TWO_EACH, inputs=FILES)), 1)
    [files] = estimate.to_json()["open_ended"]
    assert (files["key"], files["assumed"], files["agents_per_item"]) == ("files", "3 to 12", 2)
    assert files["usd_per_item"]["p50"] == approx(0.02)
    assert warnings(estimate)["price_per_item"].message == (
        "The workflow sets no bound on `files`: this assumes 3 to 12, and each one more adds $0.02. "
        "Give its real size, as in `--set files=50`."
    )


@pytest.mark.parametrize(("limit_usd", "length"), [(0.02, 1), (0.2, 10), (1.01, 51), (9.9, 495)])
def test_the_length_at_which_a_limit_is_passed(limit_usd, length):
    judgement = judge(forecast(open_ended(cents(TWO_EACH, inputs=FILES))), limit_usd)
    assert not judgement.passes
    assert judgement.unbounded[0].passes_at == length  # a cent, and two for each file


def test_a_limit_that_the_agent_cap_holds_is_no_reason_to_ask():
    assert judge(forecast(open_ended(cents(TWO_EACH, inputs=FILES))), 10.1).passes


def test_large_batches_do_not_hide_the_price_of_an_item():
    batched = cents("- {pipeline: files, per_agent: 100, steps: [agent: fix]}", inputs=FILES)
    whole_usd = forecast(batched.with_values({"files": 2000})).usd.p90
    [unbounded] = judge(forecast(open_ended(batched)), whole_usd).unbounded
    assert unbounded.passes_at == approx(2000, rel=0.1)


@pytest.mark.parametrize(
    ("facts", "passes"),
    [({}, True), ({"globs": ("**/*.ts",), "is_subset": True}, True), ({"globs": ("**/*.ts",)}, False)],
)
def test_a_list_that_one_agent_is_told_matters_at_any_length_only_if_it_is_all_the_files(facts, passes):
    told = cents("- {pipeline: files, per_agent: 5000, steps: [agent: read]}", inputs=FILES)
    limit_usd = forecast(told.with_values({"files": 200})).usd.p90
    size = Input("files", told.inputs["files"].quantity, Source.GUESS, is_open_ended=True, **facts)
    assert judge(forecast(replace(told, inputs={"files": size})), limit_usd).passes == passes


def test_a_list_that_starts_nothing_is_no_reason_to_ask():
    estimate = forecast(open_ended(cents("- {pipeline: files, cap: 2, steps: [agent: fix]}", inputs=FILES)))
    assert judge(estimate, 0.05).passes


@pytest.mark.parametrize("limit_usd", [60, 400])
def test_with_real_roles_the_length_agrees_with_a_fit(limit_usd):
    workflow = wfsim.loads(f"inputs: {{files: 3 to 12}}\nsteps:\n{TWO_EACH}")
    [unbounded] = judge(forecast(open_ended(workflow), 20), limit_usd).unbounded
    longest_within = wfsim.fit(workflow, limit_usd).value
    assert unbounded.passes_at == approx(longest_within + 1, rel=0.2, abs=1)


@pytest.mark.parametrize("page", [500, 1000, 2000])
def test_a_count_in_large_pages_does_not_hide_the_price_of_a_page(machine, page):
    body = f"""const schema = {{ type: 'object', properties: {{ count: {{ type: 'integer' }} }} }}
    const {{ count }} = await agent('How many rows need translating?', {{ schema }})
    const pages = Array.from({{ length: Math.ceil(count / {page}) }}, (_, n) => n)
    await parallel(pages.map(n => () => agent(`Translate page ${{n}}`)))"""
    workflow = wfsim.load(put(machine.project / "job.js", script(body)))
    ten_pages_usd = forecast(workflow.with_values({"count": 10 * page}), 128).usd.p90
    [unbounded] = judge(forecast(workflow, 128), ten_pages_usd).unbounded
    assert unbounded.passes_at == approx(10 * page, rel=0.5)
