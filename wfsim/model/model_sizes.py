"""How much work each model makes of a task, at each effort. One with no real runs takes after a relative."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from wfsim.model.client import EFFORTS
from wfsim.model.model_names import ModelName, chosen_model, facts, model_name
from wfsim.model.settings import EVERY_MODEL, Settings

COST = {"low": 0.5, "medium": 1.0, "high": 1.4, "xhigh": 3.0, "max": 4.5}
"""The cost of one task at each level, rounded from published benchmarks. None of them ran workflow agents."""
_WITHOUT_XHIGH = ("claude-opus-4-6", "claude-sonnet-4-6")
"""These run `xhigh` as `high`."""


def default_effort(model_id: str) -> str | None:
    """Return the effort that a model runs at unless it is told otherwise, or None if it has no such setting."""
    level: str | None = facts()["models"].get(model_id, {}).get("effort", "high")
    return level


def asked_effort(settings: Settings, model: ModelName, own: str | None) -> str | None:
    """Return the effort that reaches an agent, in Claude Code's order, or None if it keeps its model's default.

    `own` is the script's choice, or that of the agent's definition.
    """
    default = default_effort(model.id)
    if default is None:
        return None
    strongest_first = [settings.forced_effort, own]
    if settings.is_in_force("subagent_effort"):
        strongest_first.append(settings.subagent_effort)
    if model.id == chosen_model(settings.model, settings).id:
        strongest_first.append(settings.effort)
    strongest_first.append(_entry_for(model, settings.saved_efforts, settings))
    if default != "medium":  # only the newest models have that default, and they ignore `effortLevel`
        strongest_first.append(settings.effort_level)
    asked = next((level for level in strongest_first if level), None)

    cap = _entry_for(model, settings.max_efforts, settings)
    if cap and EFFORTS.index(cap) < EFFORTS.index(asked or default):
        asked = cap
    if asked == "xhigh" and model.id in _WITHOUT_XHIGH:
        return "high"
    return asked


def _entry_for(model: ModelName, levels: dict[str, str], settings: Settings) -> str | None:
    """Return a model's level in a table whose keys are ids, aliases or `all`."""
    for name, level in reversed(levels.items()):
        if chosen_model(name, settings).id == model.id:
            return level
    return levels.get(EVERY_MODEL)


def cost_ratio(level: str | None, base: str | None) -> float:
    """Return what a task costs at one level beside another. It is 1 where either is not a known level."""
    if level not in COST or base not in COST:
        return 1.0
    return COST[level] / COST[base]


RELATIVE_SD = 0.25
"""The further doubt about a model with no runs: about how far the models of one generation lie apart."""
_KIN = {"haiku": "sonnet"}
"""The family that is nearest to one which has no runs."""


@dataclass(frozen=True)
class ModelSize:
    """A model's agents beside those of the roles, at its default effort."""

    fitted_on: str
    """The id of the model whose runs give these figures."""
    requests: float
    """Multiplies a role's requests."""
    growth: float
    """Multiplies what each request adds to the context."""
    pace: float
    """Multiplies the seconds that such a request takes."""
    spread: float
    """Multiplies the sds of a run's and a stage's size."""
    sd: float
    """Of the logarithm of `requests`: the doubt that so few users' runs leave."""


def version(model_id: str) -> tuple[int, int]:
    """Return the numbers at the end of an id, such as (5, 0) for `claude-opus-5`, or (0, 0) if it has none."""
    found = re.search(r"-(\d{1,3})(?:-(\d{1,3}))?$", model_id)
    if found is None:
        return 0, 0
    return int(found[1]), int(found[2] or 0)


@lru_cache(maxsize=256)
def nearest_relative(model_id: str, known: tuple[str, ...]) -> str:
    """Return the known model whose tokens this one is taken to do.

    That is one of its generation: of its family, or else an Opus. Among those, one with the same default effort
    is best, and then the nearest version.
    """
    family = model_name(model_id).family
    # Fable 5 was given smaller tasks than its generation, and does no fewer tokens on the same ones.
    candidates = [other for other in known if model_name(other).family != "fable"]
    newest_first = sorted(candidates, key=version, reverse=True)
    own_major, own_minor = version(model_id)
    if not (own_major and family):
        return newest_first[0]

    def distance(other: str) -> tuple[int, ...]:
        major, minor = version(other)
        generations = major - own_major
        return (
            abs(generations),
            model_name(other).family != _KIN.get(family, family),
            model_name(other).family != "opus",
            generations == 0 and default_effort(other) != default_effort(model_id),
            abs(10 * generations + minor - own_minor),
        )

    return min(newest_first, key=distance)
