"""Asks git about a project. Nothing in the project runs, whether it is a program there or one that its config names."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from wfsim.repo.root import root_above

_GIVEN_TO_HOOKS = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""In a git hook, these would make every folder the top of the hook's repository."""

_NO_PROGRAMS = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
"""A partial clone would fetch what it lacks, by a command of its own choice."""

_HUNG_AFTER_S = 60


class GitError(Exception):
    """Git is missing, or has refused. The message says why."""


def run_git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    """Return what a git command prints in a folder. Raises GitError.

    Use it to read commits and the index, as `ls-files`, `ls-tree`, `cat-file` and `rev-parse` do. A command that
    compares the files' contents, such as `status` or `diff`, would run the repository's filters.
    """
    folder = folder.resolve()
    program = _find_git(root_above(folder) or folder)
    environment = {name: value for name, value in os.environ.items() if name not in _GIVEN_TO_HOOKS}
    try:
        done = subprocess.run(
            [program, "-C", folder, *_NO_PROGRAMS, *args],
            cwd=program.parent,  # Windows looks for libraries in the current folder
            env=environment | _NO_FETCHING,
            input=stdin,
            capture_output=True,
            timeout=_HUNG_AFTER_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git did not run: {error}") from error
    if done.returncode != 0:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return done.stdout


def git_list(folder: Path, *args: str) -> list[str]:
    """Return the entries that a git command prints with `-z`. Raises GitError."""
    return os.fsdecode(run_git(folder, *args)).split("\0")[:-1]


def listed_files(folder: Path, project: Path) -> list[str]:
    """Return the paths from a folder that git tracks or would add. Raises GitError.

    Another checkout is one entry, and a tracked file is listed even if it is gone. A project that is no repository,
    or one that git distrusts because it is someone else's, is listed as `git init` would leave it.
    """
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        return git_list(folder, *listing)
    except GitError:
        with TemporaryDirectory(prefix="wfsim-git-") as empty:
            run_git(folder, "init", "--bare", "--template=", empty)
            return git_list(folder, f"--git-dir={empty}", f"--work-tree={project}", *listing)


def uncommitted_files(root: Path) -> list[str]:
    """Return the paths that differ from the index, and those that git would add. Raises GitError.

    This compares contents, so every filter that the config names is switched off first.
    """
    keys = git_list(root, "config", "--list", "--name-only", "-z")
    no_filters = [word for key in keys if key.startswith("filter.") for word in ("-c", f"{key}=")]
    return git_list(root, *no_filters, "ls-files", "-z", "--modified", "--others", "--exclude-standard")


def _find_git(project: Path) -> Path:
    """Return the first git on the PATH, but for a project's own. Home, and what is above it, is no project.

    `shutil.which` will not do: on Windows it starts in the current folder.
    """
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (Path's raises)
    for folder in map(Path, os.get_exec_path()):
        is_inside = Path(os.path.realpath(folder)).is_relative_to(project)
        if not folder.is_absolute() or (is_inside and not home.is_relative_to(project)):
            continue
        program = folder / ("git.exe" if sys.platform == "win32" else "git")
        if os.access(program, os.X_OK) and program.is_file() and not _is_apples_stub(program):
            return program
    raise GitError("git is not installed, or not on the PATH.")


def _is_apples_stub(program: Path) -> bool:
    """Return whether running it would only open the dialog that installs a Mac's developer tools."""
    if sys.platform != "darwin" or program.resolve() != Path("/usr/bin/git"):
        return False
    return subprocess.run(["/usr/bin/xcode-select", "-p"], capture_output=True).returncode != 0
