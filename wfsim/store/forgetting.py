"""Empties the store."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass
from typing import Any

from wfsim.model.errors import InputError, Problem
from wfsim.model.serialise import as_json
from wfsim.records import locate
from wfsim.store.database import Database, delete_set_aside
from wfsim.store.keys import kept_name, run_key


@dataclass(frozen=True)
class Forgotten:
    """What was removed from the store."""

    runs: int
    """Those that were stored, and those that only Claude Code's folder had so far."""
    store: str
    set_aside: tuple[str, ...]
    """The files set aside that are still there: they may be another program's, or could not be deleted."""

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim history --forget --json` prints."""
        return {"forgotten_runs": self.runs, "store": self.store, "set_aside": as_json(self.set_aside)}


def forget() -> Forgotten:
    """Remove every run, forecast and reading, and any damaged copies. Raises InputError if it cannot write.

    A digest of each run's id stays, or the runs would come back from Claude Code's folder.
    """
    on_disk = [kept_name(files.id) for files in locate.stored_runs()]
    newly_forgotten = 0

    def empty(connection: sqlite3.Connection) -> None:
        nonlocal newly_forgotten
        stored = [row["id"] for row in connection.execute("SELECT id FROM runs")]
        keys = [(run_key(run_id),) for run_id in {*stored, *on_disk}]
        newly_forgotten = connection.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", keys).rowcount
        for [table] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table != "forgotten":
                connection.execute(f'DELETE FROM "{table}"')

    with Database() as database:
        database.write(empty)
        if not database.is_saved:
            raise InputError(Problem(f"nothing was forgotten. {database.notices[-1].message}", "--forget"))
        database.shrink()
    left = tuple(map(str, delete_set_aside(database.path)))
    return Forgotten(runs=max(newly_forgotten, 0), store=str(database.path), set_aside=left)
