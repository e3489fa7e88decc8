"""Installs the plugin's own wfsim, unless the one on the PATH will do or the installed one is up to date.

wfsim is on no package index, so its code is copied from the marketplace that the plugin came from. Only its
dependencies are fetched. Each attempt works in new folders, and `installed.json` is switched to them at the very
end, so an attempt that is killed leaves nothing half done in use.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from finding import (
    SCRIPTS,
    UnavailableError,
    command_on_path,
    data_folder,
    last_line,
    own_command,
    problem_with,
    read_note,
    run_briefly,
    write_note,
)

STEP_TIMEOUT_S = 600
LOCK_TIMEOUT_S = 1800
PYTHONS = ("python3", "python3.13", "python3.12", "python3.11", "python3.14", "python")
FOLDERS = {"wfsim": "wfsim", "scenarios": "wfsim/scenarios"}
"""Where each folder of the source goes, as `package-dir` in pyproject.toml has it."""
MAIN = "from wfsim.cli import main\n\nif __name__ == '__main__':\n    main()\n"
PRINT_DEPENDENCIES = (
    "import sys, tomllib; print(*tomllib.load(open(sys.argv[1], 'rb'))['project']['dependencies'], sep='\\n')"
)


def main(*, is_new_session: bool) -> None:
    """Install if it is due, one process at a time, and leave a note of any failure.

    Only a new session tries again after a failure. The note stays meanwhile, so that no launch waits for it.
    """
    # A database's lock is the one that the standard library has on every system, and it ends with its process.
    lock = sqlite3.connect(data_folder() / "install.lock", timeout=LOCK_TIMEOUT_S, isolation_level=None)
    with closing(lock):
        lock.execute("BEGIN EXCLUSIVE")
        if read_note("failure.json") and not is_new_session:
            return
        try:
            if not command_on_path(check_again=is_new_session):
                install(find_source())
            (data_folder() / "failure.json").unlink(missing_ok=True)
        except (UnavailableError, OSError) as error:
            write_note("failure.json", {"cause": str(error)})


def find_source() -> Path:
    """Return the checkout that the plugin came from. Raises UnavailableError."""
    plugin = SCRIPTS.parent
    places = [plugin.parent]
    # The client copies a plugin to PLUGINS/cache/MARKETPLACE/PLUGIN/VERSION, and notes where the marketplace is.
    with suppress(OSError, ValueError, LookupError, TypeError):
        marketplaces = json.loads((plugin.parents[3] / "known_marketplaces.json").read_bytes())
        places.append(Path(marketplaces[plugin.parents[1].name]["installLocation"]))
    for place in places:
        if (place / "pyproject.toml").is_file() and (place / "wfsim" / "plugin").is_dir():
            return place
    raise UnavailableError("its source is gone: add the marketplace again, with the whole repository")


def install(source: Path) -> None:
    """Bring the plugin's own wfsim up to date with the source. Raises UnavailableError."""
    before = read_note("installed.json")
    wanted = {
        "project_digest": digest([source / "pyproject.toml"]),
        "code_digest": digest(code_files(source)),
    }
    command = own_command()
    works = command is not None and problem_with(command) is None
    if works and all(before.get(key) == value for key, value in wanted.items()):
        return

    remove_all_but(before)
    if works and before.get("project_digest") == wanted["project_digest"]:
        python = before["python"]
    else:
        python = new_environment(source)
    code = copy_code(source)
    step([python, "-I", "-m", "compileall", "-q", code])
    step([python, "-I", code, "prices"])  # it imports the dependencies, so a broken one shows here
    write_note("installed.json", {**wanted, "python": python, "code": code})


def code_files(source: Path) -> list[Path]:
    """Return the files of the package, in a fixed order."""
    paths = [path for folder in FOLDERS for path in (source / folder).rglob("*")]
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def digest(paths: list[Path]) -> str:
    """Return a digest of the files' names and contents."""
    summary = hashlib.sha256()
    for path in paths:
        summary.update(path.name.encode())
        summary.update(path.read_bytes())
    return summary.hexdigest()


def remove_all_but(installed: dict) -> None:
    """Remove the folders of killed attempts and of earlier versions. The one in use may still be running."""
    in_use = [Path(installed[key]) for key in ("python", "code") if key in installed]
    for folder in [*data_folder().glob("env-*"), *data_folder().glob("code-*")]:
        if not any(folder == path or folder in path.parents for path in in_use):
            shutil.rmtree(folder, ignore_errors=True)


def copy_code(source: Path) -> str:
    """Copy the package into a new folder that Python can run, and return that folder."""
    code = Path(tempfile.mkdtemp(prefix="code-", dir=data_folder()))
    for folder, place in FOLDERS.items():
        shutil.copytree(source / folder, code / place, ignore=shutil.ignore_patterns("__pycache__"))
    (code / "__main__.py").write_text(MAIN)
    return str(code)


def new_environment(source: Path) -> str:
    """Make a virtual environment with wfsim's dependencies, and return its Python."""
    folder = Path(tempfile.mkdtemp(prefix="env-", dir=data_folder()))
    python = str(folder / "bin" / "python")
    if sys.platform == "win32":
        python = str(folder / "Scripts" / "python.exe")

    base = python_with_pip()
    if base:
        step([base, "-I", "-m", "venv", str(folder)])
        pip_install = [python, "-I", "-m", "pip", "install", "--prefer-binary", "--no-input", "--retries=2"]
        pip_install.append("--disable-pip-version-check")
    elif shutil.which("uv"):
        step(["uv", "venv", "--no-project", "--python", ">=3.11", str(folder)])
        pip_install = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
    else:
        raise UnavailableError("it needs uv, or Python 3.11 or later with its venv module")

    requirements = folder / "requirements.txt"
    requirements.write_bytes(step([python, "-I", "-c", PRINT_DEPENDENCIES, str(source / "pyproject.toml")]))
    step([*pip_install, "-r", str(requirements)])
    return python


def python_with_pip() -> str | None:
    """Return a Python that wfsim runs on and that can make a virtual environment. Debian's may not."""
    for name in (sys.executable, *PYTHONS):
        with suppress(UnavailableError):
            step([name, "-I", "-c", "import ensurepip, tomllib, venv"])  # tomllib came with 3.11
            return name
    return None


def step(command: list[str]) -> bytes:
    """Run one step, and return what it printed. Its errors go to the log. Raises UnavailableError."""
    finished = run_briefly(command, given=b"", timeout_s=STEP_TIMEOUT_S)
    if finished.returncode != 0:
        print(*command, finished.stderr.decode(errors="replace"), file=sys.stderr)
        if b"Retrying (" in finished.stderr:  # pip's last line would blame a missing package
            raise UnavailableError("the package index did not answer")
        raise UnavailableError(last_line(finished))
    return finished.stdout


if __name__ == "__main__":
    main(is_new_session="--new-session" in sys.argv)
