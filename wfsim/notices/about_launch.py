"""Warnings about one launch: a trace, a relaunch, or a run that is under way."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.model import client, units
from wfsim.model.notice import Rank, Wording, notice
from wfsim.notices.about_forecast import SPLIT, SUMMARISE

# A trace. These are of one rank, so that they stay in the order in which they happened.


def _at(at_s: float, what: str) -> Wording:
    return Wording(Rank.OTHER, f"At {units.duration(at_s)} {what}.")


@notice("agent_cap")
def agent_cap_met(*, at_s: float) -> Wording:
    return _at(at_s, f"the run has made {client.MAX_AGENTS:,} calls, and each further one throws")


@notice("item_cap")
def item_cap_met(*, at_s: float) -> Wording:
    return _at(at_s, f"a fan-out of more than {client.MAX_ITEMS:,} items throws")


@notice("budget")
def budget_met(*, at_s: float) -> Wording:
    return _at(at_s, "spend reaches the budget")


@notice("usage_limit")
def usage_limit_met(*, at_s: float, until_s: float | None) -> Wording:
    if until_s is None:
        return _at(at_s, "the usage limit is reached, and the remaining agents fail")
    return _at(at_s, f"the usage limit is reached, and agents wait until {units.duration(until_s)}")


@notice("rate_limit")
def rate_limit_left_out(*, seconds: float) -> Wording:
    return Wording(
        Rank.OTHER,
        f"This timeline leaves out your rate limit, under which the run takes {units.duration(seconds)}.",
    )


# A relaunch.


@notice("limit_lifted")
def usage_limit_lifted() -> Wording:
    return Wording(Rank.OTHER, "The relaunch is priced as one that comes after the usage limit's reset.")


@notice("limit_lifted")
def budget_lifted() -> Wording:
    return Wording(Rank.OTHER, "The relaunch is priced as one that has no budget.")


@notice("stop_after_end")
def stop_after_end(*, stop_at_s: float, ended_s: float) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The stop at {units.duration(stop_at_s)} comes after the run's end, at {units.duration(ended_s)}, "
        "so nothing is stopped.",
    )


@notice("failure_not_reached")
def failure_not_reached(*, agents: Sequence[str]) -> Wording:
    return Wording(Rank.OTHER, f"The first launch ends before {units.listed(agents)} can fail.")


@notice("unplaced_agents")
def unplaced_in_relaunch(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"Executing the run's own script again did not lead to {units.counted(agents, 'agent')} that it "
        "completed. They are priced as running again, so the relaunch may cost less.",
    )


# A run that is under way.


def _ahead(chance: float, what: str, more: str) -> Wording:
    who = "This run will" if chance == 1 else f"From here, {units.runs(chance)}"
    return Wording(Rank.of_stop(chance), f"{who} {what}.", more=more)


@notice("agent_cap")
def agent_cap_ahead(*, chance: float) -> Wording:
    return _ahead(chance, f"reach the {client.MAX_AGENTS:,}-agent maximum", SPLIT)


@notice("item_cap")
def item_cap_ahead(*, chance: float) -> Wording:
    return _ahead(chance, f"give one fan-out more than {client.MAX_ITEMS:,} items, which throws", SPLIT)


@notice("prompt_too_long")
def prompt_too_long_ahead(*, chance: float) -> Wording:
    return _ahead(chance, "give an agent a prompt too long for its model, so it fails", SUMMARISE)


@notice("uncaught_throw")
def uncaught_throw_ahead(*, chance: float) -> Wording:
    why = "An answer that the script does not expect, such as a null, may be the cause."
    return _ahead(chance, "fail on a throw that nothing catches", why)


@notice("no_script")
def no_script(*, error: str | None) -> Wording:
    """`error` says why the script cannot be used. With none, the script is missing."""
    lack = "The run's files do not hold its script."
    if error is not None:
        lack = f"The run's script is of no use: {error}"
    return Wording(Rank.WRONG_PRICE, f"{lack} Agents that have not started are unknown, and are not counted.")


@notice("unplaced_agents")
def unplaced_agents(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"Executing the script with the real results did not lead to {units.counted(agents, 'agent')} "
        "of this run. Their work may be counted again in what is left.",
    )


@notice("unknown_args")
def unknown_args() -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause="The launch is not in the session's transcript, so the script is taken to have no args.",
        more="If it has, pass them with --args.",
    )


@notice("open_list")
def open_list(*, key: str, stage: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The workflow sets no bound on `{key}`, so the forecast rests on a guess until `{stage}` returns it.",
    )
