"""Follows a run as it goes on, and says at each look how it stands and whether its session is still alive."""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np

from wfsim.claude.folders import user_folder
from wfsim.claude.settings_files import read_client_file
from wfsim.model.ledger import Status
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.records.agents import Agent
from wfsim.records.conversation import LaunchReader, WorkflowCall
from wfsim.records.files import Json, as_text, entries_in, is_file
from wfsim.records.reader import RunReader
from wfsim.records.record import CLOCK_SLACK_S
from wfsim.records.run_files import SILENT_AFTER_S, RunFiles
from wfsim.records.to_run import run_of_agents


@dataclass(frozen=True)
class Snapshot:
    """A run as its files show it at one moment."""

    run: Run
    """With its texts, and with the script and args of its latest launch where they can be found."""
    elapsed_s: float
    """Without the time between launches."""
    quiet_s: float = 0.0
    """Since it last wrote to a file, if it has not ended."""
    is_silent: bool = False
    """It has not ended, but its session has died or it has long written nothing."""
    launches: tuple[WorkflowCall, ...] = ()
    has_args: bool = True
    """Whether `run.args` is known, if only to be None."""
    earlier_agents: frozenset[str] = frozenset()
    """The ids of the agents that have done nothing since the run was relaunched."""
    new_agents: frozenset[str] = frozenset()
    """Of those that have started since."""


