"""`wfsim history`: what is stored, what is never stored, and how it is added up."""

import io
import json
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

import wfsim
from tests.records import run_files
from tests.records.run_files import START_S, answer, prompt, row, write_lines
from tests.store.homes import AGENT_USD, SCRIPT, add_run, run_id, session_of, transcript
from wfsim.store import catching_up, summary
from wfsim.store.database import store_path
from wfsim.store.forecasts import given_forecast, save_forecast
from wfsim.store.projects import folder_name
from wfsim.store.readings import WindowReading, save_readings

DAY_S = 86_400


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def reads(monkeypatch):
    """The ids of the runs whose files are read."""
    ids = []
    read_summary = summary.read_summary

    def counting(found, *rest, **options):
        ids.append(found.id)
        return read_summary(found, *rest, **options)

    monkeypatch.setattr(summary, "read_summary", counting)
    return ids


def ids_of(history):
    return [run.id for run in history.runs]


def stored_bytes():
    return b"".join(path.read_bytes() for path in store_path().parent.iterdir())


def ago(seconds):
    return time.time() - START_S - seconds


def test_it_adds_up_this_project_s_runs_or_all(cli, project):
    add_run(project, 1, files=3)
    add_run(project, 2, files=5, name="other")
    add_run(project.with_name("elsewhere"), 3, files=9)
    here = cli("history", "--json").json
    assert here["usd"] == pytest.approx(10 * AGENT_USD)
    assert [(run["id"], run["name"], run["agents"]) for run in here["runs"]] == [
        (run_id(2), "other", 6),
        (run_id(1), "job", 4),
    ]
    assert cli("history", "--all", "--json").json["usd"] == pytest.approx(20 * AGENT_USD)
    assert cli("history", "--json").json == here
    assert "$1.30 for 2 runs" in " ".join(cli("history").out.split())


@pytest.mark.parametrize("name", ["pipeline", "relaunched", "over-budget"])
def test_a_real_run_costs_what_inspect_says(project, name):
    session = session_of(project)
    shutil.copytree(run_files.RECORDS / name, session.parent)
    bill = wfsim.inspect("last")
    [run] = wfsim.history().runs
    assert (run.id, run.name, run.status, run.usd) == (bill.run.id, bill.name, bill.status, bill.usd)
    assert run.wasted_usd == pytest.approx(sum(waste.usd for waste in bill.wasted))
    assert run.is_relaunched == (name == "relaunched")


def test_a_repository_s_subdirectories_are_in_it_and_its_neighbours_are_not(tmp_path):
    root = tmp_path / "app"
    (root / ".git").mkdir(parents=True)
    (root / "src").mkdir()
    add_run(root, 1)
    add_run(root / "docs", 2)
    add_run(tmp_path / "app-v2", 3)
    for number, directory in ((2, root / "docs"), (3, tmp_path / "app-v2")):
        write_lines(session_of(directory).with_suffix(".jsonl"), transcript(directory, number))
    assert ids_of(wfsim.history(root / "src")) == [run_id(2), run_id(1)]
    wfsim.history(all_projects=True)
    assert ids_of(wfsim.history(root)) == [run_id(2), run_id(1)]


def test_two_directories_that_share_a_folder_stay_apart(tmp_path):
    add_run(tmp_path / "项目", 1, session="s1")
    add_run(tmp_path / "测试", 2, session="s2")
    assert ids_of(wfsim.history(tmp_path / "测试")) == [run_id(2)]


@pytest.mark.parametrize("ignores_case", [True, False])
def test_a_project_is_found_in_any_case_only_where_its_file_system_ignores_case(tmp_path, ignores_case):
    root = tmp_path / "code" / "app"
    (root / ".git").mkdir(parents=True)
    if root.with_name("APP").exists() and not ignores_case:
        pytest.skip("this file system ignores case")
    if ignores_case and not root.with_name("APP").exists():
        root.with_name("APP").symlink_to(root)
    for number, directory in enumerate(("Code/App", "Code/App/src", "Code/App-v2")):
        session = add_run(tmp_path / directory, number)
        write_lines(session.with_suffix(".jsonl"), transcript(tmp_path / directory, number))
    assert ids_of(wfsim.history(root)) == ([run_id(1), run_id(0)] if ignores_case else [])


