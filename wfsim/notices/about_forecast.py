"""Warnings of what may stop or delay a run, and of what a forecast's figures leave out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from wfsim.model import client, units
from wfsim.model.notice import Rank, Wording, notice
from wfsim.model.spread import Spread

WINDOW_NAMES = {"five_hour": "five-hour", "seven_day": "weekly"}
NEARLY_SURE = 0.9
"""A job fits in a usage window if this share of its runs do."""
SPLIT = "A relaunch does not help: split the work into runs, or give each agent several items."
SUMMARISE = "Summarise in rounds, or give it less to read."

_SPLIT_ITEMS = "Split the work into runs, or give each agent several items."
_NOTABLE_ITEM_USD = 0.001
_NOTABLE_FAIL_CHANCE = 0.01
_NOTABLE_RELAUNCH_SHARE = 0.15
"""Of the mean cost. Nearly every large run loses an agent or two, so less than this is no news."""


def _runs(chance: float) -> str:
    """Return a chance as the start of a sentence: `All runs`, `32% of runs`."""
    return units.runs(chance).capitalize()


@notice("price_per_item")
def price_per_item(*, key: str, assumed: str, usd: Spread, flag: str) -> Wording:
    effect = f"each one more adds about {units.usd(usd.p50)} (high: {units.usd(usd.p90)})"
    if usd.p90 < _NOTABLE_ITEM_USD:
        effect = "more add next to nothing"
    elif usd.is_point:
        effect = f"each one more adds {units.usd(usd.p50)}"
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The workflow sets no bound on `{key}`: this assumes {assumed}, and {effect}.",
        more=f"Give its real size, as in `{flag}`.",
    )


@notice("agent_cap")
def agent_cap(
    *, chance: float, lost_stages: Sequence[str], agents: Spread | None, usd: Spread | None
) -> Wording:
    return Wording(
        Rank.of_stop(chance),
        cause=f"{_runs_at_a_cap(chance)} reach the {client.MAX_AGENTS:,}-agent maximum and {_loss(lost_stages)}.",
        more=f"{_finishing(chance, agents, usd)} {SPLIT}".strip(),
    )


@notice("item_cap")
def item_cap(
    *, chance: float, lost_stages: Sequence[str], agents: Spread | None, usd: Spread | None
) -> Wording:
    return Wording(
        Rank.of_stop(chance),
        cause=f"{_runs_at_a_cap(chance)} give one fan-out more than {client.MAX_ITEMS:,} items, which throws, "
        f"and {_loss(lost_stages)}.",
        more=f"{_finishing(chance, agents, usd)} {_SPLIT_ITEMS}".strip(),
    )


def _runs_at_a_cap(chance: float) -> str:
    """Return the start of a sentence on a client's cap. `All runs` would seem to include those of a split."""
    if chance == 1:
        return "As one run, it would"
    return _runs(chance)


def _loss(lost_stages: Sequence[str]) -> str:
    if lost_stages:
        return f"end without {units.listed(units.as_code(lost_stages), 3)}"
    return "leave work undone"


def _finishing(chance: float, agents: Spread | None, usd: Spread | None) -> str:
    """Return what finishing the runs concerned would take, as far as that is given."""
    if agents is None:
        return ""
    typical = agents.p50
    if agents.p10 < agents.p90:
        typical = units.significant(typical, 2)
    finishing = "Finishing" if chance == 1 else "Finishing one of those"
    if usd is None:
        return f"{finishing} would take about {units.count(typical)} agents."
    return f"{finishing} would take about {units.count(typical)} agents and {units.usd(usd.p50)}."


@notice("prompt_too_long")
def prompt_too_long(*, chance: float, stage: str, read_tokens: float) -> Wording:
    who = "an agent"
    if read_tokens:
        who = f"`{stage}`, which reads {units.tokens(read_tokens)} tokens,"
    return Wording(
        Rank.of_stop(chance),
        cause=f"In {units.runs(chance)} the prompt of {who} is too long for its model, and it fails.",
        remedy=SUMMARISE,
    )


