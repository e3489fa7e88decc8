"""Pydantic building blocks for what users write, and validation that reports every problem with its path."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, core_schema

from wfsim.model.errors import MOST_PROBLEMS, BadValueError, InputError, Problem, unknown
from wfsim.model.quantity import FileCount, Quantity, Unit, exactly, parse_quantity, pattern_in

KeyPath: TypeAlias = tuple[str | int, ...]
"""The keys and list places that lead to a value, such as `("steps", 0, "model")`."""
Inputs: TypeAlias = Mapping[str, str | FileCount]
"""Each input's text or files, by name. It is read anew by the unit of each key that names it."""
Locate: TypeAlias = Callable[[KeyPath, BadValueError], Problem]
"""Finds the file and line, or the flag, that a wrong value came from."""
MappingT = TypeVar("MappingT", bound="UserMapping")

JUST_ABOVE_ZERO = 1e-6
"""The lower bound of an amount that may be anything but 0. Every other bound is a whole number."""

_PLACEHOLDER = re.compile(
    r"\$?\{\{?\s*(?:inputs\.|args\.)?([^{}]*?)\s*\}?\}|(?:\$|inputs\.|args\.)([^\W\d][\w-]*)"
)
"""A name marked as other languages mark it: `${files}`, `{{ inputs.files }}`, `$files`, `args.files`."""


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """Return what is left of a key or name without its spelling: `agentType`, `Agent-Type` -> `agenttype`."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", key).casefold())


def spelled(word: str, names: Collection[str]) -> str | None:
    """Return the name that `word` spells, in any letter case, or None."""
    if word in names:
        return word
    for name in names:
        if fold(name) == fold(word):
            return name
    return None


def shared_depth(one: KeyPath, other: KeyPath) -> int:
    """Return how many parts two paths share before they first differ."""
    depth = 0
    while depth < min(len(one), len(other)) and one[depth] == other[depth]:
        depth += 1
    return depth


class UserMapping(BaseModel):
    """A mapping that a user writes. Keys match in any letter case, and an empty value is a key left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    hints: ClassVar[Mapping[str, str]] = {}
    """Keys that people expect and that are called something else here."""

    never_empty: ClassVar[tuple[str, ...]] = ()
    """Keys that cannot be left out by leaving them empty, since that would change what a step means."""

    @classmethod
    @cache
    def key_names(cls) -> dict[str, str]:
        """Return each key as it is documented, by its folded form."""
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        return {fold(key): key for key in keys}

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        """Respell the keys as they are documented, and drop the empty ones.

        A key that does not belong gets its error for a value, which Pydantic then reports with its path.
        """
        if not isinstance(data, dict):
            return data
        matched: dict[str, Any] = {}
        for key, value in data.items():
            name = cls.key_names().get(fold(str(key)))
            if name is None:
                matched[key] = cls.stray_key(str(key))
            elif value is not None:
                matched[name] = value
            elif name in cls.never_empty:
                matched[name] = BadValueError("this has no value. Give it one, or remove the line.")
        return matched

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        """Return the error for a key that this section does not have."""
        if meant := cls.hints.get(fold(key)):
            return BadValueError(f"unknown key `{key}`. Here it is called `{meant}`.", fix=(key, meant))
        return unknown("key", key, cls.key_names().values())


def text_of(value: Any, expected: str) -> str:
    """Return a scalar as text, whether it came from a file, a flag or Python. Raises BadValueError."""
    if isinstance(value, BadValueError):
        raise value
    if value is None:
        raise BadValueError(f"expected {expected}, but found nothing.")
    if isinstance(value, dict):
        raise BadValueError(f"expected {expected}, but found a mapping.")
    if isinstance(value, list):
        if len(value) == 2 and all(re.match(r"\d", str(end)) for end in value):
            raise BadValueError(f"write a range with `to`, as in `{value[0]} to {value[1]}`.")
        raise BadValueError(f"expected {expected}, but found a list.")
    return str(value).strip()


def is_name(text: str) -> bool:
    """Return whether the text begins as a name does, and is no word for a number."""
    if text.casefold() in ("nan", "inf", "infinity"):
        return False
    return bool(re.match(r"[^\W\d]", text))


def read_quantity(value: Any, unit: Unit, inputs: Inputs) -> Quantity:
    """Read a number, a range, or the name of an input that holds one."""
    if isinstance(value, Quantity):
        return value
    is_count = unit in (Unit.COUNT, Unit.NUMBER)
    if isinstance(value, FileCount) and is_count:
        return Quantity(float(value.files), float(value.files), unit, files=value)
    if isinstance(value, FileCount) or pattern_in(value) is not None:
        raise BadValueError(f"`glob:` counts a job's files, and does not fit here. Write {unit.value}.")
    text = text_of(value, unit.value)
    if name := spelled(text, inputs):
        try:
            return replace(read_quantity(inputs[name], unit, {}), input=name)
        except BadValueError as error:
            raise BadValueError(f"input `{name}` does not fit here: {error}") from None
    if placeholder := _PLACEHOLDER.fullmatch(text):
        bare = placeholder[1] or placeholder[2]
        raise BadValueError(f"name an input or a list with no marks around it: `{bare}`.", fix=(text, bare))
    if is_name(text):
        misspelt_input = unknown("input", text, inputs)
        if misspelt_input.fix:
            raise misspelt_input
    return parse_quantity(text, unit)


