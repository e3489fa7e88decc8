"""A forecast's warnings as every report shows them: the risks by rank, and then the notes."""

from __future__ import annotations

from wfsim.forecast.results import Estimate
from wfsim.forecast.warnings import about_relaunches
from wfsim.model.notice import Notice, Rank, ranked
from wfsim.report import windows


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
    window = windows.tightest(estimate.windows)
    if window and windows.may_run_out(window):
        found.append(windows.as_notice(window))
    return found
