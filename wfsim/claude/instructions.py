"""What Claude Code puts before each agent's task: the CLAUDE.md files, the rules, and the list of skills.

Each agent writes these to the cache for itself and reads them with every request, so large ones cost much.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from wfsim.claude import folders
from wfsim.claude.agents import split_front_matter
from wfsim.claude.settings_files import Plugin, SettingsFiles
from wfsim.model.client import BYTES_PER_TOKEN
from wfsim.model.roles import Instructions

CLAUDE_MD_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?<!\S)@(\S+)")
_UNREAD = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
"""An `@` in code imports nothing."""
_MOST_HOPS = 4
_LONGEST_DESCRIPTION = 1536
_LONGEST_SKILL_LIST = 40_000
"""In characters. The client shortens descriptions to keep the list to about a hundredth of the window."""


@dataclass(frozen=True)
class InstructionFiles:
    """Where a session's instructions may be, on the disk or in a commit."""

    claude_mds: list[Path]
    """Those of its folder and above. One in a subfolder waits until a file there is read."""
    rules: list[Path]
    skills: list[Path]
    text_of: Callable[[Path], str]
    """It gives nothing where there is no file."""
    resolved: Callable[[Path], str]
    """It gives the same for all paths that lead to one file."""

    def counted(self, settings: SettingsFiles) -> Instructions:
        """Return the size of what each agent is given."""
        excluded = [
            str(pattern)
            for found in settings.key("claudeMdExcludes")
            if isinstance(found.value, list)
            for pattern in found.value
        ]
        # A rule with `paths` waits until such a file is read.
        rules = [path for path in self.rules if not split_front_matter(self.text_of(path)).value("paths")]
        paths = [
            path for path in self.claude_mds + rules if not any(fnmatch(str(path), own) for own in excluded)
        ]
        claude_md_bytes = sum(len(text.encode()) for text in self._with_imports(paths))
        skill_bytes = min(sum(len(line.encode()) for line in self._skill_list()), _LONGEST_SKILL_LIST)
        return Instructions(claude_md_bytes / BYTES_PER_TOKEN, skill_bytes / BYTES_PER_TOKEN)

    def _with_imports(self, paths: list[Path]) -> Iterable[str]:
        """Return the text of each file once, and of those that they import with `@path`."""
        texts: dict[str, str] = {}
        for _ in range(1 + _MOST_HOPS):
            imported = []
            for path in paths:
                real = self.resolved(path)
                if real not in texts:
                    texts[real] = self.text_of(path)
                    for written in _IMPORT.findall(_UNREAD.sub("", texts[real]).replace("\0", " ")):
                        imported.append(path.parent / os.path.expanduser(written))  # noqa: PTH111
            paths = imported
        return texts.values()

    def _skill_list(self) -> Iterator[str]:
        """Yield the line of each skill that a model may call. A skill's body is read only when it is called."""
        for path in self.skills:
            skill = split_front_matter(self.text_of(path))
            if skill.text("disable-model-invocation") != "true":
                # Only its length matters, and parsing it would take a millisecond for each skill.
                written = [skill.written.get(key, "") for key in ("description", "when_to_use")]
                description = " ".join(" ".join(written).split())
                yield f"- {path.parent.name}: {description[:_LONGEST_DESCRIPTION]}\n"


def read_instructions(cwd: Path, settings: SettingsFiles, plugins: Iterable[Plugin]) -> Instructions:
    """Return the size of what the agents of a session in this folder are given."""
    here = Path(os.path.realpath(cwd))
    claude_mds = [folders.managed_settings_path().with_name("CLAUDE.md"), folders.user_folder() / "CLAUDE.md"]
    claude_mds += [folder / name for folder in (here, *here.parents) for name in CLAUDE_MD_NAMES]

    claude_folders = (folders.user_folder(), *folders.project_folders(cwd))
    in_rules = [path for folder in claude_folders for path in folders.files_under(folder / "rules")]
    rules = [path for path in in_rules if path.suffix == ".md"]

    skill_places = [folder / "skills" for folder in claude_folders]
    skill_places += [place for plugin in plugins for place in plugin.paths("skills")]
    skills = [path for place in skill_places for path in place.glob("*/SKILL.md")]
    return InstructionFiles(claude_mds, rules, skills, folders.text_of, os.path.realpath).counted(settings)
