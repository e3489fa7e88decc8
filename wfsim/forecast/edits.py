"""The edits that make a job fit a budget, the least loss of work first: for `fit`, and for a run that is under way.

An edit lowers a dial, puts the dearest stages on a cheaper model, or does both. Each dial, with each choice of
models, is a SizeCurve. A rough search of every curve picks the few that get an exact one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.advice import CHEAPER_FAMILY
from wfsim.forecast.budget import CONFIDENCE, ROUGH_TRIALS, Budget
from wfsim.forecast.dials import Change, Dial, can_change_model, dials_of, model_change
from wfsim.forecast.sizes import Crossing, Point, SizeCurve, largest
from wfsim.forecast.trials import Simulate, Study, Task, first_launch
from wfsim.model import units
from wfsim.model.arrays import Floats, totals
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow

_MOST_EDITS = 3
_MOST_DIALS = 3
_MOST_CHEAPER_STAGES = 2
_DEAR_SHARE = 0.1
_SLACK = 0.04
"""A search ends when no more than this share of the size is left unused."""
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
    rough: Workflow | None = None
    """A copy that is quicker to simulate, for the rough search."""
    simulate: Simulate = first_launch
    repaid_usd: float = 0.0
    """What comes on top, whatever the edit."""
    begun_stages: frozenset[int] = frozenset()
    """Their models must stay."""
    keeps_paid_work: Callable[[Workflow], bool] = field(default=lambda _edited: True)

    def edit(self, edited: Workflow, changes: Sequence[Change]) -> Edit:
        """Return the edit that these changes make up."""
        [tried] = self.study.run([Task(edited, np.arange(self.study.trials), self.simulate)])
        sizes = [change.words for change in changes if change.kind != "model"]
        stages_by_family = defaultdict(list)
        for change in changes:
            if change.kind == "model":
                stages_by_family[str(change.value).title()].append(change.name)
        models = [f"{units.listed(stages)} on {family}" for family, stages in stages_by_family.items()]
        return Edit(
            words=", with ".join(units.listed(words) for words in (sizes, models) if words),
            instruction=" ".join(change.instruction for change in changes),
            changes=tuple(changes),
            usd=Spread.of(tried.usd + self.repaid_usd),
            seconds=Spread.of(tried.seconds),
            agents=Spread.of(tried.agents),
            kept=tidy(min(self.agents(edited) / self._whole_agents, 1)) if sizes else 1.0,
        )

    def agents(self, workflow: Workflow) -> float:
        """Return the mean agents of an edited workflow's whole job, with no limit."""
        return max(float(Point(self.study, workflow).agents(ROUGH_TRIALS).mean()), 1.0)

    @cached_property
    def _whole_agents(self) -> float:
        return self.agents(self.workflow)


class _Way(NamedTuple):
    """An edit that has been found to fit, roughly."""

    dials: tuple[Dial, ...]
    """The last is turned to where it fits, and any other as far as it goes."""
    rough: Crossing
    models: Models
    agents: float

    @property
    def worth(self) -> float:
        """How much of the work it leaves, to rank it by."""
        return self.agents / _WORTH_A_MODEL ** len(self.models)


def edits_within(
    job: Editable, budget_usd: float, known: Mapping[str, Edit] | None = None
) -> tuple[Edit, ...]:
    """Return up to three edits with which the job finishes within a budget 9 times in 10, the least loss first.

    `known` has, by a dial's key, the edit that turns only that dial, if the caller has searched for it already.
    """
    search = _Search(job, budget_usd)
    for ways in search.ways():
        if edits := _confirmed(search, ways, known or {}):
            return edits
    return ()


