"""Statistics of a matrix's columns, dense or sparse, in bounded memory."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import rows_per_block
from lowdim.core.sampling import draw
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.runtime.parallel import parallel_for

_COLUMN_CELLS = 1 << 21  # bounds the copy of columns that each thread takes
_SUM_BLOCKS = 8  # usual blocks in one partial sum; trades memory against fixed costs
# A sample that shows what the columns are like has so many cells, but no fewer rows than this.
_SAMPLE_CELLS, _SAMPLE_ROWS = 1 << 20, 200


def sampled_rows(n_rows: int, width: int) -> Array:
    """The rows from which columns are judged. Evenly spaced ones could meet a design's period."""
    return draw(max(_SAMPLE_CELLS // max(width, 1), _SAMPLE_ROWS), n_rows, 0)


def sample_of(X: Array) -> Array:
    """Those rows of a dense matrix in float64, with NaN for every missing value."""
    sample = X[sampled_rows(*X.shape)].astype(np.float64, copy=False)
    return np.where(np.isfinite(sample), sample, np.nan)


def extremes(X: Array) -> tuple[Array, Array]:
    """Each dense column's least and greatest value, passing over NaN."""
    return np.fmin.reduce(X), np.fmax.reduce(X)


def are_whole(X: Array) -> Array:
    """Which dense columns hold only whole numbers, or NaN."""
    return np.count_nonzero(np.floor(X) < X, axis=0) == 0


def by_columns(
    function: Callable[[Array], Sequence[float] | Array], X: Array, columns: Array | None = None
) -> Array:
    """Some numbers from the finite cells of each dense column, with a row for each number."""
    chosen = np.arange(X.shape[1]) if columns is None else columns

    def some(start: int, stop: int) -> Array:
        rows = np.array(X[:, chosen[start:stop]].T, np.float64, order="C")
        return np.array([function(row[np.isfinite(row)]) for row in rows])

    return np.concatenate(parallel_for(some, len(chosen), _COLUMN_CELLS // len(X))).T


def quantiles(X: Matrix, levels: list[float]) -> Array:
    """Each column's quantiles over its finite cells, or NaN if it has none."""
    if sp.issparse(X):
        return _sparse_quantiles(X, levels)
    return by_columns(lambda values: np.quantile(values if len(values) else np.nan, levels), X)


def moments(values: Array) -> tuple[float, float]:
    """The mean and standard deviation of some values, with no overflow. Equal ones have 0."""
    if not len(values):
        return 0.0, 0.0
    low, span = values.min(), np.ptp(values)
    shares = (values - low) / (span or 1)
    return low + shares.mean() * span, shares.std() * span


def missing_cells(X: Matrix) -> tuple[Array, ...]:
    """The rows and the columns of the cells that are not finite."""
    if not sp.issparse(X):
        return np.nonzero(~np.isfinite(X))
    cells = X.tocoo()
    is_missing = ~np.isfinite(cells.data)
    return cells.row[is_missing], cells.col[is_missing]


def as_floats(X: Matrix) -> Matrix:
    return X.astype(np.float64, copy=False)


def deviations(X: Matrix) -> Array:
    """Standard deviations, with exactly 0 for a constant column, and no overflow."""
    if sp.issparse(X):
        from sklearn.utils.sparsefuncs import mean_variance_axis

        return np.sqrt(mean_variance_axis(X, axis=0)[1])
    low = as_floats(X.min(axis=0))
    span = X.max(axis=0) - low

    def mean_of(term: Callable[[Array], Array]) -> Array:
        def total(start: int, stop: int) -> Array:
            return term((X[start:stop] - low) / np.where(span > 0, span, 1)).sum(axis=0)

        size = _SUM_BLOCKS * rows_per_block(X)
        return np.sum(parallel_for(total, len(X), size), axis=0) / len(X)

    mean = mean_of(lambda rows: rows)
    return np.sqrt(mean_of(lambda rows: (rows - mean) ** 2)) * span


def _sparse_quantiles(X: Sparse, levels: list[float]) -> Array:
    """Quantiles from the stored values, among which a column's other cells rank as zeros."""
    width, is_finite = X.shape[1], np.isfinite(X.data)
    n_zeros = X.shape[0] - np.bincount(X.indices, minlength=width)
    values, columns = as_floats(X.data[is_finite]), X.indices[is_finite]
    n_stored = np.bincount(columns, minlength=width)
    n_negative = np.bincount(columns[values < 0], minlength=width)
    starts, count = np.cumsum(n_stored) - n_stored, n_stored + n_zeros
    ordered = np.append(values[np.lexsort((values, columns))], 0)

    def at_rank(ranks: Array) -> Array:
        is_above = ranks >= n_negative + n_zeros
        places = starts + ranks - n_zeros * is_above
        return ordered[np.where((is_above | (ranks < n_negative)) & (count > 0), places, -1)]

    ranks = np.outer(levels, count - 1)
    below, above = at_rank(np.floor(ranks).astype(int)), at_rank(np.ceil(ranks).astype(int))
    return np.where(count > 0, below + (above - below) * (ranks % 1), np.nan)