def test_a_folder_is_named_as_the_client_names_it():
    assert folder_name("/home/a.b/my_app 🙂") == "-home-a-b-my-app---"


@pytest.mark.parametrize(
    ("since", "runs"), [("12h", 1), ("3d", 2), ("2 weeks", 3), ("2001-02-03", 4), ("2001-02", 4)]
)
def test_since(project, since, runs):
    for number, age_s in enumerate((3600, 2 * DAY_S, 10 * DAY_S, 400 * DAY_S)):
        add_run(project, number, start=ago(age_s))
    assert len(wfsim.history(since=since).runs) == runs


def test_since_takes_a_moment_from_python(project):
    add_run(project, 1, start=0)
    add_run(project, 2, start=100)
    assert ids_of(wfsim.history(since=datetime.fromtimestamp(START_S + 50, UTC))) == [run_id(2)]


@pytest.mark.parametrize(
    "flags", [["--since", "3m"], ["--since", "1/2/27"], ["--by", "colour"], ["--forget", "--since", "7d"]]
)
def test_a_flag_that_is_unclear_is_refused_and_nothing_is_lost(cli, project, flags):
    add_run(project)
    finished = cli("history", *flags)
    assert (finished.code, finished.out) == (2, "")
    assert flags[0] in finished.err
    assert len(wfsim.history().runs) == 1


@pytest.mark.parametrize(
    ("by", "agents"),
    [("workflow", [14, 6]), ("day", [10, 6, 4]), ("session", [10, 6, 4]), ("project", [16, 4])],
)
def test_by(cli, project, by, agents):
    add_run(project.with_name("elsewhere"), 1, files=3, session="a", start=0)
    add_run(project, 2, files=5, session="b", start=2 * DAY_S, name="other")
    add_run(project, 3, files=9, session="c", start=4 * DAY_S)
    groups = cli("history", "--all", "--by", by, "--json").json["groups"]
    assert [group["usd"] for group in groups] == pytest.approx([count * AGENT_USD for count in agents])
    assert max(map(len, cli("history", "--all", "--by", by).out.splitlines())) <= 80


def test_what_went_on_failures_is_told(cli, project):
    rows = [row(1, "a", "a1"), row(2, "b", "a2", state="error")]
    run_files.write(session_of(project), {"a1": transcript(project, 0), "a2": transcript(project, 0)}, rows)
    assert wfsim.history().wasted.failed_usd == pytest.approx(AGENT_USD)
    assert "$0.13, or 50%, went on agents that failed" in cli("history").out


def test_only_what_is_new_is_read(project, reads):
    add_run(project, 1)
    wfsim.history()
    add_run(project, 2)
    wfsim.history()
    wfsim.history()
    assert reads == [run_id(1), run_id(2)]


def test_a_run_that_goes_on_is_brought_up_to_date_and_counts_once(project):
    session = add_run(project, files=3, rows=None, start=ago(100))
    assert [(run.status, run.agents) for run in wfsim.history().runs] == [("running", 4)]

    [path, *_] = sorted(session.rglob("agent-*.jsonl"))
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(answer("m2", ago(50), output=50_000)) + "\n")
    assert wfsim.history().usd == pytest.approx(4 * AGENT_USD + 1)

    add_run(project, files=6, start=ago(100))
    assert [(run.status, run.agents) for run in wfsim.history().runs] == [("completed", 7)]


def test_a_run_whose_session_died_long_ago_is_not_called_running(project):
    add_run(project, rows=None, start=ago(5 * DAY_S))
    assert [(run.name, run.status) for run in wfsim.history().runs] == [("job", "abandoned")]


def test_a_forked_session_s_copy_counts_once(project):
    shutil.copytree(add_run(project), session_of(project, "fork"))
    assert wfsim.history().usd == pytest.approx(4 * AGENT_USD)


