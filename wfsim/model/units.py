"""Numbers as people read them. Each picks its own unit, and claims no more precision than it has."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wfsim.model.spread import Spread

_HOUR_S = 3600
_DAY_S = 86_400

# A bound such as 9.995 is the least value that would round up to the next form.


def usd(value: float) -> str:
    """Return dollars to two or three figures: $0.0042, $0.38, $9.50, $114, $1,240."""
    if value == 0:
        return "$0"
    if 1e-6 <= value < 0.00995:
        decimals = 1 - math.floor(math.log10(value))
        return _dollars(value, decimals)
    if value < 9.995:
        return _dollars(value, decimals=2)
    if value < 1000:
        return _dollars(value, decimals=0)
    return f"${significant(value, 3):,.0f}"


def exact_usd(value: float) -> str:
    """Return dollars to the cent, for a bill or a limit rather than a forecast."""
    if value < 0.00995:
        return usd(value)
    return _dollars(value, decimals=2).removesuffix(".00")


def _dollars(value: float, decimals: int) -> str:
    """Return dollars rounded once, with a half going up as on an invoice. A float would round 0.125 down."""
    with localcontext(rounding=ROUND_HALF_UP):
        return f"${Decimal(f'{value:.12g}'):,.{decimals}f}"


def duration(seconds: float) -> str:
    """Return a time in its short form: 0.4s, 31s, 4m10s, 45m, 1h31, 3d4h."""
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"

    whole_s = round(seconds)
    if whole_s < 100:
        return f"{whole_s}s"
    if whole_s < 600:
        minutes, rest_s = divmod(whole_s, 60)
        return f"{minutes}m{rest_s:02}s" if rest_s else f"{minutes}m"

    minutes = round(seconds / 60)
    if minutes < 60:
        return f"{minutes}m"
    if minutes < 48 * 60:
        hours, rest_minutes = divmod(minutes, 60)
        return f"{hours}h{rest_minutes:02}" if rest_minutes else f"{hours}h"

    days, rest_hours = divmod(round(seconds / _HOUR_S), 24)
    return f"{days:,}d{rest_hours}h" if rest_hours else f"{days:,}d"


def spoken_duration(seconds: float) -> str:
    """Return a time for a sentence: 31 seconds, 45 minutes, 2.5 hours."""
    if seconds < 1:
        return counted(seconds, "second")
    if seconds < 100:
        return counted(significant(seconds, 2), "second")
    if seconds < 99.5 * 60:
        return counted(significant(seconds / 60, 2), "minute")
    if seconds < 2 * _DAY_S:
        return counted(significant(seconds / _HOUR_S, 2), "hour")
    return counted(significant(seconds / _DAY_S, 2), "day")


def tokens(value: float) -> str:
    """Return a number of tokens: 850, 64k, 1.5M, 187M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            scaled = value / size
            decimals = 1 if scaled < 9.95 else 0
            return f"{round(scaled, decimals):,g}{suffix}"
    return f"{value:.0f}"


def count(value: float) -> str:
    """Return a number of things, with a decimal only if it is small: 0.4, 3, 1,000."""
    if value < 10:
        return f"{round(value, 1):g}"
    return f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    """Return a number with its noun: 1 agent, 3 agents."""
    number = count(value)
    if number == "1":
        return f"1 {noun}"
    return f"{number} {noun}s"


def percent(share: float) -> str:
    """Return a share as a percentage: never 0% for what can happen, nor 100% for what can fail to."""
    if 0 < share < 0.0005:
        return "<1%"
    if 0 < share <= 0.005:  # a half would be rounded to the even 0
        return f"{share:.1%}"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:,.0%}"


def runs(share: float) -> str:
    """Return a chance as the subject of a sentence: `32% of runs`."""
    if share == 1:
        return "all runs"
    return f"{percent(share)} of runs"


def ratio(value: float) -> str:
    """Return a factor: ×1.25, ×14."""
    if value < 9.995:
        return f"×{value:.2f}"
    return f"×{value:,.0f}"


def listed(words: Sequence[str], most: int = 4, last: str = "and") -> str:
    """Return words as a list of at most this many entries: `a, b and c`, or `a, b, c and 12 more`."""
    shown = list(words)
    if len(shown) > most:
        shown = shown[: most - 1]
        shown.append(f"{len(words) - len(shown):,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"


def as_code(names: Iterable[str]) -> list[str]:
    """Return each name between backticks."""
    return [f"`{name}`" for name in names]


def model(model_id: str) -> str:
    """Return a model's short name: `opus-5-6`."""
    return model_id.removeprefix("claude-")


def significant(value: float, digits: int) -> float:
    """Return a value rounded to this many significant figures."""
    return float(f"{value:.{digits}g}")


def low_to_high(spread: Spread, show: Callable[[float], str]) -> str:
    """Return a range from p10 to p90, such as `$3 to $8`, or just `$3` if both ends read the same."""
    return unless_level(spread, show) or show(spread.p50)


def unless_level(spread: Spread, show: Callable[[float], str]) -> str:
    """Return `$3 to $8`, or nothing if both ends read the same. It is for beside the typical value."""
    low = show(spread.p10)
    high = show(spread.p90)
    if low == high:
        return ""
    return f"{low} to {high}"


def usd_with_typical(cost: Spread) -> str:
    """Return `$3 to $8 (typically $5)`, or just `$5` if both ends read the same."""
    ends = unless_level(cost, usd)
    if not ends:
        return usd(cost.p50)
    return f"{ends} (typically {usd(cost.p50)})"
