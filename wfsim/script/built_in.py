"""A stand-in for Claude Code's built-in `deep-research`, for scripts that call it.

It is the typical run of scenarios/deep-research.yaml, and a test holds the two together.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from wfsim.model.workflow import Cause, Unpriced
from wfsim.notices import about_source
from wfsim.script.discover.attempts import FindWorkflow
from wfsim.script.discover.outline import Outline
from wfsim.script.sandbox.program import STAND_IN_FILE

_NAME = "deep-research"
_USAGE = {"requests": "4 to 8", "displayed_tokens": "19k to 60k", "duration": "55s to 10m"}
_SCRIPT = b"""export const meta = { name: 'deep-research', description: 'A stand-in' }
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


def or_built_in(find_saved: FindWorkflow | None) -> FindWorkflow:
    """Return a function that finds a saved workflow, or else the stand-in for a built-in one of that name."""
    return partial(_saved_or_built_in, find_saved)


def _saved_or_built_in(find_saved: FindWorkflow | None, name: str) -> tuple[bytes, str] | None:
    saved = find_saved(name) if find_saved else None
    if saved is None and name == _NAME:
        return _SCRIPT, STAND_IN_FILE
    return saved


def with_measured_usage(outline: Outline) -> Outline:
    """Return the outline with the stand-in's agents as large as those of real runs."""
    if not _has_stand_in(outline):
        return outline
    stages = []
    for stage in outline.naming.stages:
        if stage.phase == _NAME and stage.name.startswith(f"{_NAME}-"):
            stage = replace(stage, options={**stage.options, "usage": dict(_USAGE)})
        stages.append(stage)
    return replace(outline, naming=replace(outline.naming, stages=tuple(stages)))


def as_left_out(outline: Outline) -> Outline:
    """Return the outline for following a real run, whose calls the stand-in cannot repeat."""
    missing = Unpriced(Cause.MISSING_WORKFLOW, outline.program.main.name, None, name=_NAME)
    if not _has_stand_in(outline) or missing in outline.unpriced:
        return outline
    return replace(
        outline,
        unpriced=(*outline.unpriced, missing),
        notices=(*outline.notices, about_source.built_in_left_out(name=_NAME)),
    )


def _has_stand_in(outline: Outline) -> bool:
    return any(child.name == STAND_IN_FILE for child in outline.program.children.values())
