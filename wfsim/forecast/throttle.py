"""An API organisation's rate limits: a run's peak minute against each, and the time that they force."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, starts, totals
from wfsim.model.ledger import Ledger
from wfsim.model.model_names import facts
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.workflow import Workflow
from wfsim.runtime.prefixes import INSTANT_S

MEASURES = {"rpm": "requests", "itpm": "input tokens", "otpm": "output tokens"}

_MINUTE_S = 60


class Gauge(NamedTuple):
    """One rate limit."""

    pool: str
    """A model, or the family of versions that share its limits."""
    measure: str
    per_minute: float


def gauges(workflow: Workflow) -> list[Gauge]:
    """Return the limits on the workflow's models: the user's own figures, or else those of their tier."""
    limit = workflow.settings.rate_limit
    if limit is None:
        return []
    found = []
    for pool in dict.fromkeys(_pool(tariff.model) for tariff in workflow.tariffs):
        family = "fable" if "fable" in pool else "default"
        of_tier = facts()["rate_limits"][limit.tier][family] if limit.tier else []
        for measure, published in zip_longest(MEASURES, of_tier):
            if per_minute := getattr(limit, measure) or published:
                found.append(Gauge(pool, measure, per_minute))
    return found


def throttle(workflow: Workflow, ledger: Ledger) -> tuple[Floats, Floats]:
    """Return each trial's time under the limits, and its unthrottled peak minute as a share of each gauge."""
    watched = gauges(workflow)
    seconds = ledger.seconds.copy()
    load = np.zeros((len(watched), len(seconds)))
    for pool in dict.fromkeys(gauge.pool for gauge in watched):
        traffic = _Traffic(ledger, pool)
        busy = traffic.busy_trials
        for place, gauge in enumerate(watched):
            if gauge.pool != pool or not len(busy):
                continue
            sent = traffic.running_total(gauge.measure)
            load[place, busy] = traffic.peak_minute(sent) / gauge.per_minute
            end_s = traffic.earliest_end_s(sent, gauge, is_throttled=load[place, busy] > 1)
            seconds[busy] = np.maximum(seconds[busy], end_s)
    return seconds, load


class _Traffic:
    """A Ledger's requests to one pool of models, in the order in which they are sent.

    The trials lie end to end on one time axis, so that one sort and one running total serve them all. There are
    millions of requests, so only the figures that a limit counts are written out for each.
    """

    def __init__(self, ledger: Ledger, pool: str) -> None:
        is_in_pool = np.array([_pool(tariff.model) == pool for tariff in ledger.tariffs])
        streaks = ledger.streaks
        streaks = self._streaks = streaks.take(np.flatnonzero(is_in_pool[streaks.first.tariff]))
        trial = ledger.agents.row[streaks.agent]
        trial_span_s = ledger.seconds.max() + 2 * _MINUTE_S

        at_s = streaks.start_of_each_s(later_by_s=trial * trial_span_s)
        self._order = at_s.argsort()
        self._at_s = at_s[self._order]
        self._a_minute_later = self._at_s.searchsorted(self._at_s + (_MINUTE_S - INSTANT_S))

        requests = totals(trial, streaks.count, len(ledger.seconds)).astype(np.int64)
        self.busy_trials = np.flatnonzero(requests)
        self._trial_starts = starts(requests)[self.busy_trials]
        self._trial_ends = requests.cumsum()[self.busy_trials]
        self._launch_s = self.busy_trials * trial_span_s

    def running_total(self, measure: str) -> Floats:
        """Return how much of a measure has been sent before each request, and after the last."""
        if measure == "rpm":
            return np.arange(len(self._order) + 1.0)
        streaks = self._streaks
        if measure == "itpm":  # cache reads do not count towards the limit
            amounts = streaks.growth_tokens.repeat(streaks.count)
            amounts[starts(streaks.count)] = streaks.first.tokens[:READ].sum(axis=0)
        else:
            amounts = streaks.first.tokens[OUTPUT].repeat(streaks.count)
        sent = np.zeros(len(amounts) + 1)
        np.cumsum(amounts[self._order], out=sent[1:])
        return sent

    def peak_minute(self, sent: Floats) -> Floats:
        """Return the most that each busy trial sends within a minute."""
        within_a_minute = sent[self._a_minute_later]
        within_a_minute -= sent[:-1]
        return np.maximum.reduceat(within_a_minute, self._trial_starts)

    def earliest_end_s(self, sent: Floats, gauge: Gauge, *, is_throttled: Bools) -> Floats:
        """Return the earliest that each busy trial can end under a gauge.

        What has yet to be sent at any moment still takes its amount ÷ the limit, so the run cannot end sooner.
        """
        each_s = _MINUTE_S / gauge.per_minute
        offset_s = -sent[self._trial_starts] * each_s
        if is_throttled.any():
            worst_s = np.maximum.reduceat(self._at_s - sent[:-1] * each_s, self._trial_starts)
            offset_s[is_throttled] = (worst_s - self._launch_s)[is_throttled]
        end_s: Floats = offset_s + sent[self._trial_ends] * each_s
        return end_s.round(6)


def _pool(model: str) -> str:
    """Return the name under which a model's requests are counted."""
    for family in facts()["rate_limit_pools"]:
        if model.startswith(family):
            return f"{family}.x"
    return model
