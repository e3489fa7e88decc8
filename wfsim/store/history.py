"""`wfsim history`: what the stored runs, or a team's, cost together, and how the hook's forecasts of them did."""

from __future__ import annotations

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from math import exp, fsum, isnan, log
from os import PathLike, fspath
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from wfsim.claude.model_pricing import about_organisation_prices
from wfsim.model.errors import InputError, Problem, unknown
from wfsim.model.notice import Notice
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.spread import tidy
from wfsim.model.windows import Window
from wfsim.records.files import AnyPath, as_moment_s, modified_s
from wfsim.records.run_files import every_project, runs_in, sessions_in
from wfsim.store.catching_up import Progress, catch_up
from wfsim.store.database import Database
from wfsim.store.forecasts import GivenForecast, forecasts_by_run
from wfsim.store.projects import Project
from wfsim.store.readings import known_windows
from wfsim.store.runs import StoredRun, rows_among, stored_runs

if TYPE_CHECKING:
    from wfsim.bill.print_mode import PrintCall

GROUPINGS = ("workflow", "day", "week", "model", "session", "project")
NOT_STATED = "not stated"
PRINTED = "claude -p"
"""Stands for the workflow's name in a run that is known only from its printed result."""
_DEAREST = 5
_DIGITS_BEYOND_DOUBT = 5
"""Each stage's dollars were rounded, so their sum may miss the run's by a trifle."""

_AGO = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?|mo|months?|y|years?)(?:\s+ago)?")
_MONTH = re.compile(r"\d{4}-\d\d")
_HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_DAYS_BACK = {"today": 0, "yesterday": 1}


@dataclass(frozen=True, slots=True, kw_only=True)
class PastRun:
    """One run, over all of its launches."""

    id: str
    """For a printed result, its file."""
    name: str
    """The workflow's."""
    project: str
    """The directory in which it was launched or, where no transcript says, Claude Code's name for that."""
    session: str
    status: str
    """`completed`, `failed`, `killed`, `running`, or `abandoned` if its session died. Or a result's outcome."""
    started_at: datetime
    seconds: float
    agents: int | None = None
    """A printed result does not say."""
    usd: float
    estimated_usd: float = 0
    """The part of `usd` that rests on inferred tokens, an assumed price or incomplete files."""
    failed_usd: float = 0
    stopped_usd: float = 0
    repeated_usd: float = 0
    billed_tokens: int
    displayed_tokens: int | None = None
    is_relaunched: bool = False
    forecast: GivenForecast | None = None
    """What the hook said at its first launch."""
    usd_by_model: dict[str, float]

    @classmethod
    def of(cls, run: StoredRun, usage: Iterable[str], forecast: GivenForecast | None) -> PastRun:
        """Return a stored run as it is shown, given the `usage` of its stages."""
        shown = {name: value for name, value in run._asdict().items() if name in cls.__slots__}
        shown.update(
            project=run.directory or run.project,
            status=run.status_at(time.time()),
            started_at=datetime.fromtimestamp(run.started_at, UTC),
            is_relaunched=bool(run.is_relaunched),
        )
        parts = []
        for text in usage:
            with suppress(ValueError, TypeError, KeyError):  # A scrambled one is passed over.
                parts += [(str(entry["model"]), float(entry["usd"])) for entry in json.loads(text)]
        return cls(**shown, name=run.workflow, forecast=forecast, usd_by_model=_by_model(run.usd, parts))

    @classmethod
    def of_call(cls, call: PrintCall) -> PastRun:
        """Return a call of `claude -p` as a run. It is dated by its result or, if that has no time, by its file."""
        written_s = as_moment_s(call.written_at)
        return cls(
            id=call.file,
            name=PRINTED,
            project=NOT_STATED,
            session=call.session,
            status="completed" if call.outcome == "success" else call.outcome,
            started_at=datetime.fromtimestamp(modified_s(call.file) if isnan(written_s) else written_s, UTC),
            seconds=call.seconds,
            usd=tidy(call.usd),
            billed_tokens=round(call.tokens.sum()),
            usd_by_model=_by_model(call.usd, [(spend.model, spend.usd) for spend in call.spends]),
        )

    @property
    def day(self) -> str:
        """The date on which it started, in the machine's time zone."""
        return self.started_at.astimezone().date().isoformat()

    @property
    def week(self) -> str:
        """The date of the Monday of that day's week."""
        day = self.started_at.astimezone().date()
        return (day - timedelta(days=day.weekday())).isoformat()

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


