"""An input: something that a forecast assumes, and the key by which `--set` changes it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Self

from wfsim.model.fields import fold
from wfsim.model.inputs import Input, Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.script.discover.stages import Naming
from wfsim.script.sandbox.execution import LONGEST_LIST

DECAY = "decay"
SPENT = "spent_per_agent"


@dataclass(frozen=True, kw_only=True)
class ScriptInput(Input):
    """An input of a script, with what it takes to make up answers that have its value."""

    effect: Mapping[str, float]
    """By origin: the calls that it adds between the ends of its range."""
    origin: str = ""
    unknowns: tuple[str, ...] = ()
    options: tuple[int, ...] = ()
    """For a chance: those that it is the chance of."""
    others: tuple[int, ...] = ()
    max_items: int | None = None
    """The schema's bound, which no answer passes. `most` also counts a `slice`."""
    follower_origin: str | None = None
    repeats: bool = False
    varies: bool = True
    """Agents' lists scatter widely around a mean, as they do not when they are asked for a number."""
    most_asked: int | None = None
    """The most entries that a prompt or a description asks of one agent, however large its batch."""
    is_check: bool = False
    """One of its outcomes ends the script early."""
    is_size: bool = False
    """More of it is more work, as with files and unlike with votes."""
    is_set: bool = False
    """Its quantity is no longer the one that reading the script gave."""
    arg: str | None = None
    """For an arg whose value is known, and can be changed: its name, or empty for the whole."""

    def with_quantity(self, quantity: Quantity, source: Source, basis: str = "") -> Self:
        """Return it with another quantity, which is cut if it is more than the sandbox makes up."""
        is_cut = self.is_length and min(quantity.high, self.max_items or inf) > LONGEST_LIST
        return replace(super().with_quantity(quantity, source, basis), is_set=True, is_cut=is_cut)


def job_of(inputs: Sequence[ScriptInput]) -> str | None:
    """Return the input that is the size of the job: the single list that adds most calls."""
    for one in inputs:
        if one.quantity.unit is Unit.COUNT and one.is_size:
            return one.key
    return None


def named_inputs(inputs: Sequence[ScriptInput], naming: Naming) -> list[ScriptInput]:
    """Return the inputs under their keys, those that add most calls first.

    Those that one stage answers under one name become one. A name is short wherever that is clear.
    """
    groups: dict[tuple[str, str, tuple[int, ...], tuple[int, ...]], list[ScriptInput]] = defaultdict(list)
    for one in inputs:
        groups[naming.name_at(one.origin), one.key, one.options, one.others].append(one)
    uses = Counter(fold(name) for _, name, _, _ in groups)
    reserved = {
        *Settings.key_names(),
        *Usage.key_names(),
        *Settings.hints,
        DECAY,
        "role",
        "schema",
        "isolation",
    }

    named: dict[str, ScriptInput] = {}
    for (stage, name, _, _), group in groups.items():
        one = _merged(group)
        if one.origin and fold(name) in reserved:
            wanted = f"{stage}.returns.{name}"
        elif name == "args" or (one.origin and uses[fold(name)] == 1):
            wanted = name
        else:
            wanted = f"{stage}.{name}"
        key = wanted
        number = 1
        while fold(key) in named:
            number += 1
            key = f"{wanted}_{number}"
        named[fold(key)] = replace(one, key=key)
    return sorted(named.values(), key=lambda one: -sum(one.effect.values()))


def _merged(group: list[ScriptInput]) -> ScriptInput:
    """Return one input for the same field of several calls. Lone lists then have a mean, as a fan-out's do."""
    first = group[0]
    if len(group) == 1:
        return first
    effect: dict[str, float] = defaultdict(float)
    for one in group:
        for origin, calls in one.effect.items():
            effect[origin] += calls
    quantity = first.quantity
    if quantity.unit is Unit.COUNT:
        quantity = Quantity(quantity.low, quantity.high)
    unknowns = tuple(unknown for one in group for unknown in one.unknowns)
    return replace(first, quantity=quantity, effect=dict(effect), unknowns=unknowns)
