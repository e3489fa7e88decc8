"""The scenario language, as pydantic models."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from wfsim.model.errors import BadValueError, nearest
from wfsim.model.fields import (
    Inputs,
    Share,
    Text,
    UserMapping,
    exact,
    fold,
    is_name,
    parsed_by,
    quantity,
    read_quantity,
    spelled,
    text_of,
)
from wfsim.model.quantity import FileCount, Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.model.stage import FIGURES, AgentOptions

KINDS = ("agent", "pipeline", "parallel", "repeat", "stop")
_KIND_HINTS = {
    **dict.fromkeys(("foreach", "each", "map", "for", "fanout", "items"), "pipeline"),
    **dict.fromkeys(("loop", "while", "rounds"), "repeat"),
    **dict.fromkeys(("name", "step", "task", "stage", "subagent"), "agent"),
    **dict.fromkeys(("break", "exit", "return"), "stop"),
}
"""The kind of step that people mean by the words of other languages."""
_MISPLACED_KEYS = {
    "steps": "only a `pipeline` or a `repeat` has `steps`. Put those that follow in line with this one.",
    "retries": "a step has no `retries`. Put it in a `repeat`, with a `stop` for the chance that it succeeds.",
    **dict.fromkeys(KINDS, "`{key}` starts a step of its own. Begin it with `- `, or put it under `steps`."),
    **dict.fromkeys(
        ("parallel", "concurrency"),
        "to limit how many agents run at a time, put `concurrency` under `settings`.",
    ),
    **dict.fromkeys(
        ("prompt", "description", "label", "phase", "name"),
        "a step has no `{key}`. Remove it, or make it a comment with `#`.",
    ),
}
"""What to say of keys that people put on the wrong step, or bring from scripts and other languages."""
_CERTAINTIES = {"true": 1, "always": 1, "false": 0, "never": 0}


@dataclass(frozen=True)
class Amount:
    """A count or a chance. A name means the list, once an agent has returned one, and otherwise the input."""

    quantity: Quantity | None
    name: str | None = None
    negated: bool = False
    """For `no LIST`: the chance comes true where the list is empty."""


def _read_size(value: Any, inputs: Inputs) -> Amount:
    """Return a count: a number, a range, an input, a list or some files."""
    if isinstance(value, FileCount):
        return Amount(read_quantity(value, Unit.COUNT, inputs))
    return _read_amount(text_of(value, Unit.COUNT.value), Unit.COUNT, inputs)


def _read_chance(value: Any, inputs: Inputs) -> Amount:
    """Return a chance: a share, a word such as `always`, an input, a list, or `no LIST`."""
    text = text_of(value, Unit.SHARE.value)
    if fold(text) in _CERTAINTIES:
        share = _CERTAINTIES[fold(text)]
        return Amount(Quantity(share, share, Unit.SHARE))
    negation = re.fullmatch(r"not?\s+(.+)", text, re.IGNORECASE)
    if negation:
        return Amount(None, name=negation[1], negated=True)
    return _read_amount(text, Unit.SHARE, inputs)


def _read_amount(text: str, unit: Unit, inputs: Inputs) -> Amount:
    """Return an input, a list or a quantity. Whether the list exists is checked later, in `checks`."""
    if spelled(text, inputs):
        return Amount(read_quantity(text, unit, inputs), name=text)
    if is_name(text) and not text.startswith(("inputs.", "args.")):
        return Amount(None, name=text)
    return Amount(read_quantity(text, unit, inputs))


def _split_at_commas(value: Any) -> Any:
    """Return `a, b` as a list of names. Anything but text stays as it is."""
    if isinstance(value, str):
        return re.split(r"\s*,\s*", value)
    return value


Size = Annotated[Amount, parsed_by(_read_size)]
Chance = Annotated[Amount, parsed_by(_read_chance, type=["number", "string", "boolean"])]
Batch = Annotated[Quantity, quantity(Unit.COUNT, least=1)]
Names = Annotated[
    tuple[Text, ...],
    BeforeValidator(_split_at_commas),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]


class _Step(UserMapping):
    """What every kind of step has. The docstrings of the kinds go into the JSON Schema."""

    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(("if", "when", "probability"), "chance")
    never_empty: ClassVar[tuple[str, ...]] = (*KINDS, "count")

    chance: Chance | None = Field(None, description="A share, a list's name, or `no LIST`.")

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        """Return the error for a key that this kind of step lacks, with where it belongs if that is known."""
        if fold(key) in cls.hints:
            return super().stray_key(key)
        if fold(key) in _MISPLACED_KEYS:
            return BadValueError(_MISPLACED_KEYS[fold(key)].format(key=key))
        if usage_key := Usage.key_names().get(fold(key)) or Usage.hints.get(fold(key)):
            return BadValueError(
                f"`{key}` belongs under an agent's `usage`, as in `usage: {{{usage_key}: ...}}`."
            )
        if figure := spelled(key, FIGURES):
            return BadValueError(
                f"`{key}` belongs under an agent's `expect`, as in `expect: {{{figure}: 5}}`."
            )
        if fold(key) in AgentStep.key_names():
            return BadValueError(f"`{key}` belongs on an agent. Put it in line with that step's `agent`.")
        if _KIND_HINTS.get(fold(key)) == "pipeline":
            return BadValueError(
                f"unknown key `{key}`. Use `count` on an agent, or a `pipeline`.", (key, "count")
            )
        return super().stray_key(key)


class AgentStep(AgentOptions, _Step):
    """One agent, or `count` of them at once."""

    hints: ClassVar[Mapping[str, str]] = {
        **AgentOptions.hints,
        **_Step.hints,
        "parallel": "count",
        "votes": "count",
        "batchsize": "per_agent",
    }

    agent: Text = Field(description="A name that no other agent has.")
    count: Size | None = Field(None, description="How many start at once: a number, an input or a list.")
    per_agent: Batch | None = Field(None, description="Shares the `count` out in batches of this many.")
    returns: dict[str, Annotated[Quantity, quantity(Unit.NUMBER)]] = Field(
        default_factory=dict, description="Lists, and the entries per agent: exact if whole, else the mean."
    )
    reads: Names = Field((), description="Agents or lists whose results go into the prompt.")

    @field_validator("returns", mode="before")
    @classmethod
    def _gives_lengths(cls, value: Any) -> Any:
        """Refuse `returns: findings`, which does not say how many."""
        if isinstance(value, str | list):
            raise BadValueError("give each list's name and its entries per agent, as in `{findings: 3}`.")
        return value

    @model_validator(mode="after")
    def _batches_a_count(self) -> AgentStep:
        """Refuse `per_agent` on a lone agent."""
        if self.per_agent and self.count is None:
            raise BadValueError(
                "`per_agent` needs items to share out. Add a `count`, or put it on a `pipeline`."
            )
        return self


class PipelineStep(_Step):
    """Items pass through the steps, each at its own pace."""

    pipeline: Size = Field(description="How many items: a number, an input or a list.")
    keep: Share | None = Field(None, description="The share of the items that is kept.")
    cap: Size | None = Field(None, description="The most items that are kept.")
    per_agent: Batch | None = Field(None, description="Items in a batch.")
    steps: Steps


class ParallelStep(_Step):
    """Branches run side by side, and join."""

    parallel: tuple[Branch, ...] = Field(
        min_length=1, description="Each branch is a step or a list of steps."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_branches(cls, data: Any) -> Any:
        """Refuse `parallel: 5`, which people write for five of the same or for a limit."""
        if not isinstance(data, dict):
            return data
        key = spelled("parallel", data)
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


def _step_tag(data: Any) -> str:
    """Return the tag of the model that reads a step.

    Where the keys name several kinds, it is the one that was most likely meant, so that the others are
    reported as stray keys.
    """
    if not isinstance(data, dict):
        return "<other>"
    keys = [fold(str(key)) for key in data]
    kinds = [key for key in keys if key in KINDS]
    if "pipeline" in kinds and "steps" in keys:
        return "<pipeline>"
    if "agent" in kinds:
        return "<agent>"
    if kinds:
        return f"<{kinds[0]}>"
    return "<other>"


def _branch_tag(data: Any) -> str:
    """Return the tag of the type that reads a branch: a list of steps, or a lone step."""
    return "<steps>" if isinstance(data, list | tuple) else "<step>"


def _not_a_step(data: Any) -> None:
    """Raise the error for an entry that names no kind of step, with what was likely meant."""
    rule = "a step starts with `agent`, `pipeline`, `parallel`, `repeat` or `stop`."
    if isinstance(data, str):
        raise BadValueError(rule, (data, _as_step(data)))
    if isinstance(data, dict):
        for key in data:
            meant = _KIND_HINTS.get(fold(key))
            if not meant and (close := nearest(key, KINDS, cutoff=0.7)):
                meant = close[0]
            if meant:
                raise BadValueError(f"unknown step `{key}`: {rule} Did you mean `{meant}`?", (key, meant))
    raise BadValueError(rule)


def _as_step(text: str) -> str:
    """Return the step that bare text was likely meant to be."""
    if ":" in text:
        return text.replace(":", ": ", 1)
    if text == "stop":
        return "stop: 100%"
    return f"agent: {text}"


Step: TypeAlias = AgentStep | PipelineStep | ParallelStep | RepeatStep | StopStep
_TaggedStep = Annotated[
    Annotated[AgentStep, Tag("<agent>")]
    | Annotated[PipelineStep, Tag("<pipeline>")]
    | Annotated[ParallelStep, Tag("<parallel>")]
    | Annotated[RepeatStep, Tag("<repeat>")]
    | Annotated[StopStep, Tag("<stop>")]
    | Annotated[StopStep, PlainValidator(_not_a_step), WithJsonSchema({"not": {}}), Tag("<other>")],
    Discriminator(_step_tag),
]
Steps = Annotated[tuple[_TaggedStep, ...], Field(min_length=1)]
Branch = Annotated[
    Annotated[Steps, Tag("<steps>")] | Annotated[_TaggedStep, Tag("<step>")],
    Discriminator(_branch_tag),
]


class ScenarioFile(UserMapping):
    """A Claude Code dynamic workflow, described for wfsim."""

    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(("stages", "phases", "agents", "workflow"), "steps")

    name: Text | None = Field(None, description="The file's name if left out.")
    description: Text | None = None
    inputs: dict[str, Text] = Field(default_factory=dict, description="Named quantities, for --set.")
    settings: Settings = Field(default_factory=Settings)
    steps: Steps

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        """Return the error for a key that has no place at the top of the file."""
        if fold(key) in Settings.key_names():
            return BadValueError(f"`{key}` belongs under `settings`. Move it there.")
        return super().stray_key(key)
