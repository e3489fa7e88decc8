"""Finds a run's files, given an id, `last`, a path, or a file that tells of the run."""

from __future__ import annotations

import fnmatch
import os
import re
from pathlib import Path

from wfsim.claude.folders import user_folder
from wfsim.model import units
from wfsim.model.errors import InputError, nearest
from wfsim.records.conversation import WorkflowCall, workflow_calls_in
from wfsim.records.files import is_file, is_folder, names_in, text_of
from wfsim.records.record import Record, parse_record, why_unreadable
from wfsim.records.run_files import (
    RunFiles,
    find_runs,
    id_in,
    newest_first,
    runs_in,
    session_of,
    sessions_in,
    subfolders,
)

EXPECTED = (
    "Give a run's record (wf_ID.json), its folder, its id, its task output or notification, "
    "or the JSON output of `claude -p`."
)
_ID = re.compile(r"(?:wf_)?[\w-]{1,40}")


def files_to_follow(reference: str | Path | None) -> RunFiles:
    """Return the files of the run that a reference names or, with none, of the newest that has not ended.

    If all have ended, it is the newest of them. Raises InputError.
    """
    if reference is None or str(reference).strip().lower() == "last":
        runs = newest_first(find_runs())
        if reference is None:
            runs = [files for files in runs if files.seems_live()] or runs
        return runs[0] if runs else run_named("last")

    path = existing_path(reference)
    if path is None:
        return run_named(str(reference).strip())
    files = run_at(path)
    if files is None and is_folder(path):
        raise InputError("is no run's folder. Give one, or the run's record or id.", at=str(reference))
    return files or run_told_of(path)


def run_at(path: Path) -> RunFiles | None:
    """Return the run whose own file or folder this is, or None if it is some other. Raises InputError.

    A journal or an agent's transcript stands for its run, and a main transcript for its session.
    """
    folder = path
    if path.suffix == ".jsonl" and not is_folder(path):
        is_of_run = path.name == "journal.jsonl" or path.name.startswith("agent-")
        folder = path.parent if is_of_run else path.with_suffix("")
    if is_folder(folder) and (files := _in_folder(folder)):
        return files
    if path.match("workflows/wf_*.json"):  # It is where the client puts a record, whatever is there.
        return _of_record(path, path.stem)
    if not (is_folder(path) or is_file(path)):
        message = "is neither a file nor a folder. If it is a pipe, save it to a file first."
        raise InputError(message, at=str(path))
    return None


def run_told_of(path: Path) -> RunFiles:
    """Return the run that a saved file tells of: its own files if they are here, or else this one as its record."""
    launches = list({call.run_id: call for call in workflow_calls_in(path)}.values())
    if len(launches) > 1:
        raise several_runs("launched", [launch.run_id for launch in reversed(launches)], path)
    if launches and (launched := _files_of(launches[0])):
        return launched

    record = parse_record(text_of(path))
    if record and record.runs == 1:
        return _original_of(path, record)
    if launches:
        fault = (
            f"launched {launches[0].run_id}, whose files are not here. Read it where Claude Code wrote it."
        )
    elif record:
        fault = f"holds the output of {record.runs} runs. Save each to its own file."
    else:
        fault = f"{why_unreadable(path)} {EXPECTED}"
    raise InputError(fault, at=str(path))


def _original_of(path: Path, record: Record) -> RunFiles:
    """Return the run of a copy or a paste, with the transcripts that are beside it or under Claude Code's folder."""
    files = _of_record(path, record.id)
    if files.folders:
        return files
    # The client names a task's output after the task.
    task_id = path.stem if path.suffix == ".output" else record.task_id
    stored = None
    if record.id:
        stored = _stored_run(record.id)
    elif task_id:
        stored = next((run for run in find_runs() if run.has_task(task_id)), None)
    if stored is None or not stored.transcripts():
        return files
    stored.record = stored.record or str(path)
    return stored


def _files_of(launch: WorkflowCall) -> RunFiles | None:
    """Return the files of a launch's run, under Claude Code's folder or where the launch put them."""
    stored = _stored_run(launch.run_id)
    if stored is None and launch.folder and is_folder(launch.folder):
        return _in_folder(Path(launch.folder))
    return stored


def run_named(reference: str) -> RunFiles:
    """Return the stored run that an id or the start of an id names."""
    if not _ID.fullmatch(reference):
        raise InputError("no such file or folder. `wfsim inspect` lists recent runs.", at=reference)
    runs = find_runs()
    name = reference.lower()
    wanted_id = "wf_" + name.removeprefix("wf_")
    matches = [run for run in runs if run.id.lower() == wanted_id]
    if not matches:
        matches = [run for run in runs if run.id.lower().startswith(wanted_id)]
    if matches:
        return _the_only(matches, reference, verb="starts the ids of")

    remedy = "`wfsim inspect` lists recent runs."
    if not runs:
        remedy = "Set CLAUDE_CONFIG_DIR if Claude Code keeps its files elsewhere."
    elif close_ids := nearest(wanted_id, (run.id for run in runs), cutoff=0.8):
        remedy = f"Did you mean `{close_ids[0]}`?"
    fault = "there is no run" if name == "last" else "this is no file or folder, and no run has this id"
    raise InputError(f"{fault} under {user_folder()}. {remedy}", at=reference)


def _in_folder(folder: Path) -> RunFiles | None:
    """Return the one run that a run's folder, or any folder above it in the client's layout, holds."""
    folder = _absolute(folder)
    if _is_folder_of_a_run(folder):
        if loose := _loose_records(folder):
            _the_only(loose, folder)
        # A folder that the user has renamed goes by its whole name.
        run_id = id_in(folder.name) if folder.name.startswith("wf_") else folder.name
        return _completed(RunFiles(run_id, folders=[str(folder)]))
    runs = runs_in(_sessions_at(folder))
    if not runs:  # A record and its folder may have been copied side by side.
        copies = [inner for inner in subfolders(folder) if inner.name.startswith("wf_")]
        runs = [RunFiles(copy.name, folders=[str(copy)]) for copy in copies]
    return _completed(_the_only(runs, folder)) if runs else None


def _of_record(record: Path, run_id: str | None) -> RunFiles:
    """Return the run of a record, given the id that the record states."""
    if not (run_id and _ID.fullmatch(run_id)):
        run_id = id_in(record.stem)
    if is_file(record):  # A link stands for its target, but a broken one can only be named where it is.
        record = _absolute(record)
    return _completed(RunFiles(run_id, str(record.absolute())))


def _stored_run(run_id: str) -> RunFiles | None:
    return next((run for run in find_runs() if run.id == run_id), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a link that loops.


def several_runs(verb: str, names: list[str], reference: str | Path) -> InputError:
    """Return the error for a reference that does not tell one run from some others."""
    message = f"{verb} {len(names):,} runs: {units.listed(names)}. Name one of them."
    return InputError(message, at=str(reference))


def _the_only(runs: list[RunFiles], reference: str | Path, verb: str = "holds") -> RunFiles:
    """Return the one run in a list. Raises InputError, which names them, if there are several."""
    if len(runs) > 1:
        raise several_runs(verb, [run.id for run in newest_first(runs)], reference)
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
        projects = run.session.parent.parent
        others = sessions_in(subfolders(projects)) if projects.name == "projects" else ()
        run.look_in([str(run.session), *others])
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


def existing_path(reference: str | Path) -> Path | None:
    """Return a reference as a path, or None if there is nothing at it."""
    if not str(reference).strip():
        return None
    try:
        path = Path(reference).expanduser()
        return path if os.path.lexists(path) else None
    except (OSError, RuntimeError, ValueError):
        return None
