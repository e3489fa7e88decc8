"""Pilots: small real runs of a workflow, whose agents are observations at full weight."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil
from os import PathLike
from os.path import lexists
from pathlib import Path

from wfsim.learning.apply import typical_calls, with_observations
from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.model.fields import fold
from wfsim.model.inputs import Assumption, Source
from wfsim.model.naming import LONGEST_ID, label_stem
from wfsim.model.notice import Notice
from wfsim.model.run import RealCall, Run, arg_lengths
from wfsim.model.stage import Stage
from wfsim.model.workflow import W, Workflow
from wfsim.notices import about_history
from wfsim.records.observations import Observation, observe
from wfsim.records.read import read_run
from wfsim.records.record import record_in
from wfsim.records.run_files import RunFiles, find_runs, newest_first
from wfsim.store.projects import Project

_MOST_RUNS_TRIED = 200
_MOST_NAMES = 12
_LONGEST_NAME = 40
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")


def read_pilots(
    workflow: Workflow, references: Sequence[str | PathLike[str] | Run], cwd: Path
) -> tuple[Workflow, list[Observation]]:
    """Return the workflow with the pilots' names and warnings, and what they show of it. Raises InputError."""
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
        notices += [doubt.about("the pilot") for doubt in run.doubts_about_sizes]
    names = ", ".join(dict.fromkeys(map(_described, runs)))
    named = workflow.with_assumptions(Assumption("pilot", names, Source.PILOT.value)).with_notices(*notices)
    return named, pilot_observations(workflow, runs)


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
    pilot = _described(run)
    if nearest is None and workflow.sites:
        message = f"This project has no run of {workflow.name}, and the newest elsewhere is {pilot}."
        raise InputError(f"{message} To use it, give its id.", at="--pilot last")
    is_here = any(files.id == run.id for files in here)
    notices.append(about_history.other_pilot(workflow=workflow.name, pilot=pilot, is_from_here=is_here))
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


def with_pilots(workflow: W, runs: Sequence[Run]) -> W:
    """Return the workflow with what the runs measured in place of its roles and its guesses at fan-outs.

    Raises InputError for a run in which no agent of any stage ran to its end.
    """
    return with_observations(workflow, pilot_observations(workflow, runs))


def pilot_observations(workflow: Workflow, runs: Sequence[Run]) -> list[Observation]:
    """Return what the runs show of the workflow's stages. Raises InputError for a run that measures nothing."""
    # A run that is named twice counts once.
    by_content = {(run.id, run.ledger.requests.tokens.tobytes()): run for run in runs}
    observations = []
    for run in by_content.values():
        own = observe_stages(workflow, run)
        if not any(observation.agents for observation in own):
            raise InputError(_why_useless(workflow, run, own), at=f"--pilot {run.id}")
        observations += with_most_items(workflow, run, own)
    return observations


def observe_stages(workflow: Workflow, run: Run) -> list[Observation]:
    """Return an observation of each of the workflow's stages, from the run's calls that match it."""
    matcher = Matcher(workflow.stages)
    calls_by_stage: dict[str, list[int]] = {stage.name: [] for stage in workflow.stages}
    for place, call in enumerate(run.calls):
        for stage in matcher.stages_of(call):
            calls_by_stage[workflow.stages[stage].name].append(place)
    return observe(run, calls_by_stage)


def _why_useless(workflow: Workflow, run: Run, observations: Sequence[Observation]) -> str:
    matched = [observation.stage for observation in observations if observation.calls]
    if matched:
        return (
            f"no agent of {_quoted(matched)} ran to its end in this run, so it measures nothing. "
            "Replayed, failed and unfinished agents do not count. Use a run in which some completed."
        )
    theirs = [name for call in run.calls for name in (call.phase, label_stem(call.label)) if name]
    ours = [name for stage in workflow.stages for name in (stage.name, stage.phase) if name]
    return (
        f"no agent of this run matches a stage of {workflow.name}. The run's phases and labels: {_quoted(theirs)}. "
        f"The stages: {_quoted(ours)}. Give a stage the name of a phase, or of the start of a label."
    )


def _quoted(names: Sequence[str]) -> str:
    distinct = [f"`{name[:_LONGEST_NAME]}`" for name in dict.fromkeys(names)]
    return units.listed(distinct, most=_MOST_NAMES) or "none"


