"""The forecast of a run in progress: what it has spent, plus many trials of what is left, as it is or edited."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, cast

import numpy as np

from wfsim.bill.run import Inspection
from wfsim.forecast.edits import Editable
from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.trials import Study, Task
from wfsim.learning.results import (
    Cause,
    CutShort,
    LiveForecast,
    Obstacle,
    Repeat,
    Resume,
    RunStatus,
    StageProgress,
    Surprise,
)
from wfsim.learning.standing import (
    UNFINISHED,
    Standing,
    in_edited_script,
    in_outline,
    in_script,
    last_attempts,
)
from wfsim.learning.unfinished import learnt
from wfsim.model.arrays import Bools, Floats, Ints, totals
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError
from wfsim.model.journal import Positions
from wfsim.model.ledger import State, Status
from wfsim.model.notice import Notice
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.notices import about_launch
from wfsim.records.follow import Snapshot
from wfsim.records.observations import Observation
from wfsim.runtime.launch import launch
from wfsim.runtime.underway import Underway, launch_rest
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.prompts.nouns import words_of
from wfsim.script.resume import Place, numbered
from wfsim.script.script import Script

_MOST_TRIALS = 400
_FEWEST_TRIALS = 32
_TRIALS_OF_AN_EDIT = 96
_CALLS_IN_ALL_TRIALS = 30_000
_EXPECTED_WHILE_LIVE = ("still_running", "skipped_lines")

_NOTABLE_CHANCE = 0.1
"""A large run has few trials, so a smaller chance would come and go from one look to the next."""
_LEAST_ANSWERS_FOR_A_MEAN = 3
_NAMES_OF_TEXT = ("answer", "lines", "json")
"""Those of a list that is read from an answer in free text."""
_WARNINGS = {
    "agent_cap": about_launch.agent_cap_ahead,
    "item_cap": about_launch.item_cap_ahead,
    "prompt_too_long": about_launch.prompt_too_long_ahead,
    "uncaught_throw": about_launch.uncaught_throw_ahead,
}


@dataclass(frozen=True)
class Method:
    """What a run's forecast is made with, beside the run itself."""

    script: Script | Notice
    """The run's script, or the warning that says why there is none."""
    account: Settings = field(default_factory=Settings)
    """The prices at which the run is billed."""
    history: Sequence[Observation] = ()
    trials: int | None = None
    """None takes fewer, the larger the run."""
    seed: int = 0
    notices: tuple[Notice, ...] = ()
    """Warnings about the prices and the store."""
    is_edited: bool = False
    """The script, or its args, are those of a relaunch to come, and not the run's own."""


class _Rest(NamedTuple):
    """What is left of a run, in each trial."""

    standing: Standing
    workflow: Workflow
    """The standing's, with the sizes that the run has shown."""
    study: Study
    outcomes: Outcomes


class _Tally(NamedTuple):
    """The real agents of each stage."""

    names: Sequence[str]
    done: Floats
    failed: Floats
    running: Floats
    started: Floats
    spent_usd: Floats


