"""What Claude Code puts before each agent's task: the CLAUDE.md files, the rules, and the list of skills.

Each agent writes these to the cache for itself and reads them with every request, so large ones cost much.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from wfsim.claude import folders
from wfsim.claude.agents import markdown_files, split_front_matter, text_of
from wfsim.claude.settings_files import Plugin, SettingsFiles
from wfsim.model.client import BYTES_PER_TOKEN
from wfsim.model.roles import Instructions

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?<!\S)@(\S+)")
_UNREAD = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
"""An `@` in code imports nothing."""
_MOST_HOPS = 4
_LONGEST_DESCRIPTION = 1536
_LONGEST_SKILL_LIST = 40_000
"""In characters. The client shortens descriptions to keep the list to about a hundredth of the window."""


def read_instructions(cwd: Path, files: SettingsFiles, plugins: Iterable[Plugin]) -> Instructions:
    """Return the size of what the agents of a session in this folder are given."""
    excluded = [
        str(pattern)
        for found in files.key("claudeMdExcludes")
        if isinstance(found.value, list)
        for pattern in found.value
    ]
    paths = [path for path in _loaded_at_start(cwd) if not any(fnmatch(str(path), own) for own in excluded)]
    claude_md_bytes = sum(len(text.encode()) for text in _with_imports(paths))
    skill_bytes = min(sum(len(line.encode()) for line in _skill_list(cwd, plugins)), _LONGEST_SKILL_LIST)
    return Instructions(claude_md_bytes / BYTES_PER_TOKEN, skill_bytes / BYTES_PER_TOKEN)


def _loaded_at_start(cwd: Path) -> Iterator[Path]:
    """Yield where instructions may be. Those of a subfolder, and rules with `paths`, wait until a file is read."""
    yield folders.managed_settings_path().with_name("CLAUDE.md")
    yield folders.user_folder() / "CLAUDE.md"
    here = Path(os.path.realpath(cwd))
    for folder in (here, *here.parents):
        yield from (folder / name for name in _NAMES)
    for folder in (folders.user_folder(), *folders.project_folders(cwd)):
        yield from (path for path, rule in markdown_files(folder / "rules") if not rule.value("paths"))


def _with_imports(paths: list[Path]) -> Iterable[str]:
    """Return the text of each file once, and of those that they import with `@path`."""
    texts: dict[str, str] = {}
    for _ in range(1 + _MOST_HOPS):
        imported = []
        for path in paths:
            real = os.path.realpath(path)
            if real not in texts:
                texts[real] = text_of(path)
                for written in _IMPORT.findall(_UNREAD.sub("", texts[real]).replace("\0", " ")):
                    imported.append(path.parent / os.path.expanduser(written))  # noqa: PTH111
        paths = imported
    return texts.values()


def _skill_list(cwd: Path, plugins: Iterable[Plugin]) -> Iterator[str]:
    """Yield the line of each skill that a model may call. A skill's body is read only when it is called."""
    places = [folder / "skills" for folder in (folders.user_folder(), *folders.project_folders(cwd))]
    places += [place for plugin in plugins for place in plugin.paths("skills")]
    for place in places:
        for path in place.glob("*/SKILL.md"):
            skill = split_front_matter(text_of(path))
            if skill.text("disable-model-invocation") != "true":
                description = " ".join(filter(None, map(skill.text, ("description", "when_to_use"))))
                yield f"- {path.parent.name}: {description[:_LONGEST_DESCRIPTION]}\n"
