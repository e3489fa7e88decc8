"""Finds the tariff of each real request: its model, speed and region, as the client that sent it priced them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfsim.model.arrays import Floats, Ints
from wfsim.model.errors import BadValueError
from wfsim.model.model_names import ModelName, model_name
from wfsim.model.notice import Notice
from wfsim.model.prices import WEB_SEARCH_USD, Tariff, stand_in, tariff_for
from wfsim.model.settings import Settings
from wfsim.notices import about_prices
from wfsim.records.files import as_version
from wfsim.records.transcript import Billing

_DOUBLE_READ_CLIENTS = {"claude-sonnet-5-5": ((2, 1, 232), (2, 1, 289))}
"""By model: the first and the last client that priced its cache reads at twice today's rate."""
_LONGEST_MODEL_NAME = 200


class Tariffs:
    """Numbers the tariffs that a run uses, and collects warnings about those that are assumed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._index_of: dict[Billing, int] = {}
        self.used: list[Tariff] = []
        self.notices: list[Notice] = []

    def indexes(self, billings: Sequence[Billing]) -> Ints:
        """Return the index in `used` of each request's tariff, which is added if it is new."""
        for billing in dict.fromkeys(billings):
            if billing in self._index_of:
                continue
            tariff = self._tariff(billing)
            if tariff not in self.used:
                self.used.append(tariff)
            self._index_of[billing] = self.used.index(tariff)
        return np.array([self._index_of[billing] for billing in billings], np.int64)

    def search_fees_usd(self, searches: Floats) -> Floats:
        """Return what each of these numbers of web searches costs."""
        return searches * WEB_SEARCH_USD * self._settings.prices.multiplier

    def _tariff(self, billing: Billing) -> Tariff:
        """Return a request's tariff. The settings fill in what the files do not say."""
        served = {"fast": billing.fast, "us_only": billing.us_only}
        stated = {key: value for key, value in served.items() if value is not None}
        settings = self._settings.model_copy(update=stated)
        set_by_user = self._settings.model_fields_set

        name = _billed_model(billing, settings)
        if not (billing.model or billing.requested_model or "model" in set_by_user):
            self._warn(about_prices.assumed_model(model=name.id))
        try:
            tariff = tariff_for(name, settings)
        except BadValueError:
            # With no known price, it is like its family's current model, or else like Opus.
            like = tariff_for(stand_in(name, settings), settings)
            self._warn(about_prices.unknown_model_answered(written=name.written, priced_like=like.model))
            return replace(like, model=name.id, source="assumed")
        client = settings.client if "client" in set_by_user else billing.client
        return self._as_priced_by(client, tariff)

    def _as_priced_by(self, client: str | None, tariff: Tariff) -> Tariff:
        """Return a tariff with the rate for cache reads that this version of the client had."""
        clients = _DOUBLE_READ_CLIENTS.get(tariff.model)
        if clients is None or tariff.source != "list" or not clients[0] <= as_version(client) <= clients[1]:
            return tariff
        read_usd = tariff.rates.cache_read
        notice = about_prices.older_price(
            model=tariff.model, version=client, read_usd=2 * read_usd, todays_read_usd=read_usd
        )
        self._warn(notice)
        rates = tariff.rates._replace(cache_read=2 * read_usd)
        return replace(tariff, rates=rates, long_rates=rates)

    def _warn(self, notice: Notice) -> None:
        if notice not in self.notices:
            self.notices.append(notice)


def _billed_model(billing: Billing, settings: Settings) -> ModelName:
    """Return the model that answered, in the spelling that says most about its price.

    A provider may answer with a bare id where the request named a region, or with an ARN or an alias, which
    names no version.
    """
    written = billing.model or billing.requested_model or settings.model
    answered = model_name(written[:_LONGEST_MODEL_NAME], settings.provider)
    if not billing.requested_model:
        return answered
    requested = model_name(billing.requested_model[:_LONGEST_MODEL_NAME], settings.provider)
    own_rates = {key.lower() for key in settings.prices.overrides}
    if answered.written.lower() in own_rates:
        return answered
    if requested.id == answered.id:
        is_bare = answered.written.lower().startswith(("claude", "anthropic."))
        return requested if is_bare and requested.regional else answered
    if not requested.family and requested.written.lower() in own_rates:  # A deployment of the user's own.
        return requested
    is_alias = answered.is_claude and not any(map(str.isdigit, answered.written))
    if requested.family and (is_alias or answered.id.startswith("arn:")):
        return requested
    return answered
