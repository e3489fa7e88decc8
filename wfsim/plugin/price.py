"""The price of a launch for the plugin's mod, with how it stands against the caps and limits.

Claude may size the script before that; claude-plugin/mod/sizing.js makes the call. The mod first asks whether a
launch is worth a question. It comes back with the model's answer, and gets its numbers. It keeps those, and sends
them with each request for a price or a forecast.
"""

from __future__ import annotations

from contextlib import suppress
from hashlib import sha256
from typing import Any

from wfsim import api
from wfsim.api.budgets import usd_of_limit
from wfsim.api.sizing import checked_sizes, question_for, with_sizes
from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.model.model_names import chosen_model
from wfsim.model.prices import tariff_for
from wfsim.model.settings import Settings
from wfsim.model.spread import Spread
from wfsim.model.workflow import Workflow
from wfsim.plugin.answer import TRIALS, Limits, verdict
from wfsim.plugin.launch import keep_forecast, resumed_run, with_past_evidence
from wfsim.plugin.line import headline, summary
from wfsim.plugin.messages import Cap, LaunchRequest, Limit, LimitKind, Price, Size, Sizing, Worths
from wfsim.script.answer import Answer
from wfsim.script.script import Script
from wfsim.store.readings import worth_of_windows

_MOST_SHARE = 0.02
"""Of the job's typical cost, that the call may be expected to take."""
_CHARS_PER_TOKEN = 3
_ANSWER_TOKENS = 500
"""The answer is about 100, after a little thought."""
_SIZING_TRIALS = 32


def price(request: LaunchRequest, workflow: Workflow) -> Price:
    """Return the reply to a launch, and keep its forecast."""
    event = request.event
    if request.sizing.sizes:
        with suppress(InputError):  # those kept from a launch with other args may suit none of it
            workflow = with_sizes(workflow, Answer(request.sizing.sizes, "Claude"))
    workflow = with_past_evidence(workflow, event, history=True)
    lowest, unchecked = _in_dollars(request, workflow.settings)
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
    worths = worth_of_windows([cap.kind for cap in request.caps if cap.is_window])
    has_open_list = bool(estimate.open_ended) and not resumed
    reason = judged.reason
    if judged.limit:
        reason = f"{reason} That limit is set by {lowest[judged.limit].setting}."
    line = summary(estimate, resumed).removeprefix("wfsim: ")
    return Price(
        line=f"{line} {_about_sizes(request.sizing)}".strip(),
        headline=headline(estimate, resumed),
        fit=_fit(request.caps, usd, seconds.p50, worths, has_open_list=has_open_list),
        decision=judged.decision,
        reason=reason,
        advice=judged.advice,
        limits=list(lowest.values()),
        size=Size(usd=usd.p90, agents=kept + (agents.p90 if judged.decision else agents.p50)),
        may_not_fit=any(cap.is_passed_by(usd.p50, seconds.p50, worths) for cap in request.caps),
    )


def _in_dollars(request: LaunchRequest, settings: Settings) -> tuple[dict[LimitKind, Limit], str | None]:
    """Return the lowest limit of each kind, and why one could not be read, if that is so."""
    limits = []
    unchecked = None
    for one in request.limits:
        try:
            usd = usd_of_limit(one.text, one.setting, settings)
        except InputError as error:
            unchecked = str(error)
        else:
            limits.append(Limit(kind=one.kind, usd=usd, setting=one.setting))
    limits.sort(key=lambda limit: -limit.usd)
    return {limit.kind: limit for limit in limits}, unchecked


def _fit(caps: list[Cap], usd: Spread, seconds: float, worths: Worths, *, has_open_list: bool) -> str:
    """Return whether the launch fits the caps, or nothing if it has none whose dollars are known."""
    known = [left_usd for cap in caps if (left_usd := cap.left_usd(worths)) is not None]
    if not known:
        return ""
    room = "the cap"
    if any(cap.used for cap in caps):
        room = f"the {units.usd(max(min(known), 0))} that is left under the cap"
    if any(cap.is_passed_by(usd.p50, seconds, worths) for cap in caps):
        return f"It will probably not fit {room}."
    if any(cap.is_passed_by(usd.p90, seconds, worths) for cap in caps):
        return f"It will probably fit {room}, but may not."
    if has_open_list:
        unless = "unless a list is longer than expected, which is checked before the work starts"
        return f"It fits {room} {unless}."
    return f"It fits {room}."


def _about_sizes(sizing: Sizing) -> str:
    """Return what the launch line says of the sizes."""
    if sizing.outcome == "late":
        return "Claude gave no sizes within 30 seconds."
    if sizing.outcome == "failed":
        return "Claude could not be asked for sizes."
    if sizing.outcome is None:
        return "Claude sized it at an earlier launch." if sizing.sizes else ""
    if sizing.sizes:
        return f"Claude sized it, for {units.usd(sizing.usd)}."
    return f"Claude's answer, for {units.usd(sizing.usd)}, had no sizes in it."


def reply_to_sizing(request: LaunchRequest, script: Workflow) -> dict[str, Any]:
    """Return the script's `digest` and any `question` that is worth asking, or an answer's `sizes` and `usd`."""
    if not isinstance(script, Script) or script.has_expectations:
        return {}
    if request.answer:
        sizes = {}
        with suppress(InputError):
            sizes = checked_sizes(script, Answer(request.answer.text))
        return {"sizes": sizes, "usd": _call_usd(request.answer.usage, script.settings)}

    digest = sha256(script.reading.outline.program.main.text.encode(errors="replace")).hexdigest()[:24]
    if digest in request.known:
        return {"digest": digest}
    question = question_for(script)
    if not _is_worth_asking(question, script):
        return {}
    return {"digest": digest, "question": question}


def _is_worth_asking(question: str, script: Script) -> bool:
    job_usd = api.estimate(script, trials=_SIZING_TRIALS, advice=False).job.spread_usd.p50
    usage = {"input_tokens": len(question) / _CHARS_PER_TOKEN, "output_tokens": _ANSWER_TOKENS}
    return _call_usd(usage, script.settings) <= _MOST_SHARE * job_usd


def _call_usd(usage: dict[str, Any], settings: Settings) -> float:
    """Return what one request to the session's model costs."""
    from wfsim.records.responses import tokens_in  # a price alone need not wait for it

    rates = tariff_for(chosen_model(settings.model, settings), settings).rates
    return sum(tokens * rate for tokens, rate in zip(tokens_in(usage), rates, strict=True)) / 1e6
