"""Numbers as people type them: `20k`, `30%`, `1h30m`, `0.2 to 1.5`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, TypeAlias

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.draws import Draws
from wfsim.model.errors import BadValueError

BYTES_PER_TOKEN = 4
"""Of a file or a prompt. Source code takes somewhat more tokens than this gives, so it is a floor."""
SOURCE_START = "files matching "
"""How the source of an assumption begins where real files were counted."""


@dataclass(frozen=True)
class FileCount:
    """The files that a pattern matches."""

    pattern: str
    files: int
    tokens_each: float
    """What it takes, at the least, to read the average one."""
    are_all_workflows: bool = False
    """Whether they are only workflow scripts, as in a folder of drafts."""
    lacked_git: bool = False
    """Whether they were counted in a project, with no git to say which of them are ignored."""

    @property
    def source(self) -> str:
        """How a report names these files as the source of an assumption."""
        if self.lacked_git:
            return f"{SOURCE_START}{self.pattern}, ignored ones too, for lack of git"
        return SOURCE_START + self.pattern

    def __str__(self) -> str:
        return str(self.files)


CountFiles: TypeAlias = Callable[[str], FileCount]
"""Counts the files of a pattern. Raises BadValueError if it matches none."""


class WorkingFolder(Protocol):
    """The real files of the folder that a script runs in."""

    def count(self, pattern: str) -> FileCount:
        """Return the files of a pattern that the user gave. Raises BadValueError if there are none."""

    def look_for(self, patterns: Sequence[str]) -> FileCount | None:
        """Return the files that match any of the patterns, or None if a short search finds none."""

    def tokens_of(self, path: str) -> float | None:
        """Return the least that reading a file takes, or None if there is no such file."""


def no_files(pattern: str) -> FileCount:
    """Refuse a pattern, for a workflow that was read with no folder to look in."""
    raise BadValueError(f"there is no folder in which to count `{pattern}`. Give a number.")


def pattern_in(value: Any) -> str | None:
    """Return the pattern of `glob:PATTERN`, or None for any other value.

    With a space after the colon, YAML makes that a mapping, which means the same.
    """
    if isinstance(value, dict) and list(value) == ["glob"]:
        value = f"glob:{value['glob'] or ''}"
    if isinstance(value, str) and value.strip().lower().startswith("glob:"):
        return value.partition(":")[2].strip().strip("'\"")
    return None


Z90 = 1.2815515655446004
"""The standard normal's 90th percentile: a range's ends are this far from its middle."""
LARGEST = 1e9
"""No quantity may be more than this."""


class Unit(Enum):
    """What a number measures. Each value is the example that an error gives."""

    COUNT = "a whole number such as `40`"
    TOKENS = "a number of tokens such as `1500` or `20k`"
    NUMBER = "a number such as `3` or `0.5`"
    SHARE = "a share such as `30%` or `0.3`"
    SECONDS = "a duration such as `90s`, `5m` or `1h30m`"
    USD = "dollars such as `50` or `0.25`"

    @property
    def is_whole(self) -> bool:
        """Whether it counts things that have no parts."""
        return self in (Unit.COUNT, Unit.TOKENS)


@dataclass(frozen=True)
class Quantity:
    """An exact value, or an 80% range for something that the user does not know."""

    low: float
    high: float
    unit: Unit = Unit.NUMBER
    input: str | None = None
    """The input that it came from. Every use of an input shares one draw."""
    files: FileCount | None = None
    """The real files that it counts."""

    @property
    def is_exact(self) -> bool:
        """Whether it is one value, and no range."""
        return self.low == self.high

    @property
    def median(self) -> float:
        """The middle of the range, which is the value in trial 0."""
        return float(self.at(np.zeros(1))[0])

    def draw(self, draws: Draws, name: str) -> Floats:
        """Return a value for each trial. It is drawn once, so it does not average away over many agents."""
        if self.is_exact:
            return np.full(len(draws), self.low, np.float64)
        return self.at(draws.factor(self.input or name))

    def at(self, z: Floats) -> Floats:
        """Return the values at these standard normal scores."""
        values = self._between_ends((z / Z90 + 1) / 2)
        most = 1 if self.unit is Unit.SHARE else LARGEST
        values = values.clip(0, most)
        if self.unit is Unit.COUNT:
            return values.round()
        return values

    def _between_ends(self, along: Floats) -> Floats:
        """Return the values that lie this far along the range: 0 is its low end, and 1 its high end.

        The scale is logarithmic, and for a share it is that of the odds. Where an end has no logarithm,
        the scale is linear.
        """
        low = self.low
        high = self.high
        is_share = self.unit is Unit.SHARE
        if self.is_exact or low == 0 or (is_share and high == 1):
            return low + (high - low) * along
        if is_share:
            low_odds = low / (1 - low)
            odds_ratio = high / (1 - high) * (1 - low) / low
            odds = low_odds * odds_ratio**along
            return odds / (1 + odds)
        return low * (high / low) ** along

    def __str__(self) -> str:
        low = _as_typed(self.low, self.unit)
        if self.is_exact:
            return low
        return f"{low} to {_as_typed(self.high, self.unit)}"


def _as_typed(value: float, unit: Unit) -> str:
    """Return a number as a user would type it."""
    if unit is Unit.SHARE:
        return f"{value * 100:.10g}%"
    if unit is Unit.SECONDS:
        return f"{value:.10g}s"
    if unit is Unit.TOKENS and value >= 1000 and value % 100 == 0:
        return f"{value / 1000:.10g}k"
    return f"{value:.10g}"


_MOST_CHARS = 80
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
_DASHED_RANGE = r"(\$?\d.*?)\s*(?:(?<![eE])[-–—~]|\.{2,3})\s*(\$?\d.*)"
"""`10-40`, `10~40` or `10..40`, but not `1e-3`."""
_UNIT_WORDS = {Unit.USD: r"^(?:us)?\$|(?:\$|usd|dollars?)$", Unit.TOKENS: r"tokens?$"}
"""What may stand beside a number and changes nothing."""

_SIZE_SUFFIXES = {"": 1.0, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9}
_TIME_SUFFIXES = {
    "ms": 0.001,
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_SUFFIXES = {
    **dict.fromkeys(Unit, _SIZE_SUFFIXES),
    Unit.SHARE: {"": 1.0, "%": 0.01, "percent": 0.01},
    Unit.SECONDS: _TIME_SUFFIXES,
}
"""What may follow a number in each unit, and what that multiplies it by."""


def parse_quantity(text: str, unit: Unit) -> Quantity:
    """Read a number or a range `a to b`, by its unit. Raises BadValueError with the remedy."""
    text = text.strip()
    if len(text) > _MOST_CHARS:
        raise BadValueError(f"this is too long to be a number. Write {unit.value}.")
    plain_text = unicodedata.normalize("NFKC", text)
    ends = re.split(r"\s+to\s+", plain_text, maxsplit=1, flags=re.IGNORECASE)
    if len(ends) == 2:
        return _parse_range(ends[0], ends[1], unit, written=text)
    if dashed := re.fullmatch(_DASHED_RANGE, text):
        fixed = f"{dashed[1]} to {dashed[2]}"
        raise BadValueError(f"write a range with `to`, as in `{fixed}`.", fix=(text, fixed))
    value = _parse_number(plain_text, unit)
    return Quantity(value, value, unit)


def parse_exact(text: str, unit: Unit) -> float:
    """Read one number, where a range would have no meaning."""
    return exactly(parse_quantity(text, unit))


def exactly(quantity: Quantity) -> float:
    """Return a quantity's one value. Raises BadValueError for a range."""
    if not quantity.is_exact:
        raise BadValueError("this takes one value, not a range. Try several with `wfsim compare --vary`.")
    return quantity.low


