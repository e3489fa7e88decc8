"""The agent types that a session has: the organisation's, the project's, the user's and those of plugins."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from wfsim.claude import folders
from wfsim.claude.front_matter import Markdown, split_front_matter
from wfsim.claude.plugins import Plugin
from wfsim.claude.settings_rules import parse_compact_window, parse_effort
from wfsim.model import client

Definitions: TypeAlias = dict[str, dict[str, Any]]
"""The data for `Settings.agent_types`."""

_MOST_FILE_CHARS = 1_000_000
_TOOL_NAME = re.compile(r"([\w*-]+)(?:\([^()]*\))?")
"""A tool's name, and any rule after it: `Bash(git diff:*)`."""


def read_agent_types(cwd: Path, plugins: list[Plugin]) -> Definitions:
    """Return the definition of each agent type that has a file, by its name."""
    definitions: Definitions = {}
    for plugin in plugins:
        definitions.update(_plugin_agents(plugin))
    managed_folder = folders.managed_settings_path().with_name(".claude")
    weakest_first = [folders.user_folder(), *reversed(folders.project_folders(cwd)), managed_folder]
    for folder in weakest_first:
        for path, markdown in _markdown_files(folder / "agents"):
            name = markdown.text("name")
            if name and markdown.written.get("description", "").strip():  # the client skips any other file
                definitions[name] = _definition(markdown, path)
    return definitions


def _plugin_agents(plugin: Plugin) -> Definitions:
    """Return a plugin's agents. Their subfolders are part of their names, and they need no front matter."""
    definitions = {}
    for place in plugin.paths("agents"):
        for path, markdown in _markdown_files(place):
            subfolders = path.relative_to(place).parent.parts
            name = ":".join([plugin.name, *subfolders, markdown.text("name") or path.stem])
            definitions[name] = _definition(markdown, path)
    return definitions


def _markdown_files(place: Path) -> Iterator[tuple[Path, Markdown]]:
    """Yield the file at this place or, in the order of their paths, those in the folder there."""
    for path in sorted([place, *_paths_under(place)]):
        if path.suffix != ".md" or not os.path.isfile(path):  # noqa: PTH113
            continue
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_MOST_FILE_CHARS)
        except OSError:
            continue
        yield path, split_front_matter(text)


def _paths_under(folder: Path) -> Iterator[Path]:
    """Yield each file in a folder and its subfolders. People link shared agents in, so links are followed."""
    visited = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        yield from (Path(parent, name) for name in names)


def _definition(markdown: Markdown, path: Path) -> dict[str, Any]:
    """Return the keys that bear on cost. One whose value the client would pass over is None."""
    return {
        "model": markdown.text("model"),
        "effort": parse_effort(markdown.text("effort")),
        "cache_ttl": _cache_ttl(markdown.value("experimental")),
        "tools": _tool_names(markdown.value("tools")),
        "disallowed_tools": _tool_names(markdown.value("disallowedTools")),
        "omit_claude_md": (markdown.text("omitClaudeMd") or "").lower() == "true",
        "max_turns": _max_turns(markdown.text("maxTurns")),
        "compact_window": parse_compact_window(markdown.text("autoCompactWindow")),
        "system_prompt_bytes": len(markdown.body.strip().encode()),
        "file": str(path),
    }


def _cache_ttl(experimental: Any) -> str | None:
    for lifetime in client.CACHE_LIFETIMES_S:
        if isinstance(experimental, dict) and experimental.get("cacheTtl") == lifetime:
            return lifetime
    return None


def _tool_names(written: Any) -> list[str] | None:
    """Return the tools in a list or in `Read, Grep`, or None where that means every tool."""
    if isinstance(written, list):
        written = ",".join(entry for entry in written if isinstance(entry, str))
    elif not isinstance(written, str) or not written.strip():
        return None
    names: list[str] = _TOOL_NAME.findall(written)
    return None if "*" in names else names


def _max_turns(text: str | None) -> int | None:
    if text and re.fullmatch(r"[1-9][0-9]{0,8}", text):
        return int(text)
    return None
