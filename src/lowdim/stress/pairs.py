"""The distances and weights of all pairs among some points."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from lowdim.core.errors import InputError
from lowdim.core.types import Array, Matrix
from lowdim.data.points import MOST_ROWS, Points
from lowdim.data.spaces.base import square_matrix
from lowdim.spectral.landmarks import Landmarks

# The memory for a pair: one float32 distance with a margin, or with weights several float64 arrays
_PLAIN_PAIR_BYTES, _WEIGHTED_PAIR_BYTES = 5, 60
_SAMMON_FLOOR = 1e-6  # of the mean distance, so that near copies cannot take all the weight


@dataclass(frozen=True)
class Pairs:
    """The matrices of a stress problem.

    A pair weighs the product of its points' masses, times its cell in `weights` if given.
    """

    distances: Array
    masses: Array  # rows over their common factor, so repeating all rows changes nothing
    weights: Array | None
    floor: float  # Sammon's weights stop growing below this distance

    @classmethod
    def build(
        cls,
        points: Points,
        landmarks: Landmarks,
        kind: str,
        pair_weights: Matrix | None,
        dtype: type,
    ) -> "Pairs":
        """Measure and weigh all pairs of landmarks. A missing distance gets the weight 0."""
        size, counts = len(landmarks), points.masses
        distances = square_matrix(points.distances, points.batch(landmarks.indices), dtype)
        np.fill_diagonal(distances, 0)
        masses, weights = landmarks.weights(counts / _common_factor(counts)), None
        if pair_weights is not None:  # the mean weight between two points' rows
            inverse, own = points.unique.inverse, points.row_weights
            shares = (1 if own is None else own) / np.where(counts > 0, counts, 1)[inverse]
            means = sp.csr_array((shares, (inverse, np.arange(len(inverse)))))[landmarks.indices]
            weights = means @ pair_weights @ means.T
        if not points.is_fully_measurable:
            _require_placeable(points, landmarks)
            weights = np.isfinite(distances) * (1.0 if weights is None else weights)
        if weights is not None:
            np.fill_diagonal(weights, 0)
            if csgraph.connected_components(sp.csr_array(weights))[0] > 1:
                raise InputError(
                    "The known distances split the rows into groups with none between them."
                )
            distances[weights == 0] = 0
        floor = _SAMMON_FLOOR * float(distances.mean()) or 1.0
        if kind == "sammon":
            weights = (1 - np.eye(size) if weights is None else weights) / np.maximum(
                distances, floor
            )
        weights = None if weights is None else weights.astype(dtype)
        return cls(distances, masses, weights, floor)


def _common_factor(masses: Array) -> float:
    """What to divide masses by: whole ones' greatest common divisor, or else their sum."""
    is_whole = masses.sum() <= MOST_ROWS and (masses == np.round(masses)).all()
    return float(np.gcd.reduce(masses.astype(np.int64)) if is_whole else masses.sum())


def _require_placeable(points: Points, landmarks: Landmarks) -> None:
    """Refuse a row without weight that has no known distance to a row with one."""
    if len(others := np.flatnonzero(points.masses == 0)):
        is_lost = np.isinf(points.distances(points.batch(others), landmarks.indices)).all(axis=1)
        if is_lost.any():
            raise InputError(
                f"Row {points.unique.index[others[is_lost][0]]} has no known distance to any row "
                "whose sample_weight is above zero."
            )


def pair_bytes(is_weighted: bool, size: int) -> float:
    """The memory that the stress over all pairs of so many landmarks takes."""
    return (_WEIGHTED_PAIR_BYTES if is_weighted else _PLAIN_PAIR_BYTES) * size**2
