"""PaCMAP's random pairs: the mid-near ones, which the data choose, and the far ones."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import csr_pattern, directed, symmetrized
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import mix

_CANDIDATES = 6  # a mid-near partner is the second nearest of so many random points
_MOST_DRAWS = 100  # for one far partner, as in LocalMAP
_BLOCK = 1024  # points, enough to be worth a thread


def mid_near_partners(points: Points, count: int, seed: int) -> Array:
    """For each point, `count` times the second nearest of six others. Unknown distances are last.

    The points stand on a ring in random order, and the six are consecutive there, at a random
    offset. So each point's are a uniform sample, and five are still in cache from the one before.
    """
    size, rng = len(points), np.random.default_rng([seed, 1])
    ring, partners = rng.permutation(size).astype(np.int32), np.empty((size, count), np.int32)
    runs = np.resize(rng.permutation(max((size - 1) // _CANDIDATES, 1)), count)
    offsets = 1 + (_CANDIDATES * runs[:, None] + np.arange(_CANDIDATES)).ravel() % (size - 1)

    def choose(start: int, stop: int) -> None:
        candidates = ring[(np.arange(start, stop)[:, None] + offsets) % size]
        distances = points.space.measure(points.batch(ring[start:stop]), candidates)
        second = np.argsort(distances.reshape(-1, _CANDIDATES), axis=1, kind="stable")[:, 1:2]
        chosen = np.take_along_axis(candidates.reshape(-1, _CANDIDATES), second, axis=1)
        partners[ring[start:stop]] = chosen.reshape(-1, count)

    if count:
        parallel_for(choose, size, _BLOCK, serial=points.is_serial)
    return partners


def draw_far_partners(near: Sparse, Y: Array, radius: float, seed: int, partners: Array) -> None:
    """Draw `partners` anew, among the points within `radius` in the map that are no near ones.

    A point's partners all differ. A slot for which none is found keeps what it holds.
    """
    table = np.ascontiguousarray(Y, np.float32)
    draw = partial(_draw, *csr_pattern(near), table, float(radius) ** 2, seed, partners)
    parallel_for(draw, len(partners), _BLOCK)


def pair_graph(partners: Array) -> Sparse:
    """The pairs as a symmetric graph, so that each point can gather all of its own forces."""
    if not partners.size:
        return no_pairs(len(partners))
    return symmetrized(directed(partners, np.ones(partners.shape, np.float32)), 1.0)


def no_pairs(size: int) -> Sparse:
    """A graph without edges."""
    return sp.csr_array((size, size), dtype=np.float32)


@jit
def _draw(
    indptr: Array,
    near: Array,
    table: Array,
    most_squared: float,
    seed: int,
    partners: Array,
    start: int,
    stop: int,
) -> None:
    size, count = partners.shape
    for point in range(start, stop):
        counter = mix(seed + point)
        for slot in range(count):
            for _ in range(_MOST_DRAWS):
                counter += np.uint64(1)
                other = np.int32((mix(counter) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32))
                squared = np.float32(0)
                for axis in range(table.shape[1]):
                    offset = table[point, axis] - table[np.uint32(other), axis]
                    squared += offset * offset
                if squared > most_squared:
                    continue
                is_taken = other == point
                for entry in range(np.uint64(indptr[point]), np.uint64(indptr[point + 1])):
                    is_taken |= near[entry] == other
                for earlier in range(slot):
                    is_taken |= partners[point, earlier] == other
                if not is_taken:
                    partners[point, slot] = other
                    break
