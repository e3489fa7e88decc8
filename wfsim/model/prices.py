"""What tokens cost under a user's settings. Simulated and real requests are priced by the one function here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.errors import BadValueError, unknown
from wfsim.model.model_names import ModelName, chosen_model, facts, model_name, without_mark
from wfsim.model.settings import ALIASES, ModelRates, Rates, Settings

US_ONLY_SURCHARGE = 1.1
WEB_SEARCH_USD = 0.01
_REGIONAL_SURCHARGE_SINCE = (4, 5)
"""Older models cost the same at every endpoint."""

INPUT, WRITE_5M, WRITE_1H, READ, OUTPUT = range(5)
"""The rows of an array of tokens, in the order of `TokenRates`. The rows before OUTPUT are the prompt."""

_LONG_WINDOW_TOKENS = 1_000_000
_STANDARD_WINDOW_TOKENS = 200_000
_DEFAULT_LEAST_CACHED_TOKENS = 1024
_NEVER_CACHED_TOKENS = 10**12
"""A minimum prefix that no request reaches, so that all of it is plain input."""


class TokenRates(NamedTuple):
    """Dollars per million tokens."""

    input: float
    cache_write_5m: float
    cache_write_1h: float
    cache_read: float
    output: float

    def times(self, factor: float) -> TokenRates:
        """Return every rate multiplied by a factor."""
        return TokenRates(*(round(rate * factor, 10) for rate in self))


@dataclass(frozen=True)
class Tariff:
    """One model as it is billed under the settings in force."""

    model: str
    rates: TokenRates
    long_rates: TokenRates
    """For the whole of a request whose prompt is above `long_above_tokens`."""
    long_above_tokens: float
    window_tokens: int
    least_cached_tokens: int
    """A shorter prefix is not cached."""
    is_fast: bool = False
    source: str = "list"
    """`list`, `yours` for the user's own rates, or `assumed` for those of another model."""


def price(tariffs: Sequence[Tariff], tariff: Ints, tokens: Floats, is_long: bool | None = None) -> Floats:
    """Return the dollars for each class of token in each request.

    `tokens` and the result have a row per class and a column per request. `tariff` has each request's
    index into `tariffs`. A column that sums several requests needs `is_long`, to say which rates apply.
    """
    # Each tariff has two columns: its rates, and then its long rates.
    per_million = np.array([(own.rates, own.long_rates) for own in tariffs])
    usd_per_token = per_million.reshape(-1, len(TokenRates._fields)).T / 1e6
    column = 2 * tariff
    long_above_tokens = [own.long_above_tokens for own in tariffs]
    if is_long is not None:
        column += is_long
    elif any(math.isfinite(limit) for limit in long_above_tokens):
        prompt_tokens = tokens[:OUTPUT].sum(axis=0)
        column += prompt_tokens > np.array(long_above_tokens)[tariff]
    return np.asarray(tokens * usd_per_token.take(column, axis=1))


def tariff_for(name: ModelName, settings: Settings) -> Tariff:
    """Return how a model is billed: at the user's own rates if there are any, or else at its list price.

    A model with neither is priced like another if the settings allow it. Otherwise this raises
    BadValueError, since unknown is never free.
    """
    listed = _list_tariff(name.id)
    known = facts()["models"].get(name.id, {})
    is_fast = settings.fast and "fast" in known and settings.provider in facts()["providers_with_fast_mode"]
    factor = settings.prices.multiplier
    if own := _find_override(name, settings):  # these take no surcharge
        tariff = Tariff(
            model=name.id,
            rates=_token_rates(own),
            long_rates=_token_rates(own.long_prompt or own),
            long_above_tokens=own.long_prompt.above_prompt_tokens if own.long_prompt else math.inf,
            window_tokens=listed.window_tokens if listed else known.get("window", _LONG_WINDOW_TOKENS),
            least_cached_tokens=known.get("least_cached", _DEFAULT_LEAST_CACHED_TOKENS),
            source="yours",
        )
    elif listed:
        tariff = listed
        if is_fast:
            factor *= known["fast"]
        if settings.us_only or (name.regional and name.version >= _REGIONAL_SURCHARGE_SINCE):
            factor *= US_ONLY_SURCHARGE
    elif settings.unknown_models_like:
        return replace(tariff_for(stand_in(name, settings), settings), model=name.id, source="assumed")
    else:
        error = unknown("model", name.written, [*facts()["aliases"][settings.provider], *facts()["models"]])
        raise BadValueError(f"{error} For a model of your own, give its rates under `prices`.", error.fix)

    if not settings.long_context:
        tariff = replace(tariff, window_tokens=_STANDARD_WINDOW_TOKENS)
    elif name.long_window:
        tariff = replace(tariff, window_tokens=_LONG_WINDOW_TOKENS)
    if not _is_cached(name, settings):
        tariff = replace(tariff, least_cached_tokens=_NEVER_CACHED_TOKENS)
    return replace(
        tariff, rates=tariff.rates.times(factor), long_rates=tariff.long_rates.times(factor), is_fast=is_fast
    )


