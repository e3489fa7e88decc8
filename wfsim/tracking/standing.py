"""Places the calls of a real run in a workflow, from which the rest of the run can be simulated."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wfsim.model import client, units
from wfsim.model.errors import InputError
from wfsim.model.journal import Entry
from wfsim.model.ledger import State, Status
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.workflow import Notice, Workflow
from wfsim.records.follow import Snapshot
from wfsim.runtime.underway import Underway
from wfsim.scenario.document import Document
from wfsim.scenario.reading import read_scenario
from wfsim.script.live import Answered, Place, with_results_so_far
from wfsim.script.script import Script
from wfsim.tracking.results import Cause
from wfsim.tracking.reuse import (
    calls_to_try_again,
    earlier_calls,
    kept_by_this_launch,
    last_attempts,
    reached_by_script,
    reached_by_times,
    repeated_calls,
)
from wfsim.tracking.shown_settings import as_it_runs

_ENDED = (State.COMPLETED, State.REPLAYED, State.FAILED)


@dataclass(frozen=True)
class Standing:
    """Where a run stands in a workflow."""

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


def in_script(script: Script, snapshot: Snapshot, *, is_resumed: bool) -> Standing:
    """Return where the run stands in its script. Raises InputError if that does not lead to the run's agents.

    With `is_resumed`, it is where a relaunch would stand, after a stop now if the run is live.
    """
    run = snapshot.run
    is_live = run.ledger.status[0] == Status.RUNNING
    started = set(last_attempts(run))
    earlier = earlier_calls(snapshot)
    failed = calls_to_try_again(run)
    if is_live:  # A failure is final only within its own launch.
        started -= failed & earlier
    answered = with_results_so_far(script, run, started, tried_again=failed & started if is_resumed else ())
    places = answered.places

    expected = started - earlier
    unplaced = len(expected - places.keys())
    if unplaced > len(expected) / 2:
        remedy = "" if snapshot.has_args else " If it has args, pass them with --args."
        raise InputError(f"executing it does not lead to the agents that have run.{remedy}")

    kept = kept_by_this_launch(snapshot, places) if is_live else started
    counted = {call: place for call, place in places.items() if call in kept}
    workflow = as_it_runs(
        answered.script,
        run,
        stage_of_attempt=_stage_of_attempts(run, places),
        has_queue=is_live and answered.waiting > 0,
        given_keys=script.values,
    )
    standing = Standing(
        workflow=workflow,
        places=places,
        underway=_underway(snapshot, counted),
        superseded=earlier - kept,
        notices=(*_notices(script, snapshot, unplaced), *_open_lists(answered, run)),
    )
    if not is_resumed:
        return standing
    on_its_client = replace(script, settings=workflow.settings)
    reached = reached_by_script(on_its_client, run, answered.before_reruns)
    placed = {call: place for call, place in answered.before_reruns.items() if call in kept}
    return _resumed(standing, snapshot, placed, repeated_calls(workflow, run, counted, reached))


def in_outline(snapshot: Snapshot, account: Settings, *, is_resumed: bool) -> Standing:
    """Return where the run stands in a workflow of just the agents that it has started, all side by side."""
    run = snapshot.run
    counts: Counter[int] = Counter()
    places = {}
    for call, attempt in last_attempts(run).items():
        stage = run.ledger.agents.stage.item(attempt)
        places[call] = Place(stage, nth=counts[stage])
        counts[stage] += 1

    # A run's own names need not be valid in a scenario, so its stages go by number.
    stages = range(max(len(run.ledger.stages), 1))
    steps = [{"agent": f"stage{stage}", "count": counts[stage]} for stage in stages]
    text = json.dumps({"settings": {"concurrency": client.MAX_SLOTS}, "steps": [{"parallel": steps}]})
    outline: Workflow = read_scenario(Document("outline", text.encode()), "outline")
    outline = as_it_runs(outline, run, _stage_of_attempts(run, places))
    prices = {key: getattr(account, key) for key in account.model_fields_set}
    outline = replace(outline, settings=outline.settings.model_copy(update=prices))
    standing = Standing(outline, places, _underway(snapshot, places), is_floor=True)
    if not is_resumed:
        return standing
    return _resumed(standing, snapshot, places, repeated_calls(outline, run, places, reached_by_times(run)))


def _resumed(
    standing: Standing, snapshot: Snapshot, places: Mapping[int, Place], repeated: Mapping[int, Cause]
) -> Standing:
    """Return where a relaunch stands, given the places that real calls have in it."""
    failed = calls_to_try_again(snapshot.run)
    places = {call: place for call, place in places.items() if call not in failed}
    repaid = repeated.keys() & places.keys()
    return replace(standing, underway=_underway(snapshot, places, repaid), repeated=repeated, repaid=repaid)


def _stage_of_attempts(run: Run, places: Mapping[int, Place]) -> dict[int, int]:
    """Return the stage of each placed call's last attempt, by its row of `ledger.agents`."""
    return {attempt: places[call].stage for call, attempt in last_attempts(run).items() if call in places}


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


def _notices(script: Script, snapshot: Snapshot, unplaced: int) -> Iterator[Notice]:
    """Yield what makes the script a doubtful guide to the rest of the run."""
    if unplaced:
        message = (
            f"Executing the script with the real results did not lead to {units.counted(unplaced, 'agent')} "
            "of this run. Their work may be counted again in what is left."
        )
        yield Notice("unplaced_agents", message)
    if not snapshot.has_args and any(notice.code == "inferred_args" for notice in script.notices):
        yield Notice.with_flag_remedy(
            "unknown_args",
            cause="The launch is not in the session's transcript, so the script is taken to have no args.",
            remedy="If it has, pass them with --args.",
        )
    yield from (notice for notice in script.notices if notice.code == "missing_workflow")


def _open_lists(answered: Answered, run: Run) -> Iterator[Notice]:
    """Yield a warning for each list that has no limit, and that no agent has returned yet."""
    stages = answered.script.stages
    have_answered = {
        stages[place.stage].name
        for call, place in answered.places.items()
        if run.calls[call].result is not None
    }
    for size in answered.script.sizes:
        if size.is_open_ended and size.stage and size.stage not in have_answered:
            message = (
                f"The workflow sets no limit on `{size.key}`, "
                f"so the forecast rests on a guess until `{size.stage}` returns it."
            )
            yield Notice("open_list", message)
