"""A workflow, whether it came from a scenario or a script: what the runtime and the forecasts see of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.chores import Chore
from wfsim.model.draws import Draws
from wfsim.model.effort import asked_effort, default_effort
from wfsim.model.failures import Failures
from wfsim.model.model_names import ModelName, agent_model
from wfsim.model.notice import Notice as Notice
from wfsim.model.plan import Plan
from wfsim.model.prices import Tariff, tariff_for
from wfsim.model.profiles import Measurement, stage_profile
from wfsim.model.quantity import Quantity
from wfsim.model.roles import Calibration, Profile, calibration
from wfsim.model.settings import AgentType, Settings
from wfsim.model.sizes import Size, Unpriced
from wfsim.model.stage import Stage
from wfsim.model.windows import Window


@dataclass(frozen=True)
class Assumption:
    """A value that a forecast rests on, and where it came from."""

    key: str
    """As `--set` takes it, where it can be set."""
    value: str
    source: str
    """`yours`, `default`, `role`, `pilot`, `history`, `script`, or the file or variable that it came from."""


@dataclass(frozen=True)
class Yield:
    """A list that a stage's agents return, which a pilot can measure."""

    key: str
    """As `--set` takes it."""
    name: str
    stage: str
    per_agent: Quantity
    consumer: str | None = None
    """A stage that starts `agents_per_item` agents for each entry, if there is one."""
    agents_per_item: float = 1.0
    is_per_item: bool = True
    """`per_agent` is for each item of an agent that has several. A script's lists grow only with batches."""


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
    inputs: Mapping[str, Quantity] = field(default_factory=dict)
    """The sizes that `--set` and `fit` reach by name, the main one first."""
    work_unit: str = "items"
    """What the first outermost step counts, in the plural."""
    yields: tuple[Yield, ...] = ()
    factors: tuple[str, ...] = ()
    """The names of its per-trial draws, those that matter most first. `with_values` keeps the order."""
    assumptions: tuple[Assumption, ...] = ()
    notices: tuple[Notice, ...] = ()
    sites: Sites | None = None
    sizes: tuple[Size, ...] = ()
    """The evidence for each of a script's inputs that is a list or a count, the main one first."""
    unpriced: tuple[Unpriced, ...] = ()
    """The calls in a script whose agents the forecast leaves out."""
    calibration: Calibration = field(default_factory=calibration)
    measured: Mapping[str, tuple[Measurement, ...]] = field(default_factory=dict)
    """By stage: what real agents showed, which takes the place of the role."""
    evidence: tuple[Assumption, ...] = ()
    """What a pilot or the user's earlier runs changed, for the report."""
    evidence_notices: tuple[Notice, ...] = ()
    """Those of `notices` that are about that evidence, and not about the source."""
    earlier_runs: tuple[str, ...] = ()
    """The ids of the user's runs that it has learnt from, the workflow's own first."""
    windows: tuple[Window, ...] = ()
    """The user's usage windows, as far as their runs have shown them."""

    @abstractmethod
    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial. Without `limits`, no fan-out throws and the whole job is there."""

    @abstractmethod
    def _rebuilt(self, values: Mapping[str, Any]) -> Self:
        """Read the same source again, with these values on top of those that it already has."""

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

        What a pilot measured is kept, but for the lists that the values overrule. Raises InputError.
        """
        if not values:
            return self
        rebuilt = self._rebuilt(values)
        overruled_keys = _changed_keys(before=self.yields, after=rebuilt.yields)
        overruled_keys |= rebuilt.inputs.keys() & values.keys()
        overruled_keys |= {key for key, value in rebuilt.inputs.items() if value != self.inputs.get(key)}
        earlier_sizes = {size.key: size for size in self.sizes if size.key not in overruled_keys}
        return replace(
            rebuilt,
            calibration=self.calibration,
            measured=self.measured,
            evidence=tuple(fact for fact in self.evidence if fact.key not in overruled_keys),
            evidence_notices=self.evidence_notices,
            notices=(*rebuilt.notices, *self.evidence_notices),
            earlier_runs=self.earlier_runs,
            windows=self.windows,
            sizes=tuple(_with_source_of(earlier_sizes.get(size.key), size) for size in rebuilt.sizes),
        )

    def is_measured(self, stage_name: str) -> bool:
        """Return whether real agents decide more of a stage's size than its role does."""
        return sum(own.share for own in self.measured.get(stage_name, ())) > 1 / 2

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
                definition=self.settings.agent_types.get(stage.options.agent_type or ""),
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

    def result_tokens(self, stage: int, draws: Draws) -> Floats:
        """Return, for each trial, the tokens that a reader receives from one of the stage's agents."""
        name = self.stages[stage].name
        given = self.stages[stage].options.usage.result_tokens
        if given:
            return given.draw(draws, f"{name}.usage.result_tokens")
        return np.full(len(draws), self.profiles[stage].result_tokens)


def _changed_keys(before: tuple[Yield, ...], after: tuple[Yield, ...]) -> set[str]:
    """Return the keys of the lists whose length has changed, or that are gone."""
    lengths_after = {(entry.key, entry.per_agent) for entry in after}
    return {entry.key for entry in before if (entry.key, entry.per_agent) not in lengths_after}


def _with_source_of(earlier: Size | None, rebuilt: Size) -> Size:
    """Return a size with the evidence that it had. Read again, whatever was set looks as if the user had set it."""
    if earlier is None:
        return rebuilt
    return replace(rebuilt, source=earlier.source, is_open_ended=earlier.is_open_ended)


def _is_exact(stage: Stage) -> bool:
    """Return whether the stage's agents never fail, and are the same size in every trial."""
    options = stage.options
    for rate in (options.failure_rate, options.schema_miss_rate):
        if rate and rate.high > 0:
            return False
    if not options.usage.is_exact:
        return False
    return all(quantity.is_exact for quantity in options.usage.given().values())
