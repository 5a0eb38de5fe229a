"""The kernels that measure distances between dense and between sparse working rows."""

import math
from typing import Any

import numpy as np

from lowdim.core.matrices import CSR
from lowdim.core.types import Array
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.simd.bits import prefetch

# Kernels take a formula as a code, since functions as arguments miss Numba's cache.
# Those up to HAVERSINE are functions of a sum of squared differences.
EUCLIDEAN, SQEUCLIDEAN, CORRELATION, ROGERSTANIMOTO, HAVERSINE = range(5)
# Those up to KULSINSKI are functions of the absolute differences and sums.
MANHATTAN, CHEBYSHEV, BRAYCURTIS, SOKALSNEATH, RUSSELLRAO, KULSINSKI = range(5, 11)
MINKOWSKI, HAMMING, JACCARD, CANBERRA, YULE, JENSENSHANNON, SYMMETRIC_KL, POINCARE = range(11, 19)

_PREFETCH_AHEAD = 2  # candidates; one's row arrives from memory while those before it are measured
_PREFETCH_COLUMNS = 128  # the start of a row; the processor's own prefetcher follows the rest
_CACHE_LINE_COLUMNS = 16  # float32 values in a cache line
_NO_COLUMN = 1 << 40  # sorts after every column, for a sparse row that has ended
_PACKED = 2.0**26  # Yule needs three counts, so two share a sum, as its high and its low digits
_SERIES_BELOW = 1e-2  # nearer shares would cancel in the logarithms; the series is good to 1e-13


@inlined
def terms(code: int, p: float, x: float, y: float) -> tuple[float, float]:
    """What one column adds to a distance's two running sums."""
    difference = abs(x - y)
    if code <= HAVERSINE:
        return difference * difference, x - y
    if code <= KULSINSKI:
        return difference, abs(x + y)
    if code in (HAMMING, JACCARD):
        return 1.0 if x != y else 0.0, 1.0 if x + y != 0 else 0.0
    if code == CANBERRA:
        return difference / max(abs(x) + abs(y), 1e-300), 0.0
    if code == MINKOWSKI:
        return difference**p, 0.0
    if code == YULE:
        return 1.0 if (x != 0) != (y != 0) else 0.0, _PACKED * (x != 0) + (y != 0)
    # The divergences' rows hold the square roots of shares, so that an index sees Hellinger's.
    if code == JENSENSHANNON:
        return _jensen_shannon(x * x, y * y), 0.0
    return (x - y) * (x + y) * math.log(max(x, 1e-150) / max(y, 1e-150)), 0.0


@inlined
def _jensen_shannon(x: float, y: float) -> float:
    """What two shares add to the Jensen-Shannon divergence, in nats."""
    mean = (x + y) / 2
    if x == 0 or y == 0:
        return mean * math.log(2)
    t = (x - y) / (x + y)
    if abs(t) < _SERIES_BELOW:
        return mean * t * t * (1 / 2 + t * t * (1 / 12 + t * t / 30))
    return (x * math.log(x / mean) + y * math.log(y / mean)) / 2


@inlined
def finish(code: int, p: float, first: float, second: float) -> float:
    """The distance, from the two sums. p is Minkowski's order, or else the number of columns."""
    if code in (EUCLIDEAN, JENSENSHANNON):
        return math.sqrt(first)
    if code in (SQEUCLIDEAN, MANHATTAN):
        return first
    if code == CORRELATION:  # sparse rows are not centred, so their means come off here
        return max(first - second * second / p, 0.0)
    if code == MINKOWSKI:
        return first ** (1 / p)
    if code in (JACCARD, BRAYCURTIS):
        return first / second if second > 0 else min(first * 1e300, 1.0)
    if code in (ROGERSTANIMOTO, SOKALSNEATH, RUSSELLRAO, KULSINSKI, YULE) and first > 0:
        first = _binary(code, p, first, second)
    return max(first, 0.0)  # whatever rows a damaged file holds, as a top-k buffer needs


@inlined
def _binary(code: int, width: float, unlike: float, second: float) -> float:
    """The distance between rows of 0 and 1 that are `unlike` in some columns."""
    if code == ROGERSTANIMOTO:
        return 2 * unlike / (width + unlike)
    if code == YULE:
        in_x = math.floor(second / _PACKED)
        in_y = second - _PACKED * in_x
        both = (in_x + in_y - unlike) / 2
        crossed = (in_x - both) * (in_y - both)
        return 2 * crossed / (crossed + both * (width - both - unlike)) if crossed > 0 else 0.0
    both = (second - unlike) / 2
    if code == SOKALSNEATH:
        return unlike / (unlike + both / 2)
    return 1 - both / (width if code == RUSSELLRAO else width + unlike)


@inlined
def squared_distance(A: Array, i: Any, B: Array, j: Any) -> Any:
    """The squared Euclidean distance from A[i] to B[j], summed in A's dtype."""
    total = A.dtype.type(0)
    for column in range(A.shape[1]):
        difference = A[np.uint64(i), column] - B[np.uint64(j), column]
        total += difference * difference
    return total


