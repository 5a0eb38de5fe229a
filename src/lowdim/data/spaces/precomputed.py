"""Distances that the caller computed: a full matrix, or a sparse one with missing values."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from lowdim.core.errors import InputError
from lowdim.core.matrices import float_rows, rows_per_block
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.core.validation import Input
from lowdim.data.duplicates import UniqueRows
from lowdim.data.spaces.base import FARTHEST, SCALE_SAMPLE, Batch, unit_scale

# As a share of the largest distance. A square root of float32 round-off reaches 3e-4.
ROUND_OFF = 1e-3
_ZERO = 1e-100  # stands for a stored distance of 0, which sparse indexing would take for missing
_SCALE_POINTS = 64  # of a full matrix; the distances among them set the unit
_LEAST_BLOCK_ROWS = 16  # so that reading the transposed block uses whole cache lines


@dataclass(frozen=True)
class Distances:
    """The space of precomputed distances. A row holds its distance to each point.

    An entry that sparse rows lack is missing.
    """

    unique: UniqueRows
    unit: float
    noise: float  # the largest distance from a row to itself
    largest: float
    rows: Matrix

    @classmethod
    def fit(cls, data: Input, hashes: Array) -> "Distances":
        """Check a square matrix, merge the rows that coincide, and symmetrise and scale it."""
        D = data.values
        if D.shape[0] != D.shape[1]:
            raise InputError(
                f"With metric='precomputed', X must be a square matrix; its shape is {D.shape}."
            )
        largest, own = float(D.max()), D.diagonal().astype(np.float64)
        _check_not_negative(data, largest)
        if own.max() > ROUND_OFF * largest:
            row = int(own.argmax())
            _refuse(
                data,
                row,
                row,
                "but a row's distance to itself must be 0. If X holds similarities, "
                "turn them into distances first",
            )
        unique = _merge_coincident(D, own.clip(min=0), hashes)
        if sp.issparse(D):
            scale = unit_scale(D.data[:: max(D.nnz // SCALE_SAMPLE, 1)])
            entries = D.tocoo()
            i, j = unique.inverse[entries.row], unique.inverse[entries.col]
            apart, size = i != j, len(unique.index)
            i, j, values = i[apart], j[apart], entries.data[apart] * scale
            rows = _min_per_cell(np.r_[i, j], np.r_[j, i], np.r_[values, values], (size, size))
        else:
            sample = unique.index[:: max(len(unique.index) // _SCALE_POINTS, 1)]
            scale = unit_scale(float_rows(D, sample)[:, sample].ravel())
            rows = _symmetrize(data, unique.index, scale, largest)
        return cls(unique, 1 / scale, max(own.max(), 0.0), largest, rows)

    def encode(self, data: Input, which: Array) -> Matrix:
        _check_not_negative(data, self.largest)
        rows = data.values[which]
        if not sp.issparse(rows):
            return (rows[:, self.unique.index].astype(np.float64) / self.unit).clip(0, FARTHEST)
        if (empty := np.flatnonzero(np.diff(rows.indptr) == 0)).size:
            raise InputError(f"Row {which[empty[0]]} of X holds no distance to any fitted row.")
        entries, shape = rows.tocoo(), (len(which), len(self.unique.index))
        columns = self.unique.inverse[entries.col]
        return _min_per_cell(entries.row, columns, entries.data / self.unit, shape)

    def measure(self, batch: Batch, candidates: Array) -> Array:
        if not sp.issparse(batch.rows):
            found = batch.rows[batch.which[:, None], candidates].astype(np.float64)
            return np.where(candidates < 0, np.inf, found)
        rows = np.repeat(batch.which, candidates.shape[1])
        found = batch.rows[rows, candidates.ravel()].reshape(candidates.shape)
        found[(found == 0) | (candidates < 0)] = np.inf
        return np.where((candidates == batch.query_ids[:, None]) & batch.are_points, 0.0, found)

    def coincident(self, rows: Matrix) -> Array:
        """The point that each new row is at no distance from, or -1."""
        limit = self.noise / self.unit + _ZERO
        if not sp.issparse(rows):
            return np.where(rows.min(axis=1) <= limit, rows.argmin(axis=1), -1)
        entries, found = rows.tocoo(), np.full(rows.shape[0], -1)
        found[entries.row[entries.data <= limit]] = entries.col[entries.data <= limit]
        return found


def stored(batch: Batch) -> tuple[Array, Array]:
    """The points and distances that sparse rows hold, padded with -1 and infinity."""
    rows = batch.rows[batch.which]
    lengths = np.diff(rows.indptr)
    filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
    candidates, distances = np.full(filled.shape, -1, np.int32), np.full(filled.shape, np.inf)
    candidates[filled], distances[filled] = rows.indices, rows.data
    return candidates, distances


def _min_per_cell(i: Array, j: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """A sparse matrix with the least of the values given for each cell."""
    order = np.lexsort((values, j, i))
    first = order[np.diff(i[order].astype(np.int64) * shape[1] + j[order], prepend=-1) > 0]
    return sp.csr_array((values[first].clip(_ZERO, FARTHEST), (i[first], j[first])), shape)


def _merge_coincident(D: Matrix, own: Array, hashes: Array) -> UniqueRows:
    """Group the rows that are equal, or no farther from each other than from themselves."""
    equal = UniqueRows.from_hashes(hashes)
    if sp.issparse(D):
        entries = D.tocoo()
        touching = entries.data <= own[entries.row]
        i, j = entries.row[touching], entries.col[touching]
        # Empty rows are equal only in what is unknown about them.
        known = np.flatnonzero(np.diff(D.indptr) > (D.diagonal() != 0))
        known = known[abs(D[known]).sum(axis=1) > 0]
    else:
        known = i = np.arange(len(D))
        j = np.array([np.argmax(D[row] <= own[row]) for row in i])
    i, j = np.r_[i, known], np.r_[j, equal.index[equal.inverse[known]]]
    groups = csgraph.connected_components(sp.coo_array((np.ones(len(i)), (i, j)), D.shape))[1]
    return UniqueRows.from_hashes(hashes, np.unique(groups, return_index=True)[1][groups])


def _symmetrize(data: Input, first: Array, scale: float, largest: float) -> Array:
    """The scaled mean of the matrix and its transpose among the rows `first`, which must agree."""
    D = data.values
    out = np.empty((len(first), len(first)), np.float32 if D.dtype == np.float32 else np.float64)
    size = max(rows_per_block(D), _LEAST_BLOCK_ROWS)
    for start in range(0, len(first), size):
        rows = first[start : start + size]
        forward = D[np.ix_(rows, first)].astype(np.float64)
        backward = D[np.ix_(first, rows)].T.astype(np.float64)
        differences = np.abs(forward - backward)
        if differences.max() > ROUND_OFF * largest:
            r, c = np.unravel_index(differences.argmax(), differences.shape)
            problem = f"but {backward[r, c]:g} the other way round. Distances must be symmetric"
            _refuse(data, rows[r], first[c], problem)
        out[start : start + size] = ((forward / 2 + backward / 2) * scale).clip(0, FARTHEST)
    np.fill_diagonal(out, 0)
    return out


def _check_not_negative(data: Input, largest: float) -> None:
    D = data.values
    if float(D.min()) < -ROUND_OFF * max(largest, 0):
        row, column = np.unravel_index(D.argmin(), D.shape)
        _refuse(data, row, column, "and a distance cannot be negative", "Negative values in data. ")


def _refuse(data: Input, row: Any, column: Any, problem: str, lead: str = "") -> NoReturn:
    """Raise an InputError that names a cell and its problem."""
    value, cell = float(data.values[row, column]), data.cell(row, column)
    raise InputError(f"{lead}With metric='precomputed', X holds {value:g} at {cell}, {problem}.")
