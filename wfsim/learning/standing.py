"""Places the calls of a real run in a workflow, from which the rest of the run can be simulated.

A call that a relaunch does again does not count towards the run's end. The run also shows its own settings.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wfsim.bill.totals import peak_slots
from wfsim.learning.results import Cause
from wfsim.model.arrays import starts
from wfsim.model.client import MAX_SLOTS, relaunch_rules
from wfsim.model.errors import InputError
from wfsim.model.journal import Entry, Why
from wfsim.model.ledger import Agents, State, Status
from wfsim.model.notice import Notice
from wfsim.model.prices import WRITE_1H, WRITE_5M, Tariff
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.workflow import Workflow
from wfsim.notices import about_launch
from wfsim.records.follow import Snapshot
from wfsim.runtime.launch import launch
from wfsim.runtime.underway import Underway
from wfsim.scenario.document import Document
from wfsim.scenario.reading import read_scenario
from wfsim.script.resume import Answered, Place, Resumption, numbered, places_in, resume, with_results_so_far
from wfsim.script.script import Script

_ENDED = (State.COMPLETED, State.REPLAYED, State.FAILED)
_RUNS_ANEW = (Why.FAILED, Why.QUEUED, Why.NOT_IN_JOURNAL, Why.REUSE_OFF)

UNFINISHED = (State.RUNNING, State.STOPPED)


@dataclass(frozen=True)
class Standing:
    """Where a run stands in a workflow."""

    run: Run
    workflow: Workflow
    places: Mapping[int, Place]
    """By place in `Run.calls`."""
    underway: Underway
    """The placed calls whose work counts."""
    superseded: Collection[int] = ()
    """The calls of earlier launches that this one does again, or does not make."""
    repeated: Mapping[int, Cause] = field(default_factory=dict)
    """After a stop: the calls whose work the relaunch does again, and why."""
    repaid: Collection[int] = ()
    """Those of them that `underway` has all the same. Coming as far again costs what it did the first time."""
    is_floor: bool = False
    """The workflow is an outline of the calls that have started, and knows of no others."""
    notices: tuple[Notice, ...] = ()

    @cached_property
    def paid_usd(self) -> dict[int, float]:
        """What the last attempt of each call has cost."""
        attempt_usd = self.run.ledger.agent_usd.sum(axis=0)
        return {call: attempt_usd.item(attempt) for call, attempt in last_attempts(self.run).items()}

    @property
    def repaid_usd(self) -> float:
        """What a relaunch pays to come as far as `underway` has it."""
        return sum(self.paid_usd[call] for call in self.repaid)


def in_script(script: Script, snapshot: Snapshot, *, is_resumed: bool) -> Standing:
    """Return where the run stands in its script. Raises InputError if that does not lead to the run's agents.

    With `is_resumed`, it is where a relaunch would stand, after a stop now if the run is live.
    """
    run = snapshot.run
    is_live = run.ledger.status[0] == Status.RUNNING
    started = set(last_attempts(run))
    earlier = _earlier_calls(snapshot)
    failed = _calls_to_try_again(run)
    if is_live:  # A failure is final only within its own launch.
        started -= failed & earlier
    answered = with_results_so_far(script, run, started, tried_again=failed & started if is_resumed else ())
    places = answered.places

    expected = started - earlier
    unplaced = len(expected - places.keys())
    if unplaced > len(expected) / 2:
        remedy = "" if snapshot.has_args else " If it has args, pass them with --args."
        raise InputError(f"executing it does not lead to the agents that have run.{remedy}")

    kept = _kept_by_this_launch(snapshot, places) if is_live else started
    counted = {call: place for call, place in places.items() if call in kept}
    workflow = _as_it_runs(
        answered.script, run, places, script.values, has_queue=is_live and answered.waiting > 0
    )
    notices = tuple(_notices(script, snapshot, answered, unplaced))
    standing = Standing(run, workflow, places, _underway(snapshot, counted), earlier - kept, notices=notices)
    if not is_resumed:
        return standing

    # Today's clients reuse all that awaits no failed call. Older ones also go by the order of the calls.
    reached = set(answered.before_reruns)
    if not relaunch_rules(workflow.settings.client).reuses_during_rerun:
        reached = _reached(resume(replace(script, settings=workflow.settings), run))
    placed = {call: place for call, place in answered.before_reruns.items() if call in kept}
    return _resumed(standing, snapshot, placed, _repeated_calls(workflow, run, counted, reached))


def in_edited_script(script: Script, snapshot: Snapshot) -> Standing:
    """Return where a relaunch with another script, or other args, would stand. Raises InputError.

    An edited call is taken to answer as it did before. It is simulated anew, as is all that loses its replay.
    """
    run = snapshot.run
    if run.client and "client" not in script.values:
        script = script.with_values({"client": run.client})
    resumed = resume(script, run)
    started = last_attempts(run)
    places = {call: place for call, place in places_in(resumed).items() if call in started}
    unedited = {call: place for call, place in places.items() if resumed.ids[call] not in resumed.edited}
    workflow = _as_it_runs(resumed.script, run, unedited, script.values)

    reached = _reached(resumed)
    repeated = _repeated_calls(workflow, run, places, reached)
    for call, cause in repeated.items():
        if call not in unedited or (cause == "old_client" and call not in reached):
            repeated[call] = "edit"
    replayed = {call: places[call] for call in places.keys() & reached - repeated.keys()}
    superseded = started.keys() - places.keys()
    underway = _underway(snapshot, replayed)
    return Standing(run, workflow, places, underway, superseded, repeated, notices=resumed.notices)


def in_outline(snapshot: Snapshot, account: Settings, *, is_resumed: bool) -> Standing:
    """Return where the run stands in a workflow of just the agents that it has started, all side by side."""
    run = snapshot.run
    stage_by_call = {call: run.ledger.agents.stage.item(row) for call, row in last_attempts(run).items()}
    places = dict(zip(stage_by_call, numbered(stage_by_call.values()), strict=True))
    counts = Counter(stage_by_call.values())

    # A run's own names need not be valid in a scenario, so its stages go by number.
    stages = range(max(len(run.ledger.stages), 1))
    steps = [{"agent": f"stage{stage}", "count": counts[stage]} for stage in stages]
    text = json.dumps({"settings": {"concurrency": MAX_SLOTS}, "steps": [{"parallel": steps}]})
    outline: Workflow = read_scenario(Document("outline", text.encode()), "outline")
    outline = _as_it_runs(outline, run, places)
    prices = {key: getattr(account, key) for key in account.model_fields_set}
    outline = replace(outline, settings=outline.settings.model_copy(update=prices))
    standing = Standing(run, outline, places, _underway(snapshot, places), is_floor=True)
    if not is_resumed:
        return standing
    return _resumed(standing, snapshot, places, _repeated_calls(outline, run, places, _reached_by_times(run)))


def _resumed(
    standing: Standing, snapshot: Snapshot, places: Mapping[int, Place], repeated: Mapping[int, Cause]
) -> Standing:
    """Return where a relaunch stands, given the places that real calls have in it."""
    failed = _calls_to_try_again(snapshot.run)
    places = {call: place for call, place in places.items() if call not in failed}
    repaid = repeated.keys() & places.keys()
    return replace(standing, underway=_underway(snapshot, places, repaid), repeated=repeated, repaid=repaid)


def _underway(snapshot: Snapshot, places: Mapping[int, Place], repaid: Collection[int] = ()) -> Underway:
    """Return what the runtime needs to know of these calls, on a clock that starts now.

    An agent in `repaid` has just come as far again, so its context is cached.
    """
    ledger = snapshot.run.ledger
    agents = ledger.agents
    now_s = ledger.seconds.item(0) + snapshot.quiet_s
    last_rows = np.where(agents.requests > 0, agents.requests.cumsum() - 1, -1)
    cached_at_s = (np.append(ledger.requests.start_s, -np.inf)[last_rows] - now_s).tolist()
    ended_s = np.nan_to_num(agents.ended_s - now_s).tolist()
    has_ended = np.isin(agents.state, _ENDED).tolist()
    attempts = last_attempts(snapshot.run)

    entries = []
    prefix_used_s: dict[int, float] = {}
    for call, place in places.items():
        attempt = attempts[call]
        entry = Entry(State.COMPLETED, ended_s[attempt])
        if not has_ended[attempt]:
            entry = Entry(
                State.RUNNING,
                finished_requests=agents.requests.item(attempt),
                cached_tokens=ledger.displayed_tokens.item(attempt),
                cached_at_s=0.0 if call in repaid else cached_at_s[attempt],
            )
        entries.append(entry)
        prefix_used_s[place.stage] = max(prefix_used_s.get(place.stage, -np.inf), cached_at_s[attempt])
    return Underway(
        stage=np.array([place.stage for place in places.values()], np.int64),
        nth=np.array([place.nth for place in places.values()], np.int64),
        entries=entries,
        prefix_used_s=prefix_used_s,
    )


def _notices(script: Script, snapshot: Snapshot, answered: Answered, unplaced: int) -> Iterator[Notice]:
    """Yield what makes the script a doubtful guide to the rest of the run."""
    if unplaced:
        yield about_launch.unplaced_agents(agents=unplaced)
    if not snapshot.has_args and any(notice.code == "inferred_args" for notice in script.notices):
        yield about_launch.unknown_args()
    yield from (notice for notice in script.notices if notice.code == "missing_workflow")

    # A list that has no limit is a doubt until an agent has returned it.
    stages = answered.script.stages
    returned = [
        place for call, place in answered.places.items() if snapshot.run.calls[call].result is not None
    ]
    have_answered = {stages[place.stage].name for place in returned}
    for size in answered.script.sizes:
        if size.is_open_ended and size.stage and size.stage not in have_answered:
            yield about_launch.open_list(key=size.key, stage=size.stage)


def last_attempts(run: Run) -> dict[int, int]:
    """Return, by call, its last row of `ledger.agents`. Calls that were dropped or never started have none."""
    agents = run.ledger.agents
    attempts = {}
    for attempt, (call, state) in enumerate(zip(agents.call.tolist(), agents.state.tolist(), strict=True)):
        if state != State.QUEUED and not run.calls[call].dropped:
            attempts[call] = attempt
    return attempts


def _earlier_calls(snapshot: Snapshot) -> set[int]:
    """Return the calls on which nothing has been done since the run was relaunched."""
    run = snapshot.run
    attempts = last_attempts(run).items()
    return {call for call, attempt in attempts if run.attempts[attempt].agent_id in snapshot.earlier_agents}


def _kept_by_this_launch(snapshot: Snapshot, in_call_order: Iterable[int]) -> set[int]:
    """Return those of a live run's calls that it will not begin anew.

    A relaunch reuses nothing after the first call that is new or edited. That call starts at once, so it shows as
    the first with a new agent that is not there to make up for a failure or a stop.
    """
    run = snapshot.run
    agents = run.ledger.agents
    attempts = last_attempts(run)
    earlier = _earlier_calls(snapshot)
    interrupted = set(agents.call[np.isin(agents.state, (State.FAILED, State.STOPPED))].tolist())
    kept = set()
    is_reusing = True
    for call in in_call_order:
        if run.attempts[attempts[call]].agent_id in snapshot.new_agents and call not in interrupted:
            is_reusing = False
        if is_reusing or call not in earlier:
            kept.add(call)
    return kept


def _calls_to_try_again(run: Run) -> set[int]:
    """Return the failed calls that a relaunch would run. It replays one whose error was saved as a result."""
    state = run.ledger.agents.state
    return {
        call
        for call, attempt in last_attempts(run).items()
        if state[attempt] == State.FAILED and not run.attempts[attempt].saved_error
    }


def _reached(resumed: Resumption) -> set[int]:
    """Return the real calls that the relaunch rules replay, or find stopped, while reuse is on."""
    draws = resumed.script.draws()
    plan = resumed.script.clean_plan(draws)
    verdicts = launch(resumed.script, draws, plan=plan, journals=[resumed.journal]).times.verdicts
    ids = plan.ids()
    reached = {ids[call] for call, (why, _) in verdicts.items() if why not in _RUNS_ANEW}
    return {call for call, agent_id in resumed.ids.items() if agent_id in reached}


def _reached_by_times(run: Run) -> set[int]:
    """Return the calls that a relaunch would make while reuse is on, as far as the times tell with no script.

    A call is taken to await a failed one if it was made after that, and every other earlier agent, had ended.
    One of the same stage is taken for a sibling that had no slot, unless the run's agents go one at a time.
    """
    agents = run.ledger.agents
    attempts = last_attempts(run)
    failed = _calls_to_try_again(run)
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


def _repeated_calls(
    workflow: Workflow, run: Run, places: Mapping[int, Place], reached: Collection[int]
) -> dict[int, Cause]:
    """Return those of these calls whose agents a relaunch would begin anew though they did not fail, and why."""
    continues = relaunch_rules(workflow.settings.client).continues_stopped_agents
    attempts = last_attempts(run)
    failed = _calls_to_try_again(run)
    causes: dict[int, Cause] = {}
    for call, place in places.items():
        if call in failed:
            continue
        is_unfinished = run.ledger.agents.state[attempts[call]] in UNFINISHED
        stage = workflow.stages[place.stage]
        is_isolated = run.calls[call].is_isolated or stage.is_isolated(workflow.settings)
        if is_unfinished and is_isolated:
            causes[call] = "worktree"
        elif is_unfinished and not continues:
            causes[call] = "old_client"
        elif is_unfinished and run.attempts[attempts[call]].cannot_continue:
            causes[call] = "cannot_continue"
        elif call not in reached:
            causes[call] = "failure" if failed else "old_client"
    return causes


def _as_it_runs(
    workflow: Workflow,
    run: Run,
    places: Mapping[int, Place],
    given_keys: Collection[str] = (),
    has_queue: bool = False,
) -> Workflow:
    """Return the workflow with the settings that the run shows, but for the keys that the user has given.

    They were those of the session that launched it, which the watcher's own files and variables may not tell.
    `has_queue` says that calls are waiting for a slot.
    """
    shown = _shown_by_agents(workflow, run, places)
    tokens = run.ledger.requests.tokens.sum(axis=1)
    if tokens[WRITE_1H] + tokens[WRITE_5M]:
        shown["cache_ttl"] = "1h" if tokens[WRITE_1H] > tokens[WRITE_5M] else "5m"
    if run.client:
        shown["client"] = run.client
    shown["concurrency"] = _slots(run.ledger.agents, workflow.settings.slots, has_queue)
    values = {key: value for key, value in shown.items() if key not in given_keys}

    with suppress(InputError):
        return workflow.with_values(values)
    for key, value in values.items():  # one is refused, such as a model with no known price
        with suppress(InputError):
            workflow = workflow.with_values({key: value})
    return workflow


def _shown_by_agents(workflow: Workflow, run: Run, places: Mapping[int, Place]) -> dict[str, Any]:
    """Return each stage's commonest model and effort where the workflow has others, and fast mode if it is on."""
    ledger = run.ledger
    first_rows = starts(ledger.agents.requests)
    uses: Counter[tuple[int, int, str | None]] = Counter()
    for call, attempt in last_attempts(run).items():
        if call in places and ledger.agents.requests[attempt]:
            uses[
                places[call].stage, ledger.requests.tariff.item(first_rows[attempt]), run.calls[call].effort
            ] += 1
    commonest: dict[int, tuple[Tariff, str | None]] = {}
    for (stage, tariff_index, effort), _ in uses.most_common():
        commonest.setdefault(stage, (ledger.tariffs[tariff_index], effort))

    values: dict[str, Any] = {}
    for stage, (tariff, effort) in commonest.items():
        name = workflow.stages[stage].name
        if tariff.model != workflow.tariffs[stage].model:
            values[f"{name}.model"] = tariff.model
        if effort and effort != workflow.efforts[stage]:
            values[f"{name}.effort"] = effort
        if tariff.is_fast:
            values["fast"] = True
    return values


def _slots(agents: Agents, usual: int, has_queue: bool) -> int:
    """Return how many agents run at a time. While calls wait, that is as many as have ever run together."""
    is_running = agents.state == State.RUNNING
    peak = peak_slots(agents.started_s, np.where(is_running, np.inf, agents.ended_s))
    # Just after the launch, agents that have a slot may not have written anything yet.
    if has_queue and agents.requests.any():
        return min(peak, MAX_SLOTS)
    return min(max(peak, usual), MAX_SLOTS)
