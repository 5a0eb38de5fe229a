"""Classical scaling of points in any metric: by PCA, from all distances, or from landmarks."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks, square_matrix
from lowdim.linalg.pca import WeightedPCA
from lowdim.runtime.memory import require_memory
from lowdim.spectral.centered_kernel import CenteredKernelEigen, precision_for
from lowdim.spectral.landmarks import choose_landmarks

_EXACT_UP_TO, _LANDMARKS = 5000, 1000
_WHOLE_SPECTRUM = 1000  # so many points' eigenvalues are cheap to compute in full


@dataclass(frozen=True)
class LandmarkScaling:
    scaling: CenteredKernelEigen
    landmarks: Array
    constant: float  # added to every distance between two different points

    def place(self, points: Points, batch: Batch) -> Array:
        def place_block(block: Batch) -> Array:
            distances = known_distances(points, block, self.landmarks)
            apart = self.landmarks != block.query_ids[:, None]
            return self.scaling.place(distances + self.constant * apart)

        return by_blocks(place_block, batch, len(self.landmarks))


@dataclass(frozen=True)
class Classical:
    """In working units."""

    eigenvalues: Array
    total: float  # the sum of all positive eigenvalues
    model: WeightedPCA | LandmarkScaling

    @classmethod
    def fit(
        cls, points: Points, n_components: int, n_landmarks: Any, add_constant: bool, seed: int
    ) -> tuple["Classical", Array]:
        """Return the fitted scaling and the points' coordinates."""
        counts = points.unique.counts.astype(np.float64)
        if points.is_euclidean and n_landmarks in ("auto", None):
            pca = WeightedPCA.fit(points.space.rows, n_components, counts)
            return cls(pca.eigenvalues, pca.total, pca), pca.place(points.space.rows)

        exact_up_to = 2 * _LANDMARKS if add_constant else _EXACT_UP_TO
        automatic = max(_LANDMARKS, 2 * n_components)
        landmarks = choose_landmarks(len(points), n_landmarks, exact_up_to, automatic, seed)
        weights, size = counts[landmarks], len(landmarks)
        needed = size**2 * (48 if add_constant else np.dtype(precision_for(size)).itemsize)
        require_memory(needed, f"Exact scaling of {size:,} rows", "Use n_landmarks='auto'.")
        measure = partial(known_distances, points)
        distances = square_matrix(measure, points.batch(landmarks), precision_for(size))
        constant = _cailliez_constant(distances) if add_constant else 0.0
        distances += constant
        np.fill_diagonal(distances, 0)

        def place_all(sample: CenteredKernelEigen) -> Array:
            return LandmarkScaling(sample, landmarks, constant).place(points, points.batch())

        scaling = CenteredKernelEigen.fit_landmarks(
            distances, landmarks, n_components, counts, place_all
        )
        total = _positive_total(distances, weights, scaling.means) * counts.sum() / weights.sum()
        model = LandmarkScaling(scaling, landmarks, constant)
        total = max(total, scaling.eigenvalues.sum())
        return cls(scaling.eigenvalues, total, model), scaling.coordinates

    @property
    def constant(self) -> float:
        return self.model.constant if isinstance(self.model, LandmarkScaling) else 0.0

    def place(self, points: Points, batch: Batch) -> Array:
        if isinstance(self.model, WeightedPCA):
            return self.model.place(batch.rows[batch.which])
        return self.model.place(points, batch)


def known_distances(points: Points, batch: Batch, others: Array) -> Array:
    distances = points.distances(batch, others)
    if not np.isfinite(distances).all():
        raise InputError(
            "This method needs every distance, but sparse X leaves some out. "
            "Pass a dense matrix, or use a method that works from neighbours, such as Isomap."
        )
    return distances


def _centred(matrix: Array, weights: Array) -> Array:
    means, roots = np.average(matrix, axis=0, weights=weights), np.sqrt(weights)
    return (
        (matrix - means - means[:, None] + np.average(means, weights=weights))
        * roots
        * roots[:, None]
    )


def _positive_total(distances: Array, weights: Array, means: Array) -> float:
    """The trace, times the ratio of the positive eigenvalues to it, which a sample gives."""
    step = -(-len(weights) // _WHOLE_SPECTRUM)
    squares = np.square(distances[::step, ::step], dtype=np.float64)
    values = np.linalg.eigvalsh(_centred(-squares / 2, weights[::step]))
    ratio = values.clip(min=0).sum() / values.sum() if values.sum() > 0 else 1.0
    return -float(weights @ means) * ratio


def _cailliez_constant(distances: Array) -> float:
    """The least c ≥ 0 that makes the distances Euclidean when it is added to them.

    The centred matrix is then A + 2cB + c²/2. Each round takes its most negative direction and
    raises c until that is no longer negative, which converges quadratically from below.
    """
    ones = np.ones(len(distances))
    A, B = (_centred(-(distances.astype(np.float64) ** power) / 2, ones) for power in (2, 1))
    constant, scale = 0.0, np.trace(A)
    for _ in range(50):
        # Adding the same to every cell lifts the constant vector, which is no direction of the map.
        values, vectors = scipy.linalg.eigh(A + 2 * constant * B + scale, driver="evd")
        if values[0] + constant**2 / 2 >= -1e-12 * scale:
            break
        a, b = (vectors[:, 0] @ matrix @ vectors[:, 0] for matrix in (A, B))
        constant = float(np.sqrt(4 * b * b - 2 * a) - 2 * b)
    return constant
