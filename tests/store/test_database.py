"""The store's file: its versions, its mode, and what becomes of it when things go wrong."""

import json
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import wfsim
from tests.paths import DATA, ROOT
from tests.store.homes import AGENT_USD, SCRIPT, add_run, session_of
from wfsim.model.errors import InputError
from wfsim.store import schema
from wfsim.store.database import Database, store_path
from wfsim.store.forecasts import given_forecast
from wfsim.store.forgetting import forget
from wfsim.store.history import history
from wfsim.store.readings import WindowReading, latest_readings, save_readings

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes and signals")
STORES = sorted((DATA / "stores").glob("version-*.sql"))


def codes(found):
    return [warning.code for warning in found.warnings]


def sql(statement):
    with closing(sqlite3.connect(store_path(), isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def restore(dump):
    store_path().parent.mkdir(parents=True)
    with closing(sqlite3.connect(store_path())) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))


def stored_only(project, runs):
    """Leaves that many runs in the store, and none in Claude Code's folder."""
    for number in range(1, runs + 1):
        add_run(project, number, files=1)
    assert len(history(project).runs) == runs
    shutil.rmtree(session_of(project))


def test_it_lives_in_the_folder_for_user_data_unless_moved(scratch_home, monkeypatch):
    assert store_path().parent == scratch_home / "wfsim-data"
    monkeypatch.delenv("WFSIM_DATA_DIR")
    if sys.platform == "linux":
        assert store_path() == scratch_home / "xdg-data" / "wfsim" / "history.sqlite3"


def test_no_file_is_made_until_there_is_something_to_keep(tmp_path):
    assert history(tmp_path).runs == ()
    assert not store_path().parent.exists()


@posix_only
def test_only_the_user_can_read_it_or_its_journal():
    modes = {}

    def look(connection):
        connection.execute("INSERT INTO forgotten VALUES ('a')")
        for path in (store_path().parent, *store_path().parent.iterdir()):
            modes[path.name] = stat.S_IMODE(path.stat().st_mode)

    with Database() as database:
        database.write(look)
    assert modes.pop("wfsim-data") == 0o700
    assert modes == dict.fromkeys(["history.sqlite3", "history.sqlite3-journal", "history.lock"], 0o600)


def test_there_is_a_sample_store_of_every_version():
    assert len(STORES) == schema.latest_version()


@pytest.mark.parametrize("dump", STORES, ids=lambda dump: dump.stem)
def test_a_store_of_any_release_opens_whole(dump):
    restore(dump)
    found = history(all_projects=True)
    assert codes(found) == []
    assert [(run.name, run.project, run.agents) for run in found.runs] == [("job", "/projects/shop", 13)] * 2
    assert found.usd == pytest.approx(26 * AGENT_USD)
    assert found.runs[0].forecast == given_forecast("s1", "toolu_2")
    assert found.runs[0].forecast.usd.p90 == 4
    assert sql("SELECT count(*) FROM readings") == [(2,)]
    assert sql("SELECT count(*) FROM forgotten") == [(1,)]
    assert sql("PRAGMA user_version") == [(schema.latest_version(),)]


@pytest.mark.skipif(os.name != "posix", reason="the samples' project has no drive")
@pytest.mark.parametrize("dump", STORES, ids=lambda dump: dump.stem)
def test_forecasts_learn_from_a_store_of_any_release(dump):
    restore(dump)
    script = wfsim.load_script(SCRIPT.encode(), "job.js", cwd=Path("/projects/shop"))
    estimate = wfsim.estimate(script, trials=100, advice=False)
    assert estimate.usd.p50 == pytest.approx(13 * AGENT_USD, rel=0.3)


def test_released_migrations_have_not_changed():
    restore(STORES[-1])
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as fresh:
        schema.migrate(fresh)
        query = "SELECT name, sql FROM sqlite_master ORDER BY name"
        assert fresh.execute(query).fetchall() == sql(query)


def test_a_migration_keeps_every_row(monkeypatch):
    restore(STORES[0])
    step = ("ALTER TABLE runs ADD COLUMN cents INTEGER", "UPDATE runs SET cents = round(usd * 100)")
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, step))
    assert len(history(all_projects=True).runs) == 2
    assert sql("SELECT cents FROM runs") == [(169,), (169,)]
    assert sql("PRAGMA user_version") == [(len(schema.MIGRATIONS),)]


