"""Plays a relaunch, and sets each of its calls beside those of the first launch.

The first launch is simulated, with the user's incident in it (`relaunch`), or is a real run (`relaunch_run`).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from wfsim.forecast.trace import Trace, trace_of
from wfsim.forecast.trials import refusing_too_large
from wfsim.model import client
from wfsim.model.arrays import Keys, is_among
from wfsim.model.client import GENERATIONS
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError, nearest
from wfsim.model.journal import Journal, Why
from wfsim.model.notice import Notice
from wfsim.model.plan import Plan
from wfsim.model.run import Run
from wfsim.model.spread import tidy
from wfsim.model.workflow import Workflow
from wfsim.notices import about_launch
from wfsim.relaunching.results import (
    NOT_CALLED,
    AgentOutcome,
    Incident,
    OtherClient,
    Reason,
    Relaunch,
    reasons_of,
)
from wfsim.runtime.launch import Launch, journals_after, launch

_MOST_IDS_SEARCHED = 2000
_MOST_SUGGESTIONS = 5


def relaunch(
    workflow: Workflow, incident: Incident, seed: int = 0, *, other_clients: bool = True
) -> Relaunch:
    """Play the median trial with an incident, then relaunch it, and return what runs again.

    Only the incident and the failure rates that the user gave make agents fail. `other_clients` also
    relaunches it on each generation of the client.
    """
    for flag, seconds in (("--stop-at", incident.stop_at_s), ("--after", incident.after_s)):
        if seconds is not None and not 0 <= seconds < math.inf:
            raise InputError(f"must be a duration such as 90s or 5m, not {seconds}.", at=flag)
    draws = workflow.draws(seed)
    with refusing_too_large(workflow):
        plan = workflow.clean_plan(draws)
        failing_keys = _keys_of(workflow, plan, incident.fail, "--fail")
        is_edited = is_among(plan.calls.key, np.sort(_keys_of(workflow, plan, incident.edit, "--edit")))
        failures = replace(workflow.failures(), at_default_rate=False, forced=failing_keys)
        stop_at_s = math.inf if incident.stop_at_s is None else incident.stop_at_s
        first = launch(workflow, draws, failures, stop_at_s=stop_at_s)

    # An edit flips one bit of a call's identity, so that no journal has it.
    edited_calls = replace(plan.calls, identity=plan.calls.identity ^ is_edited.astype(np.uint64))
    edited_plan = replace(plan, calls=edited_calls)

    def relaunch_on(version: str) -> Launch:
        [journal] = journals_after(first, client.relaunch_rules(version), incident.after_s)
        journal = replace(journal, script_changed=bool(incident.edit))
        return second_launch(_on_client(workflow, version), draws, edited_plan, journal)

    second = relaunch_on(workflow.settings.client)
    first_trace = trace_of(workflow, first)
    edited_ids = set(compress(plan.ids(), is_edited))
    result = _compare_launches(workflow, first_trace, second, incident=incident, edited=edited_ids, seed=seed)
    warnings = (*_first_launch_warnings(incident, first, first_trace), *result.warnings)
    others = _differing_clients(second, relaunch_on) if other_clients else ()
    return replace(result, warnings=warnings, other_clients=others)


def _keys_of(workflow: Workflow, plan: Plan, names: Sequence[str], flag: str) -> Keys:
    """Return the keys of the calls with these names, and blame `flag` for a name that fits none.

    An id names one agent, and its beginning names all that share it: `verify`, `verify:12`.
    """
    ids = plan.ids()
    stages = [workflow.stages[stage].name for stage in plan.calls.stage]
    chosen: list[int] = []
    for name in names:
        calls = _calls_named(name, ids, stages, spell=str)
        if not calls:
            calls = _calls_named(name, ids, stages, spell=lambda text: text.strip().casefold())
        if not calls and (not ids or any(stage.name == name for stage in workflow.stages)):
            raise InputError(f"`{name}` is never called in this trial. See `wfsim trace`.", at=flag)
        if not calls:
            known = dict.fromkeys([*stages, *ids[:_MOST_IDS_SEARCHED]])
            near = nearest(name, known, most=_MOST_SUGGESTIONS, cutoff=0.3) or ids[:_MOST_SUGGESTIONS]
            raise InputError(f"no agent is called `{name}`. The nearest: {', '.join(near)}.", at=flag)
        chosen += calls
    return plan.calls.key[chosen]


def _calls_named(name: str, ids: list[str], stages: list[str], spell: Callable[[str], str]) -> list[int]:
    """Return the calls with this very id or, failing that, those with this beginning or stage."""
    wanted = spell(name)
    with_this_id = [call for call, call_id in enumerate(ids) if spell(call_id) == wanted]
    if with_this_id:
        return with_this_id
    return [
        call
        for call, call_id in enumerate(ids)
        if spell(call_id).startswith(f"{wanted}:") or spell(stages[call]) == wanted
    ]


def _first_launch_warnings(incident: Incident, first: Launch, trace: Trace) -> list[Notice]:
    """Return the limits that the first launch met, and the parts of the incident that never happened."""
    warnings = list(trace.warnings)

    if first.outages[0]:
        warnings.append(about_launch.usage_limit_lifted())
    elif math.isfinite(first.budget_met_s[0]):
        warnings.append(about_launch.budget_lifted())

    ended_s = float(first.uncut.seconds[0])
    if incident.stop_at_s is not None and incident.stop_at_s >= ended_s:
        warnings.append(about_launch.stop_after_end(stop_at_s=incident.stop_at_s, ended_s=ended_s))

    if incident.fail and not any(agent.state == "failed" for agent in trace.agents):
        warnings.append(about_launch.failure_not_reached(agents=incident.fail))
    return warnings


def second_launch(workflow: Workflow, draws: Draws, plan: Plan, journal: Journal) -> Launch:
    """Play the relaunch. Nothing fails in it, and no dollar cap or usage limit cuts it short."""
    no_failures = replace(workflow.failures(), launch=1).without_chance()
    with refusing_too_large(workflow):
        return launch(workflow, draws, no_failures, plan=plan, journals=[journal], spend_limits=False)


def _compare_launches(
    workflow: Workflow, first: Trace, second: Launch, *, incident: Incident, edited: Set[str], seed: int
) -> Relaunch:
    """Return each call of the second launch beside the first launch's agent with the same id."""
    again = trace_of(workflow, second)
    first_states = {agent.id: agent.state for agent in first.agents}
    first_usd = {agent.id: agent.usd for agent in first.agents}
    reasons = reasons_of(second, first_states, edited, client.relaunch_rules(workflow.settings.client))

    outcomes = []
    for agent in again.agents:
        first_state = first_states.get(agent.id, NOT_CALLED)
        why, cause = reasons[agent.id]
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
            outcome="replayed" if agent.state == "replayed" else "ran",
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
    draws = workflow.draws(seed)
    with refusing_too_large(workflow):
        plan = workflow.clean_plan(draws)
    second = second_launch(workflow, draws, plan, journal)

    # A real call has an id of the plan's only if that call repeats it.
    planned = set(plan.ids())
    own_ids = [f"{own} (old)" if own in planned else own for own in run.ledger.ids()]
    first_ids = [ids.get(call, own) for call, own in enumerate(own_ids)]
    first = Trace.of(run.name, replace(run.ledger, ids=first_ids.copy))
    result = _compare_launches(workflow, first, second, incident=Incident(), edited=edited, seed=seed)
    edits_in_call_order = tuple(agent.id for agent in result.agents if agent.id in edited)
    about_the_bill = [notice for notice in run.notices if notice.code != "still_running"]
    return replace(
        result,
        incident=Incident(edit=edits_in_call_order, after_s=after_s),
        warnings=(*about_the_bill, *result.warnings),
        is_real=True,
    )