def _confirmed(search: _Search, ways: Sequence[_Way], known: Mapping[str, Edit]) -> tuple[Edit, ...]:
    """Return the best few of the ways that all of the trials allow."""
    found: dict[str, Edit] = {}
    enough_models = []
    for place, way in enumerate(_varied(sorted(ways, key=lambda way: -way.worth))):
        if way.models in enough_models:
            continue
        is_plain = len(way.dials) == 1 and not way.models
        edit = (known.get(way.dials[0].key) if is_plain else None) or search.exactly(way)
        if edit:
            found.setdefault(edit.words, edit)
        if edit and not way.dials:
            enough_models.append(way.models)
        if len(found) == _MOST_EDITS or (found and place >= _MOST_EDITS):
            break
    return tuple(sorted(found.values(), key=lambda edit: -edit.kept))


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
        self._budget = Budget(job.study, budget_usd, job.simulate, job.repaid_usd)
        self._rough = job.rough or job.workflow
        self._whole = self._stage_agents(self._rough)
        self._turned = cache(self._turn)
        """Executing a script is the slow part, so all choices of models share a size's workflow."""
        self.floors = self._floors()
        """The least size of each dial that is worth turning, the one that saves most first."""

    def ways(self) -> Iterator[list[_Way]]:
        """Yield the edits that seem to fit: plain ones, and then those that turn two dials or change every model."""
        dials = list(self.floors)[:_MOST_DIALS]
        choices = list(self._choices_of_models())
        singles = [(dial,) for dial in dials]
        pairs = [(dials[0], dial) for dial in dials[1:]]
        all_cheaper = self._cheaper_models()
        last_choices = [] if all_cheaper in choices else [all_cheaper]
        if not (self._budget.seems_to_fit(self._rough) or self._budget.seems_overspent(self._rough)):
            choices, last_choices = [{}], []  # no model gets a run past the agent cap
        yield self._ways(singles, choices)
        yield [*self._ways(pairs, choices if pairs else []), *self._ways(singles, last_choices)]
        yield self._ways(pairs, last_choices)

    def exactly(self, way: _Way) -> Edit | None:
        """Return a way as an edit, at the size that all of the trials allow. None if they allow none."""
        job = self._job
        curve = self._curve(job.workflow, way.dials, way.models)
        changes = [model_change(job.workflow, stage, family) for stage, family in way.models.items()]
        if way.dials:
            *others, dial = way.dials
            size = self._budget.exactly(curve, self._sizes(dial), way.rough, _SLACK)
            changes[:0] = [*(other.change(self.floors[other]) for other in others), dial.change(size)]
        else:
            size = int(self._budget.chance(curve.at(1).workflow) >= CONFIDENCE)
        if not size:
            return None
        edited = curve.at(size).workflow
        return job.edit(edited, changes) if job.keeps_paid_work(edited) and self._ends_well(edited) else None

    def _ways(self, turned: Sequence[tuple[Dial, ...]], choices: Sequence[Models]) -> list[_Way]:
        ways = []
        starts = {dials: int(dials[-1].size * self._budget.share_that_fits(self._rough)) for dials in turned}
        for models in choices:
            whole = self._curve(self._rough, (), models).at(1).workflow
            if models and self._budget.seems_to_fit(whole):
                agents = self._job.agents(whole)
                ways.append(_Way((), Crossing(1), models, agents))
                # In all of the trials, it may need a small cut too.
                ways += [_Way(dials, Crossing(dials[-1].size), models, agents - 1) for dials in turned[:1]]
                break
            for dials in turned:
                curve = self._curve(self._rough, dials, models)
                rough = self._budget.roughly(curve, self._sizes(dials[-1]), starts[dials])
                if rough.size:
                    ways.append(_Way(dials, rough, models, self._job.agents(curve.at(rough.size).workflow)))
                    starts[dials] = rough.size
        return ways

    def _sizes(self, dial: Dial) -> range:
        return range(self.floors[dial], dial.most + 1)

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
        by_effect: dict[tuple[float, ...], tuple[Dial, int]] = {}
        for dial in dials_of(self._rough):
            if floor := self._floor(dial):
                agents = self._stage_agents(self._turned(self._rough, dial, floor))
                if agents.sum() < self._whole.sum():
                    by_effect.setdefault(tuple(agents), (dial, floor))
        return dict(by_effect[agents] for agents in sorted(by_effect, key=sum))

    def _floor(self, dial: Dial) -> int | None:
        def loses_paid_work(size: int) -> bool:
            return not self._job.keeps_paid_work(self._turned(self._rough, dial, size))

        least = largest(loses_paid_work, most=dial.most) + 1
        # A script may give up with too few, as where two votes must agree.
        for size in sorted({least, least + 1, max(least, dial.size // 2)}):
            if size <= dial.most and self._ends_well(self._turned(self._rough, dial, size)):
                return size
        return None

    def _ends_well(self, edited: Workflow) -> bool:
        """Return whether a typical run of an edited workflow still comes to the last stage."""
        last_stage = np.flatnonzero(self._whole)[-1:]
        return bool(self._stage_agents(edited)[last_stage].all())

    def _stage_agents(self, workflow: Workflow) -> Floats:
        """Return each stage's agents in the whole job of the median trial."""
        draws = self._job.study.draws(workflow, np.arange(1))
        calls = workflow.plan(draws, workflow.failures(), limits=False).calls
        return totals(calls.stage, calls.weight, len(workflow.stages))

    def _choices_of_models(self) -> Iterator[Models]:
        """Yield no change of model, then the dearest stage on the next cheaper one, and then the next dearest too."""
        stage_usd = self._budget.rough_outcomes(self._rough).stage_usd.mean(axis=1)
        cheaper = self._cheaper_models()
        dear = [stage for stage in cheaper if stage_usd[stage] > _DEAR_SHARE * stage_usd.sum()]
        for count in range(min(len(dear), _MOST_CHEAPER_STAGES) + 1):
            yield {stage: cheaper[stage] for stage in dear[:count]}

    def _cheaper_models(self) -> Models:
        """Return the next cheaper model of each stage that has work to come and may get one, the dearest first."""
        workflow = self._rough
        stage_usd = self._budget.rough_outcomes(workflow).stage_usd.mean(axis=1)
        models = {}
        for stage in np.argsort(-stage_usd).tolist():
            family = CHEAPER_FAMILY.get(workflow.models[stage].family or "")
            is_free = stage not in self._job.begun_stages and can_change_model(workflow, stage)
            if family and is_free and stage_usd[stage]:
                models[stage] = family
        return models
