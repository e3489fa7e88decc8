"""Turns agents' times into requests, and sorts each request's tokens into input, cache write and cache read.

Most requests only read the last context and add to it, and form a streak. Only those that break one are looked at.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, starts, unroll
from wfsim.model.client import CACHE_LIFETIMES_S
from wfsim.model.journal import Journal
from wfsim.model.ledger import Agents, Ledger, Requests, Streaks
from wfsim.model.plan import Plan
from wfsim.model.prices import INPUT, OUTPUT, READ, WRITE_1H, WRITE_5M
from wfsim.model.workflow import Workflow
from wfsim.runtime.prefixes import INSTANT_S, UNSHARED, cache_hits
from wfsim.runtime.schedule import Schedule
from wfsim.runtime.usage import Load


def bill(
    workflow: Workflow, plan: Plan, load: Load, groups: Ints, times: Schedule, journals: Sequence[Journal]
) -> Ledger:
    """Return the Ledger of a scheduled batch.

    Each request reads the context of the one before it and writes the rest, unless the cache is cold.
    """
    sheet = _Sheet(workflow, load, times)
    is_restart = sheet.compact()
    sheet.read_previous_contexts()
    sheet.read_only_prefix(np.flatnonzero(is_restart | sheet.breaks.is_miss))
    sheet.read_shared_prefixes(groups, journals)
    sheet.read_contexts_of_earlier_launch()
    sheet.write_what_was_not_read()

    tariffs = tuple(dict.fromkeys(workflow.tariffs))
    stage_tariff = np.array([tariffs.index(tariff) for tariff in workflow.tariffs])
    return Ledger(
        stages=tuple(stage.name for stage in workflow.stages),
        tariffs=tariffs,
        ids=plan.ids,
        status=times.status,
        seconds=times.seconds,
        agents=replace(times.agents, prefix_read=sheet.prefix_read),
        billed=sheet.streaks(stage_tariff),
    )


class _Sheet:
    """A row for each request that begins a streak, filled in one rule at a time."""

    def __init__(self, workflow: Workflow, load: Load, times: Schedule) -> None:
        self._workflow = workflow
        self._load = load
        self._times = times
        self._stage_ttl_s = np.array([CACHE_LIFETIMES_S[lifetime] for lifetime in workflow.cache_ttls])
        self._stage_least_cached = np.array([own.least_cached_tokens for own in workflow.tariffs])

        # These have an entry per agent.
        agents = self._agents = times.agents
        kept_requests = times.kept_requests[agents.call]
        has_long_waits = load.has_long_waits[agents.call]
        longest_s = np.where(has_long_waits, CACHE_LIFETIMES_S["1h"], self._stage_ttl_s[agents.stage])
        self._outlasts_cache = load.request_s[agents.call] > longest_s + INSTANT_S
        self._starts_too_short = load.first_tokens[agents.call] < self._stage_least_cached[agents.stage]
        self.prefix_read = np.zeros(len(agents.call), np.bool_)

        # These have an entry per row.
        self.breaks = find_breaks(
            agents,
            load,
            kept_requests=kept_requests,
            is_irregular=self._outlasts_cache | self._starts_too_short,
        )
        agent = self.breaks.agent
        call = self._call = agents.call[agent]
        self._stage = agents.stage[agent]
        self._request_s = load.request_s[call]
        self._start_s = agents.first_request_s[agent] + self.breaks.nth * self._request_s
        self._earlier_requests = kept_requests[agent] + self.breaks.nth
        self._growth = load.growth_tokens[call]
        self._context = load.first_tokens[call] + self._earlier_requests * self._growth
        self._tokens = np.zeros((5, len(agent)))
        self._tokens[OUTPUT] = load.output_tokens[call]

    def compact(self) -> Bools:
        """Rewrite the rows of agents that have filled their window. Returns which rows start anew.

        A compaction is one more request, which reads the whole context and answers with a summary.
        """
        load = self._load
        rows = np.flatnonzero(self._earlier_requests >= load.first_cycle[self._call])
        call = self._call[rows]
        since_first = self._earlier_requests[rows] - load.first_cycle[call]
        cycle = load.later_cycle[call]
        place = (since_first - 1) % (cycle + 1)  # the last place of a cycle is its compaction

        regrown = load.restart_tokens[call] + place * self._growth[rows]
        context = np.where(since_first == 0, self._context[rows], regrown)
        window = np.array([own.window_tokens for own in self._workflow.tariffs])[self._stage[rows]]
        self._context[rows] = np.minimum(context, window)
        self._tokens[OUTPUT, rows[place == cycle]] = round(self._workflow.calibration.summary_tokens)

        is_restart = np.zeros(len(self._call), np.bool_)
        is_restart[rows[place == 0]] = True
        return is_restart

    def read_previous_contexts(self) -> None:
        """Let every row read the request before it. The later rules correct this where it cannot."""
        last_contexts = self._context + (self.breaks.requests - 1) * self._growth
        self._tokens[READ, 1:] = last_contexts[:-1]

    def read_only_prefix(self, rows: Ints) -> None:
        """Let these rows find nothing of their agent's own in the cache."""
        prefix_tokens = self._load.prefix_tokens[self._call[rows]]
        is_cacheable = prefix_tokens >= self._stage_least_cached[self._stage[rows]]
        self._tokens[READ, rows] = np.where(is_cacheable, np.minimum(prefix_tokens, self._context[rows]), 0)

    def read_shared_prefixes(self, groups: Ints, journals: Sequence[Journal]) -> None:
        """Settle first requests, and those that come after the agent's own entry expired.

        They can read only the shared prefix, and only if a sibling has left it in the cache.
        """
        is_first = self.breaks.nth == 0
        rows = np.flatnonzero(is_first | self._outlasts_cache[self.breaks.agent])
        agent = self.breaks.agent[rows]
        renewals = np.where(self._outlasts_cache[agent], 0, self._agents.requests[agent] - 1)
        last_use_s = self._start_s[rows] + renewals * self._request_s[rows]
        hits = self._prefix_hits(rows, last_use_s, groups, journals)

        self.read_only_prefix(rows)
        self._tokens[READ, rows[~hits]] = 0
        self.prefix_read[self.breaks.agent[is_first]] = self._tokens[READ][is_first] > 0

    def read_contexts_of_earlier_launch(self) -> None:
        """Let a stopped agent that continues find its own context cached, if it comes back in time."""
        continued = self._times.continued
        if not continued:
            return
        for row in np.flatnonzero(np.isin(self._call, list(continued)) & (self.breaks.nth == 0)):
            entry = continued[self._call[row]]
            is_in_time = self._start_s[row] <= entry.cached_at_s + self._stage_ttl_s[self._stage[row]]
            if is_in_time and entry.cached_tokens <= self._context[row]:
                self._tokens[READ, row] = entry.cached_tokens
                self.prefix_read[self.breaks.agent[row]] = True

    def write_what_was_not_read(self) -> None:
        """Bill the rest of each context as a cache write or, where it is too short to cache, as plain input."""
        tokens = self._tokens
        if self._starts_too_short.any():
            least_cached = self._stage_least_cached[self._stage]
            tokens[READ, tokens[READ] < least_cached] = 0
            tokens[INPUT] = np.where(self._context < least_cached, self._context, 0)
        written = self._context - tokens[INPUT] - tokens[READ]
        tokens[WRITE_1H] = written * self._is_long_lived
        tokens[WRITE_5M] = written - tokens[WRITE_1H]

    def streaks(self, stage_tariff: Ints) -> Streaks:
        """Return the finished rows, each with the requests that follow it."""
        first = Requests(
            tariff=stage_tariff[self._stage],
            start_s=self._start_s,
            end_s=self._start_s + self._request_s,
            tokens=self._tokens,
        )
        return Streaks(
            agent=self.breaks.agent,
            count=self.breaks.requests,
            first=first,
            context_tokens=self._context,
            growth_tokens=self._growth,
            request_s=self._request_s,
            is_long_lived=self._is_long_lived,
        )

    @cached_property
    def _is_long_lived(self) -> Bools:
        """Whether each row writes to the one-hour cache."""
        return np.asarray(self._stage_ttl_s == CACHE_LIFETIMES_S["1h"])[self._stage]

    def _prefix_hits(
        self, rows: Ints, last_use_s: Floats, groups: Ints, journals: Sequence[Journal]
    ) -> Bools:
        """Return whether each of these rows finds the shared prefix. What an earlier launch cached counts too."""
        groups_per_trial = groups.max() + 1
        earlier_groups = []
        earlier_s = []
        earlier_expires_s = []
        for row, journal in enumerate(journals):
            for stage, used_s in journal.prefix_used_s.items():
                expires_s = used_s + self._stage_ttl_s[stage]
                if expires_s > 0:
                    earlier_groups.append(row * groups_per_trial + groups[stage])
                    earlier_s.append(used_s)
                    earlier_expires_s.append(expires_s)

        trial = self._agents.row[self.breaks.agent[rows]]
        stages = self._stage[rows]
        group = groups[stages]
        start_s = self._start_s[rows]
        readable_s = start_s + self._load.first_response_s[self._call[rows]]
        hits = cache_hits(
            group=np.concatenate([np.array(earlier_groups, np.int64), trial * groups_per_trial + group]),
            start_s=np.concatenate([earlier_s, start_s]),
            readable_s=np.concatenate([earlier_s, readable_s]),
            expires_s=np.concatenate([earlier_expires_s, last_use_s + self._stage_ttl_s[stages]]),
        )
        return np.asarray(hits[len(earlier_s) :] & (group != UNSHARED))


