"""A relaunch after a simulated first launch, in which the user's incident happens.

The incident names its agents by id or by stage. Where the first launch does not go as it suggests, a warning says so.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from wfsim.forecast.trace import Trace, trace_of
from wfsim.forecast.trials import too_large
from wfsim.model import client
from wfsim.model.arrays import Bools, Keys, is_among
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError, Problem, nearest
from wfsim.model.plan import Plan, PlanTooLargeError
from wfsim.model.workflow import Notice, Workflow
from wfsim.notices import about_launch
from wfsim.relaunching.results import Incident, Relaunch
from wfsim.relaunching.second_launch import (
    clean_plan,
    compare_launches,
    differing_clients,
    on_client,
    second_launch,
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
    _check_duration(incident.stop_at_s, "--stop-at")
    _check_duration(incident.after_s, "--after")
    try:
        return _play_both_launches(workflow, incident, seed, other_clients=other_clients)
    except PlanTooLargeError as error:
        raise too_large(workflow, error) from None


def _check_duration(seconds: float | None, flag: str) -> None:
    if seconds is not None and not 0 <= seconds < inf:
        raise InputError(Problem(f"must be a duration such as 90s or 5m, not {seconds}.", flag))


def _play_both_launches(
    workflow: Workflow, incident: Incident, seed: int, *, other_clients: bool
) -> Relaunch:
    draws = Draws(seed, np.arange(1), workflow.factors)
    plan = clean_plan(workflow, draws)
    failing_keys = keys_of(workflow, plan, incident.fail, "--fail")
    edited_keys = keys_of(workflow, plan, incident.edit, "--edit")
    is_edited = is_among(plan.calls.key, np.sort(edited_keys))
    edited_plan = _with_edits(plan, is_edited)

    first = _first_launch(workflow, draws, failing_keys, incident.stop_at_s)

    def relaunch_on(version: str) -> Launch:
        [journal] = journals_after(first, client.relaunch_rules(version), incident.after_s)
        journal = replace(journal, script_changed=bool(incident.edit))
        return second_launch(on_client(workflow, version), draws, edited_plan, journal)

    second = relaunch_on(workflow.settings.client)

    ids = plan.ids()
    edited_ids = {ids[call] for call in np.flatnonzero(is_edited)}
    first_trace = trace_of(workflow, first)
    result = compare_launches(workflow, first_trace, second, incident=incident, edited=edited_ids, seed=seed)
    warnings = first_launch_warnings(incident, first, first_trace)
    result = replace(result, warnings=(*warnings, *result.warnings))
    if other_clients:
        by_generation = [relaunch_on(rules.version) for rules in client.GENERATIONS]
        result = replace(result, other_clients=differing_clients(second, by_generation))
    return result


def _first_launch(workflow: Workflow, draws: Draws, failing_keys: Keys, stop_at_s: float | None) -> Launch:
    failures = replace(workflow.failures(), at_default_rate=False, forced=failing_keys)
    return launch(workflow, draws, failures, stop_at_s=inf if stop_at_s is None else stop_at_s)


def _with_edits(plan: Plan, is_edited: Bools) -> Plan:
    """Return the plan with one bit of each edited call's identity flipped, so that no journal has it."""
    identity = plan.calls.identity ^ is_edited.astype(np.uint64)
    return replace(plan, calls=replace(plan.calls, identity=identity))


def keys_of(workflow: Workflow, plan: Plan, names: Sequence[str], flag: str) -> Keys:
    """Return the keys of the calls with these names, and blame `flag` for a name that fits none.

    An id names one agent, and its beginning names all that share it: `verify`, `verify:12`.
    """
    ids = plan.ids()
    stages = [workflow.stages[stage].name for stage in plan.calls.stage]
    chosen: list[int] = []
    for name in names:
        calls = _calls_named(name, ids, stages, spell=str)
        if not calls:
            calls = _calls_named(name, ids, stages, spell=_without_case_or_padding)
        if not calls:
            raise InputError(Problem(_why_unknown(name, workflow, ids, stages), flag))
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


def _without_case_or_padding(name: str) -> str:
    return name.strip().casefold()


def _why_unknown(name: str, workflow: Workflow, ids: list[str], stages: list[str]) -> str:
    """Return the message for a name that fits no call."""
    if not ids or any(stage.name == name for stage in workflow.stages):
        return f"`{name}` is never called in this trial. See `wfsim trace`."
    known = dict.fromkeys([*stages, *ids[:_MOST_IDS_SEARCHED]])
    suggestions = nearest(name, known, most=_MOST_SUGGESTIONS, cutoff=0.3)
    if not suggestions:
        suggestions = ids[:_MOST_SUGGESTIONS]
    return f"no agent is called `{name}`. The nearest: {', '.join(suggestions)}."


def first_launch_warnings(incident: Incident, first: Launch, trace: Trace) -> list[Notice]:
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
