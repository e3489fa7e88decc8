"""The one reader of a run's files. A run that has ended takes one `catch_up`, and a live one takes many."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from wfsim.model.errors import Problem
from wfsim.model.run import Run
from wfsim.model.settings import Settings
from wfsim.records.agents import Agent, Journalled
from wfsim.records.files import (
    GrowingFile,
    Json,
    ReplacedError,
    as_object,
    as_text,
    modified_s,
    names_in,
    noting,
    parsed,
    size_bytes,
    text_of,
)
from wfsim.records.record import Record, record_in
from wfsim.records.responses import SideLog
from wfsim.records.run_files import RunFiles, earliest_first, transcripts_in
from wfsim.records.to_run import run_of_agents
from wfsim.records.transcript import Transcript
from wfsim.records.transcript_reader import TranscriptReader

_RECORD_WRITTEN_WITHIN_S = 3.0
_BYTES_A_FILE = 10_000
"""However small a transcript is, its agent takes about as long to read as this many bytes more."""


class RunReader:
    """Keeps what a run's files have said so far, and reads each byte once. Call `catch_up`, and then `run`.

    With `texts`, each call keeps its prompt and its result. Transcripts that would take it past `most_bytes` are
    left unread, so that their agents are priced from the record.
    """

    follows = False
    """Whether it will look again. If so, what is half written waits for the next look, and is no damage."""

    def __init__(self, files: RunFiles, *, texts: bool = False, most_bytes: float = inf) -> None:
        self.files = files
        self._texts = texts
        self._most_bytes = most_bytes
        self._forget()

    def _forget(self) -> None:
        self.record: Record | None = None
        self.record_problems: list[Problem] = []
        self.is_sampled = False
        """Some transcripts did not fit in `most_bytes`."""
        self.read_bytes = 0
        self.written_s = 0.0
        """When a journal or a transcript last changed."""
        self._unread: list[Problem] = []
        self._record_modified_s: float | None = None
        self._growing: dict[str, GrowingFile] = {}
        self._entries: dict[str, Journalled] = {}
        self._side_log = SideLog()
        self._sessions_of_forks: list[str] = []
        # The rest go by the id of an agent or of a fork.
        self._paths: dict[str, list[str]] = {}
        """Those of the run's own agents alone."""
        self._readers: dict[str, TranscriptReader] = {}
        self._transcripts: dict[str, Transcript] = {}
        self._metas: dict[str, Json] = {}
        self._forks: dict[str, list[str]] = {}

    @property
    def unread(self) -> list[Problem]:
        """The files and folders that could not be read."""
        return [*self.record_problems, *self._unread]

    @property
    def is_blank(self) -> bool:
        """Whether it has come upon neither a record nor a transcript."""
        return self.record is None and not self._paths

    @property
    def logged_agents(self) -> int:
        """How many of the agents' transcripts that it has read hold a request."""
        own = [self._transcripts[agent_id] for agent_id in self._paths if agent_id in self._transcripts]
        return sum(bool(transcript.usage.billing) for transcript in own)

    def catch_up(self) -> bool:
        """Read what has been written since the last time, and return whether there was anything."""
        self._unread = []
        try:
            return self._read_news()
        except ReplacedError:
            self._forget()
            self.catch_up()
            return True

    def has_new_record(self) -> bool:
        """Return whether a launch has ended since the last `catch_up`. It opens no file, so it is quick."""
        record = self.files.record
        return record is not None and modified_s(record) != self._record_modified_s

    def run(self, settings: Settings, unread: Sequence[Problem] = ()) -> Run:
        """Return the run as of the last `catch_up`. `unread` are other files that its warnings should name."""
        return run_of_agents(self.agents(), self.files, self.record, settings, [*unread, *self.unread])

    def agents(self) -> dict[str, Agent]:
        """Return every agent that has an entry in a journal or a transcript, by id."""
        agents = {agent_id: Agent(agent_id, entry=entry) for agent_id, entry in self._entries.items()}
        for agent_id, paths in self._paths.items():
            agent = agents.setdefault(agent_id, Agent(agent_id))
            agent.has_file = True
            if transcript := self._fresh_transcript(agent_id):
                agent.has_transcript = True
                agent.transcript = transcript
            # A live forecast needs only the label from that file, and whether an unfinished agent has a worktree.
            # A thousand files take a while to open.
            if self.record or not self.follows or not agent.entry.label or agent.entry.outcome is None:
                agent.meta = self._meta(agent_id, paths, self._unread)
        for agent_id, forks in self._forks.items():
            agent = agents[agent_id]
            agent.forks = list(filter(None, map(self._fresh_transcript, forks)))
            agent.lost_forks = len(forks) - len(agent.forks)
        return agents

    def _read_news(self) -> bool:
        # The record is the last thing that a launch writes, so what is read after it is whole.
        # So too an agent's last lines are written before its result is journalled, give or take a moment.
        has_news = self._read_record()
        for folder in self.files.folders:
            journal = f"{folder}/journal.jsonl"
            self.written_s = max(self.written_s, modified_s(folder), modified_s(journal))
            self.read_bytes += size_bytes(journal)
            has_news |= self._feed(journal, partial(self._take_journal, journal))
        has_news |= self._read_agents()
        if self._find_sessions_of_forks():
            has_news |= self._read_agents()
        for session in self._sessions:
            log = f"{session}/subagents/model-calls/calls.jsonl.record"
            if os.path.lexists(log) and self._fits([log]):
                has_news |= self._feed(log, self._side_log.feed)
        return has_news

    @property
    def _sessions(self) -> list[str]:
        return list(dict.fromkeys([*self.files.sessions, *self._sessions_of_forks]))

    def _find_sessions_of_forks(self) -> bool:
        """Look for sessions that a fork went on in after `/clear`, and return whether there are new ones.

        While its agent waits for it, nothing else of the run is written there.
        """
        has_stayed = self.record is not None and len(self.files.sessions) == 1 and not self.follows
        if not self._forks or has_stayed or self._most_bytes < inf:
            return False
        names = {f"agent-{fork}.jsonl" for forks in self._forks.values() for fork in forks}
        known = self._sessions
        found = [
            session
            for session in self.files.sessions_nearby()
            if session not in known and not names.isdisjoint(names_in(f"{session}/subagents"))
        ]
        self._sessions_of_forks += found
        return bool(found)

    def _read_record(self) -> bool:
        if not self.has_new_record() or self.files.record is None:
            return False
        written_s = modified_s(self.files.record)
        problems: list[Problem] = []
        record = None
        with noting(problems):
            record = record_in(self.files.record)
        is_whole = record is not None and not record.is_damaged
        if self.follows and not is_whole and 0 <= time.time() - written_s < _RECORD_WRITTEN_WITHIN_S:
            return False
        self.record = record
        self.record_problems = problems
        self._record_modified_s = written_s
        self.read_bytes += size_bytes(self.files.record)
        return True

    def _feed(self, path: str, take: Callable[[Iterator[str]], None]) -> bool:
        """Hand over the new lines of a file that a run need not have, and return whether there were any."""
        file = self._if_grown(path) if os.path.lexists(path) else None
        if file is None:
            return False
        with noting(self._unread):
            take(file.new_lines())
        return file.is_read

    def _take_journal(self, path: str, lines: Iterator[str]) -> None:
        has_text = False
        has_events = False
        for line in lines:
            event = as_object(parsed(line))
            has_text = has_text or not line.isspace()
            has_events = has_events or bool(event)
            if agent_id := as_text(event.get("agentId")):
                self._entries.setdefault(agent_id, Journalled()).take(event, texts=self._texts)
        if has_text and not has_events:
            self._unread.append(Problem("holds no line of a journal.", path))

    def _read_agents(self) -> bool:
        """Read what is new in the transcripts of the run's agents, and of all that they forked."""
        own = transcripts_in(self.files.folders, self._unread)
        # Forks lie among the session's other subagents, which belong to no workflow or to another.
        others = transcripts_in([f"{session}/subagents" for session in self._sessions])
        children = defaultdict(list)
        for other_id, paths in others.items():
            parent_id = as_text(self._meta(other_id, paths, unread=[]).get("parentAgentId"))
            children[parent_id].append(other_id)

        has_news = False
        claimed = {*own, *self._entries}
        for agent_id in dict.fromkeys([*own, *self._entries]):
            if agent_id in own:
                if not self._fits(own[agent_id]):
                    continue
                self._paths[agent_id] = own[agent_id]
                has_news |= self._read_transcript(agent_id, own[agent_id])
            family = [agent_id]
            for member in family:  # It grows as it is walked, since a fork can fork.
                named = self._transcripts[member].fork_ids if member in self._transcripts else ()
                for fork in dict.fromkeys([*children.get(member, ()), *named]):
                    if fork not in claimed and self._fits(others.get(fork, [])):
                        claimed.add(fork)
                        family.append(fork)
                        has_news |= self._read_transcript(fork, others.get(fork, []))
            if len(family) > 1:
                self._forks[agent_id] = family[1:]
        return has_news

    def _fits(self, paths: list[str]) -> bool:
        """Return whether these files may be read too. Agents' ids are random, so every stage has its chance."""
        if self._most_bytes == inf:
            return True
        more_bytes = sum(map(size_bytes, paths)) + _BYTES_A_FILE
        if self.read_bytes + more_bytes > self._most_bytes:
            self.is_sampled = True
            return False
        self.read_bytes += more_bytes
        return True

    def _read_transcript(self, agent_id: str, copies: list[str]) -> bool:
        """Read what is new in the copies or the parts of a transcript, and return whether there was anything."""
        grown = {path: file for path in copies if (file := self._if_grown(path))}
        if grown:
            reader = self._readers.get(agent_id) or TranscriptReader(self._texts)
            for path in earliest_first(list(grown)):
                self.written_s = max(self.written_s, modified_s(path))
                with noting(self._unread):
                    reader.feed(grown[path].new_lines())
                    self._transcripts[agent_id] = reader.transcript()
            # It holds every response, so it is kept only if more can come. More of a fork may lie in another session.
            if self.follows or agent_id not in self._paths:
                self._readers[agent_id] = reader
        if agent_id in self._transcripts and self._transcripts[agent_id].is_junk:
            self._unread.append(Problem("holds no line of a transcript.", copies[0]))
        return any(file.is_read for file in grown.values())

    def _if_grown(self, path: str) -> GrowingFile | None:
        """Return a file if it can be read and has bytes that have not been seen. Raises ReplacedError."""
        if path not in self._growing:
            self._growing[path] = GrowingFile(path, may_grow=self.follows)
        file = self._growing[path]
        with noting(self._unread):
            return file if file.has_grown() else None
        return None

    def _fresh_transcript(self, agent_id: str) -> Transcript | None:
        """Return a copy of a transcript, since making a Run fills estimates into it. None if it is lost."""
        transcript = self._transcripts.get(agent_id)
        if transcript is None or transcript.is_junk:
            return None
        usage = transcript.usage
        usage = replace(usage, tokens=usage.tokens.copy(), estimated=usage.estimated.copy())
        side_requests = tuple(self._side_log.by_agent[agent_id].values())
        return replace(transcript, usage=usage, side_requests=side_requests)

    def _meta(self, agent_id: str, copies: list[str], unread: list[Problem]) -> Json:
        """Return the small JSON file beside any copy of a transcript, or an empty object."""
        for transcript in copies:
            path = transcript.removesuffix(".jsonl") + ".meta.json"
            if not self._metas.get(agent_id) and os.path.lexists(path):
                with noting(unread):
                    text = text_of(path)
                    meta = parsed(text)
                    if meta is None and text:  # It is empty for a moment as an agent starts.
                        unread.append(Problem("is not JSON.", path))
                    self._metas[agent_id] = as_object(meta)
        return self._metas.get(agent_id, {})
