"""A script's conditions: wherever it can go one way or another."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from wfsim.script.syntax.bindings import Bindings, Depends
from wfsim.script.syntax.parse import FUNCTIONS, Node, Tree
from wfsim.script.syntax.sites import LOOPS

_TESTING_METHODS = ("filter", "find", "findIndex", "findLast", "some", "every")
VISITING_METHODS = ("map", "flatMap", "forEach", "reduce")
_EXITS = ("return_statement", "throw_statement", "continue_statement", "break_statement")
_NARROWING_METHODS = ("filter", "map", "slice", "sort")
_NEVER_IN_DOUBT = ("nothing", "true", "false", "empty_statement")
_MOST_STEPS_FOLLOWED = 12
_VARIABLES_FOLLOWED = 3


class ConditionKind(Enum):
    """How a condition is written."""

    VALUE = auto()
    """The test of an `if` or a ternary, or the left of `&&` or `||`."""
    PRESENCE = auto()
    """The left side of `??`."""
    LOOP = auto()
    CALLBACK = auto()
    """What is passed to `filter`, `find`, `some` or `every`."""
    CASE = auto()
    LIST = auto()
    """A list that no answer fills, for whose entries agents are called. It is false if it is empty."""
    TRY = auto()
    """A `try` whose `catch` calls agents. It is true if its body throws at once."""


@dataclass(frozen=True)
class Condition:
    """A place where a script goes one way or another."""

    number: int
    form: ConditionKind
    start: int
    words: tuple[str, ...]
    """The last few names in it."""
    depends: Depends
    failure_side: bool | None
    """The side that it takes only if an agent fails, as `if (!result)` takes its true one."""
    code_behind: dict[bool, range]
    """By side: the bytes of the code that runs only on it."""


class _Test(NamedTuple):
    """A condition as it is found."""

    node: Node
    form: ConditionKind
    if_true: range = range(0)
    if_false: range = range(0)


def find_conditions(
    tree: Tree, bindings: Bindings, sites: Sequence[Node], first_number: int
) -> dict[Node, Condition]:
    """Return each condition by the expression that decides it."""
    conditions: dict[Node, Condition] = {}
    for test in [*_feeding_filters(bindings, sites), *_tests(tree), *_around_sites(tree, bindings, sites)]:
        node = test.node
        if node.kind in _NEVER_IN_DOUBT or node in conditions:
            continue
        conditions[node] = Condition(
            number=first_number + len(conditions),
            form=test.form,
            start=node.start,
            words=_last_names(node),
            depends=_dependence(test, bindings),
            failure_side=_failure_side(test, bindings),
            code_behind={True: test.if_true, False: test.if_false},
        )
    return conditions


def switch_of(case_value: Node) -> Node:
    """Return the `switch` statement that has a `case` with this value."""
    case = case_value.parent
    return case.parent.parent


def names_tested(conditions: Mapping[Node, Condition]) -> set[str]:
    """Return the fields and variables whose mere truth a condition tests, as `if (!result.error)` does."""
    names: set[str] = set()
    parts = [
        node for node, one in conditions.items() if one.form not in (ConditionKind.LIST, ConditionKind.TRY)
    ]
    for part in parts:
        if part.kind == "identifier":
            names.add(part.text)
        elif part.property_name:
            names.add(part.property_name)
        elif part.kind == "parenthesized_expression" or part.operator in ("!", "&&", "||"):
            parts += part.children
        elif part.kind == "arrow_function":
            parts.append(part["body"])
    return names


def names_fanned_out(bindings: Bindings, sites: Sequence[Node]) -> set[str]:
    """Return the fields and variables from which the lists around call sites are made, a few steps back."""
    names: set[str] = set()
    expressions = {items for items, _ in _fan_outs(sites)}
    for _ in range(_VARIABLES_FOLLOWED):
        parts = [part for expression in expressions for part in expression.walk()]
        names.update(part.text for part in parts if part.kind in ("identifier", "property_identifier"))
        variables = filter(None, map(bindings.of, parts))
        expressions = {value for one in variables for value in one.values if value.kind not in FUNCTIONS}
    return names


def _tests(tree: Tree) -> Iterator[_Test]:
    """Yield what each branch, loop, `&&`, `||`, `case` and testing callback goes by."""
    for branch in tree.find("if_statement", "ternary_expression"):
        condition = branch["condition"].bare()
        yield _Test(condition, ConditionKind.VALUE, _span(branch["consequence"]), _behind_false(branch))
    for loop in tree.find(*LOOPS):
        body = tree.nothing if loop.kind == "do_statement" else loop["body"]
        yield _Test(loop["condition"].bare(), ConditionKind.LOOP, _span(body))
    for logical in tree.find("binary_expression"):
        left, right = logical["left"], logical["right"]
        if logical.operator == "&&" and right.has("call_expression"):
            yield _Test(left, ConditionKind.VALUE, if_true=_span(right))
        elif logical.operator == "||" and right.has("call_expression"):
            yield _Test(left, ConditionKind.VALUE, if_false=_span(right))
        elif logical.operator == "??" and right.has("await_expression") and not left.has("call_expression"):
            # As in `args.files ?? await agent(...)`.
            yield _Test(left, ConditionKind.PRESENCE, if_false=_span(right))
    for switch_body in tree.find("switch_body"):
        cases = switch_body.children
        if any(case["value"].has("call_expression") for case in cases):
            continue  # a call could hold another `switch`
        for case in cases:
            yield _Test(case["value"], ConditionKind.CASE, _span(case))
    for call in tree.find("call_expression"):
        if call.method_name in _TESTING_METHODS and _has_own_test(call):
            yield _Test(call.arguments[0], ConditionKind.CALLBACK)


def _dependence(test: _Test, bindings: Bindings) -> Depends:
    """Return what a test depends on, with the list that a callback goes over or the value that a `case` meets."""
    if test.form is ConditionKind.TRY:
        return Depends.ANSWERS
    if test.form is ConditionKind.CALLBACK:
        call = test.node.parent.parent
        return bindings.dependence(call)
    own = bindings.dependence(test.node)
    if test.form is ConditionKind.CASE:
        return max(own, bindings.dependence(switch_of(test.node)["value"]))
    return own


def _fan_outs(sites: Sequence[Node]) -> Iterator[tuple[Node, Node]]:
    """Yield each list for whose entries a call site is reached, and the code that goes over it."""
    around_sites = {outer for site in sites for outer in site.ancestors()}
    for outer in sorted(around_sites, key=lambda node: node.index):
        if outer.kind == "for_in_statement" and outer.operator == "of":
            yield outer["right"], outer
        elif outer.method_name in VISITING_METHODS:
            yield outer["function"]["object"], outer
        elif outer.kind == "call_expression" and outer["function"].text == "pipeline" and outer.arguments:
            yield outer.arguments[0], outer


def _feeding_filters(bindings: Bindings, sites: Sequence[Node]) -> Iterator[_Test]:
    """Yield the filters that the entries of a fan-out have passed, with that fan-out as the code behind them."""
    for items, fan_out in _fan_outs(sites):
        step = bindings.resolved(items)
        for _ in range(_MOST_STEPS_FOLLOWED):
            if step.method_name not in _NARROWING_METHODS:
                break
            if step.method_name == "filter" and _has_own_test(step):
                yield _Test(step.arguments[0], ConditionKind.CALLBACK, _span(fan_out))
            step = bindings.resolved(step["function"]["object"])


def _has_own_test(call: Node) -> bool:
    """Return whether a call such as `filter` is given a test of the script's own."""
    arguments = call.arguments
    return bool(arguments) and arguments[0].kind != "spread_element" and arguments[0].text != "Boolean"


