"""A comparison as CSV: a line for each row, in plain numbers."""

from __future__ import annotations

import csv
import io
from typing import TypeAlias

from wfsim.forecast.compare import Comparison, Row, written
from wfsim.forecast.guidelines import GuidelineRow

Cell: TypeAlias = str | float | None

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(comparison: Comparison) -> str:
    """Lines end in CR LF: write it with `newline=""`. What is not known is left empty, never 0."""
    rows = [_cells(row) for row in comparison.rows]
    text = io.StringIO()
    csv.writer(text).writerows(
        [_inert(cell) for cell in line] for line in (list(rows[0]), *(row.values() for row in rows))
    )
    return text.getvalue()


def _cells(row: Row) -> dict[str, Cell]:
    estimate = row.estimate
    figures: dict[str, Cell] = {}
    if isinstance(row, GuidelineRow):
        figures = {
            key: getattr(row, key)
            for key in ("guideline", "way", "fits", "reason", "work_share", "usd_per_item")
        }
    spreads = {key: getattr(estimate, key, None) for key in ("usd", "seconds", "agents")}
    for name, spread in (spreads | {"usd_ratio": row.usd_ratio, "seconds_ratio": row.seconds_ratio}).items():
        figures |= {f"{name}_{key}": getattr(spread, key, None) for key in ("p10", "p50", "p90", "mean")}
    figures["chance_finishes"] = estimate.chance.finishes if estimate else None
    figures["warnings"] = " ".join(warning.code for warning in estimate.warnings) if estimate else None
    # An input may be called `label` or `warnings`, and must not take that column's place.
    varied = {
        f"vary_{key}" if key in figures or key == "label" else key: written(value)
        for key, value in row.values.items()
    }
    return {"label": row.label, **varied, **figures}


def _inert(cell: Cell) -> Cell:
    """A spreadsheet runs a cell that looks like a formula, unless an apostrophe comes first."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str) and (
        cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)
    ):
        return f"'{cell}"
    return cell
