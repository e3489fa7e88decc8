"""Gathers a response from the several lines that it takes, and lays out the passes that it is billed for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats
from wfsim.model.prices import OUTPUT, WRITE_1H
from wfsim.records.files import Json, as_number, as_object, as_text, chars_in
from wfsim.records.transcript import TOKEN_CLASSES, Billing, PassKind, Transcript, UsageTable

_OWN_ITERATIONS = ("message", "fallback_message", None)
_PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

_MOST_CHARS_PER_TOKEN = 100


class Pass(NamedTuple):
    """One reading of a prompt by one model. Most responses take one, and `usage.iterations` lists any more."""

    kind: PassKind
    tokens: tuple[float, ...]
    model: str | None = None
    """Only if it is not that of the response."""


@dataclass(slots=True)
class Response:
    """What the lines of one response say."""

    model: str | None
    requested_model: str | None
    advisor_model: str | None
    client: str | None
    request_ref: str | None
    """The client's own name for the request, which no gateway touches."""
    start_s: float
    asked_fast: bool
    end_s: float = nan
    cues_before: int = 0
    """How many prompts and tool results came before its latest line."""
    usage: Json = field(default_factory=dict)
    output_tokens: float = 0
    stop_reason: Any = None
    is_final: bool = False
    """The line with its true output count was written."""
    chars: int = 0
    signature_chars: int = 0
    tool_calls: int = 0
    server_tools: tuple[Any, ...] = ()
    """The name of each tool that the API ran for it."""

    def take_usage(self, message: Json) -> None:
        """Keep a line's counts, unless an earlier line of the response had later ones."""
        usage = as_object(message.get("usage"))
        stop_reason = message.get("stop_reason")
        output = as_number(usage.get("output_tokens"))
        if (stop_reason is not None, output or 0) < (self.is_final, self.output_tokens):
            return
        if self.usage:
            usage = _updated(self.usage, usage)
        self.usage = usage
        self.output_tokens = output or 0
        self.stop_reason = stop_reason
        self.is_final = stop_reason is not None and output is not None

    def measure(self, block: Json) -> None:
        """Add the size of one block of content, in case the true output count never comes."""
        if "input" in block:
            self.chars += chars_in(block["input"])
            self.tool_calls += 1
            if block.get("type") == "server_tool_use":
                self.server_tools += (block.get("name"),)
            return
        signature = as_text(block.get("signature") or block.get("data"))
        if signature:
            thinking = as_text(block.get("thinking")) or ""
            self.signature_chars += max(len(signature), len(thinking))
        else:
            self.chars += len(as_text(block.get("text") or block.get("thinking")) or "")

    def web_searches(self) -> float:
        """Return the searches that its usage counts or, if no line counts them, those that it shows."""
        counts = as_object(self.usage.get("server_tool_use"))
        if counts and self.is_final:
            return as_number(counts.get("web_search_requests")) or 0
        return self.server_tools.count("web_search")

    def passes(self) -> list[Pass]:
        """Return what it is billed for. The last is always the pass that gave the answer.

        The top-level counts add up the model's own passes, and leave out every other.
        """
        total = tokens_in(self.usage)
        iterations = self.usage.get("iterations")
        if not iterations or not isinstance(iterations, list):
            return [Pass(PassKind.ANSWER, total)]

        entries = [as_object(entry) for entry in iterations]
        fallback = next((entry for entry in entries if entry.get("type") == "fallback_message"), {})
        passes = [self._pass_of(entry, fallback.get("model")) for entry in entries]
        # A model that declined before it wrote anything is not billed.
        passes = [one for one in passes if one.kind != PassKind.DECLINED or one.tokens[OUTPUT]]
        return _ending_in_answer(passes, total)

    def _pass_of(self, entry: Json, fallback_model: Any) -> Pass:
        """Return the pass that one entry of `usage.iterations` describes."""
        tokens = tokens_in(entry)
        model = as_text(entry.get("model"))
        if entry.get("type") == "compaction":
            return Pass(PassKind.COMPACTION, tokens, model)
        if entry.get("type") not in _OWN_ITERATIONS:
            return Pass(PassKind.ADVICE, tokens, model or self.advisor_model)
        if fallback_model and model not in (None, fallback_model):
            return Pass(PassKind.DECLINED, tokens, model)
        return Pass(PassKind.EARLIER, tokens)


def _updated(earlier: Json, later: Json) -> Json:
    """Return a response's usage after a later line. Some gateways count the prompt on the first line alone."""
    usage = earlier | later
    usage["iterations"] = later.get("iterations") or earlier.get("iterations")
    for key in _PROMPT_COUNTS:
        if later.get(key) and later[key] != earlier.get(key):
            return usage
    # The later line has no news of the prompt, so its zeros are only blanks.
    for key in _PROMPT_COUNTS:
        usage[key] = earlier.get(key)
    return usage


