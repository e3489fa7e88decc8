"""What is kept of each trial. A Ledger is reduced to this at once; keyed draws can rebuild the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from wfsim.forecast.throttle import throttle
from wfsim.model.arrays import Bools, Columns, Floats, run_totals, totals
from wfsim.model.ledger import Ledger, State, Status
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import Launch
from wfsim.runtime.schedule import Schedule


@dataclass(frozen=True)
class Outcomes(Columns):
    """The figures of many trials, a column for each.

    Where there are rows, they are classes of token, stages or outermost steps. A column whose name starts with
    `uncut` is as it would have been with no dollar cap, and one that starts with `free` with no usage limit either.
    """

    usd: Floats
    uncut_usd: Floats
    unfinished_usd: Floats
    """Spent on agents that never returned a result."""
    seconds: Floats
    uncut_seconds: Floats
    free_seconds: Floats
    agents: Floats
    failed_agents: Floats
    class_usd: Floats
    tokens: Floats
    displayed_tokens: Floats
    stage_usd: Floats
    stage_agents: Floats
    free_stage_usd: Floats
    free_stage_agents: Floats
    stage_read_tokens: Floats
    """Summed over the stage's agents."""
    stage_items: Floats
    """Summed likewise. There are more than agents where those take their items in batches."""
    work: Floats
    """The items or rounds of each outermost step."""
    rate_load: Floats
    """The peak minute over its limit: a row for each of `gauges`."""
    waited_s: Floats
    """For a usage limit to reset."""
    finishes: Bools
    """The script returns, and no limit took work from it. An agent's own failure is no limit."""
    throws: Bools
    agent_cap: Bools
    item_cap: Bools
    free_item_cap: Bools
    outgrows: Bools
    """It meets one of those two caps, or would have if no limit on spending had ended it first."""
    too_long: Bools
    """An agent failed because its prompt was over its model's window."""
    free_breaks: Bools
    """The script throws or a prompt is too long, so that a part of the work never shows."""
    budget: Bools
    """The dollar cap was met, if only by the last response."""
    killed: Bools
    usage_limit: Bools
    refused: Bools
    """The usage limit failed agents rather than making them wait."""
    uncut_refused: Bools

    @classmethod
    def joined(cls, parts: Sequence[Outcomes]) -> Outcomes:
        """Return the trials of all the parts, in their order."""
        columns = {}
        for field in fields(cls):
            columns[field.name] = np.concatenate([getattr(part, field.name) for part in parts], axis=-1)
        return cls(**columns)

    def fill(self, start: int, part: Outcomes) -> None:
        """Overwrite the trials from `start` on with those of `part`."""
        end = start + len(part.usd)
        for name, values in vars(part).items():
            getattr(self, name)[..., start:end] = values


class _Sums:
    """Adds up figures of a Ledger's agents. An agent may stand for several, where a large job is sampled."""

    def __init__(self, workflow: Workflow, launch: Launch, times: Schedule, ledger: Ledger) -> None:
        agents = ledger.agents
        self._shape = (len(ledger.stages), len(ledger.seconds))
        self._weight = launch.plan.calls.weight[agents.call]
        self._agents_in_trial = np.bincount(agents.row, minlength=len(ledger.seconds))
        self._stage_and_trial = agents.stage * len(ledger.seconds) + agents.row

        self.seconds, self.rate_load = throttle(workflow, ledger)
        self.agent_usd = ledger.agent_usd.sum(axis=0)
        self.stage_usd = self.by_stage(self.agent_usd)
        self.stage_agents = self.by_stage(agents.is_first_attempt)
        failed = agents.state == State.FAILED
        self.failed_agents = self.by_trial(failed)
        self.too_long = self.by_trial(failed & launch.load.too_long[agents.call]) > 0
        self.refused = self.by_trial(failed & times.refused[agents.call]) > 0
        self.agent_cap = times.agent_cap_s <= ledger.seconds
        self.item_cap = times.item_cap_s <= ledger.seconds
        self.outgrows = self.agent_cap | self.item_cap
        self.throws = (ledger.status == Status.FAILED) & ~self.outgrows

    def by_trial(self, values: Floats | Bools) -> Floats:
        """Return the total of each trial's agents."""
        return run_totals(self._agents_in_trial, values * self._weight)

    def by_stage(self, values: Floats | Bools) -> Floats:
        """Return the same, with a row for each stage."""
        stages, trials = self._shape
        return totals(self._stage_and_trial, values * self._weight, stages * trials).reshape(stages, trials)


def outcomes_of(workflow: Workflow, launch: Launch) -> Outcomes:
    """Reduce a launch to each trial's figures."""
    ledger = launch.ledger
    agents = ledger.agents
    calls = launch.plan.calls
    sums = _Sums(workflow, launch, launch.times, ledger)
    uncut = sums if launch.uncut is ledger else _Sums(workflow, launch, launch.times, launch.uncut)
    free = uncut if launch.free is launch.uncut else _Sums(workflow, launch, launch.free_times, launch.free)

    meets_usage_limit = np.zeros(len(ledger.seconds), np.bool_)
    waited_s = np.zeros(len(ledger.seconds))
    for row, outages in enumerate(launch.outages):
        for from_s, until_s in outages:
            meets_usage_limit[row] |= from_s <= ledger.seconds[row]
            if until_s <= ledger.seconds[row]:
                waited_s[row] += until_s - from_s

    usd = sums.stage_usd.sum(axis=0)
    return Outcomes(
        usd=usd,
        uncut_usd=np.maximum(uncut.stage_usd.sum(axis=0), usd),
        unfinished_usd=sums.by_trial(np.where(agents.state == State.COMPLETED, 0, sums.agent_usd)),
        seconds=sums.seconds,
        uncut_seconds=np.maximum(uncut.seconds, sums.seconds),
        free_seconds=free.seconds,
        agents=sums.stage_agents.sum(axis=0),
        failed_agents=sums.failed_agents,
        class_usd=sums.by_trial(ledger.agent_usd),
        tokens=sums.by_trial(ledger.agent_tokens),
        displayed_tokens=sums.by_trial(np.where(agents.state == State.BLOCKED, 0, ledger.displayed_tokens)),
        stage_usd=sums.stage_usd,
        stage_agents=sums.stage_agents,
        free_stage_usd=free.stage_usd,
        free_stage_agents=free.stage_agents,
        stage_read_tokens=sums.by_stage(calls.read_tokens[agents.call]),
        stage_items=sums.by_stage(calls.items[agents.call] * agents.is_first_attempt),
        work=launch.plan.work,
        rate_load=sums.rate_load,
        waited_s=waited_s,
        finishes=(ledger.status == Status.COMPLETED) & ~(sums.outgrows | sums.too_long | sums.refused),
        throws=sums.throws,
        agent_cap=sums.agent_cap,
        item_cap=sums.item_cap,
        free_item_cap=free.item_cap,
        outgrows=free.outgrows,
        too_long=sums.too_long,
        free_breaks=free.throws | free.too_long,
        budget=np.isfinite(launch.budget_met_s),
        killed=ledger.status == Status.KILLED,
        usage_limit=meets_usage_limit,
        refused=sums.refused,
        uncut_refused=uncut.refused,
    )
