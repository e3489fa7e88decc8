"""What is known of a real run at one moment, and where it is heading."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal, TypeAlias

from wfsim.bill.run import Inspection
from wfsim.model.notice import Notice
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import Spread

RunStatus: TypeAlias = Literal["running", "silent", "completed", "failed", "killed"]
"""A silent run has not ended, but nothing seems to be working on it."""
Obstacle: TypeAlias = Literal["agent_cap", "item_cap", "prompt_too_long", "uncaught_throw"]
"""What keeps a run from doing its whole job, named as in an estimate's `chance`."""
Cause: TypeAlias = Literal["worktree", "cannot_continue", "failure", "edit", "old_client"]
"""Why a resume begins an agent anew: it is stopped in a worktree, it has done what rules out continuing it, it came
after a failed one, an edit changed it or what came before it, or the client is old."""


@dataclass(frozen=True)
class StageProgress:
    """How far one stage has come."""

    name: str
    agents_done: int
    agents_running: int
    spent_usd: float
    agents: Spread
    usd: Spread
    """Like `agents`, at the end of the run."""


@dataclass(frozen=True)
class Repeat:
    """The agents of one stage whose work a resume does again, for one cause."""

    stage: str
    cause: Cause
    agents: int
    usd: float
    """What they have cost so far, which is paid again."""


@dataclass(frozen=True)
class Resume:
    """What a relaunch would keep and cost, if the run were stopped now or as it was stopped."""

    usd: Spread
    """The cost to finish, with the repeats and another try of each failed agent."""
    seconds: Spread
    agents: Spread
    """Those that it starts or continues."""
    agents_kept: int
    """The finished agents whose results are replayed."""
    repeats: tuple[Repeat, ...]


@dataclass(frozen=True)
class CutShort:
    """Why a run will probably not do its whole job, and how large that job is."""

    cause: Obstacle
    """The likeliest. A warning with this code says it in words."""
    job_usd: Spread
    """What all the work would cost if no limit stopped it, with what has been spent."""
    job_agents: Spread


@dataclass(frozen=True)
class Surprise:
    """A length that real results have put outside the range that the launch assumed."""

    stage: str
    """The one that returned it."""
    key: str
    """Its input, as `--set` takes it."""
    noun: str
    """What it counts, such as `files`."""
    actual: float
    expected: float
    is_per_agent: bool
    """Both figures are means for each of the stage's agents."""


@dataclass(frozen=True)
class EarlierForecast:
    """What was expected of a run before, to set its bill against."""

    source: Literal["launch", "watch"]
    """The hook made it at the launch, or it was the first of this watch."""
    usd: Spread
    agents_done: int = 0


@dataclass(frozen=True, kw_only=True)
class LiveForecast:
    """A run so far, and at its end. Figures cover all of its launches."""

    run: str
    name: str
    status: RunStatus
    spent_usd: float
    elapsed_s: float
    quiet_s: float
    """Since the run last wrote to a file."""
    agents_done: int
    agents_failed: int
    agents_running: int
    agents_to_come: Spread
    usd: Spread
    """Like `seconds` and `agents`, for the whole run. Once it has ended, that is what it came to."""
    seconds: Spread
    agents: Spread
    rest_usd: Spread
    """What finishing would cost: from now on or, for a run that is over and has `resume`, by a relaunch."""
    finish_chance: float = 1.0
    """That the script returns and no limit takes work from it: in this launch or, after a kill, in the next."""
    cut_short: CutShort | None = None
    """There if that is less likely than not. `usd` and `agents` then cover only what the run gets to do."""
    is_floor: bool
    """There is no usable script, so the figures leave out every agent that has not started."""
    stages: tuple[StageProgress, ...]
    surprises: tuple[Surprise, ...] = ()
    """The one that adds most agents first."""
    resume: Resume | None = None
    """Always there for a run that is killed or silent, and for any other on request."""
    earlier: EarlierForecast | None = None
    warnings: tuple[Notice, ...] = ()
    bill: Inspection = field(repr=False)
    """What it has spent, as `inspect` gives it."""

    @property
    def has_ended(self) -> bool:
        """Whether its last launch is over."""
        return self.status not in ("running", "silent")

    @property
    def rest_s(self) -> float:
        """How much longer it will typically take."""
        return max(self.seconds.p50 - self.elapsed_s, 0)

    def later(self, elapsed_s: float, quiet_s: float) -> LiveForecast:
        """Return the same forecast at a later moment, by which the run has done nothing more."""
        waited_s = elapsed_s - self.elapsed_s
        seconds = Spread(*(round(value + waited_s, 3) for value in astuple(self.seconds)))
        return replace(self, elapsed_s=round(elapsed_s, 3), quiet_s=round(quiet_s, 3), seconds=seconds)

    def to_json(self) -> dict[str, Any]:
        """Return every field but the bill."""
        return attributes_as_json(self, *(name for name in vars(self) if name != "bill"))
