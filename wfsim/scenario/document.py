"""A scenario's file: its tree of dicts, lists and text, and problems that quote and correct its lines.

Every scalar stays text until the key that it belongs to reads it. So `no`, `1:30` and `1e3` are never
guessed at, and a quoted number is the same as a bare one.

Each of the parser's complaints is given the slip that is likeliest to have caused it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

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
_KEYS_OF_FREE_TEXT = ("name", "description")


@dataclass(frozen=True)
class Document:
    """The bytes of a YAML file, and its name for messages."""

    name: str
    content: bytes

    @cached_property
    def tree(self) -> Any:
        """The file as dicts, lists and text. Raises InputError."""
        if len(self.content) > MAX_BYTES:
            raise InputError(Problem(f"a scenario may have at most {MAX_BYTES:,} bytes.", self.name))
        try:
            return build_tree(self.content, self._text_of_line)
        except LineError as error:
            raise InputError(self._problem_on(error.line, error, error.key)) from None
        except yaml.MarkedYAMLError as error:
            line, cause = explain_syntax_error(error, self._lines)
            raise InputError(self._problem_on(line, cause)) from None
        except yaml.YAMLError as error:
            raise InputError(self._encoding_problem(error)) from None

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
        return self._problem_on(line, error, _dotted(path) or None)

    def _problem_on(self, line: int, error: BadValueError, key: str | None = None) -> Problem:
        """Return the error as a problem that quotes its line, and corrects it if the error has a fix."""
        written = self._text_of_line(line).strip()
        if not written or len(written) > LONGEST_QUOTED_LINE:
            return Problem(str(error), self.name, line, key)
        corrected = _corrected(written, error.fix, key) if error.fix else None
        return Problem(str(error), self.name, line, key, written=written, corrected=corrected)

    def _text_of_line(self, line: int) -> str:
        return self._lines[line - 1] if line <= len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        """The lines as the YAML library decodes them."""
        try:
            reader = yaml.reader.Reader(self.content)
            return str(reader.prefix(len(self.content))).strip("\ufeff\0").splitlines()
        except yaml.YAMLError:
            return []

    def _encoding_problem(self, error: yaml.YAMLError) -> Problem:
        reason = getattr(error, "reason", error)
        position = getattr(error, "position", 0)
        line = self.content[:position].count(b"\n") + 1
        return Problem(f"this is not UTF-8 or UTF-16 text ({reason}). Save it as UTF-8.", self.name, line)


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


class LineError(BadValueError):
    """Valid YAML that no scenario can hold, and the line that it is on."""

    def __init__(
        self, event: Any, message: str, *, fix: tuple[str, str] | None = None, key: str | None = None
    ) -> None:
        super().__init__(message, fix)
        self.line = _line_of(event)
        self.key = key


class _Anchor(NamedTuple):
    """What `&name` marks, and what each `*name` adds to the size of the tree."""

    value: Any
    value_count: int
    height: int


def build_tree(content: bytes, text_of_line: Callable[[int], str]) -> Any:
    """Return the one value that a file holds, or None. Raises LineError, or the YAML library's errors."""
    return _Builder(content, text_of_line).build()


class _Builder:
    """Builds from the parser's events, so that depth and aliases are counted before they can do harm."""

    def __init__(self, content: bytes, text_of_line: Callable[[int], str]) -> None:
        self._text_of_line = text_of_line
        self._events: Iterator[Any] = iter(yaml.parse(content, _LOADER))
        self._anchors: dict[str, _Anchor] = {}
        self._value_count = 0
        self._deepest = 0
        """The greatest depth so far inside the value that is being built."""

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
                raise LineError(event, "a file holds one scenario. Put what follows `---` in another file.")
            tree = value
        return tree

    def _value(self, event: Any, depth: int) -> Any:
        """Return the value that starts with this event, and remember it if it has an anchor."""
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event, depth)
        count_before = self._value_count
        deepest_before = self._deepest
        self._deepest = 0
        self._count(event, 1, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_bare = event.implicit[0]
            value = None if is_bare and event.value in _EMPTY else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._mapping(depth + 1, in_braces=event.flow_style)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                value, value_count=self._value_count - count_before, height=self._deepest - depth
            )
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _aliased(self, event: Any, depth: int) -> Any:
        """Return the value that a `*name` stands for, and count it as if it were written out here."""
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise LineError(event, f"`*{event.anchor}` has no `&{event.anchor}` before it.")
        self._count(event, anchor.value_count, depth + anchor.height)
        return anchor.value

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
                to_merge += _merge_sources(event, value)
                continue
            if in_braces and value is None:
                _check_bare_key(event, key, mapping)
            if fold(key) in spellings:
                raise _duplicate_key(event, key, first_line=mapping.lines[spellings[fold(key)]])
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
            braces = re.search(r"\{\{.*?\}\}", self._text_of_line(_line_of(event)))
            fix = (braces[0], name) if braces else None
            raise LineError(event, f"name an input or a list with no braces around it: `{name}`.", fix=fix)
        if not isinstance(key, str):
            raise LineError(event, "a key must be a word.")
        return key.strip()

    def _count(self, event: Any, values: int, depth: int) -> None:
        """Count values at a depth against the limits. Raises LineError."""
        self._value_count += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise LineError(event, TOO_DEEP)
        if self._value_count > MAX_VALUES:
            raise LineError(event, f"a scenario may have at most {MAX_VALUES:,} values, aliases expanded.")


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _merge_sources(event: Any, value: Any) -> list[LinedDict]:
    """Return the mappings that a `<<` names."""
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise LineError(event, "`<<` takes a mapping, as in `<<: *defaults`.")
    return sources


