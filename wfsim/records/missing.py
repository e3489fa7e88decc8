"""Estimates what no file states: a response's output or prompt, a side request, or all of an agent's requests.

The last is pricing by proxy, for an agent that has a row in the record and no transcript. Its constants are fitted
to agents of published runs that have both.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.model_names import model_name
from wfsim.model.prices import INPUT, OUTPUT, READ, WRITE_5M
from wfsim.model.settings import MAX_REQUESTS
from wfsim.records.record import ListedCall, Record
from wfsim.records.transcript import (
    TOKEN_CLASSES,
    TOOL_CALLS,
    Billing,
    Compaction,
    Pass,
    PassKind,
    Transcript,
    UsageTable,
)

CHARS_PER_TOKEN = 2.5
"""With the tokenizer of Claude 4.7 and later."""
OLDER_CHARS_PER_TOKEN = 3.4
SIGNATURE_CHARS_PER_TOKEN = CHARS_PER_TOKEN * 4 / 3
"""Thinking is kept only as a signature, in base 64."""
TOKENS_PER_TOOL_CALL = 40
PRIOR_TOKENS = 100
"""How much output a model must show in the run before its own ratio outweighs those above."""
_NEWER_TOKENIZER_SINCE = (4, 7)

_PLACEHOLDER_TOKENS = 1
"""No prompt is this short, but some gateways state it."""

TOKENS_PER_SEARCH = 11_000
"""The input of WebSearch's request. Two published results of `claude -p` show 10,194 and 11,668 a search."""
_LINKS = re.compile(r"^(?:Links: \[.*|No links found\.)$", re.MULTILINE)
"""WebSearch's result has such a line for each search that it made."""

UNITS = np.array([1, 1.25, 2, 0.1, 5])
"""Each class of token as plain input, at the price ratios under which the fit was made."""
REQUESTS_PER_TOOL_CALL = 0.75
SECONDS_PER_TOOL_CALL = 12.0
OUTPUT_PER_SECOND = 55.0
LEAST_OUTPUT_TOKENS = 50
FIRST_CONTEXT_TOKENS = 13_000
GROWTH_TOKENS = 2_200
GROWTH_POWER = 0.82
"""Early requests add more to a context than late ones."""
PREFIX_TOKENS = 8_000
MOST_TOKENS = 10_000_000


def estimate_missing_output(transcripts: Sequence[Transcript]) -> None:
    """Add the missing output to each transcript's usage.

    It goes by the size of what each response holds, scaled so that its model's finished requests add up right.
    """
    true_tokens = Counter[str]()
    guessed_tokens = Counter[str]()
    unfinished = []
    for transcript in transcripts:
        usage = transcript.usage
        if not usage.billing:
            continue
        model = usage.billing[0].model or ""
        by_size = _tokens_per_unit(model) @ usage.sizes
        is_telling = usage.is_final & (usage.kinds <= PassKind.EARLIER)
        true_tokens[model] += round(usage.tokens[OUTPUT, is_telling].sum())
        guessed_tokens[model] += round(by_size[is_telling].sum())
        if not usage.is_final.all():
            unfinished.append((transcript, model, by_size))

    for transcript, model, by_size in unfinished:
        scale = (true_tokens[model] + PRIOR_TOKENS) / (guessed_tokens[model] + PRIOR_TOKENS)
        _add_output(transcript, by_size, scale)


def _add_output(transcript: Transcript, by_size: Floats, scale: float) -> None:
    """Add the output that each request had beyond what its lines state."""
    usage = transcript.usage
    # A response that is neither a tool call nor the answer was cut short, and is no more than it shows.
    is_whole = usage.sizes[TOOL_CALLS] > 0
    if transcript.ends_in_answer:
        is_whole[-1] = True
    guess = by_size * np.where(is_whole, scale, 1)

    # A response stays in the context, so it is no larger than the growth that follows it.
    context = usage.tokens[:OUTPUT].sum(axis=0)
    growth = np.diff(context, append=np.inf)
    most = np.where(growth > 0, growth, np.inf)
    guess = np.minimum(guess, most).round()

    shortfall = np.maximum(guess - usage.tokens[OUTPUT], 0)
    usage.estimated[OUTPUT] = np.where(usage.is_final, 0, shortfall)
    usage.tokens[OUTPUT] += usage.estimated[OUTPUT]