def test_a_migration_that_fails_halfway_changes_nothing(monkeypatch):
    restore(STORES[-1])
    before = store_path().read_bytes()
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("DELETE FROM runs", "no such statement")))
    with closing(sqlite3.connect(store_path(), isolation_level=None)) as connection:
        with pytest.raises(sqlite3.OperationalError):
            schema.migrate(connection)
        assert connection.execute("SELECT count(*) FROM runs").fetchall() == [(2,)]
    assert store_path().read_bytes() == before


@pytest.mark.parametrize("kept_share", [1, 0.5], ids=["whole", "damaged"])
def test_a_later_release_s_store_is_never_touched(tmp_path, kept_share):
    restore(STORES[-1])
    sql("PRAGMA user_version = 999")
    os.truncate(store_path(), int(store_path().stat().st_size * kept_share))
    before = store_path().read_bytes()
    add_run(tmp_path, 7)

    found = history(tmp_path)
    save_readings([WindowReading("five_hour", 1, "s", 1, 2, 3)])
    with pytest.raises(InputError, match="nothing was forgotten"):
        forget()
    assert (len(found.runs), codes(found)) == (1, ["store_newer"])
    assert store_path().read_bytes() == before


def zeroed(content, start, length):
    return content[:start] + bytes(length) + content[start + length :]


