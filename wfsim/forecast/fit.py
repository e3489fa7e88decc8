"""The most items that stay within a budget and finish, 9 times in 10."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfsim.forecast.estimate import Estimate, estimate_each
from wfsim.forecast.spread import tidy
from wfsim.forecast.trials import Study, Task
from wfsim.model.arrays import Ints
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.model.fields import spelled
from wfsim.model.quantity import Unit
from wfsim.model.workflow import Workflow

CONFIDENCE = 0.9
MOST_ITEMS = 1_000_000
_SCOUTS = 20


@dataclass(frozen=True)
class Fit:
    input: str
    value: int
    """0 if even one item is too many. The estimate is then that of one."""
    budget_usd: float
    chance: float
    """That a run of this size stays within the budget and finishes."""
    limited_by: str
    """What stops one more: `budget`, `agent_cap`, `item_cap`, `usage_limit`, `failures`, or `nothing`."""
    estimate: Estimate

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "estimate": self.estimate.to_json()}


def fit(study: Study, workflow: Workflow, budget_usd: float, name: str | None) -> Fit:
    if not 0 < budget_usd < math.inf:
        hint = "A shell turns `$50` into `0`: write `--budget 50`."
        raise InputError(Problem(f"the budget must be more than 0. {hint}", "--budget"))
    name = _input(workflow, name)
    start = min(max(round(workflow.inputs[name].median), 1), MOST_ITEMS)
    if study.trials > 2 * _SCOUTS and not workflow.is_exact:
        start = max(_Search(study, workflow, name, budget_usd, _SCOUTS).largest(start, 2.0, slack=0.1), 1)
    search = _Search(study, workflow, name, budget_usd, study.trials)
    value = search.largest(start, 1.25)
    while True:
        [estimate] = estimate_each(study, [workflow.with_values({name: max(value, 1)})])
        chance = (estimate.outcomes.finishes & (estimate.outcomes.usd <= budget_usd * (1 + 1e-12))).mean()
        # The search trusts that no trial passes again at a larger size. Should one, step back.
        if chance >= CONFIDENCE - 1e-9 or not value:
            return Fit(name, value, budget_usd, tidy(chance), search.cause, estimate)
        value -= math.ceil(value / 100)


def _input(workflow: Workflow, name: str | None) -> str:
    counts = [key for key, value in workflow.inputs.items() if value.unit in (Unit.COUNT, Unit.NUMBER)]
    if not counts:
        message = (
            "there is no input to fit. Name the size under `inputs`, as in `inputs: {files: 100}`, "
            "and use it in a step."
        )
        raise InputError(Problem(message, workflow.origin))
    if found := spelled(name or counts[0], counts):
        return found
    if other := spelled(name or "", list(workflow.inputs)):
        raise InputError(Problem(f"`{other}` is not a number of items. Try `{counts[0]}`.", "--input"))
    raise InputError(Problem(str(unknown("input", name or "", counts)), "--input"))


class _Search:
    """More items never cost less, so a trial that passed at one size need not be run at a smaller one."""

    def __init__(self, study: Study, workflow: Workflow, name: str, budget_usd: float, trials: int) -> None:
        self._study, self._workflow, self._name, self._budget_usd = study, workflow, name, budget_usd
        self._passes_up_to: Ints = np.zeros(trials, np.int64)
        self._fails_from: Ints = np.full(trials, MOST_ITEMS + 1)
        self.cause = "nothing"

    def largest(self, start: int, stride: float, slack: float = 0.0) -> int:
        passing, failing, size = 0, MOST_ITEMS + 1, start
        while failing - passing > max(1, slack * passing):
            passing, failing = (size, failing) if self._passes(size) else (passing, size)
            if failing > MOST_ITEMS:
                size, stride = min(math.ceil(size * stride), MOST_ITEMS), stride * 1.5
            elif not passing:
                size, stride = max(int(size / stride), 1), stride * 1.5
            else:
                size = (passing + failing) // 2
        return passing

    def _passes(self, size: int) -> bool:
        undecided = np.flatnonzero((self._passes_up_to < size) & (size < self._fails_from))
        causes: dict[str, int] = {}
        if len(undecided):
            [tried] = self._study.run([Task(self._workflow.with_values({self._name: size}), undecided)])
            over = tried.usd > self._budget_usd * (1 + 1e-12)
            passed = tried.finishes & ~over
            self._passes_up_to[undecided[passed]], self._fails_from[undecided[~passed]] = size, size
            stops = {
                "budget": over | tried.killed,
                "agent_cap": tried.agent_cap,
                "item_cap": tried.item_cap,
                "usage_limit": tried.refused,
                "failures": tried.throws | tried.too_long,
            }
            causes = {cause: int(trials.sum()) for cause, trials in stops.items() if trials.any()}
        passes = (self._passes_up_to >= size).mean() >= CONFIDENCE - 1e-9
        if causes and not passes:
            self.cause = max(causes, key=causes.__getitem__)
        return bool(passes)
