"""Reads a real run, or the results of `claude -p`, from whatever names them, and lists the newest runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from wfsim.bill.print_mode import PrintInspection
from wfsim.claude.model_pricing import organisation_settings
from wfsim.model.errors import InputError, Problem
from wfsim.model.prices import price
from wfsim.model.run import Conversation, ListedRun, Run
from wfsim.model.settings import Settings
from wfsim.records.conversation import workflow_calls_in
from wfsim.records.files import is_folder, lines_of, names_in, noting, text_of
from wfsim.records.find import EXPECTED, existing_path, run_at, run_named, run_told_of, several_runs
from wfsim.records.missing import estimate_missing_output
from wfsim.records.pricing import Tariffs
from wfsim.records.print_mode import read_results, saved_files
from wfsim.records.reader import RunReader
from wfsim.records.record import Record, parse_record, record_in
from wfsim.records.run_files import RunFiles, earliest_first, find_runs, newest_first
from wfsim.records.transcript import Transcript
from wfsim.records.transcript_reader import TranscriptReader

_PASTE_SUFFIXES = (".json", ".output", ".txt", ".md", ".xml", ".log", ".out")
_PASTE_WORDS = ("workflowProgress", "agentCount", "totalTokens", "_count")
"""A record or a notification has one of these, which spares a close look at every other file."""

_RELAUNCH_SLACK_S = 5.0


def read_run(reference: str | Path, settings: Settings | None = None, *, texts: bool = False) -> Run:
    """Return the run that a reference names. With `texts`, each call keeps its prompt and its result."""
    found = read(reference, settings, texts=texts)
    if isinstance(found, PrintInspection):
        fault = "is the output of `claude -p`, which has totals but no agents. Give the run's id, or `last`."
        raise InputError(fault, at=str(reference))
    return found


def read(
    reference: str | Path, settings: Settings | None = None, *, texts: bool = False
) -> Run | PrintInspection:
    """Return what a reference names: a run's files, a paste, a folder with one run, an id, `last`, or results."""
    settings = settings or organisation_settings()
    path = existing_path(reference)
    if path is None:
        return _by_name(str(reference).strip(), settings, texts)

    files = run_at(path)
    unread: list[Problem] = []
    if files is None:
        if results := read_results(path, settings):
            return results
        files = run_told_of(_only_paste_in(path, unread) if is_folder(path) else path)
    return _read_files(files, settings, texts, unread)


def _read_files(files: RunFiles, settings: Settings, texts: bool, unread: Sequence[Problem] = ()) -> Run:
    """Return the run in these files. An unreadable record is an error only if there is nothing else."""
    reader = RunReader(files, texts=texts)
    reader.catch_up()
    if reader.record_problems and not files.transcripts():
        raise InputError(*reader.record_problems)
    if files.record is None and not any(map(names_in, files.folders)):
        raise InputError(*reader.unread or [Problem("is empty.", str(files.path))])

    unread = list(unread)
    main_transcript = _main_transcript(files, unread)
    run = reader.run(settings, unread)
    if reader.record is None:
        run = replace(run, args=_launch_args(files))
    if main_transcript:
        run = replace(run, conversation=_conversation(main_transcript, run, settings))
    return run


def _launch_args(files: RunFiles) -> Any:
    """Return the args of a run that has no record, from the conversation that launched it."""
    for session in files.sessions:
        with suppress(InputError):
            for call in reversed(workflow_calls_in(Path(f"{session}.jsonl"))):
                if call.run_id == files.id:
                    return call.args
    return None


def _main_transcript(files: RunFiles, unread: list[Problem]) -> Transcript | None:
    """Return the main conversation of all the run's sessions as one, if it is there and can be read."""
    paths = [path for session in files.sessions if os.path.lexists(path := f"{session}.jsonl")]
    reader = TranscriptReader()
    transcript = None
    for path in earliest_first(paths):
        with noting(unread):
            reader.feed(lines_of(path))
            transcript = reader.transcript()
    if transcript is None:
        return None
    if transcript.is_junk:
        unread.append(Problem("holds no line of a transcript.", paths[0]))
        return None
    if len(files.sessions) > 1:  # No one session's total holds the whole run.
        transcript.session_usd = None
    return transcript


