"""The strong edges of t-SNE's affinities, most of which weigh next to nothing."""

from functools import singledispatch

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.graph.components import connected_components
from lowdim.graph.edges import heads_of, only, symmetrized
from lowdim.runtime.parallel import parallel_for

_BACKBONE = 0.9  # of their row's mean weight: about as many edges as the perplexity
_SAMPLE = 256  # rows
_BLOCK = 4096  # rows, which bounds a thread's temporary arrays


def strong_edges(P: Sparse, share: float) -> Array:
    """A mask of the edges that weigh at least `share` times their row's mean."""

    def work(start: int, stop: int) -> Array:
        bounds = P.indptr[start : stop + 1]
        weights, degrees = P.data[bounds[0] : bounds[-1]], np.diff(bounds)
        starts, degrees = bounds[:-1][degrees > 0] - bounds[0], degrees[degrees > 0]
        means = np.add.reduceat(weights, starts) / degrees.astype(np.float32)
        return weights >= np.repeat(means * np.float32(share), degrees)

    return np.concatenate(parallel_for(work, P.shape[0], _BLOCK))


def weak_limit(P: Sparse, share: float) -> float:
    """The share of their row's mean below which edges together have this share of the weight."""
    linked = np.flatnonzero(np.diff(P.indptr))
    if not len(linked):
        return 0.0
    rows = P[linked[evenly(_SAMPLE, len(linked))]]
    ratios = rows.data / (rows.sum(axis=1) / np.diff(rows.indptr))[heads_of(rows)]
    return float(np.quantile(ratios, share, method="inverted_cdf", weights=rows.data))


@singledispatch
def strong_graph(P: Sparse, share: float) -> Sparse:
    """The mean of the strong edges of a symmetric P and of their reverses."""
    return symmetrized(only(P, strong_edges(P, share)), 0.5)


def backbone(P: Sparse, labels: Array) -> Sparse:
    """P's strong edges, unless they would split one of the connected components in `labels`.

    The weak ones reach across the folds of a sheet, and would hide that it is one.
    """
    strong = strong_graph(P, _BACKBONE)
    return strong if connected_components(strong).max() == labels.max() else P
