"""Procrustes alignment: one map turned, mirrored and moved to lie on another."""

from typing import Any, NamedTuple

import numpy as np

from lowdim.core.maps import check_map
from lowdim.core.types import Array


class Alignment(NamedTuple):
    """A map laid on a reference, as `procrustes` returns it.

    Attributes
    ----------
    aligned : ndarray of shape (n_rows, n_components)
        The moved map.
    disparity : float
        The share of the reference's variance that the map misses at its best scale.

    Examples
    --------
    >>> alignment = procrustes([[0], [1], [3]], [[6], [4], [0]])
    >>> alignment.aligned.shape, round(alignment.disparity, 6)
    ((3, 1), 0.0)
    """

    aligned: Array
    disparity: float


def procrustes(reference: Any, Y: Any, *, rescale: bool = True) -> Alignment:
    """Lay Y on a reference map of the same rows, without changing its shape.

    Parameters
    ----------
    reference : array or data frame
        The map that stays in place.
    Y : array or data frame
        The map that is turned, mirrored and moved.
    rescale : bool, default=True
        Also scale Y to fit best, so that it is in the reference's units.

    Returns
    -------
    Alignment
        `aligned` has the columns of Y. `disparity` is that of `scipy.spatial.procrustes`: 0 for
        the same shape, and at most 1.

    References
    ----------
    P. H. Schönemann (1966). A generalized solution of the orthogonal Procrustes problem.
    Psychometrika 31, 1-10.

    Examples
    --------
    >>> aligned, disparity = procrustes([[1, 1], [2, 1], [1, 3]], [[0, 0], [0, 5], [10, 0]])
    >>> aligned.round(6).tolist(), round(disparity, 6)
    ([[1.0, 1.0], [2.0, 1.0], [1.0, 3.0]], 0.0)
    """
    target = check_map(reference, name="reference")
    Y = check_map(Y, len(target))
    width = Y.shape[1]
    target = np.pad(target, ((0, 0), (0, max(width - target.shape[1], 0))))
    (A, target_size), (B, size) = _shape_and_size(target), _shape_and_size(Y)
    # A narrower map cannot leave its own dimensions, so it is turned towards the leading ones.
    left, agreement, right = np.linalg.svd(B.T @ A[:, :width])
    scale = target_size * agreement.sum() if rescale else size
    aligned = B @ (left @ right) * scale + target.mean(axis=0)[:width]
    best = np.linalg.svd(B.T @ A, compute_uv=False).sum()
    return Alignment(aligned, max(1 - float(best) ** 2, 0.0) if size or target_size else 0.0)


def _shape_and_size(Y: Array) -> tuple[Array, float]:
    """The map, centred and scaled to a Frobenius norm of 1, and the norm that it had."""
    Y = Y - Y[0]
    Y = Y - Y.mean(axis=0)
    largest = float(np.abs(Y).max())
    size = largest * float(np.linalg.norm(Y / largest)) if largest else 0.0
    return Y / (size or 1), size
