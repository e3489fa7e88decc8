"""A model's answer to `question`, as models and shells really write it, and the checked numbers in it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wfsim.model.errors import BadValueError, InputError, Problem
from wfsim.model.fields import fold
from wfsim.model.inputs import Source
from wfsim.model.quantity import Unit, parse_quantity
from wfsim.notices import about_source
from wfsim.script.question import asked_inputs
from wfsim.script.script import Script

MOST_TOOL_CALLS = 2_000
MOST_MINUTES = 24 * 60
MOST_ENTRIES = 1_000_000
"""Anything over these three is taken for a slip."""

_FIGURES = ("tool_calls", "minutes")
_SECTIONS = ("stages", "lists", "branches")
_LEAST_MINUTES = 0.1
"""A model that rounds to whole minutes writes 0 for a quick agent."""
_MOST_FALSE_STARTS = 200
_MOST_QUOTED_CHARS = 60
_OBJECT_START = re.compile(r'\{\s*"')
_SLIP = re.compile(
    r"""(?P<text>"(?:[^"\\\n]|\\.)*+")
    | //.* | ,(?=\s*+(?://.*+\s*+)?[}\]])
    | (?<=":)\ *+(?P<bare>[^\s"{\[,}\]/][^"\n{\[,}\]/]*)""",
    re.VERBOSE,
)
"""A comment, a last comma, or a value with no quotes. Text is matched too, so that nothing in it is."""
_HEDGE = re.compile(r"^(?:[~≈<>]|about|around|approx\w*\.?)\s*|\s*(?:\+|(?:tool[ _])?calls?)$", re.I)
_DASH = re.compile(r"(?<=[\d%sm])\s*(?:[-–—~]|\.\.)\s*(?=\d)")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}\b)")
_UNIT_AT_THE_END = re.compile(r"^([\d.]+)( to [\d.]+\s*([a-z]+))$", re.I)


@dataclass(frozen=True)
class Answer:
    """What a model replied. Nothing in it has been checked."""

    content: str | Mapping[str, Any]
    """Its text, or the object in that."""
    where: str = "`sizes`"
    """Its file, for messages."""

    @classmethod
    def decoded(cls, content: bytes, where: str) -> Answer:
        """Return the answer in a file's bytes: UTF-8, or the UTF-16 that PowerShell's `>` writes."""
        return cls(content.decode(json.detect_encoding(content), errors="replace"), where)


@dataclass
class Checked:
    """An answer, sorted by what a script can use."""

    figures: dict[str, float] = field(default_factory=dict)
    """By `--set` name."""
    absurd: dict[str, str] = field(default_factory=dict)
    """By `--set` name: what was written."""
    unknown: list[str] = field(default_factory=list)
    """The names that the script does not have."""


def checked(answer: Answer, script: Script) -> Checked:
    """Return what an answer says of a script. Raises InputError if it has no figure that can be used.

    Of several objects in it, that with the most figures counts, and of equals the last: a model corrects itself.
    """
    units = _units_by_key(script)
    objects = _objects_in(answer.content) if isinstance(answer.content, str) else [answer.content]
    found = [_sorted_out(one, units) for one in objects]
    best = max(reversed(found), key=lambda one: (len(one.figures), len(one.absurd)), default=Checked())
    if best.figures:
        return best
    problem = Problem(_why_useless(answer, best), answer.where)
    raise InputError(
        problem.with_flag_remedy("Ask again, as in `wfsim size SCRIPT | claude -p > sizes.json`.")
    )


def with_answer(script: Script, answer: Answer) -> Script:
    """Return a script with an answer's figures, wherever its own `expect` has none. Raises InputError."""
    found = checked(answer, script)
    own = _keys_expected(script)
    figures = {key: value for key, value in found.figures.items() if key not in own}
    sized = script.with_expected(figures, answer.where)

    absurd = {key: written for key, written in found.absurd.items() if key not in own}
    answered = {*found.figures, *absurd, *own}
    missing = [name for name in sized.unsized_stages if answered.isdisjoint(_keys_of_stage(name))]
    missing += [one.key for one in asked_inputs(script) if one.key not in answered]
    if not (missing or absurd or found.unknown):
        return sized
    gaps = about_source.sizes_incomplete(
        file=answer.where, missing=missing, absurd=absurd, unknown=found.unknown
    )
    return sized.with_notices(gaps)


def _keys_of_stage(name: str) -> list[str]:
    return [f"{name}.{figure}" for figure in _FIGURES]


def _keys_expected(script: Script) -> set[str]:
    """Return the `--set` names for which the script has an expectation already."""
    keys = {key for key, one in script.inputs.items() if one.source is Source.EXPECTED}
    for stage in script.stages:
        expect = stage.options.expect
        keys |= {f"{stage.name}.{name}" for name in _FIGURES if getattr(expect, name) is not None}
    return keys


