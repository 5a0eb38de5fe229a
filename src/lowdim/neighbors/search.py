"""What every back end's kNN search offers, and the rule by which a search is exact."""

from typing import NamedTuple, Protocol

from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.knn import KNN

SEARCH_METHODS = ("auto", "exact", "approximate")

# Rules that switch at a number of points
EXACT_UP_TO = 5000  # an exact search of so many costs little more than an approximate one
EXACT_UP_TO_CALLABLE = 1250  # each of a callable's distances takes microseconds
EXACT_UP_TO_A_NEIGHBOR = 20  # with so few points for each neighbour, an index rules out little


class SearchOptions(NamedTuple):
    """What a caller asks of a search."""

    method: str = "auto"
    recall: float = 0.95
    seed: int = 0

    def is_exact(self, n_points: int, k: int, has_tree: bool, up_to: int = EXACT_UP_TO) -> bool:
        """Whether to search exactly. `has_tree` says that a k-d tree makes that cheap."""
        if self.method == "exact" or self.recall == 1 or k >= n_points - 1:
            return True
        is_small = n_points <= max(up_to, EXACT_UP_TO_A_NEIGHBOR * k)
        return self.method == "auto" and (is_small or has_tree)


class NeighborSearch(Protocol):
    """Finds neighbours among fixed points. A row's result never depends on its batch."""

    @property
    def options(self) -> SearchOptions:
        """What the search was asked for."""

    def knn_graph(self, k: int) -> KNN:
        """Each point's k nearest others, with the recall that was measured."""

    def query(self, batch: Batch, k: int) -> KNN:
        """Each row's k nearest points."""

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """Each row's k nearest among some of the points. It may copy them: ask for few rows."""

    def with_recall(self, recall: float) -> "NeighborSearch":
        """A search of the same points that must reach another recall."""
