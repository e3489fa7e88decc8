"""Reduces a transcript to its billed requests as its lines stream past."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from wfsim.model.prices import OUTPUT
from wfsim.records.files import (
    Json,
    as_moment_s,
    as_number,
    as_object,
    as_text,
    as_version,
    blocks_of,
    first_timestamp_s,
    parsed,
)
from wfsim.records.missing import search_request
from wfsim.records.responses import Response, fill_usage, tokens_in
from wfsim.records.transcript import PROMPT_HEAD_CHARS, Compaction, Pass, Transcript, is_error_text

_LINE_TYPE = re.compile(r'"type"\s*:\s*"(user|api-request|cost-state|system)"')
_EDGE_CHARS = 600
"""A line says what it is this near one of its ends, unless it is the assistant's."""
_FRAMED_SINCE = (2, 1, 232)
"""Later clients put one line of their own above a task, and indent the task by two spaces."""
_NO_ANSWER_NEEDED = "No response requested."
"""The one message of the client's own that is no error."""
_STATELESS_TOOL = re.compile(
    r"Read|Write|Edit|Glob|Grep|Bash|PowerShell|ToolSearch|WebFetch|WebSearch|mcp__.*"
)
_STARTS_CLAUDE = re.compile(
    r"""
    (?: ^ | [\s;&|(`/] | -c\ ["'] )          # a word of its own, and not the start of quoted text
    claude(?:-code(?:@\S+)?|\.exe)?
    (?: \s[^;&|\n]{0,500}? )?? \s(?:-p|--print)\b
    | (?: ^ | [;&|(] ) \s{0,20} claude \s+ ["'<]  # with no terminal, a prompt alone is enough
    """,
    re.VERBOSE,
)


