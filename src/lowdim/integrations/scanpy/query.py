"""Query cells in a reference's map, with the reference's labels and their own novelty."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.fuzzy import smooth_knn
from lowdim.core.errors import InputError, ParameterError
from lowdim.core.types import Array, Sparse
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.data.spaces.raw import RawFeatures
from lowdim.graph.edges import directed
from lowdim.integrations.scanpy.projection import Projection, stored_features
from lowdim.integrations.scanpy.stored import check_anndata
from lowdim.methods.base import Embedding
from lowdim.methods.registry import method_of
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.runtime.parallel import execution_context

_VOTERS = 15  # neighbours, as many as UMAP's by default
_BATCH_ROWS = 8192  # bounds the working copy of the query's features


def place_anndata(
    query: Any,
    reference: Any,
    estimator: Any,
    *,
    labels: str | Sequence[str] = (),
    use_rep: str | None = None,
    key_added: str | None = None,
) -> None:
    """Place query cells in the map of a reference, and carry its labels over to them.

    It does the work of `scanpy.tl.ingest` for any method. No cell's result depends on the other
    query cells, and no batch effect between query and reference is corrected.

    Parameters
    ----------
    query : AnnData
        It gains the map's slot in `obsm`, and `obs["novelty"]`, which is above 1 for about one in
        20 cells like the reference's. Far above 1, a cell's place and labels are guesses.
    reference : AnnData
        The cells that `embed_anndata` mapped. It is not changed.
    estimator : one of lowdim's estimators
        What `embed_anndata` returned for them.
    labels : str or list of str, default=()
        Columns of `reference.obs`. Each gives `query.obs[f"{label}_predicted"]`: the weighted vote
        of the 15 nearest reference cells, whose winning share is `f"{label}_confidence"`. A column
        of floats gives their weighted mean.
    use_rep : str, optional
        "X" or a key of `query.obsm`, which holds the query in the space of the fitted features. By
        default it is the reference's key, but for "X_pca" the query's genes are projected on the
        reference's components, and novelty is measured among those genes.
    key_added : str, optional
        The key that `embed_anndata` was given, if any.

    Examples
    --------
    >>> import anndata, lowdim
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> reference, query = anndata.AnnData(X[::2], {"kind": y[::2]}), anndata.AnnData(X[1::50])
    >>> place_anndata(query, reference, lowdim.embed_anndata(reference), labels="kind")
    >>> query.obsm["X_umap"].shape, query.obs["kind_predicted"].tolist()
    ((3, 2), [0, 1, 2])
    """
    check_anndata(query, "query")
    check_anndata(reference, "reference")
    if not isinstance(estimator, Embedding):
        raise ParameterError(f"estimator must be what embed_anndata returned; got {estimator!r}.")
    estimator._require_rows("place_anndata")
    method = str(method_of(estimator))
    slot, params = key_added or f"X_{method}", reference.uns.get(key_added or method, {})
    fitted_rep = params.get("params", {}).get("use_rep")
    Y = reference.obsm.get(slot)
    if not fitted_rep or Y is None or not np.array_equal(Y, estimator.embedding_, equal_nan=True):
        raise InputError(
            f"The reference's obsm[{slot!r}] is not this estimator's map. Give the cells that "
            "embed_anndata mapped, in their order, with its result and its key_added."
        )
    if not query.n_obs:
        raise InputError("The query has no cells.")
    labels = [labels] if isinstance(labels, str) else list(labels)
    if missing := [name for name in labels if name not in reference.obs]:
        raise InputError(f"The reference's obs has no {missing[0]!r}: {list(reference.obs)}.")

    name, width = str(fitted_rep), estimator.n_features_in_
    with execution_context(estimator.n_jobs, estimator.verbose):
        if name == "X_pca" and use_rep is None:  # the query's own usually has axes of its own
            projection = Projection.build(query, reference, width)
            X, novelty = projection.scores(), projection.novelty()
        else:
            X = stored_features(query, reference, name, use_rep or name, width)
            novelty = estimator.novelty(X)
        weights = _votes(estimator, X) if labels else None
    placed, columns = np.asarray(estimator.transform(X)), {"novelty": novelty}
    for name in labels:
        carried = _carried(reference.obs[name], weights)
        columns |= {f"{name}_{suffix}": values for suffix, values in carried.items()}
    query.obsm[slot] = placed
    for name, values in columns.items():
        query.obs[name] = values


def _votes(estimator: Embedding, X: Any) -> Sparse:
    """The weight of each fitted row for each row of X. Equal fitted rows share one vote."""
    nearest, unique, data, blocks = estimator._nearest, estimator._points.unique, check_input(X), []
    if isinstance(space := nearest.points.space, RawFeatures):  # a kernel's rows have no metric
        nearest = NearestNeighbors.build(
            Points.from_input(check_input(space.rows), "euclidean", None)
        )
    points = nearest.points
    everyone = np.arange(data.values.shape[0])
    for rows in np.split(everyone, everyone[_BATCH_ROWS::_BATCH_ROWS]):
        found = nearest.query(points.encode(data, rows), _VOTERS)
        blocks.append(directed(found.indices, smooth_knn(found.distances, 1.0), len(points)))
    inverse = unique.inverse
    shares = sp.csr_array((1 / unique.counts[inverse], (inverse, np.arange(len(inverse)))))
    return sp.vstack(blocks, "csr") @ shares


def _carried(column: Any, weights: Sparse) -> dict[str, Any]:
    """What a column's values become, by the suffix of their names. Missing ones have no vote."""
    is_known = column.notna().to_numpy()
    totals = weights @ is_known
    totals[totals == 0] = np.nan
    if column.dtype.kind == "f":
        return {"predicted": weights @ column.to_numpy(np.float64, na_value=0) / totals}
    classes, known = column.astype("category").array, np.flatnonzero(is_known)
    shape = len(column), max(len(classes.categories), 1)
    votes = weights @ sp.csr_array((np.ones(len(known)), (known, classes.codes[known])), shape)
    winners: Array = np.where(np.isnan(totals), -1, votes.argmax(axis=1))
    return {
        "predicted": type(classes).from_codes(winners, dtype=classes.dtype),
        "confidence": np.minimum(votes.max(axis=1).toarray().ravel() / totals, 1),
    }
