"""An organisation's own prices: the part of `modelPricing` that Claude Code would use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeGuard

from pydantic import ValidationError

from wfsim.claude.settings_files import SettingsFile, key_in, read_managed_files
from wfsim.model.errors import InputError
from wfsim.model.inputs import Assumption
from wfsim.model.notice import Notice
from wfsim.model.settings import LEAST_MULTIPLIER, MOST_MULTIPLIER, LongPromptRates, ModelRates, Settings
from wfsim.model.workflow import Session
from wfsim.notices import about_prices


def organisation_prices() -> Session:
    """Return the organisation's prices alone, for what no other setting of this machine may change.

    A broken file then stops nothing: list prices apply, and the source says why.
    """
    try:
        return prices_in(read_managed_files())
    except InputError as error:
        source = f"{error.problems[0].file} is broken, so any modelPricing in it is not applied"
        return Session(sources=(Assumption("prices", "list", source),))


def organisation_settings() -> Settings:
    """Return the default settings, with the organisation's prices. A real run is billed under these."""
    return Settings.model_validate(organisation_prices().settings)


def about_organisation_prices() -> list[Notice]:
    """Return the note that goes with a bill at the organisation's prices, if it has any."""
    sources = organisation_prices().sources
    return [about_prices.managed_prices(prices=own.value, source=own.source) for own in sources]


def prices_in(managed: Sequence[SettingsFile]) -> Session:
    """Return the valid prices that the organisation's files set together. No other file can set any."""
    found = key_in(managed, "modelPricing")
    written = reduce(_merged, [own.value for own in reversed(found)], None)
    if not isinstance(written, dict):
        return Session()

    prices: dict[str, Any] = {}
    told = []
    skipped = []
    multiplier = written.get("multiplier")
    if _is_number(multiplier) and LEAST_MULTIPLIER <= multiplier <= MOST_MULTIPLIER:
        prices["multiplier"] = multiplier
        told.append(f"{multiplier:g} times every rate")
    elif multiplier is not None:
        skipped.append("multiplier")

    if isinstance(written.get("overrides"), dict):
        rates = {model: _valid_rates(row) for model, row in written["overrides"].items()}
        skipped += [model for model in rates if not rates[model]]
        if valid := {model: own for model, own in rates.items() if own}:
            prices["overrides"] = valid
            told.append(f"own rates for {', '.join(valid)}")

    if skipped:
        told.append(f"skipped as invalid: {', '.join(skipped)}")
    if not told:
        return Session()
    source = Assumption("prices", "; ".join(told), ", ".join(own.source for own in found))
    return Session({"prices": prices} if prices else {}, (source,))


def _merged(weaker: Any, stronger: Any) -> Any:
    """Return two JSON values as one: objects merge key by key, and otherwise the stronger stands."""
    if not isinstance(weaker, dict) or not isinstance(stronger, dict):
        return stronger
    return weaker | {key: _merged(weaker.get(key), value) for key, value in stronger.items()}


def _valid_rates(row: Any) -> dict[str, Any] | None:
    """Return one model's rates, or None if the client would skip them."""
    rates = _known_keys(row)
    values = [value for key, value in rates.items() if key != "longPrompt"]
    if "longPrompt" in rates:
        rates["longPrompt"] = _known_keys(rates["longPrompt"])
        values += rates["longPrompt"].values()
    # A scenario may write a rate as "$3", but the client takes only numbers.
    if not all(_is_number(value) for value in values):
        return None
    try:
        ModelRates.model_validate(rates)
    except ValidationError:
        return None
    return rates


def _known_keys(row: Any) -> dict[str, Any]:
    """Return a row of rates without the keys that the client lacks, since it passes over those."""
    if not isinstance(row, dict):
        return {}
    known = {*ModelRates.key_names().values(), *LongPromptRates.key_names().values()}
    return {key: value for key, value in row.items() if key in known}


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
