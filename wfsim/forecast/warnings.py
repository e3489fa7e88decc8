"""What a forecast warns of, each with its cause and remedy."""

from __future__ import annotations

from collections.abc import Iterator

from wfsim.forecast.finishing import MOST_RELAUNCHES
from wfsim.forecast.limits import CALLS_PER_AGENT, advisor_tariff, advisor_usd
from wfsim.forecast.outcomes import MEASURES
from wfsim.forecast.results import Estimate, OversizedRuns
from wfsim.model import client, units
from wfsim.model.arrays import Bools
from wfsim.model.model_names import asked_model, chosen_model, permitted_model
from wfsim.model.prices import stand_in
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread
from wfsim.model.workflow import Notice, Workflow
from wfsim.runtime.allowance import can_wait

_NOTABLE_GIVES_UP_CHANCE = 0.01
_NOTABLE_FAIL_CHANCE = 0.01
_NOTABLE_ITEM_USD = 0.001

_GIVE_RATES = "Give its rates with --set prices=..., in the shape of modelPricing."


def warnings_of(estimate: Estimate) -> tuple[Notice, ...]:
    """Return the warnings that an estimate's figures call for, and then those from reading its workflow."""
    checks = (
        _open_ended,
        _agent_cap,
        _item_cap,
        _prompt_too_long,
        _uncaught_throw,
        _never_finishes,
        _budget,
        _plugin_cap,
        _usage_limit,
        _rate_limit,
        _unattended,
        _large_workflow,
        _idle_settings,
    )
    found = [notice for check in checks for notice in check(estimate)]
    return (*found, *setting_warnings(estimate), *estimate.workflow.notices)


def _runs(chance: float) -> str:
    """Return a chance as the start of a sentence: `All runs`, `32% of runs`."""
    return units.runs(chance).capitalize()


def _runs_at_a_cap(chance: float) -> str:
    """Return the start of a sentence on a client's cap. `All runs` would seem to include those of a split."""
    if chance == 1:
        return "As one run, it would"
    return _runs(chance)


def _open_ended(estimate: Estimate) -> Iterator[Notice]:
    """Yield the price of an item for each list that nothing bounds."""
    for open_list in estimate.open_ended:
        usd = open_list.usd_per_item
        effect = f"each one more adds about {units.usd(usd.p50)} (high: {units.usd(usd.p90)})"
        if usd.p90 < _NOTABLE_ITEM_USD:
            effect = "more add next to nothing"
        elif usd.is_point:
            effect = f"each one more adds {units.usd(usd.p50)}"
        unbounded = f"The workflow sets no limit on `{open_list.key}`"
        yield Notice.with_flag_remedy(
            "price_per_item",
            cause=f"{unbounded}: this assumes {open_list.assumed}, and {effect}.",
            remedy=f"Give its real size, as in `{open_list.example_flag}`.",
        )


