"""What a comparison found, as facts. Its verdict is made from these alone."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from wfsim.model.spread import Spread

NEGLIGIBLE = 0.03
"""A difference of less than this share counts as none."""


@dataclass(frozen=True, kw_only=True)
class Win:
    """The best row in cost or in time, against another. Rows go by their labels."""

    winner: str
    tied: tuple[str, ...]
    """The later rows that cannot be told from the winner."""
    against: str
    ratio: Spread
    """The lowest of the winner and those tied with it, over the other, trial by trial."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The findings about the rows of several workflows, or of `--vary`."""

    items: tuple[float, ...] | None
    """Each row's items, where the rows do different amounts of work."""
    is_any_likely_to_finish: bool
    contenders: tuple[str, ...]
    """The rows that finish about as often as the surest."""
    left_out: dict[str, float]
    """The other rows, each with its chance to finish."""
    failing: dict[str, float]
    """The rows that are left out since many more of their agents fail, each with the share that do."""
    partly_priced: tuple[str, ...]
    """The rows that are left out since they have calls with no price, which the others have not."""
    stopped: dict[str, float]
    """Each row's chance of a stop at the plugin's cap, where the rows differ in that. A stop bars no row from a win."""
    cheapest: Win | None
    """None if no contender is clearly cheaper than another."""
    fastest: Win | None
    are_costs_alike: bool
    """Whether the contenders cost nearly the same, trial by trial. With no winner they may still differ widely."""
    are_times_alike: bool
    has_few_trials: bool
    """Whether the trials are so few that a real difference could pass for a tie."""

    @property
    def is_per_item(self) -> bool:
        """Whether the rows are judged by the item, since they do different amounts of work."""
        return self.items is not None


class Saving(Enum):
    """Whether batching saves money, however fast a batch's cost turns out to grow with its items."""

    SURE = auto()
    OPEN = auto()
    NONE = auto()


@dataclass(frozen=True, kw_only=True)
class BestBatching:
    """The guideline that does the same work for least, against the workflow as written."""

    guideline: str
    saving: Saving
    usd_ratio: Spread
    """Over the workflow as written, trial by trial."""
    seconds_ratio: float | None
    """None where the workflow as written is cut short too often for its time to be a measure."""


class NoBatching(Enum):
    """Why no batched row can be recommended."""

    UNLIKELY_TO_FINISH = auto()
    ONLY_CAPPING_FITS = auto()
    NOTHING_FITS = auto()


@dataclass(frozen=True, kw_only=True)
class BestCapping:
    """The guideline that leaves least work out, against the workflow as written."""

    guideline: str
    work_share: float
    usd_per_item_ratio: float


@dataclass(frozen=True, kw_only=True)
class GuidelineFindings:
    """The findings about the rows of `--guidelines`."""

    agents: float
    """Of the whole job as written, in the median run."""
    finish_chance: float
    """As written."""
    met: tuple[str, ...]
    """The guidelines that it fits as written."""
    batching: BestBatching | NoBatching | None
    """None where batching is not needed, or not modelled."""
    capping: BestCapping | None
