"""Isomap's chart: classical scaling of the geodesics in one connected graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import connected_components, members_of, subgraph
from lowdim.graph.edges import heads_of, lengths, with_weights
from lowdim.graph.shortest_paths.geodesics import Geodesics
from lowdim.neighbors.knn import KNN
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral.centered_kernel import CenteredKernelEigen, precision_for
from lowdim.spectral.landmarks import choose_landmarks

EXACT_UP_TO = 10_000
MOST_AUTOMATIC = 20  # neighbours that the automatic rules consider


def landmarks_for(size: int, setting: Any, n_components: int, seed: int) -> Array:
    """Automatically 500, and fewer once their geodesics would pass half a gigabyte."""
    automatic = max(min(500, 128_000_000 // size), 50, 2 * n_components)
    return choose_landmarks(size, setting, EXACT_UP_TO, automatic, seed)


@dataclass(frozen=True)
class GeodesicEmbedding:
    geodesics: Geodesics
    scaling: CenteredKernelEigen
    densities: Array | None  # for the conformal variant, each point's mean neighbour distance

    @classmethod
    def fit(
        cls,
        graph: Sparse,
        landmarks: Array,
        n_components: int,
        counts: Array,
        densities: Array | None = None,
    ) -> "GeodesicEmbedding":
        size, dtype = graph.shape[0], precision_for(graph.shape[0])
        needed = 1.04 * len(landmarks) * size * np.dtype(dtype).itemsize
        work = f"Isomap with paths from {len(landmarks):,} of {size:,} rows"
        require_memory(needed, work, "Use n_landmarks='auto', or fewer.")
        geodesics = Geodesics.build(_conformal(graph, densities), landmarks, dtype)
        return cls._scaled(geodesics, n_components, counts, densities, None)

    def updated(self, graph: Sparse, counts: Array, densities: Array | None) -> "GeodesicEmbedding":
        """The chart of a graph with more points. It uses up this one's geodesics."""
        geodesics = self.geodesics.updated(_conformal(graph, densities))
        start = self.scaling.subspace
        if geodesics.is_complete:  # a new point starts where its nearest old one is
            start = np.r_[start, start[geodesics.matrix[len(start) :, : len(start)].argmin(axis=1)]]
        has_spares = start.shape[1] < len(self.scaling.subspace)
        n_components = self.coordinates.shape[1]
        return self._scaled(
            geodesics, n_components, counts, densities, start if has_spares else None
        )

    @classmethod
    def _scaled(
        cls,
        geodesics: Geodesics,
        n_components: int,
        counts: Array,
        densities: Array | None,
        start: Array | None,
    ) -> "GeodesicEmbedding":
        scaling = CenteredKernelEigen.fit_landmarks(
            geodesics.among_sources,
            geodesics.sources,
            n_components,
            counts,
            lambda sample: sample.place(geodesics.matrix.T),
            start=start,
        )
        return cls(geodesics, scaling, densities)

    @property
    def coordinates(self) -> Array:
        return self.scaling.coordinates

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        if self.densities is not None:
            products = mean_distances(local)[:, None] * self.densities[local.indices]
            local = replace(local, distances=local.distances / np.sqrt(products))
        size = max((1 << 22) // len(self.geodesics.sources), 1)
        blocks = (local.rows(slice(at, at + size)) for at in range(0, len(local.indices), size))
        return np.concatenate([self.scaling.place(self.geodesics.through(b)) for b in blocks])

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
        sums = np.sum(parallel_for(moments, len(sources), (1 << 17) // len(Y)), axis=0)
        g, d, gg, dd, gd = sums.T / max(len(sources) * (len(Y) - 1), 1)
        variances = (gg - g * g) * (dd - d * d)
        return (1 - (gd - g * d) ** 2 / np.where(variances > 0, variances, np.inf)).clip(0, 1)


def mean_distances(neighbors: KNN) -> Array:
    """The sum runs in order, so that padding cannot change its bits."""
    present = neighbors.indices >= 0
    sums = np.where(present, neighbors.distances, 0).cumsum(axis=1, dtype=np.float64)[:, -1]
    return np.maximum(sums / np.maximum(present.sum(axis=1), 1), 1e-30)


def best_k(nearest: KNN, mutual: bool, n_components: int, seed: int) -> int:
    """After Samko et al.: of the ten least k that connect the graph, the one that fits best.

    Where no k connects it, the largest part that the most neighbours give is the one judged.
    """
    most = nearest.indices.shape[1]
    members = members_of(connected_components(lengths(nearest, mutual)))[0]
    landmarks = choose_landmarks(len(members), "auto", 0, max(100, 2 * n_components), seed)
    misfits: dict[int, float] = {}
    for k in range(min(3, most), most + 1):
        graph = subgraph(lengths(nearest.nearest(k), mutual), members)
        if len(misfits) < 10 and (misfits or not connected_components(graph).any()):
            embedding = GeodesicEmbedding.fit(graph, landmarks, n_components, np.ones(len(members)))
            misfits[k] = embedding.residual_variances()[-1]
    return min(misfits, key=misfits.__getitem__)


def _conformal(graph: Sparse, densities: Array | None) -> Sparse:
    if densities is None:
        return graph
    return with_weights(
        graph, graph.data / np.sqrt(densities[heads_of(graph)] * densities[graph.indices])
    )
