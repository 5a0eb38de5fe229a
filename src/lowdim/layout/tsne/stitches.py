"""Stitches: linear springs that hold FaithfulMap together where it begins to tear.

Its distances stretch a lineage, and t-SNE's pull weakens with an edge's length, so the lineage
would break into beads. A spring pulls harder with length, and draws points out into the gap. On
all edges, springs would cost a sixth of the neighbours. So they go only to the points whose mutual
neighbours lie in another piece of the map, and stiffen for as long as that is so.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy import ndimage
from scipy.sparse.csgraph import laplacian

from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import directed
from lowdim.layout.spacing import spacing
from lowdim.runtime.simd.vector import WIDTH

N_NEIGHBORS = 15  # of a point, whose edges are watched and stitched
SETTLING = 50  # iterations after the exaggeration, in which the beads that it leaves merge again
_EVERY = 25  # iterations between two searches for gaps
# Beside t-SNE's q, which the first exceeds on edges longer than 5.7, and the most beyond 1.8
_FIRST_STIFFNESS, _STIFFENING, _MOST_STIFFNESS = 0.03, 1.5, 0.24
# Points are in one piece if their squares of a grid touch. A side is the longer of these.
_SIDE_OF_RADIUS, _SIDE_OF_SPACING = 0.025, 1.0
_LOOSE = 0.8  # the quantile of that spacing, so that a loose group does not fall apart by chance
_FARTHEST = 8  # radii from the middle, where the grid ends
_LEAST_PIECE, _LEAST_PIECE_SHARE = 20, 0.001  # points; fewer are strays
_LEAST_CUT, _LEAST_OWN = 5, 2  # mutual edges between two pieces, and of them at one point
_MOST_CONDUCTANCE = 0.12  # a cut's share of a piece's edges. A chance fragment has more
# Where many mutual edges are longer than this share of the radius, the data have too many
# dimensions for stitches to mend. Between these shares of the edges, the stitches fade out.
_LONG, _HOPELESS = 0.25, (0.12, 0.18)
_SAMPLE = 4096  # points or edges


class Seams(NamedTuple):
    """The edges that may be stitched."""

    neighbors: Array  # each point's nearest, or -1
    shares: Array  # each point's share of the affinities, with a mean of 1
    wait: int = SETTLING  # iterations after the exaggeration, before the first search for gaps


class Stitches(ABC):
    """The base of each back end's stitches: which there are, and when they are chosen again."""

    def __init__(self, seams: Seams, coordinates: Callable[[], Array]) -> None:
        self.seams, self.coordinates = seams, coordinates
        self.lists = directed(seams.neighbors, np.ones(seams.neighbors.shape, bool))
        self.mutual = sp.triu(self.lists.multiply(self.lists.T), format="coo").coords
        # It never falls, since a gap that a stitch has closed would open again.
        self.stiffness, self.has_any = np.zeros(len(seams.shares), np.float32), False
        self.torn = np.empty(0, np.intp)  # the points that the last search found at a gap

    def pull(self, since: int) -> None:
        """Add the springs' pull to the attraction, `since` iterations after the exaggeration."""
        if since >= self.seams.wait and not since % _EVERY and len(self.mutual[0]):
            self._tighten(self.coordinates())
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

    def _tighten(self, Y: Array) -> None:
        heads, tails = (ends[evenly(_SAMPLE, len(ends))] for ends in self.mutual)
        lengths = np.linalg.norm(Y[heads] - Y[tails], axis=1)
        radius = np.sqrt(Y[evenly(_SAMPLE, len(Y))].var(axis=0).sum())
        hope = np.interp(np.mean(lengths > _LONG * radius), _HOPELESS, (1, 0))
        earlier, self.torn = self.torn, torn_points(Y, *self.mutual) if hope else self.torn[:0]
        lasting = np.intersect1d(earlier, self.torn)  # chance gaps come and go
        stiffer = _STIFFENING * self.stiffness[lasting]
        self.stiffness[lasting] = stiffer.clip(_FIRST_STIFFNESS, _MOST_STIFFNESS)
        points = np.flatnonzero(hope * self.stiffness)
        edges, size = self.lists[points].tocoo(), len(Y)
        heads, unit = points[edges.row], np.float32(hope / size / self.seams.neighbors.shape[1])
        weights = self.stiffness[heads] * self.seams.shares[heads] * unit
        springs = sp.csr_array((weights, (heads, edges.col)), (size, size))
        self.use(springs.maximum(springs.T))


class CPUStitches(Stitches):
    """Stitches for points whose rows in `table` are `new_number`, with their `pull` in slices."""

    def __init__(self, seams: Seams, table: Array, new_number: Array, pull: Array) -> None:
        super().__init__(seams, lambda: table[new_number])
        self.table, self.new_number, self.attraction = table, new_number, pull

    def _keep(self, springs: Sparse) -> None:
        points = np.flatnonzero(np.diff(springs.indptr))
        rows = laplacian(springs).tocsr()[points]
        numbered = rows.data, self.new_number[rows.indices], rows.indptr
        self.laplacian = sp.csr_array(numbered, rows.shape)
        self.slices, self.lanes = np.divmod(self.new_number[points], WIDTH)

    def _add(self) -> None:
        self.attraction[self.slices, :, self.lanes] += self.laplacian @ self.table


def torn_points(Y: Array, heads: Array, tails: Array) -> Array:
    """The points that have several of these undirected edges in a cut between two pieces."""
    labels = _pieces(Y)
    is_large = np.bincount(labels) >= max(_LEAST_PIECE, _LEAST_PIECE_SHARE * len(Y))
    sides = labels[heads], labels[tails]
    is_crossing = sides[0] != sides[1]
    ends = np.array([heads[is_crossing], tails[is_crossing]])
    ends = ends[:, is_large[labels[ends]].all(axis=0)]
    low, high = np.sort(labels[ends], axis=0).astype(np.int64)
    _, cuts, sizes = np.unique(low * len(is_large) + high, return_inverse=True, return_counts=True)
    volumes = np.sum([np.bincount(side, minlength=len(is_large)) for side in sides], axis=0)
    is_neck = sizes[cuts] <= _MOST_CONDUCTANCE * np.minimum(volumes[low], volumes[high])
    ends = ends[:, is_neck & (sizes[cuts] >= _LEAST_CUT)]
    return np.flatnonzero(np.bincount(ends.ravel()) >= _LEAST_OWN)


def _pieces(Y: Array) -> Array:
    """The piece that each point is in, in the plane of the first two coordinates."""
    sample = Y[evenly(_SAMPLE, len(Y)), :2]
    radius, thinning = np.sqrt(sample.var(axis=0).sum()), np.sqrt(len(sample) / len(Y))
    side = max(_SIDE_OF_RADIUS * radius, _SIDE_OF_SPACING * spacing(sample, _LOOSE) * thinning) or 1
    squares = []
    for column, middle in zip(Y.T, sample.mean(axis=0), strict=False):
        along = np.floor((column - middle).clip(-_FARTHEST * radius, _FARTHEST * radius) / side)
        squares.append((along - along.min()).astype(np.intp))
    grid = np.zeros([along.max() + 1 for along in squares], bool)
    grid[*squares] = True
    return ndimage.label(grid, np.ones((3,) * grid.ndim))[0][*squares]
