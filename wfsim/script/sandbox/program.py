"""A script that the client would launch, with the saved workflows that it calls."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from wfsim.model.errors import InputError, Problem
from wfsim.script.sandbox import interpreter
from wfsim.script.syntax.conditions import Condition
from wfsim.script.syntax.instrument import PROBES
from wfsim.script.syntax.sites import LoopKind, Site
from wfsim.script.syntax.source import ParsedScript, read_source

FIRST_LINE = 3000
"""Of the script. The lines before it are those of the script API."""
COLUMNS = 100_000_000
"""A position in the sandbox is one number: its line times this, plus its column."""
STAND_IN_FILE = "the built-in workflow"
"""The file name of a child that only has the shape of one of Claude Code's own workflows."""
_EFFORT_OF_THE_API = 15
_CHARS_PER_EFFORT = 2_000
_NUMBERS_PER_SOURCE = 1_000_000
_NOT_JAVASCRIPT = "syntax error: {}. A workflow script is plain JavaScript, with no type annotations."
_NOT_UNDERSTOOD = "wfsim cannot follow this code, although it is valid ({}). Write it in another way."


@dataclass(frozen=True)
class Program:
    """A script, the saved workflows that it calls, and what is known of the folder that it runs in."""

    main: ParsedScript
    children: Mapping[str, ParsedScript] = field(default_factory=dict)
    """By `name NAME` or `path PATH`."""
    agent_types: tuple[str, ...] | None = None
    """All that the client would accept. None if they are not known."""
    is_git_repository: bool | None = None
    is_place_sure: bool = True
    """Otherwise the script may be meant for another folder, and calls that those two rule out do not throw."""

    @property
    def sources(self) -> list[ParsedScript]:
        """The script, then its children."""
        return [self.main, *self.children.values()]

    @property
    def stand_ins(self) -> list[str]:
        """The keys of the children that only have the shape of a built-in workflow."""
        return [key for key, child in self.children.items() if child.name == STAND_IN_FILE]

    @cached_property
    def sites(self) -> dict[int, Site]:
        """Every source's sites, by number."""
        return {site.number: site for source in self.sources for site in source.analysis.sites}

    @cached_property
    def counted_sites(self) -> frozenset[int]:
        """The sites that surely lead to an agent, all of which a search tries to reach."""
        return frozenset(site.number for site in self.sites.values() if not site.is_callback)

    @cached_property
    def conditions(self) -> dict[int, Condition]:
        """Every source's conditions, by number."""
        return {one.number: one for source in self.sources for one in source.analysis.conditions}

    @cached_property
    def chars(self) -> int:
        """The length of all the text."""
        return sum(len(source.text) for source in self.sources)

    @property
    def effort_of_starting(self) -> int:
        """What an execution takes before its first call. Effort is counted in calls, the same on any machine."""
        return _EFFORT_OF_THE_API + self.chars // _CHARS_PER_EFFORT

    def source_of(self, number: int) -> ParsedScript:
        """Return the source that holds the site or the condition with this number."""
        return self.sources[number // _NUMBERS_PER_SOURCE]

    def with_child(self, key: str, content: bytes, file: str) -> Program:
        """Return the program with a workflow that it calls. Raises InputError."""
        first_number = len(self.sources) * _NUMBERS_PER_SOURCE
        child, _ = checked_source(content, file, self.sources[-1].next_line, first_number)
        return replace(self, children={**self.children, key: child})

    def problem(self, message: str, position: int | None) -> Problem:
        """Return a problem at the file and line of a position in the sandbox."""
        line = (position or 0) // COLUMNS
        for source in self.sources:
            if source.first_line <= line < source.next_line:
                return source.problem(message, line - source.first_line + 1)
        return self.main.problem(message)

    @cached_property
    def facts(self) -> str:
        """What every execution needs to know of the program, as JSON."""
        analyses = [source.analysis for source in self.sources]
        sites = self.sites.values()
        return json.dumps(
            {
                "first_line": FIRST_LINE,
                "columns": COLUMNS,
                "sites_in_rounds": [site.number for site in sites if site.loop is not LoopKind.OVER_A_LIST],
                "sites_in_open_loops": [site.number for site in sites if site.loop is LoopKind.OPEN],
                "sites_in_try": [site.number for site in sites if site.is_caught],
                "written_texts": sorted({text for one in analyses for text in one.written_texts}),
                "tested_names": sorted({name for one in analyses for name in one.tested_names}),
                "fields_read": sorted({name for one in analyses for name in one.fields_read}),
                "moods": {text: mood for one in analyses for text, mood in one.moods.items()},
                "thresholds": {name: most for one in analyses for name, most in one.thresholds.items()},
                "arg_names": self.main.analysis.arg_names,
                "stand_ins": self.stand_ins,
                "agent_types": self.agent_types,
                "is_git_repository": self.is_git_repository,
                "is_place_sure": self.is_place_sure,
            }
        )


def checked_source(
    content: bytes, name: str, first_line: int = FIRST_LINE, first_number: int = 0
) -> tuple[ParsedScript, dict[str, Any]]:
    """Return a source that the client would launch, and its `meta`. Raises InputError."""
    source, literal = read_source(content, name, first_line, first_number)
    # QuickJS is the judge of syntax, since tree-sitter makes a tree of anything.
    with _syntax_errors(source, _NOT_JAVASCRIPT, line_shift=literal.line - 1):
        meta = interpreter.from_json(interpreter.new_context().eval(f"JSON.stringify({literal.text})"))
    with _syntax_errors(source, _NOT_JAVASCRIPT, line_shift=1 - first_line):
        interpreter.compiled(as_function(source, source.plain_body))
    instrumented = source.analysis.body
    with _syntax_errors(source, _NOT_UNDERSTOOD, line_shift=1 - first_line):
        interpreter.compiled(as_function(source, instrumented))
    for key in ("name", "description"):
        if not isinstance(meta.get(key), str) or not meta[key].strip():
            message = f"`meta.{key}` must be text that is not empty. Add it."
            raise InputError(source.problem(message, literal.line))
    return source, meta


def as_function(source: ParsedScript, body: str) -> str:
    """Return a source's body as a JavaScript function of what the client gives it, on the source's own lines."""
    padding = "\n" * (source.first_line - 1)
    return f"(args, workflow, {PROBES}) => async function () {{'use strict';{padding}{body}\n}}"


@contextmanager
def _syntax_errors(source: ParsedScript, wording: str, line_shift: int) -> Iterator[None]:
    """Raise InputError for what QuickJS cannot compile. `line_shift` turns its line into the file's."""
    try:
        yield
    except (interpreter.js_error(), RecursionError) as error:
        reason, lines = interpreter.reason_and_lines(error)
        message = wording.format(reason.removeprefix("SyntaxError: "))
        if "call stack" in reason:
            message = "the code is nested too deeply to be read."
        last_line = source.text.rstrip().count("\n") + 1
        line = min(lines[0] + line_shift, last_line) if lines else None
        raise InputError(source.problem(message, line)) from None
