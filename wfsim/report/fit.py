"""The report of `wfsim fit`: the size that fits a budget, and the forecast at that size."""

from __future__ import annotations

from wfsim.forecast.fit import Fit
from wfsim.forecast.gate import unpriced_calls
from wfsim.model import client, units
from wfsim.model.overrides import set_flag
from wfsim.report.blocks import PAGE, Block, Step, Text, title
from wfsim.report.estimate import forecast_blocks, headline_block
from wfsim.report.headline import estimate_headline, is_plural, so_many

_LEAST_TRIALS_FOR_A_FIT = 30
_WHAT_LIMITS_A_FIT = {
    "budget": "More would go over the budget too often.",
    "agent_cap": f"The {client.MAX_AGENTS:,}-agent cap is the limit, not the budget.",
    "item_cap": f"The {client.MAX_ITEMS:,}-item cap is the limit, not the budget.",
    "usage_limit": "Your usage limit is the limit, not the budget.",
    "longest_list": "wfsim can simulate no longer list, so more may fit.",
    "failures": "With more, the run fails too often.",
}


def fit_blocks(fit: Fit) -> list[Block]:
    """Return the report of a fit."""
    return [
        title(f"What fits the budget · {fit.estimate.workflow.name}"),
        headline_block(fit_headline(fit)),
        Text(estimate_headline(fit.estimate), "lead", only=PAGE),
        *forecast_blocks(fit.estimate, [_next_step(fit)], budget_usd=fit.budget_usd),
    ]


def fit_headline(fit: Fit) -> str:
    """Return how many items fit a budget, and what stops one more."""
    budget = units.exact_usd(fit.budget_usd)
    if fit.limited_by == "nothing":
        caveat = _caveat_of_fit(fit) or "Past some size, more add next to nothing."
        return f"{budget} sets no limit on `{fit.input}`: at any size it fits and finishes, 9 times in 10. {caveat}"
    if fit.value:
        limit = _caveat_of_fit(fit) or _WHAT_LIMITS_A_FIT[fit.limited_by]
        size = so_many(f"{fit.value:,}", fit.input)
        start = "Only" if fit.value == 1 else "Up to"
        if fit.value == 1 or not is_plural(fit.input):
            return f"{start} {size} stays within {budget} and finishes, 9 times in 10. {limit}"
        return f"{start} {size} stay within {budget} and finish, 9 times in 10. {limit}"
    if fit.limited_by == "budget":
        why = f"it can cost {units.usd(fit.estimate.job.spread_usd.p90)}"
        if fit.estimate.workflow.settings.advisor_model:
            why += ", and the advisor adds to that"
    else:
        why = "it fails too often"
    return f"Even {fit.input}=1 does not stay within {budget} and finish 9 times in 10: {why}."


def _caveat_of_fit(fit: Fit) -> str | None:
    """Return what the size that fits takes for granted, where that matters more than what stops one more."""
    workflow = fit.estimate.workflow
    if unpriced_calls(fit.estimate):
        return "But some calls have no price, and come on top."
    if fit.estimate.trials < _LEAST_TRIALS_FOR_A_FIT and not workflow.is_exact:
        return "But so few trials cannot show that: leave out `--trials`."
    for size in workflow.sizes:
        if size.is_open_ended and size.key != fit.input:
            return f"That holds only if `{size.key}` has {size.quantity}, which is a guess."
    if workflow.settings.advisor_model and fit.limited_by == "budget":
        return "That leaves room for the advisor."
    return None


def _next_step(fit: Fit) -> Step:
    """Return what to do with the size that fits a budget."""
    if fit.limited_by == "nothing":
        return Step("Launch it as it is, if it does all of the work. To size another input, use --input.")
    flag = set_flag(fit.input, max(fit.value, 1))
    action = "Raise the budget, or make the workflow cheaper."
    if fit.value:
        action = f"Launch it with at most {so_many(f'{fit.value:,}', fit.input)}."
    return Step(f"{action} To look for savings, run `wfsim estimate` on it with {flag}", flag)