def tokens_in(usage: Json) -> tuple[float, ...]:
    """Return a usage's tokens by class. What is not marked as written for an hour was for five minutes."""
    by_lifetime = as_object(usage.get("cache_creation"))
    written_1h = as_number(by_lifetime.get("ephemeral_1h_input_tokens")) or 0
    written_5m = as_number(by_lifetime.get("ephemeral_5m_input_tokens")) or 0
    written = as_number(usage.get("cache_creation_input_tokens")) or 0
    return (
        as_number(usage.get("input_tokens")) or 0,
        max(written - written_1h, written_5m),
        written_1h,
        as_number(usage.get("cache_read_input_tokens")) or 0,
        as_number(usage.get("output_tokens")) or 0,
    )


def _ending_in_answer(passes: list[Pass], total: tuple[float, ...]) -> list[Pass]:
    """Return the passes with the model's last at the end. Its own are one pass if they do not add up to `total`."""
    own = [one for one in passes if one.kind == PassKind.EARLIER]
    own_total = tuple(map(sum, zip(*(one.tokens for one in own), strict=True)))
    differs = own and (
        _writes_as_one(own_total) != _writes_as_one(total) or own_total[WRITE_1H] < total[WRITE_1H]
    )
    if not own or (any(total) and differs):
        others = [one for one in passes if one.kind != PassKind.EARLIER]
        return [*others, Pass(PassKind.ANSWER, total)]

    last = max(index for index, one in enumerate(passes) if one.kind == PassKind.EARLIER)
    answer = passes[last]._replace(kind=PassKind.ANSWER)
    return [*passes[:last], *passes[last + 1 :], answer]


def _writes_as_one(tokens: tuple[float, ...]) -> tuple[float, ...]:
    plain, written_5m, written_1h, read, output = tokens
    return plain, written_5m + written_1h, read, output


def fill_usage(transcript: Transcript, responses: Sequence[Response]) -> None:
    """Set a transcript's usage, and what it keeps beside each column."""
    billings = []
    tokens = []
    kinds = []
    passes_per_response = []
    for response, billing in zip(responses, _billings(responses), strict=True):
        passes = response.passes()
        passes_per_response.append(len(passes))
        for one in passes:
            billings.append(_billing_of(one, billing, response.advisor_model))
            tokens.append(one.tokens)
            kinds.append(one.kind)
        if response.server_tools:
            counted = sum(one.kind == PassKind.ADVICE for one in passes)
            transcript.uncounted_advice += max(response.server_tools.count("advisor") - counted, 0)

    usage = UsageTable(
        billing=billings,
        start_s=np.repeat([response.start_s for response in responses], passes_per_response or 0),
        end_s=np.repeat([response.end_s for response in responses], passes_per_response or 0),
        tokens=_columns(tokens, rows=TOKEN_CLASSES),
        estimated=np.zeros((TOKEN_CLASSES, len(kinds))),
        kinds=np.array(kinds, np.int64),
        web_searches=np.zeros(len(kinds)),
    )
    is_answer = usage.kinds == PassKind.ANSWER
    usage.web_searches[is_answer] = [response.web_searches() for response in responses]
    transcript.usage = usage

    sizes = [(response.chars, response.signature_chars, response.tool_calls) for response in responses]
    transcript.sizes = np.zeros((3, len(kinds)))
    transcript.sizes[:, is_answer] = _columns(sizes, rows=3)
    transcript.is_final = ~is_answer
    transcript.is_final[is_answer] = [response.is_final for response in responses]
    transcript.is_final[_lacks_output_count(usage.tokens[OUTPUT], transcript.sizes.sum(axis=0))] = False


def _lacks_output_count(output_tokens: Floats, chars: Floats) -> Bools:
    """Return which responses hold more than their count allows. Some gateways leave it at the opening 0 or 1."""
    return np.asarray((output_tokens <= 1) & (chars > output_tokens * _MOST_CHARS_PER_TOKEN))


def _billings(responses: Sequence[Response]) -> list[Billing]:
    """Return each response's billing. Only a final line says how it was served, so others go by the one before."""
    served = next((response.usage for response in responses if _says_how_served(response.usage)), {})
    billings: list[Billing] = []
    for response in responses:
        if _says_how_served(response.usage):
            served = response.usage
        elif response.is_final:
            served = {}

        fast = response.asked_fast or None
        if served.get("speed"):
            fast = served["speed"] == "fast"
        us_only = None
        if served.get("inference_geo"):
            us_only = served["inference_geo"] == "us"

        billing = Billing(response.model, fast, us_only, response.client, response.requested_model)
        if billings and billings[-1] == billing:
            billing = billings[-1]  # One object for a whole stretch saves memory.
        billings.append(billing)
    return billings


def _says_how_served(usage: Json) -> bool:
    return bool(usage.get("speed") or usage.get("inference_geo"))


def _billing_of(one: Pass, of_response: Billing, advisor_model: str | None) -> Billing:
    """Return a pass's billing. The speed that was asked for is not the advisor's."""
    if one.kind == PassKind.ADVICE:
        return of_response._replace(model=one.model, fast=False, requested_model=advisor_model)
    if one.model:
        return of_response._replace(model=one.model)
    return of_response


def _columns(values: Sequence[tuple[float, ...]], rows: int) -> Floats:
    """Return an array with a column for each tuple, even if there is none."""
    return np.array(values, np.float64).reshape(-1, rows).T