@lru_cache(maxsize=64)
def _tokens_per_unit(model: str) -> Floats:
    """Return a model's output tokens for a character of text, for one of a signature, and for a tool call."""
    tokens = np.array([1 / CHARS_PER_TOKEN, 1 / SIGNATURE_CHARS_PER_TOKEN, TOKENS_PER_TOOL_CALL])
    name = model_name(model)
    if name.family and name.version and name.version < _NEWER_TOKENIZER_SINCE:
        tokens *= CHARS_PER_TOKEN / OLDER_CHARS_PER_TOKEN
    return tokens


def estimate_missing_prompts(transcript: Transcript, displayed_tokens: float | None) -> None:
    """Fill in the prompt of each response that holds something and counts no prompt.

    Its context lies between the nearest that are known. Beyond those, it grows as a usual agent's does.
    """
    usage = transcript.usage
    context = usage.tokens[:OUTPUT].sum(axis=0)
    lacks_prompt = (context <= _PLACEHOLDER_TOKENS) & usage.sizes.any(axis=0)
    if not lacks_prompt.any():
        return
    transcript.unreported = int(lacks_prompt.sum())
    context[lacks_prompt] = 0

    # What is displayed comes from the last request's counts, so it may say no more than they do.
    if lacks_prompt[-1] and displayed_tokens and displayed_tokens > usage.tokens[:, -1].sum():
        context[-1] = displayed_tokens
    if not context[0]:
        context[0] = context[context > 0].min(initial=FIRST_CONTEXT_TOKENS)
    known = np.flatnonzero(context)
    turns = np.arange(len(context))
    turns_past_known = np.maximum(turns - known[-1], 0)
    context = np.interp(turns, known, context[known]) + GROWTH_TOKENS * turns_past_known

    guess = _tokens_of_contexts(context.round())[:OUTPUT, lacks_prompt]
    usage.tokens[:OUTPUT, lacks_prompt] = guess
    usage.estimated[:OUTPUT, lacks_prompt] = guess


def search_request(result: str, at_s: float) -> Pass:
    """Return the request behind a result of WebSearch, which reads the pages found and writes the result's text."""
    answer, searches = _LINKS.subn("", result)
    searches = max(searches, 1)
    tokens = (TOKENS_PER_SEARCH * searches, 0, 0, 0, round(len(answer) / CHARS_PER_TOKEN))
    return Pass(PassKind.SIDE, tokens, at_s, at_s, is_estimate=True, web_searches=searches)


def _compaction_request(compaction: Compaction, usage: UsageTable) -> Pass:
    """Return a request that reads what the one before it left in the cache, and writes the summary."""
    prompt_before = usage.tokens[:OUTPUT, _step_before(compaction.at_s, usage)]
    context_tokens = compaction.context_tokens or prompt_before.sum()
    read_tokens = min(prompt_before.sum() - prompt_before[INPUT], context_tokens)
    summary_tokens = round(compaction.summary_chars / CHARS_PER_TOKEN)
    tokens = (context_tokens - read_tokens, 0, 0, read_tokens, summary_tokens)
    return Pass(PassKind.SUMMARY, tokens, compaction.at_s, compaction.at_s, is_estimate=True)


def side_requests(transcript: Transcript) -> list[Pass]:
    """Return the logged and the estimated side requests of a transcript, billed like the agent's step before."""
    usage = transcript.usage
    if not usage.billing:
        return []
    compactions = [_compaction_request(compaction, usage) for compaction in transcript.unlogged_compactions]
    requests = []
    for request in (*transcript.side_requests, *compactions, *transcript.searches):
        billing = usage.billing[_step_before(request.start_s, usage)]
        if model := request.billing.model:
            billing = billing._replace(model=model, requested_model=model, fast=request.billing.fast)
        requests.append(request._replace(billing=billing))
    return requests


