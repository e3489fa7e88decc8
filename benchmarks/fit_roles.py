"""Fits the roles and the models' sizes to real runs, and writes wfsim/model/data/roles.json.

python benchmarks/fit_roles.py FOLDER

An agent's first context, output and speed are measured from transcripts. Its requests and their growth are then
solved for, so that the engine's mean agent costs and displays what real ones did, those known only from their
run's record or totals included.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import numpy as np
from fit_failures import fit_failures
from fit_sizes import Comparison, solve_sizes
from fit_spreads import Spreads, agent_sd
from mixed_model import Effects, Row, rows_of
from real_runs import DataSet, RealAgent, user_weights

from wfsim.model.model_names import model_name
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.roles import COMMAND, ROLES, Calibration
from wfsim.runtime.scaling import mean_agent

ROLES_JSON = Path(__file__).parents[1] / "wfsim/model/data/roles.json"

CHOSEN = {"cache_miss_rate": 0.01, "summary_tokens": 4000, "bulk_elasticity": 0.73}
"""Not fitted here; docs/accuracy.md says where each comes from."""
CROWD_WIDTH = 4
"""From 1 to 8, the back-test can hardly tell one from another."""
CHARS_PER_TOKEN = 3.5
COMMAND_TOOL_CALLS = 5
"""Operators that made at most this many tool calls stand for an agent that runs one command."""
COMMAND_SD = 0.25
"""Of a run's and of a stage's size: too few users have such agents to measure it."""
_FITTED_ROLES = [role for role in ROLES if role != COMMAND]


def fit(real: DataSet) -> dict[str, Any]:
    """Return the contents of roles.json."""
    rows = rows_of(real)
    stages = [row for row in rows if row.stage]
    reference = Counter(row.model for row in stages).most_common(1)[0][0]
    data = _starting_point(real, rows, reference)
    data["common"]["agent_sd"] = agent_sd(stages, data)
    effects = solve_sizes(rows, data, reference)

    spreads = Spreads(stages, data)
    data["common"]["run_sd"] = spreads.run_sd
    for role, own in data["roles"].items():
        own["stage_sd"] = np.hypot(spreads.stage_sd(role), effects.sd_of_role(role))
    for model, own in data["models"].items():
        own["spread"] = spreads.factor_of(model)
        own["sd"] = effects.sd_of_model(model)
    _solve_paces(stages, data, reference)

    data["roles"][COMMAND] = _command_role(stages, data)
    del data["common"]["tool_s"], data["common"]["stage_sd"]  # each role has its own by now
    # A total or two says too little of a model to part it from its relatives.
    data["models"] = {model: data["models"][model] for model in sorted({row.model for row in stages})}
    return rounded(data)


def _starting_point(real: DataSet, rows: Sequence[Row], reference: str) -> dict[str, Any]:
    """Return what is measured directly, with round figures for all that is solved for."""
    logged = [agent for run in real.runs for agent in run.agents if agent.tokens is not None]
    first_response_s, tokens_per_s = _speeds([*logged, *real.subagents])
    outputs = _role_medians(rows, reference, _output_tokens)
    result_chars = _role_medians(rows, reference, lambda agent: agent.result_chars)
    roles = {
        role: {
            "requests": 15,
            "output_tokens": outputs[role],
            "tool_result_tokens": 2000,
            "result_tokens": result_chars[role] / CHARS_PER_TOKEN,
            "pace": 1.0,
        }
        for role in _FITTED_ROLES
    }
    common = {
        **_first_context(logged, real.subagents),
        "first_response_s": first_response_s,
        "tool_s": fmean(_by_user(logged, _tool_s)),
        **dict.fromkeys(("run_sd", "stage_sd", "agent_sd", "pace_sd"), 0.0),
        "crowd_floor": 1.0,
        "crowd_width": CROWD_WIDTH,
    }
    return {
        "source": _source(real, rows),
        **fit_failures(real),
        **CHOSEN,
        "tokens_per_s": tokens_per_s,
        "models": {
            row.model: dict.fromkeys(("requests", "growth", "pace", "spread", "sd"), 1.0) for row in rows
        },
        "common": common,
        "roles": roles,
    }


def _source(real: DataSet, rows: Sequence[Row]) -> str:
    stages = [row for row in rows if row.stage]
    return (
        f"Fitted by benchmarks/fit_roles.py to {sum(row.agents for row in stages):,} completed agents in "
        f"{len({row.run for row in stages})} workflow runs that {len({row.user for row in stages})} users published "
        f"on GitHub, June to October 2026, the totals of {len(rows) - len(stages)} more runs, and "
        f"{len(real.subagents)} ordinary subagents. Roles are model-labelled."
    )


def _first_context(logged: Sequence[RealAgent], subagents: Sequence[RealAgent]) -> dict[str, float]:
    """It depends on a user's tools and CLAUDE.md, so the subagents' users add to the few with transcripts."""
    users = {agent.user for agent in logged}
    agents = [*logged, *(agent for agent in subagents if agent.user not in users)]
    firsts = np.log(_by_user(agents, lambda agent: agent.contexts[0]))
    prefix = median(_by_user(logged, lambda agent: agent.tokens[READ, 0] or None))
    first = float(np.exp(firsts.mean()))
    return {"prefix_tokens": prefix, "prompt_tokens": first - prefix, "context_sd": firsts.std(ddof=1)}


def _speeds(agents: Sequence[RealAgent]) -> tuple[float, dict[str, float]]:
    """A line through seconds against output, for each user and model family."""
    timings = defaultdict(list)
    for agent in agents:
        timings[agent.user, model_name(agent.model).family].append(agent.timings)
    waits_s, speeds = [], defaultdict(list)
    for (_, family), rows in timings.items():
        output, seconds = np.concatenate(rows).T
        if len(output) >= 30:
            slope, wait_s = np.polyfit(
                output, seconds, 1, w=1 / (output + 200)
            )  # the noise grows with output
            waits_s.append(wait_s)
            speeds[family].append(1 / slope)
    by_family = {family: geometric_mean(own) for family, own in sorted(speeds.items())}
    return median(waits_s), {**by_family, "": median(by_family.values())}


def _tool_s(agent: RealAgent) -> float:
    return max(agent.duration_s - agent.generating_s, 0) / len(agent.contexts)


def _output_tokens(agent: RealAgent) -> float | None:
    return None if agent.tokens is None else agent.tokens[OUTPUT].mean()


def _role_medians(
    rows: Sequence[Row], reference: str, measure: Callable[[RealAgent], float | None]
) -> dict[str, float]:
    """Return each role's typical value of a figure that only some agents have, on the reference model."""
    means = {}
    for row in rows:
        values = list(filter(None, map(measure, row.stage.agents))) if row.stage else []
        if values:
            means[row] = fmean(values)
    effects = Effects(list(means), np.log(list(means.values())))
    return {role: float(np.exp(effects.of(role, reference))) for role in _FITTED_ROLES}


