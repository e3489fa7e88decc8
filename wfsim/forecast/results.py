"""What a forecast says: an Estimate and its parts."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from wfsim.forecast.assumptions import assumptions_of, batching_assumptions
from wfsim.forecast.job import NEAR_ZERO_USD, Cost, Job
from wfsim.forecast.outcomes import Outcomes
from wfsim.model.arrays import Floats
from wfsim.model.inputs import Assumption
from wfsim.model.notice import Notice
from wfsim.model.overrides import set_flag
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.spread import Spread, tidy
from wfsim.model.windows import Window
from wfsim.model.workflow import Workflow

LIKELY = 0.9
"""The chance to finish from which a workflow counts as sound, or as within a budget."""

CHEAPER_FAMILY = {"fable": "opus", "opus": "sonnet", "sonnet": "haiku"}
"""The model that an Advice or an edit may put in the place of each."""

_EXAMPLE_ITEMS = 50


@dataclass(frozen=True)
class WindowShare:
    """How much of one usage window a job takes, and whether it fits in what is left."""

    kind: str
    """`five_hour` or `seven_day`."""
    usd_per_percent: float
    share: Spread
    """Of a whole window."""
    left: float | None
    """The share that was unused at the last reading. None if the window has reset since."""
    fits_chance: float
    """That the window does not run out under the job. Where `left` is None, it is taken to be empty."""


def window_share(window: Window, usd: Floats, seconds: Floats) -> WindowShare:
    """Return a job's share of a window, given each trial's cost and time. It spends at an even pace."""
    share = usd / (100 * window.usd_per_percent)
    left = None if window.used is None else max(1 - window.used, 0)

    run_s = np.maximum(seconds, 1)
    resets_in_s = window.length_s if window.resets_in_s is None else window.resets_in_s
    in_this_window = share * np.minimum(resets_in_s / run_s, 1)
    in_the_next = np.minimum(share - in_this_window, share * window.length_s / run_s)
    room = 1 if left is None else left
    fits = (in_this_window <= room) & (in_the_next <= 1)
    return WindowShare(
        kind=window.kind,
        usd_per_percent=tidy(window.usd_per_percent),
        share=Spread.of(share),
        left=None if left is None else tidy(left),
        fits_chance=tidy(fits.mean()),
    )


@dataclass(frozen=True)
class TokenForecast:
    """The tokens of one launch, by class."""

    input: Spread
    cache_write: Spread
    cache_read: Spread
    output: Spread
    billed: Spread
    """The four above together."""
    displayed: Spread
    """What /workflows shows: the agents' last contexts."""


@dataclass(frozen=True)
class Chances:
    """The share of runs in which each thing happens."""

    finishes: float
    """The script returns, and no limit takes work from it."""
    agent_cap: float
    item_cap: float
    budget: float
    usage_limit: float
    large_workflow_warning: float
    agent_failure: float
    """At least one agent fails."""
    uncaught_throw: float
    prompt_too_long: float


@dataclass(frozen=True)
class StageForecast:
    """One stage's part in a launch."""

    name: str
    model: str
    agents: Spread
    usd: Spread
    usd_each: float | None
    """The mean cost of one of its agents, in the whole job."""
    role: str
    read_tokens: float
    """Other agents' results in the prompt of one of its agents, on average."""
    measured: bool
    """Whether real agents, a pilot's or those of earlier runs, decide most of its size."""
    items_each: float
    """How many items one of its agents takes, on average."""


@dataclass(frozen=True)
class WorstCase:
    """What only 1 run in 100 exceeds."""

    usd: float
    seconds: float
    job_usd: float
    """Of the whole job, as if no limit cut a run short."""


@dataclass(frozen=True)
class SuggestedCap:
    """A value for `--max-budget-usd` that seldom stops a sound run."""

    usd: float
    chance: float
    """That a run meets it."""
    command: str


@dataclass(frozen=True)
class Finishing:
    """What it costs to relaunch until no agent has failed."""

    usd: Spread
    """Over all runs: the whole job, however many launches it takes."""
    relaunch_chance: float
    gives_up_chance: float
    """That agents still fail after `limits.MOST_RELAUNCHES`."""


@dataclass(frozen=True)
class OversizedRuns:
    """The whole job of only those runs that a limit on agents or items cuts short."""

    usd: Spread
    agents: Spread
    work_share: float
    """How much of its whole job's cost a run gets through, on average over all runs."""
    all_runs_usd: Spread
    """With the runs that meet no limit, too."""
    stage_usd: tuple[float, ...]
    """The mean cost of each stage, in the order of `Estimate.stages`."""
    stage_agents: tuple[float, ...]


@dataclass(frozen=True)
class Split:
    """A job that is too large for one run, as equal runs that each fit."""

    runs: int
    items: int
    """In each run."""
    total_items: int
    usd: Spread
    """Of all the runs: the whole job, and the agents that each run repeats."""
    seconds: Spread
    """Of all the runs, one after another, with the waits for a usage window to reset."""
    limited_by: str
    """`agent_cap`, `item_cap` or `usage_limit`."""

    @property
    def is_size_unsure(self) -> bool:
        """Whether a run of the plan may well take more than its usage window."""
        return self.limited_by == "usage_limit" and not self.usd.is_point


@dataclass(frozen=True)
class CostAtSize:
    """The whole job, with a list of one length."""

    items: int
    usd: Spread
    agents: float
    """On average."""


@dataclass(frozen=True)
class OpenList:
    """A list that nothing bounds, such as "every file that ...", with the price of an item."""

    key: str
    """As `--set` takes it."""
    assumed: str
    """The placeholder that the forecast's other figures rest on."""
    usd_per_item: Spread
    """What each further item adds to a long list."""
    agents_per_item: float
    most_items: int
    """The longest that it can sensibly be: where the agent cap ends the run, and no more than one fan-out takes.

    A list that starts no agents ends a little past its assumed range.
    """
    at_sizes: tuple[CostAtSize, ...]
    """The lengths that were simulated, the shortest first."""

    def high_usd_at(self, items: int) -> float:
        """Return the high cost (p90) of the job at a length: on the line between two that were simulated.

        Past the longest, the last stretch carries on. The line never falls.
        """
        high_usd = self.at_sizes[0].usd.p90
        for shorter, longer in pairwise(self.at_sizes):
            usd_per_item = max(longer.usd.p90 - high_usd, 0) / (longer.items - shorter.items)
            end = items if longer is self.at_sizes[-1] else min(items, longer.items)
            high_usd += usd_per_item * max(end - shorter.items, 0)
        return tidy(high_usd)

    @property
    def most_usd(self) -> float:
        """Return the high cost of the job with the longest list that is priced."""
        return self.high_usd_at(self.most_items)

    @property
    def example_flag(self) -> str:
        """Return a flag that gives the list a length, and that runs as it stands."""
        return set_flag(self.key, min(_EXAMPLE_ITEMS, self.most_items))


@dataclass(frozen=True)
class BudgetRisk:
    """What becomes of the runs that `max_budget_usd` kills."""

    kill_chance: float
    overshoot_usd: Spread
    lost_usd: Spread
    """Spent on agents that returned nothing."""
    work_left_share: Spread
    """Of the whole job's cost."""


@dataclass(frozen=True)
class CapRisk:
    """What the plugin's cap does. The spreads are over the runs that it stops, and None if it stops none."""

    usd: float
    chance: float
    unstopped_chance: float
    """That a run finishes with no stop."""
    spent_usd: Spread | None = None
    """By the stop, with the requests that were in flight."""
    rest_usd: Spread | None = None
    """Of all that is left of the job, with what a relaunch on a cold cache pays for again."""
    total_usd: Spread | None = None


@dataclass(frozen=True)
class WindowUse:
    """How a job stands against a subscription's usage limit."""

    share: Spread
    """What the whole job takes of one whole usage window, beyond what was already used."""
    wait_chance: float
    fail_chance: float
    wait_s: Spread | None


@dataclass(frozen=True)
class PeakMinute:
    """The busiest minute of a launch, against one rate limit."""

    model: str
    measure: str
    limit: float
    peak: Spread

    @property
    def high_load(self) -> float:
        """Return the high peak (p90) as a share of the limit."""
        return self.peak.p90 / self.limit


@dataclass(frozen=True)
class RateRisk:
    """How a launch stands against an API organisation's rate limits."""

    chance: float
    """That some minute asks for more than a limit."""
    peaks: tuple[PeakMinute, ...]
    safe_concurrency: int | None
    """The most slots that stay within every limit in 9 runs of 10; None if even one does not."""


@dataclass(frozen=True)
class Advice:
    """A change worth trying, with its cost and time as ratios to the forecast's."""

    flag: str
    """Ready to paste."""
    usd_ratio: float
    seconds_ratio: float
    key: str
    value: str
    """With `key`, what the flag sets."""
    caveat: str = ""