def _duplicate_key(event: Any, key: str, first_line: int) -> LineError:
    message = (
        f"duplicate key: `{key}` is also on line {first_line}. Remove one, or start a new step with `- `."
    )
    return LineError(event, message, key=key)


def _check_bare_key(event: Any, key: str, mapping: LinedDict) -> None:
    """Raise LineError if a key with no value, between braces, is a slip.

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
        raise LineError(event, message, fix=(f"{value},{key}", meant), key=previous_key)
    if ":" in key:
        raise LineError(event, "put a space after the colon.", fix=(key, key.replace(":", ": ", 1)), key=key)


def explain_syntax_error(error: yaml.MarkedYAMLError, lines: Sequence[str]) -> tuple[int, BadValueError]:
    """Return the line that is at fault, from 1, and the complaint with its remedy."""
    line = _line_at_fault(error)
    if "nesting" in str(error.problem):
        return line, BadValueError(TOO_DEEP)

    text = lines[line - 1] if line <= len(lines) else ""
    pasted_line = _first_no_break_space(lines[:line])
    fix = None
    if re.match(r" *\t", text):
        remedy = "YAML does not allow tabs here. Indent with spaces."
    elif text.lstrip().startswith("```"):
        remedy = "This is a Markdown fence. Remove the lines that start with ```."
    elif pasted_line:
        line = pasted_line
        remedy = "This line has a no-break space, as text copied from a web page often does. Retype it."
    elif "${" in text:
        remedy = "Name an input with no marks around it."
    elif re.search("escape|hexdecimal", str(error.problem)):
        remedy = "Between double quotes, a backslash starts an escape. Use single quotes."
    elif _is_in_brackets_or_quotes(error):
        remedy = "A bracket or quote that opens here is not closed as it should be."
    elif slip := _slip_in_value(text.strip()):
        remedy = str(slip)
        fix = slip.fix
    else:
        remedy = (
            "Check the indentation: keys that belong together line up, and a colon is followed by a space."
        )
    return line, BadValueError(f"this is not valid YAML ({error.problem}). {remedy}", fix)


def _line_at_fault(error: yaml.MarkedYAMLError) -> int:
    """Return where the parser gave up or, if something was left unfinished, where that began."""
    mark = error.problem_mark
    is_unfinished = _is_in_brackets_or_quotes(error) or "simple key" in (error.context or "")
    if is_unfinished and error.context_mark:
        mark = error.context_mark
    return mark.line + 1 if mark else 1


def _is_in_brackets_or_quotes(error: yaml.MarkedYAMLError) -> bool:
    context = error.context or ""
    return "flow" in context or "quoted" in context


def _first_no_break_space(lines: Sequence[str]) -> int | None:
    """Return the first line that has a no-break space outside a comment."""
    for line, text in enumerate(lines, start=1):
        if "\xa0" in text.partition("#")[0]:
            return line
    return None


def _slip_in_value(text: str) -> BadValueError | None:
    """Return the remedy for a line whose value is at fault, however the line is indented."""
    if len(text) > _LONGEST_EXAMINED_LINE:
        return None
    entry = _KEY_AND_VALUE.fullmatch(text)
    if not entry or _is_valid_alone(text):
        return None
    value = entry["value"]
    if entry["key"].lower() in _KEYS_OF_FREE_TEXT:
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
