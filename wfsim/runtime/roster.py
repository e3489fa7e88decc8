"""What the slots need to know of each call in a batch, and what they write down about it."""

from __future__ import annotations

from math import nan
from typing import NamedTuple, cast

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.client import WARM_S
from wfsim.model.plan import Calls, Fate
from wfsim.runtime.prefixes import UNSHARED
from wfsim.runtime.usage import Load


class Refusal(NamedTuple):
    """An attempt that the usage limit ended."""

    call: int
    is_final: bool
    """The agent fails. Otherwise it starts over after the reset."""
    started_s: float
    hold_s: float
    requests: int
    ended_s: float


class Roster:
    """Everything is by call. The columns are lists and memoryviews, which Python reads faster than arrays."""

    def __init__(self, calls: Calls, load: Load, prefix_group: Ints) -> None:
        self.calls = calls
        self.load = load
        self.prefix_group: list[int] = prefix_group.tolist()
        self.duration_s = _plain_floats(load.duration_s)
        self.next_node = _next_nodes(calls, load).data
        """Where the script goes on once the agent has ended."""
        self._whole_warmth_s = _steady_warmth_s(load)
        self.warms_for_s = _plain_floats(self._whole_warmth_s)
        """How long it keeps its prefix warm, from its first request. Zero if there are breaks."""

        self.started_s = _plain_floats(np.full(len(prefix_group), nan))
        self.hold_s: dict[int, float] = {}
        self.kept_requests: dict[int, int] = {}
        """What a stopped agent that continues brings from the earlier launch."""

    def is_isolated(self, call: int) -> bool:
        """Return whether the agent has a worktree of its own."""
        return self.prefix_group[call] == UNSHARED

    def requests(self, call: int) -> int:
        """Return how many requests the agent has to send in this launch."""
        return self.load.requests.item(call) - self.kept_requests.get(call, 0)

    def request_s(self, call: int) -> float:
        """Return the time from one of the agent's requests to its next."""
        return self.load.request_s.item(call)

    def first_response_s(self, call: int) -> float:
        """Return the time from the start of a request to the start of its response."""
        return self.load.first_response_s.item(call)

    def keep_requests(self, call: int, finished: int) -> None:
        """Credit an agent with the requests that it finished before a stop. One is always left to send."""
        kept = min(finished, max(self.load.requests.item(call) - 1, 0))
        saved_s = kept * self.request_s(call)
        self.kept_requests[call] = kept
        self.duration_s[call] = self.load.duration_s.item(call) - saved_s
        self.warms_for_s[call] = max(self._whole_warmth_s.item(call) - saved_s, 0)

    def forget(self, calls: list[int]) -> None:
        """Rub out what a trial wrote down about its calls, before it is run again. A final outage is never undone."""
        for call in calls:
            self.started_s[call] = nan
        for call in self.hold_s.keys() & calls:
            del self.hold_s[call]
        for call in self.kept_requests.keys() & calls:
            self.keep_requests(call, 0)

    def refuse(self, refusal: Refusal) -> None:
        """Note that the usage limit ended an attempt. An agent that fails gives the script a null."""
        self.hold_s.pop(refusal.call, None)
        if refusal.is_final:
            self.next_node[refusal.call] = self.calls.on_null.item(refusal.call)


def _plain_floats(column: Floats) -> memoryview[float]:
    """Return a copy of a column, whose entries are read and written as Python's own floats."""
    return cast("memoryview[float]", column.copy().data)


def _next_nodes(calls: Calls, load: Load) -> Ints:
    after_failure = np.where(load.fate == Fate.THROWS, calls.on_throw, calls.on_null)
    return np.where(load.fate == Fate.SUCCEEDS, calls.then, after_failure)


def _steady_warmth_s(load: Load) -> Floats:
    last_response_s = load.duration_s - load.request_s + load.first_response_s
    has_no_break = (load.requests > 0) & (load.request_s <= WARM_S)
    return np.where(has_no_break, last_response_s + WARM_S, 0)
