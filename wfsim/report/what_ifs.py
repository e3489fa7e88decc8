"""The controls of an estimate's page: what each offers, the figures at each setting, and the command for it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wfsim.forecast.results import LIKELY, Estimate
from wfsim.forecast.trials import FIRST_TRIALS
from wfsim.forecast.what_ifs import BUDGET_KEY, Setting, WhatIf, WhatIfs
from wfsim.model import units
from wfsim.model.overrides import set_flag
from wfsim.report.blocks import PAGE, Block, Controls, Tile
from wfsim.report.figures import ranged
from wfsim.shell import quoted


class Option(NamedTuple):
    """One value of a control."""

    label: str
    flag: str
    """What it adds to the command."""
    is_own: bool


class Control(NamedTuple):
    """One thing that the reader can change."""

    name: str
    label: str
    options: Sequence[Option]


class Panel(NamedTuple):
    """All that the page shows and looks up."""

    controls: Sequence[Control]
    command: str
    """Without the flags of the controls."""
    own_tiles: Sequence[Tile]
    tiles: Sequence[Tile]
    """Every distinct figure of the grid."""
    places: Mapping[str, Sequence[int]]
    """Those of each setting's figures in `tiles`. A setting is the places of its options, as in `4-1-0`."""


def what_if_blocks(estimate: Estimate, grid: WhatIfs | None, flags: Sequence[str] = ()) -> list[Block]:
    """Return the controls, if there is a grid. `flags` are the words of the command that the workflow does not keep."""
    if grid is None:
        return []
    places_of_tiles: dict[Tile, int] = {}
    places = {}
    for setting, answer in grid.answers.items():
        tiles = _tiles(estimate, answer)
        places[_key(grid, setting)] = [
            places_of_tiles.setdefault(tile, len(places_of_tiles)) for tile in tiles
        ]

    # The flags of the controls come last, each once, so the user's own for them move there.
    values = dict(estimate.workflow.values)
    controls = [_size(grid, values), _model(grid, values), _budget(grid, values)]
    panel = Panel(
        controls=controls,
        command=_command(estimate, values, flags),
        own_tiles=_tiles(estimate, grid.answers[grid.own]),
        tiles=list(places_of_tiles),
        places=places,
    )
    return [Controls(panel, only=PAGE)]


def _key(grid: WhatIfs, setting: Setting) -> str:
    size = grid.sizes.index(setting.size)
    model = list(grid.models).index(setting.model)
    return f"{size}-{model}-{grid.budgets_usd.index(setting.budget_usd)}"


def _size(grid: WhatIfs, values: dict[str, Any]) -> Control:
    size = grid.size
    if size is None:
        return Control("size", "", [Option("", "", is_own=True)])
    own_label = f"{size.quantity.low:,.10g}" if size.quantity.is_exact else str(size.quantity)
    own = Option(own_label, _taken_flag(values, size.key), is_own=True)
    options = [
        own if items is None else Option(f"{items:,}", set_flag(size.key, items), is_own=False)
        for items in grid.sizes
    ]
    return Control("size", f"`{size.key}` per agent" if size.is_per_agent else f"`{size.key}`", options)


def _model(grid: WhatIfs, values: dict[str, Any]) -> Control:
    own_flag = _taken_flag(values, grid.model_key)
    options = [
        Option(units.model(model), set_flag(grid.model_key, value) if value else own_flag, is_own=not value)
        for value, model in grid.models.items()
    ]
    whose = f"`{grid.stage}`" if grid.model_key.endswith(".model") else "every agent"
    return Control("model", f"Model of {whose}", options)


def _budget(grid: WhatIfs, values: dict[str, Any]) -> Control:
    own_flag = _taken_flag(values, BUDGET_KEY)
    options = []
    for usd in grid.budgets_usd:
        is_own = usd == grid.own.budget_usd
        label, value = ("none", "null") if usd is None else (units.exact_usd(usd), f"{usd:.10g}")
        options.append(Option(label, own_flag if is_own else set_flag(BUDGET_KEY, value), is_own))
    return Control("budget", "Budget", options)


def _taken_flag(values: dict[str, Any], key: str) -> str:
    """Take a key out of the user's values, and return its flag, or nothing if they did not set it."""
    if key not in values:
        return ""
    return _flag(key, values.pop(key))


def _flag(key: str, value: Any) -> str:
    if isinstance(value, dict | list | bool | None):
        value = json.dumps(value, default=str)
    return set_flag(key, value)


def _command(estimate: Estimate, values: Mapping[str, Any], flags: Sequence[str]) -> str:
    words = ["wfsim", "estimate", estimate.workflow.origin, *flags]
    if estimate.seed:
        words += ["--seed", str(estimate.seed)]
    if estimate.trials < FIRST_TRIALS and "--trials" not in flags:
        words += ["--trials", str(estimate.trials)]
    return " ".join([*map(quoted, words), *(_flag(key, value) for key, value in values.items())])


def _tiles(estimate: Estimate, answer: WhatIf) -> list[Tile]:
    time = Tile("Time", "–", "most runs are cut short")
    if answer.seconds:
        time = ranged("Time", answer.seconds, units.duration)
    notes = ["if resumed after the plugin's cap"] if estimate.cap else []
    causes = {"are too large for one run": answer.too_large, "pass the budget": answer.over_budget}
    notes += [f"{units.percent(share)} {cause}" for cause, share in causes.items() if share]
    note = "; ".join(notes) or "of simulated runs"
    return [
        ranged("Cost", answer.usd, units.usd),
        time,
        ranged("Agents", answer.agents, units.count),
        Tile("Finishes", units.percent(answer.finishes), note, is_bad=answer.finishes < LIKELY),
    ]
