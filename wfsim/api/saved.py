"""Which saved workflow a name means."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from wfsim.claude.folders import project_folders, user_folder
from wfsim.claude.settings_files import enabled_plugins, read_settings_files

_HEAD_CHARS = 65_536
"""A script's `meta` comes first, so only this much of it is read."""


def find_saved(name: str, cwd: Path) -> Path | None:
    """Return the script that Claude Code runs under this name: the project's nearest, the user's, or a plugin's.

    It goes by `meta.name` alone, and a plugin's workflow is `PLUGIN:NAME`.
    """
    for path in _saved_scripts(cwd):
        if _meta_name(path) == name:
            return path
    plugin_name, colon, own_name = name.partition(":")
    if colon:
        for path in _plugin_scripts(plugin_name, cwd):
            if _meta_name(path) == own_name:
                return path
    return None


def find_saved_as_typed(name: str, cwd: Path) -> Path | None:
    """Return the saved script that a person means, who may type `/name`, or the name of its file."""
    name = name.removeprefix("/")
    if saved := find_saved(name, cwd):
        return saved
    for path in _saved_scripts(cwd):
        if name in (path.stem, path.name):
            return path
    return None


def _saved_scripts(cwd: Path) -> Iterator[Path]:
    """Yield every script of the project and the user, the strongest first."""
    for folder in [*project_folders(cwd), user_folder()]:
        yield from _scripts_at(folder / "workflows")


def _plugin_scripts(plugin_name: str, cwd: Path) -> Iterator[Path]:
    for plugin in enabled_plugins(read_settings_files(cwd), cwd):
        if plugin.name == plugin_name:
            for place in plugin.paths("workflows"):
                yield from _scripts_at(place)


def _scripts_at(place: Path) -> list[Path]:
    """Return the script at a place, or those in the folder there, with the last by file name first."""
    paths = sorted([place, *place.glob("*.js")], reverse=True)
    return [path for path in paths if path.suffix == ".js" and os.path.isfile(path)]  # noqa: PTH113


def _meta_name(path: Path) -> str | None:
    """Return the name that a script gives itself, or None if it cannot be read."""
    from wfsim.script.syntax.parse import meta_name  # with no saved script, nothing waits for the parser

    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_CHARS)
    except OSError:
        return None
    return meta_name(head)
