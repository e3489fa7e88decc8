"""What earlier launches of a run leave behind for the next."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from wfsim.model.client import RelaunchRules
from wfsim.model.ledger import State


class Entry(NamedTuple):
    """What the journal holds about one call."""

    state: State
    """COMPLETED, FAILED, STOPPED or QUEUED."""
    ended_s: float = 0.0
    """On the next launch's clock, so never positive. Results can replay in this order."""
    finished_requests: int = 0
    """What a stopped agent keeps if it continues."""
    cached_tokens: float = 0.0
    cached_at_s: float = float("-inf")
    cannot_continue: bool = False
    """It did something, such as calling a skill, after which the client starts it over. Only a real run shows that."""


class Why(Enum):
    """Why a call is replayed, or runs, on a relaunch."""

    UNCHANGED = "unchanged"
    FAILED = "failed"
    STOPPED = "stopped"
    CONTINUES = "continues"
    ISOLATED = "isolated"
    """It was stopped, and would continue if it had no worktree."""
    CANNOT_CONTINUE = "cannot continue"
    """It was stopped, and would continue but for a tool that it used, or a compaction."""
    QUEUED = "queued"
    NOT_IN_JOURNAL = "not in the journal"
    """Edited, new, or called in another order."""
    REUSE_OFF = "reuse is off"


class Verdict(NamedTuple):
    """What a relaunch decided about one call."""

    why: Why
    cause: int | None = None
    """For REUSE_OFF, the call that ended reuse."""


class Positions:
    """Gives each call of a launch, in call order, the key that the journal files it under.

    A key is the call's identity chained to the key before it in the same lane. The oldest clients have one
    lane for the whole launch, so any change of order changes every later key.
    """

    def __init__(self, rules: RelaunchRules) -> None:
        self._by_position = rules.matches_by_position
        self._latest_by_lane: dict[int, int] = {}

    def key(self, lane: int, identity: int) -> int:
        """Return the key of the next call in this lane. Ask once for each call."""
        if not self._by_position:
            lane = 0
        previous_key = self._latest_by_lane.get(lane, lane)
        key = hash((previous_key, identity))
        self._latest_by_lane[lane] = key
        return key


@dataclass(frozen=True)
class Journal:
    """What one trial, or one real run, has done so far. A first launch has none."""

    entries: dict[int, Entry] = field(default_factory=dict)
    """By `Positions.key`."""
    prefix_used_s: dict[int, float] = field(default_factory=dict)
    """By stage: when one of its agents last sent a request, on the next launch's clock."""
    script_changed: bool = False
    is_live: bool = False
    """The same launch goes on, so no rule of a relaunch applies, and `entries` are by the call's number in the Plan."""
