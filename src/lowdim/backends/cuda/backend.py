"""The CUDA back end: the search, the affinities, the initialisation and the layouts on a card."""

import copy
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import lowdim.backends.cuda.affinity  # noqa: F401  (registers its twins)
from lowdim.backends.cpu import CPUBackend
from lowdim.backends.cuda.barnes_hut import DeviceTree
from lowdim.backends.cuda.check import check_once
from lowdim.backends.cuda.device import current_device
from lowdim.backends.cuda.graph import Resident
from lowdim.backends.cuda.memory import layout_bytes, pairs_bytes, partners_bytes
from lowdim.backends.cuda.pacmap import CUDAPaCMAPOptimizer
from lowdim.backends.cuda.search import CUDASearch, can_search
from lowdim.backends.cuda.tsne import CUDATSNEOptimizer
from lowdim.backends.cuda.umap import CUDAUMAPOptimizer
from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.data.points import FIT_A_SAMPLE
from lowdim.layout.backend import Forces, LayoutOptimizer
from lowdim.layout.fixed import FixedMap
from lowdim.layout.pacmap.forces import PaCMAPForces
from lowdim.layout.pacmap.transform import pacmap_transform
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.repulsion import most_nodes
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.transform import umap_transform
from lowdim.linalg.eigen import with_columns, with_fixed_signs
from lowdim.linalg.randomized_pca import clip_outliers, principal_axes
from lowdim.methods.base import Embedding
from lowdim.methods.neighbor_embedding import Recipe
from lowdim.methods.pacmap import PaCMAPRecipe
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import NeighborSearch, SearchOptions

_PCA_SAMPLE = 2048  # points that give the axes, as on the CPU
# Blocks of the projection follow from the data alone, since cuBLAS rounds a row differently in
# another. One has at most so many cells, and so many for each point, which the layout has room for.
_PROJECTED_CELLS, _CELLS_A_POINT = 1 << 24, 8

# The search on the card that serves each fitted model's `transform`, for as long as that lives
_searches: WeakKeyDictionary[NeighborSearch, NeighborSearch] = WeakKeyDictionary()


class CUDABackend(CPUBackend):
    """Works on CuPy's current card. The input stage, and searches that it lacks, are the CPU's."""

    def __init__(self) -> None:
        self.device = current_device()

    @classmethod
    def checked(cls) -> "CUDABackend":
        """The back end, once it has agreed with the CPU on this card."""
        backend = cls()
        check_once(backend.device, backend)
        return backend

    def fetch(self, X: Any) -> Array:
        """A copy on the host of any library's array on a card."""
        return self.device.fetch(X)

    def nearest_neighbors(
        self, X: Any, metric: Any, metric_params: Any, options: SearchOptions
    ) -> NearestNeighbors:
        return _on_card(super().nearest_neighbors(X, metric, metric_params, options))

    def load(
        self, model: Embedding, X: Any, graph: NeighborGraph | None, **extras: Any
    ) -> NearestNeighbors:
        """The points that a model is fitted on, unless its layout would not fit on the card."""
        nearest = super().load(model, X, graph, **extras)
        return _on_card(nearest, self._reserve(model._settings, len(nearest.points)))

    def transform(self, model: Embedding, X: Any) -> Any:
        nearest, placer = model._nearest, copy.copy(model)
        size, width = model._coordinates.shape
        needed = layout_bytes(size, 0, width, blends=False, n_nodes=0)
        self.device.require_memory(needed, f"A map of {size:,} rows")
        if can_search(nearest.points.space):
            search = _searches.setdefault(nearest.search, _on_card(nearest, needed).search)
            placer._nearest = replace(nearest, search=search)
        placer._backend = self
        return placer._transform(X)

    def resident(self, array: Array) -> Resident:
        dtype = np.int32 if array.dtype.kind == "i" else None
        return Resident(self.device, self.device.upload(array, dtype))

    def principal_coordinates(
        self, nearest: NearestNeighbors, n_components: int, rng: np.random.Generator
    ) -> Array:
        """By cuBLAS if the card has searched the rows, and otherwise where they are."""
        if (rows := getattr(nearest.search, "rows", None)) is None:
            return super().principal_coordinates(nearest, n_components, rng)
        sample = rows.values[draw(_PCA_SAMPLE, len(rows), rng)]
        axes = with_fixed_signs(principal_axes(sample, n_components, rng))
        padded = self.device.upload(
            np.pad(axes, ((0, rows.width - len(axes)), (0, 0))), sample.dtype
        )
        size = max(min(_PROJECTED_CELLS, len(rows) * _CELLS_A_POINT) // rows.width, 1)
        spans = (slice(at, min(at + size, len(rows))) for at in range(0, len(rows), size))
        blocks = [self.device.download(self.device.product(rows.block(s), padded)) for s in spans]
        return clip_outliers(with_columns(np.concatenate(blocks, dtype=np.float64), n_components))

    def optimizer(
        self, graph: Sparse, initial: Array, forces: Forces, schedule: Any, seed: int
    ) -> LayoutOptimizer:
        if isinstance(forces, UMAPForces):
            return CUDAUMAPOptimizer(graph, initial, forces, schedule, seed)
        if isinstance(forces, PaCMAPForces):
            return CUDAPaCMAPOptimizer(graph, initial, forces, schedule, seed)
        return CUDATSNEOptimizer(graph, initial, forces, schedule)

    def place(
        self, fixed: FixedMap, indices: Array, weights: Any, forces: Forces, schedule: Any
    ) -> Array:
        if isinstance(forces, UMAPForces):
            on_host = self.device.download(weights.array)
            return umap_transform(
                *fixed.around(indices), on_host, forces, schedule, CUDAUMAPOptimizer
            )
        if isinstance(forces, PaCMAPForces):
            on_host = self.device.download(weights.array)
            return pacmap_transform(*fixed.around(indices), on_host, CUDAPaCMAPOptimizer)
        table = self.device.upload(fixed.table)
        tree = DeviceTree(self.device, table, forces.student(fixed.table.shape[1]))
        return tree.place(indices, weights.array)

    def _reserve(self, recipe: Recipe, size: int) -> int:
        """The bytes that the affinities and the layout of so many points need, if they are left."""
        affinity, forces, shape = recipe.affinity, recipe.forces, (size, recipe.n_components)
        k, remedy = min(affinity.n_neighbors(size), size), FIT_A_SAMPLE
        if getattr(affinity, "uses_all_pairs", False):
            k, remedy = size, "Use method='auto'."
        blends = getattr(affinity, "set_op_mix_ratio", 1) != 1
        n_nodes = most_nodes(shape, forces.repulsion) if isinstance(forces, TSNEForces) else 0
        needed = layout_bytes(size, k, recipe.n_components, blends, n_nodes)
        needed += pairs_bytes(shape) * (getattr(recipe, "global_weight", 0) != 0)
        if isinstance(recipe, PaCMAPRecipe):
            needed += partners_bytes(size, sum(recipe.n_partners(size)))
        self.device.require_memory(needed, f"A map of {size:,} rows", remedy)
        return needed


def _on_card(nearest: NearestNeighbors, reserved: int = 0) -> NearestNeighbors:
    """The same points and graph, with the card's search if it has one for them."""
    if not can_search(space := nearest.points.space):
        return nearest
    return replace(nearest, search=CUDASearch(space, nearest.search.options, reserved))
