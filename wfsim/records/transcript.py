"""What is kept of one transcript: its billed requests, and a few facts about its agent."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints

PROMPT_HEAD_CHARS = 200
TOKEN_CLASSES = 5
"""From `prices.INPUT` to `prices.OUTPUT`."""
TOOL_CALLS = 2
"""The row of `Transcript.sizes` that counts tool calls."""

_ERROR_OPENING = re.compile(
    r"""
    (?:Failed\ to\ authenticate\.\ |Please\ run\ /login\ ·\ )?API\ Error(?::\ |\ \()
    | You.ve\ (?:hit|reached)\ your\ [\w -]{0,30}limit(?:$|\ [·∙])
    | Claude\ AI\ usage\ limit\ reached
    | There's\ an\ issue\ with\ the\ selected\ model\ \(
    | Request\ too\ large\ \(max
    | (?:Prompt\ is\ too\ long|Request\ timed\ out|Credit\ balance\ is\ too\ low)(?:\.?$|\ ·)
    | (?:Invalid\ API\ key|Not\ logged\ in)\ ·
    """,
    re.VERBOSE,
)


class PassKind(IntEnum):
    """What a billed pass over a prompt was for. One request may take several."""

    ANSWER = 0
    """Every request has one, which is its last."""
    EARLIER = 1
    """The agent's own model, before the API ran a tool for it."""
    COMPACTION = 2
    """By the API, within a request."""
    SUMMARY = 3
    """A compaction by the client, which is a request of its own."""
    ADVICE = 4
    DECLINED = 5
    """A model that broke off, so that the API fell back to another."""
    FORK = 6
    """Anything of a skill that the agent ran as a fork."""
    SIDE = 7
    """Another request that the client made for the agent, such as WebSearch's."""


class Billing(NamedTuple):
    """What picks a request's tariff."""

    model: str | None
    fast: bool | None = None
    """Like `us_only`, None where the files do not say."""
    us_only: bool | None = None
    client: str | None = None
    requested_model: str | None = None
    """As the client asked for it. Only this may show the endpoint."""


@dataclass
class UsageTable:
    """An agent's requests: a column for each, or several for one that took several passes."""

    billing: list[Billing]
    start_s: Floats
    end_s: Floats
    tokens: Floats
    """A row per class of token."""
    estimated: Floats
    """The part of `tokens` that no file states."""
    kinds: Ints
    """Each column's `PassKind`."""
    web_searches: Floats

    @property
    def is_aside(self) -> Bools:
        """Whether each column is work done for the agent, which is billed but is no step of the agent's own."""
        return np.asarray(self.kinds >= PassKind.ADVICE)

    @classmethod
    def none(cls) -> UsageTable:
        """Return the usage of an agent that made no request."""
        return cls(
            billing=[],
            start_s=np.zeros(0),
            end_s=np.zeros(0),
            tokens=np.zeros((TOKEN_CLASSES, 0)),
            estimated=np.zeros((TOKEN_CLASSES, 0)),
            kinds=np.zeros(0, np.int64),
            web_searches=np.zeros(0),
        )

    @classmethod
    def joined(cls, usages: Sequence[UsageTable]) -> UsageTable:
        """Return the columns of some usages, one after another."""
        usages = [cls.none(), *usages]  # NumPy joins no empty list.
        arrays = {name: np.hstack([getattr(usage, name) for usage in usages]) for name in _ARRAYS}
        return cls(billing=[billing for usage in usages for billing in usage.billing], **arrays)

    def take(self, columns: Ints) -> UsageTable:
        """Return these of its columns, in this order."""
        arrays = {name: getattr(self, name)[..., columns] for name in _ARRAYS}
        return UsageTable(billing=[self.billing[column] for column in columns], **arrays)


_ARRAYS = [column.name for column in fields(UsageTable) if column.name != "billing"]


class SideRequest(NamedTuple):
    """A request that the client made for an agent, and left out of its transcript."""

    kind: PassKind
    start_s: float
    end_s: float
    tokens: tuple[float, ...]
    model: str | None = None
    """None if it is taken to be the agent's."""
    fast: bool = False
    is_estimate: bool = False
    web_searches: int = 0


class Compaction(NamedTuple):
    """What a transcript shows of a compaction by the client."""

    at_s: float
    context_tokens: float | None
    summary_chars: int = 0


@dataclass
class Transcript:
    """One agent's transcript, or a session's. `Transcript()` stands for one that is missing."""

    usage: UsageTable = field(default_factory=UsageTable.none)
    is_final: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    """For each column of `usage`: whether the line with its true output count was written."""
    sizes: Floats = field(default_factory=lambda: np.zeros((3, 0)))
    """Of each response: characters of text and tool input, characters of signatures, and tool calls."""
    started_s: float = nan
    ended_s: float = nan
    prompt: str | None = None
    """Its head alone, unless `keeps_text`."""
    keeps_text: bool = False
    prompt_hash: int | None = None
    client: str | None = None
    effort: str | None = None
    error: str | None = None
    """The head of the error in which it ends, if it does."""
    ends_in_answer: bool = False
    cannot_continue: bool = False
    """It has used a tool, or had a compaction, after which a stop makes it start over."""
    is_structured: bool = False
    """It answered through a schema."""
    compactions: tuple[Compaction, ...] = ()
    searches: tuple[SideRequest, ...] = ()
    """An estimate for each call of WebSearch that was answered."""
    side_requests: tuple[SideRequest, ...] = ()
    """Those that the session's log has for it."""
    fork_ids: tuple[str, ...] = ()
    """Of the skills that it ran as forks, and that have returned."""
    own_sessions: int = 0
    """Shell commands that start Claude Code, which bills such a session apart."""
    uncounted_advice: int = 0
    """Calls of the advisor whose tokens were never written."""
    unreported: int = 0
    """Responses that count no token of their prompt."""
    bad_lines: int = 0
    session_usd: float | None = None
    """Claude Code's own figure, which only a session's transcript has."""

    @property
    def is_junk(self) -> bool:
        """Whether it has damaged lines and nothing else."""
        is_blank = self.prompt is None and isnan(self.ended_s) and not self.usage.billing
        return is_blank and self.bad_lines > 0


def is_error_text(text: str | None) -> bool:
    """Return whether a result opens as the client's errors do. One that merely mentions an error does not."""
    return bool(text and _ERROR_OPENING.match(text))
