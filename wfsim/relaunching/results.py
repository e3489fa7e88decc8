"""What is asked about a relaunch, and the answer: whether each call is replayed or runs, and for what reason."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from wfsim.forecast.trace import Trace
from wfsim.model.client import GENERATIONS, RelaunchRules, relaunch_rules
from wfsim.model.journal import Why
from wfsim.model.notice import Notice
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import Launch

NOT_CALLED = "not called"
"""The state, after the first launch, of a call that only the relaunch makes."""


class Reason(Enum):
    """Why a call is replayed, or runs. The value is the `reason` that JSON carries."""

    UNCHANGED = "its result was saved"
    FAILED = "it failed"
    REFUSED = "the usage limit refused it"
    STARTS_OVER = "it was running at the stop, and starts over"
    WORKTREE = "it was running at the stop, and an agent in a worktree starts over"
    CANNOT_CONTINUE = "it was running at the stop, and starts over for a tool that it used, or a compaction"
    CONTINUES = "it was running at the stop, and continues"
    NEVER_RAN = "it never got to run"
    EDITED = "it was edited"
    NEW = "the first launch never called it"
    CHANGED = "its prompt, options or place changed"
    REORDERED = "called in another order than before"

    # It would have been replayed or continued, but another call, the cause, ended reuse before it.
    AFTER_RERUN = "called after {cause}'s rerun ends"
    AFTER_FAILED = "called after {cause}, which failed"
    AFTER_EDITED = "called after {cause}, which was edited"
    AFTER_NEW = "called after {cause}, which is new"
    AFTER_CHANGED = "called after {cause}, which no longer matches"


_REASON_OF_VERDICT = {
    Why.UNCHANGED: Reason.UNCHANGED,
    Why.FAILED: Reason.FAILED,
    Why.STOPPED: Reason.STARTS_OVER,
    Why.ISOLATED: Reason.WORKTREE,
    Why.CANNOT_CONTINUE: Reason.CANNOT_CONTINUE,
    Why.CONTINUES: Reason.CONTINUES,
    Why.QUEUED: Reason.NEVER_RAN,
}
_VERDICT_OF_STATE = {"failed": Why.FAILED, "stopped": Why.STOPPED, "queued": Why.QUEUED}


def reasons_of(
    second: Launch, first_states: Mapping[str, str], edited: Set[str], rules: RelaunchRules
) -> dict[str, tuple[Reason, str | None]]:
    """Return, by id, the reason for each call of a second launch and, if another agent is to blame, that one's id.

    `first_states` has each agent's state after the first launch.
    """
    ids = second.plan.ids()
    verdicts = second.times.verdicts

    def _own_reason(agent_id: str, why: Why) -> Reason:
        if why is Why.QUEUED and first_states.get(agent_id) in ("failed", "blocked"):
            return Reason.REFUSED
        if why is not Why.NOT_IN_JOURNAL:
            return _REASON_OF_VERDICT[why]
        if agent_id in edited:
            return Reason.EDITED
        if agent_id not in first_states:
            return Reason.NEW
        return Reason.CHANGED if rules.matches_by_position else Reason.REORDERED

    def _reason_after(cause: int) -> Reason:
        if verdicts[cause].why is Why.FAILED:
            return Reason.AFTER_RERUN if rules.reuses_during_rerun else Reason.AFTER_FAILED
        if ids[cause] in edited:
            return Reason.AFTER_EDITED
        return Reason.AFTER_CHANGED if ids[cause] in first_states else Reason.AFTER_NEW

    reasons: dict[str, tuple[Reason, str | None]] = {}
    for call, verdict in verdicts.items():
        agent_id = ids[call]
        first_state = first_states.get(agent_id, NOT_CALLED)
        would_continue = first_state == "stopped" and rules.continues_stopped_agents
        if verdict.cause is None:
            reasons[agent_id] = _own_reason(agent_id, verdict.why), None
        # Reuse was off by then. That is the reason only if the agent would otherwise have kept its work.
        elif agent_id in edited:
            reasons[agent_id] = Reason.EDITED, None
        elif first_state == "completed" or would_continue:
            reasons[agent_id] = _reason_after(verdict.cause), ids[verdict.cause]
        else:
            reasons[agent_id] = (
                _own_reason(agent_id, _VERDICT_OF_STATE.get(first_state, Why.NOT_IN_JOURNAL)),
                None,
            )
    return reasons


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
    def generation(self) -> int:
        """The place of its client in `GENERATIONS`."""
        return GENERATIONS.index(relaunch_rules(self.client))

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
