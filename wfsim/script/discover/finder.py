"""Finds the args and unknowns that change how much work a script starts, by executing it with other values for each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from wfsim.model.inputs import Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.script.discover.attempts import Attempt, Attempts, Fixed
from wfsim.script.discover.inputs import (
    ScriptInput,
    as_one_of_checks,
    chance_input,
    counts_repeats,
    length_input,
)
from wfsim.script.discover.items import mean_batches
from wfsim.script.discover.probe import Growth, Probe, Use, difference, growth_of, is_count, work_in
from wfsim.script.discover.search import Search
from wfsim.script.prompts.roles import Brief, briefs_of
from wfsim.script.sandbox.execution import Unknown

CHEAP_EFFORT = 6_000
THOROUGH_EFFORT = 3_000
"""Long lists get this, and whatever the cheap probes have left."""
_MOST_PROMPTS = 8
_MOST_LAST_LOOKS = 3
_LARGE_VALUES = {"list": 5, "number": {"count": 5}}
"""By kind of unknown: a value that is larger than its usual one."""

Waiting: TypeAlias = deque[tuple[Attempt, str]]
"""Unknowns to probe: each one's key, after the attempt that met it."""

_NAMING_FIELDS = ("id", "key", "name", "path", "file")
_LARGEST_COUNT = 10_000
_MOST_TEXTS_TRIED = 6
_LETTERS_ADDED = "qwrtypsdfghjklzxcvbnmQWRTYPSDFGHJKLZXCVB"
_LEAST_CALLS_ADDED = 4
_ENOUGH_LETTERS = 24


