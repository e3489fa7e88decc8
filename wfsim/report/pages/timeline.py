"""A launch as a timeline: a lane for each slot, and a bar for each agent that held it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wfsim.bill.totals import assign_slots
from wfsim.model import units
from wfsim.model.ledger import Ledger, State
from wfsim.report.blocks import REST
from wfsim.report.pages.axes import Axis, time_axis

WIDTH = 4000
"""Of the drawing, which is stretched to the page. Whole numbers keep a thousand bars small."""
MOST_TITLED = 150
"""Beyond this many agents, bars are too thin to point at, and those of one colour become one shape."""

_HEIGHT_PX = 340
"""What the lanes share, as far as the two limits below allow."""
_LEAST_LANE_PX = 2
_MOST_LANE_PX = 28
_LEAST_LABELLED_LANE_PX = 19
_CHART_WIDTHS_PX = (260, 400, 550, 700, 850)
"""`charts.css` shows a label of the class `from-400` only in a chart of at least 400 pixels."""
_CHARACTER_PX = 6.8
_LABEL_MARGINS_PX = 9
_MOST_STAGES_IN_LEGEND = 8
"""Colour alone does not tell more apart, so each then gets a named strip."""
_LONGEST_UNSHOWN_HOLD_S = 0.5
_KIND_OF_ENDING = {State.FAILED: "failed", State.STOPPED: "stopped", State.BLOCKED: "blocked"}
"""Agents that end so lose their stage's colour."""


@dataclass(frozen=True)
class SvgPath:
    """An SVG path, with its CSS class and its tooltip."""

    kind: str
    path: str
    title: str = ""


@dataclass(frozen=True)
class Label:
    """An agent's id on its bar. `at` is a percentage of the drawing's width, and `top` is in pixels."""

    at: float
    top: float
    text: str
    colour: str
    least_chart_px: int
    """In a narrower chart it would not fit on its bar, and is left out."""


@dataclass(frozen=True)
class Strip:
    """When one stage was at work, on the timeline's axis."""

    name: str
    colour: str
    path: str


@dataclass(frozen=True)
class Drawing:
    """Everything that the template needs to draw one launch."""

    axis: Axis
    lanes: int
    lane_px: int
    shapes: list[SvgPath]
    labels: list[Label]
    strips: list[Strip]
    legend: list[tuple[str, str]]
    """A kind of shape, and what it means."""
    width: int = WIDTH


@dataclass(frozen=True)
class _Stay:
    """One agent's time in a slot: a hold, then its work."""

    id: str
    stage: str
    colour: str
    state: State
    slot: int
    started_s: float
    working_from_s: float
    ended_s: float
    usd: float
    is_billed: bool
    prefix_read: bool

    @property
    def held_s(self) -> float:
        return self.working_from_s - self.started_s

    @property
    def was_held(self) -> bool:
        return self.held_s > _LONGEST_UNSHOWN_HOLD_S

    @property
    def wrote_prefix(self) -> bool:
        return self.is_billed and not self.prefix_read

    @property
    def kind(self) -> str:
        return _KIND_OF_ENDING.get(self.state, self.colour)


