"""What can be said of a scenario without running it: its inputs, lists, unknowns and assumptions."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from pydantic import BaseModel

from wfsim.model.fields import fold
from wfsim.model.quantity import Quantity
from wfsim.model.workflow import Assumption, Yield
from wfsim.scenario.language import (
    AgentStep,
    Amount,
    PipelineStep,
    Placed,
    RepeatStep,
    ScenarioFile,
    Step,
    StopStep,
    located,
    walk,
)
from wfsim.scenario.scenario import Scenario


class Outline:
    def __init__(self, file: ScenarioFile) -> None:
        self._file = file
        self._placed = list(walk(located(file.steps)))
        self.agents = [p.step for p in self._placed if isinstance(p.step, AgentStep)]
        self._quantities = list(self._all_quantities())

    def inputs(self) -> dict[str, Quantity]:
        """Those in use, each in the unit of its first use. Sizes of fan-outs come first."""
        sizes = [size.quantity for p in self._placed if (size := _size(p.step)) and size.quantity]
        used: dict[str, Quantity] = {}
        for quantity in (*sizes, *(quantity for _, quantity in self._quantities)):
            if quantity.input:
                used.setdefault(quantity.input, quantity)
        return used

    def work_unit(self) -> str:
        for step in (p.step for p in self._placed):
            if isinstance(step, RepeatStep):
                return "rounds"
            if Scenario.can_resize(step) and (size := _size(step)):
                return size.name or "items"
        return "items"

    def yields(self) -> tuple[Yield, ...]:
        consumers = self._consumers()
        return tuple(
            Yield(
                per_agent.input or f"{step.agent}.returns.{name}",
                name,
                step.agent,
                per_agent,
                *consumers.get(fold(name), ()),
            )
            for step in self.agents
            for name, per_agent in step.returns.items()
        )

    def factors(self) -> tuple[str, ...]:
        """In an order that depends on the steps alone, so that changing a value changes no one's luck."""

        def depth(placed: Placed) -> int:
            return sum(_size(around.step) is not None for around in (*placed.within, placed))

        agents = sorted((p for p in self._placed if isinstance(p.step, AgentStep)), key=depth, reverse=True)
        many = [f"{p.step.agent}.size" for p in agents if depth(p) and isinstance(p.step, AgentStep)]
        lists = [f"{step.agent}.returns.{name}" for step in self.agents for name in step.returns]
        everyone = [f"{step.agent}.size" for step in self.agents]
        return tuple(dict.fromkeys([*many[:2], *lists, *self._file.inputs, *many, "run.pace", *everyone]))

    def assumptions(self) -> tuple[Assumption, ...]:
        unknowns = {
            q.input or key: q
            for key, q in self._quantities
            if q.input or not q.is_exact or ".returns." in key
        }
        return tuple(Assumption(key, str(quantity), "yours") for key, quantity in unknowns.items())

    def is_fixed(self) -> bool:
        """Whether nothing about the calls is left to chance."""
        for step in (p.step for p in self._placed):
            chances = [step.chance, step.stop if isinstance(step, StopStep) else None]
            shares = [chance.quantity for chance in chances if chance and chance.quantity]
            is_rounded = any(getattr(step, key, None) for key in ("keep", "decay", "until_dry", "per_agent"))
            if is_rounded or any(share.high % 1 for share in shares):
                return False
            if isinstance(step, AgentStep) and any(entries.high % 1 for entries in step.returns.values()):
                return False
        return all(quantity.is_exact for _, quantity in self._quantities)

    def _consumers(self) -> dict[str, tuple[str, float]]:
        """By list: the first stage whose agents grow with it, and how many it starts for each entry."""
        consumers: dict[str, tuple[str, float]] = {}
        for placed in self._placed:
            if not isinstance(placed.step, AgentStep):
                continue
            factors: list[float] = []
            for step in (around.step for around in reversed((*placed.within, placed))):
                size = _size(step)
                if step.chance or getattr(step, "cap", None) or getattr(step, "per_agent", None):
                    break
                if isinstance(step, PipelineStep) and step.keep:
                    factors.append(step.keep.median)
                if size and size.name:
                    consumers.setdefault(fold(size.name), (placed.step.agent, prod(factors)))
                if size and not size.quantity:
                    break
                if size and size.quantity:
                    factors.append(size.quantity.median)
        return consumers

    def _all_quantities(self) -> Iterator[tuple[str, Quantity]]:
        """Each with the key that `--set` knows it by."""
        yield from _quantities_in(self._file.settings, "")
        passed = 0
        for step in (p.step for p in self._placed):  # a step goes by the name of the next agent
            yield from _quantities_in(step, f"{self.agents[min(passed, len(self.agents) - 1)].agent}.")
            passed += isinstance(step, AgentStep)


def _size(step: Step) -> Amount | None:
    if isinstance(step, AgentStep):
        return step.count
    if isinstance(step, PipelineStep):
        return step.pipeline
    return step.repeat if isinstance(step, RepeatStep) else None


def _quantities_in(section: BaseModel | dict[str, Quantity], prefix: str) -> Iterator[tuple[str, Quantity]]:
    for key, value in (section if isinstance(section, dict) else vars(section)).items():
        quantity = value.quantity if isinstance(value, Amount) else value
        if isinstance(quantity, Quantity):
            yield prefix + key, quantity
        elif isinstance(value, BaseModel | dict):
            yield from _quantities_in(value, f"{prefix}{key}.")
