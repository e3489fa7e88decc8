"""Which agents fail in a launch. Settled with the Plan, because a failed agent's lists are empty."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, Keys, is_among
from wfsim.model.draws import Draws, uniform
from wfsim.model.plan import Fate
from wfsim.model.roles import Calibration
from wfsim.model.stage import Stage


def _no_keys() -> Keys:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Failures:
    """The failures of one launch."""

    calibration: Calibration
    schema_attempts: int
    launch: int = 0
    """Each launch has luck of its own."""
    at_given_rates: bool = True
    """Whether agents fail at the rates that the user gave."""
    at_default_rate: bool = True
    """Whether the others fail as often as real agents do."""
    forced: Keys = field(default_factory=_no_keys)
    """The keys of the calls that `--fail` names."""
    done: Keys = field(default_factory=_no_keys)
    """Sorted keys of calls that an earlier launch finished. They may be replayed, so they keep their lists."""

    def without_chance(self) -> Failures:
        """Return a copy in which no agent fails unless it is `forced` to."""
        return replace(self, at_given_rates=False, at_default_rate=False)

    def fates(self, stage: Stage, draws: Draws, row: Ints, key: Keys) -> Ints:
        """Return how each of a stage's calls ends, given its trial's `row` and its `key`."""
        fates = np.full(len(key), Fate.SUCCEEDS, np.int64)
        if stage.options.schema_miss_rate:
            fates[self.schema_misses(stage, draws, row, key) >= self.schema_attempts] = Fate.THROWS
        rate = self._failure_rate(stage, draws)
        if rate is not None:
            fates[uniform(key, f"failure {self.launch}") < rate[row]] = Fate.FAILS_PARTWAY
        if len(self.forced):
            fates[is_among(key, np.sort(self.forced))] = Fate.FAILS_AT_ONCE
        return fates

    def schema_misses(self, stage: Stage, draws: Draws, row: Ints, key: Keys) -> Floats:
        """Return how many of each call's answers in a row would miss the schema."""
        given = stage.options.schema_miss_rate
        if given is None or not self.at_given_rates:
            return np.zeros(len(key))
        rate = given.draw(draws, f"{stage.name}.schema_miss_rate")
        log_rate = np.log(rate.clip(1e-300, 1 - 1e-16))  # neither infinite nor zero
        misses: Floats = np.floor(np.log(uniform(key, f"schema {self.launch}")) / log_rate[row])
        return misses

    def was_done(self, key: Keys) -> Bools:
        """Return which of these calls an earlier launch finished."""
        return is_among(key, self.done)

    def _failure_rate(self, stage: Stage, draws: Draws) -> Floats | None:
        """Return each trial's chance that an agent of the stage fails, or None if none does."""
        given = stage.options.failure_rate
        if given is not None:
            return given.draw(draws, f"{stage.name}.failure_rate") if self.at_given_rates else None
        if stage.options.usage.is_exact or not self.at_default_rate:
            return None
        sd = self.calibration.failure_sd
        bad_luck = np.exp(sd * draws.factor(f"(launch {self.launch})") - sd * sd / 2)  # its mean is 1
        return self.calibration.failure_rate * bad_luck
