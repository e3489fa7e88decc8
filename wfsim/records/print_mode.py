"""Reads saved output of `claude -p --output-format json` or `stream-json`: what each command cost, and how it ended.

`output_in` finds the results in a file, and `read_results` prices them.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.arrays import Floats
from wfsim.model.errors import InputError, Problem
from wfsim.model.model_names import model_name
from wfsim.model.run import PrintCall, PrintCalls, Spend
from wfsim.model.settings import Settings
from wfsim.model.workflow import Notice
from wfsim.notices import about_bill
from wfsim.records.files import (
    MAX_CHARS,
    Json,
    as_number,
    as_object,
    as_text,
    as_version,
    is_folder,
    lines_of,
    parsed,
    text_of,
    unreadable,
)
from wfsim.records.pastes import without_margin
from wfsim.records.pricing import Tariffs
from wfsim.records.record import record_in
from wfsim.records.run_files import RunFiles, newest_first, runs_of_sessions
from wfsim.records.transcript import TOKEN_CLASSES, Billing, is_error_text
from wfsim.records.warnings import about_unread

_NO_TOKENS = (0.0,) * TOKEN_CLASSES

KILLED = "workflow_killed"
_OUTCOME_BY_STATUS = {"killed": KILLED, "failed": "workflow_failed"}

MAX_FILES = 100_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".out", ".stdout", ".txt")
CUMULATIVE_SINCE = (2, 1, 277)
"""Older clients start a resumed conversation's totals at zero."""
_KILL_LINE = re.compile(r'[^{"\n]{0,80}?(?:Budget\slimit\sreached\s\(|Background\stasks\sstill\srunning\s)')
"""What the client writes to stderr as it kills a workflow, perhaps after a log's own stamp."""
_KILL: Json = {"type": "kill"}
"""Stands for such a line among the messages."""
_MESSAGE_OR_KILL = re.compile(rf'^(?P<kill>{_KILL_LINE.pattern})|\{{(?=\s*")', re.MULTILINE)
_MOST_DAMAGED = 200
"""Each damaged message takes time in proportion to the whole text."""


class _Command(NamedTuple):
    call: PrintCall
    """With the totals as printed."""
    is_cumulative: bool


def read_results(source: Path, settings: Settings) -> PrintCalls | None:
    """Return the commands in a file, or in every file under a folder, or None if there is no result."""
    tariffs = Tariffs(settings)
    commands: dict[tuple[str, str | None, float], _Command] = {}
    without_result = []
    unread: list[Problem] = []
    damaged_files = []
    for name, path in _named_files(source, unread).items():
        try:
            output = output_in(path)
        except InputError as error:
            unread += error.problems
            continue
        if output.has_damaged_result:
            damaged_files.append(name)
        elif output.has_unfinished_command or (not output.results and "json" in path.suffix.lower()):
            without_result.append(name)
        for data, is_cumulative, was_killed in output.results:
            call = _call(data, file=name, number=len(commands), tariffs=tariffs, settings=settings)
            if was_killed and call.outcome == "success":
                call = replace(call, outcome=KILLED)
            identity = (call.session, as_text(data.get("uuid")), call.usd)
            if identity not in commands or was_killed:  # Output saved twice counts once.
                commands[identity] = _Command(call, is_cumulative)
    if not commands:
        return None

    notices = [*about_unread(unread), *tariffs.notices]
    if damaged_files:
        notices.append(about_bill.damaged_result(files=damaged_files))
    if without_result:
        notices.append(about_bill.no_result(files=without_result))
    calls, outcome_notices = with_workflow_outcomes(_own_shares(list(commands.values())))
    notices += outcome_notices
    return PrintCalls(name=source.resolve().name, calls=tuple(calls), notices=tuple(notices))


def _named_files(source: Path, unread: list[Problem]) -> dict[str, Path]:
    """Return the files to read, by the name under which each is shown."""
    if not is_folder(source):
        return {source.name: source}
    return {path.relative_to(source).as_posix(): path for path in files_under(source, SUFFIXES, unread)}


