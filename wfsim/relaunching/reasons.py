"""Why each call of a relaunch is replayed or runs: the engine's verdict, in the terms of the user's incident."""

from __future__ import annotations

from collections.abc import Mapping, Set
from enum import Enum

from wfsim.model.client import RelaunchRules
from wfsim.model.journal import Why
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
    Why.CONTINUES: Reason.CONTINUES,
    Why.QUEUED: Reason.NEVER_RAN,
}
_VERDICT_OF_STATE = {"failed": Why.FAILED, "stopped": Why.STOPPED, "queued": Why.QUEUED}


class Reasons:
    """Finds the reason for each call of a second launch."""

    def __init__(
        self, second: Launch, *, first_states: Mapping[str, str], edited: Set[str], rules: RelaunchRules
    ) -> None:
        """`first_states` has each agent's state after the first launch, by id."""
        self._ids = second.plan.ids()
        self._verdicts = {self._ids[call]: verdict for call, verdict in second.times.verdicts.items()}
        self._first_states = first_states
        self._edited = edited
        self._rules = rules

    def of(self, agent_id: str) -> tuple[Reason, str | None]:
        """Return an agent's reason and, if another agent is to blame, that one's id."""
        verdict = self._verdicts[agent_id]
        if verdict.cause is None:
            return self._own_reason(agent_id, verdict.why), None

        # Reuse was off by then. That is the reason only if the agent would otherwise have kept its work.
        if agent_id in self._edited:
            return Reason.EDITED, None
        first_state = self._first_states.get(agent_id, NOT_CALLED)
        would_continue = first_state == "stopped" and self._rules.continues_stopped_agents
        if first_state != "completed" and not would_continue:
            why = _VERDICT_OF_STATE.get(first_state, Why.NOT_IN_JOURNAL)
            return self._own_reason(agent_id, why), None
        cause = self._ids[verdict.cause]
        return self._reason_after(cause), cause

    def _own_reason(self, agent_id: str, why: Why) -> Reason:
        """Return a reason that lies with the agent itself."""
        first_state = self._first_states.get(agent_id, NOT_CALLED)
        if why is Why.QUEUED and first_state in ("failed", "blocked"):
            return Reason.REFUSED
        if why is not Why.NOT_IN_JOURNAL:
            return _REASON_OF_VERDICT[why]
        if agent_id in self._edited:
            return Reason.EDITED
        if first_state == NOT_CALLED:
            return Reason.NEW
        if self._rules.matches_by_position:
            return Reason.CHANGED
        return Reason.REORDERED

    def _reason_after(self, cause: str) -> Reason:
        """Return the reason of the calls that come after the one that ended reuse."""
        if self._verdicts[cause].why is Why.FAILED:
            return Reason.AFTER_RERUN if self._rules.reuses_during_rerun else Reason.AFTER_FAILED
        if cause in self._edited:
            return Reason.AFTER_EDITED
        if cause not in self._first_states:
            return Reason.AFTER_NEW
        return Reason.AFTER_CHANGED
