"""Steps that dense and sparse matrices spell differently."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Matrix, Sparse


def as_dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def stacked(parts: Sequence[Matrix]) -> Matrix:
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def csr_arrays(matrix: Sparse) -> tuple[Array, Array, Array]:
    """A compressed matrix as kernels take it."""
    return matrix.indptr, matrix.indices, matrix.data


def float_rows(values: Matrix, rows: slice | Array) -> Array:
    """Some rows as a dense block in one of the two dtypes that kernels are compiled for."""
    block = values[rows]
    if sp.issparse(block):
        return block.toarray()
    exact_in_float32 = values.size > 1 << 16 and np.can_cast(block.dtype, np.float32)
    return np.require(block, np.float32 if exact_in_float32 else np.float64, ["C", "A", "W", "E"])


def rows_per_block(values: Matrix) -> int:
    """So many rows fit in a processor's own cache, as a dense block."""
    return max((1 << 18) // values.shape[1], 1)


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
