"""The chance to assume for a choice, a test of text or a forced condition that changes what a script starts."""

from __future__ import annotations

import re
from dataclasses import replace

from wfsim.model.inputs import Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.script.discover.forcing import branch_of
from wfsim.script.discover.input import ScriptInput
from wfsim.script.discover.probe import Probe, difference, gives_up, throws_more
from wfsim.script.discover.search import MOST_OPTIONS
from wfsim.script.sandbox.execution import Execution, Unknown
from wfsim.script.sandbox.program import Program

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


def chance_input(probe: Probe, program: Program) -> ScriptInput | None:
    """Return the chance of the options that lead furthest, or None if all lead to the same calls."""
    unknown = probe.unknown
    runs = _run_for_each_option(probe)
    indexes = range(len(runs))
    top = max(
        indexes, key=lambda index: (runs[index].is_complete, len(runs[index].sites), len(runs[index].calls))
    )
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
        key=_name(probe, options, others, program),
        quantity=Quantity(low, high, Unit.SHARE),
        source=Source.GUESS,
        effect={origin: calls * share_moved for origin, calls in calls_moved.items()},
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


def _run_for_each_option(probe: Probe) -> list[Execution]:
    current = probe.start.fixed.get(probe.key, probe.unknown.usual)
    runs = []
    for index in range(min(len(probe.unknown.options), MOST_OPTIONS)):
        runs.append(probe.start.execution if index == current else probe.given(index))
    return runs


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


def _name(probe: Probe, options: list[int], others: list[int], program: Program) -> str:
    """Return what it is the chance of: `real`, `score_high`, `severity_high_or_critical`, `answer_has_PASS`."""
    unknown = probe.unknown
    if branch := branch_of(probe.key):
        number, side = branch
        words = ["if" if side else "unless", *re.findall(r"\w+", " ".join(program.conditions[number].words))]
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
