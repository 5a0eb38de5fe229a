"""A weighted graph that the caller gives to `fit`, in place of affinities from distances."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.fuzzy import LEAST_WEIGHT
from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.remote import is_remote
from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.core.validation import check_input
from lowdim.graph.components import connected_components
from lowdim.graph.edges import heads_of, with_weights
from lowdim.linalg.eigen import with_columns
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NARROW_EDGES
from lowdim.runtime.memory import require_memory

_EDGE_BYTES = 80  # an edge and its reverse in float64, with the copies that checking makes
_RING = 1.15  # times the map's radius
_KEEP_FEWER = "Keep only each row's strongest edges, in a sparse matrix."
# The test of whether a matrix holds distances
_FULL = 0.9  # of the pairs have a weight; a bipartite graph has at most about half
_SAMPLED_ROWS = 256
_LEAST_APART = 3  # times the top weight; a kernel reaches about 1, by the loss of its diagonal
_MOST_TOGETHER = 0.25  # of that; it is 0 for Euclidean distances, and small for others


def check_affinities(affinities: Any) -> Sparse:
    """A private copy of a weighted graph: symmetric, without loops, and with a top weight of 1.

    Its rows are sorted, so that the same weights give the same bits however they were stored.
    """
    graph = _as_graph(affinities)
    heads = heads_of(graph)
    _check_weights(graph, heads)
    graph = with_weights(graph, graph.data * (heads != graph.indices))
    if not graph.nnz:
        raise InputError("affinities links no two rows: all weights off its diagonal are 0.")
    graph.data /= graph.data.max()  # first, so that no sum overflows
    graph = graph + graph.T.tocsr()
    graph.data /= graph.data.max()
    _refuse_distances(graph)
    return _without_negligible(graph)


def components_of(graph: Sparse, policy: str = "keep") -> Array:
    """Each row's connected component, with the warning or error that `disconnected` asks for."""
    labels = connected_components(graph)
    if not labels.any():
        return labels
    fault = f"The graph of affinities falls into {labels.max() + 1} connected components"
    if len(isolated := np.flatnonzero(np.diff(graph.indptr) == 0)):
        fault += f", {len(isolated)} of them rows without an edge, such as row {isolated[0]}"
    if policy == "error":
        raise InputError(f"{fault}. Link them, or disconnected='keep' embeds each alone.")
    outcome = "Each is laid out, but the gaps between them say nothing"
    if policy == "largest":
        outcome = "Only the largest is embedded, and the other rows are NaN"
    warn(f"{fault} (see component_labels_). {outcome}.")
    return labels


def set_aside(Y: Array, graph: Sparse) -> Array:
    """A map with its rows that have no edge in a ring around it, or past the end of a line.

    Nothing draws such a row anywhere, so a cluster may grow over it, and seem to hold it.
    """
    if not (is_alone := np.diff(graph.indptr) == 0).any():
        return Y
    linked, turns = Y[~is_alone], np.linspace(0, 1, is_alone.sum(), endpoint=False)
    center = (linked.min(axis=0) + linked.max(axis=0)) / 2
    radius = _RING * np.linalg.norm(linked - center, axis=1).max()
    ring = np.c_[np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]
    offsets = with_columns(ring, Y.shape[1]) if Y.shape[1] > 1 else 1 + (_RING - 1) * turns[:, None]
    Y[is_alone] = center + radius * offsets
    return Y


def joint_probabilities(graph: Sparse) -> Sparse:
    """t-SNE's P, which sums to 1, from each row's weights taken as its p(j | i).

    Every row is pushed alike, so one whose edges were all light would drift off its neighbours.
    """
    return _by_rows(graph, graph.sum(axis=1) * np.count_nonzero(np.diff(graph.indptr)))


def by_strongest(graph: Sparse) -> Sparse:
    """Each weight as a share of its row's strongest, as in a kernel whose width adapts."""
    return _by_rows(graph, _strongest(graph))


