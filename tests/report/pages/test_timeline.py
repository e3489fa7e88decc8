"""The timeline, on the pages of `trace` and `inspect`."""

from dataclasses import replace

import pytest

import wfsim
from tests.report.pages.browsers import DESKTOP_PX, PHONE_PX
from tests.report.pages.samples import exact, in_a_row, real_run, stage_names
from wfsim.bill.run import Inspection
from wfsim.model.run import RealAttempt
from wfsim.report.pages import render

BARS = ".timeline path:has(title)"
LABELS_OFF_THEIR_BARS = """
    const bars = [...document.querySelectorAll(arguments[0])];
    return [...document.querySelectorAll(".timeline .name")]
        .filter(label => getComputedStyle(label).display !== "none")
        .filter(label => {
            const bar = bars.find(bar => bar.textContent.startsWith(label.textContent + ":"));
            return label.getBoundingClientRect().right > bar.getBoundingClientRect().right;
        })
        .map(label => label.textContent);
"""
SIMULATED_AND_REAL = pytest.mark.parametrize(
    "view", [lambda trace: trace, real_run], ids=["trace", "inspect"]
)


def test_it_shows_holds_and_cache_hits(tab):
    page = tab.open(render(wfsim.trace(exact())))
    assert page.texts(BARS) == [
        "A: completed, 30s, $0.12, wrote the prefix",
        *(f"{name}: completed, 30s, $0.07, held 1s, read the prefix" for name in "BCD"),
    ]
    [whole] = page.boxes(".timeline > svg")
    [hold] = page.boxes("path.hold")
    assert hold["width"] / whole["width"] == pytest.approx(1 / 31, abs=0.001)


def test_a_tap_on_a_bar_gives_its_figures(each_tab):
    page = each_tab.open(render(wfsim.trace(exact())))
    page.tap(BARS, "B:")
    assert page.text(".readout") == "B: completed, 30s, $0.07, held 1s, read the prefix"


@pytest.mark.parametrize("width_px", [PHONE_PX, 700, DESKTOP_PX])
def test_a_label_is_whole_or_left_out(each_tab, width_px):
    names = ["A", "WWWWWW", "a name of some length", "検証と修正", "a name that is far too long for any bar"]
    page = each_tab.open(render(wfsim.trace(exact(str([{"agent": name} for name in names])))), width_px)
    assert page.run(LABELS_OFF_THEIR_BARS, BARS) == []
    assert "A" in page.texts(".name")
    assert ("a name of some length" in page.texts(".name")) == (width_px == DESKTOP_PX)
    assert page.texts(".timeline .legend li")[:5] == names


@SIMULATED_AND_REAL
def test_many_stages_each_have_a_colour_and_a_whole_name(tab, view):
    page = tab.open(render(view(wfsim.trace(in_a_row(24)))))
    colours = page.styles(BARS, "fill")
    assert len(set(colours)) == 24
    assert page.texts(".strips li") == stage_names(24)
    assert page.styles(".strips path", "fill") == colours
    assert page.styles(".scrolls:first-of-type .money rect", "fill") == colours
    for bar, strip in zip(page.boxes(BARS), page.boxes(".strips path"), strict=True):
        assert strip["left"] == pytest.approx(bar["left"], abs=1)


def test_stages_beyond_the_colours_are_shown_as_one(tab):
    page = tab.open(render(wfsim.trace(in_a_row(40))))
    assert page.texts(".strips li")[-1] == "17 more stages"
    assert len(set(page.styles(".strips path", "fill"))) == 24
    assert page.row(".money", "17 more stages").startswith("17 more stages 17 $")


@SIMULATED_AND_REAL
def test_a_stopped_agent_has_one_word(tab, view):
    stopped = wfsim.relaunch(exact(), stop_at_s=10).first
    page = tab.open(render(view(stopped)))
    assert "4 stopped" in page.texts(".timeline .legend li")
    assert page.texts(".agents small") == ["stopped"] * 4
    assert all("stopped" in title for title in page.texts(BARS))
    assert "interrupted" not in page.text("body")


@SIMULATED_AND_REAL
def test_what_bought_nothing_is_named_and_priced(tab, view):
    """At 25 s no agent has ended, so all of the cost is lost."""
    page = tab.open(render(view(wfsim.relaunch(exact(), stop_at_s=25).first)))
    cost = page.tiles()["Cost"]
    assert page.texts("table.plain tbody tr") == [f"4 agents stopped before the end {cost}"]
    assert "No agent failed or ran twice" in tab.open(render(view(wfsim.trace(exact())))).text("main")


def test_a_trace_prices_the_attempts_that_a_usage_limit_made_start_over(tab):
    """The agent's first request spends more than the $0.05 that are left."""
    limit = {"used": "99%", "resets_in": "2h", "usd_per_percent": 0.05}
    page = tab.open(render(wfsim.trace(exact("[agent: A]", usage_limit=limit))))
    # Its first request writes 12k tokens at $5 a million, and puts out 500 at $20.
    assert page.texts("table.plain tbody tr") == ["1 agent started over after the usage limit $0.07"]
    assert page.texts(".agents small") == ["started over after the usage limit"]


def test_a_real_runs_table_marks_a_repeated_attempt(tab):
    run = real_run(wfsim.trace(exact())).run
    attempts = tuple(RealAttempt(repeated=name == "B") for name in "ABCD")
    page = tab.open(render(Inspection(replace(run, attempts=attempts))))
    assert page.texts(".agents tbody th") == ["A", "B completed, but ran again", "C", "D"]


def test_a_bill_with_no_web_search_does_not_speak_of_one(tab):
    page = tab.open(render(real_run(wfsim.trace(exact()))))
    assert "Not counted: the main conversation." in page.texts("section p")
