"""The scenario language, as pydantic models."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from wfsim.model.errors import BadValueError, nearest
from wfsim.model.fields import (
    Inputs,
    KeyPath,
    Section,
    Share,
    Text,
    exact,
    fold,
    is_name,
    parsed_by,
    quantity,
    read_quantity,
    spelled,
    text_of,
)
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.model.stage import AgentOptions

KINDS = ("agent", "pipeline", "parallel", "repeat", "stop")
_KIND_HINTS = {
    **dict.fromkeys(("foreach", "each", "map", "for", "fanout", "items"), "pipeline"),
    **dict.fromkeys(("loop", "while", "rounds"), "repeat"),
    **dict.fromkeys(("name", "step", "task", "stage", "subagent"), "agent"),
    **dict.fromkeys(("break", "exit", "return"), "stop"),
}


@dataclass(frozen=True)
class Amount:
    """A count or a chance. A name means the list, once an agent has returned one, and otherwise the input."""

    quantity: Quantity | None
    name: str | None = None
    negated: bool = False


def _amount(value: Any, unit: Unit, inputs: Inputs) -> Amount:
    text = text_of(value, unit.value)
    if (
        unit is Unit.SHARE
        and (certain := {"true": 1, "always": 1, "false": 0, "never": 0}.get(fold(text))) is not None
    ):
        return Amount(Quantity(certain, certain, unit))
    if unit is Unit.SHARE and (none := re.fullmatch(r"not?\s+(.+)", text, re.IGNORECASE)):
        return Amount(None, none[1], negated=True)
    if spelled(text, inputs):
        return Amount(read_quantity(text, unit, inputs), text)
    if is_name(text) and not text.startswith(("inputs.", "args.")):
        return Amount(None, text)
    return Amount(read_quantity(text, unit, inputs))


Size = Annotated[Amount, parsed_by(lambda value, inputs: _amount(value, Unit.COUNT, inputs))]
Chance = Annotated[
    Amount,
    parsed_by(lambda value, inputs: _amount(value, Unit.SHARE, inputs)),
    WithJsonSchema({"type": ["number", "string", "boolean"]}),
]
Names = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: re.split(r"\s*,\s*", value) if isinstance(value, str) else value),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]


class _Step(Section):
    chance: Chance | None = Field(None, description="A share, a list's name, or `no LIST`.")

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        if fold(key) in cls.hints:
            return super().stray_key(key)
        if fold(key) in ("parallel", "concurrency"):
            return BadValueError(
                "to limit how many agents run at a time, put `concurrency` under `settings`."
            )
        if fold(key) == "steps":
            return BadValueError(
                "only a `pipeline` or a `repeat` has `steps`. Put those that follow in line with this one."
            )
        if fold(key) in KINDS:
            return BadValueError(
                f"`{key}` starts a step of its own. Begin it with `- `, or put it under `steps`."
            )
        if fold(key) in Usage.key_names():
            return BadValueError(f"`{key}` belongs under an agent's `usage`, as in `usage: {{{key}: ...}}`.")
        if fold(key) in _KIND_HINTS and _KIND_HINTS[fold(key)] == "pipeline":
            return BadValueError(
                f"unknown key `{key}`. Use `count` on an agent, or a `pipeline`.", (key, "count")
            )
        return super().stray_key(key)


class AgentStep(AgentOptions, _Step):
    """One agent, or `count` of them at once."""

    hints: ClassVar[Mapping[str, str]] = {**AgentOptions.hints, "parallel": "count", "votes": "count"}
    never_empty: ClassVar[tuple[str, ...]] = ("count",)

    agent: Text = Field(description="A name that no other agent has.")
    count: Size | None = Field(None, description="How many start at once: a number, an input or a list.")
    returns: dict[str, Annotated[Quantity, quantity(Unit.NUMBER)]] = Field(
        default_factory=dict, description="Lists, and the entries per agent: exact if whole, else the mean."
    )
    reads: Names = Field((), description="Agents or lists whose results go into the prompt.")


class PipelineStep(_Step):
    """Items pass through the steps, each at its own pace."""

    pipeline: Size = Field(description="How many items: a number, an input or a list.")
    keep: Share | None = Field(None, description="The share of the items that is kept.")
    cap: Size | None = Field(None, description="The most items that are kept.")
    per_agent: Annotated[Quantity, quantity(Unit.COUNT, 1)] | None = Field(
        None, description="Items in a batch."
    )
    steps: Steps


class ParallelStep(_Step):
    """Branches run side by side, and join."""

    parallel: tuple[Branch, ...] = Field(
        min_length=1, description="Each branch is a step or a list of steps."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_branches(cls, data: Any) -> Any:
        key = spelled("parallel", data) if isinstance(data, dict) else None
        if key and isinstance(data[key], str | int):
            raise BadValueError(
                f"`parallel` takes a list of different branches. For {data[key]} of the same, write "
                f"`pipeline: {data[key]}` with `steps`, or `count: {data[key]}` on an agent. To limit how many "
                "run at a time, put `concurrency` under `settings`.",
                (key, "pipeline"),
            )
        return data


class RepeatStep(_Step):
    """Rounds in sequence."""

    repeat: Size = Field(description="The most rounds.")
    until_dry: Annotated[int, exact(Unit.COUNT, 1)] | None = Field(
        None, description="End after this many rounds in a row whose lists are all empty."
    )
    decay: Share | None = Field(None, description="Each round's yield beside the last; 50% with until_dry.")
    steps: Steps


class StopStep(_Step):
    """Leaves the innermost repeat or item, else the script."""

    stop: Chance = Field(description="A share, a list's name, or `no LIST`.")


def _kind(data: Any) -> str:
    keys = [fold(str(key)) for key in data] if isinstance(data, dict) else []
    kinds = [key for key in keys if key in KINDS]
    if "pipeline" in kinds and "steps" in keys:
        return "<pipeline>"
    return "<agent>" if "agent" in kinds else f"<{kinds[0]}>" if kinds else "<other>"


def _not_a_step(data: Any) -> None:
    start = "a step starts with `agent`, `pipeline`, `parallel`, `repeat` or `stop`."
    if isinstance(data, str):
        fixed = (
            data.replace(":", ": ", 1)
            if ":" in data
            else "stop: 100%"
            if data == "stop"
            else f"agent: {data}"
        )
        raise BadValueError(start, (data, fixed))
    for key in data if isinstance(data, dict) else ():
        if meant := _KIND_HINTS.get(fold(key)) or "".join(nearest(key, KINDS, cutoff=0.7)):
            raise BadValueError(f"unknown step `{key}`: {start} Did you mean `{meant}`?", (key, meant))
    raise BadValueError(start)


Step: TypeAlias = AgentStep | PipelineStep | ParallelStep | RepeatStep | StopStep
_TaggedStep = Annotated[
    Annotated[AgentStep, Tag("<agent>")]
    | Annotated[PipelineStep, Tag("<pipeline>")]
    | Annotated[ParallelStep, Tag("<parallel>")]
    | Annotated[RepeatStep, Tag("<repeat>")]
    | Annotated[StopStep, Tag("<stop>")]
    | Annotated[StopStep, PlainValidator(_not_a_step), WithJsonSchema({"not": {}}), Tag("<other>")],
    Discriminator(_kind),
]
Steps = Annotated[tuple[_TaggedStep, ...], Field(min_length=1)]
Branch = Annotated[
    Annotated[Steps, Tag("<steps>")] | Annotated[_TaggedStep, Tag("<step>")],
    Discriminator(lambda data: "<steps>" if isinstance(data, list | tuple) else "<step>"),
]


class ScenarioFile(Section):
    """A Claude Code dynamic workflow, described for wfsim."""

    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(("stages", "phases", "agents", "workflow"), "steps")

    name: Text | None = Field(None, description="The file's name if left out.")
    description: Text | None = None
    inputs: dict[str, Text] = Field(default_factory=dict, description="Named quantities, for --set.")
    settings: Settings = Field(default_factory=Settings)
    steps: Steps

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        if fold(key) in Settings.key_names():
            return BadValueError(f"`{key}` belongs under `settings`. Move it there.")
        return super().stray_key(key)


def branches(step: ParallelStep) -> list[tuple[Step, ...]]:
    return [branch if isinstance(branch, tuple) else (branch,) for branch in step.parallel]


def children(step: Step, path: KeyPath) -> list[list[tuple[Step, KeyPath]]]:
    """The sequences of steps inside a step, each step with its path in the file."""
    if isinstance(step, PipelineStep | RepeatStep):
        return [located(step.steps, (*path, "steps"))]
    if isinstance(step, ParallelStep):
        return [
            located(branch, (*path, "parallel", n))
            if isinstance(branch, tuple)
            else [(branch, (*path, "parallel", n))]
            for n, branch in enumerate(step.parallel)
        ]
    return []


def located(steps: tuple[Step, ...], path: KeyPath = ("steps",)) -> list[tuple[Step, KeyPath]]:
    return [(step, (*path, place)) for place, step in enumerate(steps)]


@dataclass(frozen=True)
class Placed:
    step: Step
    path: KeyPath
    within: tuple[Placed, ...]
    """The steps around it, the outermost first."""


def walk(steps: list[tuple[Step, KeyPath]], within: tuple[Placed, ...] = ()) -> Iterator[Placed]:
    """Every step, in the order of the file."""
    for step, path in steps:
        yield (placed := Placed(step, path, within))
        for sequence in children(step, path):
            yield from walk(sequence, (*within, placed))
