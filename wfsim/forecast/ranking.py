"""Finds the cheapest and the fastest row of a comparison, among those that do the job, and says so in words.

The verdict is made from a `Ranking` alone. It is worded here, and not in `report`, because JSON carries it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.quantity import Unit
from wfsim.model.spread import Spread, percentile
from wfsim.model.workflow import Workflow

NEGLIGIBLE = 0.03
"""A difference of less than this share counts as none."""

_EVEN_CHANCE = 0.5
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

_MOST_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Win:
    """The best row in cost or in time, against another. Rows go by their labels."""

    winner: str
    tied: tuple[str, ...]
    """The later rows that cannot be told from the winner."""
    against: str
    ratio: Spread
    """The lowest of the winner and those tied with it, over the other, trial by trial."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The findings about the rows of several workflows, or of `--vary`."""

    items: tuple[float, ...] | None
    """Each row's items, where the rows do different amounts of work."""
    is_any_likely_to_finish: bool
    contenders: tuple[str, ...]
    """The rows that finish about as often as the surest."""
    left_out: dict[str, float]
    """The other rows, each with its chance to finish."""
    failing: dict[str, float]
    """The rows that are left out since many more of their agents fail, each with the share that do."""
    partly_priced: tuple[str, ...]
    """The rows that are left out since they have calls with no price, which the others have not."""
    stopped: dict[str, float]
    """Each row's chance of a stop at the plugin's cap, where the rows differ in that. A stop bars no row from a win."""
    cheapest: Win | None
    """None if no contender is clearly cheaper than another."""
    fastest: Win | None
    are_costs_alike: bool
    """Whether the contenders cost nearly the same, trial by trial. With no winner they may still differ widely."""
    are_times_alike: bool
    has_few_trials: bool
    """Whether the trials are so few that a real difference could pass for a tie."""

    @property
    def is_per_item(self) -> bool:
        """Whether the rows are judged by the item, since they do different amounts of work."""
        return self.items is not None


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
            usd.append(_whole_usd(estimate) / own_items)
            seconds.append(_whole_seconds(estimate) / own_items)

    stops = [estimate.cap.chance if estimate.cap else 0.0 for estimate in estimates]
    do_caps_differ = _differ(estimate.workflow.settings.cap_usd for estimate in estimates)
    do_stops_differ = any(stops) and (do_caps_differ or max(stops) - min(stops) >= _CHANCE_SLACK)

    is_any_likely = surest_chance >= _EVEN_CHANCE
    is_exact = all(estimate.workflow.is_exact for estimate in estimates)
    has_few_trials = estimates[0].trials < _FEW_TRIALS and not is_exact
    least_sd = _LOG_RATIO_SD if has_few_trials else 0.0
    return Ranking(
        items=items,
        is_any_likely_to_finish=is_any_likely,
        contenders=tuple(contenders),
        left_out=left_out,
        failing=failing,
        partly_priced=tuple(partly_priced),
        stopped=dict(zip(labels, stops, strict=True)) if do_stops_differ else {},
        cheapest=_win(contenders, usd, least_sd) if is_any_likely else None,
        fastest=_win(contenders, seconds, least_sd) if is_any_likely else None,
        are_costs_alike=_are_alike(usd),
        are_times_alike=_are_alike(seconds),
        has_few_trials=has_few_trials,
    )


def _failed_share(estimate: Estimate) -> float:
    return float(estimate.outcomes.failed_agents.sum() / max(estimate.outcomes.agents.sum(), 1))


def _win(labels: Sequence[str], figures: Sequence[Floats], least_sd: float) -> Win | None:
    """Return the lowest rows against the first, or against the highest if the first is among them."""
    is_known_in_all = ~np.isnan(figures).any(axis=0)
    if not is_known_in_all.any():
        return None
    typical = np.array([percentile(own[is_known_in_all], 50) for own in figures])
    lowest = figures[int(typical.argmin())]
    beaten = [place for place, own in enumerate(figures) if _is_clearly_lower(lowest, own, least_sd)]
    if not beaten:
        return None
    winner, *tied = [label for place, label in enumerate(labels) if place not in beaten]
    other = 0 if 0 in beaten else max(beaten, key=lambda place: typical[place])
    ratio = _paired_ratio(lowest, figures[other])
    if ratio is None:
        return None
    return Win(winner=winner, tied=tuple(tied), against=labels[other], ratio=ratio)


