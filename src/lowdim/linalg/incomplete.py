"""Solves with a sparse matrix whose factor would fill in: GMRES under an incomplete factor."""

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import CSR
from lowdim.core.types import Array, Sparse
from lowdim.linalg.krylov import gmres
from lowdim.linalg.sparse import COLUMNS, product, row_product, unsigned_csr
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import lowest_bit

# The incomplete factor, for a matrix whose diagonal is about 1
_DROP = 0.01  # smaller entries are left out
_SHIFT, _LEAST_PIVOT = 0.005, 0.05  # keep it stable; the second is relative to a long row
_FILL = 6  # either triangle has room for so many times the matrix's entries
_FACTOR_ROWS = 2048  # between two looks for Ctrl-C

_TOLERANCE = 1e-3  # for a solve's relative residual
_USELESS = 0.1  # a solve that leaves so much has stalled
# The basis of GMRES must span the eigenvalues near 0, whose number grows with the rows.
_ROWS_PER_BLOCK, _LEAST_BLOCKS, _MOST_BLOCKS = 1000, 40, 200
_BASIS_BYTES = 4e9  # at most, beyond the least blocks


class RefiningSolver:
    """Solves a sequence of ever more similar linear systems, ever more exactly.

    Each solve starts from the best combination of the last solutions, and gains three digits.
    """

    def __init__(self, matrix: Sparse, lower: Sparse, upper: Sparse) -> None:
        self.matrix = unsigned_csr(matrix.tocsr())
        self.triangles = unsigned_csr(lower.tocsr()), unsigned_csr(upper.tocsr())
        self.solved = np.zeros((matrix.shape[0], 1))

    def solve(self, targets: Array) -> Array:
        """A solution for each column. Several columns take little longer than one."""
        images = product(self.matrix, self.solved)
        shares = np.linalg.lstsq(images.T @ images, images.T @ targets)[0]
        blocks = min(len(targets) / _ROWS_PER_BLOCK, _BASIS_BYTES / targets.nbytes, _MOST_BLOCKS)
        most = max(int(blocks), _LEAST_BLOCKS)

        def multiply(block: Array) -> Array:
            return product(self.matrix, self._substituted(block))

        found, residual = gmres(multiply, targets - images @ shares, _TOLERANCE, most)
        if not residual < _USELESS:
            raise np.linalg.LinAlgError("GMRES stalled.")
        solved = self.solved @ shares + self._substituted(found)
        self.solved = solved / (np.linalg.norm(targets, axis=0) + 1e-300)
        return solved

    def _substituted(self, block: Array) -> Array:
        """The solutions with the incomplete factor. Threads share the columns."""
        out = np.empty(block.shape)

        def work(start: int, stop: int) -> None:
            x = np.zeros((len(block), COLUMNS))
            x[:, : stop - start] = block[:, start:stop]
            _substitute(*self.triangles, x)
            out[:, start:stop] = x[:, : stop - start]

        parallel_for(work, block.shape[1], COLUMNS)
        return out


