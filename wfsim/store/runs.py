"""The stored runs and their stages, and which of them are like a launch."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from wfsim.store import schema
from wfsim.store.database import Database
from wfsim.store.projects import Project
from wfsim.store.schema import run_key

_LONGEST_SILENCE_S = 36 * 3600
"""A run may wait a day for a usage limit to reset."""
_MOST_PARAMETERS = 999
"""Of one query, in SQLite before 3.32."""

OWN_RUNS = 6
"""How many of the workflow's latest runs count."""
OTHER_RUNS = 12
"""And how many of the project's."""
RECENT_S = 12 * 3600


class StoredRun(NamedTuple):
    """A row of `runs`: one run, over all of its launches."""

    id: str
    workflow: str
    script_key: str | None
    args_key: str | None
    project: str
    """The name of Claude Code's folder for it."""
    directory: str | None
    session: str
    client: str | None
    status: str
    started_at: float
    seconds: float
    is_relaunched: bool
    agents: int
    billed_tokens: int
    displayed_tokens: int
    usd: float
    estimated_usd: float
    """The part of `usd` that rests on inferred tokens, an assumed price or incomplete files."""
    failed_usd: float
    stopped_usd: float
    repeated_usd: float
    arg_lengths: str
    """JSON: the length of each list in its args, by `name_key`."""
    longest_list: int
    """In its args, or of the entries that one stage's agents returned together."""
    has_record: bool
    transcripts: int
    """How many were read that had a request."""
    is_sampled: bool
    """The hook read only some of its transcripts, and priced the other agents from the record."""
    stamp: str
    """It changes when the run's files do."""
    reader: str
    """It changes with the release and the prices, and is empty if the run was not read whole."""

    def status_at(self, now: float) -> str:
        """Return its status. A run whose session died has no record, and looks as if it were still running."""
        if self.status == "running" and now - self.started_at - self.seconds > _LONGEST_SILENCE_S:
            return "abandoned"
        return self.status

    def arg_length(self, key: str) -> int | None:
        """Return the length of the list in its args with this key, if there was one."""
        length: int | None = json.loads(self.arg_lengths).get(key)
        return length


class StoredStage(NamedTuple):
    """A row of `stages`."""

    run: str
    place: int
    name: str | None
    """None unless the script spells it out, since a label can be made from an arg or a result."""
    name_key: str
    phase_key: str | None
    role: str
    """As its name and its phase suggest."""
    agents: int
    usd: float
    usage: str
    observation: str


class Summary(NamedTuple):
    """All that is kept of a run."""

    run: StoredRun
    stages: Sequence[StoredStage]


_RUN_COLUMNS = ", ".join(StoredRun._fields)
_STAGE_COLUMNS = ", ".join(StoredStage._fields)


def save_runs(database: Database, summaries: Sequence[Summary]) -> None:
    """Add runs, or bring them up to date."""

    def save_each(connection: sqlite3.Connection) -> None:
        for summary in summaries:
            _save(connection, summary)

    if summaries:
        database.write(save_each)


def rows_among(database: Database, query: str, values: Sequence[str]) -> Iterator[sqlite3.Row]:
    """Yield the rows in which the column that ends a query has one of these values."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        some = values[start : start + _MOST_PARAMETERS]
        yield from database.read(f"{query} IN ({_marks(some)})", some)


def _marks(values: Sequence[object]) -> str:
    """Return a query's placeholders for these values."""
    return ", ".join("?" * len(values))


def stored_runs(
    database: Database, project: Project | None = None, *, unsaved: Sequence[StoredRun] = ()
) -> list[StoredRun]:
    """Return every run, or a project's, the newest first. The `unsaved` count as if they had been saved."""
    by_id = {row["id"]: StoredRun._make(row) for row in database.read(f"SELECT {_RUN_COLUMNS} FROM runs")}
    for run in unsaved:
        stored = by_id.get(run.id)
        if not (stored and _knows_more(stored, run)):
            by_id[run.id] = run
    runs = sorted(by_id.values(), key=lambda run: (-run.started_at, run.id))
    if project is None:
        return runs
    holds = cache(project.holds)
    return [run for run in runs if holds(run.project, run.directory)]


