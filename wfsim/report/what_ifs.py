"""The controls of an estimate's page: what each offers, the figures at each setting, and the command for it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wfsim.forecast.results import LIKELY, Estimate
from wfsim.forecast.trials import FIRST_TRIALS
from wfsim.forecast.what_ifs import BUDGET_KEY, WhatIf, WhatIfs
from wfsim.model import units
from wfsim.model.overrides import set_flag
from wfsim.report.blocks import PAGE, Block, Tile
from wfsim.report.estimate import ranged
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


@dataclass(frozen=True)
class Controls(Block):
    """What the reader can change, with every answer. A page has it straight under its own answer."""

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
        model = list(grid.models).index(setting.model)
        key = f"{grid.sizes.index(setting.size)}-{model}-{grid.budgets_usd.index(setting.budget_usd)}"
        places[key] = [
            places_of_tiles.setdefault(tile, len(places_of_tiles)) for tile in _tiles(estimate, answer)
        ]

    # The flags of the controls come last, each once, so the user's own for them move there.
    own_flags = {key: _flag(key, value) for key, value in estimate.workflow.values.items()}
    controls = [
        _size(grid, own_flags.pop(grid.size.key, "") if grid.size else ""),
        _model(grid, own_flags.pop(grid.model_key, "")),
        _budget(grid, own_flags.pop(BUDGET_KEY, "")),
    ]
    command = " ".join([_command(estimate, flags), *own_flags.values()])
    own_tiles = _tiles(estimate, grid.answers[grid.own])
    return [Controls(controls, command, own_tiles, list(places_of_tiles), places, only=PAGE)]


def _size(grid: WhatIfs, own_flag: str) -> Control:
    size = grid.size
    if size is None:
        return Control("size", "", [Option("", "", is_own=True)])
    own_label = f"{size.quantity.low:,.10g}" if size.quantity.is_exact else str(size.quantity)
    own = Option(own_label, own_flag, is_own=True)
    options = [
        own if items is None else Option(f"{items:,}", set_flag(size.key, items), is_own=False)
        for items in grid.sizes
    ]
    return Control("size", f"`{size.key}` per agent" if size.is_per_agent else f"`{size.key}`", options)


def _model(grid: WhatIfs, own_flag: str) -> Control:
    options = [
        Option(units.model(model), set_flag(grid.model_key, value) if value else own_flag, is_own=not value)
        for value, model in grid.models.items()
    ]
    whose = f"`{grid.stage}`" if grid.model_key.endswith(".model") else "every agent"
    return Control("model", f"Model of {whose}", options)


def _budget(grid: WhatIfs, own_flag: str) -> Control:
    options = []
    for usd in grid.budgets_usd:
        is_own = usd == grid.own.budget_usd
        label, value = ("none", "null") if usd is None else (units.exact_usd(usd), f"{usd:.10g}")
        options.append(Option(label, own_flag if is_own else set_flag(BUDGET_KEY, value), is_own))
    return Control("budget", "Budget", options)


def _flag(key: str, value: Any) -> str:
    if isinstance(value, dict | list | bool | None):
        value = json.dumps(value, default=str)
    return set_flag(key, value)


def _command(estimate: Estimate, flags: Sequence[str]) -> str:
    words = ["wfsim", "estimate", estimate.workflow.origin, *flags]
    if estimate.seed:
        words += ["--seed", str(estimate.seed)]
    if estimate.trials < FIRST_TRIALS and "--trials" not in flags:
        words += ["--trials", str(estimate.trials)]
    return " ".join(map(quoted, words))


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
