"""The report of `wfsim trace`: one trial's outcome, its timeline and its warnings."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from wfsim.bill.run import cache_misses, wasted
from wfsim.forecast.assumptions import NOT_COUNTED
from wfsim.forecast.trace import Trace
from wfsim.model import client, units
from wfsim.model.ledger import State
from wfsim.report.blocks import (
    PAGE,
    TEXT,
    Block,
    Section,
    Text,
    Tile,
    Tiles,
    Timeline,
    alerts,
    caption,
    footer,
    title,
)
from wfsim.report.one_run import agent_section, class_table, ledger_colours, losses, stage_table


def trace_blocks(trace: Trace) -> list[Block]:
    """Return the report of one trial."""
    ledger = trace.ledger
    colours = ledger_colours(ledger)
    billed = units.tokens(ledger.agent_tokens.sum())
    displayed = units.tokens(sum(agent.displayed_tokens for agent in trace.agents))
    tiles = (
        Tile("Cost", units.usd(trace.usd)),
        Tile("Time", units.duration(trace.seconds)),
        Tile("Tokens billed", billed, "cache reads included"),
        Tile("Tokens displayed", displayed, "what /workflows shows"),
    )
    how_to_read = caption("Each bar is an agent, and each lane a slot, which runs one agent at a time.")
    costs = [stage_table(ledger, colours, units.usd), class_table(ledger, units.usd)]
    was_blocked = (ledger.agents.state == State.BLOCKED) & (ledger.agents.requests > 0)
    waste = wasted(ledger, blocked=was_blocked)
    lost = losses(waste, cache_misses(ledger), units.usd, is_all_seen=bool(ledger.agents.requests.any()))
    return [
        title(f"One simulated run · {trace.name}"),
        Text(_headline(trace), "headline"),
        Tiles(tiles),
        Section("Slot by slot", [how_to_read, Timeline(ledger, colours)]),
        *alerts(trace.warnings),
        caption("This is one of many ways in which it could go. `wfsim estimate` gives the range."),
        Text(
            f"{billed} tokens billed, {displayed} displayed. "
            "This is one trial: `wfsim estimate` gives the range, and --json every agent.",
            "aside",
            only=TEXT,
        ),
        Section("Where the money goes", costs, only=PAGE),
        replace(lost, only=PAGE),
        agent_section(trace.agents),
        footer(f"Not counted: {NOT_COUNTED}."),
    ]


def _headline(trace: Trace) -> str:
    """Return one trial in a sentence: how it ended, its time and cost, and its agents."""
    agents = units.counted(len({agent.id for agent in trace.agents}), "agent")
    other_states = Counter(agent.state for agent in trace.agents if agent.state != "completed")
    if other_states:
        counts = ", ".join(f"{count:,} {state}" for state, count in other_states.items())
        agents += f" ({counts})"
    time = units.spoken_duration(trace.seconds)
    return f"{trace.name}: {_ending(trace)} {time} for {units.usd(trace.usd)}, with {agents}."


def _ending(trace: Trace) -> str:
    """Return how a trial ended. The client calls a run `completed` even if one of its caps took work from it."""
    if trace.status != "completed":
        return f"{trace.status} after"
    codes = {warning.code for warning in trace.warnings}
    if "agent_cap" in codes:
        return f"cut short by the {client.MAX_AGENTS:,}-agent maximum after"
    if "item_cap" in codes:
        return f"cut short by the {client.MAX_ITEMS:,}-item maximum after"
    return "completed in"