def _conversation(transcript: Transcript, run: Run, settings: Settings) -> Conversation:
    """Return the cost of the main conversation. Inferred output never takes the session past its own total."""
    estimate_missing_output([transcript])
    usage = transcript.usage
    tariffs = Tariffs(settings)
    tariff_of_request = tariffs.indexes(usage.billing)
    stated_usd = price(tariffs.used, tariff_of_request, usage.tokens - usage.estimated).sum()
    usd = price(tariffs.used, tariff_of_request, usage.tokens).sum()
    fees_usd = tariffs.search_fees_usd(usage.web_searches).sum()
    if transcript.session_usd:
        left_usd = transcript.session_usd - run.ledger.request_usd.sum() - fees_usd
        usd = np.clip(left_usd, stated_usd, usd)
    return Conversation(usd=float(usd + fees_usd), session_usd=transcript.session_usd)


def _by_name(name: str, settings: Settings, texts: bool) -> Run:
    """Return the run that an id names or, for `last`, the newest that can be read."""
    if name.lower() == "last":
        unread: list[Problem] = []
        runs = newest_first(find_runs(unread))
        for files in runs:
            with noting(unread):
                return _read_files(files, settings, texts, unread)
        if unread:
            raise InputError(*unread)
    return _read_files(run_named(name), settings, texts)


def _only_paste_in(folder: Path, unread: list[Problem]) -> Path:
    """Return the record, task output or notification under a folder. Of several of one run, the fullest."""
    fullest: dict[tuple[int, float | None], tuple[Path, Record]] = {}
    for path in saved_files(folder, _PASTE_SUFFIXES, unread):
        with noting(unread):
            text = text_of(path)
            if any(word in text for word in _PASTE_WORDS) and (record := parse_record(text)):
                totals = (record.agent_count, record.total_tokens)
                if totals not in fullest or len(record.rows) > len(fullest[totals][1].rows):
                    fullest[totals] = (path, record)

    paths = [path for path, _ in fullest.values()]
    if len(paths) > 1:
        raise several_runs("holds", [path.relative_to(folder).as_posix() for path in paths], folder)
    if not paths:
        problem = Problem(f"holds no run and no `claude -p` result. {EXPECTED}", str(folder))
        raise InputError(problem, *unread[:3])
    return paths[0]


def recent_runs(most: int, unread: list[Problem]) -> tuple[list[ListedRun], int]:
    """Return the newest runs, and how many there are in all. Only the records of those returned get parsed.

    Files and folders that cannot be read are added to `unread`.
    """
    runs = newest_first(find_runs(unread))
    return [_listed(files, unread) for files in runs[:most]], len(runs)


def _listed(files: RunFiles, unread: list[Problem]) -> ListedRun:
    record = None
    with noting(unread):
        record = record_in(files.record)
    stated = record or Record(agent_count=len(files.transcripts()))
    started_s = files.active_s() if isnan(stated.started_s) else stated.started_s
    return ListedRun(
        id=files.id,
        name=stated.name or files.script_name(),
        project=files.session.parent.name if files.session else "",
        status=_status(files, record),
        started_at=datetime.fromtimestamp(started_s, UTC),
        seconds=stated.duration_s,
        agents=stated.agent_count,
        displayed_tokens=stated.total_tokens,
        path=str(files.path),
    )


def _status(files: RunFiles, record: Record | None) -> str:
    if files.record is None:
        return "running"
    if record is None:
        return "unreadable"
    is_active_since = bool(files.folders) and files.active_s() > record.ended_s + _RELAUNCH_SLACK_S
    if is_active_since and replace(files, record=None).active_s() > record.ended_s:
        return "running"  # An agent started after the record's launch had ended.
    return record.status or "completed"
