"""UMAP's optimiser on the CPU: the forces and Adam's step, fused in one kernel.

Every point reads the last epoch's positions and writes only its own, so threads cannot change
the result. All edges pull in every epoch, by their weight, and sampled points push.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import row_degrees
from lowdim.layout.adam import AdamRates, AdamState, adam_step
from lowdim.layout.sell import (
    SlicedELL,
    add_scaled,
    edge_offsets,
    fetch_ahead,
    from_slices,
    slice_order,
    squared_lengths,
    static_axes,
    to_slices,
    write_rows,
)
from lowdim.layout.umap.density_forces import DensityForces
from lowdim.layout.umap.descent import POOL, SEED_STEP, UMAPDescent, epoch_numbers
from lowdim.layout.umap.forces import DRAWS, LEAST_SQUARE, PUSH_CAP, SOFTENING, UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import thread_count
from lowdim.runtime.rounds import Rounds, first_ticket, may_serve, run_rounds, served
from lowdim.runtime.simd.bits import mix
from lowdim.runtime.simd.vector import WIDTH, load, power, scratch, splat, store

_RUN = 32  # edges or negatives that go through one stage of their force together

# Work, in columns of edges
_NEGATIVE_COST = 0.6  # of a negative, which needs no gather
_LEAST_BLOCK = 1500  # about 20 µs, beside which a ticket costs nothing
_LONGEST_CALL = 4e6  # for each thread, so that progress shows and Ctrl-C is prompt
_BLOCKS_A_THREAD = 16  # in an epoch, since threads wait for its last block


class _Movers(NamedTuple):
    """The points that move, in slices."""

    heads: Array  # their coordinates
    push: Array  # the weight of each one's negatives
    adam: AdamState


class _Epochs(NamedTuple):
    """The numbers of some epochs in a row."""

    numbers: Array  # a row of `Terms` and `AdamRates` for each
    seed: int  # the first one's
    negatives: int  # for each point
    n_tails: int  # among which those are drawn
    extra: Array  # further forces in slices, or empty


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
        heads = to_slices(initial / forces.spread, order)
        push = forces.push_per_weight * self.edges.row_sums()
        self.movers = _Movers(heads, push, AdamState(np.zeros_like(heads), np.zeros_like(push)))
        tails = from_slices(heads, len(heads) * WIDTH) if fixed is None else fixed / forces.spread
        self.table = np.ascontiguousarray(tails, np.float32)
        self.next_table = np.empty((len(heads) * WIDTH, initial.shape[1]), np.float32)
        n_negatives = len(heads) * DRAWS * forces.negative_sample_rate
        self.work = len(self.edges.indices) + _NEGATIVE_COST * n_negatives + 1
        if forces.density:
            self.density = DensityForces(self.edges, heads, forces.density.standardized()[order])

    def run(self, first: int, stop: int) -> int:
        """Run epochs from `first`, for a moment and up to `stop`. Return the next one's number."""
        most = 1 if self.forces.density else int(_LONGEST_CALL * thread_count() / self.work) + 1
        count, (terms, _, negatives, seed) = min(most, stop - first), self.epoch(first)
        extra = self.density_forces(first, self.table, terms)
        epochs = _Epochs(
            epoch_numbers(*self.shape, self.schedule, first, first + count),
            seed,
            negatives,
            self.graph.shape[1],
            self.movers.heads[:0] if extra is None else extra,
        )
        n_blocks = min(int(self.work / _LEAST_BLOCK) + 1, _BLOCKS_A_THREAD * thread_count())
        axes, tables = static_axes(self.table.shape[1]), (self.table, self.next_table)
        kernel = partial(_epochs, axes, self.edges, self.movers, *tables, self.is_fixed, epochs)
        run_rounds(kernel, count, n_blocks, int(_LONGEST_CALL * n_blocks / self.work) + 1)
        if count % 2 and not self.is_fixed:
            self.table, self.next_table = self.next_table, self.table
        return first + count

    def coordinates(self) -> Array:
        rows = from_slices(self.movers.heads, len(self.new_number))
        return rows.take(self.new_number, axis=0) * self.forces.spread


