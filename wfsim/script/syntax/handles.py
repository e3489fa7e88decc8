"""The places where a small edit may change how much work a script starts: its constants, and its fan-outs' lists.

Syntax only suggests them. Executing the script with one changed shows whether it matters.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wfsim.script.syntax.bindings import Binding, Bindings
from wfsim.script.syntax.conditions import VISITING_METHODS
from wfsim.script.syntax.parse import FUNCTIONS, Node, Tree

_CONTEXT_BYTES = 30
_NAMED = ("identifier", "member_expression")
_TAKES_A_METHOD = (*_NAMED, "call_expression", "subscript_expression", "parenthesized_expression", "array")


@dataclass(frozen=True)
class Span:
    """An expression in a script's text. `start` and `end` count bytes."""

    start: int
    end: int
    line: int
    text: str
    needs_parentheses: bool
    """Before a method can be called on it."""
    followed_by: str
    """What tells it from the same text elsewhere on its line, if there is any."""


@dataclass(frozen=True)
class Handle:
    """A top-level constant that is a number, or a list that agents are started for."""

    key: str
    """How `Setup.edits` knows it. For a constant, that is its name."""
    name: str
    """Its variable or field. Empty for a list that has neither."""
    spans: tuple[Span, ...]
    value: float | None = None
    """That of a constant."""
    is_repeated: bool = False
    """The code comes to this list again for each item or round."""


def find_handles(tree: Tree, bindings: Bindings, sites: Sequence[Node]) -> dict[Handle, list[Node]]:
    """Return each handle with its expressions: constants, then lists where they are made, then where they are used.

    A cut is best made where the list is, so that all of the script sees the same one.
    """
    handles = {}
    for declarator in _constants(tree, bindings):
        name, number = declarator["name"].text, declarator["value"]
        handles[Handle(name, name, (_span(number),), value=float(number.text))] = [number]

    uses: dict[tuple[Binding | None, str], list[Node]] = defaultdict(list)
    for node in dict.fromkeys(_fanned_out(sites)):
        if _can_be_cut(node, bindings):
            root = next((part for part in node.walk() if part.kind == "identifier"), node)
            uses[bindings.of(root), node.text].append(node)
    for first, *_ in uses.values():
        if made := _where_made(first, bindings):
            handles[_list_handle([made], first.text)] = [made]
    for nodes in uses.values():
        # The earlier fan-outs over a list may be over by the time that it is cut.
        for skipped in range(len(nodes)):
            handles[_list_handle(nodes[skipped:], _name_of(nodes[0]))] = nodes[skipped:]
    return handles


def _constants(tree: Tree, bindings: Bindings) -> Iterator[Node]:
    """Yield the declarators of the top level that give a variable a decimal number for good."""
    for declarator in tree.find("variable_declarator"):
        binding = bindings.of(declarator["name"])
        value = declarator["value"]
        is_decimal = value.kind == "number" and value.text.replace("_", "").replace(".", "", 1).isdigit()
        if is_decimal and declarator.parent.parent is tree.root and binding and not binding.writes:
            yield declarator


def _fanned_out(sites: Sequence[Node]) -> Iterator[Node]:
    """Yield the lists that the loops and calls around each site go through, the outermost first."""
    for site in sites:
        for inner in reversed([site, *site.ancestors()]):
            outer = inner.parent
            is_function = inner is site or inner.kind in FUNCTIONS
            if inner.field == "body" and outer.kind == "for_in_statement" and outer.operator == "of":
                yield _source_of(outer["right"])
            elif inner.field == "body" and outer.kind == "for_statement":
                limit = outer["condition"].bare()["right"]
                if limit.property_name == "length":
                    yield limit["object"]
            elif outer.kind == "arguments" and outer.parent.method_name in VISITING_METHODS:
                yield _source_of(outer.parent["function"]["object"])
            elif outer.kind == "arguments" and is_function and inner is not outer.children[0]:
                yield _source_of(outer.children[0])  # as in `pipeline(files, audit)`


def _source_of(node: Node) -> Node:
    """Return the list that an expression has an entry for each entry of."""
    while node.method_name in ("map", "entries") and node["function"]["object"].text != "Object":
        node = node["function"]["object"]
    return node


def _can_be_cut(node: Node, bindings: Bindings) -> bool:
    """Return whether a list is a part of the job: not a count of votes, nor one batch of a longer list."""
    binding = bindings.of(node)
    if binding and binding.declaration.field != "name":  # a parameter, or a loop's variable
        return binding.declaration.parent.kind.endswith("_pattern")
    made = bindings.resolved(node)
    is_later_part = made.method_name == "slice" and made.arguments and made.arguments[0].text != "0"
    if is_later_part or made.method_name == "splice":
        return False
    is_written_in_place = node.bare().kind == "array" and "..." not in node.text
    is_count = made.text.startswith(("Array(", "new Array(", "[...Array(", "Array.from({"))
    # A probe around a part of `a?.b.map()` would keep the rest from being skipped.
    is_in_chain = node.field == "object" and bool(node.child("optional_chain"))
    return not (is_written_in_place or is_count or (is_in_chain and not node.parent.child("optional_chain")))


def _where_made(node: Node, bindings: Bindings) -> Node | None:
    """Return the value of a variable that is set once, and never added to."""
    binding = bindings.of(node)
    if not binding or binding.writes or binding.declaration.field != "name":
        return None
    return binding.declaration.parent.child("value")


def _name_of(node: Node) -> str:
    """Return the variable or field that a list is, or is a part of: `files` in `(found?.files ?? [])`."""
    node = node.bare()
    while node.operator in ("??", "||") or node.method_name in ("filter", "slice", "sort"):
        node = (node.child("left") or node["function"]["object"]).bare()
    return (node.property_name or node.text) if node.kind in _NAMED else ""


def _list_handle(nodes: Sequence[Node], name: str) -> Handle:
    first = nodes[0]
    is_repeated = first.is_in_function or any(
        outer.field == "body" and outer.parent.kind.startswith(("for_", "while_", "do_"))
        for outer in first.ancestors()
    )
    spans = tuple(_span(node) for node in nodes)
    return Handle(f"list {first.index}", name, spans, is_repeated=is_repeated)


def _span(node: Node) -> Span:
    code = node.tree.code
    before = code[code.rfind(b"\n", 0, node.start) + 1 : node.start]
    after = code[node.end :].partition(b"\n")[0]
    text = node.text.encode()
    context = after[:_CONTEXT_BYTES].partition(b"`")[0].decode(errors="ignore").rstrip()
    followed_by = context if text in before or text in after else ""
    return Span(node.start, node.end, node.line, node.text, node.kind not in _TAKES_A_METHOD, followed_by)
