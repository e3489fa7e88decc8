"""The table of warnings agrees with the code that uses it and with the manual, and there is one ranking."""

import pickle
import re
import shlex

import pytest

import wfsim
from tests.paths import ROOT
from wfsim.model.notice import Rank, ranked
from wfsim.notices import about_bill, about_forecast, about_source
from wfsim.plugin.line import summary

PACKAGE = ROOT / "wfsim"
TABLE = "".join(path.read_text(encoding="utf-8") for path in (PACKAGE / "notices").glob("*.py"))
ENTRIES = re.findall(r'^@notice\("(\w+)"\)\ndef (\w+)\(\s*(.)', TABLE, re.MULTILINE)
"""The code of each entry, its name, and the first character of its parameters."""
MANUAL = (ROOT / "docs" / "reference" / "warnings.md").read_text(encoding="utf-8")
ROWS = [line.split("|")[1:-1] for line in MANUAL.splitlines() if line.startswith("| `")]


def as_code(cell):
    return re.findall(r"`([^`]+)`", cell)


EXAMPLES = [
    (code, example)
    for codes, _, *rest in ROWS
    for code in as_code(codes)
    for example in as_code("".join(rest))
]


def test_the_manual_lists_each_code_once():
    listed = [code for row in ROWS for code in as_code(row[0])]
    assert sorted(listed) == sorted({code for code, _, _ in ENTRIES})


@pytest.mark.parametrize(("code", "example"), EXAMPLES, ids=[code for code, _ in EXAMPLES])
def test_the_manuals_example_gives_its_warning(cli, code, example):
    words = shlex.split(example)
    if words[0] == "estimate":
        words += ["--trials", 16]
    assert code in [warning["code"] for warning in cli(*words, "--json").json["warnings"]]


def test_every_entry_is_used_and_no_warning_is_made_elsewhere():
    own = {*(PACKAGE / "notices").glob("*.py"), PACKAGE / "model" / "notice.py"}
    source = "".join(path.read_text(encoding="utf-8") for path in set(PACKAGE.rglob("*.py")) - own)
    used = set(re.findall(r"\babout_\w+\.(\w+)", source))
    assert [name for _, name, _ in ENTRIES if name not in used] == []
    assert not re.search(r"\bNotice\(", source)


def test_every_entry_takes_its_facts_by_keyword():
    """One that was passed by position would be missing from `facts`."""
    assert [name for _, name, start in ENTRIES if start not in "*)"] == []


def test_json_gives_a_warning_as_its_code_its_whole_message_and_its_facts():
    notice = about_source.inferred_args(are_defaults=True, unpriced_args=[])
    workflow = wfsim.loads("steps:\n- agent: a").with_notices(notice)
    [warning] = wfsim.estimate(workflow, trials=2).to_json()["warnings"]
    assert warning == {
        "code": "inferred_args",
        "message": f"{notice.brief} Pass the real ones with --args.",
        "facts": {"are_defaults": True, "unpriced_args": []},
    }


def test_a_warning_about_a_part_keeps_its_code_facts_and_rank_through_a_pickle():
    notice = pickle.loads(pickle.dumps(about_bill.no_usage(responses=3).about("the pilot")))
    assert (notice.code, notice.facts, notice.rank) == ("no_usage", {"responses": 3}, Rank.WRONG_PRICE)
    assert notice.message.startswith("In the pilot: No input")


def too_long(chance):
    return about_forecast.prompt_too_long(chance=chance, stage="a", read_tokens=0)


MISTAKE = about_source.text_arg_as_list(key="files")
WRONG_PRICE = about_source.branch_throws(error="TypeError")
OTHER = about_source.unused_input(key="files")
NOTE = about_forecast.bare()


def test_warnings_are_ranked_as_the_manual_says():
    in_order = [
        MISTAKE,
        too_long(0.9),
        too_long(0.1),
        WRONG_PRICE,
        too_long(0.02),
        OTHER,
        too_long(0.01),
        NOTE,
    ]
    assert ranked(reversed(in_order)) == in_order


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ([OTHER, WRONG_PRICE], [WRONG_PRICE]),
        ([WRONG_PRICE, too_long(0.5), MISTAKE], [MISTAKE, too_long(0.5)]),
        ([NOTE], []),
    ],
)
def test_the_hook_shows_mistakes_and_likely_stops_or_else_the_first_warning(given, shown):
    workflow = wfsim.loads("steps:\n- agent: a").with_notices(*given)
    line = summary(wfsim.estimate(workflow, trials=2))
    assert [notice for notice in ranked(given) if notice.brief in line] == shown