@inlined
def _draw(table: Array, count: int, seed: int, pool: Array) -> None:
    """Fill `pool` with the coordinates of random points, among the first `count` of `table`."""
    for slot in range(pool.shape[1]):
        point = (mix(~seed - slot) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        for axis in range(len(pool)):
            pool[axis, slot] = table[point, axis]


@jit
def _epochs(
    axes: Any,
    edges: SlicedELL,
    movers: _Movers,
    even: Array,
    odd: Array,
    is_fixed: bool,
    epochs: _Epochs,
    rounds: Rounds,
    ticket: int,
) -> int:
    """Move blocks of slices. An epoch reads its tails in one table, and writes the other.

    A force takes several short loops, whose steps the processor can overlap.
    """
    (heads, push, adam), (slice_ptr, tails, weights) = movers, edges
    numbers, first_seed, negatives, n_tails, extra = epochs
    pool, drawn = np.empty((len(axes), POOL + WIDTH), np.float32), -1
    offsets = np.empty((_RUN, len(axes), WIDTH), np.float32)
    terms, force = np.empty((_RUN, WIDTH), np.float32), scratch(axes)
    ticket = first_ticket(rounds, ticket)
    for _ in range(rounds.most):
        if not may_serve(rounds, ticket):
            break
        epoch, block = ticket // rounds.n_blocks, ticket % rounds.n_blocks
        table, next_table = (even, odd) if is_fixed or epoch % 2 == 0 else (odd, even)
        a, b, strength, spring = (
            numbers[epoch, 0],
            numbers[epoch, 1],
            numbers[epoch, 2],
            numbers[epoch, 3],
        )
        rates, seed = (
            AdamRates(numbers[epoch, 4], numbers[epoch, 5]),
            first_seed + epoch * SEED_STEP,
        )
        if negatives and drawn != epoch:
            _draw(table, n_tails, seed, pool)
            drawn = epoch
        start, stop = block * len(heads), (block + 1) * len(heads)
        for slice_id in range(start // rounds.n_blocks, stop // rounds.n_blocks):
            at = slice_id * len(axes) * WIDTH
            for axis in range(len(axes)):
                store(force, axis * WIDTH, splat(0))

            # A run of the pool gives each lane one negative, with no gather.
            for first in range(0, negatives, _RUN):
                count = min(negatives - first, _RUN)
                for step in range(count):
                    run = np.int64(
                        mix(seed + slice_id * negatives + first + step) % np.uint64(POOL)
                    )
                    for axis in range(len(axes)):
                        other = load(pool, axis * pool.shape[1] + run)
                        offset = load(heads, at + axis * WIDTH) - other
                        store(offsets, (step * len(axes) + axis) * WIDTH, offset)
                for step in range(count):
                    squared = squared_lengths(axes, offsets, step, SOFTENING)
                    store(terms, step * WIDTH, (squared + PUSH_CAP) * (1 + a * power(squared, b)))
                for step in range(count):
                    add_scaled(axes, force, offsets, 2 * b / load(terms, step * WIDTH), step)
            weight = load(push, slice_id * WIDTH) * strength
            for axis in range(len(axes)):
                store(force, axis * WIDTH, load(force, axis * WIDTH) * weight)

            # Twice the gradient, since UMAP samples each edge from both of its ends.
            for first in range(slice_ptr[slice_id], slice_ptr[slice_id + 1], _RUN):
                count = min(slice_ptr[slice_id + 1] - first, _RUN)
                for step in range(count):
                    fetch_ahead(axes, table, tails, weights, first + step)
                    squared = edge_offsets(
                        axes, heads, at, table, tails, first + step, offsets, step
                    )
                    store(terms, step * WIDTH, a * power(squared + LEAST_SQUARE, b))
                for step in range(count):
                    squared = squared_lengths(axes, offsets, step, LEAST_SQUARE)
                    odds, weight = load(terms, step * WIDTH), load(weights, (first + step) * WIDTH)
                    pull = weight * (-4 * b) * (odds / (squared * (1 + odds)) + spring * weight)
                    add_scaled(axes, force, offsets, pull, step)

            for axis in range(len(axes) if len(extra) else 0):
                both = load(force, axis * WIDTH) + load(extra, at + axis * WIDTH)
                store(force, axis * WIDTH, both)

            adam_step(axes, heads, slice_id, force, adam, rates)
            write_rows(axes, heads, slice_id, next_table)
        ticket = served(rounds)
    return ticket
