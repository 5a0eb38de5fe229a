"""The division of space among the shards: k-means Voronoi cells, a few to each shard."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.linalg.products import rowwise_product
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.neighbors.ann.quantizer import k_means
from lowdim.runtime.parallel import parallel_for

_BLOCK_CELLS = 1 << 19  # of the matrix from a block's rows to the centroids: 4 MB of float64
_AXES = 64  # rows over twice as long are projected on so many, which trades tight bounds for speed
_AXES_SAMPLE = 4096  # rows that those axes are fitted on
_ROUND_OFF = (
    1e-13  # of a score, as a share of the row's squared norm; keeps a bound from overshooting
)
_MOST_IMBALANCE = 0.2  # a cut leaves 30 to 70 % of the points on each side, if one can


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
        sample = cls(sample, axes).project(sample)
        return cls(k_means(sample, min(count, len(sample)), rng), axes)

    def project(self, rows: Array) -> Array:
        """Rows in the centroids' coordinates, in float64."""
        return rows.astype(np.float64) if self.axes is None else rowwise_product(rows, self.axes)

    def nearest(self, rows: Array) -> Array:
        """Each row's nearest centroid."""

        def work(start: int, stop: int) -> Array:
            return self._scores(self.project(rows[start:stop])).argmin(axis=1).astype(np.int32)

        return np.concatenate(parallel_for(work, len(rows), _BLOCK_CELLS // len(self.centroids)))

    def lower_bounds(self, rows: Array) -> Array:
        """A lower bound on the distance from each row to each Voronoi cell.

        A Voronoi cell lies wholly beyond the plane halfway between its centroid and the row's own.
        """
        rows = self.project(rows)
        scores = self._scores(rows)
        own, inverse = np.unique(scores.argmin(axis=1), return_inverse=True)
        scores -= scores.min(axis=1, keepdims=True)
        scores -= _ROUND_OFF * np.square(rows).sum(axis=1, keepdims=True)
        spans = cdist(self.centroids[own], self.centroids).clip(min=1e-100)
        return scores.clip(min=0) / spans[inverse]

    def _scores(self, rows: Array) -> Array:
        """Half the squared distances, less a term that is the same for all centroids."""
        return np.square(self.centroids).sum(axis=1) / 2 - rowwise_product(rows, self.centroids.T)


@dataclass(frozen=True)
class Regions:
    """The Voronoi cells of each shard.

    Each row's results depend on that row alone, and so not on how the data are chunked.
    """

    voronoi: Voronoi
    voronoi_cells: Array  # those of the first shard, then of the second, and so on
    starts: Array  # where each shard begins in that array

    @classmethod
    def build(cls, voronoi: Voronoi, labels: Array, max_rows: int) -> tuple["Regions", Array]:
        """Group the Voronoi cells into shards of up to `max_rows` points.

        `labels` gives each point's Voronoi cell. Return the regions, and each point's shard.
        """
        used, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        by_label = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
        voronoi = replace(voronoi, centroids=voronoi.centroids[used])
        shard_of = np.empty(len(labels), np.int32)
        groups: list[Array] = []
        for group in _bisect(voronoi.centroids, counts, np.arange(len(used)), max_rows):
            members = np.concatenate([by_label[label] for label in group])
            # One crowded Voronoi cell may fill several shards.
            for piece in np.array_split(members, -(-len(members) // max_rows)):
                shard_of[piece] = len(groups)
                groups.append(group)
        starts = np.cumsum([0, *map(len, groups[:-1])])
        return cls(voronoi, np.concatenate(groups), starts), shard_of

    def assign(self, rows: Array) -> Array:
        """The shard in whose region each row lies."""
        place = np.unique(self.voronoi_cells, return_index=True)[1][self.voronoi.nearest(rows)]
        return np.searchsorted(self.starts, place, "right") - 1

    def lower_bounds(self, rows: Array) -> Array:
        """For each row and shard, a Euclidean distance within which the shard has no point."""
        return np.minimum.reduceat(
            self.voronoi.lower_bounds(rows)[:, self.voronoi_cells], self.starts, axis=1
        )

    def within(self, rows: Array, radii: Array) -> list[Array]:
        """For each shard, the rows whose ball reaches into its region."""

        def work(start: int, stop: int) -> Array:
            return sp.csr_array(self.lower_bounds(rows[start:stop]) <= radii[start:stop, None])

        size = _BLOCK_CELLS // len(self.voronoi_cells)
        reached = sp.vstack(parallel_for(work, len(rows), size), format="csc")
        return np.split(reached.indices, reached.indptr[1:-1])


def _bisect(centroids: Array, counts: Array, labels: Array, max_rows: int) -> Iterator[Array]:
    """Yield groups of Voronoi cells with up to `max_rows` points, by recursive bisection.

    Each cut is across the centroids' main axis, where the halves differ most.
    """
    total = counts[labels].sum()
    if total <= max_rows or len(labels) == 1:
        yield labels
        return
    offsets = centroids[labels] - counts[labels] @ centroids[labels] / total
    weighted = offsets * np.sqrt(counts[labels])[:, None]
    along = offsets @ np.linalg.svd(weighted, full_matrices=False)[2][0]
    order = np.argsort(along, kind="stable")
    share = np.cumsum(counts[labels[order]])[:-1] / total
    separation = np.cumsum((counts[labels] * along)[order])[:-1] ** 2 / (share * (1 - share))
    imbalance = np.abs(share - 0.5)
    balanced = imbalance <= max(_MOST_IMBALANCE, imbalance.min())
    for half in np.split(labels[order], [np.argmax(np.where(balanced, separation, -1)) + 1]):
        yield from _bisect(centroids, counts, half, max_rows)
