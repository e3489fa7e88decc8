"""The forecasts that the hook gave, and which run each was for."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING

from wfsim.model.errors import InputError
from wfsim.model.release import VERSION
from wfsim.model.serialise import as_json
from wfsim.model.spread import Spread
from wfsim.records.conversation import workflow_calls_in
from wfsim.store.database import Database
from wfsim.store.schema import kept_name

if TYPE_CHECKING:
    from wfsim.forecast.results import Estimate
    from wfsim.store.runs import StoredRun

_WAIT_S = 3.0
"""A launch is waiting."""
_CLOCK_SLACK_S = 2.0
_COLUMNS = ("session", "launch", "made_at", "workflow", "decision", "run")


@dataclass(frozen=True)
class GivenForecast:
    """What the hook said of one launch."""

    session: str
    launch: str
    """The id of the tool call."""
    made_at: float
    workflow: str
    is_relaunch: bool
    decision: str | None
    """`ask`, `deny`, or None if it only gave the price."""
    usd: Spread
    seconds: Spread
    agents: Spread
    run: str | None
    """The run that the launch started, once the session's transcript has shown it."""


def save_forecast(
    estimate: Estimate, *, session: str, launch: str | None, is_relaunch: bool, decision: str | None
) -> None:
    """Keep the forecast that the hook gave for a launch. Like the hook's line, it is of the whole job."""
    made_at = time.time()
    job = estimate.job
    figures = {"usd": job.spread_usd, "seconds": job.spread_seconds, "agents": job.spread_agents}
    row = {
        "session": kept_name(session),
        "launch": kept_name(launch or str(made_at)),
        "made_at": made_at,
        "workflow": kept_name(estimate.workflow.name),
        "is_relaunch": is_relaunch,
        "decision": decision,
        "release": VERSION,
        "figures": json.dumps(as_json(figures)),
    }
    insert = f"INSERT OR REPLACE INTO forecasts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    with Database(_WAIT_S) as database:
        database.write(lambda connection: connection.execute(insert, row))


def given_forecast(session: str, launch: str) -> GivenForecast | None:
    """Return the forecast for a launch, by the hook's `session_id` and `tool_use_id`, if there was one."""
    with Database(_WAIT_S) as database:
        query = "SELECT * FROM forecasts WHERE session = ? AND launch = ?"
        rows = database.read(query, [kept_name(session), kept_name(launch)])
    return next(iter(_forecasts_in(rows)), None)


def link_launches(database: Database, sessions: Iterable[str]) -> None:
    """Note which run each forecast of some sessions was for, given the sessions' folders."""
    waiting = {row["session"] for row in database.read("SELECT session FROM forecasts WHERE run IS NULL")}
    links = []
    for session in map(Path, set(sessions)):
        if session.name in waiting:
            with suppress(InputError):  # The transcript is gone.
                for call in workflow_calls_in(Path(f"{session}.jsonl")):
                    links.append((kept_name(call.run_id), session.name, kept_name(call.tool_use_id or "")))
    if links:
        update = "UPDATE forecasts SET run = ? WHERE session = ? AND launch = ?"
        database.write(lambda connection: connection.executemany(update, links))


def forecasts_by_run(database: Database, runs: Sequence[StoredRun]) -> dict[str, GivenForecast]:
    """Return the forecast of each run's first launch, for the runs that have one.

    Where no transcript has linked them, it is the session's last forecast of that workflow before the run.
    """
    rows = database.read("SELECT * FROM forecasts WHERE NOT is_relaunch ORDER BY made_at")
    by_run = {}
    unlinked: dict[tuple[str, str], list[GivenForecast]] = defaultdict(list)
    for forecast in _forecasts_in(rows):
        if forecast.run:
            by_run[forecast.run] = forecast
        elif forecast.decision != "deny":
            unlinked[forecast.session, forecast.workflow].append(forecast)

    for run in sorted(runs, key=lambda run: run.started_at):
        candidates = unlinked.get((run.session, run.workflow), [])
        earlier = [one for one in candidates if one.made_at <= run.started_at + _CLOCK_SLACK_S]
        if earlier and run.id not in by_run:
            by_run[run.id] = earlier[-1]
        del candidates[: len(earlier)]
    return by_run


def _forecasts_in(rows: Sequence[Row]) -> list[GivenForecast]:
    """Return the forecasts in these rows, less any whose figures are damaged."""
    forecasts = []
    for row in rows:
        with suppress(ValueError, TypeError, KeyError):
            figures = json.loads(row["figures"])
            fields = {name: row[name] for name in _COLUMNS}
            fields |= {name: Spread(**figures[name]) for name in ("usd", "seconds", "agents")}
            forecasts.append(GivenForecast(**fields, is_relaunch=bool(row["is_relaunch"])))
    return forecasts
