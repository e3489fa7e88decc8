"""An API organisation's rate limits: the peak minute against each, and the time that they force."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats, totals
from wfsim.model.ledger import Ledger
from wfsim.model.lineup import facts
from wfsim.model.prices import OUTPUT, READ
from wfsim.model.workflow import Workflow

MEASURES = {"rpm": "requests", "itpm": "input tokens", "otpm": "output tokens"}
_TICK_S = 5.0
_MOST_TICKS = 5_000


class Gauge(NamedTuple):
    pool: str
    """A model, or the family of versions that share its limits."""
    measure: str
    per_minute: float


def gauges(workflow: Workflow) -> list[Gauge]:
    limit = workflow.settings.rate_limit
    if limit is None:
        return []
    found = []
    for pool in dict.fromkeys(_pool(tariff.model) for tariff in workflow.tariffs):
        tier = (
            facts()["rate_limits"][limit.tier]["fable" if "fable" in pool else "default"]
            if limit.tier
            else [0] * 3
        )
        for measure, of_tier in zip(MEASURES, tier, strict=True):
            if per_minute := getattr(limit, measure) or of_tier:
                found.append(Gauge(pool, measure, per_minute))
    return found


def throttle(workflow: Workflow, ledger: Ledger) -> tuple[Floats, Floats]:
    """Each trial's time under the limits, and its unthrottled peak minute as a share of each gauge.

    What has yet to be sent at any moment still takes its amount ÷ the limit, so the run cannot end sooner.
    """
    seconds, trials, watched = ledger.seconds, len(ledger.seconds), gauges(workflow)
    load = np.zeros((len(watched), trials))
    if not watched:
        return seconds, load
    requests = ledger.requests
    tick_s = np.maximum(_TICK_S, seconds / _MOST_TICKS)
    ticks = int((seconds / tick_s).max()) + 2
    row = ledger.agents.row.repeat(ledger.agents.requests)
    cell = row * ticks + (requests.start_s / tick_s[row]).astype(np.int64)
    # Cache reads do not count towards the input limit.
    amounts = {"rpm": 1.0, "itpm": requests.tokens[:READ].sum(axis=0), "otpm": requests.tokens[OUTPUT]}
    pools = np.array([_pool(tariff.model) for tariff in ledger.tariffs])
    span = np.maximum((60 / tick_s).astype(np.int64), 1)[:, None]
    for place, gauge in enumerate(watched):
        own = amounts[gauge.measure] * (pools == gauge.pool)[requests.tariff]
        to_come = totals(cell, own, trials * ticks).reshape(trials, ticks)[:, ::-1].cumsum(axis=1)[:, ::-1]
        a_minute_on = np.take_along_axis(to_come, np.minimum(np.arange(ticks) + span, ticks - 1), axis=1)
        load[place] = (to_come - a_minute_on).max(axis=1) * 60 / (span[:, 0] * tick_s) / gauge.per_minute
        earliest_s = np.where(
            to_come > 0, np.arange(ticks) * tick_s[:, None] + to_come * 60 / gauge.per_minute, 0
        )
        total_s = to_come[:, 0] * 60 / gauge.per_minute
        seconds = np.maximum(seconds, np.where(load[place] > 1, earliest_s.max(axis=1), total_s))
    return seconds, load


def _pool(model: str) -> str:
    return next((f"{pool}.x" for pool in facts()["rate_limit_pools"] if model.startswith(pool)), model)
