"""What is kept of each trial. A Ledger is reduced to this at once; keyed draws can rebuild the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from wfsim.forecast.throughput import throttle
from wfsim.model.arrays import Bools, Floats, totals
from wfsim.model.ledger import Columns, Ledger, State, Status
from wfsim.model.workflow import Workflow
from wfsim.runtime.launch import Launch


@dataclass(frozen=True)
class Outcomes(Columns):
    """A column per trial. Where there are rows, they are classes of token, stages or outermost steps."""

    usd: Floats
    uncut_usd: Floats
    """Had there been no dollar cap."""
    unfinished_usd: Floats
    """Spent on agents that never returned a result."""
    seconds: Floats
    uncut_seconds: Floats
    agents: Floats
    failed_agents: Floats
    class_usd: Floats
    tokens: Floats
    displayed_tokens: Floats
    stage_usd: Floats
    stage_agents: Floats
    stage_unstarted: Floats
    """Of those, the ones still queued when the run was killed."""
    stage_read_tokens: Floats
    """Summed over the stage's agents."""
    work: Floats
    rate_load: Floats
    """The peak minute over its limit: a row for each of `throughput.gauges`."""
    waited_s: Floats
    finishes: Bools
    """The script returns, and no limit took work from it. An agent's own failure is no limit."""
    throws: Bools
    agent_cap: Bools
    item_cap: Bools
    too_long: Bools
    budget: Bools
    killed: Bools
    usage_limit: Bools
    refused: Bools
    """The usage limit failed agents rather than making them wait."""

    @classmethod
    def joined(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts], axis=-1) for f in fields(cls)))


def trial_usd(ledger: Ledger) -> Floats:
    return totals(ledger.agents.row, ledger.agent_usd.sum(axis=0), len(ledger.seconds))


def outcomes_of(workflow: Workflow, launch: Launch) -> Outcomes:
    ledger, times = launch.ledger, launch.times
    agents, trials, stages = ledger.agents, len(ledger.seconds), len(ledger.stages)
    weight, cell = launch.plan.calls.weight[agents.call], agents.stage * trials + agents.row

    def by_trial(values: Floats | Bools) -> Floats:
        return totals(agents.row, values * weight, trials)

    def by_stage(values: Floats | Bools) -> Floats:
        return totals(cell, values * weight, stages * trials).reshape(stages, trials)

    agent_usd = ledger.agent_usd.sum(axis=0)
    stage_usd, stage_agents = by_stage(agent_usd), by_stage(agents.is_first_attempt)
    usd, failed = stage_usd.sum(axis=0), agents.state == State.FAILED
    agent_cap, item_cap = times.agent_cap_s <= ledger.seconds, times.item_cap_s <= ledger.seconds
    too_long = by_trial(failed & launch.load.too_long[agents.call]) > 0
    refused = by_trial(failed & times.refused[agents.call]) > 0
    spans = [
        [o for o in outages if o.from_s <= end_s]
        for outages, end_s in zip(launch.outages, ledger.seconds, strict=True)
    ]
    seconds, rate_load = throttle(workflow, ledger)
    return Outcomes(
        usd=usd,
        uncut_usd=usd if launch.uncut is ledger else np.maximum(trial_usd(launch.uncut), usd),
        unfinished_usd=by_trial(agent_usd * (agents.state != State.COMPLETED)),
        seconds=seconds,
        uncut_seconds=np.maximum(launch.uncut.seconds, seconds),
        agents=stage_agents.sum(axis=0),
        failed_agents=by_trial(failed),
        class_usd=np.array([by_trial(row) for row in ledger.agent_usd]),
        tokens=np.array([by_trial(row) for row in ledger.agent_tokens]),
        displayed_tokens=by_trial(ledger.displayed_tokens * (agents.state != State.BLOCKED)),
        stage_usd=stage_usd,
        stage_agents=stage_agents,
        stage_unstarted=by_stage(agents.state == State.QUEUED),
        stage_read_tokens=by_stage(launch.plan.calls.read_tokens[agents.call]),
        work=launch.plan.work,
        rate_load=rate_load,
        waited_s=np.array(
            [
                sum(o.until_s - o.from_s for o in own if o.until_s <= end_s)
                for own, end_s in zip(spans, ledger.seconds, strict=True)
            ],
            np.float64,
        ),
        finishes=(ledger.status == Status.COMPLETED) & ~(agent_cap | item_cap | too_long | refused),
        throws=(ledger.status == Status.FAILED) & ~(agent_cap | item_cap),
        agent_cap=agent_cap,
        item_cap=item_cap,
        too_long=too_long,
        budget=np.isfinite(launch.budget_met_s),
        killed=ledger.status == Status.KILLED,
        usage_limit=np.array([bool(own) for own in spans]),
        refused=refused,
    )
