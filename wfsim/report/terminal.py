"""Draws blocks as lines for a terminal. What a user wrote is never taken for markup or a control code."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from wfsim.report.blocks import (
    TEXT,
    Alert,
    Block,
    Code,
    Column,
    Facts,
    Gap,
    Numbers,
    Priority,
    Step,
    Table,
    Text,
    Timeline,
    for_text,
    saying_what_is_left_out,
    without_details,
)
from wfsim.report.text import clipped, one_line

WIDTH = 80
HEIGHT = 24
_LEAST_WIDTH = 30
_LEAST_NAME_WIDTH = 10
_LEAST_WRAP_WIDTH = 16
"""A table's last cell is wrapped only where this many columns are left for it."""
_LEAD_WIDTH = 9
"""Of the words, such as `Next`, that lead a paragraph."""
_INDENT = "  "
_BETWEEN_CELLS = "  "
_MOST_FACTS = 20
_UNBREAKABLE = re.compile(r"""\S*--set (?:'[^']*'|"[^"]*"|\S)+|\S+""")
"""A word, or a flag with its value, which must stay on one line to be pasted."""
_STYLES = {"title": "bold underline", "headline": "bold", "verdict": "bold", "aside": "dim"}
_ASCII = str.maketrans({"█": "#", "▒": "~", "░": "-", "·": ".", "×": "x", "…": "~", "–": "-", "’": "'"})


class Line(NamedTuple):
    """One line, which is safe to print. Styles are rich's: `bold`, `dim`, `yellow`."""

    text: str = ""
    style: str = ""


def lines_of(blocks: Iterable[Block], *, verbose: bool = False) -> list[Line]:
    """Return a report's lines. Unless it is verbose, blocks give way until a terminal of 80 by 24 holds it.

    What is shown never depends on the size of the user's own terminal. Only where the lines break does.
    """
    width = max(min(shutil.get_terminal_size().columns, WIDTH), _LEAST_WIDTH)
    whole = for_text(blocks)
    if verbose:
        return _lines([replace(block, most_lines=None) for block in whole], width, has_gaps=True)

    kept = without_details(whole)
    has_gaps = True
    while True:
        shown = saying_what_is_left_out(kept, whole)
        lowest = min((block.priority for block in kept), default=Priority.ALWAYS)
        if lowest is Priority.ALWAYS or len(_lines(shown, WIDTH, has_gaps)) <= HEIGHT:
            return _lines(shown, width, has_gaps)
        if has_gaps and lowest is Priority.HIGHEST:
            has_gaps = False
        else:
            place = max(place for place, block in enumerate(kept) if block.priority is lowest)
            shorter = kept[place].shorter
            kept[place : place + 1] = [shorter] if shorter else []


def show(lines: Iterable[Line], file: TextIO) -> None:
    """Write lines, with colours if the file is a terminal, and in ASCII if it takes no Unicode."""
    console = Console(file=file)
    with console.capture() as captured:  # so that a closed pipe is the caller's to handle
        console.print(for_console(lines, console), crop=False, end="")
    file.write(captured.get())


def for_console(lines: Iterable[Line], console: Console) -> Segments:
    """Return lines as rich draws them on this console."""
    is_unicode = console.encoding.startswith("utf")
    segments = []
    for text, style in lines:
        shown = text if is_unicode else text.translate(_ASCII)
        segments.append(Segment(shown, Style.parse(style)))
        segments.append(Segment.line())
    return Segments(segments)


def unwrapped(text: str, style: str = "") -> Line:
    """Return any text as one line, however long."""
    return Line(one_line(text).rstrip(), style)


def is_pasteable(flag: str) -> bool:
    """Return whether a flag can be shown as it must be typed, on one line of a step."""
    return flag == one_line(flag) and cell_len(flag) <= WIDTH - _LEAD_WIDTH


def _lines(blocks: Sequence[Block], width: int, has_gaps: bool) -> list[Line]:
    """Return the lines of all these blocks. No gap comes first, last or after another."""
    first_step = next((block for block in blocks if isinstance(block, Step)), None)
    lines: list[Line] = []
    is_gap_due = False
    for block in blocks:
        is_set_apart = isinstance(block, Gap | Table | Timeline)
        own = list(_draw(block, width, is_first_step=block is first_step))
        if own and lines and has_gaps and (is_gap_due or is_set_apart):
            lines.append(Line())
        lines += own
        is_gap_due = is_set_apart or (is_gap_due and not own)
    return lines


def _draw(block: Block, width: int, *, is_first_step: bool) -> Iterator[Line]:
    match block:
        case Text(style="rule"):
            yield from _paragraph(block.text, width, "Rule: ", "green")
        case Text():
            style = _STYLES.get(block.style, "")
            yield from _paragraph(block.text, width, _lead(block.lead), style, block.most_lines)
        case Alert():
            yield from _paragraph(block.text, width, "! ", "yellow", block.most_lines)
        case Step():
            lead = _lead("Next" if is_first_step else "Also")
            yield from _paragraph(block.text, width, lead, "", block.most_lines, ending=block.flag)
        case Facts():
            yield from _facts(block, width)
        case Code(is_script=True):
            yield from (unwrapped(_INDENT * 2 + line, "cyan") for line in block.text.splitlines())
        case Code():
            yield unwrapped(" " * _LEAD_WIDTH + block.text)
        case Table():
            yield from _table(block, width)
        case Timeline():
            from wfsim.report.one_run import timeline_table  # not every command needs NumPy

            if block.title:
                yield unwrapped(block.title)
            yield from _table(timeline_table(block, width), width)


def _lead(word: str) -> str:
    return word.ljust(_LEAD_WIDTH) if word else ""