def _units_by_key(script: Script) -> dict[str, Unit]:
    """Return each `--set` name that an answer may have. Minutes have the unit of time."""
    units = {one.key: one.quantity.unit for one in script.reading.outline.inputs}
    for stage in script.stages:
        units |= dict(zip(_keys_of_stage(stage.name), (Unit.NUMBER, Unit.SECONDS), strict=True))
    return units


def _why_useless(answer: Answer, best: Checked) -> str:
    if best.absurd:
        key, written = next(iter(best.absurd.items()))
        return f"no figure in this can be used: `{key}` is `{written}`."
    if best.unknown:
        return f"this has no figure for any stage or list of the script. It names `{best.unknown[0]}`."
    text = answer.content if isinstance(answer.content, str) else ""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        text = str(json.loads(text)["result"])  # which tells why `claude -p` failed
    if not text.strip():
        return "this is empty."
    return f"there is no JSON object of sizes in this. It starts `{_shortened(text)}`."


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MOST_QUOTED_CHARS else f"{line[:_MOST_QUOTED_CHARS]}..."


# From text to objects.


def _objects_in(text: str) -> Iterator[Mapping[str, Any]]:
    """Yield the outermost JSON objects in a text, as it stands and with the slips mended that models make.

    The result of `claude -p --output-format json` stands for the answer in it.
    """
    for version in (text, _SLIP.sub(_mended, text)):
        for found in _json_objects(version):
            if found.get("type") != "result":
                yield found
            elif isinstance(found.get("structured_output"), dict):
                yield found["structured_output"]
            elif version is text:
                yield from _objects_in(str(found.get("result")))


def _mended(slip: re.Match[str]) -> str:
    if slip["bare"]:
        return json.dumps(slip["bare"].strip())
    return slip["text"] or ""


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder()
    false_starts = 0
    position = 0
    while (start := _OBJECT_START.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        try:
            found, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            false_starts += 1
            position = start.end()
        else:
            yield found


# From an object to numbers.


def _sorted_out(written: Mapping[str, Any], units: Mapping[str, Unit]) -> Checked:
    """Return an object's figures. A stage with an absurd one loses both, since the other is in doubt too."""
    spellings = {fold(key): key for key in units} | {key: key for key in units}
    found = Checked()
    for name, value in _entries(written):
        key = spellings.get(name) or spellings.get(fold(name))
        if key is None:
            stage, _, figure = name.rpartition(".")
            if figure == "tool_calls" or (not stage and isinstance(value, int | float)):
                found.unknown.append(_shortened(stage or name))
        elif value not in (None, "null"):
            try:
                found.figures[key] = _number(value, key, units[key])
            except BadValueError:
                found.absurd[key] = _shortened(str(value))

    for key in found.absurd:
        stage, _, figure = key.rpartition(".")
        for own_key in _keys_of_stage(stage) if figure in _FIGURES else ():
            found.figures.pop(own_key, None)
    return found


def _entries(written: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted name. The sections are optional, and may be lists of objects with a `name`."""
    named = {}
    for name, value in written.items():
        if fold(str(name)) in _SECTIONS and isinstance(value, Mapping):
            yield from _dotted(value)
        elif fold(str(name)) in _SECTIONS and isinstance(value, list):
            yield from _dotted({str(row.get("name")): row for row in value if isinstance(row, Mapping)})
        else:
            named[name] = value
    yield from _dotted(named)


def _dotted(named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in named.items():
        if not isinstance(value, Mapping) or _ends(value):
            yield str(name), value
            continue
        for key, inner in value.items():
            yield (str(name) if key in ("length", "share") else f"{name}.{key}"), inner


def _ends(value: Any) -> list[Any] | None:
    """Return the ends of a range that is written as `[10, 20]` or `{"low": 10, "high": 20}`."""
    if isinstance(value, list | tuple) and len(value) == 2:
        return list(value)
    for keys in (("low", "high"), ("min", "max")):
        if isinstance(value, Mapping) and all(key in value for key in keys):
            return [value[key] for key in keys]
    return None


def _number(value: Any, key: str, unit: Unit) -> float:
    """Return a figure, or the middle of a range. Raises BadValueError if it is no number, or absurd."""
    text = " to ".join(map(str, _ends(value) or [value]))
    text = _DASH.sub(" to ", _HEDGE.sub("", text.strip()))
    text = _THOUSANDS_COMMA.sub("", text)
    text = _UNIT_AT_THE_END.sub(r"\1\3\2", text)  # `2 to 8 minutes` starts at 2 minutes
    if unit is Unit.SECONDS and re.search(r"[a-z]$", text, re.I):
        number = parse_quantity(text, unit).median / 60
    else:
        number = parse_quantity(text, unit if unit is Unit.SHARE else Unit.NUMBER).median

    most = MOST_TOOL_CALLS if key.endswith(".tool_calls") else MOST_ENTRIES
    if number > (MOST_MINUTES if unit is Unit.SECONDS else most):
        raise BadValueError("too large")
    if unit is Unit.SECONDS:
        number = max(number, _LEAST_MINUTES)
    return round(number, 0 if unit is Unit.COUNT else 3)
