"""Reads the script of a run that is being watched, and what the project's earlier runs say of it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from wfsim.api.scripts import read_launched_script
from wfsim.claude.settings import read_claude_settings
from wfsim.model.errors import InputError
from wfsim.records.files import is_folder
from wfsim.records.follow import Snapshot
from wfsim.script.script import Script
from wfsim.store.database import Database
from wfsim.store.earlier import Job, earlier_runs
from wfsim.store.job_sizes import job_sizes
from wfsim.store.projects import Project
from wfsim.store.relevance import weighed_observations
from wfsim.tracking.live import Method, unusable_script

_STORE_WAIT_S = 1.0


def with_script(method: Method, snapshot: Snapshot, values: Mapping[str, Any], history: bool) -> Method:
    """Return the method with the run's script, or the reason why that is of no use.

    Raises InputError only for the caller's `values`.
    """
    cwd = _working_folder(snapshot)
    try:
        script = _read(snapshot, cwd)
    except InputError as error:
        return replace(method, script=unusable_script(error))
    script = script.with_values(values)
    if history:
        with suppress(Exception):  # Whatever is in the store, it must not cost the user a forecast.
            return _with_history(method, script, snapshot, cwd)
    return replace(method, script=script)


def _working_folder(snapshot: Snapshot) -> Path:
    """Return where the run was launched or, if that is not on this machine, the current folder."""
    cwd = snapshot.launches[-1].cwd if snapshot.launches else None
    if cwd and is_folder(Path(cwd)):
        return Path(cwd)
    return Path.cwd()


def _read(snapshot: Snapshot, cwd: Path) -> Script:
    run = snapshot.run
    if snapshot.launches:
        launch = snapshot.launches[-1]
        session = read_claude_settings(cwd, model=launch.model, effort=launch.effort)
    else:
        session = read_claude_settings(cwd)
    return read_launched_script(
        str(run.script).encode(errors="replace"),
        f"{run.name}.js",
        values=None,
        args=run.args,
        cwd=cwd,
        session=session,
        infer_args=not snapshot.has_args,
    )


def _with_history(method: Method, script: Script, snapshot: Snapshot, cwd: Path) -> Method:
    """Return the method with what the store holds of earlier runs, as the price at the launch had it."""
    run = snapshot.run
    job = Job.of(script.name, run.script, run.args, has_unknown_args=not snapshot.has_args)
    with Database(_STORE_WAIT_S) as database:
        stored = earlier_runs(database, Project.at(cwd), job, now=time.time())
    earlier = [one for one in stored if one.run.id != run.id]

    observations = weighed_observations(script, earlier)
    sizes = {key: size.value for key, size in job_sizes(script, earlier).items()}
    notices = (*method.notices, *database.notices)
    return replace(method, script=script.with_values(sizes), history=observations, notices=notices)
