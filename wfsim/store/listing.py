"""From what a user asks about their earlier runs to a History."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from os import PathLike
from pathlib import Path

from wfsim.claude.model_pricing import about_organisation_prices
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.model.workflow import Notice
from wfsim.store.catching_up import catch_up
from wfsim.store.database import Database
from wfsim.store.forecasts import forecasts_by_run
from wfsim.store.history import GROUPINGS, History, PastRun
from wfsim.store.projects import Project
from wfsim.store.runs import stored_runs
from wfsim.store.windows import known_windows

_AGO = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?|mo|months?|y|years?)(?:\s+ago)?")
_HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def history(
    project: str | PathLike[str] | None = None,
    *,
    all_projects: bool = False,
    since: str | date | None = None,
    by: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> History:
    """Return the runs of the project at a directory, or of every project. Raises InputError."""
    by = _grouping(by)
    start = None if since is None else _moment(since)
    cwd = Path(project or Path.cwd()).expanduser()
    own = None if all_projects else Project.at(cwd)

    with Database() as database:
        database.check()
        left = catch_up(database, own, progress)
        stored = stored_runs(database, own, unsaved=left.unsaved)
        forecasts = forecasts_by_run(database, stored)
        windows = known_windows(database)

    now = time.time()
    runs = [PastRun.of(run, forecasts.get(run.id), now) for run in stored]
    return History(
        runs=tuple(run for run in runs if start is None or run.started_at >= start),
        project=str(own.root) if own else None,
        since=start,
        by=by,
        store=str(database.path),
        windows=windows,
        warnings=(*database.notices, *_about(left.unread), *about_organisation_prices()),
    )


def _grouping(by: str | None) -> str | None:
    if by is None:
        return None
    word = by.strip().lower().removesuffix("s")
    if word not in GROUPINGS:
        raise InputError(Problem(str(unknown("grouping", by, GROUPINGS)), "--by"))
    return word


def _moment(since: str | date) -> datetime:
    """Return the moment that `--since` means. A date, or a time with no zone, is the machine's own."""
    text = str(since).strip()
    now = datetime.now()
    try:
        if text.lower() in _DAYS_BACK:
            day = now.date() - timedelta(days=_DAYS_BACK[text.lower()])
            return datetime(day.year, day.month, day.day).astimezone()
        if ago := _AGO.fullmatch(text.lower()):
            return now.astimezone() - timedelta(hours=float(ago[1]) * _HOURS_IN[ago[2][0]])
        if re.fullmatch(r"\d{4}-\d\d", text):
            text += "-01"
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError):
        message = f"`{text[:40]}` is no date or age. Write {now:%Y-%m-%d}, today, 12h, 7d, 4w or 3mo."
        raise InputError(Problem(message, "--since")) from None


def _about(unread: Sequence[Problem]) -> list[Notice]:
    if not unread:
        return []
    from wfsim.records.warnings import about_unread

    return about_unread(unread)
