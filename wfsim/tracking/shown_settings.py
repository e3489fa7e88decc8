"""The settings that a run shows it really has: its client, models, efforts, cache lifetime and slots.

They were those of the session that launched it, which the watcher's own files and variables may not tell.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from wfsim.bill.totals import peak_slots
from wfsim.model.arrays import starts
from wfsim.model.client import MAX_SLOTS
from wfsim.model.errors import InputError
from wfsim.model.ledger import Agents, State
from wfsim.model.prices import WRITE_1H, WRITE_5M, Tariff
from wfsim.model.run import Run
from wfsim.model.workflow import Workflow


def as_it_runs(
    workflow: Workflow,
    run: Run,
    stage_of_attempt: Mapping[int, int],
    has_queue: bool = False,
    given_keys: Collection[str] = (),
) -> Workflow:
    """Return the workflow with the settings that the run shows, but for the keys that the user has given.

    `has_queue` says that calls are waiting for a slot.
    """
    shown = _shown_by_agents(workflow, run, stage_of_attempt)
    tokens = run.ledger.requests.tokens.sum(axis=1)
    if tokens[WRITE_1H] + tokens[WRITE_5M]:
        shown["cache_ttl"] = "1h" if tokens[WRITE_1H] > tokens[WRITE_5M] else "5m"
    if run.client:
        shown["client"] = run.client
    shown["concurrency"] = _slots(run.ledger.agents, workflow.settings.slots, has_queue)
    values = {key: value for key, value in shown.items() if key not in given_keys}

    with suppress(InputError):
        return workflow.with_values(values)
    for key, value in values.items():  # one is refused, such as a model with no known price
        with suppress(InputError):
            workflow = workflow.with_values({key: value})
    return workflow


def _shown_by_agents(workflow: Workflow, run: Run, stage_of_attempt: Mapping[int, int]) -> dict[str, Any]:
    """Return each stage's commonest model and effort where the workflow has others, and fast mode if it is on."""
    ledger = run.ledger
    first_rows = starts(ledger.agents.requests)
    uses: Counter[tuple[int, int, str | None]] = Counter()
    for attempt, stage in stage_of_attempt.items():
        if ledger.agents.requests[attempt]:
            effort = run.calls[ledger.agents.call[attempt]].effort
            uses[stage, ledger.requests.tariff.item(first_rows[attempt]), effort] += 1
    commonest: dict[int, tuple[Tariff, str | None]] = {}
    for (stage, tariff_index, effort), _ in uses.most_common():
        commonest.setdefault(stage, (ledger.tariffs[tariff_index], effort))

    values: dict[str, Any] = {}
    for stage, (tariff, effort) in commonest.items():
        name = workflow.stages[stage].name
        if tariff.model != workflow.tariffs[stage].model:
            values[f"{name}.model"] = tariff.model
        if effort and effort != workflow.efforts[stage]:
            values[f"{name}.effort"] = effort
        if tariff.is_fast:
            values["fast"] = True
    return values


def _slots(agents: Agents, usual: int, has_queue: bool) -> int:
    """Return how many agents run at a time. While calls wait, that is as many as have ever run together."""
    is_running = agents.state == State.RUNNING
    peak = peak_slots(agents.started_s, np.where(is_running, np.inf, agents.ended_s))
    # Just after the launch, agents that have a slot may not have written anything yet.
    if has_queue and agents.requests.any():
        return min(peak, MAX_SLOTS)
    return min(max(peak, usual), MAX_SLOTS)
