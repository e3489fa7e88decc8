"""Which agents share a prefix, and when the server has it in its cache."""

from __future__ import annotations

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.workflow import Workflow

UNSHARED = 0
"""The group of agents in worktrees, which each have a prefix of their own."""
INSTANT_S = 1e-6
"""Times closer than this are the same time, whatever rounding did to them."""


def prefix_groups(workflow: Workflow) -> Ints:
    """Return a number for each stage, equal where tools and system prompt are.

    Effort counts as written: naming the one that the session already has splits the prefix too.
    """
    numbers: dict[tuple[str | None, ...], int] = {}
    groups = []
    for stage, tariff in zip(workflow.stages, workflow.tariffs, strict=True):
        options = stage.options
        if stage.is_isolated(workflow.settings):
            groups.append(UNSHARED)
        else:
            prefix = (tariff.model, options.effort, options.output_schema, options.agent_type)
            groups.append(numbers.setdefault(prefix, len(numbers) + 1))
    return np.array(groups, np.int64)


def cache_hits(group: Ints, start_s: Floats, readable_s: Floats, expires_s: Floats) -> Bools:
    """Return whether each use of a prefix finds it cached.

    Uses of one prefix form a chain for as long as each starts before the entry has expired. The entry can be
    read once the first response of its chain has begun; whatever starts earlier writes it again.
    """
    if not len(group):
        return np.zeros(0, np.bool_)
    # Laying the groups end to end on one time axis lets a single sort and a single running maximum serve all.
    offset_s = group * (expires_s.max() - start_s.min() + 1)
    axis_start_s = offset_s + start_s
    order = axis_start_s.argsort(kind="stable")
    alive_until_s = np.maximum.accumulate((offset_s + expires_s)[order])

    opens_chain = np.ones(len(order), np.bool_)
    opens_chain[1:] = axis_start_s[order][1:] > alive_until_s[:-1] + INSTANT_S
    chain = opens_chain.cumsum() - 1
    chain_readable_s = np.minimum.reduceat(readable_s[order], np.flatnonzero(opens_chain))

    hits = np.empty_like(opens_chain)
    hits[order] = ~opens_chain & (start_s[order] + INSTANT_S >= chain_readable_s[chain])
    return hits