def _parse_range(low_text: str, high_text: str, unit: Unit, *, written: str) -> Quantity:
    """Read the two ends of a range, of which the high one may carry the suffix for both.

    `20 to 30%`, `500 to 2k` and `10 to 40k tokens` are clear, but `10 to 40k` could start at 10 or at 10k.
    """
    suffixed = re.fullmatch(rf"({_NUMBER})\s*([^\d\s.,][^\d.,]*)", high_text)
    is_low_bare = re.fullmatch(_NUMBER, low_text)
    if suffixed and is_low_bare and 0 < float(low_text) <= float(suffixed[1]):
        suffix = suffixed[2]
        if _SUFFIXES[unit].get(suffix.lower(), 1.0) > 1:
            raise BadValueError(
                f"`{written}` could start at {low_text} or at {low_text}{suffix}. "
                "Write both ends in the same way.",
                fix=(written, f"{low_text}{suffix} to {high_text}"),
            )
        low_text += suffix
    low = _parse_number(low_text, unit)
    high = _parse_number(high_text, unit)
    if low > high:
        raise BadValueError("a range starts with its low end.", fix=(written, f"{high_text} to {low_text}"))
    return Quantity(low, high, unit)


def _parse_number(written: str, unit: Unit) -> float:
    """Read one number with its suffix, and check that it suits the unit."""
    text = re.sub(_UNIT_WORDS.get(unit, ""), "", written.lower()).strip().removeprefix("+")
    if re.match(r"[-−]\s*\$?\.?\d", text):
        raise BadValueError(f"`{written}` is negative. Write {unit.value}.")
    terms = _split_terms(_without_separators(text, written, unit), unit)
    if not terms:
        raise BadValueError(f"`{written}` is not {unit.value}.")
    value = round(sum(float(number) * _SUFFIXES[unit][suffix] for number, suffix in terms), 12)
    if value > LARGEST:
        raise BadValueError(f"`{written}` is too large. The limit is {LARGEST:,.0f}.")
    if unit is Unit.SHARE and value > 1:
        _, suffix = terms[0]
        fix = None
        if value <= 100 and not suffix:
            fix = (written, f"{written}%")
        raise BadValueError(f"`{written}` is more than the whole. Write {unit.value}.", fix)
    if unit is Unit.COUNT and abs(value - round(value)) > 1e-6:
        raise BadValueError(f"`{written}` is not {unit.value}.")
    return float(round(value)) if unit.is_whole else value


