"""t-SNE's repulsion in two dimensions, from one convolution on a mesh.

With φ = Σ 1 / (1 + r²), the repulsion is −½∇φ and the normaliser is Σφ − n. Cubic B-splines
spread the points onto the mesh, and their slopes read ∇φ back.
"""

from typing import Any

import numpy as np
from scipy import fft

from lowdim.core.types import Array
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH, load, load_square, splat, store_square, total

MOST_NODES = 1 << 23  # about 0.5 GB of transforms; a wider map goes to the tree
_BLOCK = 1 << 16  # nodes, whose transforms stay in cache
_COARSEST = 0.5  # the force is then within about 3 %; at 0.75 it is 11 %, which loses neighbours


def plan(extent: Array) -> tuple[float, tuple[int, ...]]:
    """The spacing and nodes for a map. Finer than ⅛, round-off would swamp the slope."""
    spacing = _COARSEST / (4 if extent.max() < 12 else 2 if extent.max() < 40 else 1)
    # Rounded up, so that a growing map keeps one kernel spectrum for many iterations.
    return spacing, tuple(16 * int(side / spacing / 16 + 1.4) for side in extent)


class FFTRepulsion:
    def __init__(self) -> None:
        self.planned: Any = None

    def fit_around(self, low: Array, high: Array) -> None:
        spacing, nodes = planned = plan(high - low)
        if planned != self.planned:
            self.planned, self.padded = planned, [fft.next_fast_len(2 * n, True) for n in nodes]
            self.spectrum = _kernel_spectrum(self.padded, spacing)
            self.masses = np.empty(nodes, np.float32)
            self.potential = np.empty(nodes, np.float32)
            self.waves = np.empty((nodes[0], self.spectrum.shape[1]), np.complex64)
        self.frame = np.array([*low, 1 / spacing], np.float32)

    @property
    def is_small(self) -> bool:
        """Whether its transforms are too short to share among threads."""
        return self.masses.size < 2 * _BLOCK

    def spread(self, table: Array) -> None:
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

        parts = 1 if self.is_small else 2 * round(self.masses.size / _BLOCK / 2)
        rows, columns = (-(-count // parts) for count in waves.shape)
        parallel_for(along_rows, height, rows)
        parallel_for(down_columns, waves.shape[1], columns)
        return sum(parallel_for(back, height, rows))

    def read(self, table: Array, push: Array) -> None:
        """Write Σ w² (y − x) for some of those points."""
        _read(table, self.frame, _SPLINE, self.potential, push)


def _kernel_spectrum(sizes: list[int], spacing: float) -> Array:
    """The spectrum of 1 / (1 + r²), divided by the blur of spreading and of reading."""
    x, y = ((fft.fftfreq(size) * size * spacing).astype(np.float32) ** 2 for size in sizes)
    blur = np.outer(np.sinc(fft.fftfreq(sizes[0])) ** 8, np.sinc(fft.rfftfreq(sizes[1])) ** 8)
    return (fft.rfft2(1 / (1 + x[:, None] + y)).real / blur).astype(np.float32)


# The cubic B-spline's four pieces as polynomials, by power, laid out over a square of nodes:
# first as they vary across its rows, then along them.
_PIECES = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SPLINE = np.array([_PIECES.repeat(4, axis=1), np.tile(_PIECES, 4)], np.float32)


@inlined
def _locate(table: Array, point: int, axis: Any, frame: Array, spline: Array) -> Any:
    """A coordinate's first node, and the spline's weights and slopes over the square there."""
    position = (table[point, axis] - frame[axis]) * frame[2]
    node = np.int64(position)
    t, at = splat(position - np.float32(node)), 4 * WIDTH * axis
    a = load(spline, at)
    b = load(spline, at + 16)
    c = load(spline, at + 32)
    d = load(spline, at + 48)
    return node, a + t * (b + t * (c + t * d)), b + t * (2 * c + t * (3 * d))


@jit
def _spread(table: Array, frame: Array, spline: Array, masses: Array) -> None:
    stride = masses.shape[1]
    for point in range(len(table)):
        i, across, _ = _locate(table, point, np.int64(0), frame, spline)
        j, along, _ = _locate(table, point, np.int64(1), frame, spline)
        at = i * stride + j
        store_square(masses, at, stride, load_square(masses, at, stride) + across * along)


@jit
def _read(table: Array, frame: Array, spline: Array, potential: Array, push: Array) -> None:
    stride = potential.shape[1]
    for point in range(len(table)):
        i, across, across_slopes = _locate(table, point, np.int64(0), frame, spline)
        j, along, along_slopes = _locate(table, point, np.int64(1), frame, spline)
        square = load_square(potential, i * stride + j, stride) * (frame[2] / -2)
        push[point, 0] = total(square * across_slopes * along)
        push[point, 1] = total(square * across * along_slopes)
