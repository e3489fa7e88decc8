"""The requests that are made for an agent, and are not in its transcript.

- A skill that it runs as a fork has a transcript of its own, in the session's `subagents`.
- Newer clients log each compaction, with its usage, in the session's `subagents/model-calls`. For older ones, it is
  estimated from the line that marks it.
- The WebSearch tool sends a request that no file logs. It is estimated from the tool's result.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfsim.model.prices import INPUT, OUTPUT
from wfsim.records.files import Json, as_moment_s, as_object, as_text, parsed
from wfsim.records.missing import CHARS_PER_TOKEN
from wfsim.records.responses import tokens_in
from wfsim.records.transcript import Billing, Compaction, PassKind, SideRequest, Transcript, UsageTable

TOKENS_PER_SEARCH = 11_000
"""The input of WebSearch's request. Two published results of `claude -p` show 10,194 and 11,668 a search."""
_LINKS = re.compile(r"^(?:Links: \[.*|No links found\.)$", re.MULTILINE)
"""WebSearch's result has such a line for each search that it made."""


class _Sent(NamedTuple):
    """A logged request that awaits its answer."""

    agent_id: str | None
    """None for the main conversation."""
    model: str | None
    at_s: float


class SideLog:
    """Takes the lines of a session's log of side requests, in as many helpings as they come.

    A request and its answer are lines of a chain, in which each names the one before. Chains are interleaved.
    """

    def __init__(self) -> None:
        self._sent_by_line: dict[str, _Sent] = {}
        self._by_agent: dict[str | None, dict[str, SideRequest]] = defaultdict(dict)
        """By the id of the answer's line, so that a copy of the log adds nothing."""

    def feed(self, lines: Iterable[str]) -> None:
        """Take more whole lines."""
        for text in lines:
            line = as_object(parsed(text))
            line_id = as_text(line.get("uuid")) or ""
            call = as_object(line.get("attachment"))
            at_s = as_moment_s(line.get("timestamp"))
            sent = self._sent_by_line.get(as_text(line.get("parentUuid")) or "")
            if "sent" in call:
                request = as_object(call["sent"])
                sent = _Sent(_sender(request), as_text(request.get("model")), at_s)
            if sent is None or not line_id:
                continue
            self._sent_by_line[line_id] = sent
            usage = as_object(as_object(call.get("came")).get("usage"))
            if any(tokens_in(usage)):
                self._by_agent[sent.agent_id][line_id] = SideRequest(
                    kind=PassKind.SUMMARY if call.get("source") == "compact" else PassKind.SIDE,
                    start_s=sent.at_s,
                    end_s=at_s,
                    tokens=tokens_in(usage),
                    model=sent.model,
                    fast=usage.get("speed") == "fast",
                )

    def requests_of(self, agent_id: str) -> tuple[SideRequest, ...]:
        """Return those that were made for an agent or a fork."""
        return tuple(self._by_agent.get(agent_id, {}).values())


def _sender(request: Json) -> str | None:
    """Return the id of the agent whose conversation a request begins with."""
    parts = as_object(request.get("from")).get("runs")
    if isinstance(parts, list) and parts:
        return as_text(as_object(parts[0]).get("agentId"))
    return None


def with_side_requests(own: UsageTable, transcript: Transcript, forks: Sequence[Transcript]) -> UsageTable:
    """Return an agent's own requests together with all that were made for it, in the order of time."""
    parts = [own, *_side_usages(transcript)]
    for fork in forks:
        for usage in (fork.usage, *_side_usages(fork)):
            if own.billing:  # Otherwise its forks' steps are all that is known of the agent.
                usage = replace(
                    usage, kinds=np.where(usage.kinds == PassKind.ADVICE, PassKind.ADVICE, PassKind.FORK)
                )
            parts.append(usage)
    if len(parts) == 1:
        return own
    joined = UsageTable.joined(parts)
    return joined.take(np.argsort(joined.start_s, kind="stable"))


def unlogged_compactions(transcript: Transcript) -> Sequence[Compaction]:
    """Return the compactions that the log lacks. They are the earliest, since only newer clients keep one."""
    logged = sum(request.kind == PassKind.SUMMARY for request in transcript.side_requests)
    return transcript.compactions[: max(len(transcript.compactions) - logged, 0)]


def _side_usages(transcript: Transcript) -> list[UsageTable]:
    """Return the logged and the estimated side requests of one transcript."""
    usage = transcript.usage
    if not usage.billing:
        return []
    requests = [
        *transcript.side_requests,
        *(_compaction_request(compaction, usage) for compaction in unlogged_compactions(transcript)),
        *transcript.searches,
    ]
    return [_usage_of(request, usage.billing[_step_before(request.start_s, usage)]) for request in requests]


def _step_before(moment_s: float, usage: UsageTable) -> int:
    """Return the column of the agent's last answer up to a moment or, with none, of its first."""
    answers = np.flatnonzero(usage.kinds == PassKind.ANSWER)
    earlier = answers[usage.end_s[answers] <= moment_s]
    return int(earlier[-1] if len(earlier) else answers[0])


def _compaction_request(compaction: Compaction, usage: UsageTable) -> SideRequest:
    """Return a request that reads what the one before it left in the cache, and writes the summary."""
    prompt_before = usage.tokens[:OUTPUT, _step_before(compaction.at_s, usage)]
    context_tokens = compaction.context_tokens or prompt_before.sum()
    read_tokens = min(prompt_before.sum() - prompt_before[INPUT], context_tokens)
    return SideRequest(
        kind=PassKind.SUMMARY,
        start_s=compaction.at_s,
        end_s=compaction.at_s,
        tokens=(context_tokens - read_tokens, 0, 0, read_tokens, _tokens_of(compaction.summary_chars)),
        is_estimate=True,
    )


def search_request(result: str, at_s: float) -> SideRequest:
    """Return the request behind a result of WebSearch, which reads the pages found and writes the result's text."""
    answer, searches = _LINKS.subn("", result)
    searches = max(searches, 1)
    tokens = (TOKENS_PER_SEARCH * searches, 0, 0, 0, _tokens_of(len(answer)))
    return SideRequest(PassKind.SIDE, at_s, at_s, tokens, is_estimate=True, web_searches=searches)


def _tokens_of(chars: int) -> int:
    return round(chars / CHARS_PER_TOKEN)


def _usage_of(request: SideRequest, billing: Billing) -> UsageTable:
    """Return a side request as a UsageTable. What it does not state is as in the agent's own `billing`."""
    if request.model:
        billing = billing._replace(model=request.model, requested_model=request.model, fast=request.fast)
    tokens = np.array(request.tokens, np.float64).reshape(-1, 1)
    return UsageTable(
        billing=[billing],
        start_s=np.array([request.start_s]),
        end_s=np.array([request.end_s]),
        tokens=tokens,
        estimated=tokens * request.is_estimate,
        kinds=np.array([request.kind], np.int64),
        web_searches=np.array([request.web_searches], np.float64),
    )
