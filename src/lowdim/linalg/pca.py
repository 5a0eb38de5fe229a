"""Exact PCA of Euclidean points, which is their classical scaling without an n × n matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Matrix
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
        """Find the leading axes from products with the rows, which are never centred in a copy."""
        size, width = rows.shape
        step = max(size // _TARGET_BLOCKS, _LEAST_BLOCK_ROWS)

        def summed(term: Callable[[Matrix, Array], Any]) -> Array:
            def work(start: int, stop: int) -> Any:
                spans = (
                    (at, min(at + _WIDENED_ROWS, stop)) for at in range(start, stop, _WIDENED_ROWS)
                )
                return sum(term(rows[a:b].astype(np.float64), weights[a:b]) for a, b in spans)

            return np.sum(parallel_for(work, size, step), axis=0)

        mean = summed(lambda block, w: w @ block) / weights.sum()
        total = (
            summed(lambda block, w: w @ (block * block).sum(axis=1)) - weights.sum() * mean @ mean
        )

        def multiply(vectors: Array) -> Array:
            shift = mean @ vectors
            return summed(lambda block, w: block.T @ (w[:, None] * (block @ vectors - shift)))

        start = np.random.default_rng(0).standard_normal((width, n_components + _OVERSAMPLING))
        values, axes = top_eigenpairs(multiply, start, n_components, _TOLERANCE)
        values = with_columns(np.where(values > _ROUND_OFF * values[0], values, 0), n_components)
        axes = with_columns(axes, n_components) * (values > 0)
        placed = LinearProjection(mean, axes).transform(rows)
        signs = np.where((with_fixed_signs(placed) == placed).all(axis=0), 1, -1)
        projection = LinearProjection(mean, axes * signs)
        return cls(values, float(total), projection, top_solver(*start.shape))
