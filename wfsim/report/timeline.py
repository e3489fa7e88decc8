"""One run's timeline in the terminal: a row per agent, or per stage once there are too many."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfsim.model import units
from wfsim.model.arrays import Bools, Columns, Floats, Ints
from wfsim.model.ledger import Ledger, State
from wfsim.report.blocks import Column, Numbers, Table, Timeline
from wfsim.report.text import clipped

_AGENT_LEGEND = "· queued   ▒ waiting for the cache to warm   █ working"
_STAGE_LEGEND = "· queued   ░ ▒ █ more and more agents working"
_NAME_WIDTH = 22
_MARGINS_WIDTH = 9
"""The table's indent, the gaps between its columns, and a spare cell."""
_LEAST_BAR_WIDTH = 12


@dataclass(frozen=True)
class _TimelineRow:
    """One agent or one stage, and the text on either side of its bar."""

    agents: Ints
    name: str
    cost: str
    note: str


@dataclass(frozen=True)
class _Marks(Columns):
    """Where each agent's life falls on the bar, in cells from its left end."""

    queued: Floats
    started: Floats
    first_request: Floats
    ended: Floats
    has_worked: Bools


def as_table(timeline: Timeline, width: int) -> Table:
    """Return when each agent or stage was queued and at work, as a table that fills this width."""
    ledger = timeline.ledger
    agents = ledger.agents
    if not len(agents.row):
        return Table([])
    by_agent = len(agents.row) <= timeline.most_rows
    rows = _agent_rows(ledger) if by_agent else _stage_rows(ledger)
    bar_width = _bar_width(width, rows)

    end_s = np.nanmax(agents.ended_s, initial=ledger.seconds[0])
    origin_s = np.nanmin(agents.started_s, initial=0)
    shown_s = max((timeline.span_s or end_s) - origin_s, 1e-9)
    marks = _marks(ledger, origin_s=origin_s, end_s=end_s, shown_s=shown_s, width=bar_width)

    axis = "0" + units.duration(shown_s).rjust(bar_width - 1)
    columns = [
        Column("", [row.name for row in rows]),
        Column(axis, [_bar(marks.take(row.agents), bar_width, by_agent) for row in rows]),
        Numbers("cost", [row.cost for row in rows]),
        Column("", [row.note for row in rows]),
    ]
    legend = _AGENT_LEGEND if by_agent else _STAGE_LEGEND
    return Table(columns, footnote=legend if timeline.has_legend else "")


def _agent_rows(ledger: Ledger) -> list[_TimelineRow]:
    ids = ledger.ids()
    usd = ledger.agent_usd.sum(axis=0)
    return [
        _TimelineRow(
            agents=np.array([agent]),
            name=clipped(ids[call], _NAME_WIDTH),
            cost=units.usd(usd[agent]),
            note=_agent_note(ledger, agent),
        )
        for agent, call in enumerate(ledger.agents.call)
    ]


def _stage_rows(ledger: Ledger) -> list[_TimelineRow]:
    usd = ledger.agent_usd.sum(axis=0)
    rows = []
    for stage in np.unique(ledger.agents.stage):
        agents = np.flatnonzero(ledger.agents.stage == stage)
        row = _TimelineRow(
            agents=agents,
            name=clipped(ledger.stages[stage], _NAME_WIDTH),
            cost=units.usd(usd[agents].sum()),
            note=_stage_note(ledger.agents.state[agents]),
        )
        rows.append(row)
    return rows


def _agent_note(ledger: Ledger, agent: int) -> str:
    """Return how an agent ended or, if it completed, what it did with the prefix."""
    state = State(ledger.agents.state[agent])
    if state is State.FAILED:
        return "FAILED"
    if state is not State.COMPLETED:
        return state.name.lower()
    return "read prefix" if ledger.agents.prefix_read[agent] else "wrote prefix"


def _stage_note(states: Ints) -> str:
    """Return a stage's number of agents, and up to two ways in which some did not complete."""
    unusual = []
    for state in State:
        count = (states == state).sum()
        if count and state is not State.COMPLETED:
            unusual.append(f"{count:,} {state.name.lower()}")
    return ", ".join([f"×{len(states):,}", *unusual[:2]])


def _bar_width(width: int, rows: list[_TimelineRow]) -> int:
    """Return how many cells the text leaves for the bars."""
    name_width = max(len(row.name) for row in rows)
    cost_width = max(len("cost"), *(len(row.cost) for row in rows))
    note_width = max(len(row.note) for row in rows)
    return max(width - _MARGINS_WIDTH - name_width - cost_width - note_width, _LEAST_BAR_WIDTH)


def _marks(ledger: Ledger, *, origin_s: float, end_s: float, shown_s: float, width: int) -> _Marks:
    """Return the agents' times as cells. What never came is put at the end, and a replay takes no time."""
    agents = ledger.agents
    queued_s = np.where(np.isnan(agents.queued_s), agents.started_s, agents.queued_s)
    is_replayed = agents.state == State.REPLAYED

    def in_cells(times_s: Floats) -> Floats:
        times_s = np.where(is_replayed, queued_s, times_s)
        times_s = np.where(np.isnan(times_s), end_s, times_s)
        return (times_s - origin_s) / shown_s * width

    return _Marks(
        queued=in_cells(queued_s),
        started=in_cells(agents.started_s),
        first_request=in_cells(agents.first_request_s),
        ended=in_cells(agents.ended_s),
        has_worked=~np.isnan(agents.first_request_s),
    )


def _bar(marks: _Marks, width: int, by_agent: bool) -> str:
    """Return the bar of one agent, or of a stage, which is darker where more of its agents work."""
    queued = _coverage(marks.queued, marks.started, width)
    held = _coverage(marks.started, marks.first_request, width)
    working = _coverage(marks.first_request, marks.ended, width)

    cells = np.where(queued > 0.5, "·", " ")
    if by_agent:
        cells[held > 0.25] = "▒"
        cells[working >= 0.5] = "█"
    else:
        for share_of_peak, shade in ((0, "░"), (0.33, "▒"), (0.66, "█")):
            cells[working > share_of_peak * working.max()] = shade
    if marks.has_worked.any() and "█" not in cells:  # however short the work, it shows
        first_cell = int(marks.first_request[marks.has_worked].min())
        cells[min(first_cell, width - 1)] = "█"
    return "".join(cells)


def _coverage(lefts: Floats, rights: Floats, width: int) -> Floats:
    """Return how much of each cell the intervals cover, added up: 2.0 for two that each fill it."""
    cell_lefts = np.arange(width)[:, None]
    overlaps = np.minimum(rights, cell_lefts + 1) - np.maximum(lefts, cell_lefts)
    return np.asarray(overlaps.clip(0).sum(axis=1))