class InputFinder:
    """Probes the unknowns of the best path, and then those of the other paths that the probes lead to.

    Every unknown gets a cheap probe before any gets a thorough one, so that no dear probe can starve the rest.
    """

    def __init__(self, search: Search, best: Attempt) -> None:
        self._search = search
        self._attempts = search.attempts
        self._best = best
        self._briefs = _briefs(self._attempts)
        self._growths: dict[str, Growth] = {}
        self._chances: dict[str, ScriptInput] = {}
        self._origins_seen: set[str] = set()
        self._paths: set[Attempt] = set()
        self._keys_seen: set[str] = set()
        self._new_lists: Waiting = deque()
        self._choices: Waiting = deque()
        self._old_lists: Waiting = deque()
        self._for_thorough_probe: Waiting = deque()

    def inputs(self) -> list[ScriptInput]:
        """Return the inputs, each with a range to assume."""
        self._attempts.effort_left = CHEAP_EFFORT
        found = list(self._arg_inputs())
        self._enqueue(self._best)
        self._probe_cheaply()
        self._attempts.effort_left = max(self._attempts.effort_left, 0) + THOROUGH_EFFORT
        while self._for_thorough_probe and self._attempts.can_go_on:
            self._probe(*self._for_thorough_probe.popleft(), is_thorough=True)
        self._probe_cheaply()  # what long lists have led to

        # With no effort left, a list that the code seems to fan out over is taken to matter.
        for start, key in self._new_lists:
            unknown = start.execution.unknowns[key]
            if unknown.least != unknown.most:
                self._growths[key] = Growth(unknown, Use.FANS_OUT, effect={})

        found += self._length_inputs()
        check_count = sum(one.is_check for one in self._chances.values())
        for one in self._chances.values():
            found.append(as_one_of_checks(one, check_count) if one.is_check else one)
        return found

    def untried(self) -> list[Unknown]:
        """Return the unknowns that `inputs` had no effort left for, and that may start more work.

        Lists and numbers get a last look, all at once: if the work does not grow with them, none matters.
        """
        by_start: dict[Attempt, dict[str, Unknown]] = defaultdict(dict)
        for start, key in self._choices:
            by_start[start][key] = start.execution.unknowns[key]

        untried = []
        for start, key in self._for_thorough_probe:
            # The code may seem to fan out over a list, although no short one has shown that.
            is_known_to_grow = key in self._growths and self._growths[key].use is Use.FANS_OUT
            if self._is_fanned_out(start.execution.unknowns[key]) and not is_known_to_grow:
                untried.append(start.execution.unknowns[key])
        for place, (start, unknowns) in enumerate(by_start.items()):
            sizes = {key: one for key, one in unknowns.items() if one.kind in _LARGE_VALUES}
            are_idle = place < _MOST_LAST_LOOKS and not self._grows_with(start, sizes)
            untried += [one for key, one in unknowns.items() if not (are_idle and key in sizes)]
        return untried

    def sites_priced(self) -> set[int]:
        """Return the sites on the best path, and on those that its inputs lead to."""
        return {site for attempt in self._paths for site in attempt.execution.sites}

    def steady_origins(self) -> Fixed:
        """Return the values that keep lists from shrinking in loops that empty lists would not end."""
        best = self._best.execution
        lists = {key: one for key, one in best.unknowns.items() if one.kind == "list" and one.repeats}
        if not lists:
            return {}
        dry = self._attempts.attempt({**self._best.fixed, **dict.fromkeys(lists, 0)})
        if not dry:
            return {}
        origins = {unknown.origin for unknown in lists.values()}
        steady = [origin for origin in sorted(origins) if dry.execution.counts[origin] >= best.counts[origin]]
        return {f"steady {origin}": True for origin in steady}

    def _probe_cheaply(self) -> None:
        """Probe what waits, while the effort lasts. Lists that are fanned out weigh most, so they come first."""
        while self._attempts.can_go_on and (waiting := self._new_lists or self._choices or self._old_lists):
            start, key = waiting.popleft()
            if key not in self._growths and key not in self._chances:
                self._probe(start, key, is_thorough=False)

    def _grows_with(self, start: Attempt, sizes: Mapping[str, Unknown]) -> bool:
        """Return whether an attempt may start other agents if all these lists and numbers are larger."""
        larger = {key: _LARGE_VALUES[one.kind] for key, one in sizes.items()}
        attempt = self._attempts.attempt({**start.fixed, **larger})
        return attempt is None or attempt.execution.counts != start.execution.counts

    def _enqueue(self, start: Attempt) -> None:
        self._paths.add(start)
        is_new_path = not self._origins_seen.issuperset(start.execution.counts)
        self._origins_seen.update(start.execution.counts)
        for key, unknown in start.execution.unknowns.items():
            is_new = key not in self._keys_seen
            if unknown.kind == "list" and is_new:
                waiting = self._new_lists if self._is_fanned_out(unknown) else self._choices
                waiting.append((start, key))
            elif unknown.kind == "list" and is_new_path:  # it may matter on this path only
                self._old_lists.append((start, key))
            elif unknown.kind == "branch" and not self._search.forcing.is_about_answers(key):
                continue
            elif unknown.kind != "shape" and unknown.origin and is_new:
                self._choices.append((start, key))
            self._keys_seen.add(key)

    def _is_fanned_out(self, unknown: Unknown) -> bool:
        """Return whether the code suggests that agents are called for a list's entries."""
        if unknown.name in ("lines", "json", "args"):
            return True
        return any(unknown.name in one.analysis.fanned_out_names for one in self._attempts.program.sources)

    def _probe(self, start: Attempt, key: str, *, is_thorough: bool) -> None:
        probe = Probe(self._attempts, start, key, self._role_at, is_thorough)
        unknown = probe.unknown
        chance = None if unknown.kind == "list" else chance_input(probe)
        may_be_length = unknown.kind == "list" or (unknown.kind == "number" and chance is not None)
        if unknown.kind == "list" or (may_be_length and is_count(probe)):
            self._chances.pop(key, None)
            if growth := growth_of(probe):
                self._growths[key] = growth
        elif chance:
            self._chances[key] = chance

        if may_be_length and not is_thorough:
            # It goes ahead of the rest if the script is seen, or seems, to fan out over it.
            if key in self._growths or self._is_fanned_out(unknown):
                self._for_thorough_probe.appendleft((start, key))
            else:
                self._for_thorough_probe.append((start, key))
        for attempt in probe.made:
            self._enqueue(attempt)

    def _role_at(self, origin: str) -> str:
        return self._briefs.get(origin, Brief()).role

    def _arg_inputs(self) -> Iterator[ScriptInput]:
        """Yield the lists and whole numbers among the args that were given, or else the script's defaults for them."""
        attempts = self._attempts
        args = attempts.invocation.args
        fixed = self._search.settled(self._best)

        def work_with(name: str, size: int) -> Counter[str]:
            changed_args, changed_fixed = with_arg(args, fixed, name, size)
            attempt = attempts.attempt(changed_fixed, changed_args) if attempts.can_go_on else None
            return work_in((attempt or self._best).execution, self._role_at)

        usual = work_in(self._best.execution, self._role_at)
        given = _default_numbers(attempts, fixed) if args is None else _by_name(args)
        for name, value in given.items():
            is_number = bool(name) and type(value) is int and 0 <= value < _LARGEST_COUNT
            if not (is_number or (isinstance(value, list) and value)):
                continue
            size = value if is_number else len(value)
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

    def _length_inputs(self) -> Iterator[ScriptInput]:
        """Yield the input for each list or count that was found to matter."""
        briefs = _briefs(self._attempts)
        prompts = self._prompts()
        batched = {
            origin for one in self._attempts.all for origin in mean_batches(one.execution, self._role_at)
        }
        for key, growth in self._growths.items():
            origin = growth.unknown.origin
            is_per_item = origin in batched and not growth.unknown.is_nested
            brief = briefs.get(origin, Brief())
            one = length_input(replace(growth, is_per_item=is_per_item), brief, prompts.get(origin, ()))
            yield replace(one, origin=origin, unknowns=(key,), repeats=growth.unknown.repeats)

    def _prompts(self) -> dict[str, list[str]]:
        """Return, by origin, a few of its prompts that differ in length."""
        prompts: dict[str, dict[int, str]] = defaultdict(dict)
        for attempt in self._attempts.all:
            if attempt.has_other_args or self._has_other_default(attempt):
                continue
            for origin, samples in attempt.execution.samples.items():
                for prompt in samples:
                    prompts[origin].setdefault(len(prompt), prompt)
        return {origin: list(own.values())[:_MOST_PROMPTS] for origin, own in prompts.items()}

    def _has_other_default(self, attempt: Attempt) -> bool:
        """Return whether an attempt has an inferred arg that the best path leaves at the script's default."""
        best = self._best.fixed
        for key, shape in attempt.fixed.items():
            is_arg = key.startswith("args.") and key.count(".") == 1 and " " not in key
            if is_arg and shape != best.get(key, "absent"):
                return True
        return False


