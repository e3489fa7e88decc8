"""The reports of `wfsim inspect`: a real run's bill, what calls of `claude -p` cost, and the list of runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from wfsim.bill.print_mode import PrintCall, PrintInspection
from wfsim.bill.run import Inspection, Listing
from wfsim.model import units
from wfsim.report.blocks import (
    PAGE,
    Block,
    Cell,
    Code,
    Column,
    Gap,
    Numbers,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    Timeline,
    alerts,
    bars,
    caption,
    footer,
    title,
)
from wfsim.report.one_run import agent_section, class_table, ledger_colours, losses, stage_table
from wfsim.report.text import clipped

_MOST_AGENT_ROWS = 24
_MOST_TIMELINE_STAGES = 40
_ENOUGH_CALLS_FOR_A_CAP = 5
_NAME_WIDTH = 40
_MOST_ESTIMATED_SHARE = 0.01
"""A bill is given to the cent unless more of it than this is estimated."""


def inspection_blocks(bill: Inspection | PrintInspection) -> list[Block]:
    """Return the report of a real bill."""
    if isinstance(bill, PrintInspection):
        return _calls_blocks(bill)
    return _run_blocks(bill)


def _notes(bill: Inspection | PrintInspection) -> Iterator[Block]:
    """Yield a bill's warnings, and what `--took` says of the usage window."""
    yield from alerts(bill.notices)
    if bill.usd_per_percent is not None:
        bought = f"{bill.took_percent:g}% of your usage window bought {units.exact_usd(bill.usd)}."
        yield Text(f"{bought} To plan with that:", lead="Limit")
        yield Code(f"--set usage_limit.usd_per_percent={units.significant(bill.usd_per_percent, 3):.10g}")


# A workflow's run.


def _run_blocks(bill: Inspection) -> list[Block]:
    ledger = bill.ledger
    colours = ledger_colours(ledger)
    costs = [
        stage_table(ledger, colours, units.exact_usd),
        class_table(ledger, units.exact_usd, _billed_and_displayed(bill), bill.run.web_searches),
    ]
    how_to_read = "Each bar is an agent. Agents that worked at the same time lie in different lanes."
    if bill.run.last_launch_s:
        how_to_read += " The gaps between launches are left out."
    fits_text = len(ledger.agents.row) <= _MOST_AGENT_ROWS or len(bill.stages) <= _MOST_TIMELINE_STAGES
    # Agents without transcripts may have missed the cache unseen.
    has_gaps = any(notice.code in ("no_usage", "unreadable_files") for notice in bill.notices)
    is_all_seen = bool(bill.usd) and not bill.estimated.agents_by_proxy and not has_gaps
    lost = losses(bill.wasted, bill.cache_misses, units.exact_usd, is_all_seen=is_all_seen)
    timeline = Timeline(ledger, colours, most_rows=_MOST_AGENT_ROWS, only=None if fits_text else PAGE)
    return [
        title(f"A real run · {bill.name}"),
        Text(_run_headline(bill), "headline"),
        Tiles(_run_tiles(bill)),
        Section("Where the money goes", costs),
        lost,
        Section("Slot by slot", [caption(how_to_read), timeline]),
        agent_section(bill.agents),
        *_notes(bill),
        Gap(),
        Section("What this rests on", list(_footnotes(bill))),
        footer(_which_run(bill)),
    ]


def _run_headline(bill: Inspection) -> str:
    """Return what a run cost, with no false precision, for how many agents, and in what time."""
    cost = units.exact_usd(bill.usd)
    if bill.estimated.usd > _MOST_ESTIMATED_SHARE * bill.usd:
        cost = f"about {units.usd(bill.usd)}"
    elif not bill.usd and any(notice.code == "unpriced_agents" for notice in bill.notices):
        cost = "an unknown sum"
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


