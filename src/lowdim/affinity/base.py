"""What a neighbour embedding needs of its affinities."""

from typing import NamedTuple, Protocol

from lowdim.core.types import Array, Sparse
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors


class AffinityGraph(NamedTuple):
    """The symmetric affinities among the points."""

    weights: Sparse  # what the layout follows
    union: Sparse  # every edge that either end lists, to find connected components and initialise


class Affinity(Protocol):
    """A rule from a row's distances to its neighbours' weights, for fitted and new rows alike."""

    @property
    def parameter(self) -> str:
        """The parameter that sets the size of a neighbourhood, for messages."""

    def n_neighbors(self, n_points: int) -> int:
        """How many neighbours a row needs among so many points."""

    def knn_graph(self, nearest: NearestNeighbors) -> KNN:
        """The points' kNN graph, with a warning if they have too few neighbours."""

    def weights(self, distances: Array, n_points: int) -> Array:
        """The directed affinities of each row, which depend on that row alone."""

    def symmetrize(self, graph: Sparse) -> AffinityGraph:
        """Join the two directions of the points' affinities."""
