"""Executes a script with other values for one unknown, to see how the work that it starts grows with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from wfsim.script.discover.attempts import Attempt, Attempts
from wfsim.script.discover.items import items_of
from wfsim.script.sandbox.execution import LONGEST_LIST, USUAL_LENGTH, Execution, Unknown

_SOME = 12
_MANY = 30
_VERY_MANY = 120
_LEAST_LARGE_BATCH = 100
"""A list that goes in batches of dozens is taken to fill one of this size."""
_LARGEST_CAP = 4096
_MOST_CAPS_TRIED = 3


@dataclass
class Probe:
    """One unknown, as an attempt met it. A thorough probe also tries long lists and large numbers, which are dear."""

    attempts: Attempts
    start: Attempt
    key: str
    role_at: Callable[[str], str]
    is_thorough: bool
    made: list[Attempt] = field(default_factory=list)

    @property
    def unknown(self) -> Unknown:
        """What is probed."""
        return self.start.execution.unknowns[self.key]

    def given(self, value: Any) -> Execution:
        """Return the execution in which the unknown has this value."""
        attempt = self.attempts.attempt({**self.start.fixed, self.key: value}) or self.start
        self.made.append(attempt)
        return attempt.execution

    def with_length(self, length: int) -> Execution:
        """Return the execution in which the list has this length, or the number this value."""
        if self.unknown.kind == "number":
            return self.given({"count": length})
        if length == USUAL_LENGTH and self.key not in self.start.fixed:
            return self.start.execution
        return self.given(length)

    def work(self, length: int) -> Counter[str]:
        """Return the items that the calls from each origin handle in that execution."""
        return work_in(self.with_length(length), self.role_at)


def work_in(execution: Execution, role_at: Callable[[str], str]) -> Counter[str]:
    """Return the items that the calls from each origin handle."""
    if not execution.carried:
        return execution.counts
    items = items_of(execution, execution.origins, role_at)
    work: Counter[str] = Counter()
    for call, origin, count in zip(execution.calls, execution.origins, items, strict=True):
        work[origin] += round(execution.weight_of(call)) * int(count)
    return work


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
    assert short.ending and whole.ending
    if whole.origins[-1] in short.counts:
        return False
    misses_most = 2 * len(short.counts) <= len(whole.counts)
    if short.ending.shape != whole.ending.shape:  # what it returns says so
        return misses_most or sounds_bad
    return misses_most and sounds_bad and len(whole.counts) > 2


class Use(Enum):
    """What a script does with a list."""

    FANS_OUT = auto()
    TESTS_FOR_EMPTY = auto()
    NEEDS_EMPTY = auto()
    """It gets further only if there is nothing in it, as with ids that would have to name a sibling."""


@dataclass(frozen=True)
class Growth:
    """What a list's length does."""

    unknown: Unknown
    use: Use
    effect: Mapping[str, float]
    """By origin: the items that two more entries add."""
    follower: tuple[str, float] | None = None
    cap: int | None = None
    """The length past which the script ignores the rest, as `slice(0, 5)` does."""
    batch_size: int | None = None
    """About how many entries go to one agent, where that is dozens or more."""
    is_per_item: bool = False
    """Its agents get batches, and it has entries for each item in one."""

    @property
    def is_lone(self) -> bool:
        """Whether there is one such list, and not one for each of several agents or entries."""
        return self.unknown.is_lone and not self.is_per_item


def growth_of(probe: Probe) -> Growth | None:
    """Return what a list's length does, or None if it changes nothing. Only a thorough probe tries long lists."""
    unknown = probe.unknown
    if unknown.least == unknown.most:
        return None
    least = _least_length(probe)
    if least > max(unknown.least, USUAL_LENGTH):
        unknown = unknown._replace(least=least)
    short = max(least, 1 if unknown.most == 2 else USUAL_LENGTH)
    few = probe.with_length(short)
    more = probe.with_length(short + 2)

    effect = difference(probe.work(short), probe.work(short + 2))
    entries_added = min(short + 2, unknown.most or short + 2) - short
    follower = _follower(unknown, difference(few.counts, more.counts), entries_added)
    batch_size = None
    if not effect and probe.is_thorough:
        effect, batch_size = _effect_of_many(probe, short)
    if not effect:
        return _effect_of_none(probe, short)
    cap = None
    if probe.is_thorough and unknown.is_lone and not unknown.most:
        cap = _cap(probe, more)
    return Growth(unknown, Use.FANS_OUT, effect, None if cap else follower, cap, batch_size)