def _paragraph(
    text: str, width: int, lead: str, style: str, most_lines: int | None = None, ending: str = ""
) -> Iterator[Line]:
    """Yield text that is wrapped, and hangs under the end of `lead`.

    With `most_lines`, what does not fit is cut off, but for the `ending` of the text.
    """
    width -= cell_len(lead)
    lines = _wrapped(text, width)
    if most_lines is not None:
        is_cut = len(lines) > most_lines
        lines = [clipped(line, width) for line in lines[:most_lines]]
        if is_cut:
            tail = f"… {ending}".rstrip()
            room = width - cell_len(tail)
            lines[-1] = ending if room < 0 else set_cell_size(lines[-1], room).rstrip() + tail
    for place, line in enumerate(lines):
        start = " " * cell_len(lead) if place else lead
        yield unwrapped(start + line, style)


def _wrapped(text: str, width: int) -> list[str]:
    """Return text in lines of this many columns, of which some characters take two. No word is broken."""
    lines: list[str] = []
    for word in _UNBREAKABLE.findall(one_line(text)):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _facts(facts: Facts, width: int) -> Iterator[Line]:
    """Yield as many of the facts as fit, and say how many more there are."""
    parts = facts.parts
    text = "; ".join(parts)
    more = ""
    if facts.most_lines is not None:
        for shown in range(min(len(parts), _MOST_FACTS), 0, -1):
            more = f"and {len(parts) - shown:,} more" if shown < len(parts) else ""
            text = "; ".join(part for part in (*parts[:shown], more) if part)
            if len(_wrapped(text, width - _LEAD_WIDTH)) <= facts.most_lines:
                break
    yield from _paragraph(text, width, _lead(facts.lead), "", facts.most_lines, ending=more)


def _table(table: Table, width: int) -> Iterator[Line]:
    columns = table.columns_for(TEXT)
    rows = _texts(table, with_notes=True)
    if len(rows) > 1 and table.kind == "stacked":
        yield from _stacked(table, width)
    elif len(rows) > 1:
        if columns[0].fills:
            room = max(_room_for_names(rows, width), _LEAST_NAME_WIDTH)
            rows = [[clipped(name, room), *rest] for name, *rest in rows]
        yield from _grid(rows, columns, width)
    if table.footnote:
        yield unwrapped(_INDENT + table.footnote, "dim")


def _texts(table: Table, *, with_notes: bool) -> list[list[str]]:
    """Return the text of each cell, with the titles as the first row."""
    columns = table.columns_for(TEXT)
    rows = [[one_line(column.title) for column in columns]]
    for cells in table.rows_for(TEXT):
        row = []
        for column, cell in zip(columns, cells, strict=False):
            text = column.text_of(cell) if with_notes else cell.text
            row.append(clipped(text, column.width) if column.width else one_line(text))
        rows.append(row)
    return rows


def _stacked(table: Table, width: int) -> Iterator[Line]:
    """Yield a table whose names are never clipped. To make room the notes go, and then each name has its own line."""

    def names_fit(named: list[list[str]]) -> bool:
        return max(cell_len(row[0]) for row in named) <= _room_for_names(rows, width)

    columns = table.columns_for(TEXT)
    rows = _texts(table, with_notes=True)
    if not names_fit(rows[1:]):
        rows = _texts(table, with_notes=False)

    if names_fit(rows[1:]):
        if not names_fit(rows):
            yield from _paragraph(rows[0][0], width, _INDENT, "dim")
            rows[0][0] = ""
        yield from _grid(rows, columns, width)
        return
    widths = _widths(rows)
    for place, row in enumerate(rows):
        style = "" if place else "dim"
        yield from _paragraph(row[0], width, _INDENT, style)
        yield unwrapped(_INDENT * 3 + _BETWEEN_CELLS.join(_padded(row, columns, widths)[1:]), style)


def _grid(rows: list[list[str]], columns: Sequence[Column], width: int) -> Iterator[Line]:
    """Yield rows whose cells line up. A last cell that is too long is wrapped."""
    widths = _widths(rows)
    for place, row in enumerate(rows):
        style = "" if place else "dim"
        *first_cells, last_cell = _padded(row, columns, widths)
        lead = _INDENT + "".join(cell + _BETWEEN_CELLS for cell in first_cells)
        fits = cell_len(lead + row[-1]) <= width
        has_room_to_wrap = width - cell_len(lead) >= _LEAST_WRAP_WIDTH
        if not fits and has_room_to_wrap:
            yield from _paragraph(row[-1], width, lead, style)
        else:
            yield unwrapped(lead + last_cell, style)


def _room_for_names(rows: list[list[str]], width: int) -> int:
    """Return how wide the first column can be."""
    others = _widths(rows)[1:]
    return width - len(_INDENT) - sum(others) - len(_BETWEEN_CELLS) * len(others)


def _widths(rows: list[list[str]]) -> list[int]:
    """Return the width of each column's widest cell. The cell that ends a short row runs on, and does not count."""
    widths = [0] * len(rows[0])
    for row in rows:
        measured = row if len(row) == len(widths) else row[:-1]
        for place, cell in enumerate(measured):
            widths[place] = max(widths[place], cell_len(cell))
    return widths


def _padded(row: list[str], columns: Sequence[Column], widths: list[int]) -> list[str]:
    """Return a row's cells, each filled out to its column's width."""
    cells = []
    for place, cell in enumerate(row):
        padding = " " * (widths[place] - cell_len(cell))
        runs_on = place == len(row) - 1 < len(columns) - 1
        if isinstance(columns[place], Numbers) and not runs_on:
            cells.append(padding + cell)
        else:
            cells.append(cell + padding)
    return cells
