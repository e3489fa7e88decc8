"""A script's inputs: the key by which `--set` changes each, and the range that is assumed until then.

A length is what real runs show of such lists, within what the code allows and the prose hints at. A chance is that
of a choice, a test of text or a forced condition.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Self, TypeAlias

from wfsim.model.fields import fold
from wfsim.model.inputs import Hint, Input, Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.script.discover.forcing import branch_of
from wfsim.script.discover.probe import Growth, Probe, Use, difference, gives_up, throws_more
from wfsim.script.discover.search import MOST_OPTIONS
from wfsim.script.discover.stages import Naming
from wfsim.script.prompts.lists import Count, asks_for_all, count_in, files_named, is_inventory
from wfsim.script.prompts.nouns import names_files, names_findings
from wfsim.script.prompts.roles import Brief
from wfsim.script.sandbox.execution import LONGEST_LIST, Execution, Unknown

DECAY = "decay"
SPENT = "spent_per_agent"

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

GOES_WELL = (0.5, 0.9)
GOES_BADLY = (0.1, 0.5)
ENDS_A_LOOP = (0.1, 0.5)
"""In each round of a long loop. Real ones ended at rounds 1, 3, 4 and 10, and users stopped most others."""
IS_NOT_LEFT_OUT = (0.8, 1.0)
"""For a free text that the script only compares with values in order to skip it."""
EARLY_EXITS = 0.1
"""The high end of the chance that any check ends the script early."""

_LONG_LOOP = 5
_DOUBT = 2.5
"""Where nothing tells, the odds are those of the options' numbers, give or take this factor."""
_LONGEST_NAME = 48
_KEYS_OF_A_STAGE = ("role", "schema", "isolation")


@dataclass(frozen=True, kw_only=True)
class ScriptInput(Input):
    """An input of a script, with what it takes to make up answers that have its value."""

    effect: Mapping[str, float]
    """By origin: the calls that it adds between the ends of its range."""
    origin: str = ""
    unknowns: tuple[str, ...] = ()
    options: tuple[int, ...] = ()
    """For a chance: those that it is the chance of."""
    others: tuple[int, ...] = ()
    least: int = 0
    """The fewest entries that the schema allows."""
    max_items: int | None = None
    """The schema's bound, which no answer passes. `most` also counts a `slice`."""
    follower_origin: str | None = None
    repeats: bool = False
    varies: bool = True
    """Agents' lists scatter widely around a mean, as they do not when they are asked for a number."""
    most_asked: int | None = None
    """The most entries that a prompt or a description asks of one agent, however large its batch."""
    is_check: bool = False
    """One of its outcomes ends the script early."""
    is_size: bool = False
    """More of it is more work, as with files and unlike with votes."""
    is_set: bool = False
    """Its quantity is no longer the one that reading the script gave."""
    arg: str | None = None
    """For an arg whose value is known, and can be changed: its name, or empty for the whole."""

    def with_quantity(self, quantity: Quantity, source: Source, basis: str = "") -> Self:
        """Return it with another quantity, which is cut if it is more than the sandbox makes up."""
        is_cut = self.is_length and min(quantity.high, self.max_items or inf) > LONGEST_LIST
        return replace(super().with_quantity(quantity, source, basis), is_set=True, is_cut=is_cut)


def job_of(inputs: Sequence[ScriptInput]) -> str | None:
    """Return the input that is the size of the job: the single list that adds most calls."""
    return next((one.key for one in inputs if one.quantity.unit is Unit.COUNT and one.is_size), None)


def named_inputs(inputs: Sequence[ScriptInput], naming: Naming) -> list[ScriptInput]:
    """Return the inputs under their keys, those that add most calls first.

    Those that one stage answers under one name become one. A name is short wherever that is clear.
    """
    groups: dict[tuple[str, str, tuple[int, ...], tuple[int, ...]], list[ScriptInput]] = defaultdict(list)
    for one in inputs:
        groups[naming.name_at(one.origin), one.key, one.options, one.others].append(one)
    uses = Counter(fold(name) for _, name, _, _ in groups)
    reserved = {*Settings.key_names(), *Usage.key_names(), *Settings.hints, DECAY, *_KEYS_OF_A_STAGE}

    named: dict[str, ScriptInput] = {}
    for (stage, name, _, _), group in groups.items():
        one = _merged(group)
        if one.origin and fold(name) in reserved:
            wanted = f"{stage}.returns.{name}"
        elif name == "args" or (one.origin and uses[fold(name)] == 1):
            wanted = name
        else:
            wanted = f"{stage}.{name}"
        key = wanted
        number = 1
        while fold(key) in named:
            number += 1
            key = f"{wanted}_{number}"
        named[fold(key)] = replace(one, key=key)
    return sorted(named.values(), key=lambda one: -sum(one.effect.values()))


