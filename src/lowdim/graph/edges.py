"""Neighbour lists as sparse matrices."""

from functools import singledispatch
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.data.duplicates import UniqueRows
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NARROW_EDGES
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_LEAST_LENGTH = 1e-30  # sparse arithmetic drops zeros, and distinct points can be at distance 0
# Blocks of `symmetrized` are few, as each allocates an array as long as the points.
_TARGET_BLOCKS = 64
_LEAST_BLOCK_ROWS = 4096


@singledispatch
def directed(indices: Any, values: Any, n_points: int | None = None) -> Sparse:
    """The directed graph with a row for each neighbour list, in its order and without padding."""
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
    graph = directed(
        neighbors.indices, np.maximum(neighbors.distances, _LEAST_LENGTH, dtype=np.float64)
    )
    back = graph.T.tocsr()
    graph = back.T.tocsr()  # now sorted
    return graph.minimum(back) if mutual else graph.maximum(back)


def csr_pattern(graph: Sparse) -> tuple[Array, Array]:
    """A graph's `indptr` and `indices`, in the dtypes that kernels take: int64 and int32."""
    return graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)


def csr_graph(graph: Sparse, dtype: Any = np.float32) -> CSR:
    """A weighted graph's arrays, in the dtypes that kernels take."""
    return CSR(*csr_pattern(graph), graph.data.astype(dtype, copy=False))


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


@singledispatch
def symmetrized(graph: Sparse, of_sum: float, of_product: float = 0.0) -> Sparse:
    """The matrix of_sum × (W + Wᵀ) + of_product × W ∘ Wᵀ. Its rows are not sorted."""
    size, back = graph.shape[0], graph.tocsc()
    forward, backward = (CSR(m.indptr.astype(np.int64), m.indices, m.data) for m in (graph, back))
    indptr = np.zeros(size + 1, np.int64)

    def merge(indices: Array, data: Array) -> None:
        def work(start: int, stop: int) -> None:
            _merge(start, stop, forward, backward, of_sum, of_product, indptr, indices, data)

        parallel_for(work, size, max(_LEAST_BLOCK_ROWS, size // _TARGET_BLOCKS))

    merge(graph.indices[:0], graph.data[:0])
    np.cumsum(indptr, out=indptr)
    indices, data = np.empty(indptr[-1], graph.indices.dtype), np.empty(indptr[-1], graph.dtype)
    merge(indices, data)
    return sp.csr_array((data, indices, indptr.astype(indices.dtype)), graph.shape)


def over_rows(graph: Sparse, unique: UniqueRows) -> Sparse:
    """Expand a symmetric graph of points to one of rows. A later copy links as its first does."""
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
    forward: CSR,
    backward: CSR,
    of_sum: float,
    of_product: float,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """Fill some rows of the symmetrised matrix or, while `data` is empty, count their entries."""
    places = np.zeros(len(indptr), np.int32)  # in the row, counted from 1
    for row in range(start, stop):
        first, count = forward.indptr[row], forward.indptr[row + 1] - forward.indptr[row]
        base = indptr[row] if len(data) else 0
        for r in range(count):
            places[forward.indices[first + r]] = r + 1
            if len(data):
                indices[base + r] = forward.indices[first + r]
                data[base + r] = of_sum * forward.data[first + r]
        for entry in range(backward.indptr[row], backward.indptr[row + 1]):
            place, value = places[backward.indices[entry]], backward.data[entry]
            if len(data) and place:
                data[base + place - 1] += value * (
                    of_sum + of_product * forward.data[first + place - 1]
                )
            elif len(data):
                indices[base + count], data[base + count] = backward.indices[entry], of_sum * value
            count += place == 0
        for entry in range(first, forward.indptr[row + 1]):
            places[forward.indices[entry]] = 0
        if not len(data):
            indptr[row + 1] = count
