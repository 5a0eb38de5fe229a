"""The base of the methods whose definitions have a weight for each row."""

from typing import Any, Self

from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.data.sample_weights import check_sample_weight
from lowdim.methods.base import Embedding
from lowdim.neighbors.given import check_graph
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions


class WeightedEmbedding(Embedding):
    """Measures pairs of rows directly, and counts a row of weight w as w copies of it.

    `_embed` finds the weights in `points.masses`.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        neighbors: NeighborGraph | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """Embed the rows of X, with an optional weight for each.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Rows of features, or a square matrix if the metric or kernel is "precomputed".
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.
        neighbors : NeighborGraph or None, default=None
            The neighbours of these rows. It is accepted as by every estimator, but this method
            measures all pairs.
        sample_weight : array of shape (n_rows,) or None, default=None
            The number of copies that each row counts as, which need not be whole. A row of weight
            0 does not shape the map, and is placed in it as a new row is.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> model = ClassicalMDS(n_components=1).fit([[0], [4], [9]], sample_weight=[3, 1, 0])
        >>> model.embedding_.round(6).tolist()
        [[-1.0], [3.0], [8.0]]
        """
        return self._fitted_with(X, neighbors, sample_weight=sample_weight)

    def _load(self, data: Input, graph: NeighborGraph | None, **extras: Any) -> NearestNeighbors:
        n_rows, row_weights = data.values.shape[0], extras.pop("sample_weight")
        if row_weights is not None:
            row_weights = check_sample_weight(row_weights, n_rows)
        elif self._shares_points(**extras):
            return super()._load(data, graph)
        if graph is not None:
            check_graph(graph, n_rows)
        points = self._own_points(data, row_weights, **extras)
        return NearestNeighbors.build(points, SearchOptions(seed=self._seed))

    def _shares_points(self, **extras: Any) -> bool:
        """Whether, without weights, its points are those of any estimator with its metric."""
        return True

    def _own_points(self, data: Input, row_weights: Array | None, **extras: Any) -> Points:
        """The points, with their weights."""
        return Points.from_input(data, *self._metric(), row_weights)
