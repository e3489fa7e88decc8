"""Numbers as people read them. Each picks its own unit, and claims no more precision than it has."""

from __future__ import annotations

import math
from collections.abc import Sequence


def usd(value: float) -> str:
    """$0.0042, $0.38, $9.50, $114, $1,240."""
    if 0 < value < 0.00995:
        return f"${value:.{1 - math.floor(math.log10(value))}f}" if value >= 1e-6 else "$0.00"
    if value < 9.995:
        return f"${value:.2f}" if value else "$0"
    return f"${significant(value, 3):,.0f}"


def exact_usd(value: float) -> str:
    """To the cent, for a bill or a limit rather than a forecast."""
    return usd(value) if value < 0.00995 else f"${value:,.2f}".removesuffix(".00")


def duration(seconds: float) -> str:
    """0.4s, 31s, 4m10, 45m, 1h31, 3d4h."""
    whole, minutes = round(seconds), round(seconds / 60)
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    if whole < 100:
        return f"{whole}s"
    if whole < 600:
        return f"{whole // 60}m" + (f"{whole % 60:02}s" if whole % 60 else "")
    if minutes < 60:
        return f"{minutes}m"
    if minutes < 48 * 60:
        return f"{minutes // 60}h" + (f"{minutes % 60:02}" if minutes % 60 else "")
    hours = round(seconds / 3600)
    return f"{hours // 24:,}d" + (f"{hours % 24}h" if hours % 24 else "")


def spoken_duration(seconds: float) -> str:
    """31 seconds, 45 minutes, 2.5 hours."""
    for limit, size, unit in ((100, 1, "second"), (5970, 60, "minute"), (172_800, 3600, "hour")):
        if seconds < limit:
            return counted(significant(seconds / size, 2), unit)
    return counted(significant(seconds / 86_400, 2), "day")


def tokens(value: float) -> str:
    """850, 64k, 1.5M, 187M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            scaled = value / size
            return f"{round(scaled, 1 if scaled < 9.95 else 0):,g}{suffix}"
    return f"{value:.0f}"


def count(value: float) -> str:
    """0.4, 3, 1,000."""
    return f"{round(value, 1):g}" if value < 10 else f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if count(value) == '1' else 's'}"


def percent(share: float) -> str:
    """Never 0% for what can happen, and never 100% for what can fail to."""
    if 0 < share < 0.005:
        return "<1%" if share < 0.0005 else f"{share:.1%}"
    return ">99%" if 0.995 <= share < 1 else f"{share:,.0%}"


def runs(share: float) -> str:
    """A chance as the subject of a sentence: `32% of runs`."""
    return "all runs" if share == 1 else f"{percent(share)} of runs"


def ratio(value: float) -> str:
    return f"×{value:.2f}" if value < 9.995 else f"×{value:,.0f}"


def listed(words: Sequence[str], most: int = 4, last: str = "and") -> str:
    """`a, b and c`, or `a, b, c and 12 more`."""
    shown = [*words[: most - 1], f"{len(words) - most + 1:,} more"] if len(words) > most else list(words)
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def model(model_id: str) -> str:
    return model_id.removeprefix("claude-")


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
