"""Lines for a terminal. Whatever a user wrote is shown as text, and never taken for markup or a control code."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

WIDTH = 80
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII = str.maketrans({"█": "#", "▒": "~", "░": "-", "·": ".", "×": "x", "…": "~", "–": "-", "’": "'"})


def harmless(text: str) -> str:
    """With control characters spelt out. Line breaks stay."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clipped(text: str, width: int) -> str:
    """A name as one line of at most this width. Its end stays, since ids differ there."""
    text = harmless(text).replace("\n", " ")
    if cell_len(text) <= width:
        return text
    tail = set_cell_size(text[::-1], width // 3).strip()[::-1]
    return f"{set_cell_size(text, width - 1 - cell_len(tail))}…{tail}"


def bar(share: float, width: int = 14) -> str:
    return "█" * round(share * width)


class Screen:
    """A report in the making. Styles are rich's: `bold`, `dim`, `yellow`."""

    def __init__(self) -> None:
        self.width = max(min(shutil.get_terminal_size().columns, WIDTH), 30)
        self._lines: list[tuple[str, str]] = []

    def line(self, text: str = "", style: str = "") -> None:
        """As it is, never wrapped: a row, or a command to paste."""
        self._lines.append((harmless(text).rstrip(), style))

    def gap(self) -> None:
        if self._lines and self._lines[-1][0]:
            self.line()

    def paragraph(self, text: str, lead: str = "", style: str = "") -> None:
        """Wrapped, and hanging under the end of `lead`."""
        wrapper = textwrap.TextWrapper(
            self.width, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(harmless(text)):
            self.line(line, style)

    def warning(self, message: str) -> None:
        self.paragraph(message, "! ", "yellow")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], align: str, gap: int = 2) -> None:
        """`align` has `<` or `>` for each column. A row with fewer cells lets its last one run on."""
        cells = [[harmless(cell).replace("\n", " ") for cell in row] for row in (header, *rows) if row]
        measured = [row if len(row) == len(align) else row[:-1] for row in cells]
        widths = [
            max((cell_len(row[n]) for row in measured if n < len(row)), default=0) for n in range(len(align))
        ]
        for place, row in enumerate(cells):
            parts = []
            for column, cell in enumerate(row):
                room = " " * (widths[column] - cell_len(cell))
                is_left = align[column] == "<" or column == len(row) - 1 < len(align) - 1
                parts.append(cell + room if is_left else room + cell)
            lead, style = "  " + (" " * gap).join([*parts[:-1], ""]), "dim" if header and not place else ""
            if cell_len(lead + row[-1]) <= self.width or self.width - cell_len(lead) < 16:
                self.line(lead + parts[-1], style)
            else:
                self.paragraph(row[-1], lead, style)

    def show(self, file: TextIO) -> None:
        console = Console(file=file)
        is_unicode = console.encoding.startswith("utf")
        segments = []
        for text, style in self._lines:
            segments += [
                Segment(text if is_unicode else text.translate(_ASCII), Style.parse(style)),
                Segment.line(),
            ]
        with console.capture() as captured:  # so that a closed pipe is the caller's to handle
            console.print(Segments(segments), crop=False, end="")
        file.write(captured.get())
