"""Candidates for sparse rows, from an inverted index.

Two rows that share no column are at a distance that follows from each row alone. Every shared
column corrects it. So a query need only walk the lists of the points that hold its columns.
"""

from typing import NamedTuple

import numpy as np

from lowdim.core.matrices import CSR, csr_arrays
from lowdim.core.types import Array
from lowdim.data.metrics import CHEBYSHEV, EUCLIDEAN, finish, terms
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.features import SparseFeatures
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.neighbors.tuning import with_spares
from lowdim.runtime.jit import inlined, jit

_PROBE_ENTRIES = 16  # of each column's list count as one probe, the unit that tuning works in
_ENTRY_COST = 5.0  # roughly the nanoseconds that reading one entry of a list takes
_TIE_SLACK = 1 + 1e-6  # distances from zero this close count as tied, as they do in float32


class InvertedIndex(NamedTuple):
    """For each column of sparse rows, a list of the points that hold it."""

    code: int  # the metric, as kernels take it
    p: float
    lists: CSR  # a row for each column: the points that hold it, those where it weighs most first
    sums: Array  # each point's two sums against a row of zeros, and its Euclidean length
    smallest: Array  # the points by their distance from zero
    tied: int  # how many of them share the least

    @classmethod
    def fit(cls, space: SparseFeatures, rng: np.random.Generator) -> "InvertedIndex":
        """Build the lists of a space's points."""
        # A maximum cannot be corrected column by column, so Euclidean neighbours stand in.
        code = EUCLIDEAN if space.metric.code == CHEBYSHEV else space.metric.code
        rows, size = space.rows, space.rows.shape[0]
        sums = np.empty((size, 3))
        sums[:, 2] = np.sqrt(rows.power(2).sum(axis=1) + 1e-300)
        _sum_rows(code, space.parameter, csr_arrays(rows), sums)
        shuffled = rng.permutation(size)  # so that ties do not follow the order of rows
        by_column = rows[shuffled].tocsc()
        points = shuffled[by_column.indices].astype(np.int32)
        weights = np.abs(by_column.data) / sums[points, 2]
        columns = np.repeat(np.arange(rows.shape[1]), np.diff(by_column.indptr))
        order = np.lexsort((-weights, columns))
        lists = CSR(by_column.indptr.astype(np.int64), points[order], by_column.data[order])
        smallest = shuffled[np.argsort(sums[shuffled, 0].astype(np.float32), kind="stable")]
        tied = int((sums[:, 0] <= sums[:, 0].min() * _TIE_SLACK).sum())
        return cls(code, space.parameter, lists, sums, smallest.astype(np.int32), tied)

    @property
    def name(self) -> str:
        return "inverted"

    @property
    def order(self) -> Array:
        """The order in which to query the points. None is better for the cache than their own."""
        return np.arange(len(self.sums))

    @property
    def max_probes(self) -> int:
        """The number of probes that reads every list to its end."""
        return int(np.diff(self.lists.indptr).max()) // _PROBE_ENTRIES + 1

    def cost(self, n_probes: int) -> float:
        """Roughly the nanoseconds that one query takes."""
        lengths = np.diff(self.lists.indptr)
        entries = float(lengths @ np.minimum(lengths, _PROBE_ENTRIES * n_probes))
        return _ENTRY_COST * entries / len(self.sums)

    def propose(self, batch: Batch, n_probes: int, n_candidates: int) -> Array:
        """Likely neighbours from the first 16 × `n_probes` entries of each column's list."""
        return self._search(batch, _PROBE_ENTRIES * n_probes, n_candidates + 1, n_candidates)

    def exact(self, batch: Batch, k: int) -> Array:
        """Candidates among which the k true neighbours are, from the whole of each list."""
        return self._search(batch, len(self.sums), len(self.sums), with_spares(k))

    def strangeness(self, batch: Batch) -> Array:
        """How ill the index suits each query, by two measures, one to a column.

        They are how deep in its columns' lists rows like it lie, where a search stops reading,
        and how few points hold its columns.
        """
        out = np.zeros((len(batch.which), 2))
        _strangeness(self, csr_arrays(batch.rows), batch.which, out)
        return np.exp(out)

    def _search(self, batch: Batch, depth: int, n_disjoint: int, n_candidates: int) -> Array:
        best = TopK.empty(batch.query_ids, n_candidates, len(self.sums))
        _search(
            self, csr_arrays(batch.rows), batch.which, depth, min(n_disjoint, len(self.sums)), best
        )
        return best.neighbors().indices


