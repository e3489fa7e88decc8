"""Random numbers that depend only on what they are for.

A draw is a hash of the seed, the trial, the agent's id and a purpose, never the next number of a stream.
Two what-ifs therefore share their luck, and any trial can be rebuilt alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from hashlib import blake2b
from statistics import NormalDist

import numpy as np

from wfsim.model.arrays import Floats, Ints, Keys

RUN_FACTORS = ("run.size", "run.context")
"""Factors that every workflow has, and that take the best dimensions of the Halton sequence."""

_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71)
_BLOCK = 1024
_QUANTILE_BITS = 12
_SMALL_MEAN = 24.0
# As arrays, since converting a Python int costs more than the operation does on a small batch.
_MIXING = [
    (np.array(shift, np.uint64), np.array(multiplier, np.uint64))
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
]
_LAST_SHIFT = np.array(31, np.uint64)


@lru_cache(maxsize=1 << 16)
def key_of(text: str) -> np.uint64:
    """A key for a name, the same in every process."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def mix(keys: Keys, salt: Keys | np.uint64) -> Keys:
    """New keys that are independent of the old: the SplitMix64 finaliser."""
    mixed = keys + salt
    for shift, multiplier in _MIXING:
        mixed ^= mixed >> shift
        mixed *= multiplier
    mixed ^= mixed >> _LAST_SHIFT
    return mixed


def mix_index(keys: Keys, index: Ints) -> Keys:
    """The keys of numbered children."""
    return mix(keys, (index + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def uniform(keys: Keys, purpose: str) -> Floats:
    """A number strictly between 0 and 1 for each key."""
    return ((mix(keys, key_of(purpose)) >> 12).view(np.int64) + 0.5) * 2.0**-52


def normals(keys: Keys, purpose: str) -> Floats:
    """Four independent standard normals for each key, as four rows."""
    pieces = mix(keys, key_of(purpose)).astype("<u8", copy=False).view("<u2").reshape(-1, 4).T
    return np.asarray(_normal_quantiles().take(pieces >> (16 - _QUANTILE_BITS)))


def poisson(mean: Floats, chance: Floats) -> Floats:
    """Counts by inverse CDF, so that a higher mean never gives fewer."""
    z = _normal_at(chance)
    counts = np.maximum(np.floor(mean + np.sqrt(mean) * z + (z * z + 2) / 6), 0)  # Cornish-Fisher
    rows = np.flatnonzero(mean < _SMALL_MEAN)
    counts[rows] = 0
    mean, term = mean[rows], np.exp(-mean[rows])
    left = chance[rows] - term
    for count in range(1, 100):
        more = np.flatnonzero(left > 0)
        if not len(more):
            break
        rows, mean = rows[more], mean[more]
        counts[rows] = count
        term = term[more] * mean / count
        left = left[more] - term
    return counts


def rounded(value: Floats, chance: Floats) -> Floats:
    """Round up with the chance of the fraction: whole numbers stay, and the mean is kept."""
    return np.floor(value.round(9) + chance)


class Draws:
    """The luck of a batch of trials. A `row` elsewhere is an index into `trials`."""

    def __init__(self, seed: int, trials: Ints, factors: Sequence[str] = ()) -> None:
        self.seed, self.trials, self.factors = seed, trials, factors
        self.keys = _trial_keys(seed, trials)
        self._bases = dict(zip(dict.fromkeys((*RUN_FACTORS, *factors)), _PRIMES, strict=False))
        self._blocks = sorted(set((trials // _BLOCK).tolist()))
        self._places = np.searchsorted(self._blocks, trials // _BLOCK) * _BLOCK + trials % _BLOCK
        self._drawn: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self.trials)

    def factor(self, name: str) -> Floats:
        """A standard normal for each trial: something unknown that the whole trial shares.

        The first factors come from a scrambled Halton sequence, which steadies the quantiles.
        In trial 0 every factor is at its median, which makes it the one to trace.
        """
        if name not in self._drawn:
            if name in self._bases:
                blocks = [_halton(self.seed, self._bases[name], block) for block in self._blocks]
                values = np.concatenate(blocks)[self._places]
            else:
                values = normals(self.keys, name)[0]
            self._drawn[name] = np.where(self.trials == 0, 0.0, values)
        return self._drawn[name].copy()


def _trial_keys(seed: int, trials: Ints) -> Keys:
    return mix_index(np.full(len(trials), key_of(f"seed {seed}")), trials)


@cache
def _normal_quantiles() -> Floats:
    size, normal = 1 << _QUANTILE_BITS, NormalDist()
    return np.array([normal.inv_cdf((step + 0.5) / size) for step in range(size)])


def _normal_at(chance: Floats) -> Floats:
    return _normal_quantiles()[(chance * (1 << _QUANTILE_BITS)).astype(np.int64)]


@lru_cache(maxsize=128)
def _halton(seed: int, base: int, block: int) -> Floats:
    """One dimension for a block of trials, with each digit's values permuted by the seed."""
    index = np.arange(block * _BLOCK, (block + 1) * _BLOCK)
    digit_keys = _trial_keys(seed, np.arange(base))
    chance, width = np.zeros(_BLOCK), 1.0
    while width > 2.0**-_QUANTILE_BITS / base:
        width /= base
        index, digit = np.divmod(index, base)
        chance += mix(digit_keys, key_of(f"halton {base} {width}")).argsort()[digit] * width
    return _normal_at(chance + width / 2)
