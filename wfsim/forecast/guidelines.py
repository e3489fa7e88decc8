"""What each size guideline would do to a workflow. A guideline is advice to Claude, and not a cap.

It is a comparison whose rows come from a search of the workflow's `SizeCurve`: the largest size with few enough
agents, either with items left out or with items batched. The first row is always the workflow as written.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wfsim.forecast.compare import (
    BestBatching,
    BestCapping,
    Comparison,
    GuidelineFindings,
    GuidelineRow,
    NoBatching,
    Saving,
    about_prices,
)
from wfsim.forecast.estimate import estimate_each
from wfsim.forecast.ranking import NEGLIGIBLE, cost_ratio, time_ratio
from wfsim.forecast.results import LIKELY, Estimate
from wfsim.forecast.sizes import Point, SizeCurve
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.client import GUIDELINE_AGENTS, MAX_AGENTS
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow

AS_WRITTEN = "as written"
LESS_WORK = "less work"
SAME_WORK = "same work"

_SCOUTS = 48
_CLEAR_SHARE = 0.15


def compare_guidelines(study: Study, workflow: Workflow) -> Comparison:
    """Return a row for the workflow as written, and for each guideline one that caps it and one that batches it."""
    study = study.settled([workflow])
    [as_written] = estimate_each(study, [workflow])
    agents = _agents_as_written(study, as_written)
    options = _options_for(study, as_written, agents)

    resized = [option.workflow for option in options if option.workflow and option.workflow is not workflow]
    estimates = dict(zip(resized, estimate_each(study, resized), strict=True))
    estimates[workflow] = as_written
    rows = []
    for option in options:
        estimate = estimates[option.workflow] if option.workflow else None
        rows.append(_guideline_row(option, estimate, as_written))

    notes = ["A guideline is only advice to Claude. A row fits if its typical run has few enough agents."]
    if _changed_rows(rows, SAME_WORK):
        notes.append("Whether an agent does as well on many items as on one is not modelled.")
    notes += about_prices([as_written])
    findings = _judge(rows, as_written, agents)
    return Comparison(
        name=workflow.name,
        rows=tuple(rows),
        findings=findings,
        verdict_sentences=_verdict_sentences(findings, workflow.work_unit),
        notes=tuple(notes),
    )


class Option(NamedTuple):
    """One way to meet one guideline."""

    guideline: str | None
    way: str
    workflow: Workflow | None
    """None if the guideline cannot be met this way."""
    reason: str
    """What was changed, or why it cannot fit."""


def _agents_as_written(study: Study, as_written: Estimate) -> float:
    """Return the agents of the whole job in the median run.

    A run that ends on an error starts few agents, but that is no way to meet a guideline.
    """
    if as_written.job.is_whole.mean() < 0.5:
        return _median_agents(Point(study, as_written.workflow), study.trials)
    return as_written.job.spread_agents.p50


def _options_for(study: Study, as_written: Estimate, agents: float) -> list[Option]:
    """Return the workflow as written, and then both ways to meet each guideline."""
    capped = _options(study, as_written, agents, way=LESS_WORK)
    batched = _options(study, as_written, agents, way=SAME_WORK)
    options = [Option(guideline=None, way=AS_WRITTEN, workflow=as_written.workflow, reason="")]
    for pair in zip(capped, batched, strict=True):
        options.extend(pair)
    return options


def items_in(estimate: Estimate) -> Floats:
    """Return each trial's items: those of the first outermost step, or the whole job as one."""
    work = estimate.outcomes.work
    return work[0] if len(work) else np.ones(estimate.trials)


def _options(study: Study, as_written: Estimate, agents: float, *, way: str) -> list[Option]:
    """Return one way's option for each guideline."""
    workflow = as_written.workflow
    batched = way == SAME_WORK
    curve = SizeCurve.of_outer_steps(study, workflow, batched=batched)
    least_agents = _median_agents(curve.at(1), study.trials) if curve else agents

    options = []
    size = 1
    for guideline, limit in GUIDELINE_AGENTS.items():
        resized = None
        if agents < limit:
            resized = workflow
            reason = "fits as written"
        elif curve is None:
            reason = _why_not_resizable(workflow, batched=batched)
        elif least_agents >= limit:
            reason = _why_too_large(workflow, least_agents, batched=batched)
        else:
            meets_it = partial(_has_fewer_agents, limit=limit, trials=study.trials)
            size = max(curve.largest(meets_it, start=size), 1)
            resized = curve.at(size).workflow
            reason = _how_batched(as_written, size) if batched else f"{workflow.work_unit} cut to {size:,}"
        options.append(Option(guideline=guideline, way=way, workflow=resized, reason=reason))
    return options


def _why_not_resizable(workflow: Workflow, *, batched: bool) -> str:
    if not workflow.sites:
        return "nothing in it can be resized"
    if batched:
        return "batching this script is not modelled"
    return "giving this script fewer items is not modelled"