@inlined
def _sums_of(code: int, p: float, rows: CSR, row: int) -> tuple[float, float]:
    """A row's two running sums against a row of zeros."""
    first = second = 0.0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        a, b = terms(code, p, 0.0, rows.data[entry])
        first, second = first + a, second + b
    return first, second


@jit
def _sum_rows(code: int, p: float, rows: CSR, sums: Array) -> None:
    for row in range(len(sums)):
        sums[row, 0], sums[row, 1] = _sums_of(code, p, rows, row)


@jit
def _strangeness(index: InvertedIndex, rows: CSR, which: Array, out: Array) -> None:
    """Write means over each row's entries, by their squares, of log depth and -log list length."""
    starts, points, values = index.lists
    for query in range(len(which)):
        first, last, total = rows.indptr[which[query]], rows.indptr[which[query] + 1], 1e-300
        for entry in range(first, last):
            total += rows.data[entry] ** 2
        for entry in range(first, last):
            share = rows.data[entry] ** 2 / total
            start, stop = starts[rows.indices[entry]], starts[rows.indices[entry] + 1]
            low, high, weight = start, stop, np.sqrt(share) / _TIE_SLACK
            while low < high:  # to the end of the entries that weigh as much
                middle = (low + high) // 2
                is_heavier = abs(values[middle]) >= weight * index.sums[points[middle], 2]
                low, high = (middle + 1, high) if is_heavier else (low, middle)
            out[query, 0] += share * np.log(1.0 + low - start)
            out[query, 1] -= share * np.log(1.0 + stop - start)


@jit
def _search(
    index: InvertedIndex, rows: CSR, which: Array, depth: int, n_disjoint: int, best: TopK
) -> None:
    """Push each query's candidates from the first `depth` entries of its columns' lists.

    The `n_disjoint` points nearest to zero are candidates even if they share no column with it.
    """
    code, p, (starts, points, values), sums, smallest, tied = index
    corrections, seen = np.zeros((len(sums), 2)), np.zeros(len(sums), np.bool_)
    touched = np.empty(len(sums) + 1, np.uint32)
    for query in range(len(which)):
        first = second = 0.0
        salt, limit, count = salt_of(best, query), np.inf, n_disjoint
        rotation = salt % max(tied - n_disjoint, 1)  # differs among queries, which avoids hubs
        for t in range(count):
            touched[t], seen[smallest[rotation + t]] = smallest[rotation + t], True
        for entry in range(rows.indptr[which[query]], rows.indptr[which[query] + 1]):
            x, start = rows.data[entry], starts[rows.indices[entry]]
            alone = terms(code, p, x, 0.0)
            first, second = first + alone[0], second + alone[1]
            for at in range(start, min(starts[rows.indices[entry] + 1], start + depth)):
                point, y = np.uint32(points[np.uint64(at)]), values[np.uint64(at)]
                shared, other = terms(code, p, x, y), terms(code, p, 0.0, y)
                corrections[point, 0] += shared[0] - alone[0] - other[0]
                corrections[point, 1] += shared[1] - alone[1] - other[1]
                touched[np.uint64(count)] = point
                count += not seen[point]
                seen[point] = True
        for t in range(count):
            point = touched[t]
            a = max(first + sums[point, 0] + corrections[point, 0], 0.0)
            distance = finish(code, p, a, second + sums[point, 1] + corrections[point, 1])
            corrections[point, 0], corrections[point, 1], seen[point] = 0.0, 0.0, False
            if distance <= limit and point != best.query_ids[query]:
                push(best, query, salt, np.int64(point), min(distance, 1e300))
                limit = worst(best, query)
