"""How a comparison's rows are costed, in the terminal and on a page: a run cut short must never look cheap."""

from __future__ import annotations

from wfsim.forecast.compare import Comparison
from wfsim.forecast.results import Estimate
from wfsim.model.spread import Spread
from wfsim.report.sentences import SURE_CHANCE

WHOLE_JOB_NOTE = "Costs are those of the whole job, even where a limit cuts a run short."


def whole_cost(estimate: Estimate) -> Spread | None:
    """Return the cost of the whole job, or None if every simulated run ends on an error before that shows."""
    if not estimate.job.is_whole.any():
        return None
    return estimate.job.spread_usd


def may_be_cut_short(comparison: Comparison) -> bool:
    """Return whether some row's runs fail to finish often enough to say so."""
    return any(row.estimate and row.estimate.unstopped_chance < SURE_CHANCE for row in comparison.rows)
