"""Hops: a point whose neighbours have gathered elsewhere in the map goes to them at once.

Short steps would never take it there, and long ones would shake the whole map.
"""

from functools import partial

import numpy as np

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_graph
from lowdim.layout.spacing import spacing
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for

_NEAR = 3.0  # spacings, within which all places count as about equally near a neighbour
_SHORTEST = 3.0  # of those; a shorter way is left to the layout
_CANDIDATES, _STRONG = 6, 0.4  # neighbours that are tried, and their least share of the top weight
_LEAST_GAIN = 0.5  # in the mean logarithm of the squared distances
_MOST_SHARE = 0.1  # of the old points, so that the median one stays
_SCATTER = 0.5  # spacings, since points that coincide do not push each other
_BLOCK = 2048  # points, enough to be worth a thread


def hop(Y: Array, graph: Sparse, n_old: int, seed: int) -> None:
    """Move some points, in place, next to the neighbour at which their edges are shortest."""
    unit, gains, targets = spacing(Y), np.zeros(len(Y)), np.arange(len(Y))
    search = partial(_best, csr_graph(graph), Y / (_NEAR * unit or 1), gains, targets)
    parallel_for(search, len(Y), _BLOCK)
    least = np.full(len(Y), _LEAST_GAIN)
    least[:n_old] = max(np.quantile(gains[:n_old], 1 - _MOST_SHARE), _LEAST_GAIN)
    places = Y[targets[gains > least]]
    scatter = np.random.default_rng(seed).normal(0, _SCATTER * unit, places.shape)
    Y[gains > least] = places + scatter


@inlined
def _cost(graph: CSR, Y: Array, point: int, at: int) -> float:
    """Σ w ln(1 + d²) over a point's edges, if it stood where the point `at` does."""
    cost = 0.0
    for entry in range(graph.indptr[point], graph.indptr[point + 1]):
        squared = 1.0
        for axis in range(Y.shape[1]):
            squared += (Y[at, axis] - Y[graph.indices[entry], axis]) ** 2
        cost += graph.data[entry] * np.log(np.float32(squared))
    return cost


@jit
def _best(graph: CSR, Y: Array, gains: Array, targets: Array, start: int, stop: int) -> None:
    """Write some points' best neighbours, and by how much their mean cost would fall there."""
    for point in range(start, stop):
        first, last, total, top = graph.indptr[point], graph.indptr[point + 1], 1e-30, 0.0
        for entry in range(first, last):
            total, top = total + graph.data[entry], max(top, graph.data[entry])
        own, tried = _cost(graph, Y, point, point), 0
        for entry in range(first, last):
            other, squared = graph.indices[entry], 0.0
            for axis in range(Y.shape[1]):
                squared += (Y[point, axis] - Y[other, axis]) ** 2
            if tried == _CANDIDATES or graph.data[entry] < _STRONG * top or squared < _SHORTEST**2:
                continue
            gain, tried = (own - _cost(graph, Y, point, other)) / total, tried + 1
            if gain > gains[point]:
                gains[point], targets[point] = gain, other
