"""Isomap of one connected component: classical MDS of its geodesics."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.core.fields import POSITIVE, Floats, Graph, Indices, Maybe, Schema, State, require
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import connected_components
from lowdim.graph.edges import heads_of, with_weights
from lowdim.graph.shortest_paths.geodesics import Geodesics
from lowdim.neighbors.knn import KNN
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral.centered_kernel import (
    KERNEL_PROJECTION,
    CenteredKernelEigen,
    KernelProjection,
    precision_for,
)
from lowdim.spectral.landmarks import Landmarks

_MEMORY_MARGIN = 1.04  # over the bytes of the geodesics themselves
_PLACED_CELLS = 1 << 22  # geodesics of new rows that are held at a time, which bounds memory
_MOMENT_CELLS = 1 << 17  # geodesics in a block, which bounds a thread's float64 copy
_MOST_BLOCKS = 128  # where each returns a value for every point
_LEAST_CHANCE = 1e-30  # far below any that a fit gives, and its inverse cannot overflow

GEODESIC: Schema = {
    "edges": Graph("members"),
    "landmarks": Indices(("landmarks",), "members", is_ascending=True),
    "chances": Floats(("landmarks",), _LEAST_CHANCE, 1),
    "geodesics": Floats(("landmarks", "members"), 0, or_float32=True),
    **KERNEL_PROJECTION,
    "subspace": Floats(("landmarks", "vectors")),
    "densities": Maybe(Floats(("members",), POSITIVE.least)),
}


@dataclass(frozen=True)
class GeodesicEmbedding:
    """The Isomap coordinates of one connected component, and its out-of-sample extension."""

    geodesics: Geodesics
    chances: Array  # that each landmark had of being drawn
    projection: KernelProjection
    coordinates: Array
    subspace: Array  # the eigensolver's vectors, from which `updated` starts
    densities: Array | None  # for the conformal variant, each point's mean neighbour distance

    @classmethod
    def from_state(cls, state: State) -> "GeodesicEmbedding":
        require(not connected_components(state["edges"]).any(), "edges must connect the members")
        geodesics = Geodesics(state["edges"], state["landmarks"], state["geodesics"])
        projection = KernelProjection.from_state(state, is_distance=True)
        return cls(
            geodesics,
            state["chances"],
            projection,
            state["coordinates"],
            state["subspace"],
            state["densities"],
        )

    def to_state(self) -> State:
        return {
            "coordinates": self.coordinates,
            "edges": self.geodesics.graph,
            "landmarks": self.geodesics.sources,
            "chances": self.chances,
            "geodesics": self.geodesics.matrix,
            **self.projection.to_state(),
            "subspace": self.subspace,
            "densities": self.densities,
        }

    @classmethod
    def fit(
        cls,
        graph: Sparse,
        landmarks: Landmarks,
        n_components: int,
        counts: Array,
        densities: Array | None = None,
    ) -> "GeodesicEmbedding":
        """Embed a connected graph of lengths. `counts` holds each point's number of copies."""
        dtype = precision_for(graph.shape[0])
        geodesics = Geodesics.build(_conformal(graph, densities), landmarks.indices, dtype)
        return cls._from_geodesics(
            geodesics, landmarks.chances, n_components, counts, densities, None
        )

    def updated(self, graph: Sparse, counts: Array, densities: Array | None) -> "GeodesicEmbedding":
        """The embedding of a graph with more points. It uses up this one's geodesics."""
        geodesics = self.geodesics.updated(_conformal(graph, densities))
        start, chances = self.subspace, self.chances
        if geodesics.is_complete:  # a new point starts where its nearest old one is
            chances = np.ones(len(counts))
            start = np.r_[start, start[geodesics.matrix[len(start) :, : len(start)].argmin(axis=1)]]
        has_spares = start.shape[1] < len(self.subspace)
        n_components = self.coordinates.shape[1]
        return self._from_geodesics(
            geodesics, chances, n_components, counts, densities, start if has_spares else None
        )

    @classmethod
    def _from_geodesics(
        cls,
        geodesics: Geodesics,
        chances: Array,
        n_components: int,
        counts: Array,
        densities: Array | None,
        start: Array | None,
    ) -> "GeodesicEmbedding":
        scaling = CenteredKernelEigen.fit_landmarks(
            geodesics.among_sources,
            Landmarks(geodesics.sources, chances),
            n_components,
            counts,
            lambda sample: sample.transform(geodesics.matrix.T),
            start=start,
        )
        return cls(
            geodesics, chances, scaling.projection, scaling.coordinates, scaling.subspace, densities
        )

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        if self.densities is not None:
            products = mean_distances(local)[:, None] * self.densities[local.indices]
            local = replace(local, distances=local.distances / np.sqrt(products))
        size = max(_PLACED_CELLS // len(self.geodesics.sources), 1)
        blocks = (local.rows(slice(at, at + size)) for at in range(0, len(local.indices), size))
        return np.concatenate(
            [self.projection.transform(self.geodesics.through(b)) for b in blocks]
        )

    def residual_variances(self) -> Array:
        """1 − r² between the geodesics and the distances in the first 1, 2, … coordinates."""
        matrix, sources, Y = self.geodesics.matrix, self.geodesics.sources, self.coordinates

        def moments(start: int, stop: int) -> Array:
            along, squares, sums = matrix[start:stop].astype(np.float64), 0.0, []
            for column in Y.T:
                squares = squares + np.square(column[sources[start:stop], None] - column)
                across = np.sqrt(squares)
                sums.append(
                    [
                        along.sum(),
                        across.sum(),
                        np.vdot(along, along),
                        np.sum(squares),
                        np.vdot(along, across),
                    ]
                )
            return np.array(sums)

        # A source's pair with itself adds nothing to the sums, and is not counted.
        sums = np.sum(parallel_for(moments, len(sources), _MOMENT_CELLS // len(Y)), axis=0)
        g, d, gg, dd, gd = sums.T / max(len(sources) * (len(Y) - 1), 1)
        variances = (gg - g * g) * (dd - d * d)
        return (1 - (gd - g * d) ** 2 / np.where(variances > 0, variances, np.inf)).clip(0, 1)

    def reconstruction_error(self, counts: Array) -> float:
        """The root mean square difference of the geodesics' and the map's centred inner products.

        `counts` holds each point's copies. With landmarks the mean is over their pairs with all.
        """
        matrix, sources, Y = self.geodesics.matrix, self.geodesics.sources, self.coordinates
        shares = counts / counts.sum()
        weights = Landmarks(sources, self.chances).weights(counts) / counts.sum()

        def moments(start: int, stop: int) -> tuple[float, Array]:
            across = cdist(Y[sources[start:stop]], Y, "sqeuclidean")
            errors = (np.square(matrix[start:stop], dtype=np.float64) - across) / 2
            errors -= (errors @ shares)[:, None]
            return weights[start:stop] @ np.square(errors) @ shares, weights[start:stop] @ errors

        step = max(_MOMENT_CELLS // len(Y), len(sources) // _MOST_BLOCKS)
        squares, means = map(sum, zip(*parallel_for(moments, len(sources), step), strict=True))
        return float(np.sqrt(max(squares - np.square(means) @ shares, 0)))


def geodesic_landmarks(graph: Sparse, count: int, counts: Array, seed: int) -> Landmarks:
    """`count` landmarks, or all, by the geodesics of a connected graph of lengths."""

    def measure(pivots: Array) -> Array:
        return Geodesics.build(graph, pivots, precision_for(len(counts))).matrix.T

    return Landmarks.draw(count, counts, measure, seed)


def geodesic_bytes(size: int, count: int) -> float:
    """The memory that the geodesics of `size` points from `count` landmarks take."""
    return _MEMORY_MARGIN * count * size * np.dtype(precision_for(size)).itemsize


def mean_distances(neighbors: KNN) -> Array:
    """Each row's mean distance to its neighbours, summed in order so padding changes no bit."""
    present = neighbors.indices >= 0
    sums = np.where(present, neighbors.distances, 0).cumsum(axis=1, dtype=np.float64)[:, -1]
    return np.maximum(sums / np.maximum(present.sum(axis=1), 1), 1e-30)


def _conformal(graph: Sparse, densities: Array | None) -> Sparse:
    """The graph with each length divided by √(MᵢMⱼ), if the mean distances M are given."""
    if densities is None:
        return graph
    return with_weights(
        graph, graph.data / np.sqrt(densities[heads_of(graph)] * densities[graph.indices])
    )
