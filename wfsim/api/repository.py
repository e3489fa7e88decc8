"""Finds the workflows in a snapshot of a repository, and reads them with nothing but its files.

No setting, variable, plugin, saved workflow or earlier run of this machine has a say.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from wfsim.api.loading import SCRIPT_SUFFIXES
from wfsim.claude.agents import Definitions, definitions_in, split_front_matter
from wfsim.claude.instructions import CLAUDE_MD_NAMES, InstructionFiles
from wfsim.claude.settings import session_of
from wfsim.claude.settings_files import PROJECT_FILE_NAMES, SettingsFiles, settings_file
from wfsim.model.roles import Instructions
from wfsim.model.workflow import Workflow
from wfsim.repo.folder import starts_as_workflow
from wfsim.repo.snapshot import File, Snapshot, SnapshotFolder
from wfsim.scenario.document import Document

_SCENARIO_SUFFIXES = (".yaml", ".yml")
_STEPS = re.compile(rb"""^[\x80-\xff]{0,3}["']?steps["']? *:""", re.MULTILINE)
"""The first line may have a byte order mark."""
_AGENT_STEP = re.compile(rb"""[-{\[,] *["']?agent["']? *:""")
_CALL = re.compile(rb"\b(?:agent|workflow)\(")

_Script: TypeAlias = tuple[bytes, str]
"""Its content and its path."""


def workflow_paths(snapshot: Snapshot, places: Sequence[str]) -> set[str]:
    """Return the saved workflows and the scenarios. With `places`, return those there, and other scripts too.

    Other tools' files have `steps` or a `meta` as well, so a file that was not named must also start an agent.
    """
    paths = [path for place in places or [""] for path in snapshot.under(place)]
    found = {path for path in paths if path in places or _is_saved(path)}
    yaml = [path for path in paths if path.endswith(_SCENARIO_SUFFIXES)]
    for path, content in zip(yaml, snapshot.contents(yaml), strict=True):
        letters = content.replace(b"\0", b"")  # which UTF-16 has between them
        if _STEPS.search(letters) and _AGENT_STEP.search(letters):
            found.add(path)
    scripts = [path for path in paths if places and _is_script(path)]
    for path, content in zip(scripts, snapshot.contents(scripts), strict=True):
        if starts_as_workflow(content) and _CALL.search(content):
            found.add(path)
    return found


def _is_script(path: str) -> bool:
    """Return whether a workflow's file is a script, and not a scenario."""
    return path.lower().endswith(SCRIPT_SUFFIXES)


def name_in(path: str, content: bytes) -> str:
    """Return what a workflow is called, as far as that can be told without running it."""
    name = _meta_name(content) if _is_script(path) else None
    return name or PurePosixPath(path).stem


def _is_saved(path: str) -> bool:
    return PurePosixPath(path).match(".claude/workflows/*.js")


def _as_text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _meta_name(content: bytes) -> str | None:
    from wfsim.script.syntax.parse import meta_name  # scenarios need no parser

    return meta_name(content.decode("utf-8-sig", errors="replace"))


class Project:
    """A workflow, and the folder of a snapshot in which its session starts, with each `.claude` up to the root.

    It remembers what it was asked for. If another snapshot has the same answers, the price there is the same.
    """

    def __init__(self, snapshot: Snapshot, path: str) -> None:
        """Take the project of the workflow at `path`: the nearest folder with a `.claude`, or else the root."""
        above = [posixpath.join(*parent.parts, ".claude") for parent in PurePosixPath(path).parents]
        self.path = path
        self._snapshot = snapshot
        self._claude_folders = [folder for folder in above[:-1] if snapshot.under(folder)] + above[-1:]
        self._folder = SnapshotFolder(snapshot, posixpath.dirname(self._claude_folders[0]))
        self._saved_workflows: dict[str, _Script | None] = {}
        self._script_files: dict[str, _Script | None] = {}

    def load(self, values: Mapping[str, Any], args: Any) -> Workflow:
        """Read a scenario, or a script with these args. Raises InputError."""
        path = self.path
        content = self._snapshot.read(path)
        if not _is_script(path):
            from wfsim.scenario.reading import read_scenario

            return read_scenario(Document(path, content), path, values, count_files=self._folder.count)

        from wfsim.script.reading import read_script

        session = session_of(self._settings_files(), self._agent_types(), plugins=[])
        script = read_script(
            content,
            path,
            path,
            args=args,
            settings=session.settings,
            sources=session.sources,
            find_workflow=self._saved_workflow,
            find_script=self._script_file,
            folder=self._folder,
            values=values,
        )
        return script.with_instructions(self._instructions)

    def reads_the_same_in(self, snapshot: Snapshot) -> bool:
        """Return whether all that has been read for the workflow is the same in another snapshot."""
        other = Project(snapshot, self.path)
        return (
            self._own_files() == other._own_files()
            and (not _is_script(self.path) or self._instructions == other._instructions)
            and self._folder.agrees_with(other._folder)
            and all(other._saved_workflow(name) == found for name, found in self._saved_workflows.items())
            and all(other._script_file(path) == found for path, found in self._script_files.items())
        )

    def _own_files(self) -> dict[str, File]:
        """Return the workflow's file, the settings and the agent types."""
        names = [*PROJECT_FILE_NAMES, "agents"]
        places = [self.path, *(f"{folder}/{name}" for folder in self._claude_folders for name in names)]
        return {path: self._snapshot.files[path] for place in places for path in self._snapshot.under(place)}

    def _settings_files(self) -> SettingsFiles:
        """Return those of the nearest folder that has any, as the client reads only one folder's."""
        for folder in self._claude_folders:
            usual = [f"{folder}/{name}" for name in PROJECT_FILE_NAMES]
            if paths := [path for path in usual if path in self._snapshot.files]:
                break
        return SettingsFiles.of_project_alone(
            settings_file(Path(path), self._snapshot.read(path)) for path in paths
        )

    def _agent_types(self) -> Definitions:
        paths = [
            path for folder in self._claude_folders[::-1] for path in self._snapshot.under(f"{folder}/agents")
        ]
        paths = [path for path in paths if path.endswith(".md")]
        agents = (split_front_matter(_as_text(content)) for content in self._snapshot.contents(paths))
        return definitions_in(zip(map(Path, paths), agents, strict=True))

    @cached_property
    def _instructions(self) -> Instructions:
        """The size of the project's CLAUDE.md files, rules and skills. In their paths, the root is `/`."""
        snapshot = self._snapshot
        rules = self._matching("rules", "*.md")
        skills = self._matching("skills", "skills/*/SKILL.md")
        # These are read in one call of git.
        contents = dict(zip(rules + skills, snapshot.contents(rules + skills), strict=True))

        def resolved(path: Path) -> str:
            name = posixpath.normpath(path.as_posix()).lstrip("/")
            return snapshot.files[name].place if name in snapshot.files else name

        def text_of(path: Path) -> str:
            name = resolved(path)
            if name not in contents:
                contents[name] = snapshot.read(name) if name in snapshot.files else b""
            return _as_text(contents[name])

        folders = Path("/", self._claude_folders[0]).parents
        files = InstructionFiles(
            claude_mds=[folder / name for folder in folders for name in CLAUDE_MD_NAMES],
            rules=[Path("/", name) for name in rules],
            skills=[Path("/", name) for name in skills],
            text_of=text_of,
            resolved=resolved,
        )
        return files.counted(self._settings_files())

    def _matching(self, subfolder: str, pattern: str) -> list[str]:
        """Return the files that match a pattern in this subfolder of each `.claude`."""
        paths = [path for own in self._claude_folders for path in self._snapshot.under(f"{own}/{subfolder}")]
        return [path for path in paths if PurePosixPath(path).match(pattern)]

    def _saved_workflow(self, name: str) -> _Script | None:
        """Return what `workflow(name)` runs."""
        if name not in self._saved_workflows:
            self._saved_workflows[name] = self._nearest_called(name)
        return self._saved_workflows[name]

    def _nearest_called(self, name: str) -> _Script | None:
        """Return the nearest saved workflow of a name, and of several the last by file name."""
        for folder in self._claude_folders:
            paths = list(filter(_is_saved, self._snapshot.under(f"{folder}/workflows")))[::-1]
            for path, content in zip(paths, self._snapshot.contents(paths), strict=True):
                if _meta_name(content) == name:
                    return content, path
        return None

    def _script_file(self, written: str) -> _Script | None:
        """Return what `workflow({scriptPath})` runs."""
        path = self._folder.path_of(written)
        found = (self._snapshot.read(path), path) if path in self._snapshot.files else None
        self._script_files[written] = found
        return found
