"""Stitches: linear springs that hold FaithfulMap together where it begins to tear.

Its distances stretch a lineage, and t-SNE's pull weakens with an edge's length, so the lineage
would break into beads. A spring pulls harder with length, and draws points out into the gap. On
all edges, springs would cost a sixth of the neighbours, so only the few points at a gap get them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Sparse
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

N_NEIGHBORS = 15  # of a point, whose edges are watched and stitched
_EVERY = 50  # iterations between two searches for gaps
_STIFFNESS = 0.25  # beside t-SNE's q, which it exceeds on edges longer than 1.7
_EMPTIER = 6  # an edge is torn if its middle has so many times fewer points about it than an end
_LONGEST = 0.5  # of the map's radius. Longer edges are the price of flattening, and are left
_LEAST_TORN = 0.03  # of the edges around a point, for it to stand at a gap
_MOST_STITCHED = 0.04  # of the points
# Where so many points stand at gaps, the data have too many dimensions for stitches to mend, and
# between these shares the stitches fade out.
_HOPELESS = 0.2, 0.35
_SQUARES_PER_ROOT, _MOST_SQUARES = 4, 1024  # along a side of the grid on which points are counted
_BLOCK = 4096  # points, enough to be worth a thread


class Seams(NamedTuple):
    """The edges that may be stitched."""

    neighbors: Array  # each point's nearest, or -1
    shares: Array  # each point's share of the affinities, with a mean of 1


class Stitches(ABC):
    """The base of each back end's stitches: which there are, and when they are chosen again."""

    def __init__(self, seams: Seams, coordinates: Callable[[], Array]) -> None:
        self.seams, self.coordinates = seams, coordinates
        # The most that was ever torn, since a gap that a stitch has closed would open again
        self.torn, self.has_any = np.zeros(len(seams.shares), np.float32), False

    def pull(self, since: int) -> None:
        """Add the springs' pull to the attraction, `since` iterations after the exaggeration."""
        if since > 0 and not since % _EVERY:
            self.torn = np.maximum(self.torn, torn_shares(self.coordinates(), self.seams.neighbors))
            self.use(self._springs())
        if self.has_any:
            self._add()

    def use(self, springs: Sparse) -> None:
        """Take these stiffnesses in place of any earlier ones."""
        self.has_any = bool(springs.nnz)
        if self.has_any:
            self._keep(springs)

    @abstractmethod
    def _keep(self, springs: Sparse) -> None:
        """Hold the stiffnesses where `_add` needs them."""

    @abstractmethod
    def _add(self) -> None:
        """Add each point's Σ k (y − x) to its attraction."""

    def _springs(self) -> Sparse:
        (neighbors, shares), size = self.seams, len(self.torn)
        room = np.interp(np.mean(self.torn > _LEAST_TORN), _HOPELESS, (_MOST_STITCHED, 0))
        points = np.flatnonzero(self.torn > max(np.quantile(self.torn, 1 - room), _LEAST_TORN))
        heads, slots = np.nonzero(neighbors[points] >= 0)
        heads = points[heads]
        weights = shares[heads] * np.float32(_STIFFNESS / size / neighbors.shape[1])
        springs = sp.csr_array((weights, (heads, neighbors[heads, slots])), (size, size))
        return springs.maximum(springs.T)


class CPUStitches(Stitches):
    """Stitches for points whose rows in `table` are `new_number`, with their `pull` in slices."""

    def __init__(self, seams: Seams, table: Array, new_number: Array, pull: Array) -> None:
        super().__init__(seams, lambda: table[new_number])
        self.table, self.new_number, self.attraction = table, new_number, pull

    def _keep(self, springs: Sparse) -> None:
        edges = springs.tocoo()
        self.edges = self.new_number[edges.row], self.new_number[edges.col], edges.data

    def _add(self) -> None:
        _add_springs(self.table, *self.edges, self.attraction)


def torn_shares(Y: Array, neighbors: Array) -> Array:
    """The share of mutual edges around each point that cross an empty part of the map's plane."""
    plane = np.zeros((len(Y), 2), np.float32)
    plane[:, : Y.shape[1]] = Y[:, :2] - Y[:, :2].min(axis=0)
    side = min(int(_SQUARES_PER_ROOT * np.sqrt(len(Y))), _MOST_SQUARES)
    plane *= (side - 1) / (plane.max() or 1)
    squares = np.bincount(plane.astype(np.int64) @ [side, 1], minlength=side * side)
    below = np.pad(squares.reshape(side, side).cumsum(axis=0).cumsum(axis=1), (1, 0))
    longest, own = _LONGEST * np.sqrt(plane.var(axis=0).sum()), np.zeros(len(Y) + 1, np.float32)
    parallel_for(lambda *span: _torn(plane, below, neighbors, longest, own, *span), len(Y), _BLOCK)
    return own[neighbors].mean(axis=1)  # padding reads the last entry, which is 0


@inlined
def _count(below: Array, x: float, y: float, reach: float) -> int:
    """The points in a box, from the counts below and to the left of each corner of the grid."""
    left, right = max(int(x - reach), 0), min(int(x + reach) + 1, len(below) - 1)
    bottom, top = max(int(y - reach), 0), min(int(y + reach) + 1, len(below) - 1)
    return below[right, top] - below[left, top] - below[right, bottom] + below[left, bottom]


@jit
def _torn(
    plane: Array, below: Array, neighbors: Array, longest: float, out: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        x, y = plane[i, 0], plane[i, 1]
        for j in neighbors[i]:
            dx, dy = plane[j, 0] - x, plane[j, 1] - y
            length = np.sqrt(dx * dx + dy * dy)
            if j < 0 or length < 2 or length > longest:
                continue
            ends = max(_count(below, x, y, length / 4), _count(below, x + dx, y + dy, length / 4))
            if _EMPTIER * (_count(below, x + dx / 2, y + dy / 2, length / 4) + 1) <= ends:
                for back in neighbors[j]:
                    out[i] += (back == i) / neighbors.shape[1]


@jit
def _add_springs(table: Array, heads: Array, tails: Array, weights: Array, out: Array) -> None:
    for edge in range(len(heads)):
        head, tail = heads[edge], tails[edge]
        for axis in range(table.shape[1]):
            offset = table[head, axis] - table[tail, axis]
            out[head // WIDTH, axis, head % WIDTH] += weights[edge] * offset
