"""What holds for any page."""

import re

import pytest

import wfsim
from tests.report.pages.browsers import DESKTOP_PX, PHONE_PX
from tests.report.pages.samples import LARGE, MARKED_UP, MARKUP, SAMPLES, TITLE, UNUSUAL, html_of
from wfsim.report.pages import render

OPEN_ALL = "document.querySelectorAll('details').forEach(details => details.open = true)"
BEYOND_THE_SCREEN = """
    const width = document.documentElement.clientWidth;
    return [...document.querySelectorAll("body *")]
        .filter(element => element.checkVisibility())
        .filter(element => !element.matches("svg svg, svg g"))  // Firefox measures an inner svg by its viewport
        .filter(element => {
            const box = element.getBoundingClientRect();
            return box.right > width || box.left < 0;
        })
        .map(element => element.outerHTML.slice(0, 80));
"""
COLLIDING_TICKS = """
    const collisions = [];
    for (const axis of document.querySelectorAll(".bottom-axis")) {
        const labels = [...axis.querySelectorAll("text")];
        for (const [place, label] of labels.slice(1).entries()) {
            const left = labels[place].getBoundingClientRect();
            const right = label.getBoundingClientRect();
            if (left.top === right.top && left.right > right.left) collisions.push(label.textContent);
        }
    }
    return collisions;
"""


def assert_fits(page, width_px):
    page.run(OPEN_ALL)
    assert page.run("return innerWidth") == width_px
    assert page.run("return document.documentElement.scrollWidth") <= width_px
    assert page.run(BEYOND_THE_SCREEN) == []
    assert page.run(COLLIDING_TICKS) == []


@pytest.mark.parametrize("name", [*LARGE, *UNUSUAL])
def test_a_large_or_unusual_page_fits_a_phone(tab, name):
    page = tab.open(html_of(name))
    assert_fits(page, PHONE_PX)
    assert page.text("h1")


@pytest.mark.parametrize("name", MARKED_UP)
def test_each_kind_of_page_fits_a_phone_and_keeps_text_as_text(each_tab, name):
    page = each_tab.open(html_of(name))
    assert_fits(page, PHONE_PX)
    assert page.count("script, img") == 1  # the page's own script
    text = page.text("body")
    assert MARKUP in text
    assert TITLE in text


@pytest.mark.parametrize("name", ["sweep", "guidelines", "cut rows"])
def test_a_comparison_fits_a_desktop_without_scrolling(each_tab, name):
    page = each_tab.open(html_of(name), DESKTOP_PX)
    assert_fits(page, DESKTOP_PX)
    assert (
        page.run("const box = document.querySelector('.scrolls'); return box.scrollWidth - box.clientWidth")
        == 0
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_a_page_forbids_requests_and_shows_no_python(name):
    html = html_of(name)
    assert not re.search(r"\b(nan|inf)\b|\bNone\b(?! of)", html[html.index("<main>") : html.index("</main>")])
    policy = re.search(r'Content-Security-Policy" content="(.*?)"', html)[1].replace("&#39;", "'")
    assert policy.startswith("default-src 'none';")
    assert not re.search(r"unsafe|http|\*|'self'", re.sub(r"'sha256-.*?'", "", policy))


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_style_that_a_page_did_not_bring_is_refused_and_noticed(request, browser):
    tab = request.getfixturevalue(browser)
    page = tab.open(html_of("exact estimate").replace("<h1 ", '<h1 style="display: none" '))
    assert page.text("h1")
    assert page.trouble() == ["style-src-attr"]


@pytest.mark.parametrize("name", LARGE)
def test_a_large_run_makes_a_small_page(name):
    assert len(html_of(name)) < 100_000


@pytest.mark.parametrize(("scheme", "is_ground_bright"), [("dark", False), ("light", True)])
def test_a_page_follows_the_colour_scheme(tab, scheme, is_ground_bright):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    tab.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    page = tab.open(html_of("exact estimate"))

    def is_bright(name):
        [colour] = page.styles("body", name)
        return int(re.findall(r"\d+", colour)[1]) > 128

    assert is_bright("backgroundColor") == is_ground_bright
    assert is_bright("color") != is_ground_bright


def test_a_scripts_prompts_stay_out_of_its_pages():
    pytest.importorskip("quickjs")
    script = b"export const meta = {name: 'n', description: 'd'}\nawait agent('swordfish')\nawait agent('swordfish 2')"
    workflow = wfsim.load_script(script, "private.js")
    for result in (wfsim.estimate(workflow, trials=10), wfsim.trace(workflow), wfsim.relaunch(workflow)):
        assert "swordfish" not in render(result)
