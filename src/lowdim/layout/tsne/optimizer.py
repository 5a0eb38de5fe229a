"""t-SNE's gradient descent, with momentum and a gain for each coordinate."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array, Sparse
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
    spans,
    write_rows,
)
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.repulsion import Repulsion
from lowdim.layout.tsne.schedule import (
    CHECK_EVERY,
    GAIN_FALL,
    GAIN_RISE,
    LAZY_EDGES_ABOVE,
    LONGEST_STEP,
    WEAK_EDGE,
    WEAK_EVERY,
    TSNESchedule,
)
from lowdim.layout.tsne.student import freedom_of, widening
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for, run_parallel
from lowdim.runtime.simd.vector import (
    WIDTH,
    if_negative,
    load,
    log,
    maximum,
    minimum,
    scratch,
    splat,
    store,
    total,
)


class _State(NamedTuple):
    """Arrays in lanes. The pulls are Σ p q (y − x) over the strong and over the weak edges."""

    heads: Array
    strong_pull: Array
    weak_pull: Array
    velocity: Array
    gains: Array
    squares: Array  # each block's squared gradient


class _Rates(NamedTuple):
    """The numbers that one iteration's step depends on."""

    exaggeration: np.float32
    inverse_normalizer: np.float32
    learning_rate: np.float32
    momentum: np.float32
    min_gain: np.float32
    slope: np.float32  # the gradient's constant factor


