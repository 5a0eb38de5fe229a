"""FaithfulMap's global term: the distances of random pairs, in the map and in the data.

With v the variance of the pairs' distances d in the map, and s their covariance with the data's
standardised distances t, the term is weight × (v − s |s|) / (v + 25). In a map of any size that is
weight × (1 − ρ²), for Pearson's ρ. It leaves the map's scale to t-SNE, and unlike a stress it works
where all distances are nearly equal, as among sentence embeddings.

The points stand on a ring in random order, and each is paired with those at some fixed offsets. So
every point has as many partners, and a kernel reads them in order, with no index.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.layout.ring import draw_ring, measure_ring
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

# Each point has twice as many partners. With 6, their noise costs a few percent of the neighbours.
N_OFFSETS = 16
RENEW_EVERY = 3  # iterations; odd, since points near rest swing with a period of two
_LAZY_UP_TO = 2.0  # the weight above which an old gradient would set the map swinging
LEAST_SQUARE = 1e-12  # added to a squared distance, so that points which coincide do not pull
_FLOOR = 25.0  # keeps the term soft in a map whose distances vary by less than 5
# A few far rows must not become the whole variance, so distances end as far beyond this quantile as
# that lies beyond their median.
_FAR_QUANTILE = 0.98
_SAMPLED_PAIRS = 1 << 16  # for that quantile
_BLOCK = 2048  # points; fixed, so that the sums do not depend on the number of threads


class DistancePairs(NamedTuple):
    """Random pairs of points, with their distances in the data."""

    ring: Array  # the points in random order
    offsets: Array  # some along the ring, and then their opposites
    targets: Array  # (offsets, points): the distance from each place to its partner, standardised
    weight: float

    @classmethod
    def draw(cls, points: Points, weight: float, seed: int) -> "DistancePairs | None":
        """Draw and measure the pairs. There are none if all of their distances are equal."""
        size, rng = len(points), np.random.default_rng([seed, 1])
        ring, reach = draw_ring(points, rng)
        reach = min(reach, size // 2)
        offsets = 1 + rng.choice(reach, min(N_OFFSETS, reach), replace=False)
        distances = np.empty((size, len(offsets)))
        measure_ring(points, ring, offsets, distances.__setitem__)
        targets = distances.T
        sample = targets.ravel()[evenly(_SAMPLED_PAIRS, targets.size)]
        median, far = np.quantile(sample, [0.5, _FAR_QUANTILE])
        np.minimum(targets, 2 * far - median, out=targets)
        targets -= (mean := targets.mean(dtype=np.float64))
        if (spread := targets.std(dtype=np.float64)) <= np.finfo(np.float32).eps * mean:
            return None
        both = np.empty((2, *targets.shape), np.float32)
        both[0] = targets / spread
        for k, offset in enumerate(offsets):
            both[1, k] = np.roll(both[0, k], offset)
        return cls(ring, np.r_[offsets, size - offsets], both.reshape(-1, size), weight)

    def correlation(self, Y: Array) -> float:
        """Pearson's correlation of the targets with some coordinates' distances, at one offset."""
        return float(np.mean(self._standardized(Y, self.offsets[:1]) * self.targets[0]))

    def follow(self, Y: Array) -> None:
        """Take the distances among some coordinates as the targets, in place."""
        self.targets[:] = self._standardized(Y, self.offsets)

    def _standardized(self, Y: Array, offsets: Array) -> Array:
        places = (Y / (abs(Y).max() or 1))[self.ring].astype(np.float32)
        found = np.array([np.linalg.norm(places - np.roll(places, -o, 0), axis=1) for o in offsets])
        return (found - found.mean()) / (found.std() or 1)


class Springs(NamedTuple):
    """The gradient at y from a partner x, at a distance d: (a + (b + c t) / d) (y − x)."""

    a: np.float32
    b: np.float32
    c: np.float32


class DistanceTerm(ABC):
    """The base of each back end's term: its value, and when its gradient is renewed."""

    def __init__(self, pairs: DistancePairs) -> None:
        self.weight, self.n_pairs = pairs.weight, pairs.targets.size // 2

    def cost(self) -> float:
        return self._state()[0]

    def pull(self, iteration: int | None, factor: float) -> None:
        """Add `factor` times the gradient to the attraction. Given an iteration, it may be old."""
        if iteration is None or self.weight > _LAZY_UP_TO or not iteration % RENEW_EVERY:
            self._renew(self._state()[1])
        self._add(factor)

    @abstractmethod
    def _sums(self) -> Array:
        """Σ d, Σ d² and Σ d t, with each pair counted once."""

    @abstractmethod
    def _renew(self, springs: Springs) -> None:
        """Compute the gradient, at the positions that were last summed."""

    @abstractmethod
    def _add(self, factor: float) -> None:
        """Add a multiple of that gradient to the attraction."""

    def _state(self) -> tuple[float, Springs]:
        mean, square, covariance = self._sums() / self.n_pairs
        variance = max(square - mean**2, 0)
        misfit = (variance - covariance * abs(covariance)) / (variance + _FLOOR)
        unit = 2 * self.weight / self.n_pairs / (variance + _FLOOR)
        terms = unit * np.array([1 - misfit, (misfit - 1) * mean, -abs(covariance)])
        return self.weight * misfit, Springs(*terms.astype(np.float32))


