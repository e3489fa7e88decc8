"""Reading a run's files as they grow, finding the run, and the command."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from pytest import approx

import wfsim
from benchmarks.live_layout import LiveRun
from tests.learning.jobs import FAN_OUT, FIRST_USD, age, agent_usd, check, codes, items
from tests.paths import ROOT
from wfsim.api import watching
from wfsim.model.settings import Settings
from wfsim.records.find import files_to_follow
from wfsim.records.follow import Follower
from wfsim.records.transcript_reader import TranscriptReader
from wfsim.store.forecasts import save_forecast

RECORDS = sorted(path for path in (ROOT / "tests/data/records").iterdir() if path.is_dir())


@pytest.fixture
def started(run):
    run.launch(FAN_OUT, items(3))
    check(run, items(2), requests=1, finish=False)
    return run


def finish(run):
    run.finish("check:item0")
    run.finish("check:item1")
    check(run, ["item2"], requests=1)
    run.end()


def spent_usd(follower):
    follower.catch_up()
    return follower.snapshot().run.ledger.request_usd.sum()


def test_only_new_bytes_are_read(started, monkeypatch):
    looks = wfsim.watch(started.folder, every_s=0)
    next(looks)
    fed = []
    feed = TranscriptReader.feed

    def counting(reader, lines):
        lines = list(lines)
        fed.extend(lines)
        feed(reader, lines)

    monkeypatch.setattr(TranscriptReader, "feed", counting)
    path = started.transcript("check:item0")
    before = path.stat().st_size
    started.request("check:item0")
    assert next(looks).spent_usd == approx(FIRST_USD + agent_usd(2))
    assert "".join(fed).encode() == path.read_bytes()[before:]


def test_a_half_written_line_waits_for_its_rest(started):
    follower = Follower(files_to_follow(started.folder), Settings())
    path = started.transcript("check:item0")
    before = path.stat().st_size
    started.request("check:item0")
    whole = path.read_bytes()
    cut_at = whole.index(b"output_tokens", before)
    path.write_bytes(whole[:cut_at])
    assert spent_usd(follower) == approx(2 * FIRST_USD)
    assert not follower.catch_up()
    path.write_bytes(whole)
    assert spent_usd(follower) == approx(FIRST_USD + agent_usd(2))
    assert [notice.code for notice in follower.snapshot().run.notices] == ["still_running"]


@pytest.mark.parametrize("folder", RECORDS, ids=lambda path: path.name)
def test_a_recorded_run_in_pieces_adds_up_to_its_bill(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    follower = Follower(files_to_follow(copy), Settings())
    whole = {path: path.read_bytes() for path in copy.rglob("*.jsonl")}
    for pieces in range(8):
        for path, content in whole.items():
            path.write_bytes(content[: len(content) * pieces // 7])
        last_usd = spent_usd(follower)
    assert last_usd == approx(wfsim.inspect(folder).usd)


def test_a_file_that_is_replaced_is_read_anew(started):
    path = started.transcript("check:item0")
    earlier = path.read_bytes()
    started.request("check:item0")
    follower = Follower(files_to_follow(started.folder), Settings())
    spent_usd(follower)
    path.write_bytes(earlier)
    assert spent_usd(follower) == approx(2 * FIRST_USD)


def test_a_half_written_record_does_not_end_the_run(started):
    looks = wfsim.watch(started.folder, every_s=0)
    finish(started)
    whole = started.record_path.read_bytes()
    started.record_path.write_bytes(whole[:100])
    assert next(looks).status == "running"
    started.record_path.write_bytes(whole)
    assert [live.status for live in looks] == ["completed"]


def test_a_run_that_has_long_written_nothing_is_silent_and_its_clock_stands(started):
    age(started, 3600)
    [live] = wfsim.watch(started.folder)
    assert (live.status, live.elapsed_s, live.agents.p50) == ("silent", 10, 3)


def register(run, pid):
    folder = run.session.parents[2] / "sessions"
    folder.mkdir()
    (folder / f"{pid}.json").write_text(json.dumps({"pid": pid, "sessionId": run.session.name}))


def test_a_dead_session_is_noticed_at_once(started):
    process = subprocess.Popen([sys.executable, "-c", ""])
    process.wait()
    register(started, process.pid)
    assert wfsim.progress(started.folder).status == "silent"


def test_a_living_session_may_wait_for_hours(started):
    register(started, os.getpid())
    age(started, 3 * 3600)
    assert wfsim.progress(started.folder).status == "running"


def test_the_newest_live_run_comes_before_newer_ones_that_ended_or_died(started, scratch_home):
    for name in ("ended", "died"):
        other = LiveRun(scratch_home / ".claude", f"wf_{name}", session=name)
        other.now_s = 1000
        other.launch(FAN_OUT, items(1))
        check(other, items(1), finish=name == "ended")
        if name == "ended":
            other.end()
        else:
            age(other, 3600)
    assert wfsim.progress().run == started.id
    finish(started)
    assert wfsim.progress().run != started.id


def test_once_as_json(cli, started):
    started.finish("check:item0")
    answer = cli("watch", "--once", "--json").json
    assert (answer["spent_usd"], answer["agents_done"], answer["agents"]["p50"]) == approx(
        (2 * FIRST_USD, 1, 3)
    )
    for figure in ("usd", "seconds", "agents"):
        assert list(answer[figure]) == ["p10", "p50", "p90", "p95", "mean"]


def between_looks(monkeypatch, *steps):
    """Take one step in place of each of the watcher's rests."""
    remaining = iter(steps)

    def rest(*_):
        next(remaining)()
        return ()

    monkeypatch.setattr(watching.Watcher, "_rest", rest)


