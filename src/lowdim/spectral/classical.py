"""Classical MDS of the distances among points, in any metric."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, square_matrix
from lowdim.spectral.centered_kernel import KernelProjection, matrix_bytes, precision_for
from lowdim.spectral.kernel_pca import KernelPCAFit, KernelPCAModel
from lowdim.spectral.landmarks import Landmarks

_WHOLE_SPECTRUM = 1000  # so many points' eigenvalues are cheap to compute in full
_CAILLIEZ_BYTES = 72  # a pair takes nine float64 matrices in the search for the constant
_CAILLIEZ_ROUNDS = 50  # at most; the search converges quadratically
_CAILLIEZ_TOLERANCE = 1e-12  # of the trace; a negative eigenvalue this small is round-off


class ClassicalScaling(NamedTuple):
    """The classical scaling of some points, in working units."""

    fit: KernelPCAFit
    total: float  # the sum of all positive eigenvalues
    constant: float = 0.0  # added to every distance between two different points


def scaling_bytes(add_constant: bool, size: int) -> float:
    """The memory that the scaling of so many landmarks takes."""
    return size**2 * _CAILLIEZ_BYTES if add_constant else matrix_bytes(size, precision_for(size))


def scale_distances(
    points: Points, landmarks: Landmarks, n_components: int, add_constant: bool
) -> ClassicalScaling:
    """Kernel PCA under −δ²/2, optionally after adding Cailliez's constant to each δ."""
    counts, batch = points.masses, points.batch(landmarks.indices)
    distances = square_matrix(
        partial(known_distances, points), batch, precision_for(len(landmarks))
    )
    constant = _cailliez_constant(distances) if add_constant else 0.0
    distances += constant
    np.fill_diagonal(distances, 0)
    between = partial(shifted_distances, points, constant)
    fit = KernelPCAModel.fit(points, landmarks, distances, between, n_components, True)
    weights, projection = landmarks.weights(counts), fit.model.projection
    assert isinstance(projection, KernelProjection)
    total = _positive_total(distances, weights, projection.means)
    return ClassicalScaling(fit, max(total, fit.eigenvalues.sum()), constant)


def shifted_distances(points: Points, constant: float, batch: Batch, others: Array) -> Array:
    """The distances from each row to some points, plus a constant unless it is that point."""
    return known_distances(points, batch, others) + constant * (others != batch.query_ids[:, None])


def known_distances(points: Points, batch: Batch, others: Array) -> Array:
    """The distances from each row to some points. A missing one is an error."""
    distances = points.distances(batch, others)
    if not np.isfinite(distances).all():
        raise InputError(
            "This method needs every distance, but X leaves some out, as a sparse matrix or as "
            "infinity. Pass them all, or use a method that works from neighbours, such as Isomap."
        )
    return distances


def _double_centered(matrix: Array, weights: Array) -> Array:
    """A symmetric matrix less its weighted row and column means, times the weights' roots."""
    means, roots = np.average(matrix, axis=0, weights=weights), np.sqrt(weights)
    return (
        (matrix - means - means[:, None] + np.average(means, weights=weights))
        * roots
        * roots[:, None]
    )


def _positive_total(distances: Array, weights: Array, means: Array) -> float:
    """The sum of all positive eigenvalues of the doubly centred −δ²/2.

    It is the trace, times the ratio of that sum to the trace in a sample of the points.
    """
    step = -(-len(weights) // _WHOLE_SPECTRUM)
    squares = np.square(distances[::step, ::step], dtype=np.float64)
    values = np.linalg.eigvalsh(_double_centered(-squares / 2, weights[::step]))
    ratio = values.clip(min=0).sum() / values.sum() if values.sum() > 0 else 1.0
    return -float(weights @ means) * ratio


def _cailliez_constant(distances: Array) -> float:
    """The least c ≥ 0 that makes the distances Euclidean when it is added to them.

    The centred matrix is then A + 2cB + c²/2. Each round takes its most negative direction and
    raises c until that is no longer negative, which converges quadratically from below.
    """
    ones = np.ones(len(distances))
    A, B = (
        _double_centered(-(distances.astype(np.float64) ** power) / 2, ones) for power in (2, 1)
    )
    constant, scale = 0.0, np.trace(A)
    for _ in range(_CAILLIEZ_ROUNDS):
        # Adding the same to every cell lifts the constant vector, which is no direction of the map.
        values, vectors = scipy.linalg.eigh(A + 2 * constant * B + scale, driver="evd")
        if values[0] + constant**2 / 2 >= -_CAILLIEZ_TOLERANCE * scale:
            break
        a, b = (vectors[:, 0] @ matrix @ vectors[:, 0] for matrix in (A, B))
        constant = float(np.sqrt(4 * b * b - 2 * a) - 2 * b)
    return constant
