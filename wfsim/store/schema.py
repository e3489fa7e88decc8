"""The store's format, as the steps that build it.

A step that has been released never changes. To change the format, append a step to MIGRATIONS, and add a store
of the new version to `tests/data/stores`. Times are seconds since 1970. A `_key` is a digest: see `digest`.
"""

from __future__ import annotations

import json
import re
import sqlite3
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2s
from typing import Any

from wfsim.model.run import decoded_args

APPLICATION_ID = int.from_bytes(b"wfsm")
"""In the file's header. It tells a store from another program's database."""

# With the checks, a scrambled value is found as damage, and a rescue leaves its row out.
_RUNS = """CREATE TABLE runs (
 id TEXT PRIMARY KEY NOT NULL,
 workflow TEXT NOT NULL,
 script_key TEXT,
 args_key TEXT,
 project TEXT NOT NULL,
 directory TEXT,
 session TEXT NOT NULL,
 client TEXT,
 status TEXT NOT NULL,
 started_at REAL NOT NULL,
 seconds REAL NOT NULL,
 is_relaunched INTEGER NOT NULL,
 agents INTEGER NOT NULL,
 billed_tokens INTEGER NOT NULL,
 displayed_tokens INTEGER NOT NULL,
 usd REAL NOT NULL,
 estimated_usd REAL NOT NULL,
 failed_usd REAL NOT NULL,
 stopped_usd REAL NOT NULL,
 repeated_usd REAL NOT NULL,
 arg_lengths TEXT NOT NULL,
 longest_list INTEGER NOT NULL,
 has_record INTEGER NOT NULL,
 transcripts INTEGER NOT NULL,
 is_sampled INTEGER NOT NULL,
 stamp TEXT NOT NULL,
 reader TEXT NOT NULL,
 CHECK (min(started_at, seconds, agents, usd, estimated_usd, failed_usd, stopped_usd, repeated_usd) >= 0),
 CHECK (max(started_at, seconds, agents, usd, estimated_usd, failed_usd, stopped_usd, repeated_usd) < 1e11),
 CHECK (max(billed_tokens, displayed_tokens) < 1e19),
 CHECK (typeof(min(id, workflow, project, coalesce(directory, ''), session, status)) = 'text'),
 CHECK (typeof(max(id, workflow, project, coalesce(directory, ''), session, status)) = 'text')
)"""

# `usage` is JSON: tokens by model and class, from which a later release can price the stage again.
# `observation` is JSON too, so that what forecasts learn from can grow without a new version.
_STAGES = """CREATE TABLE stages (
 run TEXT NOT NULL,
 place INTEGER NOT NULL,
 name TEXT,
 name_key TEXT NOT NULL,
 phase_key TEXT,
 role TEXT NOT NULL,
 agents INTEGER NOT NULL,
 usd REAL NOT NULL,
 usage TEXT NOT NULL,
 observation TEXT NOT NULL,
 PRIMARY KEY (run, place)
)"""

# `figures` is JSON: the quantiles of dollars, seconds, agents and displayed tokens.
_FORECASTS = """CREATE TABLE forecasts (
 session TEXT NOT NULL,
 launch TEXT NOT NULL,
 made_at REAL NOT NULL,
 workflow TEXT NOT NULL,
 is_relaunch INTEGER NOT NULL,
 decision TEXT,
 release TEXT NOT NULL,
 figures TEXT NOT NULL,
 run TEXT,
 PRIMARY KEY (session, launch),
 CHECK (made_at < 1e11)
)"""

_READINGS = """CREATE TABLE readings (
 account_key TEXT NOT NULL,
 kind TEXT NOT NULL,
 at REAL NOT NULL,
 session TEXT NOT NULL,
 percent_used REAL NOT NULL,
 resets_at REAL NOT NULL,
 session_usd REAL NOT NULL,
 PRIMARY KEY (account_key, kind, at, session)
)"""

_FORGOTTEN = "CREATE TABLE forgotten (run_key TEXT PRIMARY KEY NOT NULL)"

_RUNS_BY_PROJECT = "CREATE INDEX runs_by_project ON runs (project, started_at, workflow)"

MIGRATIONS: Sequence[Sequence[str]] = ((_RUNS, _STAGES, _FORECASTS, _READINGS, _FORGOTTEN, _RUNS_BY_PROJECT),)
"""The statements that lead to each version, from version 1 on."""

_LONGEST_NAME = 250


class NewerStoreError(sqlite3.DatabaseError):
    """The store has a format that only a later release knows."""


class DamageError(sqlite3.DatabaseError):
    """The file can be queried, but is not a sound store."""


def latest_version() -> int:
    """Return the version that this release writes."""
    return len(MIGRATIONS)


def version_of(connection: sqlite3.Connection) -> int:
    """Return a store's version, which is 0 for an empty file. Raises NewerStoreError or DamageError."""
    # One statement sees one state of the file, although another process may be creating the tables.
    application_id, version, tables = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if version > latest_version():
        raise NewerStoreError
    if tables and (application_id != APPLICATION_ID or version < 1):
        raise DamageError("it is not a store")
    return int(version)


def migrate(connection: sqlite3.Connection, to_version: int | None = None) -> None:
    """Bring a store up to a version, by default the latest. It changes wholly or not at all."""
    if to_version is None:
        to_version = latest_version()
    if version_of(connection) >= to_version:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have migrated it while this one waited for the lock.
        for version in range(version_of(connection), to_version):
            for statement in MIGRATIONS[version]:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def kept_name(name: str) -> str:
    """Return a name or an id as the store can keep it: of a bounded length, and in whole characters."""
    return name[:_LONGEST_NAME].encode(errors="replace").decode()


def digest(text: str, size_bytes: int = 4) -> str:
    """Return a digest so short that countless texts share it, and long enough to tell one user's apart.

    Digests stand in for text, which the store must recognise and may not keep. They are part of its format: a change
    to one of the keys below would part every stored run from its workflow.
    """
    return blake2s(text.encode(errors="replace"), digest_size=size_bytes).hexdigest()


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Return the key of the name of a stage, a phase or a list, however it is spelled."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return digest(re.sub(r"[\s_-]", "", folded))


def script_key(script: str) -> str:
    """Return the key of a script's text, whatever its line ends and indentation."""
    return digest(" ".join(script.removeprefix("\ufeff").split()))


def args_key(args: Any) -> str | None:
    """Return the key of a launch's args, or None if it has none."""
    args = decoded_args(args)
    if args in (None, "", {}):
        return None
    try:
        return digest(json.dumps(args, sort_keys=True))
    except (TypeError, RecursionError):
        return digest("")


def run_key(run_id: str) -> str:
    """Return the key by which a forgotten run is known."""
    return digest(run_id, size_bytes=8)
