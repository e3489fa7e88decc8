"""A script's text, and all that its syntax says of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from wfsim.model.errors import LONGEST_QUOTED_LINE, MOST_PROBLEMS, InputError, Problem
from wfsim.script.syntax.bindings import Bindings
from wfsim.script.syntax.conditions import (
    Condition,
    ConditionKind,
    find_conditions,
    names_fanned_out,
    names_tested,
)
from wfsim.script.syntax.handles import Handle, find_handles
from wfsim.script.syntax.hints import Hints
from wfsim.script.syntax.instrument import instrumented_body, plain_body
from wfsim.script.syntax.parse import Node, Tree, meta_object
from wfsim.script.syntax.sites import Site, SiteFinder

MAX_BYTES = 2_000_000
_REST_OF_LINE_IS_BLANK = re.compile(r"[ \t]*(?://.*|/\*.*\*/[ \t]*)?\n")

_LITERALS = frozenset(
    {
        "array",
        "escape_sequence",
        "false",
        "null",
        "number",
        "object",
        "pair",
        "property_identifier",
        "string",
        "string_fragment",
        "template_string",
        "true",
        "-",
    }
)
_NOT_REPEATABLE = "is refused, even in code that never runs, since a relaunch must repeat every call."
_REFUSED_MEMBERS = {
    ("Date", "now"): f"`Date.now()` {_NOT_REPEATABLE} Pass the time in args.",
    ("Math", "random"): f"`Math.random()` {_NOT_REPEATABLE} Vary prompts by their index instead.",
}


@dataclass(frozen=True)
class Analysis:
    """What the sandbox and the search need from a script's syntax. Unlike the tree, it is quick to pickle."""

    body: str
    """What is executed: no `meta`, and a probe at each site and condition."""
    sites: tuple[Site, ...]
    conditions: tuple[Condition, ...]
    handles: tuple[Handle, ...]
    """None for a saved workflow that the script calls, which is another file."""
    reads_args: bool
    arg_names: list[str]
    fields_read: set[str]
    tested_names: set[str]
    fanned_out_names: set[str]
    written_texts: set[str]
    moods: dict[str, int]
    thresholds: dict[str, float]
    tests_spending: bool


@dataclass(frozen=True)
class ParsedScript:
    """A script, or a saved workflow that it calls."""

    name: str
    text: str
    first_line: int
    """In the sandbox, where every source has lines of its own so that stack traces tell them apart."""
    first_number: int
    """Of its sites and of its conditions, which no other source shares."""
    meta_text: str = ""
    """The literal that `meta` is set to."""
    meta_line: int = 1
    body_start: int = 0
    """The byte after the statement of `meta`."""

    @property
    def line_count(self) -> int:
        """The number of lines, up to the last that is not blank."""
        return self.text.rstrip().count("\n") + 1

    @cached_property
    def next_line(self) -> int:
        """The first line in the sandbox that a later source can have."""
        return self.first_line + self.text.count("\n") + 3

    @property
    def plain_body(self) -> str:
        """The code after `meta`, as written."""
        return plain_body(_tree(self.text), self.body_start)

    @property
    def hints(self) -> Hints:
        """What the code suggests about values that have no schema."""
        return _hints(self.text)

    @cached_property
    def analysis(self) -> Analysis:
        """Its sites, conditions and rewritten code. Ask only once QuickJS has accepted the plain body."""
        tree = self.hints.tree
        bindings = self.hints.bindings
        sites = SiteFinder(tree, bindings).sites(self.first_number)
        conditions = find_conditions(tree, bindings, list(sites), self.first_number)
        tests = [
            node
            for node, condition in conditions.items()
            if condition.form not in (ConditionKind.LIST, ConditionKind.TRY)
        ]
        handles = {} if self.first_number else find_handles(tree, bindings, list(sites))
        return Analysis(
            body=instrumented_body(tree, self.body_start, sites, conditions, handles),
            sites=tuple(sites.values()),
            conditions=tuple(conditions.values()),
            handles=tuple(handles),
            reads_args=bool(self.hints.args_reads()),
            arg_names=self.hints.arg_names(),
            fields_read=self.hints.fields_read(),
            tested_names=names_tested(tests),
            fanned_out_names=names_fanned_out(bindings, list(sites)),
            written_texts=self.hints.written_texts(),
            moods=self.hints.moods(),
            thresholds=self.hints.thresholds(),
            tests_spending=self.hints.tests_spending(),
        )

    def problem(self, message: str, line: int | None = None) -> Problem:
        """Return a problem in this source, which quotes its line if that is short."""
        written = None
        if line:
            lines = self.text.split("\n")
            quoted = lines[min(line, len(lines)) - 1].strip()
            if 0 < len(quoted) <= LONGEST_QUOTED_LINE:
                written = quoted
        return Problem(message, self.name, line, written=written)


