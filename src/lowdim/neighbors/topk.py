"""The top-k buffer: each query's nearest candidates so far, kept sorted without a branch.

An entry is one float64: a distance, whose lowest bits are replaced by the point's number. Float
comparison therefore orders entries, and distances that agree to ten digits count as tied. The
number is scrambled differently for each row, so ties follow no order of rows and make no hubs.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from lowdim.core.types import Array
from lowdim.neighbors.knn import KNN
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.simd.bits import bits_of, float_of, mix
from lowdim.runtime.simd.intrinsics import Code, instruction

_KEY_LANES = 4  # float64 keys that an insertion shifts at a time: one AVX2 register
MULTIPLIER = 0x9E3779B1  # near 2³² over the golden ratio, and odd, so that it has an inverse
INVERSE = pow(MULTIPLIER, -1, 1 << 32)
_LEAST_BITS = 20  # for a point's number, so that ties are the same at any size up to a million
KEY_SLACK = 1 + 2.0**-19  # covers the rounding of a key, even with 31 bits for the number


class TopK(NamedTuple):
    """The k nearest candidates that have been pushed for each query."""

    keys: Array  # a sorted row for each query, padded with infinity to whole vectors
    query_ids: Array  # the point that each query is, or -1
    length: int  # k
    bits: int  # the low bits of a key that hold the point's number

    @classmethod
    def empty(cls, query_ids: Array, length: int, n_points: int) -> "TopK":
        """A buffer of `length` entries for each query, for candidates among `n_points`."""
        keys = np.full((len(query_ids), -(-length // _KEY_LANES) * _KEY_LANES), np.inf)
        return cls(keys, query_ids, length, number_bits(n_points))

    def push_many(self, candidates: Array, distances: Array) -> None:
        """Push a row of candidates for each query. No point may be pushed twice for one query."""
        _push_many(self, candidates, distances)

    def neighbors(self) -> KNN:
        """The entries as indices and distances, nearest first."""
        shape = len(self.keys), self.length
        indices, distances = np.empty(shape, np.int32), np.empty(shape)
        _unpack(self, indices, distances)
        return KNN(indices, distances)


def number_bits(n_points: int) -> int:
    """The low bits of a key that hold the number of one among so many points."""
    return max(n_points.bit_length(), _LEAST_BITS)


@instruction(types.none)
def _insert(code: Code, keys: Any, start: Any, steps: Any, key: Any) -> Any:
    """Insert a key into a sorted row.

    Each entry becomes the median of itself, its predecessor and the key.
    """
    build, kind = code.build, ir.VectorType(ir.DoubleType(), _KEY_LANES)
    new, first = code.repeat(key[0], _KEY_LANES), code.vector_at(keys, start, kind)
    carried = cgutils.alloca_once_value(build, kind(0.0))
    with cgutils.for_range(build, code.cast(steps, types.intp)) as loop:
        place = build.gep(first, [loop.index])
        old = build.load(place, align=8)
        before = code.shuffle(build.load(carried), old, range(_KEY_LANES - 1, 2 * _KEY_LANES - 1))
        # A comparison here would become a masked store, which is ten times slower on AMD.
        least = code.call(f"llvm.minnum.v{_KEY_LANES}f64", old, code.pick(">", before, new))
        least.fastmath.update(["nnan", "nsz"])
        build.store(least, place, align=8)
        build.store(old, carried)
    return code.context.get_dummy_value()


@inlined
def _scramble(number: Any, factor: Any, bits: Any) -> Any:
    """Permute the numbers of `bits` bits. The inverse factor undoes it."""
    mask = (1 << bits) - 1
    number = number * factor & mask
    return (number ^ (number >> ((bits + 1) // 2))) * factor & mask


@inlined
def salt_of(top: TopK, row: int) -> Any:
    """The hash of a query's number, which gives it its own order of ties."""
    return np.int64(mix(top.query_ids[row] + 1) >> np.uint64(64 - top.bits))


@inlined
def worst(top: TopK, row: int) -> Any:
    """An upper bound on the query's k-th distance. A candidate above it cannot enter."""
    return top.keys[row, top.length - 1] * KEY_SLACK


@inlined
def push(top: TopK, row: int, salt: Any, point: Any, distance: float) -> None:
    """Push one candidate for the query `row`, whose salt is given."""
    keys, bits = top.keys, top.bits
    # The tiny term keeps the key clear of subnormal floats, which some libraries flush to zero.
    rounded = (np.int64(bits_of(distance + 1e-300)) + (1 << (bits - 1))) >> bits << bits
    key = float_of(rounded | _scramble(point ^ salt, np.int64(MULTIPLIER), bits))
    _insert(keys, row * keys.shape[1], keys.shape[1] // _KEY_LANES, key)


@jit
def _push_many(top: TopK, candidates: Array, distances: Array) -> None:
    for row in range(len(candidates)):
        salt, limit = salt_of(top, row), min(worst(top, row), 1e300)
        for c in range(candidates.shape[1]):
            if distances[row, c] <= limit and candidates[row, c] != top.query_ids[row]:
                push(top, row, salt, np.int64(candidates[row, c]), distances[row, c])
                limit = min(worst(top, row), 1e300)


@jit
def _unpack(top: TopK, indices: Array, distances: Array) -> None:
    """Split the keys into point numbers and distances."""
    bits = top.bits
    for row in range(len(indices)):
        salt = salt_of(top, row)
        for c in range(indices.shape[1]):
            key = np.int64(bits_of(top.keys[row, c]))
            distance = float_of(key >> bits << bits)
            point = _scramble(key & ((1 << bits) - 1), np.int64(INVERSE), bits) ^ salt
            indices[row, c] = point if distance < np.inf else -1
            distances[row, c] = distance if distance > 2e-300 else 0.0
