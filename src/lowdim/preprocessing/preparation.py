"""What is done to a table's numbers before a fit, kept so that new rows can get the same."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.matrices import as_dense, rows_per_block, stored_columns
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.preprocessing.block import Block
from lowdim.preprocessing.options import Missing, Scale
from lowdim.runtime.memmap import map_rows
from lowdim.runtime.parallel import parallel_for

# A column swamps the others if it holds more than this share of the variance, and they hold on
# average less than this share of its own. A long, thin shape in few columns is then no fault.
_SWAMPING_SHARE, _SWAMPED_SHARE = 0.9, 0.02
_SWAMPING_ROWS = 2000  # about so many are sampled, as a warning needs only rough variances
_QUANTILE_CELLS = 1 << 21  # bounds the copy of columns that each thread sorts
_SUM_BLOCKS = 8  # usual blocks in one partial sum; trades memory against fixed costs
_REMEDY = "Go on with --missing drop or --missing median, or carry the column with --exclude."


@dataclass(frozen=True)
class Preparation:
    """The fitted steps from a table's numbers to a method's rows: missing values, scale and PCA.

    It holds only arrays and JSON's types. Each row's result depends on that row alone, to the bit.
    For a new table, pass each of `source.blocks(preparation.columns, carried)` to `apply`.
    """

    columns: tuple[str, ...]
    named: bool  # False if the names only stand for positions
    missing: Missing = "error"
    medians: Array | None = None
    centers: Array | None = None
    spreads: Array | None = None
    axes: Array | None = None  # one principal direction a row
    origin: Array | None = None  # the mean, along the axes

    @classmethod
    def fit(
        cls,
        table: Block,
        columns: tuple[str, ...],
        named: bool,
        name: str,
        missing: Missing = "error",
        scale: Scale = "none",
        pca: int | None = None,
        seed: int = 0,
    ) -> "Preparation":
        """Learn from a table the medians, scales and principal axes that the options ask for."""
        medians = _medians(table, columns, name) if missing == "median" else None
        steps = cls(columns, named, missing, medians)
        if scale == "none" and pca is None:
            return steps
        X = steps.apply(table, name)[0]
        if not X.shape[0]:
            return steps
        if scale != "none":
            centers, spreads = _scales(X, scale)
            steps = replace(steps, centers=centers, spreads=spreads)
        if pca is None:
            return steps
        mean, axes = _principal_axes(map_rows(lambda X: _floats(steps._scaled(X)), X), pca, seed)
        return replace(steps, axes=axes, origin=axes @ mean)

    def apply(self, block: Block, name: str, remedy: str = _REMEDY) -> tuple[Matrix, Array]:
        """Prepare a block. Return the matrix to embed, and which of the block's rows it holds."""
        kept = self.kept(block)
        if block.first_missing and self.missing == "error":
            raise InputError(
                f"{name}: {block.first_missing}, where a finite number is needed. {remedy}"
            )
        if not block.first_missing and self.spreads is None and self.axes is None:
            return block.numbers, kept

        def prepare(X: Matrix) -> Matrix:
            return self._projected(self._scaled(self._filled(X) if block.first_missing else X))

        return map_rows(prepare, block.numbers, np.flatnonzero(kept), "Preparing"), kept

    def kept(self, block: Block) -> Array:
        """Which of a block's rows go into the map."""
        kept = np.ones(len(block), bool)
        if block.first_missing and self.medians is None:
            kept[_missing_cells(block.numbers)[0]] = False
        return kept

    def _filled(self, X: Matrix) -> Matrix:
        """Fill missing values with the fitted medians, if there are any, in place."""
        if self.medians is not None:
            rows, columns = _missing_cells(X)
            X[rows, columns] = self.medians[columns]
        return X

    def _scaled(self, X: Matrix) -> Matrix:
        """Centre and scale the columns, as far as that was fitted."""
        if self.spreads is None:
            return X
        if self.centers is not None:
            X = as_dense(X) - self.centers
        if not sp.issparse(X):
            return X / self.spreads
        return sp.csr_array((X.data / self.spreads[X.indices], X.indices, X.indptr), X.shape)

    def _projected(self, X: Matrix) -> Matrix:
        """Project the rows onto the principal axes, if there are any."""
        if (axes := self.axes) is None:
            return X
        if sp.issparse(X):
            columns = stored_columns(X)  # or SciPy would copy all of the axes
            return X[:, columns] @ axes[:, columns].T - self.origin
        if not X.shape[0]:
            return X @ axes.T - self.origin
        # BLAS rounds a row by its place in the block, which would make equal rows differ.
        return np.einsum("ij,kj->ik", np.ascontiguousarray(X, np.float64), axes) - self.origin


def count_missing(block: Block) -> int:
    return len(_missing_cells(block.numbers)[0]) if block.first_missing else 0


