"""From what `--pilot` names to observations, and to the words that say which runs they are."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from os.path import lexists
from pathlib import Path
from typing import NamedTuple

from wfsim.calibration.observations import Observation
from wfsim.calibration.pilots import pilot_observations
from wfsim.model.errors import InputError, Problem
from wfsim.model.run import Run
from wfsim.model.workflow import Assumption, Notice, Workflow
from wfsim.records.read import read_run
from wfsim.records.record import record_in
from wfsim.records.run_files import RunFiles, find_runs, newest_first
from wfsim.store.projects import Project

_MOST_RUNS_TRIED = 200


class Pilots(NamedTuple):
    """What some pilots show, and what the report says of them."""

    observations: list[Observation]
    named: list[Assumption]
    notices: list[Notice]


def read_pilots(workflow: Workflow, references: Sequence[str | PathLike[str] | Run], cwd: Path) -> Pilots:
    """Return what the pilots show of a workflow. Raises InputError."""
    runs = []
    notices: list[Notice] = []
    for reference in references:
        if isinstance(reference, Run):
            runs.append(reference)
        elif str(reference).strip().lower() == "last" and not lexists(reference):
            runs.append(_last_run(workflow, Project.at(cwd), notices))
        else:
            runs.append(read_run(str(reference), workflow.settings))
    for run in runs:
        notices += [Notice(doubt.code, f"In the pilot: {doubt.message}") for doubt in run.doubts_about_sizes]
    names = ", ".join(dict.fromkeys(map(_described, runs)))
    return Pilots(pilot_observations(workflow, runs), [Assumption("pilot", names, "pilot")], notices)


def _last_run(workflow: Workflow, project: Project, notices: list[Notice]) -> Run:
    """Return the project's last run of a workflow. With none, return the nearest to that, and add a warning.

    A scenario need not have its script's name, but a script learns nothing from another's run elsewhere.
    """
    everywhere = find_runs()
    folders = set(project.folders())
    here = [files for files in everywhere if files.session and files.session.parent in folders]
    own = _newest_readable(here, workflow, name=workflow.name)
    if own:
        return own

    nearest = _newest_readable(here, workflow) or _newest_readable(everywhere, workflow, name=workflow.name)
    run = nearest or read_run("last", workflow.settings)
    lack = f"This project has no run of {workflow.name}"
    if nearest is None and workflow.sites:
        message = f"{lack}, and the newest elsewhere is {_described(run)}. To use it, give its id."
        raise InputError(Problem(message, "--pilot last"))
    is_here = any(files.id == run.id for files in here)
    where = "" if is_here else ", from another project"
    notices.append(Notice("other_pilot", f"{lack}, so the pilot is {_described(run)}{where}."))
    return run


def _newest_readable(runs: list[RunFiles], workflow: Workflow, name: str | None = None) -> Run | None:
    """Return the newest of some runs that can be read, and that has this name if one is given."""
    for files in newest_first(runs)[:_MOST_RUNS_TRIED]:
        with suppress(InputError):
            if name is None or _name_of(files) == name:
                return read_run(files.path, workflow.settings)
    return None


def _name_of(files: RunFiles) -> str | None:
    record = record_in(files.record)
    if record and record.name:
        return record.name
    return files.script_name()


def _described(run: Run) -> str:
    """Return a run's id, with its workflow and its date where they are known."""
    text = run.id
    if run.name != run.id:
        text += f" of {run.name}"
    if run.started_at:
        text += f" on {run.started_at.astimezone():%Y-%m-%d}"
    return text
