"""Finds what a forecast should warn of. `wfsim.notices` has the words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wfsim.forecast.job import NEAR_ZERO_USD
from wfsim.forecast.limits import CALLS_PER_AGENT, MOST_RELAUNCHES, advisor_tariff, advisor_usd
from wfsim.forecast.results import Estimate, WindowShare
from wfsim.forecast.throttle import MEASURES
from wfsim.model import client
from wfsim.model.arrays import Bools
from wfsim.model.model_names import asked_model, chosen_model, permitted_model
from wfsim.model.notice import Notice, Rank, ranked
from wfsim.model.prices import stand_in
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread, tidy
from wfsim.notices import about_forecast, about_prices
from wfsim.runtime.allowance import can_wait

_NOTABLE_GIVES_UP_CHANCE = 0.01
_NOTABLE_RELAUNCH_CHANCE = 0.005
_CAUSES_OF_A_THROW = ("script_throws", "script_hangs", "missing_workflow")


def warnings_of(estimate: Estimate) -> tuple[Notice, ...]:
    """Return the warnings that an estimate's figures call for, each once, and then those from reading its workflow."""
    checks = (_size, _errors, _dollar_caps, _other_limits, _client, _prices, _overruled_models)
    found = dict.fromkeys(notice for check in checks for notice in check(estimate))
    return (*found, *estimate.workflow.notices)


def _size(estimate: Estimate) -> Iterator[Notice]:
    """Yield the price of an item for each list that nothing bounds, and then the client's caps that a run meets."""
    for open_list in estimate.open_ended:
        yield about_forecast.price_per_item(
            key=open_list.key,
            assumed=str(open_list.assumed),
            usd=open_list.usd_per_item,
            flag=open_list.example_flag,
        )

    # Only the first cap gives the size of the whole job.
    whole = estimate.without_limits
    agents = whole.agents if whole else None
    # A plan to split the job has a cost of its own, and two figures would confuse.
    usd = whole.usd if whole and not estimate.split else None
    if chance := estimate.chance.agent_cap:
        lost = _lost_stages(estimate, estimate.outcomes.agent_cap)
        yield about_forecast.agent_cap(chance=chance, lost_stages=lost, agents=agents, usd=usd)
        agents = usd = None
    if chance := estimate.chance.item_cap:
        lost = _lost_stages(estimate, estimate.outcomes.item_cap)
        yield about_forecast.item_cap(chance=chance, lost_stages=lost, agents=agents, usd=usd)


def _lost_stages(estimate: Estimate, concerned: Bools) -> list[str]:
    """Return the stages that most of the runs concerned never reach."""
    reached_shares = (estimate.outcomes.stage_agents[:, concerned] > 0).mean(axis=1)
    return [stage.name for stage, share in zip(estimate.stages, reached_shares, strict=True) if share < 0.5]


def _errors(estimate: Estimate) -> Iterator[Notice]:
    """Yield the errors that end a run, or that no relaunch gets past."""
    if chance := estimate.chance.prompt_too_long:
        reader = max(estimate.stages, key=lambda stage: stage.read_tokens)
        yield about_forecast.prompt_too_long(chance=chance, stage=reader.name, read_tokens=reader.read_tokens)

    workflow = estimate.workflow
    if chance := estimate.chance.uncaught_throw:
        misses_schemas = any(stage.options.schema_miss_rate for stage in workflow.stages)
        yield about_forecast.uncaught_throw(
            chance=chance,
            schema_attempts=workflow.settings.structured_output_attempts if misses_schemas else None,
            is_explained=any(notice.code in _CAUSES_OF_A_THROW for notice in workflow.notices),
        )

    chance = estimate.to_finish.gives_up_chance
    if chance >= _NOTABLE_GIVES_UP_CHANCE:
        yield about_forecast.never_finishes(chance=chance, relaunches=MOST_RELAUNCHES)


