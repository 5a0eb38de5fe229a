"""UMAP's forces, with Adam for the steps.

Every point reads the last epoch's positions and writes only its own, so threads cannot change
the result. All edges pull in every epoch, by their weight, and sampled points push.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import curve_fit

from lowdim.core.types import Array, Sparse
from lowdim.layout.initialization import Initialization
from lowdim.layout.sell import (
    SlicedELL,
    add_scaled,
    axes_of,
    degrees_of,
    edge_offsets,
    fetch_ahead,
    from_lanes,
    in_lanes,
    lane_order,
    write_rows,
)
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import run_parallel
from lowdim.runtime.simd.bits import mix
from lowdim.runtime.simd.vector import WIDTH, load, power, scratch, splat, sqrt, store

_POOL = 2048  # negatives come from a fresh sample each epoch, small enough to stay in cache
# An epoch draws this many negatives for each unit of `negative_sample_rate`, whatever the degree.
_DRAWS = 4
# Twice the push of UMAP's original sampler, where the scores of its maps are best: less loses
# neighbours, and more closes the gaps between clusters.
_PUSH = 2.0


@dataclass(frozen=True)
class UMAPForces:
    """The similarity of two points at distance d in the map is 1 / (1 + a d^(2b))."""

    a: float
    b: float
    repulsion_strength: float
    negative_sample_rate: int
    learning_rate: float
    spread: float


def fit_curve(min_dist: float, spread: float) -> tuple[float, float]:
    """The a and b nearest to a similarity of 1 up to min_dist and exp(−excess/spread) beyond."""
    d = np.linspace(0, 3, 300)  # in units of the spread, where the fit is well conditioned
    wanted = np.exp(-np.maximum(d - min_dist / spread, 0))
    with np.errstate(divide="ignore"):
        (a, b), _ = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), d, wanted)
    return float(a / spread ** (2 * b)), float(b)


def scale_init(start: Initialization, forces: UMAPForces) -> tuple[Array, UMAPForces]:
    """Scale a start to about the size that the map will have."""
    if start.edge_length is None:
        # With more axes a map is smaller along each, and clusters pass each other without long
        # steps, which would only fling the small ones outward.
        share = float(np.clip((2 / start.coordinates.shape[1]) ** 1.5, 0.25, 1))
        share = 1 if start.is_random else share
        # In a larger graph a cluster is more hops wide, and moves as a whole only by longer steps.
        # A wider start keeps those from shaking the clusters out of their order.
        lr_scale = float(np.clip(len(start.coordinates) / 100_000, 1, 10))
        forces = replace(forces, learning_rate=forces.learning_rate * share * lr_scale)
        return start.coordinates * 5 * share * lr_scale**0.5 * forces.spread, forces
    # A flat sheet needs only local moves. It tears if stretched or shaken, and buckles if squeezed.
    size = np.clip(0.22 / start.edge_length, 2, 50) * forces.spread
    return start.coordinates * size, replace(forces, learning_rate=forces.learning_rate / 10)


def settle(graph: Sparse, fixed: Array, forces: UMAPForces) -> Array:
    """Place new rows, whose memberships in a fixed map are the rows of `graph`.

    Their neighbours' mean may lie between two clusters, so their pull then moves each row into
    one. Random pushes would add only noise, and make a row depend on its batch.
    """
    start = graph @ fixed / graph.sum(axis=1)[:, None]
    pulling = replace(forces, negative_sample_rate=0, learning_rate=forces.learning_rate / 4)
    layout = UMAPOptimizer(graph, start, pulling, epochs=40, seed=0, fixed=fixed)
    for epoch in range(layout.epochs):
        layout.step(epoch)
    return layout.coordinates()


class _Movers(NamedTuple):
    """The points that move, in lanes, and their state."""

    heads: Array
    push: Array
    mean: Array  # Adam's moments. The second is one number a point, so no axis is special.
    variance: Array


class UMAPOptimizer:
    """Moves the rows of a graph: among themselves, or against a fixed map of its columns."""

    def __init__(
        self,
        graph: Sparse,
        start: Array,
        forces: UMAPForces,
        epochs: int,
        seed: int,
        fixed: Array | None = None,
    ) -> None:
        self.graph, self.forces, self.epochs = graph, forces, epochs
        self.seed = int(np.random.default_rng(seed).integers(1 << 62))
        self.is_fixed = fixed is not None
        order, self.place = lane_order(degrees_of(graph), start)
        self.edges = SlicedELL.from_csr(
            graph, order, self.place if fixed is None else np.arange(len(fixed))
        )
        # The kernel works in units of the spread, so that its constants suit any.
        heads = in_lanes(start[order] / forces.spread)
        push = in_lanes(forces.repulsion_strength * _PUSH / _DRAWS * graph.sum(axis=1)[order, None])
        self.movers = _Movers(heads, push, np.zeros_like(heads), np.zeros_like(push))
        tails = from_lanes(heads, len(heads) * WIDTH) if fixed is None else fixed / forces.spread
        self.table = np.ascontiguousarray(tails, np.float32)
        self.next_table = np.empty((len(heads) * WIDTH, start.shape[1]), np.float32)
        self.pool = np.zeros((start.shape[1], _POOL + WIDTH), np.float32)

    def step(self, iteration: int) -> bool:
        forces, seed = self.forces, self.seed + (iteration << 32)
        # Long steps early sort out the clusters, and many short ones late their neighbourhoods.
        rate = 2 * forces.learning_rate * (1 - iteration / self.epochs) ** 2
        a = min(forces.a * forces.spread ** (2 * forces.b), 1e12)  # products then fit in float32
        unbias = 1 / (1 - 0.5 ** (iteration + 1)), 1 / (1 - 0.9 ** (iteration + 1))
        scalars = np.array([a, forces.b, rate * unbias[0], unbias[1]], np.float32)
        negatives = _DRAWS * forces.negative_sample_rate
        if negatives:
            _draw(self.table, self.graph.shape[1], seed, self.pool)
        arguments = self.edges, self.movers, self.table, self.next_table, self.pool, scalars
        epoch = partial(_epoch, axes_of(len(self.pool)), *arguments, negatives, seed)
        run_parallel([partial(epoch, *span) for span in self.edges.spans(0.6 * negatives)])
        if not self.is_fixed:
            self.table, self.next_table = self.next_table, self.table
        return False

    def coordinates(self) -> Array:
        return from_lanes(self.movers.heads, len(self.place))[self.place] * self.forces.spread

    def cost(self) -> float:
        """The cross-entropy that the forces descend, per unit of edge weight, on a fixed sample."""
        graph, forces, Y = self.graph, self.forces, self.coordinates()
        if not graph.nnz:
            return 0.0
        rng = np.random.default_rng(self.seed)
        entries = rng.integers(graph.nnz, size=8192)
        heads = Y[np.searchsorted(graph.indptr, entries, "right") - 1]

        def odds(tails: Array) -> Array:
            squared = np.square(heads - Y[tails]).sum(axis=1) + 1e-3 * forces.spread**2
            return forces.a * squared**forces.b

        push = forces.repulsion_strength * forces.negative_sample_rate * _PUSH / 2
        costs = np.log1p(odds(graph.indices[entries]))
        costs += push * np.log1p(1 / odds(rng.integers(len(Y), size=len(entries))))
        return float(np.average(costs, weights=graph.data[entries]))


@jit
def _draw(table: Array, count: int, seed: int, pool: Array) -> None:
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
    scalars: Array,
    negatives: int,
    seed: int,
    start: int,
    stop: int,
) -> None:
    a, b, rate, unbias = scalars[0], scalars[1], scalars[2], scalars[3]
    heads, push, mean, variance = movers
    slice_ptr, tails, weights = edges
    offsets = scratch(axes)
    force = scratch(axes)
    for block in range(start, stop):
        at = block * len(axes) * WIDTH
        for axis in range(len(axes)):
            store(force, axis * WIDTH, splat(0))

        # A run of the pool gives each lane one negative, with no gather.
        for draw in range(negatives):
            run = np.int64(mix(seed + block * negatives + draw) % np.uint64(_POOL))
            squared = splat(1e-3)
            for axis in range(len(axes)):
                offset = load(heads, at + axis * WIDTH) - load(pool, axis * pool.shape[1] + run)
                store(offsets, axis * WIDTH, offset)
                squared += offset * offset
            # The 0.03 caps the push between near points at about 4, as UMAP's clipping does.
            add_scaled(
                axes, force, offsets, 2 * b / ((squared + 0.03) * (1 + a * power(squared, b)))
            )
        for axis in range(len(axes)):
            store(force, axis * WIDTH, load(force, axis * WIDTH) * load(push, block * WIDTH))

        # Twice the gradient, since UMAP samples each edge from both of its ends.
        for line in range(slice_ptr[block], slice_ptr[block + 1]):
            fetch_ahead(axes, table, tails, weights, line)
            squared = edge_offsets(axes, heads, at, table, tails, line, offsets) + 1e-9
            curve = a * power(squared, b)
            pull = load(weights, line * WIDTH) * (-4 * b) * curve / (squared * (1 + curve))
            add_scaled(axes, force, offsets, pull)

        squared = splat(0)
        for axis in range(len(axes)):
            squared += load(force, axis * WIDTH) * load(force, axis * WIDTH)
        second = 0.9 * load(variance, block * WIDTH) + 0.1 / len(axes) * squared + 1e-20
        store(variance, block * WIDTH, second)
        stride = rate / sqrt(second * unbias)
        for axis in range(len(axes)):
            first = 0.5 * (load(mean, at + axis * WIDTH) + load(force, axis * WIDTH))
            store(mean, at + axis * WIDTH, first)
            store(heads, at + axis * WIDTH, load(heads, at + axis * WIDTH) + stride * first)
        write_rows(axes, heads, block, next_table)
