"""The report of `wfsim compare`: rows side by side, and a verdict.

A row's figures are those of its whole job, so that a run that is cut short never looks cheap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from wfsim.forecast.compare import (
    BestBatching,
    Comparison,
    GuidelineFindings,
    GuidelineRow,
    Row,
    Saving,
    written,
)
from wfsim.forecast.guidelines import SAME_WORK
from wfsim.forecast.ranking import NEGLIGIBLE, Ranking
from wfsim.forecast.results import LIKELY
from wfsim.forecast.warnings import main_risks
from wfsim.model import units
from wfsim.model.client import GUIDELINE_AGENTS
from wfsim.model.spread import Spread
from wfsim.report.basis import footing
from wfsim.report.blocks import (
    PAGE,
    REST,
    TEXT,
    Alert,
    Badge,
    Block,
    Cell,
    Chart,
    Column,
    Gap,
    Numbers,
    Plot,
    Section,
    Table,
    Text,
    bars,
    caption,
    footer,
    title,
)
from wfsim.report.headline import SURE_CHANCE

_UNKNOWN = Cell("unknown", style="soft")
_BATCHING_BADGES = {
    Saving.SURE: Badge("cheapest for the same work", "wins"),
    Saving.OPEN: Badge("may or may not save money", "doubt"),
    Saving.NONE: Badge("saves no money", "ties"),
}


def comparison_blocks(comparison: Comparison) -> list[Block]:
    """Return the report of a comparison. Text ends in the verdict, and a page begins with it."""
    guideline_rows = [row for row in comparison.rows if isinstance(row, GuidelineRow)]
    table = _guidelines(comparison, guideline_rows) if guideline_rows else _rows(comparison)
    notes = [Text(note, "aside") for note in comparison.notes]
    if _may_be_cut_short(comparison):
        notes.insert(
            0, Text("Costs are those of the whole job, even where a limit cuts a run short.", "aside")
        )
    first = comparison.rows[0].estimate
    assert first
    winner, *rest = comparison.verdict_sentences
    return [
        title(f"{'Size guidelines' if guideline_rows else 'Comparison'} · {comparison.name}"),
        Text(f"{comparison.name}: typical runs, and the range of 8 runs in 10.", "headline", only=TEXT),
        Text(winner, "headline", only=PAGE),
        Text(" ".join(rest), "lead", only=PAGE),
        Section("Side by side", [*table, Gap(), *notes, _warnings(comparison)]),
        Gap(),
        Text(comparison.verdict, "verdict", only=TEXT),
        Chart("sweep", (comparison,)),
        Section("What the first row rests on", footing(first), "footing", only=PAGE),
        footer(f"{units.counted(first.trials, 'simulated run')} for each row, seed {first.seed}."),
    ]


def cost_of(row: Row) -> Spread | None:
    """Return the cost of a row's whole job, or None if every simulated run ends on an error before that shows."""
    if row.estimate and row.estimate.job.is_whole.any():
        return row.estimate.job.spread_usd
    return None


def time_of(row: Row) -> Spread | None:
    """Return the time of a row's whole job, or None if most launches cannot do it."""
    return row.estimate.job.whole_seconds if row.estimate else None


def finish_chance(row: Row) -> float:
    """Return the chance that one launch of a row finishes with no stop."""
    return row.estimate.unstopped_chance if row.estimate else 0


def _may_be_cut_short(comparison: Comparison) -> bool:
    """Return whether some row's runs fail to finish often enough to say so."""
    return any(row.estimate and row.estimate.unstopped_chance < SURE_CHANCE for row in comparison.rows)


def _rows(comparison: Comparison) -> Iterator[Block]:
    """Yield the table of several workflows or values."""
    rows = comparison.rows
    ranking = comparison.findings
    assert isinstance(ranking, Ranking)
    costs = [cost_of(row) for row in rows]

    # In text, the rows of one workflow go by their values alone, under the keys.
    names = Column("", [row.label for row in rows], only=TEXT)
    if all(row.workflow_name is None for row in rows):
        values = [", ".join(map(written, row.values.values())) for row in rows]
        names = Column(", ".join(comparison.varied), values, only=TEXT)
    labels = [Cell(row.label, badges=[*_ranking_badges(row, ranking), *_limit_badges(row)]) for row in rows]
    columns = [
        names,
        Column("", labels, only=PAGE),
        *_cost_columns(rows),
        Plot("", [Cell(dot=usd.p50, band=usd) if usd else "" for usd in costs], only=PAGE),
    ]
    how_to_read = "The typical run, and under it the range of 8 runs in 10."
    if ranking.is_per_item and ranking.items:
        per_item = [
            units.usd(usd.p50 / n) if usd else "" for usd, n in zip(costs, ranking.items, strict=True)
        ]
        columns.append(Numbers("per item", per_item, only=PAGE))
        how_to_read += " The rows do different amounts of work, so they are ranked per item."
    columns += [*_time_columns(rows), Numbers("agents", [_agents(row) for row in rows], only=PAGE)]
    if _may_be_cut_short(comparison):
        columns.append(Numbers("finishes", [_share(finish_chance(row)) for row in rows]))
    ratios = [Cell(), *(_ratio(row.usd_ratio) for row in rows[1:])]
    columns.append(Column("cost vs row 1", ratios, only=TEXT, has_notes_in_text=True))
    columns.append(_ratio_column("cost ratio", [row.usd_ratio for row in rows]))
    columns.append(_ratio_column("time ratio", [row.seconds_ratio if time_of(row) else None for row in rows]))
    legend = [("dot", "typical cost")]
    if any(usd and not usd.is_point for usd in costs):
        legend.append(("rare", "8 runs in 10"))
    yield caption(f"{how_to_read} Ratios are to the first row, on the same luck.")
    yield Table(columns, kind="stacked", legend=legend)


def _guidelines(comparison: Comparison, rows: Sequence[GuidelineRow]) -> Iterator[Block]:
    """Yield the table of the size guidelines, and what its words mean."""
    agents = [
        _agents(row) if row.estimate else Cell(f"cannot fit: {row.reason}", style="soft", runs_on=True)
        for row in rows
    ]
    per_item = [row.usd_per_item or 0 for row in rows]
    columns = [
        Column("", [_guideline_label(row, comparison) for row in rows]),
        Numbers("agents", agents),
        Numbers("work", [_share(row.work_share or 0) for row in rows]),
        *_cost_columns(rows),
        _ratio_column("cost ratio", [row.usd_ratio for row in rows]),
        *_time_columns(rows),
    ]
    if _may_be_cut_short(comparison):
        columns.append(Numbers("finishes", [_share(finish_chance(row)) for row in rows], only=PAGE))
    columns += [
        Numbers("per item", [units.usd(usd) if usd else "" for usd in per_item]),
        bars(per_item, [REST if (row.work_share or 0) < LIKELY else "likely" for row in rows]),
    ]
    legend = [
        ("", "Bars show the cost per item:"),
        ("likely", "of a row that does the job"),
        (REST, "of one that leaves over a tenth undone"),
    ]
    yield caption(
        "The typical run, and under it the range of 8 runs in 10. "
        "Go by the cost per item: a row that does less of the work is no bargain."
    )
    yield Table(columns, kind="stacked", legend=legend)
    limits = ", ".join(f"{name} under {agents}" for name, agents in GUIDELINE_AGENTS.items())
    yield Text(
        f"Claude Code's workflow size setting asks for few agents: {limits}. "
        "Less work leaves items out. Same work batches them, several to an agent."
    )


def _warnings(comparison: Comparison) -> Block:
    """Return the risks of each row that has some, folded away."""
    sections = []
    for row in comparison.rows:
        if row.estimate and (own := main_risks(row.estimate)):
            sections.append(Section(row.label, [Alert(risk.message) for risk in own]))
    return Section(
        f"Warnings, for {units.counted(len(sections), 'row')}", sections, is_folded=True, only=PAGE
    )


def _cost_columns(rows: Sequence[Row]) -> list[Column]:
    """Return the typical cost and its range, which a page sets under it."""
    costs = [cost_of(row) for row in rows]
    return [
        Numbers("cost", [_typical(usd, units.usd) for usd in costs]),
        Numbers("range", [_usd_range(usd) if usd else "" for usd in costs], only=TEXT),
    ]


def _time_columns(rows: Sequence[Row]) -> list[Column]:
    times = [time_of(row) for row in rows]
    return [
        Numbers("time", [units.duration(seconds.p50) if seconds else "" for seconds in times], only=TEXT),
        Numbers("time", [_typical(seconds, units.duration) for seconds in times], only=PAGE),
    ]


def _ratio_column(name: str, ratios: Sequence[Spread | None]) -> Column:
    """Return ratios for a page. One that is too near 1 to count in the verdict is the `same`."""
    cells = [Cell("baseline", style="soft")]
    for ratio in ratios[1:]:
        if ratio is None:
            cells.append(_UNKNOWN)
        elif abs(ratio.p50 - 1) < NEGLIGIBLE:
            cells.append(_ratio(ratio)._replace(text="same"))
        else:
            cells.append(_ratio(ratio))
    return Numbers(name, cells, only=PAGE)


def _agents(row: Row) -> Cell:
    return Cell(units.count(row.estimate.job.spread_agents.p50) if row.estimate else "")


def _share(share: float) -> Cell:
    return Cell(units.percent(share), style="bad" if share < LIKELY else "")


def _typical(spread: Spread | None, show: Callable[[float], str]) -> Cell:
    if spread is None:
        return _UNKNOWN
    return Cell(show(spread.p50), units.unless_level(spread, show))


def _ratio(ratio: Spread | None) -> Cell:
    """Return `×0.62`, with the note `0.55 to 0.70` unless its ends read the same."""
    if ratio is None:
        return Cell()
    return Cell(units.ratio(ratio.p50), units.unless_level(ratio, units.ratio).replace("×", ""))


def _usd_range(usd: Spread) -> str:
    if usd.is_point:
        return "exact"
    return units.low_to_high(usd, units.usd)


def _guideline_label(row: GuidelineRow, comparison: Comparison) -> Cell:
    first = comparison.rows[0]
    if row.estimate is None:
        return Cell(row.label)
    if row.estimate is first.estimate and row is not first:
        return Cell(row.label, "it fits as written")
    assert isinstance(comparison.findings, GuidelineFindings)
    badges = [*_guideline_badges(row, comparison.findings), *_limit_badges(row)]
    return Cell(row.label, row.reason, badges)


def _limit_badges(row: Row) -> Iterator[Badge]:
    """Yield what may stop a row's runs."""
    estimate = row.estimate
    assert estimate
    if estimate.chance.finishes == 0:
        yield Badge("does not finish", "loses")
    elif estimate.chance.finishes < LIKELY:
        yield Badge("may be cut short", "loses")
    if estimate.cap and estimate.cap.chance > 1 - LIKELY:
        yield Badge(f"the cap stops {units.runs(estimate.cap.chance)}", "doubt")


def _ranking_badges(row: Row, ranking: Ranking) -> Iterator[Badge]:
    """Yield what a row wins or ties in, or that it was not ranked."""
    label = row.label
    if label in ranking.partly_priced:
        yield Badge("not ranked: some calls have no price", "loses")
    elif label in ranking.failing:
        yield Badge(f"not ranked: {units.percent(ranking.failing[label])} of agents fail", "loses")
    elif label in ranking.left_out:
        yield Badge("not ranked", "ties")
    elif len(ranking.contenders) > 1 and ranking.is_any_likely_to_finish:
        basis = " per item" if ranking.is_per_item else ""
        for win, best, measure in (
            (ranking.cheapest, "cheapest", "cost"),
            (ranking.fastest, "fastest", "time"),
        ):
            if win is None:
                yield Badge(f"tie in {measure}{basis}", "ties")
            elif win.tied and label in (win.winner, *win.tied):
                yield Badge(f"tied for {best}{basis}", "ties")
            elif label == win.winner:
                yield Badge(f"{best}{basis}", "wins")


def _guideline_badges(row: GuidelineRow, findings: GuidelineFindings) -> Iterator[Badge]:
    """Yield the verdict on batching, for the row that it is about."""
    best = findings.batching
    if isinstance(best, BestBatching) and row.way == SAME_WORK and row.guideline == best.guideline:
        yield _BATCHING_BADGES[best.saving]
