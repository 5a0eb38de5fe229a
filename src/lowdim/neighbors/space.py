"""What every form of input offers the stages: its points, and distances between them."""

from typing import NamedTuple, Protocol

import numpy as np

from lowdim.core.inputs import Input
from lowdim.core.types import Array, Matrix


class Batch(NamedTuple):
    """Some rows of a matrix in a space's working form: its own points, or new rows."""

    rows: Matrix
    which: Array
    are_points: bool

    @property
    def selves(self) -> Array:
        """The point that each row is, or -1. No point is its own neighbour."""
        return self.which if self.are_points else np.full(len(self.which), -1)

    def part(self, chosen: slice | Array) -> "Batch":
        return self._replace(which=self.which[chosen])


class Space(Protocol):
    """The distinct rows of a fit, in a private copy, at a scale where nothing overflows."""

    @property
    def rows(self) -> Matrix: ...

    @property
    def unit(self) -> float:
        """The length, in the caller's units, of a working distance of 1."""

    def encode(self, data: Input, which: Array) -> Matrix:
        """The working form of some new rows."""

    def measure(self, batch: Batch, candidates: Array) -> Array:
        """Working distances from each row to its own line of points: infinite for -1."""


def points_of(space: Space, which: Array | None = None) -> Batch:
    chosen = np.arange(space.rows.shape[0]) if which is None else which.astype(np.int64)
    return Batch(space.rows, chosen, True)


def measure_all(space: Space, batch: Batch, points: Array) -> Array:
    """Working distances from each row to each of the same points."""
    return space.measure(batch, np.tile(points.astype(np.int32), (len(batch.which), 1)))


def unit_scale(sizes: Array) -> float:
    """The power of two that brings the typical size near 1. It scales without rounding."""
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 1.0
    typical = np.quantile(sizes, 0.5, method="lower")
    return float(np.ldexp(1.0, np.clip(-np.frexp(typical)[1], -1000, 1000)))
