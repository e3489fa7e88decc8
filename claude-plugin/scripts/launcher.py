"""Runs wfsim for the plugin, and has it installed first if need be.

    launcher.py install      at a session's start: begin an install if one is due, even after a failure
    launcher.py news         say what came of it, or print `installing`
    launcher.py find         print the command that runs wfsim, as JSON
    launcher.py later        hand the mod's request to a wfsim that outlives the session
    launcher.py launch       where no mod runs: answer the PreToolUse hook of a Workflow call
    launcher.py wfsim ARGS   where no mod runs: run wfsim for the skill

This folder runs before anything is installed, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True  # the plugin's folder is the client's
sys.path.insert(0, str(Path(__file__).parent))

from finding import (  # noqa: E402
    data_folder,
    find_wfsim,
    installed_command,
    is_installing,
    missing_parts,
    recorded_command,
    start_installer,
    terminal_command,
)
from programs import UnavailableError, last_line, run_briefly, start_detached  # noqa: E402

PRICE_TIMEOUT_S = 45
"""With the wait for an install, this stays under the hook's timeout, which would say nothing."""
CAPS = ("CAP_USD", "SESSION_CAP_USD", "FIVE_HOUR_CAP_PERCENT", "WEEKLY_CAP_PERCENT")
LIMITS = {"--ask-over": "ASK_OVER", "--deny-over": "DENY_OVER"}
NOT_SET = ("", "none", "off")
CAP_NOT_IN_FORCE = (
    "Your cap is NOT in force: this Claude Code is too old for it, or has mods turned off, "
    "or one of the plugin's options in settings.json is not in quotes."
)


def main(argv: list[str]) -> int:
    """Do what the first argument names, and return the exit code."""
    if argv == ["install"]:
        if not recorded_command() or missing_parts():
            start_installer()
    elif argv == ["news"]:
        print(news())
    elif argv == ["find"]:
        print(json.dumps(find_wfsim()))
    elif argv == ["later"]:
        hand_over(sys.stdin.buffer.read())
    elif argv == ["launch"]:
        print(json.dumps(answer_launch(sys.stdin.buffer.read())))
    elif argv[:1] == ["wfsim"]:
        return subprocess.call([*find_wfsim(tries_again=True), *argv[1:]])
    else:
        raise UnavailableError(__doc__)
    return 0


def news() -> str:
    """Return what to say of the install: the first time, how to run wfsim. Raises UnavailableError."""
    if is_installing():
        return "installing"
    installed_command()
    for requirement, cause in missing_parts().items():
        raise UnavailableError(f"it needs {requirement}, but {cause}")
    told = data_folder() / "told"
    if told.exists() or not terminal_command().exists():
        return ""
    told.touch()
    return f"wfsim is installed. Try /wfsim history here, or in a terminal: {terminal_command()}"


def hand_over(request: bytes) -> None:
    """Start `wfsim plugin` on a request, and leave it running. The session is ending, so this waits for nothing."""
    command = recorded_command()
    if command:
        quiet = subprocess.DEVNULL
        child = start_detached([*command, "plugin"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        with child.stdin:
            child.stdin.write(request)


def answer_launch(event: bytes) -> dict:
    """Return the hook's answer: the price or why there is none, and a warning if a cap is not in force."""
    flags = [f"{flag}={option(name)}" for flag, name in LIMITS.items() if is_set(option(name))]
    try:
        answer = price(event, flags)
    except Exception as error:  # the client would let a crash pass in silence
        answer = no_price(str(error), is_limited=bool(flags))
    if any(is_set(option(name)) for name in CAPS):
        answer["systemMessage"] = f"{answer.get('systemMessage', '')}\n{CAP_NOT_IN_FORCE}".strip()
    return answer


def price(event: bytes, flags: list[str]) -> dict:
    """Return what `wfsim hook` answers. Raises UnavailableError."""
    command = [*find_wfsim(tries_again=True), "hook", *flags]
    finished = run_briefly(command, given=event, timeout_s=PRICE_TIMEOUT_S)
    try:
        answer = json.loads(finished.stdout)
    except ValueError:
        answer = None
    if finished.returncode != 0 or not isinstance(answer, dict):
        raise UnavailableError(f"{command[0]} failed ({last_line(finished)})")
    return without_approval(answer)


def without_approval(answer: dict) -> dict:
    """Return only the parts of an answer that inform, ask or refuse. The plugin never approves or rewrites."""
    kept = {"systemMessage": str(answer.get("systemMessage", ""))}
    specific = answer.get("hookSpecificOutput", {})
    keys = ["hookEventName", "additionalContext"]
    if specific.get("permissionDecision") in ("ask", "deny"):
        keys += ["permissionDecision", "permissionDecisionReason"]
    if specific:
        kept["hookSpecificOutput"] = {key: specific[key] for key in keys if key in specific}
    return kept


def no_price(cause: str, *, is_limited: bool) -> dict:
    """Return the answer for a launch without a price. As in `wfsim hook`, a limit that is set then asks."""
    line = f"wfsim could not price this launch: {cause}"
    answer: dict = {"systemMessage": line}
    if is_limited:
        answer["hookSpecificOutput"] = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "ask",
            "permissionDecisionReason": f"{line}\nIt has not been checked against your limit.",
        }
    return answer


def option(name: str) -> str:
    """Return one of the plugin's options, or the variable that beats it. The client passes only those that are set."""
    variable = os.environ.get(f"WFSIM_{name}", "").strip()
    return variable or os.environ.get(f"CLAUDE_PLUGIN_OPTION_{name}", "").strip()


def is_set(text: str) -> bool:
    """Tell whether an option or a variable asks for a limit."""
    return text.lower() not in NOT_SET


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    sys.stderr.reconfigure(encoding="utf-8")
    try:
        sys.exit(main(sys.argv[1:]))
    except (UnavailableError, OSError) as error:
        sys.exit(str(error))
