"""Finds and runs other programs, and never one from the project's folder."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

IS_WINDOWS = os.name == "nt"
PYTHONS = ("python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11")
APPLE_PYTHON = "/usr/bin/python3"
CHECK_TIMEOUT_S = 15
BREAK_AWAY_FROM_JOB = 0x01000000
NO_WINDOW_AND_OWN_GROUP = 0x08000200


class UnavailableError(Exception):
    """wfsim cannot be run, or gave no answer. The message says why, as the end of a sentence."""


def search_path() -> list[str]:
    """Return the folders of the PATH and the one that uv installs itself in, without any of the project's."""
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd())
    folders = [Path(folder) for folder in os.get_exec_path()] + [Path.home() / ".local" / "bin"]
    folders = [folder for folder in folders if folder.is_absolute()]
    if not is_within(Path.home(), project):  # a session in the home folder has no project
        folders = [folder for folder in folders if not is_within(folder, project)]
    return list(dict.fromkeys(map(str, folders)))


def is_within(path: Path, folder: Path) -> bool:
    """Tell whether a path is a folder or lies in it, however either is spelt."""
    path = Path(os.path.realpath(path))
    return Path(os.path.realpath(folder)) in (path, *path.parents)


def find_all(*names: str) -> list[str]:
    """Return the full path of each program of these names. `shutil.which` would try Windows' working folder."""
    suffix = ".exe" if IS_WINDOWS else ""
    folders = search_path()
    paths = [str(Path(folder, name + suffix)) for name in names for folder in folders]
    return [path for path in paths if os.access(path, os.X_OK)]


def find_python(*modules: str) -> str | None:
    """Return a Python that has these modules."""
    for python in dict.fromkeys([sys.executable, *find_all(*PYTHONS)]):
        if python == APPLE_PYTHON and lacks_apple_tools():
            continue
        if succeeds([python, "-I", "-c", f"import {', '.join(modules)}"]):
            return python
    return None


def lacks_apple_tools() -> bool:
    """Tell whether this is a Mac whose `python3` and `cc` only open a dialog that offers to install them."""
    return sys.platform == "darwin" and not succeeds(["/usr/bin/xcode-select", "-p"])


def succeeds(command: list[str]) -> bool:
    """Tell whether a quick command runs without an error."""
    try:
        return run_briefly(command).returncode == 0
    except UnavailableError:
        return False


def run_briefly(
    command: list[str], *, given: bytes = b"", timeout_s: float = CHECK_TIMEOUT_S
) -> subprocess.CompletedProcess:
    """Run a program, and end it and its children if it takes too long. Raises UnavailableError."""
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        raise UnavailableError(f"{command[0]} cannot be run ({error.strerror})") from None
    try:
        printed, complained = child.communicate(given, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        if IS_WINDOWS:
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        raise UnavailableError(f"{command[0]} gave no answer in {timeout_s:g} seconds") from None
    return subprocess.CompletedProcess(command, child.returncode, printed, complained)


def start_detached(command: list[str], **options: object) -> subprocess.Popen:
    """Start a program that outlives the session and its terminal."""
    if not IS_WINDOWS:
        return subprocess.Popen(command, start_new_session=True, **options)
    with suppress(PermissionError):  # the session's job may forbid it
        return subprocess.Popen(
            command, creationflags=NO_WINDOW_AND_OWN_GROUP | BREAK_AWAY_FROM_JOB, **options
        )
    return subprocess.Popen(command, creationflags=NO_WINDOW_AND_OWN_GROUP, **options)


def last_line(finished: subprocess.CompletedProcess) -> str:
    """Return the last line of a failed program's errors, safe to show. The hints that uv adds do not count."""
    lines = finished.stderr.decode(errors="replace").splitlines()
    lines = [line.strip() for line in lines if line.strip() and not line.startswith("hint:")]
    if not lines:
        return f"exit code {finished.returncode}"
    return "".join(letter for letter in lines[-1][:200] if letter.isprintable())
