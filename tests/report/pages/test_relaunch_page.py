"""The pages of `relaunch` and `learn`."""

from dataclasses import replace

import pytest
from selenium.webdriver.common.keys import Keys

import wfsim
from tests.report.pages.samples import MARKUP, exact, html_of
from wfsim.relaunching.relaunch import on_each_generation
from wfsim.report.pages import render
from wfsim.report.pages.boards import explorer
from wfsim.report.relaunch import headline

OLD = "2.1.305 to 2.1.344"
NEW = "from 2.1.358"


def running(page):
    return page.texts(".agent:has(.ran) b")


def controls(page):
    return page.texts("label:has(:checked)")


def all_in_view(page):
    return page.text("body"), controls(page), page.texts("[aria-pressed=true] b")


@pytest.fixture
def d_failed(each_tab):
    return each_tab.open(render(wfsim.relaunch(exact(), fail="D")))


def test_the_headline_and_tiles_follow_a_tap_and_name_who_is_paid_for_twice(d_failed):
    page = d_failed
    assert page.text("h1").startswith("If D fails,")
    assert page.tiles()["Paid twice"] == "$0 for no agent"

    page.tap(".agent", "B")
    assert page.text("h1") == "If B fails, a relaunch replays 3 agents for free and runs 1 again, for $0.07."
    page.tap("label", OLD)
    assert page.text("h1") == "If B fails, a relaunch replays 1 agent for free and runs 3 again, for $0.20."
    assert page.text(".verdict") == page.text("h1")
    assert page.tiles()["Relaunch"].startswith("$0.20")
    assert page.tiles()["Paid twice"] == "$0.13 for C and D"
    assert page.tiles()["Replayed free"] == "1 of 4 agents"
    assert page.texts(".agent:has(em) b") == ["C", "D"]
    assert page.texts(".timeline") == []  # it is of the first case


def test_an_agent_can_be_edited_with_mouse_or_keyboard(d_failed):
    page = d_failed
    page.click("label", "edit it")
    page.click(".agent", "B")
    assert running(page) == ["B", "C", "D"]
    page.find(".agent", "C").send_keys(Keys.ENTER)
    assert running(page) == ["C", "D"]
    assert page.texts(":focus b") == ["C"]


def test_a_page_made_with_an_edit_opens_on_edit(each_tab):
    page = each_tab.open(render(wfsim.relaunch(exact(), edit="D")))
    assert controls(page) == ["edit it", NEW]
    page.click(".agent", "B")
    assert page.text("h1").startswith("If you edit B,")
    page.click(".reset")
    assert controls(page) == ["edit it", NEW]


def test_reset_puts_back_every_control_and_figure(d_failed):
    page = d_failed
    at_first = all_in_view(page)
    assert controls(page) == ["fail it", NEW]
    page.click("label", OLD)
    assert page.texts(".reset")  # another version is another case
    page.click("label", "edit it")
    page.click(".agent", "A")
    page.tap(".reset")
    assert all_in_view(page) == at_first


def test_back_and_a_reload_return_to_the_same_case(d_failed):
    page = d_failed
    page.click("label", OLD)
    page.click(".agent", "B")
    page.click("label", "edit it")
    chosen = all_in_view(page)
    assert page.text("h1").startswith("If you edit B,")
    page.leave_and_come_back()
    assert all_in_view(page) == chosen
    page.driver.refresh()
    assert all_in_view(page) == chosen


def test_an_address_that_names_no_case_shows_the_users_own(tab):
    page = tab.open(render(wfsim.relaunch(exact(), fail="D")))
    page.driver.get(page.driver.current_url + "#fail-99-1")
    assert running(page) == ["D"]


def test_a_card_stays_under_the_finger_when_the_text_above_it_changes(each_tab):
    twelve = exact("[{agent: read, count: 12}]", client="2.1.310")
    page = each_tab.open(render(wfsim.relaunch(twelve, fail="read:0")))
    card = page.find(".agent", "read:8")
    before = page.boxes(".agent")[8]
    card.click()
    assert page.text("h1").startswith("If read:8 fails,")
    assert page.boxes(".agent")[8]["top"] == pytest.approx(before["top"], abs=2)


def test_markup_stays_text_after_a_click(tab):
    page = tab.open(html_of("relaunch"))
    page.click("button.agent")
    assert page.text("h1").startswith(f"If {MARKUP}:0 fails,")
    assert page.count("script") == 1


def test_it_starts_on_the_users_client_and_needs_no_script(tab):
    html = render(wfsim.relaunch(exact(client="2.1.310"), fail="B"))
    page = tab.open(html[: html.index("<script>")])
    assert controls(page) == ["fail it", OLD]
    assert running(page) == ["B", "C", "D"]


def test_a_large_relaunch_folds_into_stages_and_still_names_who_is_paid_for_twice(tab):
    page = tab.open(render(wfsim.relaunch(exact("[{agent: audit, count: 30}, agent: report]"))))
    assert page.texts(".agent b") == ["audit", "report"]
    assert running(page) == []
    page.click(".agent", "audit")
    assert page.texts(".agent span") == ["29 replayed, free", "1 runs again, $0.07", "runs again, $0.07"]
    page.click("label", OLD)
    later_ones = ", ".join(f"audit:{place}" for place in range(16, 30))
    assert f"They are {later_ones}, report." in page.text(".explorer")


def test_a_real_first_launch_offers_no_simulated_case_in_its_place(tab):
    elsewhere = wfsim.trace(exact(stagger=0))
    page = tab.open(render(replace(wfsim.relaunch(exact(), fail="B"), first=elsewhere, is_real=True)))
    assert running(page) == ["B"]
    assert page.count("button, input") == 0


def test_an_offered_incident_keeps_the_gap_before_the_relaunch():
    [cases] = explorer(wfsim.relaunch(exact(), after_s=3600)).blocks
    headlines = {key: case.headline for case, keys in cases.choices.items() for key in keys}
    asked = wfsim.relaunch(exact(), fail="B", after_s=3600)
    relaunches = on_each_generation(asked, asked.incident)
    offered = [headlines[f"fail-{cases.targets.index('B')}-{generation}"] for generation in range(4)]
    assert offered == [headline(one) for one in relaunches]
    # The cache is cold, so B writes the prefix. On the two oldest generations C and D run too, and read it.
    assert [one.relaunch_usd for one in relaunches] == pytest.approx([0.2496, 0.2496, 0.1152, 0.1152])


def test_a_lessons_script_fits_a_phone_with_no_line_cut_or_wrapped(each_tab):
    page = each_tab.open(html_of("lessons"))
    heights = [box["height"] for box in page.boxes(".lesson pre")]
    page.run("document.querySelectorAll('pre').forEach(pre => pre.style.whiteSpace = 'pre')")
    assert [box["height"] for box in page.boxes(".lesson pre")] == heights
    assert page.run("return [...document.querySelectorAll('pre')].every(e => e.scrollWidth <= e.clientWidth)")


def test_a_lesson_hides_its_answer_and_marks_the_prediction_even_after_back(each_tab):
    page = each_tab.open(render(wfsim.learn(1)))
    assert page.texts(".verdict") == []
    page.tap("label", "B")
    page.tap("summary")
    assert running(page) == ["B", "C", "D"]
    assert page.text(".score") == "Not quite: look at C, D."
    page.click("label", "C")
    page.click("label", "D")
    assert page.text(".score") == "You had it right."

    page.leave_and_come_back()
    page.run("document.querySelector('details').open = true")
    assert controls(page) == ["B", "C", "D"]
    assert page.text(".score") == "You had it right."
