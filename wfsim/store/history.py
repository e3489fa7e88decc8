"""`wfsim history`: what the stored runs cost together, how the hook's forecasts of them did, and forgetting them."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from math import exp, fsum, log
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from wfsim.claude.model_pricing import about_organisation_prices
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.spread import tidy
from wfsim.model.windows import Window
from wfsim.model.workflow import Notice
from wfsim.store.catching_up import catch_up
from wfsim.store.database import Database
from wfsim.store.forecasts import GivenForecast, forecasts_by_run
from wfsim.store.projects import Project
from wfsim.store.readings import known_windows
from wfsim.store.runs import StoredRun, stored_runs

GROUPINGS = ("workflow", "day", "session", "project")

_AGO = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?|mo|months?|y|years?)(?:\s+ago)?")
_HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_DAYS_BACK = {"today": 0, "yesterday": 1}


@dataclass(frozen=True, slots=True)
class PastRun:
    """One run, over all of its launches."""

    id: str
    name: str
    """The workflow's."""
    project: str
    """The directory in which it was launched or, where no transcript says, Claude Code's name for that."""
    session: str
    status: str
    """`completed`, `failed`, `killed`, `running`, or `abandoned` if its session died."""
    started_at: datetime
    seconds: float
    agents: int
    usd: float
    estimated_usd: float
    """The part of `usd` that rests on inferred tokens, an assumed price or incomplete files."""
    failed_usd: float
    stopped_usd: float
    repeated_usd: float
    billed_tokens: int
    displayed_tokens: int
    is_relaunched: bool
    forecast: GivenForecast | None
    """What the hook said at its first launch."""

    @classmethod
    def of(cls, run: StoredRun, forecast: GivenForecast | None, now: float) -> PastRun:
        """Return a stored run as it is shown."""
        shown = {name: value for name, value in run._asdict().items() if name in cls.__slots__}
        shown.update(
            project=run.directory or run.project,
            status=run.status_at(now),
            started_at=datetime.fromtimestamp(run.started_at, UTC),
            is_relaunched=bool(run.is_relaunched),
        )
        return cls(**shown, name=run.workflow, forecast=forecast)

    @property
    def day(self) -> str:
        """The date on which it started, in the machine's time zone."""
        return self.started_at.astimezone().date().isoformat()

    @property
    def wasted_usd(self) -> float:
        """What went on agents that failed, were stopped or were repeated."""
        return self.failed_usd + self.stopped_usd + self.repeated_usd

    @property
    def is_in_range(self) -> bool | None:
        """Whether it cost what was forecast. None unless it was forecast, and completed in one launch."""
        if self.forecast is None or self.status != "completed" or self.is_relaunched:
            return None
        return self.forecast.usd.p10 <= self.usd <= self.forecast.usd.p90

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `runs`."""
        entry = {name: getattr(self, name) for name in self.__slots__}
        entry["started_at"] = self.started_at.isoformat(timespec="seconds")
        if self.forecast:
            figures = attributes_as_json(self.forecast, "usd", "seconds", "agents")
            entry["forecast"] = figures | {"is_in_range": self.is_in_range}
        return entry


@dataclass(frozen=True)
class Subtotal:
    """The runs of one workflow, day, session or project."""

    name: str
    runs: int
    agents: int
    usd: float
    wasted_usd: float


@dataclass(frozen=True)
class Wasted:
    """Dollars for work that no run used."""

    usd: float
    failed_usd: float
    stopped_usd: float
    repeated_usd: float


@dataclass(frozen=True)
class TrackRecord:
    """How the hook's forecasts did, on the runs that completed in one launch."""

    runs: int
    in_range: int
    above_range: int
    median_ratio: float | None
    """Of the real cost to the typical forecast."""


@dataclass(frozen=True)
class History:
    """Some of the user's runs, the newest first."""

    runs: tuple[PastRun, ...]
    project: str | None
    """None for every project."""
    since: datetime | None
    by: str | None
    """One of GROUPINGS."""
    store: str
    windows: tuple[Window, ...] = ()
    warnings: tuple[Notice, ...] = ()

    @cached_property
    def usd(self) -> float:
        """What their agents cost together, without the main conversations."""
        return self._total(lambda run: run.usd)

    @cached_property
    def estimated_usd(self) -> float:
        """The part of `usd` that rests on inferred tokens, an assumed price or incomplete files."""
        return self._total(lambda run: run.estimated_usd)

    @cached_property
    def agents(self) -> int:
        """How many agents they started."""
        return sum(run.agents for run in self.runs)

    @cached_property
    def wasted(self) -> Wasted:
        """What went on failures and repeats."""
        return Wasted(
            usd=self._total(lambda run: run.wasted_usd),
            failed_usd=self._total(lambda run: run.failed_usd),
            stopped_usd=self._total(lambda run: run.stopped_usd),
            repeated_usd=self._total(lambda run: run.repeated_usd),
        )

    @cached_property
    def forecasts(self) -> TrackRecord:
        """How often the hook's range held."""
        judged = [
            (run.usd, run.forecast.usd) for run in self.runs if run.forecast and run.is_in_range is not None
        ]
        log_ratios = [log(usd / said.p50) for usd, said in judged if usd > 0 and said.p50 > 0]
        return TrackRecord(
            runs=len(judged),
            in_range=sum(bool(run.is_in_range) for run in self.runs),
            above_range=sum(usd > said.p90 for usd, said in judged),
            median_ratio=tidy(exp(median(log_ratios))) if log_ratios else None,
        )

    def groups(self, by: str) -> list[Subtotal]:
        """Return totals by one of GROUPINGS: days with the newest first, and the others with the dearest."""
        attribute = "name" if by == "workflow" else by
        members = defaultdict(list)
        for run in self.runs:
            members[getattr(run, attribute)].append(run)
        groups = [_group(name, runs) for name, runs in members.items()]
        if by != "day":
            groups.sort(key=lambda group: -group.usd)
        return groups

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim history --json` prints."""
        return {
            "project": self.project,
            "since": self.since.isoformat(timespec="seconds") if self.since else None,
            **attributes_as_json(self, "usd", "estimated_usd", "agents", "wasted", "forecasts", "by"),
            "groups": as_json(self.groups(self.by)) if self.by else None,
            "runs": [run.to_json() for run in self.runs],
            **attributes_as_json(self, "windows", "store", "warnings"),
        }

    def _total(self, usd: Callable[[PastRun], float]) -> float:
        return tidy(fsum(map(usd, self.runs)))


def _group(name: str, runs: Sequence[PastRun]) -> Subtotal:
    return Subtotal(
        name=name,
        runs=len(runs),
        agents=sum(run.agents for run in runs),
        usd=tidy(fsum(run.usd for run in runs)),
        wasted_usd=tidy(fsum(run.wasted_usd for run in runs)),
    )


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
