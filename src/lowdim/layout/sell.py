"""Points in slices of sixteen, one to a SIMD lane, with their edges in sliced ELLPACK form.

Kernels read an edge's head from the slices, and gather its tail from a table with a row for each
point. Their argument `axes` comes from `static_axes`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_graph
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for, thread_count
from lowdim.runtime.simd.bits import prefetch, stream
from lowdim.runtime.simd.vector import WIDTH, Vector, gather, gather_pairs, load, splat, store

_WINDOW = 1024  # sorting by degree within so many points leaves little padding, and keeps locality

# Rules that switch at a number of points
_SPATIAL_ORDER_ABOVE = 16 * _WINDOW  # fewer points stay in cache in any order

_CACHED = 1 << 19  # coordinates; gathers from a larger table wait for memory unless fetched ahead
_TAILS_AHEAD = 3  # columns by which the prefetch of the tails' coordinates leads
_EDGES_AHEAD = 12  # the same for the edges themselves, which that prefetch must read first
_MOST_UNROLLED = 5  # coordinates; each number up to this compiles kernels of its own
_LEAST_COLUMNS = 8000  # in a block, since waking a thread costs as much as a few thousand
_MOST_COLUMNS = 4e6  # in a block, since Ctrl-C is seen only between blocks
_PACK_BLOCK, _COUNT_BLOCK = 8192, 4096  # rows, enough to be worth a thread


class SlicedELL(NamedTuple):
    """A graph in sliced ELLPACK form.

    Column r of a slice has an entry for the r-th edge of each of its points. Padding has weight 0.
    """

    slice_ptr: Array  # each slice's range of columns
    indices: Array  # the tails, as (columns, 16)
    weights: Array

    @classmethod
    def from_csr(
        cls, graph: Sparse, order: Array, new_number: Array, kept: Array | None = None
    ) -> "SlicedELL":
        """The rows `order` of a graph, or only their `kept` edges, with the tails renumbered."""
        widths = to_slices(row_degrees(graph, kept)[order, None]).max(axis=(1, 2))
        slice_ptr = np.r_[0, np.cumsum(widths, dtype=np.int64)]
        shape = slice_ptr[-1], WIDTH
        edges = cls(slice_ptr, np.zeros(shape, np.uint32), np.zeros(shape, np.float32))
        rows = csr_graph(graph)
        mask = np.ones(graph.nnz, bool) if kept is None else kept
        numbers = order.astype(np.int64), new_number.astype(np.uint32)
        parallel_for(
            lambda start, stop: _pack(start, stop, rows, mask, *numbers, edges),
            len(order),
            _PACK_BLOCK,
        )
        return edges

    def blocks(self, extra_columns: float = 0) -> list[tuple[int, int]]:
        """Ranges of slices for threads. A slice's other work counts as `extra_columns`."""
        return slice_blocks(
            len(self.slice_ptr) - 1,
            len(self.indices) + extra_columns * (len(self.slice_ptr) - 1),
        )


