"""A workflow that a JavaScript file describes: its plans, and what a report needs to know beside its price."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self, cast

import numpy as np

from wfsim.model.arrays import Bools
from wfsim.model.draws import Draws
from wfsim.model.errors import BadValueError, InputError
from wfsim.model.failures import Failures
from wfsim.model.inputs import Assumption, Input
from wfsim.model.model_names import agent_model
from wfsim.model.naming import phase_title
from wfsim.model.notice import Notice
from wfsim.model.overrides import Flag
from wfsim.model.plan import Fate, Plan
from wfsim.model.prices import OUTPUT, tariff_for
from wfsim.model.quantity import CountFiles
from wfsim.model.roles import calibration
from wfsim.model.settings import Settings
from wfsim.model.stage import Stage
from wfsim.model.workflow import Chore, Workflow
from wfsim.notices import about_source
from wfsim.script.discover.inputs import ScriptInput, job_of
from wfsim.script.discover.outline import Outline
from wfsim.script.expectations import MeanCall, typical_calls, with_figures
from wfsim.script.overrides import Changes, Constants
from wfsim.script.plan.layout import Layout, tile
from wfsim.script.plan.pool import Nulls, Pool
from wfsim.script.sandbox.execution import LONGEST_LIST, Setup
from wfsim.script.sandbox.program import Program, checked_source

_MOST_FAILURES_IN_A_ROW = 12
_SMALL_EFFORT = 60
"""An execution of at most this effort is cheap enough to repeat for each failure that is drawn."""


@dataclass(frozen=True)
class Reading:
    """All that a Script is made from, but for what `--set` changes."""

    meta: Mapping[str, Any]
    origin: str
    outline: Outline
    settings: Mapping[str, Any]
    """The user's own in Claude Code."""
    sources: tuple[Assumption, ...]
    """Where each of those settings came from."""
    outline_of: Callable[[Program], Outline]
    """Reads another program in the same way, as a constant that is set calls for."""
    count_files: CountFiles
    past: Sequence[Mapping[str, Any]] | None = None
    """The calls of the real run that it relaunches."""

    def of_text(self, content: bytes) -> Reading:
        """Return the reading of another text, of which the same is expected. Raises InputError.

        It has no `past`, so a constant must be set before the script is given a real run's results.
        """
        program = self.outline.program
        source, _ = checked_source(content, program.main.name)
        outline = self.outline_of(replace(program, main=source, children={}))
        for figures, where in self.outline.figures:
            outline = with_figures(outline, figures, where)
        return replace(self, outline=outline, past=None)

    @cached_property
    def typical_calls(self) -> dict[str, MeanCall]:
        """By stage. They take an execution or two, so ask only where something is expected."""
        return typical_calls(self.outline)

    @cached_property
    def constants(self) -> tuple[Input, ...]:
        """Those that change the work. Each takes an execution or two."""
        return tuple(Constants(self.outline).that_change_the_work())


