"""A script whose calls get a real run's results, so that only the rest is made up.

`resume` also makes that run the journal of a relaunch, and `with_results_so_far` follows a run that is under way.
A live run is forecast again and again, so its script is executed less often than before the launch.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from wfsim.model.client import relaunch_rules
from wfsim.model.errors import InputError
from wfsim.model.journal import Entry, Journal, Positions
from wfsim.model.ledger import State
from wfsim.model.notice import Notice
from wfsim.model.run import Run
from wfsim.model.workflow import Cause, Unpriced
from wfsim.notices import about_launch, about_source
from wfsim.script.discover.outline import Outline
from wfsim.script.discover.stages import name_stages
from wfsim.script.plan.layout import identities_and_lanes
from wfsim.script.sandbox.engine import execute
from wfsim.script.sandbox.execution import LONGEST_LABEL, Execution, Setup
from wfsim.script.sandbox.program import Program, checked_source
from wfsim.script.script import Script

Saved: TypeAlias = dict[int, Entry]
"""By place in `Run.calls`: how the call's last attempt ended."""

_NO_ARGS = {"args": "absent"}
_STATE_IN_JOURNAL = {
    State.RUNNING: State.STOPPED,
    State.REPLAYED: State.COMPLETED,
    State.BLOCKED: State.QUEUED,
}
_NEVER_STARTED = Entry(State.QUEUED)

_FEW = 5
_MANY = 31
"""Both are sizes that `Pool` has a lattice for."""
_MOST_EFFORT_FOR_MANY = 100


@dataclass(frozen=True)
class Resumption:
    """All that is needed to simulate the relaunch of a real run."""

    script: Script
    """In trial 0, a call that repeats one of the run's is answered with its real result."""
    journal: Journal
    ids: dict[int, str]
    """By place in `Run.calls`: the id of the script's call that repeats it."""
    edited: frozenset[str]
    """The ids of those whose prompt or options are not what they were."""
    notices: tuple[Notice, ...]


def resume(new: Script, run: Run, after_s: float = 0.0) -> Resumption:
    """Return the relaunch of a run with a new script, `after_s` after the run's end. Raises InputError.

    The run must have been read with its texts.
    """
    if not run.script:
        message = "this run's files do not hold its script, so its calls cannot be placed. Has it ended?"
        raise InputError(message, at=f"--run {run.id}")
    saved = saved_calls(run, after_s)
    old_program = _program_of(run, new)
    old = executed_again(old_program, run, saved)
    old_identities, old_lanes = identities_and_lanes(old)
    positions = Positions(relaunch_rules(new.settings.client))
    entries = {}
    for call, lane, identity in zip(old.calls, old_lanes, old_identities, strict=True):
        entries[positions.key(lane, identity)] = saved.get(call.past, _NEVER_STARTED)

    script, execution = _with_real_results(new, run, past_calls(old, run, saved, State.COMPLETED))
    layout = script.pool.layout(0)
    id_by_place = layout.ids
    _, identities, _ = layout.keys.tolist()
    ids = {}
    edited = set()
    prefix_used_s: dict[int, float] = {}
    for number, call in enumerate(execution.calls):
        if call.past < 0 or old.calls[call.past].past < 0:
            continue
        real = old.calls[call.past].past
        stage = layout.stage.item(number)
        ids[real] = id_by_place[call.place]
        prefix_used_s[stage] = max(prefix_used_s.get(stage, -np.inf), saved[real].cached_at_s)
        if identities[number] != old_identities[call.past]:
            edited.add(ids[real])

    has_same_text = script.reading.outline.program.main.text == old_program.main.text
    has_same_args = script.pool.base.args == run.args
    journal = Journal(entries, prefix_used_s, script_changed=not (has_same_text and has_same_args))
    completed = {place for place, entry in saved.items() if entry.state is State.COMPLETED}
    unplaced = completed - {call.past for call in old.calls}
    notices = (about_launch.unplaced_in_relaunch(agents=len(unplaced)),) if unplaced else ()
    return Resumption(script, journal, ids, frozenset(edited), notices)


