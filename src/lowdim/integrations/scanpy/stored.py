"""The graph that `scanpy.pp.neighbors`, or a tool in its place, stored; and what it was made of."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.given import check_affinities
from lowdim.core.errors import InputError, ParameterError
from lowdim.core.sampling import draw
from lowdim.core.validation import check_input
from lowdim.data.metrics import check_metric
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.precomputed import stored
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors

_FEW_GENES = 50  # up to so many, scanpy searches X itself even if there is an X_pca
_DEFAULT_COUNT = 15  # scanpy's
# The test of whether a graph is just the neighbours in some features
_SAMPLED_EDGES = 1000
_REACH = 2  # times the stored count; an approximate search lists few cells beyond that rank
# Of the weight, which must lie within that reach. Neighbours in 30 of 50 components leave more
# there, and a graph that joins batches which would lie apart leaves about 0.8 or less.
_PLAIN_SHARE = 0.9


@dataclass(frozen=True)
class StoredGraph:
    """One entry of neighbours. Either matrix may be missing, and both are if there is none."""

    slot: str = ""  # the connectivities' key in `obsp`
    connectivities: Any = None
    distances: Any = None
    params: dict[str, Any] | None = None  # of the search, with scalars for arrays of one

    @classmethod
    def read(cls, adata: Any, key: str | None) -> "StoredGraph":
        """The entry that scanpy's own tools take under this `neighbors_key`."""
        entry, kinds = adata.uns.get(key or "neighbors", {}), ("connectivities", "distances")
        slots = list(kinds)
        if key not in (None, "neighbors"):
            slots = [str(entry.get(f"{kind}_key", f"{key}_{kind}")) for kind in kinds]
        if not any(slot in adata.obsp for slot in slots):
            if key:
                raise InputError(f"adata has no neighbours under {key!r}. Run scanpy.pp.neighbors.")
            return cls()
        given = entry.get("params", {})
        params = {k: np.ravel(v).tolist()[0] for k, v in given.items() if np.size(v) == 1}
        return cls(slots[0], adata.obsp.get(slots[0]), adata.obsp.get(slots[1]), params)

    def param(self, name: str, default: Any = None) -> Any:
        return (self.params or {}).get(name, default)

    @property
    def n_neighbors(self) -> int:
        """The count that was asked for, which includes the cell itself."""
        return max(int(self.param("n_neighbors", _DEFAULT_COUNT)), 2)

    @property
    def metric(self) -> tuple[str, dict[str, Any] | None] | None:
        """The metric and its arguments, or None unless lowdim knows them as one on features."""
        name, arguments = self.param("metric", "euclidean"), self.param("metric_kwds") or None
        try:
            return None if check_metric(name, arguments)[0] == "precomputed" else (name, arguments)
        except ParameterError:
            return None

    def neighbor_graph(self) -> NeighborGraph | None:
        """The stored distances as neighbour lists."""
        if self.distances is None:
            return None
        distances = sp.csr_array(self.distances)
        return NeighborGraph(*stored(Batch(distances, np.arange(distances.shape[0]), True)))

    def features(self, adata: Any, name: str | None) -> tuple[str, Any]:
        """The name and the matrix of a representation: by default the one that was searched.

        The matrix is None if `adata` lacks it.
        """
        count = None if name else self.param("n_pcs")
        is_small = self.params and adata.X is not None and adata.n_vars <= _FEW_GENES
        has_pca = "X_pca" in adata.obsm and count != 0 and not is_small
        # A graph that merges modalities records a mapping of them.
        name = str(name or self.param("use_rep") or ("X_pca" if has_pca else "X"))
        X = representation(adata, name)
        return name, np.asarray(X)[:, :count] if count and name in adata.obsm else X

    def is_plain(self, X: Any) -> bool:
        """Whether the connectivities only link neighbours in X, so that they correct nothing."""
        if not self.connectivities.sum():  # a small subset may have lost every edge
            return True
        graph = check_affinities(self.connectivities).tocoo()
        points = Points.from_input(check_input(X), *(self.metric or ("euclidean", None)))
        sample = draw(_SAMPLED_EDGES, graph.nnz, 0)
        heads, tails = (points.unique.inverse[ends[sample]] for ends in graph.coords)
        count = self.n_neighbors
        if self.param("method") == "gauss" or self.param("n_neighbors") is None:
            count = max(count, graph.nnz // graph.shape[0] // 2)  # no count need bound these edges
        if (k := min(_REACH * count, len(points) - 1)) == 0:
            return False
        found = NearestNeighbors.build(points).query(points.batch(np.r_[heads, tails]), k, True)
        reach = found.kth_distance.reshape(2, -1).max(axis=0)
        lengths = points.space.measure(points.batch(heads), tails[:, None].astype(np.int32))[:, 0]
        is_near = (lengths <= reach) | np.isclose(lengths, reach)
        return bool(np.average(is_near, weights=graph.data[sample]) >= _PLAIN_SHARE)


def check_anndata(adata: Any, name: str) -> None:
    if not hasattr(adata, "obsm"):
        raise ParameterError(f"{name} must be an AnnData object; got a {type(adata).__name__}.")


def representation(adata: Any, name: str) -> Any:
    """The matrix that `use_rep` names, or None."""
    if name == "X" and adata.X is not None:
        return adata.X[:] if adata.isbacked else adata.X
    return adata.obsm.get(name)
