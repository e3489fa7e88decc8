"""A workflow, whether it came from a scenario or a script: what the runtime and the forecasts see of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.draws import Draws
from wfsim.model.failures import Failures
from wfsim.model.inputs import Assumption, Input, Source
from wfsim.model.model_names import ModelName, agent_model
from wfsim.model.model_sizes import asked_effort, default_effort
from wfsim.model.notice import Notice
from wfsim.model.overrides import layered
from wfsim.model.plan import Plan
from wfsim.model.prices import Tariff, tariff_for
from wfsim.model.profiles import Measurement, stage_profile
from wfsim.model.quantity import Quantity
from wfsim.model.roles import Calibration, Instructions, Profile, calibration
from wfsim.model.settings import AgentType, Settings
from wfsim.model.stage import Stage
from wfsim.model.windows import Window

W = TypeVar("W", bound="Workflow")


class Chore(Protocol):
    """Slow work that a workflow's trials share, and that another process can do for it.

    Leaving one undone changes no answer: the first trial that needs it then does it. Equal chores are one.
    """

    @property
    def effort(self) -> int:
        """About how long it takes, counted in the calls of a script that could be executed in that time."""

    def do(self) -> Any:
        """Do the work, perhaps in another process, and return the result."""

    def keep(self, result: Any) -> None:
        """Give the result to the workflow whose chore it is."""


class Cause(StrEnum):
    """Why a part of a script has no price."""

    UNREACHED = "unreached"
    """No execution came to it, although a real run may."""
    THROWS = "throws"
    """The script threw before it came there, which a made-up answer may have caused."""
    MISSING_WORKFLOW = "missing_workflow"
    """It calls a workflow that was not found."""
    UNTRIED = "untried"
    """The search ran out before it had found what leads to it, or whether a list in its answer starts agents."""
    NEEDS_ARGS = "needs_args"
    """No args were given, and it runs only with some that the forecast leaves out."""
    SWITCHED_OFF = "switched_off"
    """The args that were given, or the script's own constants, rule it out."""


@dataclass(frozen=True)
class Unpriced:
    """A call in a script whose agents are not in the forecast."""

    cause: Cause
    file: str
    line: int | None
    name: str | None = None
    """The start of the call's label, or the name of the missing workflow or of the untried field."""

    @property
    def may_run(self) -> bool:
        """Whether this very launch may start the agents, so that the forecast may be too low."""
        return self.cause not in (Cause.NEEDS_ARGS, Cause.SWITCHED_OFF)


