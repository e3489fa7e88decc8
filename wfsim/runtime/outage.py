"""A subscription's usage limit as the slots meet it.

An outage is a span in which every request is refused. A meter is a rough count of a run's spending, which tells when
the next one must have begun. `allowance` finds the exact times.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.workflow import Workflow
from wfsim.runtime.prefixes import INSTANT_S
from wfsim.runtime.usage import Load


class Outage(NamedTuple):
    """From the moment that the limit is reached to its reset."""

    from_s: float
    until_s: float
    """Infinite where the run does not wait for the reset, so that its agents fail."""

    @property
    def is_final(self) -> bool:
        """Whether the run never gets past it."""
        return self.until_s == inf


def first_refusal(
    outages: Sequence[Outage], first_request_s: float, requests: int, request_s: float
) -> tuple[Outage, int] | None:
    """Return the outage that an agent runs into, and how many requests it has sent by then."""
    request_s = max(request_s, INSTANT_S)
    for outage in outages:
        time_left_s = outage.from_s - INSTANT_S - first_request_s
        sent = max(ceil(time_left_s / request_s), 0)
        next_request_s = first_request_s + sent * request_s
        if sent < requests and next_request_s < outage.until_s - INSTANT_S:
            return outage, sent
    return None


@dataclass(slots=True)
class Meter:
    """Halts a trial that is run only to find when it reaches the limit, soon after it does.

    It saves time and decides nothing: the moment itself comes from the bill.
    """

    least_usd: list[float]
    """By call."""
    opens_s: float
    whole_usd: float
    window_s: float
    spent_usd: float = 0.0
    halted_s: float = inf

    def runs_out(self, call: int, started_s: float, now_s: float) -> bool:
        """Count an agent that has just ended, and return whether the window's allowance is used up."""
        if self.halted_s <= now_s:
            return True
        if now_s >= self.opens_s + self.window_s:
            self.opens_s += self.window_s
            self.spent_usd = 0.0
        if started_s >= self.opens_s:
            self.spent_usd += self.least_usd[call]
        if self.spent_usd < self.whole_usd:
            return False
        self.halted_s = now_s
        return True


def least_usd(workflow: Workflow, stage: Ints, load: Load) -> Floats:
    """Return a little less than each call's agent costs: as if it never missed the cache or paid for a compaction."""
    per_million = np.array(
        [(own.rates.cache_read, own.rates.cache_write_5m, own.rates.output) for own in workflow.tariffs]
    )
    read_usd, write_usd, output_usd = (per_million / 1e6).T.take(stage, axis=1)
    growing_requests = np.minimum(load.requests, load.first_cycle)
    mean_context = load.first_tokens + load.growth_tokens * (growing_requests - 1) / 2
    written_tokens = load.first_tokens - load.prefix_tokens + load.growth_tokens * (load.requests - 1)
    usd = load.requests * (mean_context * read_usd + load.output_tokens * output_usd)
    usd += written_tokens * (write_usd - read_usd)
    return np.where(load.requests > 0, usd, 0)