def _by_model(usd: float, parts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the sum of each model's parts. What they leave of a run's dollars has no model."""
    totals: dict[str, float] = defaultdict(float)
    for model, part_usd in parts:
        totals[model] += part_usd
    totals[NOT_STATED] += round(usd - fsum(totals.values()), _DIGITS_BEYOND_DOUBT)
    return {model: tidy(total) for model, total in totals.items() if total > 0}


@dataclass(frozen=True)
class Subtotal:
    """The runs of one of GROUPINGS. A model has its own part of the dollars of the runs that used it."""

    name: str
    runs: int
    agents: int | None
    """None for a model, and where there are only printed results."""
    usd: float
    wasted_usd: float | None
    """None for a model."""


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
    project: str | None = None
    """None for every project."""
    since: datetime | None = None
    by: str | None = None
    """One of GROUPINGS."""
    store: str | None = None
    """None if the runs are from `paths`."""
    windows: tuple[Window, ...] = ()
    warnings: tuple[Notice, ...] = ()
    until: datetime | None = None
    """The first moment that does not count."""
    paths: tuple[str, ...] = ()

    @cached_property
    def usd(self) -> float:
        """What they cost together. Only a printed result includes its main conversation."""
        return _total(run.usd for run in self.runs)

    @cached_property
    def estimated_usd(self) -> float:
        """The part of `usd` that rests on inferred tokens, an assumed price or incomplete files."""
        return _total(run.estimated_usd for run in self.runs)

    @cached_property
    def agents(self) -> int:
        """How many agents they are known to have started."""
        return sum(run.agents or 0 for run in self.runs)

    @cached_property
    def dearest(self) -> list[PastRun]:
        """The five that cost most, the dearest first."""
        return sorted(self.runs, key=lambda run: -run.usd)[:_DEAREST]

    @cached_property
    def wasted(self) -> Wasted:
        """What went on failures and repeats."""
        return Wasted(
            usd=_total(run.wasted_usd for run in self.runs),
            failed_usd=_total(run.failed_usd for run in self.runs),
            stopped_usd=_total(run.stopped_usd for run in self.runs),
            repeated_usd=_total(run.repeated_usd for run in self.runs),
        )

    @cached_property
    def forecasts(self) -> TrackRecord:
        """How often the hook's range held."""
        whole = [run for run in self.runs if run.is_in_range is not None]
        judged = [(run.usd, run.forecast.usd) for run in whole if run.forecast]
        log_ratios = [log(usd / said.p50) for usd, said in judged if usd > 0 and said.p50 > 0]
        return TrackRecord(
            runs=len(judged),
            in_range=sum(bool(run.is_in_range) for run in self.runs),
            above_range=sum(usd > said.p90 for usd, said in judged),
            median_ratio=tidy(exp(median(log_ratios))) if log_ratios else None,
        )

    def groups(self, by: str) -> list[Subtotal]:
        """Return totals by one of GROUPINGS: days and weeks with the newest first, and the others with the dearest."""
        if by == "model":
            return sorted(_model_groups(self.runs), key=lambda group: -group.usd)
        attribute = "name" if by == "workflow" else by
        members = defaultdict(list)
        for run in self.runs:
            members[getattr(run, attribute)].append(run)
        groups = [_group(name, runs) for name, runs in members.items()]
        if by not in ("day", "week"):
            groups.sort(key=lambda group: -group.usd)
        return groups

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim history --json` prints."""
        return {
            "project": self.project,
            "since": self.since.isoformat(timespec="seconds") if self.since else None,
            "until": self.until.isoformat(timespec="seconds") if self.until else None,
            "paths": list(self.paths),
            **attributes_as_json(self, "usd", "estimated_usd", "agents", "wasted", "forecasts", "by"),
            "groups": as_json(self.groups(self.by)) if self.by else None,
            "dearest": [run.to_json() for run in self.dearest],
            "runs": [run.to_json() for run in self.runs],
            **attributes_as_json(self, "windows", "store", "warnings"),
        }


def _total(usd: Iterable[float]) -> float:
    return tidy(fsum(usd))


def _group(name: str, runs: Sequence[PastRun]) -> Subtotal:
    agents = [run.agents for run in runs if run.agents is not None]
    return Subtotal(
        name=name,
        runs=len(runs),
        agents=sum(agents) if agents else None,
        usd=_total(run.usd for run in runs),
        wasted_usd=_total(run.wasted_usd for run in runs),
    )


def _model_groups(runs: Sequence[PastRun]) -> list[Subtotal]:
    parts = defaultdict(list)
    for run in runs:
        for model, usd in run.usd_by_model.items():
            parts[model].append(usd)
    return [Subtotal(model, len(usd), None, _total(usd), None) for model, usd in parts.items()]


def history(
    project: AnyPath | None = None,
    *,
    paths: AnyPath | Iterable[AnyPath] = (),
    all_projects: bool = False,
    since: str | date | None = None,
    until: str | date | None = None,
    by: str | None = None,
    progress: Progress | None = None,
) -> History:
    """What have my runs cost together? `project` is a directory, by default the current one.

    The store is brought up to date from Claude Code's folder first. With `paths`, the runs are those in these
    Claude Code folders and results of `claude -p`, and the store is left alone.
    """
    if isinstance(paths, str | PathLike):
        paths = [paths]
    written = [fspath(path) for path in paths]
    grouping = None if by is None else by.strip().lower().removesuffix("s")
    if by is not None and grouping not in GROUPINGS:
        raise InputError(str(unknown("grouping", by, GROUPINGS)), at="--by")
    start = None if since is None else _span(since, "--since")[0]
    end = None if until is None else _span(until, "--until")[1]
    if start and end and end <= start:
        raise InputError("this is no later than --since, so no run can count.", at="--until")
    if written and project:
        raise InputError("Give `project` or `paths`. The runs at `paths` are of every project.")
    if written:
        whole = _at_paths(written, progress)
    else:
        own = None if all_projects else Project.at(Path(project or Path.cwd()).expanduser())
        whole = _from_store(own, progress)
    runs = [run for run in whole.runs if start is None or start <= run.started_at]
    runs = [run for run in runs if end is None or run.started_at < end]
    warnings = (*whole.warnings, *about_organisation_prices())
    return replace(whole, runs=tuple(runs), since=start, until=end, by=grouping, warnings=warnings)


def _from_store(project: Project | None, progress: Progress | None) -> History:
    """Return all of the user's own runs, or a project's, once the store has caught up with them."""
    unread: list[Problem] = []
    folders = project.folders() if project else every_project(unread)
    on_disk = runs_in(sessions_in(folders, unread), unread)
    usage = defaultdict(list)
    with Database() as database:
        database.check()
        unsaved = catch_up(database, on_disk, unread, progress, look_elsewhere=project is not None)
        stored = stored_runs(database, project, unsaved=[summary.run for summary in unsaved])
        ids = [run.id for run in stored]
        for run_id, text in rows_among(database, "SELECT run, usage FROM stages WHERE run", ids):
            usage[run_id].append(text)
        forecasts = forecasts_by_run(database, stored)
        windows = known_windows(database)

    warnings = database.notices
    if unread:
        from wfsim.records.to_run import about_unread

        warnings += about_unread(unread)
    unsaved_usage = {run: [stage.usage for stage in stages] for run, stages in unsaved}
    runs = [PastRun.of(run, unsaved_usage.get(run) or usage[run.id], forecasts.get(run.id)) for run in stored]
    root = str(project.root) if project else None
    return History(tuple(runs), root, store=str(database.path), windows=windows, warnings=tuple(warnings))


def _at_paths(paths: Sequence[str], progress: Progress | None) -> History:
    """Return all the runs in some Claude Code folders and printed results."""
    from wfsim.store.team import read_team  # the store alone needs no reader

    summaries, calls, warnings = read_team(paths, progress)
    runs = [PastRun.of(run, [stage.usage for stage in stages], None) for run, stages in summaries]
    runs += map(PastRun.of_call, calls)
    runs.sort(key=lambda run: (run.started_at, run.id), reverse=True)
    return History(tuple(runs), warnings=tuple(warnings), paths=tuple(paths))


def _span(when: str | date, flag: str) -> tuple[datetime, datetime]:
    """Return where a day or a month starts and ends here. An age or a time is one moment, and does both there."""
    text = str(when).strip()
    try:
        if days := _days(text.lower()):
            first, after = (datetime(day.year, day.month, day.day).astimezone() for day in days)
            return first, after
        if ago := _AGO.fullmatch(text.lower()):
            moment = datetime.now().astimezone() - timedelta(hours=float(ago[1]) * _HOURS_IN[ago[2][0]])
            moment = moment.replace(second=0, microsecond=0)  # as a report states it
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(), moment.astimezone()
    except (ValueError, OverflowError, OSError):
        message = f"`{text[:40]}` is no date or age. Write {date.today()}, today, 12h, 7d, 4w or 3mo."
        raise InputError(message, at=flag) from None


def _days(text: str) -> tuple[date, date] | None:
    """Return the first day that a text names, and the one after its last. None if it names no whole days."""
    if text in _DAYS_BACK:
        text = str(date.today() - timedelta(days=_DAYS_BACK[text]))
    if _MONTH.fullmatch(text):
        first = date.fromisoformat(f"{text}-01")
        return first, (first + timedelta(days=31)).replace(day=1)
    with suppress(ValueError):
        first = date.fromisoformat(text)
        return first, first + timedelta(days=1)
    return None
