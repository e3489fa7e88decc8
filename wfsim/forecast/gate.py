"""Whether a job may go ahead under a limit in dollars. The hook and `--fail-over` both ask here.

A limit is judged on the high cost (p90) of the whole job, and nothing unknown counts as cheap.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from wfsim.forecast.job import NEAR_ZERO_USD
from wfsim.forecast.limits import advisor_usd
from wfsim.forecast.results import Estimate, OpenList
from wfsim.model.arrays import Floats
from wfsim.model.inputs import Input, Source
from wfsim.model.quantity import Quantity
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Unpriced, Workflow

DECISIVE_TRIALS = 1000
"""So many are run for a job that is close to a limit."""
_HIGH_TAIL = 0.1
"""The share of runs that cost more than the high cost."""
_LEAST_TRIALS = 200
_STANDARD_ERRORS = 3
_MOST_RUNS = 0.5


class Stopper(StrEnum):
    """What keeps a run from finishing. Each value is the code of the warning that tells more."""

    AGENT_CAP = "agent_cap"
    ITEM_CAP = "item_cap"
    PROMPT_TOO_LONG = "prompt_too_long"
    UNCAUGHT_THROW = "uncaught_throw"
    BUDGET = "budget"
    USAGE_LIMIT = "usage_limit"


@dataclass(frozen=True)
class Unfinished:
    """Too many runs end with work undone."""

    chance: float
    stopper: Stopper
    """The commonest cause."""


@dataclass(frozen=True)
class Unbounded:
    """An open-ended list that could be long enough to pass the limit."""

    open_list: OpenList
    passes_at: int
    """The length at which the high cost is over the limit."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """How a job stands against a limit."""

    limit_usd: float
    high_usd: float
    """Of the whole job, as far as it has a price."""
    advised_high_usd: float
    """The same with room for the advisor, if that is on."""
    unfinished: Unfinished | None
    unpriced: tuple[Unpriced, ...]
    """The calls that this launch may make, and that are not in `high_usd`."""
    is_size_cut: bool
    """Whether a size that was given is longer than wfsim can simulate, so that `high_usd` is that of a part."""
    hinted: tuple[Input, ...]
    """What was read from prose or is only expected. A cost that only these put over the limit is no price."""
    unbounded: tuple[Unbounded, ...]
    """The one that passes the limit soonest comes first."""
    trusted: tuple[Input, ...] = ()
    """The expected lengths and shares without which it would not pass."""

    @property
    def is_over(self) -> bool:
        """Whether what has a price is already over the limit."""
        return self.high_usd > self.limit_usd

    @property
    def advisor_may_pass(self) -> bool:
        """Whether only the room for the advisor is over the limit."""
        return not self.is_over and self.advised_high_usd > self.limit_usd

    @property
    def passes(self) -> bool:
        """Whether the job may go ahead with no question asked: it finishes, and cannot cost far more than it seems."""
        is_unbounded = self.unbounded or self.trusted or self.is_size_cut
        return not (self.is_over or self.unfinished or self.unpriced or is_unbounded or self.advisor_may_pass)


def judge(estimate: Estimate, limit_usd: float) -> Judgement:
    """Return how a forecast stands against a limit. See `is_decisive` for how many trials that takes."""
    high_usd = estimate.job.spread_usd.p90
    advised_high_usd = Spread.of(_advised_usd(estimate)[estimate.job.counted]).p90
    agents_limit_usd = limit_usd
    if 0 < high_usd < advised_high_usd <= limit_usd:  # the advisor's part grows with a list too
        agents_limit_usd *= high_usd / advised_high_usd

    unbounded = []
    for open_list in estimate.open_ended:
        lengths = range(1, open_list.most_items + 1)  # a longer list is absurd
        within = bisect_right(lengths, agents_limit_usd, key=open_list.high_usd_at)
        if within < len(lengths):
            unbounded.append(Unbounded(open_list, passes_at=lengths[within]))
    unbounded.sort(key=lambda entry: entry.passes_at)

    trusted = []
    if estimate.unexpected and not judge(estimate.unexpected, limit_usd).passes:
        trusted = [estimate.workflow.inputs[key] for key in unexpected_values(estimate.workflow)]
    return Judgement(
        limit_usd=limit_usd,
        high_usd=high_usd,
        advised_high_usd=advised_high_usd,
        unfinished=unfinished_runs(estimate),
        unpriced=unpriced_calls(estimate),
        is_size_cut=any(size.is_cut for size in estimate.workflow.sizes),
        hinted=tuple(one for one in estimate.workflow.inputs.values() if one.rests_on_hint),
        unbounded=tuple(unbounded),
        trusted=tuple(trusted),
    )


def unexpected_values(workflow: Workflow) -> dict[str, Quantity]:
    """Return what would be assumed in place of each expected figure that may make the job smaller.

    An estimate is no bound, so a job has to pass with these too. An open-ended list is judged at every length anyway.
    """
    values = {}
    for one in workflow.inputs.values():
        may_be_less = one.unexpected.high > one.quantity.high or not one.is_length
        if one.source is Source.EXPECTED and may_be_less and not one.is_open_ended:
            values[one.key] = one.unexpected
    return values


def _advised_usd(estimate: Estimate) -> Floats:
    """Return the cost of each trial's whole job with room for the advisor, if that is on."""
    room_usd = advisor_usd(estimate.workflow.settings, estimate.outcomes)
    # Where a launch is cut short, the rest of the job needs room in the same proportion.
    launches = np.maximum(estimate.job.usd / np.maximum(estimate.launch.usd, NEAR_ZERO_USD), 1)
    return np.asarray(estimate.job.usd + room_usd * launches)


