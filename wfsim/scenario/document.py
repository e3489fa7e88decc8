"""A scenario's file: its tree of dicts, lists and text, and problems that quote and correct its lines.

Every scalar stays text until the key that it belongs to reads it. So `no`, `1:30` and `1e3` are never
guessed at, and a quoted number is the same as a bare one.

Each of the parser's complaints is given the slip that is likeliest to have caused it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from wfsim.model.errors import LONGEST_QUOTED_LINE, BadValueError, InputError, Problem
from wfsim.model.fields import KeyPath, fold, spelled

MAX_BYTES = 1_000_000

MAX_DEPTH = 100
MAX_VALUES = 100_000
"""With every alias expanded."""
TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Flatten it."

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_EMPTY = ("", "~", "null", "Null", "NULL")
_LONGEST_EXAMINED_LINE = 1000
_KEY_AND_VALUE = re.compile(r"(?:- +)*(?P<key>[\w-]+): +(?P<value>.+?)(?: +#.*)?")


@dataclass(frozen=True)
class Document:
    """The bytes of a YAML file, and its name for messages."""

    name: str
    content: bytes

    @cached_property
    def tree(self) -> Any:
        """The file as dicts, lists and text. Raises InputError."""
        if len(self.content) > MAX_BYTES:
            raise InputError(f"a scenario may have at most {MAX_BYTES:,} bytes.", at=self.name)
        try:
            return _Builder(self).build()
        except yaml.MarkedYAMLError as error:
            line, cause = _explain_syntax_error(error, self._lines)
            raise InputError(self.problem_on(line, cause)) from None
        except yaml.reader.ReaderError as error:
            line = self.content[: error.position].count(b"\n") + 1
            message = f"this is not UTF-8 or UTF-16 text ({error.reason}). Save it as UTF-8."
            raise InputError(Problem(message, self.name, line)) from None

    def problem_at(self, path: KeyPath, error: BadValueError) -> Problem:
        """Return the error as a problem on the line of the deepest part of the path that the file has."""
        node = self.tree
        line = 1
        for part in path:
            if not isinstance(node, LinedDict | LinedList):
                break
            key: Any = part
            if isinstance(part, str) and isinstance(node, LinedDict):
                key = spelled(part, node)
            if key not in node.lines:
                break
            line = node.lines[key]
            node = node[key]
        if error.fix and isinstance(node, LinedDict):  # what is to be replaced may be one of its keys
            line = node.lines.get(error.fix[0], line)
        return self.problem_on(line, error, _dotted(path) or None)

    def problem_on(self, line: int, error: BadValueError, key: str | None = None) -> Problem:
        """Return the error as a problem that quotes its line, and corrects it if the error has a fix."""
        written = self.text_of_line(line).strip()
        if not written or len(written) > LONGEST_QUOTED_LINE:
            return Problem(str(error), self.name, line, key)
        corrected = _corrected(written, error.fix, key) if error.fix else None
        return Problem(str(error), self.name, line, key, written=written, corrected=corrected)

    def text_of_line(self, line: int) -> str:
        """Return a line, counted from 1."""
        return self._lines[line - 1] if line <= len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        """The lines as the YAML library decodes them."""
        try:
            reader = yaml.reader.Reader(self.content)
            return str(reader.prefix(len(self.content))).strip("\ufeff\0").splitlines()
        except yaml.YAMLError:
            return []


def _dotted(path: KeyPath) -> str:
    """Return a path as messages show it: `steps[2].count`."""
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in path]
    return "".join(parts).lstrip(".")


def _corrected(written: str, fix: tuple[str, str], key: str | None) -> str | None:
    """Return a line with the fix made, or None if the wrong word is not on it."""
    wrong, right = fix
    whole_word = rf"(?<![\w.])({re.escape(wrong)})(?!\w)"
    patterns = [whole_word]
    if key:  # the word may stand twice on its line, so look after its key first
        last_key = key.rsplit(".", 1)[-1]
        patterns.insert(0, rf"{re.escape(last_key)}\W*:.*?{whole_word}")
    for pattern in patterns:
        found = re.search(pattern, written)
        if found:
            return written[: found.start(1)] + right + written[found.end(1) :]
    return None


class LinedDict(dict[str, Any]):
    """A mapping that knows the line of each key."""

    lines: dict[Any, int]


class LinedList(list[Any]):
    """A list that knows the line of each entry, by its place."""

    lines: dict[Any, int]


class _Builder:
    """Builds from the parser's events, so that depth and aliases are counted before they can do harm."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._events: Iterator[Any] = iter(yaml.parse(document.content, _LOADER))
        self._anchors: dict[str, Any] = {}
        self._value_count = 0

    def build(self) -> Any:
        """Return the value of the file's only document that is not empty."""
        tree = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, depth=0)
            if value is None:
                continue
            if tree is not None:
                raise self._error(event, "a file holds one scenario. Put what follows `---` in another file.")
            tree = value
        return tree

    def _value(self, event: Any, depth: int) -> Any:
        """Return the value that starts with this event, and remember it if it has an anchor."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"`*{event.anchor}` has no `&{event.anchor}` before it.")
            self._count(event, depth, aliased=self._anchors[event.anchor])
            return self._anchors[event.anchor]
        self._count(event, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_bare = event.implicit[0]
            value = None if is_bare and event.value in _EMPTY else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._mapping(depth + 1, in_braces=event.flow_style)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _list(self, depth: int) -> LinedList:
        entries = LinedList()
        entries.lines = {}
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            entries.lines[len(entries)] = _line_of(event)
            entries.append(self._value(event, depth))
        return entries

    def _mapping(self, depth: int, *, in_braces: bool) -> LinedDict:
        """Return the mapping that has just opened, with what its `<<` merges in."""
        mapping = LinedDict()
        mapping.lines = {}
        spellings: dict[str, str] = {}
        to_merge: list[LinedDict] = []
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            key = self._key(event, depth)
            value = self._value(next(self._events), depth)
            if key == "<<":
                to_merge += value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in to_merge):
                    raise self._error(event, "`<<` takes a mapping, as in `<<: *defaults`.")
                continue
            if in_braces and value is None:
                self._check_bare_key(event, key, mapping)
            if fold(key) in spellings:
                first_line = mapping.lines[spellings[fold(key)]]
                cause = f"duplicate key: `{key}` is also on line {first_line}."
                raise self._error(event, f"{cause} Remove one, or start a new step with `- `.", key=key)
            spellings[fold(key)] = key
            mapping[key] = value
            mapping.lines[key] = _line_of(event)

        # A mapping's own keys win over merged ones, and an earlier source over a later one.
        for source in to_merge:
            for key in source:
                if fold(key) not in spellings:
                    spellings[fold(key)] = key
                    mapping[key] = source[key]
                    mapping.lines[key] = source.lines[key]
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if isinstance(key, dict) and len(key) == 1:
            # YAML reads the template `{{ files }}` as a mapping whose key is a mapping.
            name = re.sub(r"^(?:inputs|args)\.", "", next(iter(key)))
            braces = re.search(r"\{\{.*?\}\}", self._document.text_of_line(_line_of(event)))
            fix = (braces[0], name) if braces else None
            raise self._error(event, f"name an input or a list with no braces around it: `{name}`.", fix=fix)
        if not isinstance(key, str):
            raise self._error(event, "a key must be a word.")
        return key.strip()

    def _check_bare_key(self, event: Any, key: str, mapping: LinedDict) -> None:
        """Refuse a key with no value, between braces, if it is a slip.

        There a comma ends the value, so `{prompt_tokens: 20,000}` would silently mean 20.
        """
        previous_key, value = next(reversed(mapping.items()), ("", ""))
        digits = re.match(r"\d+", key)
        if digits and isinstance(value, str) and re.search(r"\d$", value):
            means_thousands = len(digits[0]) == 3 and not re.search(r"\b0$", value)
            meant = f"{value}{key}" if means_thousands else f"{value}.{key}"
            message = (
                f"between braces a comma ends a value, so `{value},{key}` would be read as `{value}`. "
                "Write thousands with no comma, and decimals with a point."
            )
            raise self._error(event, message, fix=(f"{value},{key}", meant), key=previous_key)
        if ":" in key:
            fix = (key, key.replace(":", ": ", 1))
            raise self._error(event, "put a space after the colon.", fix=fix, key=key)

    def _count(self, event: Any, depth: int, aliased: Any = None) -> None:
        """Count a value against the limits. What an alias stands for counts as if it were written out."""
        self._value_count += 1
        if depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        if self._value_count > MAX_VALUES:
            raise self._error(event, f"a scenario may have at most {MAX_VALUES:,} values, aliases expanded.")
        if isinstance(aliased, dict):
            aliased = [*aliased, *aliased.values()]
        if isinstance(aliased, list):
            for part in aliased:
                self._count(event, depth + 1, part)

    def _error(
        self, event: Any, message: str, fix: tuple[str, str] | None = None, key: str | None = None
    ) -> InputError:
        """Return the error for valid YAML that no scenario can hold."""
        return InputError(self._document.problem_on(_line_of(event), BadValueError(message, fix), key))


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _explain_syntax_error(error: yaml.MarkedYAMLError, lines: Sequence[str]) -> tuple[int, BadValueError]:
    """Return the line that is at fault, from 1, and the complaint with its remedy."""
    context = error.context or ""
    is_unclosed = "flow" in context or "quoted" in context
    mark = error.problem_mark
    if is_unclosed or "simple key" in context:  # the fault lies where the unfinished part began
        mark = error.context_mark or mark
    line = mark.line + 1 if mark else 1
    if "nesting" in str(error.problem):
        return line, BadValueError(TOO_DEEP)

    text = lines[line - 1] if line <= len(lines) else ""
    has_no_break_space = ["\xa0" in own.partition("#")[0] for own in lines[:line]]
    fix = None
    if re.match(r" *\t", text):
        remedy = "YAML does not allow tabs here. Indent with spaces."
    elif text.lstrip().startswith("```"):
        remedy = "This is a Markdown fence. Remove the lines that start with ```."
    elif any(has_no_break_space):
        line = has_no_break_space.index(True) + 1
        remedy = "This line has a no-break space, as text copied from a web page often does. Retype it."
    elif "${" in text:
        remedy = "Name an input with no marks around it."
    elif re.search("escape|hexdecimal", str(error.problem)):
        remedy = "Between double quotes, a backslash starts an escape. Use single quotes."
    elif is_unclosed:
        remedy = "A bracket or quote that opens here is not closed as it should be."
    elif slip := _slip_in_value(text.strip()):
        remedy = str(slip)
        fix = slip.fix
    else:
        remedy = (
            "Check the indentation: keys that belong together line up, and a colon is followed by a space."
        )
    return line, BadValueError(f"this is not valid YAML ({error.problem}). {remedy}", fix)


def _slip_in_value(text: str) -> BadValueError | None:
    """Return the remedy for a line whose value is at fault, however the line is indented."""
    if len(text) > _LONGEST_EXAMINED_LINE:
        return None
    entry = _KEY_AND_VALUE.fullmatch(text)
    if not entry or _is_valid_alone(text):
        return None
    value = entry["value"]
    if entry["key"].lower() in ("name", "description"):
        escaped = value.replace("'", "''")
        return BadValueError("Put this text in quotes.", fix=(value, f"'{escaped}'"))
    if value.startswith(("glob: ", "*")):
        pattern = value.removeprefix("glob:").strip()
        return BadValueError(
            "To count files, put their pattern right after `glob:`.", (value, f"glob:{pattern}")
        )
    if ": " in value:
        return BadValueError("Give each key a line of its own, or put the keys between braces.")
    return None


def _is_valid_alone(text: str) -> bool:
    try:
        list(yaml.parse(text))
    except yaml.YAMLError:
        return False
    return True
