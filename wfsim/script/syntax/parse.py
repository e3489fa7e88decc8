"""A script's syntax tree, from tree-sitter, as plain Python objects."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from wfsim.model.errors import InputError
from wfsim.shell import quoted

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "function_declaration",
        "function_expression",
        "generator_function",
        "generator_function_declaration",
        "method_definition",
    }
)
_COMMENTS = ("comment", "html_comment", "hash_bang_line")


class Node:
    """A piece of syntax. `kind` and `field` are the grammar's names, and `start` and `end` count bytes."""

    __slots__ = ("children", "end", "field", "index", "kind", "last", "line", "parent", "start", "tree")

    def __init__(self, tree: Tree, parent: Node | None, parsed: Any, field: str | None) -> None:
        self.tree = tree
        self.parent: Node = parent or self
        """The root is its own parent."""
        self.kind: str = parsed.type
        self.field = field
        self.start: int = parsed.start_byte
        self.end: int = parsed.end_byte
        self.line: int = parsed.start_point[0] + 1
        self.children: list[Node] = []
        self.index = len(tree.nodes)
        self.last = self.index
        """The index of its last descendant."""

    @property
    def text(self) -> str:
        """The code as written."""
        return self.tree.code[self.start : self.end].decode(errors="replace")

    @property
    def operator(self) -> str | None:
        """The operator of an expression that has one."""
        operator = self.child("operator")
        return operator.kind if operator else None

    @property
    def arguments(self) -> list[Node]:
        """The arguments of a call."""
        arguments = self["arguments"]
        return arguments.children if arguments.kind == "arguments" else []

    @property
    def property_name(self) -> str | None:
        """`b`, if this is `a.b`."""
        return self["property"].text if self.kind == "member_expression" else None

    @property
    def method_name(self) -> str | None:
        """`b`, if this is `a.b(...)`."""
        return self["function"].property_name if self.kind == "call_expression" else None

    @property
    def string(self) -> str | None:
        """The text between the quotes of a string, or of a template with no `${}`. Escapes stay as written."""
        if self.kind not in ("string", "template_string") or self.has("template_substitution"):
            return None
        return self.text[1:-1]

    @property
    def is_callee(self) -> bool:
        """Whether it is what a call calls."""
        return self.field == "function" and self.parent.kind == "call_expression"

    @property
    def is_in_function(self) -> bool:
        """Whether any function holds it."""
        return any(ancestor.kind in FUNCTIONS for ancestor in self.ancestors())

    def child(self, field: str) -> Node | None:
        """Return the child in this field, if there is one."""
        for child in self.children:
            if child.field == field:
                return child
        return None

    def __getitem__(self, field: str) -> Node:
        """Return the child in a field that the grammar requires. In broken code, it may be an empty node."""
        return self.child(field) or self.tree.nothing

    def bare(self) -> Node:
        """Return the expression without the parentheses around it."""
        node = self
        while node.kind == "parenthesized_expression" and node.children:
            node = node.children[0]
        return node

    def walk(self) -> list[Node]:
        """Return this node and all that it holds, in the order of the text."""
        return self.tree.nodes[self.index : self.last + 1]

    def has(self, kind: str) -> bool:
        """Return whether this node, or any that it holds, is of a kind."""
        return any(node.kind == kind for node in self.walk())

    def ancestors(self) -> Iterator[Node]:
        """Yield the nodes that hold this one, the nearest first."""
        node = self
        while node.parent is not node:
            node = node.parent
            yield node

    def holds(self, other: Node) -> bool:
        """Return whether another node is this one or lies within it."""
        return self.index <= other.index <= self.last


class Tree:
    """The named nodes and the operators of some JavaScript, without its comments. Raises InputError."""

    def __init__(self, text: str) -> None:
        self.code = text.encode()
        self.nodes: list[Node] = []
        empty = SimpleNamespace(type="nothing", start_byte=0, end_byte=0, start_point=(0, 0))
        self.nothing = Node(self, None, empty, None)
        """The empty node that a missing field gives."""
        self.nothing.last = -1
        self._by_kind: dict[str, list[Node]] = defaultdict(list)
        self.root = self._copy(_parser().parse(self.code).walk())

    def find(self, *kinds: str) -> list[Node]:
        """Return the nodes of these kinds, in the order of the text."""
        found = [node for kind in kinds for node in self._by_kind[kind]]
        return sorted(found, key=lambda node: node.index)

    @cached_property
    def first_await(self) -> int:
        """Where the script itself, and not one of its functions, first waits. No answer comes before that."""
        for wait in self.find("await_expression"):
            if not wait.is_in_function:
                # A loop's earlier statements also follow the waits of its earlier rounds.
                *_, top_statement, _root = (wait, *wait.ancestors())
                return top_statement.start
        return len(self.code)

    def _copy(self, cursor: Any) -> Node:
        """Copy tree-sitter's nodes, and return the root. There is no recursion, since code can nest very deeply."""
        root = self._add(None, cursor.node, None)
        parent = root
        has_next = cursor.goto_first_child()
        while has_next:
            parsed = cursor.node
            field = cursor.field_name
            if (parsed.is_named or field) and parsed.type not in _COMMENTS:
                node = self._add(parent, parsed, field)
                if cursor.goto_first_child():
                    parent = node
                    continue
            while has_next and not cursor.goto_next_sibling():
                cursor.goto_parent()
                parent.last = len(self.nodes) - 1
                has_next = parent is not root
                parent = parent.parent
        return root

    def _add(self, parent: Node | None, parsed: Any, field: str | None) -> Node:
        node = Node(self, parent, parsed, field)
        self.nodes.append(node)
        if parsed.is_named:
            self._by_kind[node.kind].append(node)
        if parent:
            parent.children.append(node)
        return node


def value_at(literal: Node, key: str) -> Node | None:
    """Return what an object literal gives a key."""
    for pair in literal.children:
        if pair.kind == "pair" and key in (pair["key"].text, pair["key"].string):
            return pair["value"]
    return None


def meta_name(head: str) -> str | None:
    """Return `meta.name` from the start of a script. It is a literal, and so needs no execution."""
    tree = Tree(head)
    # Where the head ends in mid-statement, the first statement may be inside an error.
    for declarator in tree.find("variable_declarator")[:1]:
        name = value_at(declarator["value"], "name")
        if declarator["name"].text == "meta" and name:
            return name.string
    return None


def _parser() -> Any:
    try:
        import tree_sitter
        import tree_sitter_javascript
    except ImportError:
        raise not_installed("tree-sitter tree-sitter-javascript") from None
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language()))


def not_installed(packages: str) -> InputError:
    """Return the error for packages that wfsim installs without, where they have no wheels."""
    message = (
        "estimating a script needs a package that is not installed, though scenarios in YAML work without it. Where "
        "it has no wheel, building it takes a C compiler. The plugin then builds its own; otherwise run: "
        f"{quoted(sys.executable)} -m pip install {packages}"
    )
    return InputError(message)
