"""What `claude -p` commands cost, and the dollar cap that their history suggests."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfsim.bill.totals import BilledTokens
from wfsim.model.arrays import Floats
from wfsim.model.notice import Notice
from wfsim.model.prices import OUTPUT
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.spread import tidy

CAP_HEADROOM = 1.5
"""A suggested cap, as a multiple of the dearest call that succeeded."""

STOPPED = "workflow_stopped"
REFUSED = "workflow_refused"
"""The outcomes of a call whose workflow the plugin stopped, or did not let start."""


@dataclass(frozen=True)
class Spend:
    """One model's part of a `claude -p` call."""

    model: str
    usd: float
    tokens: tuple[float, ...]
    """By class: `prices.INPUT` to `prices.OUTPUT`."""


def by_model(spends: Iterable[Spend]) -> tuple[Spend, ...]:
    """Return one sum for each model."""
    totals: dict[str, Spend] = {}
    for spend in spends:
        if before := totals.get(spend.model):
            spend = Spend(spend.model, before.usd + spend.usd, tuple(np.add(before.tokens, spend.tokens)))
        totals[spend.model] = spend
    return tuple(totals.values())


@dataclass(frozen=True)
class PrintCall:
    """One `claude -p` command, less what the conversation had cost before it."""

    file: str
    session: str
    outcome: str
    """The result's `subtype`, or what that hides: `error`, `workflow_killed`, `workflow_failed`, STOPPED or REFUSED."""
    reason: str | None
    """The plugin's, for a stop or a refusal."""
    usd: float
    seconds: float
    spends: tuple[Spend, ...]
    resumed: bool = False
    """It went on with the conversation of an earlier command."""
    written_at: str | None = None
    """When its result was printed, as an ISO time. Older clients do not say."""

    @property
    def tokens(self) -> Floats:
        """By class, over all its models."""
        return sum((np.array(spend.tokens) for spend in self.spends), np.zeros(OUTPUT + 1))


@dataclass(frozen=True)
class ModelCost:
    """One model's part of all the calls."""

    model: str
    usd: float
    tokens: BilledTokens


@dataclass(frozen=True)
class PrintInspection:
    """What one `claude -p` command cost, or a folder of them."""

    name: str
    """That of the file or folder."""
    calls: tuple[PrintCall, ...]
    notices: tuple[Notice, ...] = ()
    took_percent: float | None = None
    """How much of a subscription's usage window the calls took."""

    @property
    def usd(self) -> float:
        """The cost of all calls, by Claude Code's own estimate."""
        return tidy(sum(call.usd for call in self.calls))

    @property
    def seconds(self) -> float:
        """The time of all calls, added up."""
        return sum(call.seconds for call in self.calls)

    @property
    def usd_per_percent(self) -> float | None:
        """What 1% of the usage window is worth, if `took_percent` is known."""
        return self.usd / self.took_percent if self.took_percent else None

    @property
    def conversations(self) -> int:
        """How many sessions the calls belong to."""
        return len({call.session for call in self.calls})

    @property
    def tokens(self) -> BilledTokens:
        """The tokens of all calls."""
        return BilledTokens.of(sum((call.tokens for call in self.calls), np.zeros(OUTPUT + 1)))

    @cached_property
    def models(self) -> tuple[ModelCost, ...]:
        """The cost of each model, the dearest first."""
        spends = by_model(spend for call in self.calls for spend in call.spends)
        costs = [ModelCost(one.model, one.usd, BilledTokens.of(np.array(one.tokens))) for one in spends]
        return tuple(sorted(costs, key=lambda cost: -cost.usd))

    @cached_property
    def healthy_usd(self) -> list[float]:
        """What each call that succeeded cost, in rising order. A stopped conversation's other calls did only a part."""
        stopped = {call.session for call in self.calls if call.outcome == STOPPED}
        whole = [call for call in self.calls if call.outcome == "success" and call.session not in stopped]
        return sorted(call.usd for call in whole if call.usd > 0)

    @property
    def suggested_max_budget_usd(self) -> float | None:
        """A cap that no normal call meets. It applies to each command, not to a resumed conversation's total."""
        if not self.healthy_usd:
            return None
        return _rounded_up(CAP_HEADROOM * self.healthy_usd[-1])

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim inspect --json` prints. It has a run's `stages` and `agents` too, empty."""
        calls = [
            attributes_as_json(call, "file", "session", "outcome", "reason", "usd", "seconds", "resumed")
            for call in self.calls
        ]
        return {
            **attributes_as_json(self, "name", "usd", "seconds", "tokens", "models", "conversations"),
            "calls": calls,
            **attributes_as_json(self, "suggested_max_budget_usd", "usd_per_percent"),
            "stages": [],
            "agents": [],
            "warnings": as_json(self.notices),
        }


def _rounded_up(usd: float) -> float:
    """Return a sum rounded up to two significant digits, or to the cent if that is coarser."""
    second_digit_usd = 10.0 ** (math.floor(math.log10(usd)) - 1)
    step_usd = max(second_digit_usd, 0.01)
    steps = math.ceil(round(usd / step_usd, 6))  # or floating-point noise could add a step
    return round(steps * step_usd, 2)
