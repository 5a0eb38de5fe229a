"""Candidates for dense rows: k-means cells, of which a query scans the nearest few or all."""

import math
from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.ann.quantizer import CoarseQuantizer, in_local_order, k_means
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.ann.sketch import LEFTOVER_AGREEMENT, Sketch
from lowdim.neighbors.topk import TopK

_REMEMBERED = 16  # nearest cells kept for each point, which most searches do not go past


@dataclass(frozen=True)
class IVFIndex:
    points: Array
    sketch: Sketch | None
    coordinates: Array  # the points' sketches, or the points themselves
    quantizer: CoarseQuantizer
    packed: PackedLists
    nearest: Array  # each point's nearest cells

    name = "ivf"

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> "IVFIndex":
        sketch = Sketch.fit(points, rng)
        coordinates = sketch.transform(points, np.arange(len(points))) if sketch else points
        size = len(points)
        centroids = k_means(
            coordinates, max(min(size // 128, 2 * math.isqrt(size)), size // 160, 1), rng
        )
        # Near cells get near numbers, so that a block of rows meets each of its cells many times.
        centroids = in_local_order(centroids)
        quantizer = CoarseQuantizer.build(centroids)
        nearest = quantizer.rank(coordinates, min(_REMEMBERED, len(centroids)))
        packed = PackedLists.build(coordinates, nearest[:, 0], centroids)
        return cls(points, sketch, coordinates, quantizer, packed, nearest)

    @property
    def order(self) -> Array:
        """The points in an order that keeps a block's neighbours in cache."""
        return self.packed.order

    @property
    def max_probes(self) -> int:
        return len(self.packed.centroids)

    def cost(self, n_probes: int) -> float:
        """Roughly the nanoseconds that one row takes."""
        return (
            1.4
            * len(self.points)
            * n_probes
            / self.max_probes
            * (self.coordinates.shape[1] + 16)
            / 32
        )

    def homes(self, batch: Batch) -> Array:
        return self._nearest_cells(batch, self._coordinates(batch), 1)[:, 0]

    def propose(self, batch: Batch, n_probes: int, n_candidates: int) -> Array:
        """Likely neighbours from the `n_probes` nearest cells, likeliest first."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, n_probes)
        slack = np.zeros(len(queries))
        if self.sketch:
            queries[:, -1] *= LEFTOVER_AGREEMENT
        tolerance = np.inf if self.sketch else TOLERANCE
        recheck = ExactRecheck(batch.rows, batch.which, self.points, slack, tolerance)
        return self._scan(batch, queries, cells, recheck, n_candidates)

    def exact(self, batch: Batch, k: int) -> Array:
        """The true Euclidean neighbours: products only rule out the pairs not worth measuring."""
        queries = self._coordinates(batch)
        cells = self._nearest_cells(batch, queries, self.max_probes)
        slack = self.sketch.slack(queries) if self.sketch else np.zeros(len(queries))
        recheck = ExactRecheck(batch.rows, batch.which, self.points, slack, -1.0)
        return self._scan(batch, queries, cells, recheck, k + 1)

    def _scan(
        self,
        batch: Batch,
        queries: Array,
        cells: Array,
        recheck: ExactRecheck,
        n_candidates: int,
    ) -> Array:
        best = TopK.empty(batch.query_ids, n_candidates, len(self.points))
        scan(self.packed, queries, cells, recheck, best)
        return best.neighbors().indices

    def _coordinates(self, batch: Batch) -> Array:
        if batch.are_points:
            return self.coordinates[batch.which]
        return (
            self.sketch.transform(batch.rows, batch.which)
            if self.sketch
            else batch.rows[batch.which]
        )

    def _nearest_cells(self, batch: Batch, queries: Array, count: int) -> Array:
        if batch.are_points and count <= self.nearest.shape[1]:
            return self.nearest[batch.which, :count]
        if count == self.max_probes > _REMEMBERED:  # only the first few need be in order
            return _completed(self._nearest_cells(batch, queries, _REMEMBERED), count)
        return self.quantizer.rank(queries, count)


def _completed(first: Array, count: int) -> Array:
    """Each line followed by the numbers below `count` that it lacks."""
    lacking = np.ones((len(first), count + 1), bool)  # the last column takes the padding's marks
    np.put_along_axis(lacking, first, False, axis=1)
    return np.hstack([first, np.where(lacking[:, :count], np.arange(count, dtype=np.int32), -1)])
