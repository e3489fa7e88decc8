"""The range to assume for a list's length: what real runs show, within what the code allows and the prose hints at."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeAlias

from wfsim.model.inputs import Hint, Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.script.discover.input import ScriptInput
from wfsim.script.discover.probe import Growth, Use
from wfsim.script.prompts.lists import (
    Count,
    NamedFiles,
    asks_for_all,
    count_in,
    files_named,
    is_inventory,
)
from wfsim.script.prompts.nouns import names_files, names_findings
from wfsim.script.prompts.roles import Brief
from wfsim.script.sandbox.execution import Unknown

Ends: TypeAlias = tuple[int, int]
"""The 10th and the 90th percentile of a length."""

FINDINGS = (3, 14)
PLANNED_TASKS = (5, 13)
WORK_UNITS = (5, 40)
TROUBLES = (0, 3)
"""These four are from public runs, and the rest are guesses. docs/reference/scripts.md has the figures."""
ARG_ENTRIES = (3, 12)
A_FEW = (1, 3)
REPEATS = (2, 4)

_LEAST_SHARE_OF_A_BATCH = 0.15
_SMALL_BOUND = 10
"""Real lists with a bound up to this come back nearly full."""
_NEARLY_FULL = 0.6
_EXPECTED_BOUND = 30
"""A bound up to this on a lone list is about what its author expects to get."""
_REPEATS = re.compile(r"vote|round|retr(?:y|ie)|attempt|iteration|depth", re.I)
_ROLES_THAT_CHOOSE = ("design", "synthesize")
"""A number from one of these is its own choice. Any other agent has counted something."""
_ROLES_WITH_BY_PRODUCTS = ("implement", "verify", "operate")


def counts_repeats(name: str) -> bool:
    """Return whether a number says how often the same work is done, and not how much there is."""
    return _REPEATS.search(name) is not None


def length_input(growth: Growth, brief: Brief, prompts: Sequence[str]) -> ScriptInput:
    """Return the input for a list or a count. `prompts` ask for it, in executions with different lengths."""
    unknown = growth.unknown
    if growth.use is Use.NEEDS_EMPTY:
        return ScriptInput(unknown.name, Quantity(0, 0, Unit.COUNT), Source.GUESS, effect=growth.effect)

    exists = _counts_what_exists(growth, brief)
    usual = _usual_ends(growth, brief, exists)
    most = _bound_in_code(growth)
    by_code = _allowed(_bounded(usual, most, growth, exists), unknown.least, most)
    source = Source.SCRIPT if by_code != usual or most == usual[1] else Source.GUESS
    is_open_ended = exists and most is None

    unit = Unit.COUNT if growth.is_lone else Unit.NUMBER
    low, high = by_code
    hint = None
    if count := _count_in_prose(unknown, prompts):
        hinted = (count.low, count.high)
        if count.is_bound:
            hinted = _bounded(usual, min(count.high, most or count.high), growth, exists)
        low, high = _allowed(hinted, unknown.least, most)
        if (low, high) != by_code:
            source = Source.PROMPT
            hint = Hint(count.words, otherwise=Quantity(*by_code, unit))
        # Words may be about something else, so they do not limit a list of all that there is.
        is_open_ended = is_open_ended and asks_for_all(brief, unknown.name, unknown.description)

    files = files_named(brief, unknown.description) if exists else NamedFiles()
    follower_origin, agents_per_item = growth.consumer or (None, 1.0)
    return ScriptInput(
        key=unknown.name,
        quantity=Quantity(low, high, unit),
        source=source if unknown.origin else Source.INFERRED,
        effect={origin: items * max(high - low, 1) / 2 for origin, items in growth.effect.items()},
        most=min((bound for bound in (unknown.most, growth.cap) if bound is not None), default=None),
        max_items=unknown.most,
        follower_origin=follower_origin,
        agents_per_item=agents_per_item,
        varies=source is Source.GUESS,
        is_per_item=growth.is_per_item,
        most_asked=count.high if count else None,
        hint=hint,
        is_size=growth.is_lone and not unknown.repeats and usual not in (REPEATS, TROUBLES),
        is_open_ended=is_open_ended,
        globs=files.globs,
        is_subset=files.is_subset,
    )


def _is_repeat_count(unknown: Unknown) -> bool:
    return (unknown.kind == "number" or unknown.is_count) and counts_repeats(unknown.name)


def _counts_what_exists(growth: Growth, brief: Brief) -> bool:
    """Return whether a list or a count is of things that exist, so that no agent's judgement bounds it."""
    unknown = growth.unknown
    if growth.use is Use.TESTS_FOR_EMPTY or _is_repeat_count(unknown):
        return False
    if unknown.is_nested:  # as in `every package, with all of its files`
        is_listing = brief.role == "explore" and names_files(unknown.name)
        return is_listing and asks_for_all(brief, unknown.name, unknown.description)
    if not unknown.origin:
        return True
    if growth.is_lone and not names_findings(unknown.name):
        if growth.batch_size:  # its author expects many, whatever the prompt says
            return True
        if unknown.kind == "number":
            return brief.role not in _ROLES_THAT_CHOOSE
    return is_inventory(brief, unknown.name, unknown.description, is_lone=growth.is_lone)


