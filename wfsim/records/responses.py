"""Gathers a response from the several lines that it takes, in a transcript or in the log of side requests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

from wfsim.model.prices import OUTPUT
from wfsim.records.files import (
    PROMPT_COUNTS,
    Json,
    as_moment_s,
    as_number,
    as_object,
    as_text,
    chars_in,
    parsed,
)
from wfsim.records.transcript import Billing, Pass, PassKind, Transcript, UsageTable

_MOST_CHARS_PER_TOKEN = 100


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

    def passes(self, billing: Billing) -> list[Pass]:
        """Return what it is billed for. The last is always the pass that gave the answer.

        The top-level counts add up the model's own passes, and leave out every other.
        """
        answer = Pass(
            kind=PassKind.ANSWER,
            tokens=tokens_in(self.usage),
            start_s=self.start_s,
            end_s=self.end_s,
            billing=billing,
            web_searches=self._web_searches(),
            is_final=self.is_final,
            size=(self.chars, self.signature_chars, self.tool_calls),
        )
        iterations = self.usage.get("iterations")
        if not iterations or not isinstance(iterations, list):
            return [answer]

        entries = [as_object(entry) for entry in iterations]
        fallback = next((entry for entry in entries if entry.get("type") == "fallback_message"), {})
        passes = [self._pass_of(entry, billing, fallback.get("model")) for entry in entries]
        # A model that declined before it wrote anything is not billed.
        passes = [one for one in passes if one.kind != PassKind.DECLINED or one.tokens[OUTPUT]]
        return _ending_in(answer, passes)

    def _web_searches(self) -> float:
        """Return the searches that its usage counts or, if no line counts them, those that it shows."""
        counts = as_object(self.usage.get("server_tool_use"))
        if counts and self.is_final:
            return as_number(counts.get("web_search_requests")) or 0
        return self.server_tools.count("web_search")

    def _pass_of(self, entry: Json, billing: Billing, fallback_model: Any) -> Pass:
        """Return the pass that one entry of `usage.iterations` describes."""
        model = as_text(entry.get("model"))
        kind = PassKind.EARLIER
        if entry.get("type") == "compaction":
            kind = PassKind.COMPACTION
            billing = billing._replace(model=model or self.model)
        elif entry.get("type") not in ("message", "fallback_message", None):
            kind = PassKind.ADVICE
            advisor = self.advisor_model  # The speed that was asked for is not the advisor's.
            billing = billing._replace(model=model or advisor, fast=False, requested_model=advisor)
        elif fallback_model and model not in (None, fallback_model):
            kind = PassKind.DECLINED
            billing = billing._replace(model=model)
        return Pass(kind, tokens_in(entry), self.start_s, self.end_s, billing)


def _updated(earlier: Json, later: Json) -> Json:
    """Return a response's usage after a later line. Some gateways count the prompt on the first line alone."""
    usage = earlier | later
    usage["iterations"] = later.get("iterations") or earlier.get("iterations")
    if any(later.get(key) and later[key] != earlier.get(key) for key in PROMPT_COUNTS):
        return usage
    # The later line has no news of the prompt, so its zeros are only blanks.
    return usage | {key: earlier.get(key) for key in PROMPT_COUNTS}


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


def _ending_in(answer: Pass, passes: list[Pass]) -> list[Pass]:
    """Return the passes with the model's last as the answer. Its own are one if they do not add up to that."""
    own = [place for place, one in enumerate(passes) if one.kind == PassKind.EARLIER]
    if own and _add_up_to(answer.tokens, [passes[place] for place in own]):
        last = passes.pop(own[-1])
        return [*passes, answer._replace(tokens=last.tokens)]
    others = [one for one in passes if one.kind != PassKind.EARLIER]
    return [*others, answer]


def _add_up_to(total: tuple[float, ...], passes: list[Pass]) -> bool:
    """Return whether passes account for a total. They may tell of writes for an hour where it does not."""
    plain, written_5m, written_1h, read, output = np.sum([one.tokens for one in passes], axis=0) - total
    is_equal = plain == read == output == written_5m + written_1h == 0 and written_1h >= 0
    return bool(is_equal) or not any(total)


def fill_usage(transcript: Transcript, responses: Sequence[Response]) -> None:
    """Set a transcript's usage, and count the calls of the advisor that it lacks."""
    passes = []
    for response, billing in zip(responses, _billings(responses), strict=True):
        own = response.passes(billing)
        passes += own
        if response.server_tools:
            counted = sum(one.kind == PassKind.ADVICE for one in own)
            transcript.uncounted_advice += max(response.server_tools.count("advisor") - counted, 0)

    usage = transcript.usage = UsageTable.of(passes)
    # Some gateways leave the count of output at the opening 0 or 1.
    output = usage.tokens[OUTPUT]
    usage.is_final[(output <= 1) & (usage.sizes.sum(axis=0) > output * _MOST_CHARS_PER_TOKEN)] = False


def _billings(responses: Sequence[Response]) -> Iterator[Billing]:
    """Yield each response's billing. Only a final line says how it was served, so others go by the one before."""
    served = next((response.usage for response in responses if _says_how_served(response.usage)), {})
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
        yield Billing(response.model, fast, us_only, response.client, response.requested_model)


def _says_how_served(usage: Json) -> bool:
    return bool(usage.get("speed") or usage.get("inference_geo"))


class SideLog:
    """Takes the lines of a session's `subagents/model-calls`, in as many helpings as they come.

    Newer clients log there what they request for an agent and leave out of its transcript, such as a compaction.
    A request and its answer are lines of a chain, in which each names the one before. Chains are interleaved.
    """

    def __init__(self) -> None:
        self._requests: dict[str, tuple[str | None, str | None, float]] = {}
        """By the id of each line of its chain: a request's agent, its model, and when it was sent."""
        self.by_agent: dict[str | None, dict[str, Pass]] = defaultdict(dict)
        """Then by the id of the answer's line, so that a copy of the log adds nothing."""

    def feed(self, lines: Iterable[str]) -> None:
        """Take more whole lines."""
        for text in lines:
            line = as_object(parsed(text))
            line_id = as_text(line.get("uuid"))
            call = as_object(line.get("attachment"))
            at_s = as_moment_s(line.get("timestamp"))
            request = self._requests.get(as_text(line.get("parentUuid")) or "")
            if "sent" in call:
                sent = as_object(call["sent"])
                request = (_sender(sent), as_text(sent.get("model")), at_s)
            if request is None or line_id is None:
                continue
            self._requests[line_id] = request
            agent_id, model, sent_s = request
            usage = as_object(as_object(call.get("came")).get("usage"))
            if any(tokens_in(usage)):
                kind = PassKind.SUMMARY if call.get("source") == "compact" else PassKind.SIDE
                billing = Billing(model, fast=usage.get("speed") == "fast")
                self.by_agent[agent_id][line_id] = Pass(kind, tokens_in(usage), sent_s, at_s, billing)


def _sender(request: Json) -> str | None:
    """Return the id of the agent whose conversation a request begins with."""
    parts = as_object(request.get("from")).get("runs")
    if isinstance(parts, list) and parts:
        return as_text(as_object(parts[0]).get("agentId"))
    return None