def test_a_pipe_gets_a_line_for_each_change_and_then_the_bill(cli, started, monkeypatch):
    between_looks(monkeypatch, lambda: None, lambda: started.request("check:item0"), lambda: finish(started))
    finished = cli("watch")
    assert (finished.code, finished.out.count("so far"), "\x1b" in finished.out) == (0, 2, False)
    assert "job completed: $0.28 for 3 agents" in finished.out
    assert "With 0 agents done, the forecast was $" in finished.out


def test_json_without_once_is_a_line_a_look(cli, started, monkeypatch):
    between_looks(monkeypatch, lambda: finish(started))
    lines = cli("watch", "--json").out.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["running", "completed"]


def interrupt():
    raise KeyboardInterrupt


def test_a_terminal_is_redrawn_and_gets_its_cursor_back_after_ctrl_c(cli, started, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    between_looks(monkeypatch, lambda: started.request("check:item0"), interrupt)
    finished = cli("watch")
    assert (finished.code, finished.err) == (130, "")
    assert "\x1b[1A\x1b[2K" in finished.out  # up a line, and erase it
    assert finished.out.rindex("\x1b[?25h") > finished.out.rindex("has spent $0.21")


def test_the_bill_stands_beside_the_forecast_of_the_hook(cli, started):
    fifty_cents = (
        "steps: [{agent: a, usage: {requests: 1, prefix_tokens: 0, prompt_tokens: 1, output_tokens: 25k}}]"
    )
    estimate = wfsim.estimate(wfsim.loads(fifty_cents))
    save_forecast(estimate, session=started.session.name, launch="toolu_1", is_relaunch=False, decision=None)
    finish(started)
    text = " ".join(cli("watch").out.split())
    assert "At the launch, the forecast was $0.50" in text
    assert "The bill is below that range." in text


def test_labels_stay_text(cli, run):
    run.launch("broken (")
    run.start("\x1b[2J[bold]x", "Go")
    run.request("\x1b[2J[bold]x")
    finished = cli("watch", "--once")
    assert "\x1b" not in finished.out
    assert "What it will cost in all is unknown" in " ".join(finished.out.split())
    assert codes(wfsim.progress()) == ["no_script"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["wf_nothing"], "no run has this id"),
        (["--set", "chekc.model=haiku"], "Did you mean `check`?"),
        (["--trials", "0"], "--trials"),
        ([__file__], "no run's record"),
        ([str(ROOT / "docs")], "no run's folder"),
    ],
)
def test_bad_input_is_named(cli, started, flags, message):
    finished = cli("watch", "--once", *flags)
    assert finished.code == 2
    assert message in finished.err


def test_with_no_run_at_all_it_says_where_it_looked(cli):
    finished = cli("watch")
    assert finished.code == 2
    assert "there is no run under" in finished.err


@pytest.mark.skipif(os.name != "posix", reason="it needs a named pipe")
def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_billed(started):
    os.mkfifo(started.folder / "agent-pipe.jsonl")
    live = wfsim.progress(started.folder)
    assert (codes(live), live.spent_usd) == (["unreadable_files", "unpriced_agents"], approx(2 * FIRST_USD))
