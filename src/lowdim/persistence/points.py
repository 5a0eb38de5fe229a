"""The saved form of a model's points. Search indexes are not saved, since the seed gives them."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.fields import (
    POSITIVE,
    Count,
    DenseOrSparse,
    Floats,
    Hashes,
    Indices,
    Maybe,
    Number,
    Plain,
    Record,
    Schema,
    Sizes,
    State,
    Word,
    checked,
    require,
)
from lowdim.core.names import portable_names
from lowdim.data.duplicates import UniqueRows
from lowdim.data.metrics import Metric
from lowdim.data.points import RAW, Points, resolve_metric
from lowdim.data.spaces.base import FARTHEST, Space
from lowdim.data.spaces.features import DenseFeatures, SparseFeatures
from lowdim.data.spaces.precomputed import Distances
from lowdim.data.spaces.raw import RawFeatures

_FARTHEST_CENTROID = FARTHEST**2  # a projection sums a row's cells

_ROWS: Schema = {
    "columns": Maybe(Plain(tuple)),
    "n_columns": Count(1, "columns"),
    "row_points": Indices(("rows",), "points"),
    "hashes": Hashes(("hashes", 2)),
    "hash_points": Indices(("hashes",), "points"),
}
_UNITS: Schema = {
    "center": DenseOrSparse((1, "width")),
    "scale": POSITIVE,
    "factors": Maybe(Floats(("factors", "width"))),
}
# Under a named metric. Within these bounds no distance overflows.
FEATURES: Schema = {
    **_ROWS,
    "values": DenseOrSparse(("points", "width"), -FARTHEST, FARTHEST, or_float32=True),
    **_UNITS,
}
# After a fit on Dask, whose values lie in files of their own
SHARDS: Schema = {
    "checksums": Hashes(("shards", 4)),
    "precision": Word(("float32", "float64")),
    "shard_of": Indices(("points",), "shards", dtype=np.int32),
    "max_rows": Count(2),
    "centroids": Floats(("centroids", "routed"), -_FARTHEST_CENTROID, _FARTHEST_CENTROID),
    "axes": Maybe(Floats(("width", "routed"), -2, 2)),
    "voronoi_cells": Indices(("voronoi_cells",), "centroids"),
    "starts": Indices(("shards",), "voronoi_cells", is_ascending=True),
}
SHARDED_FEATURES: Schema = {**_ROWS, **_UNITS, "shards": Record(SHARDS)}
# Under metric="precomputed". A top-k buffer cannot hold a negative distance.
DISTANCES: Schema = {
    **_ROWS,
    "values": DenseOrSparse(("points", "width"), 0, FARTHEST, or_float32=True),
    "unit": POSITIVE,
    "largest": Number(),
    "largest_diagonal": Number(0),
}
# Under a kernel that is no function of a distance
RAW_ROWS: Schema = {**_ROWS, "values": DenseOrSparse(("points", "width"))}


def export_points(points: Points, shards: State | None = None) -> State:
    """The values that the schema of these points declares. Remote ones come with their `shards`."""
    unique, space = points.unique, points.space
    state = {
        "columns": points.columns and portable_names(points.columns),
        "n_columns": points.n_columns,
        "row_points": unique.inverse,
        "hashes": unique.hashes,
        "hash_points": unique.hash_points,
        **({"values": space.rows} if shards is None else {"shards": shards}),
    }
    if isinstance(space, DenseFeatures | SparseFeatures):
        # Given ones too: another machine may find other eigenvectors for the same matrix.
        state |= {} if space.metric.factors is None else {"factors": space.metric.factors}
        return state | {"center": space.center.reshape(1, -1), "scale": space.scale}
    if isinstance(space, Distances):
        sizes = {"largest": space.largest, "largest_diagonal": float(space.noise)}
        return state | {"unit": space.unit, **sizes}
    return state


def import_points(saved: Any, metric: Any, metric_params: Any, sizes: Sizes) -> Points:
    """Checked points under a metric. They fix the sizes rows, columns and width."""
    kind, arguments = resolve_metric(metric, metric_params)
    schema = FEATURES if isinstance(kind, Metric) else RAW_ROWS if kind is RAW else DISTANCES
    state = checked(schema, saved, sizes)
    unique, rows, n_columns = _unique(state, sizes["points"]), state["values"], state["n_columns"]
    space: Space
    if isinstance(kind, Metric):
        space, width = _features(state, kind)
    elif kind is RAW:
        space, width = RawFeatures(rows), n_columns
    else:
        require(n_columns == sizes["rows"], "distances must have a column for each row")
        space = Distances(unique, state["unit"], state["largest_diagonal"], state["largest"], rows)
        width = sizes["points"]
    require(sizes["width"] == width, f"values must have {width} columns")
    return Points(unique, space, (kind, arguments), _columns(state), n_columns)


def import_sharded_points(
    saved: Any, metric: Any, metric_params: Any, sizes: Sizes
) -> tuple[Points, State]:
    """Checked points whose space has no rows, and the checked record of the shards that do."""
    kind, arguments = resolve_metric(metric, metric_params)
    require(isinstance(kind, Metric), "shards need a named metric")
    state = checked(SHARDED_FEATURES, saved, sizes)
    shards, no_rows = state["shards"], (0, sizes["width"])
    space, width = _features(state | {"values": np.empty(no_rows, shards["precision"])}, kind)
    require(sizes["width"] == width, f"center must have {width} columns")
    require(shards["axes"] is not None or sizes["routed"] == width, "centroids must suit the rows")
    for name, size in ("shard_of", "shards"), ("voronoi_cells", "centroids"):
        require(len(np.unique(shards[name])) == sizes[size], f"{name} must use all the {size}")
    require(shards["starts"][0] == 0, "starts must begin at 0")
    unique = _unique(state, sizes["points"])
    return Points(unique, space, (kind, arguments), _columns(state), state["n_columns"]), shards


def _columns(state: State) -> tuple[Any, ...] | None:
    columns: tuple[Any, ...] | None = state["columns"]
    is_whole = columns is None or len(columns) == state["n_columns"]
    require(is_whole, "columns must name each column")
    return columns


def _unique(state: State, n_points: int) -> UniqueRows:
    inverse, hashes = state["row_points"], state["hashes"]
    # Points are numbered as they first appear, so a new one raises the running maximum by 1.
    rises = np.diff(np.maximum.accumulate(inverse), prepend=-1)
    index = np.flatnonzero(rises)
    require(len(index) == n_points, "row_points must number the points as they appear")
    require((hashes[1:, 0] >= hashes[:-1, 0]).all(), "hashes must be sorted")
    return UniqueRows(index, inverse, hashes, state["hash_points"])


def _features(state: State, metric: Metric) -> tuple[Space, int]:
    """The space, and the width that its rows must have. Some metrics add columns."""
    rows, center, scale = state["values"], state["center"], state["scale"]
    n_columns, is_sparse = state["n_columns"], sp.issparse(rows)
    require(is_sparse == sp.issparse(center), "center must be stored as the values are")
    require(not (is_sparse and metric.is_dense_only), "values must be dense under this metric")
    require(metric.coordinates != "sphere" or n_columns == 2, "haversine takes two columns")
    factors, has_factors = state["factors"], metric.is_estimated or metric.factors is not None
    require(has_factors == (factors is not None), "factors must suit the metric")
    if has_factors:
        metric = replace(metric, factors=np.ascontiguousarray(factors))
        shapes = (1, n_columns), (1 if is_sparse else n_columns, n_columns)
        require(factors.shape in shapes, "factors must suit the columns")
    width = metric.width(n_columns, is_sparse)
    if is_sparse:
        return SparseFeatures(metric, center, scale, rows), width
    return DenseFeatures(metric, center[0], scale, rows), width
