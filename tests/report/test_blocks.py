"""What the three renderers do with any list of blocks."""

import io
import json

import pytest

import wfsim
from wfsim.notices import about_bill
from wfsim.report.blocks import (
    PAGE,
    TEXT,
    Alert,
    Cell,
    Chart,
    Code,
    Column,
    Facts,
    LeftOut,
    Numbers,
    Priority,
    Section,
    Step,
    Table,
    Text,
    alerts,
    giving_way,
)
from wfsim.report.markdown import Markdown
from wfsim.report.pages import _CHARTS, page, render
from wfsim.report.terminal import lines_of

CONTROL = "a\x1b[31mb\x9bc\u202ed\ud800"
SPELT_OUT = r"a\x1b[31mb\x9bc\u202ed\ud800"


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def terminal(blocks, verbose=False):
    return "\n".join(line.text for line in lines_of(blocks, verbose=verbose))


def markdown(blocks, verbose=False):
    file = io.StringIO()
    Markdown().show(blocks, file, verbose=verbose)
    return file.getvalue()


def filler(lines):
    return [Text("filler")] * lines


def test_the_lowest_priority_gives_way_first_and_among_equals_the_later():
    blocks = [
        Text("low and early", priority=Priority.LOW),
        Text("low and late", priority=Priority.LOW),
        Text("high", priority=Priority.HIGH),
    ]
    assert terminal(filler(21) + blocks).endswith("filler\nlow and early\nlow and late\nhigh")
    assert terminal(filler(22) + blocks).endswith("filler\nlow and early\nhigh")
    assert terminal(filler(23) + blocks).endswith("filler\nhigh")
    assert terminal(filler(30) + blocks).splitlines() == ["filler"] * 30


def test_a_shorter_form_takes_the_place_of_a_block():
    block = giving_way(Code("one\ntwo", is_script=True, priority=Priority.LOW), Text("short"))
    assert terminal([*filler(22), block]).endswith("    one\n    two")
    assert terminal([*filler(23), block]).endswith("filler\nshort")


def test_gaps_close_before_a_block_of_the_highest_priority_goes():
    blocks = [Table([Column("name", ["row"])]), Text("kept", priority=Priority.HIGHEST)]
    assert terminal(filler(19) + blocks).endswith("filler\n\n  name\n  row\n\nkept")
    assert terminal(filler(20) + blocks).endswith("filler\n  name\n  row\nkept")


def test_verbose_and_a_page_drop_nothing_and_markdown_only_details():
    blocks = [
        *filler(30),
        Alert("slight", priority=Priority.LOWEST),
        Step("rare", priority=Priority.DETAIL),
        LeftOut(),
    ]
    assert terminal(blocks).endswith("--verbose adds 1 more warning, 1 more option and all that is assumed.")
    assert terminal(blocks, verbose=True).endswith("! slight\nNext     rare")
    assert markdown(blocks).endswith(
        "- **Risk:** slight\n\n`--verbose` adds 1 more option and all that is assumed.\n"
    )
    for whole in (markdown(blocks, verbose=True), page(blocks)):
        assert "slight" in whole
        assert "rare</li>" in whole or "**Next:** rare" in whole
        assert "verbose" not in whole


def test_each_medium_shows_what_suits_it():
    columns = [
        Column("name", ["shared"]),
        Numbers("a", ["typed"], only=TEXT),
        Numbers("b", ["painted"], only=PAGE),
    ]
    blocks = [Section("Boxed", [Table(columns)]), Section("Hollow", [Text("typed", only=TEXT)])]
    words = ("shared", "typed", "painted", "Boxed", "Hollow")
    for text in (terminal(blocks), markdown(blocks)):
        assert [word for word in words if word in text] == ["shared", "typed"]
    html = page(blocks).partition("<main>")[2]
    assert [word for word in words if word in html] == ["shared", "painted", "Boxed"]


def test_text_does_none_of_a_pages_work(monkeypatch):
    made = []

    def make():
        made.append("once")
        return Text("costly")

    monkeypatch.setitem(_CHARTS, "costly", make)
    blocks = [Chart("costly", ())]
    assert terminal(blocks) == markdown(blocks).strip() == ""
    assert made == []
    assert "costly" in page(blocks)


@pytest.mark.parametrize("draw", [terminal, markdown, page])
@pytest.mark.parametrize(
    "block",
    [
        Text(CONTROL, "headline"),
        Facts("Stated", [CONTROL]),
        Alert(CONTROL),
        Step(CONTROL),
        Code(CONTROL),
        Table([Column(CONTROL, [Cell(CONTROL, note=CONTROL)])], footnote=CONTROL),
    ],
    ids=lambda block: type(block).__name__,
)
def test_control_characters_are_spelt_out(draw, block):
    text = draw([block])
    assert SPELT_OUT in text
    assert not set(text) & set("\x1b\x9b\u202e\ud800")


@pytest.mark.parametrize("result_of", [wfsim.estimate, wfsim.trace, wfsim.relaunch])
def test_control_characters_are_spelt_out_in_charts_too(result_of):
    pytest.importorskip("quickjs")
    name = json.dumps("a\x1b[31mb\x9bc\u202ed")
    script = (
        f"export const meta = {{name: {name}, description: 'd'}}\nawait agent('Check', {{label: {name}}})"
    )
    html = render(result_of(wfsim.load_script(script.encode(), "job.js")))
    assert r"c\u202ed" in html
    assert not set(html) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize("draw", [terminal, markdown, page])
def test_a_table_with_no_rows_shows_only_its_footnote(draw):
    text = draw([Table([Column("Heading", [])], footnote="Nothing ran.")])
    assert "Nothing ran." in text
    assert "Heading" not in text


def test_warnings_come_with_the_gravest_first():
    mild, grave = about_bill.partial_time(), about_bill.damaged_record()
    shown = [block.text for block in alerts([mild, grave]) if isinstance(block, Alert)]
    assert shown == [grave.message, mild.message]
