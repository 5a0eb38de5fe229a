"""What a neighbour embedding needs of its affinities."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import directed
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors


class AffinityGraph(NamedTuple):
    """The symmetric affinities among the points."""

    weights: Sparse  # what the layout follows
    union: Sparse  # every edge that either end lists, to find connected components and initialise


class Affinity(ABC):
    """A rule from a row's distances to its neighbours' weights, for fitted and new rows alike."""

    parameter: ClassVar[str]  # the one that sets the size of a neighbourhood, for messages

    @abstractmethod
    def n_neighbors(self, n_points: int) -> int:
        """How many neighbours a row needs among so many points."""

    def n_searched(self, n_points: int) -> int:
        """Among how many of its nearest a point's neighbours are chosen."""
        return self.n_neighbors(n_points)

    def abridged(self, n_points: int) -> "Affinity":
        """Nearly the same affinities from few enough neighbours that a model can keep them."""
        return self

    @abstractmethod
    def knn_graph(self, nearest: NearestNeighbors) -> KNN:
        """The points' kNN graph, with a warning if they have too few neighbours."""

    def chosen(self, found: KNN, points: Points) -> KNN:
        """The neighbours that are chosen in that graph."""
        return found

    @abstractmethod
    def weights(self, distances: Array, n_points: int) -> Array:
        """The directed affinities of each row, which depend on that row alone."""

    def graph(self, indices: Array, weights: Array) -> Sparse:
        """The directed graph of the points' affinities. It may overwrite `weights`."""
        return directed(indices, weights)

    @abstractmethod
    def symmetrize(self, graph: Sparse) -> AffinityGraph:
        """Join the two directions of the points' affinities."""
