"""The neighbours that a fit of umap-learn's `UMAP` follows: found or given, and cut at a limit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lowdim.compat.umap.graphs import with_the_row
from lowdim.core import parameters
from lowdim.core.errors import warn
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.methods.umap import UMAP
from lowdim.neighbors.graph import NeighborGraph, neighbor_graph
from lowdim.neighbors.nearest import NearestNeighbors

_SEARCH_PARAMETERS = "metric", "metric_params", "random_state", "n_jobs", "verbose"


class Neighbors(NamedTuple):
    """A fit's neighbours. A single point has none."""

    n_neighbors: int  # counting the row itself
    graph: NeighborGraph | None = None
    search: NearestNeighbors | None = None  # finds those of new rows, unless these were given
    indices: Array | None = None  # the graph as umap-learn keeps it, with each row first
    distances: Array | None = None


def find_neighbors(X: Any, model: UMAP, given: Any, limit: float, unique: bool) -> Neighbors:
    """The neighbours nearer than `limit` for a model's fit, from `precomputed_knn` or a search."""
    data, count = check_input(X), model.n_neighbors + 1
    size = n_rows = data.values.shape[0]
    if unique:
        size = len(Points.from_input(data, model.metric, model.metric_params))
    if size == 1:
        return Neighbors(0)
    if count >= size:
        warn(f"n_neighbors={count} was lowered to {max(size - 1, 2)}, since X has {size} rows.")
        count = max(size - 1, 2)
    search = None
    if _is_usable(given, n_rows, count):
        indices, distances = (np.asarray(array)[:, :count] for array in given[:2])
        graph = NeighborGraph(indices, distances)
    else:
        options = {name: getattr(model, name) for name in _SEARCH_PARAMETERS}
        graph = neighbor_graph(X, count - 1, **options)
        search = graph._nearest and graph._nearest.without_graph()
        indices, distances = with_the_row(graph)
    if limit < np.inf:
        _cut(graph, limit)
        indices, distances = with_the_row(graph)
    return Neighbors(count, graph, search, indices, distances)


def query(search: NearestNeighbors, rows: Matrix, k: int) -> tuple[Array, Array, Array]:
    """The fitted point that each row is, or -1, and its k nearest points with their distances."""
    points, data = search.points, check_input(rows)
    points.check_new(data, "UMAP")
    known, batch = points.find(data), points.encode(data, np.arange(rows.shape[0]))
    found = search.query(batch, k)
    known = np.where(known < 0, points.coincident(batch), known)
    return known, found.indices, found.distances * points.space.unit


def only(is_kept: Array, indices: Array, distances: Array) -> tuple[Array, Array]:
    """Lists of neighbours with some kept, in their order, and padded to their former width."""
    order = np.argsort(~is_kept, axis=1, kind="stable")
    indices, distances = np.where(is_kept, indices, -1), np.where(is_kept, distances, np.inf)
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)


def _cut(graph: NeighborGraph, limit: float) -> None:
    """Drop a graph's edges from a length on, among its rows and among its distinct points."""
    graph._set(*only(graph.distances < limit, graph.indices, graph.distances))
    if (nearest := graph._nearest) and (found := nearest.given):
        is_near = found.distances * nearest.points.space.unit < limit
        indices, distances = only(is_near, found.indices, found.distances)
        graph._nearest = replace(
            nearest, given=replace(found, indices=indices, distances=distances)
        )


def _is_usable(given: Any, n_rows: int, count: int) -> bool:
    """Whether `precomputed_knn` is given and large enough. umap-learn searches anew otherwise."""
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        parameters.refuse(
            "precomputed_knn", given, "(indices, distances), with or without a search"
        )
    if given[0] is None and given[1] is None:
        return False
    shape = np.shape(given[0])
    if len(shape) != 2 or np.shape(given[1]) != shape:
        shapes = shape, np.shape(given[1])
        parameters.refuse("precomputed_knn's shapes", shapes, "both (n_rows, n_neighbors)")
    if shape[0] == n_rows and shape[1] >= count:
        return True
    warn(
        f"precomputed_knn will be ignored, and new neighbours found: its shape is {shape}, for "
        f"{n_rows} rows and n_neighbors={count}."
    )
    return False
