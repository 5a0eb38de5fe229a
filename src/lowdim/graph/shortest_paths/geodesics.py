"""Geodesics: the lengths of the shortest paths from some sources to all points of a graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_graph
from lowdim.graph.shortest_paths.all_pairs import fill_all
from lowdim.graph.shortest_paths.dijkstra import fill_rows, repair_rows
from lowdim.neighbors.knn import KNN
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_LABEL = "Finding shortest paths"


@dataclass(frozen=True)
class Geodesics:
    graph: Sparse  # connected and symmetric
    sources: Array
    room: Array  # a little larger than `matrix`, so that a few more points need no copy

    @classmethod
    def build(cls, graph: Sparse, sources: Array, dtype: Any) -> "Geodesics":
        geodesics = cls(graph, sources, _room(len(sources), graph.shape[0], dtype))
        geodesics.recompute()
        return geodesics

    @property
    def matrix(self) -> Array:
        """A row for each source."""
        return self.room[: len(self.sources), : self.graph.shape[0]]

    @property
    def is_complete(self) -> bool:
        return len(self.sources) == self.graph.shape[0]

    @property
    def among_sources(self) -> Array:
        """Contiguous, and so perhaps with spare columns."""
        rows = self.room[: len(self.sources)]
        return rows if self.is_complete else rows.take(self.sources, axis=1)

    def recompute(self) -> None:
        if self.is_complete:
            fill_all(self.graph, csr_graph(self.graph, self.room.dtype), self.room)
            return
        # Renumbering keeps a search's front in cache.
        order = reverse_cuthill_mckee(self.graph, symmetric_mode=True)
        place, arrays = np.argsort(order), csr_graph(self.graph[order][:, order], self.room.dtype)

        def work(start: int, stop: int) -> None:
            fill_rows(arrays, place[self.sources], self.room, start, stop)
            self.matrix[start:stop] = self.matrix[start:stop].take(place, axis=1)

        parallel_for(work, len(self.sources), min(300_000 // len(order), 16), _LABEL)

    def updated(self, graph: Sparse) -> "Geodesics":
        """The geodesics of a graph with more points and some other edges. This one's are used up.

        Complete geodesics gain the new points as sources.
        """
        known, size, dtype = self.graph.shape[0], graph.shape[0], self.room.dtype
        sources = np.arange(size) if self.is_complete else self.sources
        old, new = self.graph.astype(dtype), graph.astype(dtype)
        old.resize(graph.shape)
        differs = old != new
        removed, added = (_edges(matrix * differs, dtype) for matrix in (old, new))
        if len(added[0]) + len(removed[0]) > graph.nnz / 50:  # most paths would change
            return Geodesics.build(graph, sources, dtype)
        room = self.room
        if len(room) < len(sources) or room.shape[1] < size or not room.flags.writeable:
            room = _room(len(sources), size, dtype)
            room[: len(self.sources), :known] = self.matrix
        arrays = csr_graph(graph, dtype)
        repair = partial(repair_rows, arrays, removed, added, known, room)
        parallel_for(repair, len(self.sources), max(min(3_000_000 // size, 512), 1), _LABEL)
        fill_rows(arrays, sources, room, len(self.sources), len(sources))
        return Geodesics(graph, sources, room)

    def through(self, neighbors: KNN) -> Array:
        """The geodesics from new rows to the sources, each by way of its best neighbour."""
        out = np.empty((len(neighbors.indices), len(self.sources)))
        steps = np.ascontiguousarray(neighbors.indices), neighbors.distances.astype(np.float64)
        work = partial(_through, self.room, self.is_complete, *steps, out)
        parallel_for(work, len(out), (1 << 18) // len(self.sources))
        return out


def _room(sources: int, size: int, dtype: Any) -> Array:
    wider = size + size // 64 + 16
    return np.zeros((wider if sources == size else sources, wider), dtype)


def _edges(graph: Sparse, dtype: Any) -> tuple[Array, Array, Array]:
    entries = graph.tocoo()
    return entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data.astype(dtype)


@jit
def _through(
    room: Array, symmetric: bool, indices: Array, steps: Array, out: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        out[row].fill(np.inf)
        for j in range(indices.shape[1]):
            point, step = indices[row, j], steps[row, j]
            if point >= 0 and symmetric:
                for source in range(out.shape[1]):
                    out[row, source] = min(out[row, source], step + room[point, source])
            elif point >= 0:
                for source in range(out.shape[1]):
                    out[row, source] = min(out[row, source], step + room[source, point])
