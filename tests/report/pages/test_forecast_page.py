"""The page of `estimate` and `fit`."""

import re

import pytest

import wfsim
from tests.report.pages.samples import OPEN_ENDED, exact, html_of, over_files, uncertain
from tests.store.homes import SCRIPT, add_run
from wfsim.report.pages import render


def dollars(text):
    return float(re.search(r"\$([\d,.]*\d)", text)[1].replace(",", ""))


def costs_in(page, group):
    return [
        dollars(text) for text in page.texts(f".scrolls:nth-of-type({group}) .money tbody td:nth-of-type(3)")
    ]


def left_of(page, selector):
    """Return the place along the chart, in percent, of the first such line or bar."""
    element = page.run("return document.querySelector(arguments[0])", f".histogram {selector}")
    return float((element.get_dom_attribute("x1") or element.get_dom_attribute("x")).removesuffix("%"))


def test_it_shows_the_cost_by_stage_and_class(tab):
    page = tab.open(html_of("exact estimate"), 1100)
    assert page.text("h1") == "four: $0.32 and 31 seconds."
    # 36.4% and three times 21.2%, rounded so that they make 100.
    assert page.row(".money", "A") == "A role: general, opus-5-5 1 $0.12 $0.12 37%"
    assert page.row(".money", "cache write") == "cache write 34k $5.00 $0.17 54%"
    assert page.row(".money", "cache read") == "cache read 134k $0.20 $0.03 8%"
    assert "Not counted: the main conversation" in page.text("main")


def test_the_tables_add_up_to_the_headline_and_a_worst_case_lies_above_the_range(tab):
    estimate = wfsim.estimate(wfsim.load("audit", {"files": 20}), trials=100, advice=False)
    assert estimate.usd.mean > 1.1 * estimate.usd.p50
    page = tab.open(render(estimate))
    headline_usd = dollars(page.text("h1"))
    assert sum(costs_in(page, 1)) == pytest.approx(headline_usd, rel=0.04)
    assert sum(costs_in(page, 2)) == pytest.approx(headline_usd, rel=0.04)

    worst_usd = dollars(page.text(".worst-case"))
    assert worst_usd > estimate.usd.p90
    assert dollars(page.text(".marker.worst text")) == worst_usd
    assert "`" not in page.text("body")
    assert "Large workflow" not in " ".join(page.texts(".warning"))


def test_a_cap_has_one_chance_and_a_legend_that_fits_the_chart(tab):
    estimate = wfsim.estimate(uncertain(max_budget_usd=3), trials=200, advice=False)
    killed = round(100 * estimate.outcomes.killed.mean())
    assert 10 < killed < 50
    page = tab.open(render(estimate))

    assert page.texts(".histogram .legend li") == [
        "runs that finish",
        f"killed at your budget: {killed}% of runs",
    ]
    assert f"{killed}% of runs do not finish" in page.text("h1")
    [warning] = [text for text in page.texts(".warning") if "$3 budget" in text]
    assert re.findall(r"(\d+)% of runs", warning) == [str(killed)]
    assert int(page.tiles()["Finishes"].split("%")[0]) == pytest.approx(100 - killed, abs=1)
    assert "run in 3" not in page.text("body")

    assert set(page.styles(".histogram rect", "fill")) == set(
        page.styles(".histogram .key", "backgroundColor")
    )
    assert left_of(page, ".typical line") < left_of(page, ".killed line") <= left_of(page, "rect.killed")


def test_the_cap_lies_at_its_dollars_on_the_axis(tab):
    page = tab.open(render(wfsim.estimate(uncertain(max_budget_usd=3), trials=200, advice=False)))
    two_dollars = float(page.find(".histogram text", "$2").get_dom_attribute("x").removesuffix("%"))
    assert page.text(".marker.killed text") == "your budget $3"
    assert left_of(page, ".killed line") == pytest.approx(1.5 * two_dollars, abs=0.02)


def test_a_typical_run_that_is_killed_is_not_called_typical_on_the_chart(tab):
    page = tab.open(render(wfsim.estimate(uncertain(max_budget_usd=1), trials=50, advice=False)))
    assert page.text(".marker.typical text").startswith("with no budget $2.")


def test_the_plugins_cap_is_on_the_chart_and_in_a_tile(tab):
    page = tab.open(html_of("plugin cap"))
    chance = page.tiles()["Stopped at $2.50"].split()[0]
    assert page.text(".marker.paused text") == "plugin's cap $2.50"
    assert page.texts(".histogram .legend li")[1].endswith(f"and finish if resumed: {chance} of runs")
    assert "if resumed after the cap" in page.tiles()["Finishes"]


