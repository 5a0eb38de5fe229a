"""Query cells in the space of a reference's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.matrices import as_dense
from lowdim.core.sampling import draw, evenly
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.integrations.scanpy.stored import representation
from lowdim.linalg.products import rowwise_product
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.novelty import novelty_of

_CHECKED_CELLS = 256  # of the reference, whose stored components its genes must give again
_MOST_MISFIT = 0.05  # of the components' spread
_COMPARED_CELLS = 50_000  # of the reference, for novelty; an atlas's genes would not fit in memory
_BATCH_CELLS = 1 << 24  # of the query's matrix, which bounds its copies
_OR_USE_REP = "If the query's obsm holds its cells in that space, name that key in use_rep."


@dataclass(frozen=True)
class Projection:
    """The reference's PCA, with both sides' expression of the genes that it was taken of."""

    reference: Any
    reference_columns: Array
    query: Any
    query_columns: Array
    loadings: Array
    offset: Array

    @classmethod
    def build(cls, query: Any, reference: Any, width: int) -> "Projection":
        """Match the genes, and find the reference's centre, which scanpy does not store.

        It is what separates some cells' products from their stored scores. That also holds if the
        reference is a subset of the cells that the PCA saw.
        """
        if "PCs" not in reference.varm or "X_pca" not in reference.obsm:
            raise InputError(f"The reference has no varm['PCs'] to project on. {_OR_USE_REP}")
        loadings = np.nan_to_num(np.asarray(reference.varm["PCs"], np.float64)[:, :width])
        genes = np.flatnonzero(loadings.any(axis=1))
        layer = reference.uns.get("pca", {}).get("params", {}).get("layer")
        X, sample = (
            _expression(reference, layer, "reference"),
            evenly(_CHECKED_CELLS, len(reference)),
        )
        scores = np.asarray(reference.obsm["X_pca"], np.float64)[sample, :width]
        offsets = _products(X[sample], genes, loadings[genes]) - scores
        misfit, spread = (np.linalg.norm(values.std(axis=0)) for values in (offsets, scores))
        if not misfit <= _MOST_MISFIT * spread:
            raise InputError(
                "The reference's genes and varm['PCs'] do not give its X_pca, so one has changed "
                f"since scanpy.pp.pca ran, and the query cannot be projected. {_OR_USE_REP}"
            )
        own = _expression(query, layer, "query"), _gene_columns(query, reference.var_names[genes])
        return cls(X, genes, *own, loadings[genes], offsets.mean(axis=0))

    def scores(self) -> Array:
        """The query's principal components."""
        return _products(self.query, self.query_columns, self.loadings) - self.offset

    def novelty(self) -> Array:
        """The query's novelty among the genes.

        The components would hide a new kind of cell, which differs along axes that they lack.
        """
        sample = draw(_COMPARED_CELLS, self.reference.shape[0], 0)
        known = check_input(self.reference[sample][:, self.reference_columns])
        nearest = NearestNeighbors.build(Points.from_input(known, "euclidean", None))
        out = np.zeros(self.query.shape[0])
        for start in range(0, len(out), size := max(_BATCH_CELLS // self.query.shape[1], 1)):
            data = check_input(self.query[start : start + size][:, self.query_columns])
            if len(new := np.flatnonzero(nearest.points.find(data) < 0)):
                out[start + new] = novelty_of(nearest, data, new)
        return out


def stored_features(query: Any, reference: Any, fitted: str, name: str, width: int) -> Any:
    """The query's representation `name`, with the columns of the reference's `fitted`."""
    if (X := representation(query, name)) is None:
        raise InputError(
            f"The query has no {name!r}. The map was fitted in {fitted!r}. {_OR_USE_REP}"
        )
    if name == fitted == "X":
        return X[:, _gene_columns(query, reference.var_names)]
    stored = reference.obsm.get(fitted)
    is_cut = stored is not None and width < stored.shape[1] == X.shape[1]  # by `n_pcs`
    return np.asarray(X)[:, :width] if is_cut else X


def _expression(adata: Any, layer: str | None, role: str) -> Any:
    """The matrix that a PCA read. That of a backed object stays on disk."""
    X = adata.X if layer is None else adata.layers.get(layer)
    if X is None:
        lack = "X" if layer is None else f"layers[{layer!r}]"
        raise InputError(f"The {role} has no {lack}, which the PCA was taken of. {_OR_USE_REP}")
    return X


def _products(X: Any, columns: Array, loadings: Array) -> Array:
    """X[:, columns] @ loadings, in blocks, with the same bits for a row in any company."""
    size = max(_BATCH_CELLS // X.shape[1], 1)
    blocks = (as_dense(X[start : start + size][:, columns]) for start in range(0, X.shape[0], size))
    return np.concatenate([rowwise_product(block, loadings) for block in blocks])


def _gene_columns(query: Any, genes: Any) -> Array:
    """Where the query has each of some genes."""
    if query.var_names.equals(genes):
        return np.arange(len(genes))
    if not (query.var_names.is_unique and genes.is_unique):
        raise InputError("Genes cannot be matched, as var_names repeat. Make them unique in both.")
    columns = query.var_names.get_indexer(genes)
    if len(missing := genes[columns < 0]):
        raise InputError(
            f"The query lacks {len(missing)} of the {len(genes)} genes that the map rests on, such "
            f"as {missing[0]!r}. Process the reference again, on the genes that both have."
        )
    return columns
