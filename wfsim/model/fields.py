"""Pydantic building blocks for what users write, and validation that reports every problem with its path."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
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

from wfsim.model.errors import BadValueError, InputError, Problem, unknown
from wfsim.model.quantity import Quantity, Unit, exactly, parse_quantity

KeyPath: TypeAlias = tuple[str | int, ...]
Inputs: TypeAlias = Mapping[str, str]
"""Each input's text, by name. It is read anew by the unit of each key that names it."""
Locate: TypeAlias = Callable[[KeyPath, BadValueError], Problem]
SectionT = TypeVar("SectionT", bound="Section")

_PLACEHOLDER = re.compile(
    r"\$?\{\{?\s*(?:inputs\.|args\.)?([^{}]*?)\s*\}?\}|(?:\$|inputs\.|args\.)([^\W\d][\w-]*)"
)


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """What is left of a key or name without its spelling: `agentType`, `Agent-Type` -> `agenttype`."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", key).casefold())


def spelled(word: str, names: Mapping[str, Any] | tuple[str, ...] | list[str]) -> str | None:
    """The name that `word` spells, in any letter case."""
    return word if word in names else next((name for name in names if fold(name) == fold(word)), None)


@dataclass(frozen=True)
class _Stray:
    """Stands for the value of a key that does not belong, so that the error can say what to write."""

    error: BadValueError


class Section(BaseModel):
    """A mapping that a user writes. Keys match in any letter case, and an empty value is a key left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    hints: ClassVar[Mapping[str, str]] = {}
    """Keys that people expect and that are called something else here."""

    never_empty: ClassVar[tuple[str, ...]] = ()
    """Keys whose absence would shrink the forecast without a word."""

    @classmethod
    @cache
    def key_names(cls) -> dict[str, str]:
        """Each key as it is documented, by its folded form."""
        return {fold(field.alias or name): field.alias or name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        matched: dict[str, Any] = {}
        for key, value in data.items():
            name = cls.key_names().get(fold(str(key)))
            if name is None:
                matched[key] = _Stray(cls.stray_key(str(key)))
            elif value is not None:
                matched[name] = value
            elif name in cls.never_empty:
                matched[name] = _Stray(BadValueError("this has no value. Give it one, or remove the line."))
        return matched

    @classmethod
    def stray_key(cls, key: str) -> BadValueError:
        if meant := cls.hints.get(fold(key)):
            return BadValueError(f"unknown key `{key}`. Here it is called `{meant}`.", (key, meant))
        return unknown("key", key, cls.key_names().values())


def text_of(value: Any, expected: str) -> str:
    """A scalar as text, whether it came from a file, a flag or Python."""
    if isinstance(value, _Stray):
        raise value.error
    if isinstance(value, list) and len(value) == 2 and all(re.match(r"\d", str(end)) for end in value):
        raise BadValueError(f"write a range with `to`, as in `{value[0]} to {value[1]}`.")
    if isinstance(value, dict | list) or value is None:
        found = "nothing" if value is None else "a list" if isinstance(value, list) else "a mapping"
        raise BadValueError(f"expected {expected}, but found {found}.")
    return str(value).strip()


def is_name(text: str) -> bool:
    return bool(re.match(r"[^\W\d]", text)) and text.casefold() not in ("nan", "inf", "infinity")


def read_quantity(value: Any, unit: Unit, inputs: Inputs) -> Quantity:
    """A number, a range, or the name of an input that holds one."""
    if isinstance(value, Quantity):
        return value
    text = text_of(value, unit.value)
    if name := spelled(text, inputs):
        try:
            return replace(parse_quantity(inputs[name], unit), input=name)
        except BadValueError as error:
            raise BadValueError(f"input `{name}` does not fit here: {error}") from None
    if placeholder := _PLACEHOLDER.fullmatch(text):
        bare = placeholder[1] or placeholder[2]
        raise BadValueError(f"name an input or a list with no marks around it: `{bare}`.", (text, bare))
    if is_name(text) and inputs and (error_with_fix := unknown("input", text, inputs)).fix:
        raise error_with_fix
    return parse_quantity(text, unit)


def parsed_by(parse: Callable[[Any, Inputs], Any]) -> GetPydanticSchema:
    """An annotation that hands a scalar, and the scenario's inputs, to `parse`."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        return parse(value, info.context or {})

    return GetPydanticSchema(
        lambda *_: core_schema.with_info_plain_validator_function(validate),
        lambda *_: {"type": ["number", "string"]},
    )


def quantity(unit: Unit, least: float = 0, most: float | None = None) -> GetPydanticSchema:
    return parsed_by(lambda value, inputs: _within(read_quantity(value, unit, inputs), least, most))


def exact(unit: Unit, least: float = 0, most: float | None = None, why: str = "") -> GetPydanticSchema:
    def parse(value: Any, inputs: Inputs) -> float:
        number = exactly(_within(read_quantity(value, unit, inputs), least, most, why))
        return int(number) if unit in (Unit.COUNT, Unit.TOKENS) else number

    return parsed_by(parse)


def _within(value: Quantity, least: float, most: float | None, why: str = "") -> Quantity:
    if value.low >= least and (most is None or value.high <= most):
        return value
    bound = least if value.low < least or most is None else most
    allowed = f"at least {least:g}" if most is None else f"from {least:g} to {most:,.0f}"
    raise BadValueError(f"must be {allowed}, not {value}. {why}".strip(), (str(value), f"{bound:g}"))


def one_of(what: str, choices: tuple[str, ...], also: Mapping[str, str] | None = None) -> GetPydanticSchema:
    """An annotation for a word from a fixed set, in any letter case. `also` has other words for them."""

    def validate(value: Any) -> str:
        word = text_of(value, f"one of {', '.join(choices)}")
        if choice := spelled(word, choices) or (also or {}).get(fold(word)):
            return choice
        raise unknown(what, word, choices)

    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(validate), lambda *_: {"enum": list(choices)}
    )


Tokens = Annotated[Quantity, quantity(Unit.TOKENS)]
Share = Annotated[Quantity, quantity(Unit.SHARE)]
Seconds = Annotated[Quantity, quantity(Unit.SECONDS)]
Text = Annotated[
    str,
    BeforeValidator(lambda value: unicodedata.normalize("NFC", text_of(value, "text"))),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]


def validate(section: type[SectionT], data: Any, locate: Locate, inputs: Inputs | None = None) -> SectionT:
    """Build a section, or raise InputError with every problem in it."""
    try:
        return section.model_validate(data, context=inputs)
    except ValidationError as error:
        raise InputError(*dict.fromkeys(locate(*found) for found in _explained(error))) from None


def _explained(error: ValidationError) -> Iterator[tuple[KeyPath, BadValueError]]:
    details = error.errors(include_url=False)
    # A misspelt key is also a missing one: say so once.
    suggested = {
        (*detail["loc"][:-1], detail["input"].error.fix[1])
        for detail in details
        if isinstance(detail["input"], _Stray) and detail["input"].error.fix
    }
    # A list whose entries are all wrong is not an empty one.
    details = [
        d for d in details if d["loc"] not in suggested and not (d["type"] == "too_short" and d["input"])
    ]
    for detail in details[:20]:
        # Tags of unions, written <like this>, are no part of the user's file.
        yield tuple(part for part in detail["loc"] if not re.fullmatch(r"<\w+>", str(part))), _cause(detail)


def _cause(detail: ErrorDetails) -> BadValueError:
    if isinstance(detail["input"], _Stray):
        return detail["input"].error
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, BadValueError):
        return cause
    plain = {
        "missing": f"`{detail['loc'][-1] if detail['loc'] else ''}` is missing. Add it.",
        "model_type": "expected keys and values here, as in `key: value`.",
        "dict_type": "expected names and values here, as in `name: value`.",
        "tuple_type": "expected a list here. Start each entry with `- `.",
        "too_short": "this list is empty. Add an entry.",
        "bool_parsing": "write `true` or `false`.",
        "bool_type": "write `true` or `false`.",
    }
    return BadValueError(plain.get(detail["type"], detail["msg"] + "."))
