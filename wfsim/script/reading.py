"""From a script's bytes, and what `--set` changes in it, to a Script."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from wfsim.model.errors import InputError, Problem
from wfsim.model.files import WorkingFolder
from wfsim.model.inputs import Input
from wfsim.model.overrides import Flag
from wfsim.model.workflow import Assumption
from wfsim.script import built_in, description, files
from wfsim.script.discover.attempts import FindWorkflow, Launch
from wfsim.script.discover.outline import Outline, outline_of
from wfsim.script.overrides import Changes
from wfsim.script.plan.pool import Pool
from wfsim.script.sandbox.execution import Setup
from wfsim.script.sandbox.program import Program, checked_source
from wfsim.script.script import Reading, Script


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
    launch = Launch(_as_plain_json(args), infer_args, built_in.or_built_in(find_workflow), find_script)
    source, meta = checked_source(content, name)
    known_types = None if agent_types is None else tuple(agent_types)
    program = Program(
        source, agent_types=known_types, is_git_repository=is_git_repository, is_place_sure=is_place_sure
    )
    reading = Reading(
        name=meta["name"],
        origin=origin,
        outline=built_in.with_measured_usage(_outline(program, launch)),
        settings=dict(settings or {}),
        sources=tuple(sources),
        phase_models=_phase_models(meta),
    )
    if folder:
        reading = replace(
            reading,
            outline=files.with_listed_files(reading.outline, folder),
            count_files=folder.count,
            item_tokens=files.item_tokens_of_prompts(reading.outline, folder),
        )
    return script_of(reading, values or {}, givens={})


def script_of(reading: Reading, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Script:
    """Return the script with the quantities that were given, and then what `--set` changes. Raises InputError."""
    outline = reading.outline
    if reading.past is not None:
        outline = built_in.as_left_out(outline)
    setup = Setup(outline.args, outline.fixed, past=reading.past)
    changes = Changes(outline, reading.settings, setup, reading.count_files, givens)
    for key, value in values.items():
        changes.apply(Flag(key, value))

    settings = changes.settings()
    item_tokens = {**reading.item_tokens, **files.item_tokens_of_lists(outline, changes.inputs.values())}
    stages = tuple(
        changes.stage(cast, settings, item_tokens.get(cast.name)) for cast in outline.naming.stages
    )
    pool = Pool(outline, list(changes.inputs.values()), changes.setup)
    inputs = description.inputs_by_cost(outline, stages, settings, changes)
    return Script(
        name=reading.name,
        origin=reading.origin,
        settings=settings,
        stages=stages,
        inputs={one.key: description.with_stages(one, outline) for one in inputs},
        work_unit=description.work_unit(pool.inputs),
        factors=pool.factors,
        own_assumptions=description.assumptions(
            outline, stages=stages, sources=reading.sources, changes=changes
        ),
        own_notices=(
            *description.notices(outline, inputs),
            *description.ignored_phase_models(reading.phase_models, stages, settings),
        ),
        sites=outline.sites,
        unpriced=outline.unpriced,
        reading=reading,
        values=dict(values),
        read_again=partial(script_of, reading),
        pool=pool,
    )


def _outline(program: Program, launch: Launch) -> Outline:
    """Return the script's outline. Raises InputError.

    The client decodes args that are text with a JSON object or array in it. Older ones did not, so a script that
    cannot work with the decoded value gets the text.
    """
    if isinstance(launch.args, str) and launch.args.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError, InputError):
            decoded = _as_plain_json(json.loads(launch.args))
            return outline_of(program, launch._replace(args=decoded))
    return outline_of(program, launch)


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
