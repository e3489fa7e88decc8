"""From what a user names to a file: a path, a bundled scenario or a saved workflow."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from wfsim.claude.folders import project_folders, text_of, user_folder
from wfsim.claude.settings_files import enabled_plugins, read_settings_files
from wfsim.model.client import BUILT_IN_WORKFLOWS
from wfsim.model.errors import InputError, nearest
from wfsim.scenario.bundled import bundled
from wfsim.scenario.document import MAX_BYTES

_HEAD_CHARS = 65_536
"""A script's `meta` comes first, so only this much of it is parsed."""


def find_source(source: str) -> Path:
    """Return the file that a path or a name means. Raises InputError if there is none."""
    try:
        path = Path(source).expanduser()
        if found := _own_file(path) or _by_name(source):
            return found
        if path.is_dir():
            remedy = "Name a scenario or a script in it, or price them all with `wfsim check`."
            raise InputError(f"this is a folder. {remedy}", at=source)
        beside = [str(path.with_name(entry.name)) for entry in path.parent.glob("*") if entry.is_file()]
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot read this ({cause}).", at=source[:200]) from None
    close = nearest(source, [*beside, *bundled()], cutoff=0.7)
    remedy = f"Did you mean `{close[0]}`?" if close else f"The bundled scenarios are {', '.join(bundled())}."
    raise InputError(f"no such file, bundled scenario or saved workflow. {remedy}", at=source)


def read_source(path: Path) -> bytes:
    """Return a file's content, up to just past the size at which scenarios and scripts are refused."""
    try:
        with path.open("rb") as file:
            return file.read(4 * MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read this file ({error.strerror}).", at=str(path)) from None


def _own_file(path: Path) -> Path | None:
    """Return the file at a path, or the scenario there whose suffix was left out, as `wfsim init` writes it."""
    if path.exists() and not path.is_dir():
        return path
    for suffix in (".yaml", ".yml"):
        with_suffix = Path(f"{path}{suffix}")
        if with_suffix.is_file():
            return with_suffix
    return None


def _by_name(source: str) -> Path | None:
    """Return the saved workflow of this name, or else the bundled scenario.

    People do save workflows as `review` or `audit`, and an example must not be priced in their place.
    """
    name = source.lower()
    for spelling in dict.fromkeys((source, name)):
        if saved := find_saved_as_typed(spelling, Path.cwd()):
            return saved
    if name.removeprefix("/") in BUILT_IN_WORKFLOWS:
        name = name.removeprefix("/")
    return bundled().get(name)


def find_saved(name: str, cwd: Path) -> Path | None:
    """Return the script that Claude Code runs under this name: the project's nearest, the user's, or a plugin's.

    It goes by `meta.name` alone, and a plugin's workflow is `PLUGIN:NAME`.
    """
    saved = _first_called(name, _saved_scripts(cwd))
    plugin_name, colon, own_name = name.partition(":")
    if saved or not colon:
        return saved
    return _first_called(own_name, _plugin_scripts(plugin_name, cwd))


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


def _first_called(name: str, scripts: Iterator[Path]) -> Path | None:
    """Return the first script that can be read, and that gives itself this name."""
    for path in scripts:
        from wfsim.script.syntax.parse import meta_name  # with no saved script, nothing waits for the parser

        if meta_name(text_of(path)[:_HEAD_CHARS]) == name:
            return path
    return None