def timeline(ledger: Ledger, colours: Mapping[str, str], until_s: float = 0.0) -> Drawing | None:
    """Return a launch's timeline, or None if no agent took a slot. `until_s` puts two on one scale."""
    stays = _stays(ledger, colours)
    if not stays:
        return None
    last_end_s = max(stay.ended_s for stay in stays)
    axis = time_axis(max(until_s, float(ledger.seconds[0]), last_end_s))
    lanes = max(stay.slot for stay in stays) + 1
    lane_px = min(max(_HEIGHT_PX // lanes, _LEAST_LANE_PX), _MOST_LANE_PX)
    shapes, labels = _draw(stays, full_width_s=axis.high, lane_px=lane_px)

    stages = _named_colours(stays, colours)
    strips = []
    legend = _events(ledger, stays)
    if len(stages) > _MOST_STAGES_IN_LEGEND:
        strips = [Strip(name, colour, _strip_path(stays, colour, axis.high)) for colour, name in stages]
    else:
        legend = stages + legend
    return Drawing(
        axis=axis, lanes=lanes, lane_px=lane_px, shapes=shapes, labels=labels, strips=strips, legend=legend
    )


def _stays(ledger: Ledger, colours: Mapping[str, str]) -> list[_Stay]:
    """Return the agents that took a slot. One that never ended stays until the launch does."""
    agents = ledger.agents
    ids = ledger.ids()
    usd = ledger.agent_usd.sum(axis=0)
    slots = assign_slots(agents.started_s, agents.ended_s)
    ended_s = np.where(np.isnan(agents.ended_s), ledger.seconds[0], agents.ended_s)
    working_from_s = np.where(np.isnan(agents.first_request_s), ended_s, agents.first_request_s)
    took_slot = np.isfinite(agents.started_s) & (agents.state != State.REPLAYED)
    stages = [ledger.stages[stage] for stage in agents.stage]
    return [
        _Stay(
            id=ids[agents.call[agent]],
            stage=stages[agent],
            colour=colours[stages[agent]],
            state=State(agents.state[agent]),
            slot=int(slots[agent]),
            started_s=float(agents.started_s[agent]),
            working_from_s=float(working_from_s[agent]),
            ended_s=float(ended_s[agent]),
            usd=float(usd[agent]),
            is_billed=bool(agents.requests[agent]),
            prefix_read=bool(agents.prefix_read[agent]),
        )
        for agent in np.flatnonzero(took_slot)
    ]


def _draw(stays: list[_Stay], *, full_width_s: float, lane_px: int) -> tuple[list[SvgPath], list[Label]]:
    """Return the bars and marks of all agents, and the ids that fit on their bars."""
    bar_px = _bar_height_px(lane_px)
    marks_misses = _marks_misses(stays)
    shapes = []
    labels = []
    untitled_paths: dict[str, list[str]] = defaultdict(list)
    for stay in stays:
        top = stay.slot * lane_px
        left, width = _left_and_width(stay, full_width_s)
        if stay.was_held:
            hold_left = _position(stay.started_s, full_width_s)
            untitled_paths["hold"].append(_box(hold_left, top, max(left - hold_left, 1), bar_px))
        if stay.wrote_prefix and marks_misses:
            untitled_paths["miss"].append(f"M{left} {top}v{bar_px}")

        bar = _box(left, top, width, bar_px)
        if len(stays) > MOST_TITLED:
            untitled_paths[stay.kind].append(bar)
            continue
        shapes.append(SvgPath(stay.kind, bar, _tooltip(stay)))
        least_chart_px = _least_chart_px(stay.id, bar_share=width / WIDTH)
        if least_chart_px and lane_px >= _LEAST_LABELLED_LANE_PX:
            label = Label(
                at=100 * left / WIDTH,
                top=top,
                text=stay.id,
                colour=stay.kind,
                least_chart_px=least_chart_px,
            )
            labels.append(label)

    # Holds and misses sort after the colours, so that those bars do not cover them.
    shapes += [SvgPath(kind, "".join(untitled_paths[kind])) for kind in sorted(untitled_paths)]
    return shapes, labels


def _marks_misses(stays: list[_Stay]) -> bool:
    """Return whether cache misses are few enough to mark. Hundreds of marks would black out the bars."""
    return sum(stay.wrote_prefix for stay in stays) <= MOST_TITLED


def _least_chart_px(text: str, *, bar_share: float) -> int | None:
    """Return the narrowest chart in which the whole text fits on its bar, or None if it fits in none."""
    # The font is monospaced. Counting bytes leaves room for the wider letters of other scripts.
    text_px = _CHARACTER_PX * len(text.encode(errors="replace")) + _LABEL_MARGINS_PX
    for chart_px in _CHART_WIDTHS_PX:
        if text_px <= bar_share * chart_px:
            return chart_px
    return None


def _bar_height_px(lane_px: int) -> int:
    """Return a lane's height, less whatever gap it has room for."""
    if lane_px > 14:
        return lane_px - 3
    if lane_px > _LEAST_LANE_PX:
        return lane_px - 1
    return lane_px


def _position(time_s: float, full_width_s: float) -> int:
    return round(WIDTH * time_s / full_width_s)


def _left_and_width(stay: _Stay, full_width_s: float) -> tuple[int, int]:
    """Return where an agent's bar lies. It leaves a gap to the next, and is never too thin to see."""
    left = _position(stay.working_from_s, full_width_s)
    true_width = _position(stay.ended_s, full_width_s) - left
    gap = min(5, true_width // 5)
    least_width = 16 if stay.state in _KIND_OF_ENDING else 2
    width = max(true_width - gap, least_width)
    return min(left, WIDTH - width), width


def _box(left: int, top: int, width: int, height: int) -> str:
    return f"M{left} {top}h{width}v{height}h-{width}z"


def _tooltip(stay: _Stay) -> str:
    facts = [stay.state.name.lower(), units.duration(stay.ended_s - stay.working_from_s), units.usd(stay.usd)]
    if stay.was_held:
        facts.append(f"held {units.duration(stay.held_s)}")
    if stay.is_billed:
        facts.append("read the prefix" if stay.prefix_read else "wrote the prefix")
    return f"{stay.id}: {', '.join(facts)}"


def _named_colours(stays: list[_Stay], colours: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the colour and name of each stage that is drawn in its colour, and one entry for all the rest."""
    drawn = {stay.stage for stay in stays if stay.state not in _KIND_OF_ENDING}
    named = [(colour, name) for name, colour in colours.items() if name in drawn and colour != REST]
    others = len(drawn) - len(named)
    if others:
        named.append((REST, units.counted(others, "more stage")))
    return named


def _strip_path(stays: list[_Stay], colour: str, full_width_s: float) -> str:
    """Return a box, 1 high, for each stretch of time in which some agent of this colour was at work."""
    bars = sorted(_left_and_width(stay, full_width_s) for stay in stays if stay.colour == colour)
    stretches: list[tuple[int, int]] = []
    for left, width in bars:
        right = left + width
        if stretches and left <= stretches[-1][1]:
            left, earlier_right = stretches.pop()
            right = max(right, earlier_right)
        stretches.append((left, right))
    return "".join(_box(left, 0, right - left, 1) for left, right in stretches)


def _events(ledger: Ledger, stays: list[_Stay]) -> list[tuple[str, str]]:
    """Return the legend's entries for what happened to agents. A state has the word that the tables use."""
    states = Counter(ledger.agents.state.tolist())
    endings = Counter(stay.state for stay in stays)
    miss_key = "miss" if _marks_misses(stays) else ""
    counts = [
        ("failed", endings[State.FAILED], "failed"),
        ("stopped", endings[State.STOPPED], "stopped"),
        ("blocked", endings[State.BLOCKED], "blocked by the usage limit"),
        ("", endings[State.RUNNING], "still running"),
        ("hold", sum(stay.was_held for stay in stays), "held before the first request"),
        (miss_key, sum(stay.wrote_prefix for stay in stays), "wrote the prefix (cache miss)"),
        ("", sum(stay.is_billed and stay.prefix_read for stay in stays), "read the prefix (cache hit)"),
        ("", states[State.REPLAYED], "replayed, in no time"),
        ("", states[State.QUEUED], "still queued at the end"),
    ]
    return [(kind, f"{count:,} {text}") for kind, count, text in counts if count]
