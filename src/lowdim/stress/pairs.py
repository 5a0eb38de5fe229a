"""The distances and weights of all pairs among some points."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from lowdim.core.errors import InputError
from lowdim.core.types import Array, Matrix
from lowdim.data.points import Points
from lowdim.data.spaces.base import square_matrix
from lowdim.runtime.memory import require_memory


@dataclass(frozen=True)
class Pairs:
    """A pair weighs the product of its points' masses, times its entry in `weights` if given."""

    distances: Array
    masses: Array  # counts over their common factor, so that repeating all rows changes nothing
    weights: Array | None
    floor: float  # Sammon's weights stop growing below this distance


def masses_of(points: Points, landmarks: Array) -> Array:
    """The landmarks' numbers of copies, over their common factor."""
    counts = points.unique.counts[landmarks]
    return counts / np.gcd.reduce(counts)


def pairs_of(points: Points, landmarks: Array, kind: str, row_weights: Matrix | None) -> Pairs:
    size, counts = len(landmarks), points.unique.counts[landmarks]
    plain = kind == "metric" and row_weights is None and points.is_fully_measurable
    remedy = "Use n_landmarks='auto', which needs all distances and no weights."
    require_memory(
        (5 if plain else 60) * size**2, f"Stress over all pairs of {size:,} rows", remedy
    )
    dtype = np.float64 if size <= 1000 else np.float32
    distances = square_matrix(points.distances, points.batch(landmarks), dtype)
    np.fill_diagonal(distances, 0)
    masses, weights = masses_of(points, landmarks), None
    if row_weights is not None:  # the mean weight between two points' rows
        inverse = points.unique.inverse
        means = sp.csr_array((1 / counts[inverse], (inverse, np.arange(len(inverse)))))
        weights = means @ row_weights @ means.T
    if not points.is_fully_measurable:
        weights = np.isfinite(distances) * (1.0 if weights is None else weights)
    if weights is not None:
        np.fill_diagonal(weights, 0)
        if csgraph.connected_components(sp.csr_array(weights))[0] > 1:
            raise InputError(
                "The known distances split the rows into groups with none between them."
            )
        distances[weights == 0] = 0
    floor = 1e-6 * float(distances.mean()) or 1.0
    if kind == "sammon":
        weights = (1 - np.eye(size) if weights is None else weights) / np.maximum(distances, floor)
    weights = None if weights is None else weights.astype(dtype)
    return Pairs(distances, masses, weights, floor)
