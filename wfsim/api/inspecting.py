"""From what a user names to the bill of a real run."""

from __future__ import annotations

import os
from dataclasses import replace

from wfsim.api.budgets import amount_in
from wfsim.api.loading import PathOrName, Values
from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import Inspection, Listing
from wfsim.claude.folders import user_folder
from wfsim.claude.model_pricing import about_organisation_prices, organisation_prices
from wfsim.model.errors import BadValueError, InputError, Problem, unknown
from wfsim.model.fields import KeyPath, spelled, validate
from wfsim.model.notice import Notice
from wfsim.model.overrides import Flag, Overrides
from wfsim.model.quantity import Unit
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.records.read import read, recent_runs
from wfsim.records.to_run import about_unread

_ACCOUNT_KEYS = ("prices", "provider", "us_only")
_PRICING_KEYS = (*_ACCOUNT_KEYS, "client", "model", "fast")


def inspect(
    run: PathOrName, *, values: Values | None = None, took: str | float | None = None
) -> Inspection | PrintInspection:
    """What did this real run cost? Name its record, folder or id, `last`, or the output of `claude -p`.

    `values` change its pricing, as `--set` does. `took` is its share of a usage window: `"19%"` or `0.19`.
    """
    percent = None if took is None else _percent(str(took))
    found = read(os.fspath(run), _settings(values or {}))
    found = replace(found, notices=(*found.notices, *about_prices(values or {})))
    bill = Inspection(found, percent) if isinstance(found, Run) else replace(found, took_percent=percent)
    if percent and not bill.usd:
        raise InputError("this run has no cost to set against it. Name another.", at="--took")
    return bill


def runs(limit: int = 20) -> Listing:
    """The newest real runs under CLAUDE_CONFIG_DIR, or else ~/.claude."""
    unread: list[Problem] = []
    listed, total = recent_runs(limit, unread)
    return Listing(str(user_folder()), tuple(listed), total, tuple(about_unread(unread)))


def account_settings(values: Values) -> Settings:
    """Return the rates at which a past run is billed beside a forecast with these values.

    Only what belongs to the account counts. Another model, or fast mode, would change the next run alone.
    """
    return _settings({key: value for key, value in values.items() if _sets_any(key, _ACCOUNT_KEYS)})


def about_prices(values: Values) -> list[Notice]:
    """Return the note that a bill follows the organisation's prices, unless these values give others."""
    if any(_sets_any(key, ("prices",)) for key in values):
        return []
    return about_organisation_prices()


def _sets_any(key: str, settings: tuple[str, ...]) -> bool:
    """Return whether a key of `--set` points into one of these settings."""
    return bool(spelled(key.removeprefix("settings.").split(".")[0], settings))


def _settings(values: Values) -> Settings:
    """Return the organisation's prices as `--set` leaves them. A run has happened, so nothing else can change."""
    overrides = Overrides(dict(organisation_prices().settings))
    for key, value in values.items():
        flag = Flag(key, value)
        path = tuple(key.removeprefix("settings.").split("."))
        if not spelled(path[0], _PRICING_KEYS):
            error = unknown("pricing setting", path[0], _PRICING_KEYS)
            message = f"{error} For a what-if, use `wfsim init --from RUN`."
            raise InputError(flag.problem(BadValueError(message, error.fix)))
        overrides.apply(flag, path)

    def locate(path: KeyPath, error: BadValueError) -> Problem:
        flag = overrides.flag_nearest(path)
        if flag is None:
            return Problem(str(error), "--set")
        return flag.problem(error)

    return validate(Settings, overrides.tree, locate)


def _percent(text: str) -> float:
    """Return the percentage that `--took` gives. A bare `1` is refused: it could mean 1% or 100%."""
    share = amount_in(text, Unit.SHARE, "--took")
    if not share or text.strip() == "1":
        raise InputError("give a percentage above 0, with its sign, as in `--took 19%`.", at="--took")
    return round(share * 100, 10)
