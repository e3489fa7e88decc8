"""Which of a run's real calls count towards its end. A relaunch does the others again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from wfsim.bill.totals import peak_slots
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.journal import Why
from wfsim.model.ledger import State
from wfsim.model.run import Run
from wfsim.model.workflow import Workflow
from wfsim.records.follow import Snapshot
from wfsim.relaunching.second_launch import clean_plan
from wfsim.runtime.launch import launch
from wfsim.script.live import Place
from wfsim.script.resume import resume
from wfsim.script.script import Script
from wfsim.tracking.results import Cause

UNFINISHED = (State.RUNNING, State.STOPPED)


def last_attempts(run: Run) -> dict[int, int]:
    """Return, by call, its last row of `ledger.agents`. Calls that were dropped or never started have none."""
    agents = run.ledger.agents
    attempts = {}
    for attempt, (call, state) in enumerate(zip(agents.call.tolist(), agents.state.tolist(), strict=True)):
        if state != State.QUEUED and not run.calls[call].dropped:
            attempts[call] = attempt
    return attempts


def earlier_calls(snapshot: Snapshot) -> set[int]:
    """Return the calls on which nothing has been done since the run was relaunched."""
    run = snapshot.run
    attempts = last_attempts(run).items()
    return {call for call, attempt in attempts if run.attempts[attempt].agent_id in snapshot.earlier_agents}


def kept_by_this_launch(snapshot: Snapshot, in_call_order: Iterable[int]) -> set[int]:
    """Return those of a live run's calls that it will not begin anew.

    A relaunch reuses nothing after the first call that is new or edited. That call starts at once, so it shows as
    the first with a new agent that is not there to make up for a failure or a stop.
    """
    run = snapshot.run
    agents = run.ledger.agents
    attempts = last_attempts(run)
    earlier = earlier_calls(snapshot)
    interrupted = set(agents.call[np.isin(agents.state, (State.FAILED, State.STOPPED))].tolist())
    kept = set()
    is_reusing = True
    for call in in_call_order:
        if run.attempts[attempts[call]].agent_id in snapshot.new_agents and call not in interrupted:
            is_reusing = False
        if is_reusing or call not in earlier:
            kept.add(call)
    return kept


def calls_to_try_again(run: Run) -> set[int]:
    """Return the failed calls that a relaunch would run. It replays one whose error was saved as a result."""
    state = run.ledger.agents.state
    return {
        call
        for call, attempt in last_attempts(run).items()
        if state[attempt] == State.FAILED and not run.attempts[attempt].saved_error
    }


def reached_by_script(script: Script, run: Run, before_reruns: Collection[int]) -> set[int]:
    """Return the calls that a relaunch would make while reuse is on.

    On today's clients those are the ones that await no failed call. Older ones also go by the order of the calls.
    """
    if relaunch_rules(script.settings.client).reuses_during_rerun:
        return set(before_reruns)
    resumed = resume(script, run)
    draws = Draws(0, np.arange(1), resumed.script.factors)
    plan = clean_plan(resumed.script, draws)
    verdicts = launch(resumed.script, draws, plan=plan, journals=[resumed.journal]).times.verdicts
    ids = plan.ids()
    reached = {ids[call] for call, (why, _) in verdicts.items() if why in (Why.UNCHANGED, Why.STOPPED)}
    return {call for call, agent_id in resumed.ids.items() if agent_id in reached}


def reached_by_times(run: Run) -> set[int]:
    """Return the calls that a relaunch would make while reuse is on, as far as the times tell with no script.

    A call is taken to await a failed one if it was made after that, and every other earlier agent, had ended.
    One of the same stage is taken for a sibling that had no slot, unless the run's agents go one at a time.
    """
    agents = run.ledger.agents
    attempts = last_attempts(run)
    failed = calls_to_try_again(run)
    called_s = np.fmin(agents.queued_s, agents.started_s)
    ended_s = np.where(np.isin(agents.state, UNFINISHED), np.inf, agents.ended_s)
    reached: set[int] = set()
    is_sequence = peak_slots(agents.started_s, ended_s) <= 1
    failed_stages: set[int] = set()
    busy_until_s = -np.inf
    for call in sorted(attempts, key=lambda call: called_s[attempts[call]]):
        attempt = attempts[call]
        stage = agents.stage.item(attempt)
        is_sibling = stage in failed_stages and not is_sequence
        if failed_stages and not is_sibling and called_s[attempt] >= busy_until_s:
            break
        reached.add(call)
        if call in failed:
            failed_stages.add(stage)
        busy_until_s = max(busy_until_s, ended_s[attempt])
    return reached


def repeated_calls(
    workflow: Workflow, run: Run, places: Mapping[int, Place], reached: Collection[int]
) -> dict[int, Cause]:
    """Return those of these calls whose agents a relaunch would begin anew though they did not fail, and why."""
    continues = relaunch_rules(workflow.settings.client).continues_stopped_agents
    attempts = last_attempts(run)
    failed = calls_to_try_again(run)
    causes: dict[int, Cause] = {}
    for call, place in places.items():
        if call in failed:
            continue
        is_unfinished = run.ledger.agents.state[attempts[call]] in UNFINISHED
        is_isolated = run.calls[call].is_isolated or workflow.stages[place.stage].is_isolated(
            workflow.settings
        )
        if is_unfinished and is_isolated:
            causes[call] = "worktree"
        elif is_unfinished and not continues:
            causes[call] = "old_client"
        elif call not in reached:
            causes[call] = "failure" if failed else "old_client"
    return causes