def read_source(content: bytes, name: str, first_line: int, first_number: int = 0) -> ParsedScript:
    """Return a script's source. Raises InputError for what the client refuses without running anything."""
    if len(content) > MAX_BYTES:
        raise InputError(Problem(f"a script can have at most {MAX_BYTES:,} bytes.", name))
    text = content.decode(json.detect_encoding(content), "replace")
    text = re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
    text = _with_meta_ended(text)
    tree = _tree(text)
    unread = ParsedScript(name, text, first_line, first_number)

    meta = meta_object(tree)
    if not meta:
        message = "a workflow script starts with `export const meta = { name: '...', description: '...' }`."
        line = tree.root.children[0].line if tree.root.children else 1
        raise InputError(unread.problem(message, line))
    refused = sorted((node.line, message) for node, message in refusals(tree, meta))
    if refused:
        raise InputError(*(unread.problem(message, line) for line, message in refused[:MOST_PROBLEMS]))
    return ParsedScript(
        name, text, first_line, first_number, meta_text=meta.text, meta_line=meta.line, body_start=meta.end
    )


def _with_meta_ended(text: str) -> str:
    """Return the text with a semicolon after `meta`, if a next line that starts with `(` would continue it."""
    tree = _tree(text)
    if meta_object(tree):
        return text
    for literal in tree.find("object")[:1]:
        before = tree.code[: literal.end].decode()
        after = tree.code[literal.end :].decode()
        if _REST_OF_LINE_IS_BLANK.match(after):
            return f"{before};{after}"
    return text


# Trees are kept here and not on a ParsedScript, which is sent to worker processes.
@lru_cache(maxsize=4)
def _tree(text: str) -> Tree:
    return Tree(text)


@lru_cache(maxsize=4)
def _hints(text: str) -> Hints:
    tree = _tree(text)
    return Hints(tree, Bindings(tree))


def refusals(tree: Tree, meta: Node) -> Iterator[tuple[Node, str]]:
    """Yield each refused piece of a script, with the reason."""
    for node in meta.walk():
        if not _is_literal(node):
            yield node, "`meta` may hold only literals: no variables, calls, operators or `${}`."
            break
    for member in tree.find("member_expression"):
        if member["object"].kind == "identifier":
            reason = _REFUSED_MEMBERS.get((member["object"].text, member["property"].text))
            if reason:
                yield member, reason
    for new in tree.find("new_expression"):
        if new["constructor"].text == "Date" and not new.arguments:
            yield new, f"`new Date()` {_NOT_REPEATABLE} Pass the time in args."
    for node in tree.find("import", "import_statement"):
        yield node, "a workflow script cannot use `import`. Put the code in the script itself."
    for export in tree.find("export_statement")[1:]:
        yield export, "`meta` is the only export that a workflow script may have. Remove this `export`."


def _is_literal(node: Node) -> bool:
    if node.kind == "unary_expression":
        return node.operator == "-" and node["argument"].kind == "number"
    # QuickJS gives a better message for broken code.
    return node.kind in _LITERALS or node.kind == "ERROR" or node.parent.kind == "ERROR"
