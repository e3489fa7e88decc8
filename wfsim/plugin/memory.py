"""What a launch's price takes from the user's earlier runs, and what it leaves for later."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfsim.learning.informed import AT_A_LAUNCH, informed, with_session_context
from wfsim.model.errors import InputError
from wfsim.plugin.launch import is_relaunch, transcript_path, working_folder
from wfsim.records.files import as_text
from wfsim.store.forecasts import save_forecast

if TYPE_CHECKING:
    from wfsim.forecast.results import Estimate
    from wfsim.learning.results import LiveForecast
    from wfsim.model.workflow import Workflow


def with_past_evidence(workflow: Workflow, event: dict[str, Any], *, history: bool) -> Workflow:
    """Return a launch's workflow, narrowed by the project's earlier runs and by its session's transcript."""
    transcript = transcript_path(event)
    if history:
        cwd = working_folder(event)
        workflow = informed(workflow, cwd=cwd, history=True, transcript=transcript, effort=AT_A_LAUNCH)
    if transcript is None:
        return workflow
    return with_session_context(workflow, transcript)


def resumed_run(
    workflow: Workflow,
    event: dict[str, Any],
    sizes: Mapping[str, float] | None = None,
    *,
    values: Mapping[str, Any] | None = None,
    history: bool = True,
) -> LiveForecast | None:
    """Return the forecast of the run that a launch resumes, with this launch's script and args.

    It is None for a first launch, and where the run's files do not tell. The whole job is then the price. The client
    looks for the run only in the conversation that resumes it, and so does this.
    """
    transcript = transcript_path(event)
    if not is_relaunch(event) or transcript is None:
        return None
    from wfsim.api.watching import progress
    from wfsim.script.answer import Answer
    from wfsim.script.script import Script

    if not isinstance(workflow, Script):
        return None
    launch = event["tool_input"]
    try:
        live = progress(
            transcript.with_suffix("")
            / "subagents"
            / "workflows"
            / Path(str(launch["resumeFromRunId"])).name,
            script=workflow.reading.outline.program.main.text,
            args=launch.get("args"),
            sizes=Answer(sizes) if sizes else None,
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
            is_relaunch=is_relaunch(event),
            decision=decision,
        )
