"""Makes any text safe to show, and clips a name to a width.

`harmless` is the one rule for users' text. The terminal, Markdown, pages, errors and the hook all pass through it.
"""

from __future__ import annotations

import re

from rich.cells import cell_len, set_cell_size

_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes but the line feed, marks that reorder text, and halves of a character."""


def harmless(text: str) -> str:
    """Return the text with its control characters spelt out. Line breaks stay."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clipped(text: str, width: int) -> str:
    """Return a name as one line of at most this width. Its end stays, since ids differ there."""
    text = one_line(text)
    if cell_len(text) <= width:
        return text
    # rich cuts only from the end, so the tail is cut from the text read backwards.
    reversed_tail = set_cell_size(text[::-1], width // 3).strip()
    tail = reversed_tail[::-1]
    head = set_cell_size(text, width - 1 - cell_len(tail))
    return f"{head}…{tail}"


def one_line(text: str) -> str:
    """Return the text made harmless, with a space for each line break."""
    return harmless(text).replace("\n", " ")