def _why_too_large(workflow: Workflow, least_agents: float, *, batched: bool) -> str:
    agents = units.counted(least_agents, "agent")
    if workflow.work_unit == "rounds":
        if batched:
            return f"rounds cannot be batched: {agents}"
        return f"even one round takes {agents}"
    if batched:
        return f"even one batch takes {agents}"
    return f"even one item takes {agents}"


def _how_batched(as_written: Estimate, batches: int) -> str:
    work_unit = as_written.workflow.work_unit
    if work_unit == "rounds":
        noun = "batches" if batches > 1 else "batch"
        return f"at most {batches:,} {noun} a round"
    items = Spread.of(items_in(as_written))
    items_each = math.ceil(items.p50 / batches)
    if items_each <= 1:
        return "nested steps batched"
    about = "" if items.is_point else "about "
    return f"{about}{items_each:,} {work_unit} to an agent"


def _median_agents(point: Point, trials: int) -> float:
    """Return the agents of the whole job in the median run. Past the agent cap, a few trials say enough."""
    scouted = percentile(point.agents(min(_SCOUTS, trials)), 50)
    if scouted > MAX_AGENTS:
        return scouted
    return percentile(point.agents(trials), 50)


def _has_fewer_agents(point: Point, *, limit: int, trials: int) -> bool:
    """Return whether the median run has fewer agents than a limit. Unless it is close, a few trials show that."""
    share_below = (point.agents(min(_SCOUTS, trials)) < limit).mean()
    if _CLEAR_SHARE < share_below < 1 - _CLEAR_SHARE:
        return percentile(point.agents(trials), 50) < limit
    return bool(share_below > 0.5)


def _guideline_row(option: Option, estimate: Estimate | None, as_written: Estimate) -> GuidelineRow:
    """Return an option's row. It has no figures if the option has no estimate."""
    row = GuidelineRow(
        label=f"{option.guideline}, {option.way}" if option.guideline else option.way,
        estimate=estimate,
        values={},
        usd_ratio=None,
        seconds_ratio=None,
        guideline=option.guideline,
        way=option.way,
        fits=estimate is not None,
        work_share=None,
        usd_per_item=None,
        reason=option.reason,
    )
    if estimate is None:
        return row
    is_capped = option.way == LESS_WORK
    return replace(
        row,
        usd_ratio=cost_ratio(estimate, as_written),
        seconds_ratio=time_ratio(estimate, as_written),
        work_share=_work_share(estimate, as_written, is_capped=is_capped),
        usd_per_item=_usd_per_item(estimate, as_written, is_capped=is_capped),
    )


def _work_share(estimate: Estimate, as_written: Estimate, *, is_capped: bool) -> float:
    """Return how much of the job a row does, after its cap on items and whatever cuts a launch short."""
    share = _shares(estimate.launch.usd, estimate.job.usd).mean()
    if is_capped:  # the step that loses most decides
        share *= _shares(estimate.outcomes.work.sum(axis=1), as_written.outcomes.work.sum(axis=1)).min(
            initial=1
        )
    return tidy(share)


def _usd_per_item(estimate: Estimate, as_written: Estimate, *, is_capped: bool) -> float | None:
    """Return what an item would cost to finish, so that a limit makes no row look cheap."""
    whole_work = as_written.outcomes.work
    items = items_in(as_written)
    if is_capped:
        items = items * _shares(estimate.outcomes.work, whole_work).min(axis=0, initial=1)
    typical_items = Spread.of(items).p50
    if not len(whole_work) or not typical_items:
        return None
    return tidy(estimate.job.spread_usd.p50 / typical_items)


def _shares(parts: Floats, wholes: Floats) -> Floats:
    """Return each part as a share of its whole: at most 1, and 1 where the whole is nothing."""
    shares = np.minimum(parts / np.maximum(wholes, 1e-12), 1)
    return np.where(wholes > 0, shares, 1)


def _judge(rows: Sequence[GuidelineRow], as_written: Estimate, agents: float) -> GuidelineFindings:
    """Return the findings about the rows.

    They go by the cost of an item, so that doing less never looks like a saving. Nor can a row win that is cut short.
    """
    met = tuple(str(row.guideline) for row in rows if row.way == LESS_WORK and row.estimate is as_written)
    finish_chance = as_written.chance.finishes
    batching = _best_batching(rows, as_written) or _why_no_batching(rows, as_written, met)
    return GuidelineFindings(
        agents=agents,
        finish_chance=finish_chance,
        met=met,
        batching=batching,
        capping=_best_capping(rows, finish_chance),
    )


def _changed_rows(rows: Sequence[GuidelineRow], way: str) -> list[GuidelineRow]:
    """Return the rows that meet a guideline in this way, and differ from the workflow as written."""
    return [row for row in rows if row.way == way and row.fits and row.estimate is not rows[0].estimate]


