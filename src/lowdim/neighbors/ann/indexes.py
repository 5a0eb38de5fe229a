"""Which indexes a space allows, and what a search costs with each."""

from functools import cached_property
from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.metrics import CHEBYSHEV, EUCLIDEAN, Metric
from lowdim.data.spaces.base import Batch, Space
from lowdim.data.spaces.custom import CustomFeatures
from lowdim.data.spaces.features import DenseFeatures, SparseFeatures, fit_features
from lowdim.data.spaces.precomputed import Distances
from lowdim.neighbors.ann import kdtree
from lowdim.neighbors.ann.inverted import InvertedIndex
from lowdim.neighbors.ann.ivf import IVFIndex
from lowdim.neighbors.tuning import SearchParams

NNDESCENT_CANDIDATES = 128  # the candidates that a row measures in one round of descent


class Indexes:
    """Each is built when first needed, and follows from the points and the seed."""

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.seed = space, seed
        self.size, self.width = space.rows.shape

    @cached_property
    def tree_order(self) -> float | None:
        """The order of the norm in which a k-d tree can search, if one can."""
        if not isinstance(self.space, DenseFeatures) or self.width > kdtree.MOST_COLUMNS:
            return None
        metric = self.space.metric
        return metric.p if (metric.is_norm or metric.is_angular) and metric.p >= 1 else None

    @cached_property
    def features(self) -> Any:
        """The space that the index sees. For a callable, Euclidean distance stands in."""
        if not isinstance(self.space, CustomFeatures):
            return self.space
        return fit_features(Input(self.space.rows, None), np.arange(self.size), Metric(EUCLIDEAN))

    @cached_property
    def approximate(self) -> IVFIndex | InvertedIndex:
        rng = np.random.default_rng(self.seed)
        if isinstance(self.features, SparseFeatures):
            return InvertedIndex.fit(self.features, rng)
        return IVFIndex.fit(self.features.rows, rng)

    @cached_property
    def exact(self) -> IVFIndex | InvertedIndex | kdtree.KDTreeIndex | None:
        """An index whose candidates are sure to hold the true neighbours, if one pays."""
        if self.tree_order is not None:
            return kdtree.KDTreeIndex(self.space.rows, self.tree_order)
        if self.size**2 * self.pair_cost < 2e8:
            return None
        if self.ranks_as_euclidean:
            return self.approximate
        if isinstance(self.space, SparseFeatures) and self.space.metric.code != CHEBYSHEV:
            return self.approximate
        return None

    @cached_property
    def pair_cost(self) -> float:
        """Roughly the nanoseconds that measuring one distance takes."""
        if isinstance(self.space, CustomFeatures):
            return 5000 + self.width
        if isinstance(self.space, DenseFeatures):
            return 15 + self.width * (0.15 if self.space.metric.ranks_as_euclidean else 0.4)
        return 15 if isinstance(self.space, Distances) else 15 + 5 * self.space.rows.nnz / self.size

    @property
    def ranks_as_euclidean(self) -> bool:
        return isinstance(self.space, DenseFeatures) and self.space.metric.ranks_as_euclidean

    @property
    def round_cost(self) -> float:
        return (
            NNDESCENT_CANDIDATES * self.pair_cost * (0.6 if self.ranks_as_euclidean else 1) + 4000
        )

    @cached_property
    def exact_cost(self) -> float:
        index = self.exact
        if index is None:
            return self.size * self.pair_cost
        if isinstance(index, kdtree.KDTreeIndex):
            return min(self.size * self.pair_cost, 2000 * 1.7**self.width)
        return index.cost(index.max_probes) + self.size * (
            4 if isinstance(index, InvertedIndex) else 0
        )

    def cache_order(self, index: Any, batch: Batch) -> Array:
        """An order in which a block's rows share their candidates."""
        count = len(batch.which)
        if batch.are_points and count == self.size:
            return index.order
        if isinstance(index, IVFIndex) and self.features is self.space and count > 1024:
            return np.argsort(index.homes(batch), kind="stable")
        return np.arange(count)

    def propose(self, block: Batch, params: SearchParams) -> Array:
        features = self.features
        if block.are_points:
            block = block._replace(rows=features.rows)
        elif features is not self.space:
            block = Batch.from_rows(features.encode(Input(block.rows, None), block.which))
        return self.approximate.propose(block, *params)

    def cost(self, params: SearchParams) -> float:
        sorting = 40 + params.n_candidates / 2
        return self.approximate.cost(params.n_probes) + params.n_candidates * (
            self.pair_cost + sorting
        )
