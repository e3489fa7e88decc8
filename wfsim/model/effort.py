"""Which effort an agent runs at, and what that does to its cost."""

from __future__ import annotations

from wfsim.model.client import EFFORTS
from wfsim.model.model_names import ModelName, chosen_model, facts
from wfsim.model.settings import EVERY_MODEL, Settings

COST = {"low": 0.5, "medium": 1.0, "high": 1.4, "xhigh": 3.0, "max": 4.5}
"""The cost of one task at each level, rounded from published benchmarks. None of them ran workflow agents."""
_UNLISTED_DEFAULT = "high"
_WITHOUT_XHIGH = ("claude-opus-4-6", "claude-sonnet-4-6")
"""These run `xhigh` as `high`."""


def default_effort(model_id: str) -> str | None:
    """Return the effort that a model runs at unless it is told otherwise, or None if it has no such setting."""
    level: str | None = facts()["models"].get(model_id, {}).get("effort", _UNLISTED_DEFAULT)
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
