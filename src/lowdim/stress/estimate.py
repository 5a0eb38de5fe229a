"""The stress of all pairs of rows, estimated from the pairs that hold a landmark."""

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks


def estimated_stress(
    points: Points, Y: Array, landmarks: Array, masses: Array, floor: float | None
) -> tuple[float, float]:
    """The raw and the normalised stress of the map Y. With a `floor` it is Sammon's.

    A sum over the pairs of landmarks errs twice as much, and the same way, as one from the
    landmarks to all points. So the two together cancel most of the sample's error.
    """
    counts = points.masses
    weights = masses * (counts.sum() / masses.sum())

    def sums(block: Batch) -> Array:
        targets, distances = points.distances(block, landmarks), cdist(Y[block.which], Y[landmarks])
        errors = np.square(distances - targets)
        if floor is None:
            return np.c_[errors @ weights, np.square(distances) @ weights]
        return np.c_[errors / np.maximum(targets, floor) @ weights, targets @ weights]

    each = by_blocks(sums, points.batch(), len(landmarks)) / 2
    to_all, among = counts @ each, weights @ each[landmarks]
    stress, size = np.maximum(2 * to_all - among, to_all / 2)  # a tiny sample must not give 0
    share = float(stress / (size or 1))
    return float(stress), share**0.5 if floor is None else share