@dataclass(frozen=True)
class Estimate:
    """The forecast of one workflow. It has two costs, `launch` and `job`, and each other sum is a view of those."""

    launch: Cost = field(compare=False)
    """What one launch spends, up to wherever it ends."""
    job: Job = field(compare=False)
    """What all the work takes. Headlines, comparisons and gates go by this: a run cut short is no bargain."""
    trials: int
    seed: int
    tokens: TokenForecast
    usd_by_token_class: dict[str, float]
    chance: Chances
    stages: tuple[StageForecast, ...]
    suggested_cap: SuggestedCap | None
    """None if most runs are too large to finish under any cap."""
    to_finish: Finishing
    budget: BudgetRisk | None
    usage_limit: WindowUse | None
    rate_limit: RateRisk | None
    advice: tuple[Advice, ...]
    warnings: tuple[Notice, ...]
    workflow: Workflow = field(repr=False, compare=False)
    outcomes: Outcomes = field(repr=False, compare=False)
    """Each trial's figures, as NumPy columns."""
    cap: CapRisk | None = None
    split: Split | None = None
    open_ended: tuple[OpenList, ...] = ()
    """The one that could cost most comes first."""
    unexpected: Estimate | None = field(default=None, repr=False, compare=False)
    """For a gate that it would pass: the forecast without the expected lengths and shares that may have lowered it."""

    @property
    def usd(self) -> Spread:
        """Return the dollars of one launch."""
        return self.launch.spread_usd

    @property
    def seconds(self) -> Spread:
        """Return the time of one launch."""
        return self.launch.spread_seconds

    @property
    def agents(self) -> Spread:
        """Return the agents of one launch."""
        return self.launch.spread_agents

    @property
    def worst_case(self) -> WorstCase:
        """Return what only 1 run in 100 exceeds."""
        return WorstCase(self.launch.worst_usd, self.launch.worst_seconds, job_usd=self.job.worst_usd)

    @cached_property
    def without_limits(self) -> OversizedRuns | None:
        """Return the job of the runs that are too large for one launch, or None if there is none."""
        job = self.job
        if not job.outgrows.any():
            return None
        return OversizedRuns(
            usd=Spread.of(job.usd[job.outgrows]),
            agents=Spread.of(job.agents[job.outgrows]),
            work_share=tidy(1 - (job.beyond_usd / np.maximum(job.usd, NEAR_ZERO_USD)).mean()),
            all_runs_usd=job.spread_usd,
            stage_usd=tuple(map(tidy, job.stage_usd[:, job.outgrows].mean(axis=1))),
            stage_agents=tuple(map(tidy, job.stage_agents[:, job.outgrows].mean(axis=1))),
        )

    @property
    def unstopped_chance(self) -> float:
        """Return the chance that one launch finishes, where a stop at the plugin's cap counts against it too."""
        if self.cap:
            return self.cap.unstopped_chance
        return self.chance.finishes

    @property
    def suggested_max_budget_usd(self) -> float | None:
        """Return the suggested cap's dollars."""
        if self.suggested_cap is None:
            return None
        return self.suggested_cap.usd

    @cached_property
    def assumptions(self) -> tuple[Assumption, ...]:
        """Return what the forecast rests on, each with its source."""
        largest_batch = max((stage.items_each for stage in self.stages), default=1)
        return (*assumptions_of(self.workflow), *batching_assumptions(largest_batch))

    @cached_property
    def windows(self) -> tuple[WindowShare, ...]:
        """Return the whole job's share of each window that is known. A `usage_limit` that is given replaces them."""
        if self.usage_limit:
            return ()
        return tuple(window_share(own, self.job.usd, self.job.seconds) for own in self.workflow.windows)

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim estimate --json` prints."""
        answer: dict[str, Any] = {"name": self.workflow.name}
        answer |= attributes_as_json(self, "usd", "seconds", "agents", "worst_case", "trials", "seed")
        answer |= attributes_as_json(self, "tokens", "usd_by_token_class", "chance", "stages")
        answer |= attributes_as_json(self, "suggested_cap", "to_finish", "without_limits", "budget")
        answer |= attributes_as_json(self, "usage_limit", "rate_limit", "advice", "cap", "split")
        answer |= attributes_as_json(self, "open_ended", "suggested_max_budget_usd")
        answer |= attributes_as_json(self, "warnings", "assumptions", "windows")
        answer["job"] = self.job.to_json([stage.name for stage in self.stages])
        answer["earlier_runs"] = list(self.workflow.earlier_runs)
        if self.workflow.sites:
            answer["sites"] = as_json(self.workflow.sites)
        return answer
