"""A launch as a timeline: a lane for each slot, and a bar for each agent that held it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from wfsim.bill.totals import AgentRow, agent_rows, assign_slots
from wfsim.forecast.results import Estimate
from wfsim.forecast.trace import trace
from wfsim.model import units
from wfsim.model.ledger import Ledger, State
from wfsim.report.blocks import REST, Block, Section, Timeline, caption
from wfsim.report.headline import is_exact
from wfsim.report.pages import drawing
from wfsim.report.pages.drawing import element

_WIDTH = 4000
"""Of the drawing, which is stretched to the page. Whole numbers keep a thousand bars small."""
_MOST_TITLED = 150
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
_BAD_ENDINGS = ("failed", "stopped", "blocked")
"""Agents that end so have that colour, and not their stage's."""


class _Stay(NamedTuple):
    """One agent's time in a slot: a hold, then its work."""

    agent: AgentRow
    colour: str
    slot: int
    started_s: float
    working_from_s: float
    ended_s: float

    @property
    def was_held(self) -> bool:
        return self.working_from_s - self.started_s > _LONGEST_UNSHOWN_HOLD_S

    @property
    def kind(self) -> str:
        return self.agent.state if self.agent.state in _BAD_ENDINGS else self.colour


def median_run(estimate: Estimate, colours: dict[str, str]) -> Block:
    """Simulate the median run again, and return its timeline."""
    run = trace(estimate.workflow, estimate.seed, 0)
    which = "The run" if is_exact(estimate) else "One of the simulated runs"
    how_to_read = caption(
        f"It spends {units.usd(run.usd)} in {units.duration(run.seconds)}. "
        "Each bar is an agent, and each lane a slot, which runs one agent at a time."
    )
    warnings = [caption(notice.message) for notice in run.warnings]
    return Section(f"{which}, slot by slot", [how_to_read, Timeline(run.ledger, colours), *warnings])


