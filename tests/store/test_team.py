"""`wfsim history` for a team: several folders and results, periods, groups and sheets."""

import csv
import os
import shutil
import time
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from pytest import approx

import wfsim
from tests.records.run_files import RECORDS, START_S, write_lines
from tests.records.test_print_results import failed_by_plugin, result
from tests.store.homes import AGENT_USD, add_run, run_id
from wfsim.store.database import store_path


@pytest.fixture
def run_of(tmp_path, monkeypatch):
    """Adds a run to a person's folder, which is `team/NAME/.claude`."""

    def add(person, number, **fields):
        with monkeypatch.context() as patch:
            patch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "team" / person / ".claude"))
            return add_run(Path("/home", person, "shop"), number, session=f"s{number}", **fields)

    return add


def at(local_time):
    """The `start` of a run that begins then."""
    return datetime.fromisoformat(local_time).timestamp() - START_S


def ids(printed):
    return {run["id"] for run in printed["runs"]}


def sheet(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "paths",
    [
        ["team"],
        ["team/a/.claude", "team/b/.claude", "team/ci/night.json"],
        ["team/a/.claude/projects", "team/b", "team/ci"],
        ["team", "team/a", "./team/ci/night.json"],
    ],
)
def test_folders_and_results_add_up_however_they_are_named(cli, tmp_path, run_of, paths):
    run_of("a", 1, files=3)
    run_of("b", 2, files=5)
    write_lines(tmp_path / "team/ci/night.json", [result("night", 7, written_at="2027-01-02T03:00:00Z")])
    add_run(tmp_path, 3)  # the user's own
    printed = cli("history", *paths, "--json").json
    assert (printed["usd"], len(printed["runs"])) == (approx(10 * AGENT_USD + 7), 3)
    assert (printed["agents"], printed["warnings"]) == (10, [])
    assert not store_path().exists()


@pytest.mark.parametrize("name", ["pipeline", "relaunched", "over-budget"])
def test_a_real_run_in_two_copies_counts_once(cli, tmp_path, name):
    for copy in ("monday", "friday"):
        shutil.copytree(RECORDS / name, tmp_path / copy / "projects/-home-a-shop")
    [alone] = cli("history", "monday", "--json").json["runs"]
    assert cli("history", "monday", "friday", "--json").json["runs"] == [alone]


def test_a_copy_from_mid_run_gives_way_to_the_whole(cli, tmp_path, run_of):
    session = run_of("a", 1, files=3)
    shutil.copytree(tmp_path / "team/a", tmp_path / "team/early")
    early = tmp_path / "team/early" / session.relative_to(tmp_path / "team/a")
    for path in [*early.glob("workflows/*.json"), *early.rglob("agent-a1x4.jsonl")]:
        path.unlink()
    for paths in (["team/a", "team/early"], ["team/early", "team/a"]):
        [run] = cli("history", *paths, "--json").json["runs"]
        assert (run["usd"], run["agents"], run["status"]) == (approx(4 * AGENT_USD), 4, "completed")


def test_a_result_counts_once_and_not_beside_its_run(cli, tmp_path, run_of):
    run_of("a", 1, files=3)
    results = {"of-the-run": result("s1", 0.6), "first": result("x", 2), "copy": result("x", 2)}
    for name, content in (results | {"resumed": failed_by_plugin("x", 5)}).items():
        write_lines(tmp_path / f"team/ci/{name}.json", [content])
    runs = cli("history", "team", "--json").json["runs"]
    assert sorted((run["usd"], run["status"]) for run in runs) == [
        (approx(4 * AGENT_USD), "completed"),
        (2, "completed"),
        (3, "workflow_stopped"),
    ]


def test_only_the_sessions_of_a_claude_folder_are_read(cli, tmp_path, run_of):
    run_of("a", 1, files=3)
    write_lines(tmp_path / "team/a/.claude/plugins/cache/sample.json", [result("sample", 99)])
    write_lines(tmp_path / "team/ci/projects/shop/night.json", [result("night", 1)])
    (tmp_path / "team/idle/projects").mkdir(parents=True)
    assert cli("history", "team", "team/idle", "--json").json["usd"] == approx(4 * AGENT_USD + 1)


def test_a_result_has_its_own_time_or_else_its_files(cli, tmp_path):
    write_lines(tmp_path / "ci/dated.json", [result("a", 1, written_at="2026-03-04T12:00:00")])
    noon_s = datetime(2026, 5, 6, 12).timestamp()
    os.utime(write_lines(tmp_path / "ci/undated.json", [result("b", 2)]), (noon_s, noon_s))
    printed = cli("history", "ci", "--by", "week", "--json").json
    assert [(week["name"], week["usd"]) for week in printed["groups"]] == [
        ("2026-05-04", 2),
        ("2026-03-02", 1),
    ]
    assert [notice["facts"]["files"] for notice in printed["warnings"]] == [[str(Path("ci/undated.json"))]]


def test_a_log_with_no_result_is_named(cli, tmp_path, run_of):
    run_of("a", 1)
    write_lines(tmp_path / "team/ci/cut.jsonl", [{"type": "system", "subtype": "init"}])
    assert [notice["code"] for notice in cli("history", "team", "--json").json["warnings"]] == ["no_result"]


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        (["--until", "2026-01-31"], {1, 2}),
        (["--until", "2026-01"], {1, 2}),
        (["--until", "2026-01-31T12:00"], {1}),
        (["--since", "2026-01-31", "--until", "2026-01-31"], {2}),
        (["--since", "2026-02", "--until", "today"], {3}),
    ],
)
def test_until_counts_its_whole_day_or_month(cli, tmp_path, flags, numbers):
    for number, start in enumerate(["2026-01-30T12:00", "2026-01-31T23:58", "2026-02-01T00:02"], 1):
        add_run(tmp_path, number, start=at(start))
    assert ids(cli("history", *flags, "--json").json) == set(map(run_id, numbers))