@pytest.mark.parametrize(
    ("damage", "least_runs"),
    [
        (lambda content: zeroed(content, 0, 100), 0),
        (lambda content: zeroed(content, 0, 4096), 0),
        (lambda content: zeroed(content, len(content) - 8 * 4096, 4096), 40),
        # Which pages lie before the cut varies with the paths' length and SQLite's version.
        (lambda content: content[: len(content) // 2 + 77], 20 if os.name == "posix" else 0),
        (lambda content: b"not a database at all" * 500, 0),
    ],
    ids=["header", "first page", "one page", "cut short", "all"],
)
def test_a_damaged_file_is_set_aside_and_its_readable_runs_are_kept(tmp_path, damage, least_runs):
    stored_only(tmp_path, 60)
    damaged = damage(store_path().read_bytes())
    store_path().write_bytes(damaged)

    found = history(tmp_path)
    assert codes(found) == ["store_damaged"]
    assert ".recover" in found.warnings[0].message
    assert len(found.runs) >= least_runs
    assert {round(run.usd, 6) for run in found.runs} <= {2 * AGENT_USD}
    assert store_path().with_name("history.sqlite3.damaged-1").read_bytes() == damaged

    again = history(tmp_path)
    assert (again.runs, again.warnings) == (found.runs, ())
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in store_path().parent.iterdir()} == {0o600}


def test_a_store_that_has_been_emptied_is_said_to_be_so_once(tmp_path):
    stored_only(tmp_path, 2)
    add_run(tmp_path, 3)
    store_path().write_bytes(b"")
    found = history(tmp_path)
    assert (len(found.runs), codes(found)) == (1, ["store_damaged"])
    assert "emptied" in found.warnings[0].message
    assert codes(history(tmp_path)) == []


def test_no_scrambled_bytes_make_history_fail(tmp_path):
    stored_only(tmp_path, 12)
    whole = store_path().read_bytes()
    luck = random.Random(1)
    for _ in range(60):
        content = bytearray(whole)
        for _ in range(luck.choice([1, 20, 200])):
            start = luck.randrange(len(content) - 4)
            content[start : start + 4] = luck.randbytes(4)
        store_path().write_bytes(content)
        json.dumps(history(all_projects=True, by="day").to_json(), allow_nan=False)


def test_another_program_s_database_is_set_aside_unchanged(tmp_path):
    store_path().parent.mkdir()
    sql("CREATE TABLE recipes (title)")
    before = store_path().read_bytes()
    add_run(tmp_path)
    assert len(history(tmp_path).runs) == 1
    assert store_path().with_name("history.sqlite3.damaged-1").read_bytes() == before


def test_where_nothing_can_be_written_the_answer_still_comes(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WFSIM_DATA_DIR", str(tmp_path / "file" / "data"))
    add_run(tmp_path)
    found = history(tmp_path)
    assert (len(found.runs), codes(found)) == (1, ["store_unwritable"])


@posix_only
def test_a_full_disk_loses_nothing_and_the_answer_is_whole(tmp_path):
    stored_only(tmp_path, 2)
    for number in range(3, 30):
        add_run(tmp_path, number)
    program = (
        "import resource, sys; from wfsim.store.history import history\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({store_path().stat().st_size},) * 2)\n"
        "found = history(all_projects=True); print(len(found.runs), found.warnings[0].code)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert printed.stdout.split() == ["29", "store_unwritable"]
    assert sql("SELECT count(*) FROM runs") == [(2,)]


@pytest.mark.parametrize(("lock", "rows"), [("IMMEDIATE", 1), ("EXCLUSIVE", 0)])
def test_a_lock_that_is_never_released_blocks_nobody(lock, rows):
    with Database() as database:
        database.write(lambda connection: connection.execute("INSERT INTO forgotten VALUES ('a')"))
    with (
        closing(sqlite3.connect(store_path(), isolation_level=None)) as holder,
        Database(wait_s=0) as database,
    ):
        holder.execute(f"BEGIN {lock}")
        database.write(lambda connection: connection.execute("INSERT INTO forgotten VALUES ('b')"))
        assert len(database.read("SELECT * FROM forgotten")) == rows
        assert [notice.code for notice in database.notices] == ["store_busy"]
    assert sql("SELECT * FROM forgotten") == [("a",)]


@pytest.mark.parametrize("has_store", [False, True])
def test_a_folder_without_locks_is_named_as_the_cause_and_never_waited_for(tmp_path, monkeypatch, has_store):
    """SQLite says that it is busy when the system answers ENOLCK."""
    waits_s = []

    class Unlockable(sqlite3.Connection):
        def __init__(self, *given, timeout, **more):
            super().__init__(*given, timeout=timeout, **more)
            waits_s.append(timeout)

        def execute(self, *_):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise error

    add_run(tmp_path)
    if has_store:
        wfsim.history(tmp_path)
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Unlockable))
    history = wfsim.history(tmp_path)
    [warning] = history.warnings
    assert (len(history.runs), warning.code, set(waits_s)) == (1, "store_unwritable", {0})
    assert "no locks" in warning.message


WRITERS = """
import os, signal, sys
from wfsim.store.database import Database

def write(writer, number):
    def change(connection):
        connection.execute("PRAGMA cache_size = 1")  # so that a half-made change reaches the file
        for part in range(50):
            row = (f"{writer}-{number}", "x" * 400, part)
            connection.execute("INSERT INTO readings VALUES (?, ?, ?, '', 0, 0, 0)", row)
        if writer % 3 == 0 and number == writer // 3:
            os.kill(os.getpid(), signal.SIGKILL)

    with Database(wait_s=120) as database:
        database.write(change)
        if database.is_saved:
            os.write(1, f"{writer}-{number}\\n".encode())

start, starter = os.pipe()
for writer in range(20):
    if os.fork() == 0:
        os.close(starter)
        os.read(start, 1)
        for number in range(8):
            write(writer, number)
        os._exit(0)
os.close(starter)
for _ in range(20):
    os.wait()
"""


@posix_only
@pytest.mark.parametrize("content", [None, b"rubbish" * 1000], ids=["new", "damaged"])
def test_twenty_writers_of_which_seven_are_killed_leave_every_finished_write(content):
    if content:
        store_path().parent.mkdir()
        store_path().write_bytes(content)
    printed = subprocess.run(
        [sys.executable, "-c", WRITERS], cwd=ROOT, capture_output=True, text=True, check=True
    )
    finished = printed.stdout.split()
    assert len(finished) == 13 * 8 + (0 + 1 + 2 + 3 + 4 + 5 + 6), printed.stderr

    with Database() as database:
        database.check()
        counts = dict(database.read("SELECT account_key, count(*) FROM readings GROUP BY account_key"))
        assert database.notices == []
    assert counts == dict.fromkeys(finished, 50)
    assert len(list(store_path().parent.glob("*.damaged-*"))) == (1 if content else 0)


def test_a_reading_that_is_saved_twice_counts_once():
    reading = WindowReading("five_hour", 10.0, "s", 12.0, 900.0, 3.5)
    save_readings([reading, reading._replace(at=11.0, percent_used=float("nan")), reading._replace(kind="x")])
    save_readings([reading])
    with Database() as database:
        assert latest_readings(database, "five_hour", since=0) == [reading]
