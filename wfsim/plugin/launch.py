"""From what Claude Code sends as it launches a workflow, to that Workflow."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from wfsim.model.errors import InputError, Problem

if TYPE_CHECKING:
    from wfsim.model.workflow import Workflow

MAX_INPUT_BYTES = 20_000_000


def read_event(stream: BinaryIO) -> dict[str, Any] | None:
    """Return what Claude Code sent, or None if it is about something other than a launch."""
    content = stream.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(f"the hook's input is over {MAX_INPUT_BYTES // 10**6} MB.")
    event = _json_in(content)
    if not isinstance(event, dict):
        raise InputError("the hook's input is not the JSON object that Claude Code sends.")
    if event.get("tool_name", "Workflow") != "Workflow":
        return None
    if event.get("hook_event_name", "PreToolUse") != "PreToolUse":
        return None
    if not isinstance(event.get("tool_input"), dict):
        raise InputError("the hook's input has no `tool_input`.")
    return event


def working_folder(event: dict[str, Any]) -> Path:
    """Return the folder that the session works in."""
    return Path(_text(event, "cwd") or Path.cwd())


def transcript_path(event: dict[str, Any]) -> Path | None:
    """Return the session's transcript, if the event names one."""
    written = _text(event, "transcript_path")
    return Path(written) if written else None


def is_relaunch(event: dict[str, Any]) -> bool:
    """Return whether the launch resumes an earlier run."""
    return bool(event["tool_input"].get("resumeFromRunId"))


def killed_after_s() -> float | None:
    """Return how long the client that runs this hook waits for a workflow, or None if it waits to the end."""
    from wfsim.model.client import BACKGROUND_CEILING_S

    if os.environ.get("CLAUDE_CODE_ENTRYPOINT") != "sdk-cli":  # which is `claude -p`
        return None
    try:
        return float(os.environ["CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"]) / 1000 or None
    except (KeyError, ValueError):
        return BACKGROUND_CEILING_S


def launched_workflow(event: dict[str, Any], values: dict[str, Any]) -> "Workflow":
    """Return the workflow that a launch is about to run. Raises InputError.

    Of `scriptPath`, `name` and `script`, the client runs the first that is there.
    """
    from wfsim.api.loading import load_built_in
    from wfsim.api.scripts import read_launched_script
    from wfsim.api.sources import find_saved
    from wfsim.claude.folders import settings_folder
    from wfsim.claude.settings import read_claude_settings
    from wfsim.model.client import BUILT_IN_WORKFLOWS
    from wfsim.records.conversation import announced_agent_types

    cwd = working_folder(event)
    launch = event["tool_input"]
    model, effort = _model_and_effort(event)
    session = read_claude_settings(settings_folder(cwd), model=model, effort=effort)

    if written := _text(launch, "scriptPath"):
        content, file = _read(cwd / Path(written).expanduser())
    elif name := _text(launch, "name"):
        saved = find_saved(name, cwd) or find_saved(name, settings_folder(cwd))
        if saved is None and name in BUILT_IN_WORKFLOWS:
            return load_built_in(name, values, session)
        if saved is None:
            raise InputError(f"`{name}` is in no .claude/workflows folder, and in no installed plugin.")
        content, file = _read(saved)
    elif script := _text(launch, "script"):
        content = script.encode(errors="replace")
        file = "script"
    else:
        raise InputError("the launch has no `script`, `scriptPath` or `name`.")

    transcript = transcript_path(event)
    announced = announced_agent_types(transcript) if transcript else set()
    return read_launched_script(
        content,
        file,
        values,
        args=launch.get("args"),
        cwd=cwd,
        session=session,
        infer_args=False,
        announced_types=announced,
    )


def _read(path: Path) -> tuple[bytes, str]:
    """Return the content of a script, and its name for messages."""
    # A pipe would keep the hook waiting until it times out, which lets the launch through.
    if not path.is_file():
        raise InputError(Problem("no such file.", str(path)))
    with path.open("rb") as file:
        return file.read(MAX_INPUT_BYTES), str(path)


def _model_and_effort(event: dict[str, Any]) -> tuple[str | None, str | None]:
    """Return the session's model and level of effort, as the event names them or else as the transcript shows them.

    A hook is told the effort, unless the model has none. The mod is not.
    """
    from wfsim.records.conversation import last_model_and_effort

    model = _text(event, "model")
    effort = _text(event["effort"], "level") if isinstance(event.get("effort"), dict) else None
    transcript = transcript_path(event)
    if transcript is None or (model and effort):
        return model, effort
    last_model, last_effort = last_model_and_effort(transcript)
    return model or last_model, effort or last_effort


def _text(fields: dict[str, Any], key: str) -> str | None:
    """Return a field that holds more than white space, or else None."""
    value = fields.get(key)
    if isinstance(value, str) and value.strip():
        return value
    return None


def _json_in(content: bytes) -> Any:
    """Return the value that some JSON holds, or None if it is no JSON."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