def test_the_headline_states_the_period(cli, tmp_path):
    add_run(tmp_path, start=at("2026-01-30T12:00"))
    printed = cli("history", "--all", "--since", "2026-01", "--until", "2026-01").out
    assert "$0.52 for 1 run from 1 Jan 2026 to 31 Jan 2026." in printed


def test_an_age_states_its_true_cut_off(cli):
    cut_off = datetime.fromisoformat(cli("history", "--since", "7d", "--json").json["since"])
    assert cut_off.timestamp() == approx(time.time() - 7 * 86_400, abs=90)
    assert cut_off.second == 0
    assert "since 30 Jan 2026 14:05." in cli("history", "--all", "--since", "2026-01-30T14:05").out


def test_a_week_runs_from_monday_across_the_new_year(cli, tmp_path):
    for number, day in enumerate(["2025-12-28", "2025-12-29", "2026-01-04", "2026-01-05"], 1):
        add_run(tmp_path, number, start=at(f"{day}T12:00"))
    groups = cli("history", "--by", "week", "--json").json["groups"]
    assert [(week["name"], week["runs"]) for week in groups] == [
        ("2026-01-05", 1),
        ("2025-12-29", 2),
        ("2025-12-22", 1),
    ]


@pytest.mark.parametrize("is_own", [True, False])
def test_a_run_is_split_between_its_models(cli, is_own):
    """The client's result has Sonnet's dollars. Opus also ran the main conversation."""
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"])
    shutil.copytree(RECORDS / "pipeline", folder / "projects/-shop")
    printed = cli("history", "--all" if is_own else folder, "--by", "model", "--json").json
    usd = {group["name"]: group["usd"] for group in printed["groups"]}
    assert usd == approx({"claude-sonnet-5-6": 0.114416, "claude-opus-5-6": printed["usd"] - 0.114416})


def test_a_result_is_split_between_its_models():
    groups = wfsim.history(paths=RECORDS / "pipeline/result.json").groups("model")
    assert [(group.name, group.usd) for group in groups] == [
        ("claude-opus-5-6", 0.3444),
        ("claude-sonnet-5-6", 0.114416),
    ]


def test_the_dearest_runs_are_named(cli, tmp_path):
    for number, files in enumerate([2, 9, 1, 4, 6, 3], 1):
        add_run(tmp_path, number, files=files)
    assert [run["id"] for run in cli("history", "--json").json["dearest"]] == list(
        map(run_id, [2, 5, 4, 6, 1])
    )
    printed = cli("history", "--by", "day", "--html", "page.html").out
    assert f"Dearest $1.30 for job ({run_id(2)}), $0.91" in " ".join(printed.split())
    assert (
        run_id(2) in (tmp_path / "page.html").read_text(encoding="utf-8").split("The dearest runs")[1][:2000]
    )


def test_a_sheet_has_the_runs_or_the_groups_and_no_formula(cli, tmp_path):
    add_run(tmp_path, name="=SUM(1,2)", start=at("2026-01-30T12:00"))
    assert cli("history", "--csv", "out.csv").code == 0
    [run] = sheet(tmp_path / "out.csv")
    assert (run["name"], run["usd"], run["started_at"]) == ("'=SUM(1,2)", "0.52", "2026-01-30 12:00:00")
    assert cli("history", "--by", "workflow", "--csv", "out.csv").code == 0
    [group] = sheet(tmp_path / "out.csv")
    assert (group["name"], group["runs"], group["usd"]) == (run["name"], "1", "0.52")
    assert cli("history", "--since", date.today() + timedelta(days=2), "--csv", "out.csv").code == 0
    assert sheet(tmp_path / "out.csv") == []


@pytest.mark.parametrize("flags", [[], ["--by", "day"]])
@pytest.mark.parametrize("edit", [(b"\r\n", b",note\r\n", 1), (b"\r\n", b"\r\nTotal,1,4,0.52\r\n", 1)])
def test_a_sheet_that_the_user_has_added_to_is_kept(cli, tmp_path, flags, edit):
    add_run(tmp_path)
    cli("history", *flags, "--csv", "out.csv")
    edited = (tmp_path / "out.csv").read_bytes().replace(*edit)
    (tmp_path / "out.csv").write_bytes(edited)
    assert cli("history", *flags, "--csv", "out.csv").code == 2
    assert (tmp_path / "out.csv").read_bytes() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["team", "missing"], "missing: no such file"),
        (["team", "empty"], "empty: no folder of Claude Code's"),
        (["notes.txt"], "no result"),
        (["--until", "soon"], "--until"),
        (["--until", "9999-12-31"], "--until"),
        (["--since", "1d", "--until", "7d"], "no later than --since"),
        (["team", "--forget"], "Nothing was forgotten"),
        (["--until", "7d", "--forget"], "Nothing was forgotten"),
    ],
)
def test_bad_input(cli, tmp_path, run_of, words, message):
    run_of("a", 1)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("Notes")
    finished = cli("history", *words)
    assert finished.code == 2
    assert message in finished.err
