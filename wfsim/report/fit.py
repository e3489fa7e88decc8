"""The report of `wfsim fit`: whether a workflow fits a budget, the edits with which it would, and a forecast."""

from __future__ import annotations

from collections.abc import Iterator

from wfsim.forecast.edits import Edit
from wfsim.forecast.fit import Fit
from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import LIKELY, Estimate
from wfsim.model import client, units
from wfsim.model.overrides import set_flag
from wfsim.report.blocks import PAGE, Block, Gap, Priority, Step, Text, caption, title
from wfsim.report.estimate import forecast_blocks, headline_block
from wfsim.report.headline import estimate_headline, is_plural, so_many

_LEAST_TRIALS_FOR_A_FIT = 30
_WHAT_LIMITS_A_FIT = {
    "budget": "More would go over the budget too often.",
    "agent_cap": f"The {client.MAX_AGENTS:,}-agent maximum decides this, not the budget.",
    "item_cap": f"The {client.MAX_ITEMS:,}-item maximum decides this, not the budget.",
    "usage_limit": "Your usage limit is the limit, not the budget.",
    "longest_list": "wfsim can simulate no longer list, so more may fit.",
    "nothing": "Past some size, more add next to nothing.",
    "failures": "With more, the run fails too often.",
}


def fit_blocks(fit: Fit) -> list[Block]:
    """Return the report of a fit. Its forecast is of the workflow as written, unless one input was asked about."""
    shown = fit.estimate if fit.is_input_named else fit.as_written
    return [
        title(f"What fits the budget · {shown.workflow.name}"),
        headline_block(fit_headline(fit)),
        *_edit_blocks(fit),
        Text(estimate_headline(shown), "lead", only=PAGE),
        *forecast_blocks(shown, list(_next_steps(fit)), budget_usd=fit.budget_usd),
    ]


def fit_headline(fit: Fit) -> str:
    """Return whether the workflow fits, or how many items do if one input was asked about."""
    if fit.is_input_named:
        return f"{_size_that_fits(fit)} {_caveat(fit, fit.estimate, sized=fit.input) or _limit(fit)}".strip()
    budget = units.exact_usd(fit.budget_usd)
    if not fit.fits:
        offer = {0: "No edit that wfsim tried is enough.", 1: "It does with this edit:"}
        sentences = [
            f"As written, it does not fit {budget}: {_why_not(fit, fit.as_written)}.",
            _caveat(fit, fit.as_written, sized=None),
            offer.get(len(fit.edits), "It does with any one of these edits:"),
        ]
        return " ".join(filter(None, sentences))

    sentences = [f"It fits as written: it stays within {budget} and finishes, 9 times in 10."]
    if not _has_room_to_tell(fit):
        sized = fit.input if fit.limited_by == "nothing" else None
        return " ".join(filter(None, [*sentences, _caveat(fit, fit.as_written, sized)]))
    sentences.append(f"So would up to {so_many(f'{fit.value:,}', str(fit.input))}.")
    other_limit = _limit(fit) if fit.limited_by != "budget" else None
    return " ".join(filter(None, [*sentences, _caveat(fit, fit.as_written, fit.input) or other_limit]))


def _has_room_to_tell(fit: Fit) -> bool:
    """Return whether something limits the job's size, above that of a typical run."""
    if not (fit.input and fit.value) or fit.limited_by == "nothing":
        return False
    return fit.value > fit.as_written.workflow.inputs[fit.input].quantity.median


def _size_that_fits(fit: Fit) -> str:
    budget = units.exact_usd(fit.budget_usd)
    name = str(fit.input)
    if fit.limited_by == "nothing":
        return f"{budget} sets no limit on `{name}`: at any size it fits and finishes, 9 times in 10."
    if not fit.value:
        return f"Even {name}=1 does not stay within {budget} and finish 9 times in 10: {_why_not(fit, fit.estimate)}."
    size = so_many(f"{fit.value:,}", name)
    start = "Only" if fit.value == 1 else "Up to"
    if fit.value == 1 or not is_plural(name):
        return f"{start} {size} stays within {budget} and finishes, 9 times in 10."
    return f"{start} {size} stay within {budget} and finish, 9 times in 10."


