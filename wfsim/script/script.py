"""A workflow that a JavaScript file describes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Self

import numpy as np

from wfsim.model.draws import Draws, mix
from wfsim.model.mishaps import Mishaps
from wfsim.model.overrides import layered
from wfsim.model.plan import Plan
from wfsim.model.workflow import Assumption, Workflow
from wfsim.script.outline import Outline
from wfsim.script.pool import Pool
from wfsim.script.tiling import tile


@dataclass(frozen=True)
class Reading:
    """All that a Script is made from, but for what `--set` changes."""

    name: str
    origin: str
    outline: Outline
    settings: Mapping[str, Any]
    sources: tuple[Assumption, ...]
    past: tuple[Mapping[str, Any], ...] | None = None
    """The calls of the real run that it relaunches."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Script(Workflow):
    reading: Reading = field(repr=False)
    values: Mapping[str, Any]
    """What `--set` has changed."""
    pool: Pool = field(repr=False)

    def plan(self, draws: Draws, mishaps: Mishaps, *, limits: bool = True) -> Plan:
        members = self.pool.members(draws).tolist()
        layouts = [self.pool.layout(member, limits) for member in members]
        for row, usual in enumerate(layouts if len(mishaps.forced) else ()):
            fails = np.isin(mix(usual.keys[0], draws.keys[row]), mishaps.forced)
            nulls = tuple(compress(usual.ids, fails))
            layouts[row] = self.pool.layout(members[row], limits, nulls)
        return tile(self, layouts, draws, mishaps)

    def _rebuilt(self, values: Mapping[str, Any]) -> Self:
        from wfsim.script.reading import script_of  # which builds this class

        return script_of(self.reading, layered(self.values, values), self.pool)  # type: ignore[return-value]

    @property
    def has_fixed_shape(self) -> bool:
        return self.pool.is_fixed
