"""One real agent, with all that the record, the journal and its transcript say of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from math import isnan

from wfsim.model.ledger import State
from wfsim.records.error_text import is_error_text
from wfsim.records.journal import Entry
from wfsim.records.json_files import Json, as_text
from wfsim.records.record import Row
from wfsim.records.transcript import PROMPT_HEAD_CHARS, Transcript

DEFAULT_LABEL_CHARS = 60
"""The client labels a call that has no label with this much of its prompt."""
_NO_ROW = Row()


@dataclass(eq=False)
class Agent:
    """One attempt at a call."""

    id: str | None
    row: Row | None = None
    """None if the record does not list it, as for an agent of an earlier launch."""
    entry: Entry = field(default_factory=Entry)
    transcript: Transcript = field(default_factory=Transcript)
    meta: Json = field(default_factory=dict)
    """The small JSON file beside its transcript."""
    has_transcript: bool = False
    lost_transcript: bool = False
    """It has one that cannot be read."""
    forks: list[Transcript] = field(default_factory=list)
    """Of the skills that it ran as forks, and of theirs."""
    lost_forks: int = 0
    """How many more it ran, whose transcripts are gone or cannot be read."""
    state: State = State.COMPLETED

    @property
    def transcripts(self) -> list[Transcript]:
        """Its own, and its forks'."""
        return [self.transcript, *self.forks]

    @property
    def listed(self) -> Row:
        """Its row or, if it has none, a blank one."""
        return self.row or _NO_ROW

    @property
    def given_label(self) -> str | None:
        """The label in the files, which may be the start of its prompt."""
        return self.listed.label or self.entry.label or as_text(self.meta.get("description"))

    @property
    def label(self) -> str | None:
        """The label that the script gave it. The client's default is prompt text, which no report may show."""
        label = self.given_label
        if label is None or _is_prompt_text(label, self.prompt):
            return None
        return label

    @property
    def phase(self) -> str | None:
        """The title of its phase."""
        return self.listed.phase or self.entry.phase or as_text(self.meta.get("workflowPhase"))

    @property
    def prompt(self) -> str | None:
        """As much of its prompt as was kept."""
        return self.transcript.prompt or self.listed.prompt_preview

    @property
    def is_by_proxy(self) -> bool:
        """Whether the record displays tokens for it, but no transcript has its requests."""
        return bool(self.listed.tokens) and not self.transcript.usage.billing

    @property
    def returned_error(self) -> bool:
        """Whether its result is an API error's text. Some clients hand that to the script as an answer."""
        if self.entry.is_structured:
            return False
        result = self.entry.result_head or self.listed.result_preview
        transcript = self.transcript
        if transcript.error:
            if result is None:
                return not transcript.is_structured
            return is_error_text(result) or comparable(transcript.error).startswith(comparable(result))
        return is_error_text(result) and not transcript.ends_in_answer

    @property
    def has_saved_result(self) -> bool:
        """Whether the client took it for done, so that a relaunch reuses its result."""
        if self.entry.outcome is not None:
            return self.entry.outcome == State.COMPLETED
        return self.row is not None and self.row.state == "done"

    @cached_property
    def started_s(self) -> float:
        """When it started. The record's stamp comes before any hold, but belongs to one launch and attempt."""
        transcript_s = self.transcript.started_s
        record_s = self.listed.started_s
        if isnan(record_s) or transcript_s < record_s:
            return transcript_s
        if self.listed.attempt > 1 and not isnan(transcript_s):
            return transcript_s
        return record_s

    @property
    def last_active_s(self) -> float:
        """When it or a fork sent its latest request or, with none, when its transcript began."""
        starts_s = [float(one.usage.start_s[-1]) for one in self.transcripts if one.usage.billing]
        return max(starts_s, default=self.transcript.started_s)


def comparable(text: str) -> str:
    """Return the head of a text without the spacing and the closing dots by which its copies differ."""
    words = text[:PROMPT_HEAD_CHARS].split()
    return " ".join(words).rstrip(".… ")[: PROMPT_HEAD_CHARS // 2]


def _is_prompt_text(label: str, prompt: str | None) -> bool:
    """Return whether a label is the client's default. One short word is taken for a name in any case."""
    if len(label) < DEFAULT_LABEL_CHARS // 3 and len(label.split()) <= 1:
        return False
    if not prompt:
        return len(label) >= DEFAULT_LABEL_CHARS - 2 or "\n" in label

    first_line = prompt.strip().partition("\n")[0]
    if comparable(label) in (comparable(prompt[:DEFAULT_LABEL_CHARS]), comparable(first_line)):
        return True
    is_long = len(label) >= DEFAULT_LABEL_CHARS * 2 // 3
    return is_long and comparable(prompt).startswith(comparable(label))
