"""How a run's forecast stands against the user's caps, limits and windows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wfsim.model.spread import Spread
from wfsim.plugin.messages import Cap, Limit, Risk, RunRequest, Size

if TYPE_CHECKING:
    from wfsim.learning.results import LiveForecast, Resume, Surprise

PILOT_AGENTS = 3
"""As in claude-plugin/mod/checkpoint.js."""


@dataclass(frozen=True)
class Outlook:
    """What is known of the rest of a run. `rest_usd` is None if it could not be forecast."""

    rest_usd: Spread | None = None
    rest_s: float = 0
    is_floor: bool = False
    """The script could not be read, so `rest_usd` leaves out the agents that have not started."""
    will_finish: bool = True
    agents: Spread | None = None
    surprise: Surprise | None = None
    is_piloted: bool = False
    """A fan-out that is under way has shown what its agents cost."""
    resume: Resume | None = None
    """What a stop and a resume would keep and cost. It is worked out only for a question or a stop."""
    usd_per_percent: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, live: LiveForecast, usd_per_percent: Mapping[str, float]) -> Outlook:
        """Return the outlook by a live forecast."""
        return cls(
            rest_usd=live.rest_usd,
            rest_s=max(live.seconds.p50 - live.elapsed_s, 0),
            is_floor=live.is_floor,
            will_finish=live.cut_short is None,
            agents=live.agents,
            surprise=live.surprises[0] if live.surprises else None,
            is_piloted=any(PILOT_AGENTS <= stage.agents_done < stage.agents.p50 for stage in live.stages),
            resume=live.resume,
            usd_per_percent=usd_per_percent,
        )

    def left_usd(self, cap: Cap) -> float | None:
        """Return the dollars that a cap leaves, or None if that is unknown."""
        if not cap.is_window:
            return cap.limit - cap.used
        if cap.kind not in self.usd_per_percent:
            return None
        return (cap.limit - cap.used) * self.usd_per_percent[cap.kind]

    def passes(self, cap: Cap, more_usd: float) -> bool:
        """Return whether some more dollars are known to pass a cap. A window takes only those before its reset."""
        left_usd = self.left_usd(cap)
        if cap.resets_in_s is not None and cap.resets_in_s < self.rest_s:
            more_usd *= cap.resets_in_s / self.rest_s
        return left_usd is not None and more_usd > left_usd

    def risks(self, request: RunRequest) -> list[Risk]:
        """Return the limits that the run is now over, and the caps that its typical end passes."""
        rest = self.rest_usd
        if rest is None:
            return []
        caps = [cap for cap in request.caps if self.passes(cap, rest.p50)]
        risks = [Risk(cap.kind, is_sure=self.passes(cap, rest.p10)) for cap in caps]
        for limit in request.limits:
            if self._is_over(limit, request):
                risk = Risk(
                    limit.kind, is_sure=request.spent_usd - request.earlier_usd + rest.p10 > limit.usd
                )
                risks.insert(0 if limit.kind == "deny_over" else len(risks), risk)
        return risks

    def size(self, request: RunRequest) -> Size:
        """Return the high figures of this launch, which whoever lets it go on has agreed to."""
        if self.rest_usd is None or self.agents is None:
            return request.approved
        return Size(usd=request.spent_usd - request.earlier_usd + self.rest_usd.p90, agents=self.agents.p90)

    def _is_over(self, limit: Limit, request: RunRequest) -> bool:
        """A limit is judged again only where the job has grown, and while most of its cost is still ahead."""
        assert self.rest_usd and self.agents
        has_grown = self.agents.p50 > request.approved.agents
        is_mostly_ahead = self.rest_usd.p50 > request.spent_usd - request.earlier_usd
        allowed_usd = limit.usd
        if limit.kind == "ask_over":
            allowed_usd = max(limit.usd, request.approved.usd)
        return has_grown and is_mostly_ahead and self.size(request).usd > allowed_usd
