"""Finds a run's files, given a path, an id or `last`."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path

from wfsim.claude.folders import user_folder
from wfsim.model import units
from wfsim.model.errors import InputError, Problem, nearest
from wfsim.records.disk import entries_in, is_file, is_folder, names_in
from wfsim.records.layout import every_project, id_in, records_in, run_folders_in, sessions_in, subfolders
from wfsim.records.run_files import RunFiles, session_of

_ID = re.compile(r"(?:wf_)?[\w-]{1,40}")


def stored_runs(unread: list[Problem] | None = None) -> list[RunFiles]:
    """Return every run under Claude Code's folder. Folders that cannot be read are added to `unread`."""
    return runs_in(sessions_in(every_project(unread), unread), unread)


def newest_first(runs: list[RunFiles]) -> list[RunFiles]:
    """Return runs in the order of their latest activity."""
    return sorted(runs, key=lambda run: (run.active_s(), run.written_s(), run.id), reverse=True)


def by_name(reference: str) -> RunFiles:
    """Return the stored run that an id or the start of an id names."""
    if not _ID.fullmatch(reference):
        raise InputError(Problem("no such file or folder. `wfsim inspect` lists recent runs.", reference))
    runs = stored_runs()
    name = reference.lower()
    wanted_id = "wf_" + name.removeprefix("wf_")
    matches = [run for run in runs if run.id.lower() == wanted_id]
    if not matches:
        matches = [run for run in runs if run.id.lower().startswith(wanted_id)]
    if matches:
        return _the_only(matches, reference, verb="starts the ids of")

    fault = "there is no run" if name == "last" else "this is no file or folder, and no run has this id"
    raise InputError(Problem(f"{fault} under {user_folder()}. {_remedy(wanted_id, runs)}", reference))


def in_folder(folder: Path) -> RunFiles | None:
    """Return the one run that a run's folder, or any folder above it in the client's layout, holds."""
    folder = _absolute(folder)
    if _is_folder_of_a_run(folder):
        loose = _loose_records(folder)
        if loose:
            _the_only(loose, str(folder), verb="holds")
        return _completed(RunFiles(_id_of(folder), folders=[str(folder)]))
    runs = runs_in(_sessions_at(folder))
    if not runs:  # A record and its folder may have been copied side by side.
        copies = [inner for inner in subfolders(folder) if inner.name.startswith("wf_")]
        runs = [RunFiles(copy.name, folders=[str(copy)]) for copy in copies]
    if not runs:
        return None
    return _completed(_the_only(runs, str(folder), verb="holds"))


def of_record(record: Path, run_id: str | None) -> RunFiles:
    """Return the run of a record, given the id that the record states."""
    if not (run_id and _ID.fullmatch(run_id)):
        run_id = id_in(record.stem)
    if is_file(record):  # A link stands for its target, but a broken one can only be named where it is.
        record = _absolute(record)
    return _completed(RunFiles(run_id, str(record.absolute())))


def stored_run(run_id: str | None, task_id: str | None = None) -> RunFiles | None:
    """Return the run under Claude Code's folder that has exactly this id, or else that ended as this task."""
    if not (run_id or task_id):
        return None
    runs = stored_runs()
    if run_id:
        return next((run for run in runs if run.id == run_id), None)
    return next((run for run in runs if task_id and run.has_task(task_id)), None)


def runs_of_sessions(session_ids: Set[str]) -> dict[str, list[RunFiles]]:
    """Return the runs of each of these sessions that is under Claude Code's folder."""
    folders = defaultdict(list)
    for session in map(Path, sessions_in(every_project())):
        if session.name in session_ids:
            folders[session.name].append(session)
    return {session_id: runs_in(sessions) for session_id, sessions in folders.items()}


def _id_of(folder: Path) -> str:
    """Return the id of the run in a folder. One that the user has renamed goes by its whole name."""
    return id_in(folder.name) if folder.name.startswith("wf_") else folder.name


