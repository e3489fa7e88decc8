"""Replays real runs as if they were live, and scores the forecasts of their totals.

python benchmarks/live_backtest.py FOLDER [--users USER ...] [--blind] [--sized]

A run is cut at the moment when a share of its agents had finished. `watch` then sees the requests that had ended
by then, and a script with each stage's role, model and number of agents. The roles are fitted without the run's
user, and users count equally.

Most published runs have no transcripts. Their agents' requests are inferred from the record and spread evenly
over each agent's time, so a running agent's first requests hint at its last. `--blind` hides those requests.

`--sized` takes only the runs that sized.jsonl has too, and replays each again with what a model expected of it.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from fit_expectations import fit_expectations
from fit_roles import fit
from real_runs import DataSet, RealAgent, RealRun
from scoring import HEADINGS, Score, summary
from sized_runs import SizedRun, read_sized

from wfsim.learning.live import Method, live_forecast
from wfsim.model.arrays import Floats
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.roles import Calibration
from wfsim.model.run import RealAttempt, RealCall, Run
from wfsim.model.spread import Spread
from wfsim.model.stage import FIGURES
from wfsim.records.follow import Snapshot
from wfsim.script.reading import read_script
from wfsim.script.script import Script

LEAST_AGENTS = 8
LEAST_SIZED_AGENTS = 4
"""Few of the sized runs are larger."""
MOMENTS = {"a quarter": 0.25, "half": 0.5, "three quarters": 0.75}
SCRIPT_HEAD = """export const meta = { name: 'replayed', description: 'a real run' }
const upTo = count => [...Array(count).keys()]"""


class Started(NamedTuple):
    """An agent as its files would have shown it at some moment."""

    stage: int
    nth: int
    agent: RealAgent
    has_ended: bool
    edges_s: Floats
    """When its first request began, and when each of those that are over ended."""


def steps_of(run: RealRun) -> list[list[int]]:
    """Return the stages that run side by side. A step begins wherever the script waited for all before it."""
    steps: list[list[int]] = []
    busy_until_s = -np.inf
    for place, stage in enumerate(run.stages):
        if stage.agents[0].start_s >= busy_until_s:
            steps.append([])
        steps[-1].append(place)
        busy_until_s = max(busy_until_s, *(agent.start_s + agent.duration_s for agent in stage.agents))
    return steps


def script_of(run: RealRun, roles: Calibration) -> Script:
    """Return a script with the run's steps, and each stage's role, model and number of agents."""
    lines = [SCRIPT_HEAD]
    for step in steps_of(run):
        lines.append("await parallel([")
        for place in step:
            agents = run.stages[place].agents
            label = f"`{stage_name(place)}:${{n}}`"
            call = f"agent({label}, {{ label: {label}, model: {json.dumps(agents[0].model)} }})"
            lines.append(f"  () => parallel(upTo({len(agents)}).map(n => () => {call})),")
        lines.append("])")
    values = {f"{stage_name(place)}.role": stage.role for place, stage in enumerate(run.stages)}
    script = read_script("\n".join(lines).encode(), "replayed.js", "replayed", values=values)
    return replace(script, calibration=roles)


def sizes_of(run: RealRun, sized_runs: Sequence[SizedRun]) -> dict[str, float]:
    """Return what was expected of each stage, or nothing. An agent is known by its displayed tokens."""
    for sized in sized_runs:
        expected = {
            agent.displayed_tokens: stage.expectation for stage in sized.stages for agent in stage.agents
        }
        if sized.user == run.user and all(agent.displayed_tokens in expected for agent in run.agents):
            return {
                f"{stage_name(place)}.{figure}": fmean(
                    getattr(expected[agent.displayed_tokens], figure) for agent in stage.agents
                )
                for place, stage in enumerate(run.stages)
                for figure in FIGURES
            }
    return {}


def stage_name(place: int) -> str:
    """Return a name with no digit, which would end a label's stem."""
    return f"stage{chr(ord('a') + place // 26)}{chr(ord('a') + place % 26)}"


def request_edges_s(agent: RealAgent) -> Floats:
    """Return when each of an agent's requests began, and then when it ended."""
    ended_s = agent.start_s + agent.duration_s
    if agent.requests_s is None:
        return np.linspace(agent.start_s, ended_s, agent.billed_tokens.shape[1] + 1)
    return np.append(agent.requests_s, ended_s)


def started_by(run: RealRun, now_s: float, blind: bool) -> Iterator[Started]:
    """Yield the agents that had started, each with the requests that were over."""
    for place, stage in enumerate(run.stages):
        for nth, agent in enumerate(stage.agents):
            if agent.start_s >= now_s:
                continue
            edges_s = request_edges_s(agent)
            has_ended = agent.start_s + agent.duration_s <= now_s
            if not has_ended:
                is_hidden = blind and agent.tokens is None
                over = 0 if is_hidden else int((edges_s[1:-1] <= now_s).sum())
                edges_s = edges_s[: over + 1]
            yield Started(place, nth, agent, has_ended, edges_s)


