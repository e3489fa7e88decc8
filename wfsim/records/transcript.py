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
"""The row of `UsageTable.sizes` that counts tool calls."""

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


class Pass(NamedTuple):
    """One reading of a prompt by one model. Most responses take one, and `usage.iterations` lists any more."""

    kind: PassKind
    tokens: tuple[float, ...]
    start_s: float
    end_s: float
    billing: Billing = Billing(None)
    is_estimate: bool = False
    web_searches: float = 0
    is_final: bool = True
    """The line with its true output count was written."""
    size: tuple[int, int, int] = (0, 0, 0)
    """Of an answer: characters of text and tool input, characters of signatures, and tool calls."""


@dataclass
class UsageTable:
    """An agent's requests, with a column for each Pass."""

    billing: list[Billing]
    kinds: Ints
    tokens: Floats
    """A row per class of token."""
    estimated: Floats
    """The part of `tokens` that no file states."""
    start_s: Floats
    end_s: Floats
    web_searches: Floats
    is_final: Bools
    sizes: Floats

    @classmethod
    def of(cls, passes: Sequence[Pass] = ()) -> UsageTable:
        """Return the table of some passes."""
        tokens = np.array([one.tokens for one in passes], np.float64).reshape(-1, TOKEN_CLASSES).T
        return cls(
            billing=[one.billing for one in passes],
            kinds=np.array([one.kind for one in passes], np.int64),
            tokens=tokens,
            estimated=tokens * [one.is_estimate for one in passes],
            start_s=np.array([one.start_s for one in passes]),
            end_s=np.array([one.end_s for one in passes]),
            web_searches=np.array([one.web_searches for one in passes], np.float64),
            is_final=np.array([one.is_final for one in passes], np.bool_),
            sizes=np.array([one.size for one in passes], np.float64).reshape(-1, 3).T,
        )

    @classmethod
    def joined(cls, usages: Sequence[UsageTable]) -> UsageTable:
        """Return the columns of some usages, one after another."""
        usages = [cls.of(), *usages]  # NumPy joins no empty list.
        arrays = {name: np.hstack([getattr(usage, name) for usage in usages]) for name in _ARRAYS}
        return cls(billing=[billing for usage in usages for billing in usage.billing], **arrays)

    def by_start(self) -> UsageTable:
        """Return its columns in the order of time."""
        columns = np.argsort(self.start_s, kind="stable")
        arrays = {name: getattr(self, name)[..., columns] for name in _ARRAYS}
        return UsageTable(billing=[self.billing[column] for column in columns], **arrays)

    @property
    def is_aside(self) -> Bools:
        """Whether each column is work done for the agent, which is billed but is no step of the agent's own."""
        return np.asarray(self.kinds >= PassKind.ADVICE)


_ARRAYS = [column.name for column in fields(UsageTable) if column.name != "billing"]


@dataclass
class Compaction:
    """What a transcript shows of a compaction by the client."""

    at_s: float
    context_tokens: float | None
    summary_chars: int = 0


@dataclass
class Transcript:
    """One agent's transcript, or a session's. `Transcript()` stands for one that is missing."""

    usage: UsageTable = field(default_factory=UsageTable.of)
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
    searches: tuple[Pass, ...] = ()
    """An estimate for each call of WebSearch that was answered."""
    side_requests: tuple[Pass, ...] = ()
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
    def unlogged_compactions(self) -> Sequence[Compaction]:
        """The compactions that the log lacks. They are the earliest, since only newer clients keep one."""
        logged = sum(request.kind == PassKind.SUMMARY for request in self.side_requests)
        return self.compactions[: max(len(self.compactions) - logged, 0)]

    @property
    def is_junk(self) -> bool:
        """Whether it has damaged lines and nothing else."""
        is_blank = self.prompt is None and isnan(self.ended_s) and not self.usage.billing
        return is_blank and self.bad_lines > 0


def is_error_text(text: str | None) -> bool:
    """Return whether a result opens as the client's errors do. One that merely mentions an error does not."""
    return bool(text and _ERROR_OPENING.match(text))