def slice_blocks(n_slices: int, n_columns: float) -> list[tuple[int, int]]:
    """Ranges of slices to hand to threads, given the work in all of them as a number of columns.

    Slices are independent, so any split gives one result.
    """
    count = max(
        min(int(n_columns / _LEAST_COLUMNS), 2 * thread_count()), int(n_columns / _MOST_COLUMNS), 1
    )
    size = -(-n_slices // count)
    return [(start, min(start + size, n_slices)) for start in range(0, n_slices, size)]


def row_degrees(graph: Sparse, kept: Array | None = None) -> Array:
    """How many edges each row has, or how many `kept` ones. With `kept`, no row may be empty."""
    if kept is None:
        return np.diff(graph.indptr)

    def count(start: int, stop: int) -> Array:
        bounds = graph.indptr[start : stop + 1]
        return np.add.reduceat(
            kept[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0], dtype=np.int32
        )

    return np.concatenate(parallel_for(count, graph.shape[0], _COUNT_BLOCK))


def slice_order(degrees: Array, positions: Array) -> tuple[Array, Array]:
    """An order in which neighbours share cache lines and slices share a degree; and its inverse."""
    order = np.arange(len(positions))
    if len(order) > _SPATIAL_ORDER_ABOVE:
        order = KDTree(positions[:, :3], _WINDOW // 4, False, balanced_tree=False).indices
    order = order[np.lexsort((degrees[order], np.arange(len(order)) // _WINDOW))]
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return order, inverse


def to_slices(rows: Array) -> Array:
    """Rows as float32 slices of shape (slices, values of a row, 16), padded with zeros."""
    padded = np.zeros((-(-len(rows) // WIDTH) * WIDTH, rows.shape[1]), np.float32)
    padded[: len(rows)] = rows
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1))


def from_slices(slices: Array, count: int) -> Array:
    """The first `count` rows of some slices, in float64."""
    return slices.transpose(0, 2, 1).reshape(-1, slices.shape[1])[:count].astype(np.float64)


def static_axes(n_components: int) -> Any:
    """A dummy sequence whose length tells a kernel the number of coordinates.

    For a few it is a tuple, whose length is known when compiling, so that loops over it unroll.
    """
    return (0,) * n_components if n_components <= _MOST_UNROLLED else np.zeros(n_components)


@jit
def _pack(
    start: int, stop: int, rows: Any, kept: Array, order: Array, new_number: Array, edges: SlicedELL
) -> None:
    """Copy the kept edges of a range of points from the CSR `rows` into their lanes of `edges`."""
    indptr, indices, data = rows
    for point in range(start, stop):
        lane, column = np.uint64(point % WIDTH), edges.slice_ptr[point // WIDTH]
        for entry in range(np.uint64(indptr[order[point]]), np.uint64(indptr[order[point] + 1])):
            if kept[entry]:
                edges.indices[np.uint64(column), lane] = new_number[np.uint32(indices[entry])]
                edges.weights[np.uint64(column), lane] = data[entry]
                column += 1


@inlined
def fetch_ahead(axes: Any, table: Array, tails: Array, weights: Array, column: int) -> None:
    """Prefetch the edges and tails of later columns, if the table is too large for the cache."""
    if table.size > _CACHED:
        stream(tails, (column + _EDGES_AHEAD) * WIDTH)
        stream(weights, (column + _EDGES_AHEAD) * WIDTH)
        soon = np.uint64(min(column + _TAILS_AHEAD, len(tails) - 1))
        for lane in range(WIDTH):
            prefetch(table, np.int64(tails[soon, lane]) * len(axes))


@inlined
def edge_offsets(
    axes: Any, heads: Array, at: int, table: Array, tails: Array, column: int, out: Array
) -> Vector:
    """Write a slice's offsets from the tails of one column, and return their squared lengths.

    `heads` is in slices, with this one at position `at`, and `table` has a row for each tail.
    """
    if len(axes) == 2:
        x, y = gather_pairs(table, tails, column * WIDTH)
        dx, dy = load(heads, at) - x, load(heads, at + WIDTH) - y
        store(out, 0, dx)
        store(out, WIDTH, dy)
        return dx * dx + dy * dy
    squared = splat(0)
    for axis in range(len(axes)):
        offset = load(heads, at + axis * WIDTH) - gather(
            table, tails, column * WIDTH, len(axes), axis
        )
        store(out, axis * WIDTH, offset)
        squared += offset * offset
    return squared


@inlined
def add_scaled(axes: Any, sums: Array, offsets: Array, factor: Vector) -> None:
    """Add `factor` times `offsets` to `sums`, in every lane and axis."""
    for axis in range(len(axes)):
        store(sums, axis * WIDTH, load(sums, axis * WIDTH) + factor * load(offsets, axis * WIDTH))


@inlined
def write_rows(axes: Any, heads: Array, slice_id: int, table: Array) -> None:
    """Copy a slice into a table of rows, which is padded to whole slices."""
    for lane in range(WIDTH):
        for axis in range(len(axes)):
            table[np.uint64(slice_id * WIDTH + lane), axis] = heads[np.uint64(slice_id), axis, lane]
