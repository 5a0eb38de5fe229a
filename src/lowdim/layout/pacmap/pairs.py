"""PaCMAP's random pairs: the mid-near ones, which the data choose, and the far ones."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import csr_pattern, directed, symmetrized
from lowdim.layout.ring import draw_ring, measure_ring
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH, load, lowest_bit, not_above, splat

_CANDIDATES = 6  # a mid-near partner is the second nearest of so many random points
_MOST_DRAWS = 100  # for each far partner, as in LocalMAP
_BLOCK = 1024  # points, enough to be worth a thread
_MOST_BLOCKS = 64  # of a draw, as each allocates an array as long as the points


def mid_near_partners(points: Points, count: int, seed: int) -> Array:
    """For each point, `count` times the second nearest of six others. Unknown distances are last.

    The points stand on a ring in random order, and the six are consecutive there, at a random
    offset. So each point's are a uniform sample, and five are still in cache from the one before.
    """
    size, rng = len(points), np.random.default_rng([seed, 1])
    partners = np.empty((size, count), np.int32)
    if not count:
        return partners
    ring, reach = draw_ring(points, rng)
    n_runs = min(max(reach // _CANDIDATES, count), (size - 1) // _CANDIDATES)
    runs = np.resize(rng.permutation(max(n_runs, 1)), count)
    offsets = 1 + (_CANDIDATES * runs[:, None] + np.arange(_CANDIDATES)).ravel() % (size - 1)

    def choose(places: slice, distances: Array) -> None:
        second = np.argsort(distances.reshape(-1, count, _CANDIDATES), kind="stable")[..., 1]
        steps = offsets[second + _CANDIDATES * np.arange(count)]
        partners[ring[places]] = ring[(np.r_[places][:, None] + steps) % size]

    measure_ring(points, ring, offsets, choose)
    return partners


def draw_far_partners(near: Sparse, Y: Array, radius: float, seed: int, partners: Array) -> None:
    """Draw `partners` anew, among the points within `radius` in the map that are no near ones.

    Each point goes along a ring in random order, from a random place. That is a draw without
    replacement which needs no gather. A slot for which none is found keeps what it holds.
    """
    if not partners.size:
        return
    size, rng = len(Y), np.random.default_rng(seed)
    ring = np.resize(rng.permutation(size).astype(np.int32), size + WIDTH)  # so a vector may wrap
    places, firsts = np.ascontiguousarray(Y[ring].T, np.float32), rng.integers(size, size=size)
    draw = partial(_draw, *csr_pattern(near), ring, places, firsts, float(radius) ** 2, partners)
    parallel_for(draw, size, max(_BLOCK, size // _MOST_BLOCKS))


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
    ring: Array,
    places: Array,
    firsts: Array,
    most_squared: float,
    partners: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the partners of a range of the ring's points, each from its first place onward."""
    size, count = partners.shape
    most = min(_MOST_DRAWS * count, size)
    barred_for = np.zeros(size, np.int32)  # the last place whose point may not take this one, + 1
    for place in range(start, stop):
        point = ring[place]
        barred_for[point] = place + 1
        for entry in range(indptr[point], indptr[point + 1]):
            barred_for[near[entry]] = place + 1
        slot = drawn = 0
        while slot < count and drawn < most:
            at, squared = (firsts[place] + drawn) % size, splat(0)
            for axis in range(len(places)):
                offset = load(places, axis * places.shape[1] + at) - places[axis, place]
                squared += offset * offset
            within = not_above(squared, most_squared) & ((1 << min(most - drawn, WIDTH)) - 1)
            while within and slot < count:
                other = ring[at + lowest_bit(within)]
                within &= within - 1
                if barred_for[other] != place + 1:
                    partners[point, slot] = other
                    slot += 1
            drawn += WIDTH
