"""What a report is made of.

A result says what it has to show, once, as a list of blocks: a headline, a table, a warning, a step. A renderer
decides how each kind of block looks, and knows nothing of results. Blocks hold plain text, which may be a user's own
and may hold anything. It is the renderer that makes it safe. Backticks set off a name or a flag.

Where room is short, the block of the lowest priority gives way first, to its shorter form if it has one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum, auto
from heapq import nlargest
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from wfsim.model import units
from wfsim.model.notice import Notice, ranked

if TYPE_CHECKING:
    from wfsim.model.ledger import Ledger
    from wfsim.model.spread import Spread

REST = "rest"
"""The colour of what has none of its own."""
_COLOURS = 24
"""How many `charts.css` has."""


class Priority(IntEnum):
    """How long a block keeps its place. Among equals, the later one gives way first."""

    DETAIL = auto()
    """Only for `--verbose` and pages, however much room there is."""
    LOWEST = auto()
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    HIGHEST = auto()
    """Worth more than the empty lines between the blocks."""
    ALWAYS = auto()


Medium: TypeAlias = Literal["text", "page"]
"""Where a block or a column suits, if not everywhere. Text is the terminal and Markdown."""
TEXT: Medium = "text"
PAGE: Medium = "page"


@dataclass(frozen=True, kw_only=True)
class Block:
    """One part of a report."""

    priority: Priority = Priority.ALWAYS
    shorter: Block | None = None
    """What takes its place when it gives way."""
    most_lines: int | None = None
    """Where a terminal cuts its text off, unless it is verbose."""
    only: Medium | None = None


@dataclass(frozen=True)
class Text(Block):
    """A paragraph. A page has one `title`, `headline` and `footer`, and sets each in its own place."""

    text: str
    style: Literal[
        "plain", "title", "headline", "lead", "worst-case", "verdict", "aside", "rule", "instead", "footer"
    ] = "plain"
    _: KW_ONLY
    lead: str = ""
    """A word that says what the paragraph is about, such as `Cap`."""


@dataclass(frozen=True)
class Facts(Block):
    """A few phrases after a leading word. The one that matters most is first."""

    lead: str
    parts: Sequence[str]


@dataclass(frozen=True)
class Alert(Block):
    """A warning."""

    text: str


@dataclass(frozen=True)
class Step(Block):
    """Something to do, with the flag that shows its effect, if there is one. The text includes the flag."""

    text: str
    flag: str = ""


@dataclass(frozen=True)
class Code(Block):
    """Lines that are never wrapped: a command to paste, or a script to read."""

    text: str
    is_script: bool = False


class Gap(Block):
    """An empty line in a terminal. Tables and timelines have one on either side anyway."""


class LeftOut(Block):
    """The place for a line that says what `--verbose` adds."""


@dataclass(frozen=True)
class Section(Block):
    """Blocks that a page sets in a box under a title, after all that is in no section. Text has just the blocks."""

    title: str
    blocks: Sequence[Block]
    kind: str = ""
    """Its CSS class."""
    is_folded: bool = False


# What only a page can show.


class Tile(NamedTuple):
    """One large figure, with its name above it and a note below."""

    name: str
    value: str
    note: str = ""
    is_bad: bool = False


@dataclass(frozen=True)
class Tiles(Block):
    """The main figures, side by side."""

    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Chart(Block):
    """A drawing: the name by which `pages` knows its function, and what that is called with. Text makes none."""

    name: str
    data: tuple[object, ...]


# Tables and timelines.


class Badge(NamedTuple):
    """A few words beside a row's label. Only a clear and single winner `wins`."""

    text: str
    kind: Literal["wins", "ties", "doubt", "loses"]


class Cell(NamedTuple):
    """A table's cell. All but its text is for a page."""

    text: str = ""
    note: str = ""
    badges: Sequence[Badge] = ()
    style: str = ""
    """Its CSS class: `bad`, `soft`, or the colour of its bar."""
    bar: float | None = None
    """The share of the cell that a bar fills."""
    dot: float | None = None
    """Dollars, marked on a scale that the whole column shares."""
    band: Spread | None = None
    """A range of dollars behind the dot."""
    runs_on: bool = False
    """Whether it takes the place of the rest of its row, in text too."""


@dataclass(frozen=True)
class Column:
    """A table's column, with a cell for each row."""

    title: str
    cells: Sequence[str | Cell]
    _: KW_ONLY
    only: Medium | None = None
    width: int | None = None
    """To which a terminal clips its cells."""
    fills: bool = False
    """Whether a terminal clips its cells only to the room that the other columns leave."""
    is_minor: bool = False
    """Whether a phone leaves it out."""
    has_notes_in_text: bool = False

    def text_of(self, cell: Cell) -> str:
        """Return one of its cells as text."""
        if self.has_notes_in_text and cell.note:
            return f"{cell.text} ({cell.note})"
        return cell.text


