"""The coarse quantiser: k-means centroids, and the search for a query's nearest ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.topk import TopK
from lowdim.runtime.parallel import parallel_for

_FLAT_UP_TO = 1024  # so many centroids are scanned whole, and more are put in groups
_GROUP_SIZE = 48  # centroids in a group, on average: about three panels
_LEAST_GROUP_PROBES = 10  # probing fewer groups would miss more of the nearest centroids
_ORIGIN_SAMPLE = 32  # centroids whose median is the origin of a flat scan; any amid them will do
# k-means is brief, since better centroids would save less than they cost.
_POINTS_A_CENTROID = 32
_ROUNDS = 3
# Blocks of queries are few enough to share each panel, and many enough to divide among threads.
_TARGET_BLOCKS = 8
_LEAST_BLOCK_ROWS = 256
_MOST_BLOCK_ROWS = 3072


@dataclass(frozen=True)
class CoarseQuantizer:
    """Finds a query's nearest centroids.

    Many centroids get an IVF index of their own, in groups, so that the cost does not grow with n.
    """

    centroids: Array
    packed: PackedLists
    groups: "CoarseQuantizer | None"

    @classmethod
    def build(cls, centroids: Array) -> "CoarseQuantizer":
        if len(centroids) <= _FLAT_UP_TO:
            middle = np.sort(centroids[evenly(_ORIGIN_SAMPLE, len(centroids))], axis=0)
            return cls(centroids, PackedLists.single(centroids, middle[len(middle) // 2]), None)
        means, group_of = _groups(centroids)
        return cls(centroids, PackedLists.build(centroids, group_of, means), cls.build(means))

    def rank(self, rows: Array, count: int) -> Array:
        """Each row's nearest centroids, nearest first. With groups, some may be missed or -1."""

        def work(start: int, stop: int) -> Array:
            size, block = stop - start, rows[start:stop]
            probes = np.zeros((size, 1), np.int32)
            if self.groups:
                probes = self.groups.rank(
                    block, min(max(count // 2, _LEAST_GROUP_PROBES), len(self.groups.centroids))
                )
            best = TopK.empty(np.full(size, -1), count, len(self.centroids))
            recheck = ExactRecheck(
                rows, np.arange(start, stop), self.centroids, np.zeros(size), TOLERANCE
            )
            scan(self.packed, block, probes, recheck, best)
            return best.neighbors().indices

        block_rows = min(_MOST_BLOCK_ROWS, max(len(rows) // _TARGET_BLOCKS, _LEAST_BLOCK_ROWS))
        return np.concatenate(parallel_for(work, len(rows), block_rows))


def _assign(rows: Array, centroids: Array) -> Array:
    return CoarseQuantizer.build(centroids).rank(rows, 1)[:, 0]


def k_means(
    rows: Array,
    count: int,
    rng: np.random.Generator,
    assign: Callable[[Array, Array], Array] = _assign,
) -> Array:
    """`count` centroids, from a few rounds of Lloyd's algorithm on a sample.

    `assign` gives each of some rows the number of its nearest centroid.
    """
    sample = rows[rng.choice(len(rows), min(_POINTS_A_CENTROID * count, len(rows)), replace=False)]
    centroids = sample[:count].copy()
    ones, steps = np.ones(len(sample), rows.dtype), np.arange(len(sample) + 1)
    for _ in range(_ROUNDS):
        labels = assign(sample, centroids)
        sums = sp.csc_array((ones, labels, steps), (count, len(sample))) @ sample
        sizes = np.bincount(labels, minlength=count)
        centroids[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centroids


def in_local_order(centroids: Array) -> Array:
    """The centroids, renumbered so that near ones are near in memory if there are many."""
    if len(centroids) <= _FLAT_UP_TO:
        return centroids
    return centroids[np.argsort(_groups(centroids)[1], kind="stable")]


def _groups(centroids: Array) -> tuple[Array, Array]:
    """The means of groups of nearby centroids, and each centroid's group."""
    means = k_means(centroids, len(centroids) // _GROUP_SIZE, np.random.default_rng(0))
    used, group_of = np.unique(CoarseQuantizer.build(means).rank(centroids, 1), return_inverse=True)
    return means[used], group_of.ravel()
