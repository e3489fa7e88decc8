"""The rows of a comparison as a page shows them: their figures, and how each stands in the verdict."""

from __future__ import annotations

from dataclasses import dataclass

from wfsim.forecast.compare import BestBatching, Comparison, GuidelineFindings, GuidelineRow, Row, Saving
from wfsim.forecast.guidelines import LIKELY, SAME_WORK
from wfsim.forecast.ranking import NEGLIGIBLE, Ranking, Win
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.report.whole_job import whole_cost


@dataclass(frozen=True)
class Badge:
    """A few words beside a row's label."""

    text: str
    kind: str
    """Its CSS class: `wins`, `ties`, `doubt` or `loses`. Only a clear and single winner `wins`."""


@dataclass(frozen=True)
class Standing:
    """One row of the table. A figure is None where no simulated run shows it for the whole job."""

    row: Row
    badges: list[Badge]
    usd: Spread | None = None
    seconds: Spread | None = None
    usd_per_item: float | None = None


def standings(comparison: Comparison) -> list[Standing]:
    """Return each row with its figures and badges."""
    return [_standing(comparison, place) for place in range(len(comparison.rows))]


def is_level(ratio: Spread) -> bool:
    """Return whether a ratio is too near 1 to count, by the measure that the verdict uses."""
    return abs(ratio.p50 - 1) < NEGLIGIBLE


def _standing(comparison: Comparison, place: int) -> Standing:
    row = comparison.rows[place]
    estimate = row.estimate
    if estimate is None:
        return Standing(row, badges=[])

    findings = comparison.findings
    usd = whole_cost(estimate)
    usd_per_item = None
    badges = []
    if isinstance(findings, Ranking):
        badges = _ranking_badges(row.label, findings)
        if findings.items and usd:
            # The ranking goes by the mean. Two rows' medians can lie the other way round.
            usd_per_item = usd.mean / findings.items[place]
    elif isinstance(row, GuidelineRow):
        badges = _guideline_badges(row, findings)
        usd_per_item = row.usd_per_item

    chance = estimate.chance.finishes
    if chance == 0:
        badges.append(Badge("does not finish", "loses"))
    elif chance < LIKELY:
        badges.append(Badge("may be cut short", "loses"))
    if estimate.cap and estimate.cap.chance > 1 - LIKELY:
        badges.append(Badge(f"the cap stops {units.runs(estimate.cap.chance)}", "doubt"))
    return Standing(
        row,
        badges=badges,
        usd=usd,
        seconds=estimate.job.whole_seconds,
        usd_per_item=usd_per_item,
    )


def _ranking_badges(label: str, ranking: Ranking) -> list[Badge]:
    """Return what a row wins or ties in, or that it was not ranked."""
    if label in ranking.partly_priced:
        return [Badge("not ranked: some calls have no price", "loses")]
    if label in ranking.failing:
        return [Badge(f"not ranked: {units.percent(ranking.failing[label])} of agents fail", "loses")]
    if label in ranking.left_out:
        return [Badge("not ranked", "ties")]
    if len(ranking.contenders) < 2 or not ranking.is_any_likely_to_finish:
        return []
    basis = " per item" if ranking.is_per_item else ""
    badges = [
        _contest_badge(label, ranking.cheapest, title=f"cheapest{basis}", measure=f"cost{basis}"),
        _contest_badge(label, ranking.fastest, title=f"fastest{basis}", measure=f"time{basis}"),
    ]
    return [badge for badge in badges if badge]


def _contest_badge(label: str, win: Win | None, *, title: str, measure: str) -> Badge | None:
    if win is None:
        return Badge(f"tie in {measure}", "ties")
    if label not in (win.winner, *win.tied):
        return None
    if win.tied:
        return Badge(f"tied for {title}", "ties")
    return Badge(title, "wins")


def _guideline_badges(row: GuidelineRow, findings: GuidelineFindings) -> list[Badge]:
    """Return the verdict on batching, for the row that it is about."""
    best = findings.batching
    if not isinstance(best, BestBatching) or row.way != SAME_WORK or row.guideline != best.guideline:
        return []
    if best.saving is Saving.SURE:
        return [Badge("cheapest for the same work", "wins")]
    if best.saving is Saving.OPEN:
        return [Badge("may or may not save money", "doubt")]
    return [Badge("saves no money", "ties")]