@jit
def measure_squared(A: Array, rows: Array, B: Array, candidates: Array, out: Array) -> None:
    """Write the squared Euclidean distances from each of A's `rows` to its candidates in B.

    Padding is infinitely far. This is a kernel of its own, so the usual case compiles only it.
    """
    for r in range(len(rows)):
        for c in range(candidates.shape[1]):
            j, ahead = (
                candidates[r, c],
                candidates[r, min(c + _PREFETCH_AHEAD, candidates.shape[1] - 1)],
            )
            prefetched = min(B.shape[1], _PREFETCH_COLUMNS) if ahead >= 0 else 0
            for column in range(0, prefetched, _CACHE_LINE_COLUMNS):
                prefetch(B, ahead * B.shape[1] + column)
            out[r, c] = squared_distance(A, rows[r], B, j) if j >= 0 else np.inf


@inlined
def _dense_sums(code: int, p: float, x: Array, y: Array) -> tuple[float, float]:
    first = second = 0.0
    for column in range(len(x)):
        a, b = terms(code, p, np.float64(x[column]), np.float64(y[column]))
        first, second = max(first, a) if code == CHEBYSHEV else first + a, second + b
    return first, second


@inlined
def _dense_distance(summed_as: int, code: int, p: float, x: Array, y: Array) -> float:
    first, second = _dense_sums(summed_as, p, x, y)
    return finish(code, p, first, second)


@inlined
def _poincare_distance(x: Array, y: Array) -> float:
    apart = x_norm = y_norm = 0.0
    for column in range(len(x)):
        a, b = np.float64(x[column]), np.float64(y[column])
        apart, x_norm, y_norm = apart + (a - b) * (a - b), x_norm + a * a, y_norm + b * b
    return 2 * math.asinh(math.sqrt(apart / (max(1 - x_norm, 1e-17) * max(1 - y_norm, 1e-17))))


@jit
def measure_dense(
    code: int, p: float, A: Array, rows: Array, B: Array, candidates: Array, out: Array
) -> None:
    """Write the distances from each of A's `rows` to its candidates in B, or infinity for -1."""
    for r in range(len(rows)):
        for c in range(candidates.shape[1]):
            x, y = A[rows[r]], B[candidates[r, c]]
            # A constant code leaves a loop without branches, which vectorises.
            if candidates[r, c] < 0:
                out[r, c] = np.inf
            elif code == MANHATTAN:
                out[r, c] = _dense_sums(MANHATTAN, p, x, y)[0]
            elif code == HAMMING:
                out[r, c] = _dense_sums(HAMMING, p, x, y)[0]
            elif code == CANBERRA:
                out[r, c] = _dense_sums(CANBERRA, p, x, y)[0]
            elif code == JACCARD:
                out[r, c] = _dense_distance(JACCARD, JACCARD, p, x, y)
            elif code == BRAYCURTIS:
                out[r, c] = _dense_distance(BRAYCURTIS, BRAYCURTIS, p, x, y)
            elif SOKALSNEATH <= code <= KULSINSKI:
                out[r, c] = _dense_distance(BRAYCURTIS, code, p, x, y)
            elif code == YULE:
                out[r, c] = _dense_distance(YULE, YULE, p, x, y)
            elif code == POINCARE:
                out[r, c] = _poincare_distance(x, y)
            else:
                out[r, c] = _dense_distance(code, code, p, x, y)


@inlined
def _sparse_distance(code: int, p: float, A: CSR, i: int, B: CSR, j: int) -> float:
    """The distance from A[i] to B[j], by merging the two rows' sorted columns."""
    s, s_end, t, t_end = A.indptr[i], A.indptr[i + 1], B.indptr[j], B.indptr[j + 1]
    first = second = 0.0
    while s < s_end or t < t_end:
        left = A.indices[np.uint64(s)] if s < s_end else _NO_COLUMN
        right = B.indices[np.uint64(t)] if t < t_end else _NO_COLUMN
        x = A.data[np.uint64(s)] if left <= right else 0.0
        y = B.data[np.uint64(t)] if right <= left else 0.0
        s, t = s + (left <= right), t + (right <= left)
        a, b = terms(code, p, x, y)
        first, second = max(first, a) if code == CHEBYSHEV else first + a, second + b
    return finish(code, p, first, second)


@jit
def measure_sparse(
    code: int, p: float, A: CSR, rows: Array, B: CSR, candidates: Array, out: Array
) -> None:
    """Write the distances from each of A's sparse `rows` to its candidates in B, or infinity."""
    for r in range(len(rows)):
        for c in range(candidates.shape[1]):
            j = candidates[r, c]
            out[r, c] = _sparse_distance(code, p, A, rows[r], B, j) if j >= 0 else np.inf
