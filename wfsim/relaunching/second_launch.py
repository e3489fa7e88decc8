"""The second launch: playing it, and setting it beside the first, whether that was simulated or real."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from wfsim.forecast.trace import Trace, trace_of
from wfsim.model import client
from wfsim.model.draws import Draws
from wfsim.model.journal import Journal
from wfsim.model.plan import Plan
from wfsim.model.spread import tidy
from wfsim.model.workflow import Notice, Workflow
from wfsim.relaunching.reasons import NOT_CALLED, Reason, Reasons
from wfsim.relaunching.results import AgentOutcome, Incident, Relaunch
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

    warnings = [
        Notice(notice.code, f"In the relaunch, where replayed agents count too: {notice.message}")
        for notice in again.warnings
    ]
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
