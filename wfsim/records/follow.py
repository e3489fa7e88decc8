"""Follows a run's files as they grow, reading each byte once."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np

from wfsim.model.errors import Problem
from wfsim.model.ledger import Status
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.records.attempts import give_transcript, read_meta
from wfsim.records.disk import entries_in, noting
from wfsim.records.growing_file import GrowingFile, ShrunkError
from wfsim.records.journal import Entry, take_line
from wfsim.records.json_files import Json
from wfsim.records.launches import Launch, LaunchReader
from wfsim.records.layout import agent_of
from wfsim.records.real_agent import Agent
from wfsim.records.record import CLOCK_SLACK_S, Record
from wfsim.records.record_file import record_in
from wfsim.records.run_files import SILENT_AFTER_S, RunFiles, modified_s, session_of
from wfsim.records.sessions import is_session_running
from wfsim.records.to_run import run_of_agents
from wfsim.records.transcript import Transcript
from wfsim.records.transcript_reader import TranscriptReader

_RECORD_WRITTEN_WITHIN_S = 3.0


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
    launches: tuple[Launch, ...] = ()
    has_args: bool = True
    """Whether `run.args` is known, if only to be None."""
    earlier_agents: frozenset[str] = frozenset()
    """The ids of the agents that have done nothing since the run was relaunched."""
    new_agents: frozenset[str] = frozenset()
    """Of those that have started since."""


class _FollowedAgent:
    """One agent's transcript so far."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._meta: Json = {}
        self._reader = TranscriptReader(texts=True)
        self._transcript = Transcript()

    def take(self, file: GrowingFile) -> None:
        """Read what is new in a copy of its transcript. Raises InputError."""
        self._reader.feed(file.new_lines())
        self._transcript = self._reader.transcript()

    def meta(self, unread: list[Problem]) -> Json:
        """Return the small JSON file beside its transcript."""
        if not self._meta:
            self._meta = read_meta(Path(self.path), unread)
        return self._meta

    def fresh_transcript(self) -> Transcript:
        """Return a copy of the transcript, since making a Run fills estimates into it."""
        usage = self._transcript.usage
        usage = replace(usage, tokens=usage.tokens.copy(), estimated=usage.estimated.copy())
        return replace(self._transcript, usage=usage)


