"""Exact PCA of Euclidean points, which is their classical scaling without an n × n matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import stored_columns
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.linalg.eigen import top_eigenpairs, top_solver, with_columns, with_fixed_signs
from lowdim.linalg.products import rowwise_product
from lowdim.runtime.parallel import parallel_for

_TARGET_BLOCKS = 32  # few, as each block holds a sum as large as the result
_LEAST_BLOCK_ROWS = 1024  # fewer are not worth a thread
_WIDENED_ROWS = 4096  # converted to float64 at a time, which bounds the copy
_OVERSAMPLING = 6  # spare vectors in the Lanczos block, which speed its convergence
_TOLERANCE = 1e-10  # of a residual, as a share of the largest eigenvalue
_ROUND_OFF = 1e-12  # an eigenvalue below this share of the largest counts as 0


@dataclass(frozen=True)
class LinearProjection:
    """A projection on to some axes, measured from a mean."""

    mean: Array
    axes: Array  # one a column

    def transform(self, rows: Matrix) -> Array:
        product = rows @ self.axes if sp.issparse(rows) else rowwise_product(rows, self.axes)
        return product - self.mean @ self.axes


@dataclass(frozen=True)
class WeightedPCA:
    """PCA of rows that each stand for several, as their weights say."""

    eigenvalues: Array  # sums of squares along the axes; 0 where only round-off
    total: float  # the sum of squares along all axes
    projection: LinearProjection
    solver: str

    @classmethod
    def fit(cls, rows: Matrix, n_components: int, weights: Array) -> "WeightedPCA":
        """Find the leading axes from products with the rows, which are never centred in a copy.

        For sparse rows the work follows the stored values, however many columns there are.
        """
        width = rows.shape[1]
        columns = stored_columns(rows) if sp.issparse(rows) and rows.nnz else np.arange(width)
        if len(columns) < width:
            rows = rows[:, columns]
        mean = _summed(rows, weights, lambda block, w: w @ block) / weights.sum()
        squares = _summed(rows, weights, lambda block, w: w @ (block * block).sum(axis=1))
        total = squares - weights.sum() * mean @ mean
        # The solver keeps a hundred dense vectors or so, which should run along the shorter side.
        is_wide = sp.issparse(rows) and rows.shape[0] < rows.shape[1]
        shape = rows.shape[0 if is_wide else 1], n_components + _OVERSAMPLING
        start = np.random.default_rng(0).standard_normal(shape)
        solve = _axes_from_gram if is_wide else _axes_from_scatter
        values, axes = solve(rows, weights, mean, start, n_components)
        values = with_columns(np.where(values > _ROUND_OFF * values[0], values, 0), n_components)
        axes = with_columns(axes, n_components) * (values > 0)
        placed = LinearProjection(mean, axes).transform(rows)
        signs = np.where((with_fixed_signs(placed) == placed).all(axis=0), 1, -1)
        projection = LinearProjection(np.zeros(width), np.zeros((width, n_components)))
        projection.mean[columns], projection.axes[columns] = mean, axes * signs
        return cls(values, float(total), projection, top_solver(*shape))


def _axes_from_scatter(
    rows: Matrix, weights: Array, mean: Array, start: Array, count: int
) -> tuple[Array, Array]:
    """The leading eigenpairs of the scatter matrix, which holds the columns' products."""

    def multiply(vectors: Array) -> Array:
        shift = mean @ vectors
        return _summed(
            rows, weights, lambda block, w: block.T @ (w[:, None] * (block @ vectors - shift))
        )

    return top_eigenpairs(multiply, start, count, _TOLERANCE)


def _axes_from_gram(
    rows: Sparse, weights: Array, mean: Array, start: Array, count: int
) -> tuple[Array, Array]:
    """The same eigenpairs from the Gram matrix, which holds the rows' products."""
    transposed, roots = rows.T.tocsr(), np.sqrt(weights)[:, None]

    def directions(vectors: Array) -> Array:
        """The sums of the centred rows, with each vector's entries as their factors."""
        # Factors that add up to 0 cancel the mean, so the rows need no centring.
        factors = roots * vectors
        factors -= weights[:, None] * (factors.sum(axis=0) / weights.sum())
        return _sparse_product(transposed, factors)

    def multiply(vectors: Array) -> Array:
        # A few at a time, as the dense solver passes the whole identity.
        blocks = np.array_split(vectors, -(-vectors.shape[1] // start.shape[1]), axis=1)
        images = (_sparse_product(rows, axes) - mean @ axes for axes in map(directions, blocks))
        return roots * np.hstack(list(images))

    values, vectors = top_eigenpairs(multiply, start, count, _TOLERANCE)
    # Scaling alone would leave round-off from the large axes in the small ones.
    return values, np.linalg.qr(directions(vectors[:, :count]))[0]


def _block_rows(rows: Matrix) -> int:
    return max(rows.shape[0] // _TARGET_BLOCKS, _LEAST_BLOCK_ROWS)


def _sparse_product(rows: Sparse, vectors: Array) -> Array:
    vectors = np.ascontiguousarray(vectors)  # or SciPy copies them for each block
    blocks = parallel_for(lambda a, b: rows[a:b] @ vectors, rows.shape[0], _block_rows(rows))
    return np.concatenate(blocks)


def _summed(rows: Matrix, weights: Array, term: Callable[[Matrix, Array], Any]) -> Array:
    """The sum of a term over blocks of the rows, in float64, and their weights."""

    def work(start: int, stop: int) -> Any:
        spans = ((at, min(at + _WIDENED_ROWS, stop)) for at in range(start, stop, _WIDENED_ROWS))
        return sum(term(rows[a:b].astype(np.float64), weights[a:b]) for a, b in spans)

    return np.sum(parallel_for(work, rows.shape[0], _block_rows(rows)), axis=0)
