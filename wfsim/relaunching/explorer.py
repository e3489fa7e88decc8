"""The incidents that a relaunch page offers, each played by the engine on every generation of the client."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from wfsim.forecast.trace import AgentTrace
from wfsim.model import client
from wfsim.relaunching.results import Incident, Relaunch
from wfsim.relaunching.second_launch import on_client
from wfsim.relaunching.simulated import relaunch

MOST_AGENTS = 20
"""In a larger run, one agent stands for its stage."""
_MOST_STAGE_AGENTS = 1500
"""Stages times agents. Each stage on offer costs eight more relaunches of the whole run."""


@dataclass(frozen=True)
class Choice:
    """One incident on offer, and how it goes."""

    action: str
    """`fail`, `edit`, or `asked` for the incident that the user gave."""
    target: str | None
    relaunches: tuple[Relaunch, ...]
    """One for each of `client.GENERATIONS`."""


@dataclass(frozen=True)
class Explorer:
    """Every incident on offer."""

    targets: tuple[str, ...]
    """The ids of the agents that can be failed or edited."""
    generation: int
    """The user's own, in `client.GENERATIONS`."""
    choices: tuple[Choice, ...]


def explore(asked: Relaunch) -> Explorer | None:
    """Return the incidents to offer beside the user's own. Each keeps its gap before the relaunch.

    Return None where the first launch was a real run, which the engine cannot play again.
    """
    if asked.is_real:
        return None
    own_generation = client.GENERATIONS.index(client.relaunch_rules(asked.client))
    workflows = [on_client(asked.workflow, rules.version) for rules in client.GENERATIONS]
    workflows[own_generation] = asked.workflow

    def on_every_client(incident: Incident) -> tuple[Relaunch, ...]:
        return tuple(relaunch(workflow, incident, asked.seed, other_clients=False) for workflow in workflows)

    after_s = asked.incident.after_s
    targets = _targets(asked.second.agents)
    choices = [Choice("asked", None, on_every_client(asked.incident))]
    for target in targets:
        choices.append(Choice("fail", target, on_every_client(Incident(fail=(target,), after_s=after_s))))
        choices.append(Choice("edit", target, on_every_client(Incident(edit=(target,), after_s=after_s))))
    return Explorer(targets=targets, generation=own_generation, choices=tuple(choices))


def _targets(agents: tuple[AgentTrace, ...]) -> tuple[str, ...]:
    """Return the ids to offer: all in a small run, one of each stage in a large one, none in a huge one.

    A stage offers its middle agent in call order, since the first and last are the worst case and the best.
    """
    if len(agents) <= MOST_AGENTS:
        return tuple(agent.id for agent in agents)
    ids_by_stage = defaultdict(list)
    for agent in agents:
        ids_by_stage[agent.stage].append(agent.id)
    stages = len(ids_by_stage)
    if stages > MOST_AGENTS or stages * len(agents) > _MOST_STAGE_AGENTS:
        return ()
    return tuple(ids[len(ids) // 2] for ids in ids_by_stage.values())