class TranscriptReader:
    """Takes one agent's lines, in as many helpings as they come. A line that comes twice counts once."""

    def __init__(self, texts: bool = False) -> None:
        self._facts = Transcript(keeps_text=texts)
        self._responses: list[Response] = []
        self._latest_by_id: dict[str | None, Response] = {}
        self._by_line: dict[tuple[str | None, str | None], Response] = {}
        self._compactions: dict[str, Compaction] = {}
        """By the id of the line that marks each."""
        self._awaits_summary: Compaction | None = None
        self._awaited_tools: dict[str, str] = {}
        """The name of each tool whose result bears on the bill and is still to come, by the call's id."""
        self._searches: dict[str, Pass] = {}
        self._cue = ""
        """The latest line that a request could follow from."""
        self._cue_is_request = False
        self._cues = 0
        self._is_out_of_order = False

    def feed(self, lines: Iterable[str]) -> None:
        """Take more whole lines. Most of their bytes are tool results and attachments, which are never parsed."""
        for line in lines:
            edges = line
            if len(line) >= 2 * _EDGE_CHARS:
                edges = line[:_EDGE_CHARS] + line[-_EDGE_CHARS:]
            line_type = _LINE_TYPE.search(edges)
            may_be_response = '"assistant"' in (edges if line_type else line)
            if may_be_response and self._take_if_response(line):
                continue
            if not line.endswith("}\n") and line.strip() and not line.rstrip().endswith("}"):
                self._facts.bad_lines += 1  # It is cut off.
            if line_type:
                self._take_other(line_type[1], line)

    def transcript(self) -> Transcript:
        """Return what the lines so far say. More may be fed afterwards."""
        transcript = replace(
            self._facts,
            compactions=tuple(self._compactions.values()),
            searches=tuple(self._searches.values()),
        )
        responses = self._responses
        if self._is_out_of_order:
            responses = sorted(responses, key=lambda response: response.end_s)  # Copies may have diverged.
        fill_usage(transcript, responses)
        transcript.ended_s = float(np.fmax(transcript.ended_s, first_timestamp_s(self._cue)))
        if isnan(transcript.started_s) and responses:
            transcript.started_s = responses[0].start_s
        return transcript

    def _take_other(self, line_type: str, text: str) -> None:
        """Take a line that is not the assistant's."""
        if line_type == "cost-state":
            self._facts.session_usd = as_number(as_object(parsed(text)).get("totalCostUSD"))
        elif line_type == "system":
            if '"compact_boundary"' in text:
                self._take_compaction(as_object(parsed(text)))
        else:
            self._cue = text
            self._cue_is_request = line_type == "api-request"
            self._cues += 1
            if line_type == "user" and not self._responses:
                self._take_prompt(as_object(parsed(text)))
            elif line_type == "user" and (self._awaits_summary or self._awaited_tools):
                self._take_awaited(text)

    def _take_compaction(self, line: Json) -> None:
        """Take the line that marks a compaction. The next user line is the summary."""
        line_id = as_text(line.get("uuid")) or str(len(self._compactions))
        context_tokens = as_number(as_object(line.get("compactMetadata")).get("preTokens"))
        self._awaits_summary = Compaction(as_moment_s(line.get("timestamp")), context_tokens)
        self._compactions[line_id] = self._awaits_summary
        self._facts.cannot_continue = True

    def _take_awaited(self, text: str) -> None:
        """Take a user line if it is a compaction's summary, or the result of a search or of a skill."""
        if not (self._awaits_summary or any(call_id in text for call_id in self._awaited_tools)):
            return
        line = as_object(parsed(text))
        if self._awaits_summary:
            self._awaits_summary.summary_chars = len(_text_in(line.get("message")))
            self._awaits_summary = None
        for block in blocks_of(line):
            call_id = as_text(block.get("tool_use_id")) or ""
            tool = self._awaited_tools.pop(call_id, None)
            if tool == "WebSearch" and not block.get("is_error"):
                at_s = as_moment_s(line.get("timestamp"))
                self._searches[call_id] = search_request(_text_in(block), at_s)
            elif tool == "Skill":
                fork_id = as_text(as_object(line.get("toolUseResult")).get("agentId"))
                if fork_id:
                    self._facts.fork_ids += (fork_id,)

    def _take_if_response(self, text: str) -> bool:
        """Take a line if it is the assistant's or is damaged, and return whether it was."""
        line = parsed(text)
        if not isinstance(line, dict):
            self._facts.bad_lines += 1
            return True
        if line.get("type") != "assistant":
            return False
        message = as_object(line.get("message"))
        if line.get("isApiErrorMessage") or _is_from_no_model(message):
            self._take_client_message(line)
        elif message:
            self._take_response(line, message)
        else:
            self._facts.bad_lines += 1
        return True

    def _take_prompt(self, line: Json) -> None:
        """Keep a user line as the task. The last before a request wins: the user's own words may come first."""
        prompt = _text_in(line.get("message"))
        is_aside = line.get("isMeta") or line.get("interruptedBySystem")
        if not prompt or is_aside or prompt.startswith("[Request interrupted"):
            return
        if as_version(line.get("version")) >= _FRAMED_SINCE:
            prompt = _without_frame(prompt)
        facts = self._facts
        facts.prompt = prompt if facts.keeps_text else prompt[:PROMPT_HEAD_CHARS]
        facts.prompt_hash = hash(prompt)
        facts.started_s = as_moment_s(line.get("timestamp"))
        facts.client = as_text(line.get("version"))

    def _take_client_message(self, line: Json) -> None:
        """Take a line that the client wrote in the assistant's name. It is no request, and mostly an error."""
        written_s = as_moment_s(line.get("timestamp"))
        if written_s < self._facts.ended_s:  # It is from a stale copy.
            return
        self._facts.ended_s = written_s
        text = _text_in(line.get("message")) or "API Error"
        if text != _NO_ANSWER_NEEDED:
            self._facts.error = text[:PROMPT_HEAD_CHARS]

    def _take_response(self, line: Json, message: Json) -> None:
        """Add one line to its response."""
        message_id = as_text(message.get("id")) or as_text(line.get("requestId"))
        uuid = as_text(line.get("uuid"))
        if uuid and (uuid, message_id) in self._by_line:
            self._by_line[uuid, message_id].take_usage(message)
            return

        written_s = as_moment_s(line.get("timestamp"))
        response = self._latest_by_id.get(message_id)
        if response is None or self._starts_another(line, message, response):
            response = self._new_response(line, message, written_s)
            self._responses.append(response)
            self._latest_by_id[message_id] = response
        self._by_line[uuid, message_id] = response
        response.take_usage(message)
        response.end_s = written_s
        response.cues_before = self._cues

        if written_s < self._facts.ended_s:
            self._is_out_of_order = True
        else:
            self._facts.ended_s = written_s
            self._facts.error = None
            self._facts.ends_in_answer = message.get("stop_reason") == "end_turn"
        self._measure(response, message.get("content"))

    def _starts_another(self, line: Json, message: Json, earlier: Response) -> bool:
        """Return whether a line with an earlier response's id is of a new one. Some gateways give all one id.

        A tool result in between is no proof, since tools run while a response is still being written.
        """
        request_ref = as_text(line.get("requestRef"))
        if request_ref and earlier.request_ref:
            return request_ref != earlier.request_ref

        follows_cue = self._cues > earlier.cues_before
        has_ended = earlier.stop_reason is not None
        if not (follows_cue or has_ended):
            return False
        usage = as_object(message.get("usage"))
        prompt = tokens_in(usage)[:OUTPUT]
        earlier_prompt = tokens_in(earlier.usage)[:OUTPUT]
        has_other_prompt = prompt != earlier_prompt
        if not has_ended:
            has_one_id = len(self._latest_by_id) == 1
            return has_one_id and has_other_prompt and any(prompt) and any(earlier_prompt)

        stop_reason = message.get("stop_reason")
        if not follows_cue:
            return has_other_prompt and stop_reason is not None
        if has_other_prompt or not any(prompt):
            return True
        ending = (stop_reason, tokens_in(usage)[OUTPUT])
        return stop_reason is not None and ending != (earlier.stop_reason, earlier.output_tokens)

    def _new_response(self, line: Json, message: Json, answered_s: float) -> Response:
        """Return the response that a line opens. Its request was sent at the cue, which it uses up."""
        facts = self._facts
        facts.effort = as_text(line.get("effort"))
        facts.client = as_text(line.get("version")) or facts.client
        cue = self._cue
        self._cue = ""
        sent_s = first_timestamp_s(cue)
        return Response(
            model=as_text(message.get("model")),
            requested_model=as_text(line.get("requestedModel")),
            advisor_model=as_text(line.get("advisorModel")),
            client=facts.client,
            request_ref=as_text(line.get("requestRef")),
            start_s=sent_s if sent_s <= answered_s else answered_s,
            asked_fast=self._cue_is_request and '"fast"' in cue,
        )

    def _measure(self, response: Response, content: Any) -> None:
        """Add what a line holds to its response, and note the tools that bear on the bill or on a resume."""
        if not isinstance(content, list):
            content = [{"text": content}]
        for block in map(as_object, content):
            response.measure(block)
            if block.get("type") == "tool_use" and _leaves_state(block):
                self._facts.cannot_continue = True
            tool = block.get("name")
            if tool in ("WebSearch", "Skill"):
                if call_id := as_text(block.get("id")):
                    self._awaited_tools[call_id] = tool
            elif tool in ("Bash", "PowerShell"):
                command = as_text(as_object(block.get("input")).get("command")) or ""
                if "claude" in command and _STARTS_CLAUDE.search(command):
                    self._facts.own_sessions += 1
            elif tool == "StructuredOutput":
                self._facts.is_structured = True
                self._facts.ends_in_answer = True


def _is_from_no_model(message: Json) -> bool:
    """Return whether a message is the client's own, or an error that a gateway passed off as a response."""
    if message.get("model") == "<synthetic>":
        return True
    usage = as_object(message.get("usage"))
    is_counted = usage.get("output_tokens") or any(tokens_in(usage))
    return not is_counted and is_error_text(_text_in(message))


def _leaves_state(tool_call: Json) -> bool:
    """Return whether a call leaves something in the client that a resume cannot restore, as a skill does."""
    if as_object(tool_call.get("input")).get("run_in_background"):
        return True
    return not _STATELESS_TOOL.fullmatch(as_text(tool_call.get("name")) or "")


def _text_in(message: Any) -> str:
    """Return the text of a message or of a tool's result, which may be none."""
    content = as_object(message).get("content")
    if isinstance(content, list):
        return "".join(as_text(as_object(block).get("text")) or "" for block in content)
    return as_text(content) or ""


def _without_frame(prompt: str) -> str:
    """Return a task without the client's line above it and its indent, if it has them."""
    task_lines = prompt.split("\n")[1:]
    if task_lines and all(line.startswith("  ") for line in task_lines):
        return "\n".join(line[2:] for line in task_lines)
    return prompt
