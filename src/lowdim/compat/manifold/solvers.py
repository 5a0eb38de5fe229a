"""scikit-learn's names for solvers and searches, and its limit on the number of neighbours."""

from typing import Any

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.validation import check_input

EIGEN_SOLVERS = ("auto", "arpack", "dense")
SEARCHES = ("auto", "brute", "kd_tree", "ball_tree")


def check_neighbor_count(n_neighbors: Any, X: Any) -> None:
    """Refuse more neighbours than X has other rows. lowdim would lower their number."""
    size = check_input(X).values.shape[0]
    if parameters.integer("n_neighbors", n_neighbors) >= size:
        raise ParameterError(f"n_neighbors={n_neighbors} must be less than n_samples = {size}.")
