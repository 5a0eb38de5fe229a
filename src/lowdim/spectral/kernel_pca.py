"""The principal axes of a kernel: from its whole matrix, from landmarks, or by plain PCA."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import RAW, Points
from lowdim.data.spaces.base import Batch, by_blocks, square_matrix
from lowdim.linalg.pca import WeightedPCA
from lowdim.runtime.memory import require_memory
from lowdim.spectral.centered_kernel import CenteredKernelEigen, precision_for
from lowdim.spectral.kernels import RADIAL, Kernel
from lowdim.spectral.landmarks import choose_landmarks

_EXACT_UP_TO, _LANDMARKS = 5000, 1000


def kernel_points(data: Input, kernel: Kernel) -> Points:
    if kernel.kind == "linear" or kernel.kind in RADIAL:
        return Points.from_input(data, RADIAL.get(kernel.kind, "euclidean"), None)
    K = data.values
    if kernel.kind == "precomputed" and K.shape[0] != K.shape[1]:
        raise InputError(
            f"With kernel='precomputed', X must be a square matrix; its shape is {K.shape}."
        )
    points = Points.from_input(data, RAW, None)
    if kernel.kind == "precomputed":
        K = points.space.rows[:, points.unique.index]
        if abs(K - K.T).max() > 1e-3 * abs(K).max():
            raise InputError("With kernel='precomputed', X must be symmetric.")
    return points


@dataclass(frozen=True)
class KernelPCAModel:
    kernel: Kernel
    landmarks: Array
    model: CenteredKernelEigen | WeightedPCA
    eigenvalues: Array
    factors: Array  # from the model's coordinates to the caller's units; 0 for a dropped one

    @classmethod
    def fit(
        cls,
        points: Points,
        kernel: Kernel,
        n_components: int,
        n_landmarks: Any,
        threshold: float,
        seed: int,
    ) -> tuple["KernelPCAModel", Array]:
        """Return the axes and the points' coordinates."""
        counts = points.unique.counts.astype(np.float64)
        landmarks = choose_landmarks(
            len(points), n_landmarks, _EXACT_UP_TO, max(_LANDMARKS, 2 * n_components), seed
        )
        model: CenteredKernelEigen | WeightedPCA
        if kernel.kind == "linear":
            model, unit = (
                WeightedPCA.fit(points.space.rows, n_components, counts),
                points.space.unit,
            )
            landmarks, coordinates = landmarks[:0], model.place(points.space.rows)
        else:
            model, unit = _scaling(points, kernel, landmarks, n_components, counts), 1.0
            coordinates = model.coordinates
        factors = unit * (model.eigenvalues > threshold * counts.sum() / unit / unit)
        axes = cls(kernel, landmarks, model, model.eigenvalues * factors * factors, factors)
        return axes, coordinates * factors

    def place(self, points: Points, batch: Batch) -> Array:
        if isinstance(self.model, WeightedPCA):
            return self.model.place(batch.rows[batch.which]) * self.factors
        return _place(self.model, self.kernel, points, batch, self.landmarks) * self.factors


def _scaling(
    points: Points, kernel: Kernel, landmarks: Array, n_components: int, counts: Array
) -> CenteredKernelEigen:
    # Only radial kernels are known to be of a size, and a variation, that float32 can hold.
    size = len(landmarks)
    dtype = np.dtype(precision_for(size) if kernel.kind in RADIAL else np.float64)
    require_memory(
        size**2 * dtype.itemsize, f"The kernel of {size:,} rows", "Use n_landmarks='auto'."
    )
    matrix = square_matrix(partial(kernel.between, points), points.batch(landmarks), dtype)

    def place_all(sample: CenteredKernelEigen) -> Array:
        return _place(sample, kernel, points, points.batch(), landmarks)

    return CenteredKernelEigen.fit_landmarks(
        matrix, landmarks, n_components, counts, place_all, of_distances=False
    )


def _place(
    scaling: CenteredKernelEigen, kernel: Kernel, points: Points, batch: Batch, landmarks: Array
) -> Array:
    return by_blocks(
        lambda block: scaling.place(kernel.between(points, block, landmarks)), batch, len(landmarks)
    )