class CPUDistanceTerm(DistanceTerm):
    """The term for points whose rows in `table` are `new_number`, and whose `pull` is in slices."""

    def __init__(self, pairs: DistancePairs, table: Array, new_number: Array, pull: Array) -> None:
        super().__init__(pairs)
        self.pairs, self.table, self.rows = pairs, table, new_number[pairs.ring]
        self.attraction, self.gradient = pull, np.zeros_like(pull)
        self.ring = np.empty((table.shape[1], 2 * len(table)), np.float32)  # twice round

    def _sums(self) -> Array:
        size, (_, offsets, targets, _) = len(self.table), self.pairs
        parallel_for(
            lambda *span: _gather(self.table, self.rows, self.ring, *span), size, 8 * _BLOCK
        )
        once = offsets[: len(offsets) // 2]
        sums = parallel_for(lambda *span: _sum(self.ring, once, targets, *span), size, _BLOCK)
        return np.sum(sums, axis=0)

    def _renew(self, springs: Springs) -> None:
        given = self.ring, self.pairs.offsets, self.pairs.targets, springs, self.rows, self.gradient
        parallel_for(lambda *span: _gradient(*given, *span), len(self.table), _BLOCK)

    def _add(self, factor: float) -> None:
        self.attraction += np.float32(factor) * self.gradient


@jit
def _gather(table: Array, rows: Array, ring: Array, start: int, stop: int) -> None:
    for place in range(start, stop):
        for axis in range(len(ring)):
            ring[axis, place] = ring[axis, place + len(rows)] = table[np.uint64(rows[place]), axis]


@inlined
def _squares(ring: Array, offset: int, start: int, out: Array) -> None:
    """Write the squared distances from some places to those that lie `offset` further on."""
    for i in range(len(out)):
        out[i] = LEAST_SQUARE
    for axis in range(len(ring)):
        here, there = ring[axis, start:], ring[axis, start + offset :]
        for i in range(len(out)):
            out[i] += (here[i] - there[i]) * (here[i] - there[i])


@jit
def _sum(
    ring: Array, offsets: Array, targets: Array, start: int, stop: int
) -> tuple[float, float, float]:
    squares, first, second, mixed = np.empty(stop - start, np.float32), 0.0, 0.0, 0.0
    for k in range(len(offsets)):
        _squares(ring, offsets[k], start, squares)
        target = targets[k, start:]
        for i in range(len(squares)):
            distance = np.sqrt(squares[i])
            first, second, mixed = (
                first + distance,
                second + squares[i],
                mixed + distance * target[i],
            )
    return first, second, mixed


@jit
def _gradient(
    ring: Array,
    offsets: Array,
    targets: Array,
    springs: Springs,
    rows: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Write the gradient of a range of places into the slices `out`."""
    factors = np.empty(stop - start, np.float32)
    sums = np.zeros((len(ring), stop - start), np.float32)
    for k in range(len(offsets)):
        _squares(ring, offsets[k], start, factors)
        target = targets[k, start:]
        for i in range(len(factors)):
            factors[i] = springs.a + (springs.b + springs.c * target[i]) / np.sqrt(factors[i])
        for axis in range(len(ring)):
            here, there, total = ring[axis, start:], ring[axis, start + offsets[k] :], sums[axis]
            for i in range(len(factors)):
                total[i] += factors[i] * (here[i] - there[i])
    for i in range(len(factors)):
        row = rows[start + i]
        for axis in range(len(ring)):
            out[row // WIDTH, axis, row % WIDTH] = sums[axis, i]
