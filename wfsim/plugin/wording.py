"""The figures in what the plugin says of a run. claude-plugin/mod/words.js has the sentences that need no forecast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.plugin import one_line
from wfsim.plugin.messages import Offer, RunRequest, Worths

if TYPE_CHECKING:
    from wfsim.forecast.edits import Edit
    from wfsim.learning.results import LiveForecast, Resume, Surprise

_REPEATED = {
    "worktree": "in a worktree, where a stopped agent starts over",
    "cannot_continue": "that Claude Code cannot continue, as after a skill or a compaction",
    "failure": "that came after one that failed",
    "edit": "that an edit has changed",
    "old_client": "whose work this version of Claude Code does not keep",
}
_NAME_CHARS = 30
_EDIT_CHARS = 100
_INSTRUCTION_CHARS = 2000


def progress(request: RunRequest, end_usd: float | None, worths: Worths) -> str:
    """Return the status line after what is spent, which the mod keeps up to date."""
    parts = []
    share = None
    if end_usd is not None:
        parts.append(f"about {units.usd(end_usd)} at the end")
        share = _share_of_window(end_usd, worths)
    if share:
        parts.append(share)
    elif "five_hour" in request.windows:
        parts.append(f"the five-hour window is {request.windows['five_hour']:g}% used")
    return ", ".join(parts)


def why(surprises: Sequence[Surprise]) -> str:
    """Return how real results have made the job larger than was expected, if they have."""
    surprise = next(iter(surprises), None)
    if surprise is None or surprise.actual < surprise.expected:
        return ""
    stage = one_line(surprise.stage, _NAME_CHARS)
    returned = f"{units.count(surprise.actual)} {one_line(surprise.noun, _NAME_CHARS)}"
    if surprise.is_per_agent:
        returned = f"{returned} an agent"
    return f"{stage} returned {returned}; about {units.count(surprise.expected)} were expected."


def figures(request: RunRequest, live: LiveForecast, worths: Worths) -> str:
    """Return what the rest of the job will cost and how long it will take. After a stop, that is by a resume."""
    more_usd, more_s = live.rest_usd, live.rest_s
    if request.moment == "stop" and live.resume:
        more_usd, more_s = live.resume.usd, live.resume.seconds.p50
    if live.is_floor:
        return "What finishing would cost is not known."
    opening = "It will probably not finish its job. Going on" if live.cut_short else "Finishing"
    more = f"{opening} would cost another {units.usd_with_typical(more_usd)}"
    sentences = [f"{more}, and take about {units.spoken_duration(more_s)}."]
    in_all = units.usd(request.spent_usd + more_usd.p50)
    if request.moment == "question" and live.resume and live.resume.repeats:
        after_a_stop = units.usd(request.spent_usd + live.resume.usd.p50)
        sentences.append(f"That is about {in_all} in all ({after_a_stop} after a stop).")
    elif in_all != units.usd(more_usd.p50):
        sentences.append(f"That is about {in_all} in all.")
    for cap in request.caps:
        if cap.kind == request.about and cap.kind in worths:
            end = cap.used + more_usd.p50 / worths[cap.kind]
            sentences.append(f"It would bring the window to about {end:.0f}%.")
    return " ".join(sentences)


def offer(request: RunRequest, edit: Edit) -> Offer:
    """Return an edit with its price."""
    words = one_line(edit.words, _EDIT_CHARS)
    if edit.kept < 1:
        words = f"{words} ({units.percent(edit.kept)} of the job)"
    typical, high = (units.usd(request.spent_usd + usd) for usd in (edit.usd.p50, edit.usd.p90))
    words = f"{words}, for about {typical} in all (high: {high})"
    return Offer(words, one_line(edit.instruction, _INSTRUCTION_CHARS), edit.usd.p90)


def bill(request: RunRequest, forecast: Spread | None, worths: Worths) -> str:
    """Return what a run cost, beside the forecast that its launch was given."""
    verb = "cost" if request.has_completed else "ended early, having spent"
    line = f"{request.name} {verb} {units.exact_usd(request.spent_usd)}"
    if request.earlier_usd > 0:
        line = f"{line} with its earlier launches"
    share = _share_of_window(request.spent_usd, worths)
    if share:
        line = f"{line}, about {share}"
    if forecast is not None:
        line = f"{line}. The forecast at launch was {units.usd_with_typical(forecast)}"
    return f"{line}."


def after_a_stop(live: LiveForecast) -> str:
    """Return what a stop keeps, and what a resume pays for again."""
    assert live.resume  # which every question and stop asks for
    kept = units.counted(live.resume.agents_kept, "finished agent")
    if not live.is_floor:
        kept = f"{kept} of about {units.count(live.agents.p50)}"
    repeats = _repeats(live.resume)
    if not live.resume.agents_kept:
        kept = "no finished agent" if repeats else "the work done so far"
    if not repeats:
        return f"A stop keeps {kept}, and a resume pays for nothing twice."
    return f"A stop keeps {kept}. A resume pays again for {', and for '.join(repeats)}."


def _repeats(resume: Resume) -> list[str]:
    """Return each kind of work that would be paid for twice, with what it has cost."""
    repeats = []
    for cause, which in _REPEATED.items():
        rows = [row for row in resume.repeats if row.cause == cause]
        if rows:
            agents = units.counted(sum(row.agents for row in rows), "agent")
            stages = units.listed([f"`{one_line(row.stage, _NAME_CHARS)}`" for row in rows])
            usd = units.exact_usd(sum(row.usd for row in rows))
            repeats.append(f"{agents} of {stages} {which} ({usd})")
    return repeats


def _share_of_window(usd: float, worths: Worths) -> str | None:
    """Return dollars as a share of the five-hour window, or None until its size has been learnt."""
    if "five_hour" not in worths:
        return None
    share = usd / worths["five_hour"] / 100
    return f"{units.percent(share)} of a five-hour window"
