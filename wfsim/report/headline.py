"""What a forecast comes to, in words and by stage, and which of its figures mean something."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from wfsim.forecast.results import Estimate, OpenList
from wfsim.model import client, units
from wfsim.model.quantity import Unit
from wfsim.model.workflow import Workflow
from wfsim.report.text import clipped

SURE_CHANCE = 0.995
"""From here on, a chance is spoken of as a certainty."""

_PLURAL_ENDINGS = (
    (r"(?<=\w[^aeiou])ies$", "y"),
    (r"(?:(?<=ss)|(?<=sh)|(?<=[^a]ch)|(?<=x))es$", ""),
    (r"(?<=[^su])s$", ""),
)
_NOTABLE_RISK = 0.02
_MOST_RUNS = 0.5
_NOTABLE_GAP = 0.05
"""Between the cost of a launch and that of the job."""
_NOTABLE_GROWTH = 1.5
"""Of the high cost, as a list that nothing limits grows to its longest."""
_NAME_WIDTH = 60


def estimate_headline(estimate: Estimate) -> str:
    """Return a forecast in one sentence: the whole job's typical cost and time, and any real risk of not finishing."""
    subject = _subject(estimate.workflow)
    answer = units.usd(estimate.job.spread_usd.p50)
    stop = _stop_of_most_runs(estimate)
    if needs_several_runs(estimate):
        if stop:
            return f"{subject}: the whole job is about {answer}, but {stop}."
        return f"{subject}: it does not finish in one run. The whole job is about {answer}."

    if has_one_time(estimate):
        answer += f" and {units.spoken_duration(estimate.job.spread_seconds.p50)}"
    else:
        answer += " for the whole job"
    if not is_exact(estimate):
        answer = f"about {answer}"
    if open_list := dearest_open_list(estimate):
        answer += f" if `{open_list.key}` has only {open_list.assumed}"
    risk = 1 - estimate.chance.finishes
    if stop:
        answer += f", but {stop}"
    elif risk >= SURE_CHANCE:
        answer += ", but it does not finish"
    elif risk >= _NOTABLE_RISK:
        answer += f", but {units.runs(risk)} do not finish"
    return f"{subject}: {answer}."


def _stop_of_most_runs(estimate: Estimate) -> str | None:
    """Return which dollar cap stops most runs, if one does, and how many do not finish if that is another matter."""
    risk = 1 - estimate.chance.finishes
    cap = estimate.cap
    if cap and cap.chance > _MOST_RUNS:
        stop = f"the plugin's {units.exact_usd(cap.usd)} cap stops {units.runs(cap.chance)}"
        if risk >= SURE_CHANCE:
            stop += ", and it does not finish even if resumed"
        elif risk >= _NOTABLE_RISK:
            stop += f", and {units.runs(risk)} do not finish even if resumed"
        return stop

    budget_usd = estimate.workflow.settings.max_budget_usd
    killed = estimate.budget.kill_chance if estimate.budget else 0
    if budget_usd is None or killed <= _MOST_RUNS:
        return None
    stop = f"the {units.exact_usd(budget_usd)} budget stops {units.runs(killed)} unfinished"
    if risk - killed >= _NOTABLE_RISK:
        stop += f", and {units.percent(risk - killed)} more do not finish"
    return stop


def is_exact(estimate: Estimate) -> bool:
    """Return whether every run costs and takes the same."""
    return estimate.job.spread_usd.is_point and estimate.job.spread_seconds.is_point


def needs_several_runs(estimate: Estimate) -> bool:
    """Return whether a limit cuts every launch short of a job that is otherwise sound."""
    return 1 - estimate.chance.finishes >= SURE_CHANCE and bool(estimate.job.is_whole.any())


def has_one_time(estimate: Estimate) -> bool:
    """Return whether the job's time means anything. It does not if most jobs take several launches."""
    job = estimate.job
    return bool(job.is_timed[job.counted].mean() >= 0.5 or not job.is_whole.any())


def is_launch_unlike_job(estimate: Estimate) -> bool:
    """Return whether what one launch spends is far enough from the job's cost to be shown beside it."""
    launch = estimate.launch.spread_usd
    job = estimate.job.spread_usd
    pairs = ((launch.p10, job.p10), (launch.p50, job.p50), (launch.p90, job.p90))
    is_far = any(abs(launch_usd - job_usd) > _NOTABLE_GAP * job_usd for launch_usd, job_usd in pairs)
    return is_far or needs_several_runs(estimate)


def why_launch_is_unlike_job(estimate: Estimate) -> str:
    """Return a few words on the cost of one launch, to set it beside the job's."""
    if estimate.cap and estimate.cap.chance >= 0.5:
        return "if resumed after the cap"
    if estimate.launch.spread_usd.mean > estimate.job.spread_usd.mean and estimate.chance.usage_limit:
        return "agents start over after a wait"
    return "spent before it is cut short"


def dearest_open_list(estimate: Estimate) -> OpenList | None:
    """Return the list with no limit that could add most to the cost, if any could add much."""
    for open_list in estimate.open_ended[:1]:
        if open_list.most_usd > _NOTABLE_GROWTH * estimate.job.spread_usd.p90:
            return open_list
    return None


def worst_usd(estimate: Estimate) -> float:
    """Return the dollars that only 1 run in 100 exceeds. Waits for a usage limit can take a launch past its job."""
    return max(estimate.job.worst_usd, estimate.launch.worst_usd)


