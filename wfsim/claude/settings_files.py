"""Which settings files Claude Code reads, and what a key or an environment variable is set to in them.

They also say which plugins a session loads, and so where more agents and workflows are.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from wfsim.claude import folders
from wfsim.model.errors import InputError, Problem
from wfsim.repo.root import main_checkout

MAX_FILE_BYTES = 5_000_000
_MAX_GLOBAL_CONFIG_BYTES = 100_000_000
"""Some clients kept every prompt in `.claude.json`, so it can be far larger than a file of settings."""
_LOCAL_FILE_NAME = "settings.local.json"
PROJECT_FILE_NAMES = (_LOCAL_FILE_NAME, "settings.json")


class Found(NamedTuple):
    """A value, and the file or variable that it came from."""

    value: Any
    source: str


@dataclass(frozen=True)
class SettingsFile:
    """One file's keys. A file that is missing or empty has none."""

    path: Path
    keys: dict[str, Any]


@dataclass(frozen=True)
class SettingsFiles:
    """All the settings files that apply in one folder."""

    managed: tuple[SettingsFile, ...]
    project: tuple[SettingsFile, ...]
    user: SettingsFile
    global_config: SettingsFile
    """`.claude.json`, of which only the `env` block counts."""
    has_shell: bool = True
    """Whether this process's own variables lie beneath those of the files."""

    @classmethod
    def of_project_alone(cls, project: Iterable[SettingsFile]) -> SettingsFiles:
        """Return a project's files, the strongest first, with nothing of this machine."""
        absent = SettingsFile(Path(), {})
        return cls(managed=(), project=tuple(project), user=absent, global_config=absent, has_shell=False)

    @property
    def strongest_first(self) -> list[SettingsFile]:
        """Every file, each before those that it overrules."""
        return [*self.managed, *self.project, self.user, self.global_config]

    def key(self, name: str) -> list[Found]:
        """Return the key's value in each file that has it, the strongest first."""
        return key_in(self.strongest_first, name)

    def variable(self, name: str) -> Found | None:
        """Return the text of an environment variable, or None if it is unset or blank.

        The client copies each file's `env` block over the shell's variables. So a variable has only one
        value, and junk in a strong file hides a good value in a weaker one.
        """
        text = os.environ.get(name, "") if self.has_shell else ""
        source = name
        for file in reversed(self.strongest_first):
            block = file.keys.get("env")
            if isinstance(block, dict) and isinstance(block.get(name), str | int | float):
                text = str(block[name])
                source = f"{name} in {file.path}"
        if not text.strip():
            return None
        return Found(text.strip(), source)


def key_in(files: Iterable[SettingsFile], name: str) -> list[Found]:
    """Return the key's value in each of these files that has it."""
    return [Found(file.keys[name], str(file.path)) for file in files if name in file.keys]


def read_settings_files(cwd: Path) -> SettingsFiles:
    """Read the files that apply in a folder. Raises InputError for a broken one."""
    config_path = folders.global_config_path()
    config = read_client_file(config_path, _MAX_GLOBAL_CONFIG_BYTES)
    return SettingsFiles(
        managed=read_managed_files(),
        project=tuple(_read(path) for path in _project_paths(cwd)),
        user=_read(folders.user_folder() / "settings.json"),
        global_config=SettingsFile(config_path, {"env": config.get("env")}),
    )