def _agent_cap(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.chance.agent_cap
    if not chance:
        return
    loss = _loss(estimate, estimate.outcomes.agent_cap)
    parts = [f"{_runs_at_a_cap(chance)} reach the {client.MAX_AGENTS:,}-agent cap and {loss}."]
    if estimate.without_limits:
        parts.append(_size_of(estimate.without_limits, has_plan=estimate.split is not None))
    parts.append("A relaunch does not help: split the work into runs, or give each agent several items.")
    yield Notice("agent_cap", " ".join(parts), cause=parts[0])


def _item_cap(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.chance.item_cap
    if not chance:
        return
    loss = _loss(estimate, estimate.outcomes.item_cap)
    who = _runs_at_a_cap(chance)
    parts = [f"{who} give one fan-out more than {client.MAX_ITEMS:,} items, which throws, and {loss}."]
    if estimate.without_limits and not estimate.chance.agent_cap:  # or that warning has said it
        parts.append(_size_of(estimate.without_limits, has_plan=estimate.split is not None))
    parts.append("Split the work into runs, or give each agent several items.")
    yield Notice("item_cap", " ".join(parts), cause=parts[0])


def _size_of(oversized: OversizedRuns, *, has_plan: bool) -> str:
    """Return what finishing would take. A plan has a cost of its own, and two figures would confuse."""
    agents = oversized.agents.p50
    if oversized.agents.p10 < oversized.agents.p90:
        agents = units.significant(agents, 2)
    if has_plan:
        return f"Finishing would take about {units.count(agents)} agents."
    return f"Finishing would take about {units.count(agents)} agents and {units.usd(oversized.usd.p50)}."


def _loss(estimate: Estimate, concerned: Bools) -> str:
    """Return what the runs concerned lose: the stages that most of them never reach, if there are any."""
    reached_shares = (estimate.outcomes.stage_agents[:, concerned] > 0).mean(axis=1)
    missing = []
    for stage, share in zip(estimate.stages, reached_shares, strict=True):
        if share < 0.5:
            missing.append(f"`{stage.name}`")
    if missing:
        return f"end without {units.listed(missing, 3)}"
    return "leave work undone"


def _prompt_too_long(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.chance.prompt_too_long
    if not chance:
        return
    reader = max(estimate.stages, key=lambda stage: stage.read_tokens)
    who = "an agent"
    if reader.read_tokens:
        who = f"`{reader.name}`, which reads {units.tokens(reader.read_tokens)} tokens,"
    message = (
        f"In {units.runs(chance)} the prompt of {who} is over its model's window, and it fails. "
        "Summarise in rounds, or give it less to read."
    )
    yield Notice("prompt_too_long", message)


def _uncaught_throw(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.chance.uncaught_throw
    if not chance:
        return
    if any(stage.options.schema_miss_rate for stage in estimate.workflow.stages):
        times = units.counted(estimate.workflow.settings.structured_output_attempts, "time")
        cause = f"An agent that misses its schema {times} throws; in a fan-out that is only a null."
    else:
        cause = "The script throws on some of the answers that its agents could give, such as a null."
    yield Notice("uncaught_throw", f"{_runs(chance)} fail on a throw that nothing catches. {cause}")


def _never_finishes(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.to_finish.gives_up_chance
    if chance < _NOTABLE_GIVES_UP_CHANCE:
        return
    message = (
        f"{_runs(chance)} still have a failed agent after {MOST_RELAUNCHES} relaunches, "
        "where the cost to finish stops counting. If a few nulls do no harm, go by the cost of one launch."
    )
    yield Notice("never_finishes", message)


def _budget(estimate: Estimate) -> Iterator[Notice]:
    cap_usd = estimate.workflow.settings.max_budget_usd
    if cap_usd is None or not estimate.chance.budget:
        return
    cap = f"the {units.exact_usd(cap_usd)} cap"
    risk = estimate.budget
    if risk is None:
        message = (
            f"{_runs(estimate.chance.budget)} go over {cap} with their last response: "
            "they complete, but `claude -p` exits with 1."
        )
        yield Notice("budget", message)
        return
    uncut_usd = Spread.of(estimate.job.usd[estimate.outcomes.killed])
    cause = (
        f"{_runs(risk.kill_chance)} are killed at {cap}, "
        f"typically with {units.percent(risk.work_left_share.p50)} of the work undone."
    )
    message = (
        f"{cause} They end {units.usd(risk.overshoot_usd.p50)} over it, "
        f"with {units.usd(risk.lost_usd.p50)} spent on agents that never return. "
        f"With no cap they would cost about {units.usd(uncut_usd.p50)}."
    )
    yield Notice("budget", message, cause=cause)


def _plugin_cap(estimate: Estimate) -> Iterator[Notice]:
    risk = estimate.cap
    if risk is None or risk.spent_usd is None or risk.rest_usd is None:
        return
    message = (
        f"The plugin's {units.exact_usd(risk.usd)} cap stops {units.runs(risk.chance)}, typically at "
        f"{units.usd(risk.spent_usd.p50)}. Finished agents are kept, and finishing would cost about "
        f"{units.usd(risk.rest_usd.p50)} more (high: {units.usd(risk.rest_usd.p90)})."
    )
    yield Notice("cap", message)


def _usage_limit(estimate: Estimate) -> Iterator[Notice]:
    use = estimate.usage_limit
    if use is None or not estimate.chance.usage_limit:
        return
    parts = [f"{_runs(estimate.chance.usage_limit)} reach your usage limit."]
    if use.wait_s:
        wait = units.spoken_duration(use.wait_s.p50)
        who = (
            "Their"
            if use.wait_chance == estimate.chance.usage_limit
            else f"In {units.runs(use.wait_chance)} the"
        )
        parts.append(f"{who} agents wait about {wait} for the reset.")
    cause = " ".join(parts)
    if use.fail_chance:
        why = _why_no_wait(estimate.workflow.settings, some_runs_wait=use.wait_chance > 0)
        parts.append(f"In {units.runs(use.fail_chance)} the remaining agents fail: {why}.")
    if use.fail_chance >= _NOTABLE_FAIL_CHANCE or not use.wait_s:
        cause = " ".join(parts)
    if use.wait_s:
        parts.append("Those that a wait interrupts start over on a cold cache.")
    parts.append("Start after the reset, or run a part.")
    yield Notice("usage_limit", " ".join(parts), cause=cause)


def _why_no_wait(settings: Settings, *, some_runs_wait: bool) -> str:
    """Return why agents fail at the usage limit instead of waiting for its reset."""
    if settings.usage_limit and not settings.usage_limit.auto_continue:
        return "autoContinueAtUsageLimit is off"
    if not client.is_at_least(settings.client, client.WAITS_AT_USAGE_LIMIT_SINCE):
        return f"Claude Code waits only from {client.WAITS_AT_USAGE_LIMIT_SINCE} on"
    if not can_wait(settings):
        return "only an interactive session waits"
    if some_runs_wait:
        return "a run waits only twice, and only for a reset within 24 hours"
    return "a run waits only for a reset within 24 hours"


def _rate_limit(estimate: Estimate) -> Iterator[Notice]:
    risk = estimate.rate_limit
    if risk is None or not risk.chance:
        return
    worst = max(risk.peaks, key=lambda peak: peak.high_load)
    remedy = "Even one at a time exceeds it."
    if risk.safe_concurrency:
        remedy = f"Up to {units.counted(risk.safe_concurrency, 'agent')} at a time stay within it."
    cause = (
        f"{_runs(risk.chance)} exceed a rate limit: {units.model(worst.model)} peaks at up to "
        f"{units.tokens(worst.peak.p90)} {MEASURES[worst.measure]} a minute, of {units.tokens(worst.limit)}."
    )
    message = f"{cause} The time allows for that, but an agent fails after 3 minutes of refusals. {remedy}"
    yield Notice("rate_limit", message, cause=cause)


def _unattended(estimate: Estimate) -> Iterator[Notice]:
    """Yield the traps of running a workflow under `claude -p`."""
    settings = estimate.workflow.settings
    if not settings.is_unattended:
        return
    too_slow_chance = float((estimate.outcomes.seconds > client.BACKGROUND_CEILING_S).mean())
    if too_slow_chance:
        message = (
            f"{_runs(too_slow_chance)} take over 10 minutes, when `claude -p` kills a workflow. "
            "Set CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0, as this forecast assumes."
        )
        yield Notice("background_ceiling", message)
    if settings.max_budget_usd is not None:
        message = "A run that the cap kills still reports `success` and exits with 0. Check its record."
        yield Notice("killed_reports_success", message)
    yield Notice("bare", "Leave out `--bare`: it offers no Workflow tool.")
    yield Notice("max_turns", "Do not rely on `--max-turns`: it does not reach a workflow's agents.")


def _large_workflow(estimate: Estimate) -> Iterator[Notice]:
    chance = estimate.chance.large_workflow_warning
    if not chance:
        return
    agents = client.large_workflow_agents(estimate.workflow.settings.size_guideline)
    when = "will show" if chance == 1 else "may show"
    message = (
        f"Claude Code {when} its Large workflow warning "
        f"(over {agents} agents or {units.tokens(client.LARGE_DISPLAYED_TOKENS)} displayed tokens). It stops nothing."
    )
    yield Notice("large_workflow", message)


def _idle_settings(estimate: Estimate) -> Iterator[Notice]:
    """Yield a warning for each setting that the user gave and that does not move the forecast."""
    workflow = estimate.workflow
    if workflow.settings.fast and not any(tariff.is_fast for tariff in workflow.tariffs):
        message = "Fast mode changes nothing here: these models, or this provider, do not have it."
        yield Notice("fast_unavailable", message)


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
