"""Budgets, limits and caps that are a share of a subscription's usage window, turned into dollars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from wfsim.model.errors import BadValueError, InputError
from wfsim.model.fields import fold
from wfsim.model.quantity import Unit, parse_exact
from wfsim.model.settings import CAP_KEYS, Settings
from wfsim.model.spread import tidy
from wfsim.model.windows import is_share, percent_in
from wfsim.model.workflow import Workflow

_WORTH_IS_UNKNOWN = (
    "wfsim does not know yet what 1% of your usage window is worth. The plugin learns that from your runs. "
    "Or see in /usage how much a run took, say 19%: `wfsim inspect last --took 19%` then prints the "
    "`--set usage_limit.usd_per_percent` flag to add here. Or give dollars."
)


def usd_of_limit(text: str, where: str, settings: Settings) -> float:
    """Return the dollars in a limit such as `$50` or `40%`. `where` names what set it. Raises InputError."""
    if is_share(text):
        return usd_of_share(text, where, settings)
    return amount_in(text, Unit.USD, where)


def amount_in(text: str, unit: Unit, where: str) -> float:
    """Return the one amount that a flag or a setting gives. Raises InputError."""
    try:
        return parse_exact(text, unit)
    except BadValueError as error:
        raise InputError(str(error), at=where) from None


def usd_of_share(text: str, where: str, settings: Settings) -> float:
    """Return the dollars in a share such as `40%`. `where` names the flag. Raises InputError.

    A `usage_limit` in the settings says what a percent is worth, and else the readings of the five-hour window do.
    """
    try:
        percent = percent_in(text)
    except BadValueError as error:
        raise InputError(str(error), at=where) from None
    if settings.usage_limit:
        return tidy(percent * settings.usage_limit.usd_per_percent.median)

    from wfsim.store.readings import worth_of_windows

    learnt_usd = worth_of_windows(["five_hour"]).get("five_hour")
    if learnt_usd is None:
        raise InputError(_WORTH_IS_UNKNOWN, at=f"{where} {text}")
    return tidy(percent * learnt_usd)


def without_shares(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values but for the caps in percent, which must wait until the settings have been read."""
    return {key: value for key, value in values.items() if not _is_cap_in_percent(key, value)}


def with_shares(workflow: Workflow, values: Mapping[str, Any]) -> Workflow:
    """Return the workflow with the caps that `without_shares` left out. Raises InputError."""
    if not any(_is_cap_in_percent(key, value) for key, value in values.items()):
        return workflow
    # Those in dollars are set again, since the last of two spellings of one cap must win.
    caps = {key: _in_dollars(key, value, workflow.settings) for key, value in values.items() if _is_cap(key)}
    return workflow.with_values(caps)


def grid_in_dollars(
    vary: Mapping[str, Sequence[Any]], workflows: Sequence[Workflow]
) -> dict[str, Sequence[Any]]:
    """Return the values that a comparison varies, with any caps in percent as the first workflow's dollars.

    Raises InputError if such a cap is varied along with what a percent is worth.
    """
    grid = {key: values.split(",") if isinstance(values, str) else values for key, values in vary.items()}
    has_shares = any(_is_cap_in_percent(key, value) for key, values in grid.items() for value in values)
    varies_worth = any(fold(key).endswith((fold("usd_per_percent"), fold("usage_limit"))) for key in grid)
    if has_shares and varies_worth:
        message = "a cap in percent needs one worth for a percent. Give the caps in dollars."
        raise InputError(message, at="--vary")
    if workflows:
        for key, values in grid.items():
            grid[key] = [_in_dollars(key, value, workflows[0].settings) for value in values]
    return grid


def _in_dollars(key: str, value: Any, settings: Settings) -> Any:
    """Return a key's value as it is, unless it is a cap in percent. Raises InputError."""
    if _is_cap_in_percent(key, value):
        return usd_of_share(value, f"--set {key}", settings)
    return value


def _is_cap_in_percent(key: str, value: Any) -> bool:
    return is_share(value) and _is_cap(key)


def _is_cap(key: str) -> bool:
    return fold(key.removeprefix("settings.")) in map(fold, CAP_KEYS)
