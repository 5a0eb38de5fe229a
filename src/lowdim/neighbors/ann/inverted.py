"""Candidates for sparse rows, from an inverted index.

Two rows that share no column are at a distance that follows from each row alone. Every shared
column corrects it. So a query need only walk the lists of the rows that hold its columns.
"""

from typing import Any, NamedTuple

import numpy as np

from lowdim.core.matrices import csr_arrays
from lowdim.core.types import Array
from lowdim.data.metrics import CHEBYSHEV, EUCLIDEAN, finish, terms
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.features import SparseFeatures
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.runtime.jit import inlined, jit


class InvertedIndex(NamedTuple):
    code: int
    p: float
    lists: tuple[Array, Array, Array]  # by column, the rows in which it weighs most coming first
    sums: Array  # each point's two sums against a row of zeros
    smallest: Array  # the points by their distance from zero
    tied: int  # how many of them share the least

    @classmethod
    def fit(cls, space: SparseFeatures, rng: np.random.Generator) -> "InvertedIndex":
        # A maximum cannot be corrected column by column, so Euclidean neighbours stand in.
        code = EUCLIDEAN if space.metric.code == CHEBYSHEV else space.metric.code
        rows, size = space.rows, space.rows.shape[0]
        sums = np.empty((size, 2))
        _sum_rows(code, space.parameter, csr_arrays(rows), sums)
        shuffled = rng.permutation(size)  # so that ties do not follow the order of rows
        by_column = rows[shuffled].tocsc()
        points = shuffled[by_column.indices].astype(np.int32)
        weights = np.abs(by_column.data) / np.sqrt(rows.power(2).sum(axis=1) + 1e-300)[points]
        columns = np.repeat(np.arange(rows.shape[1]), np.diff(by_column.indptr))
        order = np.lexsort((-weights, columns))
        lists = by_column.indptr.astype(np.int64), points[order], by_column.data[order]
        smallest = shuffled[np.argsort(sums[shuffled, 0].astype(np.float32), kind="stable")]
        tied = int((sums[:, 0] <= sums[:, 0].min() * (1 + 1e-6)).sum())
        return cls(code, space.parameter, lists, sums, smallest.astype(np.int32), tied)

    @property
    def name(self) -> str:
        return "inverted"

    @property
    def order(self) -> Array:
        return np.arange(len(self.sums))

    @property
    def max_probes(self) -> int:
        return int(np.diff(self.lists[0]).max()) // 16 + 1

    def cost(self, n_probes: int) -> float:
        """Roughly the nanoseconds that one row takes."""
        lengths = np.diff(self.lists[0])
        return 5.0 * float(lengths @ np.minimum(lengths, 16 * n_probes)) / len(self.sums)

    def propose(self, batch: Batch, n_probes: int, n_candidates: int) -> Array:
        """Likely neighbours from the first 16 × `n_probes` entries of each column's list."""
        return self._search(batch, 16 * n_probes, n_candidates + 1, n_candidates)

    def exact(self, batch: Batch, k: int) -> Array:
        return self._search(batch, len(self.sums), len(self.sums), 2 * k + 8)

    def _search(self, batch: Batch, depth: int, n_disjoint: int, n_candidates: int) -> Array:
        best = TopK.empty(batch.query_ids, n_candidates, len(self.sums))
        _search(
            self, csr_arrays(batch.rows), batch.which, depth, min(n_disjoint, len(self.sums)), best
        )
        return best.neighbors().indices


@inlined
def _sums_of(code: int, p: float, rows: Any, row: int) -> tuple[float, float]:
    first = second = 0.0
    for entry in range(rows[0][row], rows[0][row + 1]):
        a, b = terms(code, p, 0.0, rows[2][entry])
        first, second = first + a, second + b
    return first, second


@jit
def _sum_rows(code: int, p: float, rows: Any, sums: Array) -> None:
    for row in range(len(sums)):
        sums[row, 0], sums[row, 1] = _sums_of(code, p, rows, row)


@jit
def _search(
    index: InvertedIndex, rows: Any, which: Array, depth: int, n_disjoint: int, best: TopK
) -> None:
    """So many of the smallest points are offered even if they share nothing with the query."""
    code, p, (starts, points, values), sums, smallest, tied = index
    corrections, met = np.zeros(sums.shape), np.zeros(len(sums), np.bool_)
    touched = np.empty(len(sums) + 1, np.uint32)
    for query in range(len(which)):
        first = second = 0.0
        salt, limit, count = salt_of(best, query), np.inf, n_disjoint
        turn = salt % max(tied - n_disjoint, 1)  # rows take different ones, which avoids hubs
        for t in range(count):
            touched[t], met[smallest[turn + t]] = smallest[turn + t], True
        for entry in range(rows[0][which[query]], rows[0][which[query] + 1]):
            x, start = rows[2][entry], starts[rows[1][entry]]
            alone = terms(code, p, x, 0.0)
            first, second = first + alone[0], second + alone[1]
            for at in range(start, min(starts[rows[1][entry] + 1], start + depth)):
                point, y = np.uint32(points[np.uint64(at)]), values[np.uint64(at)]
                shared, other = terms(code, p, x, y), terms(code, p, 0.0, y)
                corrections[point, 0] += shared[0] - alone[0] - other[0]
                corrections[point, 1] += shared[1] - alone[1] - other[1]
                touched[np.uint64(count)] = point
                count += not met[point]
                met[point] = True
        for t in range(count):
            point = touched[t]
            a = max(first + sums[point, 0] + corrections[point, 0], 0.0)
            distance = finish(code, p, a, second + sums[point, 1] + corrections[point, 1])
            corrections[point, 0], corrections[point, 1], met[point] = 0.0, 0.0, False
            if distance <= limit and point != best.query_ids[query]:
                push(best, query, salt, np.int64(point), min(distance, 1e300))
                limit = worst(best, query)