def _run_tiles(bill: Inspection) -> tuple[Tile, ...]:
    estimated = f"{units.usd(bill.estimated.usd)} of it is estimated" if bill.estimated.usd >= 0.01 else ""
    time = "Time, at least" if bill.run.is_time_partial else "Time"
    agents = units.counted(sum(stage.agents for stage in bill.stages), "agent")
    return (
        Tile("Cost", units.exact_usd(bill.usd), estimated),
        Tile(time, units.duration(bill.seconds), agents),
        Tile("Tokens billed", units.tokens(bill.tokens.billed), "cache reads included"),
        Tile("Tokens displayed", units.tokens(bill.tokens.displayed or 0), _what_is_displayed(bill)),
    )


def _billed_and_displayed(bill: Inspection) -> list[tuple[Cell, float, str]]:
    billed = bill.tokens.billed
    displayed = bill.tokens.displayed or 0
    ratio = f"{units.ratio(billed / displayed)} what was displayed" if displayed else ""
    return [
        (Cell("billed", ratio), billed, units.exact_usd(bill.usd)),
        (Cell("displayed", _what_is_displayed(bill)), displayed, ""),
    ]


def _what_is_displayed(bill: Inspection) -> str:
    if bill.run.last_launch_s:
        return "what /workflows shows, last launch only"
    return "what /workflows shows"


def _footnotes(bill: Inspection) -> Iterator[Block]:
    """Yield what the bill holds, estimates or leaves out."""
    run = bill.run
    yield Text(
        "The run's own token counts, priced as API usage. A subscription is not billed in dollars.", only=PAGE
    )
    for usd, what in ((run.advisor_usd, "the advisor"), (run.forks_usd, "skills that agents ran as forks")):
        if usd:
            yield Text(f"Included: {units.exact_usd(usd)} for {what}.", "aside")
    if bill.estimated.usd:
        yield Text(_estimated_part(bill), "aside")
    conversation = run.conversation
    cost = f", {units.exact_usd(conversation.usd)} in the whole session" if conversation else ""
    yield Text(f"Not counted: the main conversation{cost}.", "aside")
    if conversation and conversation.session_usd is not None:
        total = units.exact_usd(conversation.session_usd)
        yield Text(f"Claude Code's own total for the session, agents included: {total}.", "aside")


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


def _which_run(bill: Inspection) -> str:
    run = bill.run
    parts = [f"Run {run.id}"]
    if run.started_at:
        parts.append(f"{run.started_at.astimezone():%Y-%m-%d}")
    if run.client:
        parts.append(f"Claude Code {run.client}")
    return f"{', '.join(parts)}."


# Calls of `claude -p`.


def _calls_blocks(bill: PrintInspection) -> list[Block]:
    calls = bill.calls
    story = f"{units.exact_usd(bill.usd)} for {units.counted(len(calls), 'call')} of claude -p"
    if bill.conversations < len(calls):
        story += f" in {units.counted(bill.conversations, 'conversation')}"
    tiles = [
        Tile("Cost", units.exact_usd(bill.usd), units.counted(bill.conversations, "conversation")),
        Tile("Time", units.duration(bill.seconds), "all calls together"),
        Tile("Tokens billed", units.tokens(bill.tokens.billed), "cache reads included"),
    ]
    if cap_usd := bill.suggested_max_budget_usd:
        tiles.append(Tile("Suggested budget", units.exact_usd(cap_usd), "--max-budget-usd, for each call"))
    footnote = "Dollars are Claude Code's own estimates."
    if any(call.resumed for call in calls):
        footnote += " A resumed call counts only what it added."
    is_one_success = len(calls) == 1 and calls[0].outcome == "success"
    return [
        title(f"Real calls · {bill.name}"),
        Text(f"{clipped(bill.name, _NAME_WIDTH)}: {story}, agents included.", "headline"),
        Tiles(tiles),
        Section("By model", [_model_table(bill)] if bill.models else []),
        Section("By how they ended", [] if is_one_success else [_outcome_table(calls)]),
        _dearest_calls(calls),
        *_notes(bill),
        Text(_cap_advice(bill), lead="Budget"),
        Gap(),
        Text(footnote, "aside"),
    ]


