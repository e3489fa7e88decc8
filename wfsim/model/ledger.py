"""A Ledger: a row per agent and a row per request. Simulated and real runs both end in one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from wfsim.model.arrays import Bools, Columns, Floats, Ints, run_totals, starts, totals
from wfsim.model.prices import OUTPUT, READ, WRITE_1H, WRITE_5M, Tariff, price


@dataclass(frozen=True)
class Requests(Columns):
    """An entry per billed request: each agent's in order, and the agents one after another."""

    tariff: Ints
    """Indexes `Ledger.tariffs`."""
    start_s: Floats
    end_s: Floats
    tokens: Floats
    """A row per class of token: `prices.INPUT` to `prices.OUTPUT`."""


@dataclass(frozen=True)
class Streaks(Columns):
    """Requests in the same order, with an entry per streak: a request, and the ordinary ones that follow it.

    An ordinary request reads the context of the one before it, writes what that has grown by, and has the same
    output and length. Most agents are a single streak, so most forecasts need no row for each request.
    """

    agent: Ints
    """Indexes `Ledger.agents`."""
    count: Ints
    """Its requests, the first included."""
    first: Requests
    context_tokens: Floats
    """Of the first request."""
    growth_tokens: Floats
    request_s: Floats
    is_long_lived: Bools
    """It writes to the one-hour cache."""

    @cached_property
    def tokens(self) -> Floats:
        """What each streak is billed for: a row per class."""
        return self._tokens_of_first(self.count)

    @property
    def last_context_tokens(self) -> Floats:
        """The context of each streak's last request."""
        return self.context_tokens + (self.count - 1) * self.growth_tokens

    def usd(self, tariffs: Sequence[Tariff]) -> Floats:
        """Return what each streak costs: a row per class of token. It can grow into a long prompt's rates."""
        tariff = self.first.tariff
        room_tokens = np.array([own.long_above_tokens for own in tariffs])[tariff] - self.context_tokens
        if np.isinf(room_tokens).all():
            return price(tariffs, tariff, self.tokens, is_long=False)

        has_growth = self.growth_tokens > 0
        steps = np.divide(room_tokens, self.growth_tokens, out=np.full(len(tariff), np.inf), where=has_growth)
        short_count = np.where(room_tokens < 0, 0, np.minimum(np.floor(steps) + 1, self.count))
        short_tokens = self._tokens_of_first(short_count) * (short_count > 0)
        short_usd = price(tariffs, tariff, short_tokens, is_long=False)
        return short_usd + price(tariffs, tariff, self.tokens - short_tokens, is_long=True)

    def start_of_each_s(self, later_by_s: Floats | float = 0) -> Floats:
        """Return when each request starts, with each streak put off by so long."""
        start_s = self._places()
        start_s *= self.request_s.repeat(self.count)
        start_s += (self.first.start_s + later_by_s).repeat(self.count)
        return start_s

    def one_by_one(self) -> Requests:
        """Return a row for each request. These arrays are long, so each is made once and changed in place."""
        count = self.count
        start_s = self.start_of_each_s()
        end_s = self.request_s.repeat(count)
        end_s += start_s

        tokens = self._second_tokens().repeat(count, axis=1)
        grown_tokens = self._places()
        grown_tokens -= 1
        grown_tokens *= self.growth_tokens.repeat(count)
        tokens[READ] += grown_tokens
        tokens[:, starts(count)] = self.first.tokens
        return Requests(self.first.tariff.repeat(count), start_s, end_s, tokens)

    def _places(self) -> Floats:
        """Return how many requests of its streak come before each request."""
        places = np.arange(self.count.sum(), dtype=np.float64)
        places -= starts(self.count).astype(np.float64).repeat(self.count)
        return places

    def _tokens_of_first(self, requests: Ints | Floats) -> Floats:
        """Return the tokens of each streak's first so many requests, which must be at least one."""
        later = requests - 1.0
        tokens = self._second_tokens()
        tokens *= later
        tokens += self.first.tokens
        tokens[READ] += self.growth_tokens * later * (later - 1) / 2
        return tokens

    def _second_tokens(self) -> Floats:
        """Return the tokens of a streak's second request. Each later one reads `growth_tokens` more."""
        tokens = np.zeros_like(self.first.tokens)
        tokens[WRITE_1H] = self.growth_tokens * self.is_long_lived
        tokens[WRITE_5M] = self.growth_tokens - tokens[WRITE_1H]
        tokens[READ] = self.context_tokens
        tokens[OUTPUT] = self.first.tokens[OUTPUT]
        return tokens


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
class Agents(Columns):
    """An entry per attempt, sorted by trial. Times count from the launch, and are NaN if they never came."""

    row: Ints
    """The trial's place in the batch; 0 for a real run."""
    call: Ints
    """Indexes `Ledger.ids()`. Attempts at the same call share it."""
    stage: Ints
    """Indexes `Ledger.stages`."""
    state: Ints
    """A `State`."""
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
        """Whether each entry is its call's first. A simulated call's attempts lie next to one another."""
        return np.asarray(np.diff(self.call, prepend=-1) != 0)