def timeline(block: Timeline) -> Markup:
    """Return the drawing of a launch."""
    stays = _stays(block.ledger, block.colours)
    if not stays:
        return element("p", "No agent ran.", class_="aside")
    last_end_s = max(stay.ended_s for stay in stays)
    axis = drawing.time_axis(max(block.span_s, float(block.ledger.seconds[0]), last_end_s))
    lanes = max(stay.slot for stay in stays) + 1
    lane_px = min(max(_HEIGHT_PX // lanes, _LEAST_LANE_PX), _MOST_LANE_PX)
    height = lanes * lane_px
    shapes = _shapes(stays, axis.high, lane_px)
    chart = drawing.chart(
        f"Agents over time, in {units.counted(lanes, 'slot')}",
        height + 26,
        drawing.bottom_axis(axis.ticks, 0, height + 2),
        element("svg", *shapes, height=height, viewBox=f"0 0 {_WIDTH} {height}", preserveAspectRatio="none"),
        *_labels(stays, axis.high, lane_px),
    )

    stages = _named_colours(stays, block.colours)
    events = _events(block.ledger, stays)
    if len(stages) <= _MOST_STAGES_IN_LEGEND:
        return element("figure", chart, drawing.legend(stages + events), class_="timeline")
    strips = [_strip(stays, colour, name, axis.high) for colour, name in stages]
    strip_list = element("ul", *strips, class_="strips", aria_label="When each stage was at work")
    return element("figure", chart, drawing.legend(events), strip_list, class_="timeline")


def _stays(ledger: Ledger, colours: Mapping[str, str]) -> list[_Stay]:
    """Return the agents that took a slot. One that never ended stays until the launch does."""
    agents = ledger.agents
    slots = assign_slots(agents.started_s, agents.ended_s).tolist()
    ended_s = np.where(np.isnan(agents.ended_s), ledger.seconds[0], agents.ended_s)
    working_from_s = np.where(np.isnan(agents.first_request_s), ended_s, agents.first_request_s)
    times_s = np.column_stack([agents.started_s, working_from_s, ended_s]).tolist()
    return [
        _Stay(agent, colours[agent.stage], slots[place], *times_s[place])
        for place, agent in enumerate(agent_rows(ledger, time_digits=3))
        if agent.started_s is not None and agent.state != "replayed"
    ]


def _shapes(stays: list[_Stay], full_width_s: float, lane_px: int) -> Iterator[Markup]:
    """Yield the bars of all agents, and the marks of their holds and cache misses."""
    bar_px = max(lane_px - (3 if lane_px > 14 else 1), _LEAST_LANE_PX)
    marks_misses = _marks_misses(stays)
    untitled_paths: dict[str, list[str]] = defaultdict(list)
    for stay in stays:
        top = stay.slot * lane_px
        left, width = _left_and_width(stay, full_width_s)
        if stay.was_held:
            hold_left = round(_WIDTH * stay.started_s / full_width_s)
            untitled_paths["hold"].append(_box(hold_left, top, max(left - hold_left, 1), bar_px))
        if marks_misses and stay.agent.prefix == "written":
            untitled_paths["miss"].append(f"M{left} {top}v{bar_px}")

        bar = _box(left, top, width, bar_px)
        if len(stays) > _MOST_TITLED:
            untitled_paths[stay.kind].append(bar)
        else:
            yield element("path", element("title", _tooltip(stay)), class_=stay.kind, d=bar)

    # Holds and misses sort after the colours, so that those bars do not cover them.
    for kind in sorted(untitled_paths):
        yield element("path", class_=kind, d="".join(untitled_paths[kind]))


def _labels(stays: list[_Stay], full_width_s: float, lane_px: int) -> Iterator[Markup]:
    """Yield each id that can fit on its bar, with the narrowest chart in which it does."""
    if len(stays) > _MOST_TITLED or lane_px < _LEAST_LABELLED_LANE_PX:
        return
    for stay in stays:
        left, width = _left_and_width(stay, full_width_s)
        # The font is monospaced. Counting bytes leaves room for the wider letters of other scripts.
        text_px = _CHARACTER_PX * len(stay.agent.id.encode(errors="replace")) + _LABEL_MARGINS_PX
        if wide_enough := [px for px in _CHART_WIDTHS_PX if text_px <= width / _WIDTH * px]:
            kind = f"name {stay.kind} from-{wide_enough[0]}"
            y = stay.slot * lane_px + lane_px // 2 + 3
            yield element("text", stay.agent.id, class_=kind, x=f"{100 * left / _WIDTH}%", dx=5, y=y)


def _marks_misses(stays: list[_Stay]) -> bool:
    """Return whether cache misses are few enough to mark. Hundreds of marks would black out the bars."""
    return sum(stay.agent.prefix == "written" for stay in stays) <= _MOST_TITLED


def _left_and_width(stay: _Stay, full_width_s: float) -> tuple[int, int]:
    """Return where an agent's bar lies. It leaves a gap to the next, and is never too thin to see."""
    left = round(_WIDTH * stay.working_from_s / full_width_s)
    true_width = round(_WIDTH * stay.ended_s / full_width_s) - left
    gap = min(5, true_width // 5)
    least_width = 16 if stay.kind in _BAD_ENDINGS else 2
    width = max(true_width - gap, least_width)
    return min(left, _WIDTH - width), width


def _box(left: int, top: int, width: int, height: int) -> str:
    return f"M{left} {top}h{width}v{height}h-{width}z"


def _tooltip(stay: _Stay) -> str:
    agent = stay.agent
    facts = [agent.state, units.duration(stay.ended_s - stay.working_from_s), units.usd(agent.usd)]
    if stay.was_held:
        facts.append(f"held {units.duration(stay.working_from_s - stay.started_s)}")
    if agent.prefix:
        facts.append("read the prefix" if agent.prefix == "read" else "wrote the prefix")
    return f"{agent.id}: {', '.join(facts)}"


def _named_colours(stays: list[_Stay], colours: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the colour and name of each stage that is drawn in its colour, and one entry for all the rest."""
    drawn = {stay.agent.stage for stay in stays if stay.kind not in _BAD_ENDINGS}
    named = [(colour, name) for name, colour in colours.items() if name in drawn and colour != REST]
    if others := len(drawn) - len(named):
        named.append((REST, units.counted(others, "more stage")))
    return named


def _strip(stays: list[_Stay], colour: str, name: str, full_width_s: float) -> Markup:
    """Return a stage's name, over a box for each stretch of time in which some agent of its colour was at work."""
    bars = sorted(_left_and_width(stay, full_width_s) for stay in stays if stay.colour == colour)
    stretches: list[tuple[int, int]] = []
    for left, width in bars:
        right = left + width
        if stretches and left <= stretches[-1][1]:
            left, earlier_right = stretches.pop()
            right = max(right, earlier_right)
        stretches.append((left, right))
    path = element("path", d="".join(_box(left, 0, right - left, 1) for left, right in stretches))
    strip = element("svg", path, height=6, viewBox=f"0 0 {_WIDTH} 1", preserveAspectRatio="none")
    return element("li", element("span", class_="key"), name, strip, class_=colour)


def _events(ledger: Ledger, stays: list[_Stay]) -> list[tuple[str, str]]:
    """Return the legend's entries for what happened to agents. A state has the word that the tables use."""
    states = Counter(ledger.agents.state.tolist())
    endings = Counter(stay.agent.state for stay in stays)
    prefixes = Counter(stay.agent.prefix for stay in stays)
    counts = [
        ("failed", endings["failed"], "failed"),
        ("stopped", endings["stopped"], "stopped"),
        ("blocked", endings["blocked"], "blocked by the usage limit"),
        ("", endings["running"], "still running"),
        ("hold", sum(stay.was_held for stay in stays), "held before the first request"),
        ("miss" if _marks_misses(stays) else "", prefixes["written"], "wrote the prefix (cache miss)"),
        ("", prefixes["read"], "read the prefix (cache hit)"),
        ("", states[State.REPLAYED], "replayed, in no time"),
        ("", states[State.QUEUED], "still queued at the end"),
    ]
    return [(kind, f"{count:,} {text}") for kind, count, text in counts if count]
