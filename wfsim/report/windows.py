"""The words for a subscription's usage windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wfsim.model import units

if TYPE_CHECKING:
    from wfsim.forecast.results import WindowShare

WINDOW_NAMES = {"five_hour": "five-hour", "seven_day": "weekly"}
_NEARLY_SURE = 0.9


def tightest(shares: Sequence[WindowShare]) -> WindowShare | None:
    """Return the window that is likeliest to run out or, where they are alike, that the job takes most of."""
    return max(shares, key=lambda own: (round(1 - own.fits_chance, 1), own.share.p50), default=None)


def may_run_out(own: WindowShare) -> bool:
    """Return whether the window runs out under the job often enough to say so."""
    return own.fits_chance < _NEARLY_SURE


def standing(own: WindowShare) -> str:
    """Return a job's share of a window, and whether it fits."""
    return f"About {units.percent(own.share.p50)} of your {WINDOW_NAMES[own.kind]} window: {fitting(own)}."


def fitting(own: WindowShare) -> str:
    """Return whether a job fits in what is left of a window."""
    room = "an unused one" if own.left is None else f"the {units.percent(own.left)} that was left"
    if own.fits_chance >= _NEARLY_SURE:
        is_saved_by_reset = own.share.p50 > (1 if own.left is None else own.left)
        if is_saved_by_reset:
            return "it fits, since the window resets meanwhile"
        return f"it fits in {room}"
    if own.fits_chance <= 1 - _NEARLY_SURE:
        return f"it does not fit in {room}"
    return f"{units.runs(1 - own.fits_chance)} do not fit in {room}"


def remedy(own: WindowShare) -> str:
    """Return what to do about a job that may not fit."""
    if own.share.p50 > 1 or own.left is None:
        return f"Spread it over several {WINDOW_NAMES[own.kind]} windows, or take on less."
    return f"Start after your {WINDOW_NAMES[own.kind]} window resets, or run a part of it now."
