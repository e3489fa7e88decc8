"""What a script's code suggests about the values that it expects. Execution has the last word.

A name's mood, whether it sounds like success or trouble, decides which outcome is likely, never which are possible.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from wfsim.script.syntax.bindings import Binding, Bindings
from wfsim.script.syntax.parse import Node, Tree

FLAG = {"value": True}
"""The shape of a field that is switched on."""
_SHAPES = ("absent", "text", "things", "texts", "thing", "number", "flag")
_MOST_TELLING_FIRST = ("list", "thing", "number", "text", "flag")
_LIST_METHODS = ("map", "filter", "forEach", "flatMap", "some", "every", "reduce", "join", "find", "sort")
_TEXT_METHODS = ("trim", "split", "replace", "toLowerCase", "toUpperCase", "startsWith", "endsWith", "match")
_NUMBER_PARSERS = ("Number", "parseInt", "parseFloat")
_NUMBER_FUNCTIONS = (*_NUMBER_PARSERS, "isInteger", "isFinite", "min", "max", "floor", "Array")
_ORDERINGS = ("<", "<=", ">", ">=")
_SHAPE_OF_LITERAL = {"array": "list", "number": "number", "true": "flag", "false": "flag", "string": "text"}
_FALLBACKS = ("||", "??")
_MOST_USES = 60
_MOST_USES_OF_COPIES = 600
_NODES_SEARCHED_FOR_SPENDING = 10
_LONGEST_WRITTEN_TEXT = 60

_BAD_WORDS = """
    no not non none false red un(safe|known|clear|certain|verif|resolv|availab|confirm|support|test).*
    in(valid|complete|conclusive|sufficient).* fail.* err(or.*|s)? block.* refut.* reject.* abort.* broken skip.*
    missing empty stop.* halt.* fatal dirty duplicate conflict.* escalat.* stuck stale regress.* revise partial needs?
    exit timeout denied violations? already
"""
_GOOD_WORDS = """
    ok okay yes true go green pass.* succe.* valid.* ready approv.* accept.* real confirm.* verified done complete.*
    clean found exists? fixed resolved safe sound proceed keep holds upheld correct lgtm ship converged satisfied
    sufficient supported available applied built merged committed written reproduced relevant score confidence
