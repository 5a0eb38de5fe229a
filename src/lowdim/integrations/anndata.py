"""Maps of AnnData objects, read from and written to the slots that scanpy uses."""

import copy
from typing import Any

import numpy as np

from lowdim.affinity.diffusion import heat_kernel
from lowdim.affinity.given import check_affinities
from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.data.metrics import check_metric
from lowdim.graph.edges import lengths
from lowdim.integrations.scanpy.diffmap import LEAST_COMPONENTS, diffusion_components
from lowdim.integrations.scanpy.starts import start_from
from lowdim.integrations.scanpy.stored import StoredGraph, check_anndata
from lowdim.methods.base import Embedding
from lowdim.methods.diffusion import DiffusionMap
from lowdim.methods.graph_embedding import GraphEmbedding
from lowdim.methods.neighbor_embedding import NeighborEmbedding
from lowdim.methods.registry import METHODS, method_of
from lowdim.methods.spectral_embedding import SpectralEmbedding
from lowdim.methods.umap import UMAP
from lowdim.neighbors.graph import NeighborGraph
from lowdim.runtime.parallel import execution_context

# The parameters by which a method weighs its edges, besides the metric and `n_neighbors`
_GRAPH_PARAMETERS = ("perplexity", "local_connectivity", "set_op_mix_ratio", "decay")


def embed_anndata(
    adata: Any,
    estimator: Any = None,
    *,
    use_rep: str | None = None,
    neighbors_key: str | None = None,
    key_added: str | None = None,
    init: str | None = None,
) -> Any:
    """Fit a map of the cells, and store it where scanpy looks.

    It lays out the stored connectivities, as `scanpy.tl.umap` does. So it keeps a batch correction
    that lives in the graph, and shows the graph that Leiden clusters.

    Parameters
    ----------
    adata : AnnData
        It gains `obsm["X_umap"]` and `uns["umap"]`, or the same for "tsne", "isomap" and so on. A
        `DiffusionMap` also fills the slots of `scanpy.tl.diffmap`.
    estimator : one of lowdim's estimators, optional
        By default a UMAP. One that needs distances, such as Isomap, works from the features. It is
        refused if the stored graph is not theirs, unless `use_rep` is given.
    use_rep : str, optional
        "X" or a key of `obsm`, in which to search anew. By default the features are what the stored
        neighbours were found in, or else "X_pca", or else "X".
    neighbors_key : str, optional
        The key of `uns` under which `scanpy.pp.neighbors` stored the neighbours that must be used.
    key_added : str, optional
        The key for both slots, in place of the method's.
    init : str, optional
        "paga" or a key of `obsm`, to start from in place of the estimator's `init`. It is scaled to
        suit the method.

    Returns
    -------
    estimator
        The estimator, fitted.

    Examples
    --------
    >>> import anndata, lowdim
    >>> adata = anndata.AnnData(np.random.default_rng(0).random((50, 5)))
    >>> model = embed_anndata(adata, lowdim.ClassicalMDS())
    >>> adata.obsm["X_cmds"].shape
    (50, 2)
    """
    check_anndata(adata, "adata")
    if estimator is not None and not isinstance(estimator, Embedding):
        raise ParameterError(f"estimator must be one of lowdim's; got {estimator!r}.")
    stored = StoredGraph.read(adata, neighbors_key) if neighbors_key or not use_rep else None
    stored = stored or StoredGraph()
    name, X = stored.features(adata, use_rep)
    model = _default_estimator(stored) if estimator is None else copy.copy(estimator)
    asked, method = model.get_params(deep=False), str(method_of(model))
    takes_graph = isinstance(model, GraphEmbedding) and not model._needs_distances()
    lays_out = takes_graph and stored.connectivities is not None
    if X is None and (use_rep or not lays_out):
        raise InputError(f"adata has no {name!r}. Choose use_rep from obsm: {list(adata.obsm)}.")

    with execution_context(model.n_jobs, model.verbose):
        given: dict[str, Any]
        if lays_out:
            _warn_of_unused(model, stored)
            given = {"affinities": stored.connectivities}
        else:
            if not use_rep:
                _refuse_to_undo(model, stored, name, X)
            given = {"neighbors": _neighbors(model, stored, bool(neighbors_key) or not estimator)}
        if init is not None:
            _set_start(model, adata, init, stored)
        model.fit(X, **given).set_params(**asked)
        has_diffmap = isinstance(model, DiffusionMap) and not key_added and len(model._points) > 1
        diffmap = _diffmap(model, X, **given) if has_diffmap else None

    params = {k: v for k, v in asked.items() if isinstance(v, int | float | str)}
    params |= {"init": init} if init else {}
    params |= {"a": model.a_, "b": model.b_} if hasattr(model, "a_") else {}
    is_stored = any(graph is not None for graph in given.values())
    adata.obsm[key_added or f"X_{method}"] = model.embedding_.copy()
    adata.uns[key_added or method] = {
        "params": {**params, "use_rep": name, "stored_neighbors": is_stored}
    }
    if diffmap:
        adata.uns["diffmap_evals"], adata.obsm["X_diffmap"] = diffmap
    if estimator is None:
        return model
    estimator.__dict__ = model.__dict__
    return estimator


