"""From what a user names to the forecast of a run in progress, once or until it ends."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wfsim.api.inspecting import about_prices, account_settings
from wfsim.api.loading import PathOrName, Values, read_launched_script
from wfsim.api.sizing import Sizes, with_sizes
from wfsim.claude.settings import read_claude_settings
from wfsim.forecast.edits import Edit, Editable, edits_within, smallest_edit
from wfsim.forecast.trials import Study
from wfsim.learning.history import with_job_sizes
from wfsim.learning.live import Method, live_forecast, resumed_job, unusable_script
from wfsim.learning.relevance import weighed_observations
from wfsim.learning.results import EarlierForecast, LiveForecast
from wfsim.model.errors import InputError
from wfsim.model.ledger import Status
from wfsim.notices import about_launch
from wfsim.records.files import is_folder
from wfsim.records.find import files_to_follow
from wfsim.records.follow import Follower, Snapshot
from wfsim.script.script import Script
from wfsim.store.database import Database
from wfsim.store.forecasts import given_forecast
from wfsim.store.projects import Project
from wfsim.store.runs import Upcoming, earlier_runs

_REST_PER_WORK = 14
"""It sleeps for at least this many times as long as it has computed, and so uses little of a core."""
_FIRST_REST_S_PER_AGENT = 0.03
_LAST_LINES_WITHIN_S = 0.3
"""An agent's last lines can reach the disk just after the run's record."""


def progress(
    run: PathOrName | None = None,
    *,
    values: Values | None = None,
    args: Any = None,
    sizes: Sizes | None = None,
    script: str | None = None,
    history: bool = True,
    trials: int | None = None,
    seed: int = 0,
    with_resume: bool = False,
) -> LiveForecast:
    """What has this run spent, and where will it end? With no `run`, it is the newest live one.

    `args` and the text of the `script` are those of its latest launch, unless they are given. For a run that is
    over, they are those of a relaunch, which `rest_usd` and `resume` then price. With `history`, the project's
    earlier runs speak for the stages that have not begun. `with_resume` fills in `resume` for any run: for a
    running one, what a stop now and a relaunch after it would keep and cost.
    """
    return Watcher(run, values, args, sizes, script, history, trials, seed).look(with_resume)


def watch(
    run: PathOrName | None = None,
    *,
    values: Values | None = None,
    args: Any = None,
    sizes: Sizes | None = None,
    script: str | None = None,
    history: bool = True,
    trials: int | None = None,
    seed: int = 0,
    every_s: float = 1.0,
) -> Iterator[LiveForecast]:
    """Yield a run's `progress` every `every_s` seconds, until it ends or falls silent.

    A large run is forecast anew less often than that, and in between only `elapsed_s` moves.
    """
    return Watcher(run, values, args, sizes, script, history, trials, seed).looks(every_s)


@dataclass
class Watcher:
    """One run, with all that need not be read or worked out again at the next look. `progress` explains the fields."""

    run: PathOrName | None = None
    values: Values | None = None
    args: Any = None
    sizes: Sizes | None = None
    script: str | None = None
    history: bool = True
    trials: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.trials is not None:
            Study(self.trials)  # it refuses a bad count
        self._account = account_settings(self.values or {})
        self._follower = Follower(files_to_follow(None if self.run is None else str(self.run)), self._account)
        self._loaded: tuple[tuple[Any, ...], Method] | None = None
        """The method, after what it was made from."""
        self._latest: LiveForecast | None = None
        self._earlier: EarlierForecast | None = None

    def looks(self, every_s: float) -> Iterator[LiveForecast]:
        """Yield a forecast, rest, and go on until there is nothing more to see."""
        is_first = True
        while True:
            began_s = time.process_time()
            live = self.look()
            rest_s = (time.process_time() - began_s) * _REST_PER_WORK
            if is_first:  # most of that work was starting up, unless there was much to read
                rest_s = min(rest_s, live.agents_done * _FIRST_REST_S_PER_AGENT)
            is_first = False
            yield live
            if live.status != "running":
                return
            if every_s > 0:
                yield from self._rest(live, rest_s, every_s)

    def look(self, with_resume: bool = False) -> LiveForecast:
        """Return the forecast as of now. If no file has grown, it is the last one with its clock moved on."""
        has_news = self._follower.catch_up()
        snapshot = self._follower.snapshot()
        lacks_resume = with_resume and self._latest is not None and self._latest.resume is None
        if self._latest and not (has_news or snapshot.is_silent or lacks_resume):
            return self._latest.later(snapshot.elapsed_s, snapshot.quiet_s)

        is_given = self.script is not None or self.args is not None
        with_resume = with_resume or (is_given and _is_over(snapshot))
        live = live_forecast(*self._prepared(snapshot, with_resume), with_resume=with_resume)
        if self._earlier is None:
            self._earlier = self._forecast_at_launch(snapshot)
        if self._earlier is None and not live.has_ended and not live.is_floor:
            self._earlier = EarlierForecast("watch", live.usd, live.agents_done)
        self._latest = replace(live, earlier=self._earlier)
        return self._latest

    def edits(self, left_usd: float) -> tuple[Edit, ...]:
        """Return up to three edits, the least loss of work first, or none if none fits.

        If the run is stopped now, edited so and resumed, it finishes for at most `left_usd` more, 9 times in 10.
        Each keeps the agents that have made a request.
        """
        job = self._job(keeps_unfinished=True)
        return edits_within(job, left_usd) if job else ()

    def wrap_up(self) -> Edit | None:
        """Return the edit that cuts the job to the items that are done, so that only their later stages run."""
        job = self._job(keeps_unfinished=False)
        return smallest_edit(job) if job else None

    def _job(self, *, keeps_unfinished: bool) -> Editable | None:
        if self._follower.catch_up():
            self._latest = None
        snapshot = self._as_given(self._follower.snapshot())
        method = self._method(snapshot, with_resume=True)
        return resumed_job(snapshot, method, keeps_unfinished=keeps_unfinished)

    def _forecast_at_launch(self, snapshot: Snapshot) -> EarlierForecast | None:
        """Return the forecast that the hook gave for the run's first launch, if the store has it."""
        launch_id = snapshot.launches[0].tool_use_id if snapshot.launches else None
        if launch_id is None:
            return None
        for session in self._follower.files.sessions:
            given = given_forecast(Path(session).name, launch_id)
            if given and not given.is_relaunch:
                return EarlierForecast("launch", given.usd)
        return None

    def _rest(self, live: LiveForecast, rest_s: float, every_s: float) -> Iterator[LiveForecast]:
        """Sleep until the next look is due or the run has ended. Meanwhile, yield the forecast with a newer clock."""
        began_s = time.monotonic()
        while True:
            time.sleep(every_s)
            slept_s = time.monotonic() - began_s
            if self._follower.has_new_record():
                time.sleep(_LAST_LINES_WITHIN_S)
                return
            if slept_s >= rest_s:
                return
            yield replace(live, elapsed_s=round(live.elapsed_s + slept_s, 3))

    def _prepared(self, snapshot: Snapshot, with_resume: bool) -> tuple[Snapshot, Method]:
        """Return the run, and what its forecast is made with.

        What the caller gives stands in for the run's own script and args, unless it is an edit of a run that is over.
        """
        given = self._as_given(snapshot)
        method = self._method(given, with_resume)
        args = snapshot.run.args if snapshot.has_args else given.run.args
        own = replace(given.run, script=snapshot.run.script or given.run.script, args=args)
        if _is_over(snapshot) and (own.script, own.args) != (given.run.script, given.run.args):
            return replace(given, run=own), replace(method, is_edited=True)
        return given, method

    def _as_given(self, snapshot: Snapshot) -> Snapshot:
        """Return the snapshot with the caller's own script and args."""
        run = replace(snapshot.run, script=self.script or snapshot.run.script)
        if self.args is None:
            return replace(snapshot, run=run)
        return replace(snapshot, run=replace(run, args=self.args), has_args=True)

    def _method(self, snapshot: Snapshot, with_resume: bool) -> Method:
        """Return what the forecast is made with. The script is read again only if a relaunch has changed it."""
        run = snapshot.run
        has_rest = with_resume or run.ledger.status[0] in (Status.RUNNING, Status.KILLED)
        made_from = (run.script if has_rest else None, run.args)
        if self._loaded is None or self._loaded[0] != made_from:
            method = Method(
                script=about_launch.no_script(error=None),
                account=self._account,
                trials=self.trials,
                seed=self.seed,
                notices=tuple(about_prices(self.values or {})),
            )
            if run.script and has_rest:
                method = self._with_script(method, snapshot)
            self._loaded = (made_from, method)
        return self._loaded[1]

    def _with_script(self, method: Method, snapshot: Snapshot) -> Method:
        """Return the method with the run's script, or the reason why that is of no use.

        It is read as its last launch had it or, if that folder is not on this machine, in the current one.
        Raises InputError only for the caller's `values` and `sizes`.
        """
        run = snapshot.run
        folder = model = effort = None
        if snapshot.launches:
            launch = snapshot.launches[-1]
            folder, model, effort = launch.cwd, launch.model, launch.effort
        cwd = Path(folder) if folder and is_folder(Path(folder)) else Path.cwd()
        try:
            script = read_launched_script(
                str(run.script).encode(errors="replace"),
                f"{run.name}.js",
                values=None,
                args=run.args,
                cwd=cwd,
                session=read_claude_settings(cwd, model=model, effort=effort),
                infer_args=not snapshot.has_args,
            )
        except InputError as error:
            return replace(method, script=unusable_script(error))
        script = script.with_values(self.values or {})
        if self.sizes is not None:
            script = with_sizes(script, self.sizes)
        if self.history:
            with suppress(Exception):  # Whatever is in the store, it must not cost the user a forecast.
                return _with_history(method, script, snapshot, cwd)
        return replace(method, script=script)


def _is_over(snapshot: Snapshot) -> bool:
    return bool(snapshot.is_silent or snapshot.run.ledger.status[0] != Status.RUNNING)


def _with_history(method: Method, script: Script, snapshot: Snapshot, cwd: Path) -> Method:
    """Return the method with what the store holds of earlier runs, as the price at the launch had it."""
    run = snapshot.run
    job = Upcoming.of(script.name, run.script, run.args, has_unknown_args=not snapshot.has_args)
    with Database(wait_s=1.0) as database:
        stored = earlier_runs(database, Project.at(cwd), job, now=time.time())
    earlier = [one for one in stored if one.run.id != run.id]

    observations = weighed_observations(script, earlier)
    sized = with_job_sizes(script, earlier)
    notices = (*method.notices, *database.notices)
    return replace(method, script=sized, history=observations, notices=notices)
