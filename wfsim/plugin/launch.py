"""From what Claude Code sends as it launches a workflow, to that Workflow and what earlier runs say of it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfsim.api.loading import Values, load_built_in, read_launched_script
from wfsim.api.sources import find_saved
from wfsim.claude.folders import settings_folder
from wfsim.claude.settings import read_claude_settings
from wfsim.learning.informed import AT_A_LAUNCH, informed
from wfsim.model.client import BUILT_IN_WORKFLOWS
from wfsim.model.errors import InputError
from wfsim.model.workflow import Workflow
from wfsim.plugin.answer import MAX_INPUT_BYTES
from wfsim.records.conversation import announced_agent_types, first_context_tokens, last_model_and_effort
from wfsim.records.files import as_text
from wfsim.script.script import Script
from wfsim.store.forecasts import save_forecast

if TYPE_CHECKING:
    from wfsim.forecast.results import Estimate
    from wfsim.learning.results import LiveForecast

_SESSION_CONTEXT_TRUST = 0.8


def launched_workflow(event: dict[str, Any], values: Values) -> Workflow:
    """Return the workflow that a launch is about to run. Raises InputError.

    Of `scriptPath`, `name` and `script`, the client runs the first that is there.
    """
    cwd = _working_folder(event)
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

    transcript = _transcript(event)
    return read_launched_script(
        content,
        file,
        values,
        args=launch.get("args"),
        cwd=cwd,
        session=session,
        infer_args=False,
        announced_types=announced_agent_types(transcript) if transcript else (),
    )


def with_past_evidence(workflow: Workflow, event: dict[str, Any], *, history: bool) -> Workflow:
    """Return a launch's workflow, narrowed by the project's earlier runs and by its session's transcript."""
    transcript = _transcript(event)
    if history:
        cwd = _working_folder(event)
        workflow = informed(workflow, cwd=cwd, history=True, transcript=transcript, effort=AT_A_LAUNCH)
    if transcript is None:
        return workflow
    from wfsim.records.observations import FIRST_CONTEXT

    if any(fact.key == FIRST_CONTEXT for fact in workflow.added_assumptions):  # real agents have shown it
        return workflow
    tokens = first_context_tokens(transcript)
    if tokens is None:
        return workflow
    from wfsim.learning.apply import with_first_context

    return with_first_context(workflow, tokens, None, _SESSION_CONTEXT_TRUST, "this session")


def resumed_run(
    workflow: Workflow,
    event: dict[str, Any],
    sizes: Mapping[str, float] | None = None,
    *,
    values: Values | None = None,
    history: bool = True,
) -> LiveForecast | None:
    """Return the forecast of the run that a launch resumes, with this launch's script and args.

    It is None for a first launch, and where the run's files do not tell. The whole job is then the price. The client
    looks for the run only in the conversation that resumes it, and so does this.
    """
    transcript = _transcript(event)
    launch = event["tool_input"]
    run_id = launch.get("resumeFromRunId")
    if not (run_id and transcript and isinstance(workflow, Script)):
        return None
    from wfsim.api.watching import progress

    try:
        live = progress(
            transcript.with_suffix("") / "subagents" / "workflows" / Path(str(run_id)).name,
            script=workflow.reading.outline.program.main.text,
            args=launch.get("args"),
            sizes=sizes or None,
            values=values,
            history=history,
            with_resume=True,
        )
    except InputError:
        return None
    return live if live.resume and not live.is_floor else None


def keep_forecast(estimate: Estimate, event: dict[str, Any], decision: str | None) -> None:
    """Keep a launch's forecast, to be set beside the bill. Nothing here may cost the user the price."""
    with suppress(Exception):
        save_forecast(
            estimate,
            session=as_text(event.get("session_id")) or "",
            launch=as_text(event.get("tool_use_id")),
            is_relaunch=bool(event["tool_input"].get("resumeFromRunId")),
            decision=decision,
        )


def _working_folder(event: dict[str, Any]) -> Path:
    return Path(_text(event, "cwd") or Path.cwd())


def _transcript(event: dict[str, Any]) -> Path | None:
    written = _text(event, "transcript_path")
    return Path(written) if written else None


def _read(path: Path) -> tuple[bytes, str]:
    """Return the content of a script, and its name for messages."""
    # A pipe would keep the hook waiting until it times out, which lets the launch through.
    if not path.is_file():
        raise InputError("no such file.", at=str(path))
    with path.open("rb") as file:
        return file.read(MAX_INPUT_BYTES), str(path)


def _model_and_effort(event: dict[str, Any]) -> tuple[str | None, str | None]:
    """Return the session's model and level of effort, as the event names them or else as the transcript shows them.

    A hook is told the effort, unless the model has none. The mod is not.
    """
    model = _text(event, "model")
    effort = _text(event["effort"], "level") if isinstance(event.get("effort"), dict) else None
    transcript = _transcript(event)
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