def parsed_by(parse: Callable[[Any, Inputs], Any], **json_schema: Any) -> GetPydanticSchema:
    """Return an annotation that hands a scalar, and the scenario's inputs, to `parse`."""

    def parse_with_inputs(value: Any, info: ValidationInfo) -> Any:
        return parse(value, info.context or {})

    return GetPydanticSchema(
        get_pydantic_core_schema=lambda *_: core_schema.with_info_plain_validator_function(parse_with_inputs),
        get_pydantic_json_schema=lambda *_: dict(json_schema) or {"type": ["number", "string"]},
    )


def quantity(unit: Unit, least: float = 0, most: float | None = None) -> GetPydanticSchema:
    """Return an annotation for a number or a range within these bounds."""
    return parsed_by(lambda value, inputs: _within(read_quantity(value, unit, inputs), least, most))


def exact(unit: Unit, least: float = 0, most: float | None = None, why: str = "") -> GetPydanticSchema:
    """Return an annotation for one number within these bounds. `why` ends the error for one outside them."""

    def parse(value: Any, inputs: Inputs) -> float:
        number = exactly(_within(read_quantity(value, unit, inputs), least, most, why))
        return int(number) if unit.is_whole else number

    return parsed_by(parse)


def _within(amount: Quantity, least: float, most: float | None, why: str = "") -> Quantity:
    """Return an amount that is within the bounds. Raises BadValueError, with the one that it crossed as the fix."""
    if amount.low < least:
        crossed = least
    elif most is not None and amount.high > most:
        crossed = most
    else:
        return amount
    if crossed == JUST_ABOVE_ZERO:  # nobody who wrote 0 meant a millionth
        raise BadValueError(f"must be more than 0, not {amount}. {why}".strip())
    allowed = f"at least {least:,.0f}" if most is None else f"from {least:,.0f} to {most:,.0f}"
    message = f"must be {allowed}, not {amount}. {why}".strip()
    raise BadValueError(message, fix=(str(amount), f"{crossed:.0f}"))


def one_of(what: str, choices: tuple[str, ...], also: Mapping[str, str] | None = None) -> GetPydanticSchema:
    """Return an annotation for a word from a fixed set, in any letter case. `also` has other words for them."""
    synonyms = also or {}

    def parse(value: Any, _: Inputs) -> str:
        word = text_of(value, f"one of {', '.join(choices)}")
        choice = spelled(word, choices) or synonyms.get(fold(word))
        if not choice:
            raise unknown(what, word, choices)
        return choice

    return parsed_by(parse, enum=list(choices))


def _read_text(value: Any) -> str:
    """Return a scalar as text, with accents composed so that names that look equal are equal."""
    return unicodedata.normalize("NFC", text_of(value, "text"))


Tokens = Annotated[Quantity, quantity(Unit.TOKENS)]
Share = Annotated[Quantity, quantity(Unit.SHARE)]
Seconds = Annotated[Quantity, quantity(Unit.SECONDS)]
Text = Annotated[str, BeforeValidator(_read_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]


_UNION_TAG = re.compile(r"<\w+>")
"""Pydantic puts a union's tag, written <like this>, into a path. It is no part of the user's file."""
_MESSAGES = {
    "model_type": "expected keys and values here, as in `key: value`.",
    "dict_type": "expected names and values here, as in `name: value`.",
    "tuple_type": "expected a list here. Start each entry with `- `.",
    "list_type": "expected a list here, as in `[a, b]`.",
    "too_short": "this list is empty. Add an entry.",
    "bool_parsing": "write `true` or `false`.",
    "bool_type": "write `true` or `false`.",
}
"""By Pydantic's type of error."""


def validate(section: type[MappingT], data: Any, locate: Locate, inputs: Inputs | None = None) -> MappingT:
    """Build a section, or raise InputError with every problem in it."""
    try:
        return section.model_validate(data, context=inputs)
    except ValidationError as error:
        problems = []
        for detail in _without_echoes(error.errors(include_url=False))[:MOST_PROBLEMS]:
            path = tuple(part for part in detail["loc"] if not _UNION_TAG.fullmatch(str(part)))
            problems.append(locate(path, _cause(detail)))
        raise InputError(*dict.fromkeys(problems)) from None


def _without_echoes(details: list[ErrorDetails]) -> list[ErrorDetails]:
    """Return the errors without those that only follow from another.

    A misspelt key is also a missing one, and a list whose entries are all wrong is also too short.
    """
    meant_paths = set()
    for detail in details:
        if isinstance(detail["input"], BadValueError) and detail["input"].fix:
            _, meant_key = detail["input"].fix
            meant_paths.add((*detail["loc"][:-1], meant_key))
    details = [detail for detail in details if detail["loc"] not in meant_paths]
    return [detail for detail in details if not (detail["type"] == "too_short" and detail["input"])]


def _cause(detail: ErrorDetails) -> BadValueError:
    """Return wfsim's own error if there was one, or else Pydantic's in plainer words."""
    for own in (detail["input"], detail.get("ctx", {}).get("error")):
        if isinstance(own, BadValueError):
            return own
    if detail["type"] == "missing":
        return BadValueError(f"`{detail['loc'][-1]}` is missing. Add it.")
    return BadValueError(_MESSAGES.get(detail["type"], f"{detail['msg']}."))
