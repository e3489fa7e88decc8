"""How a forecast stands against the user's limits: the dollar cap of `claude -p`, a usage limit and rate limits.

No data shows how often agents ask the advisor, so no forecast includes it. Caps and budgets leave room for it instead.
"""

from __future__ import annotations

import math

import numpy as np

from wfsim.forecast.job import Job
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import BudgetRisk, PeakMinute, RateRisk, SuggestedCap, WindowUse
from wfsim.forecast.sizes import Crossing, SizeCurve, crossing
from wfsim.forecast.throttle import gauges
from wfsim.forecast.trials import Study
from wfsim.model.arrays import Floats, Ints
from wfsim.model.client import MAX_SLOTS
from wfsim.model.model_names import chosen_model
from wfsim.model.prices import Tariff, tariff_for
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import window_usd
from wfsim.shell import with_variable

CALLS_PER_AGENT = 2
"""Assumed: one before an agent settles on an approach, and one before it calls the work done."""
_OUTPUT_TOKENS_PER_CALL = 1_600
"""Anthropic documents 1,400 to 1,800, with thinking."""

_CENT = 0.01
_PERCENT_BELOW_CAP = 98
_JUST_ABOVE = 1.001
_ABOVE_TYPICAL = 1.2
_MOST_RUNS = 0.5

_SAFE_SHARE = 0.9
_SCOUTS = 9
_SUSPECT_SHARE = 0.25
_LEAST_SUSPECTS = 64


def advisor_tariff(settings: Settings) -> Tariff | None:
    """Return how the advisor is billed, or None if it is off. One with no known price is priced like Opus."""
    if not settings.advisor_model:
        return None
    lenient = settings.model_copy(update={"unknown_models_like": "opus"})
    return tariff_for(chosen_model(settings.advisor_model, settings), lenient)


def advisor_usd(settings: Settings, outcomes: Outcomes) -> Floats:
    """Return the room to leave for the advisor in each trial.

    A call reads the agent's whole context, uncached. Each is priced at the last context, which is the largest.
    """
    tariff = advisor_tariff(settings)
    if tariff is None:
        return np.zeros_like(outcomes.usd)
    input_usd = outcomes.displayed_tokens * tariff.rates.input / 1e6
    output_usd = outcomes.agents * _OUTPUT_TOKENS_PER_CALL * tariff.rates.output / 1e6
    return CALLS_PER_AGENT * (input_usd + output_usd)


def suggested_cap(workflow: Workflow, first: Outcomes, job: Job) -> SuggestedCap | None:
    """Return a round figure above 98 runs in 100, and always some way above the typical one.

    None if most runs are too large to finish: no cap is of use to a job that should not be launched.
    """
    is_too_large = job.outgrows | first.too_long
    if is_too_large.mean() > _MOST_RUNS:
        return None
    # A run that ends early on an error is cheap for the wrong reason.
    is_healthy = job.is_whole & ~first.item_cap
    launch_usd = np.where(first.uncut_refused & ~job.outgrows, job.usd, first.uncut_usd)
    launch_usd = launch_usd + advisor_usd(workflow.settings, first)
    least_usd = max(_CENT, _least_cap_usd(launch_usd))
    if is_healthy.any():
        least_usd = max(least_usd, _least_cap_usd(launch_usd[is_healthy]))

    cap_usd = _rounded_up(least_usd)
    launch = (
        f'claude -p "PROMPT" --max-budget-usd {cap_usd:.10g} --allowedTools Workflow --output-format json'
    )
    command = with_variable("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", 0, launch)
    return SuggestedCap(usd=cap_usd, chance=tidy((first.uncut_usd >= cap_usd).mean()), command=command)


def budget_risk(workflow: Workflow, first: Outcomes, job: Job) -> BudgetRisk | None:
    """Return what becomes of the runs that the user's cap kills, or None if it kills none."""
    cap_usd = workflow.settings.max_budget_usd
    if cap_usd is None or not first.killed.any():
        return None
    killed = first.take(first.killed)
    useful_usd = killed.usd - killed.unfinished_usd
    return BudgetRisk(
        kill_chance=tidy(first.killed.mean()),
        overshoot_usd=Spread.of(killed.usd - cap_usd),
        lost_usd=Spread.of(killed.unfinished_usd),
        work_left_share=Spread.of(1 - useful_usd / np.maximum(job.usd[first.killed], killed.usd)),
    )


def _least_cap_usd(usd: Floats) -> float:
    """Return the lowest cap that would do for runs of these costs."""
    high_usd = percentile(usd, _PERCENT_BELOW_CAP)
    return max(high_usd * _JUST_ABOVE, percentile(usd, 50) * _ABOVE_TYPICAL)