def snapshot_at(run: RealRun, now_s: float, blind: bool) -> Snapshot:
    """Return the run as `watch` would have read it at this moment."""
    started = sorted(started_by(run, now_s, blind), key=lambda one: one.agent.start_s)
    counts = np.array([len(one.edges_s) - 1 for one in started])
    order = np.arange(len(started))
    started_s = np.array([one.agent.start_s for one in started])
    agents = Agents(
        row=np.zeros(len(started), np.int64),
        call=order,
        stage=np.array([one.stage for one in started]),
        state=np.array([State.COMPLETED if one.has_ended else State.RUNNING for one in started]),
        queued_s=started_s,
        started_s=started_s,
        first_request_s=started_s,
        ended_s=np.array([one.edges_s[-1] for one in started]),
        prefix_read=np.zeros(len(started), np.bool_),
        requests=counts,
    )
    requests = Requests(
        tariff=order.repeat(counts),
        start_s=np.concatenate([one.edges_s[:-1] for one in started]),
        end_s=np.concatenate([one.edges_s[1:] for one in started]),
        tokens=np.hstack(
            [one.agent.billed_tokens[:, :count] for one, count in zip(started, counts, strict=True)]
        ),
    )
    labels = [f"{stage_name(one.stage)}:{one.nth}" for one in started]
    ledger = Ledger(
        stages=tuple(map(stage_name, range(len(run.stages)))),
        tariffs=tuple(one.agent.tariff for one in started),
        ids=labels.copy,
        status=np.array([Status.RUNNING]),
        seconds=np.array([now_s]),
        agents=agents,
        billed=requests,
    )
    calls = tuple(
        RealCall(label, prompt=label, result="done" if one.has_ended else None)
        for label, one in zip(labels, started, strict=True)
    )
    return Snapshot(
        Run(run.id, run.id, ledger, calls, attempts=(RealAttempt(),) * len(calls)), elapsed_s=now_s
    )


def run_scores(
    run: RealRun, roles: Calibration, blind: bool = False, sizes: Mapping[str, float] | None = None
) -> Iterator[tuple[str, Score]]:
    """Yield the scores of one run at each moment, by label."""
    method = Method(script_of(run, roles).with_values(sizes or {}))
    ends_s = sorted(agent.start_s + agent.duration_s for agent in run.agents)
    real_usd = sum(agent.usd for agent in run.agents)

    def score(real: float, forecast: Spread) -> Score:
        return Score(run.user, len(ends_s), real, forecast.p10, forecast.p50, forecast.p90)

    for moment, share in MOMENTS.items():
        now_s = ends_s[ceil(share * len(ends_s)) - 1]
        live = live_forecast(snapshot_at(run, now_s, blind), method)
        assert not live.warnings, live.warnings
        yield f"usd, at {moment}", score(real_usd, live.usd)
        if all(agent.tokens is not None for agent in run.agents):
            yield f"usd, at {moment}, runs with transcripts", score(real_usd, live.usd)
        if run.is_whole:
            yield f"seconds, at {moment}", score(ends_s[-1], live.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score `watch` on real runs, replayed as if they were live.")
    parser.add_argument("folder", type=Path, help="holds runs.jsonl and the data set's other files")
    parser.add_argument("--users", nargs="+", default=(), help="score only these")
    parser.add_argument("--blind", action="store_true", help="hide the inferred requests of running agents")
    parser.add_argument("--sized", action="store_true", help="compare starting from roles and from sizes")
    options = parser.parse_args()
    real = DataSet.read(options.folder)
    runs = [run for run in real.runs if len(run.agents) >= LEAST_AGENTS]
    sized_runs = read_sized(options.folder)
    if options.sized:
        runs = [
            run for run in real.runs if len(run.agents) >= LEAST_SIZED_AGENTS and sizes_of(run, sized_runs)
        ]

    scores = defaultdict(list)
    for user in options.users or sorted({run.user for run in runs}):
        fitted = fit(real.without([user]))
        others = [run for run in sized_runs if run.user != user]
        roles = Calibration.from_json(fitted, fit_expectations(others, fitted))
        for run in runs:
            if run.user == user:
                for label, own in run_scores(run, roles, options.blind):
                    scores[label].append(own)
            if run.user == user and options.sized:
                for label, own in run_scores(run, roles, options.blind, sizes_of(run, sized_runs)):
                    scores[f"{label}, sized"].append(own)
    print(HEADINGS)
    for label in sorted(scores, key=lambda label: (label.startswith("seconds"), "transcripts" in label)):
        print(summary(label, scores[label]))


if __name__ == "__main__":
    main()
