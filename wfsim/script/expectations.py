"""What a model expects of a script's lists, branches and stages, by the names that `--set` has for them.

The client runs a script whatever these figures are. So one that makes no sense gets a warning and is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, inf
from typing import Any

from wfsim.model.errors import BadValueError
from wfsim.model.fields import read_quantity
from wfsim.model.inputs import Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.notices import about_source
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.overrides import Names
from wfsim.script.plan.typical import read_expectation
from wfsim.script.script import Figures, Reading, Script, script_of

LENGTH_DOUBT = 2
"""A list is taken to be within this factor of its expected length, four times in five."""
ODDS_DOUBT = 2
"""The same for the odds of a branch."""
_LEAST_SHARE = 0.02
"""No estimate rules a branch out, or makes it certain."""


def with_expected(script: Script, figures: Mapping[str, Any], where: str) -> Script:
    """Return the script with these figures, such as `{"files": 400, "verify.tool_calls": 12}`.

    `where` names their origin in warnings.
    """
    reading = with_figures(script.reading, figures, where)
    return script.carried_over_to(script_of(reading, script.values, script.givens))


def with_figures(reading: Reading, figures: Any, where: str) -> Reading:
    """Return a reading with the figures that make sense, and a warning for each of the others."""
    outline = reading.outline
    names = Names(outline)
    inputs = {one.key: one for one in outline.inputs}
    by_stage = dict(reading.expected)
    notices = []
    for key, written in _flattened(figures):
        try:
            if not key:
                raise BadValueError("write an object, as in `{files: 400}`.")
            section, (name, *keys) = names.address_of_figure(key)
            if section == "inputs":
                inputs[name] = _expected_input(inputs[name], written)
                continue
            figure = read_expectation(keys[-1], written)
            for stage in names.stages_named(name):
                by_stage[stage] = {**by_stage.get(stage, {}), **figure}
        except BadValueError as error:
            place = f"`{key}` in {where}" if key else where
            notices.append(about_source.bad_expectation(place=place, fault=str(error)))
    outline = replace(outline, inputs=tuple(inputs.values()), notices=(*outline.notices, *notices))
    return replace(
        reading, outline=outline, expected=by_stage, figures=(*reading.figures, Figures(figures, where))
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
