"""The controls of an estimate's page, each setting against the command that the page shows for it."""

import re
import shlex

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

import wfsim
from tests.report.pages.browsers import PHONE_PX
from tests.report.pages.samples import MARKUP, OPEN_ENDED, exact, html_of, over_files
from tests.report.pages.test_every_page import assert_fits
from tests.report.pages.test_forecast_page import dollars
from tests.store.homes import SCRIPT, add_run
from wfsim.model import units
from wfsim.relaunching.lessons import USAGE
from wfsim.report.pages import render

EXACT = f"""
inputs: {{files: 200}}
settings: {{model: claude-opus-5-5, usage: {{{USAGE}}}}}
steps: [{{pipeline: files, steps: [agent: check, agent: "it's checked"]}}]
"""
OVER_ARGS = b"""export const meta = { name: 'some', description: 'Checks the files given' }
return await parallel(args.files.map(file => () => agent(`Review ${file}`, { label: `review:${file}` })))
"""
COST_NOISE = 0.1
CHANCE_NOISE = 0.06
"""Three times what another seed moves them by."""
SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def press(page, *keys):
    ActionChains(page.driver).send_keys(*keys).perform()


def choose(page, **labels):
    """Go through the controls by Tab, and to each one's option by the arrow keys."""
    page.click(".what-if h2")
    for name in ("size", "model", "budget"):
        press(page, Keys.TAB)
        assert page.run("return document.activeElement.name") == name
        if name in labels:
            place = offered(page, name).index(labels[name])
            press(page, Keys.HOME, *[Keys.ARROW_DOWN] * place)


def offered(page, name):
    return page.run(f"return [...document.querySelector('[name={name}]').options].map(one => one.text)")


def figures(page):
    return page.tiles(".what-if")


def page_of(cli, tab, *args):
    assert cli("estimate", *args, "--html", "page.html").code == 0
    with open("page.html", encoding="utf-8") as file:  # noqa: PTH123
        return tab.open(file.read())


def answer_of_command(cli, page):
    program, *args = shlex.split(page.text(".what-if pre"))
    assert program == "wfsim"
    return cli(*args, "--json").json


def seconds(text):
    amount, unit, rest = re.match(r"(\d+)([dhms])(\d*)", text).groups()
    return int(amount) * SECONDS[unit] + int(rest or 0) * SECONDS[unit] / (24 if unit == "d" else 60)


def assert_agrees(cli, page):
    shown = figures(page)
    answer = answer_of_command(cli, page)
    assert dollars(shown["Cost"]) == pytest.approx(answer["job"]["usd"]["p50"], rel=COST_NOISE)
    assert seconds(shown["Time"]) == pytest.approx(answer["job"]["seconds"]["p50"], rel=COST_NOISE)
    chance = float(re.search(r"([\d.]+)%", shown["Finishes"])[1]) / 100
    assert chance == pytest.approx(answer["chance"]["finishes"], abs=CHANCE_NOISE)


def test_with_nothing_left_to_chance_every_option_is_exactly_its_command(each_tab, cli, tmp_path):
    (tmp_path / "my job.yaml").write_text(EXACT, encoding="utf-8")
    page = page_of(cli, each_tab, "my job.yaml", "--set", "concurrency=8", "--set", "files=100")
    assert offered(page, "size") == ["10", "20", "30", "50", "100 (now)", "200", "300", "500", "1,000"]

    commands = set()
    for name in ("size", "model", "budget"):
        choose(page, size="50", model="sonnet-5-6", budget="$10")
        page.find(f"[name={name}]").send_keys(Keys.HOME)
        for _ in offered(page, name):
            shown = figures(page)
            answer = answer_of_command(cli, page)
            time = answer["job"]["seconds"]
            assert shown["Cost"] == units.usd(answer["job"]["usd"]["p50"])
            assert shown["Time"].split()[0] == (units.duration(time["p50"]) if time else "–")
            assert shown["Finishes"].split()[0] == units.percent(answer["chance"]["finishes"])
            commands.add(page.text(".what-if pre"))
            press(page, Keys.ARROW_DOWN)
    assert len(commands) == page.count("option") - 2  # all three pass through the setting they start from
    assert_fits(page, PHONE_PX)


