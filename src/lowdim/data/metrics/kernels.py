"""The metrics by name, and the kernels that measure them on dense and on sparse rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.core.errors import ParameterError
from lowdim.core.matrices import CSR
from lowdim.core.parameters import choice, positive, refuse
from lowdim.core.types import Array
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.simd.bits import prefetch

NAMES = (
    "euclidean",
    "cosine",
    "correlation",
    "manhattan",
    "chebyshev",
    "minkowski",
    "hamming",
    "jaccard",
    "braycurtis",
    "canberra",
)
# Kernels take a metric as its place in NAMES, since functions as arguments miss Numba's cache.
EUCLIDEAN, COSINE, CORRELATION, MANHATTAN, CHEBYSHEV = range(5)
MINKOWSKI, HAMMING, JACCARD, BRAYCURTIS, CANBERRA = range(5, 10)
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_ORDERS = {EUCLIDEAN: 2.0, MANHATTAN: 1.0, CHEBYSHEV: math.inf}

_PREFETCH_AHEAD = 2  # candidates; one's row arrives from memory while those before it are measured
_PREFETCH_COLUMNS = 128  # the start of a row; the processor's own prefetcher follows the rest
_CACHE_LINE_COLUMNS = 16  # float32 values in a cache line
_NO_COLUMN = 1 << 40  # sorts after every column, for a sparse row that has ended


@dataclass(frozen=True)
class Metric:
    """A named metric, as the code and the parameter that kernels take."""

    code: int
    p: float = 2.0  # the order of the norm, for the metrics that are one

    @property
    def is_angular(self) -> bool:
        """Whether rows are scaled to unit length, where the metric is half a squared distance."""
        return self.code in (COSINE, CORRELATION)

    @property
    def is_norm(self) -> bool:
        """Whether the metric is a Minkowski distance, of any order."""
        return self.code in (EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI)

    @property
    def is_one_if_unrelated(self) -> bool:
        """Whether rows that share nothing are at distance 1, whatever else they hold."""
        return self.is_angular or self.code in (HAMMING, JACCARD, BRAYCURTIS)

    @property
    def ranks_as_euclidean(self) -> bool:
        """Whether Euclidean distance between working rows gives the same neighbours."""
        return self.code == EUCLIDEAN or self.is_angular


def check_metric(metric: Any, params: Any) -> tuple[Any, dict[str, Any]]:
    """Return a Metric, "precomputed" or a callable, and the callable's keyword arguments."""
    if params is not None and not isinstance(params, Mapping):
        refuse("metric_params", params, "a dict or None")
    params = dict(params or {})
    if callable(metric):
        return metric, params
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    choice("metric", name, (*NAMES, "precomputed"), "a callable")
    p = params.pop("p", 2) if name == "minkowski" else None
    if params:
        raise ParameterError(f"metric_params holds {list(params)}, which {name!r} does not take.")
    if name == "precomputed":
        return name, {}
    if name != "minkowski":
        return Metric(NAMES.index(name), _ORDERS.get(NAMES.index(name), 2.0)), {}
    order = math.inf if p == math.inf else positive("metric_params['p']", p)
    codes = [code for code in _ORDERS if _ORDERS[code] == order]
    return Metric(codes[0] if codes else MINKOWSKI, order), {}


@inlined
def terms(code: int, p: float, x: float, y: float) -> tuple[float, float]:
    """What one column adds to a distance's two running sums."""
    difference = abs(x - y)
    if code <= CORRELATION:
        return difference * difference, x - y
    if code == MINKOWSKI:
        return difference**p, 0.0
    if code in (HAMMING, JACCARD):
        return 1.0 if x != y else 0.0, 1.0 if x + y != 0 else 0.0
    if code == CANBERRA:
        return difference / max(abs(x) + abs(y), 1e-300), 0.0
    return difference, abs(x + y)


@inlined
def finish(code: int, p: float, first: float, second: float) -> float:
    """The distance, from the two sums. For correlation, p is the number of columns."""
    if code == EUCLIDEAN:
        return math.sqrt(first)
    if code == CORRELATION:  # sparse rows are not centred, so their means come off here
        return max(first - second * second / p, 0.0)
    if code == MINKOWSKI:
        return first ** (1 / p)
    if code in (JACCARD, BRAYCURTIS):
        return first / second if second > 0 else min(first * 1e300, 1.0)
    return first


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
def _dense_distance(code: int, p: float, x: Array, y: Array) -> float:
    first = second = 0.0
    for column in range(len(x)):
        a, b = terms(code, p, np.float64(x[column]), np.float64(y[column]))
        first, second = max(first, a) if code == CHEBYSHEV else first + a, second + b
    return finish(code, p, first, second)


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
                out[r, c] = _dense_distance(MANHATTAN, p, x, y)
            elif code == HAMMING:
                out[r, c] = _dense_distance(HAMMING, p, x, y)
            elif code == JACCARD:
                out[r, c] = _dense_distance(JACCARD, p, x, y)
            elif code == BRAYCURTIS:
                out[r, c] = _dense_distance(BRAYCURTIS, p, x, y)
            elif code == CANBERRA:
                out[r, c] = _dense_distance(CANBERRA, p, x, y)
            else:
                out[r, c] = _dense_distance(code, p, x, y)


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
