"""Neighbour lists as sparse matrices."""

import numpy as np
import scipy.sparse as sp

from lowdim.core.distinct import Distinct
from lowdim.core.types import Array, Sparse


def directed(indices: Array, values: Array, n_points: int | None = None) -> Sparse:
    """A row for each line of neighbours, in the line's order, without its padding."""
    count, k = indices.shape
    index = np.int32 if indices.size < 2**30 else np.int64  # leaves room for the reverse edges
    shape = count, n_points or count
    if indices[:, -1].min() >= 0:
        indptr = np.arange(count + 1, dtype=index) * k
        return sp.csr_array((values.ravel(), indices.astype(index).ravel(), indptr), shape)
    present = indices >= 0
    indptr = np.r_[0, np.cumsum(present.sum(axis=1))].astype(index)
    return sp.csr_array((values[present], indices[present].astype(index), indptr), shape)


def over_rows(graph: Sparse, distinct: Distinct) -> Sparse:
    """A symmetric graph of points as one of rows. A later copy links as its first does."""
    size = len(distinct.point_of)
    if size == len(distinct.first):
        return graph
    rows = graph[distinct.point_of]
    rows = sp.csr_array((rows.data, distinct.first[rows.indices], rows.indptr), (size, size))
    return rows.maximum(rows.T)