@pytest.mark.parametrize(
    ("caps", "ending"),
    [
        ({"cap_usd": 1}, "but the plugin's $1 cap stops all runs."),
        ({"max_budget_usd": 1}, "the whole job is about $2.74, but the $1 budget stops all runs unfinished."),
        ({"cap_usd": 5}, "seconds."),
    ],
)
def test_the_headline_names_a_cap_that_stops_most_runs(tab, caps, ending):
    page = tab.open(render(wfsim.estimate(over_files(40, **caps))))
    assert page.text("h1").endswith(ending)


def test_under_two_caps_each_run_counts_once(tab):
    estimate = wfsim.estimate(uncertain(cap_usd=1, max_budget_usd=3), trials=200, advice=False)
    killed = round(100 * estimate.outcomes.killed.mean())
    page = tab.open(render(estimate))
    shares = re.findall(r"(\d+)% of runs", page.text(".histogram .legend"))
    assert sum(map(int, shares)) == pytest.approx(100, abs=1)
    assert page.text("h1").endswith(f"stops all runs, and {killed}% of runs do not finish even if resumed.")
    assert f"That includes the {killed}% that would not finish anyway." in page.text("main")


def test_a_budget_says_how_many_of_its_runs_also_meet_the_agent_cap():
    """1,000 agents are called long before the first 800 have spent $54."""
    steps = "[{pipeline: 600, steps: [agent: A, agent: B]}]"
    warnings = wfsim.estimate(exact(steps, max_budget_usd=54), advice=False).warnings
    [budget] = [warning for warning in warnings if warning.code == "budget"]
    assert "That includes the 100% that reach the agent maximum first." in budget.message


def test_a_fit_marks_its_budget(tab):
    workflow = wfsim.load("audit")
    page = tab.open(render(wfsim.fit(workflow, 50, trials=50)))
    assert page.text(".marker.over text") == "your budget $50"
    assert any(text.startswith("finish over your budget") for text in page.texts(".histogram .legend li"))


def test_a_job_that_no_run_finishes_is_priced_whole_with_its_plan(tab):
    page = tab.open(html_of("too large"))
    tiles = page.tiles()
    # 1,200 agents at $0.0672 are $80.64, and the first 1,000 are $67.20. Each run's leader adds $0.05.
    assert tiles["Whole job"] == "$81"
    assert tiles["Runs needed"] == "2 files in each: 600"
    assert tiles["Launched as it is"] == "$67 spent, and not finished"
    assert costs_in(page, 1) == [81]
    assert "2 runs of 600 files" in page.texts(".next li")[0]
    assert page.count(".histogram") == 0
    assert "completed" not in page.text("body")


def test_runs_that_a_limit_cuts_short_have_their_own_colour(tab):
    estimate = wfsim.estimate(over_files("600 to 1400"), trials=20, advice=False)
    cut = round(100 * (1 - estimate.chance.finishes))
    page = tab.open(render(estimate))
    assert f"cut short by a limit or an error: {cut}% of runs" in page.texts(".histogram .legend li")


def test_an_open_ended_list_has_a_price_per_item_and_a_cost_by_size(tab):
    pytest.importorskip("quickjs")
    estimate = wfsim.estimate(wfsim.load_script(OPEN_ENDED, "open.js"), trials=30, advice=False)
    page = tab.open(render(estimate))
    [open_list] = estimate.open_ended
    assert dollars(page.tiles()["Each item more"]) == pytest.approx(open_list.usd_per_item.p50, abs=0.005)
    assert "at the size assumed" in page.tiles()["Finishes"]
    assert any(text.startswith("The workflow sets no bound on it") for text in page.texts(".aside"))
    assert page.texts(".sizes tbody th") == [f"{size.items:,}" for size in open_list.at_sizes]


def test_the_share_of_each_usage_window_is_a_tile(tab):
    page = tab.open(html_of("windows"))
    assert page.tiles()["Five-hour window"] == "32% of a whole one; 25% was left"
    assert page.tiles()["Weekly window"] == "3% of a whole one"
    assert page.texts("[data-slot=answer] > .tiles .bad") == [page.tiles()["Five-hour window"]]


def test_a_stage_shows_its_role_and_the_effort_that_was_asked_for(tab):
    page = tab.open(render(wfsim.estimate(exact("[{agent: A, role: review, effort: max}, agent: B]"))))
    assert page.texts(".money small") == [
        "role: review, opus-5-5, max effort",
        "role: general, opus-5-5",
    ]


def test_earlier_runs_are_named_as_the_source(tab, tmp_path, monkeypatch):
    pytest.importorskip("quickjs")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.js").write_text(SCRIPT, encoding="utf-8")
    for number in (1, 2):
        add_run(tmp_path, number, files=30)
    page = tab.open(render(wfsim.estimate(wfsim.load("job.js"), trials=20, advice=False)))
    assert "measured on your earlier runs" in page.row(".money", "review")
    assert "History: 2 earlier runs" in page.text(".footing")
