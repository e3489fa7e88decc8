"""One run's timeline in the terminal: a row per agent, or per stage once there are too many."""

from __future__ import annotations

import numpy as np

from wfsim.model import units
from wfsim.model.ledger import Ledger, State
from wfsim.report.terminal import Screen, clipped

MOST_AGENT_ROWS = 40
_NAME_WIDTH = 22


def draw_timeline(
    screen: Screen,
    ledger: Ledger,
    span_s: float | None = None,
    *,
    legend: bool = True,
    most_rows: int = MOST_AGENT_ROWS,
) -> None:
    """`span_s` is the time that the full width stands for, to set two launches on one scale."""
    agents = ledger.agents
    if not len(agents.row):
        return
    by_agent = len(agents.row) <= most_rows
    ids = ledger.ids()
    groups = [np.array([n]) for n in range(len(agents.row))] if by_agent else [
        np.flatnonzero(agents.stage == stage) for stage in np.unique(agents.stage)
    ]  # fmt: skip
    names = [
        clipped(ids[agents.call[g[0]]] if by_agent else ledger.stages[agents.stage[g[0]]], _NAME_WIDTH)
        for g in groups
    ]
    usd = ledger.agent_usd.sum(axis=0)
    costs = [units.usd(usd[group].sum()) for group in groups]
    notes = [_note(ledger, group[0]) if by_agent else _stage_note(ledger, group) for group in groups]
    width = max(screen.width - 9 - sum(max(map(len, column)) for column in (names, costs, notes)), 12)

    end_s = np.nanmax(agents.ended_s, initial=ledger.seconds[0])
    origin_s = min(np.nanmin(agents.started_s, initial=0), 0)
    span_s = max((span_s or end_s) - origin_s, 1e-9)
    marks = np.array([agents.queued_s, agents.started_s, agents.first_request_s, agents.ended_s])
    marks[0] = np.where(np.isnan(marks[0]), marks[1], marks[0])
    marks = (np.where(np.isnan(marks), end_s, marks) - origin_s) / span_s * width
    replayed = agents.state == State.REPLAYED
    marks[:, replayed] = marks[0, replayed]
    worked = ~np.isnan(agents.first_request_s)
    bars = [_bar(marks[:, group], worked[group], width, by_agent) for group in groups]

    axis = "0" + units.duration(span_s).rjust(width - 1)
    screen.table(["", axis, "cost", ""], list(zip(names, bars, costs, notes, strict=True)), "<<><")
    if legend:
        meaning = (
            "· queued   ▒ held   █ working" if by_agent else "· queued   ░ ▒ █ more and more agents working"
        )
        screen.line(f"  {meaning}", "dim")


def _bar(marks: np.ndarray, worked: np.ndarray, width: int, by_agent: bool) -> str:
    """`marks` has a column per agent: when it was queued, started, sent its first request and ended."""
    cells = np.arange(width)[:, None]
    queued, held, working = (
        (np.minimum(marks[part + 1], cells + 1) - np.maximum(marks[part], cells)).clip(0).sum(axis=1)
        for part in range(3)
    )
    drawn = np.where(queued > 0.5, "·", " ")
    if by_agent:
        drawn[held > 0.25] = "▒"
        drawn[working >= 0.5] = "█"
    else:
        for least, shade in ((0, "░"), (0.33, "▒"), (0.66, "█")):
            drawn[working > least * working.max()] = shade
    if worked.any() and "█" not in drawn:  # however short, it shows
        drawn[min(int(marks[2, worked].min()), width - 1)] = "█"
    return "".join(drawn)


def _note(ledger: Ledger, agent: int) -> str:
    state = State(ledger.agents.state[agent])
    if state is not State.COMPLETED:
        return "FAILED" if state is State.FAILED else state.name.lower()
    return "read prefix" if ledger.agents.prefix_read[agent] else "wrote prefix"


def _stage_note(ledger: Ledger, group: np.ndarray) -> str:
    states = ledger.agents.state[group]
    unusual = [state for state in State if state is not State.COMPLETED and (states == state).any()]
    return ", ".join(
        [f"×{len(group):,}", *(f"{(states == s).sum():,} {s.name.lower()}" for s in unusual[:2])]
    )