def _limit(fit: Fit) -> str:
    """Return what stops one more."""
    return _WHAT_LIMITS_A_FIT[str(fit.limited_by)] if fit.value else ""


def _why_not(fit: Fit, estimate: Estimate) -> str:
    high_usd = estimate.job.spread_usd.p90
    risk = 1 - estimate.chance.finishes
    if high_usd > fit.budget_usd or not risk:
        advisor = ", and the advisor adds to that" if estimate.workflow.settings.advisor_model else ""
        return f"it can cost {units.usd(high_usd)}{advisor}"
    if risk > 1 - LIKELY:
        return f"{units.runs(risk)} do not finish"
    return "too many runs cost more or do not finish"


def _caveat(fit: Fit, estimate: Estimate, sized: str | None) -> str | None:
    """Return what a fit takes for granted, where that matters more than what stops one more."""
    workflow = estimate.workflow
    if unpriced_calls(estimate):
        return "But some calls have no price, and come on top."
    if estimate.trials < _LEAST_TRIALS_FOR_A_FIT and not workflow.is_exact:
        return "But so few trials cannot show that: leave out `--trials`."
    for size in workflow.sizes:
        if size.is_open_ended and size.key != sized:
            return f"That holds only if `{size.key}` has {size.quantity}, which is a guess."
    if workflow.settings.advisor_model and fit.limited_by == "budget" and (fit.fits or fit.is_input_named):
        return "That leaves room for the advisor."
    return None


def _edit_blocks(fit: Fit) -> Iterator[Block]:
    """Yield each edit with its price and, where there is room, how to make it."""
    if not fit.edits or fit.is_input_named:
        return
    yield Gap(priority=Priority.LOW)
    for place, edit in enumerate(fit.edits):
        priced = Text(_priced(edit), lead="Or" if place else "Edit")
        yield Text(
            f"{priced.text} {edit.instruction}", lead=priced.lead, priority=Priority.HIGHEST, shorter=priced
        )
    size = fit.as_written.workflow.inputs.get(str(fit.input))
    if size and size.is_open_ended:
        yield Text(
            f"These prices take `{size.key}` to have {round(size.quantity.high):,}, the top of the guess."
        )
    if any(change.kind == "model" for edit in fit.edits for change in edit.changes):
        yield caption("The quality of a cheaper model's work is not modelled.")
    yield Gap(priority=Priority.LOW)
    yield Text("With no edit, the forecast is:")


def _priced(edit: Edit) -> str:
    """Return `The first 95 files: about $45 (high: $49), for 24% of the agents.`"""
    price = units.usd(edit.usd.p50)
    if not edit.usd.is_point:
        price = f"about {price} (high: {units.usd(edit.usd.p90)})"
    is_whole = all(change.kind == "model" for change in edit.changes)
    kept = "all" if is_whole else f"{min(max(edit.kept, 0.01), 0.99):.0%}"
    return f"{edit.words}: {price}, for {kept} of the work."


def _next_steps(fit: Fit) -> Iterator[Step]:
    """Yield what to do. That is never to change what an agent returns, which nobody can."""
    if not fit.fits and not fit.edits:
        yield Step("Raise the budget, or give each agent several items. `wfsim estimate` looks for savings.")
    elif not fit.fits and fit.is_input_named:
        best = fit.edits[0]
        yield Step(f"As written it does not fit. It does with {_priced(best)} {best.instruction}")
    elif not fit.fits:
        changes = fit.edits[0].changes
        if any(change.kind == "cut" for change in changes):
            yield Step("Make an edit, and price the script again.")
            return
        keys = [f"{change.name}.model" if change.kind == "model" else change.name for change in changes]
        flags = " ".join(set_flag(key, change.value) for key, change in zip(keys, changes, strict=True))
        yield Step(f"Make an edit. To see more of the first, run `wfsim estimate` with {flags}", flags)
    else:
        for size in fit.as_written.workflow.sizes:
            if size.is_open_ended and not (size.key == fit.input and fit.limited_by == "nothing"):
                flag = set_flag(size.key, "N")
                yield Step(f"Nothing limits `{size.key}`. If you know its size, ask again with {flag}", flag)
                return
        yield Step("Launch it as it is.")