def _call(data: Json, file: str, number: int, tariffs: Tariffs, settings: Settings) -> PrintCall:
    """Return a command with its totals as printed, but at the user's rates."""
    printed_usd = as_number(data["total_cost_usd"]) or 0
    usd = printed_usd
    spends = []
    for model, value in as_object(data.get("modelUsage")).items():
        usage = as_object(value)
        spend = _spend(model, usage, tariffs, settings)
        spends.append(spend)
        usd += spend.usd - _printed_usd(usage)
    if not spends and printed_usd:
        spends.append(Spend("not stated", printed_usd, _NO_TOKENS))

    outcome = as_text(data.get("subtype")) or "success"
    is_error = (
        data.get("is_error") or data.get("api_error_status") or is_error_text(as_text(data.get("result")))
    )
    if outcome == "success" and is_error:
        outcome = "error"
    return PrintCall(
        file=file,
        session=as_text(data.get("session_id")) or f"{file}:{number}",
        outcome=outcome,
        usd=usd,
        seconds=(as_number(data.get("duration_ms")) or 0) / 1000,
        spends=tuple(spends),
    )


def _spend(model: str, usage: Json, tariffs: Tariffs, settings: Settings) -> Spend:
    """Return one model's part. Totals hide tiers, so the client's figure stands unless you give other rates."""
    name = model_name(as_text(usage.get("canonicalModel")) or model, settings.provider)
    tokens = _tokens(usage)
    printed_usd = _printed_usd(usage)
    has_own_rates = any(model_name(key, settings.provider).id == name.id for key in settings.prices.overrides)
    is_managed = usage.get("costBasis") == "managed"
    if is_managed and printed_usd and settings.prices == organisation_settings().prices:
        usd = printed_usd  # The client has applied the organisation's prices already.
    elif has_own_rates or is_managed or not printed_usd or usage.get("costBasis") == "unknown":
        index = tariffs.index(Billing(name.written, requested_model=model))
        usd = float(np.dot(tariffs.used[index].rates, tokens)) / 1e6
        searches = as_number(usage.get("webSearchRequests")) or 0
        usd += float(tariffs.search_fees_usd(np.array(searches)))
    else:
        usd = printed_usd * settings.prices.multiplier
    return Spend(name.id, usd, tokens)


def _printed_usd(usage: Json) -> float:
    return as_number(usage.get("costUSD")) or 0


def _tokens(usage: Json) -> tuple[float, ...]:
    """Return one model's tokens by class."""
    written = as_number(usage.get("cacheCreationInputTokens")) or 0
    written_1h = as_number(usage.get("cacheCreationEphemeral1hInputTokens")) or 0
    return (
        as_number(usage.get("inputTokens")) or 0,
        max(written - written_1h, 0),
        written_1h,
        as_number(usage.get("cacheReadInputTokens")) or 0,
        as_number(usage.get("outputTokens")) or 0,
    )


def _own_shares(commands: Sequence[_Command]) -> list[PrintCall]:
    """Return each command less what its conversation had already cost. Totals only rise, so they give the order."""
    shares = [command.call for command in commands]
    cheapest_first = sorted(range(len(commands)), key=lambda index: commands[index].call.usd)
    latest_of_session: dict[str, PrintCall] = {}
    for index in cheapest_first:
        call, is_cumulative = commands[index]
        if not is_cumulative:
            continue
        if call.session in latest_of_session:
            shares[index] = _less(call, latest_of_session[call.session])
        if call.usd:
            latest_of_session[call.session] = call

    # Plain JSON output names no client, but a count that falls shows one that starts each total at zero.
    restarting = {
        share.session
        for command, share in zip(commands, shares, strict=True)
        if _tokens_of(command.call).any() and (_tokens_of(share) < 0).any()
    }
    return [
        command.call if share.session in restarting else share
        for command, share in zip(commands, shares, strict=True)
    ]


def _tokens_of(call: PrintCall) -> Floats:
    """Return a command's tokens by class, over all its models."""
    return np.asarray(np.sum([_NO_TOKENS, *(spend.tokens for spend in call.spends)], axis=0))


