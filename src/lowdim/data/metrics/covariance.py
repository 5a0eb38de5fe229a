"""The linear maps under which standardised Euclidean and Mahalanobis distances are Euclidean."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.matrices import as_dense, float_rows, rows_per_block
from lowdim.core.text import listed
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input
from lowdim.data.duplicates import UniqueRows
from lowdim.data.metrics.metric import Metric
from lowdim.runtime.memory import require_memory

# Eigenvalues at a unit diagonal, as shares of the largest
_SINGULAR = 1e-12  # below this an eigenvalue is round-off, which whitening would make a feature of
_NEGATIVE = -1e-6  # a matrix that was inverted in float32 may reach this, and still be meant as one
_INVOLVED = 0.01  # of the largest entry of a null vector; columns above it are named
_LEAST_SPREAD = 1e-290  # of a column; the factor for a narrower one would overflow
_MATRICES = 5  # of columns × columns, held at once
_LEAST_BLOCK_ROWS = 256  # so that adding up the blocks' products costs less than making them


def estimated(metric: Metric, data: Input, unique: UniqueRows, weights: Array | None) -> Metric:
    """The metric with its factors, estimated from all rows of the data as SciPy's `pdist` does."""
    if not metric.is_estimated:
        return metric
    values, width, n_points = data.values, data.values.shape[1], len(unique.index)
    if weights is None:
        weights = np.ones(values.shape[0])
    elif not weights.all():
        kept = np.flatnonzero(weights)
        values, weights = values[kept], weights[kept]
        n_points = len(np.unique(unique.inverse[kept]))
    # Whole weights count as copies. Smaller ones take the correction for reliability weights.
    shares = weights / (weights.sum() - min(1, weights @ weights / weights.sum()) or 1)
    if n_points == 1:  # the map is then one point, under any factors
        return replace(metric, factors=np.ones((1, width)))
    remedy = f"or give metric_params={{'{'V' if metric.name == 'seuclidean' else 'VI'}': ...}}"
    least, most = (
        as_dense(ends).ravel().astype(np.float64) for ends in (values.min(0), values.max(0))
    )
    if (constant := np.flatnonzero(most / 2 - least / 2 < _LEAST_SPREAD)).size:
        raise InputError(
            f"metric={metric.name!r} divides by each column's variance, and X is constant in "
            f"{_columns(data, constant)}. Drop what is constant, {remedy}."
        )
    sizes = np.exp2(np.frexp(np.maximum(-least, most))[1] - 1.0)  # then no square overflows
    if metric.name == "seuclidean":
        deviations = np.sqrt(_variances(values, sizes, shares))
        return replace(metric, factors=(1 / deviations / sizes)[None])
    if n_points <= width:
        raise InputError(
            f"metric='mahalanobis' inverts the covariance of X, which is singular: {width} columns "
            f"need more than {n_points} distinct rows. Use fewer columns, {remedy}."
        )
    require_memory(8 * _MATRICES * width**2, f"The covariance of {width:,} columns", "Use fewer.")
    covariance = sum(block.T @ block for block in _centered(values, sizes, shares))
    deviations, eigenvalues, axes = _spectrum(np.asarray(covariance))
    if eigenvalues[0] < _SINGULAR * eigenvalues[-1]:
        involved = np.flatnonzero(abs(axes[0]) > _INVOLVED * abs(axes[0]).max())
        raise InputError(
            "metric='mahalanobis' inverts the covariance of X, which is singular: among "
            f"{_columns(data, involved)}, one follows from the others. Drop one, {remedy}."
        )
    return replace(metric, factors=axes / np.sqrt(eigenvalues)[:, None] / deviations / sizes)


def whitening(covariance: Array, name: str) -> Array:
    """A matrix F for which F'F is the inverse of a given covariance, which messages call `name`."""
    deviations, eigenvalues, axes = _spectrum(covariance)
    if not eigenvalues[0] > _SINGULAR * eigenvalues[-1]:
        raise ParameterError(f"{name} must be a covariance with an inverse: positive definite.")
    return axes / np.sqrt(eigenvalues)[:, None] / deviations


def root_of(precision: Array, name: str) -> Array:
    """A matrix F for which F'F is a given inverse covariance. That may be a pseudo-inverse."""
    deviations, eigenvalues, axes = _spectrum(precision)
    if eigenvalues[-1] <= 0 or eigenvalues[0] < _NEGATIVE * eigenvalues[-1]:
        raise ParameterError(
            f"{name} must be positive semidefinite and not zero, as the inverse of a covariance "
            "is. If the covariance is singular, take its pseudo-inverse, np.linalg.pinv."
        )
    return axes * np.sqrt(eigenvalues.clip(min=0))[:, None] * deviations


def _spectrum(matrix: Array) -> tuple[Array, Array, Array]:
    """The roots of the diagonal, and the ascending eigenpairs once that is 1, a vector a row.

    So the columns' units do not matter. Only the symmetric part counts, as in a quadratic form.
    """
    roots = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    scaled = matrix / roots / roots[:, None]
    eigenvalues, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    return roots, eigenvalues, np.ascontiguousarray(vectors.T)


def _variances(values: Matrix, sizes: Array, shares: Array) -> Array:
    """Each column's sum of squared deviations, with the rows' shares, in units of its size."""
    if not sp.issparse(values):
        return np.asarray(sum(np.square(b).sum(axis=0) for b in _centered(values, sizes, shares)))
    (n_rows, width), columns = values.shape, values.indices
    has_zero, own = (
        np.bincount(columns, minlength=width) < n_rows,
        shares.repeat(np.diff(values.indptr)),
    )
    origin = float_rows(values, slice(1))[0] / sizes * ~has_zero  # which takes off a large offset
    cells = values.data / sizes[columns] - origin[columns]
    means = np.bincount(columns, own * cells, width) / shares.sum()
    zeros = has_zero * (shares.sum() - np.bincount(columns, own, width)).clip(min=0)
    return np.bincount(columns, own * (cells - means[columns]) ** 2, width) + zeros * means**2


def _centered(values: Matrix, sizes: Array, shares: Array) -> Iterator[Array]:
    """Dense blocks of the rows less their mean, over the sizes and times the shares' roots."""
    step, origin = max(rows_per_block(values), _LEAST_BLOCK_ROWS), float_rows(values, slice(1))

    def blocks() -> Iterator[tuple[Array, Array]]:
        for start in range(0, values.shape[0], step):
            rows = slice(start, start + step)
            yield float_rows(values, rows) / sizes - origin / sizes, shares[rows]

    mean = sum(own @ block for block, own in blocks()) / shares.sum()
    return ((block - mean) * np.sqrt(own)[:, None] for block, own in blocks())


def _columns(data: Input, which: Array) -> str:
    """Some columns as a message names them."""
    names = [repr(data.columns[at]) if data.columns else str(at) for at in which]
    return f"column{'s' * (len(which) > 1)} {listed(names)}"
