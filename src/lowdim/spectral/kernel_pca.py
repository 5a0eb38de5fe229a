"""Kernel PCA of points, by Nyström's method or by plain PCA. Classical MDS is a case of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from lowdim.core.fields import Floats, Indices, Maybe, Record, Schema, State, require
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks, square_matrix
from lowdim.linalg.eigen import top_solver
from lowdim.linalg.pca import LinearProjection, WeightedPCA
from lowdim.runtime.memory import require_memory
from lowdim.spectral.centered_kernel import (
    KERNEL_PROJECTION,
    CenteredKernelEigen,
    KernelProjection,
    precision_for,
)
from lowdim.spectral.kernels import RADIAL, KernelFunction

# Each row's kernel values, or its distances, against some of the points
Between: TypeAlias = Callable[[Batch, Array], Array]

KERNEL_PCA: Schema = {
    "linear": Maybe(Record({"mean": Floats(("width",)), "axes": Floats(("width", "dimensions"))})),
    "nystrom": Maybe(Record({"landmarks": Indices(("landmarks",), "points"), **KERNEL_PROJECTION})),
}


class KernelPCAFit(NamedTuple):
    """A fitted model, and what only its fit knows."""

    model: "KernelPCAModel"
    coordinates: Array
    eigenvalues: Array
    solver: str


@dataclass(frozen=True)
class KernelPCAModel:
    """Places rows on a kernel function's principal axes. A linear one needs no landmarks."""

    projection: LinearProjection | KernelProjection
    landmarks: Array | None = None

    @classmethod
    def fit_linear(cls, points: Points, n_components: int) -> tuple[KernelPCAFit, float]:
        """PCA of the points' features, and their sum of squares along all axes."""
        rows = points.space.rows
        pca = WeightedPCA.fit(rows, n_components, points.unique.counts.astype(np.float64))
        coordinates = pca.projection.transform(rows)
        fit = KernelPCAFit(cls(pca.projection), coordinates, pca.eigenvalues, pca.solver)
        return fit, pca.total

    @classmethod
    def fit(
        cls,
        points: Points,
        landmarks: Array,
        matrix: Array,
        between: Between,
        n_components: int,
        is_distance: bool,
    ) -> KernelPCAFit:
        """Decompose `matrix`, the values among the landmarks, and place the other points."""

        def place_all(projection: KernelProjection) -> Array:
            return cls(projection, landmarks).transform(between, points.batch())

        counts = points.unique.counts.astype(np.float64)
        eigen = CenteredKernelEigen.fit_landmarks(
            matrix, landmarks, n_components, counts, place_all, is_distance
        )
        model, solver = cls(eigen.projection, landmarks), top_solver(*eigen.subspace.shape)
        return KernelPCAFit(model, eigen.coordinates, eigen.eigenvalues, solver)

    @classmethod
    def from_state(cls, state: State, is_distance: bool) -> "KernelPCAModel":
        linear, nystrom = state["linear"], state["nystrom"]
        require(bool(linear) != bool(nystrom), "one of linear and nystrom must be given")
        if linear:
            return cls(LinearProjection(linear["mean"], linear["axes"]))
        return cls(KernelProjection.from_state(nystrom, is_distance), nystrom["landmarks"])

    def to_state(self) -> State:
        if isinstance(self.projection, LinearProjection):
            return {"linear": {"mean": self.projection.mean, "axes": self.projection.axes}}
        return {"nystrom": {"landmarks": self.landmarks, **self.projection.to_state()}}

    def transform(self, between: Between, batch: Batch) -> Array:
        projection, landmarks = self.projection, self.landmarks
        if landmarks is None:
            return projection.transform(batch.rows[batch.which])
        return by_blocks(
            lambda block: projection.transform(between(block, landmarks)), batch, len(landmarks)
        )


def fit_kernel(
    points: Points, kernel: KernelFunction, landmarks: Array, n_components: int
) -> KernelPCAFit:
    """Kernel PCA under a kernel function."""
    # Only radial kernel functions are known to have a size and variation that float32 can hold.
    size, between = len(landmarks), partial(kernel.between, points)
    dtype = np.dtype(precision_for(size) if kernel.kind in RADIAL else np.float64)
    work = f"The kernel matrix of {size:,} rows"
    require_memory(size**2 * dtype.itemsize, work, "Use n_landmarks='auto'.")
    matrix = square_matrix(between, points.batch(landmarks), dtype)
    return KernelPCAModel.fit(points, landmarks, matrix, between, n_components, False)
