"""The facts about a script's sizes and models that a gate or a reader needs beside its price."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from wfsim.model import units
from wfsim.model.model_names import agent_model
from wfsim.model.naming import phase_title
from wfsim.model.quantity import Unit
from wfsim.model.settings import Settings
from wfsim.model.sizes import Size
from wfsim.model.stage import Stage
from wfsim.model.workflow import Notice
from wfsim.script.discover.input import Input
from wfsim.script.discover.stages import Naming


def sizes(inputs: Sequence[Input], naming: Naming) -> tuple[Size, ...]:
    """Return what is known of each input that is a list or a count."""
    return tuple(_size_of(one, naming) for one in inputs if one.is_length)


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


def _size_of(one: Input, naming: Naming) -> Size:
    bounds = [bound for bound in (one.most, one.cap) if bound is not None]
    first_consumer = list(one.effect)[:1]
    return Size(
        key=one.name,
        quantity=one.quantity,
        source=one.source,
        is_open_ended=one.is_open_ended and not one.is_set,
        stage=naming.name_at(one.origin) if one.origin else None,
        is_per_agent=one.quantity.unit is not Unit.COUNT,
        consumers=tuple(naming.name_at(origin) for origin in first_consumer),
        most=min(bounds, default=None),
        is_cut=one.is_cut,
        globs=one.files.globs,
        is_subset=one.files.is_subset,
        hint=one.hint,
    )