def worst_case(estimate: Estimate) -> str | None:
    """Return how bad it can get, or None if every run is the same or an open-ended list was not followed up."""
    if not estimate.open_ended and any(size.is_open_ended for size in estimate.workflow.sizes):
        return None
    job = estimate.job
    open_list = dearest_open_list(estimate)
    has_budget = estimate.workflow.settings.max_budget_usd is not None
    if open_list and open_list.most_usd > worst_usd(estimate) and not has_budget:
        usd = units.usd(units.significant(open_list.most_usd, 2))
        items = units.counted(units.significant(open_list.most_items, 2), "item")
        return f"Worst case: about {usd}, if `{open_list.key}` reaches {items}{_why_no_more(open_list)}."

    if is_exact(estimate):
        return None
    among = min(estimate.trials, 100)
    start = f"Worst case (1 run in {among})"
    if estimate.budget and estimate.budget.kill_chance >= 1 / among:
        return (
            f"{start}: stopped unfinished at the budget, with {units.usd(estimate.launch.worst_usd)} spent. "
            f"With no budget, finishing would cost {units.usd(job.worst_usd)} in all."
        )
    if not has_one_time(estimate):
        return f"Worst case (1 in {among}): {units.usd(worst_usd(estimate))} for the whole job."
    return f"{start}: {units.usd(worst_usd(estimate))}, {units.spoken_duration(job.worst_seconds)}."


def _why_no_more(open_list: OpenList) -> str:
    """Return the clause that says why a list is priced no further than its longest.

    The item cap is never the reason: it counts one fan-out's branches, and a list in batches has far fewer.
    """
    longest_tried = open_list.at_sizes[-1]
    more_items = open_list.most_items + 1 - longest_tried.items
    agents_past_longest = longest_tried.agents + more_items * open_list.agents_per_item
    if agents_past_longest >= client.MAX_AGENTS:
        return f", which is where the {client.MAX_AGENTS:,}-agent maximum ends the run"
    return ", the most that was priced"


def prices_used(workflow: Workflow) -> str:
    """Return whose prices the dollars are at."""
    if "prices" in workflow.settings.model_fields_set:
        return "your rates"
    return "list prices"


def _subject(workflow: Workflow) -> str:
    """Return a workflow's name with its main size: `audit, 300 files`."""
    title = clipped(workflow.name, _NAME_WIDTH)
    name = headline_input(workflow)
    if name is None:
        return title
    quantity = workflow.inputs[name].quantity
    number = f"{quantity.low:,.10g}" if quantity.is_exact else str(quantity)
    size = so_many(number, clipped(name, _NAME_WIDTH // 2))
    if name == "rounds":
        size = f"up to {size}"
    return f"{title}, {size}"


def so_many(number: str, name: str) -> str:
    """Return `3 files`, `1 file` or `count = 3`. The name is the user's, so only regular plurals are known."""
    if not is_plural(name):
        return f"{name} = {number}"
    if number != "1":
        return f"{number} {name}"
    for pattern, singular_ending in _PLURAL_ENDINGS:
        if re.search(pattern, name):
            return f"1 {re.sub(pattern, singular_ending, name)}"
    return f"1 {name}"


def is_plural(name: str) -> bool:
    """Return whether a name reads as a plural."""
    return name.endswith("s")


def headline_input(workflow: Workflow) -> str | None:
    """Return the input that the headline names: a scenario's first count. A script's are only guesses."""
    if workflow.sites:
        return None
    for name, one in workflow.inputs.items():
        if one.is_named and one.quantity.unit is Unit.COUNT:
            return name
    return None


class StageRow(NamedTuple):
    """One stage's part of the whole job's typical cost."""

    name: str
    role: str
    model: str
    agents: float
    """In a typical run or, if most runs have none, on average."""
    share: float
    """Of the mean cost."""
    percent: int
    """The share, rounded so that all the rows make 100."""
    usd: float
    """That share of the headline's dollars."""


def stage_rows(estimate: Estimate) -> list[StageRow]:
    """Return a row for each stage, in the workflow's order.

    Medians do not add up, and means add up to more than the headline. So the means only share out the headline.
    """
    job = estimate.job
    mean_usd = [job.usd_of_stage(place).mean for place in range(len(estimate.stages))]
    total_usd = sum(mean_usd)
    shares = [usd / total_usd if total_usd else 0.0 for usd in mean_usd]
    percents = _whole_percents(shares)
    rows = []
    for place, stage in enumerate(estimate.stages):
        spread = job.agents_of_stage(place)
        agents = spread.p50 or spread.mean
        usd = shares[place] * job.spread_usd.p50
        rows.append(
            StageRow(stage.name, stage.role, stage.model, agents, shares[place], percents[place], usd)
        )
    return rows


def dearest_rows(rows: Sequence[StageRow], most: int) -> list[StageRow]:
    """Return at most this many rows: the dearest stages in their order, and then the rest as one."""
    if len(rows) <= most:
        return list(rows)
    dearest_first = sorted(rows, key=lambda row: -row.share)
    kept_names = {row.name for row in dearest_first[: most - 1]}
    rest = dearest_first[most - 1 :]
    others = StageRow(
        name=f"{len(rest):,} more stages",
        role="",
        model="",
        agents=sum(row.agents for row in rest),
        share=sum(row.share for row in rest),
        percent=sum(row.percent for row in rest),
        usd=sum(row.usd for row in rest),
    )
    return [*(row for row in rows if row.name in kept_names), others]


def _whole_percents(shares: Sequence[float]) -> list[int]:
    """Return the shares as percents that keep their sum: those with the largest remainders are rounded up."""
    percents = [math.floor(100 * share) for share in shares]
    missing = round(100 * sum(shares)) - sum(percents)
    by_remainder = sorted(range(len(shares)), key=lambda place: percents[place] - 100 * shares[place])
    for place in by_remainder[:missing]:
        percents[place] += 1
    return percents
