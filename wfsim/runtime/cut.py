"""A stop and a dollar cap both cut the Ledger at a time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, running_totals, totals
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.prices import OUTPUT
from wfsim.runtime.prefixes import INSTANT_S

ABORTED_OUTPUT_TOKENS = 1
"""The client counts an aborted stream's input, and only the output that its opening event announced."""
_STRETCHES = 64


def cut(ledger: Ledger, at_s: Floats, first_response_s: Floats) -> Ledger:
    """Return the Ledger as it stands at a time in each trial. `first_response_s` is by call."""
    agents = ledger.agents
    cut_s = at_s[agents.row]
    requests, request_counts = _billed_requests(ledger, cut_s, first_response_s[agents.call])
    is_killed = at_s + INSTANT_S < ledger.seconds
    return replace(
        ledger,
        status=np.where(is_killed, Status.KILLED, ledger.status),
        seconds=np.where(is_killed, at_s, ledger.seconds),
        agents=_called_agents(agents, cut_s, request_counts),
        billed=requests,
    )


def drained(ledger: Ledger, at_s: Floats) -> tuple[Ledger, Bools]:
    """Return the Ledger with no request starting from a time in each trial, and which trials that stops.

    The requests in flight run to their end, and so does the launch.
    """
    agents = ledger.agents
    is_sent = ledger.requests.start_s < at_s[ledger.request_row] - INSTANT_S
    requests = ledger.requests.take(is_sent)
    request_counts = np.bincount(ledger.request_agent[is_sent], minlength=len(agents.row))
    is_refused = request_counts < agents.requests
    is_stopped = totals(agents.row, is_refused, len(at_s)) > 0

    ended_s = np.where(is_stopped, at_s, ledger.seconds)
    np.maximum.at(ended_s, ledger.request_row[is_sent], requests.end_s)
    agents = replace(agents, state=np.where(is_refused, State.STOPPED, agents.state))
    stopped = replace(
        ledger,
        status=np.where(is_stopped, Status.KILLED, ledger.status),
        seconds=ended_s,
        agents=_called_agents(agents, ended_s[agents.row], request_counts),
        billed=requests,
    )
    return stopped, is_stopped


def _billed_requests(ledger: Ledger, cut_s: Floats, first_response_s: Floats) -> tuple[Requests, Ints]:
    """Return the requests whose response had begun, and how many each agent has. Both times are by agent."""
    until_s = cut_s + INSTANT_S
    has_begun = ledger.requests.start_s <= (until_s - first_response_s)[ledger.request_agent]
    requests = ledger.requests.take(has_begun)
    agent = ledger.request_agent[has_begun]

    aborted = np.flatnonzero(requests.end_s > until_s[agent])
    requests.tokens[OUTPUT, aborted] = np.minimum(requests.tokens[OUTPUT, aborted], ABORTED_OUTPUT_TOKENS)
    requests.end_s[aborted] = cut_s[agent[aborted]]
    return requests, np.bincount(agent, minlength=len(cut_s))


def _called_agents(agents: Agents, cut_s: Floats, request_counts: Ints) -> Agents:
    """Return the agents that had been called, each in the state that it was in."""
    until_s = cut_s + INSTANT_S
    is_queued = agents.started_s > until_s
    is_unfinished = agents.ended_s > until_s
    state = np.where(is_unfinished, State.STOPPED, agents.state)
    ended_s = np.where(is_unfinished, cut_s, agents.ended_s)
    as_they_stand = replace(
        agents,
        state=np.where(is_queued, State.QUEUED, state),
        started_s=np.where(is_queued, np.nan, agents.started_s),
        first_request_s=np.where(agents.first_request_s > until_s, np.nan, agents.first_request_s),
        ended_s=np.where(is_queued, np.nan, ended_s),
        prefix_read=agents.prefix_read & (request_counts > 0),
        requests=request_counts,
    )
    was_called = agents.queued_s <= until_s
    is_future_retry = is_queued & ~agents.is_first_attempt
    return as_they_stand.take(was_called & ~is_future_retry)


def time_of_spending(ledger: Ledger, usd: Floats, since_s: Floats | None = None) -> Floats:
    """Return when the finished responses of each trial first add up to its `usd`; infinite if they never do."""
    if since_s is None:
        since_s = np.full(len(usd), -np.inf)
    since_s = since_s - INSTANT_S
    usd = usd * (1 - 1e-12)  # rounding must not keep an exact sum short of it

    # It lies between the times that it would have if agents paid as they began, and if they paid as they ended.
    agents = ledger.agents
    counted = np.flatnonzero((agents.requests > 0) & (agents.ended_s >= since_s[agents.row]))
    row = agents.row[counted]
    began_s = agents.first_request_s[counted]
    ended_s = agents.ended_s[counted]
    agent_usd = ledger.agent_usd.sum(axis=0)[counted]
    counts_whole = began_s >= since_s[row]
    earliest_s = _time_of_total(usd, row=row, at_s=began_s, amounts=agent_usd)
    latest_s = _time_of_total(usd, row=row, at_s=ended_s, amounts=agent_usd * counts_whole)

    # So only the few agents that work between those times need a look at each request.
    is_paid = counts_whole & (ended_s < earliest_s[row])
    left_usd = usd - totals(row, agent_usd * is_paid, len(usd))
    near = ledger.of_agents(counted[~is_paid & (began_s <= latest_s[row])])
    is_since = near.requests.start_s >= since_s[near.request_row]
    request_usd = near.request_usd.sum(axis=0) * is_since
    return _time_of_total(left_usd, row=near.request_row, at_s=near.requests.end_s, amounts=request_usd)


def _time_of_total(total: Floats, *, row: Ints, at_s: Floats, amounts: Floats) -> Floats:
    """Return when each trial's amounts first add up to its total; infinite if they never do."""
    trials = len(total)
    last_s = np.zeros(trials)
    np.maximum.at(last_s, row, at_s)

    # Find the stretch of time first, so that only its few amounts need sorting.
    stretch = (at_s * (_STRETCHES / (last_s + 1))[row]).astype(np.int64)
    by_stretch = totals(row * _STRETCHES + stretch, amounts, trials * _STRETCHES).reshape(trials, -1)
    is_before = by_stretch.cumsum(axis=1) < total[:, None]
    left = total - (by_stretch * is_before).sum(axis=1)

    near = np.flatnonzero(stretch == is_before.sum(axis=1)[row])
    near = near[np.lexsort((at_s[near], row[near]))]
    past = near[running_totals(row[near], amounts[near]) >= left[row[near]] - 1e-12]
    times_s = np.full(trials, np.inf)
    np.minimum.at(times_s, row[past], at_s[past])
    return times_s
