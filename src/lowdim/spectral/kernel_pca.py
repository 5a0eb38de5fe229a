"""Kernel PCA of points, by Nyström's method or by plain PCA. Classical MDS is a case of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lowdim.core.fields import Floats, Indices, Maybe, Record, Schema, State, require
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks, square_matrix
from lowdim.linalg.eigen import top_solver
from lowdim.linalg.pca import LinearProjection, WeightedPCA
from lowdim.spectral.centered_kernel import (
    KERNEL_PROJECTION,
    CenteredKernelEigen,
    KernelProjection,
    matrix_bytes,
    precision_for,
)
from lowdim.spectral.kernels import RADIAL, KernelFunction
from lowdim.spectral.landmarks import LandmarkRule, Landmarks

# Each row's kernel values, or its distances, against some of the points
Between: TypeAlias = Callable[[Batch, Array], Array]

# An eigenvector's error grows as the root of a point's mass shrinks. So a point with less than this
# share of the largest is placed as a new row, which in exact arithmetic is the same.
_LIGHT = 1e-4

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
    is_settled: bool = True


@dataclass(frozen=True)
class KernelPCAModel:
    """Places rows on a kernel function's principal axes. A linear one needs no landmarks."""

    projection: LinearProjection | KernelProjection
    landmarks: Array | None = None

    @classmethod
    def fit_linear(cls, points: Points, n_components: int) -> tuple[KernelPCAFit, float]:
        """PCA of the points' features, and their sum of squares along all axes."""
        rows, weighed = points.space.rows, points.weighed
        fitted = rows if len(weighed) == len(points) else rows[weighed]
        pca = WeightedPCA.fit(fitted, n_components, points.masses[weighed].astype(np.float64))
        coordinates = pca.projection.transform(rows)
        fit = KernelPCAFit(cls(pca.projection), coordinates, pca.eigenvalues, pca.solver)
        return fit, pca.total

    @classmethod
    def fit(
        cls,
        points: Points,
        landmarks: Landmarks,
        matrix: Array,
        between: Between,
        n_components: int,
        is_distance: bool,
    ) -> KernelPCAFit:
        """Decompose `matrix`, the values among the landmarks, and place the other points."""
        masses, weighed = points.masses.astype(np.float64), points.weighed

        def place_all(projection: KernelProjection) -> Array:
            return cls(projection, landmarks.indices).transform(between, points.batch(weighed))

        among = Landmarks(np.searchsorted(weighed, landmarks.indices), landmarks.chances)
        eigen = CenteredKernelEigen.fit_landmarks(
            matrix, among, n_components, masses[weighed], place_all, is_distance
        )
        model, solver = cls(eigen.projection, landmarks.indices), top_solver(*eigen.subspace.shape)
        coordinates = np.empty((len(points), n_components))
        coordinates[weighed] = eigen.coordinates
        if (light := np.flatnonzero(masses < _LIGHT * masses.max())).size:
            coordinates[light] = model.transform(between, points.batch(light))
        return KernelPCAFit(model, coordinates, eigen.eigenvalues, solver, eigen.is_settled)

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
    points: Points,
    kernel: KernelFunction,
    rule: LandmarkRule,
    n_landmarks: Any,
    n_components: int,
    seed: int,
) -> KernelPCAFit:
    """Kernel PCA under a kernel function."""

    def dtype(size: int) -> type:
        # Only radial kernel functions are known to have a size and variation that float32 can hold.
        return precision_for(size) if kernel.kind in RADIAL else np.float64

    def cost(size: int) -> float:
        return matrix_bytes(size, dtype(size))

    between = partial(kernel.between, points)
    for size in rule.attempts(len(points.weighed), n_landmarks, n_components, cost):
        landmarks = Landmarks.among(points, size, seed)
        matrix = square_matrix(between, points.batch(landmarks.indices), dtype(size))
        fit = KernelPCAModel.fit(points, landmarks, matrix, between, n_components, False)
        if fit.is_settled:
            break
    return fit
