"""From what a user names to the bill of a real run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import Inspection, Listing
from wfsim.claude.folders import user_folder
from wfsim.claude.model_pricing import about_organisation_prices, organisation_prices
from wfsim.model.errors import BadValueError, InputError, Problem, unknown
from wfsim.model.fields import KeyPath, spelled, validate
from wfsim.model.overrides import Flag, Overrides
from wfsim.model.quantity import Unit, parse_exact
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.model.workflow import Notice, Session
from wfsim.records.read import read, recent_runs
from wfsim.records.warnings import about_unread

_ACCOUNT_KEYS = ("prices", "provider", "us_only")
_PRICING_KEYS = (*_ACCOUNT_KEYS, "client", "model", "fast")


def inspect(
    reference: str | os.PathLike[str],
    *,
    values: Mapping[str, Any] | None = None,
    took: str | float | None = None,
) -> Inspection | PrintInspection:
    """Return the bill of a real run, or of a `claude -p` result. Raises InputError.

    `values` change how it is priced, as `--set` does. `took` is the share of a usage window that it used.
    """
    percent = None if took is None else _percent(str(took))
    settings = _settings(values or {}, organisation_prices())
    found = read(os.fspath(reference), settings)
    found = replace(found, notices=(*found.notices, *about_prices(values or {})))
    bill = Inspection(found, percent) if isinstance(found, Run) else replace(found, took_percent=percent)
    if percent and not bill.usd:
        raise InputError(Problem("this run has no cost to set against it. Name another.", "--took"))
    return bill


def runs(limit: int = 20) -> Listing:
    """Return the most recent runs that Claude Code has kept on this machine."""
    unread: list[Problem] = []
    listed, total = recent_runs(limit, unread)
    return Listing(str(user_folder()), tuple(listed), total, tuple(about_unread(unread)))


def account_settings(values: Mapping[str, Any]) -> Settings:
    """Return the rates at which a past run is billed beside a forecast with these values.

    Only what belongs to the account counts. Another model, or fast mode, would change the next run alone.
    """
    of_account = {key: value for key, value in values.items() if _sets_any([key], _ACCOUNT_KEYS)}
    return _settings(of_account, organisation_prices())


def about_prices(values: Mapping[str, Any]) -> list[Notice]:
    """Return the note that a bill follows the organisation's prices, unless these values give others."""
    if _sets_any(values, ("prices",)):
        return []
    return about_organisation_prices()


def _sets_any(keys: Iterable[str], settings: tuple[str, ...]) -> bool:
    """Return whether any of these keys of `--set` points into one of the settings."""
    return any(spelled(key.removeprefix("settings.").split(".")[0], settings) for key in keys)


def _settings(values: Mapping[str, Any], organisation: Session) -> Settings:
    """Return the organisation's prices as `--set` leaves them. A run has happened, so nothing else can change."""
    overrides = Overrides(dict(organisation.settings))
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
    try:
        share = parse_exact(text, Unit.SHARE)
    except BadValueError as error:
        raise InputError(Problem(str(error), "--took")) from None
    if not share or text.strip() == "1":
        raise InputError(Problem("give a percentage above 0, with its sign, as in `--took 19%`.", "--took"))
    return round(share * 100, 10)
