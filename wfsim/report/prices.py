"""The report of `wfsim prices`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from wfsim.bill.price_list import PriceList
from wfsim.model import units
from wfsim.model.prices import Tariff, TokenRates
from wfsim.report.blocks import Block, Column, Numbers, Table, Text

_FIGURES = ("input", "5m write", "1h write", "read", "output", "context")


def price_blocks(prices: PriceList) -> Iterator[Block]:
    """Yield a row for each model, and a second one where long prompts cost more."""
    yield Text(f"Dollars per million tokens, from {prices.source}, checked on {prices.date}.", "headline")
    if prices.managed_prices:
        yield Text(f"Your organisation's modelPricing: {prices.managed_prices}.")
    rows = []
    for tariff in prices.tariffs:
        window = units.tokens(tariff.window_tokens)
        rows.append(
            [units.model(tariff.model), *_rate_cells(tariff.rates), window, _notes(tariff, prices.aliases)]
        )
        if math.isfinite(tariff.long_above_tokens):
            threshold = f"  over {units.tokens(tariff.long_above_tokens)}"
            rows.append([threshold, *_rate_cells(tariff.long_rates), "", ""])
    names, *figures, notes = zip(*rows, strict=True)
    yield Table([Column("model", names, width=24), *map(Numbers, _FIGURES, figures), Column("", notes)])


def _notes(tariff: Tariff, aliases: dict[str, str]) -> str:
    notes = [alias for alias, model in aliases.items() if model == tariff.model]
    if tariff.is_fast:
        notes.append("fast")
    if tariff.source == "yours":
        notes.append("yours")
    return ", ".join(notes)


def _rate_cells(rates: TokenRates) -> list[str]:
    """Return each rate to the cent, or with more digits where it has them."""
    return [f"{rate:.2f}" if round(rate, 2) == rate else f"{rate:.6g}" for rate in rates]
