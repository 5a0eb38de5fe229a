"""The doubly centred eigenproblem that classical MDS, kernel PCA and Isomap share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lowdim.core.errors import warn
from lowdim.core.fields import Floats, Schema, State
from lowdim.core.types import Array
from lowdim.linalg.eigen import top_eigenpairs, with_columns, with_fixed_signs
from lowdim.linalg.pca import WeightedPCA
from lowdim.linalg.products import TILE, multiply_tile, rowwise_product
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH
from lowdim.spectral.landmarks import Landmarks

# Rules that switch at a number of points
_FLOAT64_UP_TO = 4096  # above this, halving a matrix's memory matters more than its precision

# Shares of the largest eigenvalue, which stand above each precision's round-off
_TOLERANCE_32, _TOLERANCE_64 = 3e-6, 1e-10  # for the eigensolver's residuals
_NOISE_32, _NOISE_64 = 1e-6, 1e-12  # a smaller eigenvalue counts as 0
_DISTANCE_NOISE = 1e-10  # the same for distances, of which a kNN graph keeps ten digits

_SPARE_VECTORS = 6  # at least; they speed up the eigensolver's convergence
_CLOSE_RATIO = 4  # a sample may confuse axes whose eigenvalues are within this factor
# Close axes are at most so many for a landmark, which must span them, and so many values in all.
_AXES_A_LANDMARK, _MOST_PLACED = 1 / 8, 1 << 26
_SETTLED_RATIO = 1.1  # placing all points leaves errors of some per cent in the eigenvalues
_MEMORY_MARGIN = 1.25  # over a matrix's own bytes, for the blocks in which it is filled
_CHUNK = 512  # terms that are summed in float32, before the sum goes on in float64
_PRODUCT_BLOCK = 80 * TILE  # rows of the matrix for one thread, in whole tiles
_CACHED_CELLS, _LEAST_ROWS = 1 << 16, 8  # squared at a time, so that the squares stay in cache
_TRANSFORM_CELLS = 1 << 17  # in a block, which bounds a thread's float64 copy

KERNEL_PROJECTION: Schema = {
    "kernel_means": Floats(("landmarks",)),
    "projector": Floats(("landmarks", "dimensions")),
    "offset": Floats(("dimensions",)),
}


@dataclass(frozen=True)
class KernelProjection:
    """The Nyström out-of-sample extension, from a row's kernel values against the landmarks."""

    means: Array  # of each landmark's kernel values
    projector: Array
    shift: Array
    is_distance: bool  # the values are distances δ, which stand for the kernel function −δ²/2

    @classmethod
    def from_state(cls, state: State, is_distance: bool) -> "KernelProjection":
        return cls(state["kernel_means"], state["projector"], state["offset"], is_distance)

    def to_state(self) -> State:
        return {"kernel_means": self.means, "projector": self.projector, "offset": self.shift}

    def transform(self, values: Array) -> Array:
        def work(start: int, stop: int) -> Array:
            block = values[start:stop].astype(np.float64)
            block = (-0.5 * block * block if self.is_distance else block) - self.means
            # A row's own mean changes nothing in theory, but a far row's would swamp round-off.
            return rowwise_product(block - block[:, :1], self.projector) - self.shift

        return np.concatenate(parallel_for(work, len(values), _TRANSFORM_CELLS // values.shape[1]))


@dataclass(frozen=True)
class CenteredKernelEigen:
    """The leading eigenpairs of a doubly centred kernel matrix, as coordinates.

    A point's weight is the number of rows that it stands for.
    """

    eigenvalues: Array  # 0 where not positive
    coordinates: Array
    projection: KernelProjection
    subspace: Array  # the solver's vectors, from which a similar problem can start
    is_settled: bool = True  # false if other landmarks might have picked another last axis

    @classmethod
    def fit(
        cls,
        matrix: Array,
        n_components: int,
        weights: Array | None = None,
        is_distance: bool = True,
        start: Array | None = None,
        with_close_axes: bool = False,
    ) -> "CenteredKernelEigen":
        """Decompose a kernel matrix, or with `is_distance` a matrix of distances.

        Only products with the matrix are taken, and columns past its square are ignored. `start`
        holds the eigensolver's starting vectors. `with_close_axes` adds the further axes whose
        eigenvalues are close to the last one's.
        """
        size, is_single = len(matrix), matrix.dtype == np.float32
        weights = np.ones(size) if weights is None else weights
        roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
        means = np.empty(size)

        def multiply(vectors: Array) -> Array:
            vectors = roots * vectors
            vectors -= shares[:, None] * vectors.sum(axis=0)
            product = _kernel_product(matrix, np.c_[vectors, shares], is_distance)
            product, means[:] = product[:, :-1], product[:, -1]
            return roots * (product - shares @ product)

        if start is None:  # with the column of shares, a product then fills every SIMD lane
            width = (n_components + _SPARE_VECTORS) // WIDTH * WIDTH + WIDTH - 1
            start = np.random.default_rng(0).standard_normal((size, width))
        values, subspace = top_eigenpairs(
            multiply, start, n_components, _TOLERANCE_32 if is_single else _TOLERANCE_64
        )
        # Round-off in the centring is relative to the matrix's values, not to their variation.
        magnitude = max(values[0], np.abs(means).max() * weights.sum())
        noise = magnitude * (_NOISE_32 if is_single else _NOISE_64)
        noise = max(noise, _DISTANCE_NOISE * values[0] * is_distance)
        if with_close_axes and len(values) > n_components:
            n_components = max(
                n_components,
                int((values > max(values[n_components - 1] / _CLOSE_RATIO, noise)).sum()),
            )
        values = with_columns(np.where(values > noise, values, 0), n_components)
        vectors = with_fixed_signs(with_columns(subspace / roots, n_components))
        projector = weights[:, None] * vectors / np.sqrt(np.where(values > 0, values, np.inf))
        projection = KernelProjection(means, projector, 0 * values, is_distance)
        return cls(values, vectors * np.sqrt(values), projection, subspace)

    @classmethod
    def fit_landmarks(
        cls,
        matrix: Array,
        landmarks: Landmarks,
        n_components: int,
        counts: Array,
        place_all: Callable[[KernelProjection], Array],
        is_distance: bool = True,
        start: Array | None = None,
    ) -> "CenteredKernelEigen":
        """Embed all points from the matrix among the landmarks, by Nyström's method.

        A sample can swap or mix axes with similar eigenvalues. So `place_all` places the points
        on those further axes too, and a PCA of all points then picks among them.
        """
        weights, is_partial = landmarks.weights(counts), len(landmarks) < len(counts)
        sample = cls.fit(
            matrix, n_components, weights, is_distance, start, with_close_axes=is_partial
        )
        if not is_partial:
            return sample
        most = int(min(_AXES_A_LANDMARK * len(landmarks), _MOST_PLACED / len(counts)))
        if len(sample.eigenvalues) == sample.subspace.shape[1] < most:  # more may be as close
            wide = np.random.default_rng(0).standard_normal((len(landmarks), most))
            close = cls.fit(matrix, n_components, weights, is_distance, wide, with_close_axes=True)
            sample = replace(close, subspace=sample.subspace)
        placed = place_all(sample.projection)
        pca = WeightedPCA.fit(placed, n_components + 1, counts.astype(np.float64))
        values, following = pca.eigenvalues[:-1], pca.eigenvalues[-1]
        turn = replace(pca.projection, axes=pca.projection.axes[:, :-1])
        projector, shift = sample.projection.projector @ turn.axes, turn.mean @ turn.axes
        projection = replace(sample.projection, projector=projector, shift=shift)
        is_settled = bool(values[-1] >= _SETTLED_RATIO * following)
        return cls(values, turn.transform(placed), projection, sample.subspace, is_settled)


def _kernel_product(matrix: Array, vectors: Array, is_distance: bool) -> Array:
    """The kernel matrix times `vectors`. Distances become −δ²/2 a block at a time."""
    size, width = vectors.shape
    if matrix.dtype == np.float32:
        panels = _in_panels(vectors)

    def work(start: int, stop: int) -> Array:
        if matrix.dtype == np.float64:
            step = max(_CACHED_CELLS // size, _LEAST_ROWS)
            blocks = (matrix[at : min(at + step, stop), :size] for at in range(start, stop, step))
            return np.concatenate([(np.square(b) if is_distance else b) @ vectors for b in blocks])
        out = np.zeros((stop - start, len(panels) * WIDTH))
        _add_products(matrix[start:stop], size, is_distance, panels, out)
        return out[:, :width]

    return np.concatenate(parallel_for(work, size, _PRODUCT_BLOCK)) * (-0.5 if is_distance else 1)


def _in_panels(vectors: Array) -> Array:
    """Vectors as (groups of 16 columns, chunks of rows, rows of a chunk, 16), padded with zeros."""
    padded = np.pad(vectors, ((0, -len(vectors) % _CHUNK), (0, -vectors.shape[1] % WIDTH)))
    panels = padded.reshape(-1, _CHUNK, padded.shape[1] // WIDTH, WIDTH).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(panels, np.float32)


@jit
def _add_products(rows: Array, size: int, square: bool, panels: Array, out: Array) -> None:
    """Add to `out` the product of float32 rows, or of their squares, with the vectors in `panels`.

    It is five times faster than BLAS on so few columns. Chunks are summed in float64.
    """
    tile, products = np.zeros((TILE, _CHUNK), np.float32), np.empty((TILE, WIDTH), np.float32)
    for first in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - first)
        for chunk in range(panels.shape[1]):
            length = min(_CHUNK, size - chunk * _CHUNK)
            for slot in range(count):
                for column in range(length):
                    value = rows[np.uint64(first + slot), np.uint64(chunk * _CHUNK + column)]
                    tile[slot, column] = value * value if square else value
            for group in range(len(panels)):
                multiply_tile(tile, panels, group * panels.shape[1] + chunk, products)
                for slot in range(count):
                    for lane in range(WIDTH):
                        out[first + slot, group * WIDTH + lane] += products[slot, lane]


def precision_for(size: int) -> type:
    """The dtype of a kernel or distance matrix over so many points."""
    return np.float64 if size <= _FLOAT64_UP_TO else np.float32


def matrix_bytes(size: int, dtype: type) -> float:
    """The memory that it takes to fill and decompose a matrix over so many points."""
    return _MEMORY_MARGIN * size**2 * np.dtype(dtype).itemsize


def warn_of_zero_columns(coordinates: Array, cause: str = "positive eigenvalues") -> None:
    """Warn if some coordinates are all zero, for want of what `cause` names."""
    used = int(np.nan_to_num(coordinates).any(axis=0).sum())
    if used < coordinates.shape[1]:
        warn(
            f"n_components={coordinates.shape[1]}, but there are only {used} {cause}. "
            "The other columns are zero."
        )