def _split_terms(text: str, unit: Unit) -> list[tuple[str, str]]:
    """Return each number in the text with its suffix, or nothing if the text is no value of this unit.

    Only a duration may have several, as in `1h30m`.
    """
    if unit is Unit.SECONDS and re.fullmatch(r"\d+h\s*\d\d", text):
        text += "m"  # 1h31, as reports print it
    terms = re.findall(rf"({_NUMBER})\s*([a-z%]*)\s*", text)
    matched_text = "".join(number + suffix for number, suffix in terms)
    if matched_text != "".join(text.split()):
        return []
    suffixes = [suffix for _, suffix in terms]
    if any(suffix not in _SUFFIXES[unit] for suffix in suffixes):
        return []
    if len(terms) > 1 and (unit is not Unit.SECONDS or "" in suffixes):
        return []
    return terms


def _without_separators(text: str, written: str, unit: Unit) -> str:
    """Drop marks between thousands where they can mean nothing else, and refuse them where they can."""
    has_points_by_threes = re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", text)
    if has_points_by_threes and (unit.is_whole or text.count(".") > 1):
        raise BadValueError(
            f"in `{written}` the point could mark thousands or decimals. Write thousands with no mark.",
            fix=(written, written.replace(".", "")),
        )
    text = re.sub(r"(?<=\d)[_ '’](?=\d{3}(?!\d))", "", text)

    has_commas_by_threes = re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text)
    if has_commas_by_threes:
        if unit.is_whole or written.startswith("$") or "." in text or text.count(",") > 1:
            return text.replace(",", "")
        raise BadValueError(
            f"in `{written}` the comma could mark thousands or decimals. "
            f"Write `{written.replace(',', '')}` or `{written.replace(',', '.')}`."
        )
    if re.fullmatch(r"\d+,\d+\s*[a-z%]*", text):
        raise BadValueError(
            f"`{written}` seems to have a decimal comma. Use a point.",
            fix=(written, written.replace(",", ".")),
        )
    return text
