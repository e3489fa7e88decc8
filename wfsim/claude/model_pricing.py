"""An organisation's own prices: the part of `modelPricing` that Claude Code would use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from pydantic import ValidationError

from wfsim.claude.settings_files import SettingsFile, key_in, read_managed_files
from wfsim.model.errors import InputError
from wfsim.model.settings import LEAST_MULTIPLIER, MOST_MULTIPLIER, LongPromptRates, ModelRates, Settings
from wfsim.model.workflow import Assumption, Notice, Session
from wfsim.notices import about_prices


@dataclass
class ModelPricing:
    """The valid entries of a `modelPricing`, and the names of the others, which the client skips."""

    multiplier: float | None = None
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Rates, by model."""
    skipped: list[str] = field(default_factory=list)

    def as_data(self) -> dict[str, Any]:
        """Return the data for `Settings.prices`, which is empty if nothing is valid."""
        data: dict[str, Any] = {}
        if self.multiplier is not None:
            data["multiplier"] = self.multiplier
        if self.overrides:
            data["overrides"] = self.overrides
        return data

    def summary(self) -> str:
        """Return a line that names what is used and what is skipped."""
        parts = []
        if self.multiplier is not None:
            parts.append(f"{self.multiplier:g} times every rate")
        if self.overrides:
            parts.append(f"own rates for {', '.join(self.overrides)}")
        if self.skipped:
            parts.append(f"skipped as invalid: {', '.join(self.skipped)}")
        return "; ".join(parts)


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
    """Return the prices that the organisation's files set together. No other file can set any."""
    found = key_in(managed, "modelPricing")
    written = None
    for weaker_first in reversed(found):
        written = _merged(written, weaker_first.value)
    pricing = _read_model_pricing(written)
    if not pricing.summary():
        return Session()
    source = Assumption("prices", pricing.summary(), ", ".join(own.source for own in found))
    settings = {"prices": pricing.as_data()} if pricing.as_data() else {}
    return Session(settings, (source,))


def _merged(weaker: Any, stronger: Any) -> Any:
    """Return two JSON values as one: objects merge key by key, and otherwise the stronger stands."""
    if not isinstance(weaker, dict) or not isinstance(stronger, dict):
        return stronger
    return weaker | {key: _merged(weaker.get(key), value) for key, value in stronger.items()}


def _read_model_pricing(written: Any) -> ModelPricing:
    """Sort the entries of a `modelPricing`, which may be any JSON, into the valid and the skipped."""
    pricing = ModelPricing()
    if not isinstance(written, dict):
        return pricing

    multiplier = written.get("multiplier")
    if _is_number(multiplier) and LEAST_MULTIPLIER <= multiplier <= MOST_MULTIPLIER:
        pricing.multiplier = multiplier
    elif multiplier is not None:
        pricing.skipped.append("multiplier")

    overrides = written.get("overrides")
    if isinstance(overrides, dict):
        for model, row in overrides.items():
            if rates := _valid_rates(row):
                pricing.overrides[model] = rates
            else:
                pricing.skipped.append(model)
    return pricing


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
