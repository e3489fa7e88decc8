"""How a live run stands against the user's caps and windows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wfsim.model.spread import Spread
from wfsim.plugin.messages import Cap

if TYPE_CHECKING:
    from wfsim.learning.results import Resume


@dataclass(frozen=True)
class Outlook:
    """What is known of the rest of a run. `rest_usd` is None if it could not be forecast."""

    rest_usd: Spread | None = None
    is_floor: bool = False
    """The script could not be read, so `rest_usd` leaves out the agents that have not started."""
    will_finish: bool = True
    agents: float = 0
    resume: Resume | None = None
    """What a stop and a resume would keep and cost. It is worked out only for a question or a stop."""
    usd_per_percent: Mapping[str, float] = field(default_factory=dict)

    def used_after(self, cap: Cap, more_usd: float) -> float | None:
        """Return how much of a cap is used after some more dollars, or None if that is unknown."""
        if not cap.is_window:
            return cap.used + more_usd
        if cap.kind not in self.usd_per_percent:
            return None
        return cap.used + more_usd / self.usd_per_percent[cap.kind]

    def first_at_risk(self, caps: list[Cap]) -> Cap | None:
        """Return the first cap that the run is more likely than not to pass."""
        if self.rest_usd is None:
            return None
        for cap in caps:
            used = self.used_after(cap, self.rest_usd.p50)
            if used is not None and used > cap.limit:
                return cap
        return None
