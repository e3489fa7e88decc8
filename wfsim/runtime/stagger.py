"""The client's hold on agents whose prefix a sibling is about to cache."""

from __future__ import annotations

from math import inf

from wfsim.model.client import WARM_S
from wfsim.runtime.prefixes import UNSHARED


class Stagger:
    """The client's belief about each prefix group. The server's cache keeps a clock of its own."""

    def __init__(self, groups: int, longest_hold_s: float) -> None:
        self.longest_hold_s = longest_hold_s
        self._leader_until_s = [-inf] * groups
        self.warm_from_s = [-inf] * groups
        self.warm_until_s = [-inf if longest_hold_s else inf] * groups
        self.warm_until_s[UNSHARED] = inf

    def hold_s(self, group: int, now_s: float, first_response_s: float) -> float:
        """How long an agent that takes a slot now waits before its first request."""
        if self.warm_from_s[group] <= now_s <= self.warm_until_s[group]:
            return 0.0
        if now_s < self._leader_until_s[group]:
            return min(self._leader_until_s[group] - now_s, self.longest_hold_s)
        # It leads. Those behind it go when its response begins, or when it fails instead.
        self._leader_until_s[group] = now_s + first_response_s
        return 0.0

    def warm(self, group: int, now_s: float, first_s: float, last_s: float) -> None:
        """Note responses that will begin between these times, never further apart than warmth lasts."""
        if now_s > self.warm_until_s[group] or first_s < self.warm_from_s[group]:
            self.warm_from_s[group] = first_s
        self.warm_until_s[group] = max(self.warm_until_s[group], last_s + WARM_S)
