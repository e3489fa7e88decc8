"""A script whose calls get the results that its run has had so far, so that only the rest is made up.

It is executed less often than for a forecast before the launch.
A live run is forecast again and again, and an execution of a thousand calls is the dearest part of that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from wfsim.model.errors import InputError
from wfsim.model.journal import Entry
from wfsim.model.ledger import State
from wfsim.model.run import Run
from wfsim.script.discover.outline import Outline
from wfsim.script.discover.stages import name_stages
from wfsim.script.resume import Resumption, executed_again, in_real_run, past_calls, saved_calls
from wfsim.script.sandbox.execution import Execution
from wfsim.script.script import Script

_FEW = 5
_MANY = 31
"""Both are sizes that `Pool` has a lattice for."""
_MOST_EFFORT_FOR_MANY = 100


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
    outline = in_real_run(replace(outline, naming=name_stages([so_far], outline.naming)), run.args)

    places = before_reruns = _places(so_far, outline)
    if tried_again:
        saved |= dict.fromkeys(tried_again, Entry(State.STOPPED))
        before_reruns = _places(executed_again(outline.program, run, saved), outline)

    past = []
    for call, real in zip(
        so_far.calls, past_calls(so_far, run, saved, State.COMPLETED, State.FAILED), strict=True
    ):
        if call.past >= 0:  # the prompt of a spare one may quote a new result
            past.append({**real, "is_spare": call.past not in before_reruns})

    answered = script.with_outline(outline, past)
    waiting = len(so_far.calls) - len(places)
    return Answered(with_one_execution(answered, so_far), places, waiting, before_reruns)


def _places(execution: Execution, outline: Outline) -> dict[int, Place]:
    """Return the place of each real call that an execution makes."""
    places = _numbered(outline.naming.stages_of(execution))
    return {call.past: place for call, place in zip(execution.calls, places, strict=True) if call.past >= 0}


def places_in(resumed: Resumption) -> dict[int, Place]:
    """Return the place of each real call that a relaunch makes again, edited or not."""
    layout = resumed.script.pool.layout(0)
    by_id = dict(zip(layout.ids.values(), _numbered(layout.stage.tolist()), strict=True))
    return {call: by_id[call_id] for call, call_id in resumed.ids.items()}


def _numbered(stages: Iterable[int]) -> Iterator[Place]:
    """Yield the place of each call, given its stage."""
    calls_by_stage: Counter[int] = Counter()
    for stage in stages:
        yield Place(stage, nth=calls_by_stage[stage])
        calls_by_stage[stage] += 1


def with_one_execution(script: Script, execution: Execution) -> Script:
    """Return the script with the calls of this execution in every trial."""
    return replace(script, pool=script.pool.with_size(1, execution))


def with_few_executions(script: Script) -> Script:
    """Return the script with just enough executions to span what its real results leave open."""
    median = script.pool.executed(0)
    size = _FEW if median.effort > _MOST_EFFORT_FOR_MANY else _MANY
    return replace(script, pool=script.pool.with_size(1 if _is_settled(script, median) else size, median))


def _is_settled(script: Script, median: Execution) -> bool:
    """Return whether every execution makes the same calls.

    Executions part only at a made-up answer that an input draws, so one in which there is none stands for all.
    """
    past = script.reading.past or ()
    made_up = [call for call in median.calls if call.past < 0 or not past[call.past]["has_ended"]]
    origins = {median.forms[call.form].origin for call in made_up}
    for one in script.pool.inputs:
        if one.is_set and not one.quantity.is_exact and not one.origin:  # the user gave an arg a range
            return False
        if any(unknown.startswith(origin) for unknown in one.unknowns for origin in origins):
            return False
    return True
