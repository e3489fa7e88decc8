"""Pydantic building blocks for what users write, and validation that reports every problem with its path."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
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


def spelled(word: str, names: Mapping[str, Any] | tuple[str, ...] | list[str]) -> str | None:
    """Return the name that `word` spells, in any letter case, or None."""
    if word in names:
        return word
    for name in names:
        if fold(name) == fold(word):
            return name
    return None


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
        """Respell the keys as they are documented, drop the empty ones, and mark the unknown ones."""
        if not isinstance(data, dict):
            return data
        matched: dict[str, Any] = {}
        for key, value in data.items():
            name = cls.key_names().get(fold(str(key)))
            if name is None:
                matched[key] = Stray(cls.stray_key(str(key)))
            elif value is not None:
                matched[name] = value
            elif name in cls.never_empty:
                matched[name] = Stray(BadValueError("this has no value. Give it one, or remove the line."))
        return matched

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        """Return the error for a key that this section does not have."""
        if meant := cls.hints.get(fold(key)):
            return BadValueError(f"unknown key `{key}`. Here it is called `{meant}`.", fix=(key, meant))
        return unknown("key", key, cls.key_names().values())


def text_of(value: Any, expected: str) -> str:
    """Return a scalar as text, whether it came from a file, a flag or Python. Raises BadValueError."""
    if isinstance(value, Stray):
        raise value.error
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
        return _read_input(name, unit, inputs)
    if placeholder := _PLACEHOLDER.fullmatch(text):
        bare = placeholder[1] or placeholder[2]
        raise BadValueError(f"name an input or a list with no marks around it: `{bare}`.", fix=(text, bare))
    if is_name(text):
        misspelt_input = unknown("input", text, inputs)
        if misspelt_input.fix:
            raise misspelt_input
    return parse_quantity(text, unit)


def _read_input(name: str, unit: Unit, inputs: Inputs) -> Quantity:
    """Read an input's value in the unit of the key that names it."""
    try:
        value = read_quantity(inputs[name], unit, {})
    except BadValueError as error:
        raise BadValueError(f"input `{name}` does not fit here: {error}") from None
    return replace(value, input=name)


def parsed_by(parse: Callable[[Any, Inputs], Any]) -> GetPydanticSchema:
    """Return an annotation that hands a scalar, and the scenario's inputs, to `parse`."""

    def parse_with_inputs(value: Any, info: ValidationInfo) -> Any:
        return parse(value, info.context or {})

    return GetPydanticSchema(
        get_pydantic_core_schema=lambda *_: core_schema.with_info_plain_validator_function(parse_with_inputs),
        get_pydantic_json_schema=lambda *_: {"type": ["number", "string"]},
    )


def quantity(unit: Unit, least: float = 0, most: float | None = None) -> GetPydanticSchema:
    """Return an annotation for a number or a range within these bounds."""

    def parse(value: Any, inputs: Inputs) -> Quantity:
        amount = read_quantity(value, unit, inputs)
        _check_bounds(amount, least=least, most=most)
        return amount

    return parsed_by(parse)


def exact(unit: Unit, least: float = 0, most: float | None = None, why: str = "") -> GetPydanticSchema:
    """Return an annotation for one number within these bounds. `why` ends the error for one outside them."""

    def parse(value: Any, inputs: Inputs) -> float:
        amount = read_quantity(value, unit, inputs)
        _check_bounds(amount, least=least, most=most, why=why)
        number = exactly(amount)
        return int(number) if unit.is_whole else number

    return parsed_by(parse)


def _check_bounds(amount: Quantity, *, least: float, most: float | None, why: str = "") -> None:
    """Raise BadValueError for an amount outside the bounds, with the bound that it crossed as the fix."""
    if amount.low < least:
        crossed = least
    elif most is not None and amount.high > most:
        crossed = most
    else:
        return
    if crossed == JUST_ABOVE_ZERO:  # nobody who wrote 0 meant a millionth
        raise BadValueError(f"must be more than 0, not {amount}. {why}".strip())
    allowed = f"at least {least:,.0f}" if most is None else f"from {least:,.0f} to {most:,.0f}"
    message = f"must be {allowed}, not {amount}. {why}".strip()
    raise BadValueError(message, fix=(str(amount), f"{crossed:.0f}"))


def one_of(what: str, choices: tuple[str, ...], also: Mapping[str, str] | None = None) -> GetPydanticSchema:
    """Return an annotation for a word from a fixed set, in any letter case. `also` has other words for them."""
    synonyms = also or {}

    def parse(value: Any) -> str:
        word = text_of(value, f"one of {', '.join(choices)}")
        choice = spelled(word, choices) or synonyms.get(fold(word))
        if not choice:
            raise unknown(what, word, choices)
        return choice

    return GetPydanticSchema(
        get_pydantic_core_schema=lambda *_: core_schema.no_info_plain_validator_function(parse),
        get_pydantic_json_schema=lambda *_: {"enum": list(choices)},
    )


def _read_text(value: Any) -> str:
    """Return a scalar as text, with accents composed so that names that look equal are equal."""
    return unicodedata.normalize("NFC", text_of(value, "text"))


Tokens = Annotated[Quantity, quantity(Unit.TOKENS)]
Share = Annotated[Quantity, quantity(Unit.SHARE)]
Seconds = Annotated[Quantity, quantity(Unit.SECONDS)]
Text = Annotated[str, BeforeValidator(_read_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]


def validate(section: type[MappingT], data: Any, locate: Locate, inputs: Inputs | None = None) -> MappingT:
    """Build a section, or raise InputError with every problem in it."""
    try:
        return section.model_validate(data, context=inputs)
    except ValidationError as error:
        problems = [locate(path, cause) for path, cause in explain(error)]
        distinct_problems = dict.fromkeys(problems)
        raise InputError(*distinct_problems) from None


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


@dataclass(frozen=True)
class Stray:
    """Stands for the value of a key that does not belong, so that the error can say what to write."""

    error: BadValueError


def explain(error: ValidationError) -> list[tuple[tuple[str | int, ...], BadValueError]]:
    """Return the path and the cause of each of the first mistakes that validation found."""
    details = _without_echoes(error.errors(include_url=False))
    explained = []
    for detail in details[:MOST_PROBLEMS]:
        path = tuple(part for part in detail["loc"] if not _UNION_TAG.fullmatch(str(part)))
        explained.append((path, _cause(detail)))
    return explained


def _without_echoes(details: list[ErrorDetails]) -> list[ErrorDetails]:
    """Return the errors without those that only follow from another."""
    suggested_paths = set()
    for detail in details:
        value = detail["input"]
        if isinstance(value, Stray) and value.error.fix:
            _, meant_key = value.error.fix
            suggested_paths.add((*detail["loc"][:-1], meant_key))

    kept = []
    for detail in details:
        if detail["loc"] in suggested_paths:
            continue  # A misspelt key is also a missing one.
        if detail["type"] == "too_short" and detail["input"]:
            continue  # A list whose entries are all wrong is not an empty one.
        kept.append(detail)
    return kept


def _cause(detail: ErrorDetails) -> BadValueError:
    """Return wfsim's own error if there was one, or else Pydantic's in plainer words."""
    if isinstance(detail["input"], Stray):
        return detail["input"].error
    raised = detail.get("ctx", {}).get("error")
    if isinstance(raised, BadValueError):
        return raised
    if detail["type"] == "missing":
        key = detail["loc"][-1] if detail["loc"] else ""
        return BadValueError(f"`{key}` is missing. Add it.")
    return BadValueError(_MESSAGES.get(detail["type"], f"{detail['msg']}."))
