"""`wfsim hook`. Claude Code takes exit code 2 for a block, so whatever goes wrong here is told in the answer."""

import atexit
import gc
import json
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wfsim.cli import options
from wfsim.model.errors import InputError, Problem
from wfsim.report.hook import Limits, answer, no_estimate

if TYPE_CHECKING:
    from wfsim.model.workflow import Workflow

MAX_INPUT_BYTES = 20_000_000
TRIALS = 250
"""Someone is waiting. The high cost is then within about 7% of what 1,000 trials give."""
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""Much of a short process's time goes to collecting garbage among its imports, and again as it exits."""


def command(
    context: typer.Context,
    ask_over: Annotated[
        str | None,
        typer.Option(metavar="USD", help="Ask before a launch whose high cost (p90) is over this."),
    ] = None,
    deny_over: Annotated[
        str | None, typer.Option(metavar="USD", help="Refuse a launch whose high cost is over this.")
    ] = None,
    sets: options.Set = None,
    trials: options.Trials = TRIALS,
    seed: options.Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Price a workflow as Claude Code launches it.

    Run it as a PreToolUse hook with the matcher `Workflow`: it reads the hook's JSON on stdin.
    """
    from wfsim import api

    limits = Limits(
        None if ask_over is None else options.dollars_from("--ask-over", ask_over),
        None if deny_over is None else options.dollars_from("--deny-over", deny_over),
    )
    event = context.obj
    estimate = api.estimate(
        _workflow(event, options.values_from(sets)), trials=trials, seed=seed, advice=False
    )
    print(json.dumps(answer(estimate, limits, is_relaunch=bool(event["tool_input"].get("resumeFromRunId")))))


def main(argv: list[str]) -> None:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(command)
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        if "-h" in argv or "--help" in argv or sys.stdin.isatty():
            app(["--help"], prog_name="wfsim hook", standalone_mode=False)
        elif event := _launch_event():
            app(argv, prog_name="wfsim hook", standalone_mode=False, obj=event)
    except Exception as error:
        # Going by the look of a flag, so that a misspelt limit does not open the gate.
        is_limited = any(re.match(r"\W*(?:ask|deny|fail|over|max|limit|budget)", word, re.I) for word in argv)
        print(json.dumps(no_estimate(_cause(error), is_limited=is_limited)))
    finally:
        gc.set_threshold(*thresholds)


def _launch_event() -> dict[str, Any] | None:
    """What Claude Code sent, or None if it is about something other than a launch."""
    content = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(f"the hook's input is over {MAX_INPUT_BYTES // 10**6} MB.")
    event = _json_in(content)
    if not isinstance(event, dict):
        raise InputError("the hook's input is not the JSON object that Claude Code sends.")
    if (
        event.get("tool_name", "Workflow") != "Workflow"
        or event.get("hook_event_name", "PreToolUse") != "PreToolUse"
    ):
        return None
    if not isinstance(event.get("tool_input"), dict):
        raise InputError("the hook's input has no `tool_input`.")
    return event


def _workflow(event: dict[str, Any], values: dict[str, Any]) -> "Workflow":
    from wfsim.loading import load_script

    cwd, launch = Path(_text(event, "cwd") or Path.cwd()), event["tool_input"]
    content, name = _script(launch, cwd)

    def loaded(args: Any) -> "Workflow":
        return load_script(content, name, values, args=args, cwd=cwd, session_model=_text(event, "model"))

    # The client decodes an object or array that Claude sent as text. A script may expect to do so itself.
    args = launch.get("args")
    if isinstance(args, str) and isinstance(decoded := _json_in(args), dict | list):
        with suppress(InputError):
            return loaded(decoded)
    return loaded(args)


def _script(launch: dict[str, Any], cwd: Path) -> tuple[bytes, str]:
    from wfsim.script.saved import find_saved

    if written := _text(launch, "scriptPath"):
        path = cwd / Path(written).expanduser()
    elif script := _text(launch, "script"):
        return script.encode(errors="replace"), "script"
    elif not (name := _text(launch, "name")):
        raise InputError("the launch has no `script`, `scriptPath` or `name`.")
    elif saved := find_saved(name, cwd):
        path = saved
    else:
        raise InputError(
            f"`{name}` is in no .claude/workflows folder. Built-in and plugin workflows are not read."
        )
    if (
        not path.is_file()
    ):  # a pipe would keep the hook waiting until it times out, which lets the launch through
        raise InputError(Problem("no such file.", str(path)))
    with path.open("rb") as file:
        return file.read(MAX_INPUT_BYTES), str(path)


def _text(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    return value if isinstance(value, str) and value.strip() else None


def _json_in(content: str | bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(replace(error.problems[0], written=None, corrected=None))
    if hasattr(error, "format_message"):  # the parser's
        return f"{error.format_message().rstrip('.')}. Correct the hook's command in your settings."
    return (
        str(error) if isinstance(error, OSError) else f"a fault in wfsim ({type(error).__name__}: {error})."
    )
