"""A script's args: changing one, those that are sizes, and texts that it takes for lists."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from wfsim.model.inputs import Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.script.discover.attempts import Attempt, Fixed
from wfsim.script.discover.input import ScriptInput
from wfsim.script.discover.lengths import counts_repeats
from wfsim.script.discover.probe import difference, work_in
from wfsim.script.discover.search import Search
from wfsim.script.prompts.roles import Brief

_NAMING_FIELDS = ("id", "key", "name", "path", "file")
_LARGEST_COUNT = 10_000
_MOST_TEXTS_TRIED = 6
_LETTERS_ADDED = "qwrtypsdfghjklzxcvbnmQWRTYPSDFGHJKLZXCVB"
_LEAST_CALLS_ADDED = 4
_ENOUGH_LETTERS = 24


def with_arg(args: Any, fixed: Fixed, name: str, value: Any) -> tuple[Any, Fixed]:
    """Return the args and the fixed values with one arg changed. A number for a list is its length.

    The empty name stands for the whole of the args.
    """
    if args is None:
        return None, {**fixed, "args": "thing", f"args.{name}": {"value": value}}
    old = args.get(name) if name else args
    if isinstance(old, list) and old and isinstance(value, int):
        value = [_copy(old[place % len(old)], place // len(old)) for place in range(value)]
    if not name:
        return value, fixed
    return {**args, name: value}, fixed


def arg_inputs(search: Search, best: Attempt, briefs: Mapping[str, Brief]) -> Iterator[ScriptInput]:
    """Yield the lists and whole numbers among the args that were given, or else the script's defaults for them."""
    attempts = search.attempts
    args = attempts.launch.args
    fixed = search.settled(best)

    def work_with(name: str, size: int) -> Counter[str]:
        changed_args, changed_fixed = with_arg(args, fixed, name, size)
        attempt = attempts.attempt(changed_fixed, changed_args) if attempts.can_go_on else None
        return work_in((attempt or best).execution, briefs)

    usual = work_in(best.execution, briefs)
    sizes = _default_sizes(search, best) if args is None else _given_sizes(args)
    for name, size in sizes.items():
        if args is None and work_with(name, size) != usual:
            continue  # that number was not its default after all
        effect = difference(work_with(name, size // 2), usual)
        if not effect:
            effect = difference(usual, work_with(name, 2 * size + 1))
        if effect:
            yield ScriptInput(
                key=name or "args",
                quantity=Quantity(size, size, Unit.COUNT),
                source=Source.SCRIPT if args is None else Source.YOURS,
                effect=effect,
                is_size=not counts_repeats(name),
                arg=name,
            )


def texts_taken_for_lists(search: Search, best: Attempt) -> Iterator[str]:
    """Yield the args that are text, and for whose characters the script starts agents. More letters show that."""
    attempts = search.attempts
    args = attempts.launch.args
    texts = {name: value for name, value in _by_name(args).items() if isinstance(value, str) and value}
    if best.execution.counts.total() < 2:
        return
    for name, text in list(texts.items())[:_MOST_TEXTS_TRIED]:
        start = text[:_ENOUGH_LETTERS]  # the whole of a long text may already meet the agent cap
        calls = []
        for tried in (start, start + _LETTERS_ADDED):
            attempt = attempts.attempt(best.fixed, with_arg(args, best.fixed, name, tried)[0])
            calls.append((attempt or best).execution.counts.total())
        if calls[1] - calls[0] >= _LEAST_CALLS_ADDED:
            yield f"args.{name}" if name else "args"


def _by_name(args: Any) -> dict[str, Any]:
    return args if isinstance(args, dict) else {"": args}


def _given_sizes(args: Any) -> dict[str, int]:
    sizes = {}
    for name, value in _by_name(args).items():
        if isinstance(value, list) and value:
            sizes[name] = len(value)
        elif name and type(value) is int and 0 <= value < _LARGEST_COUNT:
            sizes[name] = value
    return sizes


def _default_sizes(search: Search, best: Attempt) -> dict[str, int]:
    """Return the whole numbers that the script seems to use for args that are left out."""
    if best.fixed["args"] not in ("thing", "absent"):
        return {}
    sizes = {}
    for key, shape in search.settled(best).items():
        if shape == "absent" and key.startswith("args."):
            name = key.removeprefix("args.")
            default = search.attempts.program.main.hints.field(name).default_number
            if default is not None and default < _LARGEST_COUNT:
                sizes[name] = default
    return sizes


def _copy(item: Any, nth: int) -> Any:
    """Return a copy of an item that is different enough for a script not to drop it as a duplicate."""
    if nth and isinstance(item, dict):
        return {key: _copy(value, nth) if key in _NAMING_FIELDS else value for key, value in item.items()}
    if nth and isinstance(item, str):
        return re.sub(r"(?=\.\w+$)|$", f"-{nth}", item, count=1)
    return item