def _step_before(moment_s: float, usage: UsageTable) -> int:
    """Return the column of the agent's last answer up to a moment or, with none, of its first."""
    answers = np.flatnonzero(usage.kinds == PassKind.ANSWER)
    earlier = answers[usage.end_s[answers] <= moment_s]
    return int(earlier[-1] if len(earlier) else answers[0])


def usage_of_row(row: ListedCall, record: Record) -> UsageTable:
    """Return the requests inferred from a row, at the time at which its agent ran."""
    tool_calls = row.tool_calls or 0
    seconds = row.duration_s
    if seconds is None:
        seconds = SECONDS_PER_TOOL_CALL * (1 + tool_calls)
        seconds = min(seconds, record.duration_s or math.inf)

    start_s = np.fmax(row.ended_s - seconds, row.started_s)
    if math.isnan(start_s):  # It has no place in time, so it starts with the run.
        start_s = np.nan_to_num(np.fmin(record.started_s, record.rows[0].started_s))
    billing = Billing(row.model or record.default_model)
    return proxy_usage(billing, row.tokens or 0, tool_calls, start_s, seconds)


def proxy_usage(
    billing: Billing, displayed: float, tool_calls: float, start_s: float, seconds: float
) -> UsageTable:
    """Return requests that end on the displayed context, and cost what such agents do."""
    displayed = min(displayed, MOST_TOKENS)
    total_units = math.exp(0.319) * displayed**0.872 * (1 + tool_calls) ** 0.230 * max(seconds, 1) ** 0.311
    least_output_units = min(UNITS[OUTPUT] * OUTPUT_PER_SECOND * seconds / 2, total_units / 6)

    least_requests = 2 if tool_calls else 1
    requests = round(REQUESTS_PER_TOOL_CALL * (1 + tool_calls))
    requests = min(max(requests, least_requests), MAX_REQUESTS)
    tokens = _input_tokens(displayed, requests)
    # Where rereading would leave too little for output, the agent made several tool calls a request.
    while requests > 2 and (UNITS @ tokens).sum() > total_units - least_output_units:
        requests = int(requests * 0.9)
        tokens = _input_tokens(displayed, requests)

    output_tokens = (total_units - (UNITS @ tokens).sum()) / UNITS[OUTPUT]
    tokens[OUTPUT] = max(round(output_tokens / requests), LEAST_OUTPUT_TOKENS)
    edges_s = start_s + np.linspace(0, seconds, requests + 1)
    return UsageTable(
        billing=[billing] * requests,
        start_s=edges_s[:-1],
        end_s=edges_s[1:],
        tokens=tokens,
        estimated=tokens,
        kinds=np.full(requests, PassKind.ANSWER),
        web_searches=np.zeros(requests),
        is_final=np.full(requests, True),
        sizes=np.zeros((3, requests)),
    )


def _input_tokens(displayed: float, requests: int) -> Floats:
    """Return tokens by class, with no output yet, for requests that grow to the displayed context."""
    usual_last_context = FIRST_CONTEXT_TOKENS + GROWTH_TOKENS * (requests - 1)
    first_context = displayed * FIRST_CONTEXT_TOKENS / usual_last_context
    share_grown = np.linspace(0, 1, requests) ** GROWTH_POWER
    context = (first_context + (displayed - first_context) * share_grown).round()
    return _tokens_of_contexts(context)


def _tokens_of_contexts(context: Floats) -> Floats:
    """Return tokens by class with no output yet. Each request reads the context before it, and writes the rest."""
    tokens = np.zeros((TOKEN_CLASSES, len(context)))
    tokens[READ, 0] = min(PREFIX_TOKENS, round(context[0] * 2 / 3))
    tokens[READ, 1:] = np.minimum(context[:-1], context[1:])
    tokens[WRITE_5M] = context - tokens[READ]
    return tokens