def _model_table(bill: PrintInspection) -> Table:
    costs = bill.models[:20]
    names = [
        Cell(units.model(cost.model), f"{units.tokens(cost.tokens.billed)} tokens billed") for cost in costs
    ]
    columns = [
        Column("model", names, width=22),
        Numbers("input", [units.tokens(cost.tokens.input) for cost in costs], is_minor=True),
        Numbers("cache write", [units.tokens(cost.tokens.cache_write) for cost in costs], is_minor=True),
        Numbers("cache read", [units.tokens(cost.tokens.cache_read) for cost in costs], is_minor=True),
        Numbers("output", [units.tokens(cost.tokens.output) for cost in costs], is_minor=True),
        Numbers("cost", [units.exact_usd(cost.usd) for cost in costs]),
        bars([cost.usd for cost in costs]),
    ]
    return Table(columns)


def _outcome_table(calls: Sequence[PrintCall]) -> Table:
    """Return a row for each way in which calls ended."""
    usd_by_outcome: dict[str, list[float]] = defaultdict(list)
    for call in calls:
        usd_by_outcome[call.outcome].append(call.usd)
    costs = usd_by_outcome.values()
    columns = [
        Column("ended with", list(usd_by_outcome), width=36),
        Numbers("calls", [units.count(len(usd)) for usd in costs]),
        Numbers("median", [units.exact_usd(median(usd)) for usd in costs], is_minor=True),
        Numbers("dearest", [units.exact_usd(max(usd)) for usd in costs], is_minor=True),
        Numbers("cost", [units.exact_usd(sum(usd)) for usd in costs]),
    ]
    return Table(columns)


def _dearest_calls(calls: Sequence[PrintCall]) -> Block:
    dearest = sorted(calls, key=lambda call: -call.usd)[:40]
    names = [
        Cell(call.file, f"{call.outcome}, resumed" if call.resumed else call.outcome) for call in dearest
    ]
    colours = ["likely" if call.outcome == "success" else "failed" for call in dearest]
    columns = [
        Column("file", names),
        Numbers("time", [units.duration(call.seconds) for call in dearest]),
        Numbers("cost", [units.exact_usd(call.usd) for call in dearest]),
        bars([call.usd for call in dearest], colours),
    ]
    legend = [("likely", "reported success"), ("failed", "did not")] if "failed" in colours else []
    heading = f"The {len(dearest)} dearest calls" if len(dearest) < len(calls) else "Each call"
    return Section(heading, [Table(columns, legend=legend)], only=PAGE)


def _cap_advice(bill: PrintInspection) -> str:
    cap_usd = bill.suggested_max_budget_usd
    if cap_usd is None:
        return "No call did a whole job, so there is no normal cost to set a budget from."
    calls = len(bill.healthy_usd)
    basis = f"the dearest of {calls:,} calls that succeeded" if calls > 1 else "one call"
    dearest = units.exact_usd(bill.healthy_usd[-1])
    advice = f"--max-budget-usd {cap_usd:.10g}: half as much again as {basis}, {dearest}."
    if calls < _ENOUGH_CALLS_FOR_A_CAP:
        advice += " A week of results would make it safer."
    return advice


# The list of runs.


def listing_blocks(listing: Listing) -> Iterator[Block]:
    """Yield a row for each run, and say how to get a run's bill."""
    runs = listing.runs
    yield from alerts(listing.notices)
    if not runs:
        yield Text(
            f"No workflow runs under {listing.folder}. Set CLAUDE_CONFIG_DIR if Claude Code keeps its files "
            "elsewhere, or name a run's record or folder."
        )
        return
    starts = [f"{run.started_at.astimezone():%b %d %H:%M}" if run.started_at else "" for run in runs]
    columns = [
        Column("run", [run.id for run in runs], width=15),
        Column("started", starts),
        Column("status", [run.status for run in runs], width=10),
        Numbers("agents", [units.count(run.agents) for run in runs]),
        Numbers("time", ["" if run.seconds is None else units.duration(run.seconds) for run in runs]),
        Column("workflow", [run.name or "" for run in runs], width=20),
    ]
    yield Table(columns)
    if listing.total > len(runs):
        yield Text(f"The newest {len(runs):,} of {listing.total:,} runs. --limit N shows more.", "aside")
    yield Text("For a bill: wfsim inspect last, or wfsim inspect RUN with the start of an id.", "aside")
