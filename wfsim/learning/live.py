"""The forecast of a run in progress: what it has spent, plus many trials of what is left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from wfsim.bill.run import Inspection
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
    Standing,
    in_edited_script,
    in_outline,
    in_script,
    last_attempts,
    repaid_usd,
)
from wfsim.learning.surprises import surprises_in
from wfsim.learning.unfinished import learnt
from wfsim.model.arrays import Bools, Floats, Ints, totals
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError
from wfsim.model.ledger import State, Status
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Notice, Workflow
from wfsim.notices import about_launch
from wfsim.records.follow import Snapshot
from wfsim.records.observations import Observation
from wfsim.runtime.launch import launch
from wfsim.runtime.underway import Underway, launch_rest
from wfsim.script.script import Script

MOST_TRIALS = 400
FEWEST_TRIALS = 32
_CALLS_IN_ALL_TRIALS = 30_000
_EXPECTED_WHILE_LIVE = ("still_running", "skipped_lines")

_LIKELY = 0.5
_NOTABLE_CHANCE = 0.1
"""A large run has few trials, so a smaller chance would come and go from one look to the next."""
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
    notices: tuple[Notice, ...]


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
    status = _status(snapshot)
    resumed = None
    if status in ("killed", "silent") or with_resume:
        resumed = _rest(snapshot, method, is_resumed=True)
    rest = _rest(snapshot, method, is_resumed=False) if is_live else resumed
    resume = _resume(run, resumed) if resumed else None

    tally = _tally(run, rest.standing if rest and is_live else None)
    stage_usd = tally.spent_usd[:, None]
    stage_agents = tally.started[:, None]
    seconds = np.array([snapshot.elapsed_s])
    notices = run.notices
    if rest and is_live:
        stage_usd = stage_usd + _padded(rest.outcomes.stage_usd, len(tally.names))
        stage_agents = np.maximum(stage_agents, _padded(rest.outcomes.stage_agents, len(tally.names)))
        seconds = seconds + rest.outcomes.seconds
        notices = tuple(notice for notice in notices if notice.code not in _EXPECTED_WHILE_LIVE)

    if rest:
        notices = (*rest.notices, *notices)

    rest_usd = resume.usd if resume else Spread.of(np.zeros(1))
    if rest and is_live:
        rest_usd = Spread.of(rest.outcomes.usd)

    agents = stage_agents.sum(axis=0)
    stages = _stages(tally, stage_agents, stage_usd)
    surprises: tuple[Surprise, ...] = ()
    if rest and isinstance(method.script, Script) and not rest.standing.is_floor:
        names = [stage.name for stage in rest.workflow.stages]
        planned = dict(zip(names, rest.outcomes.stage_agents[:, 0].tolist(), strict=True))
        surprises = surprises_in(method.script, rest.standing, run, planned)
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
        cut_short=cut_short(rest.workflow, rest.study, rest.outcomes, bill.usd) if rest else None,
        is_floor=rest is not None and rest.standing.is_floor,
        stages=stages,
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
            return _played(standing, snapshot.run, method, standing.notices)
        except InputError as error:
            notice = unusable_script(error)
    standing = in_outline(snapshot, method.account, is_resumed=is_resumed)
    return _played(standing, snapshot.run, method, (notice,))


def _played(standing: Standing, run: Run, method: Method, notices: tuple[Notice, ...]) -> _Rest:
    """Return the trials of what is left, with the sizes that the run has shown."""
    workflow = learnt(standing, run, method.history)
    study = Study(_trials(workflow) if method.trials is None else method.trials, method.seed)
    task = Task(workflow, np.arange(study.trials), partial(rest_of_launch, standing.underway))
    [outcomes] = study.run([task])
    return _Rest(standing, workflow, study, outcomes, (*obstacle_warnings(outcomes), *notices))


def rest_of_launch(underway: Underway, workflow: Workflow, draws: Draws) -> Outcomes:
    """Return the outcomes of what is left of a launch in each trial."""
    return outcomes_of(workflow, launch_rest(workflow, draws, underway))


def _trials(workflow: Workflow) -> int:
    """Return as many trials as a quick answer has room for."""
    median = workflow.plan(Draws(0, np.arange(1), workflow.factors), workflow.failures())
    affordable = _CALLS_IN_ALL_TRIALS // (len(median.calls.key) + 1)
    return min(max(affordable, FEWEST_TRIALS), MOST_TRIALS)


def _resume(run: Run, resumed: _Rest) -> Resume:
    """Return what a relaunch keeps, repeats and costs."""
    standing = resumed.standing
    attempts = last_attempts(run)
    attempt_usd = run.ledger.agent_usd.sum(axis=0)
    paid_usd = {call: attempt_usd.item(attempts[call]) for call in standing.repeated}
    names = run.ledger.stages if standing.is_floor else [stage.name for stage in standing.workflow.stages]

    groups: dict[tuple[str, Cause], list[float]] = {}
    for call, cause in standing.repeated.items():
        if paid_usd[call]:
            groups.setdefault((names[standing.places[call].stage], cause), []).append(paid_usd[call])
    repeats = tuple(Repeat(stage, cause, len(usd), tidy(sum(usd))) for (stage, cause), usd in groups.items())

    usd = resumed.outcomes.usd + repaid_usd(standing, run)
    is_done = np.isin(run.ledger.agents.state, (State.COMPLETED, State.REPLAYED))
    lost = {*standing.repeated, *standing.superseded}
    kept = sum(bool(is_done[attempt]) for call, attempt in attempts.items() if call not in lost)
    replayed = np.count_nonzero(~standing.underway.is_running) - sum(
        is_done[attempts[call]] for call in standing.repaid
    )
    agents = np.maximum(resumed.outcomes.agents - replayed, 0)
    return Resume(Spread.of(usd), Spread.of(resumed.outcomes.seconds), Spread.of(agents), kept, repeats)


def _status(snapshot: Snapshot) -> RunStatus:
    by_status: dict[int, RunStatus] = {
        Status.RUNNING: "silent" if snapshot.is_silent else "running",
        Status.COMPLETED: "completed",
        Status.FAILED: "failed",
        Status.KILLED: "killed",
    }
    return by_status[snapshot.run.ledger.status.item(0)]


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


def obstacle_warnings(rest: Outcomes) -> Iterator[Notice]:
    """Yield a warning for each thing that may well keep the run from finishing."""
    for obstacle, is_met in _trials_by_obstacle(rest).items():
        chance = is_met.mean()
        if chance >= _NOTABLE_CHANCE:
            yield _WARNINGS[obstacle](chance=tidy(chance))


def cut_short(workflow: Workflow, study: Study, rest: Outcomes, spent_usd: float) -> CutShort | None:
    """Return why the run will probably not finish, and the size of its job. None if it probably will."""
    if rest.finishes.mean() >= _LIKELY:
        return None
    trials = _trials_by_obstacle(rest)
    cause = max(trials, key=lambda obstacle: trials[obstacle].sum())
    usd = spent_usd + rest.usd
    agents = rest.agents
    if rest.outgrows.any():
        refused_usd, refused_agents = _beyond_the_limits(workflow, study)
        usd = usd + refused_usd
        agents = agents + refused_agents
    return CutShort(cause, job_usd=Spread.of(usd), job_agents=Spread.of(agents.round()))


def _trials_by_obstacle(rest: Outcomes) -> dict[Obstacle, Bools]:
    return {
        "agent_cap": rest.agent_cap,
        "item_cap": rest.item_cap,
        "prompt_too_long": rest.too_long,
        "uncaught_throw": rest.throws,
    }


def _beyond_the_limits(workflow: Workflow, study: Study) -> tuple[Floats, Floats]:
    """Return the cost and the agents that the limits take from each trial.

    A plan without limits is a sample, in which real calls have no place. So the launch is played from its start,
    with and without them.
    """
    trials = np.arange(study.trials)
    whole, limited = study.run([Task(workflow, trials, _unlimited), Task(workflow, trials, _limited)])
    return np.maximum(whole.usd - limited.usd, 0), np.maximum(whole.agents - limited.agents, 0)


def _unlimited(workflow: Workflow, draws: Draws) -> Outcomes:
    return outcomes_of(workflow, launch(workflow, draws, limits=False, spend_limits=False))


def _limited(workflow: Workflow, draws: Draws) -> Outcomes:
    return outcomes_of(workflow, launch(workflow, draws, spend_limits=False))
