"""Candidates for dense rows: k-means cells, of which a query scans the nearest few or all."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.threads import in_blocks
from lowdim.core.types import Array
from lowdim.neighbors.products import Panels, Proof, scan
from lowdim.neighbors.shortlist import Shortlist
from lowdim.neighbors.sketch import LEFTOVER_AGREEMENT, Sketch
from lowdim.neighbors.space import Batch

_TOLERANCE = 0.01  # of a squared distance; the winners are measured directly afterwards
_REMEMBERED = 16  # nearest cells kept for each point, which most searches do not go past


@dataclass(frozen=True)
class Cells:
    points: Array
    sketch: Sketch | None
    coordinates: Array  # the points' sketches, or the points themselves
    centres: Panels
    panels: Panels
    nearest: Array  # each point's nearest cells

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> "Cells":
        sketch = Sketch.fit(points, rng)
        coordinates = sketch.of(points, np.arange(len(points))) if sketch else points
        # Choosing among the cells and scanning a few of them then cost about the same.
        count = max(min(len(points) // 128, 2 * math.isqrt(len(points))), 1)
        origins = _k_means(coordinates, count, rng)
        centres = _as_centres(origins)
        nearest = _rank_cells(centres, origins, coordinates, min(_REMEMBERED, count))
        panels = Panels.of(coordinates, nearest[:, 0], origins)
        return cls(points, sketch, coordinates, centres, panels, nearest)

    @property
    def order(self) -> Array:
        """The points in an order that keeps a block's neighbours in cache."""
        return self.panels.members[self.panels.members >= 0]

    @property
    def widest(self) -> int:
        return len(self.panels.origins)

    def cost(self, breadth: int) -> float:
        """Roughly the nanoseconds that one row takes."""
        return (
            1.4 * len(self.points) * breadth / self.widest * (self.coordinates.shape[1] + 16) / 32
        )

    def propose(self, batch: Batch, breadth: int, length: int) -> Array:
        """Likely neighbours from the `breadth` nearest cells, likeliest first."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, breadth)
        slack = np.zeros(len(queries))
        if self.sketch:
            queries[:, -1] *= LEFTOVER_AGREEMENT
        tolerance = np.inf if self.sketch else _TOLERANCE
        proof = Proof(batch.rows, batch.which, self.points, slack, tolerance)
        return self._scan(batch, queries, cells, proof, length, everywhere=False)

    def exact(self, batch: Batch, k: int) -> Array:
        """The true Euclidean neighbours: products only rule out the pairs not worth measuring."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, min(8, self.widest))
        slack = self.sketch.slack(queries) if self.sketch else np.zeros(len(queries))
        proof = Proof(batch.rows, batch.which, self.points, slack, -1.0)
        return self._scan(batch, queries, cells, proof, k + 1, everywhere=True)

    def _scan(
        self,
        batch: Batch,
        queries: Array,
        cells: Array,
        proof: Proof,
        length: int,
        everywhere: bool,
    ) -> Array:
        """Nearer cells go first: the sooner a list is good, the fewer points enter it."""
        best = Shortlist.empty(batch.selves, length, len(self.points))
        turn = np.full((self.widest, len(queries)), 3 if everywhere else -1, np.int8)
        turn[cells, np.arange(len(queries))[:, None]] = np.digitize(
            np.arange(cells.shape[1]), [1, 4]
        )
        for now in range(4 if everywhere else 3):
            scan(self.panels, queries, turn == now, proof, best)
        return best.neighbors().indices

    def _coordinates(self, batch: Batch) -> Array:
        if batch.are_points:
            return self.coordinates[batch.which]
        return self.sketch.of(batch.rows, batch.which) if self.sketch else batch.rows[batch.which]

    def _nearest_cells(self, batch: Batch, queries: Array, count: int) -> Array:
        if batch.are_points and count <= self.nearest.shape[1]:
            return self.nearest[batch.which, :count]
        if count == self.widest > _REMEMBERED:  # only the first few need be in order
            return _completed(self._nearest_cells(batch, queries, _REMEMBERED), count)
        return _rank_cells(self.centres, self.panels.origins, queries, count)


def _completed(first: Array, count: int) -> Array:
    """Each line followed by the numbers below `count` that it lacks."""
    lacking = np.ones((len(first), count), bool)
    np.put_along_axis(lacking, first, False, axis=1)
    return np.hstack([first, np.nonzero(lacking)[1].reshape(len(first), -1)])


def _as_centres(origins: Array) -> Panels:
    return Panels.single(origins, np.median(origins, axis=0))


def _rank_cells(centres: Panels, origins: Array, rows: Array, count: int) -> Array:
    def rank(start: int, stop: int) -> Array:
        size = stop - start
        best = Shortlist.empty(np.full(size, -1), count, len(origins))
        proof = Proof(rows, np.arange(start, stop), origins, np.zeros(size), _TOLERANCE)
        scan(centres, rows[start:stop], np.ones((1, size), bool), proof, best)
        return best.neighbors().indices

    return np.concatenate(in_blocks(rank, len(rows), 1536))


def _k_means(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """A few of Lloyd's rounds on a sample. Better centres would save less than they cost."""
    sample = rows[rng.choice(len(rows), min(32 * count, len(rows)), replace=False)]
    origins = sample[:count].copy()
    ones, steps = np.ones(len(sample), rows.dtype), np.arange(len(sample) + 1)
    for _ in range(4):
        cell_of = _rank_cells(_as_centres(origins), origins, sample, 1)[:, 0]
        sums = sp.csc_array((ones, cell_of, steps), (count, len(sample))) @ sample
        sizes = np.bincount(cell_of, minlength=count)
        origins[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return origins
