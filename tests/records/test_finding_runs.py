import os
import shutil

import pytest
from pytest import approx

from tests.records.run_files import RECORDS, answer, copied, prompt, row, write
from wfsim.api.inspecting import inspect, runs
from wfsim.model.errors import InputError
from wfsim.records.read import read_run

ID = "wf_882883df-6c0"
USD = 0.458816 - 3 * 0.018416


@pytest.fixture
def projects(scratch_home):
    return scratch_home / ".claude" / "projects"


def stored(projects, run_id, start, rows=()):
    transcripts = {"a1": [prompt(seconds=start), answer("m", start + 1, write=1000)]}
    return write(projects / "p" / run_id[3:], transcripts, rows, run_id=run_id, start=start)


@pytest.mark.parametrize(
    "path",
    [
        "../../..",
        "../..",
        "..",
        ".",
        "s",
        "s.jsonl",
        "s/workflows",
        "s/subagents/workflows",
        f"s/workflows/{ID}.json",
        f"s/subagents/workflows/{ID}",
        f"s/subagents/workflows/{ID}/journal.jsonl",
    ],
)
def test_any_path_that_leads_to_one_run_names_it(projects, path):
    copied("pipeline", projects / "my project")
    assert inspect(projects / "my project" / path).usd == approx(USD)


@pytest.mark.parametrize("name", [ID, "wf_8828", "8828", "WF_882883DF", "last", " last\r"])
def test_an_id_its_start_or_last_names_it(projects, name):
    copied("pipeline", projects / "p")
    stored(projects, "wf_00000000-000", 0)
    assert inspect(name).usd == approx(USD)


def test_the_home_folder_is_the_default(projects, monkeypatch):
    copied("pipeline", projects / "p")
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    assert read_run("last").id == ID


def test_a_run_spread_over_two_projects_is_one_run(projects):
    session = copied("pipeline", projects / "p")
    shutil.move(session / "subagents", projects / "q/s/subagents")
    assert inspect(ID).usd == inspect(session / f"workflows/{ID}.json").usd == approx(USD)
    assert runs().total == 1


def test_a_record_copied_beside_its_folder_is_one_run(tmp_path):
    shutil.copytree(RECORDS / f"pipeline/s/subagents/workflows/{ID}", tmp_path / ID)
    shutil.copy(RECORDS / f"pipeline/s/workflows/{ID}.json", tmp_path)
    for path in (tmp_path, tmp_path / ID, tmp_path / f"{ID}.json"):
        assert (inspect(path).usd, inspect(path).status) == (approx(USD), "completed")


def test_the_list_goes_by_the_times_in_the_files_and_shows_live_runs(projects, cli):
    for run_id, start, rows in (("wf_c", 900, None), ("wf_a", 500, [row(1, "A", "a1")]), ("wf_b", 0, [])):
        stored(projects, run_id, start, rows)
    os.utime(projects / "p/b/workflows/wf_b.json", (2e9, 2e9))
    listed = cli("inspect", "--json", "--limit", 2).json
    assert [(run["id"], run["status"], run["agents"]) for run in listed["runs"]] == [
        ("wf_c", "running", 1),
        ("wf_a", "completed", 1),
    ]
    assert (listed["total"], read_run("last").id) == (3, "wf_c")
    assert "The newest 2 of 3 runs" in cli("inspect", "--limit", 2).out


def test_a_broken_record_does_not_break_the_list(projects):
    (stored(projects, "wf_a", 0) / "workflows/wf_a.json").write_text("{")
    assert [run.status for run in runs().runs] == ["unreadable"]


def test_with_no_runs_the_list_says_where_it_looked(cli):
    assert "CLAUDE_CONFIG_DIR" in cli("inspect").out
    assert cli("inspect", "--json").json["runs"] == []
    assert cli("inspect", "last").code == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wf_aaaa", "starts the ids of 2 runs: wf_aaaa2222-000 and wf_aaaa1111-000"),
        ("wf_aaaa1112-000", "Did you mean `wf_aaaa1111-000`"),
        ("no/such/file.json", "no such file or folder"),
        ("", "no such file or folder"),
        ("~/.claude", "holds 2 runs"),
    ],
)
def test_a_name_that_is_not_one_run_says_why(projects, name, message):
    stored(projects, "wf_aaaa1111-000", 0)
    stored(projects, "wf_aaaa2222-000", 500)
    with pytest.raises(InputError, match=message):
        inspect(name)


def test_a_folder_in_the_home_of_nobody_holds_no_runs(cli, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~nosuchuser/x")
    assert cli("inspect").code == 0
    done = cli("inspect", "last")
    assert done.code == 2
    assert "~nosuchuser" in done.err
