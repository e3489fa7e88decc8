"""What is expected of a script: by its calls' `expect` options, and by figures under the names that `--set` has.

The client runs a script whatever these are. So one that makes no sense gets a warning and is left out.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from math import ceil, inf
from statistics import fmean
from typing import Any, NamedTuple

from wfsim.model.errors import BadValueError, InputError, Problem
from wfsim.model.fields import read_quantity, validate
from wfsim.model.inputs import Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.stage import Expectation
from wfsim.notices import about_source
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.discover.outline import Outline
from wfsim.script.overrides import address_of_figure, stages_named
from wfsim.script.plan.pool import typical_execution

LENGTH_DOUBT = 2
"""A list is taken to be within this factor of its expected length, four times in five."""
ODDS_DOUBT = 2
"""The same for the odds of a branch."""
_LEAST_SHARE = 0.02
"""No estimate rules a branch out, or makes it certain."""
_ENOUGH_FOR_BATCHES = 2
"""A list of this many times its high end is cut into several batches, if the script cuts it at all."""


def with_figures(outline: Outline, figures: Any, where: str) -> Outline:
    """Return an outline with figures such as `{"files": 400, "verify.tool_calls": 12}`, as far as they make sense.

    `where` names their origin in the warnings about the others.
    """
    inputs = {one.key: one for one in outline.inputs}
    by_stage = dict(outline.expected)
    notices = []
    for key, written in _flattened(figures):
        try:
            if not key:
                raise BadValueError("write an object, as in `{files: 400}`.")
            section, (name, *keys) = address_of_figure(outline, key)
            if section == "inputs":
                inputs[name] = _expected_input(inputs[name], written)
                continue
            figure = _read_expectation(keys[-1], written)
            for stage in stages_named(outline, name):
                by_stage[stage] = {**by_stage.get(stage, {}), **figure}
        except BadValueError as error:
            place = f"`{key}` in {where}" if key else where
            notices.append(about_source.bad_expectation(place=place, fault=str(error)))
    return replace(
        outline,
        inputs=tuple(inputs.values()),
        notices=(*outline.notices, *notices),
        expected=by_stage,
        figures=(*outline.figures, (figures, where)),
    )


def _flattened(figures: Any, *path: str) -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted key, so that `{verify: {minutes: 3}}` is `verify.minutes`."""
    if isinstance(figures, Mapping):
        for key, value in figures.items():
            yield from _flattened(value, *path, str(key))
    elif figures is not None:
        yield ".".join(path), figures


def _expected_input(one: ScriptInput, written: Any) -> ScriptInput:
    """Return an input with an expected value, unless it is known better. Raises BadValueError."""
    quantity = read_quantity(written, Unit.NUMBER if one.is_length else one.quantity.unit, {})
    if not one.gives_way_to(Source.EXPECTED):
        return one
    if one.is_length:
        quantity = _likely_length(quantity, one)
    elif quantity.is_exact and quantity.unit is Unit.SHARE:
        quantity = _likely_share(quantity.low)
    return one.with_quantity(quantity, Source.EXPECTED)


def _likely_length(expected: Quantity, one: ScriptInput) -> Quantity:
    """Return the range around an expected length, within what the code allows. A range has its own doubt."""
    most = inf if one.most is None else one.most
    low, high = (max(min(end, most), one.least) for end in (expected.low, expected.high))
    if expected.is_exact and low:
        # It keeps its middle, so it is narrower beside a bound.
        doubt = min(LENGTH_DOUBT, most / low)
        low, high = max(low / doubt, one.least), high * doubt
    elif expected.is_exact:
        high = min(1, most)
    if one.is_per_agent:
        return Quantity(float(f"{low:.3g}"), float(f"{high:.3g}"), one.quantity.unit)
    whole_low = ceil(low)
    whole_high = round(low * high / whole_low) if expected.is_exact and low > 1 else ceil(high)
    return Quantity(whole_low, max(whole_high, whole_low), Unit.COUNT)


def _likely_share(expected: float) -> Quantity:
    share = min(max(expected, _LEAST_SHARE), 1 - _LEAST_SHARE)
    odds = share / (1 - share)
    low, high = (round(end / (1 + end), 2) for end in (odds / ODDS_DOUBT, odds * ODDS_DOUBT))
    return Quantity(low, high, Unit.SHARE)


class MeanCall(NamedTuple):
    """The mean call of a stage."""

    expect: dict[str, Any]
    """The keys of an Expectation that the script gives."""
    items: float
    faults: tuple[str, ...]
    """What is wrong with the keys that are left out."""


def typical_calls(outline: Outline) -> dict[str, MeanCall]:
    """Return each stage's typical call: what its `expect` option says, and how large a batch that is said of.

    A script may compute the option, so that one stage's calls differ. Their mean keeps the stage's total.
    """
    usual = _calls_by_stage(outline)
    long_inputs = tuple(map(_lengthened, outline.inputs))
    long = usual if long_inputs == outline.inputs else _calls_by_stage(replace(outline, inputs=long_inputs))

    typical = {}
    for number, cast in enumerate(outline.naming.stages):
        calls = usual.get(number) or long.get(number) or [(None, 1.0)]
        # A short list fills only a part of one batch, which shows nothing of the size of a whole one.
        if len(calls) == 1 and len(long.get(number, ())) > 1:
            calls = long[number]
        expects, items = zip(*calls, strict=True)
        expect, faults = _mean_expectation(expects if any(expects) else cast.expects)
        typical[cast.name] = MeanCall(expect, fmean(items), faults)
    return typical


def _lengthened(one: ScriptInput) -> ScriptInput:
    if not one.is_size or one.quantity.is_exact:
        return one
    length = _ENOUGH_FOR_BATCHES * one.quantity.high
    return replace(one, quantity=Quantity(length, length, one.quantity.unit))


def _calls_by_stage(outline: Outline) -> dict[int, list[tuple[str | None, float]]]:
    """Return the `expect` option and the items of each call of a typical run."""
    execution = typical_execution(outline)
    expects = [call.expect for call in execution.calls]
    return outline.naming.by_stage(execution, zip(expects, outline.naming.items_of(execution), strict=True))


def _mean_expectation(expects: Iterable[str | None]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the mean of each key in these options, which are JSON, and a fault for each that none has right."""
    values: dict[str, list[Any]] = defaultdict(list)
    faults: dict[str, str] = {}
    for text, calls in Counter(filter(None, expects)).items():
        option = json.loads(text)
        if not isinstance(option, dict):
            option = {"": option}
        for key, written in option.items():
            try:
                for name, value in _read_expectation(key, written).items():
                    values[name] += [value] * calls
            except BadValueError as error:
                faults.setdefault(key, str(error))
    means = {name: _mean(own) for name, own in values.items()}
    return means, tuple(fault for key, fault in faults.items() if key not in means)


def _mean(values: list[Any]) -> Any:
    return values[0] if isinstance(values[0], str) else float(f"{fmean(values):.4g}")


def _read_expectation(key: str, written: Any) -> dict[str, Any]:
    """Return one key of an Expectation, as it is documented, with its value. Raises BadValueError."""
    if not key:
        raise BadValueError("write an object, as in `{tool_calls: 12, minutes: 3}`.")
    try:
        expectation = validate(Expectation, {key: written}, lambda _, error: Problem(str(error)))
    except InputError as error:
        raise BadValueError(f"`{key}`: {error.problems[0].message}") from None
    return {name: getattr(expectation, name) for name in expectation.model_fields_set}
