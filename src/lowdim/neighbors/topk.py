"""Each row's nearest candidates so far, kept sorted without a branch.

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

_STEP = 4
_ODD = 0x9E3779B1
_INVERSE = pow(_ODD, -1, 1 << 32)


class TopK(NamedTuple):
    keys: Array
    query_ids: Array
    length: int
    bits: int

    @classmethod
    def empty(cls, query_ids: Array, length: int, n_points: int) -> "TopK":
        keys = np.full((len(query_ids), -(-length // _STEP) * _STEP), np.inf)
        return cls(keys, query_ids, length, max(n_points.bit_length(), 20))

    def push_many(self, candidates: Array, distances: Array) -> None:
        """No point may be offered to a row twice."""
        _push_many(self, candidates, distances)

    def neighbors(self) -> KNN:
        shape = len(self.keys), self.length
        indices, distances = np.empty(shape, np.int32), np.empty(shape)
        _unpack(self, indices, distances)
        return KNN(indices, distances)


@instruction(types.none)
def _insert(code: Code, keys: Any, start: Any, steps: Any, key: Any) -> Any:
    """Make each entry the median of itself, its predecessor and the key."""
    build, kind = code.build, ir.VectorType(ir.DoubleType(), _STEP)
    new, first = code.repeat(key[0], _STEP), code.vector_at(keys, start, kind)
    carried = cgutils.alloca_once_value(build, kind(0.0))
    with cgutils.for_range(build, code.cast(steps, types.intp)) as loop:
        place = build.gep(first, [loop.index])
        old = build.load(place, align=8)
        before = code.shuffle(build.load(carried), old, range(_STEP - 1, 2 * _STEP - 1))
        # A comparison here would become a masked store, which is ten times slower on AMD.
        least = code.call(f"llvm.minnum.v{_STEP}f64", old, code.pick(">", before, new))
        least.fastmath.update(["nnan", "nsz"])
        build.store(least, place, align=8)
        build.store(old, carried)
    return code.context.get_dummy_value()


@inlined
def _scramble(number: Any, factor: Any, bits: Any) -> Any:
    """A permutation of numbers with so many bits, undone by the inverse factor."""
    mask = (1 << bits) - 1
    number = number * factor & mask
    return (number ^ (number >> ((bits + 1) // 2))) * factor & mask


@inlined
def salt_of(top: TopK, row: int) -> Any:
    return np.int64(mix(top.query_ids[row] + 1) >> np.uint64(64 - top.bits))


@inlined
def worst(top: TopK, row: int) -> Any:
    """A distance above this cannot enter the row's list."""
    return top.keys[row, top.length - 1] * (1 + 2.0**-19)


@inlined
def push(top: TopK, row: int, salt: Any, point: Any, distance: float) -> None:
    keys, bits = top.keys, top.bits
    # The tiny term keeps the key clear of subnormal floats, which some libraries flush to zero.
    rounded = (np.int64(bits_of(distance + 1e-300)) + (1 << (bits - 1))) >> bits << bits
    key = float_of(rounded | _scramble(point ^ salt, np.int64(_ODD), bits))
    _insert(keys, row * keys.shape[1], keys.shape[1] // _STEP, key)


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
    bits = top.bits
    for row in range(len(indices)):
        salt = salt_of(top, row)
        for c in range(indices.shape[1]):
            key = np.int64(bits_of(top.keys[row, c]))
            distance = float_of(key >> bits << bits)
            point = _scramble(key & ((1 << bits) - 1), np.int64(_INVERSE), bits) ^ salt
            indices[row, c] = point if distance < np.inf else -1
            distances[row, c] = distance if distance > 2e-300 else 0.0
