"""Takes the other side of conditions that no made-up value passes, to reach the call sites behind them."""

from __future__ import annotations

import heapq
from itertools import count

from wfsim.script.discover.attempts import FORCED, Attempt, Attempts
from wfsim.script.sandbox.engine import RunawayError
from wfsim.script.sandbox.execution import AFTER_AN_ANSWER, WAS_FALSE, WAS_FORCED, WAS_TRUE
from wfsim.script.syntax.bindings import Depends
from wfsim.script.syntax.conditions import Condition, ConditionKind

_BIT_OF_SIDE = {True: WAS_TRUE, False: WAS_FALSE}
_MOST_FORCED = 8
_MOST_SITES_AIMED_AT = 30
_MOST_TRIALS = 8


def _branch_key(number: int, side: bool) -> str:
    """Return the unknown that forces a side on a condition."""
    return f"branch {number} {str(side).lower()}"


def branch_of(key: str) -> tuple[int, bool]:
    """Return the condition and the side that such a key forces."""
    _, number, side = key.split()
    return int(number), side == "true"


class Forcing:
    """Knows which conditions could go the other way in a real run, and tries those that are nearest to a site."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._behind_exits: set[int] = set()
        self._tried: set[str] = set()

    def depends(self, number: int) -> Depends:
        """Return what a condition depends on. One that always came before the first answer cannot depend on any."""
        program = self._attempts.program
        condition = program.conditions[number]
        if condition.form is ConditionKind.TRY or condition.depends is Depends.NOTHING:
            return condition.depends
        # A child's args are what its parent makes of its own args and answers.
        may_be_answers = condition.depends is Depends.ANSWERS or program.source_of(number) is not program.main
        if may_be_answers and self._attempts.sides.get(number, 0) & AFTER_AN_ANSWER:
            return Depends.ANSWERS
        return Depends.ARGS

    def _is_settled(self, number: int) -> bool:
        """Return whether a condition goes the same way in every run of this launch."""
        depends = self.depends(number)
        if depends is Depends.ARGS:
            return not self._attempts.is_inferring_args
        return depends is Depends.NOTHING

    def is_about_answers(self, key: str) -> bool:
        """Return whether a key forces a condition that depends on agents' answers."""
        return self.depends(branch_of(key)[0]) is Depends.ANSWERS

    def means_failure(self, key: str) -> bool:
        """Return whether a key forces a side that a real run takes only if an agent fails."""
        number, side = branch_of(key)
        return self._attempts.program.conditions[number].failure_side == side

    def switched_off(self) -> set[int]:
        """Return the sites that the launch's args or the script's constants rule out."""
        program = self._attempts.program
        unreached = program.counted_sites - self._attempts.reached
        if not unreached:
            return set()
        off = self._behind_exits & unreached
        for number, bits in self._attempts.sides.items():
            for side, bit in _BIT_OF_SIDE.items():
                if not bits & bit and self._is_settled(number):
                    off |= {site for site in unreached if self._is_behind(site, number, side)}
        # So is all in a helper that only those call. Helpers may call each other in any order.
        while True:
            in_helpers = [site for site in unreached - off if program.sites[site].callers]
            more = {site for site in in_helpers if off.issuperset(program.sites[site].callers)}
            if not more:
                return off
            off |= more

    def sites_left(self) -> set[int]:
        """Return the sites that are neither reached nor ruled out."""
        return set(self._attempts.program.counted_sites) - self._attempts.reached - self.switched_off()

    def find_exits(self, start: Attempt) -> None:
        """Find the sites that only a settled condition keeps from running, as `if (!args.deep) return` does."""
        candidates = [one for one in self._candidates(start) if self._is_settled(one[1])]
        for _, number, side in sorted(candidates)[:_MOST_TRIALS]:
            key = _branch_key(number, side)
            if key in self._tried or not self.sites_left():
                continue
            self._tried.add(key)
            try:
                execution = self._attempts.trial({**start.fixed, key: FORCED})
            except RunawayError:
                return
            self._behind_exits |= execution.sites - self._attempts.reached

    def force(self, starts: list[Attempt]) -> list[Attempt]:
        """Return attempts that reach new sites by forcing conditions, each with no more forced than it needs.

        First all the conditions around each site are forced at once. What that does not reach waits for something
        less direct, such as a filter, so then the nearest conditions are tried one at a time.
        """
        starts = list(starts)
        found = []
        for site in sorted(self.sites_left()):
            if site in self._attempts.reached or not self._attempts.can_go_on:
                continue
            guards = self._guards(site)
            start = max(starts, key=lambda one: sum(number in one.execution.sides for number, _ in guards))
            keys = [_branch_key(*guard) for guard in guards if self._is_worth_forcing(start, *guard)]
            attempt, is_new = self._tried_with(start, keys)
            if attempt and is_new:
                found.append(attempt)
                starts.append(attempt)
        return found + self._force_nearest(starts)

    def _force_nearest(self, starts: list[Attempt]) -> list[Attempt]:
        """Return the attempts that reach new sites by forcing one more condition, the nearest to a site first."""
        attempts = self._attempts
        if not attempts.can_go_on:
            return []
        queue: list[tuple[tuple[int, ...], int, Attempt, str]] = []
        order = count()

        def enqueue(start: Attempt) -> None:
            for distance, number, side in self._candidates(start):
                if not self._is_settled(number):
                    heapq.heappush(queue, (distance, next(order), start, _branch_key(number, side)))

        for start in starts:
            enqueue(start)
        found = []
        while queue and attempts.can_go_on and self.sites_left():
            _, _, start, key = heapq.heappop(queue)
            conditions_before = len(attempts.sides)
            attempt, is_new = self._tried_with(start, [key])
            if not attempt:
                continue
            if is_new:
                found.append(attempt)
            has_got_further = is_new or len(attempts.sides) > conditions_before
            if has_got_further and len(attempt.forced) < _MOST_FORCED:
                enqueue(attempt)
        return found

    def _tried_with(self, start: Attempt, keys: list[str]) -> tuple[Attempt | None, bool]:
        """Return the attempt with these keys forced as well, and whether it reached a new site."""
        combination = " ".join([*start.forced, *keys])
        if not keys or combination in self._tried:
            return None, False
        self._tried.add(combination)
        reached_before = set(self._attempts.reached)
        attempt = self._attempts.attempt({**start.fixed, **dict.fromkeys(keys, FORCED)})
        if not attempt or attempt.execution.sites <= reached_before:
            return attempt, False
        return self._with_fewest_forced(attempt, attempt.execution.sites - reached_before, start), True

    def _guards(self, site: int) -> list[tuple[int, bool]]:
        """Return the conditions that must take a side for a site to be reached, and for a call to its helper."""
        program = self._attempts.program
        path = [site]
        while callers := [one for one in program.sites[path[-1]].callers if one not in path]:
            path.append(max(callers, key=lambda caller: caller in self._attempts.reached))
        return [
            (number, side)
            for number in program.conditions
            for side in (True, False)
            if any(self._is_behind(step, number, side) for step in path)
        ]

    def _is_worth_forcing(self, start: Attempt, number: int, side: bool) -> bool:
        condition = self._attempts.program.conditions[number]
        if condition.form is ConditionKind.LIST or start.execution.sides.get(number, 0) & _BIT_OF_SIDE[side]:
            return False
        if number in self._attempts.sides:
            return not self._is_settled(number)
        return condition.depends is Depends.ANSWERS or self._attempts.is_inferring_args

    def _candidates(self, start: Attempt) -> list[tuple[tuple[int, ...], int, bool]]:
        """Return the sides that an attempt did not take: how far each is from a site, its condition, and itself."""
        attempts = self._attempts
        sites = sorted(self.sites_left())[:_MOST_SITES_AIMED_AT]
        if not sites:
            return []
        candidates: list[tuple[tuple[int, ...], int, bool]] = []
        for number, bits in start.execution.sides.items():
            condition = attempts.program.conditions[number]
            for side, bit in _BIT_OF_SIDE.items():
                is_held = _branch_key(number, not side) in start.fixed
                if bits & bit or is_held or condition.form is ConditionKind.LIST:
                    continue
                was_taken_elsewhere = bool(attempts.sides.get(number, 0) & bit)
                distance = min(self._distance(site, condition, side) for site in sites)
                candidates.append(((was_taken_elsewhere, *distance), number, side))
        return candidates

    def _distance(self, site: int, condition: Condition, side: bool) -> tuple[int, int]:
        """Return how far a side is from a site: nearest if it holds the site, then if it comes before it."""
        program = self._attempts.program
        if self._is_behind(site, condition.number, side):
            return 0, len(condition.code_behind[side])
        if program.source_of(site) is not program.source_of(condition.number):
            return 3, -condition.start
        gap = program.sites[site].start - condition.start
        return (1, gap) if gap > 0 else (2, -gap)

    def _is_behind(self, site: int, number: int, side: bool) -> bool:
        program = self._attempts.program
        if program.source_of(site) is not program.source_of(number):
            return False
        return program.sites[site].start in program.conditions[number].code_behind[side]

    def _with_fewest_forced(self, attempt: Attempt, sites: frozenset[int], start: Attempt) -> Attempt:
        """Return the attempt without the keys that changed nothing, or that it inherited and can do without."""
        sides = attempt.execution.sides
        idle = [key for key in attempt.forced if not sides.get(branch_of(key)[0], 0) & WAS_FORCED]
        inherited = [key for key in start.forced if key not in idle]
        attempt = self._attempts.without_idle(attempt, idle)
        if not inherited:
            return attempt
        without = self._attempts.attempt(
            {key: value for key, value in attempt.fixed.items() if key not in inherited}
        )
        return without if without and sites <= without.execution.sites else attempt
