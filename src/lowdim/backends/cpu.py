"""The default back end: Numba kernels on the threads of this process."""

from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.layout.backend import Forces, LayoutOptimizer
from lowdim.layout.fixed import FixedMap
from lowdim.layout.pacmap.forces import PaCMAPForces
from lowdim.layout.pacmap.optimizer import PaCMAPOptimizer
from lowdim.layout.pacmap.transform import pacmap_transform
from lowdim.layout.tsne.optimizer import TSNEOptimizer
from lowdim.layout.tsne.transform import tsne_transform
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.optimizer import UMAPOptimizer
from lowdim.layout.umap.transform import umap_transform
from lowdim.methods.base import Embedding
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions
from lowdim.spectral.principal import principal_coordinates


class CPUBackend:
    """Searches and lays out arrays that are in this process's memory."""

    def nearest_neighbors(
        self, X: Any, metric: Any, metric_params: Any, options: SearchOptions
    ) -> NearestNeighbors:
        """The points of X, with a search in this process."""
        points = Points.from_input(check_input(X), metric, metric_params)
        return NearestNeighbors.build(points, options)

    def load(
        self, model: Embedding, X: Any, graph: NeighborGraph | None, **extras: Any
    ) -> NearestNeighbors:
        """The points that a model is fitted on, with their search or the caller's graph."""
        return model._load(check_input(X), graph, **extras)

    def transform(self, model: Embedding, X: Any) -> Any:
        return model._transform(X)

    def resident(self, array: Array) -> Any:
        return array

    def principal_coordinates(
        self, nearest: NearestNeighbors, n_components: int, rng: np.random.Generator
    ) -> Array:
        return principal_coordinates(nearest.points, n_components, rng)

    def optimizer(
        self, graph: Sparse, initial: Array, forces: Forces, schedule: Any, seed: int
    ) -> LayoutOptimizer:
        """The optimiser that moves the points from `initial` under these forces."""
        if isinstance(forces, UMAPForces):
            return UMAPOptimizer(graph, initial, forces, schedule, seed)
        if isinstance(forces, PaCMAPForces):
            return PaCMAPOptimizer(graph, initial, forces, schedule, seed)
        return TSNEOptimizer(graph, initial, forces, schedule)

    def place(
        self, fixed: FixedMap, indices: Array, weights: Array, forces: Forces, schedule: Any
    ) -> Array:
        """Place new rows among the `fixed` points, given their neighbours and affinities."""
        if isinstance(forces, UMAPForces):
            return umap_transform(*fixed.around(indices), weights, forces, schedule, UMAPOptimizer)
        if isinstance(forces, PaCMAPForces):
            return pacmap_transform(*fixed.around(indices), weights, PaCMAPOptimizer)
        return tsne_transform(fixed, indices, weights, forces.student(fixed.table.shape[1]))
