"""The typical call of each stage: what its `expect` option says, and how large a batch that is said of.

A script may compute the option, so that one stage's calls differ. The stage has their mean, which keeps their total.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from wfsim.model.errors import BadValueError, InputError, Problem
from wfsim.model.fields import KeyPath, validate
from wfsim.model.quantity import Quantity
from wfsim.model.stage import Expectation
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.discover.items import items_of
from wfsim.script.discover.outline import Outline
from wfsim.script.plan.pool import Pool
from wfsim.script.sandbox.execution import Setup

_ENOUGH_FOR_BATCHES = 2
"""A list of this many times its high end is cut into several batches, if the script cuts it at all."""


class MeanCall(NamedTuple):
    """The mean call of a stage."""

    expect: dict[str, Any]
    """The keys of an Expectation that the script gives."""
    items: float
    faults: tuple[str, ...]
    """What is wrong with the keys that are left out."""


class _StageCalls(NamedTuple):
    """A stage's calls in one execution."""

    expects: list[str | None]
    items: list[float]


def typical_calls(outline: Outline) -> dict[str, MeanCall]:
    """Return each stage's typical call, in the script as it is written."""
    usual = _calls_by_stage(outline, outline.inputs)
    long_inputs = tuple(map(_lengthened, outline.inputs))
    long = usual if long_inputs == outline.inputs else _calls_by_stage(outline, long_inputs)

    typical = {}
    for number, cast in enumerate(outline.naming.stages):
        calls = usual.get(number) or long.get(number) or _StageCalls([], [1.0])
        # A short list fills only a part of one batch, which shows nothing of the size of a whole one.
        if len(calls.items) == 1 and number in long and len(long[number].items) > 1:
            calls = long[number]
        expect, faults = _mean_expectation(calls.expects if any(calls.expects) else cast.expects)
        typical[cast.name] = MeanCall(expect, fmean(calls.items), faults)
    return typical


def _lengthened(one: ScriptInput) -> ScriptInput:
    if not one.is_size or one.quantity.is_exact:
        return one
    length = _ENOUGH_FOR_BATCHES * one.quantity.high
    return replace(one, quantity=Quantity(length, length, one.quantity.unit))


def _calls_by_stage(outline: Outline, inputs: tuple[ScriptInput, ...]) -> dict[int, _StageCalls]:
    """Execute the script with each input at its median, and return the calls of each stage that it comes to."""
    naming = outline.naming
    execution = Pool(outline, inputs, Setup(outline.args, outline.fixed)).executed(0)
    stages = naming.stages_of(execution)
    items = items_of(execution, stages, lambda stage: naming.stages[stage].options["role"])
    by_stage: dict[int, _StageCalls] = defaultdict(lambda: _StageCalls([], []))
    for call, stage, item_count in zip(execution.calls, stages, items, strict=True):
        by_stage[stage].expects.append(call.expect)
        by_stage[stage].items.append(item_count)
    return dict(by_stage)


def _mean_expectation(expects: Iterable[str | None]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the mean of each key in these options, which are JSON, and a fault for each that none has right."""
    values: dict[str, list[Any]] = defaultdict(list)
    faults: dict[str, str] = {}
    for text, calls in Counter(filter(None, expects)).items():
        for key, written in _entries(text):
            try:
                for name, value in read_expectation(key, written).items():
                    values[name] += [value] * calls
            except BadValueError as error:
                faults.setdefault(key, str(error))
    means = {name: _mean(own) for name, own in values.items()}
    return means, tuple(fault for key, fault in faults.items() if key not in means)


def _entries(text: str) -> Iterator[tuple[str, Any]]:
    """Yield the keys and values of an option. One that is no object stands under the empty key."""
    option = json.loads(text)
    yield from option.items() if isinstance(option, dict) else [("", option)]


def _mean(values: list[Any]) -> Any:
    return values[0] if isinstance(values[0], str) else float(f"{fmean(values):.4g}")


def read_expectation(key: str, written: Any) -> dict[str, Any]:
    """Return one key of an Expectation, as it is documented, with its value. Raises BadValueError."""
    if not key:
        raise BadValueError("write an object, as in `{tool_calls: 12, minutes: 3}`.")

    def problem(_: KeyPath, error: BadValueError) -> Problem:
        return Problem(str(error))

    try:
        expectation = validate(Expectation, {key: written}, problem)
    except InputError as error:
        raise BadValueError(f"`{key}`: {error.problems[0].message}") from None
    return {name: getattr(expectation, name) for name in expectation.model_fields_set}
