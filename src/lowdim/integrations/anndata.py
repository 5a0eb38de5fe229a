"""Maps of AnnData objects, read from and written to the slots that scanpy uses."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.data.metrics import check_metric
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.precomputed import stored
from lowdim.methods.base import Embedding
from lowdim.methods.registry import method_of
from lowdim.methods.umap import UMAP
from lowdim.neighbors.graph import NeighborGraph


def embed_anndata(
    adata: Any,
    estimator: Any = None,
    *,
    use_rep: str | None = None,
    neighbors_key: str | None = None,
    key_added: str | None = None,
) -> Any:
    """Fit a map of the cells, and store it where scanpy's plots look.

    Parameters
    ----------
    adata : AnnData
        It gains `obsm["X_umap"]` and `uns["umap"]`, or the same for "tsne", "isomap" and so on.
    estimator : one of lowdim's estimators, optional
        By default a UMAP that follows the stored neighbours, as `scanpy.tl.umap` does. Any other
        uses them if they are enough and have its metric.
    use_rep : str, optional
        "X" or a key of `obsm`, in which to search anew. By default it is what the stored
        neighbours were found in, or else "X_pca", or else "X".
    neighbors_key : str, optional
        The key of `uns` under which `scanpy.pp.neighbors` stored the neighbours that must be used.
    key_added : str, optional
        The key for both slots, in place of the method's.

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
    if not hasattr(adata, "obsm"):
        raise ParameterError(f"adata must be an AnnData object; got a {type(adata).__name__}.")
    if estimator is not None and not isinstance(estimator, Embedding):
        raise ParameterError(f"estimator must be one of lowdim's; got {estimator!r}.")
    graph, search = None, dict[str, Any]()
    if neighbors_key or use_rep is None:
        graph, search = _stored_neighbors(adata, neighbors_key)
    use_rep, X = _features(adata, use_rep, search)
    metric = search.get("metric", "euclidean")
    if estimator is None:
        is_whole = graph and _stored_k(graph) + 1 >= search.get("n_neighbors", 0)
        count = _stored_k(graph) if graph and is_whole else search.get("n_neighbors", 15)
        estimator = UMAP(n_neighbors=count, metric=metric if _is_metric(metric) else "euclidean")
        metric = estimator.metric  # the stored distances count, whatever they measure
    if graph and not neighbors_key and not _graph_serves(graph, metric, estimator):
        graph = None
    _fit(estimator, X, graph)
    method = str(method_of(estimator))
    simple = {k: v for k, v in estimator.get_params().items() if isinstance(v, int | float | str)}
    adata.obsm[key_added or f"X_{method}"] = estimator.embedding_.copy()
    adata.uns[key_added or method] = {
        "params": {**simple, "use_rep": use_rep, "stored_neighbors": graph is not None}
    }
    return estimator


def _stored_neighbors(adata: Any, key: str | None) -> tuple[NeighborGraph | None, dict[str, Any]]:
    """The kNN graph that `scanpy.pp.neighbors` left, and the arguments that it was given."""
    entry = adata.uns.get(key or "neighbors", {})
    slot = entry.get("distances_key", "distances")
    if (key or "neighbors") not in adata.uns or slot not in adata.obsp:
        if key:
            raise InputError(f"adata has no neighbours under {key!r}. Run scanpy.pp.neighbors.")
        return None, {}
    distances = sp.csr_array(adata.obsp[slot])
    # After a round trip through a file, a value may be an array of one.
    search = {
        k: np.ravel(v).tolist()[0] for k, v in entry.get("params", {}).items() if np.size(v) == 1
    }
    return NeighborGraph(*stored(Batch(distances, np.arange(adata.n_obs), True))), search


def _features(adata: Any, name: str | None, search: dict[str, Any]) -> tuple[str, Any]:
    """The name and the matrix of the representation to embed."""
    count = None if name else search.get("n_pcs")
    has_pca = "X_pca" in adata.obsm and count != 0
    name = name or search.get("use_rep") or ("X_pca" if has_pca else "X")
    if name == "X" and adata.X is not None:
        return name, adata.X[:] if adata.isbacked else adata.X
    if name not in adata.obsm:
        raise InputError(f"adata has no {name!r}. Choose use_rep from obsm: {list(adata.obsm)}.")
    return name, np.asarray(adata.obsm[name])[:, :count] if count else adata.obsm[name]


def _stored_k(graph: NeighborGraph) -> int:
    """How many neighbours most cells have. In a subset of the cells, some have lost theirs."""
    return int(np.median((graph.indices >= 0).sum(axis=1)))


def _is_metric(name: Any) -> bool:
    """Whether lowdim knows this name as a metric on features."""
    try:
        return check_metric(name, None)[0] != "precomputed"
    except ParameterError:
        return False


def _graph_serves(graph: NeighborGraph, metric: Any, estimator: Any) -> bool:
    """Whether the stored graph has the estimator's metric and enough neighbours. Warn if not."""
    wanted = estimator._neighbors_wanted(len(graph.indices))
    if not wanted:
        return False
    own = check_metric(estimator.metric, estimator.metric_params)
    if _stored_k(graph) + 1 >= wanted and _is_metric(metric) and check_metric(metric, None) == own:
        return True
    if hasattr(estimator, "n_neighbors"):  # nobody expects t-SNE to use them
        warn(
            f"The stored neighbours ({_stored_k(graph)} a cell, {metric}) were not used, since the "
            f"estimator asks for {wanted}, {estimator.metric}. New ones were found."
        )
    return False


def _fit(estimator: Any, X: Any, graph: NeighborGraph | None) -> None:
    """Fit the estimator, on the stored graph if there is one.

    scanpy counts a cell among its own neighbours, so its 15 are 14 here, and serve for 15.
    """
    asked = getattr(estimator, "n_neighbors", None)
    if graph is None or asked != graph.n_neighbors + 1:
        estimator.fit(X, neighbors=graph)
        return
    try:
        estimator.set_params(n_neighbors=graph.n_neighbors).fit(X, neighbors=graph)
    finally:
        estimator.set_params(n_neighbors=asked)