def _are_alike(figures: Sequence[Floats]) -> bool:
    """Return whether every row is close to the first: typically, and at both ends of the range."""
    for own in figures[1:]:
        if np.array_equal(own, figures[0]) and not np.isnan(own).any():
            continue
        ratio = _paired_ratio(own, figures[0])
        if ratio is None or abs(ratio.p50 - 1) > NEGLIGIBLE:
            return False
        if ratio.p10 < 1 - _ALIKE_SHARE or ratio.p90 > 1 + _ALIKE_SHARE:
            return False
    return True


def _is_clearly_lower(own: Floats, other: Floats, least_sd: float) -> bool:
    """Return whether one row is typically lower than another, by enough to matter and by more than luck explains."""
    ratio = _paired_ratio(own, other)
    if ratio is None or ratio.p50 > 1 - NEGLIGIBLE:
        return False
    are_positive = (own > 0) & (other > 0)
    if not are_positive.any():
        return True
    log_ratios = np.log(own[are_positive] / other[are_positive])
    standard_error = max(log_ratios.std(), least_sd) / np.sqrt(len(log_ratios))
    return bool(log_ratios.mean() + _STANDARD_ERRORS * standard_error < 0)


def _differing_items(estimates: Sequence[Estimate]) -> tuple[float, ...] | None:
    """Return the items of each row's first outermost step, if they differ. Doing less must not look like a saving."""
    items = tuple(typical_items(estimate) for estimate in estimates)
    if not any(items):  # a script's size may show only in the first count in which the rows differ
        row_inputs = [estimate.workflow.inputs for estimate in estimates]
        for name, one in row_inputs[0].items():
            sizes = tuple(inputs[name].quantity.median if name in inputs else 0 for inputs in row_inputs)
            if one.is_named and one.quantity.unit is Unit.COUNT and _differ(sizes):
                items = sizes
                break
    if 0 < min(items) < max(items) * (1 - NEGLIGIBLE):
        return items
    return None


def ratios(estimate: Estimate, reference: Estimate) -> tuple[Spread | None, Spread | None]:
    """Return one whole job's cost and time over another's, trial by trial. Each is None if no trial shows both."""
    # More calls with no price would look like a saving.
    if len(unpriced_calls(estimate)) != len(unpriced_calls(reference)):
        return None, None
    usd_ratio = _paired_ratio(_whole_usd(estimate), _whole_usd(reference))
    return usd_ratio, _paired_ratio(_whole_seconds(estimate), _whole_seconds(reference))


def typical_items(estimate: Estimate) -> float:
    """Return the items of the first outermost step in a typical run. It is 0 if there is no such step."""
    return percentile(estimate.outcomes.work[:1].sum(axis=0), 50)


def _whole_usd(estimate: Estimate) -> Floats:
    """Return the cost of each trial's whole job; NaN where it is not known."""
    return np.where(estimate.job.is_paired, estimate.job.usd, np.nan)


def _whole_seconds(estimate: Estimate) -> Floats:
    """Return the time of each trial's whole job; NaN where it is not known."""
    return np.where(estimate.job.is_timed, estimate.job.seconds, np.nan)


def _paired_ratio(values: Floats, reference: Floats) -> Spread | None:
    """Return the ratio of two rows' figures, over the trials in which both are known and the reference is not 0."""
    comparable = (reference > 0) & ~np.isnan(values)
    if not comparable.any():
        return None
    return Spread.of(values[comparable] / reference[comparable])


class Unmodelled(Enum):
    """A kind of difference. Its value is the comparison's note about it."""

    EFFORT = "Effort's cost is assumed from published benchmarks. Its gain in quality is left out."
    MODEL = "A model's quality is not modelled. Its tokens are those of others' runs on it or its nearest relative."
    GUIDELINE = "A size guideline or ultracode only moves the Large workflow warning in these rows."
    CLIENT = "The client's version changes only what a relaunch costs. See `wfsim relaunch`."
    SLOTS = "No rate limit is assumed. Add yours with `--set rate_limit=start` (or build, scale)."


def unmodelled_differences(workflows: Sequence[Workflow]) -> list[Unmodelled]:
    """Return the kinds of difference that there are between these rows' workflows."""
    settings = [workflow.settings for workflow in workflows]
    # Rows are compared stage by stage or, if their stages are not the same, in what they use at all.
    do_stages_differ = _differ(tuple(stage.name for stage in workflow.stages) for workflow in workflows)
    in_use = frozenset if do_stages_differ else tuple
    differs = {
        Unmodelled.EFFORT: _differ(in_use(workflow.asked_efforts) for workflow in workflows),
        Unmodelled.MODEL: _differ(in_use(own.model for own in workflow.tariffs) for workflow in workflows),
        Unmodelled.GUIDELINE: _differ((own.size_guideline, own.ultracode) for own in settings),
        Unmodelled.CLIENT: _differ(own.client for own in settings),
        Unmodelled.SLOTS: _differ(own.slots for own in settings)
        and not any(own.rate_limit for own in settings),
    }
    return [kind for kind in Unmodelled if differs[kind]]


