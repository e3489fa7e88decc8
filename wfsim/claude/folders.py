"""Where Claude Code keeps a user's files and a project's, and how many CPUs it sees on this machine.

`os.path` is used where `Path` would raise: for an unknown `~user`, a loop of links or a closed folder.
"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from wfsim.repo.root import is_repository_root, root_above

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
_MOST_FILE_CHARS = 1_000_000
SYSTEM_ROOT = Path("/")


def managed_settings_path() -> Path:
    """Return the path of the organisation's settings. Its other files are beside that one."""
    if chosen := os.environ.get("WFSIM_MANAGED_SETTINGS"):
        return Path(chosen)
    folder = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
    return Path(folder, "managed-settings.json")


def home_folder() -> Path:
    """Return the user's home, with links resolved."""
    return Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111


def user_folder() -> Path:
    """Return the user's own folder, which is `~/.claude` unless `CLAUDE_CONFIG_DIR` moves it."""
    written = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return Path(os.path.expanduser(written))  # noqa: PTH111


def global_config_path() -> Path:
    """Return the path of `.claude.json`, which is in the home folder unless `CLAUDE_CONFIG_DIR` moves it."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or "~"
    return Path(os.path.expanduser(folder), ".claude.json")  # noqa: PTH111


def repository_root(cwd: Path) -> Path | None:
    """Return the top folder of the git repository that `cwd` is in, or None if it is in none."""
    return root_above(Path(os.path.realpath(cwd)))


def session_folder() -> Path | None:
    """Return the folder that the session started in. Only a hook is told it."""
    written = os.environ.get("CLAUDE_PROJECT_DIR")
    return Path(os.path.realpath(written)) if written else None


def settings_folder(cwd: Path) -> Path:
    """Return the folder whose settings and agent types a running session has.

    Claude may have moved out of the project since, or into a repository inside it. The settings stay.
    """
    started_in = session_folder()
    if started_in and started_in / ".claude" not in project_folders(cwd):
        return started_in
    return cwd


def project_of_saved(script: Path, cwd: Path) -> Path:
    """Return the folder whose settings a script runs under: `cwd`, unless it is another project's saved workflow."""
    folder = Path(os.path.realpath(script.absolute().parent.parent))
    is_saved = script.absolute().parent.name == "workflows" and folder.name == ".claude"
    reachable = [*project_folders(cwd), home_folder() / ".claude", Path(os.path.realpath(user_folder()))]
    if is_saved and folder not in reachable:
        return folder.parent
    return cwd


def project_folders(cwd: Path) -> list[Path]:
    """Return each `.claude` from `cwd` up to the root of its repository, the nearest first.

    The one in the home folder is left out, since it is the user's and no project's.
    """
    home = home_folder()
    start = Path(os.path.realpath(cwd))
    folders = []
    for folder in (start, *start.parents):
        if folder == home:
            break
        folders.append(folder / ".claude")
        if is_repository_root(folder):
            break
    return folders


def files_under(
    folder: Path,
    on_error: Callable[[OSError], None] | None = None,
    skips: Callable[[Path], bool] | None = None,
) -> Iterator[Path]:
    """Yield each file in a folder and its subfolders, once, but for the folders that `skips` picks.

    People link shared folders in, so links are followed.
    """
    # A link to a folder above would bring in all that lies beside this one.
    visited = set(Path(os.path.realpath(folder)).parents)
    for parent, subfolders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = Path(os.path.realpath(parent))
        if real in visited or (skips and skips(Path(parent))):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        yield from (Path(parent, name) for name in names)


def text_of(path: Path) -> str:
    """Return a file's text, or nothing if it is no file that can be read."""
    if not os.path.isfile(path):  # noqa: PTH113
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_FILE_CHARS)
    except OSError:
        return ""


def cpu_count() -> int:
    """Return how many CPUs this process may use, within a container's limit if there is one."""
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    else:
        cpus = os.cpu_count() or 1
    for group in _control_groups():
        # Version 2 has both numbers in one file, and version 1 a file for each.
        words = text_of(group / "cpu.max").split()
        if not words:
            words = [text_of(group / name).strip() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
        # With no limit, the quota is `max` or -1.
        if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
            quota_us, period_us = map(int, words)
            cpus = min(cpus, math.ceil(quota_us / period_us))
    return cpus


def _control_groups() -> list[Path]:
    """Return the folder of each Linux control group that can limit this process's CPU time."""
    groups = []
    for line in text_of(SYSTEM_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount = SYSTEM_ROOT / "sys/fs/cgroup"
        elif "cpu" in controllers.split(","):
            mount = SYSTEM_ROOT / "sys/fs/cgroup/cpu"
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        groups += [mount / group for group in (own, *own.parents)]
    return groups