def _solve_paces(stages: Sequence[Row], data: dict[str, Any], reference: str) -> None:
    """Set each role's and model's pace, so that the mean agent takes as long as real ones did, and its spread."""
    calibration = Calibration.from_json(data)
    now = Comparison(stages, data)
    paces = []
    for row in stages:
        profile = now.profile(row)
        mean = mean_agent(profile, calibration, row.agents)
        generating_s = mean.output_tokens / calibration.speed(model_name(row.model).family)
        seconds = mean.requests * (profile.first_response_s + profile.tool_s) + generating_s
        paces.append(fmean(agent.duration_s for agent in row.stage.agents) / seconds)

    effects = Effects(stages, np.log(paces))
    for role, own in data["roles"].items():
        own["pace"] = np.exp(effects.of(role, reference))
        own["tool_s"] = data["common"]["tool_s"] * own["pace"]
    for model, own in data["models"].items():
        own["pace"] = np.exp(effects.of_model(model) - effects.of_model(reference))
    unexplained = np.log(paces) - [effects.of(row.role, row.model) for row in stages] - now.sizes()
    data["common"]["pace_sd"] = np.sqrt(user_weights([row.user for row in stages]) @ unexplained**2)


def _command_role(stages: Sequence[Row], data: dict[str, Any]) -> dict[str, float]:
    """Return the role of an agent that runs one command, from the smallest operators that have transcripts."""
    operators = [agent for row in stages if row.role == "operate" for agent in row.stage.agents]
    logged = [agent for agent in operators if agent.tokens is not None and len(agent.contexts) > 1]
    small = [agent for agent in logged if agent.tool_calls <= COMMAND_TOOL_CALLS]
    role = data["roles"]["operate"] | {"run_sd": COMMAND_SD, "stage_sd": COMMAND_SD, "crowd_floor": 1.0}
    if not small:
        return role
    output_tokens = median(map(_output_tokens, small))
    growth_tokens = median(np.diff(agent.contexts).mean() for agent in small)
    return role | {
        "requests": median(len(agent.contexts) for agent in small),
        "output_tokens": output_tokens,
        "tool_result_tokens": max(growth_tokens - output_tokens, 0),
        "result_tokens": median(agent.result_chars or 0 for agent in small) / CHARS_PER_TOKEN,
    }


def _by_user(agents: Sequence[RealAgent], measure: Callable[[RealAgent], float | None]) -> list[float]:
    """Each user's median."""
    values = defaultdict(list)
    for agent in agents:
        if (value := measure(agent)) is not None:
            values[agent.user].append(value)
    return [median(own) for own in values.values()]


def rounded(value: Any) -> Any:
    """To three figures, which is more than the data supports."""
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    if isinstance(value, str):
        return value
    short = float(f"{value:.3g}")
    return int(short) if short.is_integer() else short


def write(data: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(data, indent=2) + "\n")
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the roles to real runs.")
    parser.add_argument("folder", type=Path, help="holds runs.jsonl and the data set's other files")
    parser.add_argument("--output", type=Path, default=ROLES_JSON)
    options = parser.parse_args()
    write(fit(DataSet.read(options.folder)), options.output)


if __name__ == "__main__":
    main()