def is_decisive(estimate: Estimate, limits_usd: Sequence[float]) -> bool:
    """Return whether a forecast has enough trials to be judged: `DECISIVE_TRIALS` would give the same answer.

    A few trials show that a limit is far off, but not on which side of a near one the high cost lies.
    """
    trials = estimate.trials
    if not limits_usd or trials >= DECISIVE_TRIALS or estimate.workflow.is_exact:
        return True
    if trials < _LEAST_TRIALS:
        return False
    # Each share, with the figure at which it changes the answer.
    shares = [(_too_large_share(estimate), _HIGH_TAIL), (1 - estimate.chance.finishes, _MOST_RUNS)]
    if estimate.job.is_whole.any():
        for usd in (estimate.job.usd, _advised_usd(estimate)):
            whole_usd = usd[estimate.job.is_whole]
            shares += [(float((whole_usd > limit).mean()), _HIGH_TAIL) for limit in limits_usd]
    for share, threshold in shares:
        standard_error = math.sqrt(threshold * (1 - threshold) / trials)
        if abs(share - threshold) < _STANDARD_ERRORS * standard_error:
            return False
    return True


def unfinished_runs(estimate: Estimate) -> Unfinished | None:
    """Return what stops the job, if it is too large in over 1 run in 10, or else fails in most runs.

    The bar is higher for a throw, a dollar cap or a usage limit: a relaunch gets past those.
    """
    chance = 1 - estimate.chance.finishes
    if _too_large_share(estimate) <= _HIGH_TAIL and chance <= _MOST_RUNS:
        return None
    outcomes = estimate.outcomes
    stopped = {
        Stopper.AGENT_CAP: outcomes.agent_cap,
        Stopper.ITEM_CAP: outcomes.item_cap,
        Stopper.PROMPT_TOO_LONG: outcomes.too_long,
        Stopper.BUDGET: outcomes.killed,
        Stopper.USAGE_LIMIT: outcomes.refused,
        Stopper.UNCAUGHT_THROW: outcomes.throws,
    }
    return Unfinished(chance=tidy(chance), stopper=max(stopped, key=lambda cause: stopped[cause].sum()))


def unpriced_calls(estimate: Estimate) -> tuple[Unpriced, ...]:
    """Return the calls that have no price, and that this very launch may make."""
    return tuple(call for call in estimate.workflow.unpriced if call.may_run)


def _too_large_share(estimate: Estimate) -> float:
    """Return the share of runs that no relaunch could finish."""
    return float((estimate.job.outgrows | estimate.outcomes.too_long).mean())