@pytest.mark.parametrize("gone", [".", "subagents", "workflows"])
def test_the_bill_outlives_its_files(project, gone, monkeypatch):
    session = add_run(project)
    before = wfsim.history().runs
    shutil.rmtree(session / gone)
    assert wfsim.history().runs == before
    monkeypatch.setattr(catching_up, "VERSION", "99")
    assert wfsim.history().runs == before


def test_an_upgrade_reads_again_what_is_still_there(project, reads, monkeypatch):
    add_run(project)
    wfsim.history()
    monkeypatch.setattr(catching_up, "VERSION", "99")
    wfsim.history()
    wfsim.history()
    assert reads == [run_id(1)] * 2


def test_an_organisation_s_new_prices_reach_the_runs_that_are_still_there(project, scratch_home):
    add_run(project, 1, session="kept")
    deleted = add_run(project, 2, session="deleted")
    wfsim.history()
    shutil.rmtree(deleted)
    write_lines(scratch_home / "managed-settings.json", [{"modelPricing": {"multiplier": 0.5}}])
    assert [run.usd for run in wfsim.history().runs] == pytest.approx([4 * AGENT_USD, 2 * AGENT_USD])


def test_an_unreadable_run_is_named_and_costs_no_other_its_place(cli, project):
    session = add_run(project)
    (session / "workflows" / "wf_broken.json").write_text("{{{")
    for _ in range(2):
        found = cli("history", "--json").json
        assert len(found["runs"]) == 1
        assert "wf_broken.json" in found["warnings"][0]["message"]


def test_no_prompt_arg_or_result_is_stored(cli, project):
    script = (
        "export const meta = { name: 'job', description: 'about zebrafish' }\n"
        "await agent('Check the walrus', { label: 'check' })\n"
        "await agent(args.task, { label: args.topic })\n"
    )
    labels = [
        "check",
        "narwhal",
        "Check the walrus",
        "verifyplatypus now, and tell nobody about it",
        "ocelot-7",
    ]
    transcripts = {
        f"a{place}": [
            prompt(f"{label} pangolin"),
            answer("m", write=100, content=[{"type": "text", "text": "axolotl"}]),
        ]
        for place, label in enumerate(labels)
    }
    rows = [
        row(place, label, f"a{place}", phaseTitle=f"Audit narwhal{'x' * place}", resultPreview="axolotl")
        for place, label in enumerate(labels)
    ]
    journal = [{"type": "result", "agentId": "a0", "result": {"capybara.py": ["ocelot"]}}]
    args = {"topic": "narwhal", "wombat": ["quokka"]}
    fields = {
        "script": script,
        "args": args,
        "summary": "about zebrafish",
        "result": "axolotl",
        "logs": ["ocelot"],
    }
    run_files.write(session_of(project), transcripts, rows, journal, **fields)
    assert wfsim.history().agents == 5

    content = stored_bytes().lower()
    secrets = ["zebrafish", "walrus", "narwhal", "platypus", "ocelot", "pangolin"]
    secrets += ["axolotl", "capybara", "wombat", "quokka"]
    assert [word for word in secrets if word.encode() in content] == []
    assert b"check" in content.split(b"runs_by_project")[-1]


def test_of_two_records_it_takes_the_one_that_inspect_does(project):
    earlier = add_run(project, 1, session="s1", status="killed")
    add_run(project, 1, session="s2", start=5000)
    [record] = earlier.glob("workflows/*.json")
    os.utime(record, (record.stat().st_mtime + 60,) * 2)  # as a copy from a backup leaves it
    [run] = wfsim.history().runs
    assert run.status == wfsim.inspect(run_id(1)).status == "completed"


def test_forget_empties_it_for_good(cli, project):
    add_run(project, 1, name="payroll-audit")
    wfsim.history()
    add_run(project.with_name("never-read"), 2)
    save_readings([WindowReading("five_hour", 1, "session-of-the-reading", 1, 2, 3)])
    forecast_given(launch="toolu_forgotten")
    assert cli("history", "--forget", "--json").json["forgotten_runs"] == 2

    for word in ("payroll-audit", run_id(1), project.name, "session-of-the-reading", "toolu_forgotten"):
        assert word.encode() not in stored_bytes()
    for path in session_of(project).rglob("*"):
        os.utime(path)
    (project / "job.js").write_text(SCRIPT, encoding="utf-8")
    assert wfsim.load("job.js").earlier_runs == ()
    add_run(project, 3, start=0)
    assert ids_of(wfsim.history(all_projects=True)) == [run_id(3)]