def _by_rows(graph: Sparse, divisors: Array) -> Sparse:
    """A symmetric graph with each row divided, and then averaged with its transpose."""
    factors = 0.5 / divisors[heads_of(graph)] + 0.5 / divisors[graph.indices]
    return with_weights(graph, (graph.data * factors).astype(graph.dtype))


def _strongest(graph: Sparse) -> Array:
    return graph.max(axis=1).toarray().ravel()


def _as_graph(affinities: Any) -> Sparse:
    """A square matrix of any kind as a canonical CSR array of float64, which shares no memory."""
    if isinstance(affinities, NeighborGraph):
        raise ParameterError("A NeighborGraph holds distances. Pass it as neighbors=.")
    if is_remote(affinities):
        raise InputError("affinities must be in this process. Call its compute() first.")
    if isinstance(affinities, str) or np.isscalar(affinities):
        raise ParameterError(f"affinities must be a square matrix of weights; got {affinities!r}.")
    W = check_input(affinities, "affinities").values
    if W.shape[0] != W.shape[1]:
        raise InputError(f"affinities must be a square matrix; its shape is {W.shape}.")
    count = W.nnz if sp.issparse(W) else int(np.count_nonzero(W))
    work = f"A graph with {count:,} edges"
    if count >= NARROW_EDGES:
        raise InputError(f"{work} is too large: a fit takes {NARROW_EDGES:,}. {_KEEP_FEWER}")
    require_memory(_EDGE_BYTES * count, work, _KEEP_FEWER)
    graph = W if sp.issparse(W) else sp.csr_array(W.astype(np.float64, copy=False))
    pattern = graph.indices.astype(np.int32, copy=False), graph.indptr.astype(np.int32)
    return sp.csr_array((graph.data, *pattern), graph.shape)


def _check_weights(graph: Sparse, heads: Array) -> None:
    """Refuse a weight that is negative or not finite, and name its cell."""
    if (is_valid := np.isfinite(graph.data) & (graph.data >= 0)).all():
        return
    entry = int(is_valid.argmin())
    found = "a missing value (NaN)" if np.isnan(graph.data[entry]) else f"{graph.data[entry]:g}"
    raise InputError(
        f"affinities holds {found} at row {heads[entry]}, column {graph.indices[entry]}. "
        "A weight must be finite and not negative, and 0 is no edge."
    )


def _refuse_distances(graph: Sparse) -> None:
    """Refuse a full matrix whose weight lies between groups of rows, and hardly within any.

    Centred, such a matrix has large negative eigenvalues and no large positive one, which is the
    reverse of a kernel. Distances to the nearest rows alone cannot be told from weights.
    """
    if graph.nnz < _FULL * (size := graph.shape[0]) * (size - 1):
        return
    rows = draw(_SAMPLED_ROWS, size, 0)
    sample = graph[rows][:, rows].toarray()
    means = sample.mean(axis=0)
    values = np.linalg.eigvalsh(sample - means - means[:, None] + means.mean())
    apart, together = -values[0], values[-1]
    if apart > _LEAST_APART * sample.max() and together < _MOST_TOGETHER * apart:
        raise InputError(
            "affinities holds distances, by the look of it: it is largest between rows that are "
            "least alike. Pass distances as X, with metric='precomputed'."
        )


def _without_negligible(graph: Sparse) -> Sparse:
    """Drop the edges that are nothing to either end, and keep the others clear of underflow.

    A dense Gaussian kernel is full of the former, and a floor alone would make them all equal.
    """
    if graph.data.min() >= LEAST_WEIGHT:
        return graph
    strongest = _strongest(graph)
    is_felt = graph.data >= LEAST_WEIGHT * np.minimum(
        strongest[heads_of(graph)], strongest[graph.indices]
    )
    return with_weights(graph, graph.data.clip(min=LEAST_WEIGHT) * (is_felt & (graph.data > 0)))
