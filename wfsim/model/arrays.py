"""Array types, tables that are kept as an array for each column, and operations on rows that NumPy lacks."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Keys: TypeAlias = NDArray[np.uint64]


def starts(counts: Ints) -> Ints:
    """Return where each run begins when runs of these lengths lie end to end: [2, 0, 3] -> [0, 2, 2]."""
    return np.asarray(counts.cumsum() - counts)


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """Return each row's run and its place in that run: [2, 0, 3] -> [0, 0, 2, 2, 2], [0, 1, 0, 1, 2]."""
    owner = np.arange(len(counts)).repeat(counts)
    place = np.arange(len(owner)) - starts(counts).repeat(counts)
    return owner, place


def totals(group: Ints, values: NDArray[Any], groups: int) -> Floats:
    """Return the sum of the values in each group."""
    return np.bincount(group, weights=values, minlength=groups).astype(np.float64, copy=False)


def run_totals(counts: Ints, values: Floats) -> Floats:
    """Return the sum of each run along the last axis: [2, 0, 3] and [1, 1, 2, 2, 2] -> [2, 0, 6]."""
    # `reduceat` would give an empty run its neighbour's first value. A slice is quicker than indexes.
    filled = slice(None) if counts.all() else np.flatnonzero(counts)
    firsts = starts(counts)[filled]
    sums = np.zeros((*values.shape[:-1], len(counts)))
    for row, row_of_sums in zip(np.atleast_2d(values), np.atleast_2d(sums), strict=True):
        if row.any():  # most runs have no token at all in two of the five classes
            row_of_sums[filled] = np.add.reduceat(row, firsts)
    return sums


def running_totals(group: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """Return a cumulative sum that starts again with each group. Rows must be sorted by group."""
    running = values.cumsum()
    before = running - values
    first_of_group = group.searchsorted(group)
    return np.asarray(running - before[first_of_group])


def is_among(keys: Keys, sorted_keys: Keys) -> Bools:
    """Return which keys are among the sorted ones. On NumPy 2.0.0, `np.isin` overflows on keys above 2**63."""
    if not len(sorted_keys):
        return np.zeros(len(keys), np.bool_)
    nearest = sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip")
    return np.asarray(nearest == keys)


@dataclass(frozen=True)
class Columns:
    """Arrays of one length, whose last axis runs over the rows. A column may be Columns of its own."""

    def take(self, rows: Ints | Bools) -> Self:
        """Return only these rows, of every column."""
        columns = {}
        for field in fields(self):
            column = getattr(self, field.name)
            columns[field.name] = column.take(rows) if isinstance(column, Columns) else column[..., rows]
        return replace(self, **columns)