def _course_of(second: Launch) -> tuple[float, int, int]:
    """Return a relaunch's dollars, calls replayed and calls run. Two that share these go the same way."""
    verdicts = second.times.verdicts.values()
    replayed = sum(verdict.why is Why.UNCHANGED for verdict in verdicts)
    return round(float(second.ledger.agent_usd.sum()), 9), replayed, len(verdicts) - replayed


def _on_client(workflow: Workflow, version: str) -> Workflow:
    """Return the workflow as another release of the client would run it."""
    return replace(workflow, settings=workflow.settings.model_copy(update={"client": version}))


def _differing_clients(own: Launch, relaunch_on: Callable[[str], Launch]) -> tuple[OtherClient, ...]:
    """Return the spans of releases on which the relaunch differs from the user's own. Neighbours that agree join."""
    courses = [_course_of(relaunch_on(rules.version)) for rules in GENERATIONS]
    # Generation n runs from the release `firsts[n]` to `lasts[n]`. The oldest has no first, and the newest no last.
    changes = [rules.since for rules in GENERATIONS[1:]]
    firsts = [None, *(f"{major}.{minor}.{patch}" for major, minor, patch in changes)]
    lasts = [*(f"{major}.{minor}.{patch - 1}" for major, minor, patch in changes), None]
    spans = []
    for course, neighbours in groupby(range(len(courses)), key=courses.__getitem__):
        generations = list(neighbours)
        if course != _course_of(own):
            oldest, newest = generations[0], generations[-1]
            spans.append(OtherClient(firsts[oldest], lasts[newest], GENERATIONS[oldest].version, *course))
    return tuple(spans)


def on_each_generation(asked: Relaunch, incident: Incident) -> list[Relaunch]:
    """Return how another incident would go in the same trial, on each of `GENERATIONS`."""
    workflows = [_on_client(asked.workflow, rules.version) for rules in GENERATIONS]
    workflows[asked.generation] = asked.workflow
    return [relaunch(workflow, incident, asked.seed, other_clients=False) for workflow in workflows]
