"""Candidates for dense rows: k-means cells, of which a query scans the nearest few or all."""

import math
from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.neighbors.centres import Centres, k_means
from lowdim.neighbors.products import TOLERANCE, Panels, Proof, scan
from lowdim.neighbors.shortlist import Shortlist
from lowdim.neighbors.sketch import LEFTOVER_AGREEMENT, Sketch
from lowdim.neighbors.space import Batch

_REMEMBERED = 16  # nearest cells kept for each point, which most searches do not go past


@dataclass(frozen=True)
class Cells:
    points: Array
    sketch: Sketch | None
    coordinates: Array  # the points' sketches, or the points themselves
    centres: Centres
    panels: Panels
    nearest: Array  # each point's nearest cells

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> "Cells":
        sketch = Sketch.fit(points, rng)
        coordinates = sketch.of(points, np.arange(len(points))) if sketch else points
        size = len(points)
        origins = k_means(
            coordinates, max(min(size // 128, 2 * math.isqrt(size)), size // 160, 1), rng
        )
        # Near cells get near numbers, so that a block of rows meets each of its cells many times.
        origins = origins[Centres.of(origins).panels.order]
        centres = Centres.of(origins)
        nearest = centres.rank(coordinates, min(_REMEMBERED, len(origins)))
        panels = Panels.of(coordinates, nearest[:, 0], origins)
        return cls(points, sketch, coordinates, centres, panels, nearest)

    @property
    def order(self) -> Array:
        """The points in an order that keeps a block's neighbours in cache."""
        return self.panels.order

    @property
    def widest(self) -> int:
        return len(self.panels.origins)

    def cost(self, breadth: int) -> float:
        """Roughly the nanoseconds that one row takes."""
        return (
            1.4 * len(self.points) * breadth / self.widest * (self.coordinates.shape[1] + 16) / 32
        )

    def homes(self, batch: Batch) -> Array:
        return self._nearest_cells(batch, self._coordinates(batch), 1)[:, 0]

    def propose(self, batch: Batch, breadth: int, length: int) -> Array:
        """Likely neighbours from the `breadth` nearest cells, likeliest first."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, breadth)
        slack = np.zeros(len(queries))
        if self.sketch:
            queries[:, -1] *= LEFTOVER_AGREEMENT
        tolerance = np.inf if self.sketch else TOLERANCE
        proof = Proof(batch.rows, batch.which, self.points, slack, tolerance)
        return self._scan(batch, queries, cells, proof, length)

    def exact(self, batch: Batch, k: int) -> Array:
        """The true Euclidean neighbours: products only rule out the pairs not worth measuring."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, self.widest)
        slack = self.sketch.slack(queries) if self.sketch else np.zeros(len(queries))
        proof = Proof(batch.rows, batch.which, self.points, slack, -1.0)
        return self._scan(batch, queries, cells, proof, k + 1)

    def _scan(
        self,
        batch: Batch,
        queries: Array,
        cells: Array,
        proof: Proof,
        length: int,
    ) -> Array:
        best = Shortlist.empty(batch.selves, length, len(self.points))
        scan(self.panels, queries, cells, proof, best)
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
        return self.centres.rank(queries, count)


def _completed(first: Array, count: int) -> Array:
    """Each line followed by the numbers below `count` that it lacks."""
    lacking = np.ones((len(first), count + 1), bool)  # the last column takes the padding's marks
    np.put_along_axis(lacking, first, False, axis=1)
    return np.hstack([first, np.where(lacking[:, :count], np.arange(count, dtype=np.int32), -1)])
