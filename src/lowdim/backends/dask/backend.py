"""From a Dask collection to the points of a graph or of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdim.backends.dask.blocks import Blocks
from lowdim.backends.dask.points import (
    RemoteFeatures,
    RemotePoints,
    RemoteSearch,
)
from lowdim.backends.dask.router import Router
from lowdim.backends.dask.shards import Shards
from lowdim.backends.dask.tasks import current_client
from lowdim.core.errors import InputError
from lowdim.core.remote import refuse_to_gather
from lowdim.data.metrics import Metric, check_metric
from lowdim.data.points import MOST_ROWS, Points
from lowdim.methods.diffusion import DiffusionMap
from lowdim.methods.isomap import Isomap
from lowdim.methods.laplacian import LaplacianEigenmap
from lowdim.methods.tsne import TSNE
from lowdim.methods.umap import UMAP
from lowdim.neighbors.graph import check_graph, with_graph


def points_of(X: Any, metric: Any, metric_params: Any, **search: Any) -> RemotePoints:
    kind = _named(metric, metric_params)
    return _sharded(Blocks.from_collection(X), kind, **search)


def points_for(model: Any, X: Any, graph: Any, seed: int) -> Points:
    """The points that an estimator embeds, with their neighbours from `graph` if there is one."""
    check_method(model)
    kind, blocks = _named(model.metric, model.metric_params), Blocks.from_collection(X)
    if graph is not None:
        check_graph(graph, blocks.starts[-1])
    known = None if graph is None else graph._points
    if isinstance(known, RemotePoints) and _same(known, blocks, kind):
        points, graph = replace(known, columns=blocks.columns), None  # these hold the graph
    else:
        points = _sharded(blocks, kind, seed=seed)
    if isinstance(model, UMAP | TSNE):
        points = points.outlined(model.n_components, seed)
    return points if graph is None else with_graph(points, graph, model.metric)


def check_method(model: Any) -> None:
    """Refuse, before any work, what cannot be fitted from a neighbour graph."""
    if not isinstance(model, UMAP | TSNE | Isomap | LaplacianEigenmap | DiffusionMap):
        refuse_to_gather(type(model).__name__)
    settings = model.get_params()
    for name in "max_angle", "n_prototypes":
        if settings.get(name) is not None:
            refuse_to_gather(name)
    for name, value in ("method", "exact"), ("n_neighbors", "adaptive"):
        if settings.get(name) == value:
            refuse_to_gather(f"{name}={value!r}")
    _named(model.metric, model.metric_params)


def _named(metric: Any, metric_params: Any) -> Metric:
    kind = check_metric(metric, metric_params)[0]
    if not isinstance(kind, Metric):
        refuse_to_gather("A callable metric" if callable(kind) else f"metric={metric!r}")
    return kind


def _sharded(
    blocks: Blocks, metric: Metric, method: str = "auto", recall: float = 0.95, seed: int = 0
) -> RemotePoints:
    if blocks.starts[-1] > MOST_ROWS:
        raise InputError(f"X has {blocks.starts[-1]:,} rows, and a graph holds {MOST_ROWS:,}.")
    shards = Shards.build(blocks, metric, method, seed)
    encoder, no_columns = shards.encoder, np.empty((len(shards.shard_of), 0), np.float32)
    space = RemoteFeatures(metric, encoder.centre, encoder.scale, no_columns, shards)
    search = RemoteSearch(space, Router(shards, method, seed), recall, current_client())
    return RemotePoints(blocks.unique, search, (metric, {}), blocks.columns, blocks.width)


def _same(points: Points, blocks: Blocks, metric: Metric) -> bool:
    ours, theirs = points.unique, blocks.unique
    return (points.metric[0], points.n_columns) == (metric, blocks.width) and all(
        np.array_equal(getattr(ours, name), getattr(theirs, name))
        for name in ("inverse", "hashes", "hash_points")
    )