def _less(call: PrintCall, before: PrintCall) -> PrintCall:
    """Return a command without the totals of the one that it resumed."""
    by_model: dict[str, Spend] = {}
    for sign, spends in ((1, call.spends), (-1, before.spends)):
        for spend in spends:
            so_far = by_model.get(spend.model, Spend(spend.model, 0, (0,) * TOKEN_CLASSES))
            tokens = tuple(had + sign * more for had, more in zip(so_far.tokens, spend.tokens, strict=True))
            by_model[spend.model] = Spend(spend.model, so_far.usd + sign * spend.usd, tokens)
    return replace(call, usd=call.usd - before.usd, spends=tuple(by_model.values()), resumed=True)


def with_workflow_outcomes(calls: list[PrintCall]) -> tuple[list[PrintCall], list[Notice]]:
    """Return the calls with the outcome that their sessions' records show, and warnings about those cut short."""
    successes = Counter(call.session for call in calls if call.outcome == "success")
    outcomes = {}
    for session, runs in runs_of_sessions(successes.keys()).items():
        outcome = _outcome_of_last(runs)
        if outcome:
            outcomes[session] = outcome

    # Results have no time, so of several calls in one session none can be blamed.
    calls_in_session = Counter(call.session for call in calls)
    explained = {call.session for call in calls if call.outcome != "success"}
    checked = []
    doubtful = []
    for call in calls:
        if call.session in outcomes and call.session not in explained:
            if calls_in_session[call.session] == 1:
                call = replace(call, outcome=outcomes[call.session])
            else:
                doubtful.append(call)
        checked.append(call)
    return checked, _warnings(checked, doubtful)


def _outcome_of_last(runs: list[RunFiles]) -> str | None:
    """Return the outcome for a session whose last run did not complete, or else None."""
    if not runs:
        return None
    try:
        record = record_in(newest_first(runs)[0].record)
    except InputError:
        return None
    return _OUTCOME_BY_STATUS.get(record.status or "") if record else None


def _warnings(calls: list[PrintCall], doubtful: list[PrintCall]) -> list[Notice]:
    notices = []
    cut_short = [call for call in calls if call.outcome in _OUTCOME_BY_STATUS.values()]
    if cut_short:
        notices.append(about_bill.calls_cut_short(calls=len(cut_short), files=_files(cut_short)))
    if doubtful:
        notices.append(about_bill.conversation_cut_short(files=_files(doubtful)))
    return notices


def _files(calls: list[PrintCall]) -> list[str]:
    return list(dict.fromkeys(call.file for call in calls))


class PrintedResult(NamedTuple):
    """The result of one command, as it was printed."""

    data: Json
    is_cumulative: bool
    """Its totals include what the conversation had cost before the command."""
    was_killed: bool
    """The log says that its workflow was killed, which the result itself does not."""


class Output(NamedTuple):
    """What one file holds."""

    results: list[PrintedResult]
    """The last of each command."""
    has_damaged_result: bool
    has_unfinished_command: bool


