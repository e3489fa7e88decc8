"""Looks for the answers and args that take a script through all of its call sites.

It tries other values first, since those keep an execution consistent, and forces conditions only where that fails.
A search favours long paths, so it only says what the script can do. How likely each path is comes from `inputs`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from wfsim.script.discover.attempts import NATURAL, Attempt, Attempts, Fixed
from wfsim.script.discover.forcing import Forcing
from wfsim.script.sandbox.execution import Unknown
from wfsim.script.syntax.hints import FLAG

ARGS_EFFORT = 4_000
CLIMB_EFFORT = 2_500
EXPLORE_EFFORT = 2_000
FORCE_EFFORT = 2_500
MOST_OPTIONS = 8

_MOST_TRIES_OWED = 24
_TESTS_OF_TEXT = ("pattern", "match")
_VALUES = ("list", "number", "choice", "shape")
_OTHER_LENGTHS = (0, 7, 30)
_SHAPES_OF_ARGS = ("thing", "text", "texts", "things")


class Search:
    """One search of one script."""

    def __init__(self, attempts: Attempts) -> None:
        self.attempts = attempts
        self.forcing = Forcing(attempts)
        self.optional_args: list[str] = []
        """Those that were left out, although they lead to more call sites."""
        self.optional_sites: set[int] = set()
        self._ways_tried: set[str] = set()

    def best_path(self) -> Attempt:
        """Return the attempt that gets furthest, with no more args than it needs."""
        attempts = self.attempts
        best = attempts.insist({"args": "absent"})  # a runaway here is the script's own
        if attempts.is_inferring_args:
            best = self._with_args(best)
        best = self._widened(best)
        self.forcing.find_exits(best)
        best = self._climb(best, CLIMB_EFFORT, until=self._reaches_all)
        best = self._widened(best)
        self._explore(EXPLORE_EFFORT)

        forced = self._force()
        needed_keys = {key for one in forced for key in one.forced if not self.forcing.means_failure(key)}
        usual = [one for one in attempts.all if not one.has_mishap and needed_keys.issuperset(one.forced)]
        best = max([best, *usual], key=lambda attempt: attempt.reach)
        self.forcing.find_exits(best)
        best = self._with_fewest_args(best)

        # A side that only other paths need still gets a share, so the best path must meet its unknown.
        unforced = {key: NATURAL for key in sorted(needed_keys) if self.forcing.is_about_answers(key)}
        if unforced.keys() - best.fixed.keys():
            return attempts.attempt({**unforced, **best.fixed}) or best
        return best

    def settled(self, best: Attempt) -> Fixed:
        """Return the best attempt's values, with a shape for what only other paths read. Such an arg is left out."""
        shapes = {}
        for attempt in self.attempts.all:
            for key, unknown in attempt.execution.unknowns.items():
                if unknown.kind == "shape":
                    is_arg = key.startswith("args.") and key.count(".") == 1
                    shapes[key] = "absent" if is_arg else attempt.fixed[key]
        return {**shapes, **best.fixed}

    def _reaches_all(self, attempt: Attempt) -> bool:
        """Return whether an attempt finishes, and no site is left to look for. Probes will find the other paths."""
        return attempt.progress.is_finished and not self.forcing.sites_left()

    def _widened(self, best: Attempt) -> Attempt:
        """Return an attempt with its fan-outs in full, if sites are left that their skipped branches may hold."""
        if best.execution.is_thinned and self.forcing.sites_left():
            return self.attempts.widen(best)
        return best

    def _with_args(self, without_args: Attempt) -> Attempt:
        """Return the best start: with no args, or with args of one shape or another."""
        tried = [self.attempts.attempt({"args": shape}) for shape in _SHAPES_OF_ARGS]
        starts = [without_args, *filter(None, tried)]
        if not without_args.execution.calls and tried[0]:
            starts[0] = self._climb(tried[0], ARGS_EFFORT, until=lambda one: bool(one.execution.calls))
        return max(starts, key=lambda attempt: (attempt.reach, attempt.fixed["args"] == "thing"))

    def _climb(self, best: Attempt, effort: int, until: Callable[[Attempt], bool]) -> Attempt:
        """Return where it leads to keep each single change that takes the script further."""
        self.attempts.effort_left = effort
        tried: set[str] = set()
        has_moved = False
        while self.attempts.can_go_on and not until(best):
            changes = self._changes(best, *_TESTS_OF_TEXT, *_VALUES)
            change = next((change for change in changes if repr(change) not in tried), None)
            if change is None and not has_moved:
                break
            if change is None:  # what failed before the last move may work now
                tried.clear()
                has_moved = False
                continue
            tried.add(repr(change))
            attempt = self.attempts.attempt({**best.fixed, **change})
            if attempt and attempt.progress > best.progress:
                best = attempt
                has_moved = True
        return best

    def _explore(self, effort: int) -> None:
        """Look for sites that no one path reaches, next to each attempt that found anything new."""
        self.attempts.effort_left = effort
        while self._is_exploring():
            tried_before = len(self._ways_tried)
            for start in self._fruitful():
                for change in self._ways_on(start):
                    if repr(change) in self._ways_tried:
                        continue
                    if not self._is_exploring():
                        return
                    self._ways_tried.add(repr(change))
                    self.attempts.attempt({**start.fixed, **change})
            if len(self._ways_tried) == tried_before:
                return

    def _is_exploring(self) -> bool:
        return self.attempts.can_go_on and bool(self.forcing.sites_left())

    def _force(self) -> list[Attempt]:
        """Return the attempts that reach further by forcing conditions, after trying other values next to them."""
        if not self.forcing.sites_left():
            return []
        # Each site that is left gets a try or two, however slow the script is.
        effort_of_one = self.attempts.effort_of(max(self.attempts.all, key=lambda one: one.reach).execution)
        tries = min(2 * len(self.forcing.sites_left()) + 4, _MOST_TRIES_OWED)
        self.attempts.effort_left = max(FORCE_EFFORT, tries * effort_of_one)
        found = self.forcing.force(self._fruitful())
        if found:
            furthest = max(found, key=lambda attempt: attempt.reach)
            self._climb(furthest, FORCE_EFFORT // 4, until=self._reaches_all)
            self._explore(FORCE_EFFORT // 4)
        return found

    def _fruitful(self) -> list[Attempt]:
        """Return the attempts, the furthest first, that each show a site, an unknown or an ending that is new."""
        seen: set[object] = set()
        fruitful = []
        for attempt in sorted(self.attempts.all, key=lambda one: one.progress, reverse=True):
            execution = attempt.execution
            endings = [execution.ending, *execution.throws]
            shown = {*execution.sites, *execution.unknowns, *((one.at, one.shape) for one in endings if one)}
            if not shown <= seen:
                seen |= shown
                fruitful.append(attempt)
        return fruitful

    def _changes(self, start: Attempt, *kinds: str) -> Iterator[Fixed]:
        """Yield each unknown's likeliest other value, then each one's next.

        Tests of text come first, since made-up text fails them, and then what was asked last.
        """
        latest_first = reversed(start.execution.unknowns.items())
        rows = []
        for key, unknown in sorted(latest_first, key=lambda pair: pair[1].kind not in _TESTS_OF_TEXT):
            if key != "args" and unknown.kind in kinds:
                current = start.fixed.get(key, unknown.usual)
                values = self._values_for(unknown, is_stuck=not start.progress.is_finished)
                rows.append([{key: value} for value in values if value != current])
        for column in zip_longest(*rows):
            yield from filter(None, column)

    def _values_for(self, unknown: Unknown, is_stuck: bool) -> list[Any]:
        if unknown.kind == "list":
            return list(_OTHER_LENGTHS)
        if unknown.kind != "shape":
            return list(range(min(len(unknown.options), MOST_OPTIONS)))
        shapes = list(self.attempts.shapes_for(unknown))
        if is_stuck:
            return shapes
        # An entry that is an object, or an arg that is switched on, may lead further.
        further = "things" if shapes[0] == "texts" else FLAG
        return [*shapes[:2], further]

    def _ways_on(self, start: Attempt) -> Iterator[Fixed]:
        """Yield the changes, and also what no typical run meets: agents that fail, and siblings that disagree."""
        execution = start.execution
        origins = [] if start.has_mishap else list(execution.counts)
        yield from self._changes(start, *_TESTS_OF_TEXT)
        for origin in origins:
            yield {f"fails {origin}": "null"}
        yield from self._changes(start, *_VALUES)
        for key, unknown in execution.unknowns.items():
            has_siblings = unknown.draws > 1 or unknown.repeats
            if has_siblings and unknown.kind != "branch" and len(unknown.options) > 1:
                yield {key: [0, 1]}
                yield {key: [1, 0]}
        for origin in origins:
            yield {f"fails {origin}": "throws"}

    def _with_fewest_args(self, best: Attempt) -> Attempt:
        """Leave out each arg that the script can do without, so that its own default holds."""
        for key in best.forced:
            if not self.forcing.is_about_answers(key):
                best = self._without(best, key, NATURAL)

        unknowns = best.execution.unknowns
        keys = [key for key, unknown in unknowns.items() if unknown.kind == "shape" and not unknown.origin]
        for key in sorted(keys, key=len, reverse=True):
            holds_others = any(
                other.startswith(f"{key}.") and best.fixed[other] != "absent" for other in keys
            )
            if "[]" not in key and best.fixed[key] != "absent" and not holds_others:
                best = self._without(best, key, "absent")
        return best

    def _without(self, best: Attempt, key: str, nothing: Any) -> Attempt:
        """Return the attempt in which this key has its empty value, unless the script needs the one that it has."""
        without = self.attempts.attempt({**best.fixed, key: nothing})
        if not without or not without.execution.calls or without.execution.returns < best.execution.returns:
            return best
        lost_sites = best.execution.sites - without.execution.sites
        if best.fixed[key] in ("texts", "things"):
            is_needed = without.progress.sites < best.progress.sites
        else:
            gives_up = without.execution.ending != best.execution.ending
            loses_most = 2 * without.progress.sites <= best.progress.sites
            is_needed = best.fixed[key] != FLAG and gives_up and loses_most
        if is_needed:
            return best
        if lost_sites:
            self.optional_sites |= lost_sites
            if not key.startswith("branch "):
                self.optional_args.append(key)
        return without
