"""The few changes that would save most, each simulated on the same luck as the forecast."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.results import Advice
from wfsim.forecast.trials import Study, Task
from wfsim.model.arrays import Bools, Ints
from wfsim.model.client import MAX_SLOTS
from wfsim.model.errors import InputError
from wfsim.model.overrides import set_flag
from wfsim.model.spread import tidy
from wfsim.model.workflow import Workflow

CHEAPER_FAMILY = {"fable": "opus", "opus": "sonnet", "sonnet": "haiku"}
_QUALITY_CAVEAT = "Its quality is not modelled."
_SLOTS_CAVEAT = "Your rate limit and machine must allow it."

_MOST_ADVICE = 3
_LEAST_SAVING = 0.05
_MOST_DEARER_SHARE = 0.1
"""A change that costs more in more of the trials than this, as batching may, is no saving to recommend."""
_LEAST_SPEEDUP = 0.15
_DEAR_STAGE_SHARE = 0.1
_LEAST_AGENTS_TO_BATCH = 8
_LEAST_TRIALS = 6
_MOST_TRIALS = 32


class Idea(NamedTuple):
    """A change that is yet to be simulated."""

    flag: str
    change: _Change
    task: Task


class _Change(NamedTuple):
    key: str
    value: str
    caveat: str = ""


def ideas(study: Study, workflow: Workflow, first: Outcomes) -> list[Idea]:
    """Return the changes that are worth simulating for this workflow."""
    if first.outgrows.all():  # a saving on a part of the job says nothing of the whole
        return []
    sample = _sample(study, workflow, first)
    found = []
    for change in _changes(workflow, first):
        try:
            changed = workflow.with_values({change.key: change.value})
        except InputError:  # this workflow has no such knob
            continue
        found.append(Idea(flag=set_flag(change.key, change.value), change=change, task=Task(changed, sample)))
    return found


def best(study: Study, first: Outcomes, tried: Sequence[Idea]) -> tuple[Advice, ...]:
    """Return up to three ideas: those that save most money, and the one that saves most time."""
    cheaper = []
    faster = []
    for idea, after in zip(tried, study.run([idea.task for idea in tried]), strict=True):
        before = first.take(idea.task.trials)
        advice = _measured(idea, before=before, after=after)
        if advice is None:
            continue
        if advice.usd_ratio <= 1 - _LEAST_SAVING:
            if _is_seldom_dearer(idea, before=before, after=after):
                cheaper.append(advice)
        elif advice.seconds_ratio <= 1 - _LEAST_SPEEDUP:
            faster.append(advice)
    cheaper.sort(key=lambda advice: advice.usd_ratio)
    faster.sort(key=lambda advice: advice.seconds_ratio)
    fastest = faster[:1]
    return (*cheaper[: _MOST_ADVICE - len(fastest)], *fastest)


def _is_seldom_dearer(idea: Idea, *, before: Outcomes, after: Outcomes) -> bool:
    """Return whether a change saves money in nearly all of the trials.

    Of a handful of trials, one may go against a cheaper model by chance. Batching gets no such benefit of the doubt.
    """
    allowed = _MOST_DEARER_SHARE * len(before.usd)
    if idea.change.key.endswith("model"):
        allowed += 1
    return bool((after.uncut_usd > before.uncut_usd).sum() <= allowed)


def _sample(study: Study, workflow: Workflow, first: Outcomes) -> Ints:
    """Return the trials on which to try each idea. A ratio on shared luck needs only a few."""
    trials = np.flatnonzero(_is_sound(first))
    if not len(trials):
        trials = np.arange(study.trials)
    size = np.clip(study.batch_size(workflow) // 2, _LEAST_TRIALS, _MOST_TRIALS)
    return trials[:size]


def _is_sound(outcomes: Outcomes) -> Bools:
    """Return which runs are a fair measure: those that finish, or would have without a dollar cap."""
    return outcomes.finishes | outcomes.killed


def _measured(idea: Idea, *, before: Outcomes, after: Outcomes) -> Advice | None:
    """Return an idea's effect, or None if it makes fewer runs finish or there was nothing to save."""
    usd = before.uncut_usd.sum()
    seconds = before.uncut_seconds.sum()
    if not usd or not seconds or _is_sound(after).sum() < _is_sound(before).sum():
        return None
    return Advice(
        flag=idea.flag,
        usd_ratio=tidy(after.uncut_usd.sum() / usd),
        seconds_ratio=tidy(after.uncut_seconds.sum() / seconds),
        key=idea.change.key,
        value=idea.change.value,
        caveat=idea.change.caveat,
    )


def _changes(workflow: Workflow, first: Outcomes) -> Iterator[_Change]:
    """Yield each change that might make this workflow cheaper or faster."""
    settings = workflow.settings
    dear_stages = _dear_stages(first)
    yield from _cheaper_models(workflow, first, dear_stages)

    if settings.fast:
        yield _Change("fast", "false")
    if settings.stagger == 0:
        yield _Change("stagger", "5s")

    usages = [stage.options.usage for stage in workflow.stages]
    if "1h" in workflow.cache_ttls:
        yield _Change("cache_ttl", "5m")
    elif any(usage.request_time or usage.duration for usage in usages):
        yield _Change("cache_ttl", "1h")  # only slow requests can repay its dearer writes

    if dear_stages and first.stage_agents[dear_stages[0]].mean() >= _LEAST_AGENTS_TO_BATCH:
        dearest = workflow.stages[dear_stages[0]]
        yield _Change(f"{dearest.name}.per_agent", "3", _QUALITY_CAVEAT)

    if settings.slots < MAX_SLOTS and first.agents.mean() > settings.slots:
        slots = min(4 * settings.slots, MAX_SLOTS)
        caveat = "" if settings.rate_limit else _SLOTS_CAVEAT
        yield _Change("concurrency", str(slots), caveat)


def _dear_stages(first: Outcomes) -> list[int]:
    """Return the places of the two dearest stages, less any that is a small part of the cost."""
    stage_usd = first.stage_usd.mean(axis=1)
    dearest_first = np.argsort(-stage_usd).tolist()
    return [place for place in dearest_first[:2] if stage_usd[place] > _DEAR_STAGE_SHARE * stage_usd.sum()]


def _cheaper_models(workflow: Workflow, first: Outcomes, dear_stages: Sequence[int]) -> Iterator[_Change]:
    """Yield the next cheaper model for each dear stage, or for all agents if no stage can be singled out."""
    if dear_stages and not workflow.settings.is_in_force("force_subagent_model"):
        stage_by_key = {f"{workflow.stages[place].name}.model": place for place in dear_stages}
    else:
        stage_by_key = {"subagent_model": int(first.stage_usd.mean(axis=1).argmax())}
    for key, place in stage_by_key.items():
        family = workflow.models[place].family
        if family in CHEAPER_FAMILY:
            yield _Change(key, CHEAPER_FAMILY[family], _QUALITY_CAVEAT)
