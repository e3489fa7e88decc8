"""Draws blocks as one HTML file, which works offline and asks the network for nothing."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import Inspection
from wfsim.forecast.compare import Comparison
from wfsim.forecast.fit import Fit
from wfsim.forecast.results import Estimate
from wfsim.forecast.trace import Trace
from wfsim.forecast.what_ifs import what_ifs
from wfsim.model.client import GENERATIONS
from wfsim.relaunching.lessons import Course
from wfsim.relaunching.results import Relaunch
from wfsim.report.blocks import PAGE, TEXT, Block, Cell, Chart, Gap, LeftOut, Section, Step, Text
from wfsim.report.comparison import comparison_blocks
from wfsim.report.estimate import estimate_blocks
from wfsim.report.fit import fit_blocks
from wfsim.report.history import history_blocks
from wfsim.report.inspection import inspection_blocks
from wfsim.report.pages import bars, boards, curves, drawing, timeline
from wfsim.report.relaunch import course_blocks, relaunch_blocks
from wfsim.report.text import harmless
from wfsim.report.trace import trace_blocks
from wfsim.report.what_ifs import what_if_blocks
from wfsim.store.history import History

Result: TypeAlias = (
    Estimate | Fit | Comparison | Trace | Relaunch | Course | Inspection | PrintInspection | History
)

_CHARTS: dict[str, Callable[..., Block | None]] = {
    "histogram": bars.histogram,
    "median_run": timeline.median_run,
    "spending": bars.spending,
    "sweep": curves.sweep,
    "board": boards.board,
    "explorer": boards.explorer,
    "quiz": boards.quiz,
}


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

    The answer comes first, which is all that is in no section. Then come the steps, and the sections.
    """
    frame = {"title": "", "headline": "", "footer": ""}
    answer, steps, sections = [], [], []
    for block in _for_page(blocks):
        if isinstance(block, Text) and block.style in frame:
            frame[block.style] = block.text
        elif isinstance(block, Step):
            steps.append(block)
        elif isinstance(block, Section):
            sections.append(block)
        else:
            answer.append(block)

    style = _assets("page.css", "charts.css", "controls.css")
    script = _assets("page.js")
    policy = _security_policy(style, script)
    html = _template().render(
        frame, answer=answer, steps=steps, sections=sections, style=style, script=script, policy=policy
    )
    return harmless(html)


def _for_page(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that suit a page, in their longest forms. An empty section or chart is left out."""
    found: list[Block] = []
    for given in blocks:
        block = _CHARTS[given.name](*given.data) if isinstance(given, Chart) else given
        if block is None or block.only == TEXT or isinstance(block, Gap | LeftOut):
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
    style_hash, script_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    return (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'"
    )


@cache
def _template() -> Template:
    """Return the page's template, with what it may call."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"prose": _prose, "kind": lambda value: type(value).__name__}
    environment.globals |= {
        "PAGE": PAGE,
        "GENERATIONS": GENERATIONS,
        "dot_axis": _dot_axis,
        "legend": drawing.legend,
        "timeline": timeline.timeline,
    }
    return environment.get_template("page.html")


def _dot_axis(rows: Sequence[Sequence[Cell]]) -> drawing.Axis:
    """Return an axis that holds all the dots and bands of a table."""
    cells = [cell for row in rows for cell in row]
    spreads = [drawing.point(cell.dot) for cell in cells if cell.dot is not None]
    spreads += [cell.band for cell in cells if cell.band]
    return drawing.axis_for(spreads, linear=drawing.usd_axis, log=drawing.log_usd_axis)


def _prose(text: str, code: str = "") -> Markup:
    """Return a sentence as HTML, with what stands between backticks as code, and so too `code` if it is given."""
    if code and code in text:
        before, _, after = text.rpartition(code)
        return _prose(before) + drawing.element("code", code) + _prose(after)
    has_unpaired_backtick = text.count("`") % 2 == 1
    if has_unpaired_backtick:
        return escape(text)
    pieces = text.split("`")
    pieces[1::2] = [drawing.element("code", piece) for piece in pieces[1::2]]
    return Markup().join(pieces)


def _assets(*names: str) -> Markup:
    """Return some of wfsim's own files, to go into a page unescaped."""
    folder = files(__package__) / "templates"
    return Markup("".join((folder / name).read_text(encoding="utf-8") for name in names))
