"""An estimate and a fit on one screen. The answer comes first, and `estimate_in_full.py` has the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wfsim.forecast.fit import Fit
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.workflow import Notice
from wfsim.report import sentences
from wfsim.report.basis import basis, given
from wfsim.report.estimate_tables import draw_ranges, draw_stages
from wfsim.report.next_steps import Step, limits_that_hold, next_steps, step_after_fit
from wfsim.report.risks import main_risks
from wfsim.report.terminal import WIDTH, Screen, heading, is_pasteable

HEIGHT = 24


@dataclass(frozen=True)
class _Room:
    """How much of each part of the report is shown."""

    stage_rows: int = 12
    risks: int = 2
    steps: int = 2
    lines_for_a_risk: int = 3
    lines_for_a_step: int = 3
    lines_for_a_ground: int = 2
    lines_for_the_headline: int = 3
    has_given: bool = True
    has_good_news: bool = True
    has_gaps: bool = True


_CUTS = (
    {"stage_rows": 8},
    {"stage_rows": 6},
    {"has_given": False},
    {"steps": 1},
    {"stage_rows": 5},
    {"stage_rows": 4},
    {"lines_for_a_risk": 2},
    {"stage_rows": 3},
    {"lines_for_a_ground": 1},
    {"has_gaps": False},
    {"has_good_news": False},
    {"risks": 1},
    {"lines_for_the_headline": 2, "lines_for_a_step": 2, "stage_rows": 2},
)
"""What gives way, in this order, until the report fits. After the last, any forecast does."""


def draw_estimate(screen: Screen, estimate: Estimate) -> None:
    """Draw a forecast, and the best thing to do about it."""
    _draw_fitted(screen, sentences.estimate_headline(estimate), estimate, next_steps(estimate))


def draw_fit(screen: Screen, fit: Fit) -> None:
    """Draw the size that fits a budget, and the forecast at that size."""
    _draw_fitted(screen, sentences.fit_headline(fit), fit.estimate, [step_after_fit(fit)])


def _draw_fitted(screen: Screen, headline: str, estimate: Estimate, steps: Sequence[Step]) -> None:
    """Draw as much as a terminal of 80 by 24 holds, whatever the size of the user's own."""
    steps = [step for step in steps if is_pasteable(step.flag)]
    room = _Room()
    for cut in _CUTS:
        trial = screen.blank(WIDTH)
        _draw(trial, headline, estimate, steps, room)
        if trial.fits(HEIGHT):
            break
        room = replace(room, **cut)
    _draw(screen, headline, estimate, steps, room)


def _draw(screen: Screen, headline: str, estimate: Estimate, steps: Sequence[Step], room: _Room) -> None:
    """Draw the report, with as much of each part as `room` allows."""

    def gap() -> None:
        if room.has_gaps:
            screen.gap()

    screen.paragraph(headline, style="bold", most_lines=room.lines_for_the_headline)
    worst_case = sentences.worst_case(estimate)
    if worst_case:
        screen.paragraph(worst_case, most_lines=2)
    gap()
    draw_ranges(screen, estimate, verbose=False)
    gap()
    draw_stages(screen, estimate, room.stage_rows)
    gap()

    risks = main_risks(estimate)
    for risk in risks[: room.risks]:
        screen.warning(risk.brief, most_lines=room.lines_for_a_risk)
    for place, step in enumerate(steps[: room.steps]):
        lead = heading("Also" if place else "Next")
        screen.paragraph(step.text, lead, most_lines=room.lines_for_a_step, ending=step.flag)
    if room.has_good_news and (limits := limits_that_hold(estimate)):
        screen.listing(limits, heading("Limit"), most_lines=1)
    for ground in basis(estimate):
        screen.listing(ground.parts, heading(ground.heading), most_lines=room.lines_for_a_ground)
    if room.has_given and (stated := given(estimate)):
        screen.listing(stated, heading("Stated"), most_lines=1)
    screen.paragraph(_the_rest(risks[room.risks :], steps[room.steps :]), style="dim")


def _the_rest(risks: Sequence[Notice], steps: Sequence[Step]) -> str:
    """Return what `--verbose` adds, given the risks and steps that had no room."""
    parts = []
    if risks:
        parts.append(units.counted(len(risks), "more warning"))
    if steps:
        parts.append(units.counted(len(steps), "more option"))
    return f"--verbose adds {units.listed([*parts, 'all that is assumed'])}."
