"""The hook's answer. No answer holds `allow`, which would skip the user's own approval of the launch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from wfsim.model import units
from wfsim.plugin.plain_text import NAME_CHARS, SENTENCE_CHARS, one_line

if TYPE_CHECKING:
    from wfsim.forecast.gate import Judgement
    from wfsim.forecast.results import Estimate

_STAGES_SHOWN = 5
_CAUSE_CHARS = 600
_NOTABLE_SHARE_KILLED = 0.1
_SHRINK = (
    "Shrink the script and launch it again: take fewer items and bound each list (`maxItems` in its schema, "
    "`.slice(0, N)`), use fewer votes or rounds, or name a cheaper `model` for the dearest stage. Giving an "
    "agent several items saves only a part, since the items are still priced. Do not spread the same work "
    "over several launches. If it cannot shrink, tell the user."
)


class Limits(NamedTuple):
    """The user's limits on the high cost (p90) of a launch's whole job."""

    ask_over_usd: float | None = None
    deny_over_usd: float | None = None
    unchecked: str | None = None
    """Why a limit in percent has no dollars yet, and so cannot be checked."""

    @property
    def given_usd(self) -> list[float]:
        """Return the limits that are set."""
        return [limit_usd for limit_usd in (self.ask_over_usd, self.deny_over_usd) if limit_usd is not None]


def answer(
    estimate: Estimate, limits: Limits, *, is_relaunch: bool = False, killed_after_s: float | None = None
) -> dict[str, Any]:
    """Return the hook's JSON: a line for the user, with a refusal or a question if a limit calls for one.

    Only a price refuses a launch. What is merely unknown, or only read from prose, is put to the user, under
    either limit.
    """
    from wfsim.forecast.gate import judge
    from wfsim.plugin.line import summary

    line = summary(estimate, is_relaunch=is_relaunch)
    if killed_after_s and (warning := _outlasting(estimate, killed_after_s)):
        line = f"{line} {warning}"
    judgements = {}
    for flag, limit_usd in (("--ask-over", limits.ask_over_usd), ("--deny-over", limits.deny_over_usd)):
        if limit_usd is not None:
            judgements[flag] = judge(estimate, limit_usd)

    strict = judgements.get("--deny-over")
    if strict and strict.is_over and _is_over_without_hints(estimate, strict):
        refusal = f"{line} {_reasons(strict, '--deny-over')}"
        return _decision("deny", message=refusal, reason=f"{refusal}\n{_how_to_shrink(estimate, strict)}")
    for flag, judgement in judgements.items():
        if not judgement.passes:
            return _decision("ask", message=line, reason=f"{line} {_reasons(judgement, flag)}")
    if limits.unchecked:
        reason = f"{line} It has not been checked against {one_line(limits.unchecked, _CAUSE_CHARS)}"
        return _decision("ask", message=line, reason=reason)
    return {"systemMessage": line}


def no_estimate(cause: str, *, is_limited: bool) -> dict[str, Any]:
    """Return the hook's JSON for a launch that could not be priced. With a limit set, it asks the user."""
    line = f"wfsim could not price this launch: {one_line(cause, _CAUSE_CHARS)}"
    if is_limited:
        return _decision("ask", message=line, reason=f"{line} It has not been checked against your limit.")
    return {"systemMessage": line}


def _is_over_without_hints(estimate: Estimate, judgement: Judgement) -> bool:
    """Return whether a job that is over a limit would be so too, had no length been read from its prose."""
    from wfsim import api
    from wfsim.forecast.gate import judge

    lengths = {size.key: size.hint.otherwise for size in judgement.hinted if size.hint}
    if not lengths:
        return True
    unhinted = estimate.workflow.with_values(lengths)
    limit_usd = judgement.limit_usd
    again = api.estimate(
        unhinted, trials=estimate.trials, seed=estimate.seed, advice=False, limits_usd=[limit_usd]
    )
    return judge(again, limit_usd).is_over


def _outlasting(estimate: Estimate, killed_after_s: float) -> str | None:
    """Return a warning if `claude -p` may well kill the run before it ends."""
    share = float((estimate.outcomes.uncut_seconds > killed_after_s).mean())
    if share < _NOTABLE_SHARE_KILLED:
        return None
    return (
        f"`claude -p` kills a workflow {units.spoken_duration(killed_after_s)} after Claude's last turn, "
        f"and {units.runs(share)} take longer. Set CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0 to let it finish."
    )


def _decision(decision: Literal["ask", "deny"], *, message: str, reason: str) -> dict[str, Any]:
    return {
        "systemMessage": message,
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        },
    }


def _reasons(judgement: Judgement, flag: str) -> str:
    from wfsim.report.gate import reasons

    sentences = reasons(judgement, flag, with_stopper=False)
    return " ".join(one_line(sentence, SENTENCE_CHARS) for sentence in sentences)


def _how_to_shrink(estimate: Estimate, judgement: Judgement) -> str:
    """Return the advice for Claude, which has the script but none of wfsim's flags."""
    allowed_share = judgement.limit_usd / judgement.high_usd
    allowed_agents = int(allowed_share * estimate.job.spread_agents.p90)
    target = "less than one such agent"
    if allowed_agents:
        target = f"roughly {units.counted(allowed_agents, 'such agent')}"

    stage_usd = estimate.job.stage_usd.sum(axis=1)
    places = [place for place, agents in enumerate(estimate.job.stage_agents) if agents.any()]
    places.sort(key=lambda place: -stage_usd[place])
    lines = ["Where the money goes, on average:"]
    lines += [_stage_line(estimate, place) for place in places[:_STAGES_SHOWN]]
    lines.append(f"The limit allows {units.percent(allowed_share)} of this work: {target}.")
    lines.append(_SHRINK)
    return "\n".join(lines)


def _stage_line(estimate: Estimate, place: int) -> str:
    stage = estimate.stages[place]
    agents = units.counted(estimate.job.agents_of_stage(place).mean, "agent")
    name = one_line(stage.name, NAME_CHARS)
    model = one_line(units.model(stage.model), NAME_CHARS)
    return f"- {name}: {agents} on {model}, {units.usd(estimate.job.usd_of_stage(place).mean)}"
