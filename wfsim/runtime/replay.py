"""Asks the journal about each call of a relaunch."""

from __future__ import annotations

from wfsim.model.client import RelaunchRules
from wfsim.model.journal import Entry, Journal, Positions, Verdict, Why
from wfsim.model.ledger import State
from wfsim.model.plan import Calls


class Replay:
    """Reuse starts on. Once it is off, every later call in every branch runs."""

    def __init__(self, journal: Journal, rules: RelaunchRules, calls: Calls) -> None:
        self._journal, self._rules, self._calls = journal, rules, calls
        self._positions = Positions(rules)
        self._reuse_ended_by: int | None = None
        self._rerunning: set[int] = set()
        self.in_finishing_order = rules.replays_in_finishing_order and not journal.script_changed
        self.verdicts: dict[int, Verdict] = {}
        self.continued: dict[int, Entry] = {}

    def saved_result(self, call: int) -> Entry | None:
        """The entry to replay for a call that is being made now, or None if it runs."""
        key = self._positions.key(self._calls.lane.item(call), self._calls.identity.item(call))
        entry = self._journal.entries.get(key)
        if self._reuse_ended_by is not None:
            self.verdicts[call] = Verdict(Why.REUSE_OFF, self._reuse_ended_by)
            return None
        why = self._why(call, entry)
        self.verdicts[call] = Verdict(why)
        return entry if why is Why.UNCHANGED else None

    def queues_last(self, call: int) -> bool:
        """Whether a failed agent's rerun lets the replay finish, and the calls that it leads to go first."""
        return self.in_finishing_order and call in self._rerunning

    def ended(self, call: int) -> None:
        if self._reuse_ended_by is None and call in self._rerunning:
            self._reuse_ended_by = call

    def _why(self, call: int, entry: Entry | None) -> Why:
        if entry is None:
            self._reuse_ended_by = call
            return Why.NOT_IN_JOURNAL
        if entry.state == State.COMPLETED:
            return Why.UNCHANGED
        if entry.state == State.FAILED:
            self._rerunning.add(call)
            if not self._rules.reuses_during_rerun:
                self._reuse_ended_by = call
            return Why.FAILED
        if entry.state == State.QUEUED:
            return Why.QUEUED
        if self._rules.continues_stopped_agents:
            self.continued[call] = entry
            return Why.CONTINUES
        return Why.STOPPED
