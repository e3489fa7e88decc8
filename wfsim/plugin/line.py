"""The line that is shown at each launch."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import Estimate
from wfsim.forecast.warnings import about_window, main_risks, tightest_window
from wfsim.model import units
from wfsim.model.client import BACKGROUND_CEILING_S
from wfsim.model.inputs import Source
from wfsim.model.notice import Rank
from wfsim.model.spread import Spread
from wfsim.plugin import NAME_CHARS, SENTENCE_CHARS, one_line
from wfsim.report.gate import unpriced_parts
from wfsim.report.headline import stage_rows

if TYPE_CHECKING:
    from wfsim.learning.results import LiveForecast, Resume

_MODELS_SHOWN = 4
_NOTABLE_SHARE_KILLED = 0.1
_SAID_WITH_THE_PRICE = ("window", "inferred_args", "unreached_sites", "missing_workflow")
"""The line always gives the share of a window, and the calls with no price that this very launch may make."""
_ORIGINS = {
    **dict.fromkeys((Source.GUESS, Source.INFERRED, Source.SCENARIO), "is a guess,"),
    Source.EXPECTED: "is expected to be",
    Source.HISTORY: "is taken from earlier runs,",
}
"""By a size's source."""


def summary(estimate: Estimate, resumed: LiveForecast | None = None) -> str:
    """Return the forecast in one line: agents, cost, time, models and the main risks."""
    sentences = [f"wfsim: {headline(estimate, resumed)}"]
    if resumed and resumed.resume:
        sentences += _about_the_rest(estimate, resumed, resumed.resume)
    else:
        sentences += _about_the_job(estimate)
    return " ".join([*sentences, *_about_being_killed(estimate, resumed.resume if resumed else None)])


def headline(estimate: Estimate, resumed: LiveForecast | None = None) -> str:
    """Return the agents, cost, time and models of the whole job, or of what remains of a run that is resumed."""
    name = one_line(estimate.workflow.name, NAME_CHARS)
    job = estimate.job
    agents, usd, seconds = job.spread_agents, job.spread_usd, job.whole_seconds
    if resumed and resumed.resume:
        name = f"{name}, what remains"
        agents, usd, seconds = resumed.resume.agents, resumed.resume.usd, resumed.resume.seconds
    parts = [_agents(agents), units.usd_with_typical(usd)]
    if seconds:
        parts.append(f"about {units.spoken_duration(seconds.p50)}")
    parts.append(f"on {_models(estimate)}")
    return f"{name}: {', '.join(parts)}."


def _about_the_job(estimate: Estimate) -> list[str]:
    sentences = []
    if window := tightest_window(estimate.windows):
        sentences.append(about_window(window).message)
    if estimate.workflow.earlier_runs:
        sentences.append(f"Learnt from {units.counted(len(estimate.workflow.earlier_runs), 'earlier run')}.")
    return sentences + [one_line(risk, SENTENCE_CHARS) for risk in _risks(estimate)]


def _about_the_rest(estimate: Estimate, resumed: LiveForecast, resume: Resume) -> list[str]:
    sentences = [f"It replays {units.counted(resume.agents_kept, 'finished agent')} for free."]
    if resume.repeats:
        repeated = units.counted(sum(repeat.agents for repeat in resume.repeats), "agent")
        sentences.append(f"It pays again for {repeated}.")
    if resumed.cut_short:
        sentences.append("It will probably not finish its job.")
    if unpriced := unpriced_calls(estimate):
        sentences.append(one_line(unpriced_parts(unpriced), SENTENCE_CHARS))
    return sentences


def _about_being_killed(estimate: Estimate, resume: Resume | None) -> list[str]:
    """Return a warning if the client is `claude -p`, and may well kill the run before it ends."""
    if os.environ.get("CLAUDE_CODE_ENTRYPOINT") != "sdk-cli":
        return []
    try:
        killed_after_s = float(os.environ["CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"]) / 1000 or math.inf
    except (KeyError, ValueError):
        killed_after_s = BACKGROUND_CEILING_S
    share = float((estimate.outcomes.uncut_seconds > killed_after_s).mean())
    is_outlasting = resume.seconds.p90 > killed_after_s if resume else share >= _NOTABLE_SHARE_KILLED
    if not is_outlasting:
        return []
    which = "this may" if resume else units.runs(share)
    return [
        f"`claude -p` kills a workflow {units.spoken_duration(killed_after_s)} after Claude's last turn, "
        f"and {which} take longer. Set CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0 to let it finish."
    ]


def _agents(agents: Spread) -> str:
    if agents.p10 >= agents.p90:
        return units.counted(agents.p90, "agent")
    return f"{units.count(agents.p10)} to {units.counted(agents.p90, 'agent')}"


def _models(estimate: Estimate) -> str:
    """Return the models that the agents run on, the one that costs most first."""
    usd_by_model: dict[str, float] = {}
    for place, stage in enumerate(estimate.stages):
        model = one_line(units.model(stage.model), NAME_CHARS)
        usd_by_model[model] = usd_by_model.get(model, 0) + estimate.job.usd_of_stage(place).mean
    return units.listed(sorted(usd_by_model, key=lambda model: -usd_by_model[model]), _MODELS_SHOWN)


def _risks(estimate: Estimate) -> list[str]:
    """Return the first warning and what the price leaves out, or else what the price rests on most.

    Any other mistake or likely stop is said too, since the line may be all that is read before the launch.
    """
    warnings = [warning for warning in main_risks(estimate) if warning.code not in _SAID_WITH_THE_PRICE]
    shown = [warning for warning in warnings if warning.rank <= Rank.LIKELY_STOP] or warnings[:1]
    risks = [warning.brief for warning in shown]
    if unpriced := unpriced_calls(estimate):
        risks.append(unpriced_parts(unpriced))
    # A list with no limit may be only a small part of the cost.
    if estimate.open_ended and _dearest_guess(estimate) not in (None, estimate.open_ended[0].key):
        risks.insert(0, _main_risk(estimate))
    return risks or [_main_risk(estimate)]


def _main_risk(estimate: Estimate) -> str:
    """Return the dearest input that is uncertain, or else the dearest stage."""
    workflow = estimate.workflow
    key = _dearest_guess(estimate)
    if key is None:
        dearest = estimate.stages[int(estimate.job.stage_usd.sum(axis=1).argmax())]
        return f"Main risk: how long the agents of `{dearest.name}` work."
    risk = workflow.inputs[key]
    return f"Main risk: `{key}` {_ORIGINS.get(risk.source, 'may be')} {risk.quantity}."


def _dearest_guess(estimate: Estimate) -> str | None:
    """Return the uncertain input on which most dollars rest, if any is uncertain. Of equals, the main one."""
    workflow = estimate.workflow
    uncertain = [
        key
        for key, one in workflow.inputs.items()
        if one.is_named and (not one.quantity.is_exact or one.source is Source.HISTORY)
    ]
    return max(uncertain, key=lambda key: _usd_resting_on(estimate, key), default=None)


def _usd_resting_on(estimate: Estimate, key: str) -> float:
    """Return what an input's entries cost: by their price if they have one, or else as the agents that they start."""
    workflow = estimate.workflow
    for open_list in estimate.open_ended:
        if open_list.key == key:
            return open_list.usd_per_item.p50 * workflow.inputs[key].quantity.median
    if any(entry.key == key and entry.follower is None for entry in workflow.yields):
        return 0.0
    consumers = [name for size in workflow.sizes if size.key == key for name in size.consumers]
    return sum(row.usd for row in stage_rows(estimate) if row.name in consumers)
