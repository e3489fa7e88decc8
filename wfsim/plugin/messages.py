"""What the plugin's mod sends to `wfsim plugin`, and what it gets back. claude-plugin/mod/python.js is the sender."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from wfsim.store.readings import WindowReading

CapKind = Literal["run", "session", "five_hour", "seven_day"]
LimitKind = Literal["ask_over", "deny_over"]
Worths = Mapping[str, float]
"""The dollars in 1% of each window whose size has been learnt."""


class Cap(BaseModel):
    """One of the user's caps. `limit` and `used` are dollars, or percent for a window."""

    kind: CapKind
    limit: float
    used: float
    resets_in_s: float | None = None

    @property
    def is_window(self) -> bool:
        """Whether it is a cap on a subscription's window."""
        return self.kind not in ("run", "session")

    def left_usd(self, worths: Worths) -> float | None:
        """Return the dollars that it leaves, or None if that is unknown."""
        if not self.is_window:
            return self.limit - self.used
        if self.kind not in worths:
            return None
        return (self.limit - self.used) * worths[self.kind]

    def is_passed_by(self, more_usd: float, more_s: float, worths: Worths) -> bool:
        """Return whether some more work is known to pass it. A window takes only the dollars before its reset."""
        left_usd = self.left_usd(worths)
        if self.resets_in_s is not None and self.resets_in_s < more_s:
            more_usd *= self.resets_in_s / more_s
        return left_usd is not None and more_usd > left_usd


class WrittenLimit(BaseModel):
    """A limit on the forecast as someone wrote it, and where. Of several of one kind, the lowest holds."""

    kind: LimitKind
    text: str
    setting: str


class Limit(BaseModel):
    """A limit on the forecast, in dollars."""

    kind: LimitKind
    usd: float
    setting: str


class Size(BaseModel):
    """How large a launch was thought to be when it was let through."""

    usd: float = 0
    agents: float = 0


class ModelAnswer(BaseModel):
    """What a model replied to the question about sizes, and its tokens by the API's names."""

    text: str
    usage: dict[str, Any]


class Sizing(BaseModel):
    """What the mod knows of a script's sizes. `outcome` is None unless it has just asked the model."""

    sizes: dict[str, float] = {}
    outcome: Literal["answered", "late", "failed"] | None = None
    usd: float = 0


class LaunchRequest(BaseModel):
    """A launch that is about to be made: first to be sized, and then to be priced."""

    moment: Literal["sizing", "launch"]
    event: dict[str, Any]
    """In the form in which the hook gets it."""
    known: list[str] = []
    """The digests of the scripts whose sizes the mod has kept."""
    answer: ModelAnswer | None = None
    sizing: Sizing = Sizing()
    caps: list[Cap] = []
    limits: list[WrittenLimit] = []
    readings: list[WindowReading] = []


@dataclass(frozen=True, kw_only=True)
class Price:
    """The reply to a launch."""

    line: str
    headline: str
    """The cost and the time alone, for the approval dialog."""
    fit: str
    """How it stands against the caps."""
    decision: Literal["ask", "deny"] | None
    reason: str
    advice: str
    """For Claude, with a refusal."""
    limits: list[Limit]
    size: Size
    may_not_fit: bool


class RunRequest(BaseModel):
    """A run as the mod sees it, at a moment that needs a forecast or words."""

    moment: Literal["progress", "question", "stop", "end"]
    name: str
    folder: Path
    transcript: Path
    session_id: str = ""
    """The conversation that launched it."""
    call_id: str = ""
    sizes: dict[str, float] = {}
    spent_usd: float
    """By the client's prices, over every launch of this work. That can be more than the run's folder holds."""
    earlier_usd: float = 0
    """The part of that which earlier launches spent."""
    has_completed: bool = False
    caps: list[Cap] = []
    limits: list[Limit] = []
    approved: Size = Size()
    about: CapKind | LimitKind | None = None
    """What a question or a stop is about."""
    is_early: bool = False
    """That has not been reached, and is only forecast to be."""
    windows: dict[str, float] = {}
    """The percent used of each window."""
    readings: list[WindowReading] = []

    @property
    def launch_usd(self) -> float:
        """What this launch alone has spent."""
        return self.spent_usd - self.earlier_usd


@dataclass(frozen=True)
class Risk:
    """A cap that a run will probably pass, or a limit that its forecast is now over."""

    kind: CapKind | LimitKind
    is_sure: bool
    """Even the low figure is over it."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The reply to `progress`."""

    text: str
    """The status line, after its first words."""
    end_usd: float | None
    risks: list[Risk]
    """The gravest first."""
    has_grown: bool
    is_piloted: bool
    """A fan-out that is under way has shown what its agents cost."""
    will_finish: bool


@dataclass(frozen=True)
class Offer:
    """An edit that lets a stopped run finish."""

    words: str
    """What it leaves of the job, and its price."""
    instruction: str
    high_usd: float


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The reply to `question` and `stop`: sentences for the mod to put around its own."""

    why: str
    figures: str
    keeps: str
    offer: Offer | None
    size: Size
    """The high figures of this launch, which whoever lets it go on has agreed to."""
