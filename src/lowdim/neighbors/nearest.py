"""Points together with the source of their neighbours: a back end's search, or a given graph."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.types import Array
from lowdim.data.points import FIT_A_SAMPLE, Points
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.ann.search import CPUSearch
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import NeighborSearch, SearchOptions
from lowdim.runtime.memory import require_memory

NARROW_EDGES = 2**30  # 32-bit offsets, which SciPy's graph routines need, also hold their reverses
_EDGE_BYTES = 50  # what a fit takes for each neighbour, unless its method says otherwise
_BYTES_A_POINT = 150  # coordinates, labels and an optimiser's state


@dataclass(frozen=True)
class NearestNeighbors:
    """Points with their kNN search, which the stages use whichever back end runs it."""

    points: Points
    search: NeighborSearch
    given: KNN | None = None  # the caller's graph, which then replaces the search among the points

    @classmethod
    def build(cls, points: Points, options: SearchOptions | None = None) -> "NearestNeighbors":
        """A search in this process. Its indexes are built when first needed."""
        return cls(points, CPUSearch(points.space, options or SearchOptions()))

    def knn_graph(
        self,
        k: int,
        name: str | None = "n_neighbors",
        edge_bytes: int = _EDGE_BYTES,
        is_wide: bool = False,
        with_unrelated: bool = False,
    ) -> KNN:
        """Each point's k nearest others. With too few points, warn if k is the parameter `name`.

        `edge_bytes` is the memory that the rest of the fit takes for each neighbour, and
        `is_wide` says that it works with 64-bit offsets throughout. Points that share nothing
        are no neighbours, unless `with_unrelated`.
        """
        size = len(self.points)
        if k >= size and name:
            warn(f"{name}={k} was lowered to {size - 1}: X has {size} distinct rows.")
        if not (k := min(k, size - 1)):
            return KNN(np.empty((1, 0), np.int32), np.empty((1, 0)))
        work = f"A map of {size:,} rows with {k} neighbours each"
        if size * k >= NARROW_EDGES and not is_wide:
            limit = f"{size * k:,} edges, and this method takes {NARROW_EDGES:,}"
            raise InputError(f"{work} has {limit}. {FIT_A_SAMPLE}")
        require_memory(size * (k * edge_bytes + _BYTES_A_POINT), work, FIT_A_SAMPLE)
        if self.given is None:
            found = self.search.knn_graph(k)
        elif self.given.k >= k or not name:
            found = self.given.nearest(k)
        else:
            raise ParameterError(
                f"{name}={k}, but the graph holds {self.given.k} neighbours a row, "
                f"not counting the row itself. Lower {name}, or make a larger graph."
            )
        if name and self.given is None and (found.indices[:, -1] < 0).mean() > 0.5:
            warn(f"{name}={k} was lowered: most rows of X hold fewer distances than that.")
        return found if with_unrelated else self.related(found)

    def query(self, batch: Batch, k: int, with_unrelated: bool = False) -> KNN:
        """Each row's k nearest points, or all if there are fewer.

        Those that share nothing with it are left out, unless `with_unrelated`. A new row always
        keeps one, since it must be placed somewhere.
        """
        found = self.search.query(batch, min(k, len(self.points)))
        if with_unrelated or (ceiling := self.points.unrelated_distance) is None:
            return found
        unrelated = (
            _at_ceiling(found.distances, ceiling) & ~_passes_ceiling(found, ceiling)[:, None]
        )
        unrelated[:, :1] &= batch.are_points
        return _without(found, unrelated)

    def related(self, graph: KNN) -> KNN:
        """A kNN graph with padding for its edges between points that share nothing.

        All such points tie, so which of them a search lists is arbitrary. But if negative cells
        put other neighbours farther still, their distance is one like any other.
        """
        ceiling = self.points.unrelated_distance
        # Lists ascend, so their ends tell whether any edge is in doubt.
        if ceiling is None or not _at_ceiling(graph.distances[:, -1], ceiling).any():
            return graph
        if _passes_ceiling(graph, ceiling).any():
            return graph
        return _without(graph, _at_ceiling(graph.distances, ceiling))

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """Each row's k nearest among the points `members`, or all if there are fewer."""
        return self.search.query_among(members, batch, min(k, len(members)))

    def with_points(self, points: Points) -> "NearestNeighbors":
        """A search of other points, under the same options."""
        return NearestNeighbors.build(points, self.search.options)

    def with_recall(self, recall: float) -> "NearestNeighbors":
        """The same points under a search that finds at least this share of true neighbours."""
        if self.search.options.recall >= recall:
            return self
        return replace(self, search=self.search.with_recall(recall))

    def on_cpu(self) -> "NearestNeighbors":
        """The same points and graph, with a search that needs no card."""
        if self.points.is_remote or isinstance(self.search, CPUSearch):
            return self
        return replace(self, search=CPUSearch(self.points.space, self.search.options))

    def without_graph(self) -> "NearestNeighbors":
        return replace(self, given=None)


class SearchBackend(Protocol):
    """What `neighbor_graph` needs of a back end."""

    def nearest_neighbors(
        self, X: Any, metric: Any, metric_params: Any, options: SearchOptions
    ) -> NearestNeighbors:
        """The points of X, wherever this back end keeps them, with its search."""


def _at_ceiling(distances: Array, ceiling: tuple[float, float]) -> Array:
    """A mask of the neighbours that are at least as far as the ceiling."""
    return distances >= ceiling[0]


def _passes_ceiling(found: KNN, ceiling: tuple[float, float]) -> Array:
    """A mask of the queries that have a neighbour beyond the ceiling."""
    return found.kth_distance > ceiling[1]


def _without(found: KNN, dropped: Array) -> KNN:
    """The lists with padding for the entries of a mask, which must end their lists."""
    if not dropped.any():
        return found
    indices = np.where(dropped, -1, found.indices)
    return replace(found, indices=indices, distances=np.where(dropped, np.inf, found.distances))
