"""An input: something that a forecast assumes, and the key by which `--set` changes it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

from wfsim.model.fields import fold
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.model.sizes import Hint
from wfsim.script.discover.stages import Naming
from wfsim.script.prompts.lists import NamedFiles
from wfsim.script.sandbox.execution import LONGEST_LIST

DECAY = "decay"
SPENT = "spent_per_agent"


@dataclass(frozen=True)
class Input:
    """A length, a count or a chance that changes what a script starts."""

    name: str
    quantity: Quantity
    source: str
    effect: Mapping[str, float]
    """By origin: the calls that it adds between the ends of its range."""
    origin: str = ""
    unknowns: tuple[str, ...] = ()
    options: tuple[int, ...] = ()
    """For a chance: those that it is the chance of."""
    others: tuple[int, ...] = ()
    most: int | None = None
    """The schema's `maxItems`."""
    cap: int | None = None
    """The length past which the script ignores the rest."""
    consumer: tuple[str, float] | None = None
    """An origin whose calls grow with the list, and how many it makes for each entry."""
    repeats: bool = False
    varies: bool = True
    """Agents' lists scatter widely around a mean, as they do not when they are asked for a number."""
    is_per_item: bool = False
    """Its agents get batches, and its value is for each item in one."""
    most_asked: int | None = None
    """The most entries that a prompt or a description asks of one agent, however large its batch."""
    hint: Hint | None = None
    is_check: bool = False
    """One of its outcomes ends the script early."""
    is_size: bool = False
    """More of it is more work, as with files and unlike with votes."""
    is_open_ended: bool = False
    """As long as it is not set: see `Size.is_open_ended`."""
    files: NamedFiles = NamedFiles()  # noqa: RUF009
    is_set: bool = False
    arg: str | None = None
    """For an arg whose value is known, and can be changed: its name, or empty for the whole."""

    @property
    def is_cut(self) -> bool:
        """Whether it was set to more than the sandbox makes up, and the script's schema allows that many."""
        if not (self.is_set and self.is_length):
            return False
        return min(self.quantity.high, self.most or inf) > LONGEST_LIST

    @property
    def is_length(self) -> bool:
        """Whether it is the length of a list, or a count."""
        return self.quantity.unit in (Unit.COUNT, Unit.NUMBER)


def job_of(inputs: Sequence[Input]) -> str | None:
    """Return the input that is the size of the job: the single list that adds most calls."""
    for one in inputs:
        if one.quantity.unit is Unit.COUNT and one.is_size:
            return one.name
    return None


def named_inputs(inputs: Sequence[Input], naming: Naming) -> list[Input]:
    """Return the inputs under their keys, those that add most calls first.

    Those that one stage answers under one name become one. A name is short wherever that is clear.
    """
    groups: dict[tuple[str, str, tuple[int, ...], tuple[int, ...]], list[Input]] = defaultdict(list)
    for one in inputs:
        groups[naming.name_at(one.origin), one.name, one.options, one.others].append(one)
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

    named: dict[str, Input] = {}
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
        named[fold(key)] = replace(one, name=key)
    return sorted(named.values(), key=lambda one: -sum(one.effect.values()))


def _merged(group: list[Input]) -> Input:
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
