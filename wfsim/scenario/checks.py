"""What the models alone cannot check: that names are unique and known, and that models have a price."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from wfsim.model.errors import BadValueError, unknown
from wfsim.model.fields import KeyPath, fold
from wfsim.model.model_names import chosen_model
from wfsim.model.prices import tariff_for
from wfsim.model.settings import Settings
from wfsim.scenario.language import AgentStep, Amount, RepeatStep, ScenarioFile, Step
from wfsim.scenario.outline import Located, StepIndex, children, located

Faults: TypeAlias = Iterator[tuple[KeyPath, BadValueError]]
_Results: TypeAlias = set[tuple[Literal["agent", "list"], str]]
"""The agents that have answered and the lists that they returned, by folded name."""

_MODEL_SETTINGS = ("model", "subagent_model", "workflow_subagent_model")
_ARITHMETIC = re.compile(r"\w ?[*/+×] ?\d+$|\w [*/+×-] \w")
_FILE_PATTERN = re.compile(r"[*/]")


def problems(file: ScenarioFile) -> Faults:
    """Yield each fault in a file whose keys and values are sound one by one, with its path."""
    index = StepIndex(file.steps)
    if not index.agents:
        yield ("steps",), BadValueError("there is no agent to price. Add a step such as `- agent: review`.")
    yield from _bad_names(index)
    yield from _unpriced_models(index, file.settings)
    yield from _References(file, index).check(located(file.steps), known=set(), from_last_round=set())


def _bad_names(index: StepIndex) -> Faults:
    """Yield a fault for each agent whose name is taken, or cannot be part of an id."""
    seen: set[str] = set()
    for step, placed in index.placed_agents:
        name = step.agent
        path = (*placed.path, "agent")
        if name in seen:
            yield path, BadValueError(f"another agent is named `{name}`. Rename one.", (name, f"{name}2"))
        elif not name or ":" in name:
            message = "a name cannot be empty or hold a colon, which marks the indexes in an agent's id."
            fix = (name, name.replace(":", "-")) if name else None
            yield path, BadValueError(message, fix)
        seen.add(name)


def _unpriced_models(index: StepIndex, settings: Settings) -> Faults:
    """Yield a fault wherever an agent, its type or the settings name a model that has no price."""
    named: list[tuple[str | None, KeyPath]] = []
    for step, placed in index.placed_agents:
        named.append((step.model, (*placed.path, "model")))
        if step.agent_type and not step.model:
            definition = settings.agent_type(step.agent_type)
            named.append((definition.model, ("settings", "agent_types", step.agent_type, "model")))
    for key in _MODEL_SETTINGS:
        named.append((getattr(settings, key), ("settings", key)))

    sound = {"inherit"}
    for name, path in named:
        if name is None:
            continue
        # The session's model is always checked, since it has none to inherit.
        if name.lower() in sound and path != ("settings", "model"):
            continue
        try:
            tariff_for(chosen_model(name, settings), settings)
        except BadValueError as error:
            yield path, error
        else:
            sound.add(name.lower())


class _References:
    """Checks that each list or agent that a step names has a result by the time the step runs."""

    def __init__(self, file: ScenarioFile, index: StepIndex) -> None:
        self._inputs = list(file.inputs)
        self._lists = {fold(name): name for step in index.agents for name in step.returns}
        self._agents = {fold(step.agent): step.agent for step in index.agents}

    def check(self, steps: Located, known: _Results, from_last_round: _Results) -> Faults:
        """Yield the faults in a sequence of steps, and add the steps' results to `known`.

        Inside a loop, an agent may also read what comes after it: that is `from_last_round`.
        """
        for step, path in steps:
            yield from self._check_amounts(step, path, known)
            if isinstance(step, AgentStep):
                yield from self._check_reads(step, path, known, from_last_round)
                known |= _results_of(step)
            elif isinstance(step, RepeatStep):
                yield from self._check_loop(step, path, known, from_last_round)
            else:
                yield from self._check_side_by_side(children(step, path), known, from_last_round)

    def _check_loop(
        self, step: RepeatStep, path: KeyPath, known: _Results, from_last_round: _Results
    ) -> Faults:
        agents = StepIndex(step.steps).agents
        if step.until_dry and not any(agent.returns for agent in agents):
            message = "no agent in this repeat returns a list. Add one, as in `returns: {findings: 3}`."
            yield (*path, "until_dry"), BadValueError(message)
        [body] = children(step, path)
        yield from self.check(body, known, from_last_round.union(*map(_results_of, agents)))

    def _check_side_by_side(
        self, sequences: list[Located], known: _Results, from_last_round: _Results
    ) -> Faults:
        """Check sequences of which none sees another's results. What follows them sees all."""
        if len(sequences) == 1:  # nothing to keep apart, and copying `known` for each pipeline is slow
            yield from self.check(sequences[0], known, from_last_round)
            return
        gained: _Results = set()
        for sequence in sequences:
            own = set(known)
            yield from self.check(sequence, own, from_last_round)
            gained |= own
        known |= gained

    def _check_amounts(self, step: Step, path: KeyPath, known: _Results) -> Faults:
        for key, value in vars(step).items():
            if not isinstance(value, Amount) or value.quantity or value.name is None:
                continue
            if ("list", fold(value.name)) not in known:
                yield (*path, key), self._missing_list(value.name)

    def _missing_list(self, name: str) -> BadValueError:
        """Return the error for text that stands where a number could, and names no input or earlier list."""
        if fold(name) in self._lists:
            return BadValueError(f"no earlier agent returns `{name}`. Put this step after the one that does.")
        if _ARITHMETIC.search(name):
            return BadValueError(
                f"`{name}` cannot be worked out. Write one number or name. To multiply, put the step in a `pipeline`; "
                "to divide, use `per_agent`."
            )
        if _FILE_PATTERN.search(name):
            return BadValueError("to count files, put `glob:` before their pattern.", (name, f"glob:{name}"))
        error = unknown("input or list", name, [*self._inputs, *self._lists.values()])
        if error.fix:
            return error
        if numbers := re.findall(r"(?<= )\d[\d.,]*[%k]?", name):  # as in `about 20`
            return BadValueError(
                f"`{name}` is not a number. Write one alone, or a range such as `10 to 40`.",
                fix=(name, " to ".join(numbers[:2])),
            )
        return BadValueError(f"{error} Give it under `inputs`, or in an earlier agent's `returns`.")

    def _check_reads(
        self, step: AgentStep, path: KeyPath, known: _Results, from_last_round: _Results
    ) -> Faults:
        for name in step.reads:
            meanings: _Results = {("list", fold(name)), ("agent", fold(name))}
            if meanings & known or meanings & from_last_round:
                continue
            if fold(name) in self._lists or fold(name) in self._agents:
                error = BadValueError(f"`{name}` has no result yet at this step. Put this agent after it.")
            else:
                error = unknown("agent or list", name, [*self._agents.values(), *self._lists.values()])
            yield (*path, "reads"), error


def _results_of(step: AgentStep) -> _Results:
    results: _Results = {("list", fold(name)) for name in step.returns}
    results.add(("agent", fold(step.agent)))
    return results
