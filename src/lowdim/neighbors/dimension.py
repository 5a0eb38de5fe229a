"""The number of dimensions that data have locally, by maximum likelihood."""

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

_SAMPLE = 5000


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
    """In m dimensions, the log of the last distance over a nearer one averages 1 / m."""
    with np.errstate(divide="ignore", invalid="ignore"):
        usable = np.where(np.isfinite(distances), distances, np.nan).astype(np.float64)
        logs = np.log(np.fmax.reduce(usable, axis=1, keepdims=True) / usable)
    known = np.isfinite(logs)
    count = int(known.sum() - known.any(axis=1).sum())  # the last neighbour tells nothing
    total = float(logs[known].sum()) / (2 if points.is_angular else 1)
    return count / total if total > 0 else float("inf")