class TSNEOptimizer:
    """Minimises KL(P ‖ Q) for a symmetric P that sums to 1.

    Most of a large P's edges together weigh little. Their pull is kept for a few iterations,
    which halves the work and leaves the minima where they are.
    """

    def __init__(self, P: Sparse, start: Array, forces: TSNEForces, schedule: TSNESchedule) -> None:
        self.schedule, self.size = schedule, len(start)
        method = forces.repulsion
        lazy = self.size > LAZY_EDGES_ABOVE and method != "exact" and np.diff(P.indptr).all()
        strong = _strong_edges(P) if lazy else None
        order, self.place = lane_order(degrees_of(P, strong), start)
        self.strong = SlicedELL.from_csr(P, order, self.place, strong)
        self.weak = None if strong is None else SlicedELL.from_csr(P, order, self.place, ~strong)
        heads = in_lanes(start[order])
        zeros = np.zeros((3, *heads.shape), np.float32)
        self.state = _State(heads, zeros[0], zeros[1], zeros[2], zeros[0] + 1, np.zeros(len(heads)))
        self.padded = from_lanes(heads, len(heads) * WIDTH).astype(np.float32, order="C")
        self.table, self.axes = self.padded[: self.size], axes_of(start.shape[1])
        self.repulsion = Repulsion(start.shape, method)
        self.slope = 2 + 2 / freedom_of(start.shape[1])  # the gradient's constant factor
        self.best, self.best_at = math.inf, 0

    def step(self, iteration: int) -> bool:
        schedule, state = self.schedule, self.state
        since = iteration - schedule.momentum_switch_iter
        if since == 0:
            state.velocity[:], state.gains[:] = 0, 1
        exaggeration = schedule.early_exaggeration if since < 0 else 1.0
        momentum = schedule.momentum if since < 0 else schedule.final_momentum
        low, high, rescaled = self._box()
        self._forces(low, high, None if rescaled or not iteration else iteration)
        rate, push = schedule.rate(self.size, since < 0), 1 / self.repulsion.normalizer
        values = exaggeration, push, rate, momentum, schedule.min_gain, self.slope
        rates = _Rates(*map(np.float32, values))

        def move(start: int, stop: int) -> None:
            self.repulsion.finish(self.table, start * WIDTH, stop * WIDTH)
            _move(self.axes, state, self.repulsion.push, rates, self.padded, start, stop)

        run_parallel(
            [partial(move, *span) for span in spans(len(state.heads), 12 * len(state.heads))]
        )
        # A map that is still tiny has a tiny gradient too, however far it is from a minimum.
        return since >= 0 and (high - low).max() > 1 and self._has_converged(iteration, since)

    @property
    def choices(self) -> dict[str, Any]:
        return {"repulsion": self.repulsion.last_method}

    def coordinates(self) -> Array:
        return self.table[self.place].astype(np.float64)

    def cost(self) -> float:
        """The KL divergence. A repulsion of its own keeps a callback from changing the fit."""
        repulsion = Repulsion(self.table.shape, self.repulsion.method)
        repulsion.compute(self.table, *_bounds(self.state.heads, self.size), precise=True)
        return self._divergence(repulsion.normalizer)

    def _forces(self, low: Array, high: Array, iteration: int | None) -> None:
        """Compute both forces. Given an iteration, only some blocks renew their weak pull."""
        state = self.state
        pull = partial(_pull, self.axes, state.heads, self.padded)
        tasks = [partial(pull, self.strong, state.strong_pull, *s) for s in self.strong.spans()]
        if self.weak is not None:
            turns = 1 if iteration is None else WEAK_EVERY
            share = -(-len(state.heads) // turns)
            first = share * ((iteration or 0) % turns)
            count = min(share, len(state.heads) - first)
            for start, stop in spans(count, len(self.weak.indices) / turns):
                tasks.append(partial(pull, self.weak, state.weak_pull, first + start, first + stop))
        self.repulsion.compute(self.table, low, high, tasks)

    def _box(self) -> tuple[Array, Array, bool]:
        """The map's corners, after magnifying it if exaggeration has nearly collapsed it.

        So small a map moves the same at any scale, until float32 merges its points for good.
        """
        low, high = _bounds(self.state.heads, self.size)
        extent = (high - low).max()
        if not 0 < extent < 1e-4:
            return low, high, False
        self.state.heads[:] = (self.state.heads - ((low + high) / 2)[:, None]) * (1e-3 / extent)
        self.state.heads[-1, :, (self.size - 1) % WIDTH + 1 :] = 0
        self.state.velocity[:] *= 1e-3 / extent
        self.table[:] = from_lanes(self.state.heads, self.size)
        return *_bounds(self.state.heads, self.size), True

    def _has_converged(self, iteration: int, since: int) -> bool:
        if math.sqrt(self.state.squares.sum()) <= self.schedule.min_grad_norm:
            return True
        if since % CHECK_EVERY:
            return False
        divergence = self._divergence(self.repulsion.normalizer)
        if divergence < self.best:
            self.best, self.best_at = divergence, iteration
        return iteration - self.best_at >= self.schedule.n_iter_without_progress

    def _divergence(self, normalizer: float) -> float:
        sums = [math.log(normalizer)]
        for edges in filter(None, (self.strong, self.weak)):
            work = partial(_edge_costs, self.axes, self.state.heads, self.padded, edges)
            sums += parallel_for(work, len(self.state.heads), 256)
        return math.fsum(sums)


def _strong_edges(P: Sparse) -> Array:
    def work(start: int, stop: int) -> Array:
        bounds = P.indptr[start : stop + 1]
        weights, degrees = P.data[bounds[0] : bounds[-1]], np.diff(bounds)
        means = np.add.reduceat(weights, bounds[:-1] - bounds[0]) / degrees.astype(np.float32)
        return weights >= np.repeat(means * np.float32(WEAK_EDGE), degrees)

    return np.concatenate(parallel_for(work, P.shape[0], 4096))


def _bounds(heads: Array, size: int) -> tuple[Array, Array]:
    corners = np.empty((2, *heads.shape[1:]), np.float32)
    _lane_bounds(heads, size, corners)
    return corners[0].min(axis=1), corners[1].max(axis=1)


@jit
def _lane_bounds(heads: Array, size: int, corners: Array) -> None:
    width = heads.shape[1]
    for axis in range(width):
        for lane in range(WIDTH):  # the last block, without its padding
            corners[0, axis, lane] = heads[-1, axis, min(lane, (size - 1) % WIDTH)]
        low = high = load(corners, axis * WIDTH)
        for block in range(len(heads) - 1):
            values = load(heads, (block * width + axis) * WIDTH)
            low, high = minimum(low, values), maximum(high, values)
        store(corners, axis * WIDTH, low)
        store(corners, (width + axis) * WIDTH, high)


@jit
def _pull(
    axes: Any, heads: Array, table: Array, edges: SlicedELL, out: Array, start: int, stop: int
) -> None:
    slice_ptr, tails, weights = edges
    offsets, force = scratch(axes), scratch(axes)
    for block in range(start, stop):
        at = block * len(axes) * WIDTH
        for axis in range(len(axes)):
            store(force, axis * WIDTH, splat(0))
        for line in range(slice_ptr[block], slice_ptr[block + 1]):
            fetch_ahead(axes, table, tails, weights, line)
            squared = edge_offsets(axes, heads, at, table, tails, line, offsets)
            add_scaled(axes, force, offsets, load(weights, line * WIDTH) / widening(axes, squared))
        for axis in range(len(axes)):
            store(out, at + axis * WIDTH, load(force, axis * WIDTH))


@jit
def _edge_costs(
    axes: Any, heads: Array, table: Array, edges: SlicedELL, start: int, stop: int
) -> float:
    """Σ p ln(p / w) over some blocks' edges."""
    offsets, cost = scratch(axes), 0.0
    for block in range(start, stop):
        at, costs = block * len(axes) * WIDTH, splat(0)
        for line in range(edges.slice_ptr[block], edges.slice_ptr[block + 1]):
            p = load(edges.weights, line * WIDTH)
            squared = edge_offsets(axes, heads, at, table, edges.indices, line, offsets)
            costs += p * (log(p + 1e-30) + max(len(axes), 2) / 2 * log(widening(axes, squared)))
        cost += total(costs)
    return cost


@jit
def _move(
    axes: Any, state: _State, push: Array, rates: _Rates, table: Array, start: int, stop: int
) -> None:
    heads, strong, weak, velocity, gains, squares = state
    exaggeration, inverse_z, rate = (
        rates.exaggeration,
        rates.inverse_normalizer,
        rates.learning_rate,
    )
    lanes = np.empty(WIDTH, np.float32)
    for block in range(start, stop):
        squared = splat(0)
        for axis in range(len(axes)):
            at = (block * len(axes) + axis) * WIDTH
            for lane in range(WIDTH):
                lanes[lane] = push[np.uint64(block * WIDTH + lane), axis]
            pull = load(strong, at) + load(weak, at)
            gradient = rates.slope * (exaggeration * pull - inverse_z * load(lanes, 0))
            speed, gain = load(velocity, at), load(gains, at)
            # A coordinate that is still going downhill gains, and one that overshot loses.
            gain = maximum(
                if_negative(gradient * rate * speed, gain + GAIN_RISE, gain * GAIN_FALL),
                rates.min_gain,
            )
            speed = rates.momentum * speed - rate * gain * gradient
            speed = minimum(maximum(speed, -LONGEST_STEP), LONGEST_STEP)
            store(gains, at, gain)
            store(velocity, at, speed)
            store(heads, at, load(heads, at) + speed)
            squared += gradient * gradient
        squares[block] = total(squared)
        write_rows(axes, heads, block, table)