def _dollar_caps(estimate: Estimate) -> Iterator[Notice]:
    """Yield what `max_budget_usd` does to a run, and what the plugin's cap does."""
    budget_usd = estimate.workflow.settings.max_budget_usd
    if budget_usd is not None and (risk := estimate.budget):
        yield about_forecast.budget(
            chance=risk.kill_chance,
            cap_usd=budget_usd,
            undone_share=risk.work_left_share.p50,
            over_usd=risk.overshoot_usd.p50,
            lost_usd=risk.lost_usd.p50,
            uncut_usd=Spread.of(estimate.job.usd[estimate.outcomes.killed]).p50,
            agent_cap_chance=tidy((estimate.outcomes.killed & estimate.outcomes.agent_cap).mean()),
        )
    elif budget_usd is not None and estimate.chance.budget:
        yield about_forecast.budget_passed_at_the_end(chance=estimate.chance.budget, cap_usd=budget_usd)

    cap = estimate.cap
    if cap and cap.spent_usd and cap.rest_usd:
        resumable_chance = estimate.chance.finishes - cap.unstopped_chance
        yield about_forecast.cap(
            chance=cap.chance,
            cap_usd=cap.usd,
            spent_usd=cap.spent_usd,
            rest_usd=cap.rest_usd,
            unfinished_chance=round(cap.chance - resumable_chance, 9),
        )


def _other_limits(estimate: Estimate) -> Iterator[Notice]:
    """Yield a warning for a usage limit, and one for a rate limit, that some runs meet."""
    use = estimate.usage_limit
    if use and estimate.chance.usage_limit:
        yield about_forecast.usage_limit(
            chance=estimate.chance.usage_limit,
            wait_chance=use.wait_chance,
            wait_s=use.wait_s,
            fail_chance=use.fail_chance,
            why_no_wait=_why_no_wait(estimate.workflow.settings, some_runs_wait=use.wait_chance > 0),
        )

    risk = estimate.rate_limit
    if risk and risk.chance:
        worst = max(risk.peaks, key=lambda peak: peak.high_load)
        yield about_forecast.rate_limit(
            chance=risk.chance,
            model=worst.model,
            measure=MEASURES[worst.measure],
            peak=worst.peak.p90,
            limit=worst.limit,
            safe_concurrency=risk.safe_concurrency,
        )


def _why_no_wait(settings: Settings, *, some_runs_wait: bool) -> about_forecast.WhyNoWait:
    """Return why agents fail at the usage limit instead of waiting for its reset."""
    if settings.usage_limit and not settings.usage_limit.auto_continue:
        return "switched_off"
    if not client.is_at_least(settings.client, client.WAITS_AT_USAGE_LIMIT_SINCE):
        return "old_client"
    if not can_wait(settings):
        return "unattended"
    if some_runs_wait:
        return "waits_used_up"
    return "late_reset"


def _client(estimate: Estimate) -> Iterator[Notice]:
    """Yield the traps of running a workflow under `claude -p`, and the client's own warning."""
    settings = estimate.workflow.settings
    if settings.is_unattended:
        if chance := tidy((estimate.outcomes.seconds > client.BACKGROUND_CEILING_S).mean()):
            yield about_forecast.background_ceiling(chance=chance)
        if settings.max_budget_usd is not None:
            yield about_forecast.killed_reports_success()
        yield about_forecast.bare()
        yield about_forecast.max_turns()

    if chance := estimate.chance.large_workflow_warning:
        most_agents = client.large_workflow_agents(settings.size_guideline)
        yield about_forecast.large_workflow(chance=chance, most_agents=most_agents)


def _prices(estimate: Estimate) -> Iterator[Notice]:
    """Yield what the prices assume or leave out."""
    workflow = estimate.workflow
    settings = workflow.settings
    if settings.fast and not any(tariff.is_fast for tariff in workflow.tariffs):
        yield about_prices.fast_unavailable()

    if advisor := advisor_tariff(settings):
        usd = Spread.of(advisor_usd(settings, estimate.outcomes))
        yield about_prices.advisor(model=advisor.model, usd=usd.p50, calls_per_agent=CALLS_PER_AGENT)

    for model, tariff in zip(workflow.models, workflow.tariffs, strict=True):
        if model.is_assumed:
            yield about_prices.assumed_deployment(model=model.id, alias=model.family, written=model.written)
        elif tariff.source == "assumed":
            like = stand_in(model, settings)
            yield about_prices.unknown_model(written=model.written, priced_like=like.id)


