"""One run's timeline in the terminal: a row per agent, or per stage once there are too many."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from wfsim.model import units
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.ledger import Ledger, State
from wfsim.report.blocks import Column, Numbers, Table, Timeline
from wfsim.report.text import clipped

_AGENT_LEGEND = "· queued   ▒ waiting for the cache to warm   █ working"
_STAGE_LEGEND = "· queued   ░ ▒ █ more and more agents working"
_NAME_WIDTH = 22
_MARGINS_WIDTH = 9
"""The table's indent, the gaps between its columns, and a spare cell."""
_LEAST_BAR_WIDTH = 12


def as_table(timeline: Timeline, width: int) -> Table:
    """Return when each agent or stage was queued and at work, as a table that fills this width."""
    ledger = timeline.ledger
    agents = ledger.agents
    if not len(agents.row):
        return Table([])
    by_agent = len(agents.row) <= timeline.most_rows
    if by_agent:
        rows = [np.array([agent]) for agent in range(len(agents.row))]
        ids = ledger.ids()
        names = [clipped(ids[call], _NAME_WIDTH) for call in agents.call]
        notes = [_agent_note(ledger, row[0]) for row in rows]
    else:
        stages = np.unique(agents.stage)
        rows = [np.flatnonzero(agents.stage == stage) for stage in stages]
        names = [clipped(ledger.stages[stage], _NAME_WIDTH) for stage in stages]
        notes = [_stage_note(agents.state[row]) for row in rows]
    usd = ledger.agent_usd.sum(axis=0)
    costs = [units.usd(usd[row].sum()) for row in rows]
    text_width = sum(max(map(len, texts)) for texts in (names, ["cost", *costs], notes))
    bar_width = max(width - _MARGINS_WIDTH - text_width, _LEAST_BAR_WIDTH)

    end_s = np.nanmax(agents.ended_s, initial=ledger.seconds[0])
    origin_s = np.nanmin(agents.started_s, initial=0)
    shown_s = max((timeline.span_s or end_s) - origin_s, 1e-9)
    marks = (_moments_s(ledger, end_s) - origin_s) / shown_s * bar_width
    has_worked = ~np.isnan(agents.first_request_s)
    bars = [_bar(marks[:, row], has_worked[row], bar_width, by_agent) for row in rows]

    axis = "0" + units.duration(shown_s).rjust(bar_width - 1)
    columns = [Column("", names), Column(axis, bars), Numbers("cost", costs), Column("", notes)]
    legend = _AGENT_LEGEND if by_agent else _STAGE_LEGEND
    return Table(columns, footnote=legend if timeline.has_legend else "")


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


def _moments_s(ledger: Ledger, end_s: float) -> Floats:
    """Return when each agent was queued, started, made its first request and ended, as four rows.

    What never came is put at the end, and a replay takes no time.
    """
    agents = ledger.agents
    queued_s = np.where(np.isnan(agents.queued_s), agents.started_s, agents.queued_s)
    moments_s = np.array([queued_s, agents.started_s, agents.first_request_s, agents.ended_s])
    moments_s = np.where(agents.state == State.REPLAYED, queued_s, moments_s)
    return np.where(np.isnan(moments_s), end_s, moments_s)


def _bar(marks: Floats, has_worked: Bools, width: int, by_agent: bool) -> str:
    """Return the bar of one agent, or of a stage, which is darker where more of its agents work.

    `marks` has the four moments of each agent, in cells from the bar's left end.
    """
    queued, held, working = (_coverage(lefts, rights, width) for lefts, rights in pairwise(marks))
    cells = np.where(queued > 0.5, "·", " ")
    if by_agent:
        cells[held > 0.25] = "▒"
        cells[working >= 0.5] = "█"
    else:
        for share_of_peak, shade in ((0, "░"), (0.33, "▒"), (0.66, "█")):
            cells[working > share_of_peak * working.max()] = shade
    if has_worked.any() and "█" not in cells:  # however short the work, it shows
        first_cell = int(marks[2, has_worked].min())
        cells[min(first_cell, width - 1)] = "█"
    return "".join(cells)


def _coverage(lefts: Floats, rights: Floats, width: int) -> Floats:
    """Return how much of each cell the intervals cover, added up: 2.0 for two that each fill it."""
    cell_lefts = np.arange(width)[:, None]
    overlaps = np.minimum(rights, cell_lefts + 1) - np.maximum(lefts, cell_lefts)
    return np.asarray(overlaps.clip(0).sum(axis=1))