@dataclass(frozen=True, kw_only=True, eq=False)
class Script(Workflow):
    """A workflow whose plans come from executing its script with made-up results."""

    reading: Reading = field(repr=False)
    pool: Pool = field(repr=False)
    most_items: int | None = None
    """What `resized` has cut the job to."""
    most_batches: int | None = None
    """How many agents `resized` has shared each stage's items among."""
    coarse_size: int | None = None
    """How many executions `coarse` has left its trials."""

    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial."""
        members = self.pool.members(draws).tolist()
        if self.most_batches is None:
            plan = self._plan_with_failures(members, draws, failures, limits)
        else:
            layouts = {member: self.pool.batched_layout(member, self.most_batches) for member in set(members)}
            plan = tile(self, [layouts[member] for member in members], draws, failures)
        plan = self._with_lone_batches_whole(plan)
        if job := job_of(self.pool.inputs):
            sizes = {member: self.pool.value(member, job) for member in set(members)}
            return replace(plan, work=np.array([[sizes[member] for member in members]]))
        if not self.pool.layout(0).job_items:
            return plan
        job_items = [self.pool.layout(member, limits=False).job_items for member in members]
        return replace(plan, work=np.array([job_items]))

    @property
    def has_args(self) -> bool:
        """Whether it was given args."""
        return self.pool.base.args is not None

    @property
    def has_fixed_shape(self) -> bool:
        """Whether every trial has the same calls."""
        return self.pool.is_fixed

    @property
    def constants(self) -> tuple[Input, ...]:
        """The top-level numbers that change the work, but for those that are set, which are among the inputs."""
        return tuple(one for one in self.reading.constants if one.key not in self.inputs)

    def chores(self) -> Sequence[Chore]:
        """Return the executions that its trials share, and that are yet to be made."""
        return self.pool.chores()

    def coarse(self) -> Self:
        """Return the script with only a few executions for its trials to share, whatever values it then gets."""
        return self.with_executions(self.coarse_size or self.pool.coarse_size)

    def with_executions(self, size: int) -> Self:
        """Return the script with so many executions, which must be a size that a Pool can have."""
        return replace(self, pool=self.pool.with_size(size), coarse_size=size)

    def resized(self, most: int, *, batched: bool) -> Self | None:
        """Return the script with its job cut to this many items, or shared among this many agents.

        None if it has nothing to batch, or no list to cut that an input gives the length of.
        """
        if batched:
            return replace(self, most_batches=most) if self.pool.layout(0).job_items else None
        job = job_of(self.pool.inputs)
        if not job:
            return None
        if self.most_items is not None:
            most = min(most, self.most_items)
        return replace(self, pool=self.pool.capped(job, most), most_items=most)

    def edited(self, handle: str, size: int) -> Self:
        """Return the script as if a constant had this value, or a list were cut to this length."""
        base = replace(self.pool.base, edits={**self.pool.base.edits, handle: size})
        edited = replace(self, pool=Pool(self.reading.outline, self.pool.inputs, base))
        return edited.coarse() if self.coarse_size else edited

    def with_expected(self, figures: Mapping[str, Any], where: str) -> Script:
        """Return the script with these figures, by their `--set` names. `where` names their origin in warnings."""
        return self.with_outline(with_figures(self.reading.outline, figures, where), self.reading.past)

    def with_outline(self, outline: Outline, past: Sequence[Mapping[str, Any]] | None) -> Script:
        """Return the script with another outline, and with these real calls' results as its answers."""
        reading = replace(self.reading, outline=outline, past=past)
        return self.carried_over_to(script_of(reading, self.values, self.givens))

    def _plan_with_failures(self, members: list[int], draws: Draws, failures: Failures, limits: bool) -> Plan:
        """Return the plan. A trial in which an agent fails is executed again, since the script decides what follows."""
        nulls: list[Nulls] = [()] * len(draws)
        for _ in range(_MOST_FAILURES_IN_A_ROW):
            layouts = [
                self.pool.layout(member, limits, own_nulls)
                for member, own_nulls in zip(members, nulls, strict=True)
            ]
            plan = tile(self, layouts, draws, failures)
            fails = self._failures_to_execute(plan, layouts, failures)
            if not _add_nulls(nulls, fails, plan, layouts):
                break
        return plan

    def _with_lone_batches_whole(self, plan: Plan) -> Plan:
        """Return a plan in which a stage's only agent has at least the batch that its expectation is for.

        A batch shows only beside its siblings, so such an agent would seem to have a single item.
        """
        expected_items = np.array([stage.options.expect.items for stage in self.stages])
        if (expected_items == 1).all():
            return plan
        calls = plan.calls
        stage_in_trial = calls.row * len(self.stages) + calls.stage
        is_alone = np.bincount(stage_in_trial)[stage_in_trial] == 1
        items = np.maximum(calls.items, expected_items[calls.stage] * is_alone)
        return replace(plan, calls=replace(calls, items=items))

    def _read_again(self, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Self:
        rebuilt = script_of(self.reading, values, givens, self.pool.base.edits)
        rebuilt = replace(rebuilt, most_batches=self.most_batches)
        if self.most_items is not None:
            rebuilt = rebuilt.resized(self.most_items, batched=False) or rebuilt
        if self.coarse_size is not None:
            rebuilt = replace(rebuilt, coarse_size=self.coarse_size).coarse()
        # Executions are slow, and they stay good unless a constant, an input or an arg has changed.
        is_same_text = rebuilt.reading is self.reading
        if is_same_text and rebuilt.pool.inputs == self.pool.inputs and rebuilt.pool.base == self.pool.base:
            rebuilt = replace(rebuilt, pool=self.pool)
        return cast(Self, rebuilt)

    def _failures_to_execute(self, plan: Plan, layouts: list[Layout], failures: Failures) -> Bools:
        """Return, for each call, whether it fails and is worth another execution of the script.

        A staged failure always is. One drawn at a given rate is where such executions are few or cheap.
        """
        calls = plan.calls
        has_rate = np.array([stage.options.failure_rate is not None for stage in self.stages])
        is_drawn = (calls.fate == Fate.FAILS_PARTWAY) & has_rate[calls.stage] & ~failures.was_done(calls.key)
        if is_drawn.any():
            is_affordable = [layout.is_lone | (layout.effort <= _SMALL_EFFORT) for layout in layouts]
            is_drawn &= np.concatenate(is_affordable)
        fails: Bools = is_drawn | (calls.fate == Fate.FAILS_AT_ONCE)
        return fails


def _add_nulls(nulls: list[Nulls], fails: Bools, plan: Plan, layouts: list[Layout]) -> bool:
    """Add each trial's failing calls to its nulls. Return whether any of them was new."""
    rows = plan.calls.row
    found_new = False
    for row in sorted(set(rows[fails].tolist())):
        first, end = rows.searchsorted([row, row + 1])
        known = set().union(*nulls[row])
        failing = compress(layouts[row].ids, fails[first:end])
        new = tuple(place for place in failing if place not in known)
        if new:
            nulls[row] = (*nulls[row], new)
            found_new = True
    return found_new


def script_of(
    reading: Reading,
    values: Mapping[str, Any],
    givens: Mapping[str, Input],
    edits: Mapping[str, float] | None = None,
) -> Script:
    """Return the script with the quantities that were given, and then what `--set` changes. Raises InputError."""
    names = Constants(reading.outline)
    set_by_key = names.set_by(values)
    constants = {one.key: one for one in set_by_key.values()}
    if text := names.written_in(constants):
        reading = reading.of_text(text)

    outline = reading.outline
    of_calls = {cast.name: reading.typical_calls[cast.name] for cast in outline.naming.stages if cast.expects}
    expected = {name: dict(call.expect) for name, call in of_calls.items()}
    for name, figures in outline.expected.items():
        expected.setdefault(name, {}).update(figures)

    setup = Setup(outline.args, outline.fixed, edits=edits or {}, past=reading.past)
    changes = Changes(outline, reading.settings, setup, reading.count_files, givens, expected)
    for key, value in values.items():
        try:
            if key not in set_by_key:
                changes.apply(Flag(key, value))
        except BadValueError as error:
            raise InputError(Flag(key, value).problem(error)) from None

    settings = changes.settings()
    stages = tuple(_stages(reading, changes, settings))
    pool = Pool(outline, list(changes.inputs.values()), changes.setup)
    inputs = _inputs_by_cost(outline, stages, settings, changes)
    job = job_of(pool.inputs)
    return Script(
        name=reading.meta["name"],
        origin=reading.origin,
        settings=settings,
        stages=stages,
        inputs={**{one.key: _with_stages(one, outline) for one in inputs}, **constants},
        work_unit="items" if not job or job == "args" else job.rpartition(".")[2],
        factors=pool.factors,
        own_assumptions=tuple(_assumptions(reading, stages, changes)),
        own_notices=(
            *_notices(outline, inputs, of_calls),
            *_ignored_phase_models(reading.meta, stages, settings),
        ),
        sites=outline.sites,
        unpriced=outline.unpriced,
        reading=reading,
        values=dict(values),
        pool=pool,
    )


def _stages(reading: Reading, changes: Changes, settings: Settings) -> Iterator[Stage]:
    """Yield the stages. What is expected of one is for the batch and the effort that the script gives its agents."""
    naming = reading.outline.naming
    item_tokens = dict(reading.outline.item_tokens)
    for one in changes.inputs.values():
        if one.quantity.files and one.effect:  # the first stage to get a list of real files reads them
            item_tokens[naming.name_at(next(iter(one.effect)))] = one.quantity.files.tokens_each
    for written in naming.stages:
        stage = changes.stage(written, settings, item_tokens.get(written.name))
        if stage.options.expect.sets_size:
            stage = stage.expected_for(reading.typical_calls[stage.name].items, written.options["effort"])
        yield stage


def _inputs_by_cost(
    outline: Outline, stages: Sequence[Stage], settings: Settings, changes: Changes
) -> list[ScriptInput]:
    """Return the inputs, the one that moves the cost most first. Raises InputError for an unpriced model."""
    agent_costs = [_relative_cost(stage, settings, changes) for stage in stages]
    stage_at = outline.naming.stage_at

    def cost_moved(one: ScriptInput) -> float:
        return sum(calls * agent_costs[stage_at(origin)] for origin, calls in one.effect.items())

    return sorted(changes.inputs.values(), key=cost_moved, reverse=True)


def _assumptions(reading: Reading, stages: Sequence[Stage], changes: Changes) -> Iterator[Assumption]:
    """Yield the args, roles and settings that the forecast rests on. What `--set` replaced is left out."""
    for inferred in reading.outline.inferred:
        if inferred.key not in changes.args and inferred.key not in changes.inputs:
            yield inferred
    for key, value in changes.args.items():
        yield Assumption(key, value, "yours")
    for stage in stages:
        source = "yours" if changes.has_set("agents", stage.name, "role") else "role"
        yield Assumption(f"{stage.name}.role", stage.options.role, source)
    for setting in reading.sources:
        if not changes.has_set("settings", *setting.key.split(".")):
            yield setting


def _notices(
    outline: Outline, inputs: Sequence[ScriptInput], calls: Mapping[str, MeanCall]
) -> Iterator[Notice]:
    """Yield the outline's notices, one for each input that was set too high, and one for each bad `expect`."""
    yield from outline.notices
    for one in inputs:
        if one.is_set and one.max_items is not None and one.quantity.high > one.max_items:
            yield about_source.input_bounded(key=one.key, most=one.max_items)
        elif one.is_cut:
            yield about_source.input_cut(key=one.key, most=LONGEST_LIST)
    for name, call in calls.items():
        for fault in call.faults:
            yield about_source.bad_expectation(place=f"A part of the `expect` of `{name}`", fault=fault)


def _relative_cost(stage: Stage, settings: Settings, changes: Changes) -> float:
    """Return roughly what one of a stage's agents costs beside others. Raises InputError if unpriced."""
    model = agent_model(settings, stage.options.model, stage.options.agent_type)
    if stage.options.model == model.written:
        section, *path = ("agents", stage.name, "model")
    else:
        keys = [key for key, value in vars(settings).items() if value == model.written]
        section, *path = ("settings", keys[0] if keys else "model")
    if changes.has_set(section, *path):  # an unknown name in a flag is a slip, which the user can correct
        settings = settings.model_copy(update={"unknown_models_like": None})
    try:
        output_rate = tariff_for(model, settings).rates[OUTPUT]
    except BadValueError as error:
        raise InputError(changes.locate(section)(tuple(path), error)) from None
    return output_rate * calibration().roles[stage.options.role].requests


def _with_stages(one: ScriptInput, outline: Outline) -> ScriptInput:
    """Return a list or a count with the stages that it comes from and goes to."""
    if not one.is_length:
        return one
    naming = outline.naming
    return replace(
        one,
        stage=naming.name_at(one.origin) if one.origin else None,
        name=one.key.rpartition(".")[2],
        consumers=tuple(naming.name_at(origin) for origin in list(one.effect)[:1]),
        follower=_follower_of(one, outline),
    )


def _follower_of(one: ScriptInput, outline: Outline) -> str | None:
    """Return the stage that grows with a list, unless another input also decides how many agents it has."""
    if one.follower_origin is None:
        return None
    name_at = outline.naming.name_at
    follower = name_at(one.follower_origin)
    for other in outline.inputs:
        is_rival = other.key != one.key and one.origin not in other.effect
        if is_rival and follower in map(name_at, other.effect):
            return None
    return follower


def _ignored_phase_models(
    meta: Mapping[str, Any], stages: Sequence[Stage], settings: Settings
) -> Iterator[Notice]:
    """Yield a warning for each phase whose agents do not run on the model that `meta.phases` shows for it."""
    phase_models = {}
    for phase in meta["phases"] if isinstance(meta.get("phases"), list) else ():
        if isinstance(phase, dict) and isinstance(phase.get("model"), str) and phase["model"] != "inherit":
            phase_models[str(phase.get("title"))] = phase["model"]
    titles = {phase_title(title) for title in phase_models}
    is_any_phase_used = any(stage.phase in titles for stage in stages)
    for title, shown in phase_models.items():
        billed = {}
        for stage in stages:
            is_in_phase = stage.phase == phase_title(title) or not (is_any_phase_used or stage.phase)
            model = agent_model(settings, stage.options.model, stage.options.agent_type)
            if is_in_phase and not stage.options.model and model.family not in shown.lower():
                billed[stage.name] = model.family or model.written
        if billed:
            yield about_source.phase_model_ignored(
                phase=title, shown=shown, stages=list(billed), models=list(dict.fromkeys(billed.values()))
            )