def is_count(probe: Probe) -> bool:
    """Return whether a number says how many, as a score does not: the work grows with it step by step."""
    least = max(probe.unknown.least, 1)
    most = probe.unknown.most or _VERY_MANY
    # A score that is weighed with others lets a few more entries through at each step. A count adds to every one.
    least_added = probe.unknown.draws if probe.unknown.is_nested else 0
    ladders = [(least, least + 1, least + 2)]
    if probe.is_thorough:
        ladders.append((least, (least + most) // 2, most))
    if probe.is_thorough and probe.unknown.is_lone and not probe.unknown.most:  # it may go in large batches
        ladders.append((least, _VERY_MANY, 4 * _VERY_MANY))
        ladders.append((least, LONGEST_LIST // 2, LONGEST_LIST))
    for values in ladders:
        totals = [probe.with_length(value).counts.total() for value in values]
        if totals[0] < totals[1] < totals[2] and totals[2] - totals[0] >= least_added:
            return True
    return False


def _least_length(probe: Probe) -> int:
    """Return the fewest entries that a real answer has. A script that reads `parts[3]` unchecked can count on four."""
    least = probe.unknown.least
    enough = probe.start.fixed.get(probe.key)
    if probe.unknown.kind != "list" or not isinstance(enough, int):
        return least
    for length in range(max(least, USUAL_LENGTH), enough):
        if not throws_more(probe.with_length(length), probe.start.execution):
            return least
        least = length + 1
    return least


def _effect_of_many(probe: Probe, short: int) -> tuple[dict[str, float], int | None]:
    """Return the effect of a list that is filtered or batched, so that only a long one shows it, and its batch size."""
    few = probe.with_length(short)
    usual = probe.work(short)
    for length in _long_lengths(probe.unknown, few):
        work = probe.work(length)
        if work.total() <= usual.total():
            continue
        effect = {origin: 2 * items / length for origin, items in difference(usual, work).items()}
        more_calls = probe.with_length(length).counts - probe.with_length(min(length, _MANY)).counts
        if not more_calls:
            return effect, None
        batch_count = 1 + min(calls / max(few.counts[origin], 1) for origin, calls in more_calls.items())
        return effect, max(round(length / batch_count), _LEAST_LARGE_BATCH)
    return {}, None


def _long_lengths(unknown: Unknown, few: Execution) -> list[int]:
    """Return the lengths to try. A huge list is slow to make up, so that takes a `slice` which asks for one."""
    if not unknown.is_lone:
        return [_SOME]
    if unknown.kind == "number" or unknown.is_count:
        return [_SOME, _VERY_MANY, LONGEST_LIST]
    long_slices = sorted(cap for cap in few.caps if _VERY_MANY <= cap <= _LARGEST_CAP)
    return [_SOME, _VERY_MANY, *(2 * cap for cap in long_slices[:1])]


def _effect_of_none(probe: Probe, short: int) -> Growth | None:
    """Return the growth of a list that starts no more work when longer, as under `if (errors.length)`."""
    unknown = probe.unknown
    few = probe.with_length(short)
    none = probe.with_length(0)
    effect = difference(few.counts, none.counts)
    if not effect:
        return None
    sounds_bad = unknown.moods[0] < 0
    is_stuck_by_entries = unknown.is_nested and few.sites < none.sites
    if gives_up(few, none, sounds_bad) or is_stuck_by_entries:
        return Growth(unknown, Use.NEEDS_EMPTY, effect)
    one = probe.with_length(1)
    if throws_more(one, few):  # the script counts on several entries, and their number changes nothing
        return None
    if one.counts != few.counts:
        return Growth(unknown, Use.FANS_OUT, effect, cap=short)
    if not sounds_bad and gives_up(none, few):
        return None
    return Growth(unknown, Use.TESTS_FOR_EMPTY, effect)


def _follower(
    unknown: Unknown, calls_added: Mapping[str, float], entries_each: int
) -> tuple[str, float] | None:
    """Return the first origin that makes a whole number of calls for each entry, and that number."""
    entries = unknown.draws * entries_each
    if not entries or unknown.repeats:
        return None
    for origin, calls in calls_added.items():
        if calls % entries == 0:
            return origin, calls / entries
    return None


def _cap(probe: Probe, seen: Execution) -> int | None:
    """Return the length past which the work grows no more, if there is one."""
    if probe.with_length(_SOME - 1).is_full:  # the agent cap stops it, and longer lists would look the same
        return None
    full = probe.work(_SOME - 1)
    if full == probe.work(_MANY):
        return _least_length_with(probe, full) if full == probe.work(_VERY_MANY) else None
    # A large cap would take many executions to find, so only those that the script is seen to apply are tried.
    for cap in sorted(cap for cap in seen.caps if _SOME <= cap <= _LARGEST_CAP)[:_MOST_CAPS_TRIED]:
        if not probe.with_length(cap).is_full and probe.work(cap) == probe.work(2 * cap):
            return cap
    return None


def _least_length_with(probe: Probe, work: Counter[str]) -> int | None:
    """Return the shortest length, below _SOME, that gives this work. A list of one is no cap."""
    too_short = 0
    enough = _SOME - 1
    while enough - too_short > 1:
        middle = (too_short + enough) // 2
        if probe.work(middle) == work:
            enough = middle
        else:
            too_short = middle
    return enough if enough > 1 else None
