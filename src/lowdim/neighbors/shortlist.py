"""Each row's nearest candidates so far, kept sorted without a branch.

An entry is one float64: a distance, whose lowest bits are replaced by the point's number. Float
comparison therefore orders entries, and distances that agree to ten digits count as tied. The
number is scrambled differently for each row, so ties follow no order of rows and make no hubs.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from lowdim.core.bits import bits_of, float_of, mix
from lowdim.core.instructions import Code, instruction
from lowdim.core.kernels import inlined, kernel
from lowdim.core.types import Array

_STEP = 4
_ODD = 0x9E3779B1
_INVERSE = pow(_ODD, -1, 1 << 32)


@dataclass(frozen=True)
class Neighbors:
    """Points and working distances, nearest first. A short line ends in -1 and infinity."""

    indices: Array
    distances: Array
    recall: float = 1.0

    def nearest(self, k: int) -> "Neighbors":
        indices, distances = (
            np.ascontiguousarray(a[:, :k]) for a in (self.indices, self.distances)
        )
        return Neighbors(indices, distances, self.recall)

    def only(self, kept: Array) -> "Neighbors":
        """Without the other entries, which become padding at the end of their lines."""
        order = np.argsort(~kept, axis=1, kind="stable")[:, : max(kept.sum(axis=1).max(), 1)]
        indices = np.where(kept, self.indices, -1)
        distances = np.where(kept, self.distances, np.inf)
        indices, distances = (np.take_along_axis(a, order, axis=1) for a in (indices, distances))
        return Neighbors(indices, distances, self.recall)

    def within(self, members: Array) -> "Neighbors":
        """Some points' lines, with only those points in them, numbered among themselves."""
        if len(members) == len(self.indices):
            return self
        numbers = np.full(len(self.indices) + 1, -1, np.int32)  # the last one is padding's
        numbers[members] = np.arange(len(members))
        local = numbers[self.indices[members]]
        return Neighbors(local, self.distances[members], self.recall).only(local >= 0)

    def lines(self, chosen: Array | slice) -> "Neighbors":
        return Neighbors(self.indices[chosen], self.distances[chosen], self.recall)

    def overwritten(self, chosen: Array, lines: "Neighbors") -> "Neighbors":
        """With other lines in some places, and wider if they are."""
        width = max(self.indices.shape[1], lines.indices.shape[1])
        indices = np.full((len(self.indices), width), -1, np.int32)
        distances = np.full(indices.shape, np.inf, self.distances.dtype)
        for rows, source in (slice(None), self), (chosen, lines):
            indices[rows], distances[rows] = -1, np.inf
            indices[rows, : source.indices.shape[1]] = source.indices
            distances[rows, : source.indices.shape[1]] = source.distances
        return Neighbors(indices, distances, self.recall)

    @property
    def reach(self) -> Array:
        """The distance to each line's last neighbour, or 0 if it has none."""
        return np.max(self.distances, axis=1, where=self.indices >= 0, initial=0)


class Shortlist(NamedTuple):
    keys: Array
    selves: Array
    length: int
    bits: int

    @classmethod
    def empty(cls, selves: Array, length: int, n_points: int) -> "Shortlist":
        keys = np.full((len(selves), -(-length // _STEP) * _STEP), np.inf)
        return cls(keys, selves, length, max(n_points.bit_length(), 20))

    def offer(self, candidates: Array, distances: Array) -> None:
        """No point may be offered to a row twice."""
        _offer(self, candidates, distances)

    def neighbors(self) -> Neighbors:
        shape = len(self.keys), self.length
        indices, distances = np.empty(shape, np.int32), np.empty(shape)
        _unpack(self, indices, distances)
        return Neighbors(indices, distances)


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
def salt_of(shortlist: Shortlist, row: int) -> Any:
    return np.int64(mix(shortlist.selves[row] + 1) >> np.uint64(64 - shortlist.bits))


@inlined
def worst(shortlist: Shortlist, row: int) -> Any:
    """A distance above this cannot enter the row's list."""
    return shortlist.keys[row, shortlist.length - 1] * (1 + 2.0**-19)


@inlined
def admit(shortlist: Shortlist, row: int, salt: Any, point: Any, distance: float) -> None:
    keys, bits = shortlist.keys, shortlist.bits
    # The tiny term keeps the key clear of subnormal floats, which some libraries flush to zero.
    rounded = (np.int64(bits_of(distance + 1e-300)) + (1 << (bits - 1))) >> bits << bits
    key = float_of(rounded | _scramble(point ^ salt, np.int64(_ODD), bits))
    _insert(keys, row * keys.shape[1], keys.shape[1] // _STEP, key)


@kernel
def _offer(shortlist: Shortlist, candidates: Array, distances: Array) -> None:
    for row in range(len(candidates)):
        salt, limit = salt_of(shortlist, row), min(worst(shortlist, row), 1e300)
        for c in range(candidates.shape[1]):
            if distances[row, c] <= limit and candidates[row, c] != shortlist.selves[row]:
                admit(shortlist, row, salt, np.int64(candidates[row, c]), distances[row, c])
                limit = min(worst(shortlist, row), 1e300)


@kernel
def _unpack(shortlist: Shortlist, indices: Array, distances: Array) -> None:
    bits = shortlist.bits
    for row in range(len(indices)):
        salt = salt_of(shortlist, row)
        for c in range(indices.shape[1]):
            key = np.int64(bits_of(shortlist.keys[row, c]))
            distance = float_of(key >> bits << bits)
            point = _scramble(key & ((1 << bits) - 1), np.int64(_INVERSE), bits) ^ salt
            indices[row, c] = point if distance < np.inf else -1
            distances[row, c] = distance if distance > 2e-300 else 0.0
