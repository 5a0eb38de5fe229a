"""Stochastic proximity embedding: one pair at a time, with far pairs only kept apart.

Pairs come in rounds in which no point appears twice, so threads can share a round's pairs and
the result is that of taking them one by one.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import component_means, pushed_apart, room_around
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

# Rules that switch at a number of points
_POINTS_PER_CYCLE, _MOST_REPEATS = 30_000, 10  # fewer points repeat a cycle, which costs little
# A shuffle is serial, so from this many points on only one cycle in so many has one.
_RARE_SHUFFLES_FROM, _SHUFFLE_EVERY = 1 << 15, 10

# Edges make up for the near pairs that uniform ones miss. More would outweigh the far pairs, which
# alone keep the map from folding.
_MOST_NEIGHBORS = 10  # as by default; a graph of more is thinned to as many edges
# Shares of a point's pairs that are near: at the first it needs all its edges, at the second none
_SELDOM_NEAR, _OFTEN_NEAR = 0.05, 0.1
_TRIAL_ROUNDS = 30  # of uniform pairs, which show each point's share

_COST_SAMPLE = 4096  # uniform pairs at most, so that the stress takes little time
_BLOCK = 1 << 15  # pairs, enough to be worth a thread
_LEAST_BLOCKS = 8  # with fewer blocks of edges, a round is too short to share among threads
_COLORS = 62  # of edges, each a round; a point's used ones are the bits of an int64


@dataclass(frozen=True)
class SPESchedule:
    """The number of cycles, and the learning rates between which they fall linearly."""

    cycles: int
    first_rate: float
    last_rate: float


class SPEOptimizer:
    """Minimises SPE's stress, by moving the two points of a pair at a time.

    A cycle visits as many uniform pairs as points, and edges of the kNN graph where those are
    seldom near. Small data repeat that up to ten times in a cycle, which costs little.
    """

    def __init__(
        self,
        points: Points,
        graph: Sparse,
        k: int,
        labels: Array,
        initial: Array,
        cutoff: float,
        schedule: SPESchedule,
        seed: int,
    ) -> None:
        self.points, self.labels, self.cutoff, self.schedule = points, labels, cutoff, schedule
        self.rng = np.random.default_rng(seed)
        # This order keeps a round in cache. The shuffle keeps the rows' own order out of its ties.
        self.shuffled = self.rng.permutation(len(points))
        self.order = self.shuffled[
            reverse_cuthill_mckee(graph[self.shuffled][:, self.shuffled], True)
        ]
        # Sparse distances leave out the far pairs, which lie beyond all that a row lists.
        self.beyond = np.zeros(len(points))
        if not points.is_fully_measurable:
            self.beyond = np.maximum(points.space.rows.max(axis=1).toarray(), cutoff * (1 + 1e-9))
        self.new_number = np.argsort(self.order).astype(np.int32)
        self.Y = np.ascontiguousarray(initial[self.order])
        edges = graph[self.order][:, self.order].tocoo()
        once = edges.row < edges.col
        heads, tails = edges.row[once].astype(np.int32), edges.col[once].astype(np.int32)
        self.edges = heads, tails, edges.data[once]
        needed = self._needed_edges(k)
        heads, tails, targets = (array[needed] for array in self.edges)
        colors = _color_edges(heads, tails, len(points))
        by_color = np.argsort(colors, kind="stable")
        self.near = heads[by_color], tails[by_color], targets[by_color]
        self.bounds = np.r_[0, np.cumsum(np.bincount(colors))]
        self.repeats = (
            1
            if points.is_serial
            else int(np.clip(_POINTS_PER_CYCLE // len(points), 1, _MOST_REPEATS))
        )
        self.cost_pairs = self._uniform_pairs(min(len(points) // 2, _COST_SAMPLE))
        self.has_moved = False

    def step(self, iteration: int) -> bool:
        schedule = self.schedule
        progress = iteration / max(schedule.cycles - 1, 1)
        rate = schedule.first_rate + (schedule.last_rate - schedule.first_rate) * progress
        for _ in range(self.repeats):
            if len(self.Y) < _RARE_SHUFFLES_FROM or iteration % _SHUFFLE_EVERY == 0:
                self.rng.shuffle(self.shuffled)
            for _ in range(2):
                far = self._uniform_pairs(len(self.Y) // 2)
                parallel_for(partial(_adjust, self.Y, *far, self.cutoff, rate), len(far[0]), _BLOCK)
            self._sweep_edges(rate)
        self.has_moved = True
        return False

    def coordinates(self) -> Array:
        Y = self.Y[self.new_number]
        heads, tails, targets = self.cost_pairs
        between = targets[self.labels[self.order[heads]] != self.labels[self.order[tails]]]
        # Nothing has kept connected components apart, unless most of their pairs are near.
        if self.has_moved and self.labels.any() and (between < 0).sum() >= len(between) / 2:
            Y = _apart(Y, self.labels)
        return Y * self.points.space.unit

    def cost(self) -> float:
        """Σ (d − δ)²/δ ÷ Σ δ over the edges and some uniform pairs. Far ones may be farther."""
        heads, tails, targets = (
            np.r_[a, b] for a, b in zip(self.edges, self.cost_pairs, strict=True)
        )
        errors = np.linalg.norm(self.Y[heads] - self.Y[tails], axis=1) - targets
        apart = targets > 1e-20
        errors = np.where(targets <= self.cutoff, errors, errors.clip(max=0))[apart]
        return float((errors**2 / targets[apart]).sum() / (targets[targets > 0].sum() or 1))

    def _needed_edges(self, k: int) -> Array:
        """A mask of edges, drawn so that a point has the fewer, the more near pairs it meets."""
        met = np.zeros(len(self.Y))
        for _ in range(_TRIAL_ROUNDS):
            heads, tails, targets = self._uniform_pairs(len(self.Y) // 2)
            is_near = (targets >= 0) & (targets <= self.cutoff)
            met[heads] += is_near
            met[tails] += is_near
        heads, tails, _ = self.edges
        shares = (met[heads] + met[tails]) / (2 * _TRIAL_ROUNDS)
        chances = np.interp(shares, [_SELDOM_NEAR, _OFTEN_NEAR], [1, 0])
        chances *= min(_MOST_NEIGHBORS / k, 1)
        return self.rng.random(len(heads)) < chances

    def _sweep_edges(self, rate: float) -> None:
        """Adjust each needed edge once, a colour at a time."""
        if self.bounds[-1] < _LEAST_BLOCKS * _BLOCK:
            heads, tails, targets = self.near
            _adjust(self.Y, heads, tails, targets, self.cutoff, rate, 0, len(heads))
            return
        for color in range(len(self.bounds) - 1):
            i, j, targets = (a[self.bounds[color] : self.bounds[color + 1]] for a in self.near)
            work = partial(_adjust, self.Y, i, j, targets, self.cutoff, rate)
            parallel_for(work, len(i), _BLOCK, serial=color == _COLORS)

    def _uniform_pairs(self, count: int) -> tuple[Array, Array, Array]:
        """Random disjoint pairs and their distances. A negative one marks a pair to ignore."""
        half, points = len(self.Y) // 2, self.points
        first = self.shuffled[:count]
        second = np.roll(self.shuffled[half:], self.rng.integers(half + 1))[:count].astype(np.int32)

        def work(start: int, stop: int) -> tuple[Array, Array, Array]:
            i, j = first[start:stop], second[start:stop]
            targets = points.space.measure(points.batch(i), j[:, None])[:, 0]
            targets = np.where(
                np.isinf(targets), np.maximum(self.beyond[i], self.beyond[j]), targets
            )
            # Pushing connected components apart one point at a time would shred them.
            unrelated = (self.labels[i] != self.labels[j]) & (targets > self.cutoff)
            return self.new_number[i], self.new_number[j], np.where(unrelated, -1.0, targets)

        heads, tails, targets = zip(
            *parallel_for(work, count, _BLOCK, serial=points.is_serial), strict=True
        )
        return np.concatenate(heads), np.concatenate(tails), np.concatenate(targets)


def _apart(Y: Array, labels: Array) -> Array:
    """A map with its connected components shifted, where they overlap."""
    means, sizes = component_means(Y, labels), np.bincount(labels)
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, labels, np.linalg.norm(Y - means[labels], axis=1))
    centers = pushed_apart(means, room_around(radii, sizes), np.random.default_rng(0))
    return Y + (centers - means)[labels]


@jit
def _color_edges(heads: Array, tails: Array, size: int) -> Array:
    """Give the edges at a point different colours. The last colour takes what hubs have left."""
    used, colors = np.zeros(size, np.int64), np.empty(len(heads), np.int8)
    for edge in range(len(heads)):
        taken, color = used[heads[edge]] | used[tails[edge]], 0
        while color < _COLORS and taken >> color & 1:
            color += 1
        colors[edge] = color
        used[heads[edge]] |= 1 << color
        used[tails[edge]] |= 1 << color
    return colors


@jit
def _adjust(
    Y: Array,
    heads: Array,
    tails: Array,
    targets: Array,
    cutoff: float,
    rate: float,
    start: int,
    stop: int,
) -> None:
    """Move a range of pairs towards their distances. A far pair moves only if it is too near."""
    for pair in range(start, stop):
        i, j, target, squared = np.uint32(heads[pair]), np.uint32(tails[pair]), targets[pair], 0.0
        for axis in range(Y.shape[1]):
            squared += (Y[i, axis] - Y[j, axis]) ** 2
        distance = np.sqrt(squared)
        if 0 <= target <= cutoff or distance < target:
            factor = rate / 2 * (target - distance) / (distance + 1e-10 * target + 1e-300)
            for axis in range(Y.shape[1]):
                move = factor * (Y[i, axis] - Y[j, axis])
                Y[i, axis], Y[j, axis] = Y[i, axis] + move, Y[j, axis] - move
