"""A real run's bill in the terminal."""

from __future__ import annotations

from wfsim.bill.run import WEB_SEARCH, Inspection, StageCost
from wfsim.model import units
from wfsim.model.run import Conversation
from wfsim.report import bill_sentences
from wfsim.report.terminal import Screen, bar
from wfsim.report.text import clipped
from wfsim.report.timeline import draw_timeline

_MOST_STAGES = 20
_MOST_AGENT_ROWS = 24
_MOST_TIMELINE_STAGES = 40
_BAR_WIDTH = 12
_CLASS_NAMES = {
    "input": "input",
    "cache_write_5m": "cache writes",
    "cache_write_1h": "cache writes, 1h",
    "cache_read": "cache reads",
    "output": "output",
}


def draw_costs(screen: Screen, bill: Inspection) -> None:
    """Draw the headline, the tables of where the money went, and the timeline."""
    screen.paragraph(bill_sentences.run_headline(bill), style="bold")
    screen.gap()
    _draw_stages(screen, bill)
    screen.gap()
    _draw_classes(screen, bill)
    screen.gap()
    _draw_losses(screen, bill)
    screen.gap()
    if len(bill.ledger.agents.row) <= _MOST_AGENT_ROWS or len(bill.stages) <= _MOST_TIMELINE_STAGES:
        draw_timeline(screen, bill.ledger, most_rows=_MOST_AGENT_ROWS)


def draw_footnotes(screen: Screen, bill: Inspection) -> None:
    """Draw what the bill estimates or leaves out."""
    screen.gap()
    if bill.run.advisor_usd:
        screen.paragraph(f"Included: {units.exact_usd(bill.run.advisor_usd)} for the advisor.", style="dim")
    if bill.run.forks_usd:
        forks = units.exact_usd(bill.run.forks_usd)
        screen.paragraph(f"Included: {forks} for skills that agents ran as forks.", style="dim")
    if bill.estimated.usd:
        screen.paragraph(_estimated_part(bill), style="dim")
    for sentence in _not_counted(bill.run.conversation):
        screen.paragraph(sentence, style="dim")


def _draw_stages(screen: Screen, bill: Inspection) -> None:
    """Draw the dearest stages in the run's order, and the rest as one row."""
    if not bill.stages:
        return
    dearest_first = sorted(bill.stages, key=lambda stage: -stage.usd)
    shown = {stage.name for stage in dearest_first[:_MOST_STAGES]}
    rest = dearest_first[_MOST_STAGES:]
    rows = [_stage_row(stage, dearest_first[0].usd) for stage in bill.stages if stage.name in shown]
    if rest:
        agents = sum(stage.agents for stage in rest)
        usd = sum(stage.usd for stage in rest)
        rows.append([f"{len(rest):,} more", "", units.count(agents), "", units.exact_usd(usd), ""])
    screen.table(["stage", "model", "agents", "each", "cost", ""], rows, "<<>>><")


def _stage_row(stage: StageCost, dearest_usd: float) -> list[str]:
    model = ""
    if stage.models:
        model = clipped(units.model(stage.models[0]), 14)
    if len(stage.models) > 1:
        model += "+"
    cells = [clipped(stage.name, 20), model, units.count(stage.agents)]
    if not stage.usd:
        return [*cells, "-", "-", ""]
    each = units.usd(stage.usd / stage.agents)
    return [*cells, each, units.exact_usd(stage.usd), bar(stage.usd / dearest_usd, _BAR_WIDTH)]


def _draw_classes(screen: Screen, bill: Inspection) -> None:
    """Draw each class of token that was billed, then the billed total beside the displayed one."""
    rows = []
    for cost in bill.classes:
        if cost.tokens:
            share = bar(cost.usd / bill.usd, _BAR_WIDTH) if cost.usd else ""
            rows.append(
                [_CLASS_NAMES[cost.name], units.tokens(cost.tokens), units.exact_usd(cost.usd), share]
            )
        elif cost.name == WEB_SEARCH:
            name = f"web search, ×{bill.run.web_searches:,}"
            rows.append([name, "", units.exact_usd(cost.usd), bar(cost.usd / bill.usd, _BAR_WIDTH)])

    billed = bill.tokens.billed
    displayed = bill.tokens.displayed or 0
    billed_note = f"{units.ratio(billed / displayed)} what was displayed" if displayed else ""
    rows.append(["billed", units.tokens(billed), units.exact_usd(bill.usd), billed_note])

    displayed_note = "what /workflows shows"
    if bill.run.last_launch_s:
        displayed_note += ", last launch only"
    rows.append(["displayed", units.tokens(displayed), "", displayed_note])
    screen.table(["", "tokens", "cost", ""], rows, "<>><")


def _draw_losses(screen: Screen, bill: Inspection) -> None:
    """Draw what bought nothing. Agents without transcripts may have missed the cache unseen."""
    rows = [
        [units.exact_usd(waste.usd), bill_sentences.wasted_agents(waste)]
        for waste in bill.wasted
        if waste.agents
    ]
    misses = bill.cache_misses
    if misses.requests:
        rows.append([units.exact_usd(misses.extra_usd), bill_sentences.missed_requests(misses)])
    if rows:
        screen.table(["lost", ""], rows, "><")
    elif bill.usd and not bill.estimated.agents_by_proxy and not _has_gaps(bill):
        screen.line("  No agent failed or ran twice, and no request missed its cache.", "dim")


def _has_gaps(bill: Inspection) -> bool:
    return any(notice.code in ("no_usage", "unreadable_files") for notice in bill.notices)


def _estimated_part(bill: Inspection) -> str:
    estimated = bill.estimated
    parts = []
    if estimated.requests:
        parts.append(f"{units.counted(estimated.requests, 'request')} with no final count")
    if estimated.agents_by_proxy:
        parts.append(f"{units.counted(estimated.agents_by_proxy, 'agent')} with no transcript")
    if not parts:
        parts.append("requests with no token count")
    share = units.percent(min(estimated.usd / bill.usd, 1))
    return f"Estimated: {units.usd(estimated.usd)}, {share} of the bill, for {' and '.join(parts)}."


def _not_counted(conversation: Conversation | None) -> list[str]:
    if conversation is None:
        return ["Not counted: the main conversation."]
    cost = units.exact_usd(conversation.usd)
    sentences = [f"Not counted: the main conversation, {cost} in the whole session."]
    if conversation.session_usd is not None:
        total = units.exact_usd(conversation.session_usd)
        sentences.append(f"Claude Code's own total for the session, agents included: {total}.")
    return sentences
