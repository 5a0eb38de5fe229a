"""A fitted model as a document under its declared schema, and back.

A document is a mapping of plain values and arrays. Its names belong to the format and do not
follow the code. Each estimator declares its own `attributes` and `state`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lowdim.core.fields import (
    POSITIVE,
    Count,
    Floats,
    Maybe,
    Number,
    Plain,
    Record,
    Schema,
    SchemaError,
    Sizes,
    State,
    Word,
    checked,
    require,
)
from lowdim.data.points import Points
from lowdim.methods.base import Embedding
from lowdim.methods.graph_embedding import GraphEmbedding, GraphFit, vertices
from lowdim.methods.registry import METHODS, method_of
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SEARCH_METHODS, SearchOptions
from lowdim.persistence.encoder import export_encoder, import_encoder
from lowdim.persistence.points import export_points, import_points, import_sharded_points
from lowdim.preprocessing.table_model import TableModel
from lowdim.runtime.backend import in_host_memory

SEARCH: Schema = {
    "method": Word(SEARCH_METHODS),
    "recall": Number(POSITIVE.least, 1),
    "seed": Count(),
}
DOCUMENT: Schema = {
    "method": Word(METHODS),
    "parameters": Plain(dict),
    "fit_parameters": Plain(dict),
    "seed": Count(),
    "search": Record(SEARCH),
    "graph_fit": Maybe(Plain(bool)),  # whether the map is one of given affinities
    "points": Maybe(Plain(dict)),  # None if those came without rows
    "positions": Floats(("points", "dimensions"), with_nan=True),
    "attributes": Plain(dict),
    "state": Plain(dict),
    "output": Maybe(Plain(str)),
    "extras": Maybe(Plain(dict)),
    "table": Maybe(Plain(dict)),
}
EMBEDDING: Schema = {"embedding_": Floats(("rows", "dimensions"), with_nan=True)}

# From points without rows, the record of their shards and a search's options, to that search
OpenShards = Callable[[Points, State, SearchOptions], NearestNeighbors]


def to_document(model: Embedding | TableModel, shards: State | None = None) -> State:
    """All that a file holds of a fitted model. The arrays are the model's own, not copies."""
    if isinstance(model, TableModel):
        return to_document(model.estimator, shards) | {"table": export_encoder(model.encoder)}
    graph_fit = model._graph_fit if isinstance(model, GraphEmbedding) else None
    has_rows = not graph_fit or graph_fit.has_rows
    return {
        "method": method_of(model),
        "parameters": _parameters(model),
        "fit_parameters": model._fit_parameters,
        "seed": model._seed,
        "search": model._nearest.search.options._asdict(),
        "graph_fit": graph_fit is not None,
        "points": export_points(model._points, shards) if has_rows else None,
        "positions": model._coordinates,
        "attributes": {name: getattr(model, name) for name in _attributes(model)},
        "state": model._export_state() if model._has_state else {},
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "extras": getattr(model, "_extras", None),
    }


def from_document(saved: Any, open_shards: OpenShards | None = None) -> Embedding | TableModel:
    """The model of a document. Any shape, dtype or index that its schema forbids is an error."""
    sizes: Sizes = {}
    document = checked(DOCUMENT, saved, sizes)
    estimator = METHODS[document["method"]].load()
    # The settings are derived again, by the checks that the parameters passed in the fit.
    model: Embedding = estimator(**document["fit_parameters"])
    model._settle_parameters()
    require(model.n_components == sizes["dimensions"], "positions must have n_components columns")
    model._seed, options = document["seed"], SearchOptions(**document["search"])
    if open_shards and "shards" in (document["points"] or ()):
        is_remote = not document["graph_fit"] and not model._needs_features()
        require(is_remote, "points: this model cannot have shards")
        points, shards = import_sharded_points(document["points"], *model._metric(), sizes)
        model._nearest = open_shards(points, shards, options)
    else:
        model._nearest = NearestNeighbors.build(_points(model, document, sizes), options)
    model._keep(document["positions"])
    may_have_nan = getattr(model, "disconnected", None) == "largest"
    require(may_have_nan or not np.isnan(model._coordinates).any(), "positions must not be NaN")
    model.__dict__.update(checked(_attributes(model), document["attributes"], sizes))
    if model._has_state:
        model._import_state(checked(model._STATE, document["state"], sizes))
    model.__dict__.update(estimator(**document["parameters"]).get_params(deep=False))
    model.set_output(transform=document["output"])
    if document["extras"]:
        model._extras = document["extras"]
    if document["table"] is None:
        return model
    return TableModel(model, import_encoder(document["table"], sizes))


def _points(model: Embedding, document: State, sizes: Sizes) -> Points:
    """The checked points, or a graph's bare vertices. A model that was fitted to one is marked."""
    saved = document["points"]
    if not document["graph_fit"]:
        return import_points(saved, *model._metric(), sizes)
    if not isinstance(model, GraphEmbedding) or model._needs_distances() or sizes["points"] < 2:
        raise SchemaError("graph_fit: this model cannot come from affinities")
    model._graph_fit = GraphFit(has_rows=saved is not None)
    if saved is not None:
        return import_points(saved, *model._metric(), sizes)
    sizes["rows"] = sizes["points"]
    return vertices(sizes["points"]).points


def _attributes(model: Embedding) -> Schema:
    return {**EMBEDDING, **(model._ATTRIBUTES if len(model._points) > 1 else {})}


def _parameters(model: Embedding) -> dict[str, Any]:
    given = model.get_params(deep=False)
    given.pop("device", None)  # a file opens on the CPU, which every machine has
    if "callback" in given:
        given["callback"] = None
    if isinstance(given["random_state"], np.random.Generator | np.random.RandomState):
        given["random_state"] = model._seed  # which repeats the fit
    if hasattr(given.get("init"), "__array__"):
        given["init"] = np.asarray(in_host_memory(given["init"]), np.float64)
    return given