def _contenders(rows: Sequence[GuidelineRow], way: str, written_chance: float) -> list[GuidelineRow]:
    """Return the changed rows that have a cost for an item, and finish about as often as the workflow as written."""
    least_chance = min(max(written_chance - 0.05, 0.5), LIKELY)
    return [
        row
        for row in _changed_rows(rows, way)
        if row.usd_per_item and row.estimate and row.estimate.chance.finishes >= least_chance
    ]


def _best_batching(rows: Sequence[GuidelineRow], as_written: Estimate) -> BestBatching | None:
    """Return the cheapest batched row of those that surely save, or else of those that may, or else of all."""
    written_chance = as_written.chance.finishes
    candidates = []
    for row in _contenders(rows, SAME_WORK, written_chance):
        if row.usd_ratio is None:
            continue
        is_timed = written_chance >= LIKELY
        candidate = BestBatching(
            guideline=str(row.guideline),
            saving=_saving(row.usd_ratio, as_written.workflow),
            usd_ratio=row.usd_ratio,
            seconds_ratio=row.seconds_ratio.p50 if row.seconds_ratio and is_timed else None,
        )
        candidates.append(candidate)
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


def _why_no_batching(
    rows: Sequence[GuidelineRow], as_written: Estimate, met: Sequence[str]
) -> NoBatching | None:
    if _changed_rows(rows, SAME_WORK):
        return NoBatching.UNLIKELY_TO_FINISH
    if len(met) == len(GUIDELINE_AGENTS) or not as_written.workflow.resized(1, batched=True):
        return None
    if _changed_rows(rows, LESS_WORK):
        return NoBatching.ONLY_CAPPING_FITS
    return NoBatching.NOTHING_FITS


def _best_capping(rows: Sequence[GuidelineRow], written_chance: float) -> BestCapping | None:
    contenders = _contenders(rows, LESS_WORK, written_chance)
    written_usd_per_item = rows[0].usd_per_item
    if not contenders or not written_usd_per_item:
        return None
    best = max(contenders, key=lambda row: row.work_share or 0)
    return BestCapping(
        guideline=str(best.guideline),
        work_share=best.work_share or 0,
        usd_per_item_ratio=(best.usd_per_item or 0) / written_usd_per_item,
    )


def _verdict_sentences(findings: GuidelineFindings, work_unit: str) -> tuple[str, ...]:
    """Return the sentences of the verdict, the main one first."""
    sentences = [_as_written(findings)]
    if isinstance(findings.batching, BestBatching):
        sentences += _batching(findings.batching)
    elif findings.batching is not None:
        sentences.append(_no_batching(findings.batching, meets_some=bool(findings.met)))
    if findings.capping:
        sentences.append(_capping(findings.capping, work_unit))
    return tuple(sentences)


def _as_written(findings: GuidelineFindings) -> str:
    met = units.listed(findings.met) or "no guideline"
    start = f"As written, with {units.counted(findings.agents, 'agent')}, it fits {met}"
    if findings.finish_chance >= LIKELY:
        return f"{start}."
    if findings.finish_chance:
        return f"{start}, and it finishes in only {units.runs(findings.finish_chance)}."
    return f"{start}, and it does not finish."


def _batching(best: BestBatching) -> list[str]:
    cost = units.ratio(best.usd_ratio.p50)
    low = units.ratio(best.usd_ratio.p10)
    high = units.ratio(best.usd_ratio.p90)
    if best.saving is Saving.OPEN:
        return [
            f"Batching may or may not save money: for {best.guideline}, it takes {low} to {high} the cost.",
            "To settle it, run one pilot as written, and one with the script edited to hand each agent "
            "a list of five to ten items.",
            "The lower cost per item wins.",
        ]

    if low != high:
        cost += f" ({low} to {high})"
    how = f"batching for {best.guideline}, at {cost} the cost"
    if best.seconds_ratio is not None:
        how += f" and {units.ratio(best.seconds_ratio)} the time"
    if best.saving is Saving.SURE:
        return [f"The cheapest way to do the same work is {how}."]
    return ["No guideline saves money on the same work.", f"The best is {how}."]


def _no_batching(why: NoBatching, *, meets_some: bool) -> str:
    if why is NoBatching.UNLIKELY_TO_FINISH:
        return "No batched version is likely to finish."
    guideline = "a smaller one" if meets_some else "one"
    if why is NoBatching.ONLY_CAPPING_FITS:
        return f"Batching does not make it fit {guideline}."
    return f"Neither doing less nor batching makes it fit {guideline}."


def _capping(best: BestCapping, work_unit: str) -> str:
    """Return how much the best row of less work does, and what that does to the cost of an item."""
    change = best.usd_per_item_ratio - 1
    if abs(change) < NEGLIGIBLE:
        each = "about the same"
    elif change > 0:
        each = f"{units.percent(change)} more"
    else:
        each = f"{units.percent(-change)} less"
    done = f"{best.guideline} does {units.percent(best.work_share)} of the {work_unit}"
    return f"With less work, {done}, and each costs {each}."
