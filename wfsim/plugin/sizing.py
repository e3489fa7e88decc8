"""The plugin's part in having Claude size a script. claude-plugin/mod/sizing.js makes the call.

The mod first asks whether a launch is worth a question. It comes back with the model's answer, and gets its numbers.
It keeps those, and leaves them in a variable for the hook that prices the launch.
"""

from __future__ import annotations

import os
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.plugin.launch import launched_workflow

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


class ModelAnswer(BaseModel):
    """What the model replied, and its tokens by the API's names."""

    text: str
    usage: dict[str, Any]


class SizingRequest(BaseModel):
    """A launch as the mod sees it, before the model is asked or with its answer."""

    moment: Literal["sizing"]
    event: dict[str, Any]
    """In the form in which the hook gets it."""
    known: list[str] = []
    """The digests of the scripts whose sizes the mod has kept."""
    answer: ModelAnswer | None = None


class Sizing(BaseModel):
    """What the mod has found out for one launch. `outcome` is None unless it has just asked the model."""

    sizes: dict[str, float] = {}
    outcome: Literal["answered", "late", "failed"] | None = None
    usd: float = 0

    def applied_to(self, workflow: Workflow) -> Workflow:
        """Return the workflow with the sizes. Those kept from a launch with other args may suit none of it."""
        if not self.sizes:
            return workflow
        from wfsim.api.sizing import with_sizes
        from wfsim.script.answer import Answer

        try:
            return with_sizes(workflow, Answer(self.sizes, "Claude's answer"))
        except InputError:
            return workflow

    @property
    def remark(self) -> str:
        """What the launch line says of it."""
        if self.outcome == "late":
            return "Claude gave no sizes within 30 seconds."
        if self.outcome == "failed":
            return "Claude could not be asked for sizes."
        if self.outcome is None:
            return "Claude sized it at an earlier launch." if self.sizes else ""
        if self.sizes:
            return f"Claude sized it, for {units.usd(self.usd)}."
        return f"Claude's answer, for {units.usd(self.usd)}, had no sizes in it."


def sizing_of_launch(event: dict[str, Any]) -> Sizing:
    """Return what the mod has left for the hook's event. It is empty if no mod runs."""
    try:
        by_call = TypeAdapter(dict[str, Sizing]).validate_json(os.environ.get("WFSIM_SIZINGS", "{}"))
    except ValidationError:  # the price must not depend on them
        return Sizing()
    return by_call.get(str(event.get("tool_use_id")), Sizing())


def reply_to_sizing(request: SizingRequest) -> dict[str, Any]:
    """Return the script's `digest` and any `question` that is worth asking, or an answer's `sizes` and `usd`."""
    from wfsim.api.sizing import question_for
    from wfsim.script.script import Script

    script = launched_workflow(request.event, {})
    if not isinstance(script, Script) or script.has_expectations:
        return {}
    if request.answer:
        usd = _answer_usd(request.answer, script.settings)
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


def _answer_usd(answer: ModelAnswer, settings: Settings) -> float:
    return _call_usd(answer.usage, settings)


def _call_usd(usage: dict[str, Any], settings: Settings) -> float:
    """Return what one request to the session's model costs."""
    from wfsim.model.model_names import chosen_model
    from wfsim.model.prices import tariff_for
    from wfsim.records.responses import tokens_in

    rates = tariff_for(chosen_model(settings.model, settings), settings).rates
    return sum(tokens * rate for tokens, rate in zip(tokens_in(usage), rates, strict=True)) / 1e6
