"""New groups: new points that keep to themselves, unlike those that mix with the old ones."""

import numpy as np

from lowdim.core.types import Array
from lowdim.graph.components import connected_components, members_of, subgraph
from lowdim.graph.edges import directed, symmetrized

_NEIGHBORS = 8  # of a point, among which the old ones are counted
_SMOOTHINGS = 3  # rounds of averaging among new neighbours, since so few counts are noisy
_APART = 0.5  # of the share of old neighbours that its old neighbours have
_LEAST_GROUP = 5  # fewer points take no room to speak of


def new_groups(neighbors: Array, n_old: int) -> list[Array]:
    """The members of each new group, from the largest. The points from `n_old` on are new.

    A point is in one if far fewer of its neighbours are old than of its old neighbours'. Having few
    old neighbours is not enough: a batch may just hold many more rows of a known kind.
    """
    neighbors = neighbors[:, :_NEIGHBORS]
    graph = directed(neighbors, np.ones(neighbors.shape, np.float32))
    is_old, degrees = np.arange(len(neighbors)) < n_old, np.diff(graph.indptr).clip(1)
    shares, lists = graph @ is_old / degrees, graph[n_old:]
    values = np.c_[shares[n_old:], lists @ (shares * is_old) / degrees[n_old:]]
    among_new = symmetrized(lists[:, n_old:], 1.0)
    for _ in range(_SMOOTHINGS):
        values = (values + among_new @ values) / (1 + among_new.sum(axis=1))[:, None]
    own, weighted = values.T  # the old neighbours' share is weighted / own
    if not (apart := np.flatnonzero((own == 0) | (own**2 < _APART * weighted))).size:
        return []
    groups = members_of(connected_components(subgraph(among_new, apart)))
    return [n_old + apart[members] for members in groups if len(members) >= _LEAST_GROUP]
