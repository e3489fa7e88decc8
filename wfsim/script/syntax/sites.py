"""A script's call sites: its calls to `agent()` and `workflow()`, and to its own functions that lead to one.

Each step of a call path is a site, so a helper around `agent()` hides none of its callers.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile

from wfsim.script.syntax.bindings import Binding, Bindings
from wfsim.script.syntax.parse import FUNCTIONS, Node, Tree, value_at

LOOPS = ("for_statement", "while_statement", "do_statement")
_BREAKABLE = (*LOOPS, "for_in_statement", "switch_statement")
_CONDITIONAL = ("if_statement", "ternary_expression", "switch_statement", "binary_expression", "catch_clause")
_HANDED_ON_IN = ("arguments", "array", "pair", "variable_declarator", "ternary_expression")


class LoopKind(IntEnum):
    """What decides how often a loop goes round."""

    OVER_A_LIST = 0
    COUNTED = 1
    OPEN = 2
    """Answers may end it."""


def _kind_of_loop(loop: Node, bindings: Bindings) -> LoopKind:
    """Return what decides how often a `for (;;)`, `while` or `do` loop goes round."""
    condition = loop["condition"].bare()
    if condition.kind == "binary_expression" and condition.operator in ("<", "<="):
        if bindings.resolved(condition["right"]).property_name == "length":
            return LoopKind.OVER_A_LIST
        if _counts_every_round(condition["left"], loop, bindings) and not _has_exit(loop):
            return LoopKind.COUNTED
        return LoopKind.OPEN

    remaining = condition["left"] if condition.operator in (">", "!==", "!=") else condition
    if remaining.property_name == "length" and not _is_pushed_to(remaining["object"], loop):
        return LoopKind.OVER_A_LIST
    return LoopKind.OPEN


def _is_pushed_to(queue: Node, loop: Node) -> bool:
    """Return whether a loop adds to, or replaces, the list that it works through."""
    name = queue.text
    for node in loop.walk():
        if node.method_name in ("push", "unshift") and node["function"]["object"].text == name:
            return True
        if node.kind == "assignment_expression" and node["left"].text == name:
            return node["right"].method_name != "slice"
    return False


def _counts_every_round(counter: Node, loop: Node, bindings: Bindings) -> bool:
    """Return whether a counter only goes up. `while (dry < 2)` looks like a count, but moves only in some rounds."""
    binding = bindings.of(counter)
    if not binding:
        return True  # such as `found.length` or `budget.spent()`, which every round adds to
    for write in binding.writes:
        if not loop.holds(write) or loop["initializer"].holds(write):
            continue
        if write.kind == "assignment_expression":
            return False
        if any(node.kind in _CONDITIONAL for node in _between(write, loop)):
            return False
    return True


def _has_exit(loop: Node) -> bool:
    """Return whether a `break` or a `return` can leave a loop."""
    for node in loop.walk():
        if node.kind not in ("break_statement", "return_statement"):
            continue
        kinds = {outer.kind for outer in _between(node, loop)}
        if kinds & FUNCTIONS:
            continue
        if node.kind == "return_statement" or node.child("label") or not kinds.intersection(_BREAKABLE):
            return True
    return False


def _between(inner: Node, outer: Node) -> list[Node]:
    """Return the nodes that hold one node and lie within another."""
    return list(takewhile(lambda ancestor: ancestor is not outer, inner.ancestors()))


@dataclass(frozen=True)
class Site:
    """A place from which a call to `agent()` may follow."""

    number: int
    start: int
    line: int
    label: str | None
    """How its label starts, where the text shows that."""
    loop: LoopKind
    """The most open of the loops around it."""
    is_caught: bool
    is_step: bool
    """It only passes a call on, so it does not count once it is reached: `workflow()`, or a helper's only site."""
    is_callback: bool
    """It leads to no agent of its own, and only tells of the loop or `try` around it: a call to a parameter, or a
    helper's call to itself."""
    callers: tuple[int, ...]
    """The sites that call the helper that it is in."""