class Follower:
    """Keeps what a run's files have said so far. Call `catch_up`, and then `snapshot`."""

    def __init__(self, files: RunFiles, settings: Settings) -> None:
        self.files = files
        self._settings = settings
        self._forget()

    def _forget(self) -> None:
        self._growing: dict[str, GrowingFile] = {}
        self._agents: dict[str, _FollowedAgent] = {}
        self._entries: dict[str, Entry] = {}
        self._launch_reader = LaunchReader()
        self._launches: tuple[Launch, ...] = ()
        self._record: Record | None = None
        self._record_modified_s = 0.0
        self._record_problems: list[Problem] = []
        self._unread: list[Problem] = []
        self._written_s = 0.0
        self._elapsed_s = 0.0
        self._built: Snapshot | None = None

    @property
    def sessions(self) -> list[Path]:
        """The folder of each session that the run has been in."""
        sessions = [*map(session_of, self.files.folders), self.files.session]
        return [session for session in dict.fromkeys(sessions) if session]

    def catch_up(self) -> bool:
        """Read what has been written since the last time, and return whether there was anything."""
        self._unread = []
        # The record is the last thing that a launch writes, so what is read after it is whole.
        has_news = self._read_record()
        try:
            has_news |= self._read_folders()
            has_news |= self._read_launches()
        except ShrunkError:
            self._forget()
            return self.catch_up()
        if has_news:
            self._built = None
        return has_news

    def has_new_record(self) -> bool:
        """Return whether a launch has ended since the last `catch_up`. It reads nothing, so it can be asked often."""
        for folder in self.files.folders:
            session = session_of(folder)
            home = session / "workflows" if session else folder.parent
            self.files.add(home / f"{self.files.id}.json", folder)
        record = self.files.record
        return record is not None and modified_s(record) != self._record_modified_s

    def snapshot(self) -> Snapshot:
        """Return the run as of the last `catch_up`, with its clock moved on to now."""
        if self._built is None:
            self._built = self._build()
        built = self._built
        if built.run.ledger.status[0] != Status.RUNNING:
            return built
        quiet_s = max(time.time() - self._written_s, 0.0)
        if self._is_silent(quiet_s):
            return replace(built, quiet_s=quiet_s, is_silent=True)
        # A line can reach the disk a moment late, which must not turn the clock back.
        self._elapsed_s = max(self._elapsed_s, built.elapsed_s + quiet_s)
        return replace(built, quiet_s=quiet_s, elapsed_s=self._elapsed_s)

    def _read_record(self) -> bool:
        if not self.has_new_record():
            return False
        assert self.files.record is not None
        written_s = modified_s(self.files.record)
        problems: list[Problem] = []
        record = None
        with noting(problems):
            record = record_in(self.files)
        is_whole = record is not None and not record.is_damaged
        if not is_whole and 0 <= time.time() - written_s < _RECORD_WRITTEN_WITHIN_S:
            return False
        self._record = record
        self._record_modified_s = written_s
        self._record_problems = problems
        return True

    def _read_folders(self) -> bool:
        has_news = False
        for folder in self.files.folders:
            self._written_s = max(self._written_s, modified_s(folder))
            # The journal comes first: an agent's last lines are written before its result, give or take a moment.
            for entry in reversed(entries_in(folder, self._unread)):
                if entry.name.endswith(".jsonl"):
                    with noting(self._unread):
                        has_news |= self._read_in_folder(entry)
        return has_news

    def _read_in_folder(self, entry: os.DirEntry[str]) -> bool:
        """Read what is new in the journal or in a transcript. Raises InputError."""
        agent_id = agent_of(entry.name)
        if agent_id is None and entry.name != "journal.jsonl":
            return False
        file = self._if_grown(entry.path)
        if file is None:
            return False
        self._written_s = max(self._written_s, file.written_s)
        if agent_id is None:
            for line in file.new_lines():
                take_line(self._entries, line, texts=True)
            return True
        agent = self._agents.get(agent_id) or _FollowedAgent(file.path)
        agent.take(file)
        self._agents[agent_id] = agent
        return True

    def _read_launches(self) -> bool:
        """Read what is new in the main conversation, and return whether it says more of this run's launches."""
        has_grown = False
        for session in self.sessions:
            path = f"{session}.jsonl"
            with noting(self._unread):
                file = self._if_grown(path) if os.path.lexists(path) else None
                if file:
                    has_grown = True
                    self._launch_reader.feed(file.new_lines())
        if not has_grown:
            return False
        own = {one.tool_use_id: one for one in self._launch_reader.launches() if one.run_id == self.files.id}
        launches = tuple(sorted(own.values(), key=lambda launch: launch.at_s))
        has_news = launches != self._launches
        self._launches = launches
        return has_news

    def _if_grown(self, path: str) -> GrowingFile | None:
        """Return a file if it has bytes that have not been seen. Raises InputError or ShrunkError."""
        if path not in self._growing:
            self._growing[path] = GrowingFile(path)
        file = self._growing[path]
        return file if file.has_grown() else None

    def _build(self) -> Snapshot:
        agents = {agent_id: Agent(agent_id, entry=entry) for agent_id, entry in self._entries.items()}
        for agent_id, followed in self._agents.items():
            agent = agents.setdefault(agent_id, Agent(agent_id))
            agent.has_transcript = True
            give_transcript(agent, followed.fresh_transcript(), followed.path, self._unread)
            # A forecast needs only the label from that file, and whether an unfinished agent has a worktree.
            # A thousand files take a while to open.
            if self._record or not agent.entry.label or agent.entry.outcome is None:
                agent.meta = followed.meta(self._unread)

        relaunched_s = self._relaunched_s(list(agents.values()))
        is_recorded = self._record is not None and relaunched_s == -inf
        record = self._record
        if record and not is_recorded:  # its script and args are an earlier launch's
            record = replace(record, script=None if self.files.script() else record.script)
        run = run_of_agents(
            agents, self.files, record, self._settings, [*self._record_problems, *self._unread]
        )

        if not is_recorded:
            run = replace(run, ledger=replace(run.ledger, status=np.array([Status.RUNNING])))
        if self._launches and not is_recorded:
            run = replace(run, args=self._launches[-1].args, script=run.script or self._launches[-1].script)
        elapsed_s = run.ledger.seconds.item(0)
        if len(self._launches) > 1 and not is_recorded:
            elapsed_s = sum(self._spans_s(list(agents.values())))
        return Snapshot(
            run=run,
            elapsed_s=elapsed_s,
            launches=self._launches,
            has_args=bool(self._launches or record),
            earlier_agents=frozenset(key for key, one in agents.items() if one.last_active_s < relaunched_s),
            new_agents=frozenset(key for key, one in agents.items() if one.started_s >= relaunched_s),
        )

    def _relaunched_s(self, agents: list[Agent]) -> float:
        """Return a moment before which all was an earlier launch's, or minus infinity if none is under way."""
        launched_s = self._launches[-1].at_s if self._launches else -inf
        if self._record is None:
            return launched_s - CLOCK_SLACK_S if len(self._launches) > 1 else -inf
        ended_s = self._record.ended_s
        has_gone_on = any(agent.last_active_s > ended_s + CLOCK_SLACK_S for agent in agents)
        is_new_launch = launched_s > ended_s and launched_s > self._record.started_s + CLOCK_SLACK_S
        return ended_s if has_gone_on or is_new_launch else -inf

    def _spans_s(self, agents: list[Agent]) -> Iterator[float]:
        """Yield how long each launch went on: until the last response that came before the next launch."""
        answered_s = np.concatenate([[], *(agent.transcript.usage.end_s for agent in agents)])
        starts_s = [launch.at_s for launch in self._launches]
        for start_s, next_start_s in zip(starts_s, [*starts_s[1:], inf], strict=True):
            last_s = np.fmax.reduce(answered_s[answered_s < next_start_s], initial=start_s)
            yield float(np.nan_to_num(last_s - start_s))

    def _is_silent(self, quiet_s: float) -> bool:
        answers = [is_session_running(session.name) for session in self.sessions]
        if any(answers):
            return False
        has_died = bool(answers) and None not in answers
        return has_died or quiet_s > SILENT_AFTER_S