def live_forecast(snapshot: Snapshot, method: Method, *, with_resume: bool = False) -> LiveForecast:
    """Return where a run stands, and what it will have cost and taken at its end.

    `with_resume` prices a relaunch whatever the run's status: for a running one, after a stop now.
    """
    run = snapshot.run
    bill = Inspection(run)
    is_live = run.ledger.status[0] == Status.RUNNING and not method.is_edited
    status = cast(RunStatus, "silent" if bill.status == "running" and snapshot.is_silent else bill.status)
    resumed = None
    if status in ("killed", "silent") or with_resume:
        resumed = _rest(snapshot, method, is_resumed=True)
    rest = _rest(snapshot, method, is_resumed=False) if is_live else resumed
    resume = _resume(resumed) if resumed else None

    tally = _tally(run, rest.standing if rest and is_live else None)
    stage_usd = tally.spent_usd[:, None]
    stage_agents = tally.started[:, None]
    seconds = np.array([snapshot.elapsed_s])
    rest_usd = resume.usd if resume else Spread.of(np.zeros(1))
    notices = run.notices
    if rest and is_live:
        stage_usd = stage_usd + _padded(rest.outcomes.stage_usd, len(tally.names))
        stage_agents = np.maximum(stage_agents, _padded(rest.outcomes.stage_agents, len(tally.names)))
        seconds = seconds + rest.outcomes.seconds
        rest_usd = Spread.of(rest.outcomes.usd)
        notices = tuple(notice for notice in notices if notice.code not in _EXPECTED_WHILE_LIVE)
    if rest:
        notices = (*_obstacle_warnings(rest.outcomes), *rest.standing.notices, *notices)

    agents = stage_agents.sum(axis=0)
    surprises: tuple[Surprise, ...] = ()
    if rest and isinstance(method.script, Script) and not rest.standing.is_floor:
        names = [stage.name for stage in rest.workflow.stages]
        planned = dict(zip(names, rest.outcomes.stage_agents[:, 0].tolist(), strict=True))
        surprises = _surprises(method.script, rest.standing, planned)
    return LiveForecast(
        run=run.id,
        name=run.name,
        status=status,
        spent_usd=bill.usd,
        elapsed_s=round(snapshot.elapsed_s, 3),
        quiet_s=round(snapshot.quiet_s, 3),
        agents_done=int(tally.done.sum()),
        agents_failed=int(tally.failed.sum()),
        agents_running=int(tally.running.sum()),
        agents_to_come=Spread.of(agents - tally.started.sum()),
        usd=Spread.of(stage_usd.sum(axis=0)),
        seconds=Spread.of(seconds),
        agents=Spread.of(agents),
        rest_usd=rest_usd,
        finish_chance=tidy(rest.outcomes.finishes.mean()) if rest else float(status == "completed"),
        cut_short=_cut_short(rest, bill.usd) if rest else None,
        is_floor=rest is not None and rest.standing.is_floor,
        stages=_stages(tally, stage_agents, stage_usd),
        surprises=surprises,
        resume=resume,
        warnings=(*notices, *method.notices),
        bill=bill,
    )


def unusable_script(error: InputError) -> Notice:
    """Return the warning for a script from which no forecast can be made."""
    return about_launch.no_script(error=" ".join(str(error).split()))


def _rest(snapshot: Snapshot, method: Method, *, is_resumed: bool) -> _Rest:
    """Simulate what is left: by the script if it can be used, and otherwise of the running agents alone."""
    if isinstance(method.script, Notice):
        notice = method.script
    else:
        try:
            if method.is_edited:
                standing = in_edited_script(method.script, snapshot)
            else:
                standing = in_script(method.script, snapshot, is_resumed=is_resumed)
            return _played(standing, method)
        except InputError as error:
            notice = unusable_script(error)
    standing = in_outline(snapshot, method.account, is_resumed=is_resumed)
    return _played(replace(standing, notices=(notice,)), method)


def _played(standing: Standing, method: Method) -> _Rest:
    """Return the trials of what is left, with the sizes that the run has shown."""
    workflow = learnt(standing, method.history)
    study = Study(_trials(workflow) if method.trials is None else method.trials, method.seed)
    outcomes = study.outcomes(workflow, np.arange(study.trials), partial(_rest_of_launch, standing.underway))
    return _Rest(standing, workflow, study, outcomes)


