"""The plugin's part in having Claude size a script. claude-plugin/mod/sizing.js makes the call.

The mod first asks whether a launch is worth a question. It comes back with the model's answer, and gets its numbers.
It keeps those, and sends them with each request for a price or a forecast.
"""

from __future__ import annotations

from hashlib import sha256
from typing import TYPE_CHECKING, Any

from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.plugin.messages import LaunchRequest, ModelAnswer, Sizing

if TYPE_CHECKING:
    from wfsim.model.settings import Settings
    from wfsim.model.workflow import Workflow
    from wfsim.script.script import Script

_MOST_SHARE = 0.02
"""Of the job's typical cost, that the call may be expected to take."""
_CHARS_PER_TOKEN = 3
_ANSWER_TOKENS = 500
"""The answer is about 100, after a little thought."""
_TRIALS = 32


def sized(workflow: Workflow, sizing: Sizing) -> Workflow:
    """Return the workflow with the sizes. Those kept from a launch with other args may suit none of it."""
    if not sizing.sizes:
        return workflow
    from wfsim.api.sizing import with_sizes
    from wfsim.script.answer import Answer

    try:
        return with_sizes(workflow, Answer(sizing.sizes, "Claude's answer"))
    except InputError:
        return workflow


def remark(sizing: Sizing) -> str:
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
    from wfsim.api.sizing import question_for
    from wfsim.script.script import Script

    if not isinstance(script, Script) or script.has_expectations:
        return {}
    if request.answer:
        usd = _call_usd(request.answer.usage, script.settings)
        return {"sizes": _numbers_in(request.answer, script), "usd": usd}

    digest = sha256(script.reading.outline.program.main.text.encode(errors="replace")).hexdigest()[:24]
    if digest in request.known:
        return {"digest": digest}
    question = question_for(script)
    if not _is_worth_asking(question, script):
        return {}
    return {"digest": digest, "question": question}


def _numbers_in(answer: ModelAnswer, script: Script) -> dict[str, float]:
    from wfsim.api.sizing import checked_sizes
    from wfsim.script.answer import Answer

    try:
        return checked_sizes(script, Answer(answer.text))
    except InputError:
        return {}


def _is_worth_asking(question: str, script: Script) -> bool:
    from wfsim import api

    job_usd = api.estimate(script, trials=_TRIALS, advice=False).job.spread_usd.p50
    usage = {"input_tokens": len(question) / _CHARS_PER_TOKEN, "output_tokens": _ANSWER_TOKENS}
    return _call_usd(usage, script.settings) <= _MOST_SHARE * job_usd


def _call_usd(usage: dict[str, Any], settings: Settings) -> float:
    """Return what one request to the session's model costs."""
    from wfsim.model.model_names import chosen_model
    from wfsim.model.prices import tariff_for
    from wfsim.records.responses import tokens_in

    rates = tariff_for(chosen_model(settings.model, settings), settings).rates
    return sum(tokens * rate for tokens, rate in zip(tokens_in(usage), rates, strict=True)) / 1e6
