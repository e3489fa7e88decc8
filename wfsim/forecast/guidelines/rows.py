"""A row for each way to meet a guideline: how much of the work it does, and at what cost for an item."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from wfsim.forecast.compare.rows import Row, cost_ratio, time_ratio
from wfsim.forecast.guidelines.resizing import LESS_WORK, Option, items_in
from wfsim.forecast.results import Estimate
from wfsim.model.arrays import Floats
from wfsim.model.spread import Spread, tidy


@dataclass(frozen=True, kw_only=True)
class GuidelineRow(Row):
    """One way to meet one guideline, or the workflow as written."""

    guideline: str | None
    """None for the workflow as written."""
    way: str
    fits: bool
    work_share: float | None
    usd_per_item: float | None
    reason: str
    """What was changed, or why it cannot fit."""


def guideline_row(option: Option, estimate: Estimate | None, as_written: Estimate) -> GuidelineRow:
    """Return an option's row. It has no figures if the option has no estimate."""
    row = GuidelineRow(
        label=f"{option.guideline}, {option.way}" if option.guideline else option.way,
        estimate=estimate,
        values={},
        usd_ratio=None,
        seconds_ratio=None,
        guideline=option.guideline,
        way=option.way,
        fits=estimate is not None,
        work_share=None,
        usd_per_item=None,
        reason=option.reason,
    )
    if estimate is None:
        return row
    is_capped = option.way == LESS_WORK
    return replace(
        row,
        usd_ratio=cost_ratio(estimate, as_written),
        seconds_ratio=time_ratio(estimate, as_written),
        work_share=_work_share(estimate, as_written, is_capped=is_capped),
        usd_per_item=_usd_per_item(estimate, as_written, is_capped=is_capped),
    )


def _work_share(estimate: Estimate, as_written: Estimate, *, is_capped: bool) -> float:
    """Return how much of the job a row does, after its cap on items and whatever cuts a launch short."""
    share = float(_shares(estimate.launch.usd.sum(), estimate.job.usd.sum()))
    if is_capped:  # the step that loses most decides
        share *= _shares(estimate.outcomes.work.sum(axis=1), as_written.outcomes.work.sum(axis=1)).min(
            initial=1
        )
    return tidy(share)


def _usd_per_item(estimate: Estimate, as_written: Estimate, *, is_capped: bool) -> float | None:
    """Return what an item would cost to finish, so that a limit makes no row look cheap."""
    whole_work = as_written.outcomes.work
    items = items_in(as_written)
    if is_capped:
        items = items * _shares(estimate.outcomes.work, whole_work).min(axis=0, initial=1)
    typical_items = Spread.of(items).p50
    if not len(whole_work) or not typical_items:
        return None
    return tidy(estimate.job.spread_usd.p50 / typical_items)


def _shares(parts: Floats, wholes: Floats) -> Floats:
    """Return each part as a share of its whole: at most 1, and 1 where the whole is nothing."""
    shares = np.minimum(parts / np.maximum(wholes, 1e-12), 1)
    return np.where(wholes > 0, shares, 1)
