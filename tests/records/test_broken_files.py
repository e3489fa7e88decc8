"""One file that cannot be read costs neither the rest of a bill nor the list, and is named."""

import os
import shutil
from pathlib import Path

import pytest
from pytest import approx

from tests.records.run_files import RUN_ID, answer, codes, prompt, row, write, write_lines
from wfsim.api.inspecting import inspect, runs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="makes links and pipes")

FOLDER = f"subagents/workflows/{RUN_ID}"


@pytest.fixture(params=["dangling", "looping", "pipe", "folder", "junk", "closed"])
def spoil(request, monkeypatch):
    """Puts something unreadable in a file's place."""

    def close(path):
        """Permissions do not bind the superuser, so the refusal is staged."""
        path.touch()
        real_open = open

        def guarded(file, *arguments, **options):
            if str(file) == str(path):
                raise PermissionError(13, "Permission denied")
            return real_open(file, *arguments, **options)

        monkeypatch.setattr("builtins.open", guarded)

    ways = {
        "dangling": lambda path: path.symlink_to("gone"),
        "looping": lambda path: path.symlink_to(path.name),
        "pipe": os.mkfifo,
        "folder": Path.mkdir,
        "junk": lambda path: path.write_bytes(bytes(range(256)) * 9),
        "closed": close,
    }

    def apply(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        ways[request.param](path)
        return request.param

    return apply


@pytest.fixture
def session(scratch_home):
    transcripts = {agent: [prompt(), answer("m", write=1000)] for agent in ("a1", "a2")}
    rows = [row(1, "A", "a1"), row(2, "B", "a2", tokens=1000)]
    return write(scratch_home / ".claude/projects/p/s", transcripts, rows)


def warnings_of(found):
    return " ".join(notice.message for notice in found.notices)


def test_an_agent_with_an_unreadable_transcript_is_priced_by_proxy(session, spoil):
    spoil(session / FOLDER / "agent-a2.jsonl")
    bill = inspect("last")
    assert (bill.agents[0].usd, bill.agents[1].by_proxy) == (approx(0.005), True)
    assert "agent-a2.jsonl" in warnings_of(bill)


def test_one_that_the_record_does_not_list_is_said_to_be_left_out(session, spoil):
    spoil(session / FOLDER / "agent-a3.jsonl")
    bill = inspect("last")
    assert (bill.usd, codes(bill)) == (approx(0.01), ["unreadable_files", "unpriced_agents"])


@pytest.mark.parametrize(
    "name",
    [f"s/{FOLDER}/journal.jsonl", f"s/{FOLDER}/agent-a1.meta.json", f"s/workflows/{RUN_ID}.json", "s.jsonl"],
)
def test_no_other_file_changes_the_sum(session, spoil, name):
    path = session.parent / name
    spoil(path)
    for reference in ("last", RUN_ID, session, session / FOLDER, session / f"workflows/{RUN_ID}.json"):
        bill = inspect(reference)
        assert (bill.usd, path.name in warnings_of(bill)) == (approx(0.01), True)
    assert runs().total == 1


@pytest.mark.parametrize("name", ["workflows/wf_bad.json", "subagents/workflows/wf_bad"])
def test_a_broken_run_hides_no_other(session, spoil, cli, name):
    if spoil(session.parent / "other" / name) == "folder" and "subagents" in name:
        os.utime(session.parent / "other" / name, (2e9, 2e9))
    assert RUN_ID in [run.id for run in runs().runs]
    assert "wf_bad" in cli("inspect").out
    assert inspect("last").usd == inspect(RUN_ID).usd == approx(0.01)


def test_a_run_whose_folder_is_a_dead_link_is_priced_from_its_record(session):
    shutil.rmtree(session / FOLDER)
    (session / FOLDER).symlink_to("gone")
    bill = inspect("last")
    assert (bill.agents[1].by_proxy, "link to nothing" in warnings_of(bill)) == (True, True)


def test_a_folder_of_results_keeps_those_that_can_be_read(tmp_path, spoil):
    write_lines(tmp_path / "logs/good.json", [{"type": "result", "total_cost_usd": 2}])
    way = spoil(tmp_path / "logs/bad.json")
    bill = inspect(tmp_path / "logs")
    assert (bill.usd, "bad.json" in warnings_of(bill)) == (2, way != "folder")


def test_naming_the_unreadable_file_itself_is_a_clear_error(tmp_path, spoil, cli):
    spoil(tmp_path / "notes.txt")
    done = cli("inspect", tmp_path / "notes.txt")
    assert (done.code, "notes.txt" in done.err) == (2, True)
