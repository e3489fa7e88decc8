"""`compare` and `fit` take nothing unknown for cheap, and no idle key for a tie. An agent costs a cent."""

from dataclasses import replace

import pytest

import wfsim
from tests.machine import put, script
from tests.store.homes import add_run
from tests.workflows import cents
from wfsim.model.workflow import Cause, Unpriced
from wfsim.report.fit import fit_headline

WITH_A_CHILD = (
    "await pipeline(args.files, f => agent(`Review ${f}`)); await workflow('other').catch(() => {})"
)


def test_a_row_with_calls_that_have_no_price_cannot_win():
    whole = replace(cents("- {agent: a, count: 30}"), name="whole")
    missing = Unpriced(Cause.MISSING_WORKFLOW, "job.js", 3)
    part = replace(cents("- agent: a"), name="part", unpriced=(missing,))
    comparison = wfsim.compare([whole, part])
    assert (comparison.findings.cheapest, comparison.rows[1].usd_ratio) == (None, None)
    assert comparison.verdict == "Rows that have calls with no price are left out: part."


def test_rows_that_lack_the_same_calls_are_ranked_with_a_note(machine):
    job = put(machine.project / "job.js", script(WITH_A_CHILD))
    comparison = wfsim.compare(job, vary={"model": ["opus", "haiku"]}, trials=40)
    assert comparison.findings.cheapest.winner == "model=haiku"
    assert any("no price" in note for note in comparison.notes)


def test_a_varied_key_that_reaches_nothing_is_named():
    workflow = cents("- {agent: a, model: sonnet, count: files}", inputs={"files": 1})
    [note] = wfsim.compare(workflow, vary={"model": ["opus", "haiku"], "files": [1, 2]}).notes
    assert note.startswith("`model` changes nothing here")


def test_two_spellings_of_a_varied_key_are_one_key(cli):
    out = cli("compare", "review", "--vary", "files=1,2", "--vary", "FILES=3", "--trials", 2, "--json").out
    assert '"label": "files=3"' in out


def test_a_fit_says_that_some_calls_have_no_price(machine):
    job = put(machine.project / "job.js", script(WITH_A_CHILD))
    assert "some calls have no price" in fit_headline(wfsim.fit(job, 30, trials=64))


def test_a_fit_promises_no_items_that_a_cap_leaves_out():
    capped = cents("- {pipeline: files, cap: 20, steps: [agent: a]}", inputs={"files": 5})
    assert fit_headline(wfsim.fit(capped, 1, "files")).startswith("$1 sets no limit on `files`")


def test_a_fit_runs_the_trials_asked_for_and_says_when_they_are_too_few():
    """A file takes 16 cents at the high end, and 8 in the median trial, which comes first."""
    workflow = cents("- {pipeline: files, steps: [{agent: a, count: 4 to 16}]}", inputs={"files": 5})
    hasty = wfsim.fit(workflow, 0.88, trials=1)
    assert (hasty.value, hasty.estimate.trials) == (11, 1)
    assert "so few trials" in fit_headline(hasty)
    assert wfsim.fit(workflow, 0.88).value == 5


@pytest.mark.parametrize("how", [{"vary": {"concurrency": [2, 4]}}, {"guidelines": True}])
def test_a_comparison_tells_once_of_a_price_that_is_assumed(machine, how):
    machine.export(ANTHROPIC_MODEL="corp-large")
    notes = wfsim.compare(machine.load({}), trials=2, **how).notes
    assert sum("`corp-large` has no known price" in note for note in notes) == 1


def test_a_script_and_a_scenario_on_different_models(machine):
    machine.write("user", model="haiku")
    notes = wfsim.compare([machine.load({}), cents("- agent: a")], trials=2).notes
    assert any("models differ: haiku-5-5 and opus-5-5" in note for note in notes)


def test_a_flag_that_one_file_refuses_names_the_file(cli):
    assert "about review" in cli("compare", "audit", "review", "--set", "verify.model=haiku").err


def test_files_that_take_different_numbers_of_items():
    jobs = [cents(f"- {{pipeline: {items}, steps: [agent: a]}}") for items in (100, 10)]
    [note] = wfsim.compare(jobs).notes
    assert "from 10 to 100 items" in note


def test_history_reaches_all_the_rows_or_none(machine):
    add_run(machine.project, files=3)
    body = "await parallel([1, 2, 3].map(n => () => agent(`Audit part ${n}`, { label: `audit:${n}` })))"
    known = put(machine.project / "known.js", script(body, wfsim.history().runs[0].name))
    renamed = put(machine.project / "renamed.js", script(body, "renamed"))
    unequal = wfsim.compare(known, renamed, trials=20)
    assert unequal.rows[1].usd_ratio.p50 == 1
    assert "Your earlier runs are left out" in unequal.notes[0]
    assert wfsim.compare(known, known, trials=20).notes == ("Learnt from 1 earlier run.",)


def test_a_value_given_twice_is_no_idle_key():
    assert wfsim.compare(cents("- agent: a"), vary={"a.count": [2, 2]}).notes == ()
