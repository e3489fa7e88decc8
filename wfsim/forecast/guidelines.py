"""What each size guideline would do to a workflow. A guideline is advice to Claude, and not a cap."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfsim.forecast.compare import NEGLIGIBLE, Comparison, Row, paired
from wfsim.forecast.estimate import Estimate, estimate_each
from wfsim.forecast.spread import Spread, tidy
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.client import GUIDELINE_AGENTS, MAX_AGENTS
from wfsim.model.workflow import Workflow

AS_WRITTEN, LESS_WORK, SAME_WORK = "as written", "less work", "same work"


@dataclass(frozen=True, kw_only=True)
class GuidelineRow(Row):
    guideline: str | None
    """None for the workflow as written."""
    way: str
    fits: bool
    work_share: float | None
    usd_per_item: float | None
    reason: str
    """What was changed, or why it cannot fit."""


def compare_guidelines(study: Study, workflow: Workflow) -> Comparison:
    [written] = estimate_each(study, [workflow])
    rows = [_row(None, AS_WRITTEN, written, written, "")]
    options: list[tuple[str, str, Workflow | None, str]] = []
    for guideline, limit in GUIDELINE_AGENTS.items():
        if written.agents.p50 < limit:
            options += [(guideline, way, workflow, "fits as written") for way in (LESS_WORK, SAME_WORK)]
        else:
            options += [
                (guideline, way, *_largest(study, workflow, limit, way)) for way in (LESS_WORK, SAME_WORK)
            ]
    changed = [own for _, _, own, _ in options if own and own is not workflow]
    estimates = dict(zip(changed, estimate_each(study, changed), strict=True)) | {workflow: written}
    rows += [
        _row(guideline, way, estimates[own] if own else None, written, why)
        for guideline, way, own, why in options
    ]
    notes = ["A guideline is advice to Claude, not a cap. Rows are judged on the median number of agents."]
    if any(row.way == SAME_WORK and row.estimate not in (None, written) for row in rows):
        notes.append("Whether an agent does as well on many items as on one is not modelled.")
    return Comparison(workflow.name, tuple(rows), _verdict(rows, workflow.work_unit), tuple(notes))


def _largest(study: Study, workflow: Workflow, limit: int, way: str) -> tuple[Workflow | None, str]:
    """The largest version whose median run has fewer than `limit` agents."""
    smallest = workflow.resized(1, batched=way == SAME_WORK)
    if smallest is None:
        return (
            None,
            "nothing in it can be resized" if workflow.sites is None else "the script starts more agents",
        )
    if (least := _median_agents(study, smallest)) >= limit:
        if way == SAME_WORK and workflow.work_unit == "rounds":
            return None, f"rounds cannot be batched: still {units.count(least)} agents"
        one = (
            "one batch" if way == SAME_WORK else "one round" if workflow.work_unit == "rounds" else "one item"
        )
        return None, f"even {one} takes {units.count(least)} agents"
    fitting, most, too_many = smallest, 1, None
    while (too_many or 2 * MAX_AGENTS) - most > 1:
        size = (most + too_many) // 2 if too_many else 2 * most
        tried = workflow.resized(size, batched=way == SAME_WORK)
        if tried and size < 2 * MAX_AGENTS and _median_agents(study, tried) < limit:
            fitting, most = tried, size
        else:
            too_many = size
    if way == SAME_WORK:
        return fitting, f"in {most:,} batch{'es' if most > 1 else ''}"
    return fitting, f"{workflow.work_unit} capped at {most:,}"


def _median_agents(study: Study, workflow: Workflow) -> float:
    """From the Plans alone. A few trials settle it where the count is far above any guideline."""
    counts: list[np.ndarray] = []
    trials = np.arange(1 if workflow.is_exact else study.trials)
    for part in np.split(trials, range(min(15, len(trials)), len(trials), 500)):
        plan = workflow.plan(study.draws(workflow, part), workflow.mishaps())
        counts.append(np.bincount(plan.calls.row, minlength=len(part)))
        if np.median(counts[0]) > 3 * max(GUIDELINE_AGENTS.values()):
            break
    return Spread.of(np.concatenate(counts).astype(np.float64)).p50


def _row(
    guideline: str | None, way: str, estimate: Estimate | None, written: Estimate, reason: str
) -> GuidelineRow:
    share = per_item = usd_ratio = seconds_ratio = None
    if estimate:
        own, whole = estimate.outcomes, written.outcomes
        wanted = whole.work.sum(axis=1)
        kept = own.work.sum(axis=1)[wanted > 0] / wanted[wanted > 0]
        within_limits = estimate.without_limits.work_share if estimate.without_limits else 1.0
        share = tidy(within_limits * (kept.min(initial=1) if way == LESS_WORK else 1))
        items = (whole.work[0].mean() if len(wanted) else 1) * share
        per_item = tidy(estimate.usd.p50 / items) if items else None
        usd_ratio, seconds_ratio = paired(own.usd, whole.usd), paired(own.seconds, whole.seconds)
    return GuidelineRow(
        label=f"{guideline}, {way}" if guideline else way,
        estimate=estimate,
        values={},
        usd_ratio=usd_ratio,
        seconds_ratio=seconds_ratio,
        guideline=guideline,
        way=way,
        fits=estimate is not None,
        work_share=share,
        usd_per_item=per_item,
        reason=reason,
    )


def _verdict(rows: list[GuidelineRow], unit: str) -> str:
    """Per unit of work, so that doing less never looks like a saving."""
    written, *others = rows
    assert written.estimate is not None
    agents = units.counted(written.estimate.agents.p50, "agent")
    met = list(dict.fromkeys(str(row.guideline) for row in others if row.estimate is written.estimate))
    sentences = [f"As written, with {agents}, it fits {units.listed(met) if met else 'no guideline'}."]
    changed = [row for row in others if row.estimate not in (None, written.estimate) and row.usd_per_item]
    if same := [
        row for row in changed if row.way == SAME_WORK and row.seconds_ratio and written.usd_per_item
    ]:
        best = min(same, key=lambda row: row.usd_per_item or 0)
        assert best.usd_per_item and written.usd_per_item and best.seconds_ratio
        ratio, time = best.usd_per_item / written.usd_per_item, units.ratio(best.seconds_ratio.p50)
        if ratio < 1 - NEGLIGIBLE:
            start = f"Batching for {best.guideline} is cheapest for the same work, at {units.ratio(ratio)} the cost"
        elif ratio <= 1 + NEGLIGIBLE:
            start = f"No guideline saves money on the same work: batching for {best.guideline} costs about the same"
        else:
            start = f"No guideline saves money on the same work: at best, batching for {best.guideline} is {units.ratio(ratio)} the cost"
        sentences.append(f"{start} per item, in {time} the time.")
    elif changed:
        sentences.append("The same work cannot be batched to fit a smaller one.")
    if less := [row for row in changed if row.way == LESS_WORK and row.work_share is not None]:
        most = max(less, key=lambda row: row.work_share or 0)
        sentences.append(
            f"Capping lowers the bill only by doing less: {most.guideline} does {units.percent(most.work_share or 0)} of the {unit}."
        )
    return " ".join(sentences)