def _briefs(attempts: Attempts) -> dict[str, Brief]:
    """Return each origin's brief, from its first prompts in the furthest attempt that has it."""
    prompts: dict[str, list[str]] = {}
    for attempt in sorted(attempts.all, key=lambda one: one.reach, reverse=True):
        if attempt.execution.counts.keys() - prompts.keys():
            prompts = attempt.execution.samples | prompts
    return briefs_of(prompts)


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


def texts_taken_for_lists(search: Search, best: Attempt) -> Iterator[str]:
    """Yield the args that are text, and for whose characters the script starts agents. More letters show that."""
    attempts = search.attempts
    args = attempts.invocation.args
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


def _default_numbers(attempts: Attempts, fixed: Fixed) -> dict[str, Any]:
    """Return, for each arg that is left out, any whole number that the script seems to use in its place."""
    if fixed["args"] not in ("thing", "absent"):
        return {}
    names = [key.removeprefix("args.") for key in fixed if key.startswith("args.") and fixed[key] == "absent"]
    return {name: attempts.program.main.hints.default_number(name) for name in names}


def _copy(item: Any, nth: int) -> Any:
    """Return a copy of an item that is different enough for a script not to drop it as a duplicate."""
    if nth and isinstance(item, dict):
        return {key: _copy(value, nth) if key in _NAMING_FIELDS else value for key, value in item.items()}
    if nth and isinstance(item, str):
        return re.sub(r"(?=\.\w+$)|$", f"-{nth}", item, count=1)
    return item
