"""One run, real or simulated, as tables: what it spent by stage, class of token and agent, and when each worked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from wfsim.bill import totals
from wfsim.bill.run import WEB_SEARCH, AgentCost, CacheMisses, Waste, class_costs
from wfsim.bill.totals import AgentRow, StageTotal
from wfsim.model import units
from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.ledger import Ledger, State
from wfsim.report.blocks import (
    PAGE,
    REST,
    TEXT,
    Block,
    Cell,
    Column,
    Numbers,
    Plot,
    Section,
    Table,
    Timeline,
    bars,
    stage_colours,
)
from wfsim.report.text import clipped

_MOST_AGENTS = 40
_DEAREST_AGENTS = 10
_BAR_WIDTH = 12
_CLASS_NAMES = {
    "input": "input",
    "cache_write_5m": "cache writes",
    "cache_write_1h": "cache writes, 1h",
    "cache_read": "cache reads",
    "output": "output",
}
_WASTE_VERBS = {
    "failed": "failed",
    "stopped": "stopped before the end",
    "repeated": "completed, but ran again",
    "blocked": "started over after the usage limit",
}
_AGENT_LEGEND = "· queued   ▒ waiting for the cache to warm   █ working"
_STAGE_LEGEND = "· queued   ░ ▒ █ more and more agents working"
_NAME_WIDTH = 22
_MARGINS_WIDTH = 9
"""The table's indent, the gaps between its columns, and a spare cell."""
_LEAST_BAR_WIDTH = 12


def ledger_colours(*ledgers: Ledger) -> dict[str, str]:
    """Return the colour of each stage of some launches, which is the same in all of them."""
    usd_by_stage: dict[str, float] = defaultdict(float)
    for ledger in ledgers:
        for stage in totals.by_stage(ledger):
            usd_by_stage[stage.name] += stage.usd
    return stage_colours(usd_by_stage)


def stage_table(ledger: Ledger, colours: Mapping[str, str], show: Callable[[float], str]) -> Table:
    """Return each stage that has a colour of its own, and the rest as one row. `show` writes their costs."""
    stages = totals.by_stage(ledger)
    rows = [stage for stage in stages if colours[stage.name] != REST]
    rest = [stage for stage in stages if colours[stage.name] == REST]
    if rest:
        agents = sum(stage.agents for stage in rest)
        rows.append(StageTotal(f"{len(rest):,} more stages", agents, sum(stage.usd for stage in rest), {}))
    costs = [row.usd for row in rows]
    columns = [
        Column("stage", [Cell(row.name, ", ".join(_models(row))) for row in rows], width=20),
        Column("model", [_main_model(row) for row in rows], width=15, only=TEXT),
        Numbers("agents", [units.count(row.agents) for row in rows]),
        Numbers("each", [units.usd(row.usd / row.agents) if row.usd else "-" for row in rows], is_minor=True),
        Numbers("cost", [show(usd) if usd else "-" for usd in costs]),
        _shares(costs, sum(costs)),
        bars(costs, [colours.get(row.name, REST) for row in rows], width=_BAR_WIDTH, whole=sum(costs)),
    ]
    return Table(columns, kind="money")


def class_table(
    ledger: Ledger,
    show: Callable[[float], str],
    sums: Sequence[tuple[Cell, float, str]] = (),
    searches: int = 0,
) -> Table:
    """Return each class of token that was billed. `sums` are rows to end with: a name, tokens and a cost."""
    classes = [cost for cost in class_costs(ledger) if cost.tokens or cost.name == WEB_SEARCH]
    total_usd = sum(cost.usd for cost in classes)
    shares = [cost.usd / total_usd if total_usd else 0 for cost in classes]
    web_search = f"web search, ×{searches:,}" if searches else "web search"
    names = [Cell(_CLASS_NAMES.get(cost.name, web_search)) for cost in classes]
    tokens = [units.tokens(cost.tokens) if cost.tokens else "" for cost in classes]
    rates = [units.usd(1_000_000 * cost.usd / cost.tokens) if cost.tokens else "" for cost in classes]
    plots = [Cell("█" * round(share * _BAR_WIDTH), bar=share) for share in shares]
    columns = [
        Column("", names + [name for name, _, _ in sums]),
        Numbers("tokens", tokens + [units.tokens(count) for _, count, _ in sums]),
        Numbers("per million", rates + [""] * len(sums), only=PAGE, is_minor=True),
        Numbers("cost", [show(cost.usd) for cost in classes] + [usd for _, _, usd in sums]),
        _shares([cost.usd for cost in classes] + [0] * len(sums), total_usd),
        Plot("", plots + [Cell(name.note) for name, _, _ in sums]),
    ]
    return Table(columns, kind="money")


