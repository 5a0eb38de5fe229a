"""Rows of features under a named metric, centred and scaled so that units do not matter."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform

from lowdim.core.matrices import csr_arrays, float_rows, rows_per_block
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.core.validation import Input
from lowdim.data import metrics
from lowdim.data.metrics import CORRELATION, EUCLIDEAN, HAMMING, JACCARD, Metric
from lowdim.data.spaces.base import FARTHEST, Batch, unit_scale
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_SMALL_CELLS = 1 << 21  # below this, float64 costs next to nothing
_NARROW_COLUMNS = 8  # rows this short stay in float64, which SciPy's k-d tree works in
_SAMPLE = 64  # rows that set the centre and the scale, and that test float32
# Float32 blurs a row if rounding moves it by this share of the distance to its nearest other,
# and blurs the data if it does so to more than this share of the rows.
_BLUR = 1e-4
_BLURRED_SHARE = 0.02


@dataclass(frozen=True)
class DenseFeatures:
    """The space of dense rows under a named metric.

    A working row is (prepared row - centre) × scale, in float32 where that blurs nothing. Rows
    are prepared by normalising them for an angular metric, and binarising them for Jaccard.
    """

    metric: Metric
    center: Array
    scale: float
    rows: Array

    @classmethod
    def fit(cls, data: Input, which: Array, metric: Metric) -> "DenseFeatures":
        """Choose the centre, scale and dtype from a sample, and convert the rows `which`."""
        width = data.values.shape[1] + metric.is_angular
        space = cls(metric, np.zeros(width), 1.0, np.empty((0, width)))
        sample = space._convert(data, _even_sample(which), np.inf)[0]
        if metric.is_norm or metric.is_angular:
            # A value that occurs in the column, so that whole numbers and their ties stay exact.
            space = replace(space, center=np.sort(sample, axis=0)[len(sample) // 2])
        space = replace(space, scale=unit_scale(np.abs(sample - space.center).max(axis=1)))
        if len(which) * width > _SMALL_CELLS and width > _NARROW_COLUMNS:
            single = replace(space, rows=space.rows.astype(np.float32))
            rows, squared_norms = single._convert(data, which)
            by_norm = np.argpartition(squared_norms, -min(_SAMPLE, len(which)))
            farthest = np.sort(by_norm[-_SAMPLE:])
            tested = np.union1d(which[farthest], _even_sample(which))
            if not _float32_blurs(space.encode(data, tested), metric):
                return replace(space, rows=rows)
            del rows
        return replace(space, rows=space.encode(data, which))

    @property
    def unit(self) -> float:
        return _unit(self.metric, self.scale, len(self.center))

    def encode(self, data: Input, which: Array) -> Array:
        return self._convert(data, which)[0]

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.empty(candidates.shape)
        arrays = batch.rows, batch.which, self.rows, candidates, out
        if not self.metric.ranks_as_euclidean:
            metrics.measure_dense(self.metric.code, self.metric.p, *arrays)
            return out
        metrics.measure_squared(*arrays)
        return np.sqrt(out, out=out) if self.metric.code == EUCLIDEAN else out

    def _convert(self, data: Input, which: Array, limit: float = FARTHEST) -> tuple[Array, Array]:
        """The working form of some rows, clipped at ±limit, and their squared norms."""
        rows = np.empty((len(which), len(self.center)), self.rows.dtype)
        squared_norms = np.empty(len(which))

        def convert(start: int, stop: int) -> None:
            first, last = which[start], which[stop - 1]
            contiguous = last - first == stop - 1 - start  # `which` ascends
            chosen = slice(first, last + 1) if contiguous else which[start:stop]
            block = float_rows(data.values, chosen)
            out = rows[start:stop], squared_norms[start:stop]
            _convert(block, self.metric.code, self.center, self.scale, limit, *out)

        parallel_for(convert, len(which), rows_per_block(data.values))
        return rows, squared_norms


@dataclass(frozen=True)
class SparseFeatures:
    """The space of CSR rows under a named metric, prepared, centred and scaled like dense ones.

    Only columns without a zero are centred, so nothing fills in.
    """

    metric: Metric
    center: Sparse
    scale: float
    rows: Sparse

    @classmethod
    def fit(cls, data: Input, which: Array, metric: Metric) -> "SparseFeatures":
        """Choose the centre and the scale, and convert the rows `which`."""
        rows = _prepare_sparse(data.values[which], metric)
        center = sp.csr_array((1, rows.shape[1]))
        if metric.is_norm or metric.is_angular:
            full = np.flatnonzero(np.bincount(rows.indices) == len(which))
            values = np.sort(rows[_even_sample(np.arange(len(which)))][:, full].toarray(), axis=0)
            center = sp.csr_array((values[len(values) // 2], full, [0, len(full)]), center.shape)
        rows = _subtract(rows, center)
        scale = unit_scale(_row_maxima(rows))
        return cls(metric, center, scale, _rescale(rows, scale))

    @property
    def unit(self) -> float:
        return _unit(self.metric, self.scale, self.rows.shape[1])

    @property
    def parameter(self) -> float:
        """The kernels' p: a norm's order or, for correlation, the number of original columns."""
        return self.rows.shape[1] - 2.0 if self.metric.code == CORRELATION else self.metric.p

    def encode(self, data: Input, which: Array) -> Sparse:
        rows = _prepare_sparse(sp.csr_array(data.values[which].astype(np.float64)), self.metric)
        return _rescale(_subtract(rows, self.center), self.scale)

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.empty(candidates.shape)
        arrays = csr_arrays(batch.rows), batch.which, csr_arrays(self.rows), candidates, out
        metrics.measure_sparse(self.metric.code, self.parameter, *arrays)
        return out


def fit_features(data: Input, which: Array, metric: Metric) -> DenseFeatures | SparseFeatures:
    """The dense or sparse space of the rows `which`."""
    return (SparseFeatures if sp.issparse(data.values) else DenseFeatures).fit(data, which, metric)


def _even_sample(which: Array) -> Array:
    return which[:: max(len(which) // _SAMPLE, 1)]


def _unit(metric: Metric, scale: float, width: int) -> float:
    """The length, in the caller's units, of a working distance of 1."""
    if metric.is_angular:
        return 0.5 / scale / scale
    if metric.is_norm:
        return 1 / scale
    return 1 / width if metric.code == HAMMING else 1.0