def saved_calls(run: Run, after_s: float) -> Saved:
    """Return what the run's journal holds. Calls that its last launch did not make are left out."""
    ledger = run.ledger
    agents = ledger.agents
    now_s = ledger.seconds.item(0) + after_s
    last_request = agents.requests.cumsum() - 1
    saved = {}
    for agent, call in enumerate(agents.call.tolist()):
        if run.calls[call].dropped:
            continue
        state = State(agents.state[agent])
        if run.attempts[agent].saved_error:  # The journal has the error's text as a result.
            state = State.COMPLETED
        requests = agents.requests.item(agent)
        cached_at_s = -np.inf
        if requests:
            cached_at_s = ledger.requests.start_s.item(last_request[agent]) - now_s
        saved[call] = Entry(
            state=_STATE_IN_JOURNAL.get(state, state),
            ended_s=float(np.nan_to_num(agents.ended_s[agent] - now_s)),
            finished_requests=requests,
            cached_tokens=ledger.displayed_tokens.item(agent),
            cached_at_s=cached_at_s,
            cannot_continue=run.attempts[agent].cannot_continue,
        )
    return saved


def _program_of(run: Run, new: Script) -> Program:
    """Return the run's own script. A run does not keep the workflows that it called, so today's stand in."""
    source, _ = checked_source(str(run.script).encode(errors="replace"), f"the script of {run.id}")
    program = replace(new.reading.outline.program, main=source, children={})
    for name, child in new.reading.outline.program.children.items():
        program = program.with_child(name, child.text.encode(errors="replace"), child.name)
    return program


def executed_again(program: Program, run: Run, saved: Saved) -> Execution:
    """Execute the run's own script, with each real result in the order in which it came.

    The `past` of each call in the result is its place in `Run.calls`.
    """
    past = []
    for place, entry in saved.items():
        real = run.calls[place]
        has_own_label = real.label != f"agent:{place + 1}"
        past.append(
            {
                "index": place,
                "label": real.label[:LONGEST_LABEL] if has_own_label else None,
                "prompt": real.prompt,
                "has_ended": entry.state in (State.COMPLETED, State.FAILED),
                "result": real.result if entry.state is State.COMPLETED else None,
                "order": entry.ended_s,
                "is_spare": True,
            }
        )
    return execute(program, Setup(run.args, _NO_ARGS, with_prompts=True, past=past, only_past=True))


def past_calls(again: Execution, run: Run, saved: Saved, *ended: State) -> list[dict[str, Any]]:
    """Return the calls of `executed_again` as `Setup.past` takes them. Those in these states keep their results."""
    past = []
    for call, prompt in zip(again.calls, again.prompts, strict=True):
        entry = saved.get(call.past, _NEVER_STARTED)
        past.append(
            {
                "label": call.label,
                "prompt": prompt,
                "fields": again.forms[call.form].fields,
                "has_ended": entry.state in ended,
                "result": run.calls[call.past].result if entry.state in ended else None,
                "order": entry.ended_s,
            }
        )
    return past


def _with_real_results(new: Script, run: Run, past: list[dict[str, Any]]) -> tuple[Script, Execution]:
    """Return the new script with the run's results as its answers, and its execution.

    An edited call is taken to answer as it did before, which is the best guess at the lengths of its lists.
    """
    outline = in_real_run(new.reading.outline, run.args)

    # Real calls that no prompt matches are spare, and go to the edited calls.
    by_prompt = new.with_outline(outline, past).pool.executed(0)
    matched = {call.past for call in by_prompt.calls}
    past = [{**call, "is_spare": place not in matched} for place, call in enumerate(past)]

    # Real results may reach stages that made-up ones did not.
    furthest = new.with_outline(outline, past).pool.executed(0)
    outline = replace(outline, naming=name_stages([furthest], outline.naming))

    script = new.with_outline(outline, past)
    return script, script.pool.executed(0)


def in_real_run(outline: Outline, args: Any) -> Outline:
    """Return the outline for following a real run: with its args, and no stand-in, which cannot repeat its calls."""
    if outline.args is None:
        outline = replace(outline, args=args, fixed={**outline.fixed, **_NO_ARGS})
    for key in outline.program.stand_ins:
        name = key.removeprefix("name ")
        missing = Unpriced(Cause.MISSING_WORKFLOW, outline.program.main.name, None, name=name)
        if missing not in outline.unpriced:
            notices = (*outline.notices, about_source.built_in_left_out(name=name))
            outline = replace(outline, unpriced=(*outline.unpriced, missing), notices=notices)
    return outline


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
    places = numbered(outline.naming.stages_of(execution))
    return {call.past: place for call, place in zip(execution.calls, places, strict=True) if call.past >= 0}


def places_in(resumed: Resumption) -> dict[int, Place]:
    """Return the place of each real call that a relaunch makes again, edited or not."""
    layout = resumed.script.pool.layout(0)
    by_id = dict(zip(layout.ids.values(), numbered(layout.stage.tolist()), strict=True))
    return {call: by_id[call_id] for call, call_id in resumed.ids.items()}


def numbered(stages: Iterable[int]) -> Iterator[Place]:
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
