"""Reads a team's runs, from copies of Claude Code's folder and from saved results of `claude -p`.

None of them enters the store, so another person's runs never size the user's forecasts.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from math import isnan
from pathlib import Path

from wfsim.bill.print_mode import PrintCall
from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.errors import InputError, Problem
from wfsim.model.notice import Notice
from wfsim.notices import about_history
from wfsim.records.files import as_moment_s, is_folder, names_in
from wfsim.records.find import existing_path
from wfsim.records.print_mode import SUFFIXES, results_in, saved_files
from wfsim.records.reader import RunReader
from wfsim.records.run_files import runs_in, sessions_in, subfolders
from wfsim.records.to_run import about_unread
from wfsim.store.catching_up import Progress
from wfsim.store.runs import Summary
from wfsim.store.summary import read_summary

_PROJECTS_NAME = re.compile(r"-|[A-Za-z]--")
"""Claude Code names a project's folder after its path, so `/home` and `C:\\Users` start so."""
_NOTHING_HERE = (
    "no folder of Claude Code's is here, and no result of `claude -p`. "
    "Name a folder that has `projects` in it, or the output of `--output-format json`."
)


def read_team(
    paths: Sequence[str], progress: Progress | None
) -> tuple[list[Summary], list[PrintCall], list[Notice]]:
    """Return the runs at or under some paths, the results of sessions with no run, and warnings. Raises InputError."""
    search = _Search()
    for path in paths:
        search.look_at(path)
    settings = organisation_settings()
    results = results_in({str(file): file for file in search.files.values()}, "", settings, [])
    if not (search.claude_folders or results.calls):
        raise InputError(_NOTHING_HERE, at=paths[0])

    unread = search.unread
    runs = runs_in(sessions_in(search.projects.values(), unread), unread)
    summaries = []
    sessions = set()
    for done, files in enumerate(runs, 1):
        reader = RunReader(files)
        if summary := read_summary(files, reader, settings):
            summaries.append(summary)
            sessions |= {Path(session).name for session in files.sessions}
        unread += reader.unread
        if progress:
            progress(done, len(runs))

    calls = [call for call in results.calls if call.session not in sessions]
    # A status says which were cut short.
    notices = [notice for notice in results.notices if notice.code != "workflow_cut_short"]
    if undated := [call.file for call in calls if isnan(as_moment_s(call.written_at))]:
        notices.append(about_history.undated_results(files=list(dict.fromkeys(undated))))
    return summaries, calls, [*about_unread(unread), *notices]


class _Search:
    """Gathers Claude Code's folders of sessions, and the files outside them that may hold results.

    Nothing else in a Claude Code folder is looked at: it has credentials, and plugins' own samples of runs.
    """

    def __init__(self) -> None:
        self.projects: dict[str, Path] = {}
        """By its real path, as are the files."""
        self.files: dict[str, Path] = {}
        self.claude_folders = 0
        self.unread: list[Problem] = []

    def look_at(self, written: str) -> None:
        """Add what is at a path. Raises InputError if nothing is, since a slip must not pass for no cost."""
        path = existing_path(written)
        if path is None:
            raise InputError("no such file or folder.", at=written)
        known_folders = self.claude_folders
        files = [path]
        if is_folder(path):
            files = saved_files(path, SUFFIXES, self.unread, skips=self._takes_sessions)
            files = [file for file in files if not file.name.startswith(".")]
        if not files and self.claude_folders == known_folders:
            raise InputError(_NOTHING_HERE, at=written)
        for file in files:
            self.files.setdefault(os.path.realpath(file), file)

    def _takes_sessions(self, folder: Path) -> bool:
        """Return whether a folder is Claude Code's, or that of one of its projects, and if so add its sessions."""
        projects = subfolders(folder / "projects", self.unread)
        is_unused = is_folder(folder / "projects") and not names_in(folder / "projects")
        if not (is_unused or any(map(_is_project, projects))):
            if not _is_project(folder):
                return False
            projects = [folder]
        self.claude_folders += 1
        for project in projects:
            self.projects.setdefault(os.path.realpath(project), project.absolute())
        return True


def _is_project(folder: Path) -> bool:
    return bool(_PROJECTS_NAME.match(folder.name) or runs_in(sessions_in([folder])))
