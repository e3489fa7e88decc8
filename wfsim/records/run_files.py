"""The files of each run, as Claude Code keeps them under `projects/PROJECT/SESSION`, and what they tell unparsed.

Each function that takes `unread` adds to it the folders that it cannot list.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import isnan
from pathlib import Path

from wfsim.claude.folders import user_folder
from wfsim.model.errors import InputError, Problem
from wfsim.records.files import (
    as_moment_s,
    entries_in,
    first_timestamp_s,
    is_folder,
    modified_s,
    names_in,
    opened,
    size_and_time,
    size_bytes,
)

SILENT_AFTER_S = 15 * 60
"""The client restarts an agent that has stalled for ten minutes, so a live run seldom writes nothing for longer."""
_STAMP_SLACK_NS = 2 * 10**9
_HEAD_CHARS = 400
_MOST_SEARCHED_CHARS = 1_000_000
_START_TIME = re.compile(r'"startTime"\s*:\s*(\d+)')

_MARK_OF_COPY = re.compile(r"[ (]|\.sync-conflict")
"""What a file manager or a sync service adds to a name starts so: `ID 2`, `ID (1)`, `ID - Copy`."""


@dataclass
class RunFiles:
    """A run's record, its folders of transcripts, or both.

    The client writes `SESSION/workflows/ID.json` and `SESSION/subagents/workflows/ID/`. `/clear`, `/resume`, a
    forked session and a change of directory each spread them over several sessions. The paths are strings, since
    making a Path for each of thousands of runs takes longer than looking at them.
    """

    id: str
    record: str | None = None
    folders: list[str] = field(default_factory=list)
    """Any of them may turn out to be unreadable, and so may the record."""

    @property
    def path(self) -> Path:
        """The path that stands for the run in a message."""
        return Path(self.record or self.folders[0])

    @property
    def sessions(self) -> list[str]:
        """The folder of each session that it has files in, that of its record first."""
        sessions = [session_of(folder) for folder in self.folders]
        if self.record:
            sessions.insert(0, session_of(self.record, below=("workflows",)))
        return [session for session in dict.fromkeys(sessions) if session]

    @property
    def session(self) -> Path | None:
        """The first of those, or None if the files were copied out of the client's layout."""
        return next(map(Path, self.sessions), None)

    def sessions_nearby(self) -> Iterator[str]:
        """Yield every session of the projects that it has files in. `/clear` and `/resume` lead to one of those."""
        projects = dict.fromkeys(Path(session).parent for session in self.sessions)
        return sessions_in(project for project in projects if project.parent.name == "projects")

    def look_in(self, sessions: Iterable[str]) -> None:
        """Add the run's record and folder in each of these sessions, if they exist and are not known yet."""
        for session in sessions:
            record = os.sep.join((session, "workflows", f"{self.id}.json"))  # noqa: PTH118
            folder = os.sep.join((session, "subagents", "workflows", self.id))  # noqa: PTH118
            if os.path.lexists(record):
                self.add_record(record)
            if folder not in self.folders and os.path.lexists(folder):
                self.folders.append(folder)

    def add_record(self, record: str) -> None:
        """Add a record. Of two, the later launch's counts."""
        if self.record is None or (record != self.record and _recency(record) > _recency(self.record)):
            self.record = record

    def transcripts(self) -> dict[str, list[str]]:
        """Return the copies of each agent's transcript, by agent id."""
        return transcripts_in(self.folders)

    def script(self) -> Path | None:
        """Return the file of its script as last launched, which even a run with no record has."""
        scripts = []
        for session in self.sessions:
            folder = Path(session, "workflows", "scripts")
            scripts += [folder / name for name in names_in(folder) if name.endswith(f"-{self.id}.js")]
        return max(sorted(scripts), key=modified_s, default=None)

    def script_name(self) -> str | None:
        """Return the workflow's name from the file name of its script."""
        script = self.script()
        return script.name.removesuffix(f"-{self.id}.js") if script else None

    def has_task(self, task_id: str) -> bool:
        """Return whether its record is that of the background task with this id."""
        if self.record:
            with suppress(InputError), opened(self.record) as file:
                return f'"{task_id}"' in file.read(_HEAD_CHARS)
        return False

    def written_s(self) -> float:
        """Return when a file of it last changed."""
        journals = [f"{folder}/journal.jsonl" for folder in self.folders]
        return max(modified_s(path) for path in (str(self.path), *journals))

    def seems_live(self) -> bool:
        """Return whether it has no record of its latest launch, and has written to a file of late."""
        if self.record and self.written_s() <= modified_s(self.record) + 1:
            return False
        written_s = max([self.written_s(), *map(modified_s, self._every_transcript())])
        return time.time() - written_s <= SILENT_AFTER_S

    def active_s(self) -> float:
        """Return when it ended, or started its latest agent. Copying changes a file's time, but not those in it."""
        telling_files = []
        if self.record:
            telling_files.append(self.record)
        if not self.record or self.written_s() > modified_s(self.record) + 1:
            oldest_first = sorted(self._every_transcript(), key=modified_s)
            telling_files += oldest_first[-1:]
        return max(map(_stated_s, telling_files), default=0.0) or self.written_s()

    def stamp(self) -> str:
        """Return a text that changes whenever the run goes on, from sizes and times alone.

        A launch ends by writing the record. Between two ends only transcripts grow, and that is told by a journal
        or a folder that is clearly newer than the record.
        """
        record = size_and_time(self.record) if self.record else (0, 0)
        parts = [record]
        for folder in self.folders:
            journal = size_and_time(f"{folder}/journal.jsonl")
            own = size_and_time(folder)
            parts += [journal, own]
            if max(journal[1], own[1]) > record[1] + _STAMP_SLACK_NS:
                with_forks = [*entries_in(folder), *entries_in(Path(folder).parents[1])]
                parts.append((sum(map(size_bytes, with_forks)), 0))
        return " ".join(f"{size}@{modified_ns}" for size, modified_ns in parts)

    def _every_transcript(self) -> list[str]:
        return [path for copies in self.transcripts().values() for path in copies]


