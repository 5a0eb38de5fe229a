"""The largest eigenpairs of a symmetric operator, by block Lanczos or LAPACK."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from lowdim.core.errors import warn
from lowdim.core.types import Array
from lowdim.runtime.progress import progress

DENSE_UP_TO = 400  # LAPACK decomposes a matrix of so many rows sooner than any iteration
_DENSE_UP_TO_BLOCKS = 10  # in block widths; the Lanczos basis would span most of such a matrix
_MOST_PASSES = 400  # products with the operator, after which the solver warns and stops
# A thick restart bounds memory and the cost of orthogonalising. Both sizes are in block widths.
_RESTART_AT = 8
_KEPT_AT_RESTART = 3
_SIGN_TIE = 1e-6  # entries this close to the largest tie with it, so round-off flips no sign


def top_solver(size: int, width: int) -> str:
    """The solver that `top_eigenpairs` uses for a block of vectors of this shape."""
    return "dense" if size <= max(DENSE_UP_TO, _DENSE_UP_TO_BLOCKS * width) else "block_lanczos"


def top_eigenpairs(
    multiply: Callable[[Array], Array], start: Array, count: int, tolerance: float
) -> tuple[Array, Array]:
    """The largest eigenpairs, by block Lanczos from the more than `count` columns of `start`.

    A block reads a large matrix once for several vectors, finds repeated eigenvalues, and can
    start from an earlier answer. As many pairs as `start` has columns come back, largest first.
    The first `count` have residuals below `tolerance` times the largest eigenvalue.
    """
    size, width = start.shape
    if top_solver(size, width) == "dense":
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:width], vectors[:, ::-1][:, :width]
    basis = images = np.empty((size, 0))
    block = start
    with progress("Finding eigenvectors", _MOST_PASSES) as report:
        for done in range(_MOST_PASSES):
            # Orthogonalising once is not enough where the block nearly lies in the basis.
            for _ in range(2 if done else 1):
                block = scipy.linalg.qr(block - basis @ (basis.T @ block), mode="economic")[0]
            basis, images = np.hstack([basis, block]), np.hstack([images, multiply(block)])
            values, rotation = np.linalg.eigh((basis.T @ images + images.T @ basis) / 2)
            scale, values, rotation = np.abs(values).max(), values[::-1], rotation[:, ::-1]
            vectors = basis @ rotation[:, :width]
            block = images @ rotation[:, :width] - vectors * values[:width]
            worst = np.linalg.norm(block[:, :count], axis=0).max()
            if worst <= tolerance * scale:
                break
            if basis.shape[1] >= _RESTART_AT * width:
                kept = rotation[:, : _KEPT_AT_RESTART * width]
                basis, images = basis @ kept, images @ kept
            report(done)
        else:
            warn_unconverged(worst / scale)
    return values[:width], vectors


def warn_unconverged(residual: float) -> None:
    warn(
        f"The eigenvectors did not converge (relative residual {residual:.1g}), so the map is "
        "approximate. The data may have no clear leading directions under these settings."
    )


def with_fixed_signs(vectors: Array) -> Array:
    """Flip each column so that its largest entry, or the first that ties with it, is positive."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - _SIGN_TIE) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[first, np.arange(len(first))] < 0, -vectors, vectors)


def with_columns(vectors: Array, count: int) -> Array:
    """The first `count` columns, padded with zeros if there are too few."""
    missing = max(count - vectors.shape[-1], 0)
    return np.pad(vectors[..., :count], [(0, 0)] * (vectors.ndim - 1) + [(0, missing)])
