"""The edits that make a job fit a budget, the least loss of work first: for `fit`, and for a run that is under way.

An edit lowers a dial, puts the dearest stages on a cheaper model, or does both. Each dial, with each choice of
models, is a SizeCurve. A rough search of every curve picks the few that get an exact one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.advice import CHEAPER_FAMILY
from wfsim.forecast.dials import Change, Dial, can_change_model, dials_of, model_change
from wfsim.forecast.limits import advisor_usd
from wfsim.forecast.outcomes import Outcomes
from wfsim.forecast.sizes import Point, SizeCurve, largest
from wfsim.forecast.trials import Simulate, Study, Task, first_launch
from wfsim.model import units
from wfsim.model.arrays import Floats, totals
from wfsim.model.spread import Spread, percentile, tidy
from wfsim.model.workflow import Workflow

_MOST_EDITS = 3
_MOST_DIALS = 3
_MOST_CHEAPER_STAGES = 2
_DEAR_SHARE = 0.1
_ROUGH_TRIALS = 20
_ROUGH_SLACK = 0.15
_SLACK = 0.04
"""A search ends when no more than this share of the budget, or of the size, is left unused."""
_WORTH_A_MODEL = 1.1
"""A cheaper model is a loss too, so it must make room for this many times the work."""

Models: TypeAlias = Mapping[int, str]
"""By stage: the family of a cheaper model."""


@dataclass(frozen=True)
class Edit:
    """A way to make a job smaller or cheaper, with its price. For a run that has begun, that is of what remains."""

    words: str
    """Such as `the first 95 files, with verify on Sonnet`."""
    instruction: str
    """How to make it, for whoever edits the file."""
    changes: tuple[Change, ...]
    usd: Spread
    seconds: Spread
    agents: Spread
    """Those of the whole job."""
    kept: float
    """The share of the job's agents that it keeps."""


@dataclass(frozen=True)
class Editable:
    """A workflow to be edited, and how it is priced."""

    study: Study
    workflow: Workflow
    simulate: Simulate = first_launch
    repaid_usd: float = 0.0
    """What comes on top, whatever the edit."""
    begun_stages: frozenset[int] = frozenset()
    """Their models must stay."""
    keeps_paid_work: Callable[[Workflow], bool] = field(default=lambda _edited: True)

    def outcomes(self, workflow: Workflow, trials: int) -> Outcomes:
        """Return the first so many trials of an edited workflow."""
        return self.study.played(Task(workflow, np.arange(trials), self.simulate)).outcomes

    def high_usd(self, workflow: Workflow, trials: int) -> float:
        """Return what an edited workflow finishes for, 9 times in 10. Infinity if it finishes less often."""
        tried = self.outcomes(workflow, trials)
        usd = tried.usd + advisor_usd(workflow.settings, tried) + self.repaid_usd
        return tidy(percentile(np.where(tried.finishes, usd, math.inf), 90))

    def edit(self, edited: Workflow, changes: Sequence[Change]) -> Edit:
        """Return the edit that these changes make up."""
        tried = self.outcomes(edited, self.study.trials)
        sizes = [change.words for change in changes if change.kind != "model"]
        models = [change.words for change in changes if change.kind == "model"]
        return Edit(
            words=", with ".join(units.listed(words) for words in (sizes, models) if words),
            instruction=" ".join(change.instruction for change in changes),
            changes=tuple(changes),
            usd=Spread.of(tried.usd + self.repaid_usd),
            seconds=Spread.of(tried.seconds),
            agents=Spread.of(tried.agents),
            kept=tidy(min(self.agents(edited) / self.agents(self.workflow), 1)) if sizes else 1.0,
        )

    def agents(self, workflow: Workflow) -> float:
        """Return the mean agents of an edited workflow's whole job, with no limit."""
        return max(float(Point(self.study, workflow).agents(_ROUGH_TRIALS).mean()), 1.0)


