"""Whether the rest of a run does its whole job: what may keep it from that, and how large the job is."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfsim.forecast.outcomes import Outcomes, outcomes_of
from wfsim.forecast.trials import Study, Task
from wfsim.model import client, units
from wfsim.model.arrays import Bools, Floats
from wfsim.model.draws import Draws
from wfsim.model.spread import Spread
from wfsim.model.workflow import Notice, Workflow
from wfsim.runtime.launch import launch
from wfsim.tracking.results import CutShort, Obstacle

_LIKELY = 0.5
_NOTABLE_CHANCE = 0.1
"""A large run has few trials, so a smaller chance would come and go from one look to the next."""
_WHAT_HAPPENS: dict[Obstacle, str] = {
    "agent_cap": f"reach the {client.MAX_AGENTS:,}-agent cap",
    "item_cap": f"give one fan-out more than {client.MAX_ITEMS:,} items, which throws",
    "prompt_too_long": "give an agent a prompt over its model's window, which fails",
    "uncaught_throw": "fail on a throw that nothing catches",
}
_SPLIT = "A relaunch does not help: split the work into runs, or give each agent several items."
_REMEDIES: dict[Obstacle, str] = {
    "agent_cap": _SPLIT,
    "item_cap": _SPLIT,
    "prompt_too_long": "Summarise in rounds, or give it less to read.",
    "uncaught_throw": "An answer that the script does not expect, such as a null, may be the cause.",
}


def obstacle_warnings(rest: Outcomes) -> Iterator[Notice]:
    """Yield a warning for each thing that may well keep the run from finishing."""
    for obstacle, is_met in _trials_by_obstacle(rest).items():
        chance = is_met.mean()
        if chance >= _NOTABLE_CHANCE:
            who = "This run will" if chance == 1 else f"From here, {units.runs(chance)}"
            cause = f"{who} {_WHAT_HAPPENS[obstacle]}."
            yield Notice(obstacle, f"{cause} {_REMEDIES[obstacle]}", cause=cause)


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
