"""The pieces of a map: the groups of rows that the eye sees as apart."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from lowdim.core.types import Array

VISIBLE = 0.15  # a gap shows from this share of the radius of the rows on its two sides
_FEW = 5  # fewer rows than this, strung across a gap, do not close it
# A gap is also wider than so many times a row's usual reach: to its nearest few, as chance seldom
# leaves that much empty, and to its k nearest, or else it is like the gaps all around it.
_SPACINGS, _NEIGHBORHOODS = 3.0, 1.5


def radius(Y: Array) -> float:
    """The root mean square distance from the rows to their centre."""
    return float(np.sqrt(Y.var(axis=0).sum()))


def pieces(Y: Array, edges: Array, k: int, fewest: int) -> Array:
    """Each row's piece, by single linkage that stops at gaps with `fewest` rows on either side.

    `edges` are further pairs of rows, along which a smaller group finds the piece that it joins.
    If it lies farther off than that piece is wide, it stays a piece of its own.
    """
    n = len(Y)
    lengths, nearest = KDTree(Y).query(Y, range(1, min(max(k, 2 * _FEW) + 1, n) + 1))
    reach, nearest = lengths[:, min(_FEW, n - 1)], nearest[:, : 2 * _FEW + 1]
    room = np.maximum(_SPACINGS * reach, _NEIGHBORHOODS * lengths[:, -1])
    pairs = np.r_[np.c_[np.repeat(np.arange(n), nearest.shape[1]), nearest.ravel()], edges]
    first, second = np.divmod(np.unique(pairs.min(axis=1) * n + pairs.max(axis=1)), n)
    widths = np.linalg.norm(Y[first] - Y[second], axis=1)
    weights = np.maximum(widths, np.maximum(reach[first], reach[second])) + 1e-300
    ends = first.astype(np.int32), second.astype(np.int32)
    tree = sp.coo_array(minimum_spanning_tree(sp.csr_array((weights, ends), (n, n))))
    order = np.argsort(tree.data, kind="stable")

    # Each piece's count, and its sums of room, squares and coordinates.
    sums, parents = np.c_[np.ones(n), room, np.square(Y).sum(axis=1), Y], list(range(n))

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for a, b, width in zip(*(v[order].tolist() for v in (*tree.coords, tree.data)), strict=True):
        a, b = root(a), root(b)
        if sums[a, 0] < sums[b, 0]:
            a, b = b, a
        if sums[b, 0] >= fewest:
            spacing = max(sums[a, 1] / sums[a, 0], sums[b, 1] / sums[b, 0])
            if width > max(VISIBLE * _spread(sums[a] + sums[b]), spacing):
                continue
        elif sums[a, 0] >= fewest and width > 2 * _spread(sums[a]):
            continue
        parents[b] = a
        sums[a] += sums[b]
    return np.unique([root(row) for row in range(n)], return_inverse=True)[1]


def _spread(sums: Array) -> float:
    """The radius of a piece, from its sums."""
    count, _, squares, *totals = sums.tolist()
    return float(max(squares - sum(total**2 for total in totals) / count, 0) / count) ** 0.5
