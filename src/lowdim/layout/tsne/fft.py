"""t-SNE's repulsion in two dimensions, from one FFT convolution on a regular grid.

With φ = Σ w, the repulsion is −½∇φ and the normaliser is Σφ − n. Cubic B-splines
spread the points onto the grid's nodes, and their slopes read ∇φ back.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from lowdim.core.types import Array
from lowdim.layout.tsne.student import Student
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH, load, load_square, splat, store_square, total

MOST_NODES = 1 << 23  # about 0.5 GB of transforms; a wider map goes to Barnes–Hut
_BLOCK = 1 << 16  # nodes, whose transforms stay in cache
# The grid's spacing. The force is then within about 3 %; at 0.75 it is 11 %, and loses neighbours.
_COARSEST = 0.5
# A narrower map can afford a finer grid. Finer than ⅛, round-off would swamp the slope.
_HALVED_BELOW, _QUARTERED_BELOW = 40, 12
# A side's nodes are rounded up, so that a growing map keeps one spectrum for many iterations.
_NODE_STEP = 16
_STEPS_ADDED = 1.4  # 1 rounds up, and the rest leaves room for the splines of the outermost points


# The cubic B-spline's four pieces as polynomials, by power, laid out over a square of nodes:
# first as they vary across its rows, then along them.
PIECES = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SPLINE = np.array([PIECES.repeat(4, axis=1), np.tile(PIECES, 4)], np.float32)


class _Frame(NamedTuple):
    """Where the grid lies in the map."""

    origin: Array  # the map's lowest corner, in float32
    inverse_spacing: np.float32


def plan(extent: Array, student: Student) -> tuple[float, tuple[int, ...]]:
    """The grid's spacing, and its nodes along each axis, for a map with sides of these lengths."""
    longest = extent.max()
    spacing = _COARSEST / (4 if longest < _QUARTERED_BELOW else 2 if longest < _HALVED_BELOW else 1)
    spacing /= max(float(student.inverse_width), 1) ** 0.5  # a heavier tail has a narrower peak
    steps = (int(side / spacing / _NODE_STEP + _STEPS_ADDED) for side in extent)
    return spacing, tuple(_NODE_STEP * count for count in steps)


class FFTRepulsion:
    """The grid and its buffers. A round is `cover`, `spread`, `convolve` and then `read`."""

    def __init__(self, student: Student) -> None:
        self.student = student
        self.planned: Any = None

    def cover(self, low: Array, high: Array) -> None:
        """Lay the grid over the box from `low` to `high`, keeping the buffers if they still fit."""
        spacing, nodes = planned = plan(high - low, self.student)
        if planned != self.planned:
            self.planned, self.padded = planned, [fft.next_fast_len(2 * n, True) for n in nodes]
            self.spectrum = _similarity_spectrum(self.padded, spacing, self.student)
            self.masses = np.empty(nodes, np.float32)
            self.potential = np.empty(nodes, np.float32)
            self.waves = np.empty((nodes[0], self.spectrum.shape[1]), np.complex64)
        self.frame = _Frame(np.array(low, np.float32), np.float32(1 / spacing))

    @property
    def is_small(self) -> bool:
        """Whether its transforms are too short to share among threads."""
        return self.masses.size < 2 * _BLOCK

    def spread(self, table: Array) -> None:
        """Spread each point's unit mass over the 4 × 4 nodes around it."""
        self.masses.fill(0)
        _spread(table, self.frame, _SPLINE, self.masses)

    def convolve(self) -> float:
        """Compute φ, and return its sum over the points. Rows of mere padding are skipped."""
        (height, width), waves = self.masses.shape, self.waves

        def along_rows(start: int, stop: int) -> None:
            waves[start:stop] = fft.rfft(self.masses[start:stop], self.padded[1])

        def down_columns(start: int, stop: int) -> None:
            some = fft.fft(waves[:, start:stop], self.padded[0], 0)
            some *= self.spectrum[:, start:stop]
            waves[:, start:stop] = fft.ifft(some, axis=0, overwrite_x=True)[:height]

        def back(start: int, stop: int) -> float:
            self.potential[start:stop] = fft.irfft(waves[start:stop], self.padded[1])[:, :width]
            sums = np.einsum("ij,ij->i", self.masses[start:stop], self.potential[start:stop])
            return float(sums.sum(dtype=float))

        n_blocks = 1 if self.is_small else 2 * round(self.masses.size / _BLOCK / 2)
        rows, columns = (-(-count // n_blocks) for count in waves.shape)
        parallel_for(along_rows, height, rows)
        parallel_for(down_columns, waves.shape[1], columns)
        return sum(parallel_for(back, height, rows))

    def read(self, table: Array, push: Array) -> None:
        """Write the repulsion Σ w q (y − x) into `push`, for some of the spread points."""
        _read(table, self.frame, _SPLINE, self.potential, push)


def blurs(sizes: Sequence[int]) -> tuple[Array, Array]:
    """How much spreading and reading together damp each frequency, along the grid's two axes."""
    return np.sinc(fft.fftfreq(sizes[0])) ** 8, np.sinc(fft.rfftfreq(sizes[1])) ** 8


def _similarity_spectrum(sizes: list[int], spacing: float, student: Student) -> Array:
    """The spectrum of the similarity, divided by the blur of spreading and of reading."""
    x, y = ((fft.fftfreq(size) * size * spacing).astype(np.float32) ** 2 for size in sizes)
    blur = np.outer(*blurs(sizes))
    q = 1 / (1 + student.inverse_width * x[:, None] + student.inverse_width * y)
    return (fft.rfft2(q if student.is_usual else q**student.power).real / blur).astype(np.float32)


@inlined
def _locate(table: Array, point: int, axis: Any, frame: _Frame, spline: Array) -> Any:
    """A coordinate's first node, and the spline's weights and slopes over the square there."""
    position = (table[point, axis] - frame.origin[axis]) * frame.inverse_spacing
    node = np.int64(position)
    t, at = splat(position - np.float32(node)), 4 * WIDTH * axis
    a = load(spline, at)
    b = load(spline, at + 16)
    c = load(spline, at + 32)
    d = load(spline, at + 48)
    return node, a + t * (b + t * (c + t * d)), b + t * (2 * c + t * (3 * d))


@jit
def _spread(table: Array, frame: _Frame, spline: Array, masses: Array) -> None:
    stride = masses.shape[1]
    for point in range(len(table)):
        i, across, _ = _locate(table, point, np.int64(0), frame, spline)
        j, along, _ = _locate(table, point, np.int64(1), frame, spline)
        at = i * stride + j
        store_square(masses, at, stride, load_square(masses, at, stride) + across * along)


@jit
def _read(table: Array, frame: _Frame, spline: Array, potential: Array, push: Array) -> None:
    stride = potential.shape[1]
    for point in range(len(table)):
        i, across, across_slopes = _locate(table, point, np.int64(0), frame, spline)
        j, along, along_slopes = _locate(table, point, np.int64(1), frame, spline)
        square = load_square(potential, i * stride + j, stride) * (frame.inverse_spacing / -2)
        push[point, 0] = total(square * across_slopes * along)
        push[point, 1] = total(square * across * along_slopes)
