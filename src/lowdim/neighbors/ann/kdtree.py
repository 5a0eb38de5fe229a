"""Exact candidates in few dimensions, from SciPy's k-d tree."""

import numpy as np
from scipy.spatial import KDTree

from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch

MOST_COLUMNS = 8  # beyond this a query visits so much of the tree that a GEMM scan wins
_LEAF_SIZE = 16  # larger leaves mean fewer nodes to visit, and more points to measure
_TIE_SLACK = 1 + 1e-8  # generous, since the top-k buffer ties distances that agree to ten digits


class KDTreeIndex:
    """A k-d tree of the points, under the Minkowski norm of order p."""

    name = "kd_tree"

    def __init__(self, points: Array, p: float) -> None:
        self.tree, self.p = KDTree(points, leafsize=_LEAF_SIZE, balanced_tree=False), p

    @property
    def order(self) -> Array:
        """The points in the order of the leaves, which keeps a block's neighbours in cache."""
        return self.tree.indices

    def exact(self, batch: Batch, k: int) -> Array:
        """The k nearest points and all that tie with the last, so that `TopK` breaks the ties."""
        k = min(k + batch.are_points, self.tree.n)
        found = np.empty((len(batch.which), 0), np.int32)
        pending, count = np.arange(len(found)), k + 1
        while len(pending):
            count = min(count, self.tree.n)
            rows = batch.rows[batch.which[pending]]
            distances, points = self.tree.query(rows, range(1, count + 1), p=self.p)
            found = np.pad(found, ((0, 0), (0, count - found.shape[1])), constant_values=-1)
            found[pending] = np.where(points < self.tree.n, points, -1)
            tied = distances[:, -1] <= distances[:, k - 1] * _TIE_SLACK
            pending, count = pending[tied & (count < self.tree.n)], 2 * count
        return found
