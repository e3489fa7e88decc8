"""Makes a virtual environment with wfsim's dependencies, from whatever the machine has."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

from programs import (
    IS_WINDOWS,
    UnavailableError,
    find_all,
    find_python,
    lacks_apple_tools,
    last_line,
    run_briefly,
)

STEP_TIMEOUT_S = 600
NEW_ENOUGH = "tomllib"
"""A module that came with Python 3.11, which wfsim needs."""
PIP_INSTALL = ["install", "--no-user", "--prefer-binary", "--no-input", "--retries=1", "--timeout=10"]
OWN_PYTHON_OF_UV = ["--no-project", "--python-preference=only-managed", "--python=>=3.11"]
GET_UV = "curl -LsSf https://astral.sh/uv/install.sh | sh"
if IS_WINDOWS:
    GET_UV = 'powershell -ExecutionPolicy ByPass -c "irm https://astral.sh/uv/install.ps1 | iex"'
GET_COMPILER = "Run: xcode-select --install" if sys.platform == "darwin" else "Install a C compiler"
NOT_BUILT = (
    f"it has no wheel for this machine, and could not be built. Each new session tries again. {GET_COMPILER}"
)
NO_ANSWER = "the package index did not answer. Each new session tries again"
SIGNS_OF_NO_ANSWER = (b"Retrying (", b"error sending request")
"""What pip and uv print on the way. Their last line would blame a missing package."""
PRINT_DEPENDENCIES = (
    "import sys, tomllib; print(*tomllib.load(open(sys.argv[1], 'rb'))['project']['dependencies'], sep='\\n')"
)


def python_in(folder: Path) -> str:
    """Return the Python of a virtual environment."""
    return str(folder / ("Scripts/python.exe" if IS_WINDOWS else "bin/python"))


def make_environment(folder: Path) -> list[str]:
    """Make an empty environment, and return the command that installs packages in it. Raises UnavailableError.

    pip comes before uv, since a company's package index is more often in pip's settings.
    """
    python = python_in(folder)
    base = find_python(NEW_ENOUGH, "ensurepip")
    if base:
        step([base, "-I", "-m", "venv", str(folder)])
        return [python, "-I", "-m", "pip", *PIP_INSTALL]

    base = find_python(NEW_ENOUGH)
    for uv in find_all("uv"):
        if base:
            step([base, "-I", "-m", "venv", "--without-pip", str(folder)])
        else:
            make_with_downloaded_python(uv, folder, remedy="uv python install")
        return [uv, "pip", "install", "--compile-bytecode", "--python", python]

    base = find_python(NEW_ENOUGH, "pip")
    if base:  # Debian's has no ensurepip until python3-venv is installed
        step([base, "-I", "-m", "venv", "--without-pip", str(folder)])
        return [base, "-I", "-m", "pip", "--python", python, *PIP_INSTALL]

    make_with_downloaded_python(fetch_uv(folder.with_name(f"{folder.name}-uv")), folder, remedy=GET_UV)
    step([python, "-I", "-m", "ensurepip"])
    return [python, "-I", "-m", "pip", *PIP_INSTALL]


def fetch_uv(folder: Path) -> str:
    """Have an old Python's pip put uv in a folder, and return that program. Raises UnavailableError."""
    python = find_python("pip")
    if python:
        with suppress(UnavailableError):
            step([python, "-I", "-m", "pip", *PIP_INSTALL, "--only-binary=:all:", f"--target={folder}", "uv"])
            return str(folder / "bin" / ("uv.exe" if IS_WINDOWS else "uv"))
    raise UnavailableError(f"it needs uv, or Python 3.11 or later with pip. Run: {GET_UV}")


def make_with_downloaded_python(uv: str, folder: Path, remedy: str) -> None:
    """Make an environment on a Python of uv's, which uv downloads if it has none. Raises UnavailableError."""
    try:
        step([uv, "venv", *OWN_PYTHON_OF_UV, str(folder)])
    except UnavailableError:
        raise UnavailableError(
            f"it needs Python 3.11 or later, and could not download one. Run: {remedy}"
        ) from None


def install_dependencies(python: str, install: list[str], project: Path) -> list[str]:
    """Install what pyproject.toml lists for every system, and return the rest. Raises UnavailableError.

    A dependency with a marker has wheels only for some systems, and no marker can tell musl from glibc.
    """
    dependencies = step([python, "-I", "-c", PRINT_DEPENDENCIES, str(project)]).decode().splitlines()
    step([*install, *(line for line in dependencies if line and ";" not in line)])
    return [line.partition(";")[0] for line in dependencies if ";" in line]


def install_optional(install: list[str], requirements: list[str]) -> dict[str, str]:
    """Try each requirement, from source if need be. Return why, for each that is still missing."""
    flags = ["--only-binary=:all:"] if lacks_apple_tools() else []
    missing = {}
    for requirement in requirements:
        try:
            step([*install, *flags, requirement])
        except UnavailableError as error:
            is_unbuilt = str(error) != NO_ANSWER
            missing[requirement] = NOT_BUILT if is_unbuilt else NO_ANSWER
    return missing


def step(command: list[str]) -> bytes:
    """Run one step, and return what it printed. Its errors go to the log. Raises UnavailableError."""
    finished = run_briefly(command, timeout_s=STEP_TIMEOUT_S)
    if finished.returncode == 0:
        return finished.stdout
    sys.stderr.buffer.write(f"{command!a}\n".encode() + finished.stderr)
    if any(sign in finished.stderr for sign in SIGNS_OF_NO_ANSWER):
        raise UnavailableError(NO_ANSWER)
    raise UnavailableError(last_line(finished))
