"""The rates at which tokens are priced, model by model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from wfsim.model.errors import BadValueError, InputError
from wfsim.model.inputs import Assumption
from wfsim.model.model_names import chosen_model, facts
from wfsim.model.prices import Tariff, tariff_for
from wfsim.model.settings import Settings


@dataclass(frozen=True)
class PriceList:
    """The tariffs of some models, and where they come from."""

    tariffs: tuple[Tariff, ...]
    aliases: dict[str, str]
    source: str
    date: str
    """When the list prices were last checked against the client's."""
    managed_prices: str | None = None
    """What the organisation's `modelPricing` changes, and the file that it is in."""

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim prices --json` prints."""
        return {
            "unit": "USD per million tokens",
            "source": self.source,
            "date": self.date,
            "managed_prices": self.managed_prices,
            "aliases": self.aliases,
            "models": {tariff.model: _tariff_as_json(tariff) for tariff in self.tariffs},
        }


def price_list(models: list[str], settings: Settings, adjusted_by: Sequence[Assumption] = ()) -> PriceList:
    """Return the tariffs of these models or, if none is named, of every model that has a price.

    `adjusted_by` tells of an organisation's prices, if the settings hold any.
    """
    if not models:
        models = [*facts()["models"], *settings.prices.overrides]
    try:
        tariffs = [tariff_for(chosen_model(name, settings), settings) for name in models]
    except BadValueError as error:
        raise InputError(str(error)) from None
    aliases = facts()["aliases"][settings.provider]
    return PriceList(
        tariffs=tuple(dict.fromkeys(tariffs)),  # two names can mean one model
        aliases={alias: chosen_model(alias, settings).id for alias in aliases},
        source=f"genai-prices {version('genai-prices')}",
        date=facts()["checked"],
        managed_prices="; ".join(f"{own.value} ({own.source})" for own in adjusted_by) or None,
    )


def _tariff_as_json(tariff: Tariff) -> dict[str, Any]:
    long_prompt = None
    if math.isfinite(tariff.long_above_tokens):
        long_prompt = {"above_tokens": tariff.long_above_tokens, **tariff.long_rates._asdict()}
    return {
        **tariff.rates._asdict(),
        "long_prompt": long_prompt,
        "window_tokens": tariff.window_tokens,
        "source": tariff.source,
    }
