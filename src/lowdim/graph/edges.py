"""Neighbour lists as sparse matrices."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Sparse
from lowdim.data.duplicates import UniqueRows
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NARROW_EDGES
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for


def directed(indices: Array, values: Array, n_points: int | None = None) -> Sparse:
    """A row for each line of neighbours, in the line's order, without its padding."""
    count, k = indices.shape
    index = np.int32 if indices.size < NARROW_EDGES else np.int64
    shape = count, n_points or count
    if indices.min() >= 0:
        indptr = np.arange(count + 1, dtype=index) * k
        return sp.csr_array(
            (values.ravel(), indices.astype(index, copy=False).ravel(), indptr), shape
        )
    present = indices >= 0
    indptr = np.r_[0, np.cumsum(present.sum(axis=1))].astype(index)
    return sp.csr_array((values[present], indices[present].astype(index), indptr), shape)


def lengths(neighbors: KNN, mutual: bool = False) -> Sparse:
    """The undirected graph of distances, with edges that either end lists, or that both do."""
    # Sparse arithmetic drops zeros, and distinct points can be at distance 0.
    graph = directed(neighbors.indices, np.maximum(neighbors.distances, 1e-30, dtype=np.float64))
    back = graph.T.tocsr()
    graph = back.T.tocsr()  # now sorted
    return graph.minimum(back) if mutual else graph.maximum(back)


def csr_pattern(graph: Sparse) -> tuple[Array, Array]:
    """A graph's pattern in the form that kernels take: wide offsets, narrow points."""
    return graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)


def csr_graph(graph: Sparse, dtype: Any = np.float32) -> tuple[Array, Array, Array]:
    return *csr_pattern(graph), graph.data.astype(dtype, copy=False)


def heads_of(graph: Sparse) -> Array:
    """The row of each entry."""
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))


def with_weights(graph: Sparse, weights: Array) -> Sparse:
    """The same edges with other weights, less those that weigh 0."""
    if weights.all():
        return sp.csr_array((weights, graph.indices, graph.indptr), graph.shape)
    graph = sp.csr_array((weights, graph.indices, graph.indptr), graph.shape, copy=True)
    graph.eliminate_zeros()
    return graph


def symmetrized(graph: Sparse, of_sum: float, of_product: float = 0.0) -> Sparse:
    """The matrix of_sum × (W + Wᵀ) + of_product × W ∘ Wᵀ. Its rows are not sorted."""
    size, back = graph.shape[0], graph.tocsc()
    both = [(m.indptr.astype(np.int64), m.indices, m.data) for m in (graph, back)]
    indptr = np.zeros(size + 1, np.int64)

    def merge(indices: Array, data: Array) -> None:
        def work(start: int, stop: int) -> None:
            _merge(start, stop, both[0], both[1], of_sum, of_product, indptr, indices, data)

        parallel_for(work, size, max(4096, size // 64))

    merge(graph.indices[:0], graph.data[:0])
    np.cumsum(indptr, out=indptr)
    indices, data = np.empty(indptr[-1], graph.indices.dtype), np.empty(indptr[-1], graph.dtype)
    merge(indices, data)
    return sp.csr_array((data, indices, indptr.astype(indices.dtype)), graph.shape)


def over_rows(graph: Sparse, unique: UniqueRows) -> Sparse:
    """A symmetric graph of points as one of rows. A later copy links as its first does."""
    size = len(unique.inverse)
    if size == len(unique.index):
        return graph
    rows = graph[unique.inverse]
    rows = sp.csr_array((rows.data, unique.index[rows.indices], rows.indptr), (size, size))
    return rows.maximum(rows.T)


@jit
def _merge(
    start: int,
    stop: int,
    there: Any,
    back: Any,
    of_sum: float,
    of_product: float,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """Fill some rows of the result or, while it has no room yet, count their entries."""
    places = np.zeros(len(indptr), np.int32)  # in the row, counted from 1
    for row in range(start, stop):
        first, count = there[0][row], there[0][row + 1] - there[0][row]
        base = indptr[row] if len(data) else 0
        for r in range(count):
            places[there[1][first + r]] = r + 1
            if len(data):
                indices[base + r] = there[1][first + r]
                data[base + r] = of_sum * there[2][first + r]
        for entry in range(back[0][row], back[0][row + 1]):
            place, value = places[back[1][entry]], back[2][entry]
            if len(data) and place:
                data[base + place - 1] += value * (
                    of_sum + of_product * there[2][first + place - 1]
                )
            elif len(data):
                indices[base + count], data[base + count] = back[1][entry], of_sum * value
            count += place == 0
        for entry in range(first, there[0][row + 1]):
            places[there[1][entry]] = 0
        if not len(data):
            indptr[row + 1] = count
