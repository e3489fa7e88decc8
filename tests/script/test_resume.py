"""`relaunch --run`, on run folders that the real client wrote."""

from dataclasses import replace

import pytest

import wfsim
from tests.paths import DATA
from wfsim.records.read import read_run
from wfsim.script.reading import read_script
from wfsim.script.resume import resume

RECORDS = DATA / "records"


@pytest.fixture
def relaunched(tmp_path):
    def relaunch(record, old="", new=""):
        script = read_run(RECORDS / record).script
        assert old in script
        (tmp_path / "new.js").write_text(script.replace(old, new))
        return wfsim.relaunch_run(tmp_path / "new.js", RECORDS / record)

    return relaunch


@pytest.mark.parametrize("record", ["pipeline", "relaunched", "continued"])
def test_an_unchanged_script_replays_a_finished_run_for_nothing(relaunched, record):
    result = relaunched(record)
    assert (result.ran, result.relaunch_usd) == ([], 0)
    assert len(result.replayed) == len(read_run(RECORDS / record).calls)


def test_a_killed_run_keeps_what_it_finished(relaunched):
    result = relaunched("over-budget")
    assert (result.replayed, result.ran) == (["A", "B"], ["C", "D", "E", "F"])
    assert [agent.first for agent in result.agents[2:]] == ["stopped", "stopped", "queued", "queued"]


def test_an_edit_runs_again_with_all_that_is_called_after_it(relaunched):
    result = relaunched("relaunched", "`@@${name}`", "`@@${name}` + (name === 'C' ? ' twice' : '')")
    assert (result.replayed, result.ran) == (["A", "B"], ["C", "D", "summary"])
    assert [agent.reason for agent in result.agents[2:4]] == [
        "it was edited",
        "called after C, which was edited",
    ]
    assert 0 < result.paid_twice_usd < result.relaunch_usd


def test_another_model_is_an_edit_and_another_label_is_not(relaunched):
    assert sorted(relaunched("pipeline", "'sonnet'", "'haiku'").ran) == ["verify.a", "verify.b", "verify.c"]
    assert relaunched("pipeline", "label: name", "label: 'new ' + name").ran == []


def test_an_expectation_is_no_edit(relaunched):
    assert relaunched("pipeline", "label: name", "expect: { tool_calls: 3 }, label: name").ran == []


def test_the_oldest_client_loses_what_was_called_out_of_order(relaunched):
    assert relaunched("pipeline-289").ran == ["verify.a", "verify.b", "verify.c"]


def test_a_new_stage_runs_over_the_real_list(relaunched):
    ending = "{files:{type:'array'}}}})])"
    added = ending + ".then(([, found]) => pipeline(found.files, f => agent('Fix', {label: 'fix:' + f})))"
    assert relaunched("continued", ending, added).ran == ["fix:x", "fix:y"]


def test_an_edited_call_with_no_label_is_known_by_its_order(relaunched):
    result = relaunched("continued", "@@C short", "@@C long")
    assert [agent.reason for agent in result.agents][1] == "it was edited"
    assert (len(result.replayed), len(result.ran)) == (1, 3)


def test_a_run_that_its_script_does_not_explain_says_so():
    run = read_run(RECORDS / "relaunched", texts=True)
    script = read_script(run.script.encode(), "new.js", "new.js")
    [notice] = resume(script, replace(run, script=run.script.replace("await run('summary')", "1"))).notices
    assert (notice.code, notice.facts) == ("unplaced_agents", {"agents": 1})
    with pytest.raises(wfsim.InputError, match="do not hold its script"):
        resume(script, replace(run, script=None))
