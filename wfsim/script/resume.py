"""A real run as the journal of a relaunch, and a script whose calls get that run's results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from wfsim.model.client import relaunch_rules
from wfsim.model.errors import InputError
from wfsim.model.journal import Entry, Journal, Positions
from wfsim.model.ledger import State
from wfsim.model.run import Run
from wfsim.model.workflow import Cause, Notice, Unpriced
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
