"""What to do about a forecast. Each step needs a reason in the figures, so a small sound job gets none."""

from __future__ import annotations

from collections.abc import Iterator

from wfsim.forecast.assumptions import estimated_stages
from wfsim.forecast.results import Advice, Estimate
from wfsim.forecast.warnings import may_run_out, tightest_window
from wfsim.model import units
from wfsim.model.notice import SERIOUS_CHANCE, Rank
from wfsim.model.overrides import set_flag
from wfsim.notices.about_forecast import WINDOW_NAMES
from wfsim.report import headline
from wfsim.report.blocks import Step
from wfsim.shell import quoted

_NOTABLE_COST_CHANGE = 0.05
_NOTABLE_TIME_CHANGE = 0.1
_NOTABLE_SAVING_USD = 1.0
_NOTABLE_SAVING_S = 600
_LARGE_SAVING_SHARE = 0.3
_WIDE_RANGE_USD = 50.0
_PILOT_ITEMS = 3
_LEAST_AGENTS_FOR_A_PILOT = 15
"""In one stage. With fewer, a pilot is much of the job."""


def next_steps(estimate: Estimate) -> list[Step]:
    """Return the steps that the figures call for, the best first.

    First the size must be right, then the job must finish, and only then should it cost less.
    """
    worthwhile = [advice for advice in estimate.advice if _is_worthwhile(estimate, advice)]
    large = [advice for advice in worthwhile if advice.usd_ratio <= 1 - _LARGE_SAVING_SHARE]
    small = [advice for advice in worthwhile if advice not in large]
    return [
        *_to_price_the_right_job(estimate),
        *_to_finish(estimate),
        *_to_size(estimate),
        *map(saving, large[:1]),
        *_to_narrow(estimate),
        *map(saving, large[1:] + small),
    ]


def saving(advice: Advice) -> Step:
    """Return a change to the workflow or the session, with its effect."""
    effect = _effect(advice)
    parts = [f"{_change(advice)}: {effect}.", advice.caveat, f"Price that with {advice.flag}"]
    return Step(" ".join(part for part in parts if part), advice.flag)


def cap_advice(estimate: Estimate) -> str | None:
    """Return which cap to give `claude -p` and what it would do, or None if no cap is of use."""
    cap = estimate.suggested_cap
    if cap is None:
        return None
    effect = "would stop no simulated run"
    if estimate.open_ended:
        effect = "is enough at the size assumed"
    elif cap.chance:
        effect = f"would stop only the dearest {units.runs(cap.chance)}"
    return f"Under `claude -p`, `--max-budget-usd {cap.usd:.10g}` {effect}."


def limits_that_hold(estimate: Estimate) -> list[str]:
    """Return a few words for each limit that the user has given and that calls for nothing."""
    found = []
    budget_usd = estimate.workflow.settings.max_budget_usd
    if budget_usd is not None and not estimate.chance.budget:
        found.append(f"the {units.exact_usd(budget_usd)} budget stops no simulated run")
    if estimate.cap and not estimate.cap.chance:
        found.append(f"the plugin's {units.exact_usd(estimate.cap.usd)} cap stops no simulated run")
    rates = estimate.rate_limit
    if rates and not rates.chance and rates.safe_concurrency:
        found.append(f"your rate limit allows {units.counted(rates.safe_concurrency, 'agent')} at a time")
    return found


def _to_price_the_right_job(estimate: Estimate) -> Iterator[Step]:
    if any(warning.rank is Rank.MISTAKE for warning in estimate.warnings):
        yield Step("Mend the script or its args first: this prices it as it stands.")
    if open_list := headline.dearest_open_list(estimate):
        flag = open_list.example_flag
        yield Step(f"Give the real size of `{open_list.key}`, as in {flag}", flag)


def _to_finish(estimate: Estimate) -> Iterator[Step]:
    plan = split_plan(estimate)
    window = tightest_window(estimate.windows)
    if plan and estimate.split and estimate.split.is_size_unsure:
        yield Step(f"Split it into {plan}. Size the rest by what the first one takes.")
    elif plan:
        yield Step(f"Split it into {plan}.")
    elif estimate.chance.usage_limit >= SERIOUS_CHANCE:
        yield Step("Start after your usage limit resets, or run a part of it now.")
    elif window and may_run_out(window):
        name = WINDOW_NAMES[window.kind]
        if window.share.p50 > 1 or window.left is None:
            yield Step(f"Spread it over several {name} windows, or take on less.")
        else:
            yield Step(f"Start after your {name} window resets, or run a part of it now.")

    if estimate.chance.prompt_too_long >= SERIOUS_CHANCE:
        yield Step("Summarise in rounds, so that no agent reads all the results at once.")

    settings = estimate.workflow.settings
    cap = estimate.suggested_cap
    if cap and estimate.chance.budget >= SERIOUS_CHANCE and cap.usd > (settings.max_budget_usd or 0):
        flag = set_flag("max_budget_usd", f"{cap.usd:.10g}")
        covered = units.runs(1 - cap.chance) if cap.chance else "every simulated run"
        raised = f"raise the budget to {units.exact_usd(cap.usd)}, enough for {covered}"
        yield Step(f"Take on less, or {raised}. Price that with {flag}", flag)
    elif settings.unattended and settings.max_budget_usd is None and (advice := cap_advice(estimate)):
        yield Step(f"Give it a budget. {advice}")

    rates = estimate.rate_limit
    if rates and rates.chance >= SERIOUS_CHANCE and rates.safe_concurrency:
        flag = set_flag("concurrency", rates.safe_concurrency)
        agents = units.counted(rates.safe_concurrency, "agent")
        yield Step(f"Run {agents} at a time, to stay within the rate limit. Price that with {flag}", flag)