def _around_sites(tree: Tree, bindings: Bindings, sites: Sequence[Node]) -> Iterator[_Test]:
    """Yield the lists around call sites that no answer fills, and the body of each `try` whose `catch` holds one.

    Where such a list is empty, nothing is left unpriced.
    """
    for items, fan_out in _fan_outs(sites):
        if fan_out.method_name and items.has("optional_chain"):
            continue  # wrapping `a?.b` would keep it from cutting short the rest of its chain
        if items.kind != "spread_element" and bindings.dependence(items) < Depends.ANSWERS:
            yield _Test(items, ConditionKind.LIST, _span(fan_out))
    for attempt in tree.find("try_statement"):
        if any(attempt["handler"].holds(site) for site in sites):
            yield _Test(attempt["body"], ConditionKind.TRY, _span(attempt["handler"]))


def _span(node: Node) -> range:
    return range(node.start, node.end)


def _behind_false(branch: Node) -> range:
    """Return the code that runs only if an `if` is false: its `else` and, if it leaves the block, all the rest."""
    last = branch["consequence"]
    if last.kind == "statement_block" and last.children:
        last = last.children[-1]
    if last.kind in _EXITS and branch.parent.kind in ("statement_block", "program"):
        return range(branch["consequence"].end, branch.parent.end)
    return _span(branch["alternative"])


def _failure_side(test: _Test, bindings: Bindings) -> bool | None:
    """Return the side that a test takes where something that was awaited is missing."""
    if test.form is ConditionKind.TRY:
        return True
    node = test.node.bare()
    side = False
    if node.operator == "!":
        node = node["argument"].bare()
        side = True
    elif node.operator in ("==", "===", "!=", "!==") and node["right"].kind in ("null", "undefined"):
        side = node.operator in ("==", "===")
        node = node["left"].bare()
    binding = bindings.of(node)
    values = binding.values if binding and binding.declaration.field == "name" else [node]
    return side if any(value.bare().kind == "await_expression" for value in values) else None


def _last_names(expression: Node) -> tuple[str, ...]:
    """Return the fields that a condition reads or, if it reads none, its variables."""
    nodes = expression.walk()
    names = [node.text for node in nodes if node.kind == "property_identifier" and not node.parent.is_callee]
    if not names:
        names = [node.text for node in nodes if node.kind == "identifier"]
    return tuple(dict.fromkeys(names))[-3:]
