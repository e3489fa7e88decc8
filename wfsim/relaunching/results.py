"""What is asked about a relaunch, and the answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from wfsim.forecast.trace import Trace
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.workflow import Notice, Workflow
from wfsim.relaunching.reasons import Reason


@dataclass(frozen=True)
class Incident:
    """What goes wrong in the first launch, and what changes before the second."""

    fail: tuple[str, ...] = ()
    """Ids, or bare names for all of a stage's agents."""
    edit: tuple[str, ...] = ()
    stop_at_s: float | None = None
    after_s: float = 0.0
    """From the end of the first launch to the start of the second."""


@dataclass(frozen=True)
class AgentOutcome:
    """What becomes of one call on the relaunch."""

    id: str
    stage: str
    first: str
    """Its state after the first launch, or `not called`."""
    outcome: str
    """`replayed` or `ran`."""
    why: Reason
    cause: str | None
    """The id of the agent that ended reuse, if that is why this one runs."""
    usd: float
    paid_twice_usd: float
    """The cost of the work that it had done, whole or up to a stop, and does again unedited."""

    @property
    def is_replayed(self) -> bool:
        """Whether its saved result is reused, at no cost."""
        return self.outcome == "replayed"

    @property
    def reason(self) -> str:
        """`why` and `cause` in words."""
        return self.why.value.format(cause=self.cause)

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `agents`."""
        return attributes_as_json(self, "id", "stage", "first", "outcome", "reason", "usd", "paid_twice_usd")


@dataclass(frozen=True)
class OtherClient:
    """How the relaunch goes on a span of the client's releases."""

    oldest: str | None
    """The first release of the span; None if it reaches back to the first of all."""
    newest: str | None
    """The last release of the span; None if it includes today's."""
    client: str
    """A release within the span, for `--set client=`."""
    relaunch_usd: float
    replayed: int
    ran: int

    @property
    def versions(self) -> str:
        """The span in words."""
        if self.oldest is None:
            return f"up to {self.newest}"
        if self.newest is None:
            return f"from {self.oldest}"
        return f"{self.oldest} to {self.newest}"

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `other_clients`."""
        return attributes_as_json(self, "versions", "client", "relaunch_usd", "replayed", "ran")


@dataclass(frozen=True)
class Relaunch:
    """What a relaunch gets back for free, what it runs again, and why."""

    name: str
    client: str
    incident: Incident
    first_usd: float
    relaunch_usd: float
    paid_twice_usd: float
    agents: tuple[AgentOutcome, ...]
    """Those that the relaunch calls, in its call order."""
    other_clients: tuple[OtherClient, ...]
    """The generations of the client on which it would go otherwise."""
    warnings: tuple[Notice, ...]
    first: Trace = field(repr=False)
    second: Trace = field(repr=False)
    workflow: Workflow = field(repr=False, compare=False)
    seed: int = 0
    is_real: bool = False
    """Whether the first launch really happened. Otherwise it is a what-if."""

    @property
    def replayed(self) -> list[str]:
        """The ids of the agents whose saved results are reused."""
        return [agent.id for agent in self.agents if agent.is_replayed]

    @property
    def ran(self) -> list[str]:
        """The ids of the agents that run, and are paid for."""
        return [agent.id for agent in self.agents if not agent.is_replayed]

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim relaunch --json` prints."""
        return {
            **attributes_as_json(self, "name", "client", "incident"),
            **attributes_as_json(self, "first_usd", "relaunch_usd", "paid_twice_usd"),
            "agents": [agent.to_json() for agent in self.agents],
            "other_clients": [other.to_json() for other in self.other_clients],
            "warnings": as_json(self.warnings),
            "seed": self.seed,
            "first_launch": self.first.to_json(),
            "second_launch": self.second.to_json(),
        }