def _float32_blurs(rows: Array, metric: Metric) -> bool:
    """Whether rounding would move rows by a telling share of the distances between them."""
    errors = np.abs(rows - rows.astype(np.float32)).max(axis=1)
    if metric.code == HAMMING or len(rows) < 2:  # Hamming tells apart any two values
        return bool(errors.any())
    distances = squareform(pdist(rows, "chebyshev")) + np.diag(np.full(len(rows), np.inf))
    return bool((errors > _BLUR * distances.min(axis=1)).mean() > _BLURRED_SHARE)


@jit
def _convert(
    block: Array,
    code: int,
    center: Array,
    scale: float,
    limit: float,
    out: Array,
    squared_norms: Array,
) -> None:
    """Write working rows, and each one's squared length. All arithmetic is in float64."""
    width = block.shape[1]
    row = np.zeros(len(center))
    for i in range(len(block)):
        for column in range(width):
            row[column] = block[i, column] != 0 if code == JACCARD else block[i, column]
        if len(row) > width:
            origin = row[0] if code == CORRELATION else 0.0
            size = mean = length = 0.0
            for column in range(width):
                row[column] -= origin
                size += abs(row[column]) / width
            for column in range(width):  # first near 1, so that the squares cannot overflow
                row[column] /= max(size, 1e-300)
                mean += row[column]
            mean = mean / width if code == CORRELATION else 0.0
            for column in range(width):
                row[column] -= mean
                length += row[column] * row[column]
            for column in range(width):
                row[column] /= max(math.sqrt(length), 1e-300)
            # A row without a direction gets one of its own, at right angles to all others.
            row[width] = length == 0
        total = 0.0
        for column in range(len(row)):
            value = (row[column] - center[column]) * scale
            value = limit if value > limit else -limit if value < -limit else value
            out[i, column] = value
            total += value * value
        squared_norms[i] = total


def _prepare_sparse(rows: Sparse, metric: Metric) -> Sparse:
    """Binarise rows for Jaccard, or normalise them for an angular metric, overwriting them."""
    rows.eliminate_zeros()
    if metric.code == JACCARD:
        rows.data[:] = 1
    if not metric.is_angular:
        return rows
    count, width = rows.shape
    lengths = np.diff(rows.indptr)
    row_of = np.repeat(np.arange(count), lengths)
    rows.data /= _row_maxima(rows)[row_of]
    mean = np.bincount(row_of, rows.data, count) / width * (metric.code == CORRELATION)
    rows.data -= (mean * (lengths == width))[row_of]  # full rows can be centred, and must be
    mean = mean * (lengths < width)
    squares = np.bincount(row_of, (rows.data - mean[row_of]) ** 2, count)
    norms = np.sqrt(squares + (width - lengths) * mean**2)
    rows.data /= np.where(norms > 0, norms, 1)[row_of]
    # A direction for rows that have none. Its two cells cancel, which leaves row means alone.
    own = sp.csr_array(np.outer(norms == 0, [0.5**0.5, -(0.5**0.5)]))
    return sp.hstack([rows, own], format="csr")


def _row_maxima(rows: Sparse) -> Array:
    return abs(rows).max(axis=1).toarray().ravel()


def _subtract(rows: Sparse, center: Sparse) -> Sparse:
    return rows - sp.csr_array(np.ones((rows.shape[0], 1))) @ center if center.nnz else rows


def _rescale(rows: Matrix, scale: float) -> Any:
    """Scale and clip sparse rows in place, and bring their indices into the kernels' form."""
    rows.sort_indices()
    with np.errstate(over="ignore"):
        rows.data = (rows.data * scale).clip(-FARTHEST, FARTHEST)
    if max(rows.nnz, rows.shape[1]) < 2**31:  # one index type, so that kernels compile once
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows
