"""The user's earlier runs in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.report import history_sentences as sentences
from wfsim.report.terminal import Screen, bar, heading
from wfsim.report.text import clipped

if TYPE_CHECKING:
    from wfsim.store.history import Forgotten, History

_MOST_RUNS = 20
_MOST_GROUPS = 31
_GROUP_NAME_WIDTH = 36


def draw_history(screen: Screen, history: History) -> None:
    """Draw the total, then the runs or their groups, then what was wasted and how the forecasts did."""
    screen.paragraph(sentences.headline(history), style="bold")
    screen.gap()
    if not history.runs:
        _draw_where_to_look(screen, history)
    elif history.by:
        _draw_groups(screen, history, history.by)
    else:
        _draw_runs(screen, history)

    screen.gap()
    for notice in history.warnings:
        screen.warning(notice.message)
    screen.gap()
    findings = {
        "Wasted": sentences.wasted(history),
        "Forecast": sentences.track_record(history),
        "Limit": sentences.windows(history),
    }
    for word, sentence in findings.items():
        if sentence:
            screen.paragraph(sentence, heading(word))
    if history.runs:
        screen.gap()
        screen.paragraph(sentences.footing(history), style="dim")


def draw_forgotten(screen: Screen, forgotten: Forgotten) -> None:
    """Draw what `--forget` removed, and what it left."""
    runs = units.counted(forgotten.runs, "run")
    screen.paragraph(f"Forgot {runs}, and every forecast and window reading.", style="bold")
    screen.paragraph(
        f"Claude Code's own files are untouched. To read them in again, delete {forgotten.store}.",
        style="dim",
    )
    for path in forgotten.set_aside:
        screen.warning(f"This file was set aside as a damaged store, and is still there: {path}")


def _draw_where_to_look(screen: Screen, history: History) -> None:
    if history.project is not None:
        screen.paragraph("Add --all for the runs of other projects.", style="dim")
    elif history.since is None:
        screen.paragraph("Set CLAUDE_CONFIG_DIR if Claude Code keeps its files elsewhere.", style="dim")


def _draw_runs(screen: Screen, history: History) -> None:
    """Draw the newest runs, with the hook's forecasts beside them if it gave any."""
    shown = history.runs[:_MOST_RUNS]
    has_forecasts = any(run.forecast for run in shown)
    rows = []
    for run in shown:
        notes = (sentences.forecast_range(run), sentences.remark(run))
        started = run.started_at.astimezone()
        row = [
            f"{started.day:>2} {started:%b %Y}",
            clipped(run.id, 15),
            clipped(run.name, 16 if has_forecasts else 24),
            units.count(run.agents),
            units.exact_usd(run.usd),
            " ".join(note for note in notes if note),
        ]
        rows.append(row)
    header = ["day", "run", "workflow", "agents", "cost", "forecast" if has_forecasts else ""]
    screen.table(header, rows, "<<<>><")
    earlier = history.runs[_MOST_RUNS:]
    if earlier:
        usd = units.exact_usd(sum(run.usd for run in earlier))
        screen.line(f"  and {len(earlier):,} earlier, for {usd}: see --by workflow or --json", "dim")


def _draw_groups(screen: Screen, history: History, by: str) -> None:
    groups = history.groups(by)
    most_usd = max(group.usd for group in groups)
    rows = [
        [
            clipped(group.name, _GROUP_NAME_WIDTH),
            units.count(group.runs),
            units.count(group.agents),
            units.exact_usd(group.usd),
            units.exact_usd(group.wasted_usd) if group.wasted_usd else "",
            bar(group.usd / most_usd, 6) if most_usd else "",
        ]
        for group in groups[:_MOST_GROUPS]
    ]
    screen.table([by, "runs", "agents", "cost", "wasted", ""], rows, "<>>>><")
    rest = groups[_MOST_GROUPS:]
    if rest:
        usd = units.exact_usd(sum(group.usd for group in rest))
        screen.line(f"  and {len(rest):,} more, for {usd}: see --json", "dim")
