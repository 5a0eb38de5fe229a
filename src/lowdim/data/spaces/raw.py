"""Rows in the caller's own values, for kernel functions and others that are not distances."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import as_dense, csr_arrays
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input
from lowdim.data.metrics.kernels import EUCLIDEAN, measure_sparse, measure_squared
from lowdim.data.spaces.base import Batch


@dataclass(frozen=True)
class RawFeatures:
    """The space of rows that are neither centred nor scaled. It measures Euclidean distances."""

    rows: Matrix
    unit: float = 1.0

    def encode(self, data: Input, which: Array) -> Matrix:
        return raw_rows(data, which, sp.issparse(self.rows))

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.empty(candidates.shape)
        if sp.issparse(self.rows):
            measure_sparse(
                EUCLIDEAN,
                2.0,
                csr_arrays(batch.rows),
                batch.which,
                csr_arrays(self.rows),
                candidates,
                out,
            )
            return out
        measure_squared(batch.rows, batch.which, self.rows, candidates, out)
        return np.sqrt(out)


def raw_rows(data: Input, which: Array, sparse: bool) -> Matrix:
    """A float64 copy of some rows, in the form asked for."""
    rows = data.values[which].astype(np.float64)
    return sp.csr_array(rows) if sparse else np.ascontiguousarray(as_dense(rows))
