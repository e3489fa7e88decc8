"""Rewrites a script so that the sandbox sees its call sites, its conditions and how it reads text.

Nothing moves to another line. `probes` in sandbox/js/host.js has the functions that are called here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wfsim.script.syntax.conditions import Condition, ConditionKind, switch_of
from wfsim.script.syntax.handles import Handle
from wfsim.script.syntax.parse import Node, Tree
from wfsim.script.syntax.sites import Site

PROBES = "$wfsim"
"""The name by which a rewritten script knows the sandbox."""

_WATCHED_METHODS = frozenset(
    {
        *("startsWith", "endsWith", "lastIndexOf", "search", "test", "match", "matchAll", "exec", "split"),
        *("includes", "indexOf", "has", "get", "hasOwn", "hasOwnProperty"),
        *("join", "forEach", "reduce", "slice", "splice", "map"),
    }
)
"""Each has a `watch` in the sandbox: the first two rows in text.js, and the last in carried.js."""
_COMPARISONS = ("===", "!==", "==", "!=", "in")
_PLAIN_VALUES = ("number", "true", "false", "null", "undefined")
_NEVER_TEXT = (*_PLAIN_VALUES, "unary_expression", "private_property_identifier")
_PLAIN_PATH = ("identifier", "member_expression", "property_identifier", "this")
_PROBE_FOR = {
    ConditionKind.VALUE: "test",
    ConditionKind.PRESENCE: "testPresence",
    ConditionKind.LOOP: "test",
    ConditionKind.CALLBACK: "testEach",
    ConditionKind.CASE: "testCase",
    ConditionKind.LIST: "testAny",
}


class _Edit(NamedTuple):
    """Text to put in place of some bytes. Edits sort into the order in which they are written."""

    start: int
    order: tuple[int, ...]
    end: int
    text: str


class _Rewriter:
    """Collects edits. Of two wrappings of one node, the one that is added first is the outer one."""

    def __init__(self) -> None:
        self._edits: list[_Edit] = []

    def wrap(self, node: Node, opening: str, closing: str = ")") -> None:
        """Make an expression the argument of a probe. The blank keeps it apart from a keyword before it."""
        layer = len(self._edits)
        self._edits.append(_Edit(node.start, (1, node.index, layer), node.start, f" {PROBES}.{opening}"))
        self._edits.append(_Edit(node.end, (0, -node.index, -layer), node.end, closing))

    def begin_block(self, block: Node, statement: str) -> None:
        """Call a probe first thing in a block."""
        inside = block.start + 1
        self._edits.append(_Edit(inside, (-1,), inside, f"{PROBES}.{statement}"))

    def replace(self, node: Node, text: str) -> None:
        """Put other text in place of a node that holds no edit."""
        self._edits.append(_Edit(node.start, (2,), node.end, text))

    def edited(self, code: bytes, start: int) -> str:
        """Return the code from this byte on, edited. Earlier lines are left empty."""
        parts = [b"\n" * code.count(b"\n", 0, start)]
        written_to = start
        for edit in sorted(self._edits):
            parts += [code[written_to : edit.start], edit.text.encode()]
            written_to = edit.end
        parts.append(code[written_to:])
        return b"".join(parts).decode()


def instrumented_body(
    tree: Tree,
    start: int,
    sites: Mapping[Node, Site],
    conditions: Mapping[Node, Condition],
    handles: Mapping[Handle, Sequence[Node]],
) -> str:
    """Return the code from this byte on, with a probe at each place that the sandbox must see."""
    rewriter = _Rewriter()
    for loop in tree.find("for_in_statement"):
        if loop.operator == "of":
            rewriter.wrap(loop["right"], "noteList(")
    for spread in tree.find("spread_element"):
        around = spread.parent
        if around.kind == "array" and len(around.children) > 1:  # as among the lines of a prompt
            rewriter.wrap(spread.children[0], "noteList(")
    for unary in tree.find("unary_expression"):
        if unary.operator == "+":
            rewriter.wrap(unary["argument"], "asNumber(")
    _wrap_conditions(rewriter, conditions)
    _wrap_look_ups(rewriter, tree)
    _wrap_comparisons(rewriter, tree)
    for handle, nodes in handles.items():
        for node in nodes:
            rewriter.wrap(node, f"edited('{handle.key}',(", "))")
    for callee, site in sites.items():
        if callee.kind == "member_expression" and callee["object"].text != "globalThis":
            rewriter.wrap(callee["object"], f"method({site.number},")
        else:
            rewriter.wrap(callee, f"site({site.number},")
    for call in tree.find("call_expression"):
        if call.method_name in _WATCHED_METHODS and call["function"] not in sites and _can_watch(call):
            watched = "splitForParts" if _is_split_for_parts(call) else call.method_name
            rewriter.replace(call["function"]["property"], f"${watched}")
    return rewriter.edited(tree.code, start)


def _wrap_conditions(rewriter: _Rewriter, conditions: Mapping[Node, Condition]) -> None:
    """Pass each condition through the probe for its form, which notes the side taken and may force one."""
    switches = {switch_of(node) for node, one in conditions.items() if one.form is ConditionKind.CASE}
    for switch in switches:
        rewriter.wrap(switch["value"].bare(), "switchOn((", "))")
    for node, condition in conditions.items():
        if condition.form is ConditionKind.TRY:
            rewriter.begin_block(node, f"testTry({condition.number});")
            continue
        closing = "),true)" if condition.form is ConditionKind.LOOP else "))"
        rewriter.wrap(node, f"{_PROBE_FOR[condition.form]}({condition.number},(", closing)


def _wrap_comparisons(rewriter: _Rewriter, tree: Tree) -> None:
    """Turn `a === b` into `compare('===', a, b)`, wherever both sides may be text."""
    for comparison in tree.find("binary_expression"):
        if comparison.operator not in _COMPARISONS:
            continue
        if comparison["left"].kind not in _NEVER_TEXT and comparison["right"].kind not in _NEVER_TEXT:
            rewriter.wrap(comparison, f"compare('{comparison.operator}',")
            rewriter.replace(comparison["operator"], ",")


def _wrap_look_ups(rewriter: _Rewriter, tree: Tree) -> None:
    """Turn `RANK[key]` into `RANK[keyIn(RANK, key)]`, wherever naming the table twice does no harm."""
    for look_up in tree.find("subscript_expression"):
        key = look_up["index"]
        table = look_up["object"].bare()
        if key.kind in (*_NEVER_TEXT, "string"):
            continue
        if table.kind == "object":
            names = [pair["key"] for pair in table.children if pair.kind == "pair"]
            keys = [f"{name.text}:0" for name in names if name.kind in ("property_identifier", "string")]
            rewriter.wrap(key, f"keyIn({{{','.join(keys)}}},(", "))")
        elif all(node.kind in _PLAIN_PATH for node in table.walk()) and "\n" not in table.text:
            rewriter.wrap(key, f"keyIn({table.text},(", "))")


def _is_split_for_parts(call: Node) -> bool:
    """Return whether a text is split only to pick parts by their place, as in `text.split('PLAN:')[1]`."""
    if call.method_name != "split":
        return False
    outer = call.parent
    if outer.kind == "variable_declarator" and outer["name"].kind == "array_pattern":
        return not any(part.kind == "rest_pattern" for part in outer["name"].children)
    if outer.kind == "subscript_expression":
        return call.field == "object" and outer["index"].kind == "number"
    return outer.property_name in ("pop", "shift", "at")


def _can_watch(call: Node) -> bool:
    """Return whether a call to a method is one that the sandbox should see."""
    receiver = call["function"]["object"].bare()
    if receiver.kind == "super" or call.child("optional_chain"):
        return False
    if call.method_name != "join":
        return True
    # The lines of a prompt, written out as an array, are not a list of items.
    while receiver.method_name in ("filter", "concat", "flat"):
        receiver = receiver["function"]["object"].bare()
    return receiver.kind != "array" or all(part.kind == "spread_element" for part in receiver.children)
