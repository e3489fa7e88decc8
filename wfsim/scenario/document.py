"""YAML as dicts, lists and text that remember their lines.

Every scalar stays text until the key that it belongs to reads it. So `no`, `1:30` and `1e3` are never
guessed at, and a quoted number is the same as a bare one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from wfsim.model.errors import BadValueError, InputError, Problem
from wfsim.model.fields import KeyPath, fold, spelled

MAX_BYTES = 1_000_000
MAX_DEPTH = 100
MAX_VALUES = 100_000
"""With every alias expanded."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_EMPTY = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Flatten it."
_INDENT = "Check the indentation: keys that belong together line up, and a colon is followed by a space."


class _Mapping(dict[str, Any]):
    lines: dict[Any, int]


class _List(list[Any]):
    lines: dict[Any, int]


@dataclass(frozen=True)
class Document:
    name: str
    content: bytes

    @cached_property
    def tree(self) -> Any:
        """Raises InputError."""
        if len(self.content) > MAX_BYTES:
            raise InputError(Problem(f"a scenario may have at most {MAX_BYTES:,} bytes.", self.name))
        try:
            return _Builder(self).build()
        except yaml.MarkedYAMLError as error:
            raise InputError(self._syntax_problem(error)) from None
        except yaml.YAMLError as error:
            message = (
                f"this is not UTF-8 or UTF-16 text ({getattr(error, 'reason', error)}). Save it as UTF-8."
            )
            line = self.content[: getattr(error, "position", 0)].count(b"\n") + 1
            raise InputError(Problem(message, self.name, line)) from None

    def problem_at(self, path: KeyPath, error: BadValueError) -> Problem:
        """With the line of the deepest part of the path that the file has."""
        node, line = self.tree, 1
        for part in path:
            key = spelled(part, node) if isinstance(part, str) and isinstance(node, dict) else part
            if key not in getattr(node, "lines", ()):
                break
            node, line = node[key], node.lines[key]
        if error.fix and isinstance(node, dict) and error.fix[0] in node:
            line = getattr(node, "lines", {}).get(error.fix[0], line)
        key_text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        return self.problem_on(line, error, key_text or None)

    def problem_on(self, line: int, error: BadValueError, key: str | None = None) -> Problem:
        written = self._lines[line - 1].strip() if line <= len(self._lines) else ""
        corrected = None
        if error.fix:
            old, new = error.fix
            # The word may stand twice on its line, so look after its key first.
            after_key = re.escape(key.rsplit(".", 1)[-1]) + r"\W*:.*?" if key else ""
            for before in (after_key, ""):
                if found := re.search(rf"{before}(?<![\w.])({re.escape(old)})(?!\w)", written):
                    corrected = written[: found.start(1)] + new + written[found.end(1) :]
                    break
        if len(written) > 200:
            return Problem(str(error), self.name, line, key)
        return Problem(str(error), self.name, line, key, written or None, corrected)

    @cached_property
    def _lines(self) -> list[str]:
        """As the YAML library decodes them, for quoting in errors."""
        try:
            reader = yaml.reader.Reader(self.content)
            return str(reader.prefix(len(self.content))).strip("\ufeff\0").splitlines()
        except yaml.YAMLError:
            return []

    def _syntax_problem(self, error: yaml.MarkedYAMLError) -> Problem:
        unclosed = re.search("flow|quoted|simple key", error.context or "")
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        line = mark.line + 1 if mark else 1
        text = "".join(self._lines[line - 1 : line])
        if "nesting" in str(error.problem):
            return self.problem_on(line, BadValueError(_TOO_DEEP))
        if re.match(r" *\t", text):
            remedy = "YAML does not allow tabs here. Indent with spaces."
        elif text.lstrip().startswith("```"):
            remedy = "This is a Markdown fence. Remove the lines that start with ```."
        elif pasted := [n for n, own in enumerate(self._lines[:line], 1) if "\xa0" in own.partition("#")[0]]:
            line = pasted[0]
            remedy = "This line has a no-break space, as text copied from a web page often does. Retype it."
        elif re.search(r"\$\{", text):
            remedy = "Name an input with no marks around it."
        elif unclosed and "simple key" not in unclosed[0]:
            remedy = "A bracket or quote that opens here is not closed as it should be."
        else:
            remedy = _INDENT
        return self.problem_on(line, BadValueError(f"this is not valid YAML ({error.problem}). {remedy}"))


