"""Which wfsim the plugin runs, and how it waits for one. The installer leaves its notes in the data folder:

installed.json   the command that runs wfsim, the version of the plugin that it is for, and any parts it lacks
python.txt       a Python for the launcher, in a form that a shell can read
failure.json     why the last install failed, and what it had to work with
installing       an install is under way, for as long as this is touched: some homes have no file locks
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from programs import IS_WINDOWS, PYTHONS, UnavailableError, find_all, search_path, start_detached

PROTOCOL = b"wfsim-plugin 2"
"""What `wfsim plugin --protocol` prints. An older wfsim does not, nor does another program of that name."""
SCRIPTS = Path(__file__).resolve().parent
VERSION = json.loads((SCRIPTS.parent / ".claude-plugin" / "plugin.json").read_bytes())["version"]
INSTALL_WAIT_S = 150
SILENT_WHEN_DEAD_S = 10
STILL_INSTALLING = "the plugin is still installing wfsim"


def data_folder() -> Path:
    """Return the plugin's folder for data. The client names it to hooks, but not to the skill."""
    config = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    folder = Path(config).expanduser().absolute() / "plugins" / "data" / "wfsim-wfsim"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def terminal_command() -> Path:
    """Return the program with which the user runs the plugin's own wfsim in a terminal."""
    return data_folder() / "bin" / ("wfsim.cmd" if IS_WINDOWS else "wfsim")


def read_note(name: str) -> dict:
    """Return a JSON file of the data folder, or {} if it is missing or damaged."""
    try:
        return dict(json.loads((data_folder() / name).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_note(name: str, note: dict) -> None:
    """Replace a JSON file of the data folder, in one step."""
    draft = data_folder() / f"{name}.{os.getpid()}"
    draft.write_text(json.dumps(note))
    draft.replace(data_folder() / name)


def find_wfsim(*, tries_again: bool = False) -> list[str]:
    """Return the command that runs wfsim, and install it first if need be. Raises UnavailableError.

    After a failure nobody waits: an index that is down is slow to say so. The next try is behind the scenes.
    """
    if not recorded_command():
        if not known_failure():
            install_and_wait()
        elif tries_again:
            start_installer()
    elif tries_again and missing_parts():
        start_installer()
    return installed_command()


def missing_parts() -> dict[str, str]:
    """Return the packages that the install went without, each with the cause. Only scripts need them."""
    return read_note("installed.json").get("missing", {})


def installed_command() -> list[str]:
    """Return the recorded command, or raise UnavailableError with the reason that there is none."""
    command = recorded_command()
    if not command:
        raise UnavailableError(
            known_failure() or f"the install was cut short. See {data_folder() / 'install.log'}"
        )
    return command


def recorded_command() -> list[str] | None:
    """Return the command that an install recorded, unless the plugin is newer or the program has changed."""
    installed = read_note("installed.json")
    with suppress(OSError, LookupError):
        command = installed["command"]
        is_current = not is_older(installed["version"]) and installed["changed_s"] == changed_s(command[0])
        if is_current and Path(command[-1]).exists():
            return command
    return None


def is_older(version: str) -> bool:
    """Tell whether a version is older than the plugin, and so lacks the fixes that came with it."""
    return [*map(int, re.findall(r"\d+", version))] < [*map(int, VERSION.split("."))]


def changed_s(program: str) -> int:
    """Return when a program was last changed."""
    return int(Path(program).stat().st_mtime)


def note_failure(cause: str) -> None:
    """Leave word of why there is no wfsim."""
    write_note("failure.json", {"cause": cause, "means": means()})


def known_failure() -> str | None:
    """Return why the last install failed, unless the user has since installed something that may help."""
    failure = read_note("failure.json")
    if failure and failure.get("means") == means():
        return failure["cause"]
    return None


def means() -> list[str]:
    """Return what an install has to work with."""
    return [VERSION, *find_all("wfsim", "uv", *PYTHONS)]


def install_and_wait() -> None:
    """Start an install unless one is under way, and wait for its end, within reason."""
    deadline = time.monotonic() + INSTALL_WAIT_S
    start_installer()
    while is_installing():
        if time.monotonic() > deadline:
            note_failure(STILL_INSTALLING)
            return
        time.sleep(0.1)


def is_installing() -> bool:
    """Tell whether an installer has lately shown that it is alive."""
    try:
        return is_recent((data_folder() / "installing").stat().st_mtime)
    except FileNotFoundError:
        return False


def is_recent(touched_s: float) -> bool:
    """Tell whether an installer that last touched its sign at this time is still alive."""
    return abs(time.time() - touched_s) < SILENT_WHEN_DEAD_S


def claim_the_install() -> bool:
    """Put up the sign, and tell whether this session is the one to install. Only one can make a given file.

    A dead installer's sign is renewed, and never removed: by then it might be another session's new one.
    """
    sign = claim = data_folder() / "installing"
    with suppress(FileNotFoundError):
        touched_s = sign.stat().st_mtime
        if is_recent(touched_s):
            return False
        claim = sign.with_name(f"installing-after-{touched_s}")
    is_first = False
    with suppress(FileExistsError):
        claim.touch(exist_ok=False)
        is_first = True
    with suppress(FileNotFoundError):
        os.utime(sign, (time.time(), time.time()))  # by this machine's clock, and not a file server's
    return is_first


def start_installer() -> None:
    """Start installer.py in the background, where it outlives the session, unless it is at work already."""
    if not claim_the_install():
        return
    project = os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd())
    env = {**os.environ, "PATH": os.pathsep.join(search_path()), "CLAUDE_PROJECT_DIR": project}
    command = [sys.executable, "-B", "-E", "-s", str(SCRIPTS / "installer.py")]
    with (data_folder() / "install.log").open("ab") as log:
        start_detached(command, cwd=data_folder(), env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
