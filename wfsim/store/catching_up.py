"""Fills the store from Claude Code's folder, reading only the runs that are new or have changed."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.errors import Problem
from wfsim.model.model_names import facts
from wfsim.model.release import VERSION
from wfsim.model.settings import Settings
from wfsim.records.files import modified_s, names_in, size_bytes
from wfsim.records.run_files import RunFiles, every_project, find_runs, runs_in, sessions_in
from wfsim.store.database import Database
from wfsim.store.forecasts import link_launches
from wfsim.store.projects import Project
from wfsim.store.runs import (
    OTHER_RUNS,
    OWN_RUNS,
    Stamp,
    Summary,
    forgotten_keys,
    save_runs,
    stamps,
)
from wfsim.store.schema import digest, kept_name, run_key

_RUNS_IN_A_WRITE = 100
"""An interrupted first fill keeps what it has written, and other processes get their turn in between."""
_LATEST_SESSIONS = 40


class ReadingLimit(NamedTuple):
    """How much reading a forecast may wait for."""

    runs: int
    bytes: int


@dataclass
class Leftovers:
    """What could not be brought into the store."""

    unread: list[Problem] = field(default_factory=list)
    unsaved: list[Summary] = field(default_factory=list)
    """The runs that were read while the store could not be written."""


def catch_up(
    database: Database,
    project: Project | None,
    progress: Callable[[int, int], None] | None = None,
) -> Leftovers:
    """Store all the runs of a project, or of every project.

    A run whose files are still there is read again after an upgrade or a change of prices.
    """
    left = Leftovers()
    projects = project.folders() if project else every_project(left.unread)
    runs = runs_in(sessions_in(projects, left.unread), left.unread)
    _store_whole(database, runs, left, progress, look_elsewhere=project is not None)
    return left


def catch_up_briefly(database: Database, project: Project, *, workflow: str, limit: ReadingLimit) -> None:
    """Store what a forecast needs, as far as the limit allows: a workflow's latest runs, and the project's.

    The work does not grow with the number of runs, beyond one look at each of the project's sessions.
    """
    sessions = _latest_sessions(project)
    if not sessions:
        return
    newest_first = sorted(
        runs_in(sessions), key=lambda files: (modified_s(files.path), files.id), reverse=True
    )
    own_ids = _ids_of_workflow(sessions, workflow)
    own = [files for files in newest_first if files.id in own_ids]
    others = [files for files in newest_first if files.id not in own_ids]
    stale = _changed(database, own[:OWN_RUNS] + others[:OTHER_RUNS])
    if not stale or not database.is_saved:
        return
    from wfsim.records.reader import RunReader
    from wfsim.store.summary import read_summary

    summaries: list[Summary] = []
    settings = organisation_settings()
    release = release_stamp(settings)
    left_bytes = limit.bytes
    for files in stale:
        if len(summaries) == limit.runs:
            break
        if summaries and _least_bytes(files) > left_bytes:
            continue
        is_last = files is stale[-1] or len(summaries) + 1 == limit.runs
        reader = RunReader(files, most_bytes=left_bytes if is_last else left_bytes / 2)
        summary = read_summary(files, reader, Stamp(_stamp_of(files), release), settings)
        if summary:  # `wfsim history` names what cannot be read.
            summaries.append(summary)
            left_bytes -= reader.read_bytes
    save_runs(database, summaries)


def remember_session(transcript: str | PathLike[str]) -> None:
    """Store every run of a session whole, given the `transcript_path` that a hook gets.

    That includes one that was stopped, and one that began or went on in another session.
    """
    session = Path(transcript).absolute().with_suffix("")
    ids = {files.id for files in runs_in([session])}
    runs = [files for files in runs_in(sessions_in([session.parent])) if files.id in ids]
    with Database() as database:
        _store_whole(database, runs, Leftovers(), progress=None, look_elsewhere=True)
        link_launches(database, [str(session)])


def release_stamp(settings: Settings) -> str:
    """Return a text that changes whenever the same files could give another bill."""
    from importlib.metadata import version

    parts = (VERSION, facts()["checked"], version("genai-prices"), repr(settings.prices))
    return digest(" ".join(parts))


def _stamp_of(files: RunFiles) -> str:
    """Return a text that changes whenever a run goes on, or moves to another project."""
    project = files.sessions[0].split(os.sep)[-2]  # noqa: PTH206
    return f"{digest(project)} {files.stamp()}"


def _changed(database: Database, runs: Sequence[RunFiles], release: str | None = None) -> list[RunFiles]:
    """Return the runs that are new or have gone on and, given a `release`, those that it has not read whole."""
    ids = [kept_name(files.id) for files in runs]
    stored = stamps(database, ids)
    forgotten = forgotten_keys(database, ids)
    changed = []
    for run_id, files in zip(ids, runs, strict=True):
        stamp = stored.get(run_id)
        is_stored = stamp and stamp.files == _stamp_of(files) and release in (None, stamp.reader)
        if not is_stored and run_key(run_id) not in forgotten:
            changed.append(files)
    return changed


def _store_whole(
    database: Database,
    runs: Sequence[RunFiles],
    left: Leftovers,
    progress: Callable[[int, int], None] | None,
    *,
    look_elsewhere: bool,
) -> None:
    """Read and store those of some runs that need it, and add to `left` what could not be.

    A session can go on in another directory. So with `look_elsewhere`, a run's files in other projects are read too.
    """
    settings = organisation_settings()
    release = release_stamp(settings)
    stale = _changed(database, runs, release)
    if not stale:
        return
    from wfsim.records.reader import RunReader
    from wfsim.store.summary import read_summary

    everywhere = {files.id: files for files in find_runs()} if look_elsewhere else {}
    for start in range(0, len(stale), _RUNS_IN_A_WRITE):
        batch = stale[start : start + _RUNS_IN_A_WRITE]
        summaries = []
        for files in batch:
            # The stamp is taken first, so that whatever is written meanwhile counts as a change.
            stamp = Stamp(_stamp_of(files), release)
            reader = RunReader(everywhere.get(files.id, files))
            if summary := read_summary(files, reader, stamp, settings):
                summaries.append(summary)
            left.unread += reader.unread
        save_runs(database, summaries)
        if not database.is_saved:
            left.unsaved += summaries
        if progress:
            progress(start + len(batch), len(stale))
    link_launches(database, [session for files in stale for session in files.sessions])


def _latest_sessions(project: Project) -> list[str]:
    """Return the sessions in which a run began or ended last, with one look at each."""
    moments_s = {session: modified_s(f"{session}/workflows") for session in sessions_in(project.folders())}
    with_runs = [session for session, moment_s in moments_s.items() if moment_s]
    return sorted(sorted(with_runs, key=moments_s.__getitem__)[-_LATEST_SESSIONS:])


def _ids_of_workflow(sessions: Sequence[str], workflow: str) -> set[str]:
    """Return the ids of a workflow's runs in some sessions, by the names of their scripts' copies."""
    ids = set()
    for session in sessions:
        for file_name in names_in(f"{session}/workflows/scripts"):
            name, _, rest = file_name.removesuffix(".js").rpartition("-wf_")
            if name == workflow:
                ids.add(f"wf_{rest}")
    return ids


def _least_bytes(files: RunFiles) -> int:
    """Return the bytes of what is read even of a sampled run: its record and its journals."""
    journals = [f"{folder}/journal.jsonl" for folder in files.folders]
    return sum(size_bytes(path) for path in (files.record, *journals) if path)
