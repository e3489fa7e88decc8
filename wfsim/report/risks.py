"""A forecast's warnings as every report shows them: the risks by rank, and then the notes."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.forecast.results import Estimate, WindowShare
from wfsim.forecast.warnings import about_relaunches
from wfsim.model.notice import Notice, Rank, ranked
from wfsim.notices import about_forecast
from wfsim.notices.about_forecast import NEARLY_SURE


def main_risks(estimate: Estimate) -> list[Notice]:
    """Return the warnings that are risks, the gravest first."""
    return ranked(warning for warning in _all_warnings(estimate) if warning.rank is not Rank.NOTE)


def notes(estimate: Estimate) -> list[str]:
    """Return what is good to know, and is no risk."""
    return [warning.message for warning in _all_warnings(estimate) if warning.rank is Rank.NOTE]


def _all_warnings(estimate: Estimate) -> list[Notice]:
    """Return an estimate's warnings, with the two that its JSON gives as figures: `to_finish` and `windows`."""
    found = list(estimate.warnings)
    if relaunches := about_relaunches(estimate):
        found.append(relaunches)
    window = tightest_window(estimate.windows)
    if window and may_run_out(window):
        found.append(about_window(window))
    return found


def tightest_window(shares: Sequence[WindowShare]) -> WindowShare | None:
    """Return the window that is likeliest to run out or, where they are alike, that the job takes most of."""
    return max(shares, key=lambda own: (round(1 - own.fits_chance, 1), own.share.p50), default=None)


def may_run_out(own: WindowShare) -> bool:
    """Return whether the window runs out under the job often enough to say so."""
    return own.fits_chance < NEARLY_SURE


def about_window(own: WindowShare) -> Notice:
    """Return a job's share of a window, and whether it fits, as a warning."""
    return about_forecast.window(
        chance=1 - own.fits_chance, kind=own.kind, share=own.share.p50, left=own.left
    )
