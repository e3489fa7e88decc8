"""Forecasts each user's runs in their order, cold and from that user's earlier runs alone.

python benchmarks/history_backtest.py FOLDER

The forecast is told each stage's role, model and number of agents. An earlier run counts once it has ended.
Runs count equally. The weights were chosen on these runs, so new ones will score somewhat worse.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scoring import HEADINGS, Score, forecast, scenario, score, summary

from wfsim.learning import relevance
from wfsim.learning.apply import with_observations
from wfsim.model.model_names import model_name
from wfsim.model.prices import INPUT, OUTPUT, READ, WRITE_5M, tariff_for
from wfsim.model.roles import Calibration, calibration
from wfsim.model.settings import Settings
from wfsim.model.workflow import Workflow
from wfsim.records.observations import Observation, ObservedAgent
from wfsim.runtime.scaling import UNITS
from wfsim.store.observed import observation_as_json
from wfsim.store.runs import OTHER_RUNS, OWN_RUNS, EarlierRun, StoredRun, StoredStage, Upcoming
from wfsim.store.schema import name_key

Row = dict[str, Any]
Scores = dict[str, list[Score]]

MAIN_USER = "user01"

# The data has each stage's dollars and displayed tokens. These fill in the rest of its agents.
PREFIX_TOKENS = 8_000
FIRST_TOKENS = 13_000
OUTPUT_SHARE_OF_GROWTH = 0.35
REQUEST_S = 15


def stage_names(run: Row) -> list[str]:
    """Return names as a script's stages get them: the label and, where that is taken, the phase too."""
    names: list[str] = []
    for place, stage in enumerate(run["stages"]):
        label = f"l{stage['label']}x"
        choices = (label, f"{label}-p{stage['phase']}x", f"{label}-{place}")
        names.append(next(name for name in choices if name not in names))
    return names


def model_of(stage: Row) -> str:
    """Return a stage's model. Another maker's is priced as Opus, as in the data."""
    return stage["model"] if stage["model"].startswith("claude") else "claude-opus-4-8"


def typical_agent(stage: Row, first_context: float | None) -> ObservedAgent:
    """Return the agent that has the stage's mean cost and ends on its mean context."""
    model = model_of(stage)
    input_rate = tariff_for(model_name(model), Settings()).rates[INPUT]
    units = stage["usd"] / stage["agents"] / input_rate * 1e6
    displayed = stage["displayed"] / stage["agents"]
    first = min(first_context or FIRST_TOKENS, 0.9 * displayed)
    prefix = min(PREFIX_TOKENS, first * 2 / 3)

    # What is left after writing its context and its output went on reading that context again.
    output = OUTPUT_SHARE_OF_GROWTH * (displayed - first)
    left = units - UNITS[WRITE_5M] * (displayed - prefix) - UNITS[OUTPUT] * output
    requests = int(np.clip(round(left / UNITS[READ] / ((first + displayed) / 2)) + 1, 2, 500))
    contexts = np.linspace(first, displayed, requests)
    return ObservedAgent(
        model=model,
        by_proxy=first_context is None,
        seconds=float(REQUEST_S * requests),
        requests=requests,
        units=units,
        first_tokens=first,
        first_read_tokens=prefix,
        output_tokens=output,
        steady_requests=requests,
        risen_tokens=float((contexts - first).sum()),
        cacheable_tokens=float(contexts[:-1].sum()),
        missed_tokens=0.01 * float((contexts[:-1] - prefix).sum()),
        cold_requests=0,
    )


def as_stored(run: Row, number: int) -> tuple[StoredRun, list[StoredStage]]:
    """Return the rows that the store would have for a run."""
    blank = StoredRun._make([0] * len(StoredRun._fields))
    stored = blank._replace(
        id=f"wf_{number}",
        workflow=f"w{run['workflow']}",
        started_at=run["start_s"],
        seconds=run["end_s"] - run["start_s"],
        transcripts=int(run["first_context"] is not None),
    )
    stages = []
    for place, (name, stage) in enumerate(zip(stage_names(run), run["stages"], strict=True)):
        agents = (typical_agent(stage, run["first_context"]),) * stage["agents"]
        observation = Observation(run=stored.id, stage=name, agents=agents, calls=len(agents))
        row = StoredStage(
            run=stored.id,
            place=place,
            name=name,
            name_key=name_key(name),
            phase_key=name_key(f"p{stage['phase']}x"),
            role=stage["role"],
            agents=stage["agents"],
            usd=stage["usd"],
            usage="[]",
            observation=observation_as_json(observation),
        )
        stages.append(row)
    return stored, stages


def workflow_of(run: Row, roles: Calibration) -> Workflow:
    steps = [
        {"agent": name, "role": stage["role"], "model": model_of(stage), "count": stage["agents"]}
        for name, stage in zip(stage_names(run), run["stages"], strict=True)
    ]
    workflow = scenario(steps, roles)
    stages = zip(workflow.stages, run["stages"], strict=True)
    return replace(workflow, stages=tuple(replace(own, phase=f"p{row['phase']}x") for own, row in stages))


def known_runs(run: Row, runs: Sequence[Row], stored: Sequence[Any]) -> list[EarlierRun]:
    """Return what `earlier_runs` would give at a run's launch."""
    job = Upcoming(f"w{run['workflow']}")
    ended = [rows for other, rows in zip(runs, stored, strict=True) if other["end_s"] <= run["start_s"]]
    newest_first = [EarlierRun.of(*rows, job=job, now=run["start_s"]) for rows in reversed(ended)]
    own = [one for one in newest_first if one.likeness][:OWN_RUNS]
    others = [one for one in newest_first[:OTHER_RUNS] if not one.likeness]
    return [one for one in newest_first if one in own or one in others]


def groups_of(user: str, known: Sequence[EarlierRun]) -> list[str]:
    groups = ["all"]
    if known:
        groups.append(f"with history, {user}")
        if user != MAIN_USER:
            groups.append(f"with history, all but {MAIN_USER}")
    if any(one.likeness for one in known):
        groups.append("the workflow has run before")
    return groups


def back_test(rows: Sequence[Row], trials: int) -> Scores:
    """Return the scores by label."""
    scores: Scores = defaultdict(list)
    for user in sorted({row["user"] for row in rows}):
        runs = [row for row in rows if row["user"] == user]
        stored = [as_stored(run, number) for number, run in enumerate(runs)]
        for run in runs:
            if not run["whole"]:
                continue
            cold = workflow_of(run, calibration())
            known = known_runs(run, runs, stored)
            learnt = with_observations(cold, relevance.weighed_observations(cold, known))
            for way, workflow in (("cold", cold), ("history", learnt)):
                drawn = forecast(workflow, trials)
                for figure in ("usd", "displayed"):
                    real = sum(stage[figure] for stage in run["stages"])
                    for group in groups_of(user, known):
                        scores[f"{figure}, {group}, {way}"].append(score(user, 0, real, drawn[figure]))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description="Score forecasts that learn from a user's earlier runs.")
    parser.add_argument("folder", type=Path, help="the folder with sequences.jsonl")
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    rows = [json.loads(line) for line in (options.folder / "sequences.jsonl").read_bytes().splitlines()]
    scores = back_test(rows, options.trials)

    print(HEADINGS)
    for label in sorted(scores, key=lambda label: (not label.startswith("usd"), label)):
        print(summary(label, scores[label], by_user=False))


if __name__ == "__main__":
    main()
