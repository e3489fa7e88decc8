"""Which runs are a project's. Claude Code files a session under a name made from its working directory."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from wfsim.claude.folders import project_folders
from wfsim.model.errors import InputError
from wfsim.records.files import as_text, opened, parsed
from wfsim.records.run_files import every_project
from wfsim.repo.root import is_repository_root

_LONGEST_NAME = 200
"""The client cuts a longer name here, and adds a hash."""
_HEAD_CHARS = 65_536
_TRANSCRIPTS_TRIED = 3
_CWD = re.compile(r'"cwd"\s*:\s*("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class Project:
    """A repository with all its subdirectories, or else one directory."""

    root: Path
    is_repository: bool
    names: frozenset[str]
    """What Claude Code calls the working directory, and each above it up to the root."""
    session_name: str | None = None
    """The folder of the session that asks. It stays the same when the session changes directory."""
    ignores_case: bool = False
    """Whether its file system does. Claude Code's folder keeps the spelling of whichever session came first."""

    @classmethod
    def at(cls, cwd: Path, transcript: Path | None = None) -> Project:
        """Return the project that a working directory is in, for the session with this transcript if any."""
        directories = [folder.parent for folder in project_folders(cwd)]
        is_repository = bool(directories) and is_repository_root(directories[-1])
        if not is_repository:
            directories = [Path(os.path.realpath(cwd))]
        names = frozenset(folder_name(str(directory)) for directory in (cwd.absolute(), *directories))
        project = cls(directories[-1], is_repository, names, ignores_case=_ignores_case(directories[-1]))
        if transcript is None or project._is_named(transcript.parent.name):
            return project
        return replace(project, session_name=transcript.parent.name)

    def may_hold(self, name: str) -> bool:
        """Return whether a folder of this name can have runs of the project. `app-v2` looks like `app/v2`."""
        if self._is_named(name) or name == self.session_name:
            return True
        start_of_names_below = self._folded(f"{folder_name(str(self.root))}-")
        return self.is_repository and self._folded(name).startswith(start_of_names_below)

    def holds(self, name: str, directory: str | None) -> bool:
        """Return whether a run is the project's, by its folder's name and, where known, its working directory."""
        if name == self.session_name:
            return True
        if directory is None:
            return self._is_named(name)
        if not self.may_hold(name):
            return False
        real = Path(self._folded(os.path.realpath(directory)))
        root = Path(self._folded(str(self.root)))
        if self.is_repository:
            return real.is_relative_to(root)
        return real == root

    def folders(self) -> list[Path]:
        """Return Claude Code's folders with sessions of the project."""
        own = []
        for folder in every_project():
            if self._is_named(folder.name):
                own.append(folder)
            elif self.may_hold(folder.name):
                transcripts = islice(folder.glob("*.jsonl"), _TRANSCRIPTS_TRIED)
                if self.holds(folder.name, directory_in(transcripts, folder.name)):
                    own.append(folder)
        return own

    def _is_named(self, name: str) -> bool:
        return self._folded(name[:_LONGEST_NAME]) in map(self._folded, self.names)

    def _folded(self, text: str) -> str:
        """Return a name or a path in a form that all its spellings share."""
        composed = unicodedata.normalize("NFC", text)
        return composed.lower() if self.ignores_case else composed


def _ignores_case(directory: Path) -> bool:
    """Return whether the nearest folder that exists, and has letters in its name, is found in the other case too."""
    for folder in (directory, *directory.parents):
        with suppress(OSError):
            if folder.name.swapcase() != folder.name and folder.exists():
                other = folder.with_name(folder.name.swapcase())
                return other.exists() and other.samefile(folder)
    return os.name == "nt"


def folder_name(directory: str) -> str:
    """Return the name of Claude Code's folder for a working directory, without the hash of a long one."""
    composed = unicodedata.normalize("NFC", directory)
    in_two_units = re.sub("[\U00010000-\U0010ffff]", "--", composed)  # as JavaScript counts
    return re.sub("[^a-zA-Z0-9]", "-", in_two_units)[:_LONGEST_NAME]


def directory_in(transcripts: Iterable[Path], name: str) -> str | None:
    """Return the working directory that a folder is named after, if one of its transcripts states it."""
    for transcript in transcripts:
        with suppress(InputError), opened(transcript) as file:
            found = _CWD.search(file.read(_HEAD_CHARS))
            directory = as_text(parsed(found[1])) if found else None
            is_its_name = folder_name(directory or "").lower() == name[:_LONGEST_NAME].lower()
            if directory and directory.isprintable() and is_its_name:
                return directory
    return None
