"""The agent types that a session has: the organisation's, the project's, the user's and those of plugins.

Each is a Markdown file with front matter. Much of that is not YAML as a whole: a description holds colons, or a list
is indented with tabs. Claude Code takes such files, so each key is read on its own here, and a slip in one leaves the
others intact.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from wfsim.claude import folders
from wfsim.claude.settings_files import Plugin
from wfsim.claude.settings_rules import parse_compact_window, parse_effort, parse_lifetime

Definitions: TypeAlias = dict[str, dict[str, Any]]
"""The data for `Settings.agent_types`."""

_TOOL_NAME = re.compile(r"([\w*-]+)(?:\([^()]*\))?")
"""A tool's name, and any rule after it: `Bash(git diff:*)`."""
_BLOCK = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY_AT_START_OF_LINE = re.compile(r"""^["']?([A-Za-z][\w-]*)["']?[ \t]*:""", re.MULTILINE)
_LONGEST_VALUE_CHARS = 20_000


def read_agent_types(cwd: Path, plugins: list[Plugin]) -> Definitions:
    """Return the definition of each agent type that has a file, by its name."""
    definitions: Definitions = {}
    for plugin in plugins:
        definitions.update(_plugin_agents(plugin))
    managed_folder = folders.managed_settings_path().with_name(".claude")
    weakest_first = [folders.user_folder(), *reversed(folders.project_folders(cwd)), managed_folder]
    for folder in weakest_first:
        definitions.update(definitions_in(_agent_files(folder / "agents")))
    return definitions


def definitions_in(files: Iterable[tuple[Path, AgentFile]]) -> Definitions:
    """Return the agent types that the files of an `agents` folder define. Of two with one name, the later counts."""
    definitions = {}
    for path, agent in files:
        name = agent.text("name")
        if name and agent.written.get("description", "").strip():  # the client skips any other file
            definitions[name] = _definition(agent, path)
    return definitions


def _plugin_agents(plugin: Plugin) -> Definitions:
    """Return a plugin's agents. Their subfolders are part of their names, and they need no front matter."""
    definitions = {}
    for place in plugin.paths("agents"):
        for path, agent in _agent_files(place):
            subfolders = path.relative_to(place).parent.parts
            name = ":".join([plugin.name, *subfolders, agent.text("name") or path.stem])
            definitions[name] = _definition(agent, path)
    return definitions


def _agent_files(place: Path) -> Iterator[tuple[Path, AgentFile]]:
    """Yield the file at this place or, in the order of their paths, those in the folder there."""
    for path in sorted([place, *folders.files_under(place)]):
        if path.suffix == ".md" and os.path.isfile(path):  # noqa: PTH113
            yield path, split_front_matter(folders.text_of(path))


def _definition(agent: AgentFile, path: Path) -> dict[str, Any]:
    """Return the keys that bear on cost. One whose value the client would pass over is None."""
    experimental = agent.value("experimental")
    cache_ttl = experimental.get("cacheTtl") if isinstance(experimental, dict) else None
    max_turns = re.fullmatch(r"[1-9][0-9]{0,8}", agent.text("maxTurns") or "")
    return {
        "model": agent.text("model"),
        "effort": parse_effort(agent.text("effort")),
        "cache_ttl": parse_lifetime(cache_ttl),
        "tools": _tool_names(agent.value("tools")),
        "disallowed_tools": _tool_names(agent.value("disallowedTools")),
        "omit_claude_md": (agent.text("omitClaudeMd") or "").lower() == "true",
        "max_turns": int(max_turns[0]) if max_turns else None,
        "compact_window": parse_compact_window(agent.text("autoCompactWindow")),
        "system_prompt_bytes": len(agent.body.strip().encode()),
        "file": str(path),
    }


def _tool_names(written: Any) -> list[str] | None:
    """Return the tools in a list or in `Read, Grep`, or None where that means every tool."""
    if isinstance(written, list):
        written = ",".join(entry for entry in written if isinstance(entry, str))
    elif not isinstance(written, str) or not written.strip():
        return None
    names: list[str] = _TOOL_NAME.findall(written)
    return None if "*" in names else names


@dataclass(frozen=True)
class AgentFile:
    """A file's front matter and the text after it."""

    written: dict[str, str]
    """Each key's value as it stands in the file. Of two equal keys, the last counts."""
    body: str

    def value(self, key: str) -> Any:
        """Return a key's value as text, a list or a mapping, or None if it is absent.

        What is not YAML, such as the `*` of `tools: *`, is text.
        """
        if key not in self.written:
            return None
        written = self.written[key][:_LONGEST_VALUE_CHARS].expandtabs(2)
        try:
            return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            return written.strip().partition("\n")[0]

    def text(self, key: str) -> str | None:
        """Return a key's value if it is text, and not blank."""
        value = self.value(key)
        if isinstance(value, str) and value.strip():
            return value.strip()
        return None


def split_front_matter(text: str) -> AgentFile:
    """Return the front matter and the body of a text. Front matter starts on the very first line."""
    block = _BLOCK.match(text)
    if block is None:
        return AgentFile({}, text)
    _, *keys_and_values = _KEY_AT_START_OF_LINE.split(block[1])
    written = dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))
    return AgentFile(written, text[block.end() :])