class _Way(NamedTuple):
    """An edit that has been found to fit, roughly."""

    dials: tuple[Dial, ...]
    """The last is turned to `size`, and any other as far as it goes."""
    size: int
    models: Models
    agents: float

    @property
    def worth(self) -> float:
        """How much of the work it leaves, to rank it by."""
        return self.agents / _WORTH_A_MODEL ** len(self.models)


def edits_within(job: Editable, budget_usd: float) -> tuple[Edit, ...]:
    """Return up to three edits with which the job finishes within a budget 9 times in 10, the least loss first."""
    search = _Search(job, budget_usd)
    found: list[tuple[float, Edit]] = []
    for way in _varied(sorted(search.ways(), key=lambda way: -way.worth)):
        edit = search.exactly(way)
        if edit and all(edit.words != other.words for _, other in found):
            found.append((edit.kept / _WORTH_A_MODEL ** len(way.models), edit))
        if len(found) == _MOST_EDITS:
            break
    return tuple(edit for _, edit in sorted(found, key=lambda pair: -pair[0]))


def smallest_edit(job: Editable) -> Edit | None:
    """Return the cheapest edit that lowers one dial as far as the work that is paid for lets it go, if any does."""
    search = _Search(job, math.inf)
    if not search.floors:
        return None
    dial, floor = next(iter(search.floors.items()))
    return job.edit(dial.turned(job.workflow, floor), [dial.change(floor)])


def _varied(ways: Sequence[_Way]) -> list[_Way]:
    """Return ranked ways in the order in which to offer them: the best, the best on the same models, other dials."""
    first = [*ways[:1], *[way for way in ways if not way.models][:1]]
    for way in ways:
        if all(way.dials != other.dials for other in first):
            first.append(way)
    # A cheaper model that gains too little is no choice worth having.
    plain = {way.dials: way.worth for way in ways if not way.models}
    rest = [way for way in ways if way.worth >= plain.get(way.dials, 0)]
    return list({id(way): way for way in [*first, *rest]}.values())


