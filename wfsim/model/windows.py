"""A subscription's usage window, as it was learnt from the user's own runs, and shares of it such as `40%`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from wfsim.model.errors import BadValueError

SESSION_WINDOW_S = 5 * 3600.0
WEEKLY_WINDOW_S = 7 * 24 * 3600.0


@dataclass(frozen=True)
class Window:
    """What a window is worth, and how it stood at the last reading."""

    kind: str
    """`five_hour` or `seven_day`."""
    usd_per_percent: float
    used: float | None = None
    """The share that was used. None if the window has reset since the last reading."""
    resets_in_s: float | None = None

    @property
    def length_s(self) -> float:
        """The time from its opening to its reset."""
        return WEEKLY_WINDOW_S if self.kind == "seven_day" else SESSION_WINDOW_S


def is_share(value: Any) -> bool:
    """Return whether an amount is written in percent, and not in dollars."""
    return isinstance(value, str) and value.strip().endswith("%")


def percent_in(text: str) -> float:
    """Return the 40 of `40%`. It may be over 100, for a job of several windows. Raises BadValueError."""
    try:
        percent = float(text.strip()[:-1]) if is_share(text) else 0
    except ValueError:
        percent = 0
    if not 0 < percent < 1e6:
        raise BadValueError(f"`{text}` is not a share of your usage window above 0, such as `40%`.")
    return percent
