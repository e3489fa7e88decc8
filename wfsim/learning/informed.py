"""Sharpens a workflow with what is known of real runs: the user's earlier ones, and the pilots that they name."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from wfsim.model.inputs import Source
from wfsim.model.run import Run
from wfsim.model.workflow import Workflow
from wfsim.notices import about_history
from wfsim.store.catching_up import ReadingLimit, catch_up_briefly
from wfsim.store.database import Database
from wfsim.store.projects import Project
from wfsim.store.readings import known_windows
from wfsim.store.runs import OTHER_RUNS, OWN_RUNS, EarlierRun, Upcoming, earlier_runs

if TYPE_CHECKING:
    from wfsim.records.observations import Observation

AT_A_COMMAND = ReadingLimit(runs=OWN_RUNS + OTHER_RUNS, bytes=12_000_000)
AT_A_LAUNCH = ReadingLimit(runs=2, bytes=800_000)
_WAIT_S = 1.0
"""For another process's lock."""


def informed(
    workflow: Workflow,
    *,
    cwd: Path,
    history: bool,
    pilots: Sequence[str | PathLike[str] | Run] = (),
    transcript: Path | None = None,
    effort: ReadingLimit = AT_A_COMMAND,
) -> Workflow:
    """Return the workflow narrowed by pilots and, with `history`, by the runs of the project at `cwd`.

    `transcript` is that of the session that launches it. Raises InputError for a pilot, and never for history.
    """
    observations: list[Observation] = []
    if pilots:
        from wfsim.learning.pilots import read_pilots

        workflow, observations = read_pilots(workflow, pilots, cwd)

    if not history:
        return _narrowed(workflow, [], observations)
    try:
        project = Project.at(cwd, transcript)
        with Database(_WAIT_S) as database:
            catch_up_briefly(database, project, workflow=workflow.name, limit=effort)
            earlier = earlier_runs(database, project, _job_of(workflow), now=time.time())
            windows = known_windows(database)
        learnt = _narrowed(workflow, earlier, observations)
        return replace(learnt, windows=windows).with_notices(*database.notices)
    except Exception as error:  # Whatever is in the store, it must not cost the user a forecast.
        notice = about_history.history_failed(error=f"{type(error).__name__}: {error}")
        return _narrowed(workflow.with_notices(notice), [], observations)


def _narrowed(workflow: Workflow, earlier: Sequence[EarlierRun], pilots: Sequence[Observation]) -> Workflow:
    if not (earlier or pilots):
        return workflow
    from wfsim.learning.history import with_history

    return with_history(workflow, earlier, pilots)


def _job_of(workflow: Workflow) -> Upcoming:
    if workflow.sites is None:
        return Upcoming.of(workflow.name, None, None)
    from wfsim.script.script import Script

    assert isinstance(workflow, Script)
    outline = workflow.reading.outline
    is_inferred = any(own.source == Source.INFERRED for own in workflow.assumptions)
    has_unknown_args = outline.args is None and is_inferred
    text = outline.program.main.text
    return Upcoming.of(workflow.name, text, outline.args, has_unknown_args=has_unknown_args)