"""
_BAD = re.compile("|".join(_BAD_WORDS.split()))
_GOOD = re.compile("|".join(_GOOD_WORDS.split()))


class Hints:
    """Follows each field from where it is read to how it is used."""

    def __init__(self, tree: Tree, bindings: Bindings) -> None:
        self.tree = tree
        self.bindings = bindings
        self._reads: dict[str, list[Node]] = defaultdict(list)
        """By field: the expressions `x.field`, and the patterns that take it out of an object."""
        for member in tree.find("member_expression"):
            if not member.is_callee:
                self._reads[member["property"].text].append(member)
        for pattern in tree.find("object_pattern"):
            for part in pattern.children:
                self._reads[_field_of(part)].append(part)

    def shapes(self, name: str) -> tuple[Any, ...]:
        """Return what a field with no schema could be, as `Setup.fixed` takes it, the likeliest first.

        That is the most telling shape that some use calls for, or `absent` if it has a default.
        """
        defaults = self._defaults(name)
        called_for = {_shape_for(use) for use in self._uses(self._reads.get(name, []))}
        called_for |= {_SHAPE_OF_LITERAL.get(default.kind) for default in defaults}
        likeliest = next((shape for shape in _MOST_TELLING_FIRST if shape in called_for), "text")
        if likeliest == "list":
            likeliest = "texts" if self._tests_for_text() else "things"

        order = [likeliest, *_SHAPES]
        has_default = any(default.text not in ("''", '""', "null", "[]", "{}") for default in defaults)
        if has_default or likeliest in ("flag", "number"):
            order.insert(0, "absent")
        shapes = [FLAG if shape == "flag" else shape for shape in dict.fromkeys(order)]
        return (*shapes, {"value": 1})

    def default_number(self, name: str) -> int | None:
        """Return the whole number that the code takes in place of a field that is missing, if there is one."""
        return next((int(one.text) for one in self._defaults(name) if one.text.isdecimal()), None)

    def fields_read(self) -> set[str]:
        """Return the name of every field that the code reads."""
        return set(self._reads) | {node.string or "" for node in self.tree.find("string")}

    def arg_names(self) -> list[str]:
        """Return the fields that the code reads from `args`, or from a copy of it."""
        names = []
        for use in self._uses(self.bindings.reads_of_global("args"), through_copies=True):
            outer = use.parent
            if use.field == "object" and outer.property_name and not outer.is_callee:
                names.append(outer.property_name)
            elif outer.kind == "variable_declarator" and outer["name"].kind == "object_pattern":
                names += [_field_of(part) for part in outer["name"].children]
        return [name for name in dict.fromkeys(names) if name][:40]

    def thresholds(self) -> dict[str, float]:
        """Return, by field or variable, the largest number that the code compares it with."""
        largest: dict[str, float] = {}
        for comparison in self._orderings():
            for side, other in (("left", "right"), ("right", "left")):
                name = comparison[side].property_name or comparison[side].text
                number = self.bindings.resolved(comparison[other]).text.replace("_", "")
                if name.isidentifier() and re.fullmatch(r"\d{1,9}(\.\d+)?", number):
                    largest[name] = max(largest.get(name, 0), float(number))
        return largest

    def tests_spending(self) -> bool:
        """Return whether the code compares `budget.spent()` with anything."""
        for comparison in self._orderings():
            for part in comparison.walk():
                first_nodes = self.bindings.resolved(part).walk()[:_NODES_SEARCHED_FOR_SPENDING]
                if any(node.method_name == "spent" for node in first_nodes):
                    return True
        return False

    def written_texts(self) -> set[str]:
        """Return the short strings, and the keys of objects, that the code spells out."""
        texts = {node.string for node in self.tree.find("string", "template_string")}
        texts.update(pair["key"].text for pair in self.tree.find("pair"))
        return {text for text in texts if text and len(text) <= _LONGEST_WRITTEN_TEXT}

    def moods(self) -> dict[str, int]:
        """Return the mood of each name, short string and regex in the code that has one."""
        names = self.tree.find("shorthand_property_identifier", "regex_pattern")
        texts = {*self.written_texts(), *self._reads, *(name.text for name in names)}
        return {text: mood for text in sorted(texts) if (mood := _mood_of(text))}

    def _orderings(self) -> list[Node]:
        """Return each comparison by `<`, `<=`, `>` or `>=`."""
        return [node for node in self.tree.find("binary_expression") if node.operator in _ORDERINGS]

    def _uses(self, reads: list[Node], through_copies: bool = False) -> list[Node]:
        """Return these reads, and the expressions and variables that their value flows on to."""
        uses = list(reads)
        followed: set[Binding] = set()
        most_uses = _MOST_USES_OF_COPIES if through_copies else _MOST_USES
        for use in uses:  # the list grows as it is walked
            if len(uses) > most_uses:
                break
            binding = self._variable_set_to(use)
            if binding and binding not in followed:
                followed.add(binding)
                uses += binding.reads
            elif _passes_on(use):
                uses.append(use.parent)
            elif through_copies and (copy := _copy_of(use)):
                uses.append(copy)
        return uses

    def _variable_set_to(self, use: Node) -> Binding | None:
        """Return the variable that a pattern, a declaration or an assignment puts a value in."""
        if use.parent.kind == "object_pattern":
            target = use.child("value") or use
            return self.bindings.of(target.child("left") or target)
        if use.field == "value" and use.parent.kind == "variable_declarator":
            return self.bindings.of(use.parent["name"])
        if use.field == "right" and use.parent.kind == "assignment_expression":
            return self.bindings.look_up(use.parent["left"])
        return None

    def _defaults(self, name: str) -> list[Node]:
        return [
            default for use in self._uses(self._reads.get(name, [])) if (default := self._default_of(use))
        ]

    def _default_of(self, use: Node) -> Node | None:
        """Return what the code takes in place of a value that is missing."""
        outer = use.parent
        default = None
        if outer.kind == "object_pattern":
            default = (use.child("value") or use).child("right")
        elif (
            use.field == "left"
            and outer.operator in _FALLBACKS
            and "condition" not in (outer.field, outer.parent.field)
        ):
            default = outer["right"]
        elif use.field == "consequence" and outer.kind == "ternary_expression":
            default = outer["alternative"]
        if default is None:
            return None
        resolved = self.bindings.resolved(default)
        return resolved if resolved.kind in (*_SHAPE_OF_LITERAL, "template_string", "object") else None

    def _tests_for_text(self) -> bool:
        """Return whether the code checks the type of an entry, which an object that passes for text would fail."""
        for test in self.tree.find("unary_expression"):
            if test.operator == "typeof":
                binding = self.bindings.of(test["argument"])
                if binding and (binding.is_parameter or binding.declaration.field == "left"):
                    return True
        return False


def _field_of(part: Node) -> str:
    """Return the field that a part of an object pattern takes."""
    if part.kind == "rest_pattern":
        return ""
    name = part.child("key") or part.child("left") or part
    return name.string or name.text


def _passes_on(use: Node) -> bool:
    """Return whether the expression around a value may give that same value."""
    outer = use.parent
    if outer.kind == "ternary_expression":
        return use.field != "condition"
    if outer.operator == "&&":
        return use.field == "right"
    return outer.kind in ("parenthesized_expression", "await_expression") or outer.operator in _FALLBACKS


def _copy_of(use: Node) -> Node | None:
    """Return the expression that parses or copies a value: `JSON.parse(x)`, `Object.assign({}, x)`, `{...x}`."""
    outer = use.parent
    if outer.kind == "spread_element" and outer.parent.kind == "object":
        return outer.parent
    if outer.kind == "arguments" and outer.parent.method_name in ("parse", "assign"):
        return outer.parent
    return None


def _shape_for(use: Node) -> str | None:
    """Return the shape that one use of a value calls for, if it calls for any."""
    outer = use.parent
    if use.field == "object" and outer.property_name:
        return _shape_with_member(outer)
    if outer.kind == "arguments":
        callee = outer.parent["function"]
        name = callee.property_name or callee.text
        if name == "isArray" or (name == "pipeline" and use is outer.children[0]):
            return "list"
        return "number" if name in _NUMBER_FUNCTIONS else None
    if outer.kind == "spread_element":
        return "thing" if outer.parent.kind == "object" else "list"
    if outer.kind == "for_in_statement" and use.field == "right":
        return "list"
    is_a_length = outer.kind == "pair" and outer["key"].text == "length"  # as in `Array.from({length: n})`
    if is_a_length or outer.operator in (*_ORDERINGS, "-", "*", "/", "%"):
        return "number"
    if outer.kind == "template_substitution" or outer.operator == "+":
        return "text"
    if outer.kind == "binary_expression" and any(side.kind in ("true", "false") for side in outer.children):
        return "flag"
    if outer.operator == "!" and outer.parent.operator == "!":
        return "flag"
    return None


def _shape_with_member(member: Node) -> str | None:
    """Return the shape of something of which the code reads this member."""
    name = member.property_name
    if name in _LIST_METHODS:
        return "list"
    if name in _TEXT_METHODS:
        return "text"
    if name == "length" or member.is_callee:
        return None
    return "thing"


def _mood_of(text: str) -> int:
    """Return 1 for a name, a value or a pattern that means that the work goes well, -1 for the opposite, or else 0."""
    spaced = re.sub(r"\\.|(?<=[a-z])(?=[A-Z])", " ", text)
    words = re.findall(r"[a-z]+", spaced.lower())
    bad = [word for word in words if _BAD.fullmatch(word)]
    if len(bad) == 2 and bad[0] in ("no", "not", "non"):  # as in noErrors
        return 1
    if bad:
        return -1
    return 1 if any(_GOOD.fullmatch(word) for word in words) else 0