@dataclass(frozen=True)
class Sites:
    """How many of a script's `agent()` call sites were reached."""

    reached: int
    total: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Workflow(ABC):
    """The stages, settings and sizes of a job, from which each trial's graph of calls is made.

    It is immutable and picklable. Each change gives a new workflow.
    """

    name: str
    origin: str
    """How to name it on the command line."""
    settings: Settings
    stages: tuple[Stage, ...]
    inputs: Mapping[str, Input] = field(default_factory=dict)
    """By key, the main one first."""
    work_unit: str = "items"
    """What the first outermost step counts, in the plural."""
    factors: tuple[str, ...] = ()
    """The names of its per-trial draws, those that matter most first. `with_values` keeps the order."""
    sites: Sites | None = None
    unpriced: tuple[Unpriced, ...] = ()
    """The calls in a script whose agents the forecast leaves out."""
    own_assumptions: tuple[Assumption, ...] = ()
    """What its file and settings say beside the inputs: roles, args, and where each setting came from."""
    own_notices: tuple[Notice, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    """What `--set` has changed."""

    # The rest does not come from the file, and stays when that is read again with other values.
    givens: Mapping[str, Input] = field(default_factory=dict)
    """What `given` has accepted, by key."""
    calibration: Calibration = field(default_factory=calibration)
    measured: Mapping[str, tuple[Measurement, ...]] = field(default_factory=dict)
    """By stage: what real agents showed, which takes the place of the role."""
    earlier_runs: tuple[str, ...] = ()
    """The ids of the user's runs that it has learnt from, the workflow's own first."""
    windows: tuple[Window, ...] = ()
    """The user's usage windows, as far as their runs have shown them."""
    added_assumptions: tuple[Assumption, ...] = ()
    added_notices: tuple[Notice, ...] = ()

    @abstractmethod
    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial. Without `limits`, no fan-out throws and the whole job is there."""

    @abstractmethod
    def _read_again(self, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Self:
        """Read the same file again, with these quantities for its inputs, and these values on top of them."""

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        """What it rests on, with what real runs showed first."""
        of_inputs = (one.assumption for one in self.inputs.values())
        return (*self.added_assumptions, *of_inputs, *self.own_assumptions)

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The warnings that need no trial."""
        return (*self.own_notices, *self.added_notices)

    @property
    def sizes(self) -> tuple[Input, ...]:
        """The inputs of a script that are lists or counts. A scenario's author has said what its sizes are."""
        return tuple(one for one in self.inputs.values() if one.is_length and self.sites)

    @property
    def yields(self) -> tuple[Input, ...]:
        """The inputs that are lists which agents return, and which a real run can therefore measure."""
        return tuple(one for one in self.inputs.values() if one.stage)

    @property
    def constants(self) -> tuple[Input, ...]:
        """The numbers in a script's code that change the work, and that become inputs once they are set."""
        return ()

    @property
    def has_fixed_shape(self) -> bool:
        """Whether every trial has the same calls."""
        return False

    def chores(self) -> Sequence[Chore]:
        """Return the slow work that is still to be done before the trials."""
        return ()

    def coarse(self) -> Self:
        """Return a copy that is quicker to simulate, for a side question that needs no tails."""
        return self

    def as_written(self) -> Self:
        """Return the workflow with its items shared among agents as its source says, whatever `--set` has asked."""
        return self

    def resized(self, most: int, *, batched: bool) -> Self | None:
        """Return a copy with at most this many items, rounds or agents in each outermost step.

        Batched, the same items are shared among that many agents. Otherwise the rest are left out.
        Returns None if the workflow has no such step.
        """
        return None

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with settings, inputs or agents' keys changed, as `--set` does.

        What real runs showed is kept, but for the inputs that the values overrule. Raises InputError.
        """
        if not values:
            return self
        return self.carried_over_to(self._read_again(layered(self.values, values), self.givens))

    def given(self, key: str, quantity: Quantity, source: Source, basis: str = "") -> Self:
        """Return a copy in which an input has this quantity, unless it has one from a stronger source.

        The key may also be that of a stage's usage, as `verify.usage.requests` is. `basis` says what real runs showed.
        """
        if key not in self.inputs and ".usage." not in key:
            raise KeyError(key)
        if key in self.inputs and not self.inputs[key].gives_way_to(source):
            return self
        if not Source.YOURS.outranks(source):
            return self.with_values({key: quantity})
        changed = replace(self, givens={**self.givens, key: Input(key, quantity, source, basis)})
        return changed.carried_over_to(self._read_again(self.values, changed.givens))

    def with_assumptions(self, *assumptions: Assumption) -> Self:
        """Return a copy that also says that it rests on these. Each replaces one that was added under its key."""
        by_key = {one.key: one for one in (*self.added_assumptions, *assumptions)}
        return replace(self, added_assumptions=tuple(by_key.values()))

    def with_instructions(self, own: Instructions) -> Self:
        """Return a copy whose agents start with these too, until real agents show their whole first context."""
        if not any(own):
            return self
        roles = {name: role.with_instructions(own) for name, role in self.calibration.roles.items()}
        fact = Assumption("instructions", f"{sum(own):,.0f} tokens an agent", "CLAUDE.md, rules and skills")
        return replace(self, calibration=replace(self.calibration, roles=roles)).with_assumptions(fact)

    def with_notices(self, *notices: Notice) -> Self:
        """Return a copy with more warnings."""
        return replace(self, added_notices=(*self.added_notices, *notices))

    def carried_over_to(self, fresh: W) -> W:
        """Return a fresh reading of the same file, with all that has been added to this one."""
        stages = []
        inputs = dict(fresh.inputs)
        for stage in fresh.stages:
            for name, written in vars(stage.options.usage).items():
                given = self.givens.get(f"{stage.name}.usage.{name}")
                if given and written is None:  # a figure that the user wrote needs no evidence
                    inputs[given.key] = replace(given, is_named=False)
                    stage = stage.with_options(
                        usage=stage.options.usage.model_copy(update={name: given.quantity})
                    )
            stages.append(stage)
        return replace(
            fresh,
            stages=tuple(stages),
            inputs=inputs,
            givens=self.givens,
            calibration=self.calibration,
            measured=self.measured,
            earlier_runs=self.earlier_runs,
            windows=self.windows,
            added_assumptions=self.added_assumptions,
            added_notices=self.added_notices,
        )

    def is_measured(self, stage_name: str) -> bool:
        """Return whether real agents decide more of a stage's size than its role does."""
        return sum(own.share for own in self.measured.get(stage_name, ())) > 1 / 2

    @property
    def has_args(self) -> bool:
        """Whether it is a script that was given args."""
        return False

    @property
    def has_expectations(self) -> bool:
        """Whether something is expected of every stage, or else its `usage` says how large it is."""
        return all(_is_sized(stage) for stage in self.stages)

    @property
    def unsized_stages(self) -> tuple[str, ...]:
        """The names of the stages whose size only a role gives."""
        by_role = [stage.name for stage in self.stages if not _is_sized(stage)]
        return tuple(name for name in by_role if not self.is_measured(name))

    @cached_property
    def definitions(self) -> tuple[AgentType, ...]:
        """The definition of each stage's agent type."""
        return tuple(self.settings.agent_type(stage.options.agent_type) for stage in self.stages)

    @cached_property
    def cache_ttls(self) -> tuple[str, ...]:
        """The lifetime of each stage's cache entries: `5m` or `1h`."""
        return tuple(self.settings.cache_ttl_of(stage.options.agent_type) for stage in self.stages)

    @cached_property
    def models(self) -> tuple[ModelName, ...]:
        """The model that each stage runs on."""
        return tuple(
            agent_model(self.settings, stage.options.model, stage.options.agent_type) for stage in self.stages
        )

    @cached_property
    def tariffs(self) -> tuple[Tariff, ...]:
        """Each stage's tariff."""
        by_model = {model: tariff_for(model, self.settings) for model in set(self.models)}
        return tuple(by_model[model] for model in self.models)

    @cached_property
    def asked_efforts(self) -> tuple[str | None, ...]:
        """The effort that a setting or the stage itself names for each stage, where one reaches it."""
        return tuple(
            asked_effort(self.settings, model, stage.options.effort or definition.effort)
            for stage, model, definition in zip(self.stages, self.models, self.definitions, strict=True)
        )

    @cached_property
    def efforts(self) -> tuple[str | None, ...]:
        """The effort that each stage runs at; None on a model that has no such setting."""
        return tuple(
            asked or default_effort(model.id)
            for asked, model in zip(self.asked_efforts, self.models, strict=True)
        )

    @cached_property
    def profiles(self) -> tuple[Profile, ...]:
        """The size of each stage's agents on its model: as it was measured, or else that of the stage's role."""
        return tuple(
            stage_profile(
                stage,
                self.calibration,
                model=model.id,
                effort=effort,
                measurements=self.measured.get(stage.name, ()),
                definition=self.settings.agent_type(stage.options.agent_type),
            )
            for stage, model, effort in zip(self.stages, self.models, self.asked_efforts, strict=True)
        )

    @cached_property
    def is_exact(self) -> bool:
        """Whether nothing is left to chance, so that one trial says all that a thousand would."""
        if not all(_is_exact(stage) for stage in self.stages):
            return False
        if limit := self.settings.usage_limit:
            window = (limit.used, limit.resets_in, limit.usd_per_percent)
            if not all(quantity.is_exact for quantity in window):
                return False
        return self.has_fixed_shape

    def failures(self) -> Failures:
        """Return the failures of a first launch with no staged incident."""
        return Failures(self.calibration, self.settings.structured_output_attempts)

    def draws(self, seed: int = 0, trials: Ints | None = None) -> Draws:
        """Return the luck of these trials, or else of trial 0, which is the median one."""
        return Draws(seed, np.arange(1) if trials is None else trials, self.factors)

    def clean_plan(self, draws: Draws, *, limits: bool = True) -> Plan:
        """Return the calls that it makes if no agent fails."""
        return self.plan(draws, self.failures().without_chance(), limits=limits)

    def result_tokens(self, stage: int, draws: Draws) -> Floats:
        """Return, for each trial, the tokens that a reader receives from one of the stage's agents."""
        name = self.stages[stage].name
        given = self.stages[stage].options.usage.result_tokens
        if given:
            return given.draw(draws, f"{name}.usage.result_tokens")
        return np.full(len(draws), self.profiles[stage].result_tokens)


def _is_sized(stage: Stage) -> bool:
    usage = stage.options.usage
    return bool(stage.options.expect.sets_size or usage.requests or usage.displayed_tokens or usage.duration)


def _is_exact(stage: Stage) -> bool:
    """Return whether the stage's agents never fail, and are the same size in every trial."""
    options = stage.options
    for rate in (options.failure_rate, options.schema_miss_rate):
        if rate and rate.high > 0:
            return False
    return options.usage.is_exact and all(quantity.is_exact for quantity in options.usage.given().values())


@dataclass(frozen=True)
class Session:
    """Settings that come from Claude Code. A scenario's own, and `--set`, beat them."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """The data for `Settings`."""
    sources: tuple[Assumption, ...] = ()
    """Where each value came from."""
    instructions: Instructions = field(default_factory=Instructions)


NO_SESSION = Session()
