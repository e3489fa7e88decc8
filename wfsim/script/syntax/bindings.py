"""Which variable each name in a script means, and what its value can depend on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from wfsim.script.syntax.parse import FUNCTIONS, Node, Tree

_SCOPES = FUNCTIONS | {"program", "statement_block", "for_statement", "for_in_statement", "catch_clause"}
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_STARTS_AGENTS = ("agent", "workflow", "parallel", "pipeline")
_WRITES = ("assignment_expression", "augmented_assignment_expression", "update_expression")
_MEMBERS = ("member_expression", "subscript_expression")
_ADDING_METHODS = ("push", "unshift", "splice", "add", "set")
_MOST_VARIABLES_FOLLOWED = 200


class Depends(IntEnum):
    """The least certain thing that a value may depend on."""

    NOTHING = 0
    ARGS = 1
    ANSWERS = 2


@dataclass(eq=False)
class Binding:
    """A variable, a parameter or a named function."""

    declaration: Node
    values: list[Node] = field(default_factory=list)
    """What is assigned to it, or to a pattern that it is part of, or added to it."""
    reads: list[Node] = field(default_factory=list)
    writes: list[Node] = field(default_factory=list)
    """The assignments and updates after its declaration."""
    is_parameter: bool = False


class Bindings:
    """All of a script's variables."""

    def __init__(self, tree: Tree) -> None:
        self.globals_read: dict[str, list[Node]] = defaultdict(list)
        """Each use of a name that the script does not declare, such as `args` or `agent`."""
        self._declared: dict[tuple[Node, str], Binding] = {}
        """By scope and name."""
        self._meant: dict[Node, Binding] = {}
        """By the name that declares or reads it."""
        self._scope_of: dict[Node, Node] = {}
        for node in tree.nodes:
            parent = node.parent
            is_in_scope = parent.kind in _SCOPES or parent is node
            self._scope_of[node] = parent if is_in_scope else self._scope_of[parent]
        self._declare_all(tree)
        targets = self._note_writes(tree)
        for name in tree.find(*_NAMES):
            if name in self._meant or name in targets:
                continue
            if binding := self.look_up(name):
                self._meant[name] = binding
                binding.reads.append(name)
            else:
                self.globals_read[name.text].append(name)

    def of(self, name: Node) -> Binding | None:
        """Return the variable that a name means. None for a global, and for a node that is no name."""
        return self._meant.get(name)

    def reads_of_global(self, name: str) -> list[Node]:
        """Return each use of a global, also as a member of `globalThis`."""
        members = [read.parent for read in self.globals_read["globalThis"]]
        return [*self.globals_read[name], *(one for one in members if one.property_name == name)]

    def resolved(self, node: Node) -> Node:
        """Return an expression or, if it is a variable that is set only once, what it is set to."""
        node = node.bare()
        binding = self.of(node)
        if binding and len(binding.values) == 1 and binding.declaration.field == "name":
            return binding.values[0].bare()
        return node

    def dependence(self, expression: Node) -> Depends:
        """Return what an expression may depend on. In doubt, that is agents' answers."""
        found = Depends.NOTHING
        seen: set[Binding] = set()
        expressions = [expression]
        for outer in expressions:  # the list grows as it is walked
            for name in outer.walk():
                if name.kind not in _NAMES:
                    continue
                binding = self.of(name)
                if not binding:
                    if name.text in _STARTS_AGENTS:
                        return Depends.ANSWERS
                    if name.text == "args":
                        found = Depends.ARGS
                elif binding not in seen and not outer.holds(binding.declaration):
                    seen.add(binding)
                    if _is_opaque(binding) or len(seen) > _MOST_VARIABLES_FOLLOWED:
                        return Depends.ANSWERS
                    expressions += binding.values
        return found

    def _declare_all(self, tree: Tree) -> None:
        for declarator in tree.find("variable_declarator"):
            scope = self._scope_of[declarator]
            is_var = declarator.parent.kind == "variable_declaration"
            # A `var` rises from any block.
            while is_var and scope.kind not in FUNCTIONS and scope is not tree.root:
                scope = self._scope_of[scope]
            self._declare(declarator["name"], scope, declarator.child("value"))
        for loop in tree.find("for_in_statement"):
            if loop.child("kind"):
                self._declare(loop["left"], loop, loop["right"])
        for named in tree.find("function_declaration", "generator_function_declaration", "class_declaration"):
            self._declare(named["name"], self._scope_of[named], named)
        for named in tree.find("function_expression"):
            self._declare(named["name"], named, named)
        for function in tree.find(*FUNCTIONS, "catch_clause"):
            parameters = function.child("parameters") or function["parameter"]
            self._declare(parameters, function, None, are_parameters=True)

    def _declare(self, pattern: Node, scope: Node, value: Node | None, are_parameters: bool = False) -> None:
        """Declare the names in a pattern."""
        for name in _names_in(pattern):
            binding = self._declared.setdefault((scope, name.text), Binding(name))
            binding.is_parameter |= are_parameters
            self._meant[name] = binding
            if value:
                binding.values.append(value)

    def _note_writes(self, tree: Tree) -> set[Node]:
        """Note what is assigned or added to each variable. Return the names that are only assigned to."""
        targets = set()
        for write in tree.find(*_WRITES):
            target = write.child("left") or write["argument"]
            for name in _names_in(target):
                targets.add(name)
                if binding := self.look_up(name):
                    binding.writes.append(write)
                    binding.values.append(write.child("right") or write)
            if target.kind in _MEMBERS:
                self._note_addition(target, write)
        for call in tree.find("call_expression"):
            if call.method_name in _ADDING_METHODS:
                self._note_addition(call["function"], call)
        return targets

    def _note_addition(self, member: Node, change: Node) -> None:
        """Note that something is put into the object that a chain of members starts from."""
        while member.kind in _MEMBERS:
            member = member["object"].bare()
        if binding := self.look_up(member):
            binding.writes.append(change)
            binding.values.append(change)

    def look_up(self, name: Node) -> Binding | None:
        """Return the variable of this name in the nearest scope that has one."""
        text = name.text
        scope = self._scope_of[name]
        while (scope, text) not in self._declared and scope.parent is not scope:
            scope = self._scope_of[scope]
        return self._declared.get((scope, text))


def _names_in(pattern: Node) -> Iterator[Node]:
    """Yield the names that a pattern binds, such as `b` and `c` in `{a: b, c = d}`."""
    parts = [pattern]
    for part in parts:
        if part.kind in _NAMES:
            yield part
        elif part.kind in ("assignment_pattern", "object_assignment_pattern"):
            parts.append(part["left"])
        elif part.kind == "pair_pattern":
            parts.append(part["value"])
        elif part.kind in ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters"):
            parts += part.children


def _is_opaque(binding: Binding) -> bool:
    """Return whether a variable's assignments do not show what it depends on.

    A parameter has none. And whether a later assignment happens may depend on an answer, if any came before it.
    """
    if binding.is_parameter:
        return True
    first_await = binding.declaration.tree.first_await
    return any(write.start >= first_await or write.is_in_function for write in binding.writes)
