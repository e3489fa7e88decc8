"""Finds the cheapest and the fastest row, among those that do the job."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfsim.forecast.compare.findings import NEGLIGIBLE, Ranking, Win
from wfsim.forecast.compare.rows import mean_items, paired_ratio, whole_seconds, whole_usd
from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import Estimate
from wfsim.model.arrays import Floats
from wfsim.model.quantity import Unit

_LIKELY = 0.5
_SURE_ENOUGH = 0.95
_CHANCE_SLACK = 0.05
_FAILING_SHARE = 0.1
"""A row is left out if its share of failed agents is this much above the lowest."""
_STANDARD_ERRORS = 3.5
_ALIKE_SHARE = 0.1
"""Rows are alike only if they differ by less than this at both ends of the range."""
_FEW_TRIALS = 30
_LOG_RATIO_SD = 0.4
"""How much the ratio of two unrelated runs varies. It stands in where the trials are too few to show that."""


def rank(labels: Sequence[str], estimates: Sequence[Estimate], *, is_one_workflow: bool) -> Ranking:
    """Return the findings about these rows.

    A run that is cut short is cheap for the wrong reason. So rows are compared on their whole jobs, and one
    that finishes less often, loses more of its agents, or has more calls with no price, cannot win.
    """
    items = _differing_items(estimates) if is_one_workflow else None
    surest_chance = max(estimate.chance.finishes for estimate in estimates)
    least_chance = min(surest_chance, _SURE_ENOUGH) - _CHANCE_SLACK
    finishing = [estimate for estimate in estimates if estimate.chance.finishes >= least_chance]
    fewest_unpriced = min(len(unpriced_calls(estimate)) for estimate in finishing)
    priced = [estimate for estimate in finishing if len(unpriced_calls(estimate)) == fewest_unpriced]
    most_failed_share = min(_failed_share(estimate) for estimate in priced) + _FAILING_SHARE

    contenders = []
    usd = []
    seconds = []
    left_out = {}
    failing = {}
    partly_priced = []
    for place, (label, estimate) in enumerate(zip(labels, estimates, strict=True)):
        if estimate.chance.finishes < least_chance:
            left_out[label] = estimate.chance.finishes
        elif len(unpriced_calls(estimate)) > fewest_unpriced:
            partly_priced.append(label)
        elif _failed_share(estimate) > most_failed_share:
            failing[label] = _failed_share(estimate)
        else:
            own_items = items[place] if items else 1.0
            contenders.append(label)
            usd.append(whole_usd(estimate) / own_items)
            seconds.append(whole_seconds(estimate) / own_items)

    is_any_likely = surest_chance >= _LIKELY
    is_exact = all(estimate.workflow.is_exact for estimate in estimates)
    has_few_trials = estimates[0].trials < _FEW_TRIALS and not is_exact
    least_sd = _LOG_RATIO_SD if has_few_trials else 0.0
    return Ranking(
        items=tuple(items) if items else None,
        is_any_likely_to_finish=is_any_likely,
        contenders=tuple(contenders),
        left_out=left_out,
        failing=failing,
        partly_priced=tuple(partly_priced),
        stopped=_stop_chances(labels, estimates),
        cheapest=_win(contenders, usd, least_sd) if is_any_likely else None,
        fastest=_win(contenders, seconds, least_sd) if is_any_likely else None,
        are_costs_alike=_are_alike(usd),
        are_times_alike=_are_alike(seconds),
        has_few_trials=has_few_trials,
    )


def _stop_chances(labels: Sequence[str], estimates: Sequence[Estimate]) -> dict[str, float]:
    """Return how often the plugin's cap stops each row, or nothing if it treats them all alike."""
    chances = [estimate.cap.chance if estimate.cap else 0.0 for estimate in estimates]
    are_caps_alike = len({estimate.workflow.settings.cap_usd for estimate in estimates}) == 1
    if not any(chances) or (are_caps_alike and max(chances) - min(chances) < _CHANCE_SLACK):
        return {}
    return dict(zip(labels, chances, strict=True))


def _failed_share(estimate: Estimate) -> float:
    return float(estimate.outcomes.failed_agents.sum() / max(estimate.outcomes.agents.sum(), 1))


def _win(labels: Sequence[str], figures: Sequence[Floats], least_sd: float) -> Win | None:
    """Return the lowest rows against the first, or against the highest if the first is among them."""
    is_known_in_all = ~np.isnan(figures).any(axis=0)
    if not is_known_in_all.any():
        return None
    means = np.array([own[is_known_in_all].mean() for own in figures])
    lowest = figures[int(means.argmin())]
    beaten = [place for place, own in enumerate(figures) if _is_clearly_lower(lowest, own, least_sd)]
    if not beaten:
        return None
    best, *tied = [place for place in range(len(figures)) if place not in beaten]
    other = 0 if 0 in beaten else max(beaten, key=lambda place: means[place])
    ratio = paired_ratio(lowest, figures[other])
    if ratio is None:
        return None
    return Win(
        winner=labels[best], tied=tuple(labels[place] for place in tied), against=labels[other], ratio=ratio
    )


def _are_alike(figures: Sequence[Floats]) -> bool:
    """Return whether every row is close to the first: typically, and at both ends of the range."""
    for own in figures[1:]:
        if np.array_equal(own, figures[0]) and not np.isnan(own).any():
            continue
        ratio = paired_ratio(own, figures[0])
        if ratio is None or abs(ratio.p50 - 1) > NEGLIGIBLE:
            return False
        if ratio.p10 < 1 - _ALIKE_SHARE or ratio.p90 > 1 + _ALIKE_SHARE:
            return False
    return True


def _is_clearly_lower(own: Floats, other: Floats, least_sd: float) -> bool:
    """Return whether one row is typically lower than another, by enough to matter and by more than luck explains."""
    ratio = paired_ratio(own, other)
    if ratio is None or ratio.p50 > 1 - NEGLIGIBLE:
        return False
    are_positive = (own > 0) & (other > 0)
    if not are_positive.any():
        return True
    log_ratios = np.log(own[are_positive] / other[are_positive])
    standard_error = max(log_ratios.std(), least_sd) / np.sqrt(len(log_ratios))
    return bool(log_ratios.mean() + _STANDARD_ERRORS * standard_error < 0)


def _differing_items(estimates: Sequence[Estimate]) -> list[float] | None:
    """Return the items of each row's first outermost step, if they differ. Doing less must not look like a saving."""
    items = [mean_items(estimate) for estimate in estimates]
    if not any(items):  # a script's size may show only in its inputs
        items = _differing_input(estimates) or items
    if 0 < min(items) < max(items) * (1 - NEGLIGIBLE):
        return items
    return None


def _differing_input(estimates: Sequence[Estimate]) -> list[float] | None:
    """Return each row's value of the first count in which the rows differ."""
    row_inputs = [estimate.workflow.inputs for estimate in estimates]
    for name, value in row_inputs[0].items():
        if value.unit is not Unit.COUNT:
            continue
        sizes = [inputs[name].median if name in inputs else 0 for inputs in row_inputs]
        if len(set(sizes)) > 1:
            return sizes
    return None
