"""The IVF index for dense rows: a list for each k-means centroid, of which queries probe a few."""

import math
from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.ann.quantizer import CoarseQuantizer, in_local_order, k_means
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.ann.sketch import RESIDUAL_AGREEMENT, Sketch
from lowdim.neighbors.topk import TopK

_CACHED_PROBES = 16  # nearest lists kept for each point, which most searches do not go past
# There are 2√n lists, within these bounds on their mean length. Shorter lists waste fewer
# distances, but leave more centroids to rank.
_LISTS_A_ROOT = 2
_SHORTEST_LISTS = 128
_LONGEST_LISTS = 160
# Scanning a point takes roughly _SCAN_COST nanoseconds for every _SCAN_COLUMNS columns, counting
# _SCAN_OVERHEAD more columns than it has.
_SCAN_COST = 1.4
_SCAN_COLUMNS = 32
_SCAN_OVERHEAD = 16


@dataclass(frozen=True)
class IVFIndex:
    """An inverted file (IVF): each point is in the list of its nearest centroid."""

    points: Array
    sketch: Sketch | None
    coordinates: Array  # the points' sketches, or the points themselves
    quantizer: CoarseQuantizer
    packed: PackedLists
    point_probes: Array  # each point's nearest lists

    name = "ivf"

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> "IVFIndex":
        """Sketch the points if that pays, train the coarse quantiser, and fill the lists."""
        sketch = Sketch.fit(points, rng)
        coordinates = sketch.transform(points, np.arange(len(points))) if sketch else points
        size = len(points)
        n_lists = min(size // _SHORTEST_LISTS, _LISTS_A_ROOT * math.isqrt(size))
        centroids = k_means(coordinates, max(n_lists, size // _LONGEST_LISTS, 1), rng)
        # Near lists get near numbers, so that a block of queries probes each list many times.
        centroids = in_local_order(centroids)
        quantizer = CoarseQuantizer.build(centroids)
        point_probes = quantizer.rank(coordinates, min(_CACHED_PROBES, len(centroids)))
        packed = PackedLists.build(coordinates, point_probes[:, 0], centroids)
        return cls(points, sketch, coordinates, quantizer, packed, point_probes)

    @property
    def order(self) -> Array:
        """The points in an order that keeps a block's neighbours in cache."""
        return self.packed.order

    @property
    def max_probes(self) -> int:
        """The number of lists."""
        return len(self.packed.centroids)

    def cost(self, n_probes: int) -> float:
        """Roughly the nanoseconds that one query takes."""
        return (
            _SCAN_COST
            * len(self.points)
            * n_probes
            / self.max_probes
            * (self.coordinates.shape[1] + _SCAN_OVERHEAD)
            / _SCAN_COLUMNS
        )

    def assign(self, batch: Batch) -> Array:
        """The list of each query's nearest centroid."""
        return self._probes(batch, self._coordinates(batch), 1)[:, 0]

    def propose(self, batch: Batch, n_probes: int, n_candidates: int) -> Array:
        """Likely neighbours from the `n_probes` nearest lists, likeliest first."""
        queries = self._coordinates(batch)
        probes = self._probes(batch, queries, n_probes)
        slack = np.zeros(len(queries))
        if self.sketch:
            queries[:, -1] *= RESIDUAL_AGREEMENT
        tolerance = np.inf if self.sketch else TOLERANCE
        recheck = ExactRecheck(batch.rows, batch.which, self.points, slack, tolerance)
        return self._scan(batch, queries, probes, recheck, n_candidates)

    def exact(self, batch: Batch, k: int) -> Array:
        """The true Euclidean neighbours. The GEMM only rules out pairs not worth measuring."""
        queries = self._coordinates(batch)
        probes = self._probes(batch, queries, self.max_probes)
        slack = self.sketch.slack(queries) if self.sketch else np.zeros(len(queries))
        recheck = ExactRecheck(batch.rows, batch.which, self.points, slack, -1.0)
        return self._scan(batch, queries, probes, recheck, k + 1)

    def _scan(
        self,
        batch: Batch,
        queries: Array,
        probes: Array,
        recheck: ExactRecheck,
        n_candidates: int,
    ) -> Array:
        best = TopK.empty(batch.query_ids, n_candidates, len(self.points))
        scan(self.packed, queries, probes, recheck, best)
        return best.neighbors().indices

    def _coordinates(self, batch: Batch) -> Array:
        """A copy of the queries as the lists hold points: as sketches, if there are any."""
        if batch.are_points:
            return self.coordinates[batch.which]
        return (
            self.sketch.transform(batch.rows, batch.which)
            if self.sketch
            else batch.rows[batch.which]
        )

    def _probes(self, batch: Batch, queries: Array, count: int) -> Array:
        """The `count` lists that each query probes, nearest first."""
        if batch.are_points and count <= self.point_probes.shape[1]:
            return self.point_probes[batch.which, :count]
        if count == self.max_probes > _CACHED_PROBES:  # only the first few need be in order
            return _with_remaining_lists(self._probes(batch, queries, _CACHED_PROBES), count)
        return self.quantizer.rank(queries, count)


def _with_remaining_lists(first: Array, count: int) -> Array:
    """Each row of probes followed by the lists below `count` that it lacks, with padding."""
    lacking = np.ones((len(first), count + 1), bool)  # the last column takes the padding's marks
    np.put_along_axis(lacking, first, False, axis=1)
    return np.hstack([first, np.where(lacking[:, :count], np.arange(count, dtype=np.int32), -1)])
