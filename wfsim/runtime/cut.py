"""A stop and a dollar cap both cut the Ledger at a time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfsim.model.arrays import Floats, running_totals, totals
from wfsim.model.ledger import Ledger, State, Status
from wfsim.model.prices import OUTPUT
from wfsim.runtime.prefixes import INSTANT_S

ABORTED_OUTPUT_TOKENS = 1
"""The client counts an aborted stream's input, and only the output that its opening event announced."""
_BINS = 64


def cut(ledger: Ledger, at_s: Floats, first_response_s: Floats) -> Ledger:
    """The Ledger as it stands at a time in each trial. `first_response_s` is by call."""
    agents, requests, owner = ledger.agents, ledger.requests, ledger.request_agent
    until_s = at_s[agents.row] + INSTANT_S
    billed = requests.start_s <= (until_s - first_response_s[agents.call])[owner]
    requests, owner = requests.take(billed), owner[billed]
    aborted = np.flatnonzero(requests.end_s > until_s[owner])
    requests.tokens[OUTPUT, aborted] = np.minimum(requests.tokens[OUTPUT, aborted], ABORTED_OUTPUT_TOKENS)
    requests.end_s[aborted] = at_s[agents.row[owner[aborted]]]

    unstarted, unfinished = agents.started_s > until_s, agents.ended_s > until_s
    counts = np.bincount(owner, minlength=len(until_s))
    agents = replace(
        agents,
        state=np.where(unstarted, State.QUEUED, np.where(unfinished, State.STOPPED, agents.state)),
        started_s=np.where(unstarted, np.nan, agents.started_s),
        first_request_s=np.where(agents.first_request_s > until_s, np.nan, agents.first_request_s),
        ended_s=np.where(unstarted, np.nan, np.where(unfinished, at_s[agents.row], agents.ended_s)),
        prefix_read=agents.prefix_read & (counts > 0),
        requests=counts,
    ).take((agents.queued_s <= until_s) & (agents.is_first_attempt | ~unstarted))
    killed = at_s + INSTANT_S < ledger.seconds
    return replace(
        ledger,
        status=np.where(killed, Status.KILLED, ledger.status),
        seconds=np.where(killed, at_s, ledger.seconds),
        agents=agents,
        requests=requests,
    )


def time_of_spending(ledger: Ledger, usd: Floats, since_s: Floats | None = None) -> Floats:
    """When the finished responses of each trial first add up to its `usd`; infinite if they never do."""
    trials = len(usd)
    row, end_s = ledger.request_row, ledger.requests.end_s
    spent = ledger.request_usd.sum(axis=0)
    if since_s is not None:
        spent = spent * (ledger.requests.start_s >= since_s[row] - INSTANT_S)
    usd = usd * (1 - 1e-12)

    # Find the stretch of time first, so that only its few requests need sorting.
    stretch = np.minimum((end_s * (_BINS / (ledger.seconds + 1))[row]).astype(np.int64), _BINS - 1)
    by_stretch = totals(row * _BINS + stretch, spent, trials * _BINS).reshape(trials, _BINS)
    below = by_stretch.cumsum(axis=1) < usd[:, None]
    near = np.flatnonzero(stretch == below.sum(axis=1)[row])
    near = near[np.lexsort((end_s[near], row[near]))]
    left = usd - (by_stretch * below).sum(axis=1)
    crossing = near[running_totals(row[near], spent[near]) >= left[row[near]] - 1e-12]
    times_s = np.full(trials, np.inf)
    np.minimum.at(times_s, row[crossing], end_s[crossing])
    return times_s
