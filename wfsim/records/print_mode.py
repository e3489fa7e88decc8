"""Works out what each `claude -p` command cost and how it really ended, from the results that it printed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.arrays import Floats
from wfsim.model.errors import InputError, Problem
from wfsim.model.model_names import model_name
from wfsim.model.run import PrintCall, PrintCalls, Spend
from wfsim.model.settings import Settings
from wfsim.model.workflow import Notice
from wfsim.notices import about_bill
from wfsim.records.files import Json, as_number, as_object, as_text, is_folder
from wfsim.records.pricing import Tariffs
from wfsim.records.print_files import SUFFIXES, files_under, output_in
from wfsim.records.record import record_in
from wfsim.records.run_files import RunFiles, newest_first, runs_of_sessions
from wfsim.records.transcript import TOKEN_CLASSES, Billing, is_error_text
from wfsim.records.warnings import about_unread

_NO_TOKENS = (0.0,) * TOKEN_CLASSES

KILLED = "workflow_killed"
_OUTCOME_BY_STATUS = {"killed": KILLED, "failed": "workflow_failed"}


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
