"""What the models alone cannot check: that names are unique and known, and that models have a price."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeAlias

from wfsim.model.errors import BadValueError, unknown
from wfsim.model.fields import KeyPath, fold, shared_depth, spelled
from wfsim.model.model_names import chosen_model
from wfsim.model.prices import tariff_for
from wfsim.scenario.language import AgentStep, Amount, RepeatStep, Step
from wfsim.scenario.outline import Outline, walk

Faults: TypeAlias = Iterator[tuple[KeyPath, BadValueError]]

_ARITHMETIC = re.compile(r"\w ?[*/+×] ?\d+$|\w [*/+×-] \w")


def problems(outline: Outline) -> Faults:
    """Yield each fault in a file whose keys and values are sound one by one, with its path."""
    if not outline.agents:
        yield ("steps",), BadValueError("there is no agent to price. Add a step such as `- agent: review`.")
    yield from _bad_names(outline)
    yield from _unpriced_models(outline)
    for step in outline.steps:
        yield from _missing_results(step, outline)


def _bad_names(outline: Outline) -> Faults:
    """Yield a fault for each agent whose name is taken, or cannot be part of an id."""
    seen: set[str] = set()
    for step in outline.agents:
        name = step.agent
        path = (*outline.path(step), "agent")
        if name in seen:
            yield path, BadValueError(f"another agent is named `{name}`. Rename one.", (name, f"{name}2"))
        elif not name or ":" in name:
            message = "a name cannot be empty or hold a colon, which marks the indexes in an agent's id."
            fix = (name, name.replace(":", "-")) if name else None
            yield path, BadValueError(message, fix)
        seen.add(name)


def _unpriced_models(outline: Outline) -> Faults:
    """Yield a fault wherever an agent, its type or the settings name a model that has no price."""
    settings = outline.file.settings
    named: list[tuple[str | None, KeyPath]] = []
    for step in outline.agents:
        named.append((step.model, (*outline.path(step), "model")))
        if step.agent_type and not step.model:
            definition = settings.agent_type(step.agent_type)
            named.append((definition.model, ("settings", "agent_types", step.agent_type, "model")))
    for key in ("model", "subagent_model", "workflow_subagent_model"):
        named.append((getattr(settings, key), ("settings", key)))

    for name, path in named:
        # The session's model has none to inherit.
        if name is None or (name.lower() == "inherit" and path != ("settings", "model")):
            continue
        try:
            tariff_for(chosen_model(name, settings), settings)
        except BadValueError as error:
            yield path, error


def _missing_results(step: Step, outline: Outline) -> Faults:
    """Yield a fault for each list or agent that a step needs, and that has no result by the time it runs."""
    path = outline.path(step)
    for key, amount in vars(step).items():
        if isinstance(amount, Amount) and amount.quantity is None and amount.name:
            sources = outline.sources.get(fold(amount.name), [])
            listers = (agent for agent in sources if spelled(amount.name, agent.returns))
            if not any(_runs_before(outline.path(agent), path) for agent in listers):
                yield (*path, key), _missing_list(amount.name, outline)

    if isinstance(step, AgentStep):
        for name in step.reads:
            if fold(name) not in outline.sources:
                yield (*path, "reads"), unknown("agent or list", name, [*outline.stage_of, *_lists(outline)])
            elif not any(_can_read(step, source, outline) for source in outline.sources[fold(name)]):
                message = f"`{name}` has no result yet at this step. Put this agent after it."
                yield (*path, "reads"), BadValueError(message)

    if isinstance(step, RepeatStep) and step.until_dry:
        agents_inside = [inner for inner, _, _ in walk(step.steps) if isinstance(inner, AgentStep)]
        if not any(agent.returns for agent in agents_inside):
            message = "no agent in this repeat returns a list. Add one, as in `returns: {findings: 3}`."
            yield (*path, "until_dry"), BadValueError(message)


def _runs_before(agent: KeyPath, step: KeyPath) -> bool:
    """Return whether an agent comes before a step in the file, and not in another branch of its `parallel`."""
    last_shared_key = agent[shared_depth(agent, step) - 1]
    return agent < step and last_shared_key != "parallel"


def _can_read(reader: AgentStep, source: AgentStep, outline: Outline) -> bool:
    """Return whether an agent runs before its reader, or in a loop with it, whose last round has left a result."""
    loops = {outline.path(step) for step in outline.outwards(reader) if isinstance(step, RepeatStep)}
    shares_a_loop = any(outline.path(step) in loops for step in outline.outwards(source))
    return shares_a_loop or _runs_before(outline.path(source), outline.path(reader))


def _missing_list(name: str, outline: Outline) -> BadValueError:
    """Return the error for text that stands where a number could, and names no input or earlier list."""
    if spelled(name, _lists(outline)):
        return BadValueError(f"no earlier agent returns `{name}`. Put this step after the one that does.")
    if _ARITHMETIC.search(name):
        return BadValueError(
            f"`{name}` cannot be worked out. Write one number or name. To multiply, put the step in a `pipeline`; "
            "to divide, use `per_agent`."
        )
    if "*" in name or "/" in name:
        return BadValueError("to count files, put `glob:` before their pattern.", (name, f"glob:{name}"))
    error = unknown("input or list", name, [*outline.file.inputs, *_lists(outline)])
    if error.fix:
        return error
    if numbers := re.findall(r"(?<= )\d[\d.,]*[%k]?", name):  # as in `about 20`
        return BadValueError(
            f"`{name}` is not a number. Write one alone, or a range such as `10 to 40`.",
            fix=(name, " to ".join(numbers[:2])),
        )
    return BadValueError(f"{error} Give it under `inputs`, or in an earlier agent's `returns`.")


def _lists(outline: Outline) -> list[str]:
    """Return the name of each list, in one spelling."""
    return list({fold(name): name for agent in outline.agents for name in agent.returns}.values())
