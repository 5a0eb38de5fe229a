"""Rows of features under a named metric, centred and scaled so that units do not matter."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform

from lowdim.core.errors import InputError
from lowdim.core.matrices import as_dense, csr_arrays, float_rows, rows_per_block
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.core.validation import Input
from lowdim.data.metrics.coordinates import changed, restored, without_factors
from lowdim.data.metrics.kernels import (
    CORRELATION,
    EUCLIDEAN,
    HAMMING,
    HAVERSINE,
    POINCARE,
    ROGERSTANIMOTO,
    measure_dense,
    measure_sparse,
    measure_squared,
)
from lowdim.data.metrics.metric import Metric
from lowdim.data.spaces.base import FARTHEST, Batch, unit_scale
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for

_SMALL_CELLS = 1 << 21  # below this, float64 costs next to nothing
_NARROW_COLUMNS = 8  # rows this short stay in float64, which SciPy's k-d tree works in
_SAMPLE = 64  # rows that set the centre and the scale, and that test float32
# Float32 blurs a row if rounding moves it by this share of the distance to its nearest other,
# and blurs the data if it does so to more than this share of the rows.
_BLUR = 1e-4
_BLURRED_SHARE = 0.02
_SQUARABLE = 1e130  # leaves room for the squares of the farthest rows, and of the nearest


@dataclass(frozen=True)
class DenseFeatures:
    """The space of dense rows under a named metric.

    A working row is (row in the metric's coordinates - centre) × its factors × scale, in float32
    where that blurs nothing.
    """

    metric: Metric
    center: Array
    scale: float
    rows: Array

    @classmethod
    def fit(cls, data: Input, which: Array, metric: Metric) -> "DenseFeatures":
        """Choose the centre, scale and dtype from a sample, and convert the rows `which`."""
        width = metric.width(data.values.shape[1], False)
        space = cls(metric, np.zeros(width), 1.0, np.empty((0, width)))
        if metric.ranks_as_norm:
            plain = replace(space, metric=replace(metric, factors=None))
            sample = plain._convert(data, _even_sample(which), np.inf)[0]
            # A value that occurs in the column, so that whole numbers and their ties stay exact.
            space = replace(space, center=np.sort(sample, axis=0)[len(sample) // 2])
        sample = space._convert(data, _even_sample(which), np.inf)[0]
        space = replace(space, scale=_scale(metric, np.abs(sample).max(axis=1)))
        is_large = len(which) * width > _SMALL_CELLS and width > _NARROW_COLUMNS
        if is_large and metric.code != POINCARE:  # near its ball's edge, every digit counts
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
    def n_columns(self) -> int:
        """The number of the caller's columns."""
        return len(self.center) - self.metric.width(0, False)

    @property
    def unit(self) -> float:
        return self.metric.unit(self.scale, self.n_columns)

    def encode(self, data: Input, which: Array) -> Array:
        return self._convert(data, which)[0]

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.empty(candidates.shape)
        arrays = batch.rows, batch.which, self.rows, candidates, out
        if not self.metric.ranks_as_euclidean:
            measure_dense(self.metric.code, self.metric.parameter(self.n_columns), *arrays)
            return out
        measure_squared(*arrays)
        return np.sqrt(out, out=out) if self.metric.code == EUCLIDEAN else self.from_squares(out)

    def from_squares(self, squares: Array) -> Array:
        """Working distances from squared Euclidean ones, where the metric ranks as those do."""
        code, diameter = self.metric.code, 2 * self.scale
        if code == HAVERSINE:
            arcs = diameter * np.arcsin(np.minimum(np.sqrt(squares) / diameter, 1))
            return np.where(np.isinf(squares), squares, arcs)
        if code == ROGERSTANIMOTO:
            finite = np.isfinite(squares)
            return np.divide(2 * squares, self.n_columns + squares, squares.copy(), where=finite)
        return np.sqrt(squares) if code == EUCLIDEAN else squares

    def as_norms(self, distances: Array) -> Array:
        """Working distances as norms of differences of rows, where the metric ranks as those do."""
        code, diameter, finite = self.metric.code, 2 * self.scale, np.isfinite(distances)
        if code == HAVERSINE:
            return diameter * np.sin(distances / diameter, distances.copy(), where=finite)
        if code == ROGERSTANIMOTO:
            unlike = self.n_columns * distances
            return np.sqrt(np.divide(unlike, 2 - distances, unlike, where=finite))
        return np.sqrt(distances) if self.metric.is_squared else distances

    def _convert(self, data: Input, which: Array, limit: float = FARTHEST) -> tuple[Array, Array]:
        """The working form of some rows, clipped at ±limit, and their squared norms."""
        rows = np.empty((len(which), len(self.center)), self.rows.dtype)
        squared_norms, metric = np.empty(len(which)), self.metric
        factors = np.empty((0, 0)) if metric.factors is None else metric.factors
        steps = metric.coordinates == "presence", metric.code == CORRELATION, self.center, factors

        def convert(start: int, stop: int) -> None:
            first, last = which[start], which[stop - 1]
            contiguous = last - first == stop - 1 - start  # `which` ascends
            chosen = slice(first, last + 1) if contiguous else which[start:stop]
            block = changed(metric, float_rows(data.values, chosen))
            out = rows[start:stop], squared_norms[start:stop]
            _convert(block, *steps, self.scale, limit, *out)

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
        if metric.ranks_as_norm:
            full = np.flatnonzero(np.bincount(rows.indices) == len(which))
            values = np.sort(rows[_even_sample(np.arange(len(which)))][:, full].toarray(), axis=0)
            center = sp.csr_array((values[len(values) // 2], full, [0, len(full)]), center.shape)
        rows = _offsets(rows, center, metric)
        scale = _scale(metric, _row_maxima(rows))
        return cls(metric, center, scale, _rescale(rows, scale))

    @property
    def n_columns(self) -> int:
        """The number of the caller's columns."""
        return self.rows.shape[1] - self.metric.width(0, True)

    @property
    def unit(self) -> float:
        return self.metric.unit(self.scale, self.n_columns)

    @property
    def parameter(self) -> float:
        """The kernels' p."""
        return self.metric.parameter(self.n_columns)

    def encode(self, data: Input, which: Array) -> Sparse:
        rows = _prepare_sparse(sp.csr_array(data.values[which].astype(np.float64)), self.metric)
        return _rescale(_offsets(rows, self.center, self.metric), self.scale)

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.empty(candidates.shape)
        arrays = csr_arrays(batch.rows), batch.which, csr_arrays(self.rows), candidates, out
        measure_sparse(self.metric.code, self.parameter, *arrays)
        return out


def fit_features(data: Input, which: Array, metric: Metric) -> DenseFeatures | SparseFeatures:
    """The dense or sparse space of the rows `which`."""
    is_sparse = sp.issparse(data.values) and not metric.is_dense_only
    return (SparseFeatures if is_sparse else DenseFeatures).fit(data, which, metric)


def decoded(space: DenseFeatures | SparseFeatures, rows: Array) -> Array:
    """Dense working rows in the caller's columns. Those of unit length lose their size."""
    rows = without_factors(space.metric, rows / space.scale) + as_dense(space.center)
    return restored(space.metric, rows)[:, : space.n_columns]


def _even_sample(which: Array) -> Array:
    return which[:: max(len(which) // _SAMPLE, 1)]


def _scale(metric: Metric, sizes: Array) -> float:
    """The power of two that brings rows of these sizes near 1, if the metric allows one."""
    scale = unit_scale(sizes) if metric.is_scalable else 1.0
    if metric.name == "sqeuclidean" and not 1 / _SQUARABLE < scale < _SQUARABLE:
        raise InputError(
            f"The rows of X lie about {1 / scale:.0e} apart, and a float cannot hold the squares. "
            "Rescale X, or use metric='euclidean'."
        )
    return scale


def _float32_blurs(rows: Array, metric: Metric) -> bool:
    """Whether rounding would move rows by a telling share of the distances between them."""
    errors = np.abs(rows - rows.astype(np.float32)).max(axis=1)
    if metric.code == HAMMING or len(rows) < 2:  # Hamming tells apart any two values
        return bool(errors.any())
    distances = squareform(pdist(rows, "chebyshev")) + np.diag(np.full(len(rows), np.inf))
    return bool((errors > _BLUR * distances.min(axis=1)).mean() > _BLURRED_SHARE)


@inlined
def _apply_factors(row: Array, center: Array, factors: Array, offsets: Array) -> None:
    """Replace a row by the linear map of its offsets from the centre, so that nothing cancels."""
    for column in range(len(row)):
        offsets[column] = row[column] - center[column]
    for column in range(len(row)):
        value = 0.0
        if len(factors) == 1:
            value = factors[0, column] * offsets[column]
        else:
            for other in range(len(row)):
                value += factors[column, other] * offsets[other]
        row[column] = value


@jit
def _convert(
    block: Array,
    is_binary: bool,
    removes_mean: bool,
    center: Array,
    factors: Array,
    scale: float,
    limit: float,
    out: Array,
    squared_norms: Array,
) -> None:
    """Write working rows, and each one's squared length. All arithmetic is in float64."""
    width = block.shape[1]
    row, offsets = np.zeros(len(center)), np.zeros(len(center))
    origins = np.zeros(len(center)) if len(factors) else center.copy()
    for i in range(len(block)):
        for column in range(width):
            row[column] = block[i, column] != 0 if is_binary else block[i, column]
        if len(row) > width:
            origin = row[0] if removes_mean else 0.0
            size = mean = length = 0.0
            for column in range(width):
                row[column] -= origin
                size += abs(row[column]) / width
            for column in range(width):  # first near 1, so that the squares cannot overflow
                row[column] /= max(size, 1e-300)
                mean += row[column]
            mean = mean / width if removes_mean else 0.0
            for column in range(width):
                row[column] -= mean
                length += row[column] * row[column]
            for column in range(width):
                row[column] /= max(math.sqrt(length), 1e-300)
            # A row without a direction gets one of its own, at right angles to all others.
            row[width] = length == 0
        if len(factors):
            _apply_factors(row, center, factors, offsets)
        total = 0.0
        for column in range(len(row)):
            value = (row[column] - origins[column]) * scale
            value = value if abs(value) <= limit else -limit if value < 0 else limit
            out[i, column] = value
            total += value * value
        squared_norms[i] = total


def _prepare_sparse(rows: Sparse, metric: Metric) -> Sparse:
    """Rows in the metric's coordinates, but for its factors. They are overwritten."""
    rows.eliminate_zeros()
    if metric.coordinates == "presence":
        rows.data[:] = 1
    if metric.coordinates == "roots":
        np.sqrt(rows.data, out=rows.data)
    if not metric.has_unit_rows:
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


def _offsets(rows: Sparse, center: Sparse, metric: Metric) -> Sparse:
    """Sparse rows less the centre, times the metric's factors. They may be overwritten."""
    if center.nnz:
        rows = rows - sp.csr_array(np.ones((rows.shape[0], 1))) @ center
    if metric.factors is not None:
        with np.errstate(over="ignore"):
            rows.data *= metric.factors[0, rows.indices]
        rows.eliminate_zeros()
    return rows


def _rescale(rows: Matrix, scale: float) -> Any:
    """Scale and clip sparse rows in place, and bring their indices into the kernels' form."""
    rows.sort_indices()
    with np.errstate(over="ignore"):
        rows.data = (rows.data * scale).clip(-FARTHEST, FARTHEST)
    if max(rows.nnz, rows.shape[1]) < 2**31:  # one index type, so that kernels compile once
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows
