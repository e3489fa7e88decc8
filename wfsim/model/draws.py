"""Random numbers that depend only on what they are for.

A draw is a hash of the seed, the trial, the agent's id and a purpose, never the next number of a stream.
Two what-ifs therefore share their luck, and any trial can be rebuilt alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from hashlib import blake2b
from statistics import NormalDist

import numpy as np

from wfsim.model.arrays import Floats, Ints, Keys

# The names of the factors that a whole run shares. A stage's are `NAME.key` and an input's is its own name,
# so no name that a user chooses can be one of these.
RUN_SIZE = "(size)"
RUN_CONTEXT = "(first context)"
RUN_PACE = "(pace)"
RUN_BATCHING = "(batching)"
RUN_EFFORT = "(effort)"

_USUAL_WEIGHTS = {RUN_SIZE: 0.4, "(opus)": 0.25, "(sonnet)": 0.13, RUN_CONTEXT: 0.13}
"""Roughly how far each of these factors moves the logarithm of a run's cost. Wrong weights only cost steadiness."""
_USUAL_STAGE_WEIGHTS = (0.25, 0.1)
"""The same for the sizes of the two stages that matter most."""
_LESSER_FACTORS = ("usage_limit.usd_per_percent", "(haiku)", "(fable)", RUN_EFFORT, RUN_BATCHING)
_QUANTILE_BITS = 12
_QUANTILES = 1 << _QUANTILE_BITS
"""A normal draw is looked up in a table of this many values."""
_SMALL_MEAN = 24.0
"""Below this mean, a Poisson count is worked out exactly."""
_LARGEST_SMALL_COUNT = 99

# SplitMix64's constants. They are arrays, since converting a Python int costs more than the operation does
# on a small batch.
_MIXING_ROUNDS = (
    (np.array(30, np.uint64), np.array(0xBF58476D1CE4E5B9, np.uint64)),
    (np.array(27, np.uint64), np.array(0x94D049BB133111EB, np.uint64)),
)
_LAST_SHIFT = np.array(31, np.uint64)
_INDEX_STEP = np.uint64(0x9E3779B97F4A7C15)


@lru_cache(maxsize=1 << 16)
def key_of(text: str) -> np.uint64:
    """Return a key for a name, the same in every process."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def mix(keys: Keys, salt: Keys | np.uint64) -> Keys:
    """Return new keys that are independent of the old, by the SplitMix64 finaliser."""
    mixed = keys + salt
    for shift, multiplier in _MIXING_ROUNDS:
        mixed ^= mixed >> shift
        mixed *= multiplier
    mixed ^= mixed >> _LAST_SHIFT
    return mixed


def mix_index(keys: Keys, index: Ints) -> Keys:
    """Return the key of each key's child with this index."""
    salt = (index + 1).astype(np.uint64) * _INDEX_STEP
    return mix(keys, salt)


def uniform(keys: Keys, purpose: str) -> Floats:
    """Return a number strictly between 0 and 1 for each key."""
    top_52_bits = (mix(keys, key_of(purpose)) >> 12).view(np.int64)
    return (top_52_bits + 0.5) * 2.0**-52


def normals(keys: Keys, purpose: str) -> Floats:
    """Return four independent standard normals for each key, as four rows.

    Each comes from 16 of the key's 64 bits, which are cut in the same way on every kind of machine.
    """
    little_endian = mix(keys, key_of(purpose)).astype("<u8", copy=False)
    quarters = little_endian.view("<u2").reshape(-1, 4).T
    places = quarters >> (16 - _QUANTILE_BITS)
    return np.asarray(_normal_quantiles().take(places))


def poisson(mean: Floats, chance: Floats) -> Floats:
    """Return the Poisson count at each cumulative chance, so that a higher mean never gives fewer."""
    z = _normal_at(chance)
    cornish_fisher = mean + np.sqrt(mean) * z + (z * z + 2) / 6
    counts = np.maximum(np.floor(cornish_fisher), 0)
    small = np.flatnonzero(mean < _SMALL_MEAN)
    counts[small] = _exact_poisson(mean[small], chance[small])
    return counts


def _exact_poisson(mean: Floats, chance: Floats) -> Floats:
    """Return Poisson counts by taking the probability of 0, 1, 2... from each chance until none is left."""
    counts = np.zeros(len(mean))
    rows = np.arange(len(mean))
    probability = np.exp(-mean)
    chance_left = chance - probability
    for count in range(1, _LARGEST_SMALL_COUNT + 1):
        unsettled = np.flatnonzero(chance_left > 0)
        if len(unsettled) == 0:
            break
        rows = rows[unsettled]
        counts[rows] = count
        mean = mean[unsettled]
        probability = probability[unsettled] * mean / count
        chance_left = chance_left[unsettled] - probability
    return counts