def _usual_ends(growth: Growth, brief: Brief, exists: bool) -> Ends:
    """Return the length of such lists where nothing is said of it."""
    unknown = growth.unknown
    if growth.use is Use.TESTS_FOR_EMPTY:
        return TROUBLES
    if _is_repeat_count(unknown):
        return REPEATS
    if unknown.is_nested:
        return FINDINGS if exists else A_FEW
    if growth.batch_size:
        return round(_LEAST_SHARE_OF_A_BATCH * growth.batch_size), growth.batch_size
    if not unknown.origin:
        return ARG_ENTRIES
    if exists:
        return WORK_UNITS if growth.is_lone else FINDINGS
    if brief.role == "review" or names_findings(unknown.name):
        return FINDINGS
    if growth.is_lone:
        return PLANNED_TASKS
    if unknown.moods[0] < 0:
        return TROUBLES
    return A_FEW if brief.role in _ROLES_WITH_BY_PRODUCTS else FINDINGS


def _bound_in_code(growth: Growth) -> int | None:
    """Return the most entries that a script can get or use: by `maxItems`, a `slice`, or the values of an enum."""
    bounds = [growth.unknown.most, growth.cap]
    if not growth.is_per_item:  # otherwise it may have a value for each item
        bounds.append(growth.unknown.enum_size)
    return min((bound for bound in bounds if bound is not None), default=None)


def _count_in_prose(unknown: Unknown, prompts: Sequence[str]) -> Count | None:
    """Return what the list's description says of its length, or else its prompt."""
    if count := count_in(unknown.description, unknown.name, is_description=True):
        return count
    # A number that changes from one execution to the next is only the length of some made-up list.
    counts = {count_in(prompt, unknown.name) for prompt in prompts}
    return counts.pop() if len(counts) == 1 else None


def _bounded(usual: Ends, most: int | None, growth: Growth, exists: bool) -> Ends:
    """Return the range of a list that can have at most so many entries."""
    low, high = usual
    if most is None:
        return usual
    if usual in (TROUBLES, REPEATS):
        return min(low, most), min(high, most)
    if most <= _SMALL_BOUND:
        return round(_NEARLY_FULL * most), most
    if growth.is_lone and most <= _EXPECTED_BOUND:
        return min(low, (most + 1) // 2), most
    if exists:  # nothing says that it stops short of the bound
        return max(low, most // 10), most
    return low, min(high, most)


def _allowed(ends: Ends, least: int, most: int | None) -> Ends:
    """Return a range, moved to within the bounds that the code sets."""
    low, high = ends
    if least > low:
        low = least
        high = max(high, 2 * least)
    if most is None:
        return low, high
    return min(low, max(most, least)), min(high, max(most, least))
