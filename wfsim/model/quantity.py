"""Numbers as people type them: `20k`, `30%`, `1h30m`, `0.2 to 1.5`."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import Enum

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.draws import Draws
from wfsim.model.errors import BadValueError

Z90 = 1.2815515655446004
"""The standard normal's 90th percentile: a range's ends are this far from its middle."""
LARGEST = 1e9


class Unit(Enum):
    """Each value is the example that an error gives."""

    COUNT = "a whole number such as `40`"
    TOKENS = "a number of tokens such as `1500` or `20k`"
    NUMBER = "a number such as `3` or `0.5`"
    SHARE = "a share such as `30%` or `0.3`"
    SECONDS = "a duration such as `90s`, `5m` or `1h30m`"
    USD = "dollars such as `50` or `0.25`"


@dataclass(frozen=True)
class Quantity:
    """An exact value, or an 80% range for something that the user does not know."""

    low: float
    high: float
    unit: Unit = Unit.NUMBER
    input: str | None = None
    """The input that it came from. Every use of an input shares one draw."""

    @property
    def is_exact(self) -> bool:
        return self.low == self.high

    @property
    def median(self) -> float:
        return float(self.at(np.zeros(1))[0])

    def draw(self, draws: Draws, name: str) -> Floats:
        """A value for each trial. It is drawn once, so it does not average away over many agents."""
        if self.is_exact:
            return np.full(len(draws), self.low, np.float64)
        return self.at(draws.factor(self.input or name))

    def at(self, z: Floats) -> Floats:
        """The values at these standard normal scores."""
        low, high, along = self.low, self.high, (z / Z90 + 1) / 2
        is_share = self.unit is Unit.SHARE
        values: Floats
        if low in (0, high) or (is_share and high == 1):
            values = low + (high - low) * along
        elif is_share:
            odds = low / (1 - low) * (high / (1 - high) * (1 - low) / low) ** along
            values = odds / (1 + odds)
        else:
            values = low * (high / low) ** along
        values = values.clip(0, 1 if is_share else LARGEST)
        return values.round() if self.unit is Unit.COUNT else values

    def __str__(self) -> str:
        ends = [self.low] if self.is_exact else [self.low, self.high]
        return " to ".join(_written(end, self.unit) for end in ends)


_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
_SIZES = {"": 1.0, "k": 1e3, "m": 1e6, "thousand": 1e3, "million": 1e6, "b": 1e9}
_DURATIONS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for name in names.split()
}
_SUFFIXES = {Unit.SHARE: {"": 1.0, "%": 0.01, "percent": 0.01}, Unit.SECONDS: {"": 1.0, **_DURATIONS}}
_UNIT_WORDS = {Unit.USD: r"^(?:us)?\$|(?:\$|usd|dollars?)$", Unit.TOKENS: r"tokens?$"}
_WHOLE = (Unit.COUNT, Unit.TOKENS)


def parse_quantity(text: str, unit: Unit) -> Quantity:
    """Read a number or a range `a to b`, by its unit. Raises BadValueError with the remedy."""
    text = text.strip()
    if len(text) > 80:
        raise BadValueError(f"this is too long to be a number. Write {unit.value}.")
    ends = re.split(r"\s+to\s+", unicodedata.normalize("NFKC", text), maxsplit=1, flags=re.IGNORECASE)
    if len(ends) == 1 and (
        dashed := re.fullmatch(r"(\$?\d.*?)\s*(?:(?<![eE])[-–—~]|\.{2,3})\s*(\$?\d.*)", text)
    ):
        fixed = f"{dashed[1]} to {dashed[2]}"
        raise BadValueError(f"write a range with `to`, as in `{fixed}`.", (text, fixed))
    if len(ends) == 2:
        ends[0] = _with_shared_suffix(ends[0], ends[1], unit, text)
    low, high = _parse_number(ends[0], unit), _parse_number(ends[-1], unit)
    if low > high:
        raise BadValueError("a range starts with its low end.", (text, f"{ends[1]} to {ends[0]}"))
    return Quantity(low, high, unit)


def parse_exact(text: str, unit: Unit) -> float:
    """Read one number, where a range would have no meaning."""
    return exactly(parse_quantity(text, unit))


def exactly(quantity: Quantity) -> float:
    if not quantity.is_exact:
        raise BadValueError("this takes one value, not a range. Try several with `wfsim compare --vary`.")
    return quantity.low


def _with_shared_suffix(low: str, high: str, unit: Unit, text: str) -> str:
    """`20 to 30%` is clear and `500 to 2k` is clear, but `10 to 40k` could start at 10 or at 10k."""
    suffixed = re.fullmatch(rf"({_NUMBER})\s*([^\d\s.,]+)", high)
    if not (suffixed and re.fullmatch(_NUMBER, low) and 0 < float(low) <= float(suffixed[1])):
        return low
    scale = _SUFFIXES.get(unit, _SIZES).get(suffixed[2].lower(), 1.0)
    if scale <= 1:
        return low + suffixed[2]
    fixed = f"{low}{suffixed[2]} to {high}"
    raise BadValueError(
        f"`{text}` could start at {low} or at {low}{suffixed[2]}. Write both ends in the same way.",
        (text, fixed),
    )


def _parse_number(written: str, unit: Unit) -> float:
    text = re.sub(_UNIT_WORDS.get(unit, "^$"), "", written.lower()).strip().removeprefix("+")
    if re.match(r"[-−]\s*\$?\.?\d", text):
        raise BadValueError(f"`{written}` is negative. Write {unit.value}.")
    text = _without_separators(text, written, unit)
    if unit is Unit.SECONDS and re.fullmatch(r"\d+h\s*\d\d", text):
        text += "m"  # 1h31, as reports print it
    parts = re.findall(rf"({_NUMBER})\s*([a-z%]*)\s*", text)
    suffixes = _SUFFIXES.get(unit, _SIZES)
    is_whole_text = "".join(map("".join, parts)) == "".join(text.split())
    is_one_value = len(parts) == 1 or (unit is Unit.SECONDS and parts and all(s for _, s in parts))
    if not (is_whole_text and is_one_value and all(suffix in suffixes for _, suffix in parts)):
        raise BadValueError(f"`{written}` is not {unit.value}.")
    value = round(sum(float(number) * suffixes[suffix] for number, suffix in parts), 12)
    if not math.isfinite(value) or value > LARGEST:
        raise BadValueError(f"`{written}` is too large. The limit is {LARGEST:,.0f}.")
    if unit is Unit.SHARE and value > 1:
        fix = (written, f"{written}%") if value <= 100 and not parts[0][1] else None
        raise BadValueError(f"`{written}` is more than the whole. Write {unit.value}.", fix)
    if unit is Unit.COUNT and abs(value - round(value)) > 1e-6:
        raise BadValueError(f"`{written}` is not {unit.value}.")
    return float(round(value)) if unit in _WHOLE else value


def _without_separators(text: str, written: str, unit: Unit) -> str:
    """Drop marks between thousands where they can mean nothing else."""
    if re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", text) and (unit in _WHOLE or text.count(".") > 1):
        raise BadValueError(
            f"in `{written}` the point could mark thousands or decimals. Write thousands with no mark.",
            (written, written.replace(".", "")),
        )
    text = re.sub(r"(?<=\d)[_ '’](?=\d{3}(?!\d))", "", text)
    if "," not in text:
        return text
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text):
        if unit in _WHOLE or "." in text or text.count(",") > 1:
            return text.replace(",", "")
        raise BadValueError(
            f"in `{written}` the comma could mark thousands or decimals. "
            f"Write `{written.replace(',', '')}` or `{written.replace(',', '.')}`."
        )
    if re.fullmatch(r"\d+,\d+\s*[a-z%]*", text):
        raise BadValueError(
            f"`{written}` seems to have a decimal comma. Use a point.", (written, written.replace(",", "."))
        )
    return text


def _written(value: float, unit: Unit) -> str:
    if unit is Unit.SHARE:
        return f"{value * 100:.10g}%"
    if unit is Unit.TOKENS and value >= 1000 and value % 100 == 0:
        return f"{value / 1000:.10g}k"
    return f"{value:.10g}" + ("s" if unit is Unit.SECONDS else "")
