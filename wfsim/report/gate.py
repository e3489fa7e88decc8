"""A gate's judgement in words. The hook and `--fail-over` share `reasons`, which so names no other flag."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.forecast.gate import Judgement, Stopper, Unbounded, Unfinished
from wfsim.model import client, units
from wfsim.model.inputs import Input
from wfsim.model.workflow import Cause, Unpriced

_STOPPERS = {
    Stopper.AGENT_CAP: f"reach the {client.MAX_AGENTS:,}-agent maximum",
    Stopper.ITEM_CAP: f"give one fan-out more than {client.MAX_ITEMS:,} items",
    Stopper.PROMPT_TOO_LONG: "give an agent a prompt that is too long for its model",
    Stopper.UNCAUGHT_THROW: "end in a throw that nothing catches",
    Stopper.BUDGET: "are killed at the budget",
    Stopper.USAGE_LIMIT: "fail at the usage limit",
}
_MOST_LISTS = 2


def reasons(judgement: Judgement, flag: str, *, with_stopper: bool = True) -> list[str]:
    """Return a sentence for each reason why a job does not pass the limit that `flag` set.

    Leave out `with_stopper` where the reader has just been told why the job does not finish.
    """
    limit = f"the {flag} limit of {units.exact_usd(judgement.limit_usd)}"
    found = []
    if judgement.is_over:
        found.append(f"The high cost of the whole job, {_high_cost(judgement)}, is over {limit}.")
        found += [_read_from_words(size) for size in judgement.hinted[:_MOST_LISTS]]
    elif judgement.advisor_may_pass:
        advised = units.exact_usd(judgement.advised_high_usd)
        found.append(f"With the advisor, the high cost may come to {advised}, which is over {limit}.")
    else:
        found += [_unbounded(entry, limit) for entry in judgement.unbounded[:_MOST_LISTS]]
        if judgement.trusted:
            names = units.listed(units.as_code([one.key for one in judgement.trusted]), _MOST_LISTS + 1)
            found.append(
                f"It is within {limit} only by what is expected of {names}, and an estimate is no bound."
            )
    if judgement.unfinished and with_stopper:
        found.append(why_unfinished(judgement.unfinished))
    elif judgement.unfinished:
        found.append("As it stands, it cannot be counted on to finish.")
    if judgement.unpriced or judgement.is_size_cut:
        found.append(f"Only a part of it has been checked against {limit}.")
    return found


def fail_over_reasons(judgement: Judgement) -> list[str]:
    """Return why a job does not pass `--fail-over`, with what is missing from its price and how to bound it."""
    found = reasons(judgement, "--fail-over")
    if judgement.unpriced:
        found.append(unpriced_parts(judgement.unpriced))
    if judgement.unbounded:
        flag = judgement.unbounded[0].open_list.example_flag
        found.append(f"Give its real size, as in {flag}, or bound it in the script.")
    return found


def unpriced_parts(calls: Sequence[Unpriced]) -> str:
    """Return which calls the figure leaves out."""
    names = []
    untried = []
    unlabelled_lines = []
    for call in calls:
        if call.cause is Cause.MISSING_WORKFLOW and call.name in client.BUILT_IN_WORKFLOWS:
            names.append(
                f"the built-in workflow `{call.name}` (`wfsim estimate {call.name}` prices each call)"
            )
        elif call.cause is Cause.MISSING_WORKFLOW:
            names.append(f"the workflow `{call.name}`, which was not found")
        elif call.cause is Cause.UNTRIED and call.name:
            untried.append(f"`{call.name}`")
        elif call.name:
            names.append(f"`{call.name}` at line {call.line}")
        else:
            unlabelled_lines.append(str(call.line))
    if len(unlabelled_lines) == 1:
        names.append(f"the agent at line {unlabelled_lines[0]}")
    elif unlabelled_lines:
        names.append(f"the agents at lines {units.listed(unlabelled_lines)}")
    if untried:
        names.append(f"{units.listed(list(dict.fromkeys(untried)))}, which the search had no effort left for")
    return f"Not in this price: {units.listed(list(dict.fromkeys(names)))}."


def _high_cost(judgement: Judgement) -> str:
    """Return the high cost rounded, unless it would then read as within the limit."""
    if judgement.high_usd < 1.05 * judgement.limit_usd:
        return units.exact_usd(judgement.high_usd)
    return units.usd(judgement.high_usd)


def _read_from_words(size: Input) -> str:
    assert size.hint
    if size.hint.words is None:
        return f"That takes `{size.key}` to be {size.quantity}, which is only an estimate."
    return f'That takes `{size.key}` to be {size.quantity}, from the words "{size.hint.words}", which may be misread.'


def _unbounded(entry: Unbounded, limit: str) -> str:
    if entry.passes_at == 1:
        return f"Even with one entry in `{entry.open_list.key}`, the high cost goes over {limit}."
    length = units.count(units.significant(entry.passes_at, 2))
    return f"The high cost goes over {limit} if `{entry.open_list.key}` has about {length} entries."


def why_unfinished(unfinished: Unfinished) -> str:
    """Return how many runs do not finish, and what stops them."""
    if unfinished.chance == 1:
        return f"It cannot finish: all simulated runs {_STOPPERS[unfinished.stopper]}."
    return (
        f"{units.runs(unfinished.chance).capitalize()} do not finish: they {_STOPPERS[unfinished.stopper]}."
    )
