"""densMAP's forces on the CPU: a pass over the edges for the radii, and one for their gradient."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lowdim.affinity.radii import WEAKEST_EDGE
from lowdim.core.types import Array
from lowdim.layout.sell import SlicedELL, add_scaled, edge_offsets, fetch_ahead
from lowdim.layout.umap.density import LEAST_MEAN_SQUARE, MOST_FORCE, Correlation, RadiusSums
from lowdim.layout.umap.descent import Terms
from lowdim.layout.umap.forces import LEAST_SQUARE
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import run_parallel
from lowdim.runtime.simd.vector import (
    WIDTH,
    gather_pairs,
    if_negative,
    load,
    maximum,
    minimum,
    power,
    scratch,
    splat,
    sqrt,
    store,
)


class DensityForces:
    """The density term's force on each point of some slices."""

    def __init__(self, edges: SlicedELL, heads: Array, targets: Array) -> None:
        """`heads` moves in place, and `targets` are its points' standardised radii in the data."""
        size = len(heads) * WIDTH
        self.edges, self.heads = edges, heads
        # An array, so that one compilation serves any number of coordinates.
        self.axes = np.zeros(heads.shape[1])
        self.targets = np.pad(targets, (0, size - len(targets)))
        self.totals, self.means = np.empty((2, size), np.float32)
        self.radii, self.forces = np.empty(size), np.empty_like(heads)

    def measure(self, table: Array, terms: Terms) -> RadiusSums:
        """Find the radii in the map, whose rows are `table`."""
        self._run(_mean_squares, table, terms, self.totals, self.means)
        has_radius = self.totals > 0
        self.radii = radii = np.log(self.means, dtype=np.float64) * has_radius
        products = radii * self.targets
        return RadiusSums(has_radius.sum(), radii.sum(), np.square(radii).sum(), products.sum())

    def compute(self, table: Array, terms: Terms, correlation: Correlation) -> Array:
        """The forces in slices, for the radii that were last measured."""
        _, gain, slope, mean = correlation
        shares = gain * (self.targets - slope * (self.radii - mean))
        shares /= np.where(self.totals > 0, self.totals, np.inf)
        factors = np.array([shares / self.means, shares], np.float32)
        self._run(_forces, table, terms, factors, np.ascontiguousarray(factors.T), self.forces)
        return self.forces

    def _run(self, kernel: Callable[..., None], *arguments: object) -> None:
        work = partial(kernel, self.axes, self.edges, self.heads, *arguments)
        run_parallel([partial(work, *block) for block in self.edges.blocks()])


@jit
def _mean_squares(
    axes: Array,
    edges: SlicedELL,
    heads: Array,
    table: Array,
    terms: Terms,
    totals: Array,
    means: Array,
    start: int,
    stop: int,
) -> None:
    """Write each point's sum of similarities, and the mean squared length that they weigh."""
    slice_ptr, tails, weights = edges
    offsets = scratch(axes)
    for slice_id in range(start, stop):
        at, total, weighted = slice_id * len(axes) * WIDTH, splat(0), splat(0)
        for column in range(slice_ptr[slice_id], slice_ptr[slice_id + 1]):
            fetch_ahead(axes, table, tails, weights, column)
            squared = edge_offsets(axes, heads, at, table, tails, column, offsets) + LEAST_SQUARE
            excess = load(weights, column * WIDTH) - WEAKEST_EDGE
            similarity = if_negative(excess, 0, 1 / (1 + terms.a * power(squared, terms.b)))
            total, weighted = total + similarity, weighted + similarity * squared
        store(totals, slice_id * WIDTH, total)
        store(means, slice_id * WIDTH, weighted / maximum(total, 1e-35) + LEAST_MEAN_SQUARE)


@jit
def _forces(
    axes: Array,
    edges: SlicedELL,
    heads: Array,
    table: Array,
    terms: Terms,
    factors: Array,
    factor_rows: Array,
    forces: Array,
    start: int,
    stop: int,
) -> None:
    """Write each point's force. An edge changes the radii at both its ends, so both count.

    A point's two factors are the term's derivative by its radius, over its sum of similarities:
    the first divided by its mean square too. `factor_rows` is their transpose, for gathers.
    """
    slice_ptr, tails, weights = edges
    offsets = scratch(axes)
    force = scratch(axes)
    for slice_id in range(start, stop):
        at = slice_id * len(axes) * WIDTH
        own_first = load(factors, slice_id * WIDTH)
        own_second = load(factors, factors.shape[1] + slice_id * WIDTH)
        for axis in range(len(axes)):
            store(force, axis * WIDTH, splat(0))
        for column in range(slice_ptr[slice_id], slice_ptr[slice_id + 1]):
            fetch_ahead(axes, table, tails, weights, column)
            squared = edge_offsets(axes, heads, at, table, tails, column, offsets) + LEAST_SQUARE
            first, second = gather_pairs(factor_rows, tails, column * WIDTH, 2, 0)
            odds = terms.a * power(squared, terms.b)
            similarity = 1 / (1 + odds)
            fall = terms.b * odds * similarity  # −d ln φ / d ln s
            push = (1 - fall) * (own_first + first) + fall / squared * (own_second + second)
            weight = load(weights, column * WIDTH)
            most = if_negative(weight - WEAKEST_EDGE, 0, MOST_FORCE * weight / sqrt(squared))
            add_scaled(
                axes, force, offsets, maximum(minimum(2 * similarity * push, most), 0 - most)
            )
        for axis in range(len(axes)):
            store(forces, at + axis * WIDTH, load(force, axis * WIDTH))
