"""Runs that go on across `/clear`, or after a stop, and files that are replaced while they are followed."""

import shutil

import pytest
from pytest import approx

import wfsim
from tests.records.run_files import RECORDS, RUN_ID, answer, codes, ms, prompt, row, write
from wfsim.api.inspecting import inspect
from wfsim.bill.run import Inspection
from wfsim.model.settings import Settings
from wfsim.records.find import files_to_follow
from wfsim.records.follow import Follower
from wfsim.store.catching_up import remember_session

CLEARED_USD = approx(16 * 0.5, abs=0.02)
"""The real client ran 8 agents of two requests, and `/clear` came while agents 3 and 4 awaited their first answers.

The scripted API counted no output, for which the bill infers a few tokens.
"""


@pytest.fixture
def project(scratch_home):
    return scratch_home / ".claude/projects/p"


def launch_folder(project):
    return next(project.glob("before/subagents/workflows/*"))


def bill_now(follower):
    follower.catch_up()
    return Inspection(follower.snapshot().run)


def test_a_cleared_run_is_one_whole_run(project):
    shutil.copytree(RECORDS / "cleared", project)
    bill = inspect(launch_folder(project))
    assert (bill.usd, bill.status, len(bill.agents), codes(bill)) == (CLEARED_USD, "completed", 8, [])
    live = wfsim.progress(launch_folder(project))
    assert (live.spent_usd, live.status) == (CLEARED_USD, "completed")
    assert [(run.usd, run.status) for run in wfsim.history(all_projects=True).runs] == [
        (CLEARED_USD, "completed")
    ]


def test_a_follower_goes_on_into_the_new_session(project):
    shutil.copytree(RECORDS / "cleared/before", project / "before")
    follower = Follower(files_to_follow(launch_folder(project)), Settings())
    assert (bill_now(follower).usd, bill_now(follower).status) == (approx(4 * 0.5, abs=0.01), "running")
    shutil.copytree(RECORDS / "cleared/after", project / "after")
    assert follower.has_new_record()
    assert (bill_now(follower).usd, bill_now(follower).status) == (CLEARED_USD, "completed")


@pytest.mark.parametrize("session", ["before", "after"])
def test_either_session_stores_the_whole_run(project, session):
    shutil.copytree(RECORDS / "cleared", project)
    remember_session(project / f"{session}.jsonl")
    shutil.rmtree(project)
    assert [(run.usd, run.status) for run in wfsim.history(all_projects=True).runs] == [
        (CLEARED_USD, "completed")
    ]


@pytest.mark.parametrize(
    ("rows", "status"), [([row(1, "A", "a1", state="start")], "killed"), (None, "abandoned")]
)
def test_a_run_is_stored_however_it_was_stopped(project, rows, status):
    write(project / "s", {"a1": [prompt(), answer("m1", write=2000)]}, rows, status="killed")
    remember_session(project / "s.jsonl")
    shutil.rmtree(project)
    [run] = wfsim.history(all_projects=True).runs
    assert (run.usd, run.status.replace("running", "abandoned")) == (approx(0.01), status)


def test_an_agent_that_was_only_queued_at_the_stop_has_run_once(project):
    journal = [{"type": kind, "key": "k", "agentId": "a1", "label": "A"} for kind in ("started", "result")]
    rows = [row(1, "A", state="start", queuedAt=ms(0))]
    lines = [prompt(seconds=300), answer("m1", 301, write=2000)]
    bill = inspect(write(project / "s", {"a1": lines}, rows, journal, status="killed"))
    assert (bill.usd, len(bill.run.calls)) == (approx(0.01), 1)
    assert [waste.usd for waste in bill.wasted] == [0, 0, 0]


@pytest.mark.parametrize("tokens", [600, 6000, 60_000])
def test_a_follower_reads_a_replaced_transcript_anew_whatever_its_size(project, tokens):
    write(project / "s", {"a1": [prompt(), answer("m1", write=2000)]})
    follower = Follower(files_to_follow(RUN_ID), Settings())
    assert bill_now(follower).usd == approx(0.01)
    write(project / "s", {"a1": [prompt(), answer("m2", write=tokens)]})
    assert bill_now(follower).usd == approx(tokens * 5e-6)
