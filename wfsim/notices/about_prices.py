"""Warnings of models and prices that are not what the user may expect."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.model import units
from wfsim.model.notice import Rank, Wording, notice

_GIVE_RATES = "Give its rates with --set prices=..., in the shape of modelPricing."


@notice("unknown_model")
def unknown_model(*, written: str, priced_like: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"`{written}` has no known price, so it is priced like {units.model(priced_like)}. "
        "Claude Code sends the name as it stands: if it is misspelt, those agents fail.",
        more=_GIVE_RATES,
    )


@notice("unknown_model")
def unknown_model_answered(*, written: str, priced_like: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"`{written}` has no known price, so it is priced like {units.model(priced_like)}.",
        more=_GIVE_RATES,
    )


@notice("assumed_model")
def assumed_deployment(*, model: str, alias: str | None, written: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"A deployment is priced as {units.model(model)}, since `{alias}` points at it "
        f"and its name shows no model: `{written}`.",
        more="If it is another model, name that one with --set model=ID, or in modelOverrides.",
    )


@notice("assumed_model")
def assumed_model(*, model: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The files name no model, so {units.model(model)} is assumed.",
        more="Try --set model=sonnet.",
    )


@notice("model_restricted")
def model_restricted(*, asked: str, model: str) -> Wording:
    return Wording(
        Rank.OTHER, f"availableModels rules out `{asked}`, so its agents run on {units.model(model)}."
    )


@notice("model_overruled")
def model_overruled(*, variable: str, asked: str, model: str) -> Wording:
    return Wording(Rank.OTHER, f"{variable} overrules `{asked}`, so its agents run on {units.model(model)}.")


@notice("model_overruled")
def session_model_overruled(*, variable: str, asked: str, setting: str) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"No agent runs on `{asked}`: {variable} comes first.",
        remedy=f"Add --set {setting}=null",
    )


@notice("unread_agent_type")
def agent_types_with_no_file(*, agent_types: Sequence[str]) -> Wording:
    names = units.listed(units.as_code(agent_types), 3, last="or")
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"No file here defines {names}. If its definition names a dearer model, this price is too low.",
    )


@notice("unread_agent_type")
def agent_type_in_scenario(*, agent_type: str, model: str, flag: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"`{agent_type}` is defined here to run on {model}, but a scenario reads no definition.",
        remedy=f"Add {flag}",
    )


@notice("advisor")
def advisor(*, model: str, usd: float, calls_per_agent: float) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The figures leave out the advisor, {units.model(model)}: about {units.usd(usd)} more "
        f"if each agent asks it {calls_per_agent} times, which is a guess.",
        remedy="`/advisor off` prevents it.",
    )


@notice("fast_unavailable")
def fast_unavailable() -> Wording:
    return Wording(
        Rank.OTHER, "Fast mode changes nothing here: these models, or this provider, do not have it."
    )


@notice("older_price")
def older_price(*, model: str, version: str | None, read_usd: float, todays_read_usd: float) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"Cache reads on {units.model(model)} are priced as Claude Code {version} priced them, at "
        f"{units.exact_usd(read_usd)} a million.",
        more=f"For today's {units.exact_usd(todays_read_usd)}, add --set client=latest.",
    )


@notice("managed_prices")
def managed_prices(*, prices: str, source: str) -> Wording:
    return Wording(Rank.OTHER, f"Prices follow your organisation's modelPricing: {prices} ({source}).")


@notice("managed_prices")
def managed_prices_unusable(*, reason: str, source: str) -> Wording:
    return Wording(Rank.OTHER, f"Your organisation's modelPricing is not applied: {reason} ({source}).")


@notice("managed_prices")
def managed_prices_replaced(*, prices: str) -> Wording:
    return Wording(
        Rank.OTHER, f"The scenario's `prices` replace all of your organisation's modelPricing: {prices}."
    )
