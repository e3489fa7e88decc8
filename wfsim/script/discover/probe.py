"""Executes a script with other values for one unknown, and compares the work that it then starts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from wfsim.script.discover.attempts import Attempt, Attempts
from wfsim.script.discover.items import items_of
from wfsim.script.prompts.briefs import Brief
from wfsim.script.sandbox.execution import Execution


class Probe:
    """One unknown, as an attempt met it. A thorough probe also tries long lists and large numbers, which are dear."""

    def __init__(
        self, attempts: Attempts, start: Attempt, key: str, briefs: Mapping[str, Brief], *, is_thorough: bool
    ) -> None:
        self.is_thorough = is_thorough
        self.start = start
        self.key = key
        self.unknown = start.execution.unknowns[key]
        self.made: list[Attempt] = []
        self._attempts = attempts
        self._briefs = briefs

    def given(self, value: Any) -> Execution:
        """Return the execution in which the unknown has this value."""
        attempt = self._attempts.attempt({**self.start.fixed, self.key: value}) or self.start
        self.made.append(attempt)
        return attempt.execution

    def work(self, execution: Execution) -> Counter[str]:
        """Return the items that the calls from each origin handle."""
        return work_in(execution, self._briefs)


def work_in(execution: Execution, briefs: Mapping[str, Brief]) -> Counter[str]:
    """Return the items that the calls from each origin handle. `briefs` are by origin."""
    if not execution.carried:
        return execution.counts
    origins = [execution.origin_of(call) for call in execution.calls]
    items = items_of(execution, origins, partial(role_at, briefs))
    work: Counter[str] = Counter()
    for call, origin, count in zip(execution.calls, origins, items, strict=True):
        work[origin] += round(execution.weight_of(call)) * int(count)
    return work


def role_at(briefs: Mapping[str, Brief], origin: str) -> str:
    """Return the role that the prompts from an origin ask for."""
    return briefs.get(origin, Brief()).role


def difference(one: Counter[str], other: Counter[str]) -> dict[str, float]:
    """Return how far apart two counts are, for each origin at which they differ."""
    return {
        origin: abs(one[origin] - other[origin]) for origin in one | other if one[origin] != other[origin]
    }


def throws_more(one: Execution, other: Execution) -> bool:
    """Return whether the script, or a branch of it, throws somewhere in one execution and not in the other."""
    return bool(_throw_positions(one) - _throw_positions(other))


def _throw_positions(execution: Execution) -> set[int | None]:
    positions = {thrown.at for thrown in execution.throws}
    if execution.ending and execution.ending.error == "TypeError":
        positions.add(execution.ending.at)
    return positions


def gives_up(short: Execution, whole: Execution, sounds_bad: bool = True) -> bool:
    """Return whether the script gave up in one execution, rather than took a shorter way than in the other."""
    if not whole.is_complete or not whole.calls or short.is_full or short.sites > whole.sites:
        return False
    if not short.is_complete:
        return True
    assert short.ending
    assert whole.ending
    if whole.origin_of(whole.calls[-1]) in short.counts:
        return False
    misses_most = 2 * len(short.counts) <= len(whole.counts)
    if short.ending.shape != whole.ending.shape:  # what it returns says so
        return misses_most or sounds_bad
    return misses_most and sounds_bad and len(whole.counts) > 2
