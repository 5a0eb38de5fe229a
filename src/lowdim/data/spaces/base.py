"""The `Space` protocol, which every form of input offers: points, and distances to them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input

FARTHEST = 2.0**50  # in working units; sums of squares then stay finite in float32
SCALE_SAMPLE = 4096  # distances from which `unit_scale` can tell the typical one
_BLOCK_CELLS = 1 << 21  # 16 MB of float64, which bounds a block's temporary arrays
_SQUARE_BLOCK_ROWS = 512  # of a square matrix, held in float64 at a time
_MOST_EXPONENT = 1000  # a scale and its inverse both stay normal float64 values


class Batch(NamedTuple):
    """Some rows of a matrix in a space's working form: its own points, or new rows."""

    rows: Matrix
    which: Array
    are_points: bool

    @classmethod
    def from_rows(cls, rows: Matrix) -> "Batch":
        """A batch of all these rows, as new ones."""
        return cls(rows, np.arange(rows.shape[0]), False)

    @property
    def query_ids(self) -> Array:
        """The point that each row is, or -1. No point is its own neighbour."""
        return self.which if self.are_points else np.full(len(self.which), -1)

    def take(self, chosen: slice | Array) -> "Batch":
        """Some of the batch's queries. No row is copied."""
        return self._replace(which=self.which[chosen])


class Space(Protocol):
    """The distinct rows of a fit, in a private copy, at a scale where nothing overflows."""

    @property
    def rows(self) -> Matrix:
        """The points in working units, one a row."""

    @property
    def unit(self) -> float:
        """The length, in the caller's units, of a working distance of 1."""

    def encode(self, data: Input, which: Array) -> Matrix:
        """The working form of some new rows."""

    def measure(self, batch: Batch, candidates: Array) -> Array:
        """Working distances from each query to its own row of candidates: infinite for padding."""


def points_of(space: Space, which: Array | None = None) -> Batch:
    """Some of a space's points, or all, as a batch."""
    chosen = np.arange(space.rows.shape[0]) if which is None else which.astype(np.int64)
    return Batch(space.rows, chosen, True)


def measure_all(space: Space, batch: Batch, points: Array) -> Array:
    """Working distances from each row to each of the same points."""
    return space.measure(batch, np.tile(points.astype(np.int32), (len(batch.which), 1)))


def by_blocks(function: Callable[[Batch], Array], batch: Batch, width: int) -> Array:
    """Apply a function to a batch in blocks whose `width` values a row fit in a few megabytes."""
    size = max(_BLOCK_CELLS // width, 1)
    blocks = (batch.take(slice(at, at + size)) for at in range(0, len(batch.which), size))
    return np.concatenate([function(block) for block in blocks])


def square_matrix(between: Callable[[Batch, Array], Array], points: Batch, dtype: Any) -> Array:
    """The matrix of `between` among some points, filled in blocks so that no wider copy is held."""
    out = np.empty((len(points.which),) * 2, dtype)
    for start in range(0, len(out), _SQUARE_BLOCK_ROWS):
        block = slice(start, start + _SQUARE_BLOCK_ROWS)
        out[block] = between(points.take(block), points.which)
    return out


def unit_scale(sizes: Array) -> float:
    """The power of two that brings the typical size near 1. It scales without rounding."""
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 1.0
    typical = np.quantile(sizes, 0.5, method="lower")
    return float(np.ldexp(1.0, np.clip(-np.frexp(typical)[1], -_MOST_EXPONENT, _MOST_EXPONENT)))
