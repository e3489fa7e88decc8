"""A Ledger: a row per agent and a row per request. Simulated and real runs both end in one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, starts
from wfsim.model.prices import OUTPUT, Tariff, price


class State(IntEnum):
    """How an agent's attempt ended."""

    COMPLETED = 0
    FAILED = 1
    STOPPED = 2
    """It was running when the run was stopped or killed."""
    QUEUED = 3
    """It was still waiting for a slot then."""
    REPLAYED = 4
    BLOCKED = 5
    """The usage limit refused it, and it starts over after the reset."""
    RUNNING = 6
    """In a real run that is still going."""


class Status(IntEnum):
    """How a launch ended."""

    COMPLETED = 0
    FAILED = 1
    KILLED = 2
    RUNNING = 3


@dataclass(frozen=True)
class Columns:
    """Arrays of one length, whose last axis runs over the rows."""

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[..., rows] for f in fields(self)})


@dataclass(frozen=True)
class Agents(Columns):
    """An entry per attempt, sorted by trial. Times count from the launch, and are NaN if they never came."""

    row: Ints
    """The trial's place in the batch; 0 for a real run."""
    call: Ints
    """Indexes `Ledger.ids()`. Attempts at the same call share it."""
    stage: Ints
    state: Ints
    queued_s: Floats
    started_s: Floats
    """When it took a slot. A hold lies between this and its first request."""
    first_request_s: Floats
    ended_s: Floats
    prefix_read: Bools
    """Whether its first request found the shared prefix in the cache."""
    requests: Ints
    """How many rows of `Requests` are its own."""

    @property
    def is_first_attempt(self) -> Bools:
        """A simulated call's attempts lie next to one another."""
        return np.asarray(np.diff(self.call, prepend=-1) != 0)


@dataclass(frozen=True)
class Requests(Columns):
    """An entry per billed request: each agent's in order, and the agents one after another."""

    tariff: Ints
    start_s: Floats
    end_s: Floats
    tokens: Floats
    """A row per class of token: `prices.INPUT` to `prices.OUTPUT`."""


@dataclass(frozen=True)
class Ledger:
    stages: tuple[str, ...]
    tariffs: tuple[Tariff, ...]
    ids: Callable[[], list[str]]
    status: Ints
    """For each trial."""
    seconds: Floats
    """For each trial."""
    agents: Agents
    requests: Requests

    @cached_property
    def request_agent(self) -> Ints:
        """Each request's entry in `agents`."""
        return np.arange(len(self.agents.requests)).repeat(self.agents.requests)

    @cached_property
    def request_row(self) -> Ints:
        """Each request's trial."""
        return self.agents.row.repeat(self.agents.requests)

    @cached_property
    def request_usd(self) -> Floats:
        """A row per class of token, and a column per request."""
        return price(self.tariffs, self.requests.tariff, self.requests.tokens)

    @cached_property
    def agent_usd(self) -> Floats:
        """A row per class of token, and a column per agent."""
        tariff, counts = self.requests.tariff, self.agents.requests
        if len(tariff) and all(math.isinf(own.long_above_tokens) for own in self.tariffs):
            first = tariff.take(starts(counts), mode="clip")
            if np.array_equal(
                first.repeat(counts), tariff
            ):  # one rate to an agent, so its totals can be priced
                return price(self.tariffs, first, self.agent_tokens)
        return self.by_agent(self.request_usd)

    @cached_property
    def agent_tokens(self) -> Floats:
        """Billed tokens: a row per class, and a column per agent."""
        return self.by_agent(self.requests.tokens)

    @cached_property
    def displayed_tokens(self) -> Floats:
        """What /workflows shows for each agent: the size of its last context, not what it was billed."""
        counts = self.agents.requests
        displayed = np.zeros(len(counts))
        displayed[counts > 0] = (
            self.requests.tokens[:OUTPUT].take(counts.cumsum()[counts > 0] - 1, axis=1).sum(axis=0)
        )
        return displayed

    def by_agent(self, per_request: Floats) -> Floats:
        """Add up each agent's requests, along the last axis."""
        counts = self.agents.requests
        rows, sums = np.atleast_2d(per_request), np.zeros((*per_request.shape[:-1], len(counts)))
        billed = slice(None) if counts.all() else np.flatnonzero(counts)
        for row, own in zip(rows, np.atleast_2d(sums), strict=True):
            if len(row) and (
                row[0] or row[-1] or row.any()
            ):  # most runs have no token of two of the five classes
                own[billed] = np.add.reduceat(row, starts(counts)[billed])
        return sums
