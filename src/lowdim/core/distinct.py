"""Which rows are equal. Methods see each distinct row once, so equal rows share a position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.bits import bits_of, mix
from lowdim.core.errors import InputError
from lowdim.core.inputs import Input
from lowdim.core.kernels import inlined, kernel
from lowdim.core.matrices import float_rows, rows_per_block
from lowdim.core.threads import in_blocks
from lowdim.core.types import Array


@dataclass(frozen=True)
class Distinct:
    """Rows grouped by equality. The groups, called points, are numbered as they first appear."""

    first: Array  # each point's first row
    point_of: Array  # each row's point
    prints: Array  # the rows' fingerprints, sorted by their first word
    print_points: Array  # the point of each of those

    @classmethod
    def of(cls, prints: Array, leaders: Array | None = None) -> "Distinct":
        """Group rows by fingerprint, or by `leaders`, the first row of each row's group."""
        order = np.argsort(prints[:, 0])
        prints = prints.take(order, axis=0)
        starts = np.r_[True, np.logical_or(*(prints[1:] != prints[:-1]).T)]
        if leaders is None:
            leaders = np.empty_like(order)
            firsts = np.minimum.reduceat(order, np.flatnonzero(starts))
            leaders[order] = firsts[np.cumsum(starts) - 1]
        leads = leaders == np.arange(len(leaders))
        point_of = (np.cumsum(leads) - 1)[leaders]
        return cls(np.flatnonzero(leads), point_of, prints[starts], point_of[order[starts]])

    @property
    def counts(self) -> Array:
        return np.bincount(self.point_of)

    def extended(self, prints: Array) -> "Distinct":
        """The grouping after more rows. Earlier points keep their numbers."""
        earlier = np.empty((len(self.first), 2), np.uint64)
        earlier[self.print_points] = self.prints
        return Distinct.of(np.r_[earlier[self.point_of], prints])

    def find(self, prints: Array) -> Array:
        """The point that each fingerprint belongs to, or -1."""
        at = np.searchsorted(self.prints[:, 0], prints[:, 0]).clip(max=len(self.prints) - 1)
        return np.where((self.prints[at] == prints).all(axis=1), self.print_points[at], -1)


def fingerprints(data: Input) -> Array:
    """128 bits a row that depend on its values alone, not on its dtype or sparsity.

    This is the first pass over the data, so it also refuses NaN and infinity.
    """
    values = data.values
    prints = np.empty((values.shape[0], 2), np.uint64)

    def dense(start: int, stop: int) -> int:
        row = _print_dense(float_rows(values, slice(start, stop)), prints[start:stop])
        return row if row < 0 else start + row

    if sp.issparse(values):
        _print_sparse(values.indptr, values.indices, values.data, prints)
        entries = np.flatnonzero(~np.isfinite(values.data))[:1]
        faulty = np.searchsorted(values.indptr, entries, "right") - 1
    else:
        faulty = np.array(in_blocks(dense, len(values), rows_per_block(values)))
    for row in faulty[faulty >= 0]:
        cells = float_rows(values, slice(row, row + 1))[0]
        column = int(np.argmin(np.isfinite(cells)))
        found = "a missing value (NaN)" if np.isnan(cells[column]) else "infinity"
        raise InputError(f"X holds {found} at {data.cell(row, column)}. Drop or fill it first.")
    return prints


@inlined
def _terms(value: Any, key: Any) -> Any:
    """A cell's share of the two words. Zero, of either sign, adds nothing."""
    bits = bits_of(value)
    bits = bits if bits << np.uint64(1) else np.uint64(0)
    low = (bits ^ (bits >> np.uint64(32))) * (key | np.uint64(1))
    low ^= low >> np.uint64(29)
    return low, low * (key + (bits >> np.uint64(40)))


@kernel
def _print_dense(block: Array, prints: Array) -> int:
    """Return the first row that is not finite, or -1."""
    keys = np.empty(block.shape[1], np.uint64)
    for column in range(len(keys)):
        keys[column] = mix(column)
    for row in range(len(block)):
        first = second = np.uint64(0)
        finite = True
        for column in range(len(keys)):
            a, b = _terms(block[row, column], keys[column])
            first, second = first + a, second + b
            finite &= abs(block[row, column]) < np.inf
        if not finite:
            return row
        prints[row, 0], prints[row, 1] = first, second
    return -1


@kernel
def _print_sparse(indptr: Array, columns: Array, values: Array, prints: Array) -> None:
    for row in range(len(prints)):
        first = second = np.uint64(0)
        for entry in range(indptr[row], indptr[row + 1]):
            a, b = _terms(values[entry], mix(columns[entry]))
            first, second = first + a, second + b
        prints[row, 0], prints[row, 1] = first, second