def losses(
    wasted: Sequence[Waste], misses: CacheMisses, show: Callable[[float], str], *, is_all_seen: bool
) -> Block:
    """Return what bought nothing. That there was no such thing is said only if all of the run was seen."""
    usd_by_cause = {
        f"{units.counted(waste.agents, 'agent')} {_WASTE_VERBS[waste.cause]}": waste.usd
        for waste in wasted
        if waste.agents
    }
    if misses.requests:
        what = f"{units.counted(misses.requests, 'request')} missed the cache"
        if misses.expired:
            what += f", {misses.expired:,} of them after it had expired"
        usd_by_cause[f"{what}: {units.tokens(misses.tokens)} tokens written again"] = misses.extra_usd
    tables = []
    if usd_by_cause:
        causes = list(usd_by_cause)
        lost = Numbers("lost", [show(usd) for usd in usd_by_cause.values()])
        tables = [Table([Column("", causes, only=PAGE), lost, Column("", causes, only=TEXT)], kind="plain")]
    elif is_all_seen:
        tables = [Table([], footnote="No agent failed or ran twice, and no request missed its cache.")]
    return Section("What bought nothing", tables)


def agent_section(agents: Sequence[AgentRow]) -> Block:
    """Return every agent of a small run, or the dearest of a large one."""
    heading = "Each agent"
    if len(agents) > _MOST_AGENTS:
        heading = f"The {_DEAREST_AGENTS} dearest of {units.counted(len(agents), 'agent')}"
        agents = sorted(agents, key=lambda agent: -agent.usd)[:_DEAREST_AGENTS]
    columns = [
        Column("agent", [Cell(agent.id, _fate(agent)) for agent in agents]),
        Numbers("starts", [_moment(agent.started_s) for agent in agents]),
        Numbers("ends", [_moment(agent.ended_s) for agent in agents]),
        Numbers("requests", [units.count(agent.requests) for agent in agents], is_minor=True),
        Column("shared prefix", [agent.prefix or "" for agent in agents], is_minor=True),
        Numbers("cost", [units.usd(agent.usd) for agent in agents]),
    ]
    return Section(heading, [Table(columns, kind="agents")] if agents else [], only=PAGE)


def _fate(agent: AgentRow) -> str:
    """Return what became of an agent, unless it simply completed."""
    if isinstance(agent, AgentCost) and agent.repeated:
        return _WASTE_VERBS["repeated"]
    notes = [] if agent.state == "completed" else [agent.state]
    if agent.attempts > 1:
        notes.append(_WASTE_VERBS["blocked"])
    return ", ".join(notes)


def _moment(time_s: float | None) -> str:
    return "" if time_s is None else units.duration(time_s)


def _models(stage: StageTotal) -> list[str]:
    """Return the models that a stage was billed on, the dearest first."""
    billed = [model for model, usd in stage.usd_by_model.items() if usd > 0]
    return [units.model(model) for model in sorted(billed, key=lambda model: -stage.usd_by_model[model])]


def _main_model(stage: StageTotal) -> str:
    models = _models(stage)
    return f"{models[0]}+" if len(models) > 1 else "".join(models)


def _shares(costs: Sequence[float], total_usd: float) -> Column:
    # The rounding keeps the whole from reading as `>99%`.
    shares = [units.percent(round(usd / total_usd, 9)) if usd else "" for usd in costs]
    return Numbers("share", shares, only=PAGE, is_minor=True)


# The timeline in a terminal: a row per agent, or per stage once there are too many.


def timeline_table(timeline: Timeline, width: int) -> Table:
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
