"""The words for a real bill that the terminal and the pages share."""

from __future__ import annotations

from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import CacheMisses, Inspection, Waste
from wfsim.model import units
from wfsim.report.text import clipped

_NAME_WIDTH = 40
_MOST_ESTIMATED_SHARE = 0.01
"""A bill is given to the cent unless more of it than this is estimated."""
_WASTE_VERBS = {
    "failed": "failed",
    "stopped": "stopped before the end",
    "repeated": "completed, but ran again",
}


def run_headline(bill: Inspection) -> str:
    """Return what a run cost, for how many agents, and in what time."""
    cost = _cost(bill)
    agents = units.counted(sum(stage.agents for stage in bill.stages), "agent")
    time = units.spoken_duration(bill.seconds)
    if bill.run.is_time_partial:
        time = f"at least {time}"
    if bill.status == "completed":
        story = f"{cost} for {agents} in {time}"
    elif bill.status == "running":
        story = f"{cost} so far, for {agents} in {time}"
    else:
        story = f"{cost} for {agents}, {bill.status} after {time}"
    if bill.run.last_launch_s:
        story += ", over more than one launch"
    return f"{clipped(bill.name, _NAME_WIDTH)}: {story}."


def _cost(bill: Inspection) -> str:
    """Return a run's cost, with no more precision than it has."""
    if bill.estimated.usd > _MOST_ESTIMATED_SHARE * bill.usd:
        return f"about {units.usd(bill.usd)}"
    if not bill.usd and any(notice.code == "unpriced_agents" for notice in bill.notices):
        return "an unknown sum"
    return units.exact_usd(bill.usd)


def calls_headline(bill: PrintInspection) -> str:
    """Return what some calls of `claude -p` cost."""
    calls = len(bill.history.calls)
    story = f"{units.exact_usd(bill.usd)} for {units.counted(calls, 'call')} of claude -p"
    if bill.conversations < calls:
        story += f" in {units.counted(bill.conversations, 'conversation')}"
    return f"{clipped(bill.name, _NAME_WIDTH)}: {story}, agents included."


def wasted_agents(waste: Waste) -> str:
    """Return, for instance, `3 agents stopped before the end`."""
    return f"{units.counted(waste.agents, 'agent')} {_WASTE_VERBS[waste.cause]}"


def missed_requests(misses: CacheMisses) -> str:
    """Return how many requests missed the cache, and how many tokens that wrote again."""
    what = f"{units.counted(misses.requests, 'request')} missed the cache"
    if misses.expired:
        what += f", {misses.expired:,} of them after it had expired"
    return f"{what}: {units.tokens(misses.tokens)} tokens written again"
