"""The hook's input and its answer, and whether a launch is put to the user or refused.

No answer holds `allow`, which would skip the user's own approval of the launch.
"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.plugin import NAME_CHARS, SENTENCE_CHARS, one_line

if TYPE_CHECKING:
    from wfsim.forecast.gate import Judgement
    from wfsim.forecast.results import Estimate
    from wfsim.learning.results import LiveForecast
    from wfsim.plugin.messages import LimitKind

MAX_INPUT_BYTES = 20_000_000
TRIALS = 256
"""Someone is waiting. More are run only for a launch that is close to a limit."""
_STAGES_SHOWN = 5
_CAUSE_CHARS = 600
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
    """Why a limit cannot be checked, as when one in percent has no dollars yet."""

    @property
    def given_usd(self) -> list[float]:
        """Return the limits that are set."""
        return [limit_usd for limit_usd in (self.ask_over_usd, self.deny_over_usd) if limit_usd is not None]


class Verdict(NamedTuple):
    """What the limits make of a launch."""

    decision: Literal["ask", "deny"] | None = None
    reason: str = ""
    limit: LimitKind | None = None
    advice: str = ""
    """How Claude can shrink a launch that is refused."""


def read_event(stream: BinaryIO) -> dict[str, Any] | None:
    """Return what Claude Code sent, or None if it is about something other than a launch."""
    content = stream.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(f"the hook's input is over {MAX_INPUT_BYTES // 10**6} MB.")
    try:
        event = json.loads(content)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise InputError("the hook's input is not the JSON object that Claude Code sends.")
    if event.get("tool_name", "Workflow") != "Workflow":
        return None
    if event.get("hook_event_name", "PreToolUse") != "PreToolUse":
        return None
    if not isinstance(event.get("tool_input"), dict):
        raise InputError("the hook's input has no `tool_input`.")
    return event


def verdict(
    estimate: Estimate, limits: Limits, resumed: LiveForecast | None = None, *, has_checkpoints: bool = False
) -> Verdict:
    """Return whether a limit calls for a refusal or a question. A launch that resumes a run is judged on the rest.

    Only a price refuses a launch. What is merely unknown, or only read from prose, is put to the user, under
    either limit. But with the mod's checkpoints, the length of a list is judged once it is known.
    """
    from wfsim.forecast.gate import judge
    from wfsim.report import gate

    limits_usd: dict[LimitKind, float | None] = {
        "ask_over": limits.ask_over_usd,
        "deny_over": limits.deny_over_usd,
    }
    judgements = {kind: judge(estimate, usd) for kind, usd in limits_usd.items() if usd is not None}
    if has_checkpoints:
        judgements = {kind: replace(one, unbounded=(), trusted=()) for kind, one in judgements.items()}
    if resumed:
        judgements = {kind: _of_the_rest(one, resumed) for kind, one in judgements.items()}

    def reasons(kind: LimitKind) -> str:
        flag = kind if has_checkpoints else f"--{kind.replace('_', '-')}"
        sentences = gate.reasons(judgements[kind], flag, with_stopper=False)
        return " ".join(one_line(sentence, SENTENCE_CHARS) for sentence in sentences)

    strict = judgements.get("deny_over")
    if strict and strict.is_over and _is_over_without_hints(estimate, strict):
        return Verdict("deny", reasons("deny_over"), "deny_over", _how_to_shrink(estimate, strict))
    for kind, judgement in judgements.items():
        if not judgement.passes:
            return Verdict("ask", reasons(kind), kind)
    if limits.unchecked:
        return Verdict("ask", f"It has not been checked against {one_line(limits.unchecked, _CAUSE_CHARS)}")
    return Verdict()


def answer(estimate: Estimate, limits: Limits, resumed: LiveForecast | None = None) -> dict[str, Any]:
    """Return the hook's JSON: a line for the user, with a refusal or a question if a limit calls for one."""
    from wfsim.plugin.line import summary

    line = summary(estimate, resumed)
    judged = verdict(estimate, limits, resumed)
    explained = f"{line} {judged.reason}"
    if judged.decision == "deny":
        return _decision("deny", message=explained, reason=f"{explained}\n{judged.advice}")
    if judged.decision == "ask":
        return _decision("ask", message=line, reason=explained)
    return {"systemMessage": line}


def no_estimate(cause: str, *, is_limited: bool) -> dict[str, Any]:
    """Return the hook's JSON for a launch that could not be priced. With a limit set, it asks the user."""
    line = f"wfsim could not price this launch: {one_line(cause, _CAUSE_CHARS)}"
    if is_limited:
        return _decision("ask", message=line, reason=f"{line} It has not been checked against your limit.")
    return {"systemMessage": line}


def cause_of(error: Exception) -> str:
    """Return why a launch has no price, as the end of a sentence."""
    if isinstance(error, InputError):
        problem = error.problems[0]
        # A launch comes with its own args, and the hook has no flag for them.
        message = problem.cause or problem.message
        return str(replace(problem, message=message, written=None, corrected=None))
    if hasattr(error, "format_message"):  # the parser's
        return f"{error.format_message().rstrip('.')}. Correct the hook's command in your settings."
    if isinstance(error, OSError):
        return str(error)
    return f"a fault in wfsim ({type(error).__name__}: {error})."


def _of_the_rest(whole: Judgement, resumed: LiveForecast) -> Judgement:
    """Return the judgement of what remains of a run, from that of its whole script."""
    assert resumed.resume
    high_usd = resumed.resume.usd.p90
    advisor_factor = whole.advised_high_usd / whole.high_usd if whole.high_usd else 1
    unfinished = whole.unfinished if resumed.cut_short else None
    return replace(
        whole, high_usd=high_usd, advised_high_usd=high_usd * advisor_factor, unfinished=unfinished, hinted=()
    )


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


def _decision(decision: Literal["ask", "deny"], *, message: str, reason: str) -> dict[str, Any]:
    return {
        "systemMessage": message,
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        },
    }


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
    for place in places[:_STAGES_SHOWN]:
        stage = estimate.stages[place]
        agents = units.counted(estimate.job.agents_of_stage(place).mean, "agent")
        name = one_line(stage.name, NAME_CHARS)
        model = one_line(units.model(stage.model), NAME_CHARS)
        lines.append(f"- {name}: {agents} on {model}, {units.usd(estimate.job.usd_of_stage(place).mean)}")
    lines.append(f"The limit allows {units.percent(allowed_share)} of this work: {target}.")
    lines.append(_SHRINK)
    return "\n".join(lines)
