"""Whether trials are enough: would another seed give nearly the same answer?

The trials are cut into blocks, each of which covers the ranges evenly by itself. How far the blocks disagree gives
a standard error. It comes out a little too high, since blocks make up for one another.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from wfsim.forecast.outcomes import Outcomes
from wfsim.model.arrays import Bools, Floats

_LEAST_BLOCKS = 16
_MOST_ERROR_BY_QUANTILE = {0.5: 0.03, 0.9: 0.042}
"""As shares of the dollars. They keep the true errors within 2.5% and 3.5%."""
_MOST_CHANCE_ERROR = 0.025
_NEARBY = 0.06
"""How far to look on each side of a quantile, to see how fast the dollars rise there."""


def is_steady(rows: Sequence[Outcomes]) -> bool:
    """Return whether the cost and the chance of finishing are steady, on average over the rows of a comparison."""
    return bool(np.mean([_unsteadiness(outcomes) for outcomes in rows]) <= 1)


def _unsteadiness(outcomes: Outcomes) -> float:
    """Return the worst standard error, where 1 is the most that will do."""
    finishes = ~(outcomes.outgrows | outcomes.uncut_breaks)
    return max(_usd_unsteadiness(outcomes.uncut_usd), _share_error(finishes) / _MOST_CHANCE_ERROR)


def _usd_unsteadiness(usd: Floats) -> float:
    """Return the errors of the typical and the high cost as one figure. Each alone is a noisy measure."""
    errors = [_quantile_error(usd, share) / most for share, most in _MOST_ERROR_BY_QUANTILE.items()]
    return math.sqrt(np.mean(np.square(errors)))


def _quantile_error(usd: Floats, share: float) -> float:
    """Return the standard error of a quantile, as a share of it."""
    ordered = np.sort(usd)
    below, quantile, above = (ordered[int(len(usd) * (share + step))] for step in (-_NEARBY, 0, _NEARBY))
    if above == below:
        return 0.0
    rise = (above - below) / ((above + below) / 2)
    return float(_share_error(usd <= quantile) * rise / (2 * _NEARBY))


def _share_error(happens: Bools) -> float:
    """Return the standard error of the share of trials in which something happens."""
    block_size = 2 ** int(math.log2(len(happens) / _LEAST_BLOCKS))  # only a power of two is even by itself
    block_shares = happens.reshape(-1, block_size).mean(axis=1)
    return float(block_shares.std(ddof=1) / math.sqrt(len(block_shares)))
