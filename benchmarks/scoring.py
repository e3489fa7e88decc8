"""Forecasts one real run with the engine, and sets the forecast beside what happened."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from real_runs import RealAgent, RealRun, RealStage, Total, as_pilot, user_weights, weighted_median

from wfsim.forecast.trials import run_trials
from wfsim.learning.pilots import with_pilots
from wfsim.model.arrays import Floats
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.quantity import Z90
from wfsim.model.roles import Calibration, calibration
from wfsim.model.workflow import Workflow
from wfsim.scenario.document import Document
from wfsim.scenario.reading import read_scenario

PILOT_AGENTS = 3
HEADINGS = f"{'':<52}{'runs':>5}{'users':>6}{'error':>8}{'inside':>8}{'p90/p10':>9}{'real/p50':>10}"


class Score(NamedTuple):
    user: str
    agents: int
    real: float
    p10: float
    p50: float
    p90: float


def scenario(steps: Sequence[Any], roles: Calibration, **settings: Any) -> Workflow:
    text = json.dumps({"settings": settings, "steps": steps})
    return replace(read_scenario(Document("backtest.yaml", text.encode()), "backtest"), calibration=roles)


def stage_steps(stages: Sequence[RealStage]) -> list[dict[str, Any]]:
    """All that a forecast is told: each stage's role, model and number of agents."""
    return [
        {
            "agent": f"stage{place}",
            "role": stage.role,
            "model": stage.agents[0].model,
            "count": len(stage.agents),
        }
        for place, stage in enumerate(stages)
    ]


def forecast(workflow: Workflow, trials: int) -> dict[str, Floats]:
    """Each figure in each trial."""
    outcomes = run_trials(workflow, trials)
    return {
        "usd": outcomes.usd,
        "seconds": outcomes.seconds,
        "displayed": outcomes.displayed_tokens,
        "billed": outcomes.tokens.sum(axis=0),
        "written": outcomes.tokens[:READ].sum(axis=0),
        "read": outcomes.tokens[READ],
        "output": outcomes.tokens[OUTPUT],
    }


def score(user: str, agents: int, real: float, trials: Floats) -> Score:
    return Score(user, agents, real, *np.quantile(trials, [0.1, 0.5, 0.9]))


def cold_scores(run: RealRun, roles: Calibration, trials: int) -> dict[str, Score]:
    """By figure."""
    drawn, agents = forecast(scenario(stage_steps(run.stages), roles), trials), run.agents
    real = {"usd": sum(a.usd for a in agents), "displayed": sum(a.displayed_tokens for a in agents)}
    if run.is_whole:
        real["seconds"] = run.duration_s
    if all(agent.tokens is not None for agent in agents):
        real["billed"] = sum(agent.tokens.sum() for agent in agents)
    return {figure: score(run.user, len(agents), value, drawn[figure]) for figure, value in real.items()}


def total_score(total: Total, roles: Calibration, trials: int) -> Score:
    """Displayed tokens, from the number of agents alone: one `general` stage, on the default model if none is named."""
    step = {"agent": "work", "count": total.agents, "model": total.model or "opus"}
    drawn = forecast(scenario([step], roles), trials)
    return score(total.user, total.agents, total.displayed_tokens, drawn["displayed"])


def naive_score(run: RealRun, others: Sequence[RealRun]) -> Score:
    """The agent count times the other users' typical dollars an agent, with their spread."""
    each = np.log([fmean(agent.usd for agent in other.agents) for other in others])
    weights = user_weights([other.user for other in others])
    middle = weighted_median(each, weights)
    ends = middle + Z90 * np.sqrt(weights @ (each - middle) ** 2) * np.array([-1, 0, 1])
    agents = run.agents
    return Score(run.user, len(agents), sum(agent.usd for agent in agents), *len(agents) * np.exp(ends))


def pilot_scores(run: RealRun, roles: Calibration, trials: int) -> Iterator[tuple[str, Score]]:
    """The first agents of each stage that has more are the pilot, and only the others are forecast."""
    stages = [stage for stage in run.stages if len(stage.agents) > PILOT_AGENTS]
    if not stages:
        return
    rest = [replace(stage, agents=stage.agents[PILOT_AGENTS:]) for stage in stages]
    pilot = as_pilot({f"stage{place}": stage.agents[:PILOT_AGENTS] for place, stage in enumerate(stages)})
    workflow = scenario(stage_steps(rest), roles, concurrency=1)  # so that seconds are the agents' own
    agents = [agent for stage in rest for agent in stage.agents]
    drawn = forecast(with_pilots(workflow, [pilot]), trials)
    for figure, own in {"usd": "usd", "seconds": "duration_s", "displayed": "displayed_tokens"}.items():
        yield (
            figure,
            score(run.user, len(agents), sum(getattr(agent, own) for agent in agents), drawn[figure]),
        )


def replay_score(run: RealRun) -> Score:
    """Run time from the agents' real durations: phase after phase, with as many slots as the run ever filled."""
    timeline = sorted(
        ((a, stage.phase) for stage in run.stages for a in stage.agents), key=lambda a: a[0].start_s
    )
    steps = [
        {"parallel": [_lasting(f"agent{place}", agent) for place, (agent, _) in members]}
        for _, members in groupby(enumerate(timeline), key=lambda entry: entry[1][1])
    ]
    starts_s = np.array([agent.start_s for agent in run.agents])
    ends_s = starts_s + [agent.duration_s for agent in run.agents]
    slots = ((starts_s <= starts_s[:, None]) & (starts_s[:, None] < ends_s - 1)).sum(axis=1).max()
    # A real agent's duration already holds any wait for its siblings' prefix.
    seconds = forecast(scenario(steps, calibration(), concurrency=int(slots), stagger=0), 1)["seconds"]
    return score(run.user, len(starts_s), run.duration_s, seconds)


def _lasting(name: str, agent: RealAgent) -> dict[str, Any]:
    usage = {"requests": 1, "request_time": agent.duration_s}
    return {"agent": name, "usage": usage, "failure_rate": 0}


def summary(label: str, scores: Sequence[Score], *, by_user: bool = True) -> str:
    weights = user_weights([score.user if by_user else "" for score in scores])
    real, p10, p50, p90 = np.array([score[2:] for score in scores]).T
    error = np.exp(weighted_median(np.abs(np.log(real / p50)), weights))
    inside = f"{weights @ ((p10 <= real) & (real <= p90)):.0%}" if (p90 > p10).any() else ""
    width = f"{weighted_median(p90 / p10, weights):.1f}" if inside else ""
    bias = weighted_median(real / p50, weights)
    users = len({score.user for score in scores})
    return f"{label:<52}{len(scores):>5}{users:>6}{f'×{error:.2f}':>8}{inside:>8}{width:>9}{bias:>10.2f}"
