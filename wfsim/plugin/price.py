"""The price of a launch for the plugin's mod, with how it stands against the caps and limits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.plugin import sizing
from wfsim.plugin.answer import TRIALS, Limits, verdict
from wfsim.plugin.launch import killed_after_s
from wfsim.plugin.memory import keep_forecast, resumed_run, with_past_evidence
from wfsim.plugin.messages import Cap, LaunchRequest, Limit, LimitKind, Price, Size, WrittenLimit
from wfsim.plugin.outlook import Outlook
from wfsim.store.readings import worth_of_windows

if TYPE_CHECKING:
    from wfsim.model.settings import Settings
    from wfsim.model.workflow import Workflow


def price(request: LaunchRequest, workflow: Workflow) -> Price:
    """Return the reply to a launch, and keep its forecast."""
    from wfsim import api
    from wfsim.plugin.line import headline, summary

    event = request.event
    workflow = sizing.sized(workflow, request.sizing)
    workflow = with_past_evidence(workflow, event, history=True)
    lowest, unchecked = _in_dollars(request.limits, workflow.settings)
    usd_of = {kind: limit.usd for kind, limit in lowest.items()}
    limits = Limits(usd_of.get("ask_over"), usd_of.get("deny_over"), unchecked)
    estimate = api.estimate(workflow, advice=False, limits_usd=limits.given_usd, trials=TRIALS)
    resumed = resumed_run(workflow, event, request.sizing.sizes)
    judged = verdict(estimate, limits, resumed, has_checkpoints=True)
    if not resumed:
        keep_forecast(estimate, event, judged.decision)

    usd, seconds, agents = estimate.job.spread_usd, estimate.job.spread_seconds, estimate.job.spread_agents
    kept = 0
    if resumed and resumed.resume:
        usd, seconds, agents = resumed.resume.usd, resumed.resume.seconds, resumed.resume.agents
        kept = resumed.resume.agents_kept
    worths = worth_of_windows(cap.kind for cap in request.caps if cap.is_window)
    outlook = Outlook(usd, seconds.p50, usd_per_percent=worths)
    reason = judged.reason
    if judged.limit:
        reason = f"{reason} That limit is set by {lowest[judged.limit].setting}."
    line = summary(estimate, resumed, killed_after_s=killed_after_s()).removeprefix("wfsim: ")
    return Price(
        line=f"{line} {sizing.remark(request.sizing)}".strip(),
        headline=headline(estimate, resumed),
        fit=_fit(outlook, request.caps, has_open_list=bool(estimate.open_ended) and not resumed),
        decision=judged.decision,
        reason=reason,
        advice=judged.advice,
        limits=list(lowest.values()),
        size=Size(usd=usd.p90, agents=kept + (agents.p90 if judged.decision else agents.p50)),
        may_not_fit=any(outlook.passes(cap, usd.p50) for cap in request.caps),
    )


def _in_dollars(written: list[WrittenLimit], settings: Settings) -> tuple[dict[LimitKind, Limit], str | None]:
    """Return the lowest limit of each kind, and why one could not be read, if that is so."""
    from wfsim.api.budgets import usd_of_limit

    limits = []
    unchecked = None
    for one in written:
        try:
            usd = usd_of_limit(one.text, one.setting, settings)
        except InputError as error:
            unchecked = str(error)
        else:
            limits.append(Limit(kind=one.kind, usd=usd, setting=one.setting))
    limits.sort(key=lambda limit: -limit.usd)
    return {limit.kind: limit for limit in limits}, unchecked


def _fit(outlook: Outlook, caps: list[Cap], *, has_open_list: bool) -> str:
    """Return whether the launch fits the caps, or nothing if it has none whose dollars are known."""
    usd = outlook.rest_usd
    known = [left_usd for cap in caps if (left_usd := outlook.left_usd(cap)) is not None]
    if usd is None or not known:
        return ""
    room = "the cap"
    if any(cap.used for cap in caps):
        room = f"the {units.usd(max(min(known), 0))} that is left under the cap"
    if any(outlook.passes(cap, usd.p50) for cap in caps):
        return f"It will probably not fit {room}."
    if any(outlook.passes(cap, usd.p90) for cap in caps):
        return f"It will probably fit {room}, but may not."
    if has_open_list:
        return (
            f"It fits {room} unless a list is longer than expected, which is checked before the work starts."
        )
    return f"It fits {room}."
