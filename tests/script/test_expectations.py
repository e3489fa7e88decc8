"""`expect`, as an option of `agent()` and in a script's `meta`."""

import pytest

import wfsim
from wfsim.forecast.gate import judge

SWEEP = """export const meta = { name: 'sweep', description: 'A sweep', expect: META }
const list = (key, more) => ({ type: 'object', properties: { [key]: { type: 'array', ...more } } })
const { files } = await agent('List every source file', { label: 'scope', schema: list('files', BOUND) })
await parallel(files.map(file => () => agent(`Implement the plan in ${file}`, { label: 'mend', expect: OPTION })))
"""


def sweep(meta="{}", option="undefined", bound="{}", values=None):
    text = SWEEP.replace("META", meta).replace("OPTION", option).replace("BOUND", bound)
    return wfsim.load_script(text.encode(), "sweep.js", values, history=False)


def figures(workflow):
    expect = workflow.stages[-1].options.expect
    return expect.tool_calls, expect.minutes


def estimate(workflow, **how):
    return wfsim.estimate(workflow, trials=32, advice=False, **how)


def test_an_option_meta_and_set_give_the_same_agent():
    by_option = sweep(option="{ tool_calls: 12, minutes: 3 }")
    by_meta = sweep(meta="{ mend: { tool_calls: 12, minutes: 3 } }")
    by_flag = sweep(values={"mend.tool_calls": 12, "mend.minutes": 3})
    assert figures(by_option) == (12, 3)
    assert by_option.profiles == by_meta.profiles == by_flag.profiles


def test_calls_that_differ_have_their_mean(script):
    body = "await parallel([10, 20, 60].map(tool_calls => () => run('a', { expect: { tool_calls } })))"
    assert figures(script(body)) == (30, None)


def test_the_report_says_what_is_expected_in_place_of_a_guessed_role():
    result = estimate(sweep("{ files: 10 }", "{ tool_calls: 12 }"))
    sources = {entry.key: entry.source for entry in result.assumptions}
    assert (sources["files"], sources["mend.tool_calls"]) == ("expected", "expected")
    assert [stage.role for stage in result.stages] == ["explore", "expected"]


@pytest.mark.parametrize(("bound", "length"), [("{}", "200 to 800"), ("{ maxItems: 500 }", "320 to 500")])
def test_a_list_is_within_a_factor_of_two_or_of_what_its_bound_leaves(bound, length):
    assert str(sweep("{ files: 400 }", bound=bound).inputs["files"].quantity) == length


@pytest.mark.parametrize(
    ("meta", "option"),
    [
        ("{ files: 'many' }", "{}"),
        ("{ filez: 4 }", "{}"),
        ("7", "{}"),
        ("{}", "7"),
        ("{}", "{ minutes: NaN }"),
    ],
)
def test_a_figure_that_makes_no_sense_is_left_out_with_a_warning(meta, option):
    workflow = sweep(meta, option)
    assert figures(workflow) == (None, None)
    assert workflow.inputs["files"].source == "guess"
    assert [warning.code for warning in estimate(workflow).warnings].count("bad_expectation") == 1


def test_an_expected_length_does_not_close_a_list_at_the_gate():
    def passes(**how):
        return judge(estimate(sweep(option="{ tool_calls: 15 }", **how), limits_usd=[100]), 100).passes

    assert passes(values={"files": 3})
    assert not passes(meta="{ files: 3 }")


def test_nor_does_it_stand_for_a_bound_that_is_far_higher():
    workflow = sweep("{ files: 3 }", "{ tool_calls: 15 }", "{ maxItems: 500 }")
    result = estimate(workflow, limits_usd=[100])
    assert result.job.spread_usd.p90 < 100
    assert not judge(result, 100).passes
