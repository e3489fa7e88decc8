"""What earlier launches of a run leave behind for the next."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from wfsim.model.client import RelaunchRules
from wfsim.model.ledger import State


class Entry(NamedTuple):
    state: State
    """COMPLETED, FAILED, STOPPED or QUEUED."""
    ended_s: float = 0.0
    """On the next launch's clock, so never positive. Results can replay in this order."""
    finished_requests: int = 0
    """What a stopped agent keeps if it continues."""
    cached_tokens: float = 0.0
    cached_at_s: float = float("-inf")


class Why(Enum):
    """Why a call is replayed, or runs, on a relaunch."""

    UNCHANGED = "unchanged"
    FAILED = "failed"
    STOPPED = "stopped"
    CONTINUES = "continues"
    QUEUED = "queued"
    NOT_IN_JOURNAL = "not in the journal"
    """Edited, new, or called in another order."""
    REUSE_OFF = "reuse is off"


class Verdict(NamedTuple):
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
        self._latest: dict[int, int] = {}

    def key(self, lane: int, identity: int) -> int:
        lane = lane if self._by_position else 0
        self._latest[lane] = key = hash((self._latest.get(lane, lane), identity))
        return key


@dataclass(frozen=True)
class Journal:
    """Of one trial, or of one real run. A first launch has none."""

    entries: dict[int, Entry] = field(default_factory=dict)
    """By `Positions.key`."""
    prefix_used_s: dict[int, float] = field(default_factory=dict)
    """By stage: when one of its agents last sent a request, on the next launch's clock."""
    script_changed: bool = False
