"""What a forecast rests on, and what it leaves out."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from wfsim.model import units
from wfsim.model.inputs import Assumption, Source
from wfsim.model.model_names import facts
from wfsim.model.quantity import Z90
from wfsim.model.roles import BATCH_EXPONENTS
from wfsim.model.settings import Settings
from wfsim.model.stage import FIGURES, Stage
from wfsim.model.workflow import Workflow
from wfsim.runtime.scaling import effort_factor

NOT_COUNTED = "the main conversation, permission waits, web search fees"
BATCHING = "batching"
"""The key of the assumption about what a batch of items costs."""
_LEAST_BATCH_ITEMS = 1.05


def assumptions_of(workflow: Workflow) -> tuple[Assumption, ...]:
    """Return one assumption for each key: a pilot's if there is one, else the workflow's own, else a default."""
    roles = []
    expected = []
    for stage in estimated_stages(workflow):
        if not stage.options.expect.sets_size:  # it has nothing else to go by
            roles.append(Assumption(f"{stage.name}.role", stage.options.role, "role"))
        for key in FIGURES:
            figure = getattr(stage.options.expect, key)
            if figure is not None:
                expected.append(Assumption(f"{stage.name}.{key}", f"{figure:g}", Source.EXPECTED.value))

    own = [entry for entry in workflow.assumptions if entry.source != "role" or entry in roles]
    own += [constant.assumption for constant in workflow.constants]
    by_key: dict[str, Assumption] = {}
    defaults = (*_scalings(workflow), *_session(workflow.settings))
    for assumption in (*own, *expected, *roles, *_definitions(workflow), *defaults):
        by_key.setdefault(assumption.key, assumption)
    return tuple(by_key.values())


def batching_assumptions(items: float) -> list[Assumption]:
    """Return what a batch of so many items is taken to cost. One draw serves every stage, so one batch will do."""
    if items < _LEAST_BATCH_ITEMS:
        return []
    low, high = (units.count(items**exponent) for exponent in BATCH_EXPONENTS)
    value = f"{units.count(items)} items in one agent are {low} to {high} times the work of one"
    return [Assumption(BATCHING, value, "guess")]


def stages_sized_by_role(workflow: Workflow) -> list[str]:
    """Return the stages whose tokens come from their role, in the order of the assumptions."""
    return [entry.key.removesuffix(".role") for entry in assumptions_of(workflow) if entry.source == "role"]


def estimated_stages(workflow: Workflow) -> list[Stage]:
    """Return the stages whose size neither the user nor real agents have given."""
    return [
        stage
        for stage in workflow.stages
        if not stage.options.usage.sets_size and not workflow.is_measured(stage.name)
    ]


def _scalings(workflow: Workflow) -> list[Assumption]:
    """Return what each effort is taken to cost, and what the models with no real runs of their own take after.

    Both are beside the real agents that were measured, and hold for the stages whose tokens the user has not fixed.
    """
    ends_by_effort: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    relatives = []
    for place, (stage, profile) in enumerate(zip(workflow.stages, workflow.profiles, strict=True)):
        usage = stage.options.usage
        if usage.sets_size or usage.displayed_tokens or usage.duration:
            continue
        if profile.effort_ratio != 1:
            # A model's own default is nothing that the user chose, so only the full list shows it.
            source = "published ratios" if workflow.asked_efforts[place] else "default"
            ends = effort_factor(np.array(profile.effort_ratio), np.array([-Z90, Z90]))
            ends_by_effort[workflow.efforts[place], source].extend(ends)
        model_id = workflow.models[place].id
        fitted_on = workflow.calibration.size_of(model_id).fitted_on
        if profile.model_sd and fitted_on != model_id:
            value = f"as on {units.model(fitted_on)}, with more doubt"
            relatives.append(Assumption(f"tokens on {units.model(model_id)}", value, "default"))

    efforts = []
    for (level, source), ends_seen in ends_by_effort.items():
        value = f"{units.ratio(min(ends_seen))} to {units.ratio(max(ends_seen))} the work"
        key = f"default effort {level}" if source == "default" else f"effort {level}"
        efforts.append(Assumption(key, value, source))
    return efforts + relatives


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
    return [
        Assumption(key, str(value), "yours" if key in given else "default") for key, value in values.items()
    ]
