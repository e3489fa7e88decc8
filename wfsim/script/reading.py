"""From a script's bytes, and what `--set` changes in it, to a Script.

What surrounds the script has its say here: the workflows that it calls, and the real files of the working folder.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

from wfsim.model.errors import InputError
from wfsim.model.inputs import Assumption, Source
from wfsim.model.quantity import Quantity, Unit, WorkingFolder, no_files
from wfsim.script.discover.attempts import FindWorkflow, Invocation
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.discover.outline import Outline, outline_of
from wfsim.script.expectations import with_figures
from wfsim.script.plan.pool import typical_execution
from wfsim.script.sandbox.program import STAND_IN_FILE, Program, checked_source
from wfsim.script.script import Reading, Script, script_of

LEAST_SHARE_OF_A_SUBSET = 0.1
"""A prompt that wants only some of the files, such as those that import something, gets from this share to all."""
_PATH = re.compile(r"(?<![\w./@\[\]-])[\w./@\[\]-]{1,300}\.\w{1,10}(?![\w/])")
_MOST_PATHS = 5_000
_PATHS_TRIED_FIRST = 100

_BUILT_IN = "deep-research"
_USAGE_OF_BUILT_IN = {"requests": "4 to 8", "displayed_tokens": "19k to 60k", "duration": "55s to 10m"}
_STAND_IN = b"""export const meta = { name: 'deep-research', description: 'A stand-in' }
const optionsOf = step => ({
  label: `deep-research-${step}`,
  phase: 'deep-research',
  schema: { type: 'object', properties: { [step]: { type: 'string' } } },
})
const ask = step => agent(`Research: ${step}`, optionsOf(step))
const several = (count, work) => parallel(Array(count).fill(work))
await ask('scope')
await several(5, () => ask('search'))
await several(22, () => ask('fetch'))
await several(25, () => several(3, () => ask('verify')))
const { synthesize } = await ask('synthesize')
return JSON.parse(synthesize) // which has whatever parts the caller reads
"""
"""For scripts that call the built-in: the typical run of scenarios/deep-research.yaml. A test holds them together."""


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
        _as_plain_json(args), infer_args, partial(_saved_or_built_in, find_workflow), find_script
    )
    read = partial(_outline, invocation=invocation, folder=folder)
    outline = with_figures(read(program), meta.get("expect"), "`meta.expect`")
    count_files = folder.count if folder else no_files
    reading = Reading(meta, origin, outline, dict(settings or {}), tuple(sources), read, count_files)
    return script_of(reading, values or {}, givens={})


def _outline(program: Program, invocation: Invocation, folder: WorkingFolder | None) -> Outline:
    """Return the script's outline, with what real runs and real files say of its sizes. Raises InputError."""
    outline = _with_args_decoded(program, invocation)
    for stage in outline.naming.stages if outline.program.stand_ins else ():
        if stage.named.kind.phase == _BUILT_IN and stage.name.startswith(f"{_BUILT_IN}-"):
            stage.options["usage"] = dict(_USAGE_OF_BUILT_IN)
    if not folder:
        return outline
    inputs = tuple(_counted(one, folder) for one in outline.inputs)
    return replace(outline, inputs=inputs, item_tokens=_item_tokens(outline, folder))


def _with_args_decoded(program: Program, invocation: Invocation) -> Outline:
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
        raise InputError(f"these are not plain JSON ({error}).", at="--args") from None


def _saved_or_built_in(find_saved: FindWorkflow | None, name: str) -> tuple[bytes, str] | None:
    """Return a saved workflow, or else the stand-in for a built-in one of that name."""
    saved = find_saved(name) if find_saved else None
    if saved is None and name == _BUILT_IN:
        return _STAND_IN, STAND_IN_FILE
    return saved


def _counted(one: ScriptInput, folder: WorkingFolder) -> ScriptInput:
    """Return a list with the count of the real files that its prompt names, within the bound of its schema.

    That takes a lone agent that lists files, and a script that says no more of their number than a bound.
    """
    is_only_bounded = one.max_items is not None and one.quantity.high >= one.max_items
    if not one.globs or one.is_per_agent or not (one.is_open_ended or is_only_bounded):
        return one
    files = folder.look_for(one.globs)
    # "Every JavaScript file" does not mean the script itself and its drafts, and they must not bound the job.
    if not files or files.are_all_workflows:
        return one
    low = high = files.files
    if one.is_subset:
        low = max(round(LEAST_SHARE_OF_A_SUBSET * high), 1)
    if one.max_items is not None:
        low = min(low, one.max_items)
        high = min(high, one.max_items)
    quantity = Quantity(low, high, Unit.COUNT, files=files)
    return replace(one, quantity=quantity, source=Source.FILES, is_open_ended=False)


def _item_tokens(outline: Outline, folder: WorkingFolder) -> dict[str, float]:
    """Return, for each stage whose prompts hand out real files by name, the tokens of them for each item."""
    tokens_of = cache(folder.tokens_of)
    in_args = _paths_in(json.dumps(outline.args, ensure_ascii=False))
    in_script = _paths_in(outline.program.main.text)
    # Most scripts name no real file, and need no execution to show that.
    first_paths = [*in_args[:_PATHS_TRIED_FIRST], *in_script[:_PATHS_TRIED_FIRST]]
    if not any(map(tokens_of, first_paths)):
        return {}

    execution = typical_execution(outline)
    naming = outline.naming
    items = naming.by_stage(execution, naming.items_of(execution))
    tokens = {}
    for stage, prompts in naming.by_stage(execution, execution.prompts).items():
        calls = [set(_paths_in(prompt)) for prompt in prompts]
        # A file that every prompt of a stage names, and no arg does, is background and may never be opened.
        background = set.intersection(*calls) - set(in_args)
        total = sum(tokens_of(path) or 0 for paths in calls for path in sorted(paths - background))
        if total:
            tokens[naming.stages[stage].name] = total / sum(items[stage])
    return tokens


def _paths_in(text: str) -> list[str]:
    """Return the words of a text that could be the path of a file, each once."""
    return list(dict.fromkeys(found[0] for found in islice(_PATH.finditer(text), _MOST_PATHS)))