def _differ(values: Iterable[Hashable]) -> bool:
    return len(set(values)) > 1


def verdict_sentences(ranking: Ranking, differences: Sequence[Unmodelled]) -> tuple[str, ...]:
    """Return the sentences of the verdict, the main one first."""
    if not ranking.is_any_likely_to_finish:
        return ("None of them is likely to finish.",)
    sentences = []
    if len(ranking.contenders) > 1:
        sentences += _contest(ranking, differences)
    if ranking.stopped:
        place = len(sentences) if ranking.cheapest or ranking.fastest else 0
        sentences.insert(place, _stopped(ranking.stopped))
    if ranking.left_out:
        sentences.append(_left_out(ranking))
    if ranking.failing:
        worst = max(ranking.failing, key=lambda label: ranking.failing[label])
        share = units.percent(ranking.failing[worst])
        sentences.append(
            f"Rows that lose work to failed agents are left out: in {worst}, {share} of them fail."
        )
    if ranking.partly_priced:
        names = units.listed(ranking.partly_priced, _MOST_NAMED)
        sentences.append(f"Rows that have calls with no price are left out: {names}.")
    return tuple(sentences) or ("Give `--vary` a second value to compare with.",)


def _contest(ranking: Ranking, differences: Sequence[Unmodelled]) -> list[str]:
    """Return who wins in cost and in time, or why nobody does."""
    basis = " per item" if ranking.is_per_item else ""
    on_each_measure = [
        _on_measure("cost", "cheaper", "cheapest", ranking.cheapest, ranking.are_costs_alike, basis),
        _on_measure("time", "faster", "fastest", ranking.fastest, ranking.are_times_alike, basis),
    ]
    if ranking.cheapest or ranking.fastest:
        return on_each_measure
    if Unmodelled.EFFORT in differences:
        return ["These rows differ in effort, but not by enough to tell.", "Run a pilot of each."]
    if Unmodelled.GUIDELINE in differences:
        return ["What these settings make Claude write is not modelled here.", "Try `--guidelines`."]
    if ranking.has_few_trials:
        return ["So few trials cannot tell these rows apart.", "Raise `--trials`."]
    if ranking.stopped and ranking.are_costs_alike:
        return [f"The job itself costs the same{basis} in each, and a resume finishes it."]
    if ranking.are_costs_alike and ranking.are_times_alike:
        return [f"The differences in cost and time{basis} are negligible.", "It is a tie."]
    return on_each_measure


def _on_measure(measure: str, better: str, best: str, win: Win | None, are_alike: bool, basis: str) -> str:
    if win:
        who = f"{win.winner} is {best}"
        if win.tied:
            who = f"{units.listed([win.winner, *win.tied])} tie for {best}"
        return f"{who}{basis}, at {ratio_in_words(win.ratio)} the {measure} of {win.against}."
    if are_alike:
        return f"The difference in {measure}{basis} is negligible."
    return f"No row is clearly {better}{basis}."


def ratio_in_words(ratio: Spread) -> str:
    """Return `×0.62 (×0.55 to ×0.70)`, or only the first if the ends read the same."""
    low, typical, high = map(units.ratio, (ratio.p10, ratio.p50, ratio.p90))
    return typical if low == high else f"{typical} ({low} to {high})"


def _stopped(chances: dict[str, float]) -> str:
    """Return how often the plugin's cap stops the row that it stops least, and the one that it stops most."""
    least = min(chances, key=lambda label: chances[label])
    most = max(chances, key=lambda label: chances[label])
    if chances[least] == chances[most]:
        return f"The plugin's cap stops {units.runs(chances[most])} in every row."
    seldom = units.runs(chances[least]) if chances[least] else "no run"
    return f"The plugin's cap stops {seldom} with {least}, and {units.runs(chances[most])} with {most}."


def _left_out(ranking: Ranking) -> str:
    """Return why some rows were not ranked, with the worst of them as the example."""
    if len(ranking.contenders) == 1:
        start = f"{ranking.contenders[0]} is the surest to finish"
    else:
        start = "Rows that finish less often are left out"
    worst = min(ranking.left_out, key=lambda label: ranking.left_out[label])
    chance = ranking.left_out[worst]
    if chance:
        return f"{start}: {worst} finishes in {units.runs(chance)}."
    return f"{start}: {worst} does not finish."
