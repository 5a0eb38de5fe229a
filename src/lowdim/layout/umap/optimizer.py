"""UMAP's optimiser on the CPU: the forces and Adam's step, fused in one kernel.

Every point reads the last epoch's positions and writes only its own, so threads cannot change
the result. All edges pull in every epoch, by their weight, and sampled points push.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import AdamRates, AdamState, adam_step
from lowdim.layout.sell import (
    SlicedELL,
    add_scaled,
    edge_offsets,
    fetch_ahead,
    from_slices,
    row_degrees,
    slice_order,
    static_axes,
    to_slices,
    write_rows,
)
from lowdim.layout.umap.density_forces import DensityForces
from lowdim.layout.umap.descent import POOL, Terms, UMAPDescent
from lowdim.layout.umap.forces import LEAST_SQUARE, PUSH_CAP, SOFTENING, UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import run_parallel
from lowdim.runtime.simd.bits import mix
from lowdim.runtime.simd.vector import WIDTH, load, power, scratch, splat, store

_NEGATIVE_COST = 0.6  # the work of a negative, which needs no gather, against that of an edge


class _Movers(NamedTuple):
    """The points that move, in slices."""

    heads: Array  # their coordinates
    push: Array  # the weight of each one's negatives
    adam: AdamState


class UMAPOptimizer(UMAPDescent):
    """Moves the rows of a graph: among themselves, or against a fixed map of its columns."""

    def __init__(
        self,
        graph: Sparse,
        initial: Array,
        forces: UMAPForces,
        schedule: UMAPSchedule,
        seed: int,
        fixed: Array | None = None,
    ) -> None:
        super().__init__(graph, forces, schedule, seed)
        self.is_fixed = fixed is not None
        order, self.new_number = slice_order(row_degrees(graph), initial)
        self.edges = SlicedELL.from_csr(
            graph, order, self.new_number if fixed is None else np.arange(len(fixed))
        )
        # The kernel works in units of the spread, so that its constants suit any.
        heads = to_slices(initial[order] / forces.spread)
        push = to_slices(forces.push_per_weight * graph.sum(axis=1)[order, None])
        self.movers = _Movers(heads, push, AdamState(np.zeros_like(heads), np.zeros_like(push)))
        tails = from_slices(heads, len(heads) * WIDTH) if fixed is None else fixed / forces.spread
        self.table = np.ascontiguousarray(tails, np.float32)
        self.next_table = np.empty((len(heads) * WIDTH, initial.shape[1]), np.float32)
        self.pool = np.zeros((initial.shape[1], POOL + WIDTH), np.float32)
        if forces.density:
            self.density = DensityForces(self.edges, heads, forces.density.standardized()[order])

    def step(self, iteration: int) -> bool:
        terms, rates, negatives, seed = self.epoch(iteration)
        if negatives:
            _draw(self.table, self.graph.shape[1], seed, self.pool)
        extra = self.density_forces(iteration, self.table, terms)
        extra = self.movers.heads[:0] if extra is None else extra
        arguments = self.edges, self.movers, self.table, self.next_table, self.pool, extra
        epoch = partial(
            _epoch, static_axes(len(self.pool)), *arguments, terms, rates, negatives, seed
        )
        blocks = self.edges.blocks(_NEGATIVE_COST * negatives)
        run_parallel([partial(epoch, *block) for block in blocks])
        if not self.is_fixed:
            self.table, self.next_table = self.next_table, self.table
        return False

    def coordinates(self) -> Array:
        return (
            from_slices(self.movers.heads, len(self.new_number))[self.new_number]
            * self.forces.spread
        )


@jit
def _draw(table: Array, count: int, seed: int, pool: Array) -> None:
    """Fill `pool` with the coordinates of random points, among the first `count` of `table`."""
    for slot in range(pool.shape[1]):
        point = (mix(~seed - slot) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        for axis in range(len(pool)):
            pool[axis, slot] = table[point, axis]


@jit
def _epoch(
    axes: Any,
    edges: SlicedELL,
    movers: _Movers,
    table: Array,
    next_table: Array,
    pool: Array,
    extra: Array,
    terms: Terms,
    rates: AdamRates,
    negatives: int,
    seed: int,
    start: int,
    stop: int,
) -> None:
    """Move a range of slices by one epoch, reading tails in `table` and writing `next_table`.

    `extra` holds further forces in slices, or is empty.
    """
    a, b = terms.a, terms.b
    heads, push, adam = movers
    slice_ptr, tails, weights = edges
    offsets = scratch(axes)
    force = scratch(axes)
    for slice_id in range(start, stop):
        at = slice_id * len(axes) * WIDTH
        for axis in range(len(axes)):
            store(force, axis * WIDTH, splat(0))

        # A run of the pool gives each lane one negative, with no gather.
        for draw in range(negatives):
            run = np.int64(mix(seed + slice_id * negatives + draw) % np.uint64(POOL))
            squared = splat(SOFTENING)
            for axis in range(len(axes)):
                offset = load(heads, at + axis * WIDTH) - load(pool, axis * pool.shape[1] + run)
                store(offsets, axis * WIDTH, offset)
                squared += offset * offset
            add_scaled(
                axes, force, offsets, 2 * b / ((squared + PUSH_CAP) * (1 + a * power(squared, b)))
            )
        strength = load(push, slice_id * WIDTH) * terms.push
        for axis in range(len(axes)):
            store(force, axis * WIDTH, load(force, axis * WIDTH) * strength)

        # Twice the gradient, since UMAP samples each edge from both of its ends.
        for column in range(slice_ptr[slice_id], slice_ptr[slice_id + 1]):
            fetch_ahead(axes, table, tails, weights, column)
            squared = edge_offsets(axes, heads, at, table, tails, column, offsets) + LEAST_SQUARE
            odds = a * power(squared, b)
            weight = load(weights, column * WIDTH)
            pull = weight * (-4 * b) * (odds / (squared * (1 + odds)) + terms.spring * weight)
            add_scaled(axes, force, offsets, pull)

        if len(extra):
            for axis in range(len(axes)):
                both = load(force, axis * WIDTH) + load(extra, at + axis * WIDTH)
                store(force, axis * WIDTH, both)

        adam_step(axes, heads, slice_id, force, adam, rates)
        write_rows(axes, heads, slice_id, next_table)
