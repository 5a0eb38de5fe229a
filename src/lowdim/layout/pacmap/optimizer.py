"""PaCMAP's optimiser on the CPU: the forces and Adam's step, fused in one kernel.

Both ends list a pair. So every point reads the last iteration's positions and writes only its own,
and threads cannot change the result.
"""

from functools import partial
from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import row_degrees
from lowdim.layout.adam import AdamRates, AdamState, adam_step
from lowdim.layout.pacmap.descent import PaCMAPDescent, Terms
from lowdim.layout.pacmap.forces import FAR, NEAR, PaCMAPForces
from lowdim.layout.pacmap.schedule import ADAM_WEIGHTS, PaCMAPSchedule
from lowdim.layout.sell import (
    SlicedELL,
    add_scaled,
    edge_offsets,
    fetch_ahead,
    from_slices,
    slice_blocks,
    slice_order,
    static_axes,
    to_slices,
    write_rows,
)
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import run_parallel
from lowdim.runtime.simd.vector import WIDTH, load, scratch, splat, sqrt, store


class PaCMAPOptimizer(PaCMAPDescent):
    """Moves the rows of a graph: among themselves, or against a fixed map of its columns."""

    def __init__(
        self,
        near: Sparse,
        initial: Array,
        forces: PaCMAPForces,
        schedule: PaCMAPSchedule,
        seed: int,
        fixed: Array | None = None,
    ) -> None:
        super().__init__(near, initial, forces, schedule, seed)
        self.is_fixed = fixed is not None
        degrees = np.sum([row_degrees(graph) for graph in self.graphs], axis=0)
        self.order, self.new_number = slice_order(degrees, initial)
        numbers = self.new_number if fixed is None else np.arange(len(fixed))
        self.edges = [SlicedELL.from_csr(graph, self.order, numbers) for graph in self.graphs]
        self.heads = heads = to_slices(initial, self.order)
        self.adam = AdamState(np.zeros_like(heads), np.zeros((len(heads), 1, WIDTH), np.float32))
        tails = from_slices(heads, len(heads) * WIDTH) if fixed is None else fixed
        self.table = np.ascontiguousarray(tails, np.float32)
        self.next_table = np.empty((len(heads) * WIDTH, initial.shape[1]), np.float32)

    def coordinates(self) -> Array:
        return from_slices(self.heads, len(self.order))[self.new_number]

    def _move(self, terms: Terms, rates: AdamRates) -> None:
        arrays = tuple(self.edges), self.heads, self.adam, self.table, self.next_table
        move = partial(_iterate, static_axes(self.table.shape[1]), *arrays, terms, rates)
        blocks = slice_blocks(len(self.heads), sum(len(edges.indices) for edges in self.edges))
        run_parallel([partial(move, *block) for block in blocks])
        if not self.is_fixed:
            self.table, self.next_table = self.next_table, self.table

    def _load_far(self) -> None:
        self.edges[FAR] = SlicedELL.from_csr(self.graphs[FAR], self.order, self.new_number)


@jit
def _iterate(
    axes: Any,
    edges: tuple[SlicedELL, ...],
    heads: Array,
    adam: AdamState,
    table: Array,
    next_table: Array,
    terms: Terms,
    rates: AdamRates,
    start: int,
    stop: int,
) -> None:
    """Move a range of slices by one step, reading tails in `table` and writing `next_table`."""
    offsets = scratch(axes)
    force = scratch(axes)
    for slice_id in range(start, stop):
        at = slice_id * len(axes) * WIDTH
        for axis in range(len(axes)):
            store(force, axis * WIDTH, splat(0))
        for kind in range(len(edges)):
            strength, width = terms.strengths[kind], terms.widths[kind]
            if strength == 0:
                continue
            slice_ptr, tails, counts = edges[kind]
            for column in range(slice_ptr[slice_id], slice_ptr[slice_id + 1]):
                fetch_ahead(axes, table, tails, counts, column)
                q = 1 + edge_offsets(axes, heads, at, table, tails, column, offsets)
                factor = strength * load(counts, column * WIDTH) / ((width + q) * (width + q))
                if kind == NEAR and terms.half_radius:
                    factor *= terms.half_radius / sqrt(q)
                add_scaled(axes, force, offsets, factor)
        adam_step(axes, heads, slice_id, force, adam, rates, ADAM_WEIGHTS)
        write_rows(axes, heads, slice_id, next_table)
