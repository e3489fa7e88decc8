"""What the plugin's mod sends to `wfsim plugin`, and what it gets back. claude-plugin/mod/python.js is the sender."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from wfsim.store.readings import WindowReading

WindowKind = Literal["five_hour", "seven_day"]
CapKind = Literal["run", "session"] | WindowKind


class Cap(BaseModel):
    """One of the user's caps. `limit` and `used` are dollars, or percent for a window."""

    kind: CapKind
    setting: str
    limit: float
    used: float

    @property
    def is_window(self) -> bool:
        """Whether it is a cap on a subscription's window."""
        return self.kind not in ("run", "session")


class Request(BaseModel):
    """A run as the mod sees it, at a moment that needs words."""

    moment: Literal["progress", "warning", "cap", "stop", "end"]
    name: str
    run_id: str
    folder: Path
    transcript: Path
    session_id: str = ""
    """The conversation in which it runs now. After `/clear` or `/resume` that is not the one that launched it."""
    launch_session_id: str = ""
    call_id: str = ""
    spent_usd: float
    """By the client's prices, over every launch of this work. That can be more than the run's folder holds."""
    has_completed: bool = False
    has_earlier_launches: bool = False
    is_attended: bool = False
    caps: list[Cap] = []
    cap: Cap | None = None
    """The one that a question or a stop is about."""
    needed_usd: float | None = None
    """What the next agent will probably cost, if that cap is not used up but has no room for it."""
    windows: dict[str, float] = {}
    """The percent used of each window."""
    readings: list[WindowReading] = []


@dataclass(frozen=True)
class Reply:
    """The words for a moment. For `progress` also the cost at the end, and a cap that will probably be passed."""

    text: str
    end_usd: float | None = None
    cap_at_risk: CapKind | None = None