def warn_of_swamping(X: Matrix, columns: tuple[str, ...]) -> None:
    """Warn if one wide column hides the others, since distances add up the columns' variances."""
    sample = _floats(X[:: max(X.shape[0] // _SWAMPING_ROWS, 1)])
    sample = sample[np.setdiff1d(np.arange(sample.shape[0]), _missing_cells(sample)[0])]
    if X.shape[1] < 2 or sample.shape[0] < 3:
        return
    deviations = _deviations(sample)
    widest = int(deviations.argmax())
    if deviations[widest] == 0:
        return
    shares = (deviations / deviations[widest]) ** 2
    others = np.delete(shares, widest)
    if (
        1 / shares.sum() > _SWAMPING_SHARE
        and others.max() > 0
        and others[others > 0].mean() < _SWAMPED_SHARE
    ):
        warn(
            f"Column {columns[widest]!r} holds {int(100 / shares.sum() - 1e-9)}% of the variance, "
            "so the map shows little else. --scale standard weighs all columns alike."
        )


def _floats(X: Matrix) -> Matrix:
    return X.astype(np.float64, copy=False)


def _missing_cells(X: Matrix) -> tuple[Array, ...]:
    """The rows and the columns of the cells that are not finite."""
    if not sp.issparse(X):
        return np.nonzero(~np.isfinite(X))
    cells = X.tocoo()
    is_missing = ~np.isfinite(cells.data)
    return cells.row[is_missing], cells.col[is_missing]


def _quantiles(X: Matrix, levels: list[float]) -> Array:
    """Each column's quantiles over its finite cells, or NaN if it has none."""
    if sp.issparse(X):
        return _sparse_quantiles(X, levels)

    def some(start: int, stop: int) -> Array:
        rows = np.array(X[:, start:stop].T, np.float64, order="C")
        if np.isfinite(rows).all():
            return np.quantile(rows, levels, axis=1).T
        finite = [row[np.isfinite(row)] for row in rows]
        return np.array([np.quantile(row if len(row) else np.nan, levels) for row in finite])

    return np.concatenate(parallel_for(some, X.shape[1], _QUANTILE_CELLS // X.shape[0])).T


def _sparse_quantiles(X: Sparse, levels: list[float]) -> Array:
    """The same from the stored values, among which a column's other cells rank as zeros."""
    width, is_finite = X.shape[1], np.isfinite(X.data)
    n_zeros = X.shape[0] - np.bincount(X.indices, minlength=width)
    values, columns = _floats(X.data[is_finite]), X.indices[is_finite]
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


def _medians(table: Block, columns: tuple[str, ...], name: str) -> Array:
    medians = _quantiles(table.numbers, [0.5])[0]
    if np.isnan(medians).any():
        empty = columns[np.isnan(medians).argmax()]
        raise InputError(f"{name}: column {empty!r} holds no number, so it has no median.")
    return medians


def _deviations(X: Matrix) -> Array:
    """Standard deviations, with exactly 0 for a constant column, and no overflow."""
    if sp.issparse(X):
        from sklearn.utils.sparsefuncs import mean_variance_axis

        return np.sqrt(mean_variance_axis(X, axis=0)[1])
    low = _floats(X.min(axis=0))
    span = X.max(axis=0) - low

    def mean_of(term: Callable[[Array], Array]) -> Array:
        def total(start: int, stop: int) -> Array:
            return term((X[start:stop] - low) / np.where(span > 0, span, 1)).sum(axis=0)

        size = _SUM_BLOCKS * rows_per_block(X)
        return np.sum(parallel_for(total, len(X), size), axis=0) / len(X)

    mean = mean_of(lambda rows: rows)
    return np.sqrt(mean_of(lambda rows: (rows - mean) ** 2)) * span


def _scales(X: Matrix, scale: Scale) -> tuple[Array | None, Array]:
    """Each column's centre, or None if X is sparse, and its spread."""
    X = _floats(X) if sp.issparse(X) else X
    centers, spreads = X.mean(axis=0, dtype=np.float64), _deviations(X)
    if scale == "robust":
        lower, centers, upper = _quantiles(X, [0.25, 0.5, 0.75])
        spreads = np.where(upper > lower, upper - lower, spreads)  # as for a column of mostly zeros
    # Centring would fill a sparse matrix, and changes no distance between rows.
    return None if sp.issparse(X) else centers, np.where(spreads > 0, spreads, 1)


def _principal_axes(X: Matrix, count: int, seed: int) -> tuple[Array, Array]:
    """The mean of X and its `count` leading principal axes. X is overwritten."""
    from sklearn.decomposition import PCA

    if count > (most := min(X.shape) - sp.issparse(X)):
        raise ParameterError(
            f"--pca must be at most {most} for {X.shape[0]:,} rows of {X.shape[1]:,} columns."
        )
    mean, axes = X.mean(axis=0), np.zeros((count, X.shape[1]))
    columns: Array | slice = slice(None)
    if sp.issparse(X):
        # Empty columns add only cost, but the solver needs more columns than axes.
        columns = np.union1d(stored_columns(X), np.arange(count + 1))
        X = X[:, columns]
    else:
        X -= mean  # the fast solver would lose small differences beside a large offset
        X /= max(X.max(), -X.min()) or 1
    with np.errstate(invalid="ignore", divide="ignore"):  # equal rows have no variance to share
        axes[:, columns] = PCA(count, copy=False, random_state=seed % 2**32).fit(X).components_
    return mean, axes
