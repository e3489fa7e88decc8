"""Reads saved output of `claude -p --output-format json` or `stream-json`: what each command cost, and how it ended.

The Agent SDKs' messages are the same, but for two names in Python's.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wfsim.bill.print_mode import REFUSED, STOPPED, PrintCall, PrintInspection, Spend, by_model
from wfsim.claude.folders import files_under
from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.errors import InputError, Problem
from wfsim.model.model_names import model_name
from wfsim.model.settings import Settings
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
    noting,
    parsed,
    size_bytes,
    text_of,
    unreadable,
)
from wfsim.records.pricing import Tariffs
from wfsim.records.record import record_in, without_margin
from wfsim.records.run_files import every_project, newest_first, runs_in, sessions_in
from wfsim.records.to_run import about_unread
from wfsim.records.transcript import TOKEN_CLASSES, Billing, is_error_text

_OUTCOME_BY_STATUS = {"killed": "workflow_killed", "failed": "workflow_failed"}
_OUTCOME_BY_VERB = {"stopped": STOPPED, "refused": REFUSED}

MAX_FILES = 100_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".out", ".stdout", ".txt")
CUMULATIVE_SINCE = (2, 1, 277)
"""Older clients start a resumed conversation's totals at zero."""
_KILL_LINE = re.compile(r'[^{"\n]{0,80}?(?:Budget\slimit\sreached\s\(|Background\stasks\sstill\srunning\s)')
"""What the client writes to stderr as it kills a workflow, perhaps after a log's own stamp."""
_KILL: Json = {"type": "kill"}
"""Stands for such a line among the messages."""
_MESSAGE_OR_KILL = re.compile(rf'^(?P<kill>{_KILL_LINE.pattern})|\{{(?=\s*")', re.MULTILINE)
_PYTHON_SDK_RESULT = {"subtype", "session_id", "num_turns", "total_cost_usd"}
"""The Python Agent SDK's result is a dataclass with no `type`, so it is known by these keys."""
_PLUGINS_ERROR = re.compile(r"\bwfsim (?P<verb>stopped|refused) the workflow: (?P<reason>.{0,500})")
"""What the plugin puts into the error with which it fails a job."""
_MOST_DAMAGED = 200
"""Each damaged message takes time in proportion to the whole text."""


@dataclass
class _Command:
    """The last result of one command, as it was printed."""

    result: Json
    is_cumulative: bool
    """Its totals include what the conversation had cost before the command."""
    was_killed: bool
    """The log says that its workflow was killed, which the result itself does not."""
    intervention: tuple[str, str | None] | None
    """What the plugin did to its workflow: the outcome, and any reason."""


def read_results(source: Path, settings: Settings) -> PrintInspection | None:
    """Return the commands in a file, or in every file under a folder, or None if there is no result."""
    unread: list[Problem] = []
    paths = {source.name: source}
    if is_folder(source):
        paths = {path.relative_to(source).as_posix(): path for path in saved_files(source, SUFFIXES, unread)}
    results = results_in(paths, source.resolve().name, settings, unread)
    return results if results.calls else None


def results_in(
    paths: dict[str, Path], title: str, settings: Settings, unread: list[Problem]
) -> PrintInspection:
    """Return the commands in some files, given by the names to show."""
    tariffs = Tariffs(settings)
    calls: dict[tuple[str, str | None, float], tuple[PrintCall, bool]] = {}
    without_result = []
    damaged_files = []
    for name, path in paths.items():
        with noting(unread):
            messages, stated_results = _messages(path)
            commands = _by_command(messages)
            if stated_results > sum(map(_is_result, messages)):
                damaged_files.append(name)
            elif _has_unfinished_command(messages) or (not commands and "json" in path.suffix.lower()):
                without_result.append(name)
            for command in commands:
                call = _call(command, file=name, number=len(calls), tariffs=tariffs, settings=settings)
                identity = (call.session, as_text(command.result.get("uuid")), call.usd)
                # Output saved twice counts once, by the copy that tells more.
                if identity not in calls or command.was_killed or command.intervention:
                    calls[identity] = (call, command.is_cumulative)

    notices = [*about_unread(unread), *tariffs.notices]
    if damaged_files:
        notices.append(about_bill.damaged_result(files=damaged_files))
    if without_result:
        notices.append(about_bill.no_result(files=without_result))
    shares = _own_shares(list(calls.values()))
    doubtful = _blame_workflows(shares)
    if cut_short := [call.file for call in shares if call.outcome in _OUTCOME_BY_STATUS.values()]:
        notices.append(about_bill.calls_cut_short(calls=len(cut_short), files=list(dict.fromkeys(cut_short))))
    for verb, outcome in _OUTCOME_BY_VERB.items():
        if halted := [call for call in shares if call.outcome == outcome]:
            files = list(dict.fromkeys(call.file for call in halted))
            notices.append(about_bill.plugin_intervened(verb=verb, files=files, reason=halted[0].reason))
    if doubtful:
        notices.append(about_bill.conversation_cut_short(files=doubtful))
    return PrintInspection(name=title, calls=tuple(shares), notices=tuple(notices))