def files_under(folder: Path, suffixes: Sequence[str], unread: list[Problem]) -> list[Path]:
    """Return every file under a folder that has one of these suffixes. Closed folders are added to `unread`."""

    def note(error: OSError) -> None:
        unread.append(unreadable(error.filename, error))

    files = []
    seen_folders = set()
    for parent, subfolders, names in os.walk(folder, onerror=note, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in seen_folders:
            subfolders.clear()
            continue
        seen_folders.add(real_parent)
        # A link to a folder above would bring in all that lies beside this one.
        subfolders[:] = [
            name for name in sorted(subfolders) if not _leads_up(Path(parent, name), real_parent)
        ]
        files += [Path(parent, name) for name in names if _has_suffix(name, suffixes)]
        if len(files) > MAX_FILES:
            message = f"holds more than {MAX_FILES:,} files. Name a folder inside it."
            raise InputError(Problem(message, str(folder)))
    return sorted(files)


def _leads_up(subfolder: Path, real_parent: str) -> bool:
    return Path(real_parent).is_relative_to(os.path.realpath(subfolder))


def _has_suffix(name: str, suffixes: Sequence[str]) -> bool:
    """Return whether a name ends in one of these, perhaps before the number or date of a rotated log."""
    return name.lower().rstrip("0123456789.-").endswith(tuple(suffixes))


def output_in(path: Path) -> Output:
    """Return what a file says of the commands whose output it holds."""
    messages, stated = _messages(path)
    return Output(
        results=_by_command(messages),
        has_damaged_result=stated > sum(map(_is_result, messages)),
        has_unfinished_command=_has_unfinished_command(messages),
    )


def _has_unfinished_command(messages: list[Json]) -> bool:
    """Return whether a session began a turn, and printed no result after that."""
    waiting: set[str | None] = set()
    for data in messages:
        session = as_text(data.get("session_id"))
        if _is_result(data):
            waiting -= {session, None}
        elif data.get("subtype") == "init":
            waiting.add(session)
    return bool(waiting)


def _is_result(data: Json) -> bool:
    return data.get("type") == "result" and as_number(data.get("total_cost_usd")) is not None


def _by_command(messages: list[Json]) -> list[PrintedResult]:
    """Return the last result of each command. One that waits for a workflow prints several, all cumulative."""
    results: list[PrintedResult] = []
    is_cumulative = True
    session = None
    was_killed = False
    for data in messages:
        version = as_text(data.get("claude_code_version"))
        if data is _KILL:
            was_killed = True
        elif version:
            is_cumulative = as_version(version) >= CUMULATIVE_SINCE
            if was_killed and session != data.get("session_id"):
                _mark_last_killed(results)
                was_killed = False
        elif _is_result(data):
            session = data.get("session_id")
            if results and _is_same_command(results[-1].data, data):
                before = results.pop()
                data = _merged(before.data, data)
                was_killed = was_killed or before.was_killed
            results.append(PrintedResult(data, is_cumulative, was_killed))
            was_killed = False
    if was_killed:
        _mark_last_killed(results)
    return results


def _mark_last_killed(results: list[PrintedResult]) -> None:
    """Apply a line about a kill that no result of its own command follows."""
    if results:
        results[-1] = results[-1]._replace(was_killed=True)


def _is_same_command(before: Json, after: Json) -> bool:
    if before.get("session_id") != after.get("session_id"):
        return False
    index = as_number(after.get("result_index"))
    if index is None:
        return as_object(after.get("origin")).get("kind") == "task-notification"
    return index - 1 == as_number(before.get("result_index"))


def _merged(before: Json, after: Json) -> Json:
    """Return two results of one command as one: the later totals, and the time of both."""
    merged = dict(after)
    merged["duration_ms"] = sum(as_number(result.get("duration_ms")) or 0 for result in (before, after))
    if not as_number(after["total_cost_usd"]):  # A crash zeroes the totals.
        merged["total_cost_usd"] = before.get("total_cost_usd")
        merged["modelUsage"] = before.get("modelUsage")
    return merged


def _messages(path: Path) -> tuple[list[Json], int]:
    """Return a file's results, `init` messages and lines about a kill, and how many results it seems to have."""
    messages: list[Json] = []
    for line in lines_of(path):
        if '"total_cost_usd"' in line or '"claude_code_version"' in line:
            value = parsed(line)
            if value is None and path.stat().st_size <= MAX_CHARS:
                text = without_margin(text_of(path))
                return list(_scattered_messages(text)), text.count('"total_cost_usd"')
            messages += _objects(value)
        elif _KILL_LINE.match(line):
            messages.append(_KILL)
    return messages, sum(data.get("type") == "result" for data in messages)


def _scattered_messages(text: str) -> Iterator[Json]:
    """Yield the messages of a text in which they are indented over many lines, or follow a log's own stamps."""
    decoder = json.JSONDecoder()
    position = 0
    damaged = 0
    while found := _MESSAGE_OR_KILL.search(text, position):
        position = found.end()
        if found["kill"]:
            yield _KILL
            continue
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            damaged += 1
            if damaged > _MOST_DAMAGED:
                return
            continue
        yield from _objects(value)


def _objects(value: Any) -> list[Json]:
    """Return the messages in a value, in order. A script may have put them in lists or in objects of its own."""
    messages = []
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += reversed(part)
        elif isinstance(part, dict) and ("type" in part or "claude_code_version" in part):
            messages.append(part)
        elif isinstance(part, dict):
            pending += reversed(part.values())
    return messages