def _merged(group: list[ScriptInput]) -> ScriptInput:
    """Return one input for the same field of several calls. Lone lists then have a mean, as a fan-out's do."""
    first = group[0]
    if len(group) == 1:
        return first
    effect: Counter[str] = Counter()
    for one in group:
        effect.update(one.effect)
    quantity = first.quantity
    if quantity.unit is Unit.COUNT:
        quantity = Quantity(quantity.low, quantity.high)
    unknowns = tuple(unknown for one in group for unknown in one.unknowns)
    return replace(first, quantity=quantity, effect=dict(effect), unknowns=unknowns)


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
    # A list of an enum's values has each at most once, unless it has them for each item.
    most = _tightest(unknown.most, growth.cap, None if growth.is_per_item else unknown.enum_size)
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

    globs, is_subset = files_named(brief, unknown.description) if exists else ((), False)
    follower_origin, agents_per_item = growth.follower or (None, 1.0)
    return ScriptInput(
        key=unknown.name,
        quantity=Quantity(low, high, unit),
        source=source if unknown.origin else Source.INFERRED,
        effect={origin: items * max(high - low, 1) / 2 for origin, items in growth.effect.items()},
        most=_tightest(unknown.most, growth.cap),
        least=unknown.least,
        max_items=unknown.most,
        follower_origin=follower_origin,
        agents_per_item=agents_per_item,
        varies=source is Source.GUESS,
        is_per_item=growth.is_per_item,
        most_asked=count.high if count else None,
        hint=hint,
        is_size=growth.is_lone and not unknown.repeats and usual not in (REPEATS, TROUBLES),
        is_open_ended=is_open_ended,
        globs=globs,
        is_subset=is_subset,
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


def _tightest(*bounds: int | None) -> int | None:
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


def chance_input(probe: Probe) -> ScriptInput | None:
    """Return the chance of the options that lead furthest, or None if all lead to the same calls."""
    unknown = probe.unknown
    indexes = range(min(len(unknown.options), MOST_OPTIONS))
    current = probe.start.fixed.get(probe.key, unknown.usual)
    runs = [probe.start.execution if index == current else probe.given(index) for index in indexes]
    reaches = [(run.is_complete, len(run.sites), len(run.calls)) for run in runs]
    top = reaches.index(max(reaches))
    options = [index for index in indexes if runs[index].counts == runs[top].counts]
    if len(options) == len(runs) or _is_filter_on_names(unknown, runs):
        return None

    exits = [index for index in indexes if _ends_script(probe, runs, index, top)]
    if exits:
        options = [index for index in indexes if index not in exits]
    others = [index for index in indexes if index not in options]
    calls_moved = difference(runs[others[0]].counts, runs[top].counts)
    if not exits:
        low, high = _likely(probe, options, others, runs)
    elif unknown.draws > 1 or not all(runs[index].returns for index in exits):
        low = high = 1.0
    else:
        low = 1 - EARLY_EXITS
        high = 1.0

    if _is_named_for_others(unknown, options):
        options, others = others, options
        low, high = round(1 - high, 4), round(1 - low, 4)
    share_moved = EARLY_EXITS if exits else 0.5
    return ScriptInput(
        key=_name(probe, options, others),
        quantity=Quantity(low, high, Unit.SHARE),
        source=Source.GUESS,
        effect={origin: calls * share_moved for origin, calls in calls_moved.items()},
        origin=unknown.origin,
        unknowns=(probe.key,),
        repeats=unknown.repeats,
        options=tuple(options),
        others=tuple(others),
        is_check=bool(exits) and low < high,
    )


def as_one_of_checks(check: ScriptInput, check_count: int) -> ScriptInput:
    """Return a check with its part of the early exits. However many a script has, most runs pass them all."""
    share = max(round(EARLY_EXITS / check_count, 2), 0.01)
    if check.quantity.low == 0:
        return replace(check, quantity=Quantity(0.0, share, Unit.SHARE))
    return replace(check, quantity=Quantity(1 - share, 1.0, Unit.SHARE))


def _is_filter_on_names(unknown: Unknown, runs: list[Execution]) -> bool:
    """Return whether it is a test of a field that real values mostly pass, as made-up ones do."""
    if unknown.kind != "pattern" or unknown.is_whole:
        return False
    usual = runs[unknown.usual or 0]
    other = runs[1 - (unknown.usual or 0)]
    return other.sites <= usual.sites and len(other.calls) <= len(usual.calls)


def _ends_script(probe: Probe, runs: list[Execution], option: int, top: int) -> bool:
    """Return whether one answer with this option makes the script give up, or a branch of it throw."""
    unknown = probe.unknown
    if runs[option].sites > runs[top].sites:  # however it ends, its further agents have run by then
        return False
    if throws_more(runs[option], runs[top]):
        return True
    sounds_bad = unknown.moods[option] < unknown.moods[top]
    if not gives_up(runs[option], runs[top], sounds_bad):
        return False
    if unknown.draws == 1 and not unknown.repeats:
        return True
    return gives_up(probe.given([option, top]), runs[top], sounds_bad)


def _likely(
    probe: Probe, options: list[int], others: list[int], runs: list[Execution]
) -> tuple[float, float]:
    """Return the range of the chance of the options that lead furthest."""
    unknown = probe.unknown
    mood = max(unknown.moods[index] for index in options) - max(unknown.moods[index] for index in others)
    rounds_with = runs[options[0]].counts[unknown.origin]
    rounds_without = runs[others[0]].counts[unknown.origin]
    if rounds_with >= _LONG_LOOP * max(rounds_without, 1):  # they send its own agent round again and again
        least_ending, most_ending = ENDS_A_LOOP
        return round(1 - most_ending, 4), round(1 - least_ending, 4)
    if rounds_without >= _LONG_LOOP * max(rounds_with, 1):
        return ENDS_A_LOOP
    if unknown.kind == "pattern" and not unknown.is_whole:
        return GOES_WELL  # the names that a script looks for are those that its author expects
    if mood:
        return GOES_WELL if mood > 0 else GOES_BADLY
    is_work_without_a_match = unknown.kind == "match" and unknown.options[options[-1]] is None
    if is_work_without_a_match and all(runs[index].sites <= runs[options[-1]].sites for index in others):
        return IS_NOT_LEFT_OUT
    odds = len(options) / len(others)
    return _rounded_share(odds / _DOUBT), _rounded_share(odds * _DOUBT)


def _rounded_share(odds: float) -> float:
    twentieths = round(20 * odds / (1 + odds))
    return max(1, min(19, twentieths)) / 20


def _is_named_for_others(unknown: Unknown, options: list[int]) -> bool:
    """Return whether the input reads better as the chance of the other options: `refuted`, not `not_refuted`."""
    if unknown.kind == "match":
        return unknown.options[options[-1]] is None
    return len(unknown.options) == 2 and options == [1] and not isinstance(unknown.options[0], str)


def _name(probe: Probe, options: list[int], others: list[int]) -> str:
    """Return what it is the chance of: `real`, `score_high`, `severity_high_or_critical`, `answer_has_PASS`."""
    unknown = probe.unknown
    if unknown.kind == "branch":
        number, side = branch_of(probe.key)
        names = probe.attempts.program.conditions[number].words
        words = ["if" if side else "unless", *re.findall(r"\w+", " ".join(names))]
    elif unknown.kind == "pattern":
        pattern = re.sub(r"\\.", " ", unknown.pattern)
        words = [unknown.name, "has", *re.findall(r"[^\W\d_]{2,}", pattern)[:2]]
    elif unknown.kind == "number":
        words = [unknown.name, "high"]
    elif unknown.options[0] is True:
        words = [unknown.name]
    elif unknown.kind == "choice" and len(others) < len(options):
        words = [unknown.name, "not", *_listed(unknown, others)]
    else:
        words = [unknown.name, *_listed(unknown, options)]
    return "_".join(words)[:_LONGEST_NAME]


def _listed(unknown: Unknown, indexes: list[int]) -> list[str]:
    values = [str(unknown.options[index]) for index in indexes[:3]]
    return re.findall(r"\w+", " or ".join(values))