def _absolute(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a link that loops.


def _remedy(wanted_id: str, runs: list[RunFiles]) -> str:
    """Return what to try when no run has an id."""
    if not runs:
        return "Set CLAUDE_CONFIG_DIR if Claude Code keeps its files elsewhere."
    close_ids = nearest(wanted_id, (run.id for run in runs), cutoff=0.8)
    if close_ids:
        return f"Did you mean `{close_ids[0]}`?"
    return "`wfsim inspect` lists recent runs."


def _the_only(runs: list[RunFiles], reference: str, verb: str) -> RunFiles:
    """Return the one run in a list. Raises InputError, which names them, if there are several."""
    if len(runs) > 1:
        ids = units.listed([run.id for run in newest_first(runs)])
        raise InputError(Problem(f"{verb} {len(runs):,} runs: {ids}. Name one of them.", reference))
    return runs[0]


def _is_folder_of_a_run(folder: Path) -> bool:
    names = names_in(folder)
    if "journal.jsonl" in names or session_of(str(folder)):
        return True
    # A session's `subagents` holds the transcripts of agents that belong to no workflow.
    return folder.name != "subagents" and bool(fnmatch.filter(names, "agent-*.jsonl"))


def _completed(run: RunFiles) -> RunFiles:
    """Add the rest of a run's files: those in any session of any project, or copied next to each other."""
    if run.session:
        run.look_in(_sessions_beside(run.session))
    near = run.path.parent
    if not run.record and is_file(near / f"{run.id}.json"):
        run.record = str(near / f"{run.id}.json")
    if str(near / run.id) not in run.folders and is_folder(near / run.id):
        run.folders.append(str(near / run.id))
    if not run.record:
        run.record = next((loose.record for loose in _loose_records(run.path)), None)
    elif not run.folders and fnmatch.filter(names_in(near), "agent-*.jsonl"):
        # Transcripts do not name their run, so beside another's record they may be that one's.
        is_alone = all(loose.id == run.id or loose.record == run.record for loose in _loose_records(near))
        if is_alone:
            run.folders.append(str(near))
    return run


def _loose_records(folder: Path) -> list[RunFiles]:
    """Return a run for each record that has been copied into a folder."""
    runs: dict[str, RunFiles] = {}
    for name in fnmatch.filter(names_in(folder), "wf_*.json"):
        run_id = id_in(name.removesuffix(".json"))
        runs.setdefault(run_id, RunFiles(run_id)).add_record(str(folder / name))
    return list(runs.values())


def _sessions_beside(session: Path) -> list[str]:
    """Return a session's folder, and then every other in the same `projects`."""
    projects = session.parent.parent
    if projects.name != "projects":
        return [str(session)]
    return list(dict.fromkeys([str(session), *sessions_in(subfolders(projects))]))


def _sessions_at(folder: Path) -> list[Path]:
    """Return the session that a folder is part of, or else every folder in it that could be a session."""
    if folder.parts[-2:] == ("subagents", "workflows"):
        return [folder.parent.parent]
    if folder.name in ("subagents", "workflows"):
        return [folder.parent]

    # It may be a session, a project, `projects`, or what holds that.
    holders = (folder / "projects", folder / ".claude/projects")
    top = next((holder for holder in holders if is_folder(holder)), folder)
    children = subfolders(top)
    grandchildren = [grandchild for child in children for grandchild in subfolders(child)]
    return [top, *children, *grandchildren]


def runs_in(sessions: Iterable[str | Path], unread: list[Problem] | None = None) -> list[RunFiles]:
    """Return the runs in some sessions. What cannot be read, and is part of no run, is added to `unread`."""
    runs: dict[str, RunFiles] = {}
    broken_folders = []
    for session in sessions:
        for run_id, record in records_in(session, unread):
            runs.setdefault(run_id, RunFiles(run_id)).add_record(record.path)
        for entry in run_folders_in(session, unread):
            if is_folder(entry):
                run_id = id_in(entry.name)
                runs.setdefault(run_id, RunFiles(run_id)).folders.append(entry.path)
            elif entry.name.startswith("wf_") and "." not in entry.name:
                broken_folders.append(entry)

    for folder in broken_folders:
        if folder.name in runs:
            runs[folder.name].folders.append(folder.path)
        else:
            entries_in(folder, unread)
    return list(runs.values())
