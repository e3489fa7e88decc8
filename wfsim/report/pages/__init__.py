"""Draws blocks as one HTML file, which works offline and asks the network for nothing."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import Inspection
from wfsim.forecast.compare import Comparison
from wfsim.forecast.fit import Fit
from wfsim.forecast.results import Estimate
from wfsim.forecast.trace import Trace
from wfsim.forecast.what_ifs import what_ifs
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.relaunching.lessons import Course
from wfsim.relaunching.results import Relaunch
from wfsim.report.blocks import PAGE, TEXT, Block, Cell, Chart, Deferred, Gap, LeftOut, Section, Step, Text
from wfsim.report.comparison import comparison_blocks
from wfsim.report.estimate import estimate_blocks
from wfsim.report.fit import fit_blocks
from wfsim.report.history import history_blocks
from wfsim.report.inspection import inspection_blocks
from wfsim.report.pages import axes, boards, curves, histogram, spending, timeline
from wfsim.report.relaunch import course_blocks, relaunch_blocks
from wfsim.report.text import harmless
from wfsim.report.trace import trace_blocks
from wfsim.report.what_ifs import what_if_blocks
from wfsim.store.history import History

__all__ = ["Result", "page", "render"]

Result: TypeAlias = (
    Estimate | Fit | Comparison | Trace | Relaunch | Course | Inspection | PrintInspection | History
)

_STYLE_SHEETS = ("colours.css", "page.css", "charts.css", "what_if.css", "relaunch.css")
_FRAME = ("title", "headline", "footer")
"""The styles of text that have a place of their own."""


def render(result: Result, *, flags: Sequence[str] = ()) -> str:
    """Return the text of a result's page. Save it as UTF-8.

    An estimate's page shows a command. `flags` are its words for any args, sizes, pilots or history that the
    workflow was loaded with, as in `["--pilot", "last"]`.
    """
    match result:
        case Estimate():
            return page(estimate_blocks(result, what_if_blocks(result, what_ifs(result), flags)))
        case Fit():
            return page(fit_blocks(result))
        case Comparison():
            return page(comparison_blocks(result))
        case Trace():
            return page(trace_blocks(result))
        case Relaunch():
            return page(relaunch_blocks(result))
        case Course():
            return page(course_blocks(result))
        case Inspection() | PrintInspection():
            return page(inspection_blocks(result))
        case History():
            return page(history_blocks(result))
    raise TypeError(f"there is no page for {type(result).__name__}")


def page(blocks: Iterable[Block]) -> str:
    """Return a page that holds its own style and script.

    The answer comes first, which is all that is in no section. Then come the steps, and the sections and charts.
    """
    frame = dict.fromkeys(_FRAME, "")
    answer, steps, sections = [], [], []
    for block in _for_page(blocks):
        if isinstance(block, Text) and block.style in frame:
            frame[block.style] = block.text
        elif isinstance(block, Step):
            steps.append(block)
        elif isinstance(block, Section | Chart):
            sections.append(block)
        else:
            answer.append(block)

    style = Markup().join(_asset(name) for name in _STYLE_SHEETS)
    script = _asset("page.js")
    policy = _security_policy(style, script)
    template = _environment().get_template("page.html")
    return harmless(
        template.render(
            frame, answer=answer, steps=steps, sections=sections, style=style, script=script, policy=policy
        )
    )


def _for_page(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that suit a page, in their longest forms. A section with nothing in it is left out."""
    found: list[Block] = []
    for block in blocks:
        if isinstance(block, Deferred):
            block = block.make()
        if block.only is TEXT or isinstance(block, Gap | LeftOut):
            continue
        if not isinstance(block, Section):
            found.append(block)
        elif inner := _for_page(block.blocks):
            found.append(replace(block, blocks=inner))
    return found


def _security_policy(style: str, script: str) -> str:
    """Return a Content-Security-Policy under which only this very style and script apply.

    A `style` attribute or an event handler in a template would therefore be refused.
    """
    directives = [
        "default-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "img-src data:",
        f"style-src {_hash_source(style)}",
        f"script-src {_hash_source(script)}",
    ]
    return "; ".join(directives)


@cache
def _environment() -> Environment:
    """Return the Jinja environment, with what templates may call."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "number": units.count,
        "counted": units.counted,
        "listed": units.listed,
        "prose": _prose,
        "kind": lambda value: type(value).__name__,
    }
    environment.globals |= {
        "PAGE": PAGE,
        "dot_axis": _dot_axis,
        "board_of": boards.board,
        "explorer_of": boards.explorer_view,
        "histogram_of": histogram.histogram,
        "spending_of": spending.spending,
        "sweep_of": curves.sweep,
        "timeline_of": timeline.timeline,
    }
    return environment


def _dot_axis(rows: Sequence[Sequence[Cell]]) -> axes.Axis:
    """Return an axis that holds all the dots and bands of a table."""
    cells = [cell for row in rows for cell in row]
    dots = [cell.dot for cell in cells if cell.dot is not None]
    spreads = [Spread(p10=usd, p50=usd, p90=usd, p95=usd, mean=usd) for usd in dots]
    spreads += [cell.band for cell in cells if cell.band]
    return axes.axis_for(spreads, linear=axes.usd_axis, log=axes.log_usd_axis)


def _prose(text: str, code: str = "") -> Markup:
    """Return a sentence as HTML, with what stands between backticks as code, and so too `code` if it is given."""
    if code and code in text:
        before, _, after = text.rpartition(code)
        return _prose(before) + Markup("<code>{}</code>").format(code) + _prose(after)
    has_unpaired_backtick = text.count("`") % 2 == 1
    if has_unpaired_backtick:
        return escape(text)
    pieces = []
    for place, piece in enumerate(text.split("`")):
        is_code = place % 2 == 1
        if is_code:
            pieces.append(Markup("<code>{}</code>").format(piece))
        else:
            pieces.append(escape(piece))
    return Markup().join(pieces)


def _asset(name: str) -> Markup:
    """Return one of wfsim's own files, to go into a page unescaped."""
    path = files(__package__) / "templates" / name
    return Markup(path.read_text(encoding="utf-8"))


def _hash_source(content: str) -> str:
    """Return the words by which a security policy allows exactly this content."""
    digest = hashlib.sha256(content.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