@notice("uncaught_throw")
def uncaught_throw(*, chance: float, schema_attempts: int | None, is_explained: bool) -> Wording:
    """`is_explained` says that another warning names the throw, and so should come first."""
    why = "The script throws on some of the answers that its agents could give, such as a null."
    if schema_attempts is not None:
        times = units.counted(schema_attempts, "time")
        why = f"An agent that misses its schema {times} throws; in a fan-out that is only a null."
    rank = Rank.of_stop(chance)
    if is_explained:
        rank = max(rank, Rank.POSSIBLE_STOP)
    return Wording(rank, f"{_runs(chance)} fail on a throw that nothing catches. {why}")


@notice("relaunches")
def relaunches(*, relaunch_chance: float, extra_usd: float, waste_share: float) -> Wording:
    return Wording(
        Rank.OTHER if waste_share > _NOTABLE_RELAUNCH_SHARE else Rank.NOTE,
        cause=f"{_runs(relaunch_chance)} need a relaunch to get every agent's result, "
        f"which adds {units.usd(extra_usd)} to their job on average.",
    )


@notice("never_finishes")
def never_finishes(*, chance: float, relaunches: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"{_runs(chance)} still have a failed agent after {relaunches} relaunches, "
        "where the cost to finish stops counting.",
        remedy="If a few nulls do no harm, go by the cost of one launch.",
    )


@notice("budget")
def budget_passed_at_the_end(*, chance: float, cap_usd: float) -> Wording:
    return Wording(
        Rank.of_stop(chance),
        cause=f"{_runs(chance)} go over the {units.exact_usd(cap_usd)} budget with their last response: "
        "they complete, but `claude -p` exits with 1.",
    )


@notice("budget")
def budget(
    *,
    chance: float,
    cap_usd: float,
    undone_share: float,
    over_usd: float,
    lost_usd: float,
    uncut_usd: float,
    agent_cap_chance: float = 0.0,
) -> Wording:
    overlap = ""
    if agent_cap_chance >= _NOTABLE_FAIL_CHANCE:
        overlap = f" That includes the {units.percent(agent_cap_chance)} that reach the agent maximum first."
    return Wording(
        Rank.of_stop(chance),
        cause=f"{_runs(chance)} are killed at the {units.exact_usd(cap_usd)} budget, "
        f"typically with {units.percent(undone_share)} of the work undone.{overlap}",
        more=f"They end {units.usd(over_usd)} over it, with {units.usd(lost_usd)} spent on agents that never return. "
        f"With no budget they would cost about {units.usd(uncut_usd)}.",
    )


@notice("cap")
def cap(
    *, chance: float, cap_usd: float, spent_usd: Spread, rest_usd: Spread, unfinished_chance: float = 0.0
) -> Wording:
    overlap = ""
    if unfinished_chance >= _NOTABLE_FAIL_CHANCE:
        overlap = f" That includes the {units.percent(unfinished_chance)} that would not finish anyway."
    return Wording(
        Rank.of_delay(chance),
        cause=f"The plugin's {units.exact_usd(cap_usd)} cap stops {units.runs(chance)}, typically at "
        f"{units.usd(spent_usd.p50)}.{overlap} Finished agents are kept, and finishing would cost about "
        f"{units.usd(rest_usd.p50)} more (high: {units.usd(rest_usd.p90)}).",
    )


WhyNoWait = Literal["switched_off", "old_client", "unattended", "waits_used_up", "late_reset"]
_WHY_NO_WAIT: dict[WhyNoWait, str] = {
    "switched_off": "autoContinueAtUsageLimit is off",
    "old_client": f"Claude Code waits only from {client.WAITS_AT_USAGE_LIMIT_SINCE} on",
    "unattended": "only an interactive session waits",
    "waits_used_up": "a run waits only twice, and only for a reset within 24 hours",
    "late_reset": "a run waits only for a reset within 24 hours",
}