class Follower(RunReader):
    """A reader that also follows a run's launches and sessions. Call `catch_up`, and then `snapshot`."""

    follows = True

    def __init__(self, files: RunFiles, settings: Settings) -> None:
        super().__init__(files, texts=True)
        self._settings = settings

    def _forget(self) -> None:
        super()._forget()
        self._launch_reader = LaunchReader()
        self._launches: tuple[WorkflowCall, ...] = ()
        self._elapsed_s = 0.0
        self._built: Snapshot | None = None

    def has_new_record(self) -> bool:
        """Return whether a launch has ended. After `/clear` or `/resume`, it ends in another session."""
        self.files.look_in([*self.files.sessions, *self.files.sessions_nearby()])
        for folder in self.files.folders:
            beside = Path(folder).with_name(f"{self.files.id}.json")
            if os.path.lexists(beside):  # The run's files are being copied out of the client's layout.
                self.files.add_record(str(beside))
        return super().has_new_record()

    def _read_news(self) -> bool:
        has_news = super()._read_news()
        for session in self.files.sessions:
            self._feed(f"{session}.jsonl", self._launch_reader.feed)
        own = {one.tool_use_id: one for one in self._launch_reader.launches if one.run_id == self.files.id}
        launches = tuple(sorted(own.values(), key=lambda launch: launch.at_s))
        if not has_news and launches == self._launches:
            return False
        self._launches = launches
        self._built = None
        return True

    def snapshot(self) -> Snapshot:
        """Return the run as of the last `catch_up`, with its clock moved on to now."""
        if self._built is None:
            self._built = self._build()
        built = self._built
        if built.run.ledger.status[0] != Status.RUNNING:
            return built
        quiet_s = max(time.time() - self.written_s, 0.0)
        if self._is_silent(quiet_s):
            return replace(built, quiet_s=quiet_s, is_silent=True)
        # A line can reach the disk a moment late, which must not turn the clock back.
        self._elapsed_s = max(self._elapsed_s, built.elapsed_s + quiet_s)
        return replace(built, quiet_s=quiet_s, elapsed_s=self._elapsed_s)

    def _build(self) -> Snapshot:
        agents = self.agents()
        relaunched_s = self._relaunched_s(agents.values())
        is_recorded = self.record is not None and relaunched_s == -inf
        record = self.record
        if record and not is_recorded:  # its script and args are an earlier launch's
            record = replace(record, script=None if self.files.script() else record.script)
        run = run_of_agents(agents, self.files, record, self._settings, self.unread)

        if not is_recorded:
            run = replace(run, ledger=replace(run.ledger, status=np.array([Status.RUNNING])))
        if self._launches and not is_recorded:
            run = replace(run, args=self._launches[-1].args, script=run.script or self._launches[-1].script)
        elapsed_s = run.ledger.seconds.item(0)
        if len(self._launches) > 1 and not is_recorded:
            elapsed_s = sum(self._spans_s(agents.values()))
        return Snapshot(
            run=run,
            elapsed_s=elapsed_s,
            launches=self._launches,
            has_args=bool(self._launches or record),
            earlier_agents=frozenset(key for key, one in agents.items() if one.last_active_s < relaunched_s),
            new_agents=frozenset(key for key, one in agents.items() if one.started_s >= relaunched_s),
        )

    def _relaunched_s(self, agents: Iterable[Agent]) -> float:
        """Return a moment before which all was an earlier launch's, or minus infinity if none is under way."""
        launched_s = self._launches[-1].at_s if self._launches else -inf
        if self.record is None:
            return launched_s - CLOCK_SLACK_S if len(self._launches) > 1 else -inf
        ended_s = self.record.ended_s
        has_gone_on = any(agent.last_active_s > ended_s + CLOCK_SLACK_S for agent in agents)
        is_new_launch = launched_s > ended_s and launched_s > self.record.started_s + CLOCK_SLACK_S
        return ended_s if has_gone_on or is_new_launch else -inf

    def _spans_s(self, agents: Iterable[Agent]) -> Iterator[float]:
        """Yield how long each launch went on: until the last response that came before the next launch."""
        answered_s = np.concatenate([[], *(agent.transcript.usage.end_s for agent in agents)])
        starts_s = [launch.at_s for launch in self._launches]
        for start_s, next_start_s in zip(starts_s, [*starts_s[1:], inf], strict=True):
            last_s = np.fmax.reduce(answered_s[answered_s < next_start_s], initial=start_s)
            yield float(np.nan_to_num(last_s - start_s))

    def _is_silent(self, quiet_s: float) -> bool:
        """Return whether its sessions have died or, where that cannot be told, it has long written nothing."""
        session_ids = {Path(session).name for session in self.files.sessions}
        # Each client makes an entry for its process.
        files = [file for file in entries_in(user_folder() / "sessions") if file.name.endswith(".json")]
        entries = [read_client_file(Path(file)) for file in files if is_file(file)]
        processes = [entry for entry in entries if as_text(entry.get("sessionId")) in session_ids]
        answers = [_is_alive(entry) for entry in processes]
        if any(answers):
            return False
        # A client that dies leaves its entry behind. No entry proves nothing: older clients write none.
        has_every_entry = {entry["sessionId"] for entry in processes} == session_ids
        has_died = bool(answers) and has_every_entry and None not in answers
        return has_died or quiet_s > SILENT_AFTER_S


def _is_alive(entry: Json) -> bool | None:
    pid = entry.get("pid")
    if type(pid) is not int or pid <= 0 or not _is_among_our_processes(entry):
        return None
    try:
        return _is_running(pid)
    except (OSError, OverflowError):
        return None


def _is_running(pid: int) -> bool:
    """Return whether there is a process with this id. Raises OSError if the system will not say."""
    if sys.platform == "win32":  # where `os.kill` would send it Ctrl-C
        import _winapi

        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError as error:
            if error.errno == errno.EINVAL:
                return False
            raise
        try:
            return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(process)
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _is_among_our_processes(entry: Json) -> bool:
    """Return whether an entry's process id means anything here. One from a container or another system does not."""
    domain = str(entry.get("pidDomain", ""))
    if domain.startswith("win"):  # WSL can share the folder
        return sys.platform == "win32"
    if not domain.startswith("linux"):
        return True
    try:
        return domain.endswith(str(Path("/proc/self/ns/pid").readlink()))
    except OSError:
        return False