class SiteFinder:
    """Finds the sites by working outwards from each use of `agent` and `workflow`."""

    def __init__(self, tree: Tree, bindings: Bindings) -> None:
        self._bindings = bindings
        self._loops = {loop: _kind_of_loop(loop, bindings) for loop in tree.find(*LOOPS)}
        self._helper_of: dict[Node, Node | None] = {}
        """For each site: the helper that it is in. A helper is a named function, and goes by its name."""
        self._uses: dict[Node | None, list[Node]] = {None: []}
        """For each helper: the reads of its variable or, for a method, the calls to any method of its name."""
        self._method_calls: dict[str | None, list[Node]] = defaultdict(list)
        """What each call calls, by the method's name. Plain functions are under None."""
        for call in tree.find("call_expression"):
            self._method_calls[call.method_name].append(call["function"])

    def sites(self, first_number: int) -> dict[Node, Site]:
        """Return each site by the node that names what it calls, in the order of the text."""
        self._follow_callers()
        live = [node for node in self._helper_of if self._is_live(self._helper_of[node], set())]
        recursive = {node for node in live if node in self._uses[self._helper_of[node]]}
        live = [node for node in live if node not in recursive]
        callbacks = recursive | (set(self._callbacks()) - set(live))
        nodes = sorted([*live, *callbacks], key=lambda node: node.index)
        numbers = {node: first_number + place for place, node in enumerate(nodes)}
        site_counts = Counter(self._helper_of[node] for node in live)

        sites = {}
        for node in nodes:
            helper = self._helper_of.get(node)
            callers = tuple(
                numbers[use] for use in self._uses[helper] if use in numbers and use not in callbacks
            )
            is_only_site = bool(callers) and site_counts[helper] == 1
            sites[node] = Site(
                number=numbers[node],
                start=node.start,
                line=node.line,
                label=_label_of(node),
                loop=self._loop_around(node),
                is_caught=_is_caught(node),
                is_step=is_only_site or node.text == "workflow",
                is_callback=node in callbacks,
                callers=callers,
            )
        return sites

    def _follow_callers(self) -> None:
        """Note each use of `agent` and `workflow`, then each use of the helpers around those, and so on."""
        pending = [*self._bindings.reads_of_global("agent"), *self._bindings.globals_read["workflow"]]
        for node in pending:  # the list grows as it is walked
            if node in self._helper_of or not _may_be_called(node):
                continue
            helper, wrappers = self._enclosing(node)
            self._helper_of[node] = helper
            for wrapper in wrappers:
                pending += [read for read in wrapper.reads if read.is_callee]
            if helper and helper not in self._uses:
                binding = self._bindings.of(helper)
                self._uses[helper] = (
                    binding.reads if binding else self._method_calls[helper.string or helper.text]
                )
                pending += self._uses[helper]

    def _enclosing(self, node: Node) -> tuple[Node | None, list[Binding]]:
        """Return the helper that holds a node, and the variables on the way that may be functions too.

        `const ask = agent` and `const ask = withRetries(agent)` are such variables.
        """
        wrappers: list[Binding] = []
        for outer in node.ancestors():
            if outer.kind in FUNCTIONS and (helper := _name_of(outer)):
                return helper, wrappers
            if outer.kind == "variable_declarator" and (binding := self._bindings.of(outer["name"])):
                wrappers.append(binding)
        return None, wrappers

    def _is_live(self, helper: Node | None, visited: set[Node]) -> bool:
        """Return whether anything outside unused functions refers to a helper."""
        if helper is None or not self._bindings.of(helper):
            return True  # a method can be reached without its name being written
        if helper in visited:
            return False
        visited.add(helper)
        return any(self._is_live(self._helper_of.get(use), visited) for use in self._uses[helper])

    def _callbacks(self) -> list[Node]:
        """Return the calls to parameters in a loop or a `try`, such as `work()` in a helper that retries."""
        callbacks = []
        for callee in self._method_calls[None]:
            binding = self._bindings.of(callee)
            if not binding or not binding.is_parameter:
                continue
            if _is_caught(callee) or self._loop_around(callee) is not LoopKind.OVER_A_LIST:
                callbacks.append(callee)
        return callbacks

    def _loop_around(self, node: Node) -> LoopKind:
        """Return the most open of the loops around a node. With none, it is as if it were over a list."""
        kinds = [self._loops[outer] for outer in node.ancestors() if outer in self._loops]
        return max(kinds, default=LoopKind.OVER_A_LIST)


def _may_be_called(node: Node) -> bool:
    """Return whether a function is called here or handed on, and not only looked at, as by `typeof`."""
    if node.kind == "member_expression" and node["object"].text != "globalThis":
        return _is_plain_method(node)
    if node.kind == "shorthand_property_identifier":
        return False
    if node.field == "object" and node.parent.property_name in ("bind", "call", "apply"):
        return True
    return node.is_callee or (node.parent.kind in _HANDED_ON_IN and node.field != "condition")


def _is_plain_method(member: Node) -> bool:
    """Return whether a probe can go around the object of `a.b`: not with `super`, a private name or `?.`."""
    if member["object"].kind == "super" or member["property"].kind != "property_identifier":
        return False
    up_to_its_call = (part for part in member.parent.walk() if part.start < member.end + len("?."))
    return all(part.kind != "optional_chain" for part in up_to_its_call)


def _name_of(function: Node) -> Node | None:
    """Return the name by which a function is declared, kept in a variable or made a method."""
    if function.kind in ("function_declaration", "generator_function_declaration", "method_definition"):
        return function["name"]
    if function.field == "value" and function.parent.kind == "variable_declarator":
        return function.parent["name"]
    if function.field == "value" and function.parent.kind == "pair":
        return function.parent["key"]
    return None


def _is_caught(node: Node) -> bool:
    """Return whether a node lies in the body of a `try` that has a `catch`."""
    for outer in node.ancestors():
        if outer.field == "body" and outer.parent.kind == "try_statement" and outer.parent.child("handler"):
            return True
    return False


def _label_of(callee: Node) -> str | None:
    """Return the start of the `label` among a call's arguments, up to anything that is worked out."""
    for argument in callee.parent.arguments:
        label = value_at(argument, "label")
        while label and label.kind == "binary_expression":
            label = label["left"]
        if label and label.children and label.children[0].kind == "string_fragment":
            return label.children[0].text
    return None
