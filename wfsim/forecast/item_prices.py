"""What each item of an open-ended list costs. The list's own length is only a placeholder."""

from __future__ import annotations

import math

import numpy as np

from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import CostAtSize, Estimate, OpenList
from wfsim.forecast.sizes import SizeCurve
from wfsim.forecast.trials import Study
from wfsim.model import client
from wfsim.model.sizes import Size
from wfsim.model.spread import Spread, tidy

_TRIALS = 128
"""Whatever `--trials` is, since a gate rests on these prices."""
_MOST_LISTS = 4
_LEAST_TOP_SIZE = 8
_MOST_TOP_SIZE = 48
_AGENTS_AT_TOP_SIZE = 200
_LONG_LIST = 400
"""Tried as well if short lists start no more agents, as when each agent takes a large batch."""
_LONG_TIMES_ASSUMED = 4
"""A long list is also so many times the high end of its range, which for a job in large pages is about a page."""
_TIMES_ASSUMED = 3
"""How far past the high end of its range a list may run, if it is only something that agents are told."""


def open_lists(study: Study, estimate: Estimate) -> tuple[OpenList, ...]:
    """Return the price of an item for each open-ended list, or for the dearest few if there are many."""
    sizes = [size for size in estimate.workflow.sizes if size.is_open_ended]
    # Runs this large are the slowest to simulate, and no further list could make their forecast worse.
    most_lists = 1 if estimate.agents.p50 >= client.MAX_AGENTS else _MOST_LISTS
    priced = [_priced(study, estimate, size) for size in sizes[:most_lists]]
    return tuple(sorted(priced, key=lambda open_list: -open_list.most_usd))


def _priced(study: Study, estimate: Estimate, size: Size) -> OpenList:
    """Simulate the job with a few lengths of the list. The last two give the price of each further item."""
    curve = SizeCurve.of_input(study, estimate.workflow.coarse(), size.key)
    lengths = _lengths_to_try(estimate, size)
    tried = curve.jobs_at(lengths, _TRIALS)
    starts_agents = tried[-1].agents.mean() >= tried[-2].agents.mean() + 1
    is_work = starts_agents or _is_shared_out(curve, estimate, size, short=tried[-1])
    if is_work and not starts_agents:
        long = curve.at(_long_length(size)).jobs(_TRIALS)
        if not long.too_long.any():  # an agent that cannot start costs nothing
            lengths.append(_long_length(size))
            tried.append(long)

    more_items = lengths[-1] - lengths[-2]
    more_usd = np.maximum(tried[-1].usd - tried[-2].usd, 0)
    more_agents = max(tried[-1].agents.mean() - tried[-2].agents.mean(), 0)
    costs = [
        CostAtSize(items=length, usd=Spread.of(outcomes.usd), agents=tidy(outcomes.agents.mean()))
        for length, outcomes in zip(lengths, tried, strict=True)
    ]
    agents_per_item = tidy(more_agents / more_items)
    most_items = math.ceil(_TIMES_ASSUMED * size.quantity.high)
    if is_work:
        most_items = _longest_that_runs(costs[-1], agents_per_item)
    return OpenList(
        key=size.key,
        assumed=str(size.quantity),
        usd_per_item=Spread.of(more_usd / more_items),
        agents_per_item=agents_per_item,
        most_items=most_items,
        at_sizes=tuple(costs),
    )


def _long_length(size: Size) -> int:
    """Return a length at which even large batches start more agents."""
    return max(_LONG_LIST, math.ceil(_LONG_TIMES_ASSUMED * size.quantity.high))


def _is_shared_out(curve: SizeCurve, estimate: Estimate, size: Size, *, short: Outcomes) -> bool:
    """Return whether a list is the job's work, although a few dozen entries start no more agents.

    It is if it holds all the files of a kind, goes whole to a stage of several agents, or is cut into large
    batches. Otherwise it is something that agents are told, such as which files have changed.
    """
    if not size.is_subset:
        has_several_readers = any(
            stage.name in size.consumers and stage.agents.p50 > 1 for stage in estimate.stages
        )
        if size.globs or has_several_readers:
            return True
    median = curve.at(_long_length(size)).jobs(1)
    return bool(median.agents[0] > short.agents[0])


def _longest_that_runs(longest: CostAtSize, agents_per_item: float) -> int:
    """Return the length at which a list meets the agent cap, or is too long for a fan-out that does not batch it."""
    # A list in large pages never meets the item cap, so it is followed further in proportion.
    most_items = client.MAX_ITEMS * max(longest.items, _LONG_LIST) // _LONG_LIST
    if not agents_per_item:
        return most_items
    at_agent_cap = longest.items + (client.MAX_AGENTS - longest.agents) / agents_per_item
    return int(np.clip(at_agent_cap, 1, most_items))


def _lengths_to_try(estimate: Estimate, size: Size) -> list[int]:
    """Return a few lengths: shorter ones where an item starts many agents, to keep the answer quick."""
    agents_per_item = max(estimate.agents.p50, 1) / max(size.quantity.median, 1)
    top = int(np.clip(_AGENTS_AT_TOP_SIZE / agents_per_item, _LEAST_TOP_SIZE, _MOST_TOP_SIZE))
    # A stage's first items cost more than the rest, so no straight line may span the end of those.
    full_size_items = round(estimate.workflow.profiles[0].crowd_width)
    return sorted({1, full_size_items, max(top // 6, 2), top})
