"""What a forecast rests on, and what it leaves out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from wfsim.model import units
from wfsim.model.inputs import Source
from wfsim.model.model_names import facts
from wfsim.model.quantity import Z90
from wfsim.model.roles import BATCH_EXPONENTS
from wfsim.model.settings import Settings
from wfsim.model.stage import FIGURES, Stage
from wfsim.model.workflow import Assumption, Workflow
from wfsim.runtime.scaling import effort_factor

NOT_COUNTED = "the main conversation, permission waits, web search fees"
BATCHING = "batching"
"""The key of the assumption about what a batch of items costs."""
_LEAST_BATCH_ITEMS = 1.05


def assumptions_of(workflow: Workflow) -> tuple[Assumption, ...]:
    """Return one assumption for each key: a pilot's if there is one, else the workflow's own, else a default."""
    roles = _roles_in_use(workflow)
    own = [entry for entry in workflow.assumptions if entry.source != "role" or entry in roles]
    own += [constant.assumption for constant in workflow.constants]
    by_key: dict[str, Assumption] = {}
    defaults = (*_efforts(workflow), *_relatives(workflow), *_session(workflow.settings))
    for assumption in (*own, *_expectations(workflow), *roles, *_definitions(workflow), *defaults):
        by_key.setdefault(assumption.key, assumption)
    return tuple(by_key.values())


def batching_assumptions(items_by_stage: Mapping[str, float]) -> list[Assumption]:
    """Return what a batch is taken to cost, if any stage's agents take several items each.

    One draw serves every stage, so the largest batch stands for all.
    """
    items = max(items_by_stage.values(), default=1)
    if items < _LEAST_BATCH_ITEMS:
        return []
    low, high = (units.count(items**exponent) for exponent in BATCH_EXPONENTS)
    value = f"{units.count(items)} items in one agent are {low} to {high} times the work of one"
    return [Assumption(BATCHING, value, "guess")]


def stages_sized_by_role(workflow: Workflow) -> list[str]:
    """Return the stages whose tokens come from their role, in the order of the assumptions."""
    name_by_key = {_role_key(stage.name): stage.name for stage in workflow.stages}
    return [name_by_key[entry.key] for entry in assumptions_of(workflow) if entry.source == "role"]


def _role_key(stage_name: str) -> str:
    return f"{stage_name}.role"


def _roles_in_use(workflow: Workflow) -> list[Assumption]:
    """Return the role of each stage that has nothing else to go by."""
    return [
        Assumption(_role_key(stage.name), stage.options.role, "role")
        for stage in estimated_stages(workflow)
        if not stage.options.expect.sets_size
    ]


def estimated_stages(workflow: Workflow) -> list[Stage]:
    """Return the stages whose size neither the user nor real agents have given."""
    return [
        stage
        for stage in workflow.stages
        if not stage.options.usage.sets_size and not workflow.is_measured(stage.name)
    ]


def _expectations(workflow: Workflow) -> list[Assumption]:
    """Return the expected figures that decide the size of a stage."""
    assumptions = []
    for stage in estimated_stages(workflow):
        for key in FIGURES:
            figure = getattr(stage.options.expect, key)
            if figure is not None:
                assumptions.append(Assumption(f"{stage.name}.{key}", f"{figure:g}", Source.EXPECTED.value))
    return assumptions


def _scaled_stages(workflow: Workflow) -> list[int]:
    """Return the places of the stages whose tokens depend on their model and effort."""
    places = []
    for place, stage in enumerate(workflow.stages):
        usage = stage.options.usage
        if not (usage.sets_size or usage.displayed_tokens or usage.duration):
            places.append(place)
    return places


def _relatives(workflow: Workflow) -> list[Assumption]:
    """Return the models that have no real runs of their own, each with the one that it takes after."""
    assumptions = []
    for place in _scaled_stages(workflow):
        model_id = workflow.models[place].id
        fitted_on = workflow.calibration.size_of(model_id).fitted_on
        if workflow.profiles[place].model_sd and fitted_on != model_id:
            value = f"as on {units.model(fitted_on)}, with more doubt"
            assumptions.append(Assumption(f"tokens on {units.model(model_id)}", value, "default"))
    return assumptions


def _efforts(workflow: Workflow) -> list[Assumption]:
    """Return what each effort is taken to cost, beside the effort at which real agents were measured."""
    ends_by_kind: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    for place in _scaled_stages(workflow):
        ratio = workflow.profiles[place].effort_ratio
        if ratio != 1:
            # A model's own default is nothing that the user chose, so only the full list shows it.
            source = "published ratios" if workflow.asked_efforts[place] else "default"
            ends = effort_factor(np.array(ratio), np.array([-Z90, Z90]))
            ends_by_kind[workflow.efforts[place], source].extend(ends)

    assumptions = []
    for (level, source), ends_seen in ends_by_kind.items():
        value = f"{units.ratio(min(ends_seen))} to {units.ratio(max(ends_seen))} the work"
        key = f"default effort {level}" if source == "default" else f"effort {level}"
        assumptions.append(Assumption(key, value, source))
    return assumptions


def _definitions(workflow: Workflow) -> list[Assumption]:
    """Return what the files of the agent types in use say of their model, effort, cache and turns."""
    assumptions = []
    for stage, definition in zip(workflow.stages, workflow.definitions, strict=True):
        for key in ("model", "effort", "cache_ttl", "max_turns"):
            value = getattr(definition, key)
            if value and definition.file:
                path = f"agent_types.{stage.options.agent_type}.{key}"
                assumptions.append(Assumption(path, str(value), definition.file))
    return assumptions


def _session(settings: Settings) -> list[Assumption]:
    """Return the settings that every forecast depends on."""
    given = settings.model_fields_set
    prices = "your rates" if "prices" in given else f"list, checked {facts()['checked']}"
    values = {
        "model": settings.model,
        "concurrency": settings.slots,
        "cache_ttl": settings.cache_ttl_of(None),
        "stagger": f"{settings.stagger:g}s",
        "client": settings.client,
        "prices": prices,
    }
    assumptions = []
    for key, value in values.items():
        source = "yours" if key in given else "default"
        assumptions.append(Assumption(key, str(value), source))
    return assumptions
