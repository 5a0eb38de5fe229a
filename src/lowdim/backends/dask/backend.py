"""The Dask back end: it searches on the workers, and lays out the graph in this process."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdim.backends.cpu import CPUBackend
from lowdim.backends.dask import ring  # noqa: F401  (registers its twins)
from lowdim.backends.dask.blocks import Blocks
from lowdim.backends.dask.lazy import transform_lazily
from lowdim.backends.dask.points import RemoteFeatures, RemotePoints
from lowdim.backends.dask.router import Router
from lowdim.backends.dask.saving import import_shards
from lowdim.backends.dask.search import RemoteSearch
from lowdim.backends.dask.shards import Shards, sample_size
from lowdim.backends.dask.tasks import current_client
from lowdim.core.errors import InputError, ParameterError
from lowdim.core.fields import State
from lowdim.core.remote import ShardFiles, refuse_to_gather
from lowdim.data.duplicates import UniqueRows
from lowdim.data.metrics import Metric, check_metric
from lowdim.data.points import MOST_ROWS, Points
from lowdim.data.spaces.features import DenseFeatures
from lowdim.methods.base import Embedding
from lowdim.methods.neighbor_embedding import NeighborEmbedding
from lowdim.neighbors.given import check_graph, with_graph
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions


class DaskBackend(CPUBackend):
    """Works on a Dask array or frame, whose features never come together in one process."""

    def nearest_neighbors(
        self, X: Any, metric: Any, metric_params: Any, options: SearchOptions
    ) -> NearestNeighbors:
        """The points of X in shards on the workers, with the search across them."""
        kind = _check_named_metric(metric, metric_params)
        return _build_search(
            Blocks.from_collection(X, kind, options.seed, sample_size), kind, options
        )

    def load(
        self, model: Embedding, X: Any, graph: NeighborGraph | None, **extras: Any
    ) -> NearestNeighbors:
        """The points that a model is fitted on. A graph of the same rows lends its shards."""
        check_method(model)
        kind = _check_named_metric(model.metric, model.metric_params)
        blocks = Blocks.from_collection(X, kind, model._seed, sample_size)
        if graph is not None:
            check_graph(graph, blocks.starts[-1])
        known = None if graph is None else graph._nearest
        if known and known.points.is_remote and _same_points(known.points, blocks, kind):
            points = replace(known.points, columns=blocks.columns)
            nearest, graph = replace(known, points=points), None  # this holds the graph
        else:
            nearest = _build_search(blocks, kind, SearchOptions(seed=model._seed))
        if isinstance(model, NeighborEmbedding):
            assert isinstance(nearest.points, RemotePoints)
            points = nearest.points.with_principal_coordinates(model.n_components, model._seed)
            nearest = replace(nearest, points=points)
        return nearest if graph is None else with_graph(nearest, graph, model.metric)

    def transform(self, model: Embedding, X: Any) -> Any:
        return transform_lazily(model, X)

    def open_shards(
        self, files: ShardFiles, points: Points, saved: State, options: SearchOptions
    ) -> NearestNeighbors:
        """A saved model's points, whose rows the workers read, with the search across them."""
        assert isinstance(points.space, DenseFeatures)
        shards = import_shards(files, points.space, saved, options)
        return _search_of(shards, options, points.unique, points.columns)


def check_method(model: Embedding) -> None:
    """Refuse, before any work, what cannot be fitted from a kNN graph."""
    if model.device != "cpu":
        refuse_to_gather(f"device={model.device!r}")
    if culprit := model._needs_features():
        refuse_to_gather(culprit)
    _check_named_metric(model.metric, model.metric_params)


def _check_named_metric(metric: Any, metric_params: Any) -> Metric:
    """Check a metric. A callable or precomputed distances cannot be sharded, and are refused."""
    kind = check_metric(metric, metric_params)[0]
    if not isinstance(kind, Metric):
        refuse_to_gather("A callable metric" if callable(kind) else f"metric={metric!r}")
    if kind.is_estimated:  # sums over blocks would make the map depend on the chunks
        key = "'V': variances" if kind.name == "seuclidean" else "'VI': inverse_covariance"
        raise ParameterError(
            f"On a cluster, metric={metric!r} does not estimate its parameters from the data. "
            f"Give them as metric_params={{{key}}}."
        )
    return kind


def _build_search(blocks: Blocks, metric: Metric, options: SearchOptions) -> NearestNeighbors:
    """Move the points into shards, and join them to a search across those."""
    if blocks.starts[-1] > MOST_ROWS:
        raise InputError(f"X has {blocks.starts[-1]:,} rows, and a graph holds {MOST_ROWS:,}.")
    shards = Shards.build(blocks, metric, options.method, options.seed)
    return _search_of(shards, options, blocks.unique, blocks.columns)


def _search_of(
    shards: Shards, options: SearchOptions, unique: UniqueRows, columns: tuple[Any, ...] | None
) -> NearestNeighbors:
    encoder, no_columns = shards.encoder, np.empty((len(shards.shard_of), 0), np.float32)
    space = RemoteFeatures(encoder.metric, encoder.center, encoder.scale, no_columns, shards)
    points = RemotePoints(unique, space, (encoder.metric, {}), columns, encoder.n_columns)
    router = Router(shards, options.method, options.seed)
    return NearestNeighbors(points, RemoteSearch(router, options.recall, current_client()))


def _same_points(points: Points, blocks: Blocks, metric: Metric) -> bool:
    """Whether the points were made from these blocks, under this metric."""
    ours, theirs = points.unique, blocks.unique
    return (points.metric[0], points.n_columns) == (metric, blocks.width) and all(
        np.array_equal(getattr(ours, name), getattr(theirs, name))
        for name in ("inverse", "hashes", "hash_points")
    )
