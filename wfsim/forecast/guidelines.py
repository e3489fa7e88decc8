"""What each size guideline would do to a workflow. A guideline is advice to Claude, and not a cap.

It is a comparison whose rows come from a search of the workflow's `SizeCurve`: the largest size with few enough
agents, either with items left out or with items batched. The first row is always the workflow as written.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from wfsim.forecast.compare import (
    BestBatching,
    Comparison,
    GuidelineFindings,
    GuidelineRow,
    Saving,
    about_prices,
)
from wfsim.forecast.estimate import estimate_each
from wfsim.forecast.ranking import NEGLIGIBLE, ratio_in_words
from wfsim.forecast.results import LIKELY, Estimate
from wfsim.forecast.sizes import SizeCurve, curve_of_outer_steps, largest
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.client import GUIDELINE_AGENTS, MAX_AGENTS
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow

AS_WRITTEN = "as written"
LESS_WORK = "less work"
SAME_WORK = "same work"

_Option: TypeAlias = tuple[GuidelineRow, Workflow | None]
"""A row that has no figures yet, and its workflow if it fits."""

_SCOUTS = 48
_CLEAR_SHARE = 0.15


def compare_guidelines(study: Study, workflow: Workflow) -> Comparison:
    """Return a row for the workflow as written, and for each guideline one that caps it and one that batches it."""
    study = study.settled([workflow])
    [as_written] = estimate_each(study, [workflow])
    agents = as_written.job.spread_agents.p50
    if as_written.job.is_whole.mean() < 0.5:  # to end on an error is no way to meet a guideline
        agents = _median_agents(study, workflow)

    first = GuidelineRow(label=AS_WRITTEN, guideline=None, way=AS_WRITTEN, fits=True, reason="")
    options: list[_Option] = [(first, workflow)]
    capped = _options(study, as_written, agents, way=LESS_WORK)
    batched = _options(study, as_written, agents, way=SAME_WORK)
    for pair in zip(capped, batched, strict=True):
        options += pair
    resized = [own for _, own in options if own and own is not workflow]
    estimates = dict(zip(resized, estimate_each(study, resized), strict=True)) | {workflow: as_written}
    rows = [_priced(row, estimates[own], as_written) if own else row for row, own in options]

    notes = ["A guideline is only advice to Claude. A row fits if its typical run has few enough agents."]
    if _changed_rows(rows, SAME_WORK):
        notes.append("Whether an agent does as well on many items as on one is not modelled.")
    notes += dict.fromkeys(about_prices([as_written]))
    cappings = _contenders(rows, LESS_WORK, as_written)
    findings = GuidelineFindings(
        agents=agents,
        met=tuple(guideline for guideline, limit in GUIDELINE_AGENTS.items() if agents < limit),
        batching=_best_batching(rows, as_written),
        capping=max(cappings, key=lambda row: row.work_share or 0, default=None),
    )
    return Comparison(
        name=workflow.name,
        rows=tuple(rows),
        findings=findings,
        verdict_sentences=tuple(_verdict_sentences(findings, rows, as_written)),
        notes=tuple(notes),
    )


def _items_in(estimate: Estimate) -> Floats:
    """Return each trial's items: those of the first outermost step, or the whole job as one."""
    work = estimate.outcomes.work
    return work[0] if len(work) else np.ones(estimate.trials)


def _options(study: Study, as_written: Estimate, agents: float, *, way: str) -> Iterator[_Option]:
    """Yield one way's option for each guideline."""
    workflow = as_written.workflow
    batched = way == SAME_WORK
    curve = curve_of_outer_steps(workflow, batched=batched)
    least_agents = _median_agents(study, curve(1)) if curve else agents

    size = 1
    for guideline, limit in GUIDELINE_AGENTS.items():
        resized = None
        if agents < limit:
            resized = workflow
            reason = "fits as written"
        elif curve is None and not workflow.sites:
            reason = "nothing in it can be resized"
        elif curve is None:
            change = "batching this script" if batched else "giving this script fewer items"
            reason = f"{change} is not modelled"
        elif least_agents >= limit:
            reason = _why_too_large(workflow, units.counted(least_agents, "agent"), batched=batched)
        else:
            size = max(largest(partial(_has_fewer_agents, study, curve, limit), start=size), 1)
            resized = curve(size)
            reason = _how_batched(as_written, size) if batched else f"{workflow.work_unit} cut to {size:,}"
        label = f"{guideline}, {way}"
        row = GuidelineRow(label=label, guideline=guideline, way=way, fits=bool(resized), reason=reason)
        yield row, resized


