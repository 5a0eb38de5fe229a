"""Points in blocks of sixteen, one to a lane, with their edges side by side."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_graph
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for, thread_count
from lowdim.runtime.simd.bits import prefetch, stream
from lowdim.runtime.simd.vector import WIDTH, Vector, gather, gather_pairs, load, splat, store

_CACHED = 1 << 19  # coordinates; gathers from a larger table wait for memory unless fetched ahead
_WINDOW = 1024  # sorting by degree within this many points leaves little padding, and locality


class SlicedELL(NamedTuple):
    """Line r of a block holds the r-th edge of each of its points. Padding has weight 0."""

    slice_ptr: Array  # each block's range of lines
    indices: Array
    weights: Array

    @classmethod
    def from_csr(
        cls, graph: Sparse, order: Array, new_number: Array, kept: Array | None = None
    ) -> "SlicedELL":
        """The rows `order` of a graph, or only its `kept` entries, with the columns renumbered."""
        widths = in_lanes(degrees_of(graph, kept)[order, None]).max(axis=(1, 2))
        slice_ptr = np.r_[0, np.cumsum(widths, dtype=np.int64)]
        shape = slice_ptr[-1], WIDTH
        edges = cls(slice_ptr, np.zeros(shape, np.uint32), np.zeros(shape, np.float32))
        rows = csr_graph(graph)
        mask = np.ones(graph.nnz, bool) if kept is None else kept
        numbers = order.astype(np.int64), new_number.astype(np.uint32)
        parallel_for(
            lambda start, stop: _pack(start, stop, rows, mask, *numbers, edges), len(order), 8192
        )
        return edges

    def spans(self, entries_per_slice: float = 0) -> list[tuple[int, int]]:
        return spans(
            len(self.slice_ptr) - 1,
            len(self.indices) + entries_per_slice * (len(self.slice_ptr) - 1),
        )


def spans(blocks: int, lines: float) -> list[tuple[int, int]]:
    """Ranges of blocks to hand to threads, given the work in all of them.

    Blocks are independent, so any split gives one result. Waking a thread costs as much as a
    few thousand lines.
    """
    count = max(min(int(lines / 8000), 2 * thread_count()), int(lines / 4e6), 1)
    size = -(-blocks // count)
    return [(start, min(start + size, blocks)) for start in range(0, blocks, size)]


def degrees_of(graph: Sparse, kept: Array | None = None) -> Array:
    """How many entries each row has. With `kept`, no row may be empty."""
    if kept is None:
        return np.diff(graph.indptr)

    def count(start: int, stop: int) -> Array:
        bounds = graph.indptr[start : stop + 1]
        return np.add.reduceat(
            kept[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0], dtype=np.int32
        )

    return np.concatenate(parallel_for(count, graph.shape[0], 4096))


def lane_order(degrees: Array, positions: Array) -> tuple[Array, Array]:
    """An order in which neighbours share cache lines and blocks share a degree, and its inverse."""
    order = np.arange(len(positions))
    if len(order) > 16 * _WINDOW:
        order = KDTree(positions[:, :3], _WINDOW // 4, False, balanced_tree=False).indices
    order = order[np.lexsort((degrees[order], np.arange(len(order)) // _WINDOW))]
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return order, inverse


def in_lanes(rows: Array) -> Array:
    """Rows as (blocks, columns, 16), padded with zeros."""
    padded = np.zeros((-(-len(rows) // WIDTH) * WIDTH, rows.shape[1]), np.float32)
    padded[: len(rows)] = rows
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1))


def from_lanes(blocks: Array, count: int) -> Array:
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:count].astype(np.float64)


def axes_of(n_components: int) -> Any:
    """Something of that length. A tuple's is known when compiling, so its loops unroll."""
    return (0,) * n_components if n_components <= 5 else np.zeros(n_components)


@jit
def _pack(
    start: int, stop: int, rows: Any, kept: Array, order: Array, new_number: Array, edges: SlicedELL
) -> None:
    indptr, indices, data = rows
    for place in range(start, stop):
        lane, line = np.uint64(place % WIDTH), edges.slice_ptr[place // WIDTH]
        for entry in range(np.uint64(indptr[order[place]]), np.uint64(indptr[order[place] + 1])):
            if kept[entry]:
                edges.indices[np.uint64(line), lane] = new_number[np.uint32(indices[entry])]
                edges.weights[np.uint64(line), lane] = data[entry]
                line += 1


@inlined
def fetch_ahead(axes: Any, table: Array, tails: Array, weights: Array, line: int) -> None:
    if table.size > _CACHED:
        stream(tails, (line + 12) * WIDTH)
        stream(weights, (line + 12) * WIDTH)
        soon = np.uint64(min(line + 3, len(tails) - 1))
        for lane in range(WIDTH):
            prefetch(table, np.int64(tails[soon, lane]) * len(axes))


@inlined
def edge_offsets(
    axes: Any, heads: Array, at: int, table: Array, tails: Array, line: int, out: Array
) -> Vector:
    """Write a block's offsets from the tails of one line, and return their squared lengths.

    `heads` is in lanes, with the block at position `at`, and `table` has a row for each tail.
    """
    if len(axes) == 2:
        x, y = gather_pairs(table, tails, line * WIDTH)
        dx, dy = load(heads, at) - x, load(heads, at + WIDTH) - y
        store(out, 0, dx)
        store(out, WIDTH, dy)
        return dx * dx + dy * dy
    squared = splat(0)
    for axis in range(len(axes)):
        offset = load(heads, at + axis * WIDTH) - gather(
            table, tails, line * WIDTH, len(axes), axis
        )
        store(out, axis * WIDTH, offset)
        squared += offset * offset
    return squared


@inlined
def add_scaled(axes: Any, sums: Array, offsets: Array, factor: Vector) -> None:
    for axis in range(len(axes)):
        store(sums, axis * WIDTH, load(sums, axis * WIDTH) + factor * load(offsets, axis * WIDTH))


@inlined
def write_rows(axes: Any, heads: Array, block: int, table: Array) -> None:
    """Copy a block from lanes into a table of rows, which is padded to whole blocks."""
    for lane in range(WIDTH):
        for axis in range(len(axes)):
            table[np.uint64(block * WIDTH + lane), axis] = heads[np.uint64(block), axis, lane]
