"""The division of space among the shards: k-means Voronoi cells, a few to each shard."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import cdist

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.linalg.products import rowwise_product
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.neighbors.ann.quantizer import k_means
from lowdim.neighbors.ann.sketch import Sketch
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

_BLOCK_CELLS = 1 << 19  # of the matrix from a block's rows to the centroids: 4 MB of float64
# Rows over twice as long are projected on so many axes, which trades tight bounds for speed. With
# a sketch's residual they fill whole vectors.
_AXES = 63
_AXES_SAMPLE = 4096  # rows that those axes are fitted on
# What keeps a bound from overshooting
_ROUND_OFF = 1e-13  # of a score, as a share of the row's squared norm
_SKETCH_ROUND_OFF = 1e-4  # of a distance after a projection in float32, as a share of the norm


@dataclass(frozen=True)
class Voronoi:
    """The Voronoi cells of k-means centroids.

    Long rows are projected on their principal axes, which only shortens distances.
    """

    centroids: Array
    axes: Array | None

    @classmethod
    def fit(cls, sample: Array, count: int, rng: np.random.Generator) -> "Voronoi":
        """Find up to `count` centroids in a sample."""
        axes = None
        if sample.shape[1] > 2 * _AXES:
            # In float64, so that the axes are orthonormal to the last digits.
            drawn = sample[draw(_AXES_SAMPLE, len(sample), rng)].astype(float)
            axes = principal_axes(drawn, _AXES, rng)
        projected = cls(sample, axes).project(Batch.from_rows(sample))[0]
        return cls(k_means(projected, min(count, len(sample)), rng), axes)

    def project(self, batch: Batch) -> tuple[Array, Array | float]:
        """Rows in the centroids' coordinates, and by how much round-off may lengthen a distance."""
        if self.axes is None:
            return batch.rows[batch.which].astype(np.float64), 0.0
        if batch.rows.dtype == np.float64:
            return rowwise_product(batch.rows[batch.which], self.axes), 0.0
        sketches = self._sketch.transform(batch.rows, batch.which).astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", sketches, sketches))[:, None]
        return sketches[:, : self.axes.shape[1]], _SKETCH_ROUND_OFF * lengths

    def nearest(self, rows: Array) -> Array:
        """Each row's nearest centroid."""

        def work(start: int, stop: int) -> Array:
            projected = self.project(Batch(rows, np.arange(start, stop), False))[0]
            return self._scores(projected).argmin(axis=1).astype(np.int32)

        return np.concatenate(parallel_for(work, len(rows), _BLOCK_CELLS // len(self.centroids)))

    def lower_bounds(self, batch: Batch) -> Array:
        """A lower bound on the distance from each row to each Voronoi cell.

        A Voronoi cell lies wholly beyond the plane halfway between its centroid and the row's own.
        """
        rows, slack = self.project(batch)
        scores = self._scores(rows)
        own, inverse = np.unique(scores.argmin(axis=1), return_inverse=True)
        scores -= scores.min(axis=1, keepdims=True)
        scores -= _ROUND_OFF * np.einsum("ij,ij->i", rows, rows)[:, None]
        scores /= cdist(self.centroids[own], self.centroids).clip(min=1e-100)[inverse]
        scores -= slack
        return scores.clip(min=0, out=scores)

    @cached_property
    def _sketch(self) -> Sketch:
        """The projection in float32, which is several times faster."""
        assert self.axes is not None
        width, count = self.axes.shape
        axes = np.pad(self.axes, ((0, 0), (0, WIDTH - count % WIDTH))).astype(np.float32)
        panels = np.ascontiguousarray(axes.reshape(width, -1, WIDTH).transpose(1, 0, 2))
        return Sketch(np.zeros(width, np.float32), panels)

    def _scores(self, rows: Array) -> Array:
        """Half the squared distances, less a term that is the same for all centroids."""
        products = rowwise_product(rows, self.centroids.T)
        return np.subtract(np.square(self.centroids).sum(axis=1) / 2, products, out=products)


@dataclass(frozen=True)
class Regions:
    """The Voronoi cells of each shard.

    Each row's results depend on that row alone, and so not on how the data are chunked.
    """

    voronoi: Voronoi
    voronoi_cells: Array  # those of the first shard, then of the second, and so on
    starts: Array  # where each shard begins in that array

    def assign(self, rows: Array) -> Array:
        """The shard in whose region each row lies."""
        place = np.unique(self.voronoi_cells, return_index=True)[1][self.voronoi.nearest(rows)]
        return np.searchsorted(self.starts, place, "right") - 1

    def lower_bounds(self, batch: Batch) -> Array:
        """For each row and shard, a Euclidean distance within which the shard has no point."""
        return np.minimum.reduceat(
            self.voronoi.lower_bounds(batch)[:, self.voronoi_cells], self.starts, axis=1
        )

    def within(self, batch: Batch, radii: Array) -> list[Array]:
        """For each shard, the rows whose ball reaches into its region."""

        def work(start: int, stop: int) -> Array:
            bounds = self.lower_bounds(batch.take(slice(start, stop)))
            return sp.csr_array(bounds <= radii[start:stop, None])

        size = _BLOCK_CELLS // len(self.voronoi_cells)
        reached = sp.vstack(parallel_for(work, len(radii), size), format="csc")
        return np.split(reached.indices, reached.indptr[1:-1])


@dataclass(frozen=True)
class Division:
    """The regions, and which points go to each of the shards that share a crowded Voronoi cell."""

    regions: Regions
    cuts: dict[int, Array]  # for the first such shard, the points at which the next ones begin

    @classmethod
    def fit(cls, voronoi: Voronoi, rows: Array, points: Array, most: int) -> "Division":
        """Make shards that each hold 1 to `most` of a sample: some ascending points' rows."""
        used, labels, counts = np.unique(
            voronoi.nearest(rows), return_inverse=True, return_counts=True
        )
        voronoi = replace(voronoi, centroids=voronoi.centroids[used])
        groups: list[Array] = []
        cuts = {}
        for group in _groups(voronoi.centroids, counts, most):
            if (n_shards := -(-counts[group].sum() // most)) > 1:
                pieces = np.array_split(points[labels == group[0]], n_shards)
                cuts[len(groups)] = np.array([piece[0] for piece in pieces[1:]])
            groups += [group] * n_shards
        starts = np.cumsum([0, *map(len, groups[:-1])])
        return cls(Regions(voronoi, np.concatenate(groups), starts), cuts)

    def assign(self, rows: Array, points: Array) -> Array:
        """The shard of each of some points."""
        homes = self.regions.assign(rows)
        shard_of = homes.astype(np.int32)
        for first, cuts in self.cuts.items():
            shard_of[homes == first] += np.searchsorted(cuts, points[homes == first], "right")
        return shard_of


def _groups(centroids: Array, counts: Array, most: int) -> list[Array]:
    """Groups of Voronoi cells that have up to `most` points, or only one cell.

    They are runs of the leaves of the centroids' Ward tree, with the cuts that cost least. Unlike
    a cut by a plane, that keeps a cluster of the data whole if it fits.
    """
    order, costs = _ward_order(centroids)
    totals = np.r_[0, np.cumsum(counts[order])]
    best, previous = np.zeros(len(totals)), np.zeros(len(totals), int)
    for stop in range(1, len(totals)):
        first = min(np.searchsorted(totals, totals[stop] - most), stop - 1)
        options = best[first:stop] + costs[first:stop]
        best[stop], previous[stop] = options.min(), first + options.argmin()
    cuts = [len(order)]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return np.split(order, cuts[-2:0:-1])


def _ward_order(centroids: Array) -> tuple[Array, Array]:
    """The leaves of the centroids' Ward tree in order, and the cost of a cut before each.

    That is the inverse of the height at which the two sides join.
    """
    count = len(centroids)
    tree = ward(centroids) if count > 1 else np.empty((0, 4))
    sizes = np.r_[np.ones(count), tree[:, 3]].astype(int)
    starts, costs = np.zeros(len(sizes), int), np.zeros(count)
    for node in reversed(range(len(tree))):
        left, right = tree[node, :2].astype(int)
        starts[left] = starts[count + node]
        starts[right] = starts[left] + sizes[left]
        costs[starts[right]] = 1 / max(tree[node, 2], 1e-100)
    return np.argsort(starts[:count]), costs
