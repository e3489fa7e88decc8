"""What a report or a gate needs to know of a script beside its price: its inputs, sizes, assumptions and notices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from wfsim.model import units
from wfsim.model.errors import BadValueError, InputError
from wfsim.model.model_names import agent_model
from wfsim.model.naming import phase_title
from wfsim.model.prices import OUTPUT, tariff_for
from wfsim.model.roles import calibration
from wfsim.model.settings import Settings
from wfsim.model.stage import Stage
from wfsim.model.workflow import Assumption, Notice
from wfsim.script.discover.input import ScriptInput, job_of
from wfsim.script.discover.outline import Outline
from wfsim.script.overrides import Changes
from wfsim.script.sandbox.execution import LONGEST_LIST


def inputs_by_cost(
    outline: Outline, stages: Sequence[Stage], settings: Settings, changes: Changes
) -> list[ScriptInput]:
    """Return the inputs, the one that moves the cost most first. Raises InputError for an unpriced model."""
    agent_costs = [_relative_cost(stage, settings, changes) for stage in stages]

    def cost_moved(one: ScriptInput) -> float:
        stage_at = outline.naming.stage_at
        return sum(calls * agent_costs[stage_at(origin)] for origin, calls in one.effect.items())

    return sorted(changes.inputs.values(), key=cost_moved, reverse=True)


def work_unit(inputs: Sequence[ScriptInput]) -> str:
    """Return what the script's job is counted in, such as `files`."""
    job = job_of(inputs)
    if not job or job == "args":
        return "items"
    return job.rpartition(".")[2]


def assumptions(
    outline: Outline,
    *,
    stages: Sequence[Stage],
    sources: Sequence[Assumption],
    changes: Changes,
) -> tuple[Assumption, ...]:
    """Return the args, roles and settings that the forecast rests on. What `--set` replaced is left out."""
    found = []
    for inferred in outline.inferred:
        if inferred.key not in changes.args and inferred.key not in changes.inputs:
            found.append(inferred)
    for key, value in changes.args.items():
        found.append(Assumption(key, value, "yours"))
    for stage in stages:
        source = "yours" if changes.has_set("agents", stage.name, "role") else "role"
        found.append(Assumption(f"{stage.name}.role", stage.options.role, source))
    for setting in sources:
        if not changes.has_set("settings", *setting.key.split(".")):
            found.append(setting)
    return tuple(found)


def notices(outline: Outline, inputs: Sequence[ScriptInput]) -> tuple[Notice, ...]:
    """Return the outline's notices, and one for each input that was set higher than it can go."""
    found = list(outline.notices)
    for one in inputs:
        if not one.is_set:
            continue
        if one.max_items is not None and one.quantity.high > one.max_items:
            message = (
                f"The script's schema allows at most {one.max_items:,} in `{one.key}`, so no list is longer."
            )
            found.append(Notice("input_bounded", message))
        elif one.is_cut:
            message = f"`{one.key}` is cut to {LONGEST_LIST:,}, the longest list that wfsim makes up."
            found.append(Notice("input_bounded", message))
    return tuple(found)


def _relative_cost(stage: Stage, settings: Settings, changes: Changes) -> float:
    """Return roughly what one of a stage's agents costs beside others. Raises InputError if unpriced."""
    model = agent_model(settings, stage.options.model, stage.options.agent_type)
    if stage.options.model == model.written:
        section, *path = ("agents", stage.name, "model")
    else:
        section, *path = ("settings", _setting_that_names(model.written, settings))
    if changes.has_set(section, *path):  # an unknown name in a flag is a slip, which the user can correct
        settings = settings.model_copy(update={"unknown_models_like": None})
    try:
        output_rate = tariff_for(model, settings).rates[OUTPUT]
    except BadValueError as error:
        raise InputError(changes.locate(section)(tuple(path), error)) from None
    return output_rate * calibration().roles[stage.options.role].requests


def _setting_that_names(model: str, settings: Settings) -> str:
    for key, value in vars(settings).items():
        if value == model:
            return key
    return "model"


def with_stages(one: ScriptInput, outline: Outline) -> ScriptInput:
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


def ignored_phase_models(
    phase_models: Mapping[str, str], stages: Sequence[Stage], settings: Settings
) -> Iterator[Notice]:
    """Yield a warning for each phase whose agents do not run on the model that `meta.phases` shows for it."""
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
            message = (
                f"`meta.phases` shows the model {shown} for `{title}`, but that is only displayed: "
                f"{units.listed([f'`{name}`' for name in billed])} will run on "
                f"{units.listed(list(dict.fromkeys(billed.values())))}. Pass `model` to agent()."
            )
            yield Notice("phase_model_ignored", message)