def test_300_files_on_sonnet_is_answered_with_the_third_that_do_not_finish(each_tab, cli):
    page = page_of(cli, each_tab, "audit")
    assert figures(page)["Cost"] == page.tiles()["Cost"]
    choose(page, size="300", model="sonnet-5-6")
    assert page.text(".what-if pre") == "wfsim estimate audit --set files=300 --set verify.model=sonnet"
    assert re.fullmatch(r"6\d% 3\d% are too large for one run", figures(page)["Finishes"])
    assert_agrees(cli, page)

    choose(page, size="50", model="haiku-5-5", budget="$30")
    assert_agrees(cli, page)
    controls, tiles = page.boxes(".what-if form, .what-if .tiles")
    assert tiles["bottom"] - controls["top"] < 500  # both are in view on a phone


def test_a_list_with_no_limit_can_be_given_a_real_length(tab, cli, tmp_path):
    pytest.importorskip("quickjs")
    (tmp_path / "open.js").write_bytes(OPEN_ENDED)
    page = page_of(cli, tab, "open.js")
    choose(page, size="300", budget="$300")
    assert_agrees(cli, page)


def test_the_command_keeps_the_args_and_the_seed(tab, cli, tmp_path):
    pytest.importorskip("quickjs")
    (tmp_path / "some.js").write_bytes(OVER_ARGS)
    flags = ["--args", '{"files": ["a", "b c"]}', "--no-history", "--seed", "7"]
    page = page_of(cli, tab, "some.js", *flags)
    assert shlex.split(page.text(".what-if pre")) == ["wfsim", "estimate", "some.js", *flags]
    choose(page, size="20", model="sonnet-5-6")
    assert figures(page)["Agents"] == "20"
    assert_agrees(cli, page)


def test_what_earlier_runs_showed_holds_at_other_settings(tab, cli, tmp_path):
    pytest.importorskip("quickjs")
    (tmp_path / "job.js").write_text(SCRIPT, encoding="utf-8")
    for number in (1, 2):
        add_run(tmp_path, number, files=30)
    page = page_of(cli, tab, "job.js")
    choose(page, size="100", model=offered(page, "model")[1])
    assert_agrees(cli, page)


def test_a_budget_that_was_given_can_be_taken_away(tab, cli, tmp_path):
    (tmp_path / "job.yaml").write_text(EXACT, encoding="utf-8")
    page = page_of(cli, tab, "job.yaml", "--set", "max_budget_usd=12.5")
    assert figures(page)["Finishes"] == "0% 100% pass the budget"
    choose(page, budget="none")
    assert figures(page)["Finishes"] == "100% of simulated runs"
    assert answer_of_command(cli, page)["chance"]["finishes"] == 1


def test_back_and_a_reload_return_to_the_same_setting(each_tab):
    page = each_tab.open(render(wfsim.estimate(over_files())))
    choose(page, size="100", budget="$5")
    # 100 agents at $0.0672, and $0.048 more for their leader.
    chosen = {"Cost": "$6.77", "Finishes": "0% 100% pass the budget"}
    for come_back in (page.leave_and_come_back, page.driver.refresh):
        come_back()
        assert chosen.items() <= figures(page).items()
        assert page.text(".what-if pre").endswith("--set files=100 --set max_budget_usd=5")


def test_without_javascript_it_shows_its_own_setting(tab):
    html = render(wfsim.estimate(over_files().with_values({"files": 4})))
    page = tab.open(html[: html.index("<script>")])
    assert figures(page)["Cost"] == "$0.32"
    assert page.text(".what-if pre").endswith("--set files=4")


def test_a_workflow_with_no_size_has_the_other_controls_and_an_empty_one_has_none(tab):
    page = tab.open(render(wfsim.estimate(exact())))
    assert page.texts(".what-if label span") == ["Model of A", "Budget"]
    assert tab.open(html_of("empty estimate")).count(".what-if") == 0


def test_a_stage_of_any_name_is_quoted_in_the_command(tab):
    page = tab.open(html_of("estimate"))
    choose(page, model="haiku-5-5")
    assert f"--set '{MARKUP}.model=haiku'" in page.text(".what-if pre")
