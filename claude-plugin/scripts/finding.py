"""Which wfsim the plugin runs, and where it keeps its own."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

PROTOCOL = b"wfsim-plugin 1"
"""What `wfsim plugin --protocol` prints. An older wfsim does not, nor does another program of that name."""
CHECK_TIMEOUT_S = 15
SCRIPTS = Path(__file__).resolve().parent


class UnavailableError(Exception):
    """wfsim cannot be run, or gave no answer. The message says why, as the end of a sentence."""


def data_folder() -> Path:
    """Return the plugin's folder for data. The client names it to hooks, but not to the mod or the skill."""
    config = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    folder = Path(config).expanduser() / "plugins" / "data" / "wfsim-wfsim"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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


def find_wfsim(*, wait_s: float) -> list[str]:
    """Return the command that runs wfsim, waiting so long for it to be installed. Raises UnavailableError."""
    command = command_on_path() or own_command()
    if command:
        return command
    # After a failure each session tries again, but behind the scenes: an index that is down takes minutes to say so.
    if wait_s > 0 and not read_note("failure.json"):
        with suppress(subprocess.TimeoutExpired):
            start_installer().wait(wait_s)
    command = command_on_path() or own_command()
    if command:
        return command
    raise UnavailableError(why_missing())


def why_missing() -> str:
    """Return why there is no wfsim to run."""
    cause = "the plugin is still installing wfsim"
    failure = read_note("failure.json")
    if failure:
        cause = f"the plugin could not install wfsim ({failure.get('cause')})"
    check = read_note("path.json")
    if shutil.which("wfsim") and check.get("problem"):
        cause = f"{check['problem']}, and {cause}"
    return cause


def command_on_path(*, check_again: bool = False) -> list[str] | None:
    """Return the `wfsim` on the PATH, if it is this project's and new enough. The verdict is remembered."""
    program = shutil.which("wfsim")
    if not program:
        return None
    identity = [program, Path(program).stat().st_mtime_ns]
    check = read_note("path.json")
    if check_again or check.get("identity") != identity:
        check = {"identity": identity, "problem": problem_with([program]) or older_release(program)}
        with suppress(OSError):
            write_note("path.json", check)
    if check.get("problem"):
        return None
    return [program]


def problem_with(command: list[str]) -> str | None:
    """Return why a program cannot serve as wfsim, or None if it can."""
    try:
        finished = run_briefly([*command, "plugin", "--protocol"], given=b"", timeout_s=CHECK_TIMEOUT_S)
    except UnavailableError as error:
        return str(error)
    if finished.stdout.strip() != PROTOCOL:
        return f"{command[0]} is too old, broken, or another program"
    return None


def older_release(program: str) -> str | None:
    """Return a complaint if a wfsim is older than the plugin, and so lacks the fixes that came with it."""
    try:
        printed = run_briefly([program, "--version"], given=b"", timeout_s=CHECK_TIMEOUT_S).stdout
    except UnavailableError as error:
        return str(error)
    theirs = re.match(r"wfsim (\d+(?:\.\d+)*)", printed.decode(errors="replace"))
    ours = json.loads((SCRIPTS.parent / ".claude-plugin" / "plugin.json").read_bytes())["version"]
    if theirs and [*map(int, theirs[1].split("."))] < [*map(int, ours.split("."))]:
        return f"{program} is version {theirs[1]}, which is older than the plugin"
    return None


def own_command() -> list[str] | None:
    """Return the command of the plugin's own wfsim, if that is installed."""
    installed = read_note("installed.json")
    if installed and Path(installed["python"]).exists() and Path(installed["code"]).exists():
        return [installed["python"], "-I", installed["code"]]
    return None


def start_installer(*flags: str) -> subprocess.Popen:
    """Start installer.py in the background, where it outlives the session. It does nothing if nothing is due."""
    with (data_folder() / "install.log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-B", "-E", "-s", str(SCRIPTS / "installer.py"), *flags],
            cwd=data_folder(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def run_briefly(command: list[str], *, given: bytes, timeout_s: float) -> subprocess.CompletedProcess:
    """Run a program, and end it and its children if it takes too long. Raises UnavailableError."""
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        raise UnavailableError(f"{command[0]} cannot be run ({error.strerror})") from None
    try:
        printed, complained = child.communicate(given, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        if os.name == "nt":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        raise UnavailableError(f"{command[0]} gave no answer in {timeout_s:g} seconds") from None
    return subprocess.CompletedProcess(command, child.returncode, printed, complained)


def last_line(finished: subprocess.CompletedProcess) -> str:
    """Return the last line of a failed program's errors, safe to show. The hints that uv adds do not count."""
    lines = finished.stderr.decode(errors="replace").splitlines()
    lines = [line.strip() for line in lines if line.strip() and not line.startswith("hint:")]
    if not lines:
        return f"exit code {finished.returncode}"
    return "".join(letter for letter in lines[-1][:200] if letter.isprintable())
