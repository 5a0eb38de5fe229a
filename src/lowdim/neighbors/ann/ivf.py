"""The IVF index for dense rows: a list for each k-means centroid, of which queries probe a few."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.data.metrics import measure_squared
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.ann.quantizer import CoarseQuantizer, k_means, local_order
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.ann.sketch import RESIDUAL_AGREEMENT, Sketch
from lowdim.neighbors.topk import TopK
from lowdim.runtime.parallel import parallel_for

_CACHED_PROBES = 16  # nearest lists kept for each point, which most searches do not go past
# There are 2√n lists, within these bounds on their mean length. Shorter lists waste fewer
# distances, but leave more centroids to rank.
_LISTS_A_ROOT = 2
_SHORTEST_LISTS = 128
_LONGEST_LISTS = 160
# Scanning a point takes roughly _SCAN_COST nanoseconds for every _SCAN_COLUMNS columns, counting
# _SCAN_OVERHEAD more columns than it has.
_SCAN_COST = 0.8
_SCAN_COLUMNS = 32
_SCAN_OVERHEAD = 24
_BEYOND_A_GROUP = 4  # a small group may draw a centroid or two, but hardly so many
# A query whose last probe is hardly farther than its first has neighbours in the lists beyond. At
# each stage, one whose margin is below a share of the usual one doubles its probes, to at least
# a number of lists. The first share is small, so that few rows of ordinary data go on.
_WIDENINGS = (1 / 4, _CACHED_PROBES), (1 / 2, 4 * _CACHED_PROBES)
_MARGIN_SAMPLE = 256  # points whose median margin is the usual one
_BLOCK_ROWS, _BLOCK_LISTS = 16384, 128  # a list's number in its block fits in a byte


@dataclass(frozen=True)
class IVFIndex:
    """An inverted file (IVF): each point is in the list of its nearest centroid."""

    points: Array
    sketch: Sketch | None
    coordinates: Array  # the points' sketches, or the points themselves
    quantizer: CoarseQuantizer
    packed: PackedLists
    point_probes: Array  # each point's nearest lists
    _usual_margins: dict[int, float] = field(default_factory=dict)  # for each number of probes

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
        centroids = centroids[local_order(centroids)]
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
        return len(self.points) * n_probes / self.max_probes * scan_cost(self.coordinates.shape[1])

    def assign(self, batch: Batch) -> Array:
        """The list of each query's nearest centroid."""
        return self._probes(batch, self._coordinates(batch), 1)[:, 0]

    def propose(self, batch: Batch, n_probes: int, n_candidates: int) -> Array:
        """Likely neighbours from the `n_probes` nearest lists or more, likeliest first."""
        queries = self._coordinates(batch)
        probes = self._widened(batch, queries, self._probes(batch, queries, n_probes))
        slack = np.zeros(len(queries))
        if self.sketch:
            queries[:, -1] *= RESIDUAL_AGREEMENT
        recheck = ExactRecheck(queries, np.arange(len(queries)), self.coordinates, slack, TOLERANCE)
        return self._scan(batch, queries, probes, recheck, n_candidates)

    def exact(self, batch: Batch, k: int) -> Array:
        """The true Euclidean neighbours. The GEMM only rules out pairs not worth measuring."""
        queries = self._coordinates(batch)
        probes = self._probes(batch, queries, self.max_probes)
        slack = self.sketch.slack(queries) if self.sketch else np.zeros(len(queries))
        recheck = ExactRecheck(batch.rows, batch.which, self.points, slack, -1.0)
        return self._scan(batch, queries, probes, recheck, k + 1)

    def _widened(self, batch: Batch, queries: Array, probes: Array) -> Array:
        """The probes, with more for each query that lies about as near to many other lists."""
        weak, latest = np.arange(len(probes)), probes
        for share, least in _WIDENINGS:
            if (count := latest.shape[1]) >= self.max_probes:
                break
            weak = weak[self._margins(queries[weak], latest) < share * self._usual_margin(count)]
            if not len(weak):
                break
            more = min(max(2 * count, least), self.max_probes)
            latest = self._probes(batch.take(weak), queries[weak], more)
            probes = np.pad(probes, ((0, 0), (0, latest.shape[1] - count)), constant_values=-1)
            probes[weak] = latest
        return probes

    def _usual_margin(self, n_probes: int) -> float:
        """The points' median margin with so many probes."""
        if n_probes not in self._usual_margins:
            sample = Batch(self.points, evenly(_MARGIN_SAMPLE, len(self.points)), True)
            points = self._coordinates(sample)
            margins = self._margins(points, self._probes(sample, points, n_probes))
            self._usual_margins[n_probes] = float(np.median(margins))
        return self._usual_margins[n_probes]

    def _margins(self, queries: Array, probes: Array) -> Array:
        """The share of the squared distance to a query's last centroid that its first saves."""
        first, last = self._to_centroids(queries, probes[:, [0, -1]]).T
        return 1 - first / last.clip(min=1e-100)

    def _to_centroids(self, queries: Array, lists: Array) -> Array:
        """The squared distances from each query to the centroids of its row of lists."""
        out, lists = np.empty(lists.shape), np.ascontiguousarray(lists)
        measure_squared(queries, np.arange(len(queries)), self.packed.centroids, lists, out)
        return out

    def strangeness(self, batch: Batch) -> Array:
        """How ill the index suits each query, by several measures, one to a column.

        They are its remoteness from the centroids, and that over the usual one in the lists there.
        A sketch adds its residual, and its Mahalanobis length, which is large if an axis serves
        just to set its group apart.
        """
        queries = self._coordinates(batch)
        lists = self._probes(batch, queries, self._n_near)
        remoteness = self._to_centroids(queries, lists[:, -1:])[:, 0]
        relative = remoteness / self._usual_remoteness[lists].min(axis=1)
        if not self.sketch:
            return np.column_stack([remoteness, relative])
        squared_length = np.einsum("ij,ij,j->i", queries, queries, 1 / self._variances)
        return np.column_stack([remoteness, relative, queries[:, -1] ** 2, squared_length])

    @property
    def _n_near(self) -> int:
        return min(_BEYOND_A_GROUP, self.max_probes)

    @cached_property
    def _variances(self) -> Array:
        """The points' mean square along each axis of the sketch."""
        squares = np.einsum("ij,ij->j", self.coordinates, self.coordinates).astype(np.float64)
        return (squares / len(self.points)).clip(min=1e-100)

    @cached_property
    def _usual_remoteness(self) -> Array:
        """The median remoteness of each list's points. That of an empty list is infinite."""
        bounds, usual = self.packed.bounds, np.full(self.max_probes, np.inf)
        remoteness = np.empty(len(self.points))

        def measure(start: int, stop: int) -> None:
            lists = self.point_probes[start:stop, self._n_near - 1 : self._n_near]
            remoteness[start:stop] = self._to_centroids(self.coordinates[start:stop], lists)[:, 0]

        def choose(start: int, stop: int) -> None:
            members = self.packed.members[bounds[start] : bounds[stop]]
            lists = np.repeat(np.arange(stop - start), np.diff(bounds[start : stop + 1]))
            values = remoteness[members[members >= 0]]
            lists = np.repeat(lists, (members >= 0).sum(axis=1)).astype(np.uint8)
            sizes, order = np.bincount(lists, minlength=stop - start), np.argsort(values)
            order = order[np.argsort(lists[order], kind="stable")]
            middles = (np.cumsum(sizes) - sizes + sizes // 2)[sizes > 0]
            usual[start:stop][sizes > 0] = values[order[middles]]

        parallel_for(measure, len(self.points), _BLOCK_ROWS)
        parallel_for(choose, self.max_probes, _BLOCK_LISTS)
        return usual.clip(min=1e-100)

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


def scan_cost(width: int) -> float:
    """Roughly the nanoseconds that a query takes for each point of the lists that it scans."""
    return _SCAN_COST * (width + _SCAN_OVERHEAD) / _SCAN_COLUMNS


def _with_remaining_lists(first: Array, count: int) -> Array:
    """Each row of probes followed by the lists below `count` that it lacks, with padding."""
    lacking = np.ones((len(first), count + 1), bool)  # the last column takes the padding's marks
    np.put_along_axis(lacking, first, False, axis=1)
    return np.hstack([first, np.where(lacking[:, :count], np.arange(count, dtype=np.int32), -1)])
