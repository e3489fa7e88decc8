"""An Observation as the JSON that a stage's row keeps, and back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import fields
from itertools import islice
from math import isfinite
from typing import Any

from wfsim.records.observations import Observation, ObservedAgent, ObservedResult
from wfsim.store.schema import name_key

_MOST_AGENTS = 48
_MOST_LISTS = 16
"""Of one answer. Its keys may be data, such as the names of files."""
_AGENT_FIELDS = frozenset(field.name for field in fields(ObservedAgent))
_TEXT_FIELDS = ("model", "effort")


def observation_as_json(observation: Observation) -> str:
    """Return what is kept of an observation. Of a wide stage, that is agents from every part of its range."""
    agents = sorted(observation.agents, key=lambda agent: agent.units)
    if len(agents) > _MOST_AGENTS:  # The middle one of each of that many equal parts.
        agents = [agents[(2 * part + 1) * len(agents) // (2 * _MOST_AGENTS)] for part in range(_MOST_AGENTS)]
    kept = {
        "agents": [{name: _rounded(value) for name, value in vars(agent).items()} for agent in agents],
        "answers": [_answer_as_json(answer) for answer in observation.answers],
        "calls": observation.calls,
        "is_count_final": observation.is_count_final,
    }
    return json.dumps(kept, separators=(",", ":"))


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value


def _answer_as_json(answer: ObservedResult) -> dict[str, Any]:
    lists = {name_key(name): length for name, length in islice(answer.lists.items(), _MOST_LISTS)}
    return {"lists": lists, "in_first_wave": answer.in_first_wave}


def observation_from(text: str, *, run: str, stage: str) -> Observation | None:
    """Return a stored observation, whose lists go by `name_key`. None if it is damaged.

    A field that ObservedAgent gains needs a default, which older runs then take.
    """
    try:
        kept = json.loads(text)
        return Observation(
            run=run,
            stage=stage,
            agents=tuple(_agent_from(agent) for agent in kept["agents"]),
            answers=tuple(ObservedResult(one["lists"], one["in_first_wave"]) for one in kept["answers"]),
            calls=kept["calls"],
            is_count_final=kept["is_count_final"],
        )
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _agent_from(kept: Mapping[str, Any]) -> ObservedAgent:
    """Return a stored agent. Raises ValueError or TypeError if its figures are scrambled."""
    agent = ObservedAgent(**{name: value for name, value in kept.items() if name in _AGENT_FIELDS})
    figures = [value for name, value in vars(agent).items() if name not in _TEXT_FIELDS and value is not None]
    if agent.requests < 1 or not all(map(isfinite, figures)):
        raise ValueError("no real agent has such figures")
    return agent
