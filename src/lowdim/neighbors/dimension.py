"""Intrinsic dimension: the number of dimensions that data have locally."""

from typing import Any

import numpy as np

from lowdim.core import parameters
from lowdim.core.errors import InputError
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions
from lowdim.runtime.parallel import execution_context

_SAMPLE = 5000  # points that the likelihood is pooled over; each costs an exact query


def intrinsic_dimension(
    X: Any,
    n_neighbors: int = 20,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> float:
    """Estimate how many coordinates the rows need, from how fast their neighbours recede.

    This is Levina and Bickel's estimator, with the likelihood pooled over up to 5,000 distinct
    rows. It describes the scale of `n_neighbors` rows: noise at that scale raises it, and above
    about ten dimensions it is too low.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_features)
        Rows of features, or a square matrix of distances if `metric="precomputed"`. At least
        three rows must be distinct.
    n_neighbors : int, default=20
        The size of a neighbourhood, at least 2, not counting the row itself or any copies.
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two float64 rows; or "precomputed" if X holds distances.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
    random_state : int, NumPy generator or None, default=0
        Seeds the sample, if there are over 5,000 distinct rows. None uses NumPy's global state.
    n_jobs : int or None, default=-1
        The number of threads, which never changes the result. -1 uses all cores, and None one.

    Returns
    -------
    dimension : float
        The estimate, which need not be whole. It is infinite if each row's neighbours are all
        at one distance.

    References
    ----------
    E. Levina and P. J. Bickel, "Maximum Likelihood Estimation of Intrinsic Dimension", Advances
    in Neural Information Processing Systems 17, 2004.

    Examples
    --------
    >>> from lowdim.datasets import swiss_roll
    >>> round(intrinsic_dimension(swiss_roll(2000)[0]))
    2
    """
    k = parameters.integer("n_neighbors", n_neighbors, 2)
    seed = parameters.seed(random_state)
    with execution_context(n_jobs):
        points = Points.from_input(check_input(X), metric, metric_params)
        if len(points) < 3:
            raise InputError(f"X has {len(points)} distinct rows, and at least 3 are needed.")
        sample = points.batch(draw(_SAMPLE, len(points), seed))
        nearest = NearestNeighbors.build(points, SearchOptions("exact"))
        return likeliest_dimension(points, nearest.query(sample, min(k, len(points) - 1)).distances)


def likeliest_dimension(points: Points, distances: Array) -> float:
    """The maximum-likelihood dimension, from each query's working distances to its neighbours.

    In m dimensions, the log of the last distance over a nearer one averages 1 / m.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        usable = np.where(np.isfinite(distances), distances, np.nan).astype(np.float64)
        logs = np.log(np.fmax.reduce(usable, axis=1, keepdims=True) / usable)
    known = np.isfinite(logs)
    count = int(known.sum() - known.any(axis=1).sum())  # the last neighbour tells nothing
    total = float(logs[known].sum()) / (2 if points.is_squared else 1)
    return count / total if total > 0 else float("inf")
