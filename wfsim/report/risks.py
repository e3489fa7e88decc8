"""Which of a forecast's warnings are risks, and which of those matter most."""

from __future__ import annotations

from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import Estimate
from wfsim.model.workflow import Cause, Notice
from wfsim.report import sentences, windows

NOTABLE_CHANCE = 0.02
SERIOUS_CHANCE = 0.1
"""From here on, what stops a run calls for a step."""
MISTAKES = ("text_arg_as_list", "phase_model_ignored", "script_throws", "script_hangs")
"""Notices of what the script's author can hardly have meant."""

_NO_RISK = ("large_workflow", "bare", "max_turns")
_LOSES_WORK = ("background_ceiling",)
_ONLY_DELAYS = ("cap", "rate_limit")
_PRICE_MAY_BE_LOW = (
    "price_per_item",
    "missing_workflow",
    "branch_throws",
    "search_ran_out",
    "unknown_model",
    "assumed_model",
    "advisor",
    "unread_agent_type",
)
_NOTABLE_RELAUNCH_SHARE = 0.15
"""Of the mean cost. Nearly every large run loses an agent or two, so less than this is no news."""

# The ranks, the gravest first.
_MISTAKE, _LIKELY_STOP, _LOW_PRICE, _POSSIBLE_STOP, _OTHER, _RARE_STOP = range(6)


def main_risks(estimate: Estimate) -> list[Notice]:
    """Return the warnings that are risks, the gravest first."""
    risks = [warning for warning in estimate.warnings if _is_risk(estimate, warning)]
    relaunches = sentences.to_finish(estimate)
    if relaunches and _relaunches_waste_much(estimate):
        risks.append(Notice("relaunches", relaunches))
    window = windows.tightest(estimate.windows)
    if window and windows.may_run_out(window):
        risks.append(Notice("window", windows.standing(window)))
    return sorted(risks, key=lambda risk: (_rank(estimate, risk), -(_stop_chance(estimate, risk.code) or 0)))


def notes(estimate: Estimate) -> list[str]:
    """Return what is good to know, and is no risk."""
    found = [warning.message for warning in estimate.warnings if not _is_risk(estimate, warning)]
    relaunches = sentences.to_finish(estimate)
    if relaunches and not _relaunches_waste_much(estimate):
        found.append(relaunches)
    return found


def _stop_chance(estimate: Estimate, code: str) -> float | None:
    """Return how often a run meets what a warning is about, or None if that stops or delays no run."""
    if code == "cap" and estimate.cap:
        return estimate.cap.chance
    if code == "rate_limit" and estimate.rate_limit:
        return estimate.rate_limit.chance
    if code == "window" and (window := windows.tightest(estimate.windows)):
        return 1 - window.fits_chance
    return vars(estimate.chance).get(code)


def _is_risk(estimate: Estimate, warning: Notice) -> bool:
    if warning.code == "inferred_args":  # a step says so, unless other args would start more agents
        return any(call.cause is Cause.NEEDS_ARGS for call in estimate.workflow.unpriced)
    return warning.code not in _NO_RISK


def _rank(estimate: Estimate, risk: Notice) -> int:
    """Return how grave a risk is: the lower, the graver."""
    if risk.code in MISTAKES:
        return _MISTAKE
    if risk.code in _PRICE_MAY_BE_LOW:
        return _LOW_PRICE
    if risk.code == "unreached_sites" and unpriced_calls(estimate):
        return _LOW_PRICE
    if risk.code in _LOSES_WORK:
        return _LIKELY_STOP

    chance = _stop_chance(estimate, risk.code)
    if chance is None:
        return _OTHER
    if chance >= SERIOUS_CHANCE and risk.code not in _ONLY_DELAYS:
        return _LIKELY_STOP
    if chance >= NOTABLE_CHANCE:
        return _POSSIBLE_STOP
    return _RARE_STOP


def _relaunches_waste_much(estimate: Estimate) -> bool:
    waste_usd = estimate.to_finish.usd.mean - estimate.job.usd.mean()
    return bool(waste_usd > _NOTABLE_RELAUNCH_SHARE * estimate.job.usd.mean())