class Breaks(NamedTuple):
    """An entry per request that begins a streak: each agent's in order, and the agents one after another."""

    agent: Ints
    nth: Ints
    """How many requests its agent has sent before it, in this attempt."""
    requests: Ints
    """How many requests its streak has."""
    is_miss: Bools
    """It misses its agent's cache, by chance or after a long wait."""


def find_breaks(agents: Agents, load: Load, *, kept_requests: Ints, is_irregular: Bools) -> Breaks:
    """Return each agent's first request, its misses, and its compactions with the requests after them.

    `kept_requests` and `is_irregular` are by agent. Each request of an irregular agent is a streak of its own.
    """
    count = agents.requests
    first_row = starts(count)
    is_break = np.zeros(count.sum(), np.bool_)
    is_break[first_row[count > 0]] = True
    if is_irregular.any():
        is_break |= is_irregular.repeat(count)

    agent, nth = _every(load.miss_period[agents.call], first=load.first_miss[agents.call], below=count)
    miss_rows = first_row[agent] + nth
    is_break[miss_rows] = True

    first_compaction = load.first_cycle[agents.call] - kept_requests
    if (first_compaction < count).any():
        period = load.later_cycle[agents.call] + 1
        for first in (first_compaction, first_compaction + 1):
            agent, nth = _every(period, first=first, below=count)
            is_in_attempt = nth >= 0
            is_break[(first_row[agent] + nth)[is_in_attempt]] = True

    rows = np.flatnonzero(is_break)
    agent = (first_row + count).searchsorted(rows, side="right")
    is_miss = np.zeros(len(rows), np.bool_)
    is_miss[rows.searchsorted(miss_rows)] = True
    return Breaks(
        agent=agent,
        nth=rows - first_row[agent],
        requests=np.diff(rows, append=len(is_break)),
        is_miss=is_miss,
    )


def _every(period: Ints | Floats, *, first: Ints | Floats, below: Ints) -> tuple[Ints, Ints]:
    """Return each agent's `range(first, below, period)`, rounded down, and before them the agent of each."""
    concerned = np.flatnonzero(first < below)
    first = first[concerned]
    period = period[concerned]
    below = below[concerned]
    owner, turn = unroll(np.ceil((below - first) / period).astype(np.int64))
    nth = np.floor(first[owner] + turn * period[owner]).astype(np.int64)
    return concerned[owner], np.minimum(nth, below[owner] - 1)
