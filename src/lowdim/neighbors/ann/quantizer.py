"""k-means centres, and the search for a row's nearest ones."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.topk import TopK
from lowdim.runtime.parallel import parallel_for

_FLAT_UP_TO = 1024
_GROUP = 48


@dataclass(frozen=True)
class CoarseQuantizer:
    """Many centres are themselves put in cells, so that ranking them does not grow with n."""

    centroids: Array
    packed: PackedLists
    groups: "CoarseQuantizer | None"

    @classmethod
    def build(cls, centroids: Array) -> "CoarseQuantizer":
        if len(centroids) <= _FLAT_UP_TO:
            middle = np.sort(centroids[evenly(32, len(centroids))], axis=0)
            return cls(centroids, PackedLists.single(centroids, middle[len(middle) // 2]), None)
        means, group_of = _groups(centroids)
        return cls(centroids, PackedLists.build(centroids, group_of, means), cls.build(means))

    def rank(self, rows: Array, count: int) -> Array:
        """Each row's nearest centres, nearest first. With groups, some may be missed or be -1."""

        def work(start: int, stop: int) -> Array:
            size, block = stop - start, rows[start:stop]
            visits = np.zeros((size, 1), np.int32)
            if self.groups:
                visits = self.groups.rank(
                    block, min(max(count // 2, 10), len(self.groups.centroids))
                )
            best = TopK.empty(np.full(size, -1), count, len(self.centroids))
            recheck = ExactRecheck(
                rows, np.arange(start, stop), self.centroids, np.zeros(size), TOLERANCE
            )
            scan(self.packed, block, visits, recheck, best)
            return best.neighbors().indices

        return np.concatenate(parallel_for(work, len(rows), min(3072, max(len(rows) // 8, 256))))


def k_means(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """A few of Lloyd's rounds on a sample. Better centres would save less than they cost."""
    sample = rows[rng.choice(len(rows), min(32 * count, len(rows)), replace=False)]
    centroids = sample[:count].copy()
    ones, steps = np.ones(len(sample), rows.dtype), np.arange(len(sample) + 1)
    for _ in range(3):
        cell_of = CoarseQuantizer.build(centroids).rank(sample, 1)[:, 0]
        sums = sp.csc_array((ones, cell_of, steps), (count, len(sample))) @ sample
        sizes = np.bincount(cell_of, minlength=count)
        centroids[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centroids


def in_local_order(centroids: Array) -> Array:
    """The centroids, renumbered so that near ones are near in memory if there are many."""
    if len(centroids) <= _FLAT_UP_TO:
        return centroids
    return centroids[np.argsort(_groups(centroids)[1], kind="stable")]


def _groups(centroids: Array) -> tuple[Array, Array]:
    """The means of groups of nearby centroids, and each centroid's group."""
    means = k_means(centroids, len(centroids) // _GROUP, np.random.default_rng(0))
    used, group_of = np.unique(CoarseQuantizer.build(means).rank(centroids, 1), return_inverse=True)
    return means[used], group_of.ravel()
