"""A script's text, and all that its syntax says of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from wfsim.model.errors import LONGEST_QUOTED_LINE, MOST_PROBLEMS, InputError, Problem
from wfsim.script.syntax.bindings import Bindings
from wfsim.script.syntax.conditions import Condition, find_conditions, names_fanned_out, names_tested
from wfsim.script.syntax.handles import Handle, find_handles
from wfsim.script.syntax.hints import Hints
from wfsim.script.syntax.instrument import instrumented_body
from wfsim.script.syntax.parse import Node, Tree
from wfsim.script.syntax.sites import Site, SiteFinder

MAX_BYTES = 2_000_000
_REST_OF_LINE_IS_BLANK = re.compile(r"[ \t]*(?://.*|/\*.*\*/[ \t]*)?\n")
_TEXTS = ("string", "template_string", "string_fragment", "escape_sequence")
_COLLECTIONS = ("array", "object", "pair", "property_identifier")
_LITERALS = (*_TEXTS, *_COLLECTIONS, "true", "false", "null", "number", "-")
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
    body_start: int = 0
    """The byte after the statement of `meta`."""

    @cached_property
    def next_line(self) -> int:
        """The first line in the sandbox that a later source can have."""
        return self.first_line + self.text.count("\n") + 3

    @property
    def plain_body(self) -> str:
        """The code after `meta`, as written and on its own lines."""
        code = self.text.encode()
        return "\n" * code.count(b"\n", 0, self.body_start) + code[self.body_start :].decode()

    @property
    def hints(self) -> Hints:
        """What the code suggests about values that have no schema."""
        return _hints(self.text)

    @cached_property
    def analysis(self) -> Analysis:
        """Its sites, conditions and rewritten code. Ask only once QuickJS has accepted the plain body."""
        hints = self.hints
        tree, bindings = hints.tree, hints.bindings
        sites = SiteFinder(tree, bindings).sites(self.first_number)
        conditions = find_conditions(tree, bindings, list(sites), self.first_number)
        handles = {} if self.first_number else find_handles(tree, bindings, list(sites))
        return Analysis(
            body=instrumented_body(tree, self.body_start, sites, conditions, handles),
            sites=tuple(sites.values()),
            conditions=tuple(conditions.values()),
            handles=tuple(handles),
            reads_args=bool(bindings.reads_of_global("args")),
            arg_names=hints.arg_names(),
            fields_read=hints.fields_read(),
            tested_names=names_tested(conditions),
            fanned_out_names=names_fanned_out(bindings, list(sites)),
            written_texts=hints.written_texts(),
            moods=hints.moods(),
            thresholds=hints.thresholds(),
            tests_spending=hints.tests_spending(),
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


def read_source(content: bytes, name: str, first_line: int, first_number: int) -> tuple[ParsedScript, Node]:
    """Return a script's source and its `meta`. Raises InputError for what the client refuses without running it."""
    if len(content) > MAX_BYTES:
        raise InputError(f"a script can have at most {MAX_BYTES:,} bytes.", at=name)
    text = content.decode(json.detect_encoding(content), "replace")
    text = re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
    text = _with_meta_ended(text)
    tree = _tree(text)
    unread = ParsedScript(name, text, first_line, first_number)

    meta = _meta_object(tree)
    if not meta:
        message = "a workflow script starts with `export const meta = { name: '...', description: '...' }`."
        line = tree.root.children[0].line if tree.root.children else 1
        raise InputError(unread.problem(message, line))
    refused = sorted((node.line, message) for node, message in _refusals(tree, meta))
    if refused:
        raise InputError(*(unread.problem(message, line) for line, message in refused[:MOST_PROBLEMS]))
    return replace(unread, body_start=meta.end), meta


def _meta_object(tree: Tree) -> Node | None:
    """Return the object in a script's first statement, if that is `export const meta = {...}`."""
    if not tree.root.children or tree.root.children[0].kind != "export_statement":
        return None
    declaration = tree.root.children[0]["declaration"]
    if declaration["kind"].kind != "const" or len(declaration.children) != 2:
        return None
    declarator = declaration.children[1]
    if declarator["name"].text != "meta" or declarator["value"].kind != "object":
        return None
    return declarator["value"]


def _with_meta_ended(text: str) -> str:
    """Return the text with a semicolon after `meta`, if a next line that starts with `(` would continue it."""
    tree = _tree(text)
    if _meta_object(tree):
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


def _refusals(tree: Tree, meta: Node) -> Iterator[tuple[Node, str]]:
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
