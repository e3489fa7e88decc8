"""A script's top-level numbers, such as `MAX_ROUNDS`, as inputs.

A constant may bound a list, stand in a prompt or switch a stage on. So one that is set is written into the text, and
the script is read again: the forecast is that of the edited file.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from wfsim.model.errors import BadValueError, InputError
from wfsim.model.fields import fold, read_quantity
from wfsim.model.inputs import Input, Source
from wfsim.model.overrides import Flag
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.settings import Settings, Usage
from wfsim.script.discover.outline import Outline
from wfsim.script.plan.pool import typical_execution
from wfsim.script.syntax.handles import Handle

_MOST_TRIED = 24


class Constants:
    """The constants of a script, and the keys of `--set` that point to them."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        inputs = {one.key for one in outline.inputs}
        self._taken = {*map(fold, inputs), *Settings.key_names(), *Usage.key_names()}
        self._handles: dict[str, Handle] = {}
        for handle in outline.program.main.analysis.handles:
            if handle.value is not None:
                name = handle.name
                is_taken = name in inputs or (fold(name) in self._taken and not name.isupper())
                self._handles[f"const.{name}" if is_taken else name] = handle

    @property
    def keys(self) -> list[str]:
        """Each is the constant's name, with `const.` in front if a setting or another input is spelt so."""
        return list(self._handles)

    def named(self, key: str) -> Input | None:
        """Return the constant that a key means, if any. Another spelling will do where it means nothing else."""
        key = key.removeprefix("inputs.")
        alike = [own for own in self._handles if fold(own) == fold(key) and fold(key) not in self._taken]
        for own in (key, key.removeprefix("const."), *alike):
            if own in self._handles:
                return _as_input(own, self._handles[own].value or 0, Source.SCRIPT)
        return None

    def set_by(self, values: Mapping[str, Any]) -> dict[str, Input]:
        """Return, by their key in `values`, the constants that those set. Raises InputError."""
        found = {}
        for key, value in values.items():
            if constant := self.named(key):
                try:
                    found[key] = _as_input(constant.key, _number(value), Source.YOURS)
                except BadValueError as error:
                    raise InputError(Flag(key, value).problem(error)) from None
        return found

    def written_in(self, constants: Mapping[str, Input]) -> bytes | None:
        """Return the script's text with these values, or None if it has them already. No line moves."""
        code = written = self._outline.program.main.text.encode()
        for key, handle in reversed(self._handles.items()):
            if key in constants and constants[key].quantity.low != handle.value:
                [span] = handle.spans
                number = f"{constants[key].quantity.low:.12f}".rstrip("0").removesuffix(".")
                code = code[: span.start] + number.encode() + code[span.end :]
        return None if code == written else code

    def that_change_the_work(self) -> Iterator[Input]:
        """Yield those with which a typical run starts other agents when they are lower or higher."""
        usual = self._agents({}) if self._handles else None
        for key, handle in list(self._handles.items())[:_MOST_TRIED]:
            value = handle.value or 0.0
            lower = min(value, 1) if value.is_integer() else value / 2
            if any(self._agents({handle.key: other}) != usual for other in {lower, 2 * value + 1} - {value}):
                yield _as_input(key, value, Source.SCRIPT)

    def _agents(self, edits: Mapping[str, float]) -> Counter[str] | None:
        """Return a typical run's agents by origin, or None if the script runs away."""
        try:
            return typical_execution(self._outline, edits).counts
        except InputError:
            return None


def _number(value: Any) -> float:
    quantity = read_quantity(value, Unit.NUMBER, {})
    if not quantity.is_exact:
        raise BadValueError("a constant has one value. To try several, use `wfsim compare` with --vary.")
    return float(quantity.low)


def _as_input(key: str, value: float, source: Source) -> Input:
    unit = Unit.COUNT if float(value).is_integer() else Unit.NUMBER
    return Input(key, Quantity(value, value, unit), source)