def find_runs(unread: list[Problem] | None = None) -> list[RunFiles]:
    """Return every run under Claude Code's folder. Folders that cannot be read are added to `unread`."""
    return runs_in(sessions_in(every_project(unread), unread), unread)


def newest_first(runs: list[RunFiles]) -> list[RunFiles]:
    """Return runs in the order of their latest activity."""
    return sorted(runs, key=lambda run: (run.active_s(), run.written_s(), run.id), reverse=True)


def runs_in(sessions: Iterable[str | Path], unread: list[Problem] | None = None) -> list[RunFiles]:
    """Return the runs in some sessions. What cannot be read, and is part of no run, is added to `unread`."""
    runs: dict[str, RunFiles] = {}
    broken_folders = []
    for session in sessions:
        for entry in entries_in(f"{session}{os.sep}workflows", unread):
            if entry.name.startswith("wf_") and entry.name.endswith(".json"):
                run_id = id_in(entry.name.removesuffix(".json"))
                runs.setdefault(run_id, RunFiles(run_id)).add_record(entry.path)
        for entry in entries_in(f"{session}{os.sep}subagents{os.sep}workflows", unread):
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


def transcripts_in(folders: Iterable[str], unread: list[Problem] | None = None) -> dict[str, list[str]]:
    """Return the files of each agent's transcript, by agent id.

    A forked session copies or links a transcript, and after `/clear` it goes on in a second file.
    """
    copies: dict[str, list[str]] = {}
    for folder in folders:
        for entry in entries_in(folder, unread):
            if entry.name.startswith("agent-") and entry.name.endswith(".jsonl"):
                agent_id = id_in(entry.name.removeprefix("agent-").removesuffix(".jsonl"))
                copies.setdefault(agent_id, []).append(entry.path)
    return copies


def earliest_first(copies: list[str]) -> list[str]:
    """Return the files of a transcript in the order in which to read them, without links to one another."""
    if len(copies) < 2:
        return copies
    distinct = {os.path.realpath(path): path for path in copies}
    return sorted(distinct.values(), key=lambda path: (_stated_s(path), -size_bytes(path)))


def session_of(path: str, below: tuple[str, ...] = ("subagents", "workflows")) -> str | None:
    """Return SESSION if a path is `SESSION/BELOW/NAME`, or None if it was copied out of the client's layout."""
    session, *folders = path.rsplit(os.sep, len(below) + 1)
    return session if tuple(folders[:-1]) == below else None


def _recency(record: str) -> tuple[float, int, float]:
    """Return what orders records of one run. One that states no time comes first, and a cut copy before a whole."""
    return _stated_s(record), size_bytes(record), modified_s(record)


def _stated_s(path: str) -> float:
    """Return the time that a file states, or 0. It mostly stands at the head, so thousands are quick to order."""
    with suppress(InputError), opened(path) as file:
        text = file.read(_HEAD_CHARS)
        moment_s = first_timestamp_s(text)
        if isnan(moment_s):
            text += file.read(_MOST_SEARCHED_CHARS)
            start_time = _START_TIME.search(text)
            moment_s = as_moment_s(start_time[1]) if start_time else first_timestamp_s(text)
        return 0.0 if isnan(moment_s) else moment_s
    return 0.0


def id_in(name: str) -> str:
    """Return the id in the name of a run's file or folder. A copy has the id of its original."""
    return _MARK_OF_COPY.split(name, maxsplit=1)[0] or name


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