def _overruled_models(estimate: Estimate) -> Iterator[Notice]:
    """Yield a warning for each model that was asked for and that agents do not get."""
    workflow = estimate.workflow
    settings = workflow.settings
    for stage, model in zip(workflow.stages, workflow.models, strict=True):
        asked = asked_model(settings, stage.options.model, stage.options.agent_type)
        if asked is None or permitted_model(asked, settings) == asked:
            continue
        if chosen_model(asked, settings).id != model.id:
            yield about_prices.model_restricted(asked=asked, model=model.id)

    # A variable that holds for every agent takes the place of a model that a call names.
    variable = None
    if settings.is_in_force("force_subagent_model"):
        variable = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
    elif settings.is_in_force("workflow_subagent_model"):
        variable = "CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL"
    for stage, model, definition in zip(workflow.stages, workflow.models, workflow.definitions, strict=True):
        named = stage.options.model or definition.model
        if not variable or not named or named.lower() in ("inherit", model.family):
            continue
        if chosen_model(named, settings).id != model.id:
            yield about_prices.model_overruled(variable=variable, asked=named, model=model.id)

    # One of Claude Code's variables may also keep every agent off the `model` that the user gave.
    sources = {own.key: own.source for own in workflow.assumptions}
    session_id = chosen_model(settings.model, settings).id
    if sources.get("model", "yours") != "yours" or any(model.id == session_id for model in workflow.models):
        return
    for key in ("workflow_subagent_model", "subagent_model"):
        if settings.is_in_force(key) and sources.get(key, "").startswith("CLAUDE_CODE"):
            variable = sources[key]
            yield about_prices.session_model_overruled(variable=variable, asked=settings.model, setting=key)


# The warnings as every report shows them: the risks by rank, and then the notes.


def main_risks(estimate: Estimate) -> list[Notice]:
    """Return the warnings that are risks, the gravest first."""
    return ranked(warning for warning in _all_warnings(estimate) if warning.rank is not Rank.NOTE)


def notes_of(estimate: Estimate) -> list[str]:
    """Return what is good to know, and is no risk."""
    return [warning.message for warning in _all_warnings(estimate) if warning.rank is Rank.NOTE]


def _all_warnings(estimate: Estimate) -> list[Notice]:
    """Return an estimate's warnings, with the two that its JSON gives as figures: `to_finish` and `windows`."""
    found = list(estimate.warnings)
    if relaunches := about_relaunches(estimate):
        found.append(relaunches)
    window = tightest_window(estimate.windows)
    if window and may_run_out(window):
        found.append(about_window(window))
    return found


def about_relaunches(estimate: Estimate) -> Notice | None:
    """Return what relaunches add to the job's cost, or None if hardly any run needs one. JSON has it as `to_finish`."""
    chance = estimate.to_finish.relaunch_chance
    if chance < _NOTABLE_RELAUNCH_CHANCE:
        return None
    job_usd = estimate.job.usd.mean()
    waste_usd = max(estimate.to_finish.usd.mean - job_usd, 0)
    return about_forecast.relaunches(
        relaunch_chance=chance,
        extra_usd=waste_usd / chance,
        waste_share=waste_usd / max(job_usd, NEAR_ZERO_USD),
    )


def tightest_window(shares: Sequence[WindowShare]) -> WindowShare | None:
    """Return the window that is likeliest to run out or, where they are alike, that the job takes most of."""
    return max(shares, key=lambda own: (round(1 - own.fits_chance, 1), own.share.p50), default=None)


def may_run_out(own: WindowShare) -> bool:
    """Return whether the window runs out under the job often enough to say so."""
    return own.fits_chance < about_forecast.NEARLY_SURE


def about_window(own: WindowShare) -> Notice:
    """Return a job's share of a window, and whether it fits, as a warning."""
    return about_forecast.window(
        chance=1 - own.fits_chance, kind=own.kind, share=own.share.p50, left=own.left
    )