class _Builder:
    """Builds from the parser's events, so that depth and aliases are counted before they can do harm."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._events: Iterator[Any] = iter(yaml.parse(document.content, _LOADER))
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._deepest = 0

    def build(self) -> Any:
        tree = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if tree is not None and value is not None:
                    raise self._error(
                        event, "a file holds one scenario. Put what follows `---` in another file."
                    )
                tree = tree if value is None else value
        return tree

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"`*{event.anchor}` has no `&{event.anchor}` before it.")
            value, values, height = self._anchors[event.anchor]
            self._count(event, values, depth + height)
            return value
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._count(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _EMPTY else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, depth: int) -> _List:
        entries = _List()
        entries.lines = {}
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            entries.lines[len(entries)] = event.start_mark.line + 1
            entries.append(self._value(event, depth))
        return entries

    def _mapping(self, start: Any, depth: int) -> _Mapping:
        mapping = _Mapping()
        mapping.lines = {}
        own: dict[str, str] = {}
        merged: list[Any] = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, value = self._key(event, depth), self._value(next(self._events), depth)
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in merged):
                    raise self._error(event, "`<<` takes a mapping, as in `<<: *defaults`.")
                continue
            if start.flow_style and value is None:
                self._check_bare_key(event, key, mapping)
            if fold(key) in own:
                first = mapping.lines[own[fold(key)]]
                message = f"duplicate key: `{key}` is also on line {first}. Remove one, or start a new step with `- `."
                raise self._error(event, message, key=key)
            own[fold(key)], mapping[key], mapping.lines[key] = key, value, event.start_mark.line + 1
        for source in merged:
            for key in source:
                if own.setdefault(fold(key), key) == key and key not in mapping:
                    mapping[key], mapping.lines[key] = source[key], source.lines[key]
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if isinstance(key, dict) and len(key) == 1:
            name = re.sub(r"^(?:inputs|args)\.", "", next(iter(key)))
            braces = re.search(r"\{\{.*?\}\}", "".join(self._document._lines[event.start_mark.line :][:1]))
            fix = (braces[0], name) if braces else None
            raise self._error(event, f"name an input or a list with no braces around it: `{name}`.", fix)
        if not isinstance(key, str):
            raise self._error(event, "a key must be a word.")
        return key.strip()

    def _check_bare_key(self, event: Any, key: str, mapping: _Mapping) -> None:
        """Between braces a comma ends the value, so `{prompt_tokens: 20,000}` would silently mean 20."""
        previous, value = next(reversed(mapping.items()), ("", ""))
        if re.match(r"\d", key) and isinstance(value, str) and re.search(r"\d$", value):
            digits = re.match(r"\d+", key)
            joint = "" if digits and len(digits[0]) == 3 and not re.search(r"\b0$", value) else "."
            message = (
                f"between braces a comma ends a value, so `{value},{key}` would be read as `{value}`. "
                "Write thousands with no comma, and decimals with a point."
            )
            raise self._error(event, message, (f"{value},{key}", f"{value}{joint}{key}"), previous)
        if ":" in key:
            raise self._error(event, "put a space after the colon.", (key, key.replace(":", ": ", 1)), key)

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if self._values > MAX_VALUES:
            raise self._error(event, f"a scenario may have at most {MAX_VALUES:,} values, aliases expanded.")

    def _error(
        self, event: Any, message: str, fix: tuple[str, str] | None = None, key: str | None = None
    ) -> InputError:
        return InputError(
            self._document.problem_on(event.start_mark.line + 1, BadValueError(message, fix), key)
        )
