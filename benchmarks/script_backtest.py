"""Forecasts real runs from a model's sizes, and from their own scripts, and scores the forecasts.

python benchmarks/script_backtest.py FOLDER [--blobs BLOBS [--answers ANSWERS [--ask "claude -p"]]] [--each]

FOLDER holds sized.jsonl, whose recorded sizes are always scored. A row's `source` names a public repository and the git
blob that holds its script or prompt. BLOBS holds each of those under its hash: `git cat-file blob HASH > BLOBS/HASH`.
ANSWERS holds a model's answers to `wfsim size`. `--ask` gives a command each question that has no answer yet.

Each run is forecast by a fit that has seen nothing of its user, and users count equally.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from fit_expectations import fit_expectations
from fit_roles import fit
from real_runs import DataSet, user_weights, weighted_quantile
from scoring import HEADINGS, Score, forecast, scenario, score, summary
from sized_runs import SizedRun, launch_of, read_sized

from wfsim.api.sizing import question_for, with_sizes
from wfsim.model.roles import Calibration
from wfsim.model.workflow import Workflow
from wfsim.script.reading import read_script

FIGURES = ("tool_calls", "minutes")
Scores = dict[str, dict[str, Score]]
"""By label, and then by run."""


def fits_by_user(real: DataSet, runs: Sequence[SizedRun]) -> dict[str, Calibration]:
    """Return, for each user of the sized runs, the calibration that is fitted without that user."""
    users_of_roles = {entry.user for entry in (*real.runs, *real.totals, *real.subagents)}
    of_everyone = fit(real)
    fits = {}
    for user in sorted({run.user for run in runs}):
        roles = fit(real.without([user])) if user in users_of_roles else of_everyone
        others = [run for run in runs if run.user != user]
        fits[user] = Calibration.from_json(roles, fit_expectations(others, roles))
    return fits


def as_recorded(run: SizedRun, calibration: Calibration, figures: Sequence[str]) -> Workflow:
    """Return a scenario with the agents and these figures that sized.jsonl records a model as expecting."""
    steps = [
        {
            "agent": f"stage{place}",
            "model": stage.model,
            "count": stage.expected_agents,
            "expect": {figure: getattr(stage.expectation, figure) for figure in figures},
        }
        for place, stage in enumerate(run.stages)
        if stage.expected_agents
    ]
    return scenario(steps, calibration)


def script_of(run: SizedRun, blobs: Path) -> Workflow | None:
    """Return the run's own script with its args and model, or None if it was not published.

    A subagent's script is one call with its prompt.
    """
    launch = launch_of(run, blobs)
    if run.is_subagent and "prompt" in launch:
        meta = "export const meta = { name: 'subagent', description: 'One subagent' }"
        launch = {
            "script": f"{meta}\nreturn await agent({json.dumps(launch['prompt'])}, {{ label: 'agent' }})\n"
        }
    if "script" not in launch:
        return None
    content = launch["script"].encode()
    settings = {"model": run.model}
    return read_script(
        content, "job.js", "job.js", args=launch.get("args"), infer_args=False, settings=settings
    )


def forecasts_of(
    run: SizedRun, calibration: Calibration, options: argparse.Namespace
) -> Iterator[tuple[str, Workflow]]:
    """Yield each way in which a run is forecast, with its name."""
    yield "recorded sizes", as_recorded(run, calibration, FIGURES)
    for figure in FIGURES:
        yield f"recorded {figure} alone", as_recorded(run, calibration, [figure])

    script = script_of(run, options.blobs) if options.blobs else None
    if script is None:
        return
    script = replace(script, calibration=calibration)
    yield "script, no sizes", script
    if options.answers is None:
        return
    answer = options.answers / f"{run.stem}.txt"
    if options.ask and not answer.exists():
        question = question_for(script).encode()
        answer.write_bytes(subprocess.check_output(shlex.split(options.ask), input=question))
    yield "script, answered", with_sizes(script, answer)


def scores_of(run: SizedRun, workflow: Workflow, trials: int) -> Iterator[tuple[str, Score]]:
    """Yield the score of each figure that is known. A run's time is not, since its stages' order is not."""
    drawn = forecast(workflow, trials)
    seconds = run.stages[0].agents[0].duration_s if run.is_subagent else None
    for figure, real in {"usd": run.usd, "displayed": run.displayed_tokens, "seconds": seconds}.items():
        if real:
            yield figure, score(run.user, run.agents, real, drawn[figure])


def spread(scores: Sequence[Score]) -> float:
    """Return the p90 over the p10 of real/p50: how wide a range would have had to be."""
    ratios = [own.real / own.p50 for own in scores]
    weights = user_weights([own.user for own in scores])
    return weighted_quantile(ratios, weights, 0.9) / weighted_quantile(ratios, weights, 0.1)


def score_lines(scores: Scores, *, shows_each: bool) -> Iterator[str]:
    yield f"{HEADINGS}{'spread':>8}{'pooled: error':>15}{'inside':>8}"
    for label in sorted(scores):
        own = list(scores[label].values())
        error = np.exp(np.median([abs(np.log(one.real / one.p50)) for one in own]))
        inside = np.mean([one.p10 <= one.real <= one.p90 for one in own])
        yield f"{summary(label, own)}{spread(own):>8.1f}{f'×{error:.2f}':>15}{inside:>8.0%}"
        if shows_each:
            for run, one in scores[label].items():
                figures = "".join(f"{value:>12.4g}" for value in (one.real, one.p10, one.p50, one.p90))
                yield f"    {run:<6}{one.user:<9}{figures}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Score forecasts from sizes and scripts, with users left out."
    )
    parser.add_argument("folder", type=Path, help="holds sized.jsonl and the data set's other files")
    parser.add_argument("--blobs", type=Path, help="a folder of the blobs that hold the scripts and prompts")
    parser.add_argument("--answers", type=Path, help="a folder of a model's answers about those")
    parser.add_argument("--ask", metavar="COMMAND", help="answers a question on its stdin")
    parser.add_argument("--each", action="store_true", help="also print each run: real, p10, p50 and p90")
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    runs = read_sized(options.folder)
    fits = fits_by_user(DataSet.read(options.folder), runs)

    scores: Scores = defaultdict(dict)
    for run in runs:
        kind = "subagents" if run.is_subagent else "runs"
        for way, workflow in forecasts_of(run, fits[run.user], options):
            for figure, own in scores_of(run, workflow, options.trials):
                scores[f"{kind}, {way}, {figure}"][run.id] = own
    print("\n".join(score_lines(scores, shows_each=options.each)))


if __name__ == "__main__":
    main()