def _call(command: _Command, file: str, number: int, tariffs: Tariffs, settings: Settings) -> PrintCall:
    """Return a command with its totals as printed, but at the user's rates."""
    data = command.result
    printed_usd = as_number(data["total_cost_usd"]) or 0
    usd = printed_usd
    spends = []
    for model, value in as_object(data.get("modelUsage")).items():
        usage = as_object(value)
        spend = _spend(model, usage, tariffs, settings)
        spends.append(spend)
        usd += spend.usd - (as_number(usage.get("costUSD")) or 0)
    if not spends and printed_usd:
        spends.append(Spend("not stated", printed_usd, (0.0,) * TOKEN_CLASSES))

    outcome = as_text(data.get("subtype")) or "success"
    text = as_text(data.get("result"))
    is_error = data.get("is_error") or data.get("api_error_status") or is_error_text(text)
    reason = None
    if command.intervention:
        outcome, reason = command.intervention
    elif outcome == "success" and is_error:
        outcome = "error"
    elif outcome == "success" and command.was_killed:
        outcome = _OUTCOME_BY_STATUS["killed"]
    return PrintCall(
        file=file,
        session=as_text(data.get("session_id")) or f"{file}:{number}",
        outcome=outcome,
        reason=reason,
        usd=usd,
        seconds=(as_number(data.get("duration_ms")) or 0) / 1000,
        spends=tuple(spends),
        written_at=as_text(data.get("written_at")),
    )


def _intervention(result: Json) -> tuple[str, str | None] | None:
    """Return what a result shows that the plugin did. Claude may quote the plugin, so its words count only in an error.

    Under `claude -p` the plugin starts a turn only to tell of a stop or to fail the job, so that shows without words.
    """
    if result.get("is_error") and (error := _PLUGINS_ERROR.search(as_text(result.get("result")) or "")):
        return _OUTCOME_BY_VERB[error["verb"]], error["reason"].strip()
    origin = as_object(result.get("origin"))
    if origin.get("kind") == "plugin" and origin.get("name") == "wfsim":
        return STOPPED, None
    return None


def _spend(model: str, usage: Json, tariffs: Tariffs, settings: Settings) -> Spend:
    """Return one model's part. Totals hide tiers, so the client's figure stands unless you give other rates."""
    name = model_name(as_text(usage.get("canonicalModel")) or model, settings.provider)
    tokens = _tokens(usage)
    printed_usd = as_number(usage.get("costUSD")) or 0
    has_own_rates = any(model_name(key, settings.provider).id == name.id for key in settings.prices.overrides)
    is_managed = usage.get("costBasis") == "managed"
    if is_managed and printed_usd and settings.prices == organisation_settings().prices:
        usd = printed_usd  # The client has applied the organisation's prices already.
    elif has_own_rates or is_managed or not printed_usd or usage.get("costBasis") == "unknown":
        [index] = tariffs.indexes([Billing(name.written, requested_model=model)])
        usd = float(np.dot(tariffs.used[index].rates, tokens)) / 1e6
        searches = as_number(usage.get("webSearchRequests")) or 0
        usd += float(tariffs.search_fees_usd(np.array(searches)))
    else:
        usd = printed_usd * settings.prices.multiplier
    return Spend(name.id, usd, tokens)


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


def _own_shares(printed: Sequence[tuple[PrintCall, bool]]) -> list[PrintCall]:
    """Return each call less what its conversation had already cost, given whether its totals include that."""
    calls = [call for call, _ in printed]
    shares = list(calls)
    latest_of_session: dict[str, PrintCall] = {}
    restarting = set()
    for index in sorted(range(len(calls)), key=lambda index: calls[index].usd):  # Totals only rise.
        call, is_cumulative = printed[index]
        if is_cumulative and call.session in latest_of_session:
            shares[index] = _less(call, latest_of_session[call.session])
            # Plain JSON output names no client, but a count that falls shows one that starts each total at zero.
            if call.tokens.any() and (shares[index].tokens < 0).any():
                restarting.add(call.session)
        if is_cumulative and call.usd:
            latest_of_session[call.session] = call
    return [call if call.session in restarting else share for call, share in zip(calls, shares, strict=True)]