@pytest.mark.parametrize(
    ("typed", "flags", "code", "runs_left"),
    [("y\n", [], 0, 0), ("\n", [], 1, 2), ("", [], 1, 2), ("no\n", ["--yes"], 0, 0)],
)
def test_at_a_terminal_forget_says_how_much_and_asks(
    cli, project, monkeypatch, typed, flags, code, runs_left
):
    add_run(project, 1)
    add_run(project, 2)
    forecast_given(launch="toolu_1")
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    finished = cli("history", "--forget", *flags)
    assert (finished.code, len(wfsim.history().runs)) == (code, runs_left)
    assert ("This erases 2 runs, 1 forecast and 0 window readings" in finished.err) == (not flags)
    assert store_path().with_name("forgotten-at-ms").exists() == (code == 0)


def test_a_dry_run_counts_and_leaves_all_as_it_was(project):
    add_run(project, 1)
    wfsim.forget()
    add_run(project, 2)
    assert wfsim.forget(dry_run=True).runs == 1
    assert ids_of(wfsim.history()) == [run_id(2)]


@pytest.mark.parametrize(
    "damage", [lambda content: b"rubbish" + content[7:], lambda content: content[:-5000]]
)
def test_forget_deletes_the_damaged_copies_too(cli, project, damage):
    add_run(project, name="payroll-audit")
    wfsim.history()
    store_path().write_bytes(damage(store_path().read_bytes()))
    wfsim.history()
    assert store_path().with_name("history.sqlite3.damaged-1").exists()
    assert cli("history", "--forget", "--json").json["set_aside"] == []
    assert b"payroll-audit" not in stored_bytes()


def test_forget_names_another_program_s_database_and_leaves_it(cli, project):
    store_path().parent.mkdir()
    with closing(sqlite3.connect(store_path())) as connection:
        connection.execute("CREATE TABLE bookmarks (url TEXT)")
    assert "history.sqlite3.damaged-1" in cli("history", "--forget").out
    assert b"bookmarks" in stored_bytes()


def forecast_given(usd=1.0, *, launch, session="s1", decision=None, is_relaunch=False):
    """The hook's range is from about half of `usd` to about twice it."""
    output = f"{round(usd * 25_000)} to {round(usd * 100_000)}"
    usage = {"requests": 1, "prefix_tokens": 0, "prompt_tokens": 1, "output_tokens": output}
    workflow = wfsim.loads(json.dumps({"name": "job", "steps": [{"agent": "a", "usage": usage}]}))
    estimate = wfsim.estimate(workflow, trials=50, advice=False)
    save_forecast(estimate, session=session, launch=launch, is_relaunch=is_relaunch, decision=decision)
    return estimate.usd


def test_a_kept_forecast_is_of_the_whole_job_in_every_figure():
    usage = {"requests": 1, "prefix_tokens": 0, "prompt_tokens": 1, "output_tokens": 50_000}
    step = {"agent": "a", "count": 10, "usage": usage | {"first_response": "1s", "request_time": "10s"}}
    settings = {"model": "claude-opus-5-5", "concurrency": 1, "max_budget_usd": 2.5}
    workflow = wfsim.loads(json.dumps({"settings": settings, "steps": [step]}))
    estimate = wfsim.estimate(workflow, trials=8, advice=False)
    save_forecast(estimate, session="s1", launch="toolu_1", is_relaunch=False, decision=None)
    kept = given_forecast("s1", "toolu_1")
    assert (kept.usd.p50, kept.agents.p50, kept.seconds.p50) == pytest.approx((10, 10, 100), rel=0.01)


