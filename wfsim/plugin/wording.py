"""What the plugin says while a run spends, when it meets a cap, and when it ends."""

from __future__ import annotations

from wfsim.learning.results import Resume
from wfsim.model import units
from wfsim.model.spread import Spread
from wfsim.plugin.messages import Cap, Request
from wfsim.plugin.outlook import Outlook
from wfsim.plugin.plain_text import one_line
from wfsim.report import ranges

_SCOPES = {
    "run": "a run",
    "session": "a session",
    "five_hour": "of the five-hour window",
    "seven_day": "of the weekly window",
}
_REPEATED = {
    "worktree": "in a worktree, where a stopped agent starts over",
    "cannot_continue": "that Claude Code cannot continue, as after a skill or a compaction",
    "failure": "that came after one that failed",
    "old_client": "whose work this version of Claude Code does not keep",
}
_NAME_CHARS = 30


def progress(request: Request, outlook: Outlook) -> str:
    """Return the status line after its first words, `$12 so far`, which the mod keeps up to date."""
    parts = []
    share = None
    if outlook.rest_usd is not None and not outlook.is_floor:
        total_usd = request.spent_usd + outlook.rest_usd.p50
        parts.append(f"about {units.usd(total_usd)} at the end")
        share = _share_of_window(total_usd, outlook)
    if not outlook.will_finish:
        parts.append("but it will probably not finish its job")
    if share:
        parts.append(share)
    elif "five_hour" in request.windows:
        parts.append(f"your window is {request.windows['five_hour']:g}% used")
    return ", ".join(parts)


def question(request: Request, cap: Cap, outlook: Outlook) -> str:
    """Return the question for the user: what is spent, what finishing would cost, and what a stop keeps."""
    yours = f"your cap of {_cap(cap)}{_level(cap)}"
    state = f"has reached {yours}."
    if request.needed_usd:
        state = f"has too little left of {yours}. {_no_room(request.needed_usd)}"
    going_on = "it runs to its end with this cap lifted"
    if cap.is_window:
        going_on = "this cap is lifted until the window resets"
    if request.moment == "warning":
        state = f"will probably pass {yours}."
        going_on = "you are asked again at the cap"

    sentences = [f"{request.name} has spent {units.exact_usd(request.spent_usd)}, and {state}"]
    sentences.append(_finishing(cap, outlook.rest_usd, outlook))
    sentences.append(_after_a_stop(outlook))
    if outlook.resume and outlook.resume.repeats and not outlook.is_floor:
        sentences.append(f"Finishing after a stop would cost about {units.usd(outlook.resume.usd.p50)}.")
    sentences.append(f"If it goes on, {going_on}. You can also type a higher cap. Go on?")
    return " ".join(sentences)


def stopped(request: Request, cap: Cap, outlook: Outlook) -> str:
    """Return why a run was stopped, and how to go on."""
    remedy = f"raise {cap.setting}"
    if cap.is_window:
        remedy = f"wait for the window to reset or {remedy}"
    # A run can be resumed only in a conversation that it has run in.
    how = f"{remedy}, and ask Claude to resume run {request.run_id} in `claude --resume {request.session_id}`"
    if request.is_attended:
        how = f"ask Claude to resume run {request.run_id}. At the cap you are asked whether to pass it"

    spent = units.exact_usd(request.spent_usd)
    sentences = [f"{request.name} was stopped for the cap of {_cap(cap)}{_level(cap)}, with {spent} spent."]
    if request.needed_usd:
        sentences.append(_no_room(request.needed_usd))
    sentences.append(_finishing(cap, outlook.resume.usd if outlook.resume else None, outlook))
    sentences.append(_after_a_stop(outlook))
    sentences.append(f"To go on, {how}.")
    return " ".join(sentences)


def bill(request: Request, forecast: Spread | None, outlook: Outlook) -> str:
    """Return what a run cost, beside the forecast that its launch was given."""
    verb = "cost" if request.has_completed else "ended early, having spent"
    line = f"{request.name} {verb} {units.exact_usd(request.spent_usd)}"
    if request.has_earlier_launches:
        line = f"{line} with its earlier launches"
    share = _share_of_window(request.spent_usd, outlook)
    if share:
        line = f"{line}, about {share}"
    if forecast is not None:
        line = f"{line}. The forecast at launch was {ranges.usd_with_typical(forecast)}"
    return f"{line}."


def _cap(cap: Cap) -> str:
    return f"{_amount(cap, cap.limit)} {_SCOPES[cap.kind]}"


def _amount(cap: Cap, value: float) -> str:
    if cap.is_window:
        return f"{round(value, 1):g}%"
    return units.exact_usd(value)


def _level(cap: Cap) -> str:
    """Return how much of a cap is used, unless that is just what the run has spent."""
    if cap.kind == "run":
        return ""
    return f" (now at {_amount(cap, cap.used)})"


def _no_room(needed_usd: float) -> str:
    return (
        f"Its next agent will probably cost {units.usd(needed_usd)}, and a stop halfway would lose that work."
    )


def _finishing(cap: Cap, more_usd: Spread | None, outlook: Outlook) -> str:
    if more_usd is None or outlook.is_floor:
        return "What finishing would cost is not known."
    more = f"Finishing would cost another {ranges.usd_with_typical(more_usd)}"
    if not outlook.will_finish:
        more = f"It will probably not finish its job. Going on would cost another {ranges.usd_with_typical(more_usd)}"
    end = outlook.used_after(cap, more_usd.p50)
    if end is None:
        return f"{more}."
    if cap.is_window:
        return f"{more}, and bring the window to about {end:.0f}%."
    return f"{more}, and bring the {cap.kind} to about {units.usd(end)}."


def _after_a_stop(outlook: Outlook) -> str:
    """Return what a stop keeps, and what a resume pays for again."""
    if outlook.resume is None:
        return "What a stop keeps could not be worked out."
    kept = units.counted(outlook.resume.agents_kept, "finished agent")
    if not outlook.is_floor:
        kept = f"{kept} of about {units.count(outlook.agents)}"
    repeats = _repeats(outlook.resume)
    if not outlook.resume.agents_kept:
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


def _share_of_window(usd: float, outlook: Outlook) -> str | None:
    """Return dollars as a share of the five-hour window, or None until its size has been learnt."""
    if "five_hour" not in outlook.usd_per_percent:
        return None
    share = usd / outlook.usd_per_percent["five_hour"] / 100
    return f"{units.percent(share)} of your window"
