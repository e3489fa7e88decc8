"""Records which wfsim the plugin runs: the one on the PATH if that will do, or else its own, which this installs.

wfsim is on no package index, so its code is copied from the marketplace that the plugin came from. Only its
dependencies are fetched. Each attempt works in new folders, and `installed.json` is switched to them at the very
end, so an attempt that is killed leaves nothing half done in use.
"""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from environment import install_dependencies, install_optional, make_environment, python_in, step
from finding import (
    PROTOCOL,
    SCRIPTS,
    VERSION,
    changed_s,
    data_folder,
    is_older,
    missing_parts,
    note_failure,
    read_note,
    recorded_command,
    terminal_command,
    write_note,
)
from programs import IS_WINDOWS, UnavailableError, find_all, is_within, run_briefly

FOLDERS = {"wfsim": "wfsim", "scenarios": "wfsim/scenarios"}
"""Where each folder of the source goes, as `package-dir` in pyproject.toml has it."""
MAIN = "from wfsim.cli import main\n\nif __name__ == '__main__':\n    main()\n"
PRICES = "genai-prices"


def main() -> None:
    """Install, and leave a note of any failure."""
    sign = data_folder() / "installing"
    threading.Thread(target=keep_touching, args=[sign], daemon=True).start()
    os.environ.setdefault("UV_HTTP_TIMEOUT", "10")
    os.environ.setdefault("UV_HTTP_RETRIES", "1")
    os.environ["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    try:
        if not recorded_command():
            choose_wfsim()
        elif missing_parts():
            add_missing_parts()
        (data_folder() / "failure.json").unlink(missing_ok=True)
    except UnavailableError as error:
        note_failure(str(error))
    finally:
        for claim in data_folder().glob("installing*"):
            claim.unlink(missing_ok=True)


def keep_touching(sign: Path) -> None:
    """Show those who wait that this process is alive."""
    with suppress(OSError):
        while True:
            os.utime(sign, (time.time(), time.time()))
            time.sleep(1)


def choose_wfsim() -> None:
    """Record the wfsim on the PATH, or else install the plugin's own. Raises UnavailableError."""
    passed_over = ""
    programs = [program for program in find_all("wfsim") if not is_within(Path(program), data_folder())]
    for program in programs[:1]:
        try:
            check(program)
            record([program], sys.executable)
            return
        except UnavailableError as error:
            passed_over = f"{error}, and "
    try:
        install(find_source())
    except (UnavailableError, OSError) as error:
        raise UnavailableError(f"{passed_over}the plugin could not install wfsim: {error}") from None


def check(program: str) -> None:
    """Raise UnavailableError unless a program is this project's wfsim, and no older than the plugin."""
    if run_briefly([program, "plugin", "--protocol"]).stdout.strip() != PROTOCOL:
        raise UnavailableError(f"{program} is too old, broken, or another program")
    version = run_briefly([program, "--version"]).stdout.decode(errors="replace")
    if version.startswith("wfsim ") and is_older(version):
        raise UnavailableError(f"{program} is older than the plugin")


def record(command: list[str], python: str, **details: object) -> None:
    """Put a command in use."""
    (data_folder() / "python.txt").write_bytes(os.fsencode(python) + b"\n")
    note = {"version": VERSION, "command": command, "changed_s": changed_s(command[0])}
    write_note("installed.json", {**note, **details})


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
    raise UnavailableError("its source is gone. Add the marketplace again, with the whole repository")


def install(source: Path) -> None:
    """Install the plugin's own wfsim. An update keeps the environment if it can. Raises UnavailableError."""
    before = read_note("installed.json")
    remove_all_but(before)
    code = copy_code(source)
    project = source / "pyproject.toml"
    wanted = hashlib.sha256(project.read_bytes()).hexdigest()

    if before.get("dependencies") == wanted and refresh(before, code):
        environment, adding = Path(before["environment"]), before["adding"]
        optional = list(before["missing"])
    else:
        environment = new_folder("env-")
        adding = make_environment(environment)
        optional = install_dependencies(python_in(environment), adding, project)
    missing = install_optional(adding, optional)
    python = python_in(environment)
    step([python, "-I", "-m", "compileall", "-q", str(code)])
    step([python, "-I", str(code), "prices"])  # it imports the dependencies, so a broken one shows here
    write_terminal_command(Path(python), code)
    details = {"dependencies": wanted, "environment": str(environment), "adding": adding, "missing": missing}
    record([python, "-I", str(code)], python, **details)


def add_missing_parts() -> None:
    """Try again what the install went without. The user may have a compiler by now."""
    installed = read_note("installed.json")
    missing = install_optional(installed["adding"], list(installed["missing"]))
    write_note("installed.json", {**installed, "missing": missing})


def refresh(installed: dict, code: Path) -> bool:
    """Give an earlier environment today's prices, if the index answers. Return whether it runs the new code."""
    with suppress(UnavailableError):
        step([*installed["adding"], "--upgrade", PRICES])
    with suppress(UnavailableError):
        step([installed["command"][0], "-I", str(code), "prices"])
        return True
    return False


def remove_all_but(installed: dict) -> None:
    """Remove the folders of failed attempts and of earlier versions. The one in use may still be running."""
    in_use = json.dumps(installed)
    for folder in [*data_folder().glob("env-*"), *data_folder().glob("code-*")]:
        if folder.name not in in_use:
            shutil.rmtree(folder, ignore_errors=True)


def new_folder(prefix: str) -> Path:
    """Make a folder that no other attempt uses."""
    return Path(tempfile.mkdtemp(prefix=prefix, dir=data_folder()))


def copy_code(source: Path) -> Path:
    """Copy the package into a new folder that Python can run, and return that folder."""
    code = new_folder("code-")
    for folder, place in FOLDERS.items():
        shutil.copytree(source / folder, code / place, ignore=shutil.ignore_patterns("__pycache__"))
    (code / "__main__.py").write_text(MAIN)
    return code


def write_terminal_command(python: Path, code: Path) -> None:
    """Write the `wfsim` that the user can run in a terminal. Its path stays the same through updates."""
    program = terminal_command()
    program.parent.mkdir(exist_ok=True)
    if IS_WINDOWS:  # cmd would misread a home folder with accents, so the paths start from the file's own
        program.write_text(f'@"%~dp0..\\{python.relative_to(data_folder())}" -I "%~dp0..\\{code.name}" %*\n')
    else:
        program.write_bytes(
            os.fsencode(f'#!/bin/sh\nexec {shlex.join([str(python), "-I", str(code)])} "$@"\n')
        )
        program.chmod(0o755)


if __name__ == "__main__":
    main()