def rounded(value: Floats, chance: Floats) -> Floats:
    """Round up with the chance of the fraction: whole numbers stay, and the mean is kept."""
    return np.floor(value.round(9) + chance)


class Draws:
    """The luck of a batch of trials. A `row` elsewhere is an index into `trials`.

    `factors` are the names of the workflow's own, those that matter most first.
    """

    def __init__(self, seed: int, trials: Ints, factors: Sequence[str] = ()) -> None:
        self.seed = seed
        self.trials = trials
        self.factors = factors
        self.keys = _trial_keys(seed, trials)

    def __len__(self) -> int:
        return len(self.trials)

    def factor(self, name: str) -> Floats:
        """Return a standard normal for each trial: something unknown that the whole trial shares.

        In trial 0 every factor is at its median, which makes it the one to trace.
        """
        drawn = self._drawn
        if name not in drawn:
            drawn[name] = normals(self.keys, name)[0]
        return np.where(self.trials == 0, 0.0, drawn[name])

    @cached_property
    def _drawn(self) -> dict[str, Floats]:
        """The factors so far, by name. It begins with those that matter most, which come from a lattice."""
        stage_sizes = [name for name in self.factors if name.endswith(".size")]
        weights = _USUAL_WEIGHTS | dict(zip(stage_sizes, _USUAL_STAGE_WEIGHTS, strict=False))
        own = [name for name in self.factors if name not in stage_sizes]
        in_order = [RUN_SIZE, *own[:2], RUN_PACE, *weights, *_LESSER_FACTORS, *self.factors]

        shifts = uniform(_trial_keys(self.seed, np.arange(DIMENSIONS)), "lattice")
        rows = _normal_at(lattice_points(self.trials, shifts))
        factors = dict(zip(dict.fromkeys(in_order), rows, strict=False))
        sizes = turned(np.array([factors[name] for name in weights]), np.array(list(weights.values())))
        return factors | dict(zip(weights, sizes, strict=True))


def _trial_keys(seed: int, trials: Ints) -> Keys:
    seed_keys = np.full(len(trials), key_of(f"seed {seed}"))
    return mix_index(seed_keys, trials)


@cache
def _normal_quantiles() -> Floats:
    """Return the standard normal's value at the middle of each of `_QUANTILES` equal steps of chance."""
    normal = NormalDist()
    return np.array([normal.inv_cdf((step + 0.5) / _QUANTILES) for step in range(_QUANTILES)])


def _normal_at(chance: Floats) -> Floats:
    """Return the standard normal's value at each cumulative chance."""
    places = (chance * _QUANTILES).astype(np.int64)
    return _normal_quantiles()[places]


# Chosen one at a time, each to leave a low weighted P2 discrepancy with 64 to 32,768 points.
_MULTIPLIERS = np.array(
    [
        *(1, 25383, 17735, 7049, 2399, 31653, 31797, 17041, 10637, 24443, 497, 609),
        *(18501, 11863, 1269, 7831, 15313, 14675, 23701, 10527, 29799, 30877, 32061, 6063),
    ]
)
DIMENSIONS = len(_MULTIPLIERS)
"""The first ones are the most even."""
_BITS = 20


def lattice_points(numbers: Ints, shifts: Floats) -> Floats:
    """Return the points with these numbers: a row for each dimension, which is moved by its shift, modulo 1.

    They cover their range more evenly than random ones, so that few trials give steady quantiles. They are those of a
    rank-1 lattice (Hickernell and others, "Extensible lattice sequences", 2000), in an order that makes the first 2,
    4, 8... of them a lattice too.
    """
    bit = np.arange(_BITS)[:, None]
    bits = (numbers >> bit) & 1
    mirrored = (bits / (2 << bit)).sum(axis=0)  # 1, 2, 3, 4... become 1/2, 1/4, 3/4, 1/8...
    return np.asarray((_MULTIPLIERS[:, None] * mirrored + shifts[:, None]) % 1)


def turned(normals: Floats, direction: Floats) -> Floats:
    """Return rows of independent standard normals whose sum, weighted by `direction`, follows the first row given.

    The first row is the most even, so a sum like that one is far steadier than a sum of the rows as they were.
    This is a Householder reflection, which leaves independent standard normals just that.
    """
    mirror = direction / np.sqrt((direction**2).sum())
    mirror[0] -= 1
    mirror = mirror[:, None] / np.sqrt((mirror**2).sum())
    return np.asarray(normals - 2 * mirror * (mirror * normals).sum(axis=0))
