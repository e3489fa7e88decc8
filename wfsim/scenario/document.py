"""A scenario's file: its tree of values, and problems that quote and correct its lines."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from wfsim.model.errors import LONGEST_QUOTED_LINE, BadValueError, InputError, Problem
from wfsim.model.fields import KeyPath, spelled
from wfsim.scenario.yaml_tree import LinedDict, LinedList, LineError, build_tree, explain_syntax_error

MAX_BYTES = 1_000_000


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
