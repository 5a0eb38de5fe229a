"""Operations that work alike on dense and sparse matrices, and the CSR form that kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Matrix, Sparse

_FLOAT32_ABOVE_CELLS = 1 << 16  # smaller matrices are widened, so they need no float32 kernels
_BLOCK_CELLS = 1 << 18  # a dense block that fits in a core's own cache


class CSR(NamedTuple):
    """The arrays of a matrix in compressed sparse row (CSR) form, as kernels take them."""

    indptr: Array  # where each row's entries start, and then their count
    indices: Array  # each entry's column
    data: Array  # each entry's value


def as_dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    """Blocks of rows joined into one matrix."""
    return sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.concatenate(blocks)


def csr_arrays(matrix: Sparse) -> CSR:
    """A sparse matrix's own arrays, without a copy."""
    return CSR(matrix.indptr, matrix.indices, matrix.data)


def stored_columns(matrix: Sparse) -> Array:
    """The columns of a CSR matrix in which any row stores a value, in ascending order."""
    is_stored = np.zeros(matrix.shape[1], bool)
    is_stored[matrix.indices] = True
    return np.flatnonzero(is_stored)


def float_rows(values: Matrix, rows: slice | Array) -> Array:
    """Some rows as a dense block in one of the two dtypes that kernels are compiled for."""
    block = values[rows]
    if sp.issparse(block):
        return block.toarray()
    exact_in_float32 = values.size > _FLOAT32_ABOVE_CELLS and np.can_cast(block.dtype, np.float32)
    return np.require(block, np.float32 if exact_in_float32 else np.float64, ["C", "A", "W", "E"])


def rows_per_block(values: Matrix) -> int:
    """The number of rows that fit in a core's own cache, as a dense block."""
    return max(_BLOCK_CELLS // values.shape[1], 1)


def is_valid_csr(indptr: Array, indices: Array, data: Array, shape: tuple[int, ...]) -> bool:
    """Whether a kernel can trust these offsets and columns. SciPy's check skips some matrices."""
    return bool(
        indptr.dtype.kind == indices.dtype.kind == "i"
        and len(shape) == 2
        and indptr.shape == (shape[0] + 1,)
        and indptr[0] == 0
        and (indptr[1:] >= indptr[:-1]).all()
        and indices.shape == data.shape == (indptr[-1],)
        and (not len(indices) or 0 <= indices.min() <= indices.max() < shape[1])
    )