def launched(tool_use_id, number):
    content = [{"type": "tool_result", "tool_use_id": tool_use_id}]
    return {"type": "user", "message": {"content": content}, "toolUseResult": {"runId": run_id(number)}}


def test_each_forecast_stands_beside_its_run(cli, project):
    said = [forecast_given(usd, launch=f"toolu_{place}") for place, usd in enumerate((0.5, 0.05, 0.5))]
    forecast_given(2, launch="toolu_again", is_relaunch=True)
    add_run(project, 0)
    add_run(project, 1)
    add_run(project, 2, status="killed")
    add_run(project, 3, session="s2")
    lines = [
        launched("toolu_1", 1),
        launched("toolu_0", 0),
        launched("toolu_2", 2),
        launched("toolu_again", 2),
    ]
    write_lines(session_of(project).with_suffix(".jsonl"), lines)

    history = wfsim.history()
    assert [run.forecast and run.forecast.usd for run in reversed(history.runs)] == [*said, None]
    assert (history.forecasts.runs, history.forecasts.in_range, history.forecasts.above_range) == (2, 1, 1)
    printed = cli("history", "--html", "page.html").out
    assert "The hook's range held for 1 of 2 runs, and 1 cost more." in printed
    assert max(map(len, printed.splitlines()[1:])) <= 80
    assert "held for 1 of 2 runs" in (project / "page.html").read_text(encoding="utf-8")


def test_with_no_transcript_a_run_takes_the_last_forecast_before_it(project):
    forecast_given(2, launch="declined")
    said = forecast_given(0.5, launch="approved")
    forecast_given(1, launch="refused", decision="deny")
    add_run(project, 1, start=ago(DAY_S))
    add_run(project, 2, start=ago(-60))
    add_run(project, 3, start=ago(-600))
    assert [run.forecast and run.forecast.usd for run in wfsim.history().runs] == [None, said, None]


def test_a_workflow_s_name_stays_text(cli, project):
    name = "<img src=x>\x1b[31m'); DROP TABLE runs;--"
    run_files.write(session_of(project), {"a": transcript(project, 0)}, [row(1, "a", "a")], workflowName=name)
    printed = cli("history", "--html", "page.html").out
    assert "\x1b" not in printed
    assert "<img" not in (project / "page.html").read_text(encoding="utf-8")
    assert wfsim.history().runs[0].name == name


def test_with_no_runs_it_says_where_to_look(cli, project):
    assert "--all" in cli("history", "--html", "page.html").out
    assert "no runs" in (project / "page.html").read_text(encoding="utf-8")
    assert cli("history", "--json").json["usd"] == 0


def test_a_run_that_went_on_in_another_project_is_billed_whole(project):
    add_run(project, files=1)
    elsewhere = session_of(project.parent / "worktree", "s2")
    run_files.write(elsewhere, {"early": transcript(project, 0)}, run_id=run_id(1))
    assert [run.usd for run in wfsim.history().runs] == [pytest.approx(3 * AGENT_USD)]


def test_a_price_that_is_assumed_counts_as_inferred(project, cli):
    add_run(project, 1, files=0)
    lines = [prompt(), answer("m", output=100_000, write=1000, model="glm-9")]
    run_files.write(session_of(project), {"a": lines}, [row(1, "A", "a")], run_id=run_id(2))
    assert wfsim.history().estimated_usd == pytest.approx(2.005)
    assert f"see wfsim inspect {run_id(2)}" in " ".join(cli("history").out.split())


def test_a_bill_from_a_transcript_that_stops_short_is_not_shown_as_exact(project):
    rows = [row(1, "A", "a", tokens=150_000, toolCalls=40)]
    run_files.write(session_of(project), {"a": transcript(project, 0)}, rows)
    assert wfsim.history().estimated_usd == pytest.approx(AGENT_USD)


def test_runs_follow_a_project_that_was_renamed(project):
    before = add_run(project / "old").parent
    assert ids_of(wfsim.history(project / "old")) == [run_id(1)]
    before.rename(session_of(project / "new").parent)
    assert ids_of(wfsim.history(project / "new")) == [run_id(1)]
