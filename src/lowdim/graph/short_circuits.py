"""Short circuits: edges that jump between two folds of a curved manifold.

Edges of the usual length are trusted. Any other edge is accepted once accepted edges join its
ends in a few hops. An edge that is left over closes a long loop on weak evidence.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree

from lowdim.core.types import Array, Sparse
from lowdim.graph.components import connected_components
from lowdim.graph.edges import csr_pattern, heads_of, with_weights
from lowdim.runtime.jit import jit

_TRUSTED = 1.25  # times the usual length. Less, and cracks run through evenly sampled sheets.
# The hops allowed, in turn: short searches are cheap, and leave few edges open. Holes left by
# sampling are narrower than the last, and a turn of a roll is longer.
_HOPS = (2, 3, 7)
# In mean degrees. A search that meets more points than a sheet has within reach is in no thin
# manifold, so its edges are accepted.
_MOST_VISITED = 60


def short_circuits(graph: Sparse) -> Array:
    """Mark the suspect entries of a symmetric, sorted graph of lengths.

    Removing them splits no connected component.
    """
    if not graph.nnz:
        return np.zeros(0, bool)
    heads, tails, degrees = heads_of(graph), graph.indices, np.diff(graph.indptr)
    # A point's spacing is the mean length of the edges around it and around its neighbours.
    adjacency = with_weights(graph, np.ones(graph.nnz))
    spacing = adjacency @ graph.sum(axis=1) / (adjacency @ degrees).clip(min=1)
    accepted = graph.data <= _TRUSTED * np.minimum(spacing[heads], spacing[tails])
    mirror = with_weights(graph, np.arange(1, graph.nnz + 1)).T.tocsr().data - 1

    # The shortest edges that join the trusted edges' components are needed, whatever else they are.
    components = connected_components(with_weights(graph, accepted))
    joining = np.flatnonzero(components[heads] < components[tails])
    joining = joining[np.argsort(graph.data[joining], kind="stable")]
    needed = joining[_spanning(components[heads[joining]], components[tails[joining]])]
    accepted[needed] = accepted[mirror[needed]] = True

    arrays = *csr_pattern(graph), mirror.astype(np.int64)
    for hops in _HOPS:
        while _accept_near(*arrays, accepted, hops, _MOST_VISITED * int(degrees.mean() + 1)):
            pass
    return ~accepted


def _spanning(heads: Array, tails: Array) -> Array:
    """The positions of a minimum spanning forest's edges, among edges sorted by length."""
    size = tails.max(initial=0) + 1
    first = np.unique(heads * size + tails, return_index=True)[1]
    ends = heads[first].astype(np.int32), tails[first].astype(np.int32)
    return (
        minimum_spanning_tree(sp.csr_array((first + 1.0, ends), (size, size))).data.astype(int) - 1
    )


@jit
def _accept_near(
    indptr: Array, tails: Array, mirror: Array, accepted: Array, hops: int, most: int
) -> bool:
    """Accept each open edge whose ends are within `hops` accepted edges, by breadth-first search.

    Return whether any was accepted. `mirror` gives each edge's reverse.
    """
    size, changed = len(indptr) - 1, False
    seen_from, wanted_by = np.full(size, -1, np.int32), np.full(size, -1, np.int32)
    queue = np.empty(size, np.int32)
    for point in range(size):
        open_edges = 0
        for edge in range(indptr[point], indptr[point + 1]):
            if not accepted[edge]:
                wanted_by[tails[edge]] = point
                open_edges += 1
        if not open_edges:
            continue
        queue[0], seen_from[point], done, count = point, point, 0, 1
        for _ in range(hops):
            level_end = count
            while done < level_end and open_edges and count <= most:
                for edge in range(indptr[queue[done]], indptr[queue[done] + 1]):
                    if accepted[edge] and seen_from[tails[edge]] != point:
                        queue[count], seen_from[tails[edge]] = tails[edge], point
                        count += 1
                        open_edges -= wanted_by[tails[edge]] == point
                done += 1
        for edge in range(indptr[point], indptr[point + 1]):
            if not accepted[edge] and (seen_from[tails[edge]] == point or count > most):
                accepted[edge] = accepted[mirror[edge]] = changed = True
    return changed
