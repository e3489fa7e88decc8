"""What tokens cost under a user's settings. Simulated and real requests are priced by the one function here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.errors import BadValueError, unknown
from wfsim.model.model_names import LONG_WINDOW_MARK, ModelName, chosen_model, facts, model_name
from wfsim.model.settings import ALIASES, ModelRates, Rates, Settings

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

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


class _Tiers(NamedTuple):
    """A model's rates for short and long prompts, and the factor by which surcharges raise them."""

    rates: TokenRates
    long_rates: TokenRates
    long_above_tokens: float
    surcharge: float = 1.0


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
    listed = list_price(name.id)
    own_rates = _find_override(name, settings)
    known = facts()["models"].get(name.id, {})
    window_tokens = known.get("window", listed.window_tokens if listed else _LONG_WINDOW_TOKENS)
    is_fast = settings.fast and "fast" in known and settings.provider in facts()["providers_with_fast_mode"]

    if own_rates:
        tiers = _own_tiers(own_rates)
    elif listed:
        surcharge = 1.0
        if is_fast:
            surcharge *= known["fast"]
        if settings.us_only or (name.regional and name.version >= _REGIONAL_SURCHARGE_SINCE):
            surcharge *= US_ONLY_SURCHARGE
        tiers = _listed_tiers(listed, window_tokens, surcharge)
    elif settings.unknown_models_like:
        like = tariff_for(stand_in(name, settings), settings)
        return replace(like, model=name.id, source="assumed")
    else:
        raise _unknown_model(name, settings)

    if not settings.long_context:
        window_tokens = _STANDARD_WINDOW_TOKENS
    elif name.long_window:
        window_tokens = _LONG_WINDOW_TOKENS

    least_cached_tokens = known.get("least_cached", _DEFAULT_LEAST_CACHED_TOKENS)
    if not _is_cached(name, settings):
        least_cached_tokens = _NEVER_CACHED_TOKENS
    factor = settings.prices.multiplier * tiers.surcharge
    return Tariff(
        model=name.id,
        rates=tiers.rates.times(factor),
        long_rates=tiers.long_rates.times(factor),
        long_above_tokens=tiers.long_above_tokens,
        window_tokens=window_tokens,
        least_cached_tokens=least_cached_tokens,
        is_fast=is_fast,
        source="yours" if own_rates else "list",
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


def _listed_tiers(listed: ListPrice, window_tokens: int, surcharge: float) -> _Tiers:
    if listed.long_above_tokens < window_tokens:
        return _Tiers(listed.rates, listed.long_rates, listed.long_above_tokens, surcharge)
    # The client charges no tier that starts at the end of a model's standard window.
    return _Tiers(listed.rates, listed.rates, math.inf, surcharge)


def _own_tiers(own: ModelRates) -> _Tiers:
    """Return the tiers of the user's own rates, which take no surcharge."""
    rates = _token_rates(own)
    if own.long_prompt:
        return _Tiers(rates, _token_rates(own.long_prompt), own.long_prompt.above_prompt_tokens)
    return _Tiers(rates, rates, math.inf)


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
    overrides = {_override_key(key): rates for key, rates in settings.prices.overrides.items()}
    keys = [_override_key(name.written), name.id, name.id.removeprefix("claude-")]
    for alias in facts()["aliases"][settings.provider]:
        if chosen_model(alias, settings).id == name.id:
            keys.append(alias)
    for key in keys:
        if key in overrides:
            return overrides[key]
    return None


def _override_key(written: str) -> str:
    return written.lower().removesuffix(LONG_WINDOW_MARK)


def _unknown_model(name: ModelName, settings: Settings) -> BadValueError:
    choices = [*facts()["aliases"][settings.provider], *facts()["models"]]
    error = unknown("model", name.written, choices)
    return BadValueError(f"{error} For a model of your own, give its rates under `prices`.", error.fix)


_DEFAULT_WINDOW_TOKENS = 200_000
_RATE_KEYS = ("input_mtok", "cache_write_mtok", "cache_write_1h_mtok", "cache_read_mtok", "output_mtok")
"""The library's names for the fields of `TokenRates`, in the same order."""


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
class ListPrice:
    """One model's published rates, before any surcharge or discount."""

    rates: TokenRates
    long_rates: TokenRates
    long_above_tokens: float
    """The size of prompt above which `long_rates` apply. Infinite if they never do."""
    window_tokens: int


@cache
def list_price(model_id: str) -> ListPrice | None:
    """Return today's list price of a model, or None if it is not listed."""
    # The import takes a fifth of a second, so it waits until a price is needed.
    from genai_prices.types import TieredPrices

    model = _find_model(model_id)
    if model is None:
        return None
    prices = model.get_prices(_pricing_date())
    rates = []
    long_rates = []
    long_above_tokens = math.inf
    for key in _RATE_KEYS:
        rate = getattr(prices, key) or prices.input_mtok
        if isinstance(rate, TieredPrices):
            rates.append(float(rate.base))
            long_rates.append(float(rate.tiers[0].price))
            long_above_tokens = rate.tiers[0].start
        else:
            assert rate is not None, "every listed model has an input rate"
            rates.append(float(rate))
            long_rates.append(float(rate))
    return ListPrice(
        rates=TokenRates(*rates),
        long_rates=TokenRates(*long_rates),
        long_above_tokens=long_above_tokens,
        window_tokens=model.context_window or _DEFAULT_WINDOW_TOKENS,
    )


def _find_model(model_id: str) -> ModelInfo | None:
    """Return the library's entry with exactly this id.

    The library's own matching is by prefix, which would price a typo as an older model.
    """
    from genai_prices.data_snapshot import get_snapshot

    anthropic = get_snapshot().find_provider(None, "anthropic", None)
    by_id = {model_name(model.id).id: model for model in anthropic.models}
    return by_id.get(model_id)


def _pricing_date() -> datetime:
    """Return now, or the day when the prices were checked if that is later.

    Some prices changed on a date, and a clock that is set back must not revive the old ones.
    """
    checked = datetime.fromisoformat(facts()["checked"]).replace(tzinfo=UTC)
    return max(datetime.now(UTC), checked)
