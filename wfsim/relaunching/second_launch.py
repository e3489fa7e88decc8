"""The second launch: playing it, and setting it beside the first, whether that was simulated or real.

It may go otherwise on another generation of the client, and those that differ are found here too.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from wfsim.forecast.trace import Trace, trace_of
from wfsim.forecast.trials import too_large
from wfsim.model import client
from wfsim.model.client import GENERATIONS
from wfsim.model.draws import Draws
from wfsim.model.journal import Journal, Why
from wfsim.model.plan import Plan, PlanTooLargeError
from wfsim.model.run import Run
from wfsim.model.spread import tidy
from wfsim.model.workflow import Workflow
from wfsim.relaunching.results import (
    NOT_CALLED,
    AgentOutcome,
    Incident,
    OtherClient,
    Reason,
    Reasons,
    Relaunch,
)
from wfsim.runtime.launch import Launch, launch


def clean_plan(workflow: Workflow, draws: Draws) -> Plan:
    """Return the calls that the workflow makes if no agent fails."""
    no_failures = replace(workflow.failures(), at_given_rates=False, at_default_rate=False)
    return workflow.plan(draws, no_failures)


def second_launch(workflow: Workflow, draws: Draws, plan: Plan, journal: Journal) -> Launch:
    """Play the relaunch. Nothing fails in it, and no dollar cap or usage limit cuts it short."""
    no_failures = replace(workflow.failures(), launch=1, at_given_rates=False, at_default_rate=False)
    return launch(workflow, draws, no_failures, plan=plan, journals=[journal], spend_limits=False)


def compare_launches(
    workflow: Workflow, first: Trace, second: Launch, *, incident: Incident, edited: Set[str], seed: int
) -> Relaunch:
    """Return each call of the second launch beside the first launch's agent with the same id."""
    again = trace_of(workflow, second)
    first_states = {agent.id: agent.state for agent in first.agents}
    first_usd = {agent.id: agent.usd for agent in first.agents}
    rules = client.relaunch_rules(workflow.settings.client)
    reasons = Reasons(second, first_states=first_states, edited=edited, rules=rules)

    outcomes = []
    for agent in again.agents:
        first_state = first_states.get(agent.id, NOT_CALLED)
        is_replayed = agent.state == "replayed"
        why, cause = reasons.of(agent.id)
        paid_twice_usd = 0.0
        if why not in (Reason.UNCHANGED, Reason.CONTINUES, Reason.EDITED):
            if first_state == "completed":
                paid_twice_usd = agent.usd
            elif first_state == "stopped":
                paid_twice_usd = min(first_usd[agent.id], agent.usd)
        outcome = AgentOutcome(
            id=agent.id,
            stage=agent.stage,
            first=first_state,
            outcome="replayed" if is_replayed else "ran",
            why=why,
            cause=cause,
            usd=agent.usd,
            paid_twice_usd=paid_twice_usd,
        )
        outcomes.append(outcome)

    warnings = [notice.about("the relaunch, where replayed agents count too") for notice in again.warnings]
    return Relaunch(
        name=workflow.name,
        client=workflow.settings.client,
        incident=incident,
        first_usd=first.usd,
        relaunch_usd=again.usd,
        paid_twice_usd=tidy(sum(outcome.paid_twice_usd for outcome in outcomes)),
        agents=tuple(outcomes),
        other_clients=(),
        warnings=tuple(warnings),
        first=first,
        second=again,
        workflow=workflow,
        seed=seed,
    )


def relaunch_run(
    workflow: Workflow,
    run: Run,
    journal: Journal,
    ids: Mapping[int, str],
    edited: Set[str],
    after_s: float = 0.0,
    seed: int = 0,
) -> Relaunch:
    """Simulate a relaunch from a real run's journal, and return what runs again.

    `ids` say, by place in `run.calls`, which of the workflow's calls repeats each real one.
    """
    draws = Draws(seed, np.arange(1), workflow.factors)
    try:
        plan = clean_plan(workflow, draws)
        second = second_launch(workflow, draws, plan, journal)
    except PlanTooLargeError as error:
        raise too_large(workflow, error) from None

    first_ids = _ids_in_plan(run, plan, ids)
    first = Trace.of(run.name, replace(run.ledger, ids=first_ids.copy))
    result = compare_launches(workflow, first, second, incident=Incident(), edited=edited, seed=seed)
    edits_in_call_order = tuple(agent.id for agent in result.agents if agent.id in edited)
    about_the_bill = [notice for notice in run.notices if notice.code != "still_running"]
    return replace(
        result,
        incident=Incident(edit=edits_in_call_order, after_s=after_s),
        warnings=(*about_the_bill, *result.warnings),
        is_real=True,
    )


def _ids_in_plan(run: Run, plan: Plan, repeated_by: Mapping[int, str]) -> list[str]:
    """Return an id for each real call, which is one of the plan's only if that call repeats it."""
    planned = set(plan.ids())
    ids = []
    for call, real_id in enumerate(run.ledger.ids()):
        if call in repeated_by:
            ids.append(repeated_by[call])
        elif real_id in planned:
            ids.append(f"{real_id} (old)")
        else:
            ids.append(real_id)
    return ids


@dataclass(frozen=True)
class _Tally:
    """What two relaunches must share to count as going the same way."""

    usd: float
    replayed: int
    ran: int

    @classmethod
    def of(cls, second: Launch) -> _Tally:
        verdicts = second.times.verdicts.values()
        replayed = sum(verdict.why is Why.UNCHANGED for verdict in verdicts)
        usd = round(float(second.ledger.agent_usd.sum()), 9)
        return cls(usd=usd, replayed=replayed, ran=len(verdicts) - replayed)


def on_client(workflow: Workflow, version: str) -> Workflow:
    """Return the workflow as another release of the client would run it."""
    return replace(workflow, settings=workflow.settings.model_copy(update={"client": version}))


def differing_clients(own: Launch, by_generation: Sequence[Launch]) -> tuple[OtherClient, ...]:
    """Return the spans of releases on which the relaunch differs from the user's own.

    `by_generation` has a second launch for each of GENERATIONS. Neighbours that agree become one span.
    """
    own_tally = _Tally.of(own)
    tallies = [_Tally.of(second) for second in by_generation]
    spans = []
    for tally, neighbours in groupby(range(len(tallies)), key=lambda generation: tallies[generation]):
        if tally == own_tally:
            continue
        generations = list(neighbours)
        span = OtherClient(
            oldest=_first_release(generations[0]),
            newest=_last_release(generations[-1]),
            client=GENERATIONS[generations[0]].version,
            relaunch_usd=tally.usd,
            replayed=tally.replayed,
            ran=tally.ran,
        )
        spans.append(span)
    return tuple(spans)


def _first_release(generation: int) -> str | None:
    """Return the release that began a generation, or None for the oldest."""
    if generation == 0:
        return None
    return ".".join(str(part) for part in GENERATIONS[generation].since)


def _last_release(generation: int) -> str | None:
    """Return the release before the next generation began, or None for the newest."""
    if generation == len(GENERATIONS) - 1:
        return None
    major, minor, patch = GENERATIONS[generation + 1].since
    return f"{major}.{minor}.{patch - 1}"