def _rest_of_launch(underway: Underway, workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of what is left of a launch in each trial."""
    return outcomes_of(workflow, launch_rest(workflow, draws, underway))


def _trials(workflow: Workflow) -> int:
    """Return as many trials as a quick answer has room for."""
    median = workflow.plan(workflow.draws(), workflow.failures())
    affordable = _CALLS_IN_ALL_TRIALS // (len(median.calls.key) + 1)
    return min(max(affordable, _FEWEST_TRIALS), _MOST_TRIALS)


def _resume(resumed: _Rest) -> Resume:
    """Return what a relaunch keeps, repeats and costs."""
    standing = resumed.standing
    run = standing.run
    attempts = last_attempts(run)
    names = run.ledger.stages if standing.is_floor else [stage.name for stage in standing.workflow.stages]

    groups: dict[tuple[str, Cause], list[float]] = {}
    for call, cause in standing.repeated.items():
        if paid_usd := standing.paid_usd[call]:
            groups.setdefault((names[standing.places[call].stage], cause), []).append(paid_usd)
    repeats = tuple(Repeat(stage, cause, len(usd), tidy(sum(usd))) for (stage, cause), usd in groups.items())

    usd = resumed.outcomes.usd + standing.repaid_usd
    is_done = np.isin(run.ledger.agents.state, (State.COMPLETED, State.REPLAYED))
    lost = {*standing.repeated, *standing.superseded}
    kept = sum(bool(is_done[attempt]) for call, attempt in attempts.items() if call not in lost)
    repaid = sum(is_done[attempts[call]] for call in standing.repaid)
    replayed = np.count_nonzero(~standing.underway.is_running) - repaid
    agents = np.maximum(resumed.outcomes.agents - replayed, 0)
    return Resume(Spread.of(usd), Spread.of(resumed.outcomes.seconds), Spread.of(agents), kept, repeats)


def _tally(run: Run, standing: Standing | None) -> _Tally:
    """Count the run's agents by the stages of its workflow, or by its own. A last stage takes those with no place."""
    agents = run.ledger.agents
    names: Sequence[str] = run.ledger.stages
    stage: Ints = agents.stage
    if standing and not standing.is_floor:
        names = [*(own.name for own in standing.workflow.stages), "(other)"]
        stage_by_call = np.full(len(run.calls), len(names) - 1)
        for call, place in standing.places.items():
            stage_by_call[call] = place.stage
        stage = stage_by_call[agents.call]

    is_current = np.zeros(len(stage), np.bool_)
    superseded = standing.superseded if standing else ()
    is_current[[attempt for call, attempt in last_attempts(run).items() if call not in superseded]] = True

    def count(*states: State) -> Floats:
        return totals(stage, is_current & np.isin(agents.state, states), len(names))

    agent_usd = run.ledger.agent_usd.sum(axis=0)
    return _Tally(
        names=names,
        done=count(State.COMPLETED, State.REPLAYED),
        failed=count(State.FAILED),
        running=count(State.RUNNING),
        started=count(*State),
        spent_usd=totals(stage, agent_usd, len(names)),
    )


def _padded(by_stage: Floats, stages: int) -> Floats:
    """Return a figure of each stage and trial, with zeros for any further stages."""
    return np.pad(by_stage, ((0, max(stages - len(by_stage), 0)), (0, 0)))[:stages]


def _stages(tally: _Tally, agents: Floats, usd: Floats) -> tuple[StageProgress, ...]:
    return tuple(
        StageProgress(
            name=name,
            agents_done=int(tally.done[stage]),
            agents_running=int(tally.running[stage]),
            spent_usd=tidy(tally.spent_usd[stage]),
            agents=Spread.of(agents[stage]),
            usd=Spread.of(usd[stage]),
        )
        for stage, name in enumerate(tally.names)
        if agents[stage].any() or usd[stage].any()
    )


def _obstacle_warnings(rest: Outcomes) -> Iterator[Notice]:
    """Yield a warning for each thing that may well keep the run from finishing."""
    for obstacle, is_met in _trials_by_obstacle(rest).items():
        chance = is_met.mean()
        if chance >= _NOTABLE_CHANCE:
            yield _WARNINGS[obstacle](chance=tidy(chance))


def _cut_short(rest: _Rest, spent_usd: float) -> CutShort | None:
    """Return why the run will probably not finish, and the size of its job. None if it probably will."""
    outcomes = rest.outcomes
    if outcomes.finishes.mean() >= 1 / 2:
        return None
    trials = _trials_by_obstacle(outcomes)
    cause = max(trials, key=lambda obstacle: trials[obstacle].sum())
    usd = spent_usd + outcomes.usd
    agents = outcomes.agents
    if outcomes.outgrows.any():
        # A plan without limits is a sample, in which real calls have no place. So what the limits take from each
        # trial is found by playing the launch from its start, with and without them.
        plays = [partial(_from_the_start, limits=limits) for limits in (False, True)]
        whole, limited = rest.study.run(
            [Task(rest.workflow, np.arange(rest.study.trials), play) for play in plays]
        )
        usd = usd + np.maximum(whole.usd - limited.usd, 0)
        agents = agents + np.maximum(whole.agents - limited.agents, 0)
    return CutShort(cause, job_usd=Spread.of(usd), job_agents=Spread.of(agents.round()))


def _trials_by_obstacle(rest: Outcomes) -> dict[Obstacle, Bools]:
    return {
        "agent_cap": rest.agent_cap,
        "item_cap": rest.item_cap,
        "prompt_too_long": rest.too_long,
        "uncaught_throw": rest.throws,
    }


def _from_the_start(workflow: Workflow, draws: Draws, limits: bool) -> Outcomes:
    return outcomes_of(workflow, launch(workflow, draws, limits=limits, spend_limits=False))


def _surprises(
    launched: Script, standing: Standing, stage_agents: Mapping[str, float]
) -> tuple[Surprise, ...]:
    """Return the lengths that lie outside their assumed ranges, the one that moves most agents first.

    `stage_agents` are the typical agents of each stage at the run's end.
    """
    run = standing.run
    found = []
    for one in launched.sizes:
        if not isinstance(one, ScriptInput):  # a constant that was set, which no agent returns
            continue
        results = [
            run.calls[call].result
            for call, place in standing.places.items()
            if standing.workflow.stages[place.stage].name == one.stage and run.calls[call].result is not None
        ]
        actual = _mean_length(one, results, stage_agents)
        assumed = one.quantity
        if one.stage is None or actual is None or assumed.low <= actual <= assumed.high:
            continue
        noun = "items" if one.name in _NAMES_OF_TEXT else " ".join(words_of(one.name))
        surprise = Surprise(
            one.stage, one.key, noun, round(actual, 1), round(assumed.median, 1), one.is_per_agent
        )
        agents_per_entry = sum(one.effect.values()) / max(assumed.high - assumed.low, 1)
        found.append((agents_per_entry * (actual - assumed.median), surprise))
    return tuple(surprise for _, surprise in sorted(found, key=lambda pair: -pair[0]))


def _mean_length(one: ScriptInput, results: list[Any], stage_agents: Mapping[str, float]) -> float | None:
    """Return the length that an input has in these results. None if they are too few to tell."""
    if not results or one.is_per_item or (one.is_per_agent and len(results) < _LEAST_ANSWERS_FOR_A_MEAN):
        return None
    if lengths := list(_lengths(results, one.name)):
        return fmean(lengths)
    if one.follower and not one.is_per_agent:  # the script has made the list itself, as from lines of text
        return round(stage_agents.get(one.follower, 0) / one.agents_per_item)
    return None


def _lengths(value: Any, name: str) -> Iterator[float]:
    """Yield the length of each list, or each count, that has this name anywhere in a result."""
    if isinstance(value, list):
        for entry in value:
            yield from _lengths(entry, name)
    elif isinstance(value, dict):
        for key, part in value.items():
            if key == name and type(part) in (list, int):
                yield len(part) if isinstance(part, list) else part
            else:
                yield from _lengths(part, name)


def resumed_job(snapshot: Snapshot, method: Method, *, keeps_unfinished: bool) -> Editable | None:
    """Return what a stop now and a resume would leave to do. None if the run has no usable script.

    An edit must keep the finished agents and, with `keeps_unfinished`, those that have made a request.
    """
    if not isinstance(method.script, Script):
        return None
    run = snapshot.run
    try:
        standing = in_script(method.script, snapshot, is_resumed=True)
    except InputError:
        return None
    script = learnt(standing, method.history)
    assert isinstance(script, Script)
    script = replace(script, coarse_size=script.pool.size)  # an edit gets as few executions as the run does

    agents = run.ledger.agents
    paid = set()
    for call, attempt in last_attempts(run).items():
        is_unfinished = agents.state[attempt] in UNFINISHED
        if call in standing.places and (not is_unfinished or (keeps_unfinished and agents.requests[attempt])):
            paid.add(standing.places[call])
    keys = _journal_keys(script)
    paid_keys = {key for place, key in keys.items() if place in paid}
    return Editable(
        Study(method.trials or _TRIALS_OF_AN_EDIT, method.seed),
        script,
        simulate=partial(_rest_of_launch, standing.underway),
        repaid_usd=standing.repaid_usd,
        begun_stages=frozenset(stage for stage, _ in paid),
        keeps_paid_work=partial(_replays, script, set(keys.values()), paid_keys),
    )


def _replays(script: Script, known_keys: set[int], paid_keys: set[int], edited: Workflow) -> bool:
    """Return whether an edited script makes every call that is paid for before any that is new or changed."""
    assert isinstance(edited, Script)
    to_come = set(paid_keys)
    for place, key in _journal_keys(edited).items():
        if key not in known_keys or edited.models[place.stage] != script.models[place.stage]:
            break
        to_come.discard(key)
    return not to_come


def _journal_keys(script: Script) -> dict[Place, int]:
    """Return the key under which each call of the median execution is filed, in the order of the calls."""
    positions = Positions(relaunch_rules(script.settings.client))
    layout = script.pool.layout(0)
    _, identities, lanes = layout.keys.tolist()
    calls = zip(numbered(layout.stage.tolist()), lanes, identities, strict=True)
    return {place: positions.key(lane, identity) for place, lane, identity in calls}
