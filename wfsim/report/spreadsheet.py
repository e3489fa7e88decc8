"""A comparison or a history as CSV: a line for each row, in plain numbers."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from wfsim.forecast.compare import Comparison, GuidelineRow, Row, written
from wfsim.model.spread import Spread

if TYPE_CHECKING:
    from wfsim.store.history import History

Cell: TypeAlias = str | float | None

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+@-]")
_GUIDELINE_COLUMNS = ("guideline", "way", "fits", "reason", "work_share", "usd_per_item")
_GROUP_COLUMNS = ("name", "runs", "agents", "usd", "wasted_usd")
_RUN_COLUMNS = (
    *("id", "name", "project", "session", "status", "started_at", "seconds", "agents"),
    *("usd", "estimated_usd", "failed_usd", "stopped_usd", "repeated_usd"),
    *("billed_tokens", "displayed_tokens"),
)


def csv_text(comparison: Comparison) -> str:
    """Return the comparison as CSV. What is not known is left empty, never 0.

    Lines end in CR LF, so write it with `newline=""`.
    """
    rows = [_cells(row) for row in comparison.rows]
    caps = [row.estimate.cap if row.estimate else None for row in comparison.rows]
    if any(caps):
        for cells, cap in zip(rows, caps, strict=True):
            cells["chance_cap"] = cap.chance if cap else None
    return _sheet([rows[0], *(row.values() for row in rows)])


def history_csv(history: History) -> str:
    """Return a line for each run or, if they are grouped, for each group. Times are local, with no zone."""
    if history.by:
        groups = history.groups(history.by)
        lines = [[*(getattr(group, name) for name in _GROUP_COLUMNS), history.by] for group in groups]
        return _sheet([[*_GROUP_COLUMNS, "by"], *lines])
    entries = [
        run.to_json() | {"started_at": f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}"}
        for run in history.runs
    ]
    return _sheet([_RUN_COLUMNS, *([entry[name] for name in _RUN_COLUMNS] for entry in entries)])


def _sheet(lines: Iterable[Iterable[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _cells(row: Row) -> dict[str, Cell]:
    """Return a row's cells by column: its label, the values that were varied, and its figures."""
    figures = _figures(row)
    cells: dict[str, Cell] = {"label": row.label}
    for key, value in row.values.items():
        # An input may be called `label` or `warnings`, and must not take that column's place.
        is_taken = key == "label" or key in figures
        column = f"vary_{key}" if is_taken else key
        cells[column] = written(value)
    return cells | figures


def _figures(row: Row) -> dict[str, Cell]:
    """Return what was forecast for a row. A row with no estimate has the same columns, left empty."""
    figures: dict[str, Cell] = {}
    if isinstance(row, GuidelineRow):
        figures = {column: getattr(row, column) for column in _GUIDELINE_COLUMNS}
    estimate = row.estimate
    figures |= _statistics("usd", estimate.usd if estimate else None)
    figures |= _statistics("seconds", estimate.seconds if estimate else None)
    figures |= _statistics("agents", estimate.agents if estimate else None)
    figures |= _statistics("usd_ratio", row.usd_ratio)
    figures |= _statistics("seconds_ratio", row.seconds_ratio)
    figures["chance_finishes"] = estimate.chance.finishes if estimate else None
    figures["warnings"] = " ".join(warning.code for warning in estimate.warnings) if estimate else None
    return figures | _statistics("to_finish_usd", estimate.to_finish.usd if estimate else None)


def _statistics(name: str, spread: Spread | None) -> dict[str, Cell]:
    return {f"{name}_{part}": getattr(spread, part, None) for part in ("p10", "p50", "p90", "mean")}


def _inert(cell: Cell) -> Cell:
    """Return a cell as it is safe to write.

    A spreadsheet runs a cell that looks like a formula, unless an apostrophe comes first.
    """
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str) and _FORMULA_START.match(cell):
        return f"'{cell}"
    return cell