def _why_too_large(workflow: Workflow, agents: str, *, batched: bool) -> str:
    if not batched:
        unit = "round" if workflow.work_unit == "rounds" else "item"
        return f"even one {unit} takes {agents}"
    if workflow.work_unit == "rounds":
        return f"rounds cannot be batched: {agents}"
    return f"even one batch takes {agents}"


def _how_batched(as_written: Estimate, batches: int) -> str:
    work_unit = as_written.workflow.work_unit
    if work_unit == "rounds":
        noun = "batches" if batches > 1 else "batch"
        return f"at most {batches:,} {noun} a round"
    items = Spread.of(_items_in(as_written))
    items_each = math.ceil(items.p50 / batches)
    if items_each <= 1:
        return "nested steps batched"
    about = "" if items.is_point else "about "
    return f"{about}{items_each:,} {work_unit} to an agent"


def _median_agents(study: Study, workflow: Workflow) -> float:
    """Return the agents of the whole job in the median run. Past the agent cap, a few trials say enough."""
    scouted = percentile(study.planned_agents(workflow, min(_SCOUTS, study.trials)), 50)
    if scouted > MAX_AGENTS:
        return scouted
    return percentile(study.planned_agents(workflow, study.trials), 50)


def _has_fewer_agents(study: Study, curve: SizeCurve, limit: int, size: int) -> bool:
    """Return whether the median run has fewer agents than a limit. Unless it is close, a few trials show that."""
    share_below = (study.planned_agents(curve(size), min(_SCOUTS, study.trials)) < limit).mean()
    if _CLEAR_SHARE < share_below < 1 - _CLEAR_SHARE:
        return percentile(study.planned_agents(curve(size), study.trials), 50) < limit
    return bool(share_below > 0.5)


def _priced(row: GuidelineRow, estimate: Estimate, as_written: Estimate) -> GuidelineRow:
    """Return a row with its figures. An item's cost is that of finishing it, so that a limit makes no row cheap."""
    work = estimate.outcomes.work
    whole_work = as_written.outcomes.work
    work_share = _shares(estimate.launch.usd, estimate.job.usd).mean()  # where a launch is cut short
    items = _items_in(as_written)
    if row.way == LESS_WORK:  # the step that loses most decides
        work_share *= _shares(work.sum(axis=1), whole_work.sum(axis=1)).min(initial=1)
        items = items * _shares(work, whole_work).min(axis=0, initial=1)

    usd_per_item = None
    if len(whole_work) and (typical_items := Spread.of(items).p50):
        usd_per_item = tidy(estimate.job.spread_usd.p50 / typical_items)
    row = row.priced(estimate, first=as_written)
    return replace(row, work_share=tidy(work_share), usd_per_item=usd_per_item)


def _shares(parts: Floats, wholes: Floats) -> Floats:
    """Return each part as a share of its whole: at most 1, and 1 where the whole is nothing."""
    shares = np.minimum(parts / np.maximum(wholes, 1e-12), 1)
    return np.where(wholes > 0, shares, 1)


def _changed_rows(rows: Sequence[GuidelineRow], way: str) -> list[GuidelineRow]:
    """Return the rows that meet a guideline in this way, and differ from the workflow as written."""
    return [row for row in rows if row.way == way and row.fits and row.estimate is not rows[0].estimate]


def _contenders(rows: Sequence[GuidelineRow], way: str, as_written: Estimate) -> list[GuidelineRow]:
    """Return the changed rows that have a cost for an item, and finish about as often as the workflow as written."""
    least_chance = min(max(as_written.chance.finishes - 0.05, 0.5), LIKELY)
    return [
        row
        for row in _changed_rows(rows, way)
        if row.usd_per_item and row.estimate and row.estimate.chance.finishes >= least_chance
    ]


