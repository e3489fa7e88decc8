"""A launch as a timeline: a lane for each slot, and a bar for each agent that held it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from wfsim.model import units
from wfsim.model.ledger import Ledger, State
from wfsim.report.lanes import slot_of
from wfsim.report.pages.axes import Axis, time_axis

WIDTH = 4000
"""Of the drawing, which is stretched to the page. Whole numbers keep a thousand bars small."""
MOST_TITLED = 150
"""Beyond this many agents, bars are too thin to point at, and those of one colour become one shape."""
COLOURS = 8

_ENDINGS = {State.FAILED: "failed", State.STOPPED: "stopped", State.BLOCKED: "stopped"}


@dataclass(frozen=True)
class Shape:
    kind: str
    path: str
    title: str = ""


@dataclass(frozen=True)
class Label:
    at: float
    width: float
    top: float
    text: str


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    lanes: int
    lane_px: int
    shapes: list[Shape]
    labels: list[Label]
    legend: list[tuple[str, str]]
    """A kind of shape, and what it means."""
    width: int = WIDTH


def colour(place: int) -> str:
    return f"c{place % COLOURS}"


def timeline(ledger: Ledger, until_s: float = 0.0) -> Timeline | None:
    """None if no agent took a slot. `until_s` puts two launches on one scale."""
    agents = ledger.agents
    drawn = np.flatnonzero(np.isfinite(agents.started_s) & (agents.state != State.REPLAYED))
    if not len(drawn):
        return None
    ended_s = np.where(np.isnan(agents.ended_s), ledger.seconds[0], agents.ended_s)
    working_s = np.where(np.isnan(agents.first_request_s), ended_s, agents.first_request_s)
    axis = time_axis(max(until_s, float(ledger.seconds[0]), float(ended_s[drawn].max())))
    slots = np.asarray(slot_of(ledger))
    lanes = int(slots[drawn].max()) + 1
    lane_px = min(max(340 // lanes, 2), 28)
    bar_px = lane_px - (3 if lane_px > 14 else 1 if lane_px > 2 else 0)
    ids, usd = ledger.ids(), ledger.agent_usd.sum(axis=0)
    is_titled = len(drawn) <= MOST_TITLED

    shapes, labels = [], []
    merged: dict[str, list[str]] = defaultdict(list)
    for row in drawn.tolist():
        start, work, end = (round(WIDTH * s[row] / axis.high) for s in (agents.started_s, working_s, ended_s))
        top, state = int(slots[row]) * lane_px, State(agents.state[row])
        kind = _ENDINGS.get(state) or colour(agents.stage[row])
        width = max(end - work - min(5, (end - work) // 5), 16 if state in _ENDINGS else 2)
        work = min(work, WIDTH - width)
        hold_s, name = working_s[row] - agents.started_s[row], ids[agents.call[row]]
        if hold_s > 0.5:
            merged["hold"].append(_box(start, top, max(work - start, 1), bar_px))
        if agents.requests[row] and not agents.prefix_read[row]:
            merged["miss"].append(f"M{work} {top}v{bar_px}")
        if not is_titled:
            merged[kind].append(_box(work, top, width, bar_px))
            continue
        facts = [state.name.lower(), units.duration(ended_s[row] - working_s[row]), units.usd(usd[row])]
        facts += [f"held {units.duration(hold_s)}"] * bool(hold_s > 0.5)
        facts += ["read the prefix" if agents.prefix_read[row] else "wrote the prefix"] * bool(
            agents.requests[row]
        )
        shapes.append(Shape(kind, _box(work, top, width, bar_px), f"{name}: {', '.join(facts)}"))
        if lane_px > 18 and width > WIDTH / 100 * (2 + len(name)):
            labels.append(Label(100 * work / WIDTH, 100 * width / WIDTH, top, name))
    # Marks go last, so that no bar covers them.
    shapes += [Shape(kind, "".join(merged[kind])) for kind in sorted(merged)]
    return Timeline(axis, lanes, lane_px, shapes, labels, _legend(ledger, drawn, len(merged["hold"])))


def _box(left: int, top: int, width: int, height: int) -> str:
    return f"M{left} {top}h{width}v{height}h-{width}z"


def _legend(ledger: Ledger, drawn: np.ndarray, held: int) -> list[tuple[str, str]]:
    agents = ledger.agents.take(drawn)
    stages = np.unique(agents.stage[~np.isin(agents.state, list(_ENDINGS))]).tolist()
    legend = [(colour(stage), ledger.stages[stage]) for stage in stages[: 2 * COLOURS]]
    billed = agents.requests > 0
    counts = [
        ("", len(stages) - len(legend), "more stages"),
        ("failed", (agents.state == State.FAILED).sum(), "failed"),
        ("stopped", np.isin(agents.state, (State.STOPPED, State.BLOCKED)).sum(), "interrupted"),
        ("hold", held, "held before the first request"),
        ("miss", (billed & ~agents.prefix_read).sum(), "wrote the prefix (cache miss)"),
        ("", (billed & agents.prefix_read).sum(), "read the prefix (cache hit)"),
        ("", (ledger.agents.state == State.REPLAYED).sum(), "replayed, in no time"),
        ("", (ledger.agents.state == State.QUEUED).sum(), "never got a slot"),
    ]
    return legend + [(kind, f"{count:,} {text}") for kind, count, text in counts if count]
