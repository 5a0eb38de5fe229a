"""A kNN graph that the caller gives to `fit`, in place of a search."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.sampling import evenly
from lowdim.core.validation import Input
from lowdim.data.metrics import check_metric
from lowdim.data.points import Points
from lowdim.data.spaces.base import SCALE_SAMPLE, unit_scale
from lowdim.neighbors import copies
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions

_CHECKED_POINTS = 64  # whose listed distances are measured again; a wrong metric shows in any
# Loose enough for distances that were rounded to float32, or measured in it.
_AGREEMENT_RTOL = 1e-2
_AGREEMENT_ATOL = 1e-6
_AGREEING_SHARE = 0.9  # of sampled distances; round-off and merged rows may spoil the others
_SAME_UNITS = 2.0**30  # distances farther than this factor from 1 are in units of their own


def from_graph(
    graph: Any, data: Input, metric: Any, metric_params: Any, seed: int
) -> NearestNeighbors:
    """The points of `data`, with a graph's neighbours in place of a search.

    A graph of the same rows and metric lends its own points and index.
    """
    check_graph(graph, data.values.shape[0])
    known = graph._nearest
    wanted = check_metric(metric, metric_params)
    if known and known.points.metric == wanted and _same_rows(known.points, data):
        return replace(known.on_cpu(), points=replace(known.points, columns=data.columns))
    points = Points.from_input(data, metric, metric_params)
    return with_graph(NearestNeighbors.build(points, SearchOptions(seed=seed)), graph, metric)


def check_graph(graph: Any, n_rows: int) -> None:
    """Refuse anything but a NeighborGraph of `n_rows` rows."""
    if not isinstance(graph, NeighborGraph):
        raise ParameterError(
            "neighbors must come from lowdim.neighbor_graph(X) or "
            f"lowdim.NeighborGraph(indices, distances); got a {type(graph).__name__}."
        )
    if len(graph.indices) != n_rows:
        raise InputError(f"neighbors is a graph of {len(graph.indices)} rows, but X has {n_rows}.")


def with_graph(nearest: NearestNeighbors, graph: NeighborGraph, metric: Any) -> NearestNeighbors:
    """Attach a graph over rows, as one over points in working units."""
    points = nearest.points
    indices, distances = copies.among_points(graph.indices, graph.distances, points.unique)
    given = KNN(indices.copy(), distances / points.space.unit, graph.recall or np.nan, graph.search)
    if graph._nearest:
        _check_agreement(points, given, metric)
    # A row that the graph links to its own copies alone would be left with no neighbour.
    isolated = np.flatnonzero((given.indices[:, 0] < 0) & (points.unique.counts > 1))
    if len(isolated) and len(points) > 1:
        k = min(graph.n_neighbors, len(points) - 1)
        found = nearest.query(points.batch(isolated), k)
        given.indices[isolated, :k], given.distances[isolated, :k] = found.indices, found.distances
    finite = given.distances[np.isfinite(given.distances)]
    scale = unit_scale(finite[evenly(SCALE_SAMPLE, len(finite))])
    if not 1 / _SAME_UNITS < scale < _SAME_UNITS:
        given.distances[:] *= scale
    return replace(nearest, given=given)


def _same_rows(points: Points, data: Input) -> bool:
    """Whether `data` holds the rows that the points were made from, in the same order."""
    if points.is_remote or data.values.shape[1] != points.n_columns:
        return False
    return np.array_equal(points.find(data), points.unique.inverse)


def _check_agreement(points: Points, given: KNN, metric: Any) -> None:
    """Refuse a graph whose distances are not those of the points.

    Otherwise new rows would be placed by another metric or other data than the map was.
    """
    sample = evenly(_CHECKED_POINTS, len(points))
    listed = given.distances[sample]
    measured = points.space.measure(points.batch(sample), given.indices[sample])
    agrees = np.isclose(measured, listed, rtol=_AGREEMENT_RTOL, atol=_AGREEMENT_ATOL)
    if agrees.mean() < _AGREEING_SHARE:
        raise InputError(
            f"The distances in neighbors are not those of X under metric={metric!r}. Give the "
            "estimator the graph's own rows and metric, or, to use the graph regardless, "
            "pass lowdim.NeighborGraph(graph.indices, graph.distances)."
        )