def _best_batching(rows: Sequence[GuidelineRow], as_written: Estimate) -> BestBatching | None:
    """Return the cheapest batched row of those that surely save, or else of those that may, or else of all."""
    is_timed = as_written.chance.finishes >= LIKELY
    candidates = [
        BestBatching(
            guideline=str(row.guideline),
            saving=_saving(row.usd_ratio, as_written.workflow),
            usd_ratio=row.usd_ratio,
            seconds_ratio=row.seconds_ratio.p50 if row.seconds_ratio and is_timed else None,
        )
        for row in _contenders(rows, SAME_WORK, as_written)
        if row.usd_ratio
    ]
    return min(candidates, key=lambda own: (own.saving.value, own.usd_ratio.p50), default=None)


def _saving(usd_ratio: Spread, workflow: Workflow) -> Saving:
    """Return whether a cost ratio is a saving at both ends of its range, at one, or at neither."""
    saves_typically = usd_ratio.p50 < 1 - NEGLIGIBLE
    usages = [stage.options.usage for stage in workflow.stages]
    if all(usage.requests or usage.displayed_tokens or usage.duration for usage in usages):
        # The user's numbers leave no doubt about a batch, so the range is luck that no pilot would remove.
        return Saving.SURE if saves_typically else Saving.NONE
    if saves_typically and usd_ratio.p90 < 1:
        return Saving.SURE
    if usd_ratio.p10 < 1 - NEGLIGIBLE:
        return Saving.OPEN
    return Saving.NONE


def _verdict_sentences(
    findings: GuidelineFindings, rows: Sequence[GuidelineRow], as_written: Estimate
) -> Iterator[str]:
    """Yield the sentences of the verdict, the main one first.

    They go by the cost of an item, so that doing less never looks like a saving. Nor can a row win that is cut short.
    """
    workflow = as_written.workflow
    met = units.listed(findings.met) or "no guideline"
    start = f"As written, with {units.counted(findings.agents, 'agent')}, it fits {met}"
    if as_written.chance.finishes >= LIKELY:
        yield f"{start}."
    elif as_written.chance.finishes:
        yield f"{start}, and it finishes in only {units.runs(as_written.chance.finishes)}."
    else:
        yield f"{start}, and it does not finish."

    if findings.batching:
        yield from _batching(findings.batching)
    elif _changed_rows(rows, SAME_WORK):
        yield "No batched version is likely to finish."
    elif len(findings.met) < len(GUIDELINE_AGENTS) and workflow.resized(1, batched=True):
        guideline = "a smaller one" if findings.met else "one"
        if _changed_rows(rows, LESS_WORK):
            yield f"Batching does not make it fit {guideline}."
        else:
            yield f"Neither doing less nor batching makes it fit {guideline}."

    capping = findings.capping
    if capping and capping.usd_per_item and rows[0].usd_per_item:
        change = capping.usd_per_item / rows[0].usd_per_item - 1
        each = "about the same"
        if abs(change) >= NEGLIGIBLE:
            each = f"{units.percent(abs(change))} {'more' if change > 0 else 'less'}"
        done = f"{units.percent(capping.work_share or 0)} of the {workflow.work_unit}"
        yield f"With less work, {capping.guideline} does {done}, and each costs {each}."


def _batching(best: BestBatching) -> list[str]:
    if best.saving is Saving.OPEN:
        low, high = units.ratio(best.usd_ratio.p10), units.ratio(best.usd_ratio.p90)
        return [
            f"Batching may or may not save money: for {best.guideline}, it takes {low} to {high} the cost.",
            "To settle it, run one pilot as written, and one with the script edited to hand each agent "
            "a list of five to ten items.",
            "The lower cost per item wins.",
        ]

    how = f"batching for {best.guideline}, at {ratio_in_words(best.usd_ratio)} the cost"
    if best.seconds_ratio is not None:
        how += f" and {units.ratio(best.seconds_ratio)} the time"
    if best.saving is Saving.SURE:
        return [f"The cheapest way to do the same work is {how}."]
    return ["No guideline saves money on the same work.", f"The best is {how}."]