def _default_estimator(stored: StoredGraph) -> UMAP:
    """A UMAP with the stored count and metric. scanpy counts a cell among its own neighbours."""
    metric, metric_params = stored.metric or ("euclidean", None)
    count = stored.n_neighbors - 1 if stored.params else stored.n_neighbors
    if stored.connectivities is None and (graph := stored.neighbor_graph()):
        count = _stored_k(graph)
    return UMAP(n_neighbors=count, metric=metric, metric_params=metric_params)


def _warn_of_unused(model: Any, stored: StoredGraph) -> None:
    """Warn of parameters that were set to ask for another graph than the stored one."""
    defaults = METHODS[str(method_of(model))].load()().get_params()
    names = [*_GRAPH_PARAMETERS, *["t"] * isinstance(model, SpectralEmbedding)]
    counts = stored.n_neighbors, stored.n_neighbors - 1
    names += ["n_neighbors"] * (getattr(model, "n_neighbors", None) not in counts)
    names += ["metric"] * (not _has_metric(model, stored))
    if unused := [
        f"{name}={getattr(model, name)!r}"
        for name in names
        if name in defaults and not np.array_equal(getattr(model, name), defaults[name])
    ]:
        warn(
            f"The map follows obsp[{stored.slot!r}], so {', '.join(unused)} did not shape its "
            "edges. To search anew, give use_rep, or run scanpy.pp.neighbors again."
        )


def _refuse_to_undo(model: Any, stored: StoredGraph, name: str, X: Any) -> None:
    """Refuse a method that works from the features, if the stored graph departs from them."""
    if stored.connectivities is None or stored.is_plain(X):
        return
    culprit = model._needs_distances() if isinstance(model, GraphEmbedding) else None
    raise InputError(
        f"{culprit or type(model).__name__} needs distances, and obsp[{stored.slot!r}] is not the "
        f"neighbour graph of {name!r}, as after a batch correction, which this map would undo. Use "
        f"UMAP, TSNE, PHATE or DiffusionMap, or give use_rep={name!r} to map that regardless."
    )


def _neighbors(model: Any, stored: StoredGraph, must_serve: bool) -> NeighborGraph | None:
    """The stored distances, if they have the model's metric and are enough. Warn if not.

    scanpy counts a cell among its own neighbours, so its 15 are 14 here, and serve for 15.
    """
    if (graph := stored.neighbor_graph()) is None:
        return None
    if not must_serve:
        if not (wanted := model._neighbors_wanted(len(graph.indices))):
            return None
        if _stored_k(graph) + 1 < wanted or not _has_metric(model, stored):
            if hasattr(model, "n_neighbors"):  # nobody expects a perplexity to be served
                warn(
                    f"The stored neighbours ({_stored_k(graph)} a cell, "
                    f"{stored.param('metric', 'euclidean')}) were not used, since the estimator "
                    f"asks for {wanted}, {model.metric}. New ones were found."
                )
            return None
    if getattr(model, "n_neighbors", None) == graph.n_neighbors + 1:
        model.n_neighbors = graph.n_neighbors
    return graph


def _stored_k(graph: NeighborGraph) -> int:
    """How many neighbours most cells have. In a subset of the cells, some have lost theirs."""
    return max(int(np.median((graph.indices >= 0).sum(axis=1))), 1)


def _has_metric(model: Any, stored: StoredGraph) -> bool:
    own = check_metric(model.metric, model.metric_params)
    return stored.metric is not None and check_metric(*stored.metric) == own


def _set_start(model: Any, adata: Any, init: Any, stored: StoredGraph) -> None:
    if not isinstance(model, NeighborEmbedding):
        raise ParameterError("init is for UMAP, TSNE, FaithfulMap and PaCMAP.")
    if not isinstance(init, str):
        raise ParameterError("init must be 'paga' or a key of obsm. Give the estimator an array.")
    model._settle_parameters()
    model.init = start_from(adata, init, stored.connectivities, model._settings)


def _diffmap(
    model: Any, X: Any, affinities: Any = None, neighbors: NeighborGraph | None = None
) -> tuple[Array, Array]:
    """The eigenvalues and the components of the walk that a fitted DiffusionMap followed."""
    count = max(LEAST_COMPONENTS, model.n_components + 1)
    if affinities is not None:
        return diffusion_components(check_affinities(affinities), model.alpha, count)
    nearest = model._load(check_input(X), neighbors) if neighbors else model._nearest
    weights = heat_kernel(lengths(nearest.knn_graph(model.n_neighbors_, None)), model._t, 0)[0]
    values, vectors = diffusion_components(weights, model.alpha, count)
    return values, vectors[nearest.points.unique.inverse]
