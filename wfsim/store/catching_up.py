"""Fills the store from Claude Code's folder, reading only the runs that are new or have changed."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.errors import Problem
from wfsim.model.model_names import facts
from wfsim.model.release import VERSION
from wfsim.model.settings import Settings
from wfsim.records.files import modified_s, names_in, size_bytes
from wfsim.records.run_files import RunFiles, find_runs, runs_in, sessions_in
from wfsim.store.database import Database
from wfsim.store.forecasts import link_launches
from wfsim.store.projects import Project
from wfsim.store.runs import OTHER_RUNS, OWN_RUNS, Summary, rows_among, save_runs
from wfsim.store.schema import digest, kept_name, run_key

Progress: TypeAlias = Callable[[int, int], None]
"""Is told how many runs have been read, and of how many."""

_RUNS_IN_A_WRITE = 100
"""An interrupted first fill keeps what it has written, and other processes get their turn in between."""
_LATEST_SESSIONS = 40


class ReadingLimit(NamedTuple):
    """How much reading a forecast may wait for."""

    runs: int
    bytes: int


def catch_up(
    database: Database,
    runs: Sequence[RunFiles],
    unread: list[Problem],
    progress: Progress | None = None,
    *,
    look_elsewhere: bool,
) -> list[Summary]:
    """Read and store those of some runs that need it, and return any that could not be saved.

    A run whose files are still there is read again after an upgrade or a change of prices. A session can go on in
    another directory, so with `look_elsewhere` a run's files in other projects are read too.
    """
    settings = organisation_settings()
    release = _release_stamp(settings)
    stale = _changed(database, runs, release)
    if not stale:
        return []
    from wfsim.records.reader import RunReader
    from wfsim.store.summary import read_summary

    everywhere = {files.id: files for files in find_runs()} if look_elsewhere else {}
    unsaved = []
    for start in range(0, len(stale), _RUNS_IN_A_WRITE):
        batch = stale[start : start + _RUNS_IN_A_WRITE]
        summaries = []
        for files in batch:
            reader = RunReader(everywhere.get(files.id, files))
            # The stamp is taken first, so that whatever is written meanwhile counts as a change.
            if summary := read_summary(files, reader, settings, _stamp_of(files), release):
                summaries.append(summary)
            unread += reader.unread
        save_runs(database, summaries)
        if not database.is_saved:
            unsaved += summaries
        if progress:
            progress(start + len(batch), len(stale))
    link_launches(database, [session for files in stale for session in files.sessions])
    return unsaved


def catch_up_briefly(database: Database, project: Project, *, workflow: str, limit: ReadingLimit) -> None:
    """Store what a forecast needs, as far as the limit allows: a workflow's latest runs, and the project's.

    The work does not grow with the number of runs, beyond one look at each of the project's sessions.
    """
    sessions = _latest_sessions(project)
    runs = sorted(runs_in(sessions), key=lambda files: (modified_s(files.path), files.id), reverse=True)
    own_ids = _ids_of_workflow(sessions, workflow)
    own = [files for files in runs if files.id in own_ids]
    others = [files for files in runs if files.id not in own_ids]
    stale = _changed(database, own[:OWN_RUNS] + others[:OTHER_RUNS])
    if not stale or not database.is_saved:
        return
    from wfsim.records.reader import RunReader
    from wfsim.store.summary import read_summary

    summaries: list[Summary] = []
    settings = organisation_settings()
    release = _release_stamp(settings)
    left_bytes = limit.bytes
    for files in stale:
        if len(summaries) == limit.runs:
            break
        always_read = [files.record, *(f"{folder}/journal.jsonl" for folder in files.folders)]
        if summaries and sum(size_bytes(path) for path in always_read if path) > left_bytes:
            continue
        is_last = files is stale[-1] or len(summaries) + 1 == limit.runs
        reader = RunReader(files, most_bytes=left_bytes if is_last else left_bytes / 2)
        summary = read_summary(files, reader, settings, _stamp_of(files), release)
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
        catch_up(database, runs, unread=[], look_elsewhere=True)
        link_launches(database, [str(session)])


def _release_stamp(settings: Settings) -> str:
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
    rows = rows_among(database, "SELECT id, stamp, reader FROM runs WHERE id", ids)
    stamps = {run_id: stamp for run_id, stamp, reader in rows if release in (None, reader)}
    rows = rows_among(database, "SELECT run_key FROM forgotten WHERE run_key", list(map(run_key, ids)))
    forgotten = {key for [key] in rows}
    changed = []
    for run_id, files in zip(ids, runs, strict=True):
        is_stored = run_id in stamps and stamps[run_id] == _stamp_of(files)
        if not is_stored and run_key(run_id) not in forgotten:
            changed.append(files)
    return changed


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