class _Search:
    """Finds how far each dial must be lowered, with each choice of models."""

    def __init__(self, job: Editable, budget_usd: float) -> None:
        self._job = job
        self._budget_usd = budget_usd
        self._rough = job.workflow.coarse()
        self._rough_trials = min(_ROUGH_TRIALS, job.study.trials)
        self._turned = cache(self._turn)
        """Executing a script is the slow part, so all choices of models share a size's workflow."""
        self.floors = self._floors()
        """The least size of each dial that is worth turning, the one that saves most first."""

    def ways(self) -> list[_Way]:
        """Return the edits that seem to fit. Two dials are turned only if no one is enough."""
        dials = list(self.floors)[:_MOST_DIALS]
        choices = list(self._choices_of_models())
        ways = self._ways([(dial,) for dial in dials], choices)
        return ways or self._ways([(dials[0], dial) for dial in dials[1:]], choices)

    def exactly(self, way: _Way) -> Edit | None:
        """Return a way as an edit, at the size that all of the trials allow. None if they allow none."""
        job = self._job
        curve = self._curve(job.workflow, way.dials, way.models)
        size = 1
        changes = [model_change(job.workflow, stage, family) for stage, family in way.models.items()]
        if way.dials:
            *others, dial = way.dials
            size = self._largest(curve, dial, start=way.size, trials=job.study.trials, slack=_SLACK)
            changes[:0] = [*(other.change(self.floors[other]) for other in others), dial.change(size)]
        if not size or job.high_usd(curve.at(size).workflow, job.study.trials) > self._budget_usd:
            return None
        edited = curve.at(size).workflow
        return job.edit(edited, changes) if job.keeps_paid_work(edited) else None

    def _ways(self, turned: Sequence[tuple[Dial, ...]], choices: Sequence[Models]) -> list[_Way]:
        ways = []
        starts = {dials: max(dials[-1].size // 2, 1) for dials in turned}
        for models in choices:
            whole = self._curve(self._rough, (), models).at(1).workflow
            high_usd = self._job.high_usd(whole, self._rough_trials)
            if models and high_usd <= self._budget_usd:
                ways.append(_Way((), 0, models, self._job.agents(whole)))
                break
            for dials in turned:
                if not models and math.isfinite(high_usd):
                    starts[dials] = int(dials[-1].size * min(self._budget_usd / max(high_usd, 1e-9), 1))
                curve = self._curve(self._rough, dials, models)
                size = self._largest(curve, dials[-1], starts[dials], self._rough_trials, _ROUGH_SLACK)
                if size:
                    ways.append(_Way(dials, size, models, self._job.agents(curve.at(size).workflow)))
                    starts[dials] = size
        return ways

    def _largest(self, curve: SizeCurve, dial: Dial, start: int, trials: int, slack: float) -> int:
        """Return the largest size of a dial that fits the budget, or 0 if none does."""

        def high_usd(point: Point) -> float:
            return self._job.high_usd(point.workflow, trials)

        sizes = range(self.floors[dial], dial.most + 1)
        return curve.largest_within(high_usd, self._budget_usd, sizes, start=start, slack=slack)

    def _curve(self, workflow: Workflow, dials: tuple[Dial, ...], models: Models) -> SizeCurve:
        values = {f"{workflow.stages[stage].name}.model": family for stage, family in models.items()}
        for dial in dials[:-1]:
            workflow = self._turned(workflow, dial, self.floors[dial])

        def resized(size: int) -> Workflow:
            return (self._turned(workflow, dials[-1], size) if dials else workflow).with_values(values)

        return SizeCurve(self._job.study, resized)

    @staticmethod
    def _turn(workflow: Workflow, dial: Dial, size: int) -> Workflow:
        return dial.turned(workflow, size)

    def _floors(self) -> dict[Dial, int]:
        """Return the least size of each dial that saves work, keeps what is paid for, and leaves the last stage."""
        whole = self._stage_agents(self._rough)
        last_stage = np.flatnonzero(whole)[-1:]
        found: dict[tuple[float, ...], tuple[Dial, int]] = {}
        for dial in dials_of(self._rough):
            floor = self._floor(dial)
            if floor > dial.most:
                continue
            agents = self._stage_agents(self._turned(self._rough, dial, floor))
            if agents.sum() < whole.sum() and agents[last_stage].all():
                found.setdefault(
                    tuple(agents), (dial, floor)
                )  # another with the same effect is the same edit
        return dict(found[agents] for agents in sorted(found, key=sum))

    def _floor(self, dial: Dial) -> int:
        def loses_paid_work(size: int) -> bool:
            return not self._job.keeps_paid_work(self._turned(self._rough, dial, size))

        return largest(loses_paid_work, most=dial.most) + 1

    def _stage_agents(self, workflow: Workflow) -> Floats:
        """Return each stage's agents in the whole job of the median trial."""
        draws = self._job.study.draws(workflow, np.arange(1))
        calls = workflow.plan(draws, workflow.failures(), limits=False).calls
        return totals(calls.stage, calls.weight, len(workflow.stages))

    def _choices_of_models(self) -> Iterator[Models]:
        """Yield no change of model, then the dearest stage on the next cheaper one, and then the next dearest too."""
        workflow = self._rough
        stage_usd = self._job.outcomes(workflow, self._rough_trials).stage_usd.mean(axis=1)
        models: Models = {}
        yield models
        for stage in np.argsort(-stage_usd).tolist():
            family = CHEAPER_FAMILY.get(workflow.models[stage].family or "")
            is_dear = stage_usd[stage] > _DEAR_SHARE * stage_usd.sum()
            is_free = stage not in self._job.begun_stages and can_change_model(workflow, stage)
            if family and is_dear and is_free and len(models) < _MOST_CHEAPER_STAGES:
                models = {**models, stage: family}
                yield models
