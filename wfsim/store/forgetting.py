"""`wfsim history --forget`: empties the store, and leaves word for the plugin to erase what it keeps."""

from __future__ import annotations

import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wfsim.model.errors import InputError
from wfsim.model.serialise import as_json
from wfsim.records.run_files import find_runs
from wfsim.store.database import Database
from wfsim.store.schema import APPLICATION_ID, kept_name, run_key

_NOTE_FOR_THE_PLUGIN = "forgotten-at-ms"
"""The plugin's tallies are in a file of Claude Code's. So claude-plugin/mod/tallies.js reads this, and erases them."""


@dataclass(frozen=True)
class Forgotten:
    """What was removed from the store, or would be."""

    runs: int
    """Those that were stored, and those that only Claude Code's folder had so far."""
    forecasts: int
    readings: int
    """Of the usage windows."""
    store: str
    set_aside: tuple[str, ...] = ()
    """The files set aside that are still there: they may be another program's, or could not be deleted."""

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim history --forget --json` prints."""
        return {
            "forgotten_runs": self.runs,
            "forgotten_forecasts": self.forecasts,
            "forgotten_readings": self.readings,
            "store": self.store,
            "set_aside": as_json(self.set_aside),
        }


def forget(*, dry_run: bool = False) -> Forgotten:
    """Remove every run, forecast and reading, and any damaged copies. Raises InputError if it cannot write.

    A digest of each run's id stays, or the runs would come back from Claude Code's folder.
    """
    on_disk = [kept_name(files.id) for files in find_runs()]
    with Database() as database:
        stored = [run_id for [run_id] in database.read("SELECT id FROM runs")]
        already = {key for [key] in database.read("SELECT run_key FROM forgotten")}
        forgotten = Forgotten(
            runs=len({run_key(run_id) for run_id in (*stored, *on_disk)} - already),
            forecasts=len(database.read("SELECT 1 FROM forecasts")),
            readings=len(database.read("SELECT 1 FROM readings")),
            store=str(database.path),
        )
        if not dry_run:
            database.write(lambda connection: _empty(connection, on_disk))
        if not database.is_saved:
            raise InputError(f"nothing was forgotten. {database.notices[-1].message}", at="--forget")
        if dry_run:
            return forgotten
        database.shrink()

    left = _delete_set_aside(database.path)
    note = database.path.with_name(_NOTE_FOR_THE_PLUGIN)
    try:
        note.write_text(str(round(time.time() * 1000)), encoding="ascii")
    except OSError as error:
        fault = f"cannot write here ({error.strerror}). The store is empty, but the plugin keeps its tallies."
        raise InputError(fault, at=str(note)) from None
    return replace(forgotten, set_aside=tuple(map(str, left)))


def _empty(connection: sqlite3.Connection, on_disk: list[str]) -> None:
    stored = [run_id for [run_id] in connection.execute("SELECT id FROM runs")]
    keys = [(run_key(run_id),) for run_id in {*stored, *on_disk}]
    connection.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", keys)
    for [table] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if table != "forgotten":
            connection.execute(f'DELETE FROM "{table}"')


def _delete_set_aside(path: Path) -> list[Path]:
    """Delete the damaged files that once were this store, as far as the system allows, and return those left.

    A database that another program may own stays, since only its name made it look like a store.
    """
    pattern = f"{path.name}.damaged-*"
    for aside in path.parent.glob(pattern):
        with suppress(OSError):
            if not (aside.name.endswith("-journal") or _is_foreign(aside)):
                Path(f"{aside}-journal").unlink(missing_ok=True)
                aside.unlink()
    return sorted(path.parent.glob(pattern))


def _is_foreign(path: Path) -> bool:
    """Return whether a file is a database that is no store. It is not changed by the asking."""
    address = f"{path.as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as file:
        return bool(file.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID)
    return False