class Numbers(Column):
    """A column that is aligned to the right."""


class Plot(Column):
    """A column of bars or dots."""


@dataclass(frozen=True)
class Table(Block):
    """A table, whose first column names the rows."""

    columns: Sequence[Column]
    _: KW_ONLY
    kind: str = ""
    """Its CSS class. Where a `stacked` table is too wide, each row's name gets a line of its own."""
    footnote: str = ""
    legend: Sequence[tuple[str, str]] = ()
    """For a page: each colour of the plots, and what it means."""

    def columns_for(self, medium: Medium) -> list[Column]:
        """Return the columns that suit a medium."""
        return [column for column in self.columns if column.only in (None, medium)]

    def rows_for(self, medium: Medium) -> list[list[Cell]]:
        """Return the cells of those columns, row by row. A row ends with a cell that runs on."""
        rows = []
        for entries in zip(*(column.cells for column in self.columns_for(medium)), strict=True):
            cells = [Cell(entry) if isinstance(entry, str) else entry for entry in entries]
            last = next((place for place, cell in enumerate(cells) if cell.runs_on), len(cells))
            rows.append(cells[: last + 1])
        return rows


@dataclass(frozen=True)
class Timeline(Block):
    """When each agent of a launch was queued and at work."""

    ledger: Ledger
    colours: Mapping[str, str]
    _: KW_ONLY
    title: str = ""
    span_s: float = 0.0
    """The time that the full width stands for, to set two launches on one scale."""
    most_rows: int = 40
    """With more agents than this, a terminal has a row for each stage."""
    has_legend: bool = True


# Making blocks.


def giving_way(longest: Block, *shorter: Block) -> Block:
    """Return the first of a block's forms, each of which gives way to the next."""
    if not shorter:
        return longest
    return replace(longest, shorter=giving_way(*shorter))


def alerts(notices: Iterable[Notice]) -> list[Block]:
    """Return some warnings, the gravest first, set apart from what is around them."""
    return [Gap(), *(Alert(notice.message) for notice in ranked(notices)), Gap()]


def title(text: str) -> Text:
    """Return the name of a page."""
    return Text(text, "title", only=PAGE)


def caption(text: str) -> Text:
    """Return a line that says how to read a part of a page."""
    return Text(text, "aside", only=PAGE)


def footer(text: str) -> Text:
    """Return the last line of a page."""
    return Text(text, "footer", only=PAGE)


def bars(values: Sequence[float], colours: Sequence[str] = (), *, width: int = 0, whole: float = 0) -> Plot:
    """Return a bar for each value. The longest has this width in text, and with no width only a page has them.

    On a page the longest fills its cell, unless a `whole` sets the bars of several tables on one scale.
    """
    most = max(values, default=0) or 1
    cells = [
        Cell("█" * round(value / most * width), style=colour, bar=value / (whole or most))
        for value, colour in zip(values, colours or [""] * len(values), strict=True)
    ]
    return Plot("", cells, only=None if width else PAGE)


def stage_colours(usd_by_stage: Mapping[str, float]) -> dict[str, str]:
    """Return a colour for each stage, no two alike. Where the colours run out, the cheapest stages are `REST`."""
    coloured = list(usd_by_stage)
    if len(coloured) > _COLOURS:
        dearest = nlargest(_COLOURS - 1, coloured, key=lambda name: usd_by_stage[name])
        coloured = [name for name in coloured if name in dearest]
    return dict.fromkeys(usd_by_stage, REST) | {name: f"c{place}" for place, name in enumerate(coloured)}


# Choosing what text shows.


def for_text(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that suit text, in their longest forms, with each section's blocks in its place."""
    found: list[Block] = []
    for block in blocks:
        if block.only == PAGE or isinstance(block, Tiles | Chart):
            continue
        if isinstance(block, Section):
            found += for_text(block.blocks)
        else:
            found.append(block)
    return found


def without_details(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks once every detail has given way."""
    forms = (block.shorter if block.priority is Priority.DETAIL else block for block in blocks)
    return [form for form in forms if form]


def saying_what_is_left_out(shown: Sequence[Block], whole: Sequence[Block]) -> list[Block]:
    """Return the blocks that are shown, with a sentence for `LeftOut` on what else the whole report has."""
    more = Counter(map(type, whole)) - Counter(map(type, shown))
    parts = []
    for kind, name in ((Alert, "more warning"), (Step, "more option")):
        if more[kind]:
            parts.append(units.counted(more[kind], name))
    sentence = Text(f"--verbose adds {units.listed([*parts, 'all that is assumed'])}.", "aside")
    return [sentence if isinstance(block, LeftOut) else block for block in shown]
