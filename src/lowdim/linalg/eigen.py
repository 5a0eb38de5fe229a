"""The largest eigenpairs of a symmetric operator, and products that ignore the batch."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from lowdim.core.errors import warn
from lowdim.core.types import Array
from lowdim.runtime.progress import progress

DENSE_UP_TO = 400  # LAPACK decomposes a matrix of so many rows sooner than any iteration
_MOST_PASSES = 400


def top_solver(size: int, width: int) -> str:
    """The solver that `top_eigenpairs` uses for a block of vectors of this shape."""
    return "dense" if size <= max(DENSE_UP_TO, 10 * width) else "block_lanczos"


def top_eigenpairs(
    multiply: Callable[[Array], Array],
    start: Array,
    count: int,
    tolerance: float,
    relative: float = 0.0,
    most: int | None = None,
) -> tuple[Array, Array]:
    """Block Lanczos from the columns of `start`, which are more than `count`.

    A block reads a large matrix once for several vectors, finds repeated eigenvalues, and can
    start from an earlier answer. As many pairs as `start` has columns come back, largest first.
    The first `count` have residuals below `tolerance` times the largest eigenvalue, plus
    `relative` times their own. A caller that limits the passes with `most` checks the result.
    """
    size, width = start.shape
    if top_solver(size, width) == "dense":
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:width], vectors[:, ::-1][:, :width]
    basis = images = np.empty((size, 0))
    block = start
    with progress("Finding eigenvectors", most or _MOST_PASSES) as report:
        for done in range(most or _MOST_PASSES):
            # Once is not enough where the block nearly lies in the basis.
            for _ in range(2 if done else 1):
                block = scipy.linalg.qr(block - basis @ (basis.T @ block), mode="economic")[0]
            basis, images = np.hstack([basis, block]), np.hstack([images, multiply(block)])
            values, turn = np.linalg.eigh((basis.T @ images + images.T @ basis) / 2)
            scale, values, turn = np.abs(values).max(), values[::-1], turn[:, ::-1]
            vectors = basis @ turn[:, :width]
            block = images @ turn[:, :width] - vectors * values[:width]
            residuals = np.linalg.norm(block[:, :count], axis=0)
            worst = (residuals - relative * np.abs(values[:count])).max()
            if worst <= tolerance * scale:
                break
            if basis.shape[1] >= 8 * width:
                basis, images = basis @ turn[:, : 3 * width], images @ turn[:, : 3 * width]
            report(done)
        else:
            if most is None:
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
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[first, np.arange(len(first))] < 0, -vectors, vectors)


def with_columns(vectors: Array, count: int) -> Array:
    """The first columns, padded with zeros if there are too few."""
    missing = max(count - vectors.shape[-1], 0)
    return np.pad(vectors[..., :count], [(0, 0)] * (vectors.ndim - 1) + [(0, missing)])
