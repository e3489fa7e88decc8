"""The `usage` that a scenario gives each group of a real run, and what the group really cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfsim.calibration.observations import observed_agents
from wfsim.calibration.sizing import Sample, shape_of
from wfsim.model.arrays import starts, unroll
from wfsim.model.prices import Tariff, price
from wfsim.model.run import Run
from wfsim.model.settings import MAX_REQUESTS
from wfsim.starter.groups import Group

_LEAST_READ_TOKENS = 1000


@dataclass
class Size:
    """The mean agent of a group, in the keys of `usage`."""

    requests: int
    prefix_tokens: float
    prompt_tokens: float
    output_tokens: float
    tool_result_tokens: float
    request_s: float
    result_tokens: float | None
    long_wait_rate: float
    scale: float = 1.0
    """Of its tokens, for what steady requests leave out: uneven agents and stray cache misses."""
    reads: str | None = None
    """The group whose results are in its prompt."""

    @property
    def first_tokens(self) -> float:
        """The context of its first request."""
        return self.prefix_tokens + self.prompt_tokens


def sizes_of(run: Run, groups: list[Group]) -> dict[Group, Size]:
    """Return the size of each group that made a request."""
    sizes = {group: _size_of(run, group) for group in groups if len(group.samples)}
    if sizes:
        _find_readers(sizes)
    return sizes


def mean_usd(run: Run, group: Group, prefix_tokens: float, tariff: Tariff) -> float:
    """Return what an agent of the group cost at this tariff, without what other models did for it.

    The agents that finished first are mostly those that wrote the prefix, so all of them share that cost.
    """
    ledger = run.ledger
    agents = ledger.agents
    sample, turn = unroll(agents.requests[group.samples])
    rows = starts(agents.requests)[group.samples][sample] + turn
    if run.is_aside is not None:
        rows = rows[~run.is_aside[rows]]
    usd = price([tariff], np.zeros(len(rows), np.int64), ledger.requests.tokens[:, rows]).sum()

    is_cold = (agents.requests > 0) & ~agents.prefix_read
    cold_usd = prefix_tokens * (tariff.rates.cache_write_5m - tariff.rates.cache_read) / 1e6
    cold_share_missed = is_cold[group.first_attempts].mean() - is_cold[group.samples].mean()
    return float(usd / len(group.samples) + cold_usd * cold_share_missed)


def _size_of(run: Run, group: Group) -> Size:
    shape = shape_of(Sample.evenly(observed_agents(run, group.samples.tolist())))
    requests = min(round(shape.requests), MAX_REQUESTS)
    shape = shape.with_requests(requests)
    prefix_tokens = min(shape.prefix_tokens or 0.0, shape.first_tokens)
    tool_result_tokens = max(shape.growth_tokens - shape.output_tokens, 0) if requests > 1 else 0
    return Size(
        requests=requests,
        prefix_tokens=prefix_tokens,
        prompt_tokens=shape.first_tokens - prefix_tokens,
        output_tokens=shape.output_tokens,
        tool_result_tokens=tool_result_tokens,
        request_s=shape.seconds / requests,
        result_tokens=shape.result_tokens,
        long_wait_rate=shape.long_wait_rate,
    )


def _find_readers(sizes: dict[Group, Size]) -> None:
    """Mark each lone agent whose first context is larger by about the results before it as their reader."""
    least_first_tokens = min(size.first_tokens for size in sizes.values())
    source = None  # the last group of many calls so far
    for group, size in sizes.items():
        if len(group.calls) > 1:
            source = group
            continue
        if source is None:
            continue
        result_tokens = (sizes[source].result_tokens or 0) * len(source.calls)
        extra_tokens = min(size.first_tokens - least_first_tokens, size.prompt_tokens)
        if result_tokens and extra_tokens >= max(result_tokens / 2, _LEAST_READ_TOKENS):
            read_tokens = min(extra_tokens, result_tokens)
            sizes[source].result_tokens = read_tokens / len(source.calls)
            size.prompt_tokens -= read_tokens
            size.reads = source.name
