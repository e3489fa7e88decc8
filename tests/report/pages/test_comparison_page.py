"""The pages of `compare`."""

import re
from itertools import combinations, pairwise

import pytest

import wfsim
from tests.report.pages.samples import exact, html_of, in_a_row, over_files
from wfsim.report.pages import render

COST_POINTS = ".panels figure:first-child .point"


def overlap(one, other):
    is_beside = one["right"] <= other["left"] or other["right"] <= one["left"]
    is_above = one["bottom"] <= other["top"] or other["bottom"] <= one["top"]
    return not (is_beside or is_above)


def middle(box):
    return (box["top"] + box["bottom"]) / 2


def test_a_sweep_is_drawn_to_scale_in_rising_order():
    html = render(wfsim.compare(exact(stagger=0), vary={"cache_ttl": ["5m", "1h"], "concurrency": [4, 1, 2]}))
    assert "<h2>By concurrency</h2>" in html
    assert re.findall("</svg>([^<]+)</li>", html) == ["cache_ttl=5m", "cache_ttl=1h"]
    line = re.search('<h3>Time.*?points="(.*?)"', html)[1]
    (one, two, four), tops = zip(*(map(float, point.split(",")) for point in line.split()), strict=True)
    assert four - two == pytest.approx(2 * (two - one))
    # 120, 60 and 30 seconds.
    heights = [100 - top for top in tops]
    assert heights == pytest.approx([heights[0], heights[0] / 2, heights[0] / 4], abs=0.01)


@pytest.mark.parametrize("name", ["cut rows", "models"])
def test_every_value_has_a_label_and_a_mark_that_nothing_covers(each_tab, name):
    page = each_tab.open(html_of(name))
    labels = ".panels figure:first-child .bottom-axis text"
    assert len(page.texts(labels)) == len(page.boxes(COST_POINTS)) == 4
    for selector in (labels, COST_POINTS):
        assert not any(overlap(*pair) for pair in combinations(page.boxes(selector), 2))


def test_a_cheap_row_does_not_lie_on_the_axis_beside_a_dear_one(tab):
    page = tab.open(render(wfsim.compare(over_files(), vary={"files": [5, 20, 900]}, trials=5)))
    [axis] = page.boxes(".panels figure:first-child .bottom-axis line:last-child")
    heights = [middle(axis)] + [middle(box) for box in page.boxes(COST_POINTS)]
    assert all(lower - higher > 5 for lower, higher in pairwise(heights))
    assert "Cost (log scale)" in page.texts("h3")


def test_equal_curves_do_not_hide_each_other_and_differ_in_shape(each_tab):
    vary = {"files": [20, 40, 60], "concurrency": [4, 8, 16]}
    page = each_tab.open(render(wfsim.compare(over_files(), vary=vary, trials=5)))
    assert not any(overlap(*pair) for pair in combinations(page.boxes(COST_POINTS), 2))
    assert page.texts(".sweep .legend li") == ["concurrency=4", "concurrency=8", "concurrency=16"]
    assert len(set(page.styles(".sweep .legend path", "d"))) == 3


def test_tied_curves_share_one_line_and_others_keep_their_own(tab):
    vary = {"files": [20, 40, 60], "concurrency": [4, 8]}
    page = tab.open(render(wfsim.compare(over_files(), vary=vary, trials=5)))
    assert page.count(".panels figure:first-child .curve") == 1
    assert page.texts(".panels figure:first-child .tie") == ["A tie: concurrency=4 and concurrency=8."]
    assert page.count(".panels figure:nth-child(2) .curve") == 2
    assert page.count(".panels figure:nth-child(2) .tie") == 0


def test_a_tie_is_not_drawn_as_a_win(tab):
    # Four agents cost the same in any number of slots, and are as fast in 4 as in 8.
    page = tab.open(render(wfsim.compare(exact(), vary={"concurrency": [1, 4, 8]})))
    assert page.count(".badge.wins") == 0
    assert page.texts("tbody tr:nth-child(1) .badge") == ["tie in cost"]
    assert page.texts("tbody tr:nth-child(3) .badge") == ["tie in cost", "tied for fastest"]
    assert page.texts("[data-label='Cost ratio']") == ["baseline", "same", "same"]


def test_only_a_clear_winner_is_marked_as_one(tab):
    page = tab.open(render(wfsim.compare(exact(), vary={"concurrency": [1, 4]})))
    assert page.texts(".badge.wins") == ["fastest"]
    assert "fastest" in page.row(".stacked", "concurrency=4")


def test_rows_of_different_sizes_show_the_cost_per_item_that_ranks_them(tab):
    page = tab.open(render(wfsim.compare(over_files(), vary={"files": [1, 4]})))
    assert page.texts("[data-label='Per item']") == ["$0.12", "$0.08"]  # $0.3168 for four
    assert "cheapest per item" in page.row(".stacked", "files=4")


def test_a_job_has_one_cost_per_item_in_a_sweep_and_beside_the_guidelines(tab):
    workflow = wfsim.load("review", {"files": "8 to 16"})
    page = tab.open(render(wfsim.compare(workflow, vary={"files": ["8 to 16", 40]}, trials=64)))
    in_sweep = page.texts("[data-label='Per item']")[0]
    page = tab.open(render(wfsim.compare(workflow, guidelines=True, trials=64)))
    assert page.texts("[data-label='Per item']")[0] == in_sweep


def test_a_row_that_is_cut_short_looks_neither_cheap_nor_fast(tab):
    page = tab.open(html_of("cut rows"))
    assert "does not finish" in page.row(".stacked", "files=1200")
    assert page.texts("[data-label=Cost]")[-1] == "$81"
    assert page.texts("[data-label=Time]")[-1] == "unknown"
    assert page.count(f"{COST_POINTS}.hollow") == 1
    assert page.count(".panels figure:nth-child(2) .point") == 3
    assert page.texts(".sweep .legend li") == ["hollow: over 1 run in 10 is cut short"]


def test_the_guidelines_words_and_bars_are_explained(tab):
    page = tab.open(render(wfsim.compare(over_files(60), guidelines=True)))
    assert "small under 5, medium under 10, large under 50" in page.text("main")
    assert "Less work leaves items out" in page.text("main")
    assert set(page.styles(".plot rect", "fill")) == set(page.styles(".legend .key", "backgroundColor"))
    assert "cost per item" in page.text(".legend")


def test_batching_that_is_in_doubt_is_not_drawn_as_a_win(tab):
    workflow = wfsim.load("audit", {"files": 60})
    page = tab.open(render(wfsim.compare(workflow, guidelines=True, trials=60)))
    assert "may or may not" in page.text(".lead")
    assert page.texts(".badge") == ["may or may not save money"]


def test_a_guideline_that_cannot_fit_has_no_price(tab):
    page = tab.open(render(wfsim.compare(in_a_row(6), guidelines=True)))
    assert "cannot fit" in page.row(".stacked", "small, less work")
    assert "$" not in page.row(".stacked", "small, less work")
    assert "fits as written" in page.row(".stacked", "medium, less work")
