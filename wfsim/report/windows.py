"""The words for a subscription's usage windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wfsim.model.notice import Notice
from wfsim.notices import about_forecast
from wfsim.notices.about_forecast import NEARLY_SURE

if TYPE_CHECKING:
    from wfsim.forecast.results import WindowShare


def tightest(shares: Sequence[WindowShare]) -> WindowShare | None:
    """Return the window that is likeliest to run out or, where they are alike, that the job takes most of."""
    return max(shares, key=lambda own: (round(1 - own.fits_chance, 1), own.share.p50), default=None)


def may_run_out(own: WindowShare) -> bool:
    """Return whether the window runs out under the job often enough to say so."""
    return own.fits_chance < NEARLY_SURE


def as_notice(own: WindowShare) -> Notice:
    """Return a job's share of a window, and whether it fits, as a warning."""
    return about_forecast.window(
        chance=1 - own.fits_chance, kind=own.kind, share=own.share.p50, left=own.left
    )


def standing(own: WindowShare) -> str:
    """Return a job's share of a window, and whether it fits."""
    return as_notice(own).message