class Matcher:
    """Looks a workflow's stages up by their names and phases, however those are spelled.

    A scenario's author may name a stage after a phase or after the start of a label, and a pilot may come from
    another version of the script. So the names that the run gives its own stages are not enough.
    """

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._by_name: dict[str, list[int]] = {}
        self._by_phase: dict[str, list[int]] = {}
        for index, stage in enumerate(stages):
            self._by_name.setdefault(fold(stage.name), []).append(index)
            if stage.phase:
                self._by_phase.setdefault(fold(stage.phase), []).append(index)

    def stages_of(self, call: RealCall) -> list[int]:
        """Return the index of a call's stage, or of several that share its phase if no label parts them."""
        label = call.label.strip()[:LONGEST_ID]
        head = label.partition(":")[0]
        phase = fold(call.phase or "")

        with_its_phase = self._by_phase.get(phase, [])
        in_its_phase = with_its_phase or self._by_name.get(phase, [])
        named_by_label = self._first_named([label, head, label_stem(label)])
        named_by_start = self._first_named(_starts(head))
        # `review-summary` starts like `review`, but is not that stage if its phase is another's.
        by_label_and_phase = [stage for stage in named_by_label or named_by_start if stage in in_its_phase]

        surest_first = (
            by_label_and_phase,
            with_its_phase,  # Two phases of a script may use one label.
            named_by_label,
            in_its_phase,
            named_by_start,
            self._by_phase.get(fold(label_stem(label)), []),
        )
        return next((stages for stages in surest_first if stages), [])

    def _first_named(self, names: Iterable[str]) -> list[int]:
        """Return the stages with the first of these names that any has."""
        for name in map(fold, names):
            if name in self._by_name:
                return self._by_name[name]
        return []


def _starts(text: str) -> list[str]:
    """Return each start of a text that ends with a word or a number, the longest first."""
    return [text[: word.end()] for word in _WORD_OR_NUMBER.finditer(text)][::-1]


def with_most_items(workflow: Workflow, run: Run, observations: Sequence[Observation]) -> list[Observation]:
    """Return a run's observations, each with the items that its agents can have had.

    No file says so, and taking an agent that had one item for a batch of twenty would make the forecast far too low.
    A list that the run worked through tells. With none, the run is taken to have followed the workflow's file:
    `--set STAGE.per_agent` asks about the next run.
    """
    planned = typical_calls(workflow)
    if all(call.full_batch <= 1 for call in planned.values()):
        return list(observations)
    written = typical_calls(workflow.as_written())

    bounded = []
    for seen in observations:
        full_batch = planned[seen.stage].full_batch
        most_items = written[seen.stage].full_batch
        if seen.calls and _may_take_a_list(workflow, seen.stage):
            others = [other for other in observations if other.stage != seen.stage]
            most_items = _items_each(_lengths(run, others), seen.calls, full_batch) or most_items
        bounded.append(replace(seen, most_items=most_items))
    return bounded


def _may_take_a_list(workflow: Workflow, stage: str) -> bool:
    """Return whether a stage's items may come from args or results. A script's may be its own constants."""
    is_scenario = workflow.sites is None
    return is_scenario or any(stage in size.consumers for size in workflow.sizes)


def _lengths(run: Run, observations: Sequence[Observation]) -> list[int]:
    """Return the length of each list in a run's args, and of each that a stage's agents returned together."""
    lengths = list(arg_lengths(run.args).values())
    for seen in observations:
        totals: Counter[str] = Counter()
        for answer in seen.answers:
            totals.update(answer.lists)
        lengths += totals.values()
    return lengths


def _items_each(lengths: Sequence[int], calls: int, full_batch: float) -> float | None:
    """Return the items of each of some calls, by the list that they likeliest shared. None if no list fits."""
    as_planned = [length for length in lengths if ceil(length / full_batch) == calls]
    if as_planned:
        return max(as_planned) / calls
    in_smaller_batches = [length for length in lengths if calls <= length < calls * full_batch]
    if in_smaller_batches:
        return min(in_smaller_batches) / calls  # The shortest errs on the dear side.
    return None
