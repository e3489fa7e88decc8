"""`fit` in a workflow's own terms. An agent costs a cent on Opus, and half of that on Sonnet."""

import re

import pytest
from pytest import approx

import wfsim
from tests.machine import put, script
from tests.workflows import CENT, cents
from wfsim.forecast.sizes import Crossing, crossing

LIST = "const list = key => ({ type: 'object', properties: { [key]: { type: 'array', items: { type: 'string' } } } })"
ROUNDS = """const MAX_ROUNDS = 10
const BATCH = 5
for (let round = 0; round < MAX_ROUNDS; round++)
  for (let at = 0; at < 20; at += BATCH) await agent(`Polish ${at} ${round}`, { label: `polish:${at}`, model: 'haiku' })
await agent('Sum up', { label: 'report', model: 'haiku' })"""
AUDIT = f"""{LIST}
const {{ files }} = await agent('List every file', {{ label: 'list', schema: list('files') }})
await parallel(files.map(file => () => agent(`Audit ${{file}} of ${{files.length}}`, {{ label: `audit:${{file}}` }})))
await agent('Sum up', {{ label: 'report' }})"""
FINDINGS = f"""{LIST}
await parallel([1, 2].map(n => async () => {{
  const review = await agent(`Review part ${{n}}`, {{ label: `review:${{n}}`, schema: list('findings') }})
  await parallel(review.findings.map(one => () => agent(`Verify ${{one}}`, {{ label: `verify:${{one}}` }})))
}}))"""
VALUES = {"usage": CENT, "stagger": 0}
FLAGS = [word for key, value in CENT.items() for word in ("--set", f"{key}={value}")]


def load(body, values=None):
    return wfsim.load_script(script(body).encode(), "job.js", VALUES | (values or {}), history=False)


def agent_usd(workflow):
    estimate = wfsim.estimate(workflow, trials=1, advice=False)
    return estimate.usd.p50 / estimate.agents.p50


def test_a_script_with_no_input_fits_as_written(cli, tmp_path):
    path = put(tmp_path / "job.js", script("await agent('Tidy up')"))
    assert cli("fit", path, "--budget", 1, *FLAGS).out.startswith("It fits as written")
    answer = cli("fit", path, "--budget", 1, "--json", *FLAGS).json
    assert [answer[key] for key in ("fits", "edits", "input", "value", "chance")] == [True, [], None, None, 1]


def test_a_constant_is_lowered_as_far_as_it_must_be():
    workflow = load(ROUNDS)
    each_usd = agent_usd(workflow)
    fit = wfsim.fit(workflow, 26 * each_usd)  # 4 agents a round, and the report
    [edit] = fit.edits
    assert (fit.fits, edit.words) == (False, "MAX_ROUNDS = 6")
    assert edit.instruction == "On line 2, change `MAX_ROUNDS` from 10 to 6."
    assert (edit.usd.p90, edit.kept) == (approx(25 * each_usd), approx(25 / 41))


def test_a_constant_is_sized_past_what_the_script_has():
    workflow = load(ROUNDS)
    fit = wfsim.fit(workflow, 62 * agent_usd(workflow), "MAX_ROUNDS")
    assert (fit.fits, fit.input, fit.value, fit.estimate.agents.p50) == (True, "MAX_ROUNDS", 15, 61)


def test_a_constant_that_saves_as_it_grows_has_no_largest_value():
    with pytest.raises(wfsim.InputError, match="--vary BATCH="):
        wfsim.fit(load(ROUNDS), 1, "BATCH")


def test_edits_come_with_the_least_loss_first_and_cost_what_they_say():
    fit = wfsim.fit(load(AUDIT, {"files": 60}), 0.222)
    assert [edit.words for edit in fit.edits] == [
        "the first 40 files, with audit on Sonnet",
        "the first 20 files",
    ]
    assert (fit.input, fit.value) == ("files", 20)

    best = fit.edits[0]
    assert "Change it only before `.map(file => () => agent(` on line 4" in best.instruction
    edited = AUDIT.replace("files.map", "files.slice(0, 40).map").replace(
        "{ label: `a", "{ model: 'sonnet', label: `a"
    )
    assert wfsim.estimate(load(edited, {"files": 60}), advice=False).usd.p90 == approx(best.usd.p90)
    assert best.usd.p90 == approx(0.22, rel=0.01)


def test_a_cut_of_an_open_ended_list_is_priced_full(cli, tmp_path):
    path = put(tmp_path / "job.js", script(AUDIT))
    report = " ".join(cli("fit", path, "--budget", 0.125, "--trials", 32, "--verbose", *FLAGS).out.split())
    assert "the first 10 files: $0.12," in report
    assert "take `files` to have 40" in report


def test_what_an_agent_finds_is_cut_and_never_set(cli, tmp_path):
    path = put(tmp_path / "job.js", script(FINDINGS))
    flags = ["--budget", 0.105, "--set", "findings=9", *FLAGS]
    report = " ".join(cli("fit", path, *flags, "--verbose").out.split())
    assert "the first 4 findings each time" in report
    assert "`review.findings.slice(0, 4)`" in report
    assert not re.search(r"at most \d+ findings|--set findings", report)


def test_every_stage_gets_a_cheaper_model_where_nothing_can_be_cut():
    steps = "\n".join(f"- agent: step{number}" for number in range(12))
    [edit] = wfsim.fit(cents(steps), 0.061).edits
    assert ([change.value for change in edit.changes], edit.usd.p90) == (["sonnet"] * 12, approx(0.06))


def test_nothing_is_offered_that_does_not_fit():
    fit = wfsim.fit(load(AUDIT, {"files": 60}), 0.01)
    assert (fit.fits, fit.edits, fit.value) == (False, (), 0)


def test_the_agent_cap_is_met_with_a_cut_and_no_other_model():
    fit = wfsim.fit(cents("- {pipeline: files, steps: [agent: a]}", inputs={"files": 1200}), 100)
    assert (fit.fits, [edit.words for edit in fit.edits]) == (False, ["files = 1,000"])


@pytest.mark.parametrize("start", [1, 700, 90_000])
@pytest.mark.parametrize(
    "load_at",
    [
        lambda size: size / 777,
        lambda size: 0.9 + size / 7770.5,
        lambda size: (size / 777) ** 3,
        lambda size: 0.999 if size <= 777 else 1.001,
        lambda size: 0.01 if size <= 777 else float("inf"),
    ],
)
def test_the_search_finds_the_crossing_of_any_rising_load_in_few_steps(load_at, start):
    tried = []

    def noted(size):
        tried.append(size)
        return load_at(size)

    assert crossing(noted, range(1, 1_000_001), Crossing(start), stride=1.15, slack=0).size == 777
    assert len(tried) <= 50
