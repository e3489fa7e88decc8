"""Reads a real run, or the results of `claude -p`, from whatever names them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wfsim.claude.model_pricing import organisation_settings
from wfsim.model import units
from wfsim.model.errors import InputError, Problem
from wfsim.model.prices import price
from wfsim.model.run import Conversation, PrintCalls, Run
from wfsim.model.settings import Settings
from wfsim.records import locate
from wfsim.records.disk import is_file, is_folder, names_in, noting
from wfsim.records.json_files import lines_of, text_of
from wfsim.records.launches import Launch, launches_in
from wfsim.records.missing_output import estimate_missing_output
from wfsim.records.pricing import Tariffs
from wfsim.records.print_files import files_under
from wfsim.records.print_results import read_results
from wfsim.records.reader import RunReader
from wfsim.records.record import Record, parse_record
from wfsim.records.record_file import why_unreadable
from wfsim.records.run_files import RunFiles, earliest_first
from wfsim.records.transcript import Transcript
from wfsim.records.transcript_reader import TranscriptReader

_EXPECTED = (
    "Give a run's record (wf_ID.json), its folder, its id, its task output or notification, "
    "or the JSON output of `claude -p`."
)
_PASTE_SUFFIXES = (".json", ".output", ".txt", ".md", ".xml", ".log", ".out")
_PASTE_WORDS = ("workflowProgress", "agentCount", "totalTokens", "_count")
"""A record or a notification has one of these, which spares a close look at every other file."""


def read_run(reference: str | Path, settings: Settings | None = None, *, texts: bool = False) -> Run:
    """Return the run that a reference names. With `texts`, each call keeps its prompt and its result."""
    found = read(reference, settings, texts=texts)
    if isinstance(found, PrintCalls):
        message = (
            "is the output of `claude -p`, which has totals but no agents. Give the run's id, or `last`."
        )
        raise InputError(Problem(message, str(reference)))
    return found


def read(reference: str | Path, settings: Settings | None = None, *, texts: bool = False) -> Run | PrintCalls:
    """Return what a reference names: a run's files, a paste, a folder with one run, an id, `last`, or results."""
    settings = settings or organisation_settings()
    path = existing_path(reference)
    if path is None:
        return _by_name(str(reference).strip(), settings, texts)

    folder = folder_meant(path)
    files = locate.in_folder(folder) if folder else None
    if files:
        return read_files(files, settings, texts=texts)
    if is_stored_record(path):
        return read_files(locate.of_record(path, path.stem), settings, texts=texts)
    if not (is_folder(path) or is_file(path)):
        message = "is neither a file nor a folder. If it is a pipe, save it to a file first."
        raise InputError(Problem(message, str(reference)))

    results = read_results(path, settings)
    if results:
        return results
    if is_folder(path):
        unread: list[Problem] = []
        return _from_file(_only_paste_in(path, unread), settings, texts, unread)
    return _from_file(path, settings, texts)


def read_files(
    files: RunFiles, settings: Settings, *, texts: bool = False, unread: Sequence[Problem] = ()
) -> Run:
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
            if launch := launches_in(Path(f"{session}.jsonl")).get(files.id):
                return launch.args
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
    tariff_of_request = np.array([tariffs.index(billing) for billing in usage.billing], np.int64)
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
        runs = locate.newest_first(locate.stored_runs(unread))
        for files in runs:
            with noting(unread):
                return read_files(files, settings, texts=texts, unread=unread)
        if unread:
            raise InputError(*unread)
    return read_files(locate.by_name(name), settings, texts=texts)


def _from_file(path: Path, settings: Settings, texts: bool, unread: Sequence[Problem] = ()) -> Run:
    """Return the run that a saved file tells of: from its own files if they are here, or else from this one."""
    launches = list(launches_in(path).values())
    if len(launches) > 1:
        ids = units.listed([launch.run_id for launch in reversed(launches)])
        raise InputError(Problem(f"launched {len(launches):,} runs: {ids}. Name one of them.", str(path)))
    launched = _files_of(launches[0]) if launches else None
    if launched:
        return read_files(launched, settings, texts=texts, unread=unread)

    record = parse_record(text_of(path))
    if launches and (record is None or record.runs > 1):
        message = (
            f"launched {launches[0].run_id}, whose files are not here. Read it where Claude Code wrote it."
        )
        raise InputError(Problem(message, str(path)))
    if record is None:
        raise InputError(Problem(f"{why_unreadable(path)} {_EXPECTED}", str(path)))
    if record.runs > 1:
        raise InputError(
            Problem(f"holds the output of {record.runs} runs. Save each to its own file.", str(path))
        )

    files = locate.of_record(path, record.id)
    stored = None if files.folders else original_of(path, record)
    if stored:
        return read_files(stored, settings, texts=texts, unread=unread)
    return read_files(files, settings, texts=texts, unread=unread)


def original_of(path: Path, record: Record) -> RunFiles | None:
    """Return the run under Claude Code's folder of which a file is a copy or a paste, if it has transcripts."""
    # The client names a task's output after the task.
    task_id = path.stem if path.suffix == ".output" else record.task_id
    stored = locate.stored_run(record.id, task_id)
    if stored is None or not stored.transcripts():
        return None
    stored.record = stored.record or str(path)
    return stored


def _files_of(launch: Launch) -> RunFiles | None:
    """Return the files of a launch's run, under Claude Code's folder or where the launch put them."""
    stored = locate.stored_run(launch.run_id)
    if stored is None and launch.folder and is_folder(Path(launch.folder)):
        return locate.in_folder(Path(launch.folder))
    return stored


def _only_paste_in(folder: Path, unread: list[Problem]) -> Path:
    """Return the record, task output or notification under a folder. Of several of one run, the fullest."""
    fullest: dict[tuple[int, float | None], tuple[Path, Record]] = {}
    for path in files_under(folder, _PASTE_SUFFIXES, unread):
        record = None
        with noting(unread):
            text = text_of(path)
            if any(word in text for word in _PASTE_WORDS):
                record = parse_record(text)
        if record:
            totals = (record.agent_count, record.total_tokens)
            if totals not in fullest or len(record.rows) > len(fullest[totals][1].rows):
                fullest[totals] = (path, record)

    paths = [path for path, _ in fullest.values()]
    if len(paths) > 1:
        names = units.listed([path.relative_to(folder).as_posix() for path in paths])
        raise InputError(Problem(f"holds {len(paths):,} runs: {names}. Name one of them.", str(folder)))
    if not paths:
        raise InputError(
            Problem(f"holds no run and no `claude -p` result. {_EXPECTED}", str(folder)), *unread[:3]
        )
    return paths[0]


def is_stored_record(path: Path) -> bool:
    """Return whether a path is where the client puts a run's record, whatever is there."""
    return path.match("workflows/wf_*.json")


def existing_path(reference: str | Path) -> Path | None:
    """Return a reference as a path, or None if there is nothing at it."""
    if not str(reference).strip():
        return None
    try:
        path = Path(reference).expanduser()
        return path if os.path.lexists(path) else None
    except (OSError, RuntimeError, ValueError):
        return None


def folder_meant(path: Path) -> Path | None:
    """Return the folder that a path stands for.

    A journal or an agent's transcript stands for its run, and a main transcript for its session.
    """
    if is_folder(path):
        return path
    if path.suffix != ".jsonl":
        return None
    if path.name == "journal.jsonl" or path.name.startswith("agent-"):
        return path.parent
    session = path.with_suffix("")
    return session if is_folder(session) else None