def _latest_runs(
    database: Database, project: Project, most: int, workflow: str | None = None
) -> list[StoredRun]:
    """Return a project's newest runs, or those of one workflow, the newest first."""
    names = [row["project"] for row in database.read("SELECT DISTINCT project FROM runs")]
    query = (
        f"SELECT {_RUN_COLUMNS} FROM runs WHERE project = ?1 AND (?2 IS NULL OR workflow = ?2) "
        "ORDER BY started_at DESC LIMIT ?3"
    )
    runs: list[StoredRun] = []
    for name in filter(project.may_hold, names):
        runs += map(StoredRun._make, database.read(query, (name, workflow, most)))
    holds = cache(project.holds)
    own = [run for run in runs if holds(run.project, run.directory)]
    own.sort(key=lambda run: (run.started_at, run.id), reverse=True)
    return own[:most]


def _save(connection: sqlite3.Connection, summary: Summary) -> None:
    run = summary.run
    if connection.execute("SELECT 1 FROM forgotten WHERE run_key = ?", [run_key(run.id)]).fetchone():
        return
    stored = connection.execute(f"SELECT {_RUN_COLUMNS} FROM runs WHERE id = ?", [run.id]).fetchone()
    if stored and _knows_more(StoredRun._make(stored), run):
        if not run.is_sampled:  # Claude Code is deleting its files, so there is no need to look again.
            update = "UPDATE runs SET stamp = ?, reader = ? WHERE id = ?"
            connection.execute(update, [run.stamp, run.reader, run.id])
        return
    try:
        connection.execute(f"INSERT OR REPLACE INTO runs ({_RUN_COLUMNS}) VALUES ({_marks(run)})", run)
    except sqlite3.IntegrityError:  # Its figures are absurd, which must not cost the other runs their place.
        return
    connection.execute("DELETE FROM stages WHERE run = ?", [run.id])
    insert = f"INSERT INTO stages ({_STAGE_COLUMNS}) VALUES ({_marks(StoredStage._fields)})"
    connection.executemany(insert, summary.stages)


def _knows_more(stored: StoredRun, fresh: StoredRun) -> bool:
    """Return whether a stored run was read from files that a fresh reading lacks."""
    return stored.transcripts > fresh.transcripts or stored.has_record > fresh.has_record


class Likeness(IntEnum):
    """How much an earlier run has in common with a launch. Each has all that the one before it has."""

    PROJECT = 0
    WORKFLOW = 1
    JOB = 2
    """The same script with the same args."""


class Upcoming(NamedTuple):
    """What is about to be launched, as far as it tells one run from another."""

    workflow: str
    script_key: str | None = None
    """None for a scenario."""
    args_key: str | None = None
    has_unknown_args: bool = False
    """The script needs args and was given none, so any may be meant."""

    @classmethod
    def of(cls, workflow: str, script: str | None, args: Any, *, has_unknown_args: bool = False) -> Upcoming:
        """Return the job of a script's text and args, or of a scenario, which has neither."""
        script_key = None if script is None else schema.script_key(script)
        return cls(schema.kept_name(workflow), script_key, schema.args_key(args), has_unknown_args)


class EarlierRun(NamedTuple):
    """A stored run, beside a launch."""

    run: StoredRun
    stages: Sequence[StoredStage]
    likeness: Likeness
    is_recent: bool
    """It ended so lately that it was probably part of the same piece of work."""

    @classmethod
    def of(cls, run: StoredRun, stages: Sequence[StoredStage], *, job: Upcoming, now: float) -> EarlierRun:
        """Return a stored run as it stands to a job that is launched now."""
        has_same_args = job.has_unknown_args or run.args_key == job.args_key
        if run.workflow != job.workflow:
            likeness = Likeness.PROJECT
        elif job.script_key and run.script_key == job.script_key and has_same_args:
            likeness = Likeness.JOB
        else:
            likeness = Likeness.WORKFLOW
        age_s = now - run.started_at - run.seconds
        return cls(run, stages, likeness, is_recent=age_s < RECENT_S)


def earlier_runs(database: Database, project: Project, job: Upcoming, now: float) -> list[EarlierRun]:
    """Return the workflow's and the project's latest runs, the newest first.

    One that is still going is left out: the agents that it has finished are its quickest.
    """
    own = _latest_runs(database, project, OWN_RUNS, job.workflow)
    others = [run for run in _latest_runs(database, project, OTHER_RUNS) if run.workflow != job.workflow]
    ended = [run for run in own + others if run.status_at(now) != "running"]
    ended.sort(key=lambda run: (run.started_at, run.id), reverse=True)
    earlier = []
    for run in ended:
        rows = database.read(f"SELECT {_STAGE_COLUMNS} FROM stages WHERE run = ? ORDER BY place", [run.id])
        earlier.append(EarlierRun.of(run, list(map(StoredStage._make, rows)), job=job, now=now))
    return earlier
