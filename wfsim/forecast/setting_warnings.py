"""Warnings that an agent's model, or its price, is not what the workflow would lead one to expect."""

from __future__ import annotations

from collections.abc import Iterator

from wfsim.forecast.advisor import CALLS_PER_AGENT, advisor_tariff, advisor_usd
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.model_names import asked_model, chosen_model, permitted_model
from wfsim.model.prices import stand_in
from wfsim.model.spread import Spread
from wfsim.model.workflow import Notice, Workflow

_GIVE_RATES = "Give its rates with --set prices=..., in the shape of modelPricing."


def setting_warnings(estimate: Estimate) -> list[Notice]:
    """Return each such warning once."""
    workflow = estimate.workflow
    found = [
        *_advisor(estimate),
        *_assumed_prices(workflow),
        *_restricted_models(workflow),
        *_overruled_models(workflow),
        *_overruled_session(workflow),
    ]
    return list(dict.fromkeys(found))


def _assumed_prices(workflow: Workflow) -> Iterator[Notice]:
    for model, tariff in zip(workflow.models, workflow.tariffs, strict=True):
        if model.is_assumed:
            cause = (
                f"A deployment is priced as {units.model(model.id)}, since `{model.family}` points at it "
                f"and its name shows no model: `{model.written}`."
            )
            remedy = "If it is another model, name that one with --set model=ID, or in modelOverrides."
            yield Notice.with_flag_remedy("assumed_model", cause=cause, remedy=remedy)
        elif tariff.source == "assumed":
            like = units.model(stand_in(model, workflow.settings).id)
            cause = (
                f"`{model.written}` has no known price, so it is priced like {like}. "
                "Claude Code sends the name as it stands: if it is misspelt, those agents fail."
            )
            yield Notice.with_flag_remedy("unknown_model", cause=cause, remedy=_GIVE_RATES)


def _restricted_models(workflow: Workflow) -> Iterator[Notice]:
    settings = workflow.settings
    for stage, model in zip(workflow.stages, workflow.models, strict=True):
        asked = asked_model(settings, stage.options.model, stage.options.agent_type)
        if asked is None or permitted_model(asked, settings) == asked:
            continue
        if chosen_model(asked, settings).id != model.id:
            message = f"availableModels rules out `{asked}`, so its agents run on {units.model(model.id)}."
            yield Notice("model_restricted", message)


def _overruled_models(workflow: Workflow) -> Iterator[Notice]:
    """Yield a warning if a variable that holds for every agent takes the place of a model that a call names."""
    settings = workflow.settings
    if settings.is_in_force("force_subagent_model"):
        variable = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
    elif settings.is_in_force("workflow_subagent_model"):
        variable = "CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL"
    else:
        return
    for stage, model, definition in zip(workflow.stages, workflow.models, workflow.definitions, strict=True):
        named = stage.options.model or definition.model
        if (
            named
            and named.lower() not in ("inherit", model.family)
            and chosen_model(named, settings).id != model.id
        ):
            message = f"{variable} overrules `{named}`, so its agents run on {units.model(model.id)}."
            yield Notice("model_overruled", message)


def _overruled_session(workflow: Workflow) -> Iterator[Notice]:
    """Yield a warning if the user gave a `model`, and one of Claude Code's variables keeps every agent off it."""
    sources = {own.key: own.source for own in workflow.assumptions}
    settings = workflow.settings
    session_id = chosen_model(settings.model, settings).id
    if sources.get("model", "yours") != "yours" or any(model.id == session_id for model in workflow.models):
        return
    for key in ("workflow_subagent_model", "subagent_model"):
        if settings.is_in_force(key) and sources.get(key, "").startswith("CLAUDE_CODE"):
            message = f"No agent runs on `{settings.model}`: {sources[key]} comes first. Add --set {key}=null"
            yield Notice("model_overruled", message)


def _advisor(estimate: Estimate) -> Iterator[Notice]:
    settings = estimate.workflow.settings
    tariff = advisor_tariff(settings)
    if tariff:
        usd = Spread.of(advisor_usd(settings, estimate.outcomes))
        message = (
            f"The figures leave out the advisor, {units.model(tariff.model)}: about {units.usd(usd.p50)} more "
            f"if each agent asks it {CALLS_PER_AGENT} times, which is a guess. `/advisor off` prevents it."
        )
        yield Notice("advisor", message)
