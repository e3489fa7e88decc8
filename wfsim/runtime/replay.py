"""The relaunch rules: asks the journal about each call, and says whether it is replayed or runs."""

from __future__ import annotations

from wfsim.model.client import RelaunchRules
from wfsim.model.journal import Entry, Journal, Positions, Verdict, Why
from wfsim.model.ledger import State
from wfsim.runtime.roster import Roster

_VERDICTS = {why: Verdict(why) for why in Why}
"""Those that name no cause are shared."""


class Replay:
    """The relaunch of one trial. Reuse starts on. Once it is off, every later call in every branch runs."""

    def __init__(self, journal: Journal, rules: RelaunchRules, roster: Roster) -> None:
        self.in_finishing_order = rules.replays_in_finishing_order and not journal.script_changed
        self.verdicts: dict[int, Verdict] = {}
        self.continued: dict[int, Entry] = {}
        """By call: the stopped agents that go on where they were."""

        self._journal = journal
        self._rules = rules
        self._roster = roster
        self._positions = Positions(rules)
        self._reuse_ended_by: int | None = None
        self._rerunning: set[int] = set()
        """Calls that failed in the earlier launch."""

    def saved_result(self, call: int) -> Entry | None:
        """Return the entry to replay for a call that is being made now, or None if it runs."""
        calls = self._roster.calls
        key = self._positions.key(calls.lane.item(call), calls.identity.item(call))
        if self._reuse_ended_by is not None:
            self.verdicts[call] = Verdict(Why.REUSE_OFF, self._reuse_ended_by)
            return None
        entry = self._journal.entries.get(key)
        why = self._judge(call, entry)
        self.verdicts[call] = _VERDICTS[why]
        if why is Why.UNCHANGED:
            return entry
        return None

    def queues_last(self, call: int) -> bool:
        """Whether a failed agent's rerun lets the replay finish, and the calls that it leads to go first."""
        return self.in_finishing_order and call in self._rerunning

    def ended(self, call: int) -> None:
        """Note that an agent has ended. The end of a failed agent's rerun is the end of reuse."""
        if self._reuse_ended_by is None and call in self._rerunning:
            self._reuse_ended_by = call

    def _judge(self, call: int, entry: Entry | None) -> Why:
        """Say what becomes of a call while reuse is on, and end reuse where the call does so."""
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
        if not self._rules.continues_stopped_agents:
            return Why.STOPPED
        if self._roster.is_isolated(call):
            return Why.ISOLATED
        if entry.cannot_continue:
            return Why.CANNOT_CONTINUE
        self.continued[call] = entry
        self._roster.keep_requests(call, entry.finished_requests)
        return Why.CONTINUES


class LiveReplay(Replay):
    """A launch that is under way. What has ended stays so, and what is running goes on, on any client."""

    def __init__(self, journal: Journal, rules: RelaunchRules, roster: Roster) -> None:
        super().__init__(journal, rules, roster)
        self.in_finishing_order = True  # so that the queue is in the order that it really has

    def saved_result(self, call: int) -> Entry | None:
        """Return the entry of a call that has ended, or None if it has work left."""
        entry = self._journal.entries.get(call)
        if entry is None:
            return None
        if entry.state is State.RUNNING:
            self.continued[call] = entry
            return None
        self.verdicts[call] = _VERDICTS[Why.UNCHANGED]
        return entry


def replay_of(journal: Journal, rules: RelaunchRules, roster: Roster) -> Replay:
    """Return what answers a trial's calls from this journal."""
    if journal.is_live:
        return LiveReplay(journal, rules, roster)
    return Replay(journal, rules, roster)