def incomplete_factor(matrix: Sparse) -> tuple[Sparse, Sparse]:
    """Triangles L and U with LU near the matrix, by elimination that drops small entries (ILUT)."""
    size, room = matrix.shape[0], _FILL * matrix.nnz + 2 * matrix.shape[0]
    rows, drop, done = unsigned_csr(matrix), _DROP, 0
    lower, upper = (
        CSR(np.zeros(size + 1, np.uint64), np.empty(room, np.uint32), np.empty(room))
        for _ in range(2)
    )
    scratch = np.zeros(size), np.zeros(size // 64 + 1, np.uint64), np.empty(size)
    while done < size:
        stop = min(done + _FACTOR_ROWS, size)
        done = _eliminate(rows, lower, upper, *scratch, drop, done, stop)
        if done < stop:  # out of room
            drop, done = 3 * drop, 0
    return _trimmed(lower), _trimmed(upper)


def _trimmed(triangle: CSR) -> Sparse:
    """A triangle as a matrix, without its unused room."""
    indptr, indices, data = triangle
    used = slice(indptr[-1])
    return sp.csr_array(
        (data[used], indices[used].view(np.int32), indptr.view(np.int64)), copy=True
    )


@jit
def _eliminate(
    matrix: CSR,
    lower: CSR,
    upper: CSR,
    row: Array,
    is_set: Array,
    reaches: Array,
    drop: float,
    start: int,
    stop: int,
) -> int:
    """Factor some rows, and return the first for which there is no room. U's diagonal is 1.

    `row` is the one at hand as a dense vector, and `is_set` has a bit for each of its entries.
    `reaches` is the length of each row of U, by which an entry of L counts.
    """
    one = np.uint64(1)
    for i in range(start, stop):
        if max(lower.indptr[i], upper.indptr[i]) + len(row) > len(lower.data):
            return i
        first, last = _add(matrix, matrix.indptr[i], matrix.indptr[i + 1], 1.0, row, is_set)
        is_set[i >> 6] |= one << np.uint64(i & 63)
        word, last = min(first, i >> 6), max(last, i >> 6)
        left, right, pivot, squares = np.int64(lower.indptr[i]), np.int64(upper.indptr[i]), 1.0, 0.0
        while word <= last:
            if not is_set[word]:
                word += 1
                continue
            j = 64 * word + lowest_bit(is_set[word])
            is_set[word] &= is_set[word] - one
            value, row[j] = row[j], 0
            if j == i:
                pivot = value + _SHIFT
                upper.indices[right], upper.data[right], right = i, 1, right + 1
            elif j < i and abs(value) * reaches[j] >= drop:
                lower.indices[left], lower.data[left], left = j, value, left + 1
                ends = _add(upper, upper.indptr[j] + one, upper.indptr[j + 1], -value, row, is_set)
                last = max(last, ends[1])
            elif j > i and abs(value) >= drop:
                upper.indices[right], upper.data[right], right = j, value, right + 1
                squares += value * value
        pivot = np.copysign(max(abs(pivot), _LEAST_PIVOT * max(np.sqrt(squares), 1)), pivot)
        for entry in range(np.int64(upper.indptr[i]) + 1, right):
            upper.data[entry] /= pivot
        lower.indices[left], lower.data[left] = i, pivot
        lower.indptr[i + 1], upper.indptr[i + 1] = left + 1, right
        reaches[i] = max(np.sqrt(squares) / abs(pivot), 1)
    return stop


@inlined
def _add(
    matrix: CSR, start: int, stop: int, share: float, row: Array, is_set: Array
) -> tuple[int, int]:
    """Add a share of some entries to a row. Return the first and last words of their bits."""
    first, last = len(row), 0
    for entry in range(start, stop):
        j = matrix.indices[entry]
        row[j] += share * matrix.data[entry]
        is_set[j >> 6] |= np.uint64(1) << np.uint64(j & 63)
        first, last = min(first, j), max(last, j)
    return first >> 6, last >> 6


@jit
def _substitute(lower: CSR, upper: CSR, x: Array) -> None:
    """Solve with two triangles in place. Their rows are sorted, and hold the diagonal."""
    one = np.uint64(1)
    for i in range(len(x)):
        last = lower.indptr[i + 1] - one
        _solve_row(lower, lower.indptr[i], last, 1 / lower.data[last], x, i)
    for i in range(len(x) - 1, -1, -1):
        first = upper.indptr[i]
        _solve_row(upper, first + one, upper.indptr[i + 1], 1 / upper.data[first], x, i)


@inlined
def _solve_row(triangle: CSR, start: int, stop: int, inverse: float, x: Array, i: int) -> None:
    a, b, c, d = row_product(triangle, start, stop, x, 0)
    x[i, 0], x[i, 1] = (x[i, 0] - a) * inverse, (x[i, 1] - b) * inverse
    x[i, 2], x[i, 3] = (x[i, 2] - c) * inverse, (x[i, 3] - d) * inverse
