"""Draws blocks as GitHub's Markdown, for a pull request or a job summary.

A backslash does not stop GitHub from making a mention, a reference or a link of a word, but a code span does. So
each word that is not plainly a word or a number goes into one, whoever wrote it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TextIO

from wfsim.model.workflow import Workflow
from wfsim.report.blocks import (
    TEXT,
    Alert,
    Block,
    Code,
    Facts,
    Numbers,
    Step,
    Table,
    Text,
    for_text,
    saying_what_is_left_out,
    without_details,
)
from wfsim.report.text import clipped, harmless

_NAME_WIDTH = 120
_WORD = r"[^\W_]+(?:['-][^\W_]+)*'?"
_NUMBER = r"[$×<>+-]?\d+(?:[.,]\d+)*[^\W_]*(?:-[^\W\d_]+)?%?"
_PLAIN = re.compile(rf"\(?(?!gh-\d)(?:{_NUMBER}|{_WORD}|█+|=)[).,;:?]*", re.IGNORECASE)
_QUOTED_NAME = re.compile(r"(?<![^\s(])`([^`]+)`(?![^\s).,;:])")
"""How a sentence sets off a name or a flag."""


class Markdown:
    """A writer of reports on some workflows. A page scrolls, so no block gives way but the details."""

    def __init__(self, workflows: Iterable[Workflow] = (), labels: Iterable[str] = ()) -> None:
        """`workflows` and `labels` hold the names that the report may show."""
        names = list(labels)
        for workflow in workflows:
            names += [workflow.name, *workflow.inputs, *(stage.name for stage in workflow.stages)]
        self._has_backticks_in_names = any("`" in name for name in names)

    def show(self, blocks: Iterable[Block], file: TextIO, *, verbose: bool = False) -> None:
        """Write a report in UTF-8, which GitHub reads, whatever the console takes."""
        shown = for_text(blocks)
        if not verbose:
            shown = saying_what_is_left_out(without_details(shown), shown)
        first_step = next((block for block in shown if isinstance(block, Step)), None)
        parts = [self._draw(block, is_first_step=block is first_step) for block in shown]
        if hasattr(file, "reconfigure"):
            file.reconfigure(encoding="utf-8")
        file.write("\n\n".join(part for part in parts if part) + "\n")

    def _draw(self, block: Block, *, is_first_step: bool) -> str:
        match block:
            case Text(style="headline" | "verdict"):
                return f"**{self._sentence(block.text)}**"
            case Text(lead=""):
                return self._sentence(block.text)
            case Text():
                return self._entry(block.lead, block.text)
            case Facts():
                return self._entry(block.lead, "; ".join(block.parts))
            case Alert():
                return self._entry("Risk", block.text)
            case Step():
                return self._entry("Next" if is_first_step else "Also", block.text)
            case Code():
                return _code(_words(block.text))
            case Table():
                return f"{_table(block)}\n\n{self._sentence(block.footnote)}".strip()
        return ""

    def _entry(self, lead: str, text: str) -> str:
        return f"- **{lead}:** {self._sentence(text)}"

    def _sentence(self, text: str) -> str:
        """Return a sentence with its quoted names as code, unless a backtick may be a part of a name."""
        text = _words(text)
        if self._has_backticks_in_names:
            return _not_a_list(_as_text(text))
        pieces = _QUOTED_NAME.split(text)
        pieces[::2] = map(_as_text, pieces[::2])
        pieces[1::2] = map(_code, pieces[1::2])
        return _not_a_list("".join(pieces))


def _words(text: str) -> str:
    """Return any text as one harmless line."""
    return " ".join(harmless(text).split())


def _table(table: Table) -> str:
    """Return a table, with its names whole unless they are absurdly long."""
    columns = table.columns_for(TEXT)
    rule = ["--:" if isinstance(column, Numbers) else ":--" for column in columns]
    rows = table.rows_for(TEXT)
    if not rows:
        return ""
    lines = [_row([column.title for column in columns], len(columns)), f"| {' | '.join(rule)} |"]
    for cells in rows:
        texts = []
        for column, cell in zip(columns, cells, strict=False):
            is_name = column.width or column.fills
            texts.append(clipped(cell.text, _NAME_WIDTH) if is_name else column.text_of(cell))
        lines.append(_row(texts, len(columns)))
    return "\n".join(lines)


def _row(cells: Sequence[str], columns: int) -> str:
    # A table is cut into cells before anything else is read, so even in code a pipe needs its backslash.
    written = [_as_text(_words(cell)).replace("|", r"\|") for cell in cells]
    written += [""] * (columns - len(cells))
    return f"| {' | '.join(written)} |"


def _as_text(text: str) -> str:
    """Return Markdown that shows one line of text as it is."""
    parts = []
    for is_plain, words in groupby(text.split(" "), key=_is_plain):
        joined = " ".join(words)
        if is_plain:
            parts.append(re.sub("[<>]", r"\\\g<0>", joined))
        else:
            parts += map(_code_before_punctuation, re.split(r"(?<=[.,;]) ", joined))
    return " ".join(parts)


def _code_before_punctuation(text: str) -> str:
    body = text.rstrip(".,;:")
    return _code(body) + text[len(body) :]


def _is_plain(word: str) -> bool:
    return not word.strip("().,;:") or bool(_PLAIN.fullmatch(word))


def _code(text: str) -> str:
    """Return text as a code span, whose fence is longer than any run of backticks in it."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    padding = " " if longest_run else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _not_a_list(written: str) -> str:
    """Return a paragraph that does not begin as a numbered list would."""
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", written)
