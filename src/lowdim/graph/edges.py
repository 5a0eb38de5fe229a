"""Neighbour lists as sparse matrices."""

from functools import partial, singledispatch
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.data.duplicates import UniqueRows
from lowdim.graph.transposition import transposed
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NARROW_EDGES
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import mix

_LEAST_LENGTH = 1e-30  # sparse arithmetic drops zeros, and distinct points can be at distance 0
_BLOCK_ROWS = 2048
_SLOTS_AN_EDGE = 16  # in a row's hash table, so that few lookups meet another edge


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
    back = _reversed(graph)
    graph = _reversed(back)  # now sorted
    return graph.minimum(back) if mutual else graph.maximum(back)


def _reversed(graph: Sparse) -> Sparse:
    indptr, indices, data = transposed(graph)
    return sp.csr_array((data, indices, indptr.astype(indices.dtype)), graph.shape)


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
    return only(sp.csr_array((weights, graph.indices, graph.indptr), graph.shape), weights != 0)


def only(graph: Sparse, kept: Array) -> Sparse:
    """The graph of the edges that a mask keeps."""
    indptr = np.r_[0, np.cumsum(row_degrees(graph, kept))].astype(graph.indptr.dtype)
    indices, data = np.empty(indptr[-1], graph.indices.dtype), np.empty(indptr[-1], graph.dtype)

    def work(start: int, stop: int) -> None:
        old, new = (slice(bounds[start], bounds[stop]) for bounds in (graph.indptr, indptr))
        places = np.flatnonzero(kept[old])
        indices[new], data[new] = graph.indices[old][places], graph.data[old][places]

    parallel_for(work, graph.shape[0], _BLOCK_ROWS)
    return sp.csr_array((data, indices, indptr), graph.shape)


def row_degrees(graph: Sparse, kept: Array | None = None) -> Array:
    """How many edges each row has, or how many `kept` ones."""
    degrees = np.diff(graph.indptr)
    if kept is None:
        return degrees

    def count(start: int, stop: int) -> None:
        bounds, own = graph.indptr[start : stop + 1], degrees[start:stop]
        starts = bounds[:-1][own > 0] - bounds[0]
        own[own > 0] = np.add.reduceat(kept[bounds[0] : bounds[-1]], starts, dtype=np.int32)

    parallel_for(count, graph.shape[0], _BLOCK_ROWS)
    return degrees


@singledispatch
def symmetrized(graph: Sparse, of_sum: float, of_product: float = 0.0) -> Sparse:
    """The matrix of_sum × (W + Wᵀ) + of_product × W ∘ Wᵀ. Its rows are not sorted."""
    size, indptr = graph.shape[0], np.zeros(graph.shape[0] + 1, np.int64)
    halves = CSR(graph.indptr.astype(np.int64), graph.indices, graph.data), transposed(graph)
    slots = 1 << (_SLOTS_AN_EDGE * int(np.diff(graph.indptr).max(initial=0))).bit_length()
    parallel_for(partial(_match, *halves, slots, indptr), size, _BLOCK_ROWS)
    np.cumsum(indptr, out=indptr)
    indices, data = np.empty(indptr[-1], graph.indices.dtype), np.empty(indptr[-1], graph.dtype)
    merged = CSR(indptr, indices, data)
    parallel_for(partial(_merge, *halves, of_sum, of_product, merged), size, _BLOCK_ROWS)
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
def _match(forward: CSR, backward: CSR, slots: int, lengths: Array, start: int, stop: int) -> None:
    """Write the merged lengths of some rows. A backward edge that is a forward one too is marked:
    its index becomes ~place, for its place in the forward row.
    """
    table, mask = np.empty(slots, np.int64), np.uint64(slots - 1)  # of forward entries
    for slot in range(np.uint64(slots)):
        table[slot] = -1
    for row in range(start, stop):
        first, last = forward.indptr[row], forward.indptr[row + 1]
        for entry in range(first, last):  # those of earlier rows count as empty slots
            slot = mix(forward.indices[np.uint64(entry)]) & mask
            while table[slot] >= first:
                slot = (slot + np.uint64(1)) & mask
            table[slot] = entry
        count = last - first
        for edge in range(np.uint64(backward.indptr[row]), np.uint64(backward.indptr[row + 1])):
            other = backward.indices[edge]
            slot = mix(other) & mask
            while (table[slot] >= first) & (forward.indices[max(table[slot], 0)] != other):
                slot = (slot + np.uint64(1)) & mask
            backward.indices[edge] = ~(table[slot] - first) if table[slot] >= first else other
            count += table[slot] < first
        lengths[row + 1] = count


@jit
def _merge(
    forward: CSR, backward: CSR, of_sum: float, of_product: float, out: CSR, start: int, stop: int
) -> None:
    """Fill some rows of the symmetrised matrix, from halves that `_match` has marked."""
    for row in range(start, stop):
        first, base = forward.indptr[row], out.indptr[row]
        end = base + forward.indptr[row + 1] - first
        for r in range(end - base):
            out.indices[np.uint64(base + r)] = forward.indices[np.uint64(first + r)]
            out.data[np.uint64(base + r)] = of_sum * forward.data[np.uint64(first + r)]
        for edge in range(np.uint64(backward.indptr[row]), np.uint64(backward.indptr[row + 1])):
            other, value = backward.indices[edge], backward.data[edge]
            if other < 0:
                own = forward.data[np.uint64(first + ~other)]
                out.data[np.uint64(base + ~other)] += value * (of_sum + of_product * own)
            else:
                out.indices[np.uint64(end)], out.data[np.uint64(end)] = other, of_sum * value
                end += 1
