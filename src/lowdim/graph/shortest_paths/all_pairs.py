"""All-pairs shortest paths, from sixteen nearby sources at a time, one to a SIMD lane.

Nearby sources reach the points in nearly the same order. So a sweep in the first source's
order settles most lanes, and later sweeps revisit only the points beside a change.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.graph.shortest_paths.dijkstra import from_source, new_heap
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.intrinsics import Code, instruction
from lowdim.runtime.simd.vector import WIDTH

LABEL = "Finding shortest paths"
_VECTORS_AN_ORDER = 4  # so many vectors of sources share the order from one run of Dijkstra's
# Near the sources the lanes' orders differ most, so those points settle before the rest: first
# so many for each source, and then more by this factor each time.
_FIRST_SETTLED = 8
_GROWTH = 4
_TRANSPOSE_BLOCK = 256  # points whose lanes stay in cache while they are copied into rows


def fill_all(graph: Sparse, arrays: CSR, out: Array) -> None:
    """Write the distances of a connected graph into the top left of `out`."""
    # A walk around a spanning tree seldom jumps, so its runs are groups of nearby points.
    sources = depth_first_order(minimum_spanning_tree(graph), 0, False, False).astype(np.int64)

    def work(start: int, stop: int) -> None:
        _sweep(arrays, sources[start:stop], out)

    parallel_for(work, len(sources), _VECTORS_AN_ORDER * WIDTH, LABEL)


@instruction(types.boolean)
def _relax(
    code: Code, table: Any, point: Any, indices: Any, lengths: Any, first: Any, last: Any
) -> Any:
    """Lower a point's lanes to the least over its edges, and tell whether any fell."""
    build, wide = code.build, ir.IntType(64)
    kind = ir.VectorType(code.context.get_data_type(table[1].dtype), WIDTH)

    def lanes_of(number: Any) -> Any:
        return code.vector_at(table, (build.mul(number, wide(WIDTH)), types.intp), kind)

    own = lanes_of(code.cast(point, types.intp))
    old = build.load(own, align=4)
    least = cgutils.alloca_once_value(build, old)
    span = code.cast(first, types.intp), code.cast(last, types.intp)
    with cgutils.for_range_slice(build, *span, wide(1)) as (edge, _):
        other, length = (
            build.load(code.address(a, (edge, types.intp))) for a in (indices, lengths)
        )
        there = build.load(lanes_of(build.zext(other, wide)), align=4)
        through = build.fadd(there, code.repeat(length, WIDTH))
        build.store(code.pick("<", through, build.load(least)), least)
    build.store(build.load(least), own, align=4)
    fell = build.bitcast(build.fcmp_ordered("<", build.load(least), old), ir.IntType(WIDTH))
    return build.icmp_unsigned("!=", fell, fell.type(0))


@jit
def _sweep(graph: CSR, sources: Array, out: Array) -> None:
    """Write the distances from some nearby sources into their rows of `out`."""
    size = len(graph.indptr) - 1
    table, order = np.empty((size, WIDTH), out.dtype), np.zeros(size, np.uint32)
    stale = np.empty(size, np.bool_)
    middle = sources[len(sources) // 2]
    from_source(graph, middle, out[middle], new_heap(graph, np.int64(0)), order)
    for first in range(0, len(sources), WIDTH):
        count = min(WIDTH, len(sources) - first)
        table.fill(np.inf)
        for lane in range(count):
            table[sources[first + lane], lane] = 0
        n_settled = min(_FIRST_SETTLED * len(sources), size)
        while True:
            stale.fill(True)
            _settle(graph, table, order[:n_settled], stale)
            if n_settled == size:
                break
            n_settled = min(_GROWTH * n_settled, size)
        for block in range(0, size, _TRANSPOSE_BLOCK):
            for lane in range(count):
                row = out[sources[first + lane]]
                for point in range(
                    np.uint64(block), np.uint64(min(block + _TRANSPOSE_BLOCK, size))
                ):
                    row[point] = table[point, lane]


@jit
def _settle(graph: CSR, table: Array, order: Array, stale: Array) -> None:
    """Relax the stale points in the given order until no lane falls, as Bellman–Ford does."""
    indptr, indices, lengths = graph
    changed = True
    while changed:
        changed = False
        for point in order:
            if stale[point]:
                stale[point] = False
                first, last = np.uint64(indptr[point]), np.uint64(indptr[point + 1])
                if _relax(table, point, indices, lengths, first, last):
                    changed = True
                    for edge in range(first, last):
                        stale[np.uint32(indices[edge])] = True
