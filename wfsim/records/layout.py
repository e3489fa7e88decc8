"""Lists what Claude Code keeps under `projects`: `PROJECT/SESSION`, and in each session the files of its runs.

It gives the folders' own entries, since making a Path for each of thousands takes longer than looking at them.
Each function adds the folders that it cannot list to `unread`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from wfsim.claude.folders import user_folder
from wfsim.model.errors import Problem
from wfsim.records.disk import entries_in, is_folder

Entry: TypeAlias = os.DirEntry[str]

_MARK_OF_COPY = re.compile(r"[ (]|\.sync-conflict")
"""What a file manager or a sync service adds to a name starts so: `ID 2`, `ID (1)`, `ID - Copy`."""


def id_in(name: str) -> str:
    """Return the id in the name of a run's file or folder. A copy has the id of its original."""
    return _MARK_OF_COPY.split(name, maxsplit=1)[0] or name


def agent_of(file_name: str) -> str | None:
    """Return the id of the agent whose transcript has this name, or None if it is no transcript's."""
    if file_name.startswith("agent-") and file_name.endswith(".jsonl"):
        return id_in(file_name.removeprefix("agent-").removesuffix(".jsonl"))
    return None


def every_project(unread: list[Problem] | None = None) -> list[Path]:
    """Return all of Claude Code's folders of sessions."""
    return subfolders(user_folder() / "projects", unread)


def subfolders(folder: Path, unread: list[Problem] | None = None) -> list[Path]:
    """Return the folders in a folder, by name."""
    return [Path(entry) for entry in entries_in(folder, unread) if is_folder(entry)]


def sessions_in(projects: Iterable[Path], unread: list[Problem] | None = None) -> Iterator[str]:
    """Yield the path of each session's folder."""
    for project in projects:
        yield from (entry.path for entry in entries_in(project, unread) if is_folder(entry))


def records_in(session: str | Path, unread: list[Problem] | None = None) -> Iterator[tuple[str, Entry]]:
    """Yield the id and the record of each of a session's runs that has ended."""
    for entry in entries_in(f"{session}{os.sep}workflows", unread):
        if entry.name.startswith("wf_") and entry.name.endswith(".json"):
            yield id_in(entry.name.removesuffix(".json")), entry


def run_folders_in(session: str | Path, unread: list[Problem] | None = None) -> list[Entry]:
    """Return what stands where a session's runs have their transcripts. Each folder is named by its run's id."""
    return entries_in(f"{session}{os.sep}subagents{os.sep}workflows", unread)
