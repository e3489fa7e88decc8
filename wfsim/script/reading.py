"""From a script's bytes, and what `--set` changes in it, to a Script."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from wfsim.model.errors import InputError, Problem
from wfsim.model.quantity import WorkingFolder
from wfsim.model.workflow import Assumption
from wfsim.script import built_in, files
from wfsim.script.discover.attempts import FindWorkflow, Invocation
from wfsim.script.discover.outline import Outline, outline_of
from wfsim.script.expectations import with_figures
from wfsim.script.sandbox.program import Program, checked_source
from wfsim.script.script import Figures, Reading, Script, script_of


def read_script(
    content: bytes,
    name: str,
    origin: str,
    *,
    args: Any = None,
    infer_args: bool = True,
    settings: Mapping[str, Any] | None = None,
    sources: Sequence[Assumption] = (),
    find_workflow: FindWorkflow | None = None,
    find_script: FindWorkflow | None = None,
    agent_types: Iterable[str] | None = None,
    is_git_repository: bool | None = None,
    is_place_sure: bool = True,
    folder: WorkingFolder | None = None,
    values: Mapping[str, Any] | None = None,
) -> Script:
    """Return the workflow that a script describes. Raises InputError.

    `name` is the file's, for messages, and `origin` names it on the command line.
    `args` are inferred if None, unless `infer_args` is false: the launch then has none.
    `settings` are the user's own in Claude Code, and `sources` say where each came from.
    `find_workflow` gives the content and file name of a saved workflow, and `find_script` those of a path.
    `agent_types` are all that the client would accept, and `is_git_repository` is of the working folder. Calls that
    these rule out throw. Without `is_place_sure`, they are priced all the same.
    `folder` has the real files that may size its lists and its agents.
    `values` are what `--set` changes.
    """
    source, meta = checked_source(content, name)
    known_types = None if agent_types is None else tuple(agent_types)
    program = Program(
        source, agent_types=known_types, is_git_repository=is_git_repository, is_place_sure=is_place_sure
    )
    invocation = Invocation(
        _as_plain_json(args), infer_args, built_in.or_built_in(find_workflow), find_script
    )
    reader = _Reader(program, meta, origin, invocation, dict(settings or {}), tuple(sources), folder)
    reading = reader.read(program, [Figures(meta.get("expect"), "`meta.expect`")])
    return script_of(reading, values or {}, givens={})


@dataclass(frozen=True)
class _Reader:
    """All that a script is read with. It is kept, since a constant that is set has the script read again."""

    program: Program
    meta: Mapping[str, Any]
    origin: str
    invocation: Invocation
    settings: Mapping[str, Any]
    sources: tuple[Assumption, ...]
    folder: WorkingFolder | None

    def read(self, program: Program, figures: Sequence[Figures]) -> Reading:
        """Return what a program does, with what is expected of it. Raises InputError."""
        reading = Reading(
            name=self.meta["name"],
            origin=self.origin,
            outline=built_in.with_measured_usage(_outline(program, self.invocation)),
            settings=self.settings,
            sources=self.sources,
            of_text=self._read_text,
            phase_models=_phase_models(self.meta),
        )
        if self.folder:
            reading = replace(
                reading,
                outline=files.with_listed_files(reading.outline, self.folder),
                count_files=self.folder.count,
                item_tokens=files.item_tokens_of_prompts(reading.outline, self.folder),
            )
        for written, where in figures:
            reading = with_figures(reading, written, where)
        return reading

    def _read_text(self, content: bytes, figures: Sequence[Figures]) -> Reading:
        source, _ = checked_source(content, self.program.main.name)
        return self.read(replace(self.program, main=source), figures)


def _outline(program: Program, invocation: Invocation) -> Outline:
    """Return the script's outline. Raises InputError.

    The client decodes args that are text with a JSON object or array in it. Older ones did not, so a script that
    cannot work with the decoded value gets the text.
    """
    if isinstance(invocation.args, str) and invocation.args.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError, InputError):
            decoded = _as_plain_json(json.loads(invocation.args))
            return outline_of(program, invocation._replace(args=decoded))
    return outline_of(program, invocation)


def _as_plain_json(args: Any) -> Any:
    """Return a copy of the args as the script will receive them. Raises InputError."""
    try:
        return json.loads(json.dumps(args, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(Problem(f"these are not plain JSON ({error}).", "--args")) from None


def _phases(meta: Mapping[str, Any]) -> list[dict[str, Any]]:
    phases = meta.get("phases")
    if not isinstance(phases, list):
        return []
    return [phase for phase in phases if isinstance(phase, dict)]


def _phase_models(meta: Mapping[str, Any]) -> dict[str, str]:
    """Return, by title, the model that `meta.phases` shows for each phase that has one."""
    models = {}
    for phase in _phases(meta):
        if isinstance(phase.get("model"), str) and phase["model"] != "inherit":
            models[str(phase.get("title"))] = phase["model"]
    return models
