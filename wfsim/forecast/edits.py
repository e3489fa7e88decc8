"""The edits that make a job fit a budget, the least loss of work first: for `fit`, and for a run that is under way.

An edit lowers a dial, puts the dearest stages on a cheaper model, or does both. Each dial, with each choice of
models, is a SizeCurve. A rough search of every curve picks the few that get an exact one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from wfsim.forecast.budget import ROUGH_TRIALS, Budget
from wfsim.forecast.results import CHEAPER_FAMILY, LIKELY
from wfsim.forecast.sizes import Crossing, SizeCurve, largest
from wfsim.forecast.trials import Simulate, Study, first_launch
from wfsim.model import units
from wfsim.model.arrays import Floats, totals
from wfsim.model.inputs import Input
from wfsim.model.spread import Spread, tidy
from wfsim.model.workflow import Workflow
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.prompts.nouns import singular, words_of
from wfsim.script.sandbox.execution import sites_on
from wfsim.script.script import Script
from wfsim.script.syntax.handles import Handle

_MOST_EDITS = 3
_MOST_DIALS = 3
_MOST_CHEAPER_STAGES = 2
_DEAR_SHARE = 0.1
_LONGEST_QUOTE = 80
_SLACK = 0.04
"""A search ends when no more than this share of the size is left unused."""
_WORTH_A_MODEL = 1.1
"""A cheaper model is a loss too, so it must make room for this many times the work."""

Models: TypeAlias = Mapping[int, str]
"""By stage: the family of a cheaper model."""


@dataclass(frozen=True)
class Change:
    """One part of an edit."""

    kind: Literal["cut", "constant", "arg", "input", "model"]
    name: str
    """The list, constant or arg, the input of a scenario, or the stage that gets another model."""
    value: int | str
    lines: tuple[int, ...]
    """Where a script is edited."""
    words: str
    instruction: str


@dataclass(frozen=True)
class Dial:
    """A whole number that somebody can lower."""

    key: str
    """That of an input, or of a script's handle."""
    size: int
    """As the workflow has it, in a typical run."""
    most: int
    """The largest size that may still be a change."""
    change: Callable[[int], Change]
    is_handle: bool = False

    def turned(self, workflow: Workflow, size: int) -> Workflow:
        """Return the workflow with this number at another size."""
        if self.is_handle and isinstance(workflow, Script):
            return workflow.edited(self.key, size)
        return workflow.with_values({self.key: size})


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
    keeps_paid_work: Callable[[Workflow], bool] = lambda _edited: True

    def edit(self, edited: Workflow, changes: Sequence[Change]) -> Edit:
        """Return the edit that these changes make up."""
        tried = self.study.outcomes(edited, np.arange(self.study.trials), self.simulate)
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
            kept=tidy(min(self.agents(edited) / self.agents(self.workflow), 1)) if sizes else 1.0,
        )

    def agents(self, workflow: Workflow) -> float:
        """Return the mean agents of an edited workflow's whole job, with no limit."""
        return max(float(self.study.planned_agents(workflow, ROUGH_TRIALS).mean()), 1.0)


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
    found: dict[str, Edit] = {}
    for ways in search.ways():
        enough_models = []
        for place, way in enumerate(_varied(ways)):
            if way.models in enough_models:
                continue
            is_plain = len(way.dials) == 1 and not way.models
            edit = (known.get(way.dials[0].key) if known and is_plain else None) or search.exactly(way)
            if edit:
                found.setdefault(edit.words, edit)
            if edit and not way.dials:
                enough_models.append(way.models)
            if len(found) == _MOST_EDITS or (found and place >= _MOST_EDITS):
                break
        if found:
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
    """Return the ways in the order in which to offer them: the best, the best on the same models, other dials."""
    ways = sorted(ways, key=lambda way: -way.worth)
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
        self._turned = cache(Dial.turned)
        """Executing a script is the slow part, so all choices of models share a size's workflow."""
        self.floors = self._floors()
        """The least size of each dial that is worth turning, the one that saves most first."""

    def ways(self) -> Iterator[list[_Way]]:
        """Yield the edits that seem to fit: plain ones, and then those that turn two dials or change every model."""
        dials = list(self.floors)[:_MOST_DIALS]
        singles = [(dial,) for dial in dials]
        pairs = [(dials[0], dial) for dial in dials[1:]]
        choices, all_cheaper = self._choices_of_models()
        last_choices = [] if all_cheaper in choices else [all_cheaper]
        if self._budget.rough_load(self._rough) > 1 and not self._budget.seems_overspent(self._rough):
            choices, last_choices = [{}], []  # no model gets a run past the agent cap
        yield self._ways(singles, choices)
        yield [*self._ways(pairs, choices if pairs else []), *self._ways(singles, last_choices)]
        yield self._ways(pairs, last_choices)

    def exactly(self, way: _Way) -> Edit | None:
        """Return a way as an edit, at the size that all of the trials allow. None if they allow none."""
        job = self._job
        curve = self._curve(job.workflow, way.dials, way.models)
        changes = [_model_change(job.workflow, stage, family) for stage, family in way.models.items()]
        if way.dials:
            *others, dial = way.dials
            size = self._budget.exactly(curve, self._sizes(dial), way.rough, _SLACK)
            changes[:0] = [*(other.change(self.floors[other]) for other in others), dial.change(size)]
        else:
            size = int(self._budget.chance(curve(1)) >= LIKELY)
        if not size:
            return None
        edited = curve(size)
        return job.edit(edited, changes) if job.keeps_paid_work(edited) and self._ends_well(edited) else None

    def _ways(self, turned: Sequence[tuple[Dial, ...]], choices: Sequence[Models]) -> list[_Way]:
        ways = []
        load = self._budget.rough_load(self._rough)
        share_that_fits = 1 / max(load, 1) if math.isfinite(load) else 0.5
        starts = {dials: int(dials[-1].size * share_that_fits) for dials in turned}
        for models in choices:
            whole = self._curve(self._rough, (), models)(1)
            if models and self._budget.rough_load(whole) <= 1:
                agents = self._job.agents(whole)
                ways.append(_Way((), Crossing(1), models, agents))
                # In all of the trials, it may need a small cut too.
                ways += [_Way(dials, Crossing(dials[-1].size), models, agents - 1) for dials in turned[:1]]
                break
            for dials in turned:
                curve = self._curve(self._rough, dials, models)
                rough = self._budget.roughly(curve, self._sizes(dials[-1]), starts[dials])
                if rough.size:
                    ways.append(_Way(dials, rough, models, self._job.agents(curve(rough.size))))
                    starts[dials] = rough.size
        return ways

    def _sizes(self, dial: Dial) -> range:
        return range(self.floors[dial], dial.most + 1)

    def _curve(self, workflow: Workflow, dials: tuple[Dial, ...], models: Models) -> SizeCurve:
        values = {f"{workflow.stages[stage].name}.model": family for stage, family in models.items()}
        for dial in dials[:-1]:
            workflow = self._turned(dial, workflow, self.floors[dial])

        def resized(size: int) -> Workflow:
            return (self._turned(dials[-1], workflow, size) if dials else workflow).with_values(values)

        return cache(resized)

    def _floors(self) -> dict[Dial, int]:
        """Return the least size of each dial that saves work, keeps what is paid for, and leaves the last stage."""
        by_effect: dict[tuple[float, ...], tuple[Dial, int]] = {}
        for dial in dials_of(self._rough):
            if floor := self._floor(dial):
                agents = self._stage_agents(self._turned(dial, self._rough, floor))
                if agents.sum() < self._whole.sum():
                    by_effect.setdefault(tuple(agents), (dial, floor))
        return dict(by_effect[agents] for agents in sorted(by_effect, key=sum))

    def _floor(self, dial: Dial) -> int | None:
        def loses_paid_work(size: int) -> bool:
            return not self._job.keeps_paid_work(self._turned(dial, self._rough, size))

        least = largest(loses_paid_work, most=dial.most) + 1
        # A script may give up with too few, as where two votes must agree.
        for size in sorted({least, least + 1, max(least, dial.size // 2)}):
            if size <= dial.most and self._ends_well(self._turned(dial, self._rough, size)):
                return size
        return None

    def _ends_well(self, edited: Workflow) -> bool:
        """Return whether a typical run of an edited workflow still comes to the last stage."""
        last_stage = np.flatnonzero(self._whole)[-1:]
        return bool(self._stage_agents(edited)[last_stage].all())

    def _stage_agents(self, workflow: Workflow) -> Floats:
        """Return each stage's agents in the whole job of the median trial."""
        draws = workflow.draws(self._job.study.seed)
        calls = workflow.plan(draws, workflow.failures(), limits=False).calls
        return totals(calls.stage, calls.weight, len(workflow.stages))

    def _choices_of_models(self) -> tuple[list[Models], Models]:
        """Return the plain choices, and the one that puts every stage that may change on its next cheaper model.

        The plain ones are no change, the dearest stage, and the next dearest too.
        """
        workflow = self._rough
        stage_usd = self._budget.rough_outcomes(workflow).stage_usd.mean(axis=1)
        choices: list[Models] = [{}]
        cheaper = {}
        for stage in np.argsort(-stage_usd).tolist():
            family = CHEAPER_FAMILY.get(workflow.models[stage].family or "")
            is_free = stage not in self._job.begun_stages and _can_change_model(workflow, stage)
            if family and is_free and stage_usd[stage]:
                cheaper[stage] = family
                if stage_usd[stage] > _DEAR_SHARE * stage_usd.sum() and len(cheaper) <= _MOST_CHEAPER_STAGES:
                    choices.append(dict(cheaper))
        return choices, cheaper


# The dials of a workflow, and how to tell somebody to turn them.


def dials_of(workflow: Workflow) -> Iterator[Dial]:
    """Yield the numbers that may make a workflow smaller, the easiest to change first.

    Those of a script are its args, its whole constants, and the lists that a typical run comes to.
    """

    def of_input(one: Input, change: Callable[[int], Change]) -> Dial:
        return Dial(one.key, round(one.quantity.median), round(one.quantity.high) - 1, change)

    if not isinstance(workflow, Script):
        counts = [one for one in workflow.inputs.values() if one.is_named and not one.is_per_agent]
        yield from (of_input(one, partial(_input_change, one)) for one in counts)
        return
    args = [one for one in workflow.pool.inputs if one.arg is not None]
    yield from (of_input(one, partial(_arg_change, workflow, one)) for one in args)

    lengths = workflow.pool.layout(0).lengths
    longest = workflow.pool.layout(workflow.pool.size // 2).lengths
    for handle in workflow.reading.outline.program.main.analysis.handles:
        if handle.value is None and handle.key in lengths:
            most = max(lengths[handle.key], longest.get(handle.key, 0)) - 1
            yield Dial(handle.key, lengths[handle.key], most, partial(_cut, handle), is_handle=True)
        elif handle.value is not None and handle.value.is_integer() and handle.value > 1:
            value = int(handle.value)
            yield Dial(handle.key, value, value - 1, partial(_constant_change, handle), is_handle=True)


def _model_change(workflow: Workflow, stage: int, family: str) -> Change:
    """Return the change that puts a stage on another model."""
    name = workflow.stages[stage].name
    words = f"{name} on {family.title()}"
    if not isinstance(workflow, Script):
        instruction = f"Give `{name}` `model: {family}`."
        return Change("model", name, family, (), words, instruction)

    program = workflow.reading.outline.program
    paths = _paths_to(workflow, stage)
    lines = tuple(sorted({program.sites[path[-1]].line for path in paths}))
    option = f"`model: '{family}'`"
    if written := workflow.stages[stage].options.model:
        option += f" in place of '{written}'"
    where = f"in the options of the `agent()` call on {_lines(lines)}"
    instruction = f"Give the `{name}` agents {option}, {where}"
    others = (_paths_to(workflow, other) for other in range(len(workflow.stages)) if other != stage)
    if {path[-1] for path in paths} & {path[-1] for own in others for path in own}:
        instruction += ". That call starts other agents too, whose options must stay as they are"
    return Change("model", name, family, lines, words, f"{instruction}.")


def _can_change_model(workflow: Workflow, stage: int) -> bool:
    """Return whether an edit of the workflow's own file decides a stage's model."""
    if workflow.settings.is_in_force("force_subagent_model"):
        return False
    if not isinstance(workflow, Script):
        return True
    program = workflow.reading.outline.program
    paths = _paths_to(workflow, stage)
    return bool(paths) and all(program.source_of(path[-1]) is program.main for path in paths)


def _paths_to(script: Script, stage: int) -> list[list[int]]:
    """Return each path of sites that leads to a stage's agents. It ends at an `agent()` call."""
    origins = script.reading.outline.naming.origins()
    paths = [sites_on(origin) for origin, own in origins if own == stage]
    return [path for path in paths if path]


def _input_change(one: Input, size: int) -> Change:
    instruction = f"Under `inputs`, write `{one.key}: {size}`."
    return Change("input", one.key, size, (), f"{one.key} = {size:,}", instruction)


def _arg_change(script: Script, one: ScriptInput, size: int) -> Change:
    name = f"args.{one.arg}" if one.arg else "args"
    args = script.pool.base.args
    if isinstance(args.get(one.arg) if isinstance(args, dict) else args, list):
        instruction = f"Pass only the first {size} of the entries of `{name}`, in the same order."
        return Change("arg", name, size, (), _the_first(size, one.arg or ""), instruction)
    instruction = f"Pass {size} as `{name}`, and leave any other args as they are."
    return Change("arg", name, size, (), f"{name} = {size:,}", instruction)


def _constant_change(handle: Handle, size: int) -> Change:
    [span] = handle.spans
    instruction = f"On line {span.line}, change `{handle.name}` from {span.text} to {size}."
    return Change("constant", handle.name, size, (span.line,), f"{handle.name} = {size:,}", instruction)


def _cut(handle: Handle, size: int) -> Change:
    lines = tuple(sorted({span.line for span in handle.spans}))
    words = _the_first(size, handle.name) + (" each time" if handle.is_repeated else "")
    span = handle.spans[0]
    sliced = f".slice(0, {size})"
    if len(span.text) <= _LONGEST_QUOTE and "\n" not in span.text and "`" not in span.text:
        enclosed = f"({span.text})" if span.needs_parentheses else span.text
        instruction = f"On {_lines(lines)}, replace the list `{span.text}` with `{enclosed}{sliced}`."
        places = [f"before `{one.followed_by}` on line {one.line}" for one in handle.spans if one.followed_by]
        if places:
            where = units.listed(places, most=len(places))
            instruction += f" Change it only {where}, not elsewhere on the line."
    else:
        start = span.text[:_LONGEST_QUOTE].partition("\n")[0].partition("`")[0].strip()
        last_line = span.line + span.text.count("\n")
        end = f" and ends on line {last_line}" if last_line > span.line else ""
        enclose = ", after putting it in parentheses" if span.needs_parentheses else ""
        instruction = (
            f"Add `{sliced}` to the list that starts with `{start}` on {_lines(lines)}{end}{enclose}."
        )
    return Change("cut", handle.name or "items", size, lines, words, instruction)


def _the_first(size: int, name: str) -> str:
    """Return `the first 95 files`, or `the first 95 of todo` for a name that is not one plural word."""
    noun = " ".join(words_of(name)) or "items"
    if singular(noun) == noun or " " in noun:
        return f"the first {size:,} of `{name}`"
    return f"the first {singular(noun)}" if size == 1 else f"the first {size:,} {noun}"


def _lines(lines: tuple[int, ...]) -> str:
    numbers = units.listed([str(line) for line in lines], most=len(lines))
    return f"line {numbers}" if len(lines) == 1 else f"lines {numbers}"