@dataclass(frozen=True)
class Ledger:
    """Every agent and request of a real run, or of a batch of trials."""

    stages: tuple[str, ...]
    tariffs: tuple[Tariff, ...]
    ids: Callable[[], list[str]]
    """Returns each call's id. They are built on request, since a forecast needs none."""
    status: Ints
    """Each trial's `Status`."""
    seconds: Floats
    """How long each trial took."""
    agents: Agents
    billed: Requests | Streaks
    """The requests, in short form if they are simulated and uncut. Read them as `requests`."""
    fees_usd: Floats | None = None
    """What each request of a real run cost beside its tokens, for web search. None if there was no fee."""

    @cached_property
    def requests(self) -> Requests:
        """A row for each request."""
        if isinstance(self.billed, Streaks):
            return self.billed.one_by_one()
        return self.billed

    @property
    def streaks(self) -> Streaks:
        """The requests in short form. Where they have a row each, every one is a streak of its own."""
        if isinstance(self.billed, Streaks):
            return self.billed
        zeros = np.zeros(len(self.request_agent))
        return Streaks(
            agent=self.request_agent,
            count=np.ones(len(zeros), np.int64),
            first=self.billed,
            context_tokens=self.billed.tokens[:OUTPUT].sum(axis=0),
            growth_tokens=zeros,
            request_s=zeros,
            is_long_lived=zeros > 0,
        )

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
        """Dollars: a row per class of token, then one for any fees, and a column per request."""
        token_usd = price(self.tariffs, self.requests.tariff, self.requests.tokens)
        if self.fees_usd is None:
            return token_usd
        return np.vstack([token_usd, self.fees_usd])

    @cached_property
    def agent_usd(self) -> Floats:
        """Dollars: the rows of `request_usd`, and a column per agent."""
        if isinstance(self.billed, Streaks):
            return self._by_agent(self.billed.usd(self.tariffs))
        return self._by_agent(self.request_usd)

    @cached_property
    def agent_tokens(self) -> Floats:
        """Billed tokens: a row per class, and a column per agent."""
        return self._by_agent(self.billed.tokens)

    @cached_property
    def displayed_tokens(self) -> Floats:
        """What /workflows shows for each agent: the size of its last context, not what it was billed."""
        counts = self.agents.requests
        has_requests = counts > 0
        displayed = np.zeros(len(counts))
        if isinstance(self.billed, Streaks):
            is_last = np.diff(self.billed.agent, append=-1) != 0
            displayed[has_requests] = self.billed.last_context_tokens[is_last]
        else:
            last_request = counts.cumsum()[has_requests] - 1
            displayed[has_requests] = self.billed.tokens[:OUTPUT].take(last_request, axis=1).sum(axis=0)
        return displayed

    def of_agents(self, entries: Ints) -> Ledger:
        """Return a simulated Ledger with only these agents, whose entries are in order, and their requests."""
        is_kept = np.zeros(len(self.agents.row), np.bool_)
        is_kept[entries] = True
        billed: Requests | Streaks
        if isinstance(self.billed, Streaks):
            billed = self.billed.take(np.flatnonzero(is_kept[self.billed.agent]))
            billed = replace(billed, agent=entries.searchsorted(billed.agent))
        else:
            billed = self.billed.take(is_kept[self.request_agent])
        return replace(self, agents=self.agents.take(entries), billed=billed)

    def _by_agent(self, values: Floats) -> Floats:
        """Add up each agent's entries of `billed`, along the last axis."""
        if isinstance(self.billed, Streaks):
            return np.array([totals(self.billed.agent, row, len(self.agents.row)) for row in values])
        return run_totals(self.agents.requests, values)
