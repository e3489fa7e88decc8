"""When each real agent did what, on a clock that starts with the run and stands still between launches."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.ledger import State
from wfsim.records.agents import Agent
from wfsim.records.record import CLOCK_SLACK_S, Record
from wfsim.records.transcript import Usage


class _Moments(NamedTuple):
    """One agent's, in seconds since 1970. Each is NaN if it is unknown or never came."""

    queued_s: float
    started_s: float = nan
    first_request_s: float = nan
    ended_s: float = nan


class Timing:
    """A run's times. All but `epoch_s` are on the run's clock, and the arrays have an entry for each agent."""

    def __init__(self, agents: Sequence[Agent], usages: Sequence[Usage], record: Record) -> None:
        moments = [_moments(agent, usage, record) for agent, usage in zip(agents, usages, strict=True)]
        table_s = np.array(moments).reshape(-1, len(_Moments._fields)).T
        self.epoch_s = float(np.fmin.reduce(np.append(table_s, record.started_s)))
        """When the run began, in seconds since 1970, or NaN."""
        self._pauses = _pauses(moments, usages, record, self.epoch_s)

        self.last_launch_s = self._last_launch_s(record)
        table_s = self.on_clock(table_s)
        self.seconds = self._duration_s(record, ends_s=table_s[-1])
        self.queued_s, self.started_s, self.first_request_s, self.ended_s = np.minimum(table_s, self.seconds)

    def on_clock(self, moments_s: Floats) -> Floats:
        """Return moments that are in seconds since 1970 as seconds of the run."""
        paused_s = sum(np.clip(moments_s - from_s, 0, to_s - from_s) for from_s, to_s in self._pauses)
        return np.asarray(moments_s - self.epoch_s - paused_s).round(3)

    def _last_launch_s(self, record: Record) -> float:
        """Return when the record's launch began, which is 0 unless it was a relaunch."""
        launched_s = float(self.on_clock(np.array([record.started_s]))[0])
        if launched_s >= CLOCK_SLACK_S:
            return launched_s
        return 0.0

    def _duration_s(self, record: Record, ends_s: Floats) -> float:
        """Return how long the run took. The record's figure stands, unless agents worked on past it."""
        last_end_s = float(np.fmax.reduce(ends_s, initial=0.0))
        if record.duration_s is None:
            return last_end_s
        recorded_end_s = self.last_launch_s + record.duration_s
        if last_end_s < recorded_end_s + CLOCK_SLACK_S:  # Its clock starts a moment after its first stamp.
            return round(recorded_end_s, 3)
        return last_end_s


def _moments(agent: Agent, usage: Usage, record: Record) -> _Moments:
    """Return an agent's moments from all that stamps them. `fmin` and `fmax` pass over what is unknown."""
    row = agent.listed
    if agent.state == State.QUEUED:
        return _Moments(row.queued_s)

    first_request_s = nan
    ended_s = agent.transcript.ended_s
    if usage.billing:
        first_request_s = usage.start_s[0]
        ended_s = np.fmax(ended_s, usage.end_s[-1])
    row_is_of_replay = row.cached and agent.has_transcript
    if not row_is_of_replay:
        ended_s = np.fmax(ended_s, row.ended_s)
    if agent.state == State.STOPPED and agent.row and isfinite(record.ended_s):
        ended_s = np.fmax(ended_s, record.ended_s)

    started_s = np.fmin(agent.started_s, first_request_s)
    return _Moments(
        queued_s=np.fmin(row.queued_s, started_s),
        started_s=started_s,
        first_request_s=first_request_s,
        ended_s=np.fmax(ended_s, started_s),
    )


def _pauses(
    moments: Sequence[_Moments], usages: Sequence[Usage], record: Record, epoch_s: float
) -> list[tuple[float, float]]:
    """Return the pauses between launches: the spans outside the record's launch when no agent was at work."""
    if not isfinite(record.ended_s):
        return []
    busy_spans = [(record.started_s, record.ended_s)]
    for own, usage in zip(moments, usages, strict=True):
        ended_s = own.ended_s
        if own.queued_s < record.started_s < ended_s:  # It was stopped, and continued on the relaunch.
            ended_s = max(usage.end_s[usage.end_s < record.started_s], default=own.queued_s)
        if own.queued_s <= ended_s:
            busy_spans.append((own.queued_s, ended_s))

    pauses = []
    busy_until_s = epoch_s
    for from_s, to_s in sorted(busy_spans):
        if from_s > busy_until_s + CLOCK_SLACK_S:
            pauses.append((busy_until_s, from_s))
        busy_until_s = max(busy_until_s, to_s)
    return pauses
