"""Reads the file of a run's record, and says what is wrong with one that cannot be read."""

from __future__ import annotations

from wfsim.model.errors import InputError, Problem
from wfsim.records.disk import AnyPath
from wfsim.records.json_files import text_of
from wfsim.records.record import Record, parse_record
from wfsim.records.run_files import RunFiles


def record_in(files: RunFiles) -> Record | None:
    """Return a run's record, or None if it has none. Raises InputError if it has one that cannot be read."""
    if files.record is None:
        return None
    record = parse_record(text_of(files.record))
    if record is None:
        raise InputError(Problem(why_unreadable(files.record), str(files.record)))
    return record


def why_unreadable(file: AnyPath) -> str:
    """Return why a file gives no figures, as the end of a sentence that starts with its name."""
    text = text_of(file)
    if not text.strip():
        return "is empty."
    if '"total_cost_usd"' in text:
        return "has a result that is not valid JSON, or whose `total_cost_usd` is no number."
    if '"subtype":"init"' in text.replace(" ", ""):
        return "has no result line: the command was cut off or is still going."
    if "<task-notification>" in text:
        return "has no workflow's totals: the notification is cut off before its `<usage>`, or is of another task."
    return "is no run's record and no `claude -p` result, or is cut off before its figures."
