"""What the hook takes from the user's earlier runs, and what it leaves for later."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from wfsim.learning.informed import AT_A_LAUNCH, informed, with_session_context
from wfsim.plugin.launch import is_relaunch, transcript_path, working_folder
from wfsim.records.files import as_text
from wfsim.store.forecasts import save_forecast

if TYPE_CHECKING:
    from wfsim.forecast.results import Estimate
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


def keep_forecast(estimate: Estimate, event: dict[str, Any], answer: dict[str, Any]) -> None:
    """Keep a launch's forecast, to be set beside the bill. The answer is out, so nothing here may add to it."""
    with suppress(Exception):
        save_forecast(
            estimate,
            session=as_text(event.get("session_id")) or "",
            launch=as_text(event.get("tool_use_id")),
            is_relaunch=is_relaunch(event),
            decision=answer.get("hookSpecificOutput", {}).get("permissionDecision"),
        )
