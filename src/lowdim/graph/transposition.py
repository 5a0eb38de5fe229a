"""The transpose of a graph on all threads, by a counting sort in two rounds.

Edges first go to a few hundred buckets of adjacent tails, and each bucket is then sorted in cache.
One round would wait for memory at every edge.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_PARALLEL_FROM = 1 << 18  # edges; fewer fit in the cache, and are not worth compiling for
_BLOCKS = 256  # of rows
_BUCKET_BITS = 8  # as few buckets are written at once as the cache has room for
_MOST_SHIFT = 16  # a tail's place in its bucket takes 16 bits


class _Buckets(NamedTuple):
    """The reversed edges, grouped by the high bits of their tails."""

    shift: int
    places: Array  # the tails' low bits
    back: CSR


def transposed(graph: Sparse) -> CSR:
    """The arrays of a square CSR graph's transpose, with sorted rows and an int64 `indptr`."""
    if graph.nnz < _PARALLEL_FROM:
        back = graph.tocsc()
        return CSR(back.indptr.astype(np.int64), back.indices, back.data)
    size, forward = graph.shape[0], CSR(graph.indptr.astype(np.int64), graph.indices, graph.data)
    shift = int(np.clip(size.bit_length() - _BUCKET_BITS, 0, _MOST_SHIFT))
    rows = -(-size // _BLOCKS)
    counts = np.zeros((-(-size // rows), ((size - 1) >> shift) + 1), np.int64)
    parallel_for(lambda a, b: _count(forward, a, b, shift, counts[a // rows]), size, rows)
    ends = np.cumsum(counts.T).reshape(counts.shape[::-1]).T
    starts, bounds = np.ascontiguousarray(ends - counts), np.r_[0, ends[-1]]
    back = CSR(np.zeros(size + 1, np.int64), *map(np.empty_like, (graph.indices, graph.data)))
    buckets = _Buckets(shift, np.empty(graph.nnz, np.uint16), back)
    parallel_for(lambda a, b: _scatter(forward, a, b, starts[a // rows], buckets), size, rows)
    parallel_for(partial(_sort, buckets, bounds), len(bounds) - 1, 1)
    return back


@jit
def _count(graph: CSR, start: int, stop: int, shift: int, counts: Array) -> None:
    """Count the edges of some rows by bucket."""
    for entry in range(np.uint64(graph.indptr[start]), np.uint64(graph.indptr[stop])):
        counts[np.uint64(graph.indices[entry] >> shift)] += 1


@jit
def _scatter(graph: CSR, start: int, stop: int, cursors: Array, buckets: _Buckets) -> None:
    """Append the edges of some rows to their buckets."""
    shift, places, back = buckets
    for row in range(start, stop):
        for entry in range(np.uint64(graph.indptr[row]), np.uint64(graph.indptr[row + 1])):
            tail = graph.indices[entry]
            at = np.uint64(cursors[np.uint64(tail >> shift)])
            cursors[np.uint64(tail >> shift)] += 1
            places[at] = tail & ((1 << shift) - 1)
            back.indices[at], back.data[at] = row, graph.data[entry]


@jit
def _sort(buckets: _Buckets, bounds: Array, start: int, stop: int) -> None:
    """Sort some buckets by tail, keeping the order of the heads, and write where each row ends."""
    shift, places, (indptr, indices, data) = buckets
    for bucket in range(start, stop):
        first, last = bounds[bucket], bounds[bucket + 1]
        own, cursors = places[first:last], np.zeros(1 << shift, np.int64)
        for place in own:
            cursors[place] += 1
        end = first
        for place in range(min(len(cursors), len(indptr) - 1 - (bucket << shift))):
            cursors[place], end = end, end + cursors[place]
            indptr[(bucket << shift) + place + 1] = end
        heads, weights = indices[first:last].copy(), data[first:last].copy()
        for edge in range(len(own)):
            at = np.uint64(cursors[own[edge]])
            cursors[own[edge]] += 1
            indices[at], data[at] = heads[edge], weights[edge]
