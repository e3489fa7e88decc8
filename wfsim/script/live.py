"""A script whose calls get the results that its run has had so far, so that only the rest is made up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from wfsim.model.errors import InputError
from wfsim.model.journal import Entry
from wfsim.model.ledger import State
from wfsim.model.run import Run
from wfsim.script.discover.outline import Outline
from wfsim.script.discover.stages import name_stages
from wfsim.script.few_executions import with_one_execution
from wfsim.script.resume import NO_ARGS, answered_by, executed_again, saved_calls
from wfsim.script.sandbox.execution import Execution
from wfsim.script.script import Script


class Place(NamedTuple):
    """Where a real call is in every trial's Plan."""

    stage: int
    nth: int
    """Among the calls of that stage."""


class Answered(NamedTuple):
    """A script with its run's results."""

    script: Script
    """Its plans end at the calls that the results have led to, until `with_few_executions` carries them on."""
    places: dict[int, Place]
    """By place in `Run.calls`. A call that the script does not lead to has none."""
    waiting: int
    """How many calls the results have led to that have not started."""
    before_reruns: dict[int, Place]
    """The places, in a relaunch, of the calls that await none of those that it tries again."""


def with_results_so_far(
    script: Script, run: Run, calls: Collection[int], tried_again: Collection[int] = ()
) -> Answered:
    """Return the script answered by these calls of a run, which was read with its texts. Raises InputError.

    Real results are delivered before any made-up one. The calls that they lead to therefore come first in every
    execution, in one order, and that is what gives each a place.

    The failed calls in `tried_again` get made-up results. What followed them is taken to answer as it did before.
    """
    outline = script.reading.outline
    saved = {call: entry for call, entry in saved_calls(run, after_s=0.0).items() if call in calls}
    so_far = executed_again(outline.program, run, saved)
    if not so_far.calls:
        raise InputError("it starts no agent. If it needs args, pass them with --args.")
    outline = replace(outline, naming=name_stages([so_far], outline.naming))
    if outline.args is None:
        outline = replace(outline, args=run.args, fixed={**outline.fixed, **NO_ARGS})

    places = before_reruns = _places(so_far, outline)
    if tried_again:
        saved |= dict.fromkeys(tried_again, Entry(State.STOPPED))
        before_reruns = _places(executed_again(outline.program, run, saved), outline)

    past: list[dict[str, Any]] = []
    for call, prompt in zip(so_far.calls, so_far.prompts, strict=True):
        if call.past >= 0:
            entry = saved[call.past]
            past.append(
                {
                    "label": call.label,
                    "prompt": prompt,
                    "fields": so_far.forms[call.form].fields,
                    "has_ended": entry.state in (State.COMPLETED, State.FAILED),
                    "result": run.calls[call.past].result,
                    "order": entry.ended_s,
                    "is_spare": call.past not in before_reruns,  # its prompt may quote the new result
                }
            )

    answered = answered_by(past, script, outline)
    waiting = len(so_far.calls) - len(places)
    return Answered(with_one_execution(answered, so_far), places, waiting, before_reruns)


def _places(execution: Execution, outline: Outline) -> dict[int, Place]:
    """Return the place of each real call that an execution makes."""
    places = {}
    calls_by_stage: Counter[int] = Counter()
    for call, stage in zip(execution.calls, outline.naming.stages_of(execution), strict=True):
        if call.past >= 0:
            places[call.past] = Place(stage, nth=calls_by_stage[stage])
        calls_by_stage[stage] += 1
    return places