def _rounded_up(usd: float) -> float:
    """Return the next round figure: 10, 11, ... 29, 30, 35, 40, ... 100, 110."""
    exponent = math.floor(math.log10(usd))
    step_usd = max(10.0 ** (exponent - 1), _CENT)
    if tidy(usd / 10.0**exponent) >= 3:
        step_usd *= 5
    return tidy(math.ceil(usd / step_usd) * step_usd)


def window_use(study: Study, workflow: Workflow, first: Outcomes, job: Job) -> WindowUse | None:
    """Return how much of a usage window the job takes, or None if the user has given no usage limit."""
    limit = workflow.settings.usage_limit
    if limit is None:
        return None
    whole_window_usd = window_usd(limit, study.draws(workflow, np.arange(study.trials)))
    waits = first.waited_s > 0
    return WindowUse(
        share=Spread.of((job.usd / whole_window_usd)[job.counted]),
        wait_chance=tidy(waits.mean()),
        fail_chance=tidy(first.refused.mean()),
        wait_s=Spread.of(first.waited_s[waits]) if waits.any() else None,
    )


def rate_risk(study: Study, workflow: Workflow, first: Outcomes) -> RateRisk | None:
    """Return the peak minutes and the safe number of slots, or None if the user has given no rate limit."""
    watched = gauges(workflow)
    if not watched:
        return None
    peaks = []
    for gauge, load in zip(watched, first.rate_load, strict=True):
        peak = Spread.of(load * gauge.per_minute)
        peaks.append(PeakMinute(model=gauge.pool, measure=gauge.measure, limit=gauge.per_minute, peak=peak))
    worst_load = first.rate_load.max(axis=0)
    return RateRisk(
        chance=tidy((worst_load > 1).mean()),
        peaks=tuple(peaks),
        safe_concurrency=_SlotSearch(study, workflow, worst_load).safe_slots(),
    )


class _SlotSearch:
    """Finds the most slots that stay within every rate limit in 9 runs of 10.

    A trial with a high peak has one at any number of slots. So a few scouts around the 90th percentile find the
    place, and the highest quarter of the trials confirm it. A load is a peak minute as a share of its limit.
    """

    def __init__(self, study: Study, workflow: Workflow, load: Floats) -> None:
        self._curve = SizeCurve.of_input(study, workflow, "concurrency")
        self._given_slots = workflow.settings.slots
        self._given_load = load
        self._highest_first = (-load).argsort(kind="stable")
        self._may_exceed = len(load) - math.ceil(_SAFE_SHARE * len(load))

    def safe_slots(self) -> int | None:
        """Return the most slots that are safe, or None if even one is not."""
        known_safe = 0
        if _highest_but(self._given_load, self._may_exceed) <= 1:
            known_safe = self._given_slots
        scouted = self._scouted(known_safe)
        return self._confirmed(max(scouted, known_safe, 1), known_safe) or None

    def _scouted(self, known_safe: int) -> int:
        """Return the most slots at which the median scout stays within the limits."""
        start = max(self._may_exceed - _SCOUTS // 2, 0)
        scouts = self._highest_first[start : start + _SCOUTS]

        def median_load(slots: int) -> float:
            return _highest_but(self._loads(slots, scouts), len(scouts) // 2)

        slots = range(known_safe, MAX_SLOTS + 1) if known_safe else range(1, self._given_slots + 1)
        return crossing(median_load, slots, Crossing(self._given_slots), stride=2.0, slack=0).size

    def _confirmed(self, slots: int, known_safe: int) -> int:
        """Return `slots`, lowered until the trials with the highest peaks agree that it is safe."""
        trials = len(self._highest_first)
        suspects = self._highest_first[: max(int(_SUSPECT_SHARE * trials), _LEAST_SUSPECTS)]
        may_exceed = self._may_exceed
        if len(suspects) < trials:
            may_exceed -= may_exceed // 5  # left for the trials that are not run
        while slots > known_safe:
            loads = self._loads(slots, suspects)
            load = _highest_but(loads, may_exceed)
            if load <= 1:
                break
            suspects = suspects[loads > 1]  # the others are safe with fewer slots too
            if slots == 1:
                return 0
            slots = max(int(slots / load), known_safe, 1)  # as if the peak followed the slots
        return slots

    def _loads(self, slots: int, trials: Ints) -> Floats:
        """Return the load of each of these trials with so many slots."""
        if slots == self._given_slots:
            return self._given_load[trials]
        return np.asarray(self._curve.at(slots).launches(trials).rate_load.max(axis=0))


def _highest_but(loads: Floats, may_exceed: int) -> float:
    """Return the highest load, but for the few that may exceed the limit."""
    return float(np.sort(loads)[-1 - may_exceed])