def _less(call: PrintCall, before: PrintCall) -> PrintCall:
    """Return a command without the totals of the one that it resumed."""
    refunds = [Spend(spend.model, -spend.usd, tuple(np.negative(spend.tokens))) for spend in before.spends]
    return replace(call, usd=call.usd - before.usd, spends=by_model([*call.spends, *refunds]), resumed=True)


def _blame_workflows(calls: list[PrintCall]) -> list[str]:
    """Give calls the outcome that their sessions' records show here, and return the files of any left in doubt."""
    folders = defaultdict(list)
    for session in map(Path, sessions_in(every_project())):
        folders[session.name].append(session)
    explained = {call.session for call in calls if call.outcome != "success"}
    calls_in_session = Counter(call.session for call in calls)
    outcomes = {session: _last_outcome(folders[session]) for session in calls_in_session.keys() - explained}

    doubtful = []
    for place, call in enumerate(calls):
        outcome = outcomes.get(call.session)
        if outcome and calls_in_session[call.session] == 1:
            calls[place] = replace(call, outcome=outcome)
        elif outcome:  # Results have no time, so of several calls in one session none can be blamed.
            doubtful.append(call.file)
    return list(dict.fromkeys(doubtful))


def _last_outcome(folders: list[Path]) -> str | None:
    """Return the outcome of the last run in a session's folders, if it did not complete."""
    runs = newest_first(runs_in(folders))
    with suppress(InputError):
        if runs and (record := record_in(runs[0].record)):
            return _OUTCOME_BY_STATUS.get(record.status or "")
    return None


def saved_files(
    folder: Path,
    suffixes: tuple[str, ...],
    unread: list[Problem],
    skips: Callable[[Path], bool] | None = None,
) -> list[Path]:
    """Return the files under a folder that have one of these suffixes. Closed folders are added to `unread`."""
    files = []
    for path in files_under(folder, lambda error: unread.append(unreadable(error.filename, error)), skips):
        name = path.name.lower().rstrip("0123456789.-")  # A rotated log ends in a number or a date.
        if name.endswith(suffixes):
            files.append(path)
        if len(files) > MAX_FILES:
            raise InputError(f"holds more than {MAX_FILES:,} files. Name a folder inside it.", at=str(folder))
    return sorted(files)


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


def _by_command(messages: list[Json]) -> list[_Command]:
    """Return the last result of each command. One that waits for a workflow prints several, all cumulative.

    A line about a kill belongs to the result after it or, if none of its own command follows, to the one before.
    """
    commands: list[_Command] = []
    is_cumulative = True
    was_killed = False
    for data in messages:
        version = as_text(data.get("claude_code_version"))
        if data is _KILL:
            was_killed = True
        elif version:
            is_cumulative = as_version(version) >= CUMULATIVE_SINCE
            if was_killed and commands and commands[-1].result.get("session_id") != data.get("session_id"):
                commands[-1].was_killed = True
                was_killed = False
            was_killed = was_killed and bool(commands)
        elif _is_result(data):
            intervention = _intervention(data)
            if commands and _is_same_command(commands[-1].result, data):
                before = commands.pop()
                data = _merged(before.result, data)
                was_killed = was_killed or before.was_killed
                intervention = intervention or before.intervention
            commands.append(_Command(data, is_cumulative, was_killed, intervention))
            was_killed = False
    if was_killed and commands:
        commands[-1].was_killed = True
    return commands


def _is_same_command(before: Json, after: Json) -> bool:
    if before.get("session_id") != after.get("session_id"):
        return False
    index = as_number(after.get("result_index"))
    if index is None:
        return as_object(after.get("origin")).get("kind") in ("task-notification", "plugin")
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
            if parsed(line) is None and size_bytes(path) <= MAX_CHARS:
                text = without_margin(text_of(path))
                return list(_messages_in(text)), text.count('"total_cost_usd"')
            messages += _messages_in(line)
        elif _KILL_LINE.match(line):
            messages.append(_KILL)
    return messages, sum(data.get("type") == "result" for data in messages)


def _messages_in(text: str) -> Iterator[Json]:
    """Yield a text's messages. They may be indented, follow a log's own stamps, or lie in a script's own JSON."""
    decoder = json.JSONDecoder()
    position = 0
    damaged = 0
    while found := _MESSAGE_OR_KILL.search(text, position):
        position = found.end()
        if found["kill"]:
            yield _KILL
            continue
        try:
            value, end = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            damaged += 1
            if damaged > _MOST_DAMAGED:
                return
            continue
        if value.keys() >= _PYTHON_SDK_RESULT:
            value = {"modelUsage": value.get("model_usage"), **value, "type": "result"}
        if "type" in value or "claude_code_version" in value:
            position = end
            yield value