def stand_in(name: ModelName, settings: Settings) -> ModelName:
    """Return the model whose price is taken for one that has none: the current one of its family, if it shows one."""
    alias = name.family if name.family in ALIASES else settings.unknown_models_like
    return model_name(alias or "opus", settings.provider)


def _is_cached(name: ModelName, settings: Settings) -> bool:
    """Return whether the client caches this model's prompts.

    Switching off an alias reaches only the model that it means, but switching off Fable reaches every Fable.
    """
    if not settings.prompt_caching:
        return False
    if name.family == "fable" and "fable" in settings.uncached_models:
        return False
    return all(chosen_model(model, settings).id != name.id for model in settings.uncached_models)


def _token_rates(own: Rates) -> TokenRates:
    """Return the user's rates in full. A write rate that is left out is the nearest one that is given."""
    shortest_first = (own.cache_write_5m, own.cache_write, own.cache_write_1h)
    write_rates = [rate for rate in shortest_first if rate is not None]
    return TokenRates(
        input=own.input,
        cache_write_5m=write_rates[0],
        cache_write_1h=write_rates[-1],
        cache_read=own.cache_read,
        output=own.output,
    )


def _find_override(name: ModelName, settings: Settings) -> ModelRates | None:
    """Return the user's own rates for a model, if there are any.

    A key that matches as written wins. A built-in id or an alias covers the model's other spellings.
    """
    overrides = {without_mark(key): rates for key, rates in settings.prices.overrides.items()}
    keys = [without_mark(name.written), name.id, name.id.removeprefix("claude-")]
    for alias in facts()["aliases"][settings.provider]:
        if chosen_model(alias, settings).id == name.id:
            keys.append(alias)
    for key in keys:
        if key in overrides:
            return overrides[key]
    return None


@cache
def _list_tariff(model_id: str) -> Tariff | None:
    """Return a model's published rates, before any surcharge or discount, or None if it is not listed."""
    # The import takes a fifth of a second, so it waits until a price is needed.
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    # The library's own matching is by prefix, which would price a typo as an older model.
    anthropic = get_snapshot().find_provider(None, "anthropic", None)
    model = {model_name(model.id).id: model for model in anthropic.models}.get(model_id)
    if model is None:
        return None
    known = facts()["models"].get(model_id, {})
    window_tokens = known.get("window", model.context_window or _STANDARD_WINDOW_TOKENS)

    # Some prices changed on a date, and a clock that is set back must not revive the old ones.
    checked = datetime.fromisoformat(facts()["checked"]).replace(tzinfo=UTC)
    prices = model.get_prices(max(datetime.now(UTC), checked))
    rates = []
    long_rates = []
    long_above_tokens = math.inf
    for key in ("input_mtok", "cache_write_mtok", "cache_write_1h_mtok", "cache_read_mtok", "output_mtok"):
        rate: Any = getattr(prices, key) or prices.input_mtok
        long_rate = rate
        if isinstance(rate, TieredPrices):
            tier = rate.tiers[0]
            rate = long_rate = rate.base
            if tier.start < window_tokens:  # the client charges no tier that starts at the window's end
                long_rate = tier.price
                long_above_tokens = tier.start
        rates.append(float(rate))
        long_rates.append(float(long_rate))
    return Tariff(
        model=model_id,
        rates=TokenRates(*rates),
        long_rates=TokenRates(*long_rates),
        long_above_tokens=long_above_tokens,
        window_tokens=window_tokens,
        least_cached_tokens=known.get("least_cached", _DEFAULT_LEAST_CACHED_TOKENS),
    )
