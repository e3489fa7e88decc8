"""A model's answer, as models and shells write it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfsim
from tests.script.test_question import AUDIT
from wfsim.api.sizing import checked_sizes, with_sizes
from wfsim.script.answer import Answer

ANSWER = {
    "stages": {
        "scope": {"tool_calls": 2, "minutes": 0.5},
        "audit": {"tool_calls": 12, "minutes": 3},
        "fix": {"tool_calls": 30, "minutes": 8},
    },
    "lists": {"files": 40},
    "branches": {"real": 0.25},
}
FIGURES = {
    "scope.tool_calls": 2,
    "scope.minutes": 0.5,
    "audit.tool_calls": 12,
    "audit.minutes": 3,
    "fix.tool_calls": 30,
    "fix.minutes": 8,
    "files": 40,
    "real": 0.25,
}
BARE = json.dumps(ANSWER)
FENCED = f"Here you are:\n```json\n{json.dumps(ANSWER, indent=2)}\n```\nThe {{files}} are a guess."
RESULT = {"type": "result", "is_error": False, "result": FENCED, "usage": {"input_tokens": 900}}


def loaded(text=AUDIT, values=None, **options):
    return wfsim.load_script(text.encode(), "job.js", values, history=False, **options)


@pytest.fixture(scope="module")
def script():
    return loaded()


def expected(workflow):
    return {
        stage.name: (stage.options.expect.tool_calls, stage.options.expect.minutes)
        for stage in workflow.stages
    }


def gaps(workflow):
    return [notice for notice in workflow.notices if notice.code in ("sizes_incomplete", "bad_expectation")]


WAYS = {
    "bare": BARE,
    "in a fence among prose": FENCED,
    "after a stray quote": f'A 5" job: {BARE}',
    "the result of claude -p": json.dumps(RESULT),
    "with --verbose": json.dumps([{"type": "system", "tools": []}, RESULT]),
    "as a stream": f'{{"type": "system"}}\n{json.dumps(RESULT)}\n',
    "structured": json.dumps({"type": "result", "result": "", "structured_output": ANSWER}),
    "after the form": f'The form is {{"stages": {{"NAME": {{"tool_calls": N}}}}}}, so: {BARE}',
    "corrected": f"{BARE.replace('40', '400')}\nOn second thought:\n{BARE}",
    "before a remark": f'{BARE}\nWith more files, take {{"files": 90}}.',
    "with comments and last commas": FENCED.replace("40\n", "40, // a guess\n").replace("8\n", "8,\n"),
    "with a comment first": FENCED.replace('{\n  "stages"', '{ // sizes\n  "stages"'),
    "spelt otherwise": BARE.replace("tool_calls", "toolCalls").replace('"audit"', '"Audit"'),
    "with reasons": BARE.replace('"minutes": 3', '"minutes": 3, "why": "one file"'),
    "with no sections": json.dumps({**ANSWER["stages"], "files": 40, "real": 0.25}),
    "flat": json.dumps(FIGURES),
    "as rows": json.dumps(
        {
            "stages": [{"name": name, **own} for name, own in ANSWER["stages"].items()],
            "lists": [{"name": "files", "length": 40}],
            "branches": [{"name": "real", "share": 0.25}],
        }
    ),
}


@pytest.mark.parametrize("text", WAYS.values(), ids=WAYS)
def test_it_is_found_however_it_is_written(script, text):
    assert checked_sizes(script, text) == FIGURES
    assert gaps(with_sizes(script, text)) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_is_read_in_any_encoding_that_a_shell_writes(script, tmp_path, encoding):
    (tmp_path / "sizes.json").write_bytes(FENCED.replace("\n", "\r\n").encode(encoding))
    assert checked_sizes(script, tmp_path / "sizes.json") == FIGURES


@pytest.mark.parametrize(
    ("key", "written", "number"),
    [
        ("audit.tool_calls", '"12"', 12),
        ("audit.tool_calls", '"~12 calls"', 12),
        ("audit.tool_calls", '"50+"', 50),
        ("audit.tool_calls", "0", 0),
        # The middle of a range is its geometric mean.
        ("audit.tool_calls", '"10-40"', 20),
        ("audit.tool_calls", "10–40", 20),
        ("audit.tool_calls", "[10, 40]", 20),
        ("audit.tool_calls", '{"min": 10, "max": 40}', 20),
        ("audit.minutes", '"2 to 8 minutes"', 4),
        ("audit.minutes", '"1-4 hours"', 120),
        ("audit.minutes", '"90s"', 1.5),
        ("audit.minutes", '"2h"', 120),
        ("audit.minutes", "0", 0.1),
        ("files", '"1.5k"', 1500),
        ("files", '"1,500"', 1500),
        ("files", "12.4", 12),
        ("real", "30%", 0.3),
        ("real", '"20-80%"', 0.5),
    ],
)
def test_numbers(script, key, written, number):
    assert checked_sizes(script, f'{{"{key}": {written}}}') == {key: number}


@pytest.mark.parametrize("written", ["-3", "1e9", "NaN", "true", '"many"', "N", "[]", "[40, 10]"])
def test_an_absurd_figure_is_named_and_its_stage_falls_back(script, written):
    sized = with_sizes(script, BARE.replace("12", written))
    assert expected(sized) == {"scope": (2, 0.5), "audit": (None, None), "fix": (30, 8)}
    [warning] = gaps(sized)
    assert list(warning.facts["absurd"]) == ["audit.tool_calls"]
    assert warning.facts["missing"] == []


def test_what_is_missing_or_unknown_is_named(script):
    sized = with_sizes(
        script, {"stages": {"audit": {"tool_calls": 12}, "lint": {"tool_calls": 3}}, "real": 7}
    )
    [warning] = gaps(sized)
    assert warning.facts["missing"] == ["scope", "fix", "files"]
    assert warning.facts["absurd"] == {"real": "7"}
    assert warning.facts["unknown"] == ["lint"]
    assert sized.inputs["real"].source == "guess"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "this is empty"),
        ("I cannot tell.", "It starts `I cannot tell.`"),
        (BARE[:30], "no JSON object of sizes"),
        ('{"type": "result", "is_error": true, "result": "Not logged in"}', "It starts `Not logged in`"),
        ('{"stages": {"lint": {"tool_calls": 3}}}', "It names `lint`"),
        ('{"files": "lots"}', "`files` is `lots`"),
        ('{"a":' * 20_000, "no JSON object of sizes"),
    ],
    ids=lambda text: text[:20],
)
def test_no_answer_is_bad_input(script, text, reason):
    with pytest.raises(wfsim.InputError) as error:
        with_sizes(script, Answer(text, "sizes.json"))
    assert str(error.value).startswith("sizes.json: ")
    assert reason in str(error.value)
    assert "wfsim size" in str(error.value)


def test_the_question_is_no_answer_to_itself(script):
    with pytest.raises(wfsim.InputError):
        checked_sizes(script, wfsim.size_question(script))


def test_the_scripts_own_expect_wins_over_the_answer_and_set_over_both():
    text = AUDIT.replace("schema: verdict", "schema: verdict, expect: { tool_calls: 5 }")
    text = text.replace("'A job'", "'A job', expect: { files: 400 }")
    sized = loaded(text, sizes=ANSWER)
    assert expected(sized)["audit"] == (5, 3)
    assert sized.inputs["files"].quantity == loaded(text).inputs["files"].quantity

    values = {"audit.tool_calls": 7, "fix.minutes": 1, "files": 9, "real": "10%"}
    for changed in (loaded(text, values, sizes=ANSWER), sized.with_values(values)):
        assert expected(changed) == {"scope": (2, 0.5), "audit": (7, 3), "fix": (30, 1)}
        assert [str(changed.inputs[key].quantity) for key in ("files", "real")] == ["9", "10%"]
        assert gaps(changed) == []


def test_an_answer_leaves_an_open_ended_list_open(script):
    files = with_sizes(script, ANSWER).inputs["files"]
    assert files.quantity.low < 40 < files.quantity.high
    assert files.is_open_ended


NAMES = st.sampled_from(
    ["stages", "lists", "audit", "tool_calls", "minutes", "files", "real", "name", "low", "high"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
)


@given(st.dictionaries(NAMES, JUNK, max_size=4))
def test_junk_beside_a_sound_figure_gives_only_numbers_that_a_script_takes(script, junk):
    figures = checked_sizes(script, json.dumps({**junk, "fix": {"tool_calls": 30}}))
    assert figures.keys() <= FIGURES.keys()
    assert all(0 <= number <= 1_000_000 for number in figures.values())
    assert "bad_expectation" not in [notice.code for notice in with_sizes(script, figures).notices]
