"""One trial, agent by agent."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wfsim.bill.totals import AgentRow, agent_rows, status_of
from wfsim.forecast.throttle import throttle
from wfsim.forecast.trials import MAX_TRIALS, refusing_too_large
from wfsim.model.errors import InputError
from wfsim.model.ledger import Ledger
from wfsim.model.notice import Notice
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import tidy
from wfsim.model.workflow import Workflow
from wfsim.notices import about_launch
from wfsim.runtime.launch import Launch, launch


@dataclass(frozen=True)
class Trace:
    """One launch, with an entry for each of its calls."""

    name: str
    status: str
    usd: float
    seconds: float
    agents: tuple[AgentRow, ...]
    """In call order."""
    warnings: tuple[Notice, ...]
    ledger: Ledger = field(repr=False, compare=False)

    @classmethod
    def of(cls, name: str, ledger: Ledger, warnings: tuple[Notice, ...] = ()) -> Trace:
        """Return the trace of a Ledger that holds one trial, or a real run."""
        return cls(
            name=name,
            status=status_of(ledger),
            usd=tidy(ledger.agent_usd.sum()),
            seconds=tidy(ledger.seconds[0]),
            agents=_rows_by_call(ledger),
            warnings=warnings,
            ledger=ledger,
        )

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim trace --json` prints."""
        return attributes_as_json(self, "name", "status", "usd", "seconds", "agents", "warnings")


def trace(workflow: Workflow, seed: int, trial: int) -> Trace:
    """Play one trial of a workflow, and return its trace."""
    if not 0 <= trial < MAX_TRIALS:
        raise InputError(f"must be from 0 to {MAX_TRIALS - 1:,}, not {trial}.", at="--trial")
    draws = workflow.draws(seed, np.array([trial]))
    with refusing_too_large(workflow):
        return trace_of(workflow, launch(workflow, draws))


def trace_of(workflow: Workflow, played: Launch) -> Trace:
    """Return the trace of a launch of one trial, with a warning for each limit, in the order in which it met them."""
    # A limit that is never met has an infinite time.
    limits = (
        (played.times.agent_cap_s[0], about_launch.agent_cap_met),
        (played.budget_met_s[0], about_launch.budget_met),
        (played.times.item_cap_s[0], about_launch.item_cap_met),
    )
    end_s = played.ledger.seconds[0]
    warnings = [warning(at_s=tidy(at_s)) for at_s, warning in limits if at_s <= end_s]
    for from_s, until_s in played.outages[0]:
        if from_s <= end_s:
            reset_s = tidy(until_s) if math.isfinite(until_s) else None
            warnings.append(about_launch.usage_limit_met(at_s=tidy(from_s), until_s=reset_s))
    warnings.sort(key=lambda warning: warning.facts["at_s"])

    [throttled_s], _ = throttle(workflow, played.ledger)
    if throttled_s > end_s:
        warnings.append(about_launch.rate_limit_left_out(seconds=tidy(throttled_s)))
    return Trace.of(workflow.name, played.ledger, tuple(warnings))


def _rows_by_call(ledger: Ledger) -> tuple[AgentRow, ...]:
    """Return an entry for each call, in call order. It starts with the first attempt, and ends as the last does."""
    by_call: dict[int, AgentRow] = {}
    for call, attempt in zip(ledger.agents.call.tolist(), agent_rows(ledger, time_digits=6), strict=True):
        if earlier := by_call.get(call):
            attempt = replace(
                attempt,
                started_s=earlier.started_s,
                first_request_s=earlier.first_request_s if earlier.requests else attempt.first_request_s,
                usd=tidy(earlier.usd + attempt.usd),
                requests=earlier.requests + attempt.requests,
                billed_tokens=earlier.billed_tokens + attempt.billed_tokens,
                attempts=earlier.attempts + 1,
            )
        by_call[call] = attempt
    return tuple(by_call.values())