@notice("usage_limit")
def usage_limit(
    *, chance: float, wait_chance: float, wait_s: Spread | None, fail_chance: float, why_no_wait: WhyNoWait
) -> Wording:
    cause = [f"{_runs(chance)} reach your usage limit."]
    more = []
    if wait_s:
        whose = "Their" if wait_chance == chance else f"In {units.runs(wait_chance)} the"
        cause.append(f"{whose} agents wait about {units.spoken_duration(wait_s.p50)} for the reset.")
    if fail_chance:
        failure = f"In {units.runs(fail_chance)} the remaining agents fail: {_WHY_NO_WAIT[why_no_wait]}."
        if wait_s and fail_chance < _NOTABLE_FAIL_CHANCE:
            more.append(failure)
        else:
            cause.append(failure)
    if wait_s:
        more.append("Those that a wait interrupts start over on a cold cache.")
    more.append("Start after the reset, or run a part.")
    return Wording(Rank.of_stop(chance), " ".join(cause), more=" ".join(more))


@notice("window")
def window(*, chance: float, kind: str, share: float, left: float | None) -> Wording:
    """`chance` is that of the window running out."""
    fits = fitting(1 - chance, share, left)
    return Wording(
        Rank.of_stop(chance), f"About {units.percent(share)} of your {WINDOW_NAMES[kind]} window: {fits}."
    )


def fitting(fits_chance: float, share: float, left: float | None) -> str:
    """Return whether a job that takes this share of a window fits in what is left of it."""
    room = "an unused one" if left is None else f"the {units.percent(left)} that was left"
    if fits_chance >= NEARLY_SURE:
        is_saved_by_reset = share > (1 if left is None else left)
        if is_saved_by_reset:
            return "it fits, since the window resets meanwhile"
        return f"it fits in {room}"
    if fits_chance <= 1 - NEARLY_SURE:
        return f"it does not fit in {room}"
    return f"{units.runs(1 - fits_chance)} do not fit in {room}"


@notice("rate_limit")
def rate_limit(
    *, chance: float, model: str, measure: str, peak: float, limit: float, safe_concurrency: int | None
) -> Wording:
    remedy = "Even one at a time exceeds it."
    if safe_concurrency:
        remedy = f"Up to {units.counted(safe_concurrency, 'agent')} at a time stay within it."
    return Wording(
        Rank.of_delay(chance),
        cause=f"{_runs(chance)} exceed a rate limit: {units.model(model)} peaks at up to "
        f"{units.tokens(peak)} {measure} a minute, of {units.tokens(limit)}.",
        more=f"The time allows for that, but an agent fails after 3 minutes of refusals. {remedy}",
    )


@notice("background_ceiling")
def background_ceiling(*, chance: float) -> Wording:
    return Wording(
        Rank.LIKELY_STOP,
        cause=f"{_runs(chance)} take over 10 minutes, when `claude -p` kills a workflow.",
        remedy="Set CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0, as this forecast assumes.",
    )


@notice("killed_reports_success")
def killed_reports_success() -> Wording:
    return Wording(
        Rank.OTHER,
        cause="A run that the budget kills still reports `success` and exits with 0.",
        remedy="Check its record.",
    )


@notice("bare")
def bare() -> Wording:
    return Wording(Rank.NOTE, "Leave out `--bare`: it offers no Workflow tool.")


@notice("max_turns")
def max_turns() -> Wording:
    return Wording(Rank.NOTE, "Do not rely on `--max-turns`: it does not reach a workflow's agents.")


@notice("large_workflow")
def large_workflow(*, chance: float, most_agents: int) -> Wording:
    when = "will show" if chance == 1 else "may show"
    return Wording(
        Rank.NOTE,
        cause=f"Claude Code {when} its Large workflow warning (over {most_agents} agents or "
        f"{units.tokens(client.LARGE_DISPLAYED_TOKENS)} displayed tokens). It stops nothing.",
    )