def read_managed_files() -> tuple[SettingsFile, ...]:
    """Read the organisation's files, the strongest first. Raises InputError for a broken one.

    Each file in `managed-settings.d` overrules the main file, and those that sort before it.
    """
    main = folders.managed_settings_path()
    drop_ins = sorted(main.parent.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return tuple(_read(path) for path in (*drop_ins, main))


def read_client_file(path: Path, most_bytes: int = MAX_FILE_BYTES) -> dict[str, Any]:
    """Return the object in a JSON file that the user did not write. A missing or broken one has no keys."""
    try:
        return _read(path, most_bytes).keys
    except InputError:
        return {}


def _project_paths(cwd: Path) -> list[Path]:
    """Return the settings files of the nearest project folder that has any, the strongest first.

    The local file at the root of a repository applies wherever in it the session starts, and in its worktrees.
    """
    home = folders.home_folder()
    if Path(os.path.realpath(cwd)) == home:  # its other file is the user's own
        return [home / ".claude" / _LOCAL_FILE_NAME]
    paths: list[Path] = []
    for folder in _folders_to_try(cwd):
        # Path.exists raises where a folder is closed to the user.
        paths = [folder / name for name in PROJECT_FILE_NAMES if os.path.exists(folder / name)]  # noqa: PTH110
        if paths:
            break
    root = folders.repository_root(cwd)
    if root and root / ".claude" in folders.project_folders(cwd):
        at_roots = [folder / ".claude" / _LOCAL_FILE_NAME for folder in (main_checkout(root), root)]
        paths = [*at_roots, *paths]
    return list(dict.fromkeys(paths))


def _folders_to_try(cwd: Path) -> list[Path]:
    """Return the `.claude` folders that the client may be reading, the nearest first.

    The client reads the folder that it was started in. Only a hook is told which that was.
    """
    nearest_first = folders.project_folders(cwd)
    started_in = folders.session_folder()
    if started_in and started_in / ".claude" in nearest_first:
        return [started_in / ".claude"]
    if nearest_first and nearest_first[-1].parent == folders.repository_root(cwd):
        return nearest_first
    # Outside a repository, the folders above belong to other projects.
    return nearest_first[:1]


def _read(path: Path, most_bytes: int = MAX_FILE_BYTES) -> SettingsFile:
    """Read one settings file, or raise InputError.

    The client passes over a broken file. Here it is an error, since its owner believes that it applies.
    """
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except (FileNotFoundError, NotADirectoryError):
        return SettingsFile(path, {})
    except OSError as error:
        raise _broken(path, f"cannot be read ({error.strerror}). Make it a readable file.") from None
    if len(content) > most_bytes:
        raise _broken(path, f"is over wfsim's limit of {most_bytes // 10**6} MB. Shorten it.")
    return settings_file(path, content)


def settings_file(path: Path, content: bytes) -> SettingsFile:
    """Return the settings in a file's content. Raises InputError if it is broken."""
    try:
        keys = json.loads(content)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return SettingsFile(path, {})
        advice = "Correct it: JSON allows no comment, and no comma before a closing bracket."
        raise _broken(path, f"is not JSON ({error.msg}). {advice}", line=error.lineno) from None
    except UnicodeError:
        raise _broken(path, "is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError):
        raise _broken(path, "holds a number too long, or nesting too deep, to read. Remove it.") from None
    if not isinstance(keys, dict):
        raise _broken(path, 'must hold one object, as in {"model": "opus"}.')
    return SettingsFile(path, keys)


def _broken(path: Path, cause: str, line: int | None = None) -> InputError:
    return InputError(Problem(f"this Claude Code settings file {cause}", file=str(path), line=line))


@dataclass(frozen=True)
class Plugin:
    """An installed plugin."""

    name: str
    """What comes before the colon in the names of its agents and workflows."""
    folder: Path
    manifest: dict[str, Any]

    def paths(self, component: str) -> list[Path]:
        """Return the files or folders of its `agents` or `workflows`. The manifest's replace the usual one."""
        written = self.manifest.get(component, component)
        if not isinstance(written, list):
            written = [written]
        return [self.folder / path for path in written if isinstance(path, str)]


def enabled_plugins(files: SettingsFiles, cwd: Path) -> list[Plugin]:
    """Return the plugins that are installed for this folder, and that no settings file switches off."""
    plugins_folder = Path(os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or folders.user_folder() / "plugins")
    installed = read_client_file(plugins_folder / "installed_plugins.json").get("plugins")
    if not isinstance(installed, dict):
        return []
    marketplaces = read_client_file(plugins_folder / "known_marketplaces.json")
    plugins = []
    for plugin_id, installs in installed.items():
        install = _install_for(cwd, installs)
        if install is None or _is_switched_off(plugin_id, files):
            continue
        name, _, marketplace = plugin_id.partition("@")
        folder = _plugin_folder(marketplaces.get(marketplace), install)
        manifest = read_client_file(folder / ".claude-plugin/plugin.json")
        plugins.append(Plugin(str(manifest.get("name") or name), folder, manifest))
    return plugins


def _is_switched_off(plugin_id: str, files: SettingsFiles) -> bool:
    for found in files.key("enabledPlugins"):
        if isinstance(found.value, dict) and plugin_id in found.value:
            return found.value[plugin_id] is False
    return False


def _install_for(cwd: Path, installs: Any) -> dict[str, Any] | None:
    """Return the copy of a plugin that applies in a folder: its project's, in a worktree too, or else the user's."""
    if not isinstance(installs, list):  # older clients kept one copy of each
        installs = [installs]
    places = [Path(os.path.realpath(cwd))]
    if root := folders.repository_root(cwd):
        places.append(main_checkout(root))
    users = None
    for install in installs:
        if not isinstance(install, dict) or not isinstance(install.get("installPath"), str):
            continue
        project = install.get("projectPath")
        if not isinstance(project, str):
            users = install
        elif any(place.is_relative_to(os.path.realpath(project)) for place in places):
            return install
    return users


def _plugin_folder(marketplace: Any, install: dict[str, Any]) -> Path:
    """Return the folder that a plugin runs from. One from a local marketplace runs from there, and not its copy."""
    match marketplace, install.get("entryDeclarations"):
        case {"source": {"source": "directory", "path": str(root)}}, {"relativeSource": str(relative)}:
            if os.path.isdir(Path(root, relative)):  # noqa: PTH112
                return Path(root, relative)
    return Path(install["installPath"])