def _to_size(estimate: Estimate) -> Iterator[Step]:
    """Yield how a model can size a script, if most of its cost rests on roles that were guessed."""
    workflow = estimate.workflow
    unsized = workflow.unsized_stages
    is_guess = [stage.is_role_guessed and stage.name in unsized for stage in workflow.stages]
    stage_usd = estimate.job.stage_usd.sum(axis=1)
    is_notable = estimate.job.spread_usd.p90 >= _NOTABLE_SAVING_USD
    if is_notable and stage_usd[is_guess].sum() > stage_usd.sum() / 2:
        args = " --args ..." if workflow.has_args else ""
        command = f"wfsim size {quoted(workflow.origin)}{args} | claude -p > sizes.json"
        yield Step(f"Narrow the range: run `{command}`, then add --sizes sizes.json")


def _to_narrow(estimate: Estimate) -> Iterator[Step]:
    """Yield the args, and a pilot if much money hangs on the size of a wide stage that no real agent has shown."""
    if any(warning.code == "inferred_args" for warning in estimate.warnings):
        yield Step("No args were given. If your launch has some, pass them with --args.")
    usd = estimate.job.spread_usd
    if usd.p90 - usd.p10 < _WIDE_RANGE_USD:
        return
    guessed = [stage.name for stage in estimated_stages(estimate.workflow)]
    place = int(estimate.job.stage_usd.sum(axis=1).argmax())
    dearest = estimate.stages[place]
    if dearest.name in guessed and estimate.job.agents_of_stage(place).p50 >= _LEAST_AGENTS_FOR_A_PILOT:
        items = max(_PILOT_ITEMS, round(dearest.items_each))  # a part of a batch says little of a full one
        size = headline.so_many(f"{items:,}", estimate.workflow.work_unit)
        yield Step(
            f"For a narrower range of cost, run the real workflow on {size}, "
            "then estimate again with `--pilot last`."
        )


def _is_worthwhile(estimate: Estimate, advice: Advice) -> bool:
    saved_usd = (1 - advice.usd_ratio) * estimate.job.spread_usd.p50
    saved_s = (1 - advice.seconds_ratio) * estimate.job.spread_seconds.p50
    return saved_usd >= _NOTABLE_SAVING_USD or saved_s >= _NOTABLE_SAVING_S


def _change(advice: Advice) -> str:
    """Return what the user would change in the real workflow. A flag changes only the forecast."""
    stage, _, key = advice.key.rpartition(".")
    changes = {
        "model": f"Run `{stage}` on {advice.value}",
        "subagent_model": f"Run the agents on {advice.value}",
        "per_agent": f"Give each `{stage}` agent {advice.value} items",
        "concurrency": f"Run {advice.value} agents at a time",
        "cache_ttl": f"Keep the cache for {advice.value}",
        "stagger": "Let the first agent warm the cache for the rest",
        "fast": "Turn fast mode off",
    }
    return changes[key]


def split_plan(estimate: Estimate) -> str | None:
    """Return the plan for a job that is too large for one run, if there is one."""
    split = estimate.split
    if split is None:
        return None
    plan = f"{split.runs:,} runs of {headline.so_many(f'{split.items:,}', estimate.workflow.work_unit)}"
    if split.limited_by == "usage_limit":
        plan += ", one to a usage window"
    cost = units.usd(split.usd.p50)
    if not split.usd.is_point:
        cost = f"about {cost} (high: {units.usd(split.usd.p90)})"
    return f"{plan}: {cost} and {units.spoken_duration(split.seconds.p50)} in all"


def _effect(advice: Advice) -> str:
    """Return what a change does, such as `about 40% cheaper, 10% more time`."""
    effects = []
    if abs(advice.usd_ratio - 1) >= _NOTABLE_COST_CHANGE:
        effects.append(_as_percent(advice.usd_ratio, less="cheaper", more="dearer"))
    if abs(advice.seconds_ratio - 1) >= _NOTABLE_TIME_CHANGE:
        effects.append(_as_percent(advice.seconds_ratio, less="less time", more="more time"))
    return "about " + ", ".join(effects)


def _as_percent(ratio: float, *, less: str, more: str) -> str:
    """Return a ratio as a change to the nearest 5%. Nothing is ever called 100% cheaper."""
    percent = 5 * round(abs(ratio - 1) * 20)
    if ratio < 1:
        return f"{min(percent, 95)}% {less}"
    return f"{min(percent, 10_000)}% {more}"
